"""What views answer with: templates and all that they may call, a report, or a file."""

import io
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from flask import Response, g, request, send_file
from jinja2 import Environment
from markupsafe import Markup
from msgspec import json

from grader.gradebook import Gradebook, Mark, Target, Value, release, requests
from grader.model.course import Course
from grader.model.decisions import question_about
from grader.model.hashing import fingerprint
from grader.model.records import answer_files, own_answers
from grader.reports import environment, student_page
from grader.reports.tally import shade
from grader.similar.report import TEMPLATES as SIMILAR_TEMPLATES
from grader.term.output import TEMPLATES as TERM_TEMPLATES
from grader.web.access import asker, landing, top
from grader.web.context import assignment, book, here, in_view, link, site, veiled, work
from grader.web.links import STAFF
from grader.web.listing import highlighted


class Field(NamedTuple):
    """What a form edits. Its value and version come from one entry, so they always agree."""

    target: Target
    mark: Mark | None

    @property
    def is_set(self) -> bool:
        return bool(self.mark and self.mark.value)

    @property
    def value(self) -> Value:
        return (self.mark and self.mark.value) or Value()

    @property
    def id(self) -> str:
        return f"form-{fingerprint(self.target)}"


def field(kind: Any, student: str = "", problem: str = "", slot: str = "") -> Field:
    target = Target(kind=kind, student=student, problem=problem, slot=slot)
    return Field(target, book().log.mark(target))


def report_of(book: Gradebook, student: str, back: str) -> Response:
    """The page that the student gets. It carries a policy of its own, which allows no script."""
    work = book.submission(student)
    page = student_page(book.course, book.grade(student), book.result(student), work)
    way_back = Markup('<nav><a href="{}">← Back to {}</a></nav>').format(back, book.course.title)
    page = page.replace("<main>", f"{way_back}<main>", 1)
    policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"
    return Response(page, headers={"Content-Security-Policy": policy})


def attachment(content: bytes, name: str) -> Response:
    """A file that the browser saves, and never shows."""
    response = send_file(io.BytesIO(content), "application/octet-stream", True, name)
    response.headers["Cache-Control"] = "no-store"
    response.headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
    return response


def waiting_for_me(book: Gradebook) -> list[requests.Request]:
    team = {person.name for person in site().links.people(*STAFF)}
    return requests.waiting_for(book, asker().name, team)


def _local(when: datetime | str, course: Course | None = None) -> datetime:
    course = course or (assignment() if asker().role == "student" else book()).course
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    return course.late.zoned(when).astimezone(ZoneInfo(course.late.timezone))


@cache
def templates() -> Environment:
    made = environment(Path(__file__).parent / "templates", SIMILAR_TEMPLATES, TERM_TEMPLATES)
    made.globals.update(link=link, here=here, field=field, Field=Field, book=book, site=site)
    made.globals.update(request=request, asker=asker, release=release, in_view=in_view, work=work)
    made.globals.update(assignment=assignment, waiting_for_me=waiting_for_me)
    made.globals.update(top=lambda: top(asker()), g=g)
    made.globals.update(home=lambda name=None: landing(site(), asker(), name))
    made.filters.update(
        highlighted=highlighted,
        veiled=veiled,
        fingerprint=fingerprint,
        shade=shade,
        answer_files=answer_files,
        own_answers=own_answers,
        pdfs=lambda paths: [path for path in paths if path.endswith(".pdf")],
        json=lambda value: json.encode(value).decode(),
        local=_local,
        question=question_about,
    )
    return made


def render(template: str, **values: object) -> str:
    return templates().get_template(template).render(values)
