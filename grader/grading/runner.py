"""Runs the public or the hidden checks on some code: in one pass, and then alone if they fail."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from msgspec import structs

from grader.checks.programs import own_programs, reference_program, shared_program
from grader.grading.forks import CheckProcesses
from grader.grading.suite import CheckFolder, Job, Outcome, Progress
from grader.grading.verdict import Check, Verdict, score_of
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox.child import forbidden
from grader.sandbox.child.libraries import preload
from grader.sandbox.host.process import Skipped
from grader.sandbox.host.program import make_program
from grader.sandbox.host.zygotes import Zygotes, imported_by
from grader.sandbox.messages import Program
from grader.sandbox.python import can_fork


@dataclass(frozen=True)
class Code:
    """A submission's files, laid over the course's current ones."""

    files: dict[str, bytes]
    # The top-level statements that hang, so that each problem need not find them again.
    learnt: dict[str, Skipped] = field(default_factory=dict)
    # When a notebook's spare cells are left out. Where points are at stake, a run alone has them.
    skips: Literal["in the pass", "always", "never"] = "in the pass"
    # Kept because a notebook's take long to work out: each problem's own, and "" for the pass.
    programs: dict[str, list[Program]] = field(default_factory=dict, init=False)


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
        self.listed: dict[bool, dict[str, list[Check] | str]] = {}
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

    def checks(self, problem: str, hidden: bool) -> list[Check]:
        return [check for check in self._listed(problem, hidden) if not check.probe]

    def probes(self, problem: str) -> list[Check]:
        return [check for check in self._listed(problem, hidden=True) if check.probe]

    def _listed(self, problem: str, hidden: bool) -> list[Check]:
        file, checks = self.sides[hidden].folder.file(problem), list[Check]()
        if file.is_file():
            if hidden not in self.listed:
                self.listed[hidden] = self.sides[hidden].ask(None)
            if isinstance(listed := self.listed[hidden][problem], str):
                raise GraderError(listed)
            checks = listed
        if hidden and not checks and self.course.problems[problem].by_hand != "code":
            trouble = ":1: there is no check here." if file.is_file() else " is missing."
            raise GraderError(f"{file}{trouble} {problem} needs a hidden check.")
        return checks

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

    def run_all(
        self, wanted: Mapping[str, list[Check]], hidden: bool, code: Code, **options: Any
    ) -> Iterator[tuple[str, Outcome]]:
        """Each problem's outcome in one pass or, where that is no better, when it is run alone."""
        together = self.one_pass(wanted, hidden, code, options)
        for name, checks in wanted.items():
            if not self._shares(name, checks):
                yield name, self.run(name, hidden, checks, code, **options)
                continue
            _, best = next(together)
            if not _is_perfect(best) and not self.was_alone(name, best, code):
                first, *others = self._own(name, code)
                if all(other.doubt for other in others):  # The first is then its run alone.
                    others.insert(0, first)
                best = self._improved(best, others, name, hidden, checks, code, options)
            yield name, best

    def one_pass(
        self, wanted: Mapping[str, list[Check]], hidden: bool, code: Code, options: dict[str, Any]
    ) -> Iterator[tuple[str, Outcome]]:
        """The outcomes of those problems that can share a child."""
        sharing = {name: wanted[name] for name in wanted if self._shares(name, wanted[name])}
        if not sharing:
            return iter(())
        outcomes = self._outcomes(sharing, hidden, self._shared(code), code.learnt, options)
        return zip(sharing, outcomes, strict=True)

    def _shared(self, code: Code) -> Program:
        if "" not in code.programs:
            program = make_program(code.files, self.course.packages)
            skips = code.skips != "never"
            code.programs[""] = [shared_program(program, self.course, self.stubs, skips)]
        return code.programs[""][0]

    def _own(self, name: str, code: Code, program: Program | None = None) -> list[Program]:
        skips = code.skips != "never", code.skips == "always"
        if program:
            return own_programs(program, self.course, name, self.stubs, *skips)
        if name not in code.programs:
            plain = make_program(code.files, self.course.packages)
            code.programs[name] = self._own(name, code, plain)
        return code.programs[name]

    def _shares(self, name: str, checks: list[Check]) -> bool:
        """Not if all that its code calls or draws is watched, since some may have run before."""
        problem = self.course.problems[name]
        is_watched = problem.forbid or problem.by_hand == "plots" or any(c.forbid for c in checks)
        return bool(checks) and not is_watched

    def was_alone(self, name: str, run: Outcome, code: Code) -> bool:
        """Whether it came first in the pass, on the very code that it would get alone."""
        if self.course.master:  # Even alone, its tests come after all the earlier ones.
            return True
        own = self._own(name, code)
        return run.was_first and not own[1:] and own[0].modules == self._shared(code).modules

    def run(
        self,
        problem: str,
        hidden: bool,
        checks: list[Check],
        code: Code,
        program: Program | None = None,
        **options: Any,
    ) -> Outcome:
        """One problem alone. `options` are a Job's, and may stop it before its last check."""
        if not checks:
            return Outcome()
        first, *others = self._own(problem, code, program or self.program(problem, code, checks))
        best = self._run(problem, hidden, checks, first, code.learnt, options)
        return self._improved(best, others, problem, hidden, checks, code, options)

    def _improved(
        self,
        best: Outcome,
        programs: list[Program],
        problem: str,
        hidden: bool,
        checks: list[Check],
        code: Code,
        options: dict[str, Any],
    ) -> Outcome:
        for program in programs:
            if not _is_perfect(best):
                run = self._run(problem, hidden, checks, program, code.learnt, options)
                best = _better(best, run, checks, program)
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
        run = next(self._outcomes({problem: checks}, hidden, program, learnt, options))
        run.verdicts = _with_forbidden(run.verdicts, self.course.problems[problem].forbid)
        return run

    def _outcomes(
        self,
        wanted: Mapping[str, list[Check]],
        hidden: bool,
        program: Program,
        learnt: dict[str, Skipped],
        options: dict[str, Any],
    ) -> Iterator[Outcome]:
        """Each problem's outcome in turn. One job does it all, unless its child is lost."""
        waiting = {problem: [check.id for check in checks] for problem, checks in wanted.items()}
        share = self.hurry / self.course.limits.cpu_seconds if self.hurry else 1
        options = options | {"time_share": share} if share < 1 else options
        skipped: Skipped = {}
        whole = Outcome()
        while waiting:
            checks = [check for ids in waiting.values() for check in ids]
            zygote = self.zygotes.ready_for(program.files)
            job = Job(program, zygote, checks, skipped=skipped, learnt=learnt, **options)
            progress: Progress = self.sides[hidden].ask(job)
            learnt.update(progress.learnt)
            is_first, skipped = not skipped, progress.skipped
            for problem, part in progress.outcomes.items():
                if share < 1 and part.timed_out:
                    raise OutOfTimeError
                if len(waiting[problem]) == len(wanted[problem]):
                    whole.was_first = is_first
                is_first = False
                whole.verdicts += part.verdicts
                whole.heard += part.heard
                whole.slowest = max(whole.slowest, part.slowest)
                del waiting[problem][: len(part.verdicts)]
                if not part.unfinished:
                    del waiting[problem]
                    whole.skipped = skipped
                    yield whole
                    whole = Outcome()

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
        job = Job(program, zygote, checks, learnt=code.learnt, problem=problem, **options)
        return self.sides[hidden].ask(job)


def _better(first: Outcome, alone: Outcome, checks: list[Check], program: Program) -> Outcome:
    """On a tie it is the one alone, which nothing else disturbed."""
    gains = score_of(alone.verdicts) > score_of(first.verdicts)
    if program.doubt and gains:
        return _with(alone, doubt=program.doubt)
    if program.doubt:  # Public checks have no points to gain, but the student should know.
        passes_more = _merit(alone)[:2] > _merit(first)[:2]
        return _with(first, advice=(f"{program.doubt} Keep only one.",)) if passes_more else first
    if len(first.verdicts) < len(checks) or gains:
        return alone
    # A notebook's exception may come only from where its run alone has stopped.
    depth = 3 if program.has_notebook else 2
    return alone if _merit(alone)[:depth] >= _merit(first)[:depth] else first


def _with(run: Outcome, **fields: Any) -> Outcome:
    """With these fields in each check's result."""
    verdicts = [replace(one, result=structs.replace(one.result, **fields)) for one in run.verdicts]
    return replace(run, verdicts=verdicts)


def _is_perfect(run: Outcome) -> bool:
    return all(verdict.passed or verdict.skipped for verdict in run.verdicts)


def _merit(run: Outcome) -> tuple[float, int, int]:
    """Public checks have no points, so the checks that pass count too."""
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
