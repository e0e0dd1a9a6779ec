"""The application: its routes, and what it says of a fault."""

from flask import Flask, request
from werkzeug.exceptions import HTTPException

from grader.model.errors import GraderError
from grader.web import (
    exports,
    marking,
    my_term,
    my_work,
    pages,
    questions,
    saving,
    students,
    team,
    tools,
)
from grader.web.access import PREFIX, guard
from grader.web.context import (
    close_book,
)
from grader.web.rendering import render
from grader.web.site import Site

MAX_REQUEST = 20_000_000  # Bytes: room for an LMS's gradebook file.
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST, SITE=site)
    modules = exports, pages, marking, my_term, my_work, questions, saving, students, team, tools
    for module in modules:
        app.register_blueprint(module.routes, url_prefix=PREFIX)
    guard(app, site)
    app.teardown_request(close_book)
    for kind in (GraderError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return app


def _explain(error: Exception) -> tuple[str, int, dict[str, str]]:
    code, message = 400, str(error)
    if isinstance(error, HTTPException):
        code, message = error.code or 500, error.description or error.name
    # A page would give the private path away to a stranger, and the script wants only the words.
    if code == 403 or request.method != "GET" or not request.blueprint:
        return message, code, PLAIN
    return render("error.html", message=message), code, {}
