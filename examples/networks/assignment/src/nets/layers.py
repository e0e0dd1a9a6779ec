"""Problems 1 and 2: the parts of a network, and their gradients."""

import numpy as np


def dense_forward(x, weights, bias):
    """Returns the output, of shape (n, outputs), and a cache of any form."""
    # *** START CODE HERE ***
    # *** END CODE HERE ***


def dense_backward(d_output, cache):
    """Returns the gradients with respect to x, the weights and the bias."""
    # *** START CODE HERE ***
    # *** END CODE HERE ***


def cross_entropy(scores, y):
    """Returns the mean loss, and its gradient in the shape of `scores`."""
    # *** START CODE HERE ***
    # *** END CODE HERE ***
