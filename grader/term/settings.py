"""A term's `term.toml`."""

from typing import Annotated

from msgspec import Meta, field

from grader.model.course import Identifier, Table

TERM_FILE = "term.toml"

Count = Annotated[int, Meta(ge=0)]


class AssignmentSettings(Table, frozen=True, kw_only=True):
    weight: Annotated[float, Meta(gt=0, le=1e6)]
    course: str = ""  # Its folder, if that is not its name.
    out: str = ""  # Its output folder, if that is not `reports` in the course's.
    planned: bool = False  # It may have no course yet, and is not open to students.
    released: bool = False  # Students have their scores, by other means than `grader serve`.
    droppable: bool = True
    extra_credit: bool = False  # Its weight comes on top of the others'.
    max_late_days: Count | None = None
    zero: tuple[str, ...] = ()  # Students who get a zero if they handed in nothing.
    excused: tuple[str, ...] = ()
    ids: dict[str, str] = field(default_factory=dict)  # From its gradebook's to the term's.

    @property
    def may_be_dropped(self) -> bool:
        return self.droppable and not self.extra_credit

    @property
    def most_late_days(self) -> int | None:
        """Optional work must not use up, unasked, the days that required work needs."""
        return 0 if self.extra_credit and self.max_late_days is None else self.max_late_days


class TermSettings(Table, frozen=True, kw_only=True):
    assignments: Annotated[dict[Identifier, AssignmentSettings], Meta(min_length=1)]
    title: str = "Term total"
    roster: str = ""
    drop_lowest: Count = 0
    late_days: Count = 0
    extra_late_days: dict[str, Count] = field(default_factory=dict)
    withdrawn: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if all(one.extra_credit for one in self.assignments.values()):
            raise ValueError("at least one assignment must not be extra_credit")
        droppable = sum(one.may_be_dropped for one in self.assignments.values())
        if self.drop_lowest >= max(droppable, 1):
            raise ValueError(f"drop_lowest must be less than the {droppable} that can be dropped")
