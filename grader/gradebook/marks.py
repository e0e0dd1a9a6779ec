"""What people enter. Each entry sets one Target to a Value, or clears it.

kind       the target names             the value holds
override   student, problem, slot       points, text (the reason). No problem: the total. The slot
                                        CODE or WRITTEN: that part of the problem alone
comment    student, problem, slot       text. The slot is "" or "<file>:<line>"
group      problem, slot (its key)      text, points (added to each member's score), or both
hint       problem, slot (an edit's key) items: the group's name, alone; text (the hint)
answer     problem, slot (its name)     text: a Decision as JSON, which the course holds too
excluded   student, problem, slot       nothing: the student is out of that group
ticks      student, problem             items: the rubric items earned, which may be none
rubric     problem                      rubric: a record of an edit to the rubric's file
points     problem, slot (the item)     points: a price from format 1, until the file has another
waived     problem                      items: a rubric for which earlier ticks need no second look
page       student, problem             points: where the answer starts in a PDF of the whole set
extension  student                      when: the student's own due date
ruling     student                      points (the percentage taken off), text (the reason)
attempt    student                      text: the id of the attempt that counts
file       student, slot (its key)      text (its name), items: the parts it is used for, if any
withdrawn  student                      nothing: the row is out of the class

The members of a group share every mark but a withdrawal, and an override of the total or a choice
of attempt whose slot is OWN.
"""

import math
from datetime import datetime
from itertools import takewhile
from typing import Literal

from grader.gradebook.attempts import Entry, original
from grader.gradebook.rubric import RubricItem
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import PASSED_OVER, Record, answer_files

MAX_TEXT = 20_000

Kind = Literal[
    "override",
    "comment",
    "group",
    "hint",
    "answer",
    "excluded",
    "ticks",
    "rubric",
    "points",
    "waived",
    "page",
    "extension",
    "ruling",
    "attempt",
    "file",
    "withdrawn",
]
CLASS_WIDE = ("group", "hint", "answer", "rubric", "points", "waived")
OWN, CODE, WRITTEN = "own", "code", "written"
TEAM = "team/"  # With a group's id, it stands for the student in a mark that members share.


class Target(Record, frozen=True, kw_only=True):
    kind: Kind
    student: str = ""
    problem: str = ""
    slot: str = ""

    @property
    def place(self) -> tuple[str, int]:
        """The file and line of a comment, or ("", 0)."""
        file, _, line = self.slot.rpartition(":")
        return (file, int(line)) if self.kind == "comment" and line.isdecimal() else ("", 0)

    @property
    def personal(self) -> bool:
        """Whether it is for one member, and not for the whole group."""
        own = self.kind in ("override", "attempt") and self.slot == OWN
        return own or self.kind == "withdrawn"


class Value(Record, frozen=True, kw_only=True):
    text: str = ""
    points: float | None = None
    items: tuple[str, ...] = ()
    when: datetime | None = None
    offered: tuple[str, ...] = ()  # Of ticks: the items that the marker could choose from.
    without: float | None = None  # Of an override: the score that it took the place of.
    rubric: tuple[RubricItem, ...] = ()
    was: tuple[RubricItem, ...] = ()  # The rubric before.


class Mark(Record, frozen=True, kw_only=True):
    """One entry of the log. The latest for a target holds, and its id is the target's version."""

    id: int
    target: Target
    value: Value | None  # None clears the target.
    who: str
    at: datetime
    basis: str = ""  # A hash of the code or answer that it was made on.
    undoes: int = 0


class Conflict(GraderError):
    """Somebody changed the target since this writer saw it."""

    def __init__(self, current: Mark | None) -> None:
        super().__init__(f"{current.who if current else 'Somebody'} changed this in the meantime.")
        self.current = current


def basis(target: Target, value: Value, entry: Entry, course: Course) -> str:
    """A hash of what a mark judges, so that a later change to it can be noticed."""
    ids = [attempt.id for attempt in entry.attempts]
    if target.kind == "ruling":
        # An upload keeps its id when its files are replaced, so each replacement adds a sign.
        upload = original(entry.attempts, entry.counted)
        earlier = entry.attempts[: ids.index(upload)] if upload else []
        return upload + "+" * len([*takewhile(lambda one: one.replaced, reversed(earlier))])
    if target.kind == "withdrawn":
        return fingerprint(ids)
    if target.kind == "attempt":
        return fingerprint(ids[ids.index(value.text) :] if value.text in ids else [])
    if target.kind not in ("override", "comment", "ticks"):
        return ""
    problem = course.problems.get(target.problem)
    digests, sought = entry.digests, entry.submission.sought
    if file := target.place[0]:
        paths = [file]
    elif problem is None:
        paths = [path for path in digests if not path.startswith(PASSED_OVER)]
    else:
        is_on_code = target.slot == CODE or problem.by_hand != "answer"
        paths = [] if is_on_code else answer_files(target.problem, digests)
        is_on_prose = problem.by_hand == "answer" and (
            target.kind == "ticks" or target.slot == WRITTEN
        )
        if problem.file and not is_on_prose:
            used = {course.problems[name].file for name in (target.problem, *problem.builds_on)}
            others = {*sought, *(other.file for other in course.coding.values())} - used
            code = entry.submission.code
            paths += [path for path in code if path.endswith(".py") and path not in others]
    return fingerprint([(path, digests.get(path)) for path in sorted(paths)])


def check_value(kind: Kind, value: Value, most: float) -> None:
    """Refuses a value that makes no sense, where `most` points can be earned."""
    if len(value.text) > MAX_TEXT and kind != "answer":
        raise GraderError(f"The text is longer than {MAX_TEXT:,} characters.")
    if kind in ("override", "ruling", "comment") and not value.text.strip():
        raise GraderError("The comment is empty." if kind == "comment" else "Give a reason.")
    if kind == "hint" and not 0 < len("".join(value.items).strip()) <= 200:
        raise GraderError("Give the group a name, of up to 200 characters.")
    if kind == "extension" and value.when is None:
        raise GraderError("An extension needs a date and time.")
    if value.when and not 2000 <= value.when.year < 3000:
        raise GraderError(f"The year {value.when.year} cannot be meant.")
    if kind == "rubric":
        _check_rubric(value.rubric, most)
    ranges = {
        "override": (0, most),
        "page": (1, 9999),
        "group": (-most, most),
        "ruling": (0, 100),
    }
    if kind in ranges and not (kind == "group" and value.points is None):
        low, high = ranges[kind]
        if not low <= (math.nan if value.points is None else value.points) <= high:
            raise GraderError(f"Give a number from {low:g} to {high:g}.")


def _check_rubric(items: tuple[RubricItem, ...], most: float) -> None:
    if not items:
        raise GraderError("A rubric needs at least one item.")
    if len({item.id for item in items}) < len(items):
        raise GraderError("Two items have the same id.")
    for number, item in enumerate(items, 1):
        if not 0 < len(item.text.strip()) <= MAX_TEXT:
            raise GraderError(f"Item {number} needs a text, of up to {MAX_TEXT:,} characters.")
        if not -most <= item.points <= most:
            raise GraderError(f"Give item {number} from {-most:g} to {most:g} points.")
