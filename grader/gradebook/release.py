"""The release of the reports. A student either hands in or reads their report, and never both."""

from datetime import datetime, timedelta, timezone

from grader.gradebook.book import Gradebook
from grader.gradebook.grades import Marks


def released(book: Gradebook) -> bool:
    return bool(book.db.meta("released"))


def set_released(book: Gradebook, released: bool) -> None:
    with book.db.transaction():
        book.db.put("meta", "released", released)


def report_is_open(book: Gradebook, student: str, now: datetime | None = None) -> bool:
    """The release waits for an extension, unless the student has read the report already."""
    return released(book) and (has_read(book, student) or not is_extended(book, student, now))


def is_extended(book: Gradebook, student: str, now: datetime | None = None) -> bool:
    """Whether an extension of the student's is still running."""
    until, grace = Marks(book.log.marks(student)).extension, book.course.late.grace_minutes
    return bool(until and until + timedelta(minutes=grace) >= (now or datetime.now(timezone.utc)))


def has_read(book: Gradebook, student: str) -> bool:
    """Whether the student, or another member of their team, has opened the report."""
    sql = "SELECT 1 FROM readers WHERE student = ?"
    return any(book.db.value(sql, [member]) for member in book.sharing(student))


def is_barred(book: Gradebook, student: str) -> bool:
    """Whether only having read the report keeps a student with an extension from handing in."""
    return released(book) and has_read(book, student) and is_extended(book, student)


def barred(book: Gradebook) -> list[str]:
    sql = "SELECT DISTINCT student FROM log WHERE problem = '' AND kind = 'extension'"
    extended = {member for one in book.db.column(sql) for member in book.sharing(one)}
    return [student for student in sorted(extended) if is_barred(book, student)]


def count_readers(book: Gradebook) -> int:
    return int(book.db.value("SELECT count(*) FROM readers"))


def note_reading(book: Gradebook, student: str) -> None:
    with book.db.transaction(durable=False):
        book.db.run("INSERT OR IGNORE INTO readers VALUES (?)", [student])


def forget_reading(book: Gradebook, student: str) -> None:
    """Staff let a student who has read the report hand in again, while an extension runs."""
    with book.db.transaction():
        for member in book.sharing(student):
            book.db.run("DELETE FROM readers WHERE student = ?", [member])
