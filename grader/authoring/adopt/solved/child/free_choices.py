"""Runs the reference with its free choices made otherwise, as a right solution may make them.

Those are which of several equals comes first, the order of a set, and an eigenvector's sign. The
host has rewritten the reference so that it goes through `CHOICES` wherever it may choose.
"""

import builtins
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np

from grader.sandbox.tables import is_pandas
from grader.sandbox.tensors import is_tensor

from .case import SLOWEST, Case, Run
from .values import copied, distance, is_array, leaves, like, mapped, numbers_of

HOOK = "__choices__"
Order = Callable[[Any], Any]  # From the places of some equals, to numbers that rank them.
ORDERS: list[Order] = [lambda n: n, lambda n: -n, lambda n: n * 6180 % 10_007]
MAX_NUDGES = 200  # Of one function's calls, in one run.
TAKE_A_KEY = ("max", "min", "sorted", "sort", "nlargest", "nsmallest")
KEEP_AN_ORDER = ("list", "tuple", "enumerate", "join", "iter", "zip")
NUMPY_CHOICES = ("argmax", "argmin", "argsort", "argpartition")
SIGNS = {"eig|eigh|eigs|eigsh": (1, -1), "svd|svds": (-1, 1, -1), "qr": (-1, -1)}


def with_other_ties(case: Case) -> list[Run]:
    runs = []
    try:
        for CHOICES.order in ORDERS:
            CHOICES.nudges.clear()
            sys.setprofile(CHOICES.in_numpy)
            runs.append(Run(case).go(seconds=5 * SLOWEST))
    finally:
        sys.setprofile(None)
        CHOICES.order = None
    return runs


def with_other_signs(case: Case) -> Run:
    try:
        CHOICES.flips = True
        return Run(case).go()
    finally:
        CHOICES.flips = False


class Choices:
    def __init__(self) -> None:
        self.order: Order | None = None  # None leaves the reference as it is.
        self.flips = False
        self.nudges: Counter[str] = Counter()
        self.overwritten: list[list[tuple[Any, Any]]] = []  # By each of NumPy's calls under way.

    def members(self, items: Any) -> Any:
        """A set has no order of its own."""
        if self.order and isinstance(items, set | frozenset):
            return _reordered(items, self.order)
        return items

    def equals(self, items: Any) -> Any:
        """All that are as good as the best, of which the reference takes the first or the last."""
        if not self.order or isinstance(items, tuple) or not hasattr(items, "__len__"):
            return items
        if isinstance(items, list):
            return _reordered(items, self.order)
        return items[_reordered(range(len(items)), self.order)]

    def beats(self, outcome: Any, one: Any, other: Any, is_strict: bool) -> Any:
        """For the comparison in a loop that keeps the best."""
        return is_strict if self.order and one == other else outcome

    def index_of_best(self, index: Any) -> Any:
        items, order = getattr(index, "__self__", None), self.order
        if not order or not isinstance(items, list | tuple):
            return index
        return lambda best: min((n for n, item in enumerate(items) if item == best), key=order)

    def call(self, function: Any) -> Any:
        """What to call in its place. The reference's own functions make their choices inside."""
        if not (self.order or self.flips) or is_own(getattr(function, "__globals__", {})):
            return function
        name = str(getattr(function, "__name__", "")).removeprefix("linalg_")
        if self.flips:
            return lambda *args, **kwargs: _flipped(function, name, function(*args, **kwargs))
        return lambda *args, **kwargs: self._untied(function, name, args, kwargs)

    def _untied(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        order = self.order
        assert order
        if name in KEEP_AN_ORDER:
            return function(*map(self.members, args), **kwargs)
        if name in TAKE_A_KEY and (key := kwargs.get("key")):
            ranks = map(order, range(sys.maxsize))
            return function(*args, **kwargs | {"key": lambda item: (key(item), next(ranks))})
        if name == "mode":
            return _other_mode(function, args, kwargs, order)
        self.nudges[name] += 1
        subject = [getattr(function, "__self__", None), *args[:1]]
        is_watched = name in NUMPY_CHOICES and any(map(_can_hold_ranks, subject))
        if is_watched or name == "len" or self.nudges[name] > MAX_NUDGES:
            return function(*args, **kwargs)
        return _nudged_call(function, args, kwargs, order)

    def in_numpy(self, frame: FrameType, event: str, method: Any) -> None:
        """A profiler, since SciPy, scikit-learn and pandas leave their choices to NumPy.

        While NumPy chooses, its array holds ranks in the same order, no two of them equal. Its
        functions are watched as well as its methods, whose calls Python 3.13 does not all report.
        """
        is_method = event.startswith("c_")
        name = method.__name__ if is_method else frame.f_code.co_name
        if name not in NUMPY_CHOICES or not self.order:
            return
        if not event.endswith("call"):
            for borrowed, numbers in self.overwritten.pop():
                borrowed[...] = numbers
            return
        is_numpys = frame.f_globals.get("__name__", "").startswith("numpy.")
        array: Any = method.__self__ if is_method else is_numpys and frame.f_locals.get("a")
        self.overwritten.append([])
        if _can_hold_ranks(array) and not (is_numpys and "unique" in frame.f_code.co_name):
            self.overwritten[-1].append((array, array.copy()))
            ranks = np.lexsort((self.order(np.arange(array.size)), array.ravel())).argsort()
            array[...] = ranks.reshape(array.shape)


def is_own(names: dict[str, Any]) -> bool:
    """Whether these are the variables of one of the assignment's modules, and not a library's."""
    return type(names.get("__loader__")).__name__ == "Loader"


def _reordered(items: Iterable[Any], order: Order) -> list[Any]:
    return [item for _, item in sorted(enumerate(items), key=lambda pair: order(pair[0]))]


def _can_hold_ranks(array: Any) -> bool:
    is_wide = type(array) is np.ndarray and array.dtype.kind in "iuf" and array.itemsize >= 4
    return bool(is_wide and array.flags.writeable and not np.isnan(array).any())


def _nudged_call(function: Any, args: Any, kwargs: dict[str, Any], order: Order) -> Any:
    """Finds a tie in any function that gives places or items, whatever its library.

    One argument's numbers are nudged apart in an order, and then in the opposite one. If the two
    results differ by a jump, the function has chosen among equals.
    """
    values = [getattr(function, "__self__", None), *args]
    tables = [n for n, v in enumerate(values) if isinstance(v, list | tuple | dict) or is_array(v)]
    before = copied([values[n] for n in tables])
    result = function(*args, **kwargs)
    kinds = {_kind_of(leaf) for _, leaf in leaves(result)} if tables else set()
    if isinstance(result, str) or kinds.isdisjoint("iuU"):
        return result

    def nudged(place: int, order: Order) -> Any:
        owner, *rest = [_nudged(v, order) if n == place else v for n, v in enumerate(values)]
        return (function if place else getattr(owner, function.__name__))(*rest, **kwargs)

    for place in tables:
        with suppress(Exception):
            if not distance([values[n] for n in tables], before):  # It can safely be called again.
                other = _with_jumps(
                    result, nudged(place, order), nudged(place, lambda n: -order(n))
                )
                if distance(other, result):
                    return other
    return result


def _kind_of(leaf: Any) -> str:
    """NumPy's letter for what an array or a lone value holds."""
    return str(numbers_of(leaf).dtype.kind) if is_array(leaf) or np.isscalar(leaf) else ""


def _nudged(value: Any, order: Order) -> Any:
    """Its numbers as floats, each a little larger, and no two of them equal."""
    count = 0

    def nudge(_: object, leaf: Any) -> Any:
        nonlocal count
        if _kind_of(leaf) not in ("i", "u", "f"):
            return leaf
        old = numbers_of(leaf)
        places, count = np.arange(count, count + old.size).reshape(old.shape), count + old.size
        sizes = np.abs(old.astype(float))
        sizes = np.where(sizes, sizes, sizes[sizes > 0].min(initial=1))
        new = old + sizes * (1e-7 + 1e-13 * order(places))
        return like(leaf.double(), new) if is_tensor(leaf) else new[()]

    return mapped(value, nudge)


def _with_jumps(result: Any, one: Any, other: Any) -> Any:
    """`result`, but as in `one` where that differs from `other`. It raises if the forms differ."""
    if isinstance(result, list | tuple):
        return _rebuilt(result, [_with_jumps(*p) for p in zip(result, one, other, strict=True)])
    if isinstance(result, str):
        return result if one == other else one
    old = numbers_of(result)
    new, opposite = (numbers_of(side).reshape(old.shape) for side in (one, other))
    if np.allclose(new, opposite, equal_nan=True):
        return result
    return like(result, new if old.dtype.kind == "f" else np.rint(new))


def _other_mode(function: Any, args: Any, kwargs: dict[str, Any], order: Order) -> Any:
    """The commonest item. Its tie lies in counts, which no nudge of the items can reach."""
    owner = getattr(function, "__self__", None)
    values: list[Any] = [owner, *args] if is_tensor(owner) else args
    if values and is_tensor(values[0]):
        found = (-values[0]).mode(*values[1:], **kwargs)
        return _rebuilt(found, [-found[0], found[1]])
    if getattr(function, "__module__", "") == "statistics":
        return function(_reordered(args[0], order))
    modes = function(*args, **kwargs)
    return modes[::-1].reset_index(drop=True) if is_pandas(modes) and modes.ndim == 1 else modes


def _flipped(function: Any, name: str, result: Any) -> Any:
    """Eigenvectors, singular vectors and principal components have no sign of their own."""
    owner: Any = getattr(function, "__self__", None)
    signs = next((signs for names, signs in SIGNS.items() if name in names.split("|")), None)
    if name in ("fit", "fit_transform") and hasattr(owner, "components_"):
        owner.components_ = -owner.components_
        return -result if is_array(result) else result
    if signs and isinstance(result, tuple):
        return _rebuilt(result, [sign * part for sign, part in zip(signs, result, strict=False)])
    return result


def _rebuilt(old: Any, parts: list[Any]) -> Any:
    return getattr(old, "_make", type(old))(parts)


CHOICES = Choices()
setattr(builtins, HOOK, CHOICES)
