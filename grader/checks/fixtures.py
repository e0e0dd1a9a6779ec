"""The pytest plugin that gives checks their fixtures."""

import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, ClassVar

import pytest

from grader.checks import evidence as trial
from grader.checks.answers import ComputedAnswers, Reference, StoredAnswers
from grader.checks.proxy import Link, Student
from grader.model.course import Course


class Fixtures:
    """Those of module scope last for one problem of one submission. pytest itself then refuses a
    session fixture that would carry one student's result over to the next."""

    active: ClassVar["Fixtures"]
    check_file: Path  # Of the check whose fixture is being made.

    def __init__(self, course: Course, link_for: Callable[[Path], Link]) -> None:
        self.course = course
        self.link_for = link_for
        self.hidden_answers = ComputedAnswers(course, course.solutions / "data")
        self.public_answers: object = StoredAnswers(course)
        self.trials: dict[str, trial.Trial] = {}  # Of each fixture, for every check that uses it.

    def is_hidden(self) -> bool:
        return self.check_file.parts[len(self.course.root.parts)] == self.course.solutions.name

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "points(n): what a hidden check is worth")
        config.pluginmanager.register(sys.modules[__name__])  # The fixtures below.
        folders = [self.course.solutions / "checks", self.course.assignment / "checks"]
        sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: Any
    ) -> Generator[None, object, object]:
        Fixtures.active, self.check_file = self, request.node.path
        with trial.new_trial() as self.trials[fixturedef.argname]:
            return (yield)


# These take no `request`: pytest builds one afresh for each check, at more than most checks cost.


@pytest.fixture(scope="module")
def student() -> Student:
    return Student(Fixtures.active.link_for(Fixtures.active.check_file))


@pytest.fixture(scope="module")
def data() -> Path:
    course = Fixtures.active.course
    return (course.solutions if Fixtures.active.is_hidden() else course.assignment) / "data"


@pytest.fixture(scope="module")
def answers() -> object:
    plugin = Fixtures.active
    return plugin.hidden_answers if plugin.is_hidden() else plugin.public_answers


@pytest.fixture(scope="session")
def reference() -> Reference:
    return Reference(Fixtures.active.course)


@pytest.fixture(scope="session")
def plot() -> Callable[..., None]:
    return trial.plot
