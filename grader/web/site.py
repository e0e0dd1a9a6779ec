"""What one running server serves: a term's assignments, or else one course as its only assignment.

The site follows its files. Each second it looks at the term, the roster and every course.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from grader.gradebook import Gradebook, receiving
from grader.gradebook.survey import survey
from grader.gradebook.term_link import term_link
from grader.lms.column import OWN_IDS
from grader.lms.lti.sync import Sync
from grader.lms.roster import plain_id
from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.errors import GraderError
from grader.term.output import link_assignments
from grader.term.people import Person
from grader.term.standing import Standing, Term, open_term
from grader.web import enrolment
from grader.web.assignment import Assignment
from grader.web.enrolment import Student
from grader.web.links import Links
from grader.web.queue import Queue

WATCH = 1  # Seconds between looks.
RETRY = 10  # Seconds before a term that could not be read is tried again, if no file has changed.


class Site:
    def __init__(self, source: Path, out: Path, no_sandbox: bool = False, url: str = "") -> None:
        """`source` is a course's folder, or a term's file."""
        self.source, self.out, self.no_sandbox = source, out, no_sandbox
        self.is_term = source.is_file()
        self.url = url  # Of the proxy in front, if there is one.
        self.address = url  # With which links begin.
        self.collecting = False  # Only `grader serve` is.
        self.roster: Path | None = None
        self.load: Callable[[Path], Course] = load_course  # For an assignment that is new.
        self.term: Term | None = None  # Its own gradebooks are closed.
        self.assignments: dict[str, Assignment] = {}  # In the order of their due dates.
        self.students: dict[str, Student] = {}  # By the id that their link has.
        self.error = ""  # With the term or the roster.
        self.fault = ""  # One that a student has met, since the last upload that was stored.
        self.lms: Sync | None = None  # Only `grader serve` has it.
        self._people: dict[str, Person] = {}
        self._lms_students: dict[str, Student] = {}
        self._left: Set[str] = set()  # Students whom the LMS brought, and has no more.
        self._followed: object = None
        self._lock = threading.Lock()

    @cached_property
    def links(self) -> Links:
        return Links(self.out)

    @property
    def title(self) -> str:
        return self.term.settings.title if self.term else self.assignments[""].course.title

    def start(self, queue: Queue) -> None:
        self.queue = queue
        if not self.is_term:
            self.assignments = {"": self._new("", self.source, self.out)}
        if self.collecting:
            self._follow()

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(WATCH):
            for one in self.assignments.values():
                one.reopen()
            if self.collecting:
                self._try_to_follow()
            for one in self.assignments.values():
                with suppress(GraderError, OSError):  # The pages say what is wrong.
                    one.desk.look()

    def report(self, fault: str) -> None:
        """One that a student has met."""
        logging.error(fault)  # Unlike `print`, it bears a full disk.
        self.fault = fault

    def set_lms_students(self, students: Mapping[str, Student], left: Set[str]) -> None:
        """They are in the class as well as the roster's, by the time that this returns."""
        self._lms_students, self._left = dict(students), left
        self._try_to_follow()

    def link_table(self) -> dict[str, str]:
        people = self.links.issue_all("student", list(self.students))
        return {person.name: self.address + person.link for person in people}

    def write_links(self) -> None:
        students, links = self.students, self.link_table()
        rows = [(key, one.name, links[key]) for key, one in students.items() if key in links]
        enrolment.write_links(self.out, rows)

    def standing(self, student: str) -> tuple[Term, Standing] | None:
        """As the student may see it. The caller must not hold an assignment's gradebook."""
        term, person, assignments = self.term, self._people.get(student), self.assignments
        if term and person:
            return term, term.standing(person, True, lambda name: assignments[name].book())
        if term or not (file := term_link(self.out).file):
            return None
        with open_term(self.out / file) as term:  # This server has only one of its assignments.
            person = term.person_at(self.out, student)
            return (term, term.standing(person, for_student=True)) if person else None

    def late_days(self, student: str, assignment: Assignment) -> tuple[int, int]:
        """How many the student could spend on it, and how many of those nothing else needs."""
        if term_link(assignment.out).late_days and (found := self.standing(student)):
            _, standing = found
            for cell in standing.cells:
                if cell.assignment.out.resolve() == assignment.out:
                    return cell.offered, cell.late_days + standing.left
        return 0, 0

    def released_grades(self, assignment: Assignment) -> dict[str, float]:
        """The settled scores that students have been given, after their late days."""
        scores = {}
        with assignment.open() as book:
            if book.unfinished:
                raise GraderError("A run of `grader grade` has not finished.")
            survey(book)  # Work may have been graded since the last.
            for student, row in assignment.rows.items():
                said = self._term_says(student, assignment)
                if said == "excused" or not assignment.is_released(book, row):
                    continue
                grade = book.grade(row)
                if grade.before_late_days:
                    grade = book.grade(row, self.late_days(student, assignment)[0])
                if grade.listed and grade.score is not None and not grade.unsettled:
                    scores[student] = grade.score
                elif grade.status == "missing" and said == "zero":
                    scores[student] = 0
        return scores

    def _term_says(self, student: str, assignment: Assignment) -> str:
        term, person = self.term, self._people.get(student)
        return term.said_of(person, assignment.name) if term and person else ""

    def _new(self, name: str, root: Path, out: Path) -> Assignment:
        return Assignment(name, self.load(root), out, self.queue, self.no_sandbox, self.collecting)

    def _try_to_follow(self) -> None:
        try:
            self._follow()
        except (GraderError, OSError) as error:  # The last good term and roster hold meanwhile.
            self.error = str(error)

    def _follow(self) -> None:
        """Enrolling adds rows to the gradebooks, which the term must then read again."""
        with self._lock:
            while (state := self._state()) != self._followed:
                before, is_first, self._followed = self.students, not self._followed, state
                if self.is_term:
                    self._follow_term()
                else:
                    self._follow_course(self.assignments[""])
                if is_first or self.students != before or self.error:
                    self.write_links()
                self.error = ""

    def _state(self) -> object:
        """All that the class list and the term depend on."""
        files = [self.term.roster if self.term else self.roster]
        if self.term:
            files += [self.source, *(one.root / COURSE_FILE for one in self.term.assignments)]
        books = []
        for one in self.assignments.values():
            with one.book() as book:
                names = book.summaries.names() if self.is_term or not self.roster else None
                books.append((hash(str(names)), book.course.serve.groups, book.lms))
        retry = time.monotonic() // RETRY if self.error else None
        stamps = [_stamp(file) for file in files if file]
        return stamps, books, self._lms_students, self._left, retry

    def _follow_course(self, only: Assignment) -> None:
        with only.book() as book:
            self.roster = self.roster or enrolment.last_roster(book)
            work = book.work_state
            students = enrolment.enrol(book, self.roster, self._lms_students, self._left)
            only.desk.regroup(students if work != book.work_state else ())
        only.rows, self.students = {key: key for key in students}, students

    def _follow_term(self) -> None:
        with open_term(self.source, self.roster) as term:
            link_assignments(term, rewrite_pages=False)  # A worker does that.
        people = {person.id: person for person in term.people}
        if term.roster:
            listed = enrolment.read_roster(term.roster)
            # One whom the LMS brought before the roster did keeps that id, and so their link.
            owners = {plain_id(key): one.id for one in term.people for key in one.other_ids}
            for key in self._lms_students.keys() - listed.keys():
                if (owner := owners.get(plain_id(key), "")) in listed:
                    listed[key], people[key] = listed.pop(owner), people.pop(owner)
        else:
            listed = {
                key: Student(one.name) for key, one in people.items() if key not in self._left
            }
        students = self._lms_students | listed if term.roster else listed | self._lms_students
        students = {key: one for key, one in students.items() if key not in term.withdrawn}
        assignments = self._assignments_of(term)
        for one in assignments.values():
            self._enrol(one, people, students, has_roster=bool(term.roster))
        self.assignments, self.term = assignments, term
        self._people, self.students = people, students

    def _assignments_of(self, term: Term) -> dict[str, Assignment]:
        wanted = {one.name: (one.root.resolve(), one.out.resolve()) for one in term.assignments}
        for name, one in self.assignments.items():
            if wanted.get(name) != (one.root, one.out):
                self.assignments = {k: v for k, v in self.assignments.items() if v is not one}
                one.desk.finish()
        for column in term.assignments:
            if column.out.resolve() == self.out:
                raise GraderError(f"{self.out} is {column.name}'s. Give the site another --out.")
            if column.course and column.name not in self.assignments:
                new = self._new(column.name, *wanted[column.name])
                new.settings = column.settings
                self.assignments = self.assignments | {column.name: new}
            elif column.course:
                self.assignments[column.name].settings = column.settings
        return {name: self.assignments[name] for name in wanted if name in self.assignments}

    def _enrol(
        self,
        assignment: Assignment,
        people: dict[str, Person],
        students: dict[str, Student],
        has_roster: bool,
    ) -> None:
        """A student keeps the row that the term finds for them, and otherwise gets a new one."""
        found = {key: own for key, one in people.items() if (own := one.rows.get(assignment.name))}
        rows = {student: found[student][0] for student in students if student in found}
        with assignment.book() as book:
            if book.lms not in OWN_IDS:  # Among an LMS's own numbers, a roster's id means nothing.
                taken = {row for own in found.values() for row in own}
                rows = {key: key for key in students if key not in taken} | rows
                by_row = {row: students[student] for student, row in rows.items()}
                if assignment.enrolled != (by_row, book.course.serve.groups):
                    work = book.work_state
                    assignment.kept_in_group = _put_class(book, assignment, by_row, has_roster)
                    assignment.desk.regroup(by_row if work != book.work_state else ())
                    assignment.enrolled = by_row, book.course.serve.groups
        assignment.rows = rows
        self.links.take_over(assignment.out, assignment.name, rows)


def _put_class(
    book: Gradebook, assignment: Assignment, students: dict[str, Student], has_roster: bool
) -> list[str]:
    """Says who keeps a group. With no roster, nothing is known of groups or of who has left."""
    if not has_roster:
        receiving.expect(book, {key: one.name for key, one in students.items()})
        return []
    kept: list[str] = []
    if book.course.serve.groups:
        students, kept = enrolment.with_teams(
            book, students, assignment.name, assignment.has_release
        )
    enrolment.put_class(book, students)
    return kept


def _stamp(file: Path) -> object:
    stat = file.stat() if file.exists() else None
    return stat and (stat.st_mtime_ns, stat.st_size)
