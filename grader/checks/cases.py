"""Cases that are kept in data files, and what holds for any right draw of random numbers."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from grader.checks.evidence import fail
from grader.checks.expect import expect
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.sandbox.values import from_json

Within = tuple[float, float]  # A value, and how far off it may be.


class Stored:
    """Each use of an attribute gives a copy of its own, which student code is free to change."""

    def __init__(self, path: Path, trees: dict[str, Any]) -> None:
        self._path, self._trees = path, trees

    def __getattr__(self, name: str) -> Any:
        if name not in self._trees:
            raise GraderError(f"{self._path.name} holds no `{name}`.")
        return from_json(self._trees[name])


def load_case(path: Path) -> tuple[Stored, Stored]:
    """What the code is given, and the right results."""
    case = json.loads(decode(path.read_bytes()))
    return Stored(path, case["given"]), Stored(path, case["right"])


def expect_spread(
    value: object, name: str, shape: tuple[int, ...], mean: Within, deviation: Within
) -> None:
    """For an array of random numbers that are all drawn alike."""
    numbers = expect(value, name).array(shape)
    _expect_near(numbers.mean(), mean, name, "the mean of its random numbers")
    _expect_near(numbers.std(), deviation, name, "the spread of its random numbers")


def expect_either(
    values: list[object], name: str, one: Any, other: Any, share: Within, follows: bool = False
) -> None:
    """For arrays in which a draw decides each place: all are as in `one` there, or all as in
    `other`. `share` is the share of places that are as in `one`.

    With `follows`, the first array has a check of its own, so the rest need only follow it: it may
    keep any share of its entries, and scale them by any factor.
    """
    numbers = np.array([expect(value, name).array(one.shape[1:]) for value in values])
    if follows and (kept := numbers[0] * other[0] != 0).any():
        numbers, share = numbers / np.median(numbers[0][kept] / other[0][kept]), (0.5, 0.49)
    tolerance = 1e-4 * max(np.abs(one).max(), np.abs(other).max())
    is_one, is_other = ((np.abs(numbers - it) <= tolerance).all(axis=0) for it in (one, other))
    if wrong := int((~is_one & ~is_other).sum()):
        fail(
            f"Wrong result for {name}: some entries have a value that no draw would give.",
            f"{wrong} of {is_one.size} have neither of the two right values.",
        )
    _expect_near(is_one.mean(), share, name, "how often each outcome is drawn")


def _expect_near(found: float, right: Within, name: str, what: str) -> None:
    if abs(found - right[0]) > right[1]:
        fail(
            f"Wrong result for {name}: {what} is off by more than chance.",
            f"Got {found:.3g}, expected {right[0]:.3g} to within {right[1]:.2g}.",
        )
