"""Problems 4 and 5: PyTorch works out the gradients."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self, inputs, hidden, classes):
        super().__init__()
        # *** START CODE HERE ***
        # *** END CODE HERE ***

    def forward(self, x):
        """Returns the scores, before any softmax."""
        # *** START CODE HERE ***
        # *** END CODE HERE ***


def train_step(model, optimiser, x, y):
    # *** START CODE HERE ***
    pass
    # *** END CODE HERE ***
