"""What the arguments of a call must obey together. A right solution may refuse any others."""

import re
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from .case import Case
from .fresh import is_categorical
from .values import is_array, like, numbers_of

RESTRICTS = re.compile(r"(?i)\b(raises?|valueerror|descent direction|diagonally|(in)?feasible)\b")
KEEPS = re.compile(
    r"(?i)\b(not|never|without|no)\W+(\w+\W+){0,2}(modif|mutat|overwrit|alter)"
    r"|n't (modify|mutate|overwrite|alter)|\b(is|are|be|stays?|left) (unchanged|unmodified)"
)


def is_restricted(stub: str) -> bool:
    """Whether its docstring speaks of a condition, which we cannot read."""
    return bool(RESTRICTS.search(_docstrings(stub)))


def has_stated_form(name: str, stub: str) -> bool:
    return any(
        re.search(r"\b(even|odd|multiple of|power of)\b", text) for text in _about(name, stub)
    )


def must_be_kept(name: str, stub: str) -> bool:
    """Whether its docstring forbids a change to this argument."""
    return any(map(KEEPS.search, _about(name, stub)))


def points_inside(given: dict[str, Any]) -> dict[str, str]:
    """Each argument that lies within a rising one, as the points of an interpolation do."""
    found: dict[str, str] = {}
    for (name, points), (other, knots) in permutations(_reals(given).items(), 2):
        is_rising = knots.ndim == 1 and len(knots) > 2 and (np.diff(knots) > 0).all()
        # A lone number in that range, such as a rate, is taken for a point only by its name.
        is_points = points.ndim or re.fullmatch(
            rf"(x|t|at|point|{other.rstrip('s')})(_?new|\d|q)?", name
        )
        if is_rising and is_points and _is_within(points, knots):
            found.setdefault(name, other)
    return found


def with_points_inside(case: Case) -> Case:
    given = dict(case.given)
    for name, other in [*case.inside.items()] * 2:  # Knots may have had to move too.
        points, knots = map(_reals(given).get, (name, other))
        if points is not None and knots is not None and not _is_within(points, knots):
            low, high = knots.min(), knots.max()
            # They are squeezed together, which keeps a grid one, and barely moves a near miss.
            span = min(points.min(), low), max(points.max(), high)
            moved = np.interp(points, span, (low, high))
            if points.size == 1 and not np.isclose(moved, points, rtol=1e-3):
                moved = 0.6 * low + 0.4 * high  # Not the very end, where the answer is given.
            given[name] = like(given[name], np.broadcast_to(moved, points.shape))
    return replace(case, given=given)


def _is_within(points: Any, knots: Any) -> bool:
    return bool(knots.min() <= points.min() and points.max() <= knots.max())


def _reals(given: dict[str, Any]) -> dict[str, Any]:
    """Those that may be places on an axis. Labels and shares have a range of their own."""
    found: dict[str, Any] = {}
    for name, value in given.items():
        is_list = type(value) is list and all(type(item) in (int, float) for item in value)
        if is_list or is_array(value) or isinstance(value, float):
            numbers = numbers_of(value)
            if numbers.dtype.kind == "f" and numbers.size and numbers.ndim < 2:
                is_shares = numbers.ndim and np.isclose(numbers.sum(), 1)
                found |= {} if is_shares or is_categorical(numbers) else {name: numbers}
    return found


def _docstrings(stub: str) -> str:
    return " ".join(found[1] for found in re.findall(r"(?s)(\"{3}|'{3}|[\"'])(.*?)\1", stub))


def _about(name: str, stub: str) -> list[str]:
    """The clauses of the docstring that name it."""
    clauses = re.split(r"[.;]\s|\n\s*[-\n]", _docstrings(stub))
    return [" ".join(text.split()) for text in clauses if re.search(rf"\b{name}\b", text)]
