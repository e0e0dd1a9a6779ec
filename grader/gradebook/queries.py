"""Questions that only the review asks of a gradebook."""

from grader.gradebook.book import Gradebook
from grader.gradebook.marks import Target


def group_counts(book: Gradebook) -> dict[str, tuple[int, int]]:
    """For each problem with a wrong answer: how many groups, and how many students in them."""
    sql = "SELECT problem, count(DISTINCT key), count(DISTINCT student) FROM members GROUP BY 1"
    return {problem: (groups, students) for problem, groups, students in book.db.run(sql)}


def pdf_page(book: Gradebook, student: str, problem: str) -> int:
    """Where the answer starts in a PDF of the whole set: as noted, or else as in the last one."""
    own = book.mark(Target(kind="page", student=student, problem=problem))
    sql = """SELECT json_extract(value, '$.points') FROM log
        WHERE kind = 'page' AND problem = ? AND value NOT NULL ORDER BY id DESC LIMIT 1"""
    return int((own and own.value and own.value.points) or book.db.value(sql, [problem]) or 1)


def store_state(book: Gradebook) -> object:
    """Changes when the work that counts may have."""
    return book.db.meta("work changes"), book.course.attempts, repr(book.course.late)
