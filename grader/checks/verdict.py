"""Turns what happened in one check into its CheckResult."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from grader.checks.evidence import CheckFailedError, Trial
from grader.checks.explain import explain, explain_survived, place_of
from grader.checks.proxy import Link, StudentError
from grader.checks.suite import Check, locate
from grader.keys import digest
from grader.model.course import Course
from grader.model.records import CheckResult
from grader.model.text import clean
from grader.sandbox.messages import MAX_POINTS, MAX_SERIES

# What a check raises when it is handed a value of a type or shape that it did not expect.
MISUSE = (TypeError, ValueError, LookupError, AttributeError)
OUR_FAULT = "This check could not be run. That is our fault, not yours."

Forms = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Verdict:
    result: CheckResult
    trial: Trial

    @property
    def passed(self) -> bool:
        return self.result.outcome == "passed"

    @property
    def account(self) -> str:
        """For the course's author, of the course's own code."""
        result = self.result
        place = f" ({result.file}, line {result.line})" if result.file else ""
        return f"{result.message.replace(OUR_FAULT, '')} {result.detail}{place}".strip()


def score_of(verdicts: list[Verdict]) -> float:
    return sum(verdict.result.score for verdict in verdicts)


def judge(
    check: Check,
    trial: Trial,
    error: BaseException | None,
    link: Link,
    course: Course,
    stubs: dict[str, bytes],
    right_forms: Forms | None,
) -> Verdict:
    """`right_forms` are those that the reference's values had, or None where it is not at hand."""
    survived = [explain_survived(failure, link.opening, course) for failure in link.survived]
    fields: dict[str, Any] = {"outcome": "passed", "score": check.points}
    if error is not None:
        fields = {"outcome": "failed", "score": 0, "fault": "wrong"}
        fields |= _failure(trial, error, link, course, stubs, right_forms)
        fields["detail"] = clean(fields["detail"])
        fields["output"] = clean("".join(trial.output))
        fields["symptom"] = _symptom(check, trial, fields)
    result = CheckResult(
        id=check.id,
        title=check.title,
        max=check.points,
        advice=tuple(dict.fromkeys(trial.advice + survived)),
        plots=tuple(trial.plots),
        figures=tuple(figure for figure in trial.figures if _is_drawable(figure)),
        margin=float(f"{max(trial.margins):.3g}") if trial.margins else None,
        **fields,
    )
    return Verdict(result, trial)


def _failure(
    trial: Trial,
    error: BaseException,
    link: Link,
    course: Course,
    stubs: dict[str, bytes],
    right_forms: Forms | None,
) -> dict[str, Any]:
    if isinstance(error, StudentError):
        return {
            "fault": error.kind,
            "message": explain(error, link.opening, course),
            "detail": error.failure.text,
            **place_of(error.failure, link.opening, stubs)._asdict(),
        }
    if isinstance(error, CheckFailedError):
        return {"message": error.message, "detail": error.detail}
    detail = locate(error, course, source=True).replace(f"{course.root}/", "")
    if isinstance(error, AssertionError | pytest.fail.Exception) and "ScopeMismatch" not in detail:
        unraised = re.search(r"DID NOT RAISE (?:<class ')?(\w+)", str(error))
        message = (
            f"Your code should raise {unraised[1]} here." if unraised else "The result is off."
        )
        return {"message": message, "detail": detail}
    if isinstance(error, MISUSE) and not isinstance(error, pytest.FixtureLookupError):
        asked = {doing for doing, _ in right_forms or trial.forms}
        for doing, form in reversed(trial.forms):
            if doing in asked and (doing, form) not in (right_forms or ()):
                name = doing.partition(" ")[2]
                what = "None" if form == "NoneType" else "a value of the wrong type or shape"
                return {"message": f"`{name}` gave {what}.", "detail": f"Got {form}. {detail}"}
    return {"outcome": "error", "fault": None, "message": OUR_FAULT, "detail": detail}


def _symptom(check: Check, trial: Trial, fields: dict[str, Any]) -> str:
    """The same message, and the same wrong values to three figures."""
    values = []
    for seen in trial.observations[-1:] if fields["fault"] == "wrong" else ():
        if isinstance(seen.value, np.ndarray) and seen.value.dtype == float:
            size = np.abs(seen.value).max(initial=0) or 1
            values = [f"{size:.2g}", (np.round(seen.value.ravel()[:8] / size, 2) + 0.0).tolist()]
        else:
            values = [repr(seen.value)[:1000]]
    return digest(check.id, fields["message"], values)[:12]


def _is_drawable(figure: Any) -> bool:
    """The child made it, so it may be anything that the record's types allow."""
    labels = [figure.title, figure.x_label, figure.y_label, *(s.label for s in figure.series)]
    return (
        len(figure.series) <= MAX_SERIES
        and max(map(len, labels)) <= 100
        and all(
            len(series.x) == len(series.y) <= MAX_POINTS
            and abs(sum(map(abs, series.x + series.y))) < 1e300
            for series in figure.series
        )
    )
