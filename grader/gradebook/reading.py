"""Grades, derived from what is stored, and the summaries that follow them."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import json, structs

from grader.gradebook.attempts import Entry, receipts
from grader.gradebook.counting import entry_of
from grader.gradebook.database import Database
from grader.gradebook.edition import edition
from grader.gradebook.grades import Grade, Marks, Scheme
from grader.gradebook.groups import load_hints
from grader.gradebook.late import lateness
from grader.gradebook.log import Log
from grader.gradebook.marks import TEAM, Mark
from grader.gradebook.overrides import overrides_of
from grader.gradebook.questions import Asker, Findings, Question, Work, work_of
from grader.gradebook.rubric import RubricItem, load_rubrics
from grader.gradebook.scoring import derive
from grader.gradebook.settled import with_objections
from grader.gradebook.store import Store
from grader.gradebook.summaries import Show, Sort, Summaries
from grader.gradebook.term_link import term_link
from grader.model.course import Course
from grader.model.decisions import load_decisions
from grader.model.hashing import fingerprint
from grader.model.records import Outline, Result, Submission


class Reader(Store, Log, Summaries):
    def __init__(self, db: Database, course: Course) -> None:
        super().__init__(db)
        self.course = course
        self._rubrics = load_rubrics(course)
        self._entering = False  # A mark.

    @cached_property
    def scheme(self) -> Scheme:
        """As it was when the gradebook was opened."""
        return Scheme(
            course=self.course,
            outline=json.decode(self.db.meta("outline") or "{}", type=Outline),
            rubrics=self._rubrics,
            checks=edition(self.course),
            hints=load_hints(self.course),
            late_days=term_link(self.db.path.parent).late_days,
        )

    @cached_property
    def asker(self) -> Asker:
        return Asker(load_decisions(self.course))

    @cached_property
    def _findings(self) -> Findings:
        return json.decode(self.db.meta("findings") or "{}", type=Findings)

    def holds(self, work: Work) -> dict[str, tuple[str, ...]]:
        return self.asker.holds(work, self._findings)

    def questions(self) -> list[Question]:
        """As of the last survey: those that hold most grades first, and the answered ones last."""
        return json.decode(self.db.meta("questions") or "[]", type=list[Question])

    def set_questions(self, questions: list[Question], findings: Findings) -> None:
        with self.db.transaction(durable=False):
            self.db.put("meta", "questions", json.encode(questions))
            self.db.put("meta", "findings", json.encode(findings))
        if findings != self._findings:
            self._forget_scheme()
        self.refresh()

    @cached_property
    def _scheme_key(self) -> str:
        course, scheme = self.course, self.scheme
        policy = repr((course.problems, course.late, course.attempts, scheme.rubrics))
        return fingerprint(
            [policy, scheme.outline, scheme.checks, self.asker.decisions, self._findings]
        )

    def grade(self, student: str, late_days: int = 0) -> Grade:
        """With `late_days`, as it counts in a term where the student has that many to spend."""
        return self._graded(student, self.marks(""), late_days)[0]

    def grades(self, students: list[str] | None = None) -> Iterator[Grade]:
        """Of the whole class, by id, unless `students` are named."""
        return (grade for grade, _ in self.entries(students))

    def entries(self, students: list[str] | None = None) -> Iterator[tuple[Grade, Entry]]:
        shared = self.marks("")
        for student in self.students() if students is None else students:
            yield self._graded(student, shared)

    def _graded(self, student: str, shared: list[Mark], late_days: int = 0) -> tuple[Grade, Entry]:
        entry, marks = self._entry(student, shared, late_days)
        grade = derive(self.scheme, entry, marks, late_days)
        overrides = tuple(overrides_of(grade, self.scheme, entry, marks))
        questions = self.holds(work_of(grade, entry))
        grade = structs.replace(grade, overrides=overrides, questions=questions)
        return with_objections(grade, entry, marks, self.scheme), entry

    def late_days_at_stake(self, student: str, late_days: int) -> int:
        """The most of them that any attempt would spend. It gives no score away."""
        policy, extension = self.course.late, Marks(self.marks(student)).extension
        uploads = receipts(self.attempts(student))
        spent = (lateness(policy, one, extension, None, late_days).covered for one in uploads)
        return max(spent, default=0)

    def entry(self, student: str) -> Entry:
        """The owner of a group's marks stands for its first member."""
        if student.startswith(TEAM):
            student = next(iter(self.sharing(student)), student)
        return self._entry(student, self.marks(""))[0]

    def group_named(self, name: str) -> list[str]:
        """The members of the one group that has this name or id."""
        teams = "SELECT min(student) FROM students WHERE team != '' GROUP BY team"
        works = [self.entry(student).submission for student in self.db.column(teams)]
        found = [work for work in works if work.group.casefold() == name.casefold()]
        found = found or [work for work in works if work.group_id == name]
        return self.sharing(found[0].student) if len(found) == 1 else []

    def submission(self, student: str) -> Submission:
        """The work that counts."""
        with self.db.transaction(write=False):
            entry = self.entry(student)
            return self._with_files(entry.submission, entry.digests)

    def result(self, student: str) -> Result:
        with self.db.transaction(write=False):
            return self._with_plots(self.entry(student).result)

    def rubric(self, problem: str) -> tuple[RubricItem, ...]:
        """With the points that now hold."""
        marks = Marks(self.marks(""))
        return tuple(marks.priced(problem, item) for item in self._rubrics.get(problem, ()))

    def table(
        self,
        sort: Sort = "student",
        descending: bool = False,
        search: str = "",
        show: Show = "all",
        limit: int = 50,
        offset: int = 0,
    ) -> list[Grade]:
        """One page of the class table. `count` says how many rows there are."""
        return list(self.grades(self._page_of_table(sort, descending, search, show, limit, offset)))

    @property
    def state(self) -> str:
        """Changes whenever a grade or a page may have."""
        newest = self.history_length(None), self.db.meta("summaries written")
        shown = self.course.title, self.scheme.hints, self.scheme.late_days
        return fingerprint([self._scheme_key, shown, newest])

    @property
    def work_state(self) -> object:
        """Changes when the work that counts may have."""
        return self.db.meta("work changes"), self.course.attempts, repr(self.course.late)

    def refresh(self, unknown_only: bool = False) -> None:
        """Brings the summaries up to date, in short turns that keep no marker waiting.

        A summary is unknown after a migration, or after a mark for the whole class.
        """
        sql = """SELECT student FROM totals WHERE scheme < ?1
            UNION ALL SELECT student FROM totals WHERE scheme > ?1"""
        unknown = self.db.column("SELECT student FROM totals WHERE scheme = ''")
        behind = unknown if unknown_only else self.db.column(sql, [self._scheme_key])
        for start in range(0, len(behind), 50):
            with self.db.transaction(durable=False):
                for student in behind[start : start + 50]:
                    # Another process, or a group's other member, may have got there first.
                    sql = "SELECT scheme FROM totals WHERE student = ? AND scheme != ?"
                    for scheme in self.db.column(sql, [student, self._scheme_key]):
                        self._summarise(student, marked=not scheme)

    def _summarise(self, student: str, marked: bool = False) -> None:
        """What a mark does to a total is in the history, and is not listed among the moves."""
        members = list(self.entries(self.sharing(student)))
        self._put_summaries(members, self._scheme_key, marked or self._entering)

    def _forget_scheme(self) -> None:
        for name in ("scheme", "asker", "_findings", "_scheme_key"):
            vars(self).pop(name, None)

    def _entry(self, student: str, shared: list[Mark], late_days: int = 0) -> tuple[Entry, Marks]:
        page, name = self._page_and_name(student)
        attempts, held = self.attempts(student), shared + self.marks(student)
        if not attempts:
            return Entry(page, [], 0, Submission(student=student, name=name), {}, None), Marks(held)
        return entry_of(self.scheme, page, attempts, held, self.verdict, late_days)
