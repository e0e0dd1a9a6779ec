"""Runs real checks on one edit after another, in a single child, and counts the work.

A try costs a tenth of an ordinary run. Tries can affect each other, so what they find is only a
suggestion, which `locate` confirms.
"""

import io
import math
import time
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from grader.checks.difference import IS_READ
from grader.checks.evidence import Observation
from grader.grading.suite import Job, Suite
from grader.grading.where.source import Edit, Source
from grader.sandbox.child.tracer import digest
from grader.sandbox.host.children import Child
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import StudentProcess
from grader.sandbox.host.program import compile_module
from grader.sandbox.messages import Module, Place, Retry, Trace
from grader.source.imports import module_name
from grader.source.parsing import UNPARSABLE

# A try counts as one, and as more if it is long. None of this is read from a clock.
PER_REQUEST, PER_STEP, PER_PROBE, PER_SCRIPT, PER_DEATH = 0.1, 0.001, 0.1, 3, 100
MAX_SECONDS = 20  # Of CPU, for code whose time goes where no step is counted, as into BLAS.

Edits = tuple[Edit, ...]
Probes = dict[Place, list[str]]


@dataclass(frozen=True)
class CheckRun:
    """How one check went. Its lines are those of the file as it was handed in."""

    passed: bool
    answered: int  # Requests, before it stopped.
    agreed: int  # Comparisons within their tolerance.
    error: float  # Of the first that was not, in tolerances.
    wrong: str | None  # The digest of the first wrong value. None if it failed for another cause.
    crash: Place | None
    trace: Trace


class RetriedProcess(StudentProcess):
    retry = b""
    work = seconds_used = 0.0

    def begin_try(self, retry: Retry) -> None:
        self.retry = msgspec.msgpack.encode(retry)
        self.modules.clear()
        self.unimportable.clear()
        self.must_repeat = False
        if self.child:
            with suppress(StudentError):  # The last try broke it. The next request starts another.
                self._send_retry()

    def _start(self) -> Child:
        child = super()._start()
        self._send_retry()
        return child

    def _send_retry(self) -> None:
        steps = self.request("", "retry", self.retry)
        self.share_afresh()
        self.work += PER_STEP * max(0, steps) if type(steps) is int else 0

    def request(self, doing: str, operation: str, *values: object) -> Any:
        self.work += PER_SCRIPT if operation == "record" else PER_REQUEST
        try:
            return super().request(doing, operation, *values)
        finally:
            self.seconds_used += self.child.watch.spent if self.child else 0


class Tries:
    def __init__(self, suite: Suite, job: Job, stubs: Mapping[str, bytes]) -> None:
        self.suite, self.stubs = suite, stubs
        self.sources: dict[str, Source] = {}  # Of the files that are not as they were handed out.
        for file, text in job.program.files.items():
            if file.endswith(".py") and text != stubs.get(file):
                with suppress(*UNPARSABLE):
                    self.sources[file] = Source(file, text, stubs.get(file, b""))
        self.process = suite.begin(job, RetriedProcess)
        suite.begin_problem(job.problem)
        self.count, self.started = 0.0, time.process_time()
        self.was_read = IS_READ.set(False)

    def close(self) -> None:
        IS_READ.reset(self.was_read)
        self.process.end()

    @property
    def spent(self) -> float:
        if self.process.seconds_used + time.process_time() - self.started > MAX_SECONDS:
            return math.inf
        return self.count + self.process.work + PER_DEATH * len(self.process.deaths)

    def run(
        self,
        check: str,
        edits: Edits,
        max_steps: int,
        detailed: bool = False,
        probes: Probes | None = None,
    ) -> CheckRun | None:
        """None if the edited code cannot be read."""
        files = sorted({edit.file for edit in edits})
        origins: dict[Place, Place] = {}
        modules = {module_name(file): self._module(file, edits, origins) for file in files}
        if any(module.syntax_error for module in modules.values()):
            self.count += 0.1
            return None
        self.count += 1 + PER_PROBE * sum(map(len, (probes or {}).values()))
        process, item = self.process, self.suite.items[check]
        process.begin_try(Retry(modules, max_steps, detailed, list((probes or {}).items())))
        with redirect_stdout(io.StringIO()):
            seen = self.suite.run_one(item, item.session)  # Only the session's fixtures are kept.
        passed = all(report.passed for report, _ in self.suite.phases)
        errors = [error for _, error in self.suite.phases if isinstance(error, StudentError)]
        frames = [place for error in errors for place in error.failure.frames]
        is_off = any(
            type(error) is AssertionError or str(error).startswith("Wrong result")
            for _, error in self.suite.phases
        )
        trace = self._trace() if detailed else Trace()
        return CheckRun(
            passed=passed and not process.used_forbidden,
            answered=len(seen.forms),
            agreed=sum(margin <= 1 for margin in seen.margins),
            error=next((margin for margin in seen.margins if margin > 1), math.inf),
            wrong=_digest_of(seen.observations[0]) if seen.observations else "" if is_off else None,
            crash=origins.get(frames[-1], frames[-1]) if frames else None,
            trace=replace(trace, lines=[(origins.get(at, at), n) for at, n in trace.lines]),
        )

    def calls(self, edit: Edit, run: CheckRun) -> int:
        """The number of a check's calls that reach the edited statement."""
        statements, reached = self.sources[edit.file].statements, dict(run.trace.lines)
        lines = [line for s in statements if edit.line in s.lines for line in s.lines]
        return max(reached.get((edit.file, line), 0) for line in [edit.line, *lines])

    def _trace(self) -> Trace:
        with suppress(StudentError, msgspec.DecodeError, TypeError):
            if self.process.child:
                return msgspec.msgpack.decode(self.process.request("", "trace"), type=Trace)
        return Trace()

    def _module(self, file: str, edits: Edits, origins: dict[Place, Place]) -> Module:
        """Only the top-level statements that differ are compiled again.

        The lines of one that has grown or shrunk are numbered on from the end of the file.
        """
        source, program = self.sources[file], self.process.program
        module, free = program.modules[module_name(file)], len(source.lines)
        stub = self.stubs.get(file, b"") if program.watched else None
        for lines in source.tops(edits):
            text, came_from = source.part(lines, edits)
            above = lines.start - 1
            if came_from != list(lines):
                above, free = free, free + len(came_from)
                origins |= {(file, above + n): (file, old) for n, old in enumerate(came_from, 1)}
            new = compile_module(b"\n" * above + text, file, "", stub)
            if new.syntax_error:
                return new
            steps = [replace(step, line=lines.start) for step in new.steps]
            steps += [step for step in module.steps if step.line not in lines]
            module = replace(module, steps=sorted(steps, key=lambda step: step.line))
        return module


def _digest_of(seen: Observation) -> str:
    """A digest ignores order, so the right value may share it. Then it points to no function."""
    wrong = digest(seen.value)
    return "" if wrong == digest(seen.right) else wrong
