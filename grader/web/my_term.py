"""A student's page for the whole term, as it stands now."""

from flask import Blueprint, abort

from grader.gradebook.term_link import term_link
from grader.model.errors import GraderError
from grader.term.standing import open_term
from grader.web.access import allow, asker
from grader.web.context import (
    collector,
    site,
)
from grader.web.rendering import render

routes = Blueprint("my_term", __name__)


@routes.get("/my-term")
@allow("student")
def my_term() -> str:
    out, report = site().out, collector().report
    file = term_link(out).file or abort(404, "This assignment is not part of a term.")
    try:
        with open_term(out / file) as term:
            person = term.person_at(out, asker().name) or abort(404, "You are not in the term.")
            standing = term.standing(person, for_student=True)
            return render("my-term.html", term=term, standing=standing)
    except (GraderError, OSError) as error:  # Its words may name classmates.
        report(str(error))
        abort(503, "The term cannot be shown just now. Try again, and tell the staff.")
