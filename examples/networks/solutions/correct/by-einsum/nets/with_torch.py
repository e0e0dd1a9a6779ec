from torch import nn


class Classifier(nn.Module):
    def __init__(self, inputs, hidden, classes):
        super().__init__()
        self.second = nn.Linear(hidden, classes)
        self.squash = nn.Tanh()
        self.first = nn.Linear(inputs, hidden)

    def forward(self, x):
        return nn.Sequential(self.first, self.squash, self.second)(x)


def train_step(model, optimiser, x, y):
    loss = nn.NLLLoss()(model(x).log_softmax(dim=1), y)
    model.zero_grad()
    loss.backward()
    optimiser.step()
    return float(loss.detach())
