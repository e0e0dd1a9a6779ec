"""Invents inputs near one of the author's. They cost nothing, and only staff see the results."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from grader.adopt.examples import Example
from grader.adopt.trial import FAULTS, Trial, UnfairError, arrays_in, is_data, with_arrays
from grader.checks.literals import Built, File, written
from grader.checks.replay import Case

MAX_PROBES = 10  # Of one function.
LARGE, SHORT = 5000, 12  # An input that costs more than this is cut to about that length.
OTHER_VALUES, INTEGERS = "other values", "matrices of integers"

Values = dict[str, Any]


def probes_near(
    base: Example, real: list[Example], trial: Trial, most: int = MAX_PROBES
) -> list[Example]:
    """They keep each plain rule that an argument keeps in all of the `real` calls."""
    case = _detached(base.case)
    values = {name: trial.value(text) for name, text in case.inputs.items()}
    found: list[Example] = []
    seen = [base.case.right]
    shapes = _shapes_made(case, trial)
    if base.cost > LARGE and any(max(_lengths(v), default=0) > 4 * SHORT for v in values.values()):
        values = _cut(values)
    rules = {name: _rules_of(value) for name, value in values.items()}
    for one in real:
        for name in rules.keys() & one.case.given.keys():
            rules[name] &= _rules_of(trial.value(one.case.given[name]))

    def tried(change: str, others: Values) -> Example:
        varied = _fitted(case, others, shapes, trial)
        return trial.judged(replace(base, case=varied, change=change, is_fixed=False))

    for change, others in _variations(values):
        broken = {name for name in values if not rules[name] <= _rules_of(others[name])}
        if broken and change != OTHER_VALUES:
            continue
        others |= {name: values[name] for name in broken}
        with suppress(UnfairError, *FAULTS):
            probe = tried(change, others)
            if change == INTEGERS:  # The solution itself may cut off its fractions.
                right = tried(change, with_arrays(others, _as_floats)).case.right
                if trial.differing(replace(probe, case=structs.replace(probe.case, right=right))):
                    continue
            if probe.is_steady and probe.case.right not in seen:
                seen.append(probe.case.right)
                found.append(probe)
        if len(found) == most:
            break
    return found


def _variations(values: Values) -> Iterator[tuple[str, Values]]:
    rng = np.random.default_rng(0)
    yield OTHER_VALUES, {name: _other(value, rng) for name, value in values.items()}
    lengths = [n for value in values.values() for n in _lengths(value) if n > 1]
    for label, put, number in _settings(values):
        if number > 4 and number in lengths:  # It gives the size of another argument.
            continue
        steps = (-1, 2) if number <= 2 else (-2, 2)  # An odd size stays odd.
        for other in [number + step for step in steps] if type(number) is int else [number or 0.5]:
            if other != number and (other >= 0 or number < 0):
                yield f"{label} = {other}", put(other)
    for name, value in values.items():
        if len(shape := getattr(value, "shape", ())) > 1:
            longer = with_arrays(
                value, lambda a: np.concatenate([a, a[..., :2] / 2], -1).astype(a.dtype)
            )
            yield f"{name} of shape {(*shape[:-1], longer.shape[-1])}", values | {name: longer}
    for length in dict.fromkeys(lengths[:2]):
        yield f"a length of 1 in place of {length}", _resized(values, {length: 1})
    yield INTEGERS, with_arrays(values, _as_integers)
    for factor in 1000, 0.001:

        def scaled(array: Any, factor: float = factor) -> Any:
            return array * factor if array.dtype.kind == "f" else array

        yield f"numbers that are {factor} times as large", with_arrays(values, scaled)


def _as_integers(array: Any) -> Any:
    if array.ndim != 2 or array.dtype.kind != "f" or not np.isfinite(array).all():
        return array
    return np.round(9 * array / (np.abs(array).max(initial=0) or 1)).astype(int)


def _as_floats(array: Any) -> Any:
    return array.astype(float) if array.ndim == 2 and array.dtype.kind == "i" else array


def _rules_of(value: Any) -> set[str]:
    """What an assignment may well promise of such an argument."""
    is_numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
    arrays = [np.array(value)] if is_numbers else arrays_in(value)
    if len(arrays) != 1 or arrays[0].dtype.kind not in "iuf" or not arrays[0].ndim:
        return set()
    array = np.nan_to_num(arrays[0].astype(float), posinf=1e9, neginf=-1e9)
    is_symmetric = array.ndim == 2 and np.array_equal(array.round(9), array.T.round(9))
    facts = {
        "whole": (array == np.floor(array)).all(),
        "at most 1": (np.abs(array) <= 1).all(),
        "sorted": array.ndim == 1 and (np.diff(array) >= 0).all(),
        "columns add up to 1": np.allclose(array.sum(axis=0), 1),
        "rows add up to 1": np.allclose(array.sum(axis=-1), 1),
        "unit rows": np.allclose((array**2).sum(axis=-1), 1),
        # A symmetric image or kernel is mostly a weak input, and no rule.
        "covariances": is_symmetric and (np.linalg.eigvalsh(array) > 1e-9).all(),
        "distances": is_symmetric and not array.diagonal().any(),
    }
    is_constant = array.size > 1 and np.ptp(array) == 0  # Such as biases that start at 0.
    return set() if is_constant else {name for name, holds in facts.items() if holds}


def _other(value: Any, rng: Any) -> Any:
    """Whole numbers and text keep their entries, in another order."""

    def moved(array: Any) -> Any:
        if array.dtype.kind == "f" and (array != np.floor(array)).any():
            return (array * rng.uniform(0.7, 1, array.shape)).astype(array.dtype)
        if array.dtype.kind == "f" and array.size and (array == array.flat[0]).all():
            return (array + rng.uniform(0, 0.5, array.shape)).astype(array.dtype)
        return np.roll(array, 1, axis=0) if array.ndim else array

    if isinstance(value, float):
        return 0.8 * value
    if isinstance(value, str) and " " in value:
        return " ".join(value.split(" ")[:0:-1])
    if isinstance(value, list):
        value = [*value[1:], *value[:1]] if not hasattr(value[:1] and value[0], "shape") else value
    return with_arrays(value, moved)


def _settings(values: Values) -> Iterator[tuple[str, Callable[[Any], Values], Any]]:
    """Each number that is an argument or stands in a small dict, and a way to replace it."""
    for name, value in values.items():
        if type(value) in (int, float):
            yield name, lambda new, name=name: values | {name: new}, value  # type: ignore[misc]
        elif isinstance(value, dict) and len(value) < 8 and not _is_numbering(value):
            for key, put, number in _settings(value):
                yield key, lambda new, name=name, put=put: values | {name: put(new)}, number  # type: ignore[misc]


def _is_numbering(table: dict[Any, Any]) -> bool:
    """Such as each state's row in a matrix."""
    numbers = [number for number in table.values() if type(number) is int]
    return len(table) > 1 and sorted(numbers) == list(range(len(table)))


def _lengths(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else tuple(getattr(value, "shape", ()))


def _cut(values: Values) -> Values:
    long = sorted({n for value in values.values() for n in _lengths(value) if n > 4 * SHORT})
    return _resized(values, {length: SHORT + rank for rank, length in enumerate(long)})


def _resized(values: Values, lengths: dict[int, int]) -> Values:
    """Each axis and each list of such a length keeps its middle."""

    def middle(length: int) -> slice:
        start = (length - lengths.get(length, length)) // 2
        return slice(start, start + lengths.get(length, length))

    values = {k: v[middle(len(v))] if isinstance(v, list) else v for k, v in values.items()}
    resized: Values = with_arrays(values, lambda array: array[tuple(map(middle, array.shape))])
    return resized


def _detached(case: Case) -> Case:
    """Without the earlier steps that only made an array, which a probe is free to change."""
    arrays = ("array(", "stored(", "tensor(")
    steps = case.needed({name for name, text in case.given.items() if not text.startswith(arrays)})
    read = {name for step in steps for name in step.reads}
    given = {name: text for name, text in case.given.items() if name in read}
    return structs.replace(case, steps=tuple(steps), given=given, right={}, asserts="")


def _made(case: Case, trial: Trial) -> Values:
    """What the earlier steps give."""
    made: Values = {}
    own = {name for step in case.steps for name in step.results}
    for end, step in enumerate(case.steps[:-1], 1):
        looks = {name: name for name in step.results}
        made |= trial.observe(Case(steps=case.steps[:end], given=case.given, looks=looks), own)
    return made


def _shapes_made(case: Case, trial: Trial) -> dict[str, tuple[int, ...]]:
    with suppress(*FAULTS):
        return {name: _lengths(v) for name, v in _made(case, trial).items() if is_data(v)}
    return {}


def _fitted(case: Case, values: Values, shapes: dict[str, tuple[int, ...]], trial: Trial) -> Case:
    """An array that had the shape of an earlier result, as a gradient does, gets its new shape."""
    before = {name: _lengths(trial.value(case.given[name])) for name in values}
    given = case.given | {name: written(value, trial.arrays) for name, value in values.items()}
    made = _made(structs.replace(case, given=given), trial)
    early = {name for step in case.steps[:-1] for name in step.reads}
    for name in values.keys() - early:
        twin = next((other for other, shape in shapes.items() if shape == before[name] != ()), "")
        if twin and not isinstance(values[name], list | Built | File):
            fitted = with_arrays(values[name], lambda a, to=made[twin]: np.resize(a, _lengths(to)))  # type: ignore[misc]
            given[name] = written(fitted, trial.arrays)
    given |= {name: written(value, trial.arrays) for name, value in made.items() if name in given}
    return structs.replace(case, given=given)
