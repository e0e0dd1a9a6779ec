"""The ways in which a right solution may differ from the reference, each tried on the reference."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from .cases import Case
from .data import Place, is_array, largest, leaves, like, mapped, numbers_of
from .fresh import is_categorical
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
    limits = {
        place: leaf
        for place, leaf in leaves(case.given)
        if isinstance(leaf, float) and STOPPING.search(str(place[-1]))
    }
    if not limits or not re.search(r"\b(while|break)\b|\n {12,}return\b", source):
        return []
    return [with_values(case, {p: v * factor for p, v in limits.items()}) for factor in (1e-2, 10)]


@contextmanager
def other_signs() -> Iterator[None]:
    """Eigenvectors and singular vectors have no sign of their own."""

    def flipping(name: str) -> Any:
        def flipped(*args: Any, **kwargs: Any) -> Any:
            result = originals[name](*args, **kwargs)
            if not isinstance(result, tuple):
                return result
            parts = zip(result, signs[name], strict=False)
            return type(result)(*(sign * part for part, sign in parts))

        return flipped

    signs = {"eig": (1, -1), "eigh": (1, -1), "svd": (-1, 1, -1), "qr": (-1, -1)}
    originals = {name: getattr(np.linalg, name) for name in signs}
    vars(np.linalg).update({name: flipping(name) for name in signs})
    try:
        yield
    finally:
        vars(np.linalg).update(originals)
