import pytest
import torch
from spirals import load, waves

from grader.checks import expect


def model_of(code):
    model = code.nets.with_torch.Classifier(2, 5, 3).double()
    shapes = {
        "first.weight": (5, 2),
        "first.bias": (5,),
        "second.weight": (3, 5),
        "second.bias": (3,),
    }
    model.load_state_dict({name: torch.tensor(waves(*shape)) for name, shape in shapes.items()})
    return model


@pytest.mark.points(2)
def test_scores(student, reference, data):
    """The scores are right, for given weights."""
    x = torch.tensor(load(data)[0])
    expect(model_of(student)(x), "the scores").close_to(model_of(reference)(x))


@pytest.mark.points(2)
def test_gradients(student, reference, data):
    """Gradients flow back to the first layer."""
    found, right = model_of(student), model_of(reference)
    for model in found, right:
        model(torch.tensor(load(data)[0])).square().sum().backward()
    expect(found.first.weight.grad, "the gradient").close_to(right.first.weight.grad)
