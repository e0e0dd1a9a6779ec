"""The `reference` and `answers` fixtures: right values."""

import json
import os
import pickle
import runpy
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
from grader.sandbox.values import from_json, to_json
from grader.sandbox.wire import WireError

STORED = "answers.json"


class Reference:
    """The course's own code, so it runs in this process. Each attribute is one of its modules."""

    def __init__(self, course: Course) -> None:
        self._data_home = course.assignment if course.notebooks else None
        self._loader = Loader(reference_program(course), course.solutions / "src", any_package=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        module = self._load(name)
        for inner in sorted(self._loader.names):  # As in `reference.nets.layers`.
            if inner.startswith(f"{name}."):
                with suppress(GraderError):  # It fails again, if a check does use it.
                    self._load(inner)
        return module

    def _load(self, name: str) -> ModuleType:
        before = Path.cwd()
        os.chdir(self._data_home or before)  # Where a notebook's cells find the public data.
        try:
            module = self._loader.load(name)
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

    def __init__(self, course: Course, data: Path, folder: Path) -> None:
        self._course, self._data, self._folder = course, data, folder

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
                return function(Reference(self._course), self._data)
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
