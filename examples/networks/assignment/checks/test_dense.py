import numpy as np
from spirals import slopes, waves

from grader.checks import expect


def test_forward(student):
    """`dense_forward` is right on one example."""
    x, weights = np.array([[1.0, 2.0]]), np.array([[1.0, 0.0, 2.0], [0.0, 1.0, 3.0]])
    output, _ = student.nets.layers.dense_forward(x, weights, np.ones(3))
    expect(output, "the output").close_to([[2, 3, 9]])


def test_backward(student):
    """The gradient of the weights agrees with finite differences."""
    layers, given = student.nets.layers, (waves(4, 2), waves(2, 3), waves(3))
    found = layers.dense_backward(np.ones((4, 3)), layers.dense_forward(*given)[1])
    right = slopes(lambda: layers.dense_forward(*given)[0].sum(), given[1])
    expect(found[1], "the gradient of the weights").close_to(right)
