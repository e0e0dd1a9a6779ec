import pytest
from spirals import load, waves

from grader.checks import expect


def gradients(code, data):
    network = code.nets.model.Network(2, 5, 3)
    for phase, (name, value) in enumerate(network.parameters.items()):
        network.parameters[name] = waves(*value.shape, phase=phase)
    return network.gradients(*load(data))


@pytest.mark.points(2)
def test_loss(student, reference, data):
    """The loss is right."""
    expect(gradients(student, data)[0], "the loss").close_to(gradients(reference, data)[0])


@pytest.mark.points(4)
def test_gradients(student, reference, data):
    """All four gradients are right."""
    expect(gradients(student, data)[1], "the gradients").close_to(gradients(reference, data)[1])
