import numpy as np
from spirals import bowl

from grader.checks import expect


def test_halving(student):
    """On a square, a rate of 0.25 halves the parameter at each step."""
    losses = student.training.descend(bowl, {"w": np.array([4.0])}, 0.25, 3)
    expect(losses, "the losses").close_to([16, 4, 1])
