"""A student's Grade, and the Scheme and Marks that it is derived from. It is never edited."""

from datetime import datetime
from typing import Literal

from msgspec import field, structs

from grader.gradebook.attempts import Listing
from grader.gradebook.groups import Hint, Hints
from grader.gradebook.late import Lateness
from grader.gradebook.marks import CODE, OWN, WRITTEN, Kind, Mark, Target, Value
from grader.gradebook.rubric import RubricItem
from grader.model.course import Course
from grader.model.records import Outline, Record
from grader.submissions import Doubt

Status = Literal["graded", "needs-attention", "missing", "withdrawn"]
Answer = Literal["", "not-attempted", "pending", "marked"]  # "" where nothing is written.


class Comment(Record, frozen=True, kw_only=True):
    text: str  # Markdown.
    file: str = ""
    line: int = 0
    points: float = 0  # As much of a group's adjustment as was applied.


class ProblemGrade(Record, frozen=True, kw_only=True):
    score: float | None  # None until staff settle a problem that the machine could not grade.
    max: float
    judged: float = 0  # As much of `max` as was attempted and has been checked or marked.
    automatic: float | None = None  # Before adjustments. None with no code, or no verdict.
    extra: float = 0  # As much of `score` as is extra credit.
    code: float | None = None  # As it counts: adjusted, or overridden.
    written: float = 0  # From the ticked items, or overridden.
    answer: Answer = ""
    ticked: tuple[RubricItem, ...] = ()
    second_look: tuple[str, ...] = ()  # Staff. Items that are new since, or ticked and now gone.
    override: str = ""  # The reason, if staff set the score.
    code_override: str = ""  # The reason, if they set the code's part alone.
    written_override: str = ""
    comments: tuple[Comment, ...] = ()
    hints: dict[str, Hint] = field(default_factory=dict)  # Of the groups that it is in, by key.
    groups: dict[str, str] = field(default_factory=dict)  # Staff. Key to title, excluded or not.
    excluded: tuple[str, ...] = ()  # Staff.


class Override(Record, frozen=True, kw_only=True):
    target: Target
    points: float
    reason: str
    without: float | None  # What the score would be.
    doubt: str = ""  # Why staff should look at it again.

    @property
    def label(self) -> str:
        return (
            f"{self.target.problem} {self.target.slot}".strip() if self.target.problem else "total"
        )


class Grade(Record, frozen=True, kw_only=True):
    student: str
    name: str
    page: str  # The file name of both of the student's pages.
    status: Status
    score: float | None  # Final, and so far: pending answers count for nothing yet.
    max: float
    penalty: float  # Points taken off for lateness.
    late: Lateness
    queued: bool = False  # The work has no score only because it has not been graded yet.
    before_late_days: bool = False  # The term's total may count this assignment higher.
    problems: dict[str, ProblemGrade]  # All of the course's, in its order.
    pending: tuple[str, ...] = ()
    override: str = ""  # The reason, if staff set the total.
    comments: tuple[Comment, ...] = ()  # On no one problem.
    reason: str = ""  # Staff.
    stale: tuple[Target, ...] = ()  # Staff. Marks made on work that has since changed.
    overrides: tuple[Override, ...] = ()  # Staff.
    doubts: tuple[Doubt, ...] = ()  # Staff. Files that were not used, and may be work.
    # Staff. The open questions that hold each problem's score.
    questions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unsettled: tuple[str, ...] = ()  # Staff. Why it may not leave for the LMS yet.
    group: str = ""
    group_id: str = ""
    lms: dict[str, str] = field(default_factory=dict)

    @property
    def flagged(self) -> bool:
        """Whether it has a score, and more keeps it from being settled than unmarked answers."""
        return self.score is not None and len(self.unsettled) > bool(self.pending)

    @property
    def listed(self) -> bool:
        """Whether it is in the class's files and exports."""
        return self.status not in ("missing", "withdrawn")


class Scheme(Record, frozen=True, kw_only=True):
    """All that turns a result into a grade, besides one student's marks."""

    course: Course
    outline: Outline
    rubrics: dict[str, tuple[RubricItem, ...]]
    checks: str  # Their edition.
    hints: Hints
    late_days: bool  # Whether the assignment is part of a term that has them.

    def automatic_points(self, problem: str) -> float:
        checks = self.outline.get(problem, ()) if self.course.problems[problem].file else ()
        return round(sum(check.points for check in checks), 6)

    def points(self, problem: str = "", part: str = "") -> float:
        """What a problem or a part of it is worth or, with none named, the course."""
        if problem and part in (CODE, WRITTEN):
            written = self.course.problems[problem].written
            return written if part == WRITTEN else self.automatic_points(problem)
        if not problem:
            return round(sum(map(self.points, self.course.problems)), 6)
        return self.automatic_points(problem) + self.course.problems[problem].written

    def most(self, problem: str = "", part: str = "") -> float:
        """As `points`, with all of the extra credit that is on offer."""
        names = [name for name in self.course.coding if problem in ("", name) and part != WRITTEN]
        extra = sum(check.extra for name in names for check in self.outline.get(name, ()))
        return round(self.points(problem, part) + extra, 6)


class Marks:
    """The marks that hold for one student, with those for the whole class."""

    def __init__(self, marks: list[Mark]) -> None:
        self._values = {(m.target.kind, m.target.problem, m.target.slot): m.value for m in marks}
        self.held = [mark for mark in marks if mark.value]

    def get(self, kind: Kind, problem: str = "", slot: str = "") -> Value | None:
        return self._values.get((kind, problem, slot))

    @property
    def extension(self) -> datetime | None:
        return (self.get("extension") or Value()).when

    @property
    def chosen_attempt(self) -> str:
        return (self.get("attempt", "", OWN) or self.get("attempt") or Value()).text

    @property
    def file_choices(self) -> dict[str, tuple[str, ...]]:
        return {
            m.target.slot: m.value.items for m in self.held if m.value and m.target.kind == "file"
        }

    def mends(self, attempt: str) -> list[Listing]:
        """Oldest first."""
        own = [m for m in self.held if m.target.slot.startswith(f"{attempt} ")]
        return [m.value.files for m in sorted(own, key=lambda m: m.id) if m.value and m.value.files]

    def kept(self, problem: str) -> dict[str, Value]:
        """By its key, each group whose note was given to this student, and still stands."""
        return {
            m.target.slot: m.value
            for m in self.held
            if m.value
            and m.target.kind == "kept"
            and m.target.problem == problem
            and self.get("group", problem, m.target.slot)
        }

    def waiver(self, problem: str) -> Value | None:
        """It speaks only for the answers that were marked by then."""
        kinds = [
            mark.target.kind
            for mark in sorted(self.held, key=lambda mark: mark.id)
            if mark.target.problem == problem and mark.target.kind in ("ticks", "waived")
        ]
        return self.get("waived", problem) if kinds[-1:] == ["waived"] else None

    def comments(self, problem: str) -> list[Comment]:
        found = [
            Comment(text=mark.value.text, file=mark.target.place[0], line=mark.target.place[1])
            for mark in self.held
            if mark.value and (mark.target.kind, mark.target.problem) == ("comment", problem)
        ]
        return sorted(found, key=lambda comment: (comment.file, comment.line))

    def priced(self, problem: str, item: RubricItem) -> RubricItem:
        changed = self.get("points", problem, item.id)
        return structs.replace(item, points=changed.points) if changed else item
