"""A second look at a comparison that has failed.

It passes after all if staff have accepted that result, or compare it up to order or sign.
Otherwise it is summed up, so that a question can show it.
"""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from grader.checks.evidence import collecting
from grader.model.course import Course
from grader.model.decisions import UP_TO, Decision, load_accepted
from grader.model.hashing import fingerprint
from grader.model.records import Mismatch, UpTo
from grader.model.text import clean
from grader.sandbox.host.errors import CheckFailedError
from grader.sandbox.tables import is_pandas, is_sparse
from grader.sandbox.tensors import as_array, is_tensor
from grader.sandbox.values import copy_data, from_json

NEAR = 0.01  # Of the largest entry. Another rounding or stopping rule may explain such a gap.

_running: ContextVar[tuple[Course, str, Sequence[Decision]] | None] = ContextVar(
    "running", default=None
)


class Comparison(NamedTuple):
    name: str
    value: Any
    right: Any
    compare: Callable[[Any, Any, UpTo], None]  # As the check did, or else up to something.

    def passes(self, value: Any, right: Any, up_to: UpTo = "") -> bool:
        try:
            with collecting():  # What this try sees is no evidence.
                self.compare(value, right, up_to)
        except (CheckFailedError, TypeError, ValueError):
            return False
        return True

    def passes_up_to(self, up_to: UpTo) -> bool:
        """For the rows or the columns of an array, or the items of any list."""
        value, right = self.value, self.right
        if self.passes(value, right, up_to):
            return True
        if isinstance(value, np.ndarray) and isinstance(right, np.ndarray) and right.ndim == 2:
            return self.passes(value.T, right.T, up_to)
        if "order" in up_to and isinstance(value, list) and isinstance(right, list):
            return self.passes(sorted(value, key=repr), sorted(right, key=repr))
        return False


class MismatchError(CheckFailedError):
    def __init__(self, error: CheckFailedError, comparison: Comparison) -> None:
        super().__init__(error.message, error.detail)
        self.comparison = comparison


@contextmanager
def running(course: Course, check: str, decisions: Sequence[Decision]) -> Iterator[None]:
    token = _running.set((course, check, decisions))
    try:
        yield
    finally:
        _running.reset(token)


def is_allowed(comparison: Comparison) -> bool:
    if not (now := _running.get()):
        return False
    course, check, decisions = now
    up_to = course.problems[check.partition("::")[0]].up_to.get(comparison.name)
    if up_to and comparison.passes_up_to(up_to):
        return True
    for decision in decisions:
        if decision.answer == "accept" and check in decision.checks:
            for one in load_accepted(course, "".join(decision.about)):
                # If the right value is not what it was, this is another case than staff saw.
                if (
                    (one.check, one.name) == (check, comparison.name)
                    and comparison.passes(from_json(one.right), comparison.right)
                    and comparison.passes(comparison.value, from_json(one.value))
                ):
                    return True
    return False


class _Roomy(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 24
        self.maxlevel, self.maxstring, self.maxother = 3, 300, 600

    def repr_dict(self, x: Any, level: int) -> str:
        return super().repr_dict(dict(dict.items(x)), level)  # A subclass may ask student code.

    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 2000 else "<a huge integer>"

    def repr_ndarray(self, array: Any, level: int) -> str:
        width = 200 if array.ndim > 1 else 75  # A row of a matrix stays on one line.
        text = np.array2string(array, width, precision=6, threshold=48, separator=", ")
        return f"array({text}, shape={array.shape})" if array.size > 48 else text


def in_full(value: object) -> str:
    """As much of it as staff can read at a glance, which is more than a report shows."""
    return clean(_Roomy().repr(value))


def mismatch_of(comparison: Comparison) -> Mismatch:
    value, right = copy_data(comparison.value), copy_data(comparison.right)
    if isinstance(value, dict) and isinstance(right, dict) and value.keys() > right.keys():
        is_alike = comparison.passes({key: value[key] for key in right}, right)
    else:  # What is no plain data, such as a generator, may still hold the right values.
        is_alike = value is None and comparison.value is not None
    (exact, got), (right_exact, wanted) = _split(value), _split(right)
    up_to: UpTo = ""
    with np.errstate(all="ignore"):
        # Matching rows takes long, so it is tried only if the same sizes are there.
        if got.shape == wanted.shape and _has_same_sizes(got, wanted):
            passes = comparison._replace(value=value).passes_up_to
            up_to = next(filter(passes, UP_TO.values()), "")
            is_alike |= bool(up_to) or sorted(exact) == sorted(right_exact)
        elif got.shape == wanted.shape and exact == right_exact:
            is_alike |= _is_relabelled(got, wanted)
        key = fingerprint(exact, _sketch(got, wanted))[:12]
    return Mismatch(
        name=comparison.name,
        got=in_full(comparison.value),
        right=in_full(comparison.right),
        key="" if value is None else key,
        up_to=up_to,
        is_alike=is_alike,
    )


def _has_same_sizes(got: Any, wanted: Any) -> bool:
    """In any order. Whole numbers must be equal, and others near."""
    gap = np.abs(np.sort(np.abs(got)) - np.sort(np.abs(wanted))).max(initial=0)
    is_whole = (wanted == np.round(wanted)).all() and (got == np.round(got)).all()
    return bool(gap <= (0 if is_whole else NEAR * np.abs(wanted).max(initial=0)))


def _is_relabelled(got: Any, wanted: Any) -> bool:
    """Whether both put the entries into the same groups, as two numberings of clusters do."""
    counts = {len(np.unique(each)) for each in (got, wanted, got + 1j * wanted)}
    is_whole = (wanted == np.round(wanted)).all()
    return bool(is_whole) and len(counts) == 1 and 1 < counts.pop() < len(wanted)


def _leaves(value: Any) -> Iterator[Any]:
    """Its arrays of numbers and its single values, in an order that its content decides."""
    if is_tensor(value):
        value = as_array(value)
    elif is_sparse(value):
        value = value.toarray()
    elif is_pandas(value) or (isinstance(value, np.ndarray) and value.dtype.kind not in "biufc"):
        value = np.asarray(value).tolist()
    if isinstance(value, dict):
        value = sorted(value.items(), key=lambda item: repr(item[0]))
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _split(value: Any) -> tuple[list[str], Any]:
    """What agreeing results have exactly alike, and the numbers that they have roughly alike."""
    exact: list[str] = []
    arrays, single = [], []
    for leaf in _leaves(value):
        if isinstance(leaf, np.ndarray):
            arrays.append(leaf.ravel())
        elif isinstance(leaf, float | complex) or (isinstance(leaf, int) and abs(leaf) < 2**63):
            single.append(leaf)
        else:
            exact.append(hex(leaf) if isinstance(leaf, int) else ascii(leaf))
    numbers = np.concatenate([*arrays, np.array(single, complex)])
    return exact, np.nan_to_num(numbers.real + numbers.imag, nan=0.5, posinf=1, neginf=-1)


def _sketch(got: Any, wanted: Any) -> list[str]:
    """How far the numbers are off, and in which direction."""
    off = got - wanted if got.shape == wanted.shape else got
    size, places = np.linalg.norm(off), np.arange(1, len(off) + 1)
    along = [np.round(np.cos(k * places**2) @ off / size, 1) + 0 for k in (1, 2, 3, 4)]
    return [f"{len(off)} {size:.2g}", *map(str, along)]
