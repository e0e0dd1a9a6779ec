"""The staff's side of handing in: the release, refused uploads, and requests for a regrade."""

from datetime import datetime, timezone

from flask import Blueprint, Response, abort, request

from grader.gradebook import release, requests, uploads
from grader.web import handout
from grader.web.access import allow, asker
from grader.web.context import Paging, assignment, book, choice, require_serving
from grader.web.links import STAFF
from grader.web.rendering import attachment, render, waiting_for_me

routes = Blueprint("handing_in", __name__)

ROWS, REQUESTS = 40, 20  # On one page.


@routes.get("/handing-in")
@allow(*STAFF)
def handing_in() -> str:
    require_serving()
    refused, late = uploads.refused(book()), book().course.late
    paging = Paging(len(refused), ROWS)
    last = (moment := late.cutoff or late.due) and late.zoned(moment)
    return render(
        "handing-in.html",
        refused=refused[paging.offset :][:ROWS],
        paging=paging,
        trouble=handout.trouble(book().course),
        early=last if last and last > datetime.now(timezone.utc) else None,
    )


@routes.get("/refused-file")
@allow(*STAFF)
def refused_file() -> Response:
    for upload in uploads.refused(book()):
        if upload.id == request.args.get("id", type=int) and upload.size:
            return attachment(uploads.original(book(), upload) or b"", upload.file)
    abort(404, "That file is not kept.")


@routes.post("/release")
@allow("lead")
def set_released() -> dict[str, str]:
    if (released := request.form.get("released")) not in ("yes", "no"):
        abort(400, "Say whether the reports are released.")
    release.set_released(book(), released == "yes")
    assignment().desk.ask("reports")
    return {}


@routes.post("/readmit")
@allow(*STAFF)
def readmit() -> dict[str, str]:
    if (student := request.form.get("student", "")) not in book():
        abort(404, "There is no such student.")
    release.forget_reading(book(), student)
    return {}


@routes.get("/requests")
@allow(*STAFF)
def request_queue() -> str:
    mine, waiting = waiting_for_me(book()), requests.waiting(book())
    shown, answered = choice("show", ("mine", "all")), requests.answered(book())
    if shown == "mine":
        found = mine + [one for one in answered if one.who == asker().name]
    else:
        found = waiting + answered
    paging = Paging(len(found), REQUESTS)
    return render(
        "requests.html",
        requests=found[paging.offset :][:REQUESTS],
        counts={"mine": len(mine), "all": len(waiting)},
        shown=shown,
        paging=paging,
    )


@routes.post("/reply")
@allow(*STAFF)
def reply() -> dict[str, str]:
    number = request.form.get("request", 0, type=int)
    if not 0 < number <= requests.count(book()):
        abort(404, "There is no such request.")
    requests.answer(book(), number, request.form.get("text", ""), asker().name)
    return {}
