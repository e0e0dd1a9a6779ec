"""The staff's side of handing in: students' links, the release, and requests for a regrade."""

from datetime import datetime, timezone

from flask import Blueprint, Response, abort, request

from grader.gradebook import requests
from grader.gradebook.release import set_released
from grader.lms.sheet import write_table
from grader.model.search import search_text, search_words
from grader.web.access import allow, asker
from grader.web.context import (
    Paging,
    book,
    collector,
)
from grader.web.links import STAFF
from grader.web.rendering import attachment, render

routes = Blueprint("students", __name__)

ROWS, REQUESTS = 40, 20  # On one page.


@routes.get("/students")
@allow("lead")
def students() -> str:
    search = request.args.get("search", "")
    found = [
        (key, student)
        for key, student in collector().students.items()
        if all(word in search_text(key, *student) for word in search_words(search))
    ]
    paging, late = Paging(len(found), ROWS), book().course.late
    last = (moment := late.cutoff or late.due) and late.zoned(moment)
    return render(
        "students.html",
        collector=collector(),
        rows=found[paging.offset :][:ROWS],
        links=collector().link_table(),
        paging=paging,
        search=search,
        early=last if last and last > datetime.now(timezone.utc) else None,
    )


@routes.get("/mail-merge.csv")
@allow("lead")
def mail_merge() -> Response:
    """links.csv with the addresses, and with the byte-order mark that Excel needs."""
    students, links = collector().students, collector().link_table().items()
    rows = [(key, students[key].name, students[key].email, link) for key, link in links]
    table = write_table([("student", "name", "email", "link"), *rows])
    return attachment(table.encode("utf-8-sig"), "mail-merge.csv")


@routes.post("/reissue")
@allow("lead")
def reissue() -> dict[str, str]:
    collector().links.revoke("student", request.form.get("student", ""))
    collector().write_links()
    return {}


@routes.post("/release")
@allow("lead")
def release() -> dict[str, str]:
    set_released(book(), request.form.get("released") == "yes")
    return {}


@routes.get("/requests")
@allow(*STAFF)
def request_queue() -> str:
    paging = Paging(requests.count(book()), REQUESTS)
    found = requests.queue(book(), REQUESTS, paging.offset)
    return render("requests.html", requests=found, paging=paging)


@routes.post("/reply")
@allow(*STAFF)
def reply() -> dict[str, str]:
    number = request.form.get("request", 0, type=int)
    if not 0 < number <= requests.count(book()):
        abort(404, "There is no such request.")
    requests.answer(book(), number, request.form.get("text", ""), asker().name)
    return {}
