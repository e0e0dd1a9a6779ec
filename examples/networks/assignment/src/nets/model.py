"""Problem 3: two dense layers, with a tanh between them."""

import numpy as np

from .layers import cross_entropy, dense_backward, dense_forward


class Network:
    def __init__(self, inputs, hidden, classes):
        random = np.random.default_rng(0)
        self.parameters = {
            "W1": random.normal(size=(inputs, hidden)) / inputs**0.5,
            "b1": np.zeros(hidden),
            "W2": random.normal(size=(hidden, classes)) / hidden**0.5,
            "b2": np.zeros(classes),
        }

    def gradients(self, x, y):
        """Returns the loss, and a dict of its gradients with the keys of `parameters`."""
        p = self.parameters
        # *** START CODE HERE ***
        # *** END CODE HERE ***
