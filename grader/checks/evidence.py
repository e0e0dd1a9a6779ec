"""What one check, or one of its fixtures, saw and said while it ran."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from grader.checks.views import Arrays
from grader.model.records import Loose, Plot, Series
from grader.sandbox.host.errors import CheckFailedError
from grader.sandbox.host.process import Activity


class Observation(NamedTuple):
    """A value that was not right."""

    name: str
    value: Any
    right: Any
    tolerance: Any = None  # None for an exact comparison.


@dataclass
class Evidence(Activity):
    observations: list[Observation] = field(default_factory=list)
    margins: list[float] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    credit: list[float] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    passed_on: list[bool] = field(default_factory=list)
    loose: list[Loose] = field(default_factory=list)
    arrays: list[Arrays] = field(default_factory=list)  # Of each comparison that they failed.
    # Of a drafted check: each case that it began, and which variables were the student's own.
    cases: list[tuple[Path, int]] = field(default_factory=list)
    own: list[set[str]] = field(default_factory=list)

    def extend(self, other: "Evidence") -> None:
        for name, entries in vars(other).items():
            if entries:
                getattr(self, name).extend(entries)


_running = [Evidence()]


def current() -> Evidence:
    return _running[-1]


@contextmanager
def collecting() -> Iterator[Evidence]:
    _running.append(Evidence())
    try:
        yield _running[-1]
    finally:
        _running.pop()


def fail(message: str, detail: str = "") -> NoReturn:
    """Students see `message`, so it holds no value. `detail` may."""
    __tracebackhide__ = True
    raise CheckFailedError(message, detail)


def credit(share: float) -> None:
    """The check keeps this share of its points, if it goes on to fail."""
    if not 0 <= share <= 1:
        raise ArithmeticError(f"`credit` takes a share from 0 to 1, and not {share}.")
    current().credit.append(float(share))


def show_input(text: str) -> None:
    """Tells staff the check's input, in place of its last calls into student code."""
    current().given.append(text)


def passed_on() -> None:
    """The result that is about to fail gave right results in the student's own later functions."""
    current().passed_on.append(True)


def advise(message: str) -> None:
    current().advice.append(message)


def plot(title: str, x_label: str, y_label: str, *series: Series) -> None:
    current().plots.append(Plot(title=title, x_label=x_label, y_label=y_label, series=series))


def points(x: ArrayLike, y: ArrayLike, label: str = "") -> Series:
    return _series("points", x, y, label)


def line(x: ArrayLike, y: ArrayLike, label: str = "") -> Series:
    return _series("line", x, y, label)


def _series(kind: Literal["points", "line"], x: ArrayLike, y: ArrayLike, label: str) -> Series:
    pairs = np.array([np.ravel(x), np.ravel(y)], float)
    xs, ys = pairs[:, np.isfinite(pairs).all(axis=0)].tolist()
    return Series(kind=kind, x=xs, y=ys, label=label)
