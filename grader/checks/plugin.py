"""Lets plain `pytest` run a course's checks: `from grader.checks.plugin import *` in conftest.py.

Hidden checks run against the reference, and public ones against `assignment/src`.
"""

from pathlib import Path

import pytest

from grader.checks.fixtures import Fixtures
from grader.checks.proxy import Link
from grader.checks.sources import opening_for
from grader.model.course import Course, load_course, read_sources
from grader.model.records import Submission

__all__ = ["pytest_addoption", "pytest_collect_file"]


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.has_plugin("grader-options"):  # Both checks folders may be loaded.
        pluginmanager.register(object(), "grader-options")
        parser.addoption("--submission", type=Path, help="check this work, in the sandbox")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> None:
    config = parent.config
    if not config.pluginmanager.has_plugin("grader"):
        if config.getoption("tbstyle", None) == "auto":
            config.option.tbstyle = "short"  # The message matters, and not the proxy's source.
        config.option.importmode = "importlib"  # The two checks folders share file names.
        course = load_course(file_path.parent)
        links = _Links(course, config)
        config.pluginmanager.register(links)
        config.pluginmanager.register(Fixtures(course, links), "grader")


class _Links:
    def __init__(self, course: Course, config: pytest.Config) -> None:
        self.course = course
        self.config = config
        self.link: Link | None = None

    def pytest_runtest_setup(self) -> None:
        if self.link:
            self.link.reseed = True

    def __call__(self, check_file: Path) -> Link:
        from grader.submissions import read_submission

        course, named = self.course, self.config.getoption("submission", None)
        if self.link is None:
            self.link = Link(course, "sandbox" if named else "process")
            self.config.add_cleanup(self.link.runner.close)
        if named:
            work = read_submission(named.stem, named, course)
        elif check_file.is_relative_to(course.solutions):
            work = Submission(student="reference", files=course.reference())
        else:
            work = Submission(student="you", files=read_sources(course.assignment / "src"))
        if work.unreadable:
            pytest.exit(work.unreadable, returncode=2)
        problem = course.problems[check_file.stem.removeprefix("test_")]
        self.link.begin(opening_for(work, problem, course.stubs(), course.packages))
        return self.link
