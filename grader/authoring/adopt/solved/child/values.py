"""Looks into the values that are passed and returned."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from grader.sandbox.tables import is_pandas
from grader.sandbox.tensors import as_array, is_tensor

Place = tuple[Any, ...]  # The keys and indexes that lead to a part of a value.
SCALARS = (bool, int, float, complex, str, type(None), np.number, np.bool_)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def numbers_of(value: Any) -> Any:
    return as_array(value) if is_tensor(value) else np.asarray(value)


def like(original: Any, array: Any) -> Any:
    """`array` as the kind of thing that `original` is."""
    if is_tensor(original):
        tensor = sys.modules["torch"].from_numpy(np.array(array)).to(original.dtype)
        return tensor.requires_grad_(original.requires_grad)
    array = np.array(array, np.asarray(original).dtype)
    return array if isinstance(original, np.ndarray) else type(original)(array.tolist())


def is_data(value: Any) -> bool:
    """Whether a file can hold it, and give back the same."""
    if type(value) is dict:
        return all(map(is_data, value)) and all(map(is_data, value.values()))
    if type(value) in (list, tuple, set, frozenset):
        return all(map(is_data, value))
    if type(value) is np.ndarray:
        return value.dtype.kind in "biufcU"
    return isinstance(value, SCALARS) or is_tensor(value) or is_pandas(value)


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def mapped(value: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    """The same containers, with each leaf put through `change`."""
    if type(value) in (dict, Counter):
        return type(value)({k: mapped(item, change, (*place, k)) for k, item in value.items()})
    if type(value) in (list, tuple):
        return type(value)(mapped(item, change, (*place, n)) for n, item in enumerate(value))
    return change(place, value)


def copied(value: Any) -> Any:
    def copy(_: Place, leaf: Any) -> Any:
        if is_array(leaf):
            return like(leaf, numbers_of(leaf))
        return leaf.copy() if is_pandas(leaf) or isinstance(leaf, set) else leaf

    return mapped(value, copy)


def arrays_in(value: Any) -> dict[Place, Any]:
    return {place: leaf for place, leaf in leaves(value) if is_array(leaf)}


def size_of(value: Any) -> int:
    return sum(math.prod(getattr(leaf, "shape", ())) for _, leaf in leaves(value))


def distance(value: Any, right: Any) -> float:
    """The largest difference between numbers in one place. Infinite if the forms differ."""
    if is_pandas(right):
        if type(value) is not type(right):
            return np.inf
        value, right = (table.reset_index().to_dict("list") for table in (value, right))
    if isinstance(right, dict):
        if not isinstance(value, dict) or value.keys() != right.keys():
            return np.inf
        return max((distance(value[key], right[key]) for key in right), default=0)
    if isinstance(right, list | tuple):
        if not (isinstance(value, list | tuple) or is_array(value)) or len(value) != len(right):
            return np.inf
        return max(map(distance, value, right), default=0)
    if isinstance(right, set | frozenset) or numbers_of(right).dtype.kind not in "biufc":
        return 0 if np.array_equal(value, right) else np.inf
    got, wanted = (numbers_of(one).squeeze() for one in (value, right))
    if got.shape != wanted.shape or got.dtype.kind not in "biufc":
        return np.inf
    apart = np.abs(got * 1.0 - wanted * 1.0)
    if math.isfinite(most := apart.max(initial=0)):
        return float(most)
    apart = np.where((got == wanted) | ((got != got) & (wanted != wanted)), 0, apart)
    return float(np.where(np.isnan(apart), np.inf, apart).max())


def is_same(one: Any, other: Any) -> bool:
    with suppress(Exception):
        return distance(one, other) == 0
    return False


def floats_in(value: Any) -> list[Any]:
    """Each leaf that holds inexact numbers, as an array."""
    found = [leaf for _, leaf in leaves(value)]
    found += [c for t in found if is_pandas(t) and t.ndim == 2 for _, c in t.items()]
    return [array for array in map(numbers_of, found) if array.dtype.kind in "fc"]


def largest(value: Any) -> float:
    return max(
        (float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in floats_in(value)), default=0
    )
