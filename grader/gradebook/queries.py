"""Questions that only the review asks of a gradebook."""

from grader.gradebook.book import Gradebook
from grader.gradebook.summaries import LISTED


def group_counts(book: Gradebook) -> dict[str, tuple[int, int]]:
    """For each problem with a wrong answer: how many groups, and how many students in them."""
    sql = "SELECT problem, count(DISTINCT key), count(DISTINCT student) FROM members GROUP BY 1"
    return {problem: (groups, students) for problem, groups, students in book.db.run(sql)}


def neighbours(book: Gradebook, student: str) -> tuple[str | None, str | None]:
    """The students before and after, by id."""
    sql = f"SELECT student FROM totals WHERE {LISTED} AND student"
    return (
        book.db.value(f"{sql} < ? ORDER BY student DESC LIMIT 1", [student]),
        book.db.value(f"{sql} > ? ORDER BY student LIMIT 1", [student]),
    )


def store_state(book: Gradebook) -> object:
    """Changes when the work that counts may have."""
    return book.db.meta("work changes"), book.course.attempts, repr(book.course.late)
