"""The home pages of students and of staff, and what all pages share."""

from pathlib import Path

from flask import Blueprint, Response, abort, redirect, send_from_directory
from werkzeug.wrappers import Response as Reply

from grader.model.receipt import COOKIE
from grader.reports import stylesheet
from grader.term.standing import Cell
from grader.web.access import allow, asker, landing, top
from grader.web.context import require_serving, site
from grader.web.links import STAFF
from grader.web.rendering import render, templates
from grader.web.waiting import overview

routes = Blueprint("home", __name__)


@allow(*STAFF, "student")
def go_home() -> Reply:
    return redirect(landing(site(), asker()))


@routes.get("/my-term")
@allow("student")
def my_term() -> str:
    found = site().standing(asker().name)
    term, standing = found or abort(404, "You are in no term here. Talk to the staff.")
    places = {cell.assignment.name: _place(cell) for cell in standing.cells if site().is_term}
    return render("my-term.html", term=term, standing=standing, places=places)


def _place(cell: Cell) -> dict[str, str]:
    """Where the assignment's page is, and what to say in the place of a score."""
    name = cell.assignment.name
    one = site().assignments.get(name)
    has_page = one and one.is_open and asker().name in one.rows
    if not cell.waits or (one and cell.released):
        state = ""
    elif one and one.is_open:
        state = "handed in" if cell.handed_in else "not handed in"
    else:
        state = one.state if one else "not open yet"
    return {"address": f"{name}/my-work" if has_page else "", "state": state}


@routes.get("/home")
@allow(*STAFF)
def home() -> str:
    require_serving()
    return render("home.html", overviews=[overview(one) for one in site().assignments.values()])


@routes.post("/sign-out")
@allow(*STAFF, "student")
def sign_out() -> Reply:
    """The link itself still works."""
    response = redirect(top(asker()), 303)
    for framed in (False, True):
        response.delete_cookie(COOKIE, top(asker()).removesuffix("/"), partitioned=framed)
    return response


@routes.get("/<name>.js")
@allow(*STAFF, "student")
def script(name: str) -> Response:
    """The type is stated, since Windows would take it from its registry."""
    folder = Path(__file__).parent / "static"
    return send_from_directory(folder, f"{name}.js", mimetype="text/javascript")


@routes.get("/style.css")
@allow(*STAFF, "student")
def style() -> Response:
    names = ("passages.css", "review.css", "my-work.css")
    sheets = (templates().get_template(name).render() for name in names)
    return Response("".join((str(stylesheet()), *sheets)), mimetype="text/css")
