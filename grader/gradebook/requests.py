"""Students' requests for a second look at one problem, and the staff's answers."""

from collections.abc import Container
from datetime import datetime, timezone
from typing import NamedTuple

from grader.gradebook.book import Gradebook
from grader.model.errors import GraderError
from grader.model.text import CONTROL

MAX_TEXT = 4000
LENGTH = f"Write something, of up to {MAX_TEXT:,} characters."
MAX_ASKED = 3  # Of one problem, by one student or group.
MARKER = """SELECT log.who FROM log WHERE log.problem = requests.problem AND log.at <= requests.at
    AND kind IN ('ticks', 'override') AND log.value NOT NULL AND log.student IN (SELECT value
    FROM students, json_each(keepers) WHERE students.student = requests.student)
    ORDER BY log.id DESC LIMIT 1"""


class Request(NamedTuple):
    id: int
    student: str
    problem: str
    text: str
    at: str  # As ISO 8601.
    score: float | None  # The problem's, when it was asked.
    answer: str
    who: str  # Answered it.
    marker: str | None  # Had last set the problem's score when it was asked, if anybody had.


def is_closed(book: Gradebook) -> bool:
    until = book.course.serve.requests_until
    return bool(until and book.course.late.zoned(until) < datetime.now(timezone.utc))


def is_repeat(book: Gradebook, student: str, problem: str, text: str) -> bool:
    """Whether this very request waits already, as after a second tap on the button."""
    waiting = (one for one in asked_by(book, student) if not one.answer)
    return any((one.problem, one.text) == (problem, _typed(text)) for one in waiting)


def objection(book: Gradebook, student: str, problem: str, text: str) -> str:
    """Why this cannot be asked, in words for the student."""
    if is_closed(book):
        return "The time to ask for a regrade is over. Talk to the staff."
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


def waiting(book: Gradebook) -> list[Request]:
    """Oldest first."""
    return _select(book, "answer = '' ORDER BY id")


def waiting_for(book: Gradebook, marker: str, team: Container[str]) -> list[Request]:
    """The marker's own, and those that have no marker in today's `team`."""
    return [one for one in waiting(book) if one.marker == marker or one.marker not in team]


def answered(book: Gradebook) -> list[Request]:
    """Newest first."""
    return _select(book, "answer != '' ORDER BY id DESC")


def count(book: Gradebook) -> int:
    return int(book.db.value("SELECT count(*) FROM requests"))


def _typed(text: str) -> str:
    return CONTROL.sub("", text.replace("\r\n", "\n")).strip()


def _select(book: Gradebook, where: str, *parameters: object) -> list[Request]:
    sql = f"SELECT *, ({MARKER}) FROM requests WHERE {where}"
    return [Request(*row) for row in book.db.run(sql, parameters)]
