"""Questions that only the review asks of a gradebook."""

from grader.gradebook.book import Gradebook


def group_counts(book: Gradebook) -> dict[str, tuple[int, int]]:
    """For each problem with a wrong answer: how many groups, and how many students in them."""
    sql = "SELECT problem, count(DISTINCT key), count(DISTINCT student) FROM members GROUP BY 1"
    return {problem: (groups, students) for problem, groups, students in book.db.run(sql)}


def behind(book: Gradebook) -> int:
    """How many totals a mark for many has left to be derived again."""
    return int(book.db.value("SELECT count(*) FROM totals WHERE scheme = ''"))


def neighbours(book: Gradebook, student: str) -> tuple[str | None, str | None]:
    """The students before and after, by id."""
    return (
        book.db.value("SELECT max(student) FROM totals WHERE student < ?", [student]),
        book.db.value("SELECT min(student) FROM totals WHERE student > ?", [student]),
    )


def history_length(book: Gradebook, student: str | None) -> int:
    if student is None:
        return int(book.db.value("SELECT max(id) FROM log") or 0)  # Rows are only ever added.
    return int(book.db.value("SELECT count(*) FROM log WHERE student = ?", [student]))


def store_state(book: Gradebook) -> object:
    """Changes when a submission does: the row that replaces another takes the next number."""
    return book.db.run("SELECT rowid, version FROM students ORDER BY rowid DESC LIMIT 1")
