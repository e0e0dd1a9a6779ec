"""Marking the written answers, one question at a time."""

import re

from flask import Blueprint, Response, abort, redirect, request
from werkzeug.wrappers import Response as Reply

from grader.model.hashing import fingerprint
from grader.model.text import decode
from grader.submissions.kinds import ending_of, kind_of, picture_type
from grader.web.access import allow
from grader.web.context import book, link, render, veiled
from grader.web.links import STAFF
from grader.web.pages import choice

routes = Blueprint("marking", __name__)


def _questions() -> list[str]:
    return [name for name, problem in book().course.problems.items() if problem.written]


def _student() -> str:
    """The inverse of `veiled`."""
    try:
        return bytes.fromhex(request.args.get("answer", "")).decode()
    except ValueError:
        abort(404, "There is no such answer.")


@routes.get("/marking")
@allow(*STAFF)
def questions() -> str:
    return render("questions.html", progress={name: book().progress(name) for name in _questions()})


@routes.get("/step")
@allow(*STAFF)
def step() -> Reply:
    """Chooses the next answer only when asked, because a colleague may be marking too."""
    problem, student = choice("problem", _questions()), _student()
    way = choice("to", ("unmarked", "next", "previous"))
    found = book().next_answer(problem, student, way == "unmarked", way == "previous")
    if way == "unmarked":  # Round to the start, and on a finished question to its first answer.
        found = found or book().next_answer(problem, unmarked=bool(student))
    if found is None and way == "previous":
        found = student
    if not found:
        return redirect("marking")
    return redirect(link("answer", problem=problem, answer=veiled(found)))


@routes.get("/answer")
@allow(*STAFF)
def answer() -> str:
    problem, student = choice("problem", _questions()), _student()
    model = book().course.solutions / "written" / f"{problem}.md"
    return render(
        "answer.html",
        problem=problem,
        grade=book().grade(student),
        submission=book().submission(student),
        picture_type=picture_type,
        model=decode(model.read_bytes()) if model.exists() else "",
        progress=book().progress(problem),
        alias=fingerprint([student, problem])[:4] if request.cookies.get("blind") else "",
    )


@routes.get("/file")
@allow(*STAFF)
def file() -> Response:
    """An answer or a passed-over file. Whatever its bytes are, it is never served as a page."""
    submission = book().submission(_student())
    name = choice("file", submission.files.keys() - submission.code.keys())
    content, origins = submission.files[name], {f.key: f.origin for f in submission.passed_over}
    ending = ending_of(origins[name].path if name in origins else name)
    # The student's own name for it might say who they are.
    saved_as = "answer" + ending * bool(re.fullmatch(r"\.\w{1,8}", ending, re.A))
    headers = {"Content-Disposition": f'inline; filename="{saved_as}"'}
    if name.endswith(".pdf"):  # Its type and `nosniff` keep it in the browser's PDF viewer.
        return Response(content, mimetype="application/pdf", headers=headers)
    headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    if picture := picture_type(name):
        return Response(content, mimetype=picture, headers=headers)
    if name in origins and kind_of(saved_as, content) == "text":
        return Response(decode(content), mimetype="text/plain", headers=headers)
    headers["Content-Disposition"] = f'attachment; filename="{saved_as}"'
    return Response(content, mimetype="application/octet-stream", headers=headers)
