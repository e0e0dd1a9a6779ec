import numpy as np


def dense_forward(x, weights, bias):
    return np.einsum("ni,io->no", x, weights) + bias, {"x": x.copy(), "w": weights.copy()}


def dense_backward(d_output, cache):
    d_x = np.einsum("no,io->ni", d_output, cache["w"])
    return d_x, np.einsum("ni,no->io", cache["x"], d_output), np.einsum("no->o", d_output)


def cross_entropy(scores, y):
    scores -= scores.max(axis=1)[:, None]
    totals = np.exp(scores).sum(axis=1)
    gradient = np.exp(scores) / totals[:, None]
    for row, label in enumerate(y):
        gradient[row, label] -= 1
    return np.mean(np.log(totals) - scores[range(len(y)), y]), gradient / len(y)
