"""nbgrader. Collected work is in `submitted/<student>/<assignment>/`, with a `timestamp.txt`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

from grader.lms.protocol import Entry, find, inside
from grader.lms.sheet import IDS, NAMES, read_time, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.submissions.tree import MB, Node, is_clutter

NAME = "nbgrader"
KEYS: tuple[str, ...] = IDS + NAMES

TIMESTAMP = "timestamp.txt"


def students(nodes: list[Node]) -> list[Node]:
    """If these are the folders of a whole nbgrader course, those in `submitted`."""
    named = {node.name: node for node in nodes}
    if "submitted" in named and named.keys() & {"source", "release", "nbgrader_config.py"}:
        return [node for node in named["submitted"].children() if not is_clutter(node)]
    return nodes


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    folders = [node for node in nodes if node.list]
    stamped = [[work for work in inside(node) if find(work, TIMESTAMP)] for node in folders]
    if not any(stamped) or 2 * sum(map(bool, stamped)) < len(folders):
        return
    assignment = _assignment([work for works in stamped for work in works], course)
    for student, works in zip(folders, stamped, strict=True):
        if work := find(student, assignment):
            yield _entry(student.name, work, course)
        elif works or not inside(student):
            yield Entry(student.name, "", ())


def _assignment(folders: list[Node], course: Course) -> str:
    """The tree holds every assignment of the term. Ours has the course's name, or its files."""
    names = {folder.name for folder in folders}
    named = {name for name in names if squash(name) in (squash(course.id), squash(course.title))}
    own = {
        f"{course.id}.ipynb",
        *course.notebooks,
        *(problem.file for problem in course.coding.values()),
    }
    fitting = named or {f.name for f in folders if any(find(f, file) for file in own)} or names
    if len(fitting) > 1:
        raise GraderError(
            f"These students have handed in {', '.join(sorted(fitting))}. Say which to grade: make "
            "its name the id or the title in course.toml."
        )
    return fitting.pop()


def _entry(student: str, work: Node, course: Course) -> Entry:
    own = replace(work, list=lambda: [n for n in work.children() if n.name != TIMESTAMP])
    entry = Entry(student, student, (own if work.list else work,))
    with suppress(GraderError):
        if stamp := find(work, TIMESTAMP):
            return replace(entry, submitted_at=_time(decode(stamp.read(MB)).strip(), course))
    return replace(entry, no_time=f"{student}/{work.name}/{TIMESTAMP} is missing, or is no time.")


def _time(text: str, course: Course) -> datetime:
    """With no zone it is in UTC, as nbgrader has it. CST and the like must be the course's."""
    clock, _, zone = text.rpartition(" ")
    if zone.isalpha() and zone.upper() not in ("AM", "PM"):
        for fold in 0, 1:
            local = read_time(clock, "").replace(tzinfo=ZoneInfo(course.late.timezone), fold=fold)
            if local.tzname() == zone:
                return local.astimezone(timezone.utc)
    time = read_time(text, "")
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)
