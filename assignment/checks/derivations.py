"""The small inputs on which the derivations are tried, and how their results are read."""

from copy import deepcopy

import numpy as np

from grader.checks import expect, fail

X = np.round(2 * np.cos(np.arange(21) ** 2), 1).reshape(7, 3)  # Numbers with no pattern.
LABELS = np.array([1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0])
TARGETS = np.array([2.0, 0.0, 1.0, 2.0, 0.0, 1.0, 1.0])
WEIGHTS = np.array([0.5, 2.0, 1.0, 0.25, 3.0, 1.5, 0.75])
THETA = np.array([0.4, -0.3, 0.6])

PHI, MU_0, MU_1, SIGMA = 0.3, X[0], X[1], np.cov(X.T)

JOINT = np.array([[[0.2, 0], [0.075, 0.025]], [[0.1, 0], [0.3, 0.1]], [[0.12, 0], [0.06, 0.02]]])

COUNTS = (0, 1, 4)
RATES = (0.5, 3.0)
ETA = 0.8
SCALE = 1.5


class Die:
    """The exponential family on 0, 1, ..., sides - 1 in which b(y) = 1."""

    def __init__(self, sides):
        self.faces = np.arange(sides)

    def average(self, values, eta):
        odds = np.exp(np.asarray(eta, dtype=float)[..., None] * self.faces)
        return odds @ values / odds.sum(axis=-1)

    def mean(self, eta):
        return self.average(self.faces, eta)

    def variance(self, eta):
        return self.average(self.faces**2, eta) - self.mean(eta) ** 2


def call(function, *arguments):
    """With copies, so that a function which changes one spoils no later check."""
    return function(*deepcopy(arguments))


def several(result, function, *names):
    """The values that a function returned, which must be one for each name."""
    if isinstance(result, dict) and set(result) == set(names):
        return [result[name] for name in names]
    if not _is_sequence(result) or len(result) != len(names):
        fail(f"`{function}` must return {len(names)} values: {', '.join(names)}.")
    return list(result)


def intercept_and_weights(result, n):
    """From a pair in either order, or from one vector with the intercept first."""
    if isinstance(result, np.ndarray) or (_is_sequence(result) and len(result) == n + 1):
        whole = expect(result, "theta_0 and theta").array((n + 1,))
        return whole[0], whole[1:]
    first, second = several(result, "logistic_parameters", "theta_0", "theta")
    vector_first = first.size > 1 if isinstance(first, np.ndarray) else _is_sequence(first)
    return (second, first) if vector_first else (first, second)


def _is_sequence(value):
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def numbers(function, name, arguments):
    """The number that a function returns for each of the arguments."""
    return np.array([expect(function(argument), name).array(()) for argument in arguments])


def family_probabilities(family, counts, rates):
    """b(y) exp(eta T(y) - a(eta)) from your four functions, with a row for each rate."""
    b = numbers(family.base_measure, "b(y)", counts)
    t = numbers(family.sufficient_statistic, "T(y)", counts)
    eta = numbers(family.natural_parameter, "eta", rates)
    a = numbers(family.log_partition, "a(eta)", eta.tolist())
    with np.errstate(all="ignore"):
        return b * np.exp(np.outer(eta, t) - a[:, None])


def expect_moments(result, family, right):
    mean, variance = several(result, f"{family.lower()}_moments", "mean", "variance")
    expect(mean, f"the {family} mean").close_to(right[0], rtol=1e-4)
    expect(variance, f"the {family} variance").close_to(right[1], rtol=1e-4)


def expect_estimates(result, right, names):
    """Compare some of the four results of `gda_estimates` with the right ones."""
    found = several(result, "gda_estimates", "phi", "mu_0", "mu_1", "sigma")
    for name, value, wanted in zip(("phi", "mu_0", "mu_1", "sigma"), found, right, strict=True):
        if name in names:
            expect(value, name).close_to(wanted, rtol=1e-4)
