"""What people enter. Each entry sets one Target to a Value, or clears it.

kind       the target names             the value holds
override   student, problem, slot       points, text (the reason). No problem: the total. The slot
                                        CODE or WRITTEN: that part of the problem alone
comment    student, problem, slot       text. The slot is "" or "<file>:<line>"
group      problem, slot (its key)      text, points (added to each member's score), or both
hint       problem, slot (an edit's key) items: the group's name, alone; text (the hint)
answer     problem, slot (its name)     text: a Decision as JSON, which the course holds too
kept       student, problem, slot       text (its title), without (the score): that group's note is
                                        for this work. See `given`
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
mend       student, slot (the attempt)  files: what staff gave for it, from a plain folder
withdrawn  student                      nothing: the row is out of the class

A mark is kept under the sender of the work that it judges, and holds for that sender's team of
today. An extension stays with its student. A team does not share a withdrawal, nor an override of
the total or a choice of attempt whose slot is OWN.
"""

import math
from datetime import datetime
from typing import Literal

from msgspec import structs

from grader.gradebook.attempts import Entry, Listing
from grader.gradebook.rubric import RubricItem
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import PASSED_OVER, Record, answer_files, own_answers

MAX_TEXT = 20_000

Kind = Literal[
    "override",
    "comment",
    "group",
    "hint",
    "answer",
    "kept",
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
    "mend",
    "withdrawn",
]
CLASS_WIDE = ("group", "hint", "answer", "rubric", "points", "waived")
OWN, CODE, WRITTEN = "own", "code", "written"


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
    files: Listing | None = None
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
        return ids[entry.counted] if ids else ""
    if target.kind == "withdrawn":
        return fingerprint(ids)
    if target.kind == "attempt":
        return fingerprint(ids[ids.index(value.text) :] if value.text in ids else [])
    if target.kind not in ("override", "comment", "ticks", "kept"):
        return ""
    return fingerprint([(path, entry.digests.get(path)) for path in _judged(target, entry, course)])


def keeper(target: Target, value: Value | None, entry: Entry, course: Course) -> Target:
    """Where a new entry is written, so that it goes wherever the work goes."""
    if target.personal or target.kind in ("extension", "mend") or not entry.attempts:
        return target
    chosen = [one for one in entry.attempts if value and one.id == value.text]
    sender = next(iter(chosen), entry.attempts[entry.counted]).sender
    origins = [entry.submission.origins.get(path) for path in _judged(target, entry, course)]
    if target.problem and (known := [one for one in origins if one and one.sender]):
        sender = max(known, key=lambda origin: origin.upload).sender
    return structs.replace(target, student=sender)


def _judged(target: Target, entry: Entry, course: Course) -> list[str]:
    problem = course.problems.get(target.problem)
    sought, spare = entry.submission.sought, () if target.place[0] else entry.submission.spare
    digests = {path: one for path, one in entry.digests.items() if path not in spare}
    if file := target.place[0]:
        paths = [file]
    elif problem is None:
        paths = [path for path in digests if not path.startswith(PASSED_OVER)]
    else:
        is_on_code = target.slot == CODE or target.kind == "kept" or problem.by_hand != "answer"
        paths = [] if is_on_code else own_answers(target.problem, digests)
        is_on_prose = problem.by_hand == "answer" and (
            target.kind == "ticks" or target.slot == WRITTEN
        )
        if is_on_prose and not paths:
            paths = answer_files(target.problem, digests)
        if problem.file and not is_on_prose:
            used = {course.problems[name].file for name in (target.problem, *problem.builds_on)}
            others = {*sought, *(other.file for other in course.coding.values())} - used
            code = entry.submission.code.keys() & digests
            paths += [path for path in code if path.endswith(".py") and path not in others]
    return sorted(paths)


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
    if kind == "mend":
        raise GraderError("To mend files, grade a plain folder that holds them.")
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
