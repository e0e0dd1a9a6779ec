"""What every view needs: this request's gradebook, its query, links and paging."""

from typing import Any, NamedTuple, cast
from urllib.parse import urlencode

from flask import abort, current_app, g, request

from grader.gradebook import Gradebook
from grader.model.hashing import fingerprint
from grader.web.collector import Collector
from grader.web.site import Site


def site() -> Site:
    return cast(Site, current_app.config["SITE"])


def collector() -> Collector:
    return site().collector or abort(404, "Students hand in only while `grader serve` runs.")


def book() -> Gradebook:
    if "book" not in g:
        g.book = site().open()
    return cast(Gradebook, g.book)


def close_book(_error: BaseException | None) -> None:
    if opened := g.pop("book", None):
        opened.close()


def choice(name: str, options: Any) -> Any:
    """The query's `name`, which is the first of `options` unless it is given."""
    value = request.args.get(name, next(iter(options), None))
    return value if value in options else abort(404, f"There is no such {name}.")


def link(page: str, **query: object) -> str:
    """Every page is in one folder, so links are relative."""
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
