"""The Gradebook: the stored results, the log and the summaries, kept in step."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import json, structs

from grader.gradebook import late
from grader.gradebook.database import FILE_NAME, TABLES, Database
from grader.gradebook.grades import Grade, Marks, Scheme, derive
from grader.gradebook.log import Log
from grader.gradebook.marks import CLASS_WIDE, Mark, Target, Value, basis, check_value
from grader.gradebook.rubric import RubricItem, load_rubrics
from grader.gradebook.store import Entry, ResultStore
from grader.gradebook.summaries import Show, Sort, Summaries
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import Outline, Result, Submission
from grader.model.text import CONTROL


class Gradebook(ResultStore, Log, Summaries):
    """The gradebook in the folder `out`. For one thread; any number may be open on one file.

    With `create`, it is made if need be, as a demo if `demo`, and takes the place of a demo.
    """

    def __init__(self, out: Path, course: Course, create: bool = False, demo: bool = False) -> None:
        if create:
            out.mkdir(parents=True, exist_ok=True)
        elif not (out / FILE_NAME).is_file():
            raise GraderError(f"There is no gradebook in {out}. Run `grader grade` first.")
        self.out, self.course = out, course
        self._rubrics = load_rubrics(course)
        self._key = fingerprint(repr((course.problems, course.late, self._rubrics)))
        super().__init__(Database(out / FILE_NAME))
        try:
            self._claim(create, demo)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Gradebook":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        if self.db.meta("scheme") != self._key:
            self.refresh()
            self.db.put("meta", "scheme", self._key)

    @property
    def demo(self) -> bool:
        return bool(self.db.meta("demo"))

    @property
    def notices(self) -> list[str]:
        """For staff, from the last download: missing, unknown and same-named students."""
        return json.decode(self.db.meta("notices") or "[]", type=list[str])

    @property
    def lms(self) -> str:
        """The LMS that the last download came from, or ""."""
        return str(self.db.meta("lms") or "")

    @property
    def scheme(self) -> Scheme:
        outline = json.decode(self.db.meta("outline") or "{}", type=Outline)
        return Scheme(course=self.course, outline=outline, rubrics=self._rubrics)

    def set_outline(self, outline: Outline) -> None:
        with self.db.transaction():
            if outline != self.scheme.outline:
                self.db.put("meta", "outline", json.encode(outline))
                self.db.run("UPDATE totals SET scheme = ''")

    @property
    def unfinished(self) -> bool:
        """Whether a run is under way or was stopped, so that results may be of two editions."""
        return bool(self.db.meta("unfinished"))

    def set_unfinished(self, unfinished: bool) -> None:
        self.db.put("meta", "unfinished", unfinished)

    def set_download(self, lms: str, notices: list[str]) -> None:
        with self.db.transaction():
            self.db.put("meta", "lms", lms or self.lms)
            self.db.put("meta", "notices", json.encode(notices))

    def store(self, submission: Submission, result: Result) -> bool:
        """Adds a student, or replaces their work and result, and says if that changed anything."""
        # A result can be made again, so it is not worth a wait for the disk. A mark is.
        with self.db.transaction(durable=False):
            if changed := self._put(submission, result):
                self._summarise(self.grade(submission.student), self._key)
        return changed

    def grade(self, student: str) -> Grade:
        return next(self.entries([student]))[0]

    def grades(self, students: list[str] | None = None) -> Iterator[Grade]:
        """Of the whole class, by id, unless `students` are named."""
        return (grade for grade, _ in self.entries(students))

    def entries(self, students: list[str] | None = None) -> Iterator[tuple[Grade, Entry]]:
        scheme, shared = self.scheme, self.marks("")
        for student in self.students() if students is None else students:
            entry = self.entry(student)
            marks = Marks(shared + self.marks(student))
            grade = derive(scheme, entry.submission, entry.digests, entry.brief, marks, entry.page)
            yield grade, entry

    def table(
        self,
        sort: Sort = "student",
        descending: bool = False,
        search: str = "",
        show: Show = "all",
        limit: int = 50,
        offset: int = 0,
        wait: bool = True,  # False accepts an order by score that predates a mark for many.
    ) -> list[Grade]:
        """One page of the class table. `count` says how many rows there are."""
        if sort == "score" and wait:
            self.refresh()
        return list(self.grades(self._page_of_table(sort, descending, search, show, limit, offset)))

    def refresh(self) -> None:
        """Brings the totals up to date, in short turns that keep no marker waiting."""
        sql = """SELECT student FROM totals WHERE scheme < ?1
            UNION ALL SELECT student FROM totals WHERE scheme > ?1"""
        behind = self.db.column(sql, [self._key])
        for start in range(0, len(behind), 50):
            with self.db.transaction(durable=False):
                for grade in self.grades(behind[start : start + 50]):
                    self._summarise(grade, self._key)

    def rubric(self, problem: str) -> tuple[RubricItem, ...]:
        """With the points that now hold."""
        marks = Marks(self.marks(""))
        return tuple(marks.priced(problem, item) for item in self._rubrics.get(problem, ()))

    def cutoff(self, student: str) -> datetime | None:
        """The last moment at which an attempt of this student's counts."""
        mark = self.mark(Target(kind="extension", student=student))
        return late.cutoff(self.course.late, mark.value.when if mark and mark.value else None)

    def save(self, target: Target, value: Value | None, *, who: str, seen: int) -> Mark:
        """Sets `target`, or clears it with None. Raises Conflict unless `seen` is its version."""
        if value:
            when = value.when and self.course.late.zoned(value.when)
            text = CONTROL.sub("", value.text)
            value = structs.replace(value, text=text, when=when)
        with self.db.transaction():
            if value:
                self._check(target, value)
            made_on = ""
            if target.student in self:
                entry = self.entry(target.student)
                made_on = basis(target, entry.digests, entry.submission.sought, self.course)
            return self._enter(target, value, who, seen, made_on)

    def undo(self, entry: int, *, who: str) -> Mark:
        """Restores what held before an entry. Raises Conflict if its target has changed since."""
        with self.db.transaction():
            found = self._select("id = ?", entry)
            if not found:
                raise GraderError(f"There is no entry {entry} to undo.")
            target, earlier = found[0].target, self._before(found[0])
            value, made_on = (earlier.value, earlier.basis) if earlier else (None, "")
            # A later change that was itself undone does not stand in the way.
            current = self.mark(target)
            restored = current and current.undoes and current.value == found[0].value
            seen = current.id if current and restored else entry
            return self._enter(target, value, who, seen, made_on, undoes=entry)

    def _enter(
        self, target: Target, value: Value | None, who: str, seen: int, basis: str, undoes: int = 0
    ) -> Mark:
        mark = self._append(target, value, who, seen, basis, undoes)
        if target.student in self:
            self._summarise(self.grade(target.student), self._key)
        elif target.kind in CLASS_WIDE:
            reached = (
                "members WHERE problem = ?1 AND key = ?2"
                if target.kind == "group"
                else "answers WHERE problem = ?1 AND state = 'marked' AND ?2 != ''"
            )
            sql = f"UPDATE totals SET scheme = '' WHERE student IN (SELECT student FROM {reached})"
            self.db.run(sql, [target.problem, target.slot])
        return mark

    def _check(self, target: Target, value: Value) -> None:
        kind, problem = target.kind, target.problem
        if bool(target.student) == (kind in CLASS_WIDE):
            raise GraderError(f"A mark of the kind {kind} cannot be for {target.student!r}.")
        if target.student and kind != "extension":  # That may come before the submission.
            self.entry(target.student)
        whole = kind in ("override", "comment", "extension", "ruling")
        if problem not in self.course.problems and (problem or not whole):
            raise GraderError(f"The course has no problem {problem!r}.")
        known = {item.id for item in self._rubrics.get(problem, ())}
        named = {target.slot} if kind == "points" else set(value.items)
        if not named <= known or (kind == "ticks" and not known):
            raise GraderError(f"The rubric of {problem} has no such item.")
        due = self.course.late.due
        if value.when and due and value.when < self.course.late.zoned(due):
            raise GraderError(f"That is before the due date, {due:%Y-%m-%d %H:%M}.")
        check_value(kind, value, self.scheme.points(problem))
