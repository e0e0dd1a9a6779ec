"""How one array of numbers differs from the right one."""

import reprlib
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.sandbox.tables import is_pandas

# False while details are thrown away. Writing out an array costs more than most calls do.
IS_READ = ContextVar("is_read", default=True)

Floats = NDArray[Any]  # Real or complex.
Parts = Mapping[str, Any]  # A part's name, and its index.


def tolerance_of(target: Floats, rtol: float, atol: float, each: bool) -> Floats:
    size = np.abs(target) if each else np.abs(target).max(initial=0)
    return np.asarray(np.maximum(atol + rtol * size, np.finfo(float).tiny))


def errors_of(values: Floats, target: Floats, tolerance: Floats) -> Floats:
    """In tolerances."""
    with np.errstate(over="ignore"):
        return np.asarray(np.minimum(np.abs(values - target) / tolerance, 1e300))


def aligned(values: Floats, target: Floats, up_to: str) -> Floats:
    """`values`, with its rows reordered or negated to lie nearest to those of `target`."""
    by_order, by_sign = "order" in up_to, "sign" in up_to
    whole_vector = values.ndim < 2 and not by_order
    rows, goals = (a.reshape(1 if whole_vector else len(a), -1) for a in (values, target))
    left, chosen = list(range(len(rows))), []
    for goal in goals:
        pool = rows[left if by_order else left[:1]]
        options = np.concatenate([pool, -pool]) if by_sign else pool
        with np.errstate(over="ignore"):
            nearest = int(np.abs(options - goal).max(axis=1).argmin())
        chosen.append(options[nearest])
        del left[nearest % len(pool)]
    return np.reshape(chosen, target.shape)


def describe(values: Floats, target: Floats, tolerance: Floats, parts: Parts) -> str:
    """In fixed words, with no value in them."""

    def fits(candidate: Floats) -> bool:
        return bool((errors_of(candidate, target, tolerance) <= 1).all())

    def explains(candidate: Floats) -> bool:
        """Values that are only just off would fit some factor or amount by chance."""
        left, before = (errors_of(one, target, tolerance).max() for one in (candidate, values))
        return bool(left <= min(1, before / 10))

    if fits(-values):
        return "the sign is flipped"
    for part, index in parts.items():
        mended = values.copy()
        mended[index] = target[index]
        if fits(mended):
            return f"only {part} is off"
    with np.errstate(all="ignore"):
        if np.iscomplexobj(target) and fits(values.conj()):
            return "it is the complex conjugate"
        if values.size > 1 and np.any(target != target.flat[0]):
            if np.all(values == values.flat[0]):
                return "every entry is the same"
            if explains(values * (np.vdot(values, target) / np.vdot(values, values))):
                return "it is off by a constant factor"
            if explains(values + (target - values).mean()):
                return "it is off by a constant amount"
            if values.ndim == 1 and np.all(np.abs(np.sort(values) - np.sort(target)) <= tolerance):
                return "the values are in the wrong order"
        if np.abs(values - target).max() < 0.02 * np.abs(target).max():
            return "it is near, but not near enough"
    return "the values are off" if values.size > 1 else "the value is off"


def side_by_side(values: Floats, target: Floats, errors: Floats) -> str:
    """Both, and the worst entry. An error above 1 is off."""
    if values.size == 1:
        return f"Got {show(values)}, expected {show(target)}."
    worst = np.unravel_index(errors.argmax(), errors.shape)
    gap = "\n" if values.ndim > 1 else " "
    return (
        f"{np.count_nonzero(errors > 1)} of {values.size} entries are off. Entry "
        f"{list(map(int, worst))} is {values[worst]:.6g}, and should be {target[worst]:.6g}.\n"
        f"Got:{gap}{show(values)}\nExpected:{gap}{show(target)}"
    )


def show(value: object) -> str:
    if not IS_READ.get():
        return ""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=6, threshold=16, edgeitems=3, separator=", ")
    return str(value)[:600] if is_pandas(value) else reprlib.repr(value)
