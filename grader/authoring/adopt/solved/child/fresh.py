"""New numbers of the same kind as an array's: with its sign, its range and its structure."""

from typing import Any

import numpy as np

from .values import like, numbers_of

NEAR = 0.04  # Of the way to fresh values.


def fresh(value: Any, rng: Any, shape: tuple[int, ...] | None = None, signed: bool = True) -> Any:
    """With `signed`, an array of zeros gets negative numbers too."""
    old = numbers_of(value)
    shape = old.shape if shape is None else shape
    if not old.size or old.dtype.kind not in "biuf" or not np.isfinite(old).any():
        return like(value, np.resize(old, shape))
    if is_categorical(old):
        return like(value, _shuffled(old, shape, rng))
    finite = old[np.isfinite(old)].astype(float)
    if old.dtype.kind != "f":
        new = _whole_numbers(finite, shape, rng)
    else:
        new = _real_numbers(finite, shape, rng, signed)
    new = _with_structure(old, new)
    return like(value, np.where(np.isfinite(old), new, old) if shape == old.shape else new)


def nearby(value: Any, rng: Any) -> Any:
    """Other numbers, so near to these that what held between them and others should still hold."""
    old = numbers_of(value)
    if old.dtype.kind != "f" or not old.size or not np.isfinite(old).all():
        return value
    if is_categorical(old):
        return value if np.abs(old).max() <= 1 or old.ndim < 2 else like(value, old * 0.98)
    new = old + NEAR * (numbers_of(fresh(value, rng)) - old)  # It has the structure of both.
    for axis in (*range(old.ndim)[::-1], None):
        if np.allclose(np.square(old).sum(axis), 1):
            if old.ndim == 2 and np.allclose(old @ old.T, np.eye(len(old))):
                return value
            return like(value, new / np.linalg.norm(new, axis=axis, keepdims=True))
    return like(value, new)


def is_categorical(array: Any) -> bool:
    """Labels, masks and the like, whose values mean nothing as sizes."""
    if array.dtype.kind == "b":
        return True
    if array.dtype.kind not in "iuf" or (array != np.round(array)).any():
        return False
    values = np.unique(array)
    if len(values) == 1:
        return bool(array.dtype.kind != "f")
    few = len(values) < array.size and values[0] in (0, 1) and values[-1] <= len(values)
    return bool({*values.tolist()} <= {-1, 0, 1} or few)


def is_grid(array: Any) -> bool:
    if array.ndim != 1 or len(array) < 3 or array.dtype.kind != "f":
        return False
    steps = np.diff(array.astype(float))
    return bool(steps.any() and np.allclose(steps, steps[0]))


def _shuffled(old: Any, shape: tuple[int, ...], rng: Any) -> Any:
    if old.ndim == 2 and shape == old.shape and np.array_equal(old, old.T):
        order = rng.permutation(len(old))
        return old[order][:, order]
    for axis in range(old.ndim if old.ndim > 1 else 0):
        if old.shape[axis] > 1 and (old.sum(axis) == 1).all() and old.min() == 0:  # One-hot.
            hot = rng.integers(shape[axis], size=shape[:axis] + shape[axis + 1 :])
            return np.moveaxis(np.eye(shape[axis])[hot], -1, axis)
    values = np.concatenate([np.unique(old), rng.choice(old.ravel(), int(np.prod(shape)))])
    return rng.permutation(values[: int(np.prod(shape))]).reshape(shape)


def _whole_numbers(old: Any, shape: tuple[int, ...], rng: Any) -> Any:
    low, span, size = int(old.min()), int(old.max() - old.min()) + 1, int(np.prod(shape))
    repeats = len(np.unique(old)) < old.size or span < size
    return low + rng.choice(span, shape, replace=repeats)


def _real_numbers(old: Any, shape: tuple[int, ...], rng: Any, signed: bool) -> Any:
    low, high = old.min(), old.max()
    if low == high == 0:
        new = rng.normal(0, 0.3, shape) if signed else rng.uniform(0.2, 1, shape)
    elif low == high:
        new = low * rng.uniform(0.5, 1.5 if abs(low) >= 1 else 1, shape)
    elif low < 0 < high:
        new = rng.normal(old.mean(), old.std(), shape)
    else:
        near, far = sorted((low, high), key=abs)
        new = far * rng.uniform(0.8 * near / far or 0.02, 1, shape)
    return np.round(new, 6 - int(np.ceil(np.log10(np.abs(new).max() or 1))))


def _with_structure(old: Any, new: Any) -> Any:
    if old.ndim == 1 and len(old) > 2:
        steps = np.diff(old.astype(float))
        if is_grid(old):
            return np.linspace(new.min(), new.max(), len(new))[:: int(np.sign(steps[0]))]
        if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            new = np.sort(new)[:: 1 if steps.max() > 0 else -1]
    is_square = old.ndim == 2 and 1 < len(old) == old.shape[1] and len(new) == new.shape[1]
    if is_square and old.min() < old.max():
        new = _with_square_structure(old, new)
    if old.dtype.kind != "f":
        return new
    if old.ndim == 2 and len(old) > 2 and old.min() < old.max():
        for column in 0, -1:  # An intercept.
            if (old[:, column] == 1).all():
                new[:, column] = 1
    for axis in (*range(old.ndim)[::-1], None):
        if old.size > 1 and old.min() >= 0 and np.allclose(old.sum(axis), 1):
            return new / new.sum(axis, keepdims=True)
        if old.size > 1 and np.allclose(np.square(old).sum(axis), 1):
            return new / np.sqrt(np.square(new).sum(axis, keepdims=True))
    return new


def _with_square_structure(old: Any, new: Any) -> Any:
    is_symmetric, is_real = np.allclose(old, old.T), old.dtype.kind == "f"
    if is_real and np.allclose(old @ old.T, np.eye(len(old))):
        return np.linalg.qr(new)[0]
    if is_symmetric:
        new = np.triu(new) + np.triu(new, 1).T
    if new.shape == old.shape:
        new = np.where(old == 0, 0, new)
    elif not np.tril(old, -1).any() or not np.triu(old, 1).any():
        new = np.triu(new) if np.triu(old, 1).any() else np.tril(new)
    is_dominant = (2 * np.abs(np.diag(old)) >= np.abs(old).sum(1)).all()
    if is_dominant or (is_symmetric and np.linalg.eigvalsh(old).min() > -1e-9):
        np.fill_diagonal(new, np.abs(new).sum(1) * (-1 if np.diag(old).max() < 0 else 1))
    return new
