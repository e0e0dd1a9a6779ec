"""A workload is an assignment that every tool can be given: code, checks, data and mistakes."""

import io
from typing import Any, NamedTuple

import numpy as np

from benchmarks.classes import Files, students
from grader.model.catalogue import apply_patch

Change = tuple[str, str, str]  # A module, a text in it, and what replaces that.


class Check(NamedTuple):
    module: str
    public: bool
    code: str  # An expression, in which `M.` stands for the student's module.

    def call(self, module: str) -> str:
        return self.code.replace("M.", module and f"{module}.")


def checks_of(module: str, public: list[str], hidden: list[str]) -> list[Check]:
    return [Check(module, code in public, code) for code in (*public, *hidden)]


class Workload(NamedTuple):
    reference: Files
    checks: list[Check]
    other_ways: list[Change]
    mistakes: list[Change]
    packages: tuple[str, ...] = ()
    imports: str = ""  # What stands before the checks.
    support: Files = {}  # noqa: RUF012  # What they import and read.
    rtol: float = 0  # Of the largest expected entry. With none, values are compared by `==`.

    @property
    def modules(self) -> list[str]:
        return list(dict.fromkeys(check.module for check in self.checks))

    def submissions(self, size: int) -> dict[str, Files]:
        def changed(changes: list[Change]) -> list[Files]:
            return [
                apply_patch(self.reference, f"{module}.py", ((old, new),), "in benchmarks")
                for module, old, new in changes
            ]

        right = [self.reference, *changed(self.other_ways)]
        return dict(students(right, changed(self.mistakes), size))


def archive(arrays: dict[str, Any]) -> bytes:
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()
