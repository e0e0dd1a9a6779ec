"""A student's own pages. Whose they are is said by the link alone, never by the request."""

from collections import Counter
from pathlib import PureWindowsPath

from flask import Blueprint, Response, abort, redirect, request
from msgspec import json
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, ServiceUnavailable
from werkzeug.wrappers import Response as Reply

from grader.gradebook import Gradebook, requests, uploads
from grader.gradebook.attempts import Attempt
from grader.gradebook.grades import Marks
from grader.gradebook.term_link import term_link
from grader.model.causes import causes_of
from grader.model.errors import GraderError
from grader.model.handing_in import when_to_hand_in
from grader.model.text import clean
from grader.model.wheel import make_zip
from grader.submissions.tree import MB
from grader.web.access import allow, asker
from grader.web.context import (
    collector,
    link,
)
from grader.web.receipts import receipt, told_of
from grader.web.rendering import attachment, render, report_of
from grader.web.server import arrival

routes = Blueprint("my_work", __name__)

FORM_BYTES = 2**16  # Room for what a form wraps its files in.


@routes.get("/my-work")
@allow("student")
def home() -> str:
    return _home()


def _home(refusal: str = "", draft: str = "") -> str:
    student = asker().name
    with collector().book() as book:
        course, attempts = book.course, told_of(book, student)
        receipts = [receipt(book, student, attempts, n) for n in reversed(range(len(attempts)))]
        extension, is_open = (
            Marks(book.log.marks(student)).extension,
            uploads.report_is_open(book, student),
        )
        asked = requests.asked_by(book, student) if is_open else []
    return render(
        "my-work.html",
        course=course,
        student=collector().students[student],
        deadlines=when_to_hand_in(course, extension),
        extension=extension,
        receipts=receipts,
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
    collector().admit(student)
    attempt = collector().take(student, *_one_file(), arrival())
    with collector().book() as book:
        attempts = told_of(book, student)
        told = receipt(book, student, attempts, [one.id for one in attempts].index(attempt))
    if _wants_json():
        return _as_json(told)
    return redirect(link("attempt", number=told.number, by=told.by), 303)


def _one_file() -> tuple[str, bytes]:
    """Several are kept as one zip, so that an upload has one hash."""
    most = collector().course.serve.upload_mb
    request.max_content_length = most * MB + FORM_BYTES
    try:
        sent = [file for file in request.files.getlist("files") if file.filename]
    except RequestEntityTooLarge:
        abort(413, f"An upload may have up to {most} MB, in up to 1,000 files.")
    files, seen = {}, Counter[str]()
    for file in sent:
        name = " ".join(clean(PureWindowsPath(file.filename or "").name).split())[-200:]
        seen[name] += 1  # A phone calls each photo image.jpg.
        files[f"{seen[name]}/{name}" if seen[name] > 1 else name] = file.read()
    if not files:
        abort(400, "Choose your files first.")
    return ("files.zip", make_zip(files)) if len(files) > 1 else files.popitem()


@routes.get("/attempt")
@allow("student")
def attempt() -> Reply | str:
    with collector().book() as book:
        told = receipt(book, asker().name, *_asked_for(book))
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
        attempts, place = _asked_for(book)
        found = uploads.upload(book, attempts[place].id) or abort(
            404, "That attempt has no file here."
        )
        content = uploads.original(book, found.attempt)
    return attachment(content, found.file)


def _asked_for(book: Gradebook) -> tuple[list[Attempt], int]:
    """Two who handed in before the course had groups may have one number, so `by` says whose."""
    attempts, number = told_of(book, asker().name), request.args.get("number", 0, type=int)
    places = [place for place, one in enumerate(attempts) if one.number == number]
    places.sort(key=lambda place: attempts[place].sender != request.args.get("by", asker().name))
    return attempts, places[0] if places else abort(404, "No such attempt.")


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
    if not uploads.report_is_open(book, asker().name):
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
