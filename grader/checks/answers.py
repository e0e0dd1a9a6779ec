"""The `reference` and `answers` fixtures: right values."""

import json
import os
import pickle
import runpy
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.checks.programs import reference_program
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import seeds
from grader.sandbox.child.loader import Loader
from grader.sandbox.host.paths import point
from grader.sandbox.messages import END
from grader.sandbox.values import from_json, to_json
from grader.sandbox.wire import WireError

STORED = "answers.json"


class Reference:
    """The course's own code, so it runs in this process. Each attribute is one of its modules."""

    def __init__(self, course: Course, problem: Callable[[], str], folder: Path) -> None:
        """A notebook is run in `folder`, as far as the place of the `problem` being checked."""
        self._course, self._problem, self._folder = course, problem, folder
        self._loader = self._new_loader()

    def _new_loader(self) -> Loader:
        course = self._course
        return Loader(reference_program(course), course.solutions / "src", any_package=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        module = self._load(name)
        for inner in sorted(self._loader.names):  # As in `reference.nets.layers`.
            if inner.startswith(f"{name}."):
                with suppress(GraderError):  # It fails again, if a check does use it.
                    self._load(inner)
        return module

    @cached_property
    def _home(self) -> Path:
        """Where a notebook's cells find the public data, and leave what they save."""
        os.environ["MPLBACKEND"] = "agg"  # Nobody is there to close a window.
        above = Path(tempfile.mkdtemp(dir=self._folder))
        (home := above / "src").mkdir()
        for top in {name.partition("/")[0] for name in self._course.public_files()}:
            for folder in above, home:
                point(folder / top, self._course.assignment / top)
        return home

    def _load(self, name: str) -> ModuleType:
        notebook, line = self._loader.program.stops.get(self._problem(), ("", END))
        until = line if notebook == name else END
        if until < self._loader.until.get(name, 0):
            self._loader = self._new_loader()
        before = Path.cwd()
        os.chdir(self._home if self._course.notebooks else before)
        try:
            module = self._loader.load(name, until)
        finally:
            os.chdir(before)
        if self._loader.survived:
            error = self._loader.survived[0]
            self._loader.survived.clear()
            raise GraderError(f"The reference's {name}.py fails: {error!r}")
        return module


class ComputedAnswers:
    """Each is computed once, by a fresh reference, and kept in `folder` for other processes.

    Each use gets a copy of its own, which student code is free to change.
    """

    def __init__(self, course: Course, problem: str, data: Path, folder: Path) -> None:
        self._course, self._problem, self._data, self._folder = course, problem, data, folder

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        kept = self._folder / f"{name.encode().hex()}.answer"  # Not every disk tells X from x.
        if kept.exists():
            return pickle.loads(kept.read_bytes())
        with seeds.apart():
            value = self._compute(name)
        # One that cannot be kept, such as a function, is computed each time.
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            kept.write_bytes(pickle.dumps(value))
        return value

    def _compute(self, name: str) -> object:
        try:
            functions = runpy.run_path(str(self._course.solutions / "answers.py"))
            function: Callable[..., object] | None = functions.get(name)
            if function:
                reference = Reference(self._course, lambda: self._problem, self._folder)
                return function(reference, self._data)
        except Exception as error:
            raise GraderError(f"`answers.{name}` fails.") from error
        raise GraderError(f"solutions/answers.py has no function `{name}`.")


def as_json(folder: Path) -> bytes:
    """The answers that have been kept in `folder`, a line each."""
    lines = []
    for path in sorted(folder.glob("*.answer")):
        name = bytes.fromhex(path.stem).decode()
        try:
            tree = to_json(pickle.loads(path.read_bytes()))
        except WireError as error:
            raise GraderError(f"The answer `{name}` cannot be stored: {error}.") from None
        lines.append(f"{json.dumps(name)}: {json.dumps(tree)}")
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


class StoredAnswers:
    """Those that `grader build` wrote for the public checks."""

    def __init__(self, course: Course) -> None:
        self._path = course.assignment / "checks" / STORED

    @cached_property
    def _trees(self) -> dict[str, object]:
        return dict(json.loads(self._path.read_bytes())) if self._path.exists() else {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._trees:
            raise GraderError(f"{STORED} has no `{name}`. `grader build` writes it.")
        return from_json(self._trees[name])
