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
        sums, first = dense_forward(x, p["W1"], p["b1"])
        hidden = np.tanh(sums)
        scores, second = dense_forward(hidden, p["W2"], p["b2"])
        loss, d_scores = cross_entropy(scores, y)
        d_hidden, d_w2, d_b2 = dense_backward(d_scores, second)
        _, d_w1, d_b1 = dense_backward(d_hidden * (1 - hidden**2), first)
        return loss, {"W1": d_w1, "b1": d_b1, "W2": d_w2, "b2": d_b2}
        # *** END CODE HERE ***
