"""What the public and the hidden checks share."""

import numpy as np


def load(data):
    table = np.loadtxt(data / "spirals.csv", delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2].astype(int)


def waves(*shape, phase=0.0):
    """Numbers with no pattern that a mistake could hide in, and the same on every machine."""
    return np.sin(phase + np.arange(1, np.prod(shape) + 1) ** 2).reshape(shape)


def slopes(loss, values, step=1e-6):
    """The gradient of `loss()` by central differences, as `values` is changed in place."""
    gradient = np.zeros_like(values)
    for index in np.ndindex(values.shape):
        middle = values[index]
        values[index] = middle + step
        above = loss()
        values[index] = middle - step
        gradient[index] = (above - loss()) / (2 * step)
        values[index] = middle
    return gradient


def bowl(parameters):
    """A sum of squares, and its gradients. With it, problem 6 needs no other problem."""
    loss = sum(np.sum(value**2) for value in parameters.values())
    return loss, {name: 2 * value for name, value in parameters.items()}
