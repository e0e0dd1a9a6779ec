"""The staff's personal links."""

import unicodedata

from flask import Blueprint, request

from grader.gradebook.handing import give_back
from grader.model.errors import GraderError
from grader.model.text import clean
from grader.web.access import allow
from grader.web.context import site
from grader.web.links import STAFF
from grader.web.rendering import render

routes = Blueprint("team", __name__)

MAX_NAME = 80


def staff_name(typed: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", clean(typed)).split())
    if not 0 < len(name) <= MAX_NAME:
        raise GraderError(f"Give a name of up to {MAX_NAME} characters.")
    return name


@routes.get("/team")
@allow("lead")
def team() -> str:
    return render("team.html", people=site().links.people(*STAFF))


@routes.post("/invite")
@allow("lead")
def invite() -> dict[str, str]:
    name = staff_name(request.form.get("name", ""))
    if name.casefold() in [person.name.casefold() for person in site().links.people(*STAFF)]:
        raise GraderError(f"{name} has a link already. Two people need two names.")
    site().links.issue("marker", name)
    return {}


@routes.post("/revoke")
@allow("lead")
def revoke() -> dict[str, str]:
    name = request.form.get("name", "")
    for role in STAFF:
        site().links.revoke(role, name)
    for one in site().assignments.values():
        with one.book() as book:
            give_back(book, name)
    return {}
