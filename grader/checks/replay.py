"""Makes the calls of one drafted case again, on a student's code."""

import builtins
from collections.abc import Collection, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from msgspec import field

from grader.checks import literals
from grader.checks.evidence import collecting, fail
from grader.checks.fixtures import Student
from grader.model.course import Table
from grader.model.records import Loose
from grader.sandbox.host.errors import StudentError

ASSERTS = "asserts"  # Its variable in a case.
BUILDER = "lambda text, given: exec(text, scope := dict(given, __name__='built')) or scope['value']"

CONTENTS = """
def value(thing, above=()):
    if id(thing) in above:
        return len(above) - above.index(id(thing))
    above = (*above, id(thing))
    if isinstance(thing, (list, tuple)):
        return [value(item, above) for item in thing]
    is_object = type(thing).__module__ in modules and hasattr(thing, "__dict__")
    items = vars(thing) if is_object else thing
    return {k: value(v, above) for k, v in items.items()} if isinstance(items, dict) else thing
"""


class Step(Table, frozen=True, kw_only=True, omit_defaults=True):
    problem: str
    call: str  # Python, such as "student.layers.relu(x)" or "net.loss(X, y)".
    results: dict[str, str] = field(
        default_factory=dict
    )  # Each variable that it sets, and its name in the problem's table.
    changes: str = ""  # The variable of the object that it changes.
    raises: str = ""  # A built-in exception. The result then says whether it was raised.

    @property
    def reads(self) -> tuple[str, ...]:
        code = literals.compiled(self.call)
        return code.co_names[1:] if code.co_names[0] == "student" else code.co_names

    @property
    def function(self) -> str:
        return self.call.partition("(")[0]

    @property
    def line(self) -> str:
        return f"{', '.join(self.results)} = {self.call}" if self.results else self.call


class Case(Table, frozen=True, kw_only=True, omit_defaults=True):
    """The last step is what is judged. The earlier ones made values that the script passed to it.

    `given` has the arguments as literals. It also has what the reference gave in an earlier step,
    unless that must be the student's own.
    """

    steps: tuple[Step, ...]
    given: dict[str, str]
    looks: dict[str, str] = field(
        default_factory=dict
    )  # By name in the table: what to look at after the last step.
    right: dict[str, str] = field(default_factory=dict)
    asserts: str = ""  # Python that makes the script's own assertions about the result.
    loose: Loose = ""  # Why it may have other right results. Such cases come last in a check.

    @property
    def inputs(self) -> dict[str, str]:
        """What is given, and no step makes."""
        made = {name for step in self.steps for name in step.results}
        return {name: text for name, text in self.given.items() if name not in made}

    def needed(self, own: Collection[str]) -> list[Step]:
        """The steps that must run, if the variables in `own` are to be the student's own."""
        steps, wanted = [self.steps[-1]], set(self.steps[-1].reads)
        for step in reversed(self.steps[:-1]):
            made = {name for name in step.results if name in own or name not in self.given}
            if wanted & made or step.changes in wanted:
                steps.insert(0, step)
                wanted.update(step.reads)
        return steps

    def following(self, problems: Collection[str]) -> set[str]:
        """The results of those problems' steps, and all that is computed from them."""
        found: set[str] = set()
        for step in self.steps[:-1]:
            if step.problem in problems or found.intersection(step.reads):
                found.update(step.results)
        return found


class Replay:
    def __init__(self, student: Student, arrays: Mapping[str, Any], files: Path) -> None:
        self.student, self.arrays, self.files = student, arrays, files
        self.process = student._process

    def value(self, literal: str) -> Any:
        return literals.read(literal, self.arrays, Built=self._built, File=self._path)

    def run(self, case: Case, own: Collection[str] = ()) -> dict[str, Any]:
        """The variables as the last step leaves them."""
        __tracebackhide__ = True
        made: dict[str, Any] = {"student": self.student, "contents": self._contents}
        for step in case.needed(own):
            function = eval(step.function, dict(made))
            given = (name for name in step.reads if name in case.given and name not in made)
            scope = made | {name: self.value(case.given[name]) for name in given}
            # Each call starts from the seed, whatever an import or an earlier call has drawn.
            self.process.reseed = True
            call = literals.compiled("_function" + step.call.removeprefix(step.function))
            results = _results(step, call, scope | {"_function": function})
            made |= {k: v for k, v in results.items() if k in own or k not in case.given}
        return scope | results

    def meets_asserts(self, case: Case, scope: dict[str, Any]) -> bool:
        if not case.asserts:
            return False
        with collecting():
            try:
                eval(case.asserts, scope | {ASSERTS: self.value(case.given[ASSERTS])})
            except StudentError:
                return False
        return True

    def _built(self, source: str, values: dict[str, Any]) -> Any:
        return self.process.module("builtins").eval(BUILDER)(source, values)

    def _contents(self, thing: object) -> Any:
        """The attributes of an object of the course's, and of those that it holds, as dicts."""
        return self._built(CONTENTS, {"modules": ["built", *self.process.program.modules]})(thing)

    def _path(self, name: str, is_text: bool) -> Path | str:
        return str(self.files / name) if is_text else self.files / name


def look(expression: str, scope: dict[str, Any]) -> Any:
    """A key or an attribute that is not there gives None, which `expect` explains."""
    try:
        return eval(literals.compiled(expression), dict(scope))
    except (KeyError, AttributeError) as error:
        if isinstance(error, StudentError) and error.fatal:
            raise
        return None


def _results(step: Step, call: CodeType, scope: dict[str, Any]) -> dict[str, Any]:
    __tracebackhide__ = True
    name = step.function.rpartition(".")[2]
    try:
        result = eval(call, scope)
    except StudentError as error:
        if not step.raises or error.fatal or not isinstance(error, getattr(builtins, step.raises)):
            raise
        return dict.fromkeys(step.results, True)
    if step.raises:
        fail(f"`{name}` should raise {step.raises} here, and does not.")
    if len(step.results) < 2:
        return dict.fromkeys(step.results, result)
    is_array = isinstance(result, np.ndarray) and result.ndim
    if not (is_array or isinstance(result, tuple | list)) or len(result) != len(step.results):
        wanted = ", ".join(step.results.values())
        fail(f"`{name}` should return {len(step.results)} values: {wanted}.")
    return dict(zip(step.results, result, strict=True))
