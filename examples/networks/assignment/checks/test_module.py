import torch

from grader.checks import expect


def test_shape(student):
    """There is a score for each example and class."""
    model = student.nets.with_torch.Classifier(2, 4, 3)
    expect(model(torch.ones(5, 2)), "the scores").array((5, 3))
