"""The students' personal links."""

from flask import Blueprint, Response, abort, request

from grader.lms.sheet import write_table
from grader.model.search import search_text, search_words
from grader.web.access import allow
from grader.web.context import Paging, require_serving, site
from grader.web.rendering import attachment, render

routes = Blueprint("students", __name__)
routes.before_request(require_serving)

ROWS = 40  # On one page.


@routes.get("/students")
@allow("lead")
def students() -> str:
    search = request.args.get("search", "")
    words = search_words(search)
    found = [
        (key, student)
        for key, student in site().students.items()
        if all(
            word in search_text(key, student.name, student.email, student.group) for word in words
        )
    ]
    paging = Paging(len(found), ROWS)
    rows = found[paging.offset :][:ROWS]
    people = site().links.issue_all("student", [key for key, _ in rows])
    return render(
        "students.html", rows=zip(rows, people, strict=True), paging=paging, search=search
    )


@routes.get("/mail-merge.csv")
@allow("lead")
def mail_merge() -> Response:
    """links.csv with the addresses, and with the byte-order mark that Excel needs."""
    students, links = site().students, site().link_table()
    rows = [(key, one.name, one.email, links[key]) for key, one in students.items() if key in links]
    table = write_table([("student", "name", "email", "link"), *rows])
    return attachment(table.encode("utf-8-sig"), "mail-merge.csv")


@routes.post("/reissue")
@allow("lead")
def reissue() -> dict[str, str]:
    if (student := request.form.get("student", "")) not in site().students:
        abort(404, "There is no such student.")
    site().links.revoke("student", student)
    site().write_links()
    return {}
