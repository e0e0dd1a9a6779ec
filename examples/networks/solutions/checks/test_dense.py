import pytest
from spirals import waves

from grader.checks import credit, expect


def layer():
    return waves(5, 3, phase=1), waves(3, 4, phase=2), waves(4, phase=3)


@pytest.mark.points(2)
def test_forward(student):
    """The output is right."""
    x, weights, bias = layer()
    expect(student.nets.layers.dense_forward(*layer())[0], "the output").close_to(
        x @ weights + bias
    )


@pytest.mark.points(4)
def test_backward(student, reference):
    """The three gradients are right."""
    # Each cache goes back to the code that made it, so its form is the student's business.
    found, right = (
        layers.dense_backward(waves(5, 4, phase=4), layers.dense_forward(*layer())[1])
        for layers in (student.nets.layers, reference.nets.layers)
    )
    expect(found[1], "the gradient of the weights").close_to(right[1])
    credit(0.5)
    expect(found[0], "the gradient of x").close_to(right[0])
    expect(found[2], "the gradient of the bias").close_to(right[2])
