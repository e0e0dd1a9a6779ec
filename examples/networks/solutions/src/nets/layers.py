"""Problems 1 and 2: the parts of a network, and their gradients."""

import numpy as np


def dense_forward(x, weights, bias):
    """Returns the output, of shape (n, outputs), and a cache of any form."""
    # *** START CODE HERE ***
    return x @ weights + bias, (x, weights)
    # *** END CODE HERE ***


def dense_backward(d_output, cache):
    """Returns the gradients with respect to x, the weights and the bias."""
    # *** START CODE HERE ***
    x, weights = cache
    return d_output @ weights.T, x.T @ d_output, d_output.sum(axis=0)
    # *** END CODE HERE ***


def cross_entropy(scores, y):
    """Returns the mean loss, and its gradient in the shape of `scores`."""
    # *** START CODE HERE ***
    log_p = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    truth = np.eye(scores.shape[1])[y]
    return -np.sum(truth * log_p) / len(y), (np.exp(log_p) - truth) / len(y)
    # *** END CODE HERE ***
