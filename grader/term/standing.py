"""Where each student stands in the term: derived from the gradebooks, and never stored."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timezone
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

from grader.gradebook import Gradebook, release
from grader.gradebook.database import FILE_NAME
from grader.lms.roster import plain_id
from grader.lms.sheet import read_sheet
from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.errors import GraderError, did_you_mean
from grader.model.text import read_toml
from grader.reports.templating import moment
from grader.term import weighting
from grader.term.people import Person, people_of
from grader.term.settings import AssignmentSettings, TermSettings

NOTHING = "nothing handed in"

Borrow = Callable[[str], AbstractContextManager[Gradebook]]  # An open gradebook, by its name.


@dataclass
class Column:
    """One assignment of the term."""

    name: str
    settings: AssignmentSettings
    root: Path
    out: Path
    course: Course | None = None
    book: Gradebook | None = None

    @property
    def due(self) -> datetime | None:
        late = self.course and self.course.late
        return (
            late.zoned(late.due).astimezone(ZoneInfo(late.timezone)) if late and late.due else None
        )


@dataclass
class Cell:
    """One student's assignment. It has a `percent` only if that is settled."""

    assignment: Column
    state: str = ""  # In words that the student may read.
    why: str = ""  # Staff.
    percent: Fraction | None = None
    score: float | None = None
    reported: float | None = None  # The score in the assignment's own report, before late days.
    due: datetime | None = None  # The student's own.
    handed_in: bool = False
    days_late: int = 0
    offered: int = 0  # The late days that the student could spend on it.
    late_days: int = 0  # Spent.
    held: bool = False  # They come back if an attempt that needs fewer proves to be the best.
    released: bool = True
    dropped: bool = False

    @property
    def waits(self) -> bool:
        return self.percent is None and self.state != "excused"


@dataclass
class Standing:
    person: Person
    budget: int
    left: int
    cells: list[Cell] = field(default_factory=list)
    total: float | None = None  # In percent.
    so_far: float | None = None  # Until there is a total: of what is settled, with none dropped.


@contextmanager
def open_term(path: Path, roster: Path | None = None) -> Iterator["Term"]:
    """`roster` is for a term that names none."""
    with ExitStack() as books:
        yield Term(path, books, roster)


class Term:
    def __init__(self, path: Path, books: ExitStack, roster: Path | None) -> None:
        self.path, self.settings = path, read_toml(path, TermSettings)
        listed = [self._open(name, one, books) for name, one in self.settings.assignments.items()]
        if len({one.out.resolve() for one in listed}) < len(listed):
            raise GraderError(f"{path}: two assignments have the same output folder.")
        last = datetime.max.replace(tzinfo=timezone.utc)
        self.assignments = sorted(listed, key=lambda one: one.due or last)
        self.weights = {one.name: Fraction(one.settings.weight) for one in listed}
        self.books = {one.name: one.book for one in self.assignments if one.book}
        self.roster = path.parent / self.settings.roster if self.settings.roster else roster
        sheet = read_sheet(self.roster) if self.roster else None
        self.people = people_of(self.settings, self.books, sheet)
        self._extra = {
            self._named(student, "extra_late_days"): days
            for student, days in self.settings.extra_late_days.items()
        }
        self._said = {
            (one.name, self._named(student, f"{key} of {one.name}")): key
            for one in listed
            for key in ("zero", "excused")
            for student in getattr(one.settings, key)
        }
        self.withdrawn = {self._named(student, "withdrawn") for student in self.settings.withdrawn}
        self.people = [person for person in self.people if person.id not in self.withdrawn]

    def _open(self, name: str, settings: AssignmentSettings, books: ExitStack) -> Column:
        folder = self.path.parent / (settings.course or name)
        out = self.path.parent / settings.out if settings.out else folder / "reports"
        if not (folder / COURSE_FILE).is_file():
            if settings.planned:
                return Column(name, settings, folder, out)
            raise GraderError(
                f"{self.path}: {name} has no {COURSE_FILE} in {folder}. Name its folder with "
                "`course`, or set `planned = true` if it is still to be written."
            )
        course = load_course(folder)
        book = books.enter_context(Gradebook(out, course)) if (out / FILE_NAME).exists() else None
        for student in settings.ids:
            if book and student not in book:
                raise GraderError(f"{self.path}: ids of {name} has {student!r}, and {out} has not.")
        return Column(name, settings, folder, out, course, book if book and not book.demo else None)

    def _named(self, student: str, where: str) -> str:
        """The id of the student whom term.toml means."""
        ids = [person.id for person in self.people]
        if student in ids:
            return student
        alike = [one for one in ids if plain_id(one) == plain_id(student)]
        if len(alike) != 1:
            raise GraderError(
                f"{self.path}: {where} names {student!r}, who is in no gradebook or roster of the "
                f"term. If they have left, take them out there.{did_you_mean(student, ids)}"
            )
        return alike[0]

    def person_at(self, out: Path, student: str) -> Person | None:
        """Whose row that is, in the gradebook of the folder `out`."""
        here = next((one.name for one in self.assignments if one.out.resolve() == out), "")
        return next((one for one in self.people if student in one.rows.get(here, ())), None)

    def said_of(self, person: Person, assignment: str) -> str:
        """What term.toml lists them under: "excused", "zero" or nothing."""
        return self._said.get((assignment, person.id), "")

    @property
    def has_late_days(self) -> bool:
        return bool(self.settings.late_days or any(self._extra.values()))

    def standing(
        self, person: Person, for_student: bool = False, borrow: Borrow | None = None
    ) -> Standing:
        """`for_student`, nothing in it depends on a score that has not been released.

        A server keeps a Term for longer than its gradebooks stay open, and lends it its own.
        """
        budget = self.settings.late_days + self._extra.get(person.id, 0)
        found = Standing(person, budget, budget)
        for one in self.assignments:
            most = one.settings.most_late_days
            cell = Cell(one, offered=found.left if most is None else min(found.left, most))
            with borrow(one.name) if borrow and one.book else nullcontext(one.book) as book:
                self._fill(cell, book, person, for_student)
            found.cells.append(cell)
            found.left -= cell.late_days
        self._add_up(found)
        return found

    def share(self, one: Column) -> Fraction:
        """Of the total. Those of extra credit come on top of 1."""
        required = (other.name for other in self.assignments if not other.settings.extra_credit)
        return self.weights[one.name] / sum(self.weights[name] for name in required)

    def _add_up(self, standing: Standing) -> None:
        scores, extra = {}, Fraction()
        for cell in standing.cells:
            if cell.percent is not None and cell.assignment.settings.extra_credit:
                extra += cell.percent * self.share(cell.assignment)
            elif cell.percent is not None:
                scores[cell.assignment.name] = cell.percent
        if scores and any(cell.waits for cell in standing.cells):
            standing.so_far = float(weighting.mean(scores, self.weights) + extra)
        elif scores:
            droppable = [one.name for one in self.assignments if one.settings.may_be_dropped]
            drop = self.settings.drop_lowest
            total, dropped = weighting.total(scores, self.weights, droppable, drop)
            standing.total = float(total + extra)
            for cell in standing.cells:
                cell.dropped = cell.assignment.name in dropped

    def _fill(self, cell: Cell, book: Gradebook | None, person: Person, for_student: bool) -> None:
        one, cell.due = cell.assignment, cell.assignment.due
        rows = person.rows.get(one.name, [])
        if self.said_of(person, one.name) == "excused":
            cell.state = "excused"
            return
        if not book:
            cell.state, cell.why = "not graded yet", f"there are no grades in {one.out}"
            return
        if len(rows) > 1:
            cell.state = "not final"
            cell.why = f"{' and '.join(rows)} are both theirs: withdraw one"
            return
        grade = book.grade(rows[0], cell.offered) if rows else None
        is_open = release.report_is_open(book, rows[0]) if rows else release.released(book)
        cell.released = one.settings.released or is_open
        if grade:
            cell.days_late, cell.late_days = grade.late.days, grade.late.covered
            cell.due, cell.handed_in = grade.late.due, bool(book.attempts(rows[0]))
        if for_student and not cell.released:
            cell.state = "not released"
            if rows and book.course.attempts == "best":  # Which is best would give a score away.
                cell.days_late, cell.late_days = 0, book.late_days_at_stake(rows[0], cell.offered)
                cell.held = bool(cell.late_days)
        elif cell.due and cell.due > datetime.now(timezone.utc):
            cell.state = f"not due until {moment(cell.due)}"
        elif book.unfinished:
            cell.state, cell.why = "not final", "a run of `grader grade` has not finished"
        elif not grade or grade.status == "missing":
            cell.state = NOTHING
            if one.settings.extra_credit or self.said_of(person, one.name) == "zero":
                cell.percent = Fraction()
        elif grade.queued or not grade.max:
            cell.state = "not graded yet"
        elif grade.unsettled or grade.score is None:
            cell.state, cell.why = "not final", "; ".join(grade.unsettled)
        else:
            cell.score = grade.score
            cell.reported = book.grade(rows[0]).score if grade.late.covered else grade.score
            cell.percent = 100 * Fraction(grade.score) / Fraction(grade.max)
