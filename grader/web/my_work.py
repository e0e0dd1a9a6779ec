"""A student's own pages. Whose they are is said by the link alone, never by the request."""

from flask import Blueprint, Response, abort, redirect, request
from msgspec import json
from werkzeug.exceptions import HTTPException, ServiceUnavailable
from werkzeug.wrappers import Response as Reply

from grader.gradebook import Gradebook, release, requests, uploads
from grader.gradebook.grades import Marks
from grader.gradebook.term_link import term_link
from grader.model.causes import causes_of
from grader.model.errors import GraderError
from grader.model.handing_in import when_to_hand_in
from grader.web import intake, receipts
from grader.web.access import allow, asker
from grader.web.context import (
    collector,
    link,
)
from grader.web.rendering import attachment, render, report_of

routes = Blueprint("my_work", __name__)


@routes.get("/my-work")
@allow("student")
def home() -> str:
    return _home()


def _home(refusal: str = "", draft: str = "") -> str:
    student = asker().name
    with collector().book() as book:
        course, told = book.course, receipts.all_of(book, student)
        extension, is_open = (
            Marks(book.log.marks(student)).extension,
            release.report_is_open(book, student),
        )
        asked = requests.asked_by(book, student) if is_open else []
    return render(
        "my-work.html",
        course=course,
        student=collector().students[student],
        deadlines=when_to_hand_in(course, extension),
        extension=extension,
        receipts=told,
        is_open=is_open,
        term=term_link(book.out),
        requests=asked,
        refusal=refusal,
        draft=draft,
    )


@routes.post("/upload")
@allow("student")
def upload() -> Reply:
    student = asker().name
    taken = intake.take(collector().desk, student)
    collector().fault = ""
    with collector().book() as book:
        told = receipts.of_upload(book, student, taken)
    if _wants_json():
        return _as_json(told)
    return redirect(link("attempt", number=told.number, by=told.by), 303)


@routes.get("/attempt")
@allow("student")
def attempt() -> Reply | str:
    with collector().book() as book:
        told = receipts.numbered(book, *_asked_for()) or abort(404, "No such attempt.")
    if _wants_json():
        return _as_json(told)
    return render(
        "my-attempt.html",
        course=collector().course,
        receipt=told,
        problems=told.public,
        causes=causes_of(told.public),
        passed=told.passed,
    )


@routes.get("/my-file")
@allow("student")
def my_file() -> Response:
    """An upload as it came. It is only ever saved, whatever it holds."""
    with collector().book() as book:
        found = receipts.upload_numbered(book, *_asked_for()) or abort(404, "No such file.")
        content = uploads.original(book, found) or b""
    return attachment(content, found.file)


def _asked_for() -> tuple[str, int, str]:
    return asker().name, request.args.get("number", 0, type=int), request.args.get("by", "")


@routes.get("/my-report")
@allow("student")
def my_report() -> Response:
    with collector().book() as book:
        _require_report(book)
        return report_of(book, asker().name)


@routes.post("/ask")
@allow("student")
def ask() -> Reply | tuple[str, int]:
    problem, text = request.form.get("problem", ""), request.form.get("text", "")
    with collector().book() as book:
        _require_report(book)
        if problem not in book.course.problems:
            abort(404, "There is no such problem.")
        if why := requests.objection(book, asker().name, problem, text):
            return _home(why, text), 400
        requests.ask(book, asker().name, problem, text)
    return redirect("my-work#requests", 303)


def _require_report(book: Gradebook) -> None:
    if not release.report_is_open(book, asker().name):
        abort(404, "Your report is not released yet.")
    if book.grade(asker().name).status in ("missing", "withdrawn"):
        abort(404, "There is no report, because no work of yours is graded here.")


def _wants_json() -> bool:
    return request.accept_mimetypes.best == "application/json"


def _as_json(value: object) -> Response:
    return Response(json.encode(value), mimetype="application/json")


@routes.errorhandler(HTTPException)
def refuse(error: HTTPException) -> Response:
    why, code = error.description or error.name, error.code or 500
    why = f"Nothing was handed in. {why}" if request.endpoint == "my_work.upload" else why
    if code == 403 or _wants_json():
        return Response(why, code, mimetype="text/plain")
    if code >= 500:
        return Response(render("error.html", message=why), code)
    return Response(_home(why), code)


@routes.errorhandler(GraderError)
@routes.errorhandler(OSError)
def apologise(error: Exception) -> Response:
    """The fault's own words may quote the course's hidden files, so only staff get them."""
    collector().report(str(error))
    words = "The server has a fault, such as a full disk. Try again, and tell the staff."
    return refuse(ServiceUnavailable(words))
