"""Turns what happened in one check into its CheckResult."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np
import pytest
from msgspec.structs import replace

from grader.checks.difference import IS_READ
from grader.checks.evidence import Evidence, Observation
from grader.checks.leeway import MismatchError, in_full, mismatch_of
from grader.checks.pasting import making_the_call, running_the_checks
from grader.grading.explain import (
    explain,
    explain_forbidden,
    explain_survived,
    given_line,
    locate,
    place_of,
)
from grader.grading.syntax import is_newer
from grader.model.course import Course
from grader.model.decisions import Decision
from grader.model.hashing import fingerprint
from grader.model.records import OBSTACLES, CheckResult, Example, Plot
from grader.model.text import clean
from grader.sandbox.host.errors import CheckFailedError, StudentError
from grader.sandbox.host.process import MAX_CALLS, TRIED, StudentProcess
from grader.sandbox.messages import MAX_POINTS, MAX_SERIES
from grader.sandbox.values import copy_data

# What a check raises when it is handed a value of a type or shape that it did not expect.
MISUSE = (TypeError, ValueError, LookupError, AttributeError, RuntimeError)
OUR_FAULT = "This check could not be run. That is our fault, not yours."
CHANGED_IN_PLACE = "The code changes a value in place, which checks written for 0.1 do not expect."
OUR_FOLDERS = re.compile(r"[^\s'\"]*/grader-\w{8,}/")  # They have another name in each run.

Forms = frozenset[tuple[str, str, str]]  # A check, what it asked, and the form of the answer.
Phases = list[tuple[pytest.TestReport, BaseException | None]]  # Set-up, call and teardown.


class Check(NamedTuple):
    id: str
    title: str
    points: float
    place: str  # Its file and line.
    plumbing: bool  # It judges nothing that a later problem builds on.
    extra: bool  # Its points come on top of the maximum.
    draws: bool
    forbid: tuple[str, ...]
    probe: bool = False  # It charges nothing, and only staff hear of it.
    drafted: bool = False  # This and the next three are as in CheckResult.
    confirmed: bool = False
    disputed: bool = False
    visible: bool = False

    @property
    def max(self) -> float:
        return 0 if self.extra else self.points

    def result(self, **fields: Any) -> CheckResult:
        fields.setdefault("score", 0)
        for name in "drafted", "confirmed", "disputed", "visible":
            fields[name] = getattr(self, name)
        extra = self.points - self.max
        return CheckResult(id=self.id, title=self.title, max=self.max, extra=extra, **fields)


@dataclass(frozen=True)
class Verdict:
    result: CheckResult
    evidence: Evidence
    skipped: bool = False  # By `skip`, `skipif` or `xfail`.
    forbidden: tuple[str, ...] = ()  # What the code used against the rules.
    differing: Observation | None = None  # The comparison that failed it.

    @property
    def passed(self) -> bool:
        return self.result.outcome == "passed"

    @property
    def account(self) -> str:
        """For the course's author, of the course's own code."""
        result = self.result
        place = f" ({result.cell or f'{result.file}, line {result.line}'})" if result.file else ""
        return f"{result.message.replace(OUR_FAULT, '')} {result.detail}{place}".strip()


def reweighed(checks: list[Check], decisions: Sequence[Decision]) -> list[Check]:
    """One problem's checks, after staff have dropped some or charged for probes.

    The problem is worth what it was, as long as any check still charges.
    """
    moves = [one for one in decisions if one.answer in ("drop", "charge")]
    last = {check: one.answer for one in moves for check in one.checks}
    before = [check.max for check in checks if check.max]
    changed = []
    for check in checks:
        if last.get(check.id) == "drop":
            changed.append(check._replace(points=0, probe=True))
        elif last.get(check.id) == "charge" and check.probe and before:
            changed.append(check._replace(points=sum(before) / len(before), probe=False))
        else:
            changed.append(check)
    charging = [place for place, check in enumerate(changed) if check.max]
    if changed != checks and charging:
        scale, left = sum(before) / sum(check.max for check in changed), sum(before)
        for place in charging:  # The last takes what rounding leaves.
            points = left if place == charging[-1] else round(changed[place].max * scale, 4)
            changed[place], left = changed[place]._replace(points=points), round(left - points, 6)
    return changed


def score_of(verdicts: list[Verdict]) -> float:
    return sum(verdict.result.score for verdict in verdicts)


def our_fault(result: CheckResult, detail: str) -> CheckResult:
    blank = replace(result, outcome="error", score=0, fault=None, mistake="")
    return replace(blank, message=OUR_FAULT, detail=detail)


class Judge:
    def __init__(
        self, course: Course, process: StudentProcess, right_forms: Forms | None, hidden: bool
    ) -> None:
        """`right_forms` are those that the reference's values had, where it is at hand."""
        self.course, self.process, self.right_forms = course, process, right_forms
        self.files, self.hidden = process.program.files, hidden

    def verdict(self, check: Check, seen: Evidence, phases: Phases) -> Verdict:
        process, course = self.process, self.course
        seen.observations = [
            one._replace(value=copy_data(one.value), right=copy_data(one.right))
            for one in seen.observations
        ]
        fields: dict[str, Any] = {"outcome": "passed", "score": check.points}
        failure, differing = self._failure(check, seen, phases), None
        is_wrong = not failure.keys() & {"fault", "outcome"}  # The code ran, and so did the check.
        is_passed_on = is_wrong and bool(seen.passed_on)
        if is_passed_on and course.problems[check.id.partition("::")[0]].private_results:
            failure = {}
        if failure:
            share = seen.credit[-1] if seen.credit and not process.used_forbidden else 0
            fields = {
                "outcome": "failed",
                "score": check.points * share,
                "fault": "wrong",
            } | failure
            fields["detail"] = clean(OUR_FOLDERS.sub("", failure.get("detail", "")))
            fields["output"] = clean(OUR_FOLDERS.sub("", "".join(seen.output)))
            fields["symptom"] = _symptom(check, seen.observations, fields)
            fields["doubt"] = self._newer_syntax(seen) if check.points else ""
            if check.points and course.copies_arguments and process.changed_in_place:
                fields["doubt"] = CHANGED_IN_PLACE
            if (check.points or check.probe) and IS_READ.get():  # A question may show these.
                fields["given"] = _input(seen)
                fields["obstacle"] = self._obstacle(seen, fields["fault"])
                fields["passed_on"] = is_passed_on
                fields["loose"] = seen.loose[-1] if seen.loose else ""
                error = next((error for _, error in phases if error), None)
                if is_wrong and isinstance(error, MismatchError):
                    name, value, right, _ = error.comparison
                    differing = Observation(name, copy_data(value), copy_data(right))
                    fields["mismatch"] = mismatch_of(error.comparison)
            if not self.hidden and IS_READ.get() and fields["outcome"] == "failed":
                fields["example"] = self._example(check, seen, fields)
        seen.arrays = []
        seen.calls = []  # They may hold the student's objects, which cannot leave this process.
        # A notebook's failed experiments are named only where they may have cost something.
        told = process.survived if failure or not process.program.has_notebook else []
        survived = [explain_survived(one, self.files, course) for one in told]
        result = check.result(
            advice=tuple(dict.fromkeys(seen.advice + survived)),
            plots=tuple(seen.plots),
            figures=tuple(filter(_is_drawable, seen.figures)),
            margin=float(f"{max(seen.margins):.3g}") if seen.margins else None,
            **fields,
        )
        if result.outcome == "error":
            result = our_fault(result, result.detail)
        skipped = any(report.skipped or hasattr(report, "wasxfail") for report, _ in phases)
        return Verdict(result, seen, skipped, tuple(process.used_forbidden), differing)

    def _example(self, check: Check, seen: Evidence, fields: dict[str, Any]) -> Example:
        problem = check.id.partition("::")[0]
        calls = _input(seen).replace(f"{self.course.root}/", "")
        example = Example(code=running_the_checks(problem), given=calls)
        # The other faults are grading's own limits, which a plain call would not meet.
        if seen.cases and fields["fault"] in ("wrong", "exception", "removed-name"):
            example = making_the_call(*seen.cases[-1], seen.own[-1]) or example
        for arrays in seen.arrays:  # A check may have caught some of its failures.
            if arrays.summary() in fields["detail"]:
                views = {"grids": arrays.grids(), "pictures": arrays.pictures()}
                return replace(example, plot=arrays.plot(), **views)
        return example

    def _obstacle(self, seen: Evidence, fault: object) -> str:
        """A check may have caught it, and a failed import may show only as a missing name."""
        if fault in ("syntax", "forbidden"):
            return ""
        earlier = self.process.survived if fault in ("exception", "missing") else []
        for failure in reversed([*earlier, *seen.faults]):
            if failure.kind in OBSTACLES:
                return clean(f"{failure.kind} {failure.subject[:60]}".strip())
            if failure.kind == "exception" and failure.subject:
                return clean(failure.subject[:60])
        return ""

    def _newer_syntax(self, seen: Evidence) -> str:
        """Why a failure may be due to the Python that grades, if it may."""
        failures = (*seen.faults, *self.process.survived)
        for failure in (one for one in failures if one.kind == "syntax"):
            at = place_of(failure.frames, self.files, self.course)
            if at.line and is_newer(self.files[at.file].decode(errors="replace"), at.line):
                line = at.cell.capitalize() or f"Line {at.line} of {at.file}"
                ours = platform.python_version()
                return f"{line} may be right in a newer Python than {ours}: `{at.code}`."
        return ""

    def _failure(self, check: Check, seen: Evidence, phases: Phases) -> dict[str, Any]:
        for name, place in self.process.used_forbidden.items():
            line = place_of([place], self.files, self.course)._asdict()
            return {"fault": "forbidden", "message": explain_forbidden(name), **line}
        for report, error in phases:
            if report.skipped:
                return {"outcome": "error", "detail": f"{self._place(check)}: it was skipped."}
            if report.failed and error is None:
                return {"outcome": "error", "detail": f"{self._place(check)}: {report.longrepr}"}
            # A patch on student code cannot be undone once its process has died.
            if error and not (report.when == "teardown" and isinstance(error, StudentError)):
                return self._describe(check, seen, error)
        return {}

    def _describe(self, check: Check, seen: Evidence, error: BaseException) -> dict[str, Any]:
        if isinstance(error, StudentError):
            at = given_line(error.failure, self.files, self.course)
            at = at or place_of(error.failure.frames, self.files, self.course)
            return {
                "fault": error.kind,
                "message": explain(error, self.files, self.course, self.process.seconds),
                "detail": error.failure.text,
                **at._asdict(),
            }
        if isinstance(error, CheckFailedError):
            return {"message": error.message, "detail": error.detail}
        if isinstance(error, pytest.PytestReturnNotNoneWarning):
            why = "it returns a value, which decides nothing. Use `assert` or `expect`."
            return {"outcome": "error", "detail": f"{self._place(check)}: {why}"}
        detail = locate(error, self.course, source=True).replace(f"{self.course.root}/", "")
        if (
            isinstance(error, AssertionError | pytest.fail.Exception)
            and "ScopeMismatch" not in detail
        ):
            unraised = re.search(r"DID NOT RAISE (?:<class ')?(\w+)", str(error))
            message = f"Your code should raise {unraised[1]} here." if unraised else ""
            return {"message": message or "The result is off.", "detail": detail}
        if isinstance(error, MISUSE) and not isinstance(error, pytest.FixtureLookupError):
            # In this check alone: a None that is right in another one is still wrong here.
            right = {(doing, form) for of, doing, form in self.right_forms or () if of == check.id}
            asked = {doing for doing, _ in right or seen.forms}
            for doing, form in reversed([one for one in seen.forms if one[1] != TRIED]):
                if doing in asked and (doing, form) not in right:
                    name = doing.partition(" ")[2]
                    what = "None" if form == "NoneType" else "a value of the wrong type or shape"
                    return {"message": f"`{name}` gave {what}.", "detail": f"Got {form}. {detail}"}
        return {"outcome": "error", "detail": detail}

    def _place(self, check: Check) -> str:
        return check.place.replace(f"{self.course.root}/", "")


def _input(seen: Evidence) -> str:
    """As the check has told it, or else its last calls into student code."""
    calls = []
    for doing, keywords, values in seen.calls[-MAX_CALLS:]:
        names = [""] * (len(values) - len(keywords)) + [f"{word}=" for word in keywords]
        shown = [name + in_full(value) for name, value in zip(names, values, strict=True)]
        if sum(map(len, shown)) > 70 or any("\n" in text for text in shown):
            calls.append(f"{doing}(\n" + indent(",\n".join(shown), "    ") + "\n)")
        else:
            calls.append(f"{doing}({', '.join(shown)})")
    return clean(OUR_FOLDERS.sub("", "\n".join(seen.given or calls)), 4000)


def _symptom(check: Check, observations: list[Observation], fields: dict[str, Any]) -> str:
    """The same message, and the same wrong values to three figures."""
    values = []
    for seen in observations[-1:] if fields["fault"] == "wrong" else ():
        if isinstance(seen.value, np.ndarray) and seen.value.dtype == float:
            size = np.abs(seen.value).max(initial=0) or 1
            values = [f"{size:.2g}", (np.round(seen.value.ravel()[:8] / size, 2) + 0.0).tolist()]
        else:
            values = [repr(seen.value)[:1000]]
    return fingerprint(check.id, fields.get("message"), values)[:12]


def _is_drawable(figure: Plot) -> bool:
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
