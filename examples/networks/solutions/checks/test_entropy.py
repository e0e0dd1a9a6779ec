import numpy as np
import pytest
from spirals import waves

from grader.checks import expect


def both(student, reference, size):
    """Each gets scores of its own, which it is free to overwrite."""
    return [
        code.nets.layers.cross_entropy(size * waves(6, 4, phase=1), np.array([2, 0, 3, 3, 1, 0]))
        for code in (student, reference)
    ]


@pytest.mark.points(2)
def test_loss(student, reference):
    """The loss is right."""
    found, right = both(student, reference, 2)
    expect(found[0], "the loss").close_to(right[0])


@pytest.mark.points(2)
def test_gradient(student, reference):
    """The gradient is right."""
    found, right = both(student, reference, 2)
    expect(found[1], "the gradient").close_to(right[1])


@pytest.mark.points(1, extra=True)
def test_large_scores(student, reference):
    """Nothing overflows when the scores are in the thousands."""
    found, right = both(student, reference, 3000)
    expect(found, "the loss and its gradient").close_to(right)
