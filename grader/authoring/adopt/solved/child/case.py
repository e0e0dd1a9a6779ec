"""A case is a few lines of Python that call the solution, and the values that they are given."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from types import CodeType
from typing import Any

import numpy as np

from .time_limit import OutOfTime, within
from .values import copied

SLOWEST = 1.0  # Seconds of CPU for one case. A student's loops may take many times as long.
FAILURES = (Exception, OutOfTime, SystemExit)


@dataclass
class Target:
    """A top-level function or class with a solution block, and what its text says of it."""

    id: str
    module: str
    name: str
    source: str
    stub: str  # As students get it.
    returns: dict[str, list[list[str]]]  # By method, or "": the names in each `return`.
    looked_at: bool  # The course does more with the last of its results than pass it on.
    handed_on: bool  # The course gives that result a name.
    given_draws: bool = False  # The hand-out draws all its random numbers, so a seed settles them.


@dataclass
class Case:
    problem: str
    title: str  # What the last line calls: "f", or "Model.fit".
    lines: list[str]
    given: dict[str, Any]  # The lines say `given.x`, and get a copy each time.
    results: list[str]  # The variables that the last line sets.
    earlier: list[str] = field(default_factory=list)  # The others' that are not private.
    imports: list[str] = field(default_factory=list)
    owner: str = ""  # The variable whose method or constructor the last line calls.
    instances: dict[str, str] = field(default_factory=dict)  # Variable: the line that makes it.
    shaped_like: dict[str, str] = field(default_factory=dict)  # A given name: an earlier variable.
    passed_on: list[tuple[str, int, str]] = field(default_factory=list)  # Title, result, parameter.
    uses: list[str] = field(default_factory=list)  # The other problems in its lines.
    fixed: list[str] = field(default_factory=list)  # Given names whose sizes must stay.
    inside: dict[str, str] = field(default_factory=dict)  # Given names: points, and their knots.
    given_draws: bool = False  # As for a Target, of all its lines.
    direct: bool = True  # The course made this call, and not a solution.
    change: str = ""  # How it goes past the course's own calls.


class Given:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values
        self._handed: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        self._handed[name] = copied(self._values[name])
        return self._handed[name]


class Student:
    def __getattr__(self, name: str) -> Any:
        return import_module(name)


class Run:
    """`names` holds the variables, and `given._handed` each argument as the calls left it."""

    def __init__(self, case: Case, seed: int = 0) -> None:
        self.case, self.seed = case, seed
        self.given = Given(case.given)
        self.names: dict[str, Any] = {"student": Student(), "given": self.given}

    def go(self, before_last: Callable[[], object] = int, seconds: float = SLOWEST) -> "Run":
        def work() -> None:
            exec(compiled("\n".join(self.case.imports + self.case.lines[:-1])), self.names)
            before_last()
            exec(compiled(self.case.lines[-1]), self.names)

        with _seeded(self.seed, ignore_others=not self.case.given_draws):
            within(seconds, work)
        return self

    def value(self, expression: str, key: Any = None) -> Any:
        if expression.startswith("given."):
            found = self.given._handed[expression.removeprefix("given.")]
        else:
            found = eval(compiled(expression, "eval"), self.names)
        return found if key is None else found[key]


@lru_cache(maxsize=512)
def compiled(text: str, mode: str = "exec") -> CodeType:
    return compile(text, "<case>", mode)


class _UnseededState(np.random.RandomState):
    """It must be a class, since `default_rng` asks whether its seed is an instance."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__(random.getrandbits(32))


@contextmanager
def _seeded(seed: int, ignore_others: bool) -> Iterator[None]:
    """A seed that the code sets for itself hides that another right solution draws otherwise."""
    random.seed(seed)
    np.random.seed(seed)
    new_generator = np.random.default_rng
    changes: list[tuple[Any, str, Any]] = [
        (random, "seed", lambda *_, **__: None),
        (np.random, "seed", lambda *_, **__: None),
        (np.random, "default_rng", lambda *_, **__: new_generator(random.getrandbits(32))),
        (np.random, "RandomState", _UnseededState),
    ]
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        changes.append((torch, "manual_seed", lambda *_: torch.default_generator))
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in changes]
    for change in changes if ignore_others else ():
        setattr(*change)
    try:
        yield
    finally:
        for original in originals:
            setattr(*original)
