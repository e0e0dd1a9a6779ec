"""The pytest plugin that gives checks their fixtures and their marks."""

import builtins
import os
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, ClassVar

import pytest

from grader.checks import evidence
from grader.checks.answers import ComputedAnswers, Reference, StoredAnswers
from grader.model.course import Course
from grader.sandbox import seeds
from grader.sandbox.host.process import NO_PATCHES, Patches, StudentProcess

MARKS = (
    "points(n, plumbing=False, extra=False): what a hidden check is worth",
    "time_limit(seconds): the time for each call into student code",
    "forbid(*names): what the student's own code may not use during this check",
)


class Student:
    """The `student` fixture: each attribute is one of the submission's modules."""

    def __init__(self, process: StudentProcess) -> None:
        self._process = process

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("__"):
            raise AttributeError(name)
        return self._process.module(name)


def forbidden_in(item: pytest.Item) -> tuple[str, ...]:
    return tuple(name for mark in item.iter_markers("forbid") for name in mark.args)


def problem_of(check_file: Path) -> str:
    return check_file.stem.removeprefix("test_")


class Fixtures:
    # The fixtures below find these here. To ask pytest for `request` would slow every check.
    active: ClassVar["Fixtures"]
    file: Path  # That of the check that is running.

    def __init__(
        self, course: Course, process_for: Callable[[Path], StudentProcess], folder: Path
    ) -> None:
        """`process_for` takes a check's file. Computed answers are kept in `folder`."""
        self.course, self.process_for, self.folder = course, process_for, folder
        self.compute_public_answers = False
        self.time_share = 1.0  # Of each time limit.
        self.evidence: dict[str, evidence.Evidence] = {}  # Of each fixture, as it was last set up.

    @property
    def side(self) -> Path:
        return self.course.root / self.file.relative_to(self.course.root).parts[0]

    def pytest_configure(self, config: pytest.Config) -> None:
        for mark in MARKS:
            config.addinivalue_line("markers", mark)
        folders = [self.course.solutions / "checks", self.course.assignment / "checks"]
        # First, or a module in the folder that the command was run from would hide a helper.
        sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Function) -> None:
        Fixtures.active, self.file = self, item.path
        seeds.seed()
        process = self.process_for(item.path)
        process.begin_check()
        limit = item.get_closest_marker("time_limit")
        seconds = limit.args[0] if limit else self.course.limits.cpu_seconds
        process.seconds = seconds * self.time_share
        process.forbid = self.course.problems[problem_of(item.path)].forbid + forbidden_in(item)
        process.patches = _patches_from_now() if "monkeypatch" in item.fixturenames else _none

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        with evidence.collecting() as self.evidence[fixturedef.argname]:
            return (yield)

    # pytest deprecates a fixture that is bound to an instance and outlives one test.
    @pytest.fixture(scope="module")
    @staticmethod
    def student() -> Student:
        return Student(Fixtures.active.process_for(Fixtures.active.file))

    @pytest.fixture(scope="module")
    @staticmethod
    def data() -> Path:
        return Fixtures.active.side / "data"

    @pytest.fixture(scope="module")
    @staticmethod
    def answers() -> object:
        plugin, side = Fixtures.active, Fixtures.active.side
        if side == plugin.course.assignment and not plugin.compute_public_answers:
            return StoredAnswers(plugin.course)
        (plugin.folder / side.name).mkdir(exist_ok=True)
        problem = problem_of(plugin.file)
        return ComputedAnswers(plugin.course, problem, side / "data", plugin.folder / side.name)

    @pytest.fixture(scope="session")
    @staticmethod
    def reference() -> Reference:
        plugin = Fixtures.active
        return Reference(plugin.course, lambda: problem_of(plugin.file), plugin.folder)

    @pytest.fixture(scope="session")
    @staticmethod
    def plot() -> Callable[..., None]:
        return evidence.plot


def _none() -> Patches:
    return NO_PATCHES


def _patches_from_now() -> Callable[[], Patches]:
    """What `monkeypatch` does to this process, student code would see if it ran here."""
    variables, folder, real_input = dict(os.environ), Path.cwd(), input

    def patches() -> Patches:
        changed = dict(os.environ.items() - variables.items())
        changed.pop("PYTEST_CURRENT_TEST", None)
        moved = None if Path.cwd() == folder else str(Path.cwd())
        return changed, moved, None if builtins.input is real_input else builtins.input

    return patches
