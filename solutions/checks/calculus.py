"""Finite differences, and the inputs of the derivations' hidden checks.

Those checks take their right values from definitions (a loss, a density, Bayes' rule), and never
from the formulas that students are asked to derive. The values are constants, computed once.
"""

import math

import numpy as np

from grader.checks import expect

RTOL = 1e-4  # Finite differences are good to 1e-7 here, and every named mistake is 5% off or more.

X = np.round(2.4 * np.sin(np.arange(5, 41) ** 2), 1).reshape(9, 4)  # Numbers with no pattern.
LABELS = np.array([1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0])
THETA = np.array([0.7, -0.5, 0.3, 0.45])


def gradient(function, point, step=1e-5):
    nudges = step * np.eye(len(point))
    return np.array([function(point + d) - function(point - d) for d in nudges]) / (2 * step)


def hessian(function, point):
    return gradient(lambda near: gradient(function, near, 2e-4), point, 2e-4)


def log_gaussian(x, mean, sigma):
    """The log of the normal density, at one point or at each row."""
    distance = np.sum((x - mean) @ np.linalg.inv(sigma) * (x - mean), axis=-1)
    return -(distance + np.linalg.slogdet(2 * np.pi * sigma)[1]) / 2


def poisson_pmf(y, rate):
    return math.exp(-rate) * rate**y / math.factorial(y)


def expect_proportional(found, right, name):
    """Right up to a positive factor, which is all that convexity needs."""
    matrix = expect(found, name).array(right.shape)
    direction = matrix / (np.abs(matrix).max() or 1)
    expect(direction, f"{name}, rescaled").close_to(right / np.abs(right).max(), rtol=RTOL)
