"""One mistake is paid for once: a problem is tried again on the reference of those it builds on."""

from msgspec.structs import replace

from grader.checks.sources import reachable
from grader.checks.verdict import Verdict, score_of
from grader.model.course import Course
from grader.sandbox.messages import Opening


def lending(
    opening: Opening, course: Course, problem: str, bases: list[str], reference: dict[str, bytes]
) -> Opening:
    """`opening` with the reference for `bases`, and never this problem's or a later one's."""
    names = list(course.problems)
    later = {course.problems[name].file for name in names[names.index(problem) :]}
    allowed = {file: text for file, text in reference.items() if file not in later}
    lent: dict[str, bytes] = {}
    for base in bases:
        lent |= reachable(allowed, course.problems[base].file)
    wanted = course.problems[problem].builds_on
    borrowed = {course.problems[base].module: wanted[base] for base in bases}
    return replace(opening, reference=lent, borrowed=borrowed)


def failed_to_import(verdicts: list[Verdict]) -> bool:
    faults = (fault for verdict in verdicts for fault in verdict.trial.faults)
    return any(fault.failure.importing or fault.doing.endswith(".py") for fault in faults)


def better(first: list[Verdict], second: list[Verdict]) -> list[Verdict]:
    """On a tie, the first run's results with the second's values, which name a mistake better."""
    our_fault = any(verdict.result.outcome == "error" for verdict in second)
    if our_fault or score_of(second) > score_of(first):
        return [_silenced(verdict) for verdict in second]
    same = [one.result.outcome for one in first] == [other.result.outcome for other in second]
    if same and all(verdict.result.fault in (None, "wrong") for verdict in second):
        return [Verdict(one.result, other.trial) for one, other in zip(first, second, strict=True)]
    return first


def _silenced(verdict: Verdict) -> Verdict:
    """The reference was within reach, so nothing that the code produced there comes out."""
    result = verdict.result
    detail = result.detail if result.outcome == "error" else ""
    advice = tuple(verdict.trial.advice)
    quiet = replace(result, file="", line=0, code="", output="", figures=(), plots=())
    return Verdict(replace(quiet, detail=detail, advice=advice), verdict.trial)
