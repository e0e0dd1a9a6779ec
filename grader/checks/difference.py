"""Says in words how one array of numbers differs from the right one."""

import reprlib
from collections.abc import Iterator, Mapping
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


def describe(values: Floats, target: Floats, tolerance: Floats, parts: Parts) -> tuple[str, str]:
    """What can be observed, in fixed words with no value in them, and then its figure if any.

    The words are empty if there is no pattern.
    """

    def fits(candidate: Floats) -> bool:
        return bool((errors_of(candidate, target, tolerance) <= 1).all())

    def explains(candidate: Floats) -> bool:
        """Values that are only just off would fit some factor or amount by chance."""
        left, before = (errors_of(one, target, tolerance).max() for one in (candidate, values))
        return bool(left <= min(1, before / 10))

    if fits(-values):
        return "the sign is flipped", ""
    for part, index in parts.items():
        mended = values.copy()
        mended[index] = target[index]
        if fits(mended):
            return f"only {part} is off", ""
    if np.iscomplexobj(target) and fits(values.conj()):
        return "it is the complex conjugate", ""
    with np.errstate(all="ignore"):
        if values.size > 1 and np.any(target != target.flat[0]):
            if np.all(values == values.flat[0]):
                return "every entry is the same", ""
            factor = np.vdot(values, values) / np.vdot(values, target)
            if explains(values / factor):
                return (
                    "it is off by a constant factor",
                    f"The factor is {factor:.4g}.",
                )
            amount = (values - target).mean()
            if explains(values - amount):
                return "it is off by a constant amount", f"The amount is {amount:+.4g}."
            for words, moved in _rearranged(values, target):
                if explains(moved):
                    return words, ""
    errors = errors_of(values, target, tolerance)
    for words, region in _regions(errors > 1):
        mended = values.copy()
        mended[region] = target[region]
        if errors[region].size < errors.size and explains(mended):
            return words, ""
    return "", ""


def _rearranged(values: Floats, target: Floats) -> Iterator[tuple[str, Floats]]:
    """Each way in which its entries may have been moved, with that undone."""
    if values.ndim == 1:
        yield "the values are in the wrong order, from last to first", values[::-1]
    if values.ndim == 2:
        if values.shape[0] == values.shape[1]:
            yield "rows and columns are swapped", values.T
        yield "it is flipped upside down", values[::-1]
        yield "it is flipped left to right", values[:, ::-1]
        yield "it is flipped both upside down and left to right", values[::-1, ::-1]
    axes = [axis for axis, length in enumerate(values.shape) if length > 3]
    for moved in [*([axis] for axis in axes), axes]:
        unit = _unit(values.ndim, moved[0]) if len(moved) == 1 else "place along each axis"
        for kept, shifted in (slice(-1), slice(1, None)), (slice(1, None), slice(-1)):
            undone = target.copy()  # What was shifted out of the array cannot be compared.
            undone[_along(moved, kept)] = values[_along(moved, shifted)]
            yield f"it is shifted by one {unit}", undone
    if values.ndim == 1:
        undone = values.copy()
        undone[np.argsort(target)] = np.sort(values)
        yield "the values are in the wrong order", undone


def _regions(off: Floats) -> Iterator[tuple[str, Any]]:
    """Parts of the array that may hold all that is off, the narrowest first."""
    if off.ndim > 1 and off.sum() == 1:
        yield "only one entry is off", off
    for axis in range(off.ndim):
        yield f"only the last {_unit(off.ndim, axis)} is off", _along([axis], -1)
        yield f"only the first {_unit(off.ndim, axis)} is off", _along([axis], 0)
    if off.ndim == 2 and off.shape[0] == off.shape[1]:
        yield "only the diagonal is off", np.eye(len(off), dtype=bool)
    if off.ndim > 1 and min(off.shape[-2:]) > 2:
        border, width = np.ones_like(off), np.clip(min(off.shape[-2:]) // 4, 1, 5)
        border[..., width:-width, width:-width] = False
        yield "only the border is off", border
    if off.ndim in (1, 2):
        rows = np.ravel(off.reshape(len(off), -1).any(axis=1))
        if (first := rows.argmax()) > 1 and rows[first:].all():
            words = f"it starts right, and is off from some {_unit(off.ndim, 0)} on"
            yield words, slice(first, None)


def _unit(axes: int, axis: int) -> str:
    if axes > 2:
        return f"slice along axis {axis}"
    return "entry" if axes == 1 else ("row", "column")[axis]


def _along(axes: list[int], index: int | slice) -> tuple[int | slice, ...]:
    last = max(axes, default=-1)
    return tuple(index if axis in axes else slice(None) for axis in range(last + 1))


def is_near(values: Floats, target: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.abs(values - target).max() < 0.02 * np.abs(target).max())


def show(value: object) -> str:
    if not IS_READ.get():
        return ""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=6, threshold=16, edgeitems=3, separator=", ")
    return str(value)[:600] if is_pandas(value) else reprlib.repr(value)
