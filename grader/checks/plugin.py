"""Lets plain `pytest` run a course's checks: `from grader.checks.plugin import *` in conftest.py.

Hidden checks run against the reference, and public ones against `assignment/src`.
"""

import tempfile
from functools import cached_property
from pathlib import Path

import pytest

from grader.checks.evidence import current
from grader.checks.fixtures import Fixtures, problem_of
from grader.checks.programs import own_programs
from grader.model.course import Course, load_course
from grader.sandbox.host.process import StudentProcess
from grader.sandbox.host.program import make_program
from grader.sandbox.host.zygotes import Zygotes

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
        course, folder = load_course(file_path.parent), tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        processes = _Processes(course, config)
        config.pluginmanager.register(processes)
        config.pluginmanager.register(Fixtures(course, processes.of, Path(folder.name)), "grader")


class _Processes:
    """One for each file of checks, as in grading."""

    def __init__(self, course: Course, config: pytest.Config) -> None:
        self.course, self.config = course, config
        self.named: Path | None = config.getoption("submission", None)
        self.last: tuple[Path, StudentProcess] | None = None

    @cached_property
    def zygotes(self) -> Zygotes:
        zygotes = Zygotes(self.course, "sandbox" if self.named else "process")
        self.config.add_cleanup(zygotes.close)
        return zygotes

    def of(self, check_file: Path) -> StudentProcess:
        if self.last and self.last[0] == check_file:
            return self.last[1]
        if self.last:
            self.last[1].end()
        course = self.course
        files = course.stubs() | self._work(check_file)
        zygote = self.zygotes.all[self.zygotes.ready_for(files)]
        program = make_program(files, course.packages, course.stubs())
        if (name := problem_of(check_file)) in course.coding:
            program = own_programs(program, course, name, course.stubs())[0]
        process = StudentProcess(zygote, program, check_file.parents[1] / "data", current)
        process.begin_problem(name)
        self.last = check_file, process
        return process

    def _work(self, check_file: Path) -> dict[str, bytes]:
        from grader.submissions import read_submission

        if self.named:
            work = read_submission(self.named.stem, self.named, self.course)
            if work.unreadable:
                pytest.exit(work.unreadable, returncode=2)
            return work.code
        is_hidden = check_file.is_relative_to(self.course.solutions)
        return self.course.reference() if is_hidden else self.course.work_in_place()

    @pytest.fixture(scope="session", autouse=True)
    @staticmethod
    def _share_temporary_files(tmp_path_factory: pytest.TempPathFactory) -> None:
        StudentProcess.temporary = tmp_path_factory.getbasetemp()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        if self.last and (used := self.last[1].used_forbidden):
            pytest.fail(f"The code uses what is forbidden: {used}.", pytrace=False)
