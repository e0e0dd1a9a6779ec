"""What students hand in themselves: each upload as it came, its public results, and the release."""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from msgspec import msgpack

from grader.gradebook.attempts import chain_of
from grader.gradebook.book import Gradebook
from grader.gradebook.grades import Marks
from grader.model.records import ProblemResult, Submission

Public = dict[str, ProblemResult]


class Upload(NamedTuple):
    attempt: str  # The id of the attempt that it became.
    sender: str
    file: str
    sha256: str
    waiting: bool  # For public checks.


def add_upload(book: Gradebook, upload: Upload, content: bytes) -> None:
    book.db.put("uploads", *upload)
    book.db.put("originals", upload.attempt, content)
    # The next regrade measures its moves from this work, and not from the first draft.
    for member in book.sharing(upload.sender):
        book.db.run("DELETE FROM moves WHERE student = ?", [member])


def queue_newest(book: Gradebook, student: str) -> Upload | None:
    """Only a team's newest attempt waits for the public checks, and only until it has them."""
    attempts = [one for one in book.attempts(student) if one.direct]
    sql = "UPDATE uploads SET waiting = ?1 WHERE attempt = ?2 AND waiting != ?1"
    for attempt in attempts[:-1]:
        book.db.run(sql, [False, attempt.id])
    if not attempts or attempts[-1].work.about.unreadable:
        return None
    newest = attempts[-1].id
    if not public(book, chain(book, student, newest)).keys() >= book.course.coding.keys():
        book.db.run(sql, [True, newest])
    return upload(book, newest)


def upload(book: Gradebook, attempt: str) -> Upload | None:
    return next(iter(_uploads(book, "attempt = ?", attempt)), None)


def waiting_uploads(book: Gradebook) -> list[Upload]:
    return _uploads(book, "waiting")


def original(book: Gradebook, attempt: str) -> bytes:
    return bytes(book.db.value("SELECT content FROM originals WHERE attempt = ?", [attempt]))


def work_of(book: Gradebook, student: str, attempt: str) -> Submission:
    work = next(one.work for one in book.attempts(student) if one.id == attempt)
    return book.store.with_files(work.about, work.digests)


def chain(book: Gradebook, student: str, attempt: str) -> str:
    """What an attempt's public results are kept under. In another team, it has other files."""
    attempts = book.attempts(student)
    return chain_of(attempts[: [one.id for one in attempts].index(attempt) + 1])


def public(book: Gradebook, chain: str) -> Public:
    packed = book.db.value("SELECT results FROM public WHERE attempts = ?", [chain])
    return msgpack.decode(packed, type=Public) if packed else {}


def store_public(book: Gradebook, done: Upload, under: str, results: Public, waiting: bool) -> None:
    """They are kept `under` the chain that was checked, which the roster may since have changed."""
    with book.db.transaction(durable=False):  # If it is lost, the checks run again.
        book.db.put("public", under, msgpack.encode(results))
        if not waiting and under == chain(book, done.sender, done.attempt):
            book.db.run("UPDATE uploads SET waiting = 0 WHERE attempt = ?", [done.attempt])


def released(book: Gradebook) -> bool:
    return bool(book.db.meta("released"))


def set_released(book: Gradebook, released: bool) -> None:
    with book.db.transaction():
        book.db.put("meta", "released", released)


def report_is_open(book: Gradebook, student: str, now: datetime | None = None) -> bool:
    """A student either hands in or reads the report, so a release waits for an extension."""
    if not released(
        book,
    ):
        return False
    until, grace = Marks(book.log.marks(student)).extension, book.course.late.grace_minutes
    return not until or until + timedelta(minutes=grace) < (now or datetime.now(timezone.utc))


def _uploads(book: Gradebook, where: str, *parameters: str) -> list[Upload]:
    sql = f"SELECT {', '.join(Upload._fields)} FROM uploads WHERE {where} ORDER BY rowid"
    return [Upload(*row) for row in book.db.run(sql, parameters)]
