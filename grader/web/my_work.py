"""A student's pages for one assignment. Whose they are is said by the link alone."""

from datetime import datetime, timezone

from flask import Blueprint, Response, abort, redirect, request, send_file
from msgspec import json
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Reply

from grader.gradebook import Gradebook, release, requests, uploads
from grader.gradebook.grades import Marks
from grader.gradebook.term_link import term_link
from grader.model.causes import causes_of
from grader.model.handing_in import when_to_hand_in
from grader.web import handout, intake, receipts
from grader.web.access import allow, asker
from grader.web.context import assignment, link, row, site
from grader.web.costs import outlook
from grader.web.rendering import attachment, render, report_of
from grader.web.server import arrival

routes = Blueprint("my_work", __name__)

NOT_OPEN = "This assignment is not open yet."


@routes.before_request
def require_open() -> None:
    """Its own page says when it opens, and an early upload is refused where staff can see it."""
    if not assignment().is_open and request.endpoint not in ("my_work.home", "my_work.upload"):
        abort(404, NOT_OPEN)


@routes.get("/my-work")
@allow("student")
def home() -> str:
    return _home()


def _home(refusal: str = "", draft: str = "") -> str:
    one, student = assignment(), row()
    if not one.is_open:
        return render("my-closed.html", course=one.course, refusal=refusal)
    with one.book() as book:
        course, extension = book.course, Marks(book.log.marks(student)).extension
        is_released, has_report = one.is_released(book, student), _has_report(book)
        values = {
            "receipts": receipts.all_of(book, student),
            "counted": _counted(book),
            "is_barred": release.is_barred(book, student),
            "requests": requests.asked_by(book, student) if has_report else [],
            "requests_closed": requests.is_closed(book),
            "grade": book.grade(student) if has_report else None,
        }
    if not is_released:
        one.desk.warm()
    return render(
        "my-work.html",
        course=course,
        student=site().students[asker().name],
        deadlines=when_to_hand_in(course, extension),
        extension=extension,
        is_released=is_released,
        outlook=None if is_released else outlook(site(), one, student, datetime.now(timezone.utc)),
        term=term_link(one.out),
        questions=handout.questions(course),
        has_handout=handout.zip_of(course).is_file(),
        refusal=refusal,
        draft=draft,
        **values,
    )


def _counted(book: Gradebook) -> tuple[int, str] | None:
    """The number and sender of the attempt that counts. Which is best would give a score away."""
    if book.course.attempts == "best" and not release.report_is_open(book, row()):
        return None
    entry = book.entry(row())
    if not entry.attempts:
        return None
    attempt = entry.attempts[entry.counted]
    upload = uploads.upload(book, attempt.id)
    return attempt.number, upload.sender if upload and upload.sender != row() else ""


@routes.get("/hand-out")
@allow("student")
def download() -> Response:
    if not (path := handout.zip_of(assignment().course)).is_file():
        abort(404, "The staff have not put the hand-out here yet.")
    response = send_file(path, "application/zip", as_attachment=True, conditional=False)
    response.headers["Cache-Control"] = "no-store"
    return response


@routes.post("/upload")
@allow("student")
def upload() -> Reply | tuple[str, int]:
    one, student = assignment(), row()
    try:
        taken = intake.take(one.desk, student, refusal=_objection(arrival()))
    except HTTPException as error:
        if wants_json():
            raise
        return _home(f"Nothing was handed in. {error.description}"), error.code or 400
    site().fault = ""
    with one.book() as book:
        told = receipts.of_upload(book, student, taken)
    if wants_json():
        return _as_json(told)
    return redirect(link("attempt", number=told.number, by=told.by), 303)


def _objection(at: datetime) -> str:
    one, student = assignment(), row()
    if not one.is_open:
        return NOT_OPEN
    with one.book() as book:
        if one.is_released(book, student, at):
            return "The reports are released, so work is no longer taken."
    late = outlook(site(), one, student, at)
    # A page's word holds only for the lateness that it showed.
    if late.lowers and request.args.get("late") not in ("yes", str(late.days)):
        how = "on your page, or with `grader submit --late`" if wants_json() else "below"
        return (
            "It is late, and could lower a grade. "
            f"{' '.join(late.costs)} To hand it in all the same, say so {how}."
        )
    return ""


@routes.get("/attempt")
@allow("student")
def attempt() -> Reply | str:
    with assignment().book() as book:
        told = receipts.numbered(book, *_asked_for()) or abort(404, "No such attempt.")
        if wants_json():
            return _as_json(told)
        counted = _counted(book)
    return render(
        "my-attempt.html",
        course=assignment().course,
        receipt=told,
        counted=counted,
        problems=told.public,
        causes=causes_of(told.public),
        passed=told.passed,
    )


@routes.get("/my-file")
@allow("student")
def my_file() -> Response:
    """An upload as it came. It is only ever saved, whatever it holds."""
    with assignment().book() as book:
        found = receipts.upload_numbered(book, *_asked_for()) or abort(404, "No such file.")
        content = uploads.original(book, found) or b""
    return attachment(content, found.file)


def _asked_for() -> tuple[str, int, str]:
    return row(), request.args.get("number", 0, type=int), request.args.get("by", "")


@routes.get("/my-report")
@allow("student")
def my_report() -> Response:
    with assignment().book() as book:
        _require_report(book)
        if not book.grade(row()).queued:
            release.note_reading(book, row())
        return report_of(book, row(), back="my-work")


@routes.post("/ask")
@allow("student")
def ask() -> Reply | tuple[str, int]:
    problem, text, why = request.form.get("problem", ""), request.form.get("text", ""), ""
    with assignment().book() as book:
        _require_report(book)
        if problem not in book.course.problems:
            abort(404, "There is no such problem.")
        if not requests.is_repeat(book, row(), problem, text):
            why = requests.objection(book, row(), problem, text)
            if not why:
                requests.ask(book, row(), problem, text)
    return (_home(why, text), 400) if why else redirect("my-work#requests", 303)


def _has_report(book: Gradebook) -> bool:
    return release.report_is_open(book, row()) and book.grade(row()).listed


def _require_report(book: Gradebook) -> None:
    if not release.report_is_open(book, row()):
        abort(404, "Your report is not released yet.")
    if not _has_report(book):
        abort(404, "There is no report, because no work of yours is graded here.")


def wants_json() -> bool:
    return request.accept_mimetypes.best == "application/json"


def _as_json(value: object) -> Response:
    return Response(json.encode(value), mimetype="application/json")
