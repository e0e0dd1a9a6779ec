import numpy as np

from grader.checks import expect


def test_even_scores(student):
    """With equal scores, each of four classes has a quarter."""
    loss, gradient = student.nets.layers.cross_entropy(np.zeros((2, 4)), np.array([0, 3]))
    expect(loss, "the loss").close_to(np.log(4))
    expect(gradient, "the gradient").close_to(np.array([[-3, 1, 1, 1], [1, 1, 1, -3]]) / 8)
