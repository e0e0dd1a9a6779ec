"""Problems 4 and 5: PyTorch works out the gradients."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self, inputs, hidden, classes):
        super().__init__()
        # *** START CODE HERE ***
        self.first = nn.Linear(inputs, hidden)
        self.second = nn.Linear(hidden, classes)
        # *** END CODE HERE ***

    def forward(self, x):
        """Returns the scores, before any softmax."""
        # *** START CODE HERE ***
        return self.second(torch.tanh(self.first(x)))
        # *** END CODE HERE ***


def train_step(model, optimiser, x, y):
    # *** START CODE HERE ***
    optimiser.zero_grad()
    loss = nn.functional.cross_entropy(model(x), y)
    loss.backward()
    optimiser.step()
    return loss.item()
    # *** END CODE HERE ***
