"""The application: its routes, and what it says of a fault."""

from flask import Flask, Response, g, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Reply

from grader.model.errors import GraderError
from grader.web import (
    exports,
    handing_in,
    home,
    lti,
    lti_staff,
    marking,
    my_work,
    pages,
    questions,
    saving,
    students,
    team,
    tools,
)
from grader.web.access import PREFIX, asker, guard, landing
from grader.web.context import close_book, site
from grader.web.rendering import render
from grader.web.site import Site

MAX_REQUEST = 20_000_000  # Bytes: room for an LMS's gradebook file.
OF_THE_SITE = home, lti_staff, students, team
OF_AN_ASSIGNMENT = exports, handing_in, marking, my_work, pages, questions, saving, tools
APOLOGY = "The server has a fault, such as a full disk. Try again, and tell the staff."


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST, SITE=site)
    for module in OF_THE_SITE:
        app.register_blueprint(module.routes, url_prefix=PREFIX)
    prefix = f"{PREFIX}/<assignment>" if site.is_term else PREFIX
    for module in OF_AN_ASSIGNMENT:
        app.register_blueprint(module.routes, url_prefix=prefix)
    if site.is_term:
        app.add_url_rule(f"{PREFIX}/", "top", home.go_home)
        # `grader submit` has only the link, which names no assignment.
        app.add_url_rule(f"{PREFIX}/upload", "my_work.upload", methods=["POST"])
        app.add_url_rule(f"{PREFIX}/attempt", "my_work.attempt")
    app.register_blueprint(lti.routes)
    guard(app, site)
    app.teardown_request(close_book)
    for kind in (GraderError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return app


def _explain(error: Exception) -> Reply:
    code, message, is_known = 400, str(error), "person" in g
    if isinstance(error, HTTPException):
        code, message = error.code or 500, error.description or error.name
    elif is_known and asker().role == "student":
        site().report(message)  # Its words may quote hidden files or name classmates.
        code, message = 503, APOLOGY
    if request.endpoint == "my_work.upload":
        message = f"Nothing was handed in. {message}"
    if is_known and code == 405 and request.method == "GET":  # A form's address was opened again.
        return redirect(landing(site(), asker(), request.path.split("/")[2]), 303)
    # Scripts and `grader submit` want only the words.
    is_browser = "text/html" in request.accept_mimetypes.values()
    if is_known and (is_browser or (request.method == "GET" and not my_work.wants_json())):
        return Response(render("error.html", message=message), code)
    if is_browser:  # This page gives no private path away, so it carries its own style.
        policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"
        page = render("no-entry.html", message=message)
        return Response(page, code, {"Content-Security-Policy": policy})
    return Response(message, code, mimetype="text/plain")
