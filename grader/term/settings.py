"""A term's `term.toml`."""

from typing import Annotated

from msgspec import Meta, field

from grader.model.course import Identifier, Table

Count = Annotated[int, Meta(ge=0)]


class AssignmentSettings(Table, frozen=True, kw_only=True):
    weight: Annotated[float, Meta(gt=0, le=1e6)]
    course: str = ""  # Its folder, if that is not its name.
    out: str = ""  # Its output folder, if that is not `reports` in the course's.
    planned: bool = False  # It has no course yet.
    released: bool = False  # Students have their scores, by other means than `grader serve`.
    droppable: bool = True
    max_late_days: Count | None = None
    zero: tuple[str, ...] = ()  # Students who get a zero if they handed in nothing.
    excused: tuple[str, ...] = ()
    ids: dict[str, str] = field(default_factory=dict)  # From its gradebook's to the term's.


class TermSettings(Table, frozen=True, kw_only=True):
    assignments: Annotated[dict[Identifier, AssignmentSettings], Meta(min_length=1)]
    title: str = "Term total"
    roster: str = ""
    drop_lowest: Count = 0
    late_days: Count = 0
    extra_late_days: dict[str, Count] = field(default_factory=dict)
    withdrawn: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        droppable = sum(one.droppable for one in self.assignments.values())
        if self.drop_lowest >= max(droppable, 1):
            raise ValueError(f"drop_lowest must be less than the {droppable} that can be dropped")
