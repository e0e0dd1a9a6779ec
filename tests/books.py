"""A small course and made-up results, for tests of the gradebook that need no student code."""

from grader.gradebook import Gradebook, Target, Value, entering, receiving
from grader.model.course import load_course
from grader.model.records import (
    CheckOutline,
    CheckResult,
    NamedMistake,
    ProblemResult,
    Result,
    Submission,
)

COURSE = """
id = "{id}"
title = "A sample course"
[problems.mean]
title = "1 The mean"
file = "mean.py"
[problems.spread]
title = "2 The spread"
file = "spread.py"
written = 2
[problems.proof]
title = "3 A proof"
written = 4
[late]
timezone = "America/New_York"
percent_per_day = 10
{late}
"""
RUBRIC = """
items = [
    {id = "start", text = "Starts from $x^2$", points = 1},
    {id = "end", text = "Reaches the bound", points = 3},
]
"""
OUTLINE = {
    name: (
        CheckOutline(id="a", title="First", points=3),
        CheckOutline(id="b", title="Next", points=4),
    )
    for name in ("mean", "spread")
}  # With the written parts, 20 points.
SIGN = NamedMistake(id="sign", title="Flips the sign", hint="Which way is up?")
FILES = {"mean.py": b"m = 1\n", "spread.py": b"s = 1\n", "util.py": b"u = 1\n"}
ANSWERED = FILES | {"written/proof.md": b"Because."}


def make_course(folder, id="sample", late="due = 2027-03-13T23:59:00"):
    (folder / "solutions/written").mkdir(parents=True, exist_ok=True)
    (folder / "course.toml").write_text(COURSE.format(id=id, late=late))
    (folder / "solutions/written/proof.toml").write_text(RUBRIC)
    return load_course(folder)


def open_book(out, course, demo=False):
    book = Gradebook(out, course, create=True, demo=demo)
    book.set_outline(OUTLINE)
    return book


def problem(outcome="passed", mistakes=(), public=(), **fields):
    """A problem whose first check passes, and whose second has this outcome."""
    score = 4 * (outcome == "passed")
    checks = (
        CheckResult(id="a", title="First", outcome="passed", score=3, max=3),
        CheckResult(id="b", title="Next", outcome=outcome, score=score, max=4, **fields),
    )
    return ProblemResult(score=3 + score, max=7, checks=checks, mistakes=mistakes, public=public)


def add(book, student, mean=None, files=FILES, reason="", **about):
    """Hands in the student's latest attempt, and grades it."""
    problems = {"mean": mean or problem(), "spread": problem()}
    result = Result(
        student=student,
        status="needs-attention" if reason else "graded",
        reason=reason,
        problems={} if about.get("unreadable") else problems,
    )
    receiving.receive(book, [Submission(student=student, files=files, **about)])
    receiving.store_result(book, receiving.works(book, student)[-1][0], result)
    return result


def enter(book, kind, student="", problem="", slot="", who="marker", **value):
    target = Target(kind=kind, student=student, problem=problem, slot=slot)
    return entering.save(book, target, Value(**value), who=who, seen=book.log.version(target))
