"""The class table, the groups, one submission, and the history."""

from typing import get_args

from flask import Blueprint, Response, request

from grader.gradebook.summaries import Show, Sort
from grader.reports.parts import parts_of
from grader.web.access import allow
from grader.web.context import Paging, book, choice, link
from grader.web.links import STAFF
from grader.web.rendering import Field, render, report_of

routes = Blueprint("pages", __name__)

ROWS, GROUPS, MEMBERS = 40, 8, 12  # On one page.


def _view() -> tuple[Sort, bool, str, Show]:
    """The class table's order, search and filter, which a student's page keeps for its Next."""
    sort, show = choice("sort", get_args(Sort)), choice("show", get_args(Show))
    return sort, "down" in request.args, request.args.get("search", "").strip(), show


@routes.get("/")
@allow(*STAFF)
def table() -> str:
    sort, descending, search, show = _view()
    paging = Paging(book().summaries.count(search, show), ROWS)
    return render(
        "class.html",
        grades=book().table(sort, descending, search, show, ROWS, paging.offset),
        counts={name: book().summaries.count(show=name) for name in get_args(Show)},
        paging=paging,
        sort=sort,
        descending=descending,
        shown=show,
        search=search,
    )


@routes.get("/groups")
@allow(*STAFF)
def groups() -> str:
    """A problem's groups or, with `key`, all the members of one."""
    sizes = book().summaries.group_counts()
    by_size = sorted(book().course.coding, key=lambda name: -sizes.get(name, (0, 0))[1])
    problem, key = choice("problem", by_size), request.args.get("key")
    found = book().summaries.groups(problem, key)
    if key and found:
        paging = Paging(max(found[0].size, found[0].excluded), ROWS)
        limit, offset = ROWS, paging.offset
    else:
        paging = Paging(len(found), GROUPS)
        found, limit, offset = found[paging.offset :][:GROUPS], MEMBERS, 0
    cards = []
    for group in found:
        members, out = (
            book().summaries.members(problem, group.key, o, limit, offset) for o in (False, True)
        )
        sample = next(iter(members + out), None)
        verdict = book().result(sample).problems.get(problem) if sample else None
        cards.append((group, members, out, sample, verdict))
    return render("groups.html", problem=problem, sizes=sizes, cards=cards, paging=paging, key=key)


@routes.get("/student")
@allow(*STAFF)
def student() -> str:
    """One part of a submission: a problem, a file, or the whole."""
    name, course = request.args.get("id", ""), book().course
    grade, submission, result = book().grade(name), book().submission(name), book().result(name)
    parts = {part.id: part for part in parts_of(course, grade, result.problems, staff=True)}
    lost = [
        part.id
        for part in parts.values()
        if part.result and part.result.attempted and part.result.score < part.result.max
    ]
    problem, file = request.args.get("problem", ""), request.args.get("file", "")
    if not (problem or file) and not (grade.reason or grade.flagged):
        problem = next(iter(lost), "")
    part = parts.get(problem)
    file = course.problems[problem].file if part else file
    entry, owned = book().entry(name), {each.file for each in course.coding.values()}
    comments = {
        mark.target.place[1]: Field(mark.target, mark)
        for mark in book().log.marks(name)
        if file and mark.target.place[0] == file
    }
    return render(
        "student.html",
        grade=grade,
        submission=submission,
        entry=entry,
        parts=parts.values(),
        part=part,
        file=file,
        helpers=sorted(path for path in submission.files.keys() - owned if path.endswith(".py")),
        comments=comments,
        neighbours=book().summaries.neighbours(name, *_view()),
    )


@routes.get("/report")
@allow(*STAFF)
def report() -> Response:
    name = request.args.get("id", "")
    return report_of(book(), name, back=link("student", id=name))


@routes.get("/history")
@allow(*STAFF)
def history() -> str:
    name = request.args.get("id")
    paging = Paging(book().log.history_length(name), 20)
    marks = book().log.history(name, paging.size, paging.offset)
    return render("history.html", marks=marks, paging=paging, student=name)
