"""Wrong answers that went wrong in the same way, and the names and hints that staff give them.

A group's key starts with its kind. From the kind that says most to the one that says least:

mistake:  one of the course's named mistakes
edit:     the same edit mends them
fault:    they crash in the same way
symptom:  their first failed check got the same wrong values
"""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated

from msgspec import DecodeError, Meta, json

from grader.model.course import Course, Table
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.hashing import fingerprint
from grader.model.records import CheckResult, ProblemResult
from grader.model.text import decode

KINDS = ("mistake", "edit", "fault", "symptom")


class Hint(Table, frozen=True, kw_only=True):
    title: Annotated[str, Meta(pattern=r"\S")]
    hint: str = ""


Hints = dict[str, dict[str, Hint]]  # By problem, and then by the group's key.


def kind_of(key: str) -> str:
    return key.partition(":")[0]


def groups_of(verdict: ProblemResult, has_note: Callable[[str], object]) -> dict[str, str]:
    """The key and title of each way in which a problem went wrong. Titles are for staff."""
    failed = [check for check in verdict.checks if check.outcome == "failed"]
    if not failed or not verdict.attempted:
        return {}
    groups = {f"mistake:{mistake.id}": mistake.title for mistake in verdict.mistakes}
    if verdict.repair:
        groups[f"edit:{verdict.repair.key}"] = f"The same edit: {_edit_in(verdict.repair.diff)}"
    for check in failed:
        if crash := _crash_of(check):
            groups.setdefault(_crash_key(crash), crash)
    first = failed[0]
    symptom = f"symptom:{fingerprint([first.id, first.symptom or first.message])}"
    # A gradebook may hold a note on a crash's symptom, which must go on counting.
    if not verdict.mistakes and (not _crash_of(first) or has_note(symptom)):
        groups[symptom] = first.message or first.title
    return groups


def _edit_in(diff: str) -> str:
    """The first line that it changes, as it was and as it becomes."""
    lines = [line for line in diff.split("\n") if not line.startswith(("--- ", "+++ "))]
    old, new = ([line[1:].strip()[:80] for line in lines if line[:1] == sign] for sign in "-+")
    if old and new:
        return f"`{old[0]}` becomes `{new[0]}`"
    return f"`{old[0]}` goes" if old else f"`{''.join(new[:1])}` is added"


def _crash_of(check: CheckResult) -> str:
    """How the code failed to give an answer, if it did. It may quote hidden data."""
    if check.fault in (None, "wrong") or check.mistake:
        return ""
    said = check.detail.strip().partition("\n")[0] if check.fault == "exception" else ""
    return said[:200] or check.message


def _crash_key(crash: str) -> str:
    """Sizes and indices differ between students who make the same slip."""
    return "fault:" + fingerprint(re.sub(r"\d+", "0", crash))


def example(verdict: ProblemResult, key: str) -> CheckResult:
    """The failed check that best shows why a member is in the group."""
    failed = [check for check in verdict.checks if check.outcome == "failed"]
    own = [c for c in failed if key in (f"mistake:{c.mistake}", _crash_key(_crash_of(c)))]
    # One who was given a group's note stays in it, and may since have come to fail nothing.
    nothing = CheckResult(id="", title="No check fails now", outcome="passed", score=0, max=0)
    return (own or failed or [nothing])[0]


def repeated(members: Mapping[str, Collection[str]]) -> set[str]:
    """The keys of the groups that lie wholly inside one whose kind says more."""
    keys_of: dict[str, set[str]] = {}
    for key, students in members.items():
        for student in students:
            keys_of.setdefault(student, set()).add(key)
    return {
        key
        for key, students in members.items()
        for other in set.intersection(*(keys_of[student] for student in students))
        if KINDS.index(kind_of(other)) < KINDS.index(kind_of(key))
    }


def hints_file(course: Course) -> Path:
    """It is the course's and not the gradebook's, so that the next class gets the hints too."""
    return course.solutions / "hints.json"


def load_hints(course: Course) -> Hints:
    path = hints_file(course)
    try:
        return json.decode(decode(path.read_bytes()), type=Hints) if path.exists() else {}
    except DecodeError as error:
        raise GraderError(f"{path}: {error}") from error


def store_hint(course: Course, problem: str, key: str, hint: Hint | None) -> Hints:
    """Sets or removes one, and returns them all. The caller keeps other writers out."""
    hints, path = load_hints(course), hints_file(course)
    hints.setdefault(problem, {}).pop(key, None)
    if hint:
        hints[problem][key] = hint
    try:
        write_whole(path, json.format(json.encode(hints, order="sorted")) + b"\n")
    except OSError as error:
        raise GraderError(f"{path} cannot be written: {error.strerror}.") from error
    return hints
