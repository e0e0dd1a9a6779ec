"""Runs the search for one problem, confirms what it finds, and makes the records."""

import difflib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from grader.checks.programs import own_programs
from grader.grading.baseline import Baseline
from grader.grading.explain import place_of
from grader.grading.follow_through import lending
from grader.grading.runner import Code
from grader.grading.verdict import Check
from grader.grading.where.ranking import TOKEN
from grader.grading.where.search import (
    MAX_TRACED,
    Finding,
    Task,
    count_calls,
    search,
    trace_reference,
)
from grader.grading.where.source import Edit, Source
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

    def search_afresh() -> bytes:
        found = _Locator(baseline, name, code, result).with_lines(failed)
        return msgpack.encode((found.where, found.function, found.repair))

    # What the checks saw is in the key too, since they may share state with another problem's.
    key = fingerprint(baseline.keys.search(name), sorted(code.files.items()), result)
    try:
        kept = baseline.cached(key, search_afresh, bool)
    except ZygoteLostError:
        raise
    except (GraderError, OSError):  # An edit broke a check. That must not hold up a grade.
        return result
    where, function, repair = msgpack.decode(
        kept, type=tuple[tuple[WrongLine, ...], str, Repair | None]
    )
    return replace(result, where=where, function=function, repair=repair)


class _Locator:
    def __init__(self, baseline: Baseline, name: str, code: Code, result: ProblemResult) -> None:
        self.baseline, self.name, self.code, self.result = baseline, name, code, result
        self.runner, self.course = baseline.runner, baseline.course
        self.reference = baseline.reference_run(name)
        self.right = Code(self.runner.stubs | baseline.reference)
        self.passed = [check.id for check in result.checks if check.outcome == "passed"]

    def with_lines(self, failed: dict[str, Fault]) -> ProblemResult:
        baseline, stubs, files = self.baseline, self.runner.stubs, self.code.files
        traced = list(failed)[:MAX_TRACED]
        for check in (check for check in traced if check not in baseline.readings):
            # Each in a process of its own, so that it does not matter who needed it first.
            baseline.readings[check] = self._in_fork(trace_reference, self.right, [check])
        right = {check: baseline.readings[check] for check in traced}
        task = Task(
            self.course.problems[self.name].file, failed, self.passed, right, baseline.reference
        )
        found: Finding = self._in_fork(partial(search, task, stubs), self.code, [])
        sources = {edit.file: Source(edit.file, files[edit.file]) for edit in found.edits}
        mended = {file: source.edited(found.edits) for file, source in sorted(sources.items())}
        edited = Code(files | mended, skips="always")
        if not (mended and self._has_evidence(found) and self._holds(edited, found)):
            return replace(self.result, function=found.function)
        kinds = {(edit.file, edit.line): edit.kind for edit in sorted(found.edits)}
        lines = tuple(
            WrongLine(kind=kind, **place_of([place], files, self.course)._asdict())
            for place, kind in kinds.items()
        )
        diff = "".join(_diff(file, files[file], text) for file, text in mended.items())
        key = fingerprint(self.name, sorted(_shape(e, sources[e.file]) for e in found.edits))
        return replace(self.result, where=lines, repair=Repair(diff=diff, key=key[:12]))

    def _program(self, code: Code, checks: list[Check]) -> Program:
        """The reference stands in for earlier problems only where that has been seen to help.

        Elsewhere an edit might merely fit this problem to the reference's private conventions.
        """
        program, bases = self.runner.program(self.name, code, checks), self.result.follow_through
        is_lent = bases and code is not self.right
        return lending(program, self.course, self.name, list(bases)) if is_lent else program

    def _in_fork(
        self, work: Callable[..., Any], code: Code, checks: list[str], hidden: bool = True
    ) -> Any:
        program = self._program(code, self.reference.checks)
        own = own_programs(program, self.course, self.name, self.runner.stubs, alone_skips=True)
        program = [each for each in own if not each.doubt][-1]
        options = {
            "instead": work,
            "right_forms": self.reference.forms if hidden else None,
            "time_share": min(1, SECONDS / self.course.limits.cpu_seconds),
        }
        return self.runner.run_instead(self.name, hidden, checks, code, program, **options)

    def _has_evidence(self, found: Finding) -> bool:
        """An edit that is right only in the call that it was found by may be right by chance."""
        if min(found.calls) > 1:
            return True
        if not (public := [check.id for check in self.runner.checks(self.name, hidden=False)]):
            return False
        count = partial(count_calls, found.edits, self.runner.stubs)
        more = self._in_fork(count, self.code, public, hidden=False)
        return all(one + other > 1 for one, other in zip(found.calls, more, strict=True))

    def _holds(self, mended: Code, found: Finding) -> bool:
        """Grades the edited files as a submission is graded, by hidden and public checks."""
        runner, name, wanted = self.runner, self.name, {*found.mended, *self.passed}
        checks = [check for check in self.reference.checks if check.id in wanted]
        options: dict[str, Any] = {"right_forms": self.reference.forms, "stop": "failure"}
        run = runner.run(name, True, checks, mended, self._program(mended, checks), **options)
        if sum(verdict.passed for verdict in run.verdicts) < len(checks):
            return False
        # While a hidden check that carries points still fails, a public one may go on failing too.
        is_whole = all(check.id in wanted for check in self.reference.checks if check.max)
        excused = {c.id for c in self.result.public if c.outcome != "passed" and not is_whole}
        public = runner.checks(name, hidden=False)
        run = runner.run(name, False, public, mended, self._program(mended, public), stop="timeout")
        return all(v.passed or v.skipped or v.result.id in excused for v in run.verdicts)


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
