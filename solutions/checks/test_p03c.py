import math

import pytest
from calculus import RTOL, THETA, X, gradient, poisson_pmf
from derivations import call

from grader.checks import expect

COUNT = 3
RIGHT = gradient(lambda theta: math.log(poisson_pmf(COUNT, math.exp(theta @ X[0]))), THETA)


@pytest.mark.points(2)
def test_gradient(student):
    """The gradient matches finite differences of the log-likelihood."""
    found = call(student.p03c_gradient.example_gradient, THETA, X[0], COUNT)
    expect(found, "the gradient").close_to(RIGHT, rtol=RTOL)
