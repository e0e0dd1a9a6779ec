"""Cases that show how far a right solution may be off, by rounding or by when it stops."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .case import Case
from .fresh import is_categorical
from .values import Place, is_array, largest, leaves, like, mapped, numbers_of
from .varying import with_values

STOPPING = re.compile(r"tol|eps|thresh|precision", re.I)


def rounded(case: Case, share: float, rng: Any) -> Case:
    """Its inputs moved as far as rounding would move them. A zero moves too, to break a tie."""

    def move(_: Place, leaf: Any) -> Any:
        numbers = numbers_of(leaf if is_array(leaf) else 0)
        if numbers.dtype.kind != "f" or is_categorical(numbers):
            return leaf
        # The zeros of a triangular or sparse matrix are meant.
        is_square = numbers.ndim == 2 and len(numbers) == numbers.shape[1]
        at_zero = 0 if is_square and (numbers == 0).mean() > 0.2 else largest(numbers)
        size = np.where(np.isfinite(numbers), np.where(numbers == 0, at_zero, numbers), 0)
        return like(leaf, numbers + share * size * rng.normal(size=numbers.shape))

    return replace(case, given=mapped(case.given, move))


def stopped_otherwise(case: Case, source: str) -> list[Case]:
    """An iteration may measure its progress in another way, and stop a little sooner or later."""
    limits = _limits(case)
    if not limits or not re.search(r"\b(while|break)\b|\n {12,}return\b", source):
        return []
    return [with_values(case, {p: v * factor for p, v in limits.items()}) for factor in (1e-2, 10)]


def promised_error(case: Case, stub: str) -> float:
    """The argument that the docstring's "within tol of" names, or 0."""
    for place, limit in _limits(case).items():
        if re.search(rf"\bwithin\W+{re.escape(str(place[-1]))}\W+of\b", stub):
            return limit
    return 0


def _limits(case: Case) -> dict[Place, float]:
    return {
        place: leaf
        for place, leaf in leaves(case.given)
        if isinstance(leaf, float) and STOPPING.search(str(place[-1]))
    }
