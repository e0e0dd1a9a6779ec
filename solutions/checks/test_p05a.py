import numpy as np
import pytest
from calculus import RTOL, X, gradient, hessian
from derivations import call

from grader.checks import expect

Y = np.array([2.4, -1.0, 0.3, 3.1, -2.2, 0.8, 1.9, 2.7, -0.5])
WEIGHTS = np.array([0.2, 3.1, 1.4, 0.05, 2.2, 0.7, 4.0, 0.4, 1.1])


def loss_of_residuals(residuals):
    return np.sum(WEIGHTS * residuals**2) / 2


def loss(theta):
    return loss_of_residuals(X @ theta - Y)


MATRIX = hessian(loss_of_residuals, np.zeros(len(Y))) / 2  # r'Wr has the Hessian 2W.
# The loss is quadratic, so one Newton step from anywhere lands on its minimum.
BEST = -np.linalg.solve(hessian(loss, np.zeros(4)), gradient(loss, np.zeros(4)))


@pytest.mark.points(0.5)
def test_matrix(student):
    """W turns the weighted loss into a quadratic form."""
    expect(call(student.p05a_weighted.weight_matrix, WEIGHTS), "W").close_to(MATRIX, rtol=RTOL)


@pytest.mark.points(1.5)
def test_theta(student):
    """theta minimises the weighted loss."""
    found = call(student.p05a_weighted.weighted_theta, X, Y, WEIGHTS)
    expect(found, "theta").close_to(BEST, rtol=RTOL)
