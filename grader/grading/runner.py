"""Runs one problem's public or hidden checks on some code."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from grader.checks.programs import programs, reference_program
from grader.grading.explain import explain_stopped
from grader.grading.forks import CheckProcesses
from grader.grading.suite import CheckFolder, Job, Outcome
from grader.grading.verdict import Check, Verdict, score_of
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox.child import forbidden
from grader.sandbox.child.libraries import preload
from grader.sandbox.host.process import Skipped
from grader.sandbox.host.program import make_program
from grader.sandbox.host.zygotes import Zygotes, imported_by
from grader.sandbox.messages import Place, Program
from grader.sandbox.python import can_fork


@dataclass(frozen=True)
class Code:
    """A submission's files, laid over the course's current ones."""

    files: dict[str, bytes]
    # The top-level statements that hang, so that each problem need not find them again.
    learnt: dict[str, Skipped] = field(default_factory=dict)
    # The same, in a notebook's later readings.
    learnt_later: dict[str, Skipped] = field(default_factory=dict)


class OutOfTimeError(Exception):
    """A run in a hurry came to its shorter limit, so what it found may not be the answer."""


class Runner(ExitStack):
    hurry: float | None = None  # Seconds for a call, in place of the course's limit.

    def __init__(self, course: Course, zygotes: Zygotes, hidden: bool, debug: bool) -> None:
        super().__init__()
        self.course, self.zygotes = course, zygotes
        self.stubs = course.stubs()
        temporary = tempfile.TemporaryDirectory(prefix="grader-", ignore_cleanup_errors=True)
        self.folder = Path(self.enter_context(temporary)).resolve()
        self.sides = {
            side: CheckProcesses(CheckFolder(course, side, zygotes, self.folder, debug))
            for side in {False, hidden}
        }
        self.listed: dict[Path, list[Check]] = {}
        files: set[Path] = set()
        for side in self.sides.values():
            self.callback(side.close)
            files.update(side.folder.path.glob("*.py"))
        for path in sorted(files):
            problem = path.stem.removeprefix("test_")
            if path.stem != problem and problem not in course.coding:
                raise GraderError(f"{path}:1: course.toml has no problem {problem} with a file.")
        sources = [path.read_bytes() for path in files]
        if hidden:
            sources += course.reference().values()
            sources += [path.read_bytes() for path in course.solutions.glob("answers.py")]
            reference_program(course)
        preload(imported_by(sources, course.packages), str(self.folder))  # So that no fork has to.
        if hidden and can_fork():
            from grader.sandbox.kernel import use_huge_pages

            use_huge_pages()

    def _file(self, problem: str, hidden: bool) -> Path:
        return self.sides[hidden].folder.path / f"test_{problem}.py"

    def checks(self, problem: str, hidden: bool) -> list[Check]:
        file = self._file(problem, hidden)
        if file not in self.listed:
            self.listed[file] = self.sides[hidden].ask(file, None) if file.is_file() else []
        if hidden and not self.listed[file] and self.course.problems[problem].by_hand != "code":
            trouble = ":1: there is no check here." if file.is_file() else " is missing."
            raise GraderError(f"{file}{trouble} {problem} needs a hidden check.")
        return self.listed[file]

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
        waiting, patient = programs(program, self.course, problem, self.stubs), list[Program]()
        other = next(waiting)
        best = run = self._run(problem, hidden, checks, other, code.learnt, options)
        stopped: list[Place] = []
        while not _is_perfect(best):
            if places := sorted(run.skipped.keys() & other.spare):
                # They may matter in a way that no text shows, so at last they get their full time.
                patient.append(structs.replace(other, spare=frozenset()))
                stopped += places
            elif not other.spare:
                stopped = [place for place in stopped if place in run.skipped]
            if not (following := next(waiting, None) or (patient and patient.pop(0))):
                break
            other, stop = following, {"stop": "timeout"} if options.get("stop") != "failure" else {}
            run = self._run(problem, hidden, checks, other, code.learnt_later, options | stop)
            if len(run.verdicts) == len(checks) and _merit(run) > _merit(best):
                best = run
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
        whole, file = Outcome(), self._file(problem, hidden)
        waiting = [check.id for check in checks]
        share = self.hurry / self.course.limits.cpu_seconds if self.hurry else 1
        options = options | {"time_share": share} if share < 1 else options
        while waiting:
            zygote = self.zygotes.ready_for(program.files)
            job = Job(program, zygote, waiting, skipped=whole.skipped, learnt=learnt, **options)
            part = self.sides[hidden].ask(file, job)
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
        zygote = self.zygotes.ready_for(program.files)
        job = Job(program, zygote, checks, learnt=code.learnt, **options)
        return self.sides[hidden].ask(self._file(problem, hidden), job).found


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
