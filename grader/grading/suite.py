"""A folder of checks in a real pytest session, driven through pytest's public hooks."""

import inspect
import io
import math
import os
import sys
import time
from collections.abc import Callable, Generator
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeVar

import pytest

from grader.checks import evidence, leeway
from grader.checks.fixtures import Fixtures, forbidden_in, problem_of
from grader.grading.explain import locate
from grader.grading.verdict import Check, Forms, Judge, Verdict, reweighed
from grader.model.course import Course
from grader.model.decisions import load_decisions
from grader.model.errors import GraderError
from grader.sandbox import seeds
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Skipped, StudentProcess
from grader.sandbox.host.zygotes import Zygotes
from grader.sandbox.messages import Program

T = TypeVar("T")
P = TypeVar("P", bound=StudentProcess)

# Of the mark `points`.
FLAGS = ("plumbing", "extra", "probe", "drafted", "confirmed", "disputed", "visible")
ID = pytest.StashKey[str]()
UNUSED_PLUGINS = (
    "terminal debugging legacypath pastebin junitxml doctest cacheprovider setuponly setupplan "
    "stepwise unraisableexception threadexception faulthandler"
)
OPTIONS = (
    *(f"-pno:{name}" for name in UNUSED_PLUGINS.split()),
    *("--disable-plugin-autoload", "--assert=plain", "--import-mode=importlib"),
    *("-c", os.devnull, "--rootdir=.", "--confcutdir=."),
    *("-Wignore", "-Werror::pytest.PytestReturnNotNoneWarning"),
)


@dataclass(frozen=True)
class Job:
    """Checks to run on one program, a problem after another, in one child and one fork."""

    program: Program
    zygote: int
    checks: list[str]  # By id.
    right_forms: Forms | None = None
    stop: Literal["never", "timeout", "failure"] = "never"
    skipped: Skipped = field(default_factory=dict)
    learnt: dict[str, Skipped] = field(default_factory=dict)
    time_share: float = 1
    turn_seconds: float = math.inf  # After these, no further problem is begun.
    listen: bool = False
    compute_public_answers: bool = False
    instead: Callable[["Suite", "Job"], Any] | None = None  # Runs the checks in its own way.
    problem: str = ""  # The one that `instead` is for.


@dataclass
class Outcome:
    """Of one problem's checks."""

    verdicts: list[Verdict] = field(default_factory=list)
    unfinished: bool = False  # The rest need a new process, with their fixtures made again.
    heard: list[Any] = field(default_factory=list)
    slowest: float = 0
    timed_out: bool = False  # A call did, even if its check caught that.
    skipped: Skipped = field(default_factory=dict)  # The statements that were left out.
    was_first: bool = False  # No other problem has left anything behind for it.


@dataclass
class Progress:
    """How far a job came."""

    outcomes: dict[str, Outcome]
    skipped: Skipped
    learnt: dict[str, Skipped]


@dataclass(frozen=True)
class CheckFolder:
    course: Course
    hidden: bool
    zygotes: Zygotes
    temporary: Path  # Computed answers are kept there too.
    debug: bool

    @property
    def path(self) -> Path:
        return (self.course.solutions if self.hidden else self.course.assignment) / "checks"

    def file(self, problem: str) -> Path:
        return self.path / f"test_{problem}.py"

    def start_pytest(self, then: Callable[["Suite"], T]) -> T:
        """Calls `then` in the place of its run loop, with every problem's file collected."""
        suite, root = Suite(self, then), self.course.root
        options = [*OPTIONS, f"--basetemp={self.temporary / 'temporary'}", "--capture=no"]
        before = Path.cwd(), set(sys.modules), sys.dont_write_bytecode
        for name in "PYTEST_ADDOPTS", "PYTEST_PLUGINS":
            os.environ.pop(name, None)
        sys.dont_write_bytecode = True  # A cached file is trusted for the second of its last edit.
        os.chdir(root)  # pytest takes a "[" in an argument for the start of a parameter.
        seeds.seed()
        try:
            with redirect_stderr(complaints := io.StringIO()):
                pytest.main([*options, self.path.relative_to(root).as_posix()], [suite])
        finally:
            os.chdir(before[0])
            sys.dont_write_bytecode = before[2]
            for name in sys.modules.keys() - before[1]:
                file = Path(getattr(sys.modules[name], "__file__", None) or "")
                if name == "conftest" or file.parent.parent.parent == root:
                    del sys.modules[name]
        if isinstance(suite.returned, BaseException):
            raise suite.returned
        if not suite.returned:
            raise GraderError(f"{self.path}: {complaints.getvalue()}")
        result: T = suite.returned[0]
        return result


class Suite:
    """The pytest plugin."""

    process: StudentProcess
    job: Job
    session: pytest.Session

    def __init__(self, folder: CheckFolder, then: Callable[["Suite"], Any]) -> None:
        self.folder, self.course, self.hidden = folder, folder.course, folder.hidden
        self.then, self.data = then, folder.path.with_name("data")
        self.fixtures = Fixtures(self.course, lambda path: self.process, folder.temporary)
        StudentProcess.temporary = folder.temporary / "temporary"
        self.decisions = load_decisions(self.course) if self.hidden else ()
        self.checks: dict[str, Check] = {}
        self.items: dict[str, pytest.Function] = {}
        self.errors: dict[Path, str] = {}  # By the file or folder that could not be collected.
        self.is_behind = False  # Another problem has run in this child.
        self.returned: list[Any] | BaseException = []
        self.phases: list[tuple[pytest.TestReport, BaseException | None]] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self.fixtures, "grader")

    def pytest_exception_interact(self, node: pytest.Collector, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            self.errors[node.path] = locate(error.__cause__ or error, self.course, node.path)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            seeds.seed()  # What one file draws must not move the numbers of the next.

    def pytest_collection(self, session: pytest.Session) -> bool:
        # All at once, or a fixture of `conftest.py` would reach only the first file.
        files = filter(Path.is_file, map(self.folder.file, self.course.coding))
        names = [file.relative_to(self.course.root).as_posix() for file in files]
        try:
            items = session.perform_collect(names)
        except pytest.UsageError as error:
            self.errors.setdefault(self.folder.path, f"{self.folder.path}: {error}")
            return True
        for item in items:
            assert isinstance(item, pytest.Function)
            try:
                self._add(item)
            except GraderError as error:
                self.errors.setdefault(item.path, str(error))
        for _, own in groupby([*self.checks.values()], lambda check: check.id.partition("::")[0]):
            self.checks |= {check.id: check for check in reweighed([*own], self.decisions)}
        return True

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.session = session
        try:
            self.returned = [self.then(self)]
        except BaseException as error:  # pytest would only print it.
            self.returned = error
        return True

    def answer(self, job: Job | None) -> Any:
        """With no job: each problem's checks, or why they cannot be loaded."""
        if job:
            return job.instead(self, job) if job.instead else self.run(job)
        listed: dict[str, list[Check] | str] = {}
        for problem in self.course.coding:
            file = self.folder.file(problem)
            errors = [error for path, error in self.errors.items() if file.is_relative_to(path)]
            checks = [self.checks[name] for name, item in self.items.items() if item.path == file]
            listed[problem] = errors[0] if errors else checks
        return listed

    def _add(self, item: pytest.Function) -> None:
        place = f"{item.path}:{(item.location[1] or 0) + 1}"
        marker = item.get_closest_marker("points") if self.hidden else None
        worth = marker.args[0] if marker and marker.args else None if self.hidden else 0
        if worth is None and item.get_closest_marker("skip"):
            return
        if not isinstance(worth, int | float) or not 0 <= worth < math.inf:
            raise GraderError(f"{place}: {item.name} needs `@pytest.mark.points(n)`, with n >= 0.")
        if not self.hidden and "reference" in item.fixturenames:
            raise GraderError(f"{place}: students do not have `reference`. Use `answers`.")
        name = item.nodeid.partition("::")[2].partition("[")[0]
        name = f"{problem_of(item.path)}::{name}"
        title = (inspect.getdoc(item.function) or "").partition("\n")[0]
        title = title or item.originalname.removeprefix("test_").replace("_", " ").capitalize()
        if hasattr(item, "callspec"):  # Numbered, since parameters may be hidden data.
            case = 1 + sum(other.startswith(f"{name}[") for other in self.items)
            name, title = f"{name}[{case}]", f"{title} (case {case})"
        flags = {flag: bool(marker and marker.kwargs.get(flag)) for flag in FLAGS}
        if flags["probe"] and worth:
            raise GraderError(f"{place}: {item.name} is a probe, so it needs `points(0)`.")
        draws = "plot" in item.fixturenames
        self.items[name], item.stash[ID] = item, name
        self.checks[name] = Check(
            name, title, worth, place, draws=draws, forbid=forbidden_in(item), **flags
        )

    def begin(self, job: Job, kind: type[P]) -> P:
        """Makes the process that the checks will talk to."""
        self.job = job
        zygote = self.folder.zygotes.all[job.zygote]
        self.process = process = kind(zygote, job.program, self.data, evidence.current)
        process.skipped, process.learnt = job.skipped, job.learnt
        process.terminal = (_read_line, _write) if self.folder.debug else None
        self.fixtures.time_share = math.inf if self.folder.debug else job.time_share
        self.fixtures.compute_public_answers = job.compute_public_answers
        return process

    def begin_problem(self, problem: str) -> None:
        forms = self.job.right_forms or ()
        usual = {asked for check, asked, _ in forms if check.startswith(f"{problem}::")}
        self.process.usual = usual or None
        self.process.begin_problem(problem)

    def run(self, job: Job) -> Progress:
        process, started = self.begin(job, StudentProcess), time.monotonic()
        outcomes: dict[str, Outcome] = {}
        following = dict(zip(job.checks, [*map(self.items.get, job.checks[1:]), None], strict=True))
        terminal = sys.stdout
        try:
            for problem, names in groupby(job.checks, lambda name: name.partition("::")[0]):
                self.is_behind = bool(outcomes)
                outcome = self._run_problem(problem, {name: following[name] for name in names})
                if self.is_behind and (outcome.unfinished or outcome.timed_out):
                    break  # It starts again in a new child, so an endless loop is not run twice.
                outcomes[problem] = outcome
                if self.session.shouldstop or time.monotonic() - started > job.turn_seconds:
                    break
                if process.has_changed_the_checks():  # A later right value might come from it.
                    break
        finally:
            sys.stdout = terminal
            process.end()
        verdicts = [verdict for outcome in outcomes.values() for verdict in outcome.verdicts]
        if any(verdict.result.outcome == "error" for verdict in verdicts):
            process.zygote.new_child().end()  # Raises if the sandbox itself is what broke.
        return Progress(outcomes, process.skipped, process.learnt)

    def _run_problem(self, problem: str, following: dict[str, pytest.Function | None]) -> Outcome:
        """`following` has each of its checks, with the one that runs after it."""
        process, outcome = self.process, Outcome()
        process.heard = outcome.heard if self.job.listen else None
        deaths = len(process.deaths)
        self.begin_problem(problem)
        judge = Judge(self.course, process, self.job.right_forms, self.hidden)
        for name, after in following.items():
            sys.stdout = sys.stdout if self.folder.debug else io.StringIO()
            seen = self.run_one(self.items[name], after)
            outcome.unfinished = process.must_repeat
            if not process.must_repeat:
                outcome.verdicts.append(judge.verdict(self.checks[name], seen, self.phases))
            if self.session.shouldstop:
                break
        outcome.slowest = process.slowest
        outcome.timed_out = any(map(_is_timeout, process.deaths[deaths:]))
        return outcome

    def run_one(self, item: pytest.Function, following: Any) -> evidence.Evidence:
        self.phases = []
        with (
            evidence.collecting() as own,
            leeway.running(self.course, item.stash[ID], self.decisions),
        ):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        whole = evidence.Evidence()
        for name in item.fixturenames:  # A fixture counts for every check that uses it.
            whole.extend(self.fixtures.evidence.get(name) or evidence.Evidence())
        whole.extend(own)
        return whole

    @pytest.hookimpl(specname="pytest_runtest_makereport", tryfirst=True)
    def pytest_brief_report(self, item: pytest.Item, call: Any) -> pytest.TestReport | None:
        """pytest's own account of a failure costs more than most checks do."""
        if not call.excinfo or isinstance(call.excinfo.value, pytest.skip.Exception):
            return None
        return pytest.TestReport(item.nodeid, item.location, {}, "failed", None, call.when)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: Any
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        self.phases.append((report, error))
        is_timeout = _is_timeout(error)
        costs = report.failed and any(mark.args[0] for mark in item.iter_markers("points"))
        stops = {"never": False, "timeout": is_timeout, "failure": costs}[self.job.stop]
        if stops or self.process.must_repeat or (is_timeout and self.is_behind):
            item.session.shouldstop = "grader"  # So that all of its fixtures are torn down.
        return report


def _is_timeout(error: BaseException | None) -> bool:
    return isinstance(error, StudentError) and error.kind == "timeout"


def _read_line() -> str:
    line = sys.stdin.readline()
    if not line or line.strip() in ("q", "quit", "exit"):
        raise KeyboardInterrupt
    return line


def _write(text: str) -> None:
    print(text, end="", flush=True)
