"""Runs one problem's public or hidden checks on some code."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from grader.checks.programs import programs, reference_program
from grader.grading.explain import explain_stopped
from grader.grading.forks import CheckProcess
from grader.grading.suite import CheckFile, Job, Outcome
from grader.grading.verdict import Check, Verdict, score_of
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox.child import forbidden
from grader.sandbox.child.libraries import preload
from grader.sandbox.host.process import Skipped
from grader.sandbox.host.program import make_program
from grader.sandbox.host.zygotes import Zygotes, imported_by
from grader.sandbox.messages import Place, Program


@dataclass(frozen=True)
class Code:
    """A submission's files, laid over the course's current ones."""

    files: dict[str, bytes]
    # The top-level statements that hang, so that each problem need not find them again.
    learnt: dict[str, Skipped] = field(default_factory=dict)
    learnt_later: dict[str, Skipped] = field(
        default_factory=dict
    )  # In a notebook's later readings.


class OutOfTimeError(Exception):
    """A run in a hurry came to its shorter limit, so what it found may not be the answer."""


class Runner(ExitStack):
    hurry: float | None = None  # Seconds for a call, in place of the course's limit.

    def __init__(self, course: Course, zygotes: Zygotes, debug: bool) -> None:
        super().__init__()
        self.course, self.zygotes, self.debug = course, zygotes, debug
        self.stubs = course.stubs()
        temporary = tempfile.TemporaryDirectory(prefix="grader-", ignore_cleanup_errors=True)
        self.folder = Path(self.enter_context(temporary)).resolve()
        self.processes: dict[Path, CheckProcess] = {}
        files = {path for side in (False, True) for path in self._folder(side).glob("*.py")}
        for path in sorted(files):
            problem = path.stem.removeprefix("test_")
            if path.stem != problem and problem not in course.coding:
                raise GraderError(f"{path}:1: course.toml has no problem {problem} with a file.")
        # Here, so that no fork has to.
        files |= set(course.solutions.glob("answers.py"))
        sources = [*course.reference().values(), *(path.read_bytes() for path in files)]
        preload(imported_by(sources, course.packages), str(self.folder))
        reference_program(course)

    def _folder(self, hidden: bool) -> Path:
        return (self.course.solutions if hidden else self.course.assignment) / "checks"

    def _process(self, problem: str, hidden: bool) -> CheckProcess | None:
        path = self._folder(hidden) / f"test_{problem}.py"
        if path not in self.processes and path.is_file():
            file = CheckFile(self.course, path, self.zygotes, self.folder, self.debug)
            self.processes[path] = CheckProcess(file)
            self.callback(self.processes[path].close)
        return self.processes.get(path)

    def checks(self, problem: str, hidden: bool) -> list[Check]:
        process = self._process(problem, hidden)
        is_read = self.course.problems[problem].by_hand == "code"
        if hidden and not is_read and not (process and process.checks):
            path = self._folder(hidden) / f"test_{problem}.py"
            raise GraderError(f"{path}:1: there is no check here.")
        return process.checks if process else []

    def program(self, problem: str, code: Code, checks: list[Check]) -> Program:
        names = {*self.course.problems[problem].forbid, *(n for c in checks for n in c.forbid)}
        for name in sorted(names - {forbidden.LOOPS}):
            try:
                forbidden.resolve(name)
            except (ImportError, AttributeError, ValueError):
                raise GraderError(
                    f"{problem} forbids {name!r}, and there is no such thing. Give a full name, "
                    'such as "numpy.sort", "list.sort" or "sorted", or the word "loops".'
                ) from None
        program = make_program(code.files, self.course.packages, self.stubs if names else None)
        return structs.replace(program, pictures=self.course.problems[problem].by_hand == "plots")

    def run(
        self,
        problem: str,
        hidden: bool,
        checks: list[Check],
        code: Code,
        program: Program | None = None,
        **options: Any,
    ) -> Outcome:
        """`options` are a Job's. There is a verdict for each check, unless they say to stop."""
        program = program or self.program(problem, code, checks)
        waiting = programs(program, self.course, problem, self.stubs)
        best = self._run(problem, hidden, checks, next(waiting), code.learnt, options)
        stopped: list[Place] = []
        while not _is_perfect(best) and (other := next(waiting, None)):
            stop = {"stop": "timeout"} if options.get("stop") != "failure" else {}
            run = self._run(problem, hidden, checks, other, code.learnt_later, options | stop)
            if len(run.verdicts) == len(checks) and _merit(run) > _merit(best):
                best = run
            stopped += sorted(run.skipped.keys() & other.spare)
        if stopped and not _is_perfect(best):
            advice = tuple(explain_stopped(at, program.files, self.course) for at in stopped[:3])
            best.verdicts = [v if v.passed else _advised(v, advice) for v in best.verdicts]
        return best

    def _run(
        self,
        problem: str,
        hidden: bool,
        checks: list[Check],
        program: Program,
        learnt: dict[str, Skipped],
        options: dict[str, Any],
    ) -> Outcome:
        whole, process = Outcome(), self._process(problem, hidden)
        waiting = [check.id for check in checks]
        share = self.hurry / self.course.limits.cpu_seconds if self.hurry else 1
        options = options | {"time_share": share} if share < 1 else options
        while process and waiting:
            zygote = self.zygotes.ready_for(program.files)
            job = Job(program, zygote, waiting, skipped=whole.skipped, learnt=learnt, **options)
            part = process.run(job)
            if share < 1 and part.timed_out:
                raise OutOfTimeError
            learnt.update(part.learnt)
            whole.verdicts += part.verdicts
            whole.heard += part.heard
            whole.skipped, whole.slowest = part.skipped, max(whole.slowest, part.slowest)
            waiting = waiting[len(part.verdicts) :] if part.unfinished else []
        whole.verdicts = _with_forbidden(whole.verdicts, self.course.problems[problem].forbid)
        return whole

    def run_instead(
        self,
        problem: str,
        hidden: bool,
        checks: list[str],
        code: Code,
        program: Program,
        **options: Any,
    ) -> Any:
        """What the job's `instead` returns, in a fork that has collected the checks."""
        process, zygote = self._process(problem, hidden), self.zygotes.ready_for(program.files)
        assert process
        return process.run(Job(program, zygote, checks, learnt=code.learnt, **options)).found


def _advised(verdict: Verdict, advice: tuple[str, ...]) -> Verdict:
    advice = tuple(dict.fromkeys(verdict.result.advice + advice))
    return replace(verdict, result=structs.replace(verdict.result, advice=advice))


def _is_perfect(run: Outcome) -> bool:
    return all(verdict.passed or verdict.skipped for verdict in run.verdicts)


def _merit(run: Outcome) -> tuple[float, int, int]:
    """Public checks have no points. An exception may come only from what a reading left out."""
    faults = [verdict.result.fault for verdict in run.verdicts]
    passed = sum(verdict.passed for verdict in run.verdicts)
    return score_of(run.verdicts), passed, faults.count("wrong")


def _with_forbidden(verdicts: list[Verdict], forbid: tuple[str, ...]) -> list[Verdict]:
    """What the whole problem forbids fails all of its checks, wherever it was used."""
    guilty = next((v.result for v in verdicts if set(v.forbidden) & set(forbid)), None)
    if guilty is None:
        return verdicts
    shared = ("outcome", "score", "fault", "message", "file", "line", "code", "cell")
    fields = {name: getattr(guilty, name) for name in shared}
    return [
        replace(v, result=structs.replace(v.result, **fields)) if v.passed or v.result.score else v
        for v in verdicts
    ]
