from spirals import load, slopes

from grader.checks import expect


def test_gradient(student, data):
    """The gradient of `b1` agrees with finite differences of your own loss."""
    x, y = load(data)
    network = student.nets.model.Network(2, 4, 3)
    right = slopes(lambda: network.gradients(x, y)[0], network.parameters["b1"])
    expect(network.gradients(x, y)[1]["b1"], "the gradient of b1").close_to(right, rtol=1e-5)
