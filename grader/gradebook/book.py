"""The Gradebook: opening it, and the grades that follow from what it holds."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import json, structs

from grader.gradebook.attempts import TEAM, Attempt, Entry, receipts
from grader.gradebook.counting import entry_of
from grader.gradebook.database import FILE_NAME, TABLES, Database
from grader.gradebook.edition import edition
from grader.gradebook.given import give
from grader.gradebook.grades import Grade, Marks, Scheme
from grader.gradebook.groups import load_hints
from grader.gradebook.late import lateness
from grader.gradebook.log import Log
from grader.gradebook.marks import Mark
from grader.gradebook.migration import prepare
from grader.gradebook.overrides import overrides_of
from grader.gradebook.questions import Asker, Findings, Question, Work, work_of
from grader.gradebook.rubric import RubricItem, load_rubrics
from grader.gradebook.rubric_edits import notice_rubrics
from grader.gradebook.scoring import derive
from grader.gradebook.settled import UNOPENED, with_objections
from grader.gradebook.store import Store
from grader.gradebook.summaries import Show, Sort, Summaries
from grader.gradebook.term_link import term_link
from grader.model.course import Course
from grader.model.decisions import load_decisions
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import Outline, Result, Submission
from grader.submissions.handout import Handout


class Gradebook:
    """The gradebook in the folder `out`. For one thread at a time. Many may be open at once.

    It has three parts: the `store` of work and results, the `log` of marks, and the `summaries`.
    The functions that change it are in `receiving`, `teams`, `entering` and `uploads`.

    With `create`, it is made if need be, as a demo if `demo`, and takes the place of a demo.
    A caller that is about to store every result may put off the `refresh` of the summaries.
    """

    def __init__(
        self,
        out: Path,
        course: Course,
        create: bool = False,
        demo: bool = False,
        refresh: bool = True,
    ) -> None:
        if create:
            out.mkdir(parents=True, exist_ok=True)
        elif not (out / FILE_NAME).is_file():
            raise GraderError(f"There is no gradebook in {out}. Run `grader grade` first.")
        self.out, self.course, self.db = out, course, Database(out / FILE_NAME)
        self.store, self.log, self.summaries = Store(self.db), Log(self.db), Summaries(self.db)
        try:
            prepare(self.db)
            self._claim(create, demo)
            self.rubrics = notice_rubrics(self.log, course)
            self._finish_migration()
            if refresh:
                self.refresh()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Gradebook":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, student: str) -> bool:
        return student in self.store

    def close(self) -> None:
        self.db.close()

    def _claim(self, create: bool, demo: bool) -> None:
        with self.db.transaction(write=create):
            owner = self.db.meta("course")
            if create and (owner, self.demo) != (self.course.id, demo):
                used = self.db.value("SELECT 1 FROM students UNION ALL SELECT 1 FROM log LIMIT 1")
                if self.demo or not used:
                    leftovers = self.demo or self.db.meta("demo left files")
                    for table in TABLES:
                        self.db.run(f"DELETE FROM {table}")
                    self.db.put("meta", "demo left files", bool(leftovers))
                    self.db.put("meta", "course", owner := self.course.id)
                    self.db.put("meta", "demo", demo)
                elif demo:
                    raise GraderError(f"{self.out} holds real grades. Give the demo another --out.")
            if owner != self.course.id:
                raise GraderError(
                    f"{self.out} holds the gradebook of {owner}, not of {self.course.id}. "
                    "Name another --course or --out."
                )

    def _finish_migration(self) -> None:
        """Older formats did not say whom a group's note was for. No regrade may come first."""
        if self.db.meta("migrated"):
            with self.db.transaction():
                for student in self.db.column("SELECT student FROM students"):
                    self.give_notes(student)
                self.db.put("meta", "migrated", False)

    @property
    def demo(self) -> bool:
        return bool(self.db.meta("demo"))

    @property
    def notices(self) -> list[str]:
        """For staff, from the last download: missing, unknown and same-named students."""
        rows = [(self.store.page_and_name(one)[1], one) for one in self.students("missing")]
        missing = [f"Missing: {', '.join(filter(None, dict.fromkeys(row)))}." for row in rows]
        return [*json.decode(self.db.meta("notices") or "[]", type=list[str]), *missing]

    @property
    def lms(self) -> str:
        """The LMS that the last download came from, or ""."""
        return str(self.db.meta("lms") or "")

    @property
    def unfinished(self) -> bool:
        """Whether a run is under way or was stopped, so that a download may be half read."""
        return bool(self.db.meta("unfinished"))

    def set_unfinished(self, unfinished: bool) -> None:
        self.db.put("meta", "unfinished", unfinished)

    def set_download(self, lms: str, notices: list[str]) -> None:
        with self.db.transaction():
            self.db.put("meta", "lms", lms or self.lms)
            self.db.put("meta", "notices", json.encode(notices))

    @cached_property
    def scheme(self) -> Scheme:
        """As it was when the gradebook was opened."""
        return Scheme(
            course=self.course,
            outline=json.decode(self.db.meta("outline") or "{}", type=Outline),
            rubrics=self.rubrics,
            checks=edition(self.course),
            hints=load_hints(self.course),
            late_days=term_link(self.db.path.parent).late_days,
        )

    @cached_property
    def handout(self) -> Handout:
        return Handout(self.course)

    @cached_property
    def asker(self) -> Asker:
        return Asker(load_decisions(self.course))

    @cached_property
    def findings(self) -> Findings:
        return json.decode(self.db.meta("findings") or "{}", type=Findings)

    def holds(self, work: Work) -> dict[str, tuple[str, ...]]:
        return self.asker.holds(work, self.findings)

    def questions(self) -> list[Question]:
        """As of the last survey: those that hold most grades first, and the answered ones last."""
        return json.decode(self.db.meta("questions") or "[]", type=list[Question])

    def set_questions(self, questions: list[Question], findings: Findings) -> None:
        with self.db.transaction(durable=False):
            self.db.put("meta", "questions", json.encode(questions))
            self.db.put("meta", "findings", json.encode(findings))
        if findings != self.findings:
            self.forget_scheme()
        self.refresh()

    @cached_property
    def _scheme_key(self) -> str:
        course, scheme = self.course, self.scheme
        policy = repr((course.problems, course.late, course.attempts, scheme.rubrics))
        return fingerprint(
            [policy, scheme.outline, scheme.checks, self.asker.decisions, self.findings]
        )

    def set_outline(self, outline: Outline) -> None:
        self.db.put("meta", "outline", json.encode(outline))
        self.forget_scheme()

    def reload_rubrics(self) -> None:
        """For a gradebook that has been open for a while."""
        self.rubrics = load_rubrics(self.course)
        self.forget_scheme()

    def students(self, show: Show = "all") -> list[str]:
        """By id. Missing and withdrawn students are left out, unless they are asked for."""
        return self.summaries.students(show)

    def sharing(self, student: str) -> list[str]:
        """The student's team, or else the student alone."""
        return self.log.sharing(student)

    def attempts(self, student: str) -> list[Attempt]:
        """The student's and their team's, oldest first."""
        return self.store.attempts(student)

    def grade(self, student: str, late_days: int = 0) -> Grade:
        """With `late_days`, as it counts in a term where the student has that many to spend."""
        return self._graded(student, self.log.marks(""), late_days)[0]

    def grades(self, students: list[str] | None = None) -> Iterator[Grade]:
        """Of the whole class, by id, unless `students` are named."""
        return (grade for grade, _ in self.entries(students))

    def entries(self, students: list[str] | None = None) -> Iterator[tuple[Grade, Entry]]:
        shared = self.log.marks("")
        for student in self.students() if students is None else students:
            yield self._graded(student, shared)

    def _graded(self, student: str, shared: list[Mark], late_days: int = 0) -> tuple[Grade, Entry]:
        entry, marks = self.entry_and_marks(student, shared, late_days)
        grade = derive(self.scheme, entry, marks, late_days)
        overrides = tuple(overrides_of(grade, self.scheme, entry, marks))
        questions = self.holds(work_of(grade, entry))
        grade = structs.replace(grade, overrides=overrides, questions=questions)
        grade = with_objections(grade, entry, marks, self.scheme)
        if self.store.has_unopened(student):
            grade = structs.replace(grade, unsettled=(UNOPENED, *grade.unsettled))
        return grade, entry

    def late_days_at_stake(self, student: str, late_days: int) -> int:
        """The most of them that any attempt would spend. It gives no score away."""
        policy, extension = self.course.late, Marks(self.log.marks(student)).extension
        uploads = receipts(self.attempts(student))
        spent = (lateness(policy, one, extension, None, late_days).covered for one in uploads)
        return max(spent, default=0)

    def entry(self, student: str) -> Entry:
        """The owner of a group's marks stands for its first member."""
        if student.startswith(TEAM):
            student = next(iter(self.sharing(student)), student)
        return self.entry_and_marks(student, self.log.marks(""))[0]

    def group_named(self, name: str) -> list[str]:
        """The members of the one group that has this name or id."""
        people = map(self.store.person, self.db.column("SELECT student FROM students"))
        teams = {one.group_id: one.group.casefold() for one in people if one.group_id}
        found = [team for team in teams if teams[team] == name.casefold()] or [name]
        return self.sharing(TEAM + found[0]) if len(found) == 1 else []

    def submission(self, student: str) -> Submission:
        """The work that counts."""
        with self.db.transaction(write=False):
            entry = self.entry(student)
            return self.store.with_files(entry.submission, entry.digests)

    def result(self, student: str) -> Result:
        with self.db.transaction(write=False):
            return self.store.with_plots(self.entry(student).result)

    def rubric(self, problem: str) -> tuple[RubricItem, ...]:
        """With the points that now hold."""
        marks = Marks(self.log.marks(""))
        return tuple(marks.priced(problem, item) for item in self.rubrics.get(problem, ()))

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
        return list(
            self.grades(self.summaries.page_of_table(sort, descending, search, show, limit, offset))
        )

    @property
    def state(self) -> str:
        """Changes whenever a grade or a page may have."""
        newest = self.log.history_length(None), self.db.meta("summaries written")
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
                        self.summarise(student, marked=not scheme)

    def give_notes(self, student: str, only: Mark | None = None) -> None:
        """Ties the notes of the student's groups to them and their work. See `given`."""
        shared = self.log.marks("")
        if any(mark.value and mark.target.kind == "group" for mark in shared):
            entry, marks = self.entry_and_marks(student, shared)
            give(self.log, self.course, derive(self.scheme, entry, marks), entry, marks, only)

    def note_change(self) -> None:
        self.db.put("meta", "work changes", (self.db.meta("work changes") or 0) + 1)

    def summarise(self, student: str, marked: bool = False) -> None:
        """What a mark does to a total is in the history, and is not listed among the moves."""
        members = list(self.entries(self.sharing(student)))
        self.summaries.put_summaries(members, self._scheme_key, marked)

    def forget_scheme(self) -> None:
        for name in ("scheme", "asker", "findings", "_scheme_key"):
            vars(self).pop(name, None)

    def entry_and_marks(
        self, student: str, shared: list[Mark], late_days: int = 0
    ) -> tuple[Entry, Marks]:
        page = self.store.page_and_name(student)[0]
        attempts, held = self.attempts(student), shared + self.log.marks(student)
        if not attempts:
            return Entry(page, [], 0, self.store.person(student), {}, None), Marks(held)
        return entry_of(self.scheme, page, attempts, held, self.store.verdict, late_days)
