"""Students' requests for a second look at one problem, and the staff's answers."""

from datetime import datetime, timezone
from typing import NamedTuple

from grader.gradebook.book import Gradebook
from grader.model.errors import GraderError
from grader.model.text import CONTROL

MAX_TEXT = 4000
LENGTH = f"Write something, of up to {MAX_TEXT:,} characters."
MAX_ASKED = 3  # Of one problem, by one student or group.


class Request(NamedTuple):
    id: int
    student: str
    problem: str
    text: str
    at: str  # As ISO 8601.
    score: float | None  # The problem's, when it was asked.
    answer: str
    who: str  # Answered it.


def objection(book: Gradebook, student: str, problem: str, text: str) -> str:
    """Why this cannot be asked, in words for the student."""
    earlier = [one for one in asked_by(book, student) if one.problem == problem]
    if earlier and not earlier[-1].answer:
        return "Your request about this problem awaits its answer."
    if len(earlier) >= MAX_ASKED:
        return f"A problem can be asked about {MAX_ASKED} times. Talk to the staff."
    return "" if 0 < len(_typed(text)) <= MAX_TEXT else LENGTH


def ask(book: Gradebook, student: str, problem: str, text: str) -> None:
    with book.db.transaction():
        now, score = datetime.now(timezone.utc), book.grade(student).problems[problem].score
        book.db.put(
            "requests", None, student, problem, _typed(text), now.isoformat(), score, "", ""
        )


def answer(book: Gradebook, number: int, text: str, who: str) -> None:
    if not 0 < len(text := _typed(text)) <= MAX_TEXT:
        raise GraderError(LENGTH)
    with book.db.transaction():
        for request in _select(book, "id = ? AND answer NOT IN ('', ?)", number, text):
            raise GraderError(f"{request.who} has answered already: {request.answer}")
        book.db.run("UPDATE requests SET answer = ?, who = ? WHERE id = ?", [text, who, number])


def asked_by(book: Gradebook, student: str) -> list[Request]:
    """Or by another member of their group. Oldest first."""
    members = book.sharing(student)
    return _select(book, f"student IN ({', '.join('?' * len(members))}) ORDER BY id", *members)


def queue(book: Gradebook, limit: int, offset: int) -> list[Request]:
    """Those that wait, oldest first, and then the answered ones, newest first."""
    order = "answer != '', CASE answer WHEN '' THEN id ELSE -id END"
    return _select(book, f"1 ORDER BY {order} LIMIT ? OFFSET ?", limit, offset)


def count(book: Gradebook, waiting: bool = False) -> int:
    return int(book.db.value("SELECT count(*) FROM requests" + " WHERE answer = ''" * waiting))


def _typed(text: str) -> str:
    return CONTROL.sub("", text.replace("\r\n", "\n")).strip()


def _select(book: Gradebook, where: str, *parameters: object) -> list[Request]:
    return [
        Request(*row) for row in book.db.run(f"SELECT * FROM requests WHERE {where}", parameters)
    ]
