"""The Gradebook: opening it, and entering marks."""

from pathlib import Path

from msgspec import json, structs

from grader.gradebook.attempts import Entry
from grader.gradebook.database import FILE_NAME, TABLES, Database
from grader.gradebook.groups import Hint, hints_file, kind_of, load_hints, store_hint
from grader.gradebook.marks import (
    CLASS_WIDE,
    CODE,
    OWN,
    WRITTEN,
    Conflict,
    Mark,
    Target,
    Value,
    basis,
    check_value,
)
from grader.gradebook.overrides import without
from grader.gradebook.rubric_edits import Rubrics
from grader.gradebook.uploads import Uploads
from grader.model.course import Course
from grader.model.decisions import Decision, store_decision
from grader.model.errors import GraderError
from grader.model.text import CONTROL


class Gradebook(Rubrics, Uploads):
    """The gradebook in the folder `out`. For one thread at a time. Many may be open at once.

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
        self.out, self.db = out, Database(out / FILE_NAME)
        try:
            super().__init__(self.db, course)
            self._claim(create, demo)
            self._notice_rubrics()
            if refresh:
                self.refresh()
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

    @property
    def demo(self) -> bool:
        return bool(self.db.meta("demo"))

    @property
    def notices(self) -> list[str]:
        """For staff, from the last download: missing, unknown and same-named students."""
        rows = [(self._page_and_name(one)[1], one) for one in self.students("missing")]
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

    def save(self, target: Target, value: Value | None, *, who: str, seen: int) -> Mark:
        """Sets `target`, or clears it with None. Raises Conflict unless `seen` is its version.

        To set what already holds writes nothing, so a request may safely be sent twice.
        """
        if value:
            when = value.when and self.course.late.zoned(value.when)
            text = CONTROL.sub("", value.text)
            value = structs.replace(value, text=text, when=when)
        with self.db.transaction():
            if value:
                self._check(target, value)
                value = self._in_context(target, value)
            made_on, members = "", self.sharing(target.student)
            if value and members:
                made_on = basis(target, value, self.entry(target.student), self.course)
            current = self.mark(target)
            hint = self.scheme.hints.get(target.problem, {}).get(target.slot)
            in_file = target.kind != "hint" or hint == _hint(value)
            in_file = in_file and target.kind != "answer"  # Its file may have been edited since.
            if current and _same(current.value, value) and current.basis == made_on and in_file:
                return current
            self._require_version(target, seen)
            self._log_earlier_hint(target)
            mark = self._enter(self._place(target), value, who, made_on)
        self.refresh()
        return mark

    def undo(self, entry: int, *, who: str) -> Mark:
        """Restores what held before an entry. Raises Conflict if its target has changed since."""
        with self.db.transaction():
            found = self._select("id = ?", entry)
            if not found:
                raise GraderError(f"There is no entry {entry} to undo.")
            target, earlier = found[0].target, self._before(found[0])
            current = self.mark(target)
            if current and current.undoes == entry:  # The request came twice.
                return current
            value, made_on = (earlier.value, earlier.basis) if earlier else (None, "")
            # A later change that was itself undone does not stand in the way.
            restored = current and current.undoes and _same(current.value, found[0].value)
            if not restored:
                self._require_version(target, entry)
            if target.kind == "rubric" and found[0].value:
                value = Value(rubric=found[0].value.was)
            mark = self._enter(target, value, who, made_on, undoes=entry)
        self.refresh()
        return mark

    def _log_earlier_hint(self, target: Target) -> None:
        """One that came from another class or from an editor, so that Undo can bring it back."""
        if target.kind == "hint":
            hint = load_hints(self.course).get(target.problem, {}).get(target.slot)
            mark = self.mark(target)
            if hint != _hint(mark.value if mark else None):
                value = Value(items=(hint.title,), text=hint.hint) if hint else None
                self._append(target, value, hints_file(self.course).name, "")

    def _in_context(self, target: Target, value: Value) -> Value:
        """With what the marker decided on, so that a later change to that can be noticed."""
        if target.kind == "ticks":
            ids = [item.id for item in self._rubrics[target.problem]]
            items = tuple(item for item in ids if item in value.items)
            return structs.replace(value, items=items, offered=tuple(sorted(value.offered or ids)))
        if target.kind == "override":
            entry, marks = self._entry(
                self.entry(target.student).submission.student, self.marks("")
            )
            return structs.replace(value, without=without(target, self.scheme, entry, marks))
        return value

    def _require_version(self, target: Target, seen: int) -> None:
        if seen != self.version(target):
            raise Conflict(self.mark(target))

    def _enter(
        self, target: Target, value: Value | None, who: str, basis: str, undoes: int = 0
    ) -> Mark:
        if target.kind == "points":
            raise GraderError("Change an item's points in the rubric.")
        if target.kind == "rubric":
            return self._edit_rubric(target.problem, value, who, undoes)
        members, combining = self.sharing(target.student), target.kind in ("file", "attempt")
        self._entering = True
        try:
            for member in members if combining else ():
                self._reread(member)
            mark = self._append(target, value, who, basis, undoes)
            if combining:
                for member in filter(self.attempts, members):
                    self._combine(member, self.attempts(member))
            elif members:
                self._summarise(members[0])
        finally:
            self._entering = False
        if target.kind == "hint":
            hints = store_hint(self.course, target.problem, target.slot, _hint(value))
            self.scheme = structs.replace(self.scheme, hints=hints)
        if target.kind == "answer":
            decision = json.decode(value.text, type=Decision) if value else None
            store_decision(self.course, target.slot, decision)
            self._forget_scheme()
        if target.kind in ("extension", "withdrawn"):
            self._note_change()
        earlier = self._before(mark)
        points = {(one or Value()).points for one in (value, earlier and earlier.value)}
        # The caller's `refresh` derives these again or, after a kill, the next opening does.
        forget = "UPDATE totals SET scheme = '' WHERE student IN (SELECT student FROM {})"
        if target.kind == "group" and len(points) > 1:
            members_of = forget.format("members WHERE problem = ? AND key = ?")
            self.db.run(members_of, [target.problem, target.slot])
        elif target.kind == "waived":
            self.db.run(forget.format("answers WHERE problem = ?"), [target.problem])
        return mark

    def _check(self, target: Target, value: Value) -> None:
        kind, problem = target.kind, target.problem
        if bool(target.student) == (kind in CLASS_WIDE):
            raise GraderError(f"A mark of the kind {kind} cannot be for {target.student!r}.")
        if target.student and kind != "extension":  # That may come before the submission.
            _check_choice(target, value, self.entry(target.student), self.course)
        whole = kind not in (*CLASS_WIDE, "excluded", "ticks", "page") or kind == "answer"
        if problem not in self.course.problems and (problem or not whole):
            raise GraderError(f"The course has no problem {problem!r}.")
        known = {item.id for item in self._rubrics.get(problem, ())}
        if kind == "rubric" and problem not in self._rubrics:
            raise GraderError(f"{problem} has no written part.")
        if kind == "ticks" and not (known and known.issuperset(value.items)):
            raise GraderError(f"The rubric of {problem} has no such item.")
        if kind == "hint" and kind_of(target.slot) != "edit":
            raise GraderError("Only a group that one edit mends can be given a name and a hint.")
        if kind == "override" and target.slot not in (
            ("", CODE, WRITTEN) if problem else ("", OWN)
        ):
            raise GraderError(f"There is no part {target.slot!r} to override.")
        due = self.course.late.due
        if value.when and due and value.when < self.course.late.zoned(due):
            raise GraderError(f"That is before the due date, {due:%Y-%m-%d %H:%M}.")
        most = self.scheme.most if kind == "override" else self.scheme.points
        check_value(kind, value, most(problem, target.slot))


def _same(one: Value | None, other: Value | None) -> bool:
    """Two edits that lead to one rubric are the same, whatever they started from."""
    return one == other or bool(one and other and one.rubric and one.rubric == other.rubric)


def _hint(value: Value | None) -> Hint | None:
    title = " ".join(CONTROL.sub("", "".join(value.items)).split()) if value else ""
    return Hint(title=title, hint=value.text) if value else None


def _check_choice(target: Target, value: Value, entry: Entry, course: Course) -> None:
    if target.kind == "attempt" and value.text not in [attempt.id for attempt in entry.attempts]:
        raise GraderError("The student has no such attempt.")
    if target.kind == "file":
        parts = {problem.file for problem in course.coding.values()}
        parts |= {f"written/{name}" for name, one in course.problems.items() if one.asks_for_answer}
        if not parts.issuperset(value.items):
            raise GraderError("The course has no such part.")
