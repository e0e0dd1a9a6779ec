"""Marking the written answers, one question at a time."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

from flask import Blueprint, Response, redirect, request
from werkzeug.wrappers import Response as Reply

from grader.gradebook import Target, handing
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.text import decode
from grader.submissions.kinds import ending_of, kind_of, picture_type, shown_picture
from grader.web.access import allow, asker
from grader.web.by_hand import work_on
from grader.web.context import (
    book,
    choice,
    link,
    site,
    unveiled,
    veiled,
)
from grader.web.links import STAFF
from grader.web.rendering import attachment, render

routes = Blueprint("marking", __name__)


def _questions() -> list[str]:
    return [name for name, problem in book().course.problems.items() if problem.written]


@routes.get("/marking")
@allow(*STAFF)
def questions() -> str:
    return render(
        "marking.html",
        waiting={name: handing.waiting_with(book(), name) for name in _questions()},
        markers=list(dict.fromkeys(person.name for person in site().links.people(*STAFF))),
    )


@routes.get("/step")
@allow(*STAFF)
def step() -> Reply:
    """Chooses the next answer only when asked, because a colleague may be marking too."""
    problem, student = choice("problem", _questions()), unveiled()
    way, reading = choice("to", get_args(handing.Way)), request.args.get("reading")
    if reading and way != "unmarked":
        found = book().summaries.next_answer(
            problem, student, unmarked=False, backwards=way == "previous"
        )
    else:
        found, reading = handing.next_for(book(), problem, asker().name, student, way), None
    if found is None and way == "previous":
        found = student
    if not found:
        return redirect("marking")
    return redirect(link("answer", problem=problem, answer=veiled(found), reading=reading))


@routes.get("/answer")
@allow(*STAFF)
def answer() -> str:
    """One who is only `reading` through the class is handed nothing."""
    problem, student = choice("problem", _questions()), unveiled()
    reading, course = request.args.get("reading"), book().course
    if not reading:
        handing.open_answer(book(), problem, student, asker().name)
    template = _text(course.assignment / "written" / f"{problem}.md")
    return render(
        "answer.html",
        problem=problem,
        grade=book().grade(student),
        submission=book().submission(student),
        picture_type=picture_type,
        work_on=work_on,
        typed=partial(_typed, template),
        model=_text(course.solutions / "written" / f"{problem}.md"),
        holder=handing.holder(book(), problem, student),
        waiting=handing.waiting_with(book(), problem),
        pdf_page=book().log.pdf_page(student, problem),
        reading=reading,
        alias=fingerprint([student, problem])[:4] if request.cookies.get("blind") else "",
    )


def _text(path: Path) -> str:
    return decode(path.read_bytes()) if path.exists() else ""


def _typed(template: str, answer: bytes) -> str:
    """Without the template's comments. One that the student changed may hold the answer."""
    text = answer.decode(errors="replace")
    for comment in re.findall(r"<!--.*?-->", template, re.S):
        text = re.sub(r"\s+".join(map(re.escape, comment.split())), "", text)
    return text


@routes.get("/rubric")
@allow(*STAFF)
def rubric() -> str:
    problem = choice("problem", _questions())
    # The same until the rubric changes, and never an id that an earlier item had.
    version = book().log.version(Target(kind="rubric", problem=problem))
    fresh = f"item-{fingerprint([version, book().rubric(problem)])[:6]}"
    return render("rubric.html", problem=problem, fresh=fresh)


@routes.post("/take")
@allow(*STAFF)
def take_over() -> dict[str, str]:
    handing.open_answer(book(), choice("problem", _questions()), unveiled(), asker().name, True)
    return {}


@routes.post("/give-back")
@allow(*STAFF)
def give_back() -> dict[str, str]:
    handing.give_back(book(), asker().name, choice("problem", _questions()))
    return {}


@routes.post("/share")
@allow("lead")
def share_out() -> dict[str, str]:
    staff = {person.name for person in site().links.people(*STAFF)}
    problems = [name for name in _questions() if name in request.form.getlist("problems")]
    markers = sorted(staff & set(request.form.getlist("markers")))
    if not (problems and markers):
        raise GraderError("Choose at least one question and one marker.")
    handing.share_out(book(), problems, markers, request.form.get("by") == "student")
    return {}


@routes.get("/file")
@allow(*STAFF)
def file() -> Response:
    """Any file of the work. Whatever its bytes are, it is never served as a page."""
    submission = book().submission(unveiled())
    name = choice("file", submission.files)
    content, origins = submission.files[name], {f.key: f.origin for f in submission.passed_over}
    ending = ending_of(origins[name].path if name in origins else name)
    # The student's own name for it might say who they are.
    saved_as = "answer" + ending * bool(re.fullmatch(r"\.\w{1,8}", ending, re.A))
    headers = {"Content-Disposition": f'inline; filename="{saved_as}"'}
    if name.endswith(".pdf") and name.startswith(
        "written/"
    ):  # Its type and `nosniff` keep it in the browser's PDF viewer.
        return Response(content, mimetype="application/pdf", headers=headers)
    headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    if picture := picture_type(name):
        with suppress(GraderError):  # A damaged photograph can still be saved, and tried elsewhere.
            return Response(shown_picture(content), mimetype=picture, headers=headers)
    elif kind_of(saved_as, content) == "text":
        return Response(decode(content), mimetype="text/plain", headers=headers)
    return attachment(content, saved_as)
