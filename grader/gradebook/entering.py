"""Entering marks, and undoing them."""

from msgspec import json, structs

from grader.gradebook import teams
from grader.gradebook.attempts import Entry
from grader.gradebook.book import Gradebook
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
    keeper,
)
from grader.gradebook.overrides import without
from grader.gradebook.rubric_edits import edit_rubric
from grader.model.course import Course
from grader.model.decisions import Decision, store_decision
from grader.model.errors import GraderError
from grader.model.text import CONTROL


def save(book: Gradebook, target: Target, value: Value | None, *, who: str, seen: int) -> Mark:
    """Sets `target`, or clears it with None. Raises Conflict unless `seen` is its version.

    To set what already holds writes nothing, so a request may safely be sent twice.
    """
    if value:
        when = value.when and book.course.late.zoned(value.when)
        text = CONTROL.sub("", value.text)
        value = structs.replace(value, text=text, when=when)
    with book.db.transaction():
        if value:
            _check(book, target, value)
            value = _in_context(book, target, value)
        place, made_on = target, ""
        if book.sharing(target.student):
            entry = book.entry(target.student)
            place = keeper(target, value, entry, book.course)
            made_on = basis(target, value, entry, book.course) if value else ""
            if target.kind == "extension":
                made_on = _speaks_for(book, target, entry)
        current = book.log.mark(target)
        hint = book.scheme.hints.get(target.problem, {}).get(target.slot)
        in_file = target.kind != "hint" or hint == _hint(value)
        in_file = in_file and target.kind != "answer"  # Its file may have been edited since.
        if current and _same(current.value, value) and current.basis == made_on and in_file:
            return current
        _require_version(book, target, seen)
        _log_earlier_hint(book, target)
        mark = _enter(book, place, value, who, made_on)
        if target.kind == "group" and value:
            _give_note(book, mark, is_new=not (current and current.value))
    book.refresh()
    return mark


def undo(book: Gradebook, entry: int, *, who: str) -> Mark:
    """Restores what held before an entry. Raises Conflict if its target has changed since."""
    with book.db.transaction():
        found = book.log.select("id = ?", entry)
        if not found:
            raise GraderError(f"There is no entry {entry} to undo.")
        target, earlier = found[0].target, book.log.before(found[0])
        current = book.log.mark(target)
        if current and current.undoes == entry:  # The request came twice.
            return current
        value, made_on = (earlier.value, earlier.basis) if earlier else (None, "")
        # A later change that was itself undone does not stand in the way.
        restored = current and current.undoes and _same(current.value, found[0].value)
        if not restored:
            _require_version(book, target, entry)
        if target.kind == "rubric" and found[0].value:
            value = Value(rubric=found[0].value.was)
        mark = _enter(book, target, value, who, made_on, undoes=entry)
    book.refresh()
    return mark


def _speaks_for(book: Gradebook, target: Target, entry: Entry) -> str:
    """The teammates' extensions that this one ends, and the uploads with no time that it covers."""
    ended = [str(mark.id) for mark in book.log.extensions(target.student) if mark.target != target]
    return " ".join(ended + [one.id for one in entry.attempts if not one.upload.about.submitted_at])


def _give_note(book: Gradebook, note: Mark, is_new: bool) -> None:
    at = [note.target.problem, note.target.slot]
    members = book.db.column("SELECT student FROM members WHERE problem = ? AND key = ?", at)
    if is_new:  # Those who had a note that was removed have no claim to this one.
        book.db.run("DELETE FROM given WHERE problem = ? AND slot = ?", at)
    for student in members:
        book.give_notes(student, note)


def _log_earlier_hint(book: Gradebook, target: Target) -> None:
    """One that came from another class or from an editor, so that Undo can bring it back."""
    if target.kind == "hint":
        hint = load_hints(book.course).get(target.problem, {}).get(target.slot)
        mark = book.log.mark(target)
        if hint != _hint(mark.value if mark else None):
            value = Value(items=(hint.title,), text=hint.hint) if hint else None
            book.log.append(target, value, hints_file(book.course).name, "")


def _in_context(book: Gradebook, target: Target, value: Value) -> Value:
    """With what the marker decided on, so that a later change to that can be noticed."""
    if target.kind == "ticks":
        ids = [item.id for item in book.rubrics[target.problem]]
        items = tuple(item for item in ids if item in value.items)
        return structs.replace(value, items=items, offered=tuple(sorted(value.offered or ids)))
    if target.kind == "override":
        entry, marks = book.entry_and_marks(
            book.entry(target.student).submission.student, book.log.marks("")
        )
        return structs.replace(value, without=without(target, book.scheme, entry, marks))
    if target.kind == "kept":
        part = book.grade(book.entry(target.student).submission.student).problems[target.problem]
        return Value(text=part.groups.get(target.slot, ""), without=part.automatic)
    return value


def _require_version(book: Gradebook, target: Target, seen: int) -> None:
    if seen != book.log.version(target):
        raise Conflict(book.log.mark(target))


def _enter(
    book: Gradebook, target: Target, value: Value | None, who: str, basis: str, undoes: int = 0
) -> Mark:
    if target.kind == "points":
        raise GraderError("Change an item's points in the rubric.")
    if target.kind == "rubric":
        mark = edit_rubric(book.log, book.course, target.problem, value, who, undoes)
        book.reload_rubrics()
        book.db.run("UPDATE totals SET scheme = ''")  # What it does is no move: the history has it.
        return mark
    members, changes_work = book.sharing(target.student), target.kind in ("file", "attempt", "mend")
    if members and changes_work:
        members = book.store.enrolled(book.store.person(members[0]).group_id) or members
        teams.reread(book, members)
    mark = book.log.append(target, value, who, basis, undoes)
    if changes_work:
        teams.derive(book, members, whole=True, marked=True)
    if members and (changes_work or target.kind == "extension"):  # Other work may now count.
        book.give_notes(members[0])
    if members:
        book.summarise(members[0], marked=True)
    if target.kind == "hint":
        hints = store_hint(book.course, target.problem, target.slot, _hint(value))
        book.scheme = structs.replace(book.scheme, hints=hints)
    if target.kind == "answer":
        decision = json.decode(value.text, type=Decision) if value else None
        store_decision(book.course, target.slot, decision)
        book.forget_scheme()
    if target.kind in ("extension", "withdrawn"):
        book.note_change()
    # The caller's `refresh` derives these again or, after a kill, the next opening does.
    forget = "UPDATE totals SET scheme = '' WHERE student IN (SELECT student FROM {})"
    if target.kind == "group":
        given = "SELECT student FROM given WHERE problem = ? AND slot = ?"
        for name in book.db.column(given, [target.problem, target.slot]):
            for member in book.sharing(name):
                book.db.run("UPDATE totals SET scheme = '' WHERE student = ?", [member])
        members_of = forget.format("members WHERE problem = ? AND key = ?")
        book.db.run(members_of, [target.problem, target.slot])
    elif target.kind == "waived":
        book.db.run(forget.format("answers WHERE problem = ?"), [target.problem])
    return mark


def _check(book: Gradebook, target: Target, value: Value) -> None:
    kind, problem = target.kind, target.problem
    if bool(target.student) == (kind in CLASS_WIDE):
        raise GraderError(f"A mark of the kind {kind} cannot be for {target.student!r}.")
    if target.student and kind != "extension":  # That may come before the submission.
        _check_choice(target, value, book.entry(target.student), book.course)
    whole = kind not in (*CLASS_WIDE, "excluded", "kept", "ticks", "page") or kind == "answer"
    if problem not in book.course.problems and (problem or not whole):
        raise GraderError(f"The course has no problem {problem!r}.")
    known = {item.id for item in book.rubrics.get(problem, ())}
    if kind == "rubric" and problem not in book.rubrics:
        raise GraderError(f"{problem} has no written part.")
    if kind == "ticks" and not (known and known.issuperset(value.items)):
        raise GraderError(f"The rubric of {problem} has no such item.")
    if kind == "hint" and kind_of(target.slot) != "edit":
        raise GraderError("Only a group that one edit mends can be given a name and a hint.")
    if kind == "override" and target.slot not in (("", CODE, WRITTEN) if problem else ("", OWN)):
        raise GraderError(f"There is no part {target.slot!r} to override.")
    due = book.course.late.due
    if value.when and due and value.when < book.course.late.zoned(due):
        raise GraderError(f"That is before the due date, {due:%Y-%m-%d %H:%M}.")
    most = book.scheme.most if kind == "override" else book.scheme.points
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
