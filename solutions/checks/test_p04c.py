import numpy as np
import pytest
from calculus import RTOL, THETA, X, expect_proportional, hessian
from derivations import Die, call

from grader.checks import expect

DIE = Die(4)  # Neither Bernoulli's variance nor Poisson's passes for this family's.
Y = np.array([3, 0, 1, 3, 2, 1, 2, 0, 1])


def loss(theta):
    odds = np.exp(np.outer(X @ theta, DIE.faces))
    return -np.mean(np.log(odds[np.arange(len(Y)), Y] / odds.sum(axis=1)))


RIGHT = hessian(loss, THETA)


@pytest.fixture(scope="module")
def found(student):
    return call(
        student.p04c_convexity.glm_hessian, THETA, X, Y.astype(float), DIE.mean, DIE.variance
    )


@pytest.mark.points(1)
def test_form(found):
    """The Hessian is right, up to a positive factor."""
    expect_proportional(found, RIGHT, "the Hessian")


@pytest.mark.points(1)
def test_hessian(found):
    """The Hessian matches finite differences of the loss."""
    expect(found, "the Hessian").close_to(RIGHT, rtol=RTOL)
