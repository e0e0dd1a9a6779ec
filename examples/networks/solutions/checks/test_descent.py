import pytest
from spirals import bowl, waves

from grader.checks import expect


@pytest.mark.points(3)
def test_descent(student, reference):
    """The losses are right, and the parameters are left at their last values."""
    found, right = ({"u": waves(2, 3), "v": waves(4)} for _ in range(2))
    losses = student.training.descend(bowl, found, 0.3, 5)
    expect(losses, "the losses").close_to(reference.training.descend(bowl, right, 0.3, 5))
    expect(found, "the parameters").close_to(right)
