"""Questions about checks that may be unfair: one click answers for the class."""

from functools import partial
from pathlib import Path

from flask import Blueprint, redirect, request
from werkzeug.wrappers import Response

from grader.gradebook import Gradebook, answering
from grader.gradebook.survey import survey
from grader.model.course import Course
from grader.run import isolation_for
from grader.web.access import allow, asker
from grader.web.context import assignment, book, link, site
from grader.web.links import STAFF
from grader.web.rendering import render

routes = Blueprint("questions", __name__)


@routes.get("/questions")
@allow(*STAFF)
def questions() -> Response | str:
    course, found = book().course, book().questions()
    name = request.args.get("id")
    if found and not name:  # An answer changes the order, and the page must stay on its question.
        return redirect(link("questions", id=found[0].id))
    question = answering.find_question(book(), name) if name else None
    samples = answering.samples_of(book(), question) if question else {}
    return render(
        "questions.html",
        questions=found,
        question=question,
        samples=samples,
        offers=answering.offers(question, samples) if question else [],
        meaning=answering.meaning,
        labels=answering.LABELS,
        reference=partial(answering.excerpt, course, course.reference()),
    )


@routes.post("/answer-question")
@allow(*STAFF)
def answer() -> dict[str, str]:
    form = [request.form.get(name, "") for name in ("question", "answer", "subject")]
    work = partial(_answer, form=form, who=asker().name, no_sandbox=site().no_sandbox)
    if assignment().desk.run(work):  # To accept a result, it runs the student's code.
        assignment().desk.ask("regrade")
    else:
        assignment().desk.ask("reports")
    return {}


def _answer(course: Course, out: Path, form: list[str], who: str, no_sandbox: bool) -> bool:
    question, choice, subject = form
    with Gradebook(out, course) as opened:
        if choice == "undo":
            regrade = answering.withdraw_answers(opened, question, who)
        else:
            isolation = isolation_for(opened, no_sandbox)
            regrade = answering.answer(opened, question, choice, subject, who, isolation)
        survey(opened)
    return regrade
