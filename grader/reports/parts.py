"""A grade as a page shows it: each problem's points, why it lost some, and what to fix first."""

from typing import NamedTuple

from msgspec import msgpack

from grader.gradebook import Grade, ProblemGrade
from grader.model.causes import Cause, causes_of
from grader.model.course import Course
from grader.model.records import Plot, ProblemResult

MAX_FIGURES = 12


class Points(NamedTuple):
    """These add up to the maximum, with any extra credit on top."""

    earned: float
    lost: float
    open: float  # Still to be marked or graded.


class Part(NamedTuple):
    """One problem."""

    id: str
    title: str
    grade: ProblemGrade
    result: ProblemResult | None
    points: Points
    skipped: float  # As many of the lost points as were not attempted.
    states: list[str]
    detailed: bool
    causes: list[Cause]
    plots: list[Plot]
    figures: list[Plot]


class Fix(NamedTuple):
    part: Part
    points: float
    also: list[Part]  # Later problems that lose points to the same error.


def parts_of(
    course: Course, grade: Grade, problems: dict[str, ProblemResult], staff: bool = False
) -> list[Part]:
    causes = causes_of({name: problems[name] for name in grade.problems if name in problems})
    parts = []
    for name, marks in grade.problems.items():
        result, written = problems.get(name), course.problems[name].written
        shown = (*result.public, *result.checks) if result else ()
        coded = bool(result and result.attempted)
        drawn = [figure for check in shown for figure in check.figures] if staff else []
        figures = list({msgpack.encode(figure): figure for figure in drawn}.values())
        staff_set = marks.override or marks.code_override
        points = _points(marks, written)
        skipped = written if marks.answer == "not-attempted" else 0
        if not (coded or marks.code_override):
            skipped += marks.max - written
        parts.append(
            Part(
                id=name,
                title=course.problems[name].title,
                grade=marks,
                result=result,
                points=points,
                skipped=0 if marks.override else min(skipped, points.lost),
                states=_states(marks, result),
                detailed=coded or marks.answer == "marked" or bool(marks.comments or staff_set),
                causes=causes.get(name, []),
                plots=[plot for check in shown for plot in check.plots],
                figures=figures[:MAX_FIGURES],
            )
        )
    return parts


def _points(marks: ProblemGrade, written: float) -> Points:
    if marks.score is None:
        return Points(0, 0, marks.max)
    rest = max(round(marks.max - marks.score + marks.extra, 6), 0)
    waiting = min(written, rest) if marks.answer == "pending" else 0
    return Points(marks.score, round(rest - waiting, 6), waiting)


def _states(marks: ProblemGrade, result: ProblemResult | None) -> list[str]:
    if marks.score is None:
        return ["not graded yet"]
    no_code = bool(result and not result.attempted and not marks.code_override)
    if (no_code or not result) and marks.answer in ("", "not-attempted") and not marks.override:
        return ["not attempted"]
    states = {
        "code not attempted": no_code,
        "no written answer": marks.answer == "not-attempted",
        "awaits a marker": marks.answer == "pending",
    }
    return [state for state, holds in states.items() if holds]


def total_of(parts: list[Part]) -> Points:
    """Before lateness."""
    return Points(*(round(sum(part.points[n] for part in parts), 6) for n in range(3)))


def to_fix(parts: list[Part]) -> list[Fix]:
    """Work that lost points, the costliest first. An error counts where it was first met."""
    by_id = {part.id: part for part in parts}
    cost = {part.id: part.points.lost - part.skipped for part in parts}
    also: dict[str, dict[str, Part]] = {name: {} for name in by_id}
    for part in parts:
        for cause in part.causes:
            if cause.earlier and (moved := min(cause.lost, cost[part.id])) > 0:
                cost[part.id] -= moved
                cost[cause.earlier] += moved
                also[cause.earlier][part.id] = part
    fixes = [Fix(by_id[name], round(cost[name], 6), [*also[name].values()]) for name in by_id]
    return sorted((fix for fix in fixes if fix.points > 0), key=lambda fix: -fix.points)
