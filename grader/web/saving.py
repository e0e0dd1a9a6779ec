"""Saving and undoing. Each names the version that the marker saw, and may safely come twice."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from flask import Blueprint, request
from msgspec import Meta, Struct

from grader.gradebook import Conflict, Mark, RubricItem, Target, Value, entering, receiving
from grader.gradebook.attempts import TEAM
from grader.gradebook.late import read_moment
from grader.model.errors import GraderError
from grader.model.text import CONTROL, clean
from grader.web.access import allow, asker
from grader.web.context import (
    assignment,
    book,
    veiled,
    work,
)
from grader.web.links import STAFF
from grader.web.rendering import render

routes = Blueprint("saving", __name__)

T = TypeVar("T")
Entry = Annotated[int, Meta(ge=0, lt=2**62)]


class Save(Struct, kw_only=True):
    """A form, as it was typed. "keep" confirms a mark that is flagged."""

    target: Target
    seen: Entry
    work: str = ""  # The files that the page showed, if it showed any.
    action: Literal["save", "clear", "keep", "tick", "untick"] = "save"
    item: str = ""  # The rubric item to tick or untick.
    text: str = ""
    points: str = ""
    when: str = ""
    items: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()  # The rubric's items on the page. The next two go with them.
    texts: tuple[str, ...] = ()
    prices: tuple[str, ...] = ()


class Undo(Struct):
    entry: Entry


@routes.post("/save")
@allow(*STAFF)
def save() -> dict[str, object]:
    form = _read(Save)
    if form.target.kind == "answer":
        raise GraderError("Answer a question on its own page.")
    if form.work and form.target.student and form.work != work(form.target.student):
        raise GraderError("The student's work has changed. Copy your text, and reload the page.")
    return _saved(
        entering.save(book(), form.target, _value(form), who=asker().name, seen=form.seen)
    )


@routes.post("/undo")
@allow(*STAFF)
def undo() -> dict[str, object]:
    form = _read(Undo)
    return _saved(entering.undo(book(), form.entry, who=asker().name))


@routes.post("/missing")
@allow(*STAFF)
def add_missing() -> dict[str, str]:
    """For a class with no roster, or a student who is not on it."""
    student, name = (clean(request.form.get(key, "")).strip() for key in ("student", "name"))
    if not student or student.startswith(TEAM) or max(len(student), len(name)) > 200:
        raise GraderError("Give the student's id, of up to 200 characters.")
    if student in book():
        raise GraderError(f"{student} is in the gradebook already.")
    receiving.expect(book(), {student: name})
    assignment().desk.ask("reports")
    return {}


@routes.errorhandler(Conflict)
def conflict(error: Conflict) -> tuple[dict[str, Any], int]:
    theirs = error.current
    return {"seen": theirs.id if theirs else 0, "html": render("conflict.html", mark=theirs)}, 409


def _read(shape: type[T]) -> T:
    try:
        return msgspec.json.decode(request.get_data(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GraderError(f"The request is not understood: {error}.") from error


def _value(form: Save) -> Value | None:
    if form.action == "clear":
        return None
    if form.target.kind == "rubric":
        return Value(rubric=tuple(_rubric(form)))
    mark = book().log.mark(form.target)
    held = mark.value if mark else None
    if form.target.kind == "ticks":
        return Value(items=_ticked(form, held or Value()), offered=form.offered)
    if form.action == "keep":
        return held
    points = _number(form.points)
    if form.target.kind == "group" and not (form.text.strip() or points):
        raise GraderError("Write a comment, give points, or both.")
    when = read_moment(book().course.late, form.when) if form.when else None
    return Value(text=form.text.strip(), points=points, items=form.items, when=when)


def _number(typed: str) -> float | None:
    try:
        return float(typed) if typed.strip() else None
    except ValueError:
        raise GraderError(f"{typed[:40]!r} is not a number.") from None


def _ticked(form: Save, held: Value) -> tuple[str, ...]:
    """A click changes one item: the page's other boxes may not yet show an undo."""
    if form.action == "save":
        return form.items
    rubric = {item.id for item in book().rubric(form.target.problem)}
    others = [item for item in held.items if item in rubric and item != form.item]
    return (*others, form.item) if form.action == "tick" else tuple(others)


def _rubric(form: Save) -> Iterator[RubricItem]:
    """An empty row, such as the one for a new item, is no item."""
    rows = zip(form.offered, form.texts, map(_number, form.prices), strict=False)
    for number, (name, text, points) in enumerate(rows, 1):
        if points is not None:
            yield RubricItem(id=name, text=CONTROL.sub("", text).strip(), points=points)
        elif text.strip():
            raise GraderError(f"Give item {number} its points.")


def _saved(mark: Mark) -> dict[str, object]:
    """A choice may change the work that counts, which the page is about to show."""
    assignment().desk.ask("reports")
    if mark.target.kind in ("file", "attempt", "mend", "extension", "withdrawn"):
        assignment().desk.ask("grade")
    if mark.target.kind == "answer":  # One was undone.
        assignment().desk.ask("regrade")
    members = book().sharing(mark.target.student)
    works = {veiled(student): work(student) for student in members}
    return {"entry": mark.id, "mine": mark.who == asker().name, "work": works}
