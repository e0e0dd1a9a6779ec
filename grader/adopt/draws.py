"""What holds for any right draw of a function's random numbers, found from many runs.

Two kinds are known: each entry is one of two values, as under dropout; or all entries are drawn
alike, as a network's first weights are.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from grader.checks.expect import same
from grader.checks.literals import Drawn, written
from grader.sandbox import tensors

SIGMAS = 7  # A right solution is this many standard errors off less than once in a billion.
FEW, MOST = 12, 200  # Runs.
ENOUGH_EITHER, ENOUGH_SPREAD = 100, 200  # Entries, below which a wrong draw might pass.

Values = dict[str, Any]


def alike(values: Values, others: Values) -> bool:
    return all(written(value, {}) == written(others[name], {}) for name, value in values.items())


def facts_of(
    values: Values, runs: Iterator[Values], has_data: bool
) -> tuple[Values, dict[str, list[str]]] | None:
    """The facts of each drawn result, and for some the variables whose draw they must follow.

    A run also holds the earlier steps' results, each under its variable after a space.
    """
    first = list(islice(runs, FEW))
    drawn = [name for name in values if not all(alike({name: values[name]}, r) for r in first)]
    if len(drawn) == 1 and (shape := _numbers(values[drawn[0]]).shape):
        leaders = [
            name
            for name, value in first[0].items()
            if name[0] == " " and _numbers(value).shape == shape
            if not alike({name: value}, first[1])
        ][-1:]
        if either := _either([*leaders, *drawn], chain(first, runs)):
            return {drawn[0]: either}, {drawn[0]: [name.strip() for name in leaders]}
    # With data among its inputs, a mean and a spread would pass much that is wrong.
    if has_data:
        return None
    sizes: list[int] = []
    try:
        facts = {name: _spread([run[name] for run in first], sizes) for name in drawn}
    except ValueError:
        return None
    return (facts, {}) if max(sizes, default=0) >= ENOUGH_SPREAD else None


def _either(names: list[str], runs: Iterator[Values]) -> Drawn | None:
    draws = (np.array([_numbers(run[name]) for name in names]) for run in runs)
    one = next(draws)
    other, seen = one.copy(), [one]
    if one[0].size < ENOUGH_EITHER:
        return None
    for draw in draws:
        is_new = (draw != one).any(axis=0) & (other == one).all(axis=0)
        other = np.where(is_new, draw, other)
        if not ((draw == one).all(axis=0) | (draw == other).all(axis=0)).all():
            return None
        seen += [draw] if len(seen) < FEW else []
        if len(seen) == FEW and (other != one).any(axis=0).all():
            break
    is_swapped = np.abs(one).sum(axis=0) > np.abs(other).sum(axis=0)
    one, other = np.where(is_swapped, other, one), np.where(is_swapped, one, other)
    shares = np.array([(draw == one).all(axis=0).mean() for draw in seen])
    error = max(shares.std(), (shares.mean() * (1 - shares.mean()) / one[0].size) ** 0.5)
    facts = {"one": one, "other": other, "share": _within(shares.mean(), error)}
    return Drawn("either", facts | {"follows": len(names) > 1 and not one.any()})


def _spread(draws: list[Any], sizes: list[int]) -> Any:
    """It raises a ValueError for what is not an array of numbers that are drawn one by one."""
    if isinstance(draws[0], dict):
        return {key: _spread([draw[key] for draw in draws], sizes) for key in draws[0]}
    if all(same(draw, draws[0]) for draw in draws):
        return draws[0]
    samples = np.array([_numbers(draw).ravel() for draw in draws])
    means, size = samples.mean(axis=1), samples.shape[1]
    deviation = samples.std()
    if size < 2 or not np.isfinite(samples).all() or means.std() < 1e-9 * deviation:
        raise ValueError  # A shuffle has the mean and the spread of what was never shuffled.
    sizes.append(size)
    errors = max(deviation / size**0.5, means.std()), deviation / (2 * size) ** 0.5
    spread = max(errors[1], samples.std(axis=1).std(), deviation / 200)
    facts = {"mean": _within(means.mean(), errors[0]), "deviation": _within(deviation, spread)}
    return Drawn("spread", {"shape": _numbers(draws[0]).shape} | facts)


def _numbers(value: Any) -> Any:
    """A lone NaN, if it is no array of numbers."""
    try:
        return np.asarray(tensors.as_array(value) if tensors.is_tensor(value) else value, float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _within(value: float, error: float) -> tuple[float, float]:
    return float(f"{value:.4g}"), float(f"{SIGMAS * error:.2g}")
