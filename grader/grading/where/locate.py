"""Runs the search for one problem, confirms what it finds, and makes the records."""

import difflib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from grader.checks.programs import programs
from grader.grading.baseline import Baseline
from grader.grading.explain import place_of
from grader.grading.follow_through import lending
from grader.grading.runner import Code
from grader.grading.verdict import Check
from grader.grading.where.ranking import TOKEN
from grader.grading.where.search import (
    MAX_SURVEYED,
    Finding,
    Task,
    count_calls,
    read_reference,
    search,
)
from grader.grading.where.source import Edit, Source
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import Fault, ProblemResult, Repair, WrongLine
from grader.sandbox.host.children import ZygoteLostError
from grader.sandbox.messages import Program

# The other faults have their line already, or have no cause that a small edit could mend.
MENDABLE = ("wrong", "exception", "timeout")
SECONDS = 1  # For one call of a try. It only stops what a count of steps cannot.


def locate(baseline: Baseline, name: str, code: Code, result: ProblemResult) -> ProblemResult:
    """`result`, with what the search finds. Work that lost no points is not searched."""
    lost = [check for check in result.checks if check.outcome == "failed" and check.max]
    failed = {check.id: check.fault for check in lost if check.fault and check.fault in MENDABLE}
    if not failed:
        return result
    try:
        return _with_lines(baseline, name, code, failed, result)
    except ZygoteLostError:
        raise
    except (GraderError, OSError):  # An edit broke a check. That must not hold up a grade.
        return result


def _with_lines(
    baseline: Baseline, name: str, code: Code, failed: dict[str, Fault], result: ProblemResult
) -> ProblemResult:
    runner, reference = baseline.runner, baseline.reference
    # The reference stands in only where that has been seen to help. Elsewhere an edit might
    # merely fit this problem to the reference's private conventions.
    bases = list(result.follow_through)
    surveyed = list(failed)[:MAX_SURVEYED]
    for check in (check for check in surveyed if check not in baseline.readings):
        # Each in a process of its own, so that it does not matter who needed it first.
        right = Code(runner.stubs | reference)
        baseline.readings[check] = _in_fork(baseline, name, right, [], [check], read_reference)
    task = Task(
        runner.course.problems[name].file,
        failed,
        [check.id for check in result.checks if check.outcome == "passed"],
        {check: baseline.readings[check] for check in surveyed},
        reference,
        runner.stubs,
    )
    found: Finding = _in_fork(baseline, name, code, bases, [], partial(search, task))
    sources = {edit.file: Source(edit.file, code.files[edit.file], b"") for edit in found.edits}
    mended = {file: source.edited(found.edits) for file, source in sources.items()}
    if not (
        mended
        and _has_evidence(baseline, name, code, bases, found)
        and _confirm(baseline, name, Code(code.files | mended), bases, found, result)
    ):
        return replace(result, function=found.function)
    lines = {
        (edit.file, edit.line): _line(edit, code, runner.course) for edit in sorted(found.edits)
    }
    diff = "".join(_diff(file, code.files[file], mended[file]) for file in sorted(mended))
    key = fingerprint(name, sorted(_shape(edit, sources[edit.file]) for edit in found.edits))
    return replace(result, where=tuple(lines.values()), repair=Repair(diff=diff, key=key[:12]))


def _program(
    baseline: Baseline, name: str, code: Code, bases: list[str], checks: list[Check]
) -> Program:
    program = baseline.runner.program(name, code, checks)
    return lending(program, baseline.runner.course, name, bases) if bases else program


def _in_fork(
    baseline: Baseline,
    name: str,
    code: Code,
    bases: list[str],
    ids: list[str],
    work: Callable[..., Any],
    hidden: bool = True,
) -> Any:
    reference = baseline.reference_run(name)
    program = _program(baseline, name, code, bases, reference.checks)
    program = next(programs(program, baseline.course, name, baseline.runner.stubs))
    share = min(1, SECONDS / baseline.runner.course.limits.cpu_seconds)
    options = {"right_forms": reference.forms if hidden else None, "time_share": share}
    return baseline.runner.run_instead(name, hidden, ids, code, program, instead=work, **options)


def _has_evidence(
    baseline: Baseline, name: str, code: Code, bases: list[str], found: Finding
) -> bool:
    """An edit that is right in only the one call that it was found by may be right by chance."""
    if min(found.calls) > 1:
        return True
    public = [check.id for check in baseline.runner.checks(name, hidden=False)]
    count = partial(count_calls, found.edits, baseline.runner.stubs)
    return bool(public) and all(
        one + other > 1
        for one, other in zip(
            found.calls, _in_fork(baseline, name, code, bases, public, count, False), strict=True
        )
    )


def _confirm(
    baseline: Baseline,
    name: str,
    mended: Code,
    bases: list[str],
    found: Finding,
    result: ProblemResult,
) -> bool:
    """Grades the edited files as a submission is graded, by hidden and public checks."""
    runner, reference = baseline.runner, baseline.reference_run(name)
    wanted = {*found.mended, *(c.id for c in result.checks if c.outcome == "passed")}
    checks = [check for check in reference.checks if check.id in wanted]
    program = _program(baseline, name, mended, bases, checks)
    options: dict[str, Any] = {"right_forms": reference.forms, "stop": "failure"}
    verdicts = runner.run(name, True, checks, mended, program, **options).verdicts
    if sum(verdict.passed for verdict in verdicts) < len(checks):
        return False
    public = runner.checks(name, hidden=False)
    program = _program(baseline, name, mended, bases, public)
    # While a hidden check that carries points still fails, a public one may go on failing too.
    is_whole = all(check.id in wanted for check in reference.checks if check.max)
    excused = {check.id for check in result.public if check.outcome != "passed" and not is_whole}
    verdicts = runner.run(name, False, public, mended, program, stop="timeout").verdicts
    return all(v.passed or v.skipped or v.result.id in excused for v in verdicts)


def _line(edit: Edit, code: Code, course: Course) -> WrongLine:
    place = place_of([(edit.file, edit.line)], code.files, course)
    return WrongLine(kind=edit.kind, **place._asdict())


def _diff(file: str, old: bytes, new: bytes) -> str:
    before, after = (text.decode().split("\n") for text in (old, new))
    return "\n".join(difflib.unified_diff(before, after, file, file, n=0, lineterm="")) + "\n"


def _shape(edit: Edit, source: Source) -> tuple[str, str, list[str], list[str]]:
    """What an edit does and in which function, with all variables alike."""
    statement = max(
        (s for s in source.statements if s.node.lineno <= edit.line), key=lambda s: s.node.lineno
    )
    variables = {name for name, _ in statement.scope}
    old, new = (
        ["_" if token in variables else token for token in TOKEN.findall(re.sub("[()]", " ", text))]
        for text in (source.source[edit.start : edit.end].decode(), edit.text)
    )
    changes = [c for c in difflib.SequenceMatcher(None, old, new).get_opcodes() if c[0] != "equal"]
    removed = [token for _, start, end, _, _ in changes for token in old[start:end]]
    added = [token for *_, start, end in changes for token in new[start:end]]
    return statement.function, edit.kind, removed, added
