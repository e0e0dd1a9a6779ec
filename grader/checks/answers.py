"""The `reference` and `answers` fixtures: right values, computed once per run."""

import json
import runpy
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import wire
from grader.sandbox.messages import Opening

STORED = "answers.json"


class Reference:
    """The course's own code, so it runs in this process. Each attribute is one of its modules."""

    def __init__(self, course: Course) -> None:
        from grader.sandbox.loader import Loader

        opening = Opening(course.reference(), course.packages)
        self._loader = Loader(opening, course.solutions / "src")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        module = self._loader.load(name)
        if self._loader.survived:
            raise GraderError(f"The reference's {name}.py fails: {self._loader.survived[0]!r}")
        return module


class ComputedAnswers:
    def __init__(self, course: Course, data: Path) -> None:
        self._course = course
        self._data = data
        self._used: dict[str, object] = {}

    @cached_property
    def _functions(self) -> dict[str, Any]:
        return runpy.run_path(str(self._course.solutions / "answers.py"))

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self._course)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._used:
            try:
                if name in self._functions:
                    self._used[name] = self._functions[name](self._reference, self._data)
            except Exception as error:
                raise GraderError(f"`answers.{name}` fails.") from error
        if name not in self._used:
            raise GraderError(f"solutions/answers.py has no function `{name}`.")
        return self._used[name]

    def _as_json(self) -> bytes:
        """Only those that were asked for, a line each."""
        lines = []
        for name, value in sorted(self._used.items()):
            try:
                lines.append(f"{json.dumps(name)}: {json.dumps(wire.to_json(value))}")
            except wire.WireError as error:
                raise GraderError(f"The answer `{name}` cannot be stored: {error}.") from None
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


class StoredAnswers:
    def __init__(self, course: Course) -> None:
        path = course.assignment / "checks" / STORED
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        vars(self).update({name: wire.from_json(tree) for name, tree in stored.items()})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise GraderError(f"{STORED} has no `{name}`. `grader build` writes it.")
