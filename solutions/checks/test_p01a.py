import numpy as np
import pytest
from calculus import LABELS, RTOL, THETA, X, expect_proportional, hessian
from derivations import call

from grader.checks import expect


def loss(theta):
    h = 1 / (1 + np.exp(-X @ theta))
    return -np.mean(LABELS * np.log(h) + (1 - LABELS) * np.log(1 - h))


RIGHT = hessian(loss, THETA)


@pytest.fixture(scope="module")
def found(student):
    return call(student.p01a_hessian.logistic_hessian, THETA, X, LABELS)


@pytest.mark.points(1)
def test_form(found):
    """The Hessian is right, up to a positive factor."""
    expect_proportional(found, RIGHT, "the Hessian")


@pytest.mark.points(1)
def test_hessian(found):
    """The Hessian matches finite differences of the loss."""
    expect(found, "the Hessian").close_to(RIGHT, rtol=RTOL)
