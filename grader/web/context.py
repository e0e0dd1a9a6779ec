"""What every view needs: this request's assignment and gradebook, its query, links and paging."""

from typing import Any, NamedTuple, cast
from urllib.parse import urlencode

from flask import abort, current_app, g, request

from grader.gradebook import Gradebook
from grader.model.hashing import fingerprint
from grader.web.access import asker
from grader.web.assignment import Assignment
from grader.web.site import Site


def site() -> Site:
    return cast(Site, current_app.config["SITE"])


def assignment() -> Assignment:
    if "assignment" not in g:
        g.assignment = _asked_for() if site().is_term else site().assignments[""]
    return cast(Assignment, g.assignment)


def _asked_for() -> Assignment:
    """A page names it in its path. `grader submit` names it, or its course's id, in the query."""
    assignments, course = site().assignments, request.args.get("course")
    name = g.named or request.args.get("assignment") or ("" if course else asker().assignment)
    if name:
        found = [assignments[name]] if name in assignments else []
    else:
        found = [one for one in assignments.values() if one.course.id == course]
    if len(found) == 1:
        return found[0]
    if g.named:
        abort(404, "There is no such assignment.")
    names = ", ".join(name for name, one in assignments.items() if one.takes_work) or "none"
    abort(404, f"Hand in on the assignment's page, or name it with --assignment. Open: {names}.")


def row() -> str:
    """The asking student's id in the assignment's gradebook."""
    return assignment().rows.get(asker().name) or abort(404, "Your work is not taken here.")


def require_serving() -> None:
    if not site().collecting:
        abort(404, "Students hand in only while `grader serve` runs.")


def book() -> Gradebook:
    if "book" not in g:
        g.book = assignment().open()
    return cast(Gradebook, g.book)


def close_book(_error: BaseException | None) -> None:
    if opened := g.pop("book", None):
        opened.close()


def choice(name: str, options: Any) -> Any:
    """The query's `name`, which is the first of `options` unless it is given."""
    value = request.args.get(name, next(iter(options), None))
    return value if value in options else abort(404, f"There is no such {name}.")


def link(page: str, **query: object) -> str:
    """All of an assignment's pages are in one folder, so links are relative."""
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{page or './'}?{given}" if given else page or "./"


def here(**changes: object) -> str:
    """This page, with another query."""
    return "?" + urlencode({k: v for k, v in (request.args.to_dict() | changes).items() if v})


def in_view(student: str, **query: object) -> str:
    """A student's page, within the class table's present order, search and filter."""
    view = {key: request.args.get(key) for key in ("sort", "down", "search", "show")}
    return link("student", id=student, **query, **view)


def veiled(student: str) -> str:
    """An id in the address bar would give the name away to a marker who has hidden it."""
    return student.encode().hex()


def unveiled() -> str:
    """The student whose answer the query names."""
    try:
        return bytes.fromhex(request.args.get("answer", "")).decode()
    except ValueError:
        abort(404, "There is no such answer.")


class Paging(NamedTuple):
    total: int
    size: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def number(self) -> int:
        return min(max(request.args.get("page", 1, type=int), 1), self.last)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


def work(student: str) -> str:
    """Changes with the student's files."""
    return fingerprint(book().entry(student).digests)
