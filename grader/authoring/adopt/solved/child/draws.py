"""A function that draws random numbers is judged by what holds for any right draw.

Two kinds are known: each entry is one of two values, as under dropout; or all are drawn alike, as
a network's first weights are.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .case import Case, Run
from .judging import Claim, Judge, Judged, UnfairError, Values
from .values import (
    SCALARS,
    arrays_in,
    copied,
    distance,
    is_array,
    largest,
    leaves,
    numbers_of,
    size_of,
)
from .varying import rescaled, settings_of, with_values

UNKNOWN = "it draws random numbers, and right solutions may draw them otherwise"
SIGMAS = 6  # A right solution is this many standard errors off once in 500 million.
DRAWS = 200


def judged(judge: Judge, case: Case, rng: Any) -> Judged:
    """Any case, whether or not it draws."""
    right, runs = judge.observed(case), _runs(case, 1, 2, 3)
    if not (drawn := _drawn_parts(right, runs)):
        return judge.judged(case, right)
    if not all(is_array(value) and value.ndim for value in drawn.values()):
        raise UnfairError(UNKNOWN)
    has_data = any(not isinstance(leaf, SCALARS) for _, leaf in leaves(case.given))
    found = _either(case, right, rng) if has_data else _spread(judge, case, right, runs)
    if not found.passes():
        raise UnfairError(UNKNOWN)
    return found


def _runs(case: Case, *seeds: int) -> list[Run]:
    return [Run(case, seed).go() for seed in seeds]


def _drawn_parts(right: Values, runs: list[Run]) -> Values:
    return {
        part: value
        for part, value in right.items()
        if any(distance(run.value(*part), value) > 1e-7 * largest(value) for run in runs)
    }


def with_given_weights(judge: Judge, case: Case) -> Case:
    """What a constructor draws is set by the check, so that the methods' results are known."""
    for variable, line in case.instances.items():
        end = case.lines.index(line) + 1
        if end == len(case.lines):
            continue
        making = replace(case, lines=case.lines[:end])
        one, other = (judge.attributes(Run(making, s).go().names[variable]) for s in (1, 2))
        for name in (name for name in one if distance(one[name], other.get(name))):
            key = f"{variable}_{name}"
            case = replace(
                case,
                lines=[*case.lines[:end], f"{variable}.{name} = given.{key}", *case.lines[end:]],
                given=case.given | {key: copied(one[name])},
                fixed=[*case.fixed, key, *re.findall(r"given\.(\w+)", line)],
            )
    return case


def _spread(judge: Judge, case: Case, observed: Values, runs: list[Run]) -> Judged:
    sizes = {place: value for place, value in settings_of(case).items() if value > 1}
    for factor in 1, 3, 9, 27, 81:  # Odd, so that an odd size stays odd.
        larger = with_values(case, {p: value * factor for p, value in sizes.items()}, case.change)
        if factor > 1:
            observed, runs = judge.observed(larger), _runs(larger, 1, 2, 3)
        drawn = _drawn_parts(observed, runs)
        if min(map(size_of, drawn.values())) >= 300 or size_of(drawn) > 30_000:
            break
    runs = runs + _runs(larger, *range(4, 11))
    claims = []
    for part, value in observed.items():
        if part not in drawn:
            exact = judge.is_shape_required(part[1] or part[0], value)
            how = "close" if is_array(value) or largest(value) else "equal"
            claims.append(Claim(how, *part, value, 1e-5, 1e-9, exact))
            continue
        samples = np.array([numbers_of(run.value(*part)).ravel() for run in runs], float)
        if not (samples[0] % 1).any() and samples.shape[1] == len(np.unique(samples[0])):
            raise UnfairError(UNKNOWN)  # A mean and a spread would pass a draw with repeats too.
        means, variances, size = samples.mean(1), samples.var(1), samples.shape[1]
        mean, deviation = means.mean(), (variances.mean() + means.var()) ** 0.5
        errors = (
            max(deviation / size**0.5, means.std()),
            max(deviation / (2 * size) ** 0.5, np.sqrt(variances).std(), deviation / 100),
        )
        right = {
            "shape": tuple(value.shape),
            "mean": _with_tolerance(mean, errors[0]),
            "deviation": _with_tolerance(deviation, errors[1]),
        }
        claims.append(Claim("spread", *part, right))
    if not any(
        c.how == "spread" and c.right["deviation"][1] < c.right["deviation"][0] / 2 for c in claims
    ):
        raise UnfairError(UNKNOWN)
    return Judged(larger, claims)


def _either(case: Case, observed: Values, rng: Any) -> Judged:
    (expression, key), first = next(iter(observed.items()))
    shapes = {tuple(array.shape) for array in arrays_in(case.given).values()}
    if len(observed) > 1 or key is not None or tuple(first.shape) not in shapes:
        raise UnfairError(UNKNOWN)
    factor = int(np.ceil((1200 / size_of(first)) ** (1 / first.ndim)))
    larger = rescaled(case, {length: length * factor for length in first.shape}, rng)
    if larger is None:
        raise UnfairError(UNKNOWN)
    # A backward pass must follow the draw of the student's own forward pass.
    names = [name for name in case.earlier if name in case.shaped_like.values()] + [expression]
    runs = (Run(larger, seed).go() for seed in range(DRAWS))
    draws = np.array([[numbers_of(run.value(name)) for name in names] for run in runs], float)
    order = np.abs(draws).sum(1, keepdims=True).argsort(0)
    one, other = (np.take_along_axis(draws, order[[end]], 0)[0] for end in (0, -1))
    is_one, is_other = (np.isclose(draws, option, 1e-6, 0).all(1) for option in (one, other))
    if not (is_one ^ is_other).all() or min(is_one.sum(0).min(), is_other.sum(0).min()) < 2:
        raise UnfairError(UNKNOWN)
    shares = is_one.reshape(DRAWS, -1).mean(1)
    error = max(shares.std(), (shares.mean() * (1 - shares.mean()) / is_one[0].size) ** 0.5)
    right = {"one": one, "other": other, "share": _with_tolerance(shares.mean(), error)}
    right |= {"follows": True} if len(names) > 1 and not one.any() else {}
    claim = Claim("either", f"[{', '.join(names)}]", None, right, 1e-4)
    return Judged(replace(larger, change=case.change), [claim])


def _with_tolerance(value: float, error: float) -> tuple[float, float]:
    return float(f"{value:.4g}"), float(f"{(SIGMAS + 1) * error:.2g}")
