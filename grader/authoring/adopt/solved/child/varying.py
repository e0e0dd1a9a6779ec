"""Other cases from a recorded one: smaller, with fresh values, or past what the course tries."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, count, islice
from typing import Any

import numpy as np

from grader.sandbox.tables import is_pandas

from .case import FAILURES, Case, Run
from .fresh import NEAR, fresh, is_categorical, nearby
from .values import Place, arrays_in, distance, is_array, leaves, like, mapped, numbers_of, size_of

SMALL, LARGEST = 1500, 30_000  # Numbers in a case: what needs no shrinking, and what is kept.
LONG = 12  # An axis that is longer is shortened.
PRECISION = re.compile(r"eps|tol|thresh|delta|step|^h$|^d[txy]$", re.I)
MOST_STEPS = re.compile(r"max_?(it|step|sweep)|it(er)?_?max", re.I)
FIXED = re.compile(f"seed|{MOST_STEPS.pattern}", re.I)
EXPONENT = re.compile(r"p|ord(er)?|power|degree|exponent")
Sizes = dict[tuple[Place, int], int]  # An array and its axis: the new length.


def settings_of(case: Case) -> dict[Place, int]:
    """The whole numbers that it is given, but for seeds."""
    return {
        place: leaf
        for place, leaf in leaves(case.given)
        if type(leaf) is int and "seed" not in str(place) and place[0] not in case.fixed
    }


def with_values(case: Case, values: dict[Place, Any], change: str = "") -> Case:
    given = mapped(case.given, lambda place, leaf: values.get(place, leaf))
    return replace(case, given=given, change=change)


def fitted(case: Case, rng: Any) -> Case | None:
    """With each argument shaped like the result that it follows. None if the reference fails."""
    case = replace(case, given=dict(case.given))
    run = Run(case)

    def fit() -> None:
        for name, variable in case.shaped_like.items():
            if (shape := tuple(run.names[variable].shape)) != tuple(case.given[name].shape):
                case.given[name] = fresh(case.given[name], rng, shape)

    with suppress(*FAILURES):
        run.go(fit)
        return case
    return None


def resized(case: Case, sizes: Sizes, rng: Any) -> Case:
    values = {}
    for place, array in arrays_in(case.given).items():
        shape = tuple(sizes.get((place, axis), length) for axis, length in enumerate(array.shape))
        if shape != tuple(array.shape):
            values[place] = fresh(array, rng, shape)
    return with_values(case, values)


def rescaled(case: Case, lengths: dict[int, int], rng: Any) -> Case | None:
    """Axes that were equal stay equal, and so does a setting that was equal to one."""
    case = with_values(case, {p: lengths.get(v, v) for p, v in settings_of(case).items()})
    sizes = {axis: lengths[n] for n, axes in _axes(case).items() if n in lengths for axis in axes}
    return fitted(resized(case, sizes, rng), rng)


def shrunk(case: Case, small: int = SMALL) -> Case | None:
    rng = np.random.default_rng(0)
    if size_of(case.given) <= small:
        return case
    tables = {p: table.head(60) for p, table in leaves(case.given) if is_pandas(table)}
    case = with_values(case, tables)
    # A length keeps its remainder, so that a stride which divided it still does.
    step, axes = _step(case), _axes(case)
    lengths: dict[int, int] = {}
    for length in sorted(n for n in axes if n > LONG):
        shorter = (n for n in count(6) if (length - n) % step == 0)
        lengths[length] = min(
            length, next(n for n in shorter if n not in (*axes, *lengths.values()))
        )
    if smaller := lengths and rescaled(case, lengths, rng):
        case = smaller
    else:
        for length in sorted(lengths, reverse=True):
            case = rescaled(case, {length: lengths[length]}, rng) or case
    return case if size_of(case.given) <= LARGEST else None


def refreshed(case: Case, rng: Any, signed: bool = True, near: bool = False) -> Case:
    """Other values for the same call. Whole numbers are settings, unless there is nothing else."""
    has_arrays = any(is_array(v) or is_pandas(v) for _, v in leaves(case.given))
    has_data = has_arrays or any(map(_is_list_of_numbers, case.given.values()))

    def change(place: Place, leaf: Any) -> Any:
        if is_array(leaf):
            return nearby(leaf, rng) if near else fresh(leaf, rng, signed=signed)
        if is_pandas(leaf) and hasattr(leaf, "iloc"):
            return leaf.sample(frac=0.8, random_state=order).sort_index()
        if isinstance(leaf, float) and leaf not in (0, 1) and not PRECISION.search(str(place[-1])):
            return float(f"{leaf * rng.uniform(1 - NEAR if near else 0.75, 0.99):.3g}")
        if type(leaf) is int and leaf > 1 and not has_data and not FIXED.search(str(place)):
            return leaf + 2 * (-1 - order % (leaf // 4) if leaf > 5 else 1 + order % 3)
        return leaf

    order = int(rng.integers(1000))  # One for all tables, whose rows may belong together.
    given = {}
    for name, value in case.given.items():
        if _is_list_of_numbers(value) and (not has_arrays or np.asarray(value).dtype.kind == "f"):
            is_real = np.asarray(value).dtype.kind == "f"
            given[name] = nearby(value, rng) if near and is_real else _fresh_list(value, rng)
        elif not has_arrays and (text := _fresh_words(value, rng)):
            given[name] = text
        else:
            given[name] = mapped(value, change, (name,))
    return replace(case, given=given)


def with_real_matrices(case: Case, rng: Any) -> Iterator[Case]:
    """A matrix of small whole numbers looks like labels, but a shuffle keeps its eigenvalues."""
    values = {
        place: fresh(like(array, 0.9 * numbers), rng)
        for place, array in arrays_in(case.given).items()
        if (numbers := numbers_of(array)).ndim == 2 and numbers.dtype.kind == "f"
        if is_categorical(numbers) and numbers.max() > 1
    }
    if values:
        yield with_values(case, values)


def amplified(case: Case) -> Case | None:
    """With what is tiny made larger, since a mistake in a tiny term would pass for rounding."""
    values = {}
    for place, leaf in leaves(case.given):
        if isinstance(leaf, float) and 0 <= leaf <= 1e-3 and not PRECISION.search(str(place[-1])):
            values[place] = 0.13
        elif _is_real(leaf) and 0 < (size := np.abs(numbers_of(leaf)).max()) < 0.01:
            values[place] = like(leaf, numbers_of(leaf) * (0.2 / size))
    return with_values(case, values) if values else None


def without_ones(case: Case) -> Iterator[Case]:
    """A factor of 1 can be forgotten with no effect."""
    for place, leaf in leaves(case.given):
        name = place[-1] if isinstance(leaf, float) and leaf == 1 else None
        if isinstance(name, str) and not (EXPONENT.fullmatch(name) or PRECISION.search(name)):
            yield with_values(case, {place: 0.8}, f"{name} = 0.8")


def cut_short(case: Case) -> Iterator[Case]:
    """Every method converges to the same answer, so only its first steps show which it is."""
    for place, most in settings_of(case).items():
        if most > LONG and MOST_STEPS.search(str(place[-1])):
            yield with_values(case, {place: 3}, f"{place[-1]} = 3")


def widened(case: Case) -> Case:
    """With numbers of both signs spread further, so that more of them pass any threshold."""
    arrays = {p: (a, numbers_of(a)) for p, a in arrays_in(case.given).items() if _is_real(a)}
    modest = {p: (a, n) for p, (a, n) in arrays.items() if -3 < n.min() < 0 < n.max() < 3}
    return with_values(case, {place: like(a, 3 * n) for place, (a, n) in islice(modest.items(), 1)})


def with_more_axes(case: Case, stub: str) -> Iterator[Case]:
    """For an argument whose documented shape has any number of axes: (N, d_1, ..., d_k)."""
    for name, array in case.given.items():
        if is_array(array) and array.ndim == 2 and re.search(rf"\b{name}\b.*\(.*, \.\.\.", stub):
            rows, length = array.shape
            for factor in islice((n for n in range(2, length) if length % n == 0), 1):
                yield with_values(case, {(name,): array.reshape(rows, factor, -1)})


def beyond(case: Case, rng: Any, only_settings: bool) -> Iterator[Case]:
    """Calls of a kind that the course never makes, and that the reference still answers."""
    if only_settings:
        found = [*without_ones(case), *_other_settings(case)]
    else:
        yield from islice(_other_shapes(case, rng), 6)
        found = [*_other_sizes(case), *_other_settings(case), *_other_lists(case)]
    yield from filter(None, (fitted(other, rng) for other in found))


def _other_settings(case: Case) -> Iterator[Case]:
    # With no arrays, the numbers are the data, and may be the ends of a range.
    numbers = [v for _, v in leaves(case.given) if type(v) in (int, float)]
    numbers = [] if arrays_in(case.given) else numbers
    for place, value in list(settings_of(case).items())[:6]:
        if isinstance(place[-1], str) and 0 <= value <= LONG:
            for other in sorted({value - 1, value + 1, value + 2 * (value > 1)} - {-1, value}):
                if all((other - n) * (value - n) > 0 for n in numbers if n != value):
                    yield with_values(case, {place: other}, f"{place[-1]} = {other}")


def _other_sizes(case: Case) -> Iterator[Case]:
    arrays = arrays_in(case.given).items()
    real = ((p, a) for p, a in arrays if _is_real(a) and p[0] not in case.inside)
    for place, array in islice(real, 1):
        numbers = numbers_of(array)
        is_share = not numbers.any() or (numbers.min() >= 0 and numbers.max() <= 1)
        for size, word in [] if is_share else [(2000, "large"), (0.02, "small")]:
            values = {place: like(array, numbers * (size / np.abs(numbers).max()))}
            yield with_values(case, values, f"very {word} numbers in {_name(place)}")


def _other_lists(case: Case) -> Iterator[Case]:
    for name, value in case.given.items():
        if type(value) is list and len(value) > 1 and not arrays_in(case.given):
            for items, word in (value[:1], "one item"), (value + value[::-1], "repeated items"):
                yield replace(case, given=case.given | {name: items}, change=f"{word} in {name}")


def _other_shapes(case: Case, rng: Any) -> Iterator[Case]:
    """Axes of one length may be equal by need or by chance. Trying tells which."""

    def with_length(group: Any, length: int) -> Case | None:
        other = fitted(resized(case, dict.fromkeys(group, length), rng), rng)
        if other is None:
            return None
        shape = tuple(arrays_in(other.given)[group[0][0]].shape)
        return replace(other, change=f"{_name(group[0][0])} of shape {shape}")

    step, first = _step(case), next(iter(arrays_in(case.given)), ())
    for length, axes in _axes(case).items():
        free: list[Any] = []
        subsets = (group for size in range(1, len(axes)) for group in combinations(axes, size))
        for group in [*islice(subsets, 40), tuple(axes)] if length > 1 else ():
            if {*group} & {*free} or not (other := with_length(group, length + step)):
                continue
            if any(all(_is_used(other, *axis, n, rng) for n in (1, 2)) for axis in group):
                free += group
                if len(group) < len(axes):
                    yield other
                if (first, 0) in group:
                    yield from filter(None, [with_length(group, 1)])


def _is_used(case: Case, place: Place, axis: int, from_end: int, rng: Any) -> bool:
    """The reference may run only because it ignores a part of an array that is too long."""
    array = arrays_in(case.given)[place]
    if not _is_real(array):
        return False
    numbers = numbers_of(array).copy()
    end = np.moveaxis(numbers, axis, 0)[-from_end:][:1]
    end[...] = np.abs(numbers).max() * rng.uniform(0.5, 1, end.shape) * np.sign(numbers.max())
    with suppress(*FAILURES):
        runs = [Run(one).go() for one in (case, with_values(case, {place: like(array, numbers)}))]
        results = (
            [v for v in map(run.names.get, case.results) if is_array(v) or np.isscalar(v)]
            for run in runs
        )
        return distance(*results) > 0
    return False


def _axes(case: Case) -> dict[int, list[tuple[Place, int]]]:
    found = defaultdict(list)
    for place, array in arrays_in(case.given).items():
        if place[0] not in (*case.shaped_like, *case.fixed):
            for axis, length in enumerate(array.shape):
                found[length].append((place, axis))
    return found


def _step(case: Case) -> int:
    return math.lcm(2, *(value for value in settings_of(case).values() if 1 < value <= 4))


def _is_real(leaf: Any) -> bool:
    numbers = numbers_of(leaf) if is_array(leaf) else np.zeros(0)
    return bool(numbers.size and numbers.dtype.kind == "f" and not is_categorical(numbers))


def _is_list_of_numbers(value: Any) -> bool:
    if type(value) is not list or len(value) < 2:
        return False
    with suppress(ValueError):
        return {type(leaf) for _, leaf in leaves(value)} <= {int, float} and np.size(value) > 1
    return False


def _fresh_list(value: list[Any], rng: Any) -> Any:
    """A short list of whole numbers has few others in its range, so that is widened a little."""
    array = np.asarray(value)
    if array.dtype.kind == "i" and not is_categorical(array):
        array = np.where(array == array.max(), array.max() + 3, array)
    new = iter(fresh(array, rng).ravel().tolist())
    return mapped(value, lambda place, leaf: next(new))


def _fresh_words(value: Any, rng: Any) -> Any:
    """Prose or a list of words, in another order. None for text that may have a grammar."""
    is_prose = isinstance(value, str) and re.fullmatch(r"(?:[^\W\d_]+[ \n.,;:!?'-]+)+", f"{value} ")
    words = re.findall(r"\w+", value) if is_prose else value
    if type(words) is not list or not all(type(w) is str and w.isalpha() for w in words):
        return None
    if len(words) < 4 or words == sorted(words) or max(map(len, words)) == 1:
        return None
    new = iter(rng.choice(words, len(words), replace=len({*words}) < len(words)).tolist())
    return re.sub(r"\w+", lambda _: next(new), value) if is_prose else list(new)


def _name(place: Place) -> str:
    return str(place[0]) + "".join(f"[{key!r}]" for key in place[1:])
