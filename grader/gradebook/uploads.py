"""What students hand in themselves: each upload as it came, and its public results.

An upload is stored, with its time and number, before anything reads it. `opening` then makes it an
attempt, or refuses it.
"""

from datetime import datetime
from typing import NamedTuple

from msgspec import json, msgpack, structs

from grader.gradebook.attempts import chain_of
from grader.gradebook.book import Gradebook
from grader.model.records import ProblemResult, Submission
from grader.submissions.tree import MB

Public = dict[str, ProblemResult]

TRACES = 200  # For one student, of the uploads that were refused before they were stored.


class Upload(NamedTuple):
    id: int
    sender: str
    at: datetime
    file: str
    sha256: str = ""
    size: int = 0  # The bytes that it takes, packed or unpacked. With 0, it was not stored.
    number: int = 0  # That of its receipt and its attempt. With 0, it had no receipt.
    refusal: str = ""
    attempt: str = ""  # The id of the attempt that it became.
    sought: str = ""  # The parts that the course had when it was opened, as JSON.
    waiting: bool = False  # For public checks.


def add(book: Gradebook, upload: Upload, content: bytes | None = None) -> Upload:
    """It is given its id here."""
    book.db.put("uploads", None, upload.sender, upload.at.isoformat(), *upload[3:])
    upload = upload._replace(id=book.db.value("SELECT last_insert_rowid()"))
    if content is not None:
        book.db.put("originals", upload.id, content)
    book.db.run(
        """DELETE FROM uploads WHERE id IN (SELECT id FROM uploads WHERE sender = ? AND NOT size
        ORDER BY id DESC LIMIT -1 OFFSET ?)""",
        [upload.sender, TRACES],
    )
    return upload


def update(book: Gradebook, id: int, **fields: object) -> None:
    changes = ", ".join(f"{name} = ?" for name in fields)
    book.db.run(f"UPDATE uploads SET {changes} WHERE id = ?", [*fields.values(), id])


def by_id(book: Gradebook, id: int) -> Upload:
    return _uploads(book, "id = ?", id)[0]


def upload(book: Gradebook, attempt: str) -> Upload | None:
    return next(iter(_uploads(book, "attempt = ?", attempt)), None)


def original(book: Gradebook, upload: Upload) -> bytes | None:
    content: bytes | None = book.db.value("SELECT content FROM originals WHERE id = ?", [upload.id])
    return content


def of_team(book: Gradebook, student: str) -> list[Upload]:
    team = json.encode(book.store.team_of(student)).decode()
    return _uploads(book, "sender IN (SELECT value FROM json_each(?))", team)


def unopened(book: Gradebook, student: str) -> list[Upload]:
    """Those that have a receipt and are no attempt: not opened yet, or refused after all."""
    return [one for one in of_team(book, student) if one.number and not one.attempt]


def refused(book: Gradebook, student: str | None = None) -> list[Upload]:
    """Newest first, of the student's team or of the whole class."""
    found = _uploads(book, "refusal != ''") if student is None else of_team(book, student)
    return [one for one in reversed(found) if one.refusal]


def lack_of_room(book: Gradebook, student: str, more: int) -> str:
    most = book.course.serve.total_mb
    if sum(one.size for one in of_team(book, student)) + more <= most * MB:
        return ""
    return f"With this one, your uploads would take over {most} MB in all. Send only what changed."


def parts(book: Gradebook) -> str:
    """What an upload is opened for."""
    return json.encode([*book.handout.sought, *book.handout.answer_parts]).decode()


def is_read(book: Gradebook, sought: str) -> bool:
    """Whether it was opened for all that the course has now."""
    return bool(sought) and set(json.decode(sought)) >= set(json.decode(parts(book)))


def to_open(book: Gradebook, again: bool = False) -> list[int]:
    """With `again`, also those that were opened before the course had all of its parts."""
    kinds = book.db.column("SELECT DISTINCT sought FROM uploads") if again else [""]
    sql = "SELECT id FROM uploads WHERE sought = ? AND size"
    return [id for one in kinds if not is_read(book, one) for id in book.db.column(sql, [one])]


def queue_newest(book: Gradebook, student: str) -> None:
    """Only a team's newest attempt waits for the public checks, and only until it has them."""
    attempts = [one for one in book.attempts(student) if one.direct]
    for attempt in attempts:
        waits = attempt is attempts[-1] and not attempt.work.about.unreadable
        if waits:
            results = public(book, chain(book, student, attempt.id))
            waits = not results.keys() >= book.course.coding.keys()
        sql = "UPDATE uploads SET waiting = ?1 WHERE attempt = ?2 AND waiting != ?1"
        book.db.run(sql, [waits, attempt.id])


def waiting_uploads(book: Gradebook) -> dict[str, Upload]:
    """By sender."""
    return {one.sender: one for one in _uploads(book, "waiting")}


def code_of(book: Gradebook, student: str, attempt: str) -> Submission:
    """An attempt's work, with only the files that checks can reach."""
    work = next(one.work for one in book.attempts(student) if one.id == attempt)
    about = structs.replace(work.about, files=work.about.code)
    return book.store.with_files(about, {path: work.digests[path] for path in about.files})


def chain(book: Gradebook, student: str, attempt: str) -> str:
    """What an attempt's public results are kept under. In another team, it has other files."""
    attempts = book.attempts(student)
    return chain_of(attempts[: [one.id for one in attempts].index(attempt) + 1])


def public(book: Gradebook, chain: str) -> Public:
    packed = book.db.value("SELECT results FROM public WHERE attempts = ?", [chain])
    return msgpack.decode(packed, type=Public) if packed else {}


def store_public(book: Gradebook, sender: str, under: str, results: Public) -> None:
    """They are kept `under` the chain that was checked, which may since have changed."""
    with book.db.transaction(durable=False):  # If it is lost, the checks run again.
        book.db.put("public", under, msgpack.encode(results))
        queue_newest(book, sender)


def _uploads(book: Gradebook, where: str, *parameters: object) -> list[Upload]:
    rows = book.db.run(f"SELECT * FROM uploads WHERE {where} ORDER BY +id", parameters)
    return [Upload(id, sender, datetime.fromisoformat(at), *rest) for id, sender, at, *rest in rows]
