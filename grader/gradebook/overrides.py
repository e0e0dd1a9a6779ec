"""Scores that staff set by hand, and whether what lies under one has since moved."""

from collections.abc import Iterator

from grader.gradebook.attempts import Entry
from grader.gradebook.grades import Grade, Marks, Override, Scheme
from grader.gradebook.marks import CODE, OWN, WRITTEN, Mark, Target
from grader.gradebook.scoring import derive


def overrides_of(grade: Grade, scheme: Scheme, entry: Entry, marks: Marks) -> Iterator[Override]:
    for mark in marks.held:
        target, value = mark.target, mark.value
        if not value or target.kind != "override" or target.problem not in ("", *grade.problems):
            continue
        points, under = value.points or 0, without(target, scheme, entry, marks)
        doubt = ""
        if under is not None and under != value.without:
            if under > points:
                source = "the checks" if _of_code(target, scheme) else "the checks and marks"
                doubt = f"below the {under:g} that {source} now give"
            elif not target.problem and (value.without is not None or _outlived(mark, marks)):
                doubt = f"the problems have changed since, and now add up to {under:g}"
        yield Override(target=target, points=points, reason=value.text, without=under, doubt=doubt)


def without(target: Target, scheme: Scheme, entry: Entry, marks: Marks) -> float | None:
    """The score that an override of `target` takes the place of, if there is one."""
    at = ("override", target.problem, target.slot)
    others = [m for m in marks.held if (m.target.kind, m.target.problem, m.target.slot) != at]
    problems = derive(scheme, entry, Marks(others)).problems
    if not target.problem:
        return round(sum(problem.score or 0.0 for problem in problems.values()), 6)
    part = problems[target.problem]
    return {CODE: part.code, WRITTEN: part.written}.get(target.slot, part.score)


def _of_code(target: Target, scheme: Scheme) -> bool:
    problem = scheme.course.problems.get(target.problem)
    return target.slot == CODE or bool(problem and not problem.written)


def _outlived(total: Mark, marks: Marks) -> bool:
    """Whether points were entered after it. Format 1 kept no other record of what it replaced."""
    scoring = (m for m in marks.held if m.target.kind in ("ticks", "override"))
    return any(mark.id > total.id and mark.target.slot != OWN for mark in scoring)
