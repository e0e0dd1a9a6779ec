"""Marking the written answers, one question at a time."""

from flask import Blueprint, Response, abort, redirect, request
from werkzeug.wrappers import Response as Reply

from grader.model.hashing import fingerprint
from grader.model.text import decode
from grader.web.context import book, link, render, veiled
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
def questions() -> str:
    return render("questions.html", progress={name: book().progress(name) for name in _questions()})


@routes.get("/step")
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
def answer() -> str:
    problem, student = choice("problem", _questions()), _student()
    model = book().course.solutions / "written" / f"{problem}.md"
    return render(
        "answer.html",
        problem=problem,
        grade=book().grade(student),
        files=book().submission(student).files,
        model=decode(model.read_bytes()) if model.exists() else "",
        progress=book().progress(problem),
        alias=fingerprint([student, problem])[:4] if request.cookies.get("blind") else "",
    )


@routes.get("/pdf")
def pdf() -> Response:
    """Its type and `nosniff` keep it in the browser's PDF viewer, whatever the bytes are."""
    files = book().submission(_student()).files
    file = choice("file", [path for path in files if path.endswith(".pdf")])
    headers = {"Content-Disposition": 'inline; filename="answer.pdf"'}
    return Response(files[file], mimetype="application/pdf", headers=headers)
