"""Collects a course's checks with pytest once, then runs them for any number of submissions.

Running an item directly skips pytest's reports and tracebacks, which cost more than most checks.
That takes a few private names, so pyproject.toml bounds pytest's version.
"""

import inspect
import linecache
import math
import os
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig

from grader.checks import evidence as trial
from grader.checks.fixtures import Fixtures
from grader.model.course import Course
from grader.model.errors import GraderError

UNUSED_PLUGINS = (
    "terminal debugging unittest capture legacypath pastebin junitxml doctest cacheprovider "
    "setuponly setupplan stepwise unraisableexception threadexception warnings logging "
    "faulthandler subtests"
)


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    points: float
    item: pytest.Function
    place: str  # Its file and line.

    @property
    def plumbing(self) -> bool:
        """It judges nothing that a later problem builds on."""
        marker = self.item.get_closest_marker("points")
        return bool(marker and marker.kwargs.get("plumbing"))

    @property
    def draws(self) -> bool:
        return "plot" in self.item.fixturenames


class Suite:
    def __init__(self, course: Course, fixtures: Fixtures, hidden: bool) -> None:
        self.course = course
        self.fixtures = fixtures
        self.hidden: dict[str, list[Check]] = {problem: [] for problem in course.coding}
        self.public: dict[str, list[Check]] = {problem: [] for problem in course.coding}
        self.errors: list[str] = []
        folders = [course.assignment / "checks", *[course.solutions / "checks"] * hidden]
        files = [str(file) for folder in folders for file in sorted(folder.glob("test_*.py"))]
        options = [f"-pno:{name}" for name in UNUSED_PLUGINS.split()]
        options += ["--disable-plugin-autoload", "--assert=plain", "--import-mode=importlib"]
        options += ["-c", os.devnull, f"--rootdir={course.root}", f"--confcutdir={course.root}"]
        os.environ.pop("PYTEST_ADDOPTS", None)
        try:
            self.config = _prepareconfig([*options, *files], [self])
        except Exception as error:  # In a conftest.py.
            raise GraderError(locate(getattr(error, "cause", error), course)) from error
        self.config.pluginmanager.register(fixtures, "grader")
        self.config._do_configure()
        self.session = pytest.Session.from_config(self.config)
        self.config.hook.pytest_sessionstart(session=self.session)
        try:
            items = self.session.perform_collect(files) if files else []
        except pytest.UsageError:
            items = []
        if self.errors:
            raise GraderError("\n".join(self.errors))
        for item in items:
            if isinstance(item, pytest.Function) and not item.get_closest_marker("skip"):
                self._add(item)
        for problem, checks in self.hidden.items():
            if hidden and not checks:
                raise GraderError(f"{folders[1] / f'test_{problem}.py'}:1: there is no check here.")

    def pytest_exception_interact(self, node: pytest.Collector, call: Any) -> None:
        error = call.excinfo.value
        self.errors.append(locate(error.__cause__ or error, self.course, node.path))

    def _add(self, item: pytest.Function) -> None:
        place = f"{item.path}:{(item.reportinfo()[1] or 0) + 1}"
        problem = item.path.stem.removeprefix("test_")
        if problem not in self.hidden:
            raise GraderError(f"{place}: course.toml has no problem {problem} with a file.")
        hidden = item.path.is_relative_to(self.course.solutions)
        marker = item.get_closest_marker("points")
        worth = marker.args[0] if hidden and marker and marker.args else None if hidden else 0
        if not isinstance(worth, int | float) or not 0 <= worth < math.inf:
            raise GraderError(f"{place}: {item.name} needs `@pytest.mark.points(n)`, with n >= 0.")
        if not hidden and "reference" in item.fixturenames:
            raise GraderError(f"{place}: students do not have `reference`. Use `answers`.")
        name = item.nodeid.partition("::")[2]
        title = (inspect.getdoc(item.function) or "").partition("\n")[0]
        title = title or item.originalname.removeprefix("test_").replace("_", " ").capitalize()
        checks = (self.hidden if hidden else self.public)[problem]
        if hasattr(item, "callspec"):  # Numbered, since parameters may be hidden data.
            case = 1 + sum(other.item.function is item.function for other in checks)
            name, title = f"{name.partition('[')[0]}[{case}]", f"{title} (case {case})"
        checks.append(Check(f"{problem}::{name}", title, worth, item, place))

    def run(self, check: Check) -> tuple[trial.Trial, BaseException | None]:
        """Leaves module fixtures standing for the next check, until `end_problem`."""
        item, error = check.item, None
        item._initrequest()
        with trial.new_trial() as own:
            try:
                self.session._setupstate.teardown_exact(item)
                self.session._setupstate.setup(item)
                item.runtest()
            except (Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception) as raised:
                error = raised
        whole = trial.Trial()
        # The first leaves out a fixture that raised.
        for name in dict.fromkeys([*item._request._fixture_defs, *item.fixturenames]):
            if name in self.fixtures.trials:
                whole.extend(self.fixtures.trials[name])
        whole.extend(own)
        self._keep(item.parent)
        return whole, error

    def drop_handles(self, death: object) -> None:
        """After the child has died, fixtures that hold its objects must be made again. The one in
        which it died stays as it is, if no other stands: it would only die again."""
        standing = [own for own in self.fixtures.trials.values() if own.forms or own.faults]
        if not all(death in own.faults for own in standing):
            self.end_problem()

    def end_problem(self) -> None:
        self._keep(self.session)
        self.fixtures.trials.clear()

    def _keep(self, node: Any) -> None:
        self.session._setupstate.teardown_exact(node)

    def close(self) -> None:
        self._keep(None)
        self.config._ensure_unconfigure()


def locate(
    error: BaseException, course: Course, file: Path | None = None, source: bool = False
) -> str:
    """An error in the course's own code, as `file:line: message`."""
    place = f"{file}:1: " if file else ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(course.solutions) or path.is_relative_to(course.assignment):
            place = f"{path}:{line}: "
            place += f"{linecache.getline(str(path), line).strip()}\n" if source else ""
    if error.__cause__ and isinstance(error, GraderError):
        return f"{place}{error}\n{locate(error.__cause__, course)}"
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    if isinstance(error, pytest.FixtureLookupError):
        where = f"{error.request.node.path}:{(error.request.node.reportinfo()[1] or 0) + 1}"
        return f"{where}: there is no fixture `{error.argname}`."
    return f"{place}{'' if isinstance(error, GraderError) else type(error).__name__ + ': '}{error}"
