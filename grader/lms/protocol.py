"""What the module of each LMS offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol

from grader.lms.sheet import Row, Sheet
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import LmsStatus
from grader.submissions.tree import Node


@dataclass(frozen=True)
class Entry:
    """What one name in a download holds. Entries of one student and time are one attempt."""

    source: str
    student: str  # Empty if the name is the LMS's own, and holds no work.
    nodes: tuple[Node, ...]  # Under the names that the student gave them.
    name: str = ""  # The student's, or a group's.
    submitted_at: datetime | None = None  # With no zone, it is in the course's.
    time_from_roster: bool = False
    marked_late: bool = False
    order: int = 0
    commit: str = ""  # It is then all of the work, as it stood at that commit.
    on_roster: bool = False  # Its name and group are the roster's.
    status: LmsStatus | None = None
    no_time: str = ""  # Why it lacks the time that the others have.
    group: str = ""
    group_id: str = ""
    address: dict[str, str] = field(default_factory=dict)  # For `Submission.lms`.


class Column(NamedTuple):
    """A column of a gradebook file that takes points."""

    position: int
    title: str
    maximum: str  # As written.


class Feedback(NamedTuple):
    """Where a page goes in the feedback zip. Its ending says what kind of file it must be."""

    name: str = ""
    problem: str = ""  # Why it has no place, or may not open there.


class Lms(Protocol):
    NAME: str
    KEYS: tuple[str, ...]  # The headers under which a sheet has this LMS's id for a student.

    def read(self, nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
        """The entries for those names in a download that this LMS would write."""


class LmsWithUpload(Lms, Protocol):
    def grade_columns(self, sheet: Sheet) -> list[Column]: ...

    def refusal(self, row: Row, column: Column) -> str:
        """Why this row's grade must stay as it is, or ""."""

    def grade_file(self, sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
        """The suffix and content of the upload, which holds no other rows and no other grades."""

    def feedback(self, address: Mapping[str, str], row: Row | None) -> Feedback:
        """For the student with this `Submission.lms`. Students who get one name share the file."""


def inside(node: Node) -> tuple[Node, ...]:
    """Empty if the folder cannot be listed, which its student is told when their work is read."""
    try:
        return node.children()
    except GraderError:
        return ()


def find(node: Node, path: str) -> Node | None:
    """What lies at `path` in a folder. It follows no link."""
    first, _, rest = path.partition("/")
    child = next((child for child in inside(node) if child.name == first), None)
    return find(child, rest) if child and rest else child


def filled(
    sheet: Sheet, column: Column, points: dict[Row, str], kept: list[int]
) -> list[list[str]]:
    """The header and the given rows, with only the `kept` columns and `column`."""
    order = list(dict.fromkeys([*kept, column.position]))
    rows = [
        [text if index == column.position else row.cells[index] for index in order]
        for row, text in points.items()
    ]
    return [[sheet.header[index] for index in order], *rows]
