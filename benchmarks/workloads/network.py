"""A PyTorch assignment: a loss and a layer by hand, two modules, and a training loop."""

from typing import Any

import numpy as np

from benchmarks.workloads import Workload, archive, checks_of

REFERENCE = {
    "losses.py": """\
import torch


def softmax(scores):
    raised = torch.exp(scores - scores.max(dim=1, keepdim=True).values)
    return raised / raised.sum(dim=1, keepdim=True)


def cross_entropy(scores, labels):
    chosen = softmax(scores)[torch.arange(len(labels)), labels]
    return -torch.log(chosen).mean()
""",
    "layers.py": """\
import torch


def dense_forward(x, w, b):
    return torch.relu(x @ w.T + b)


def dense_backward(dout, x, w, b):
    inner = dout * (x @ w.T + b > 0)
    return inner @ w, inner.T @ x, inner.sum(dim=0)
""",
    "models.py": """\
import torch
from torch import nn


class Perceptron(nn.Module):
    def __init__(self, inputs, hidden, classes):
        super().__init__()
        self.first = nn.Linear(inputs, hidden)
        self.last = nn.Linear(hidden, classes)

    def forward(self, x):
        return self.last(torch.tanh(self.first(x)))


class ConvNet(nn.Module):
    def __init__(self, channels, classes):
        super().__init__()
        self.first = nn.Conv2d(1, channels, 3, padding=1)
        self.last = nn.Linear(channels * 16, classes)

    def forward(self, images):
        pooled = nn.functional.max_pool2d(torch.relu(self.first(images)), 2)
        return self.last(pooled.flatten(1))
""",
    "training.py": """\
import torch
from models import Perceptron


def train(weights, x, y, rate, epochs):
    model = Perceptron(64, 32, 4)
    model.load_state_dict(weights)
    optimiser = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9)
    history = []
    for _ in range(epochs):
        for rows, labels in zip(x.split(64), y.split(64)):
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(rows), labels)
            loss.backward()
            optimiser.step()
        history.append(loss.item())
    return history


def accuracy(scores, labels):
    return (scores.argmax(dim=1) == labels).float().mean().item()
""",
}

SUPPORT = """\
from pathlib import Path

import numpy as np
import torch

arrays = np.load(Path(__file__).with_name("bench_data.npz"))
globals().update({name: torch.from_numpy(array) for name, array in arrays.items()})
images = x.reshape(-1, 1, 8, 8)
names = "first.weight", "first.bias", "last.weight", "last.bias"
dense, conv = dict(zip(names, (w, b, v, c))), dict(zip(names, (k, b[:8], u, c)))


def output(model, weights, inputs):
    model.load_state_dict(weights)
    return model(inputs).detach().numpy()
"""

CHECKS = [
    *checks_of(
        "losses",
        ["M.softmax(d.scores[:5]).numpy()", "M.cross_entropy(d.scores[:5], d.y[:5]).item()"],
        ["M.softmax(d.scores[:5] + 200).numpy()", "M.cross_entropy(d.scores, d.y).item()"],
    ),
    *checks_of(
        "layers",
        [
            "M.dense_forward(d.x[:2], d.w, d.b).numpy()",
            "M.dense_backward(d.dout[:2], d.x[:2], d.w, d.b)[0].numpy()",
        ],
        [
            "M.dense_backward(d.dout, d.x, d.w, d.b)[1][0].numpy()",
            "M.dense_backward(d.dout, d.x, d.w, d.b)[2].numpy()",
        ],
    ),
    *checks_of(
        "models",
        [
            "d.output(M.Perceptron(64, 32, 4), d.dense, d.x[:4])",
            "d.output(M.ConvNet(8, 4), d.conv, d.images[:4])",
        ],
        [
            "d.output(M.Perceptron(64, 32, 4), d.dense, d.x)[-8:]",
            "d.output(M.ConvNet(8, 4), d.conv, d.images)[-8:]",
        ],
    ),
    *checks_of(
        "training",
        ["M.train(d.dense, d.x[:128], d.y[:128], 0.05, 2)", "M.accuracy(d.scores[:9], d.y[:9])"],
        ["M.train(d.dense, d.x, d.y, 0.02, 10)", "M.accuracy(d.scores, d.y)"],
    ),
]
OTHER_WAYS = [
    ("losses", "-torch.log(chosen).mean()", "-chosen.log().sum() / len(labels)"),
    ("layers", "inner.T @ x", 'torch.einsum("nh,nd->hd", inner, x)'),
    ("models", "pooled.flatten(1)", "pooled.reshape(len(images), -1)"),
    ("training", "optimiser.zero_grad()", "model.zero_grad()"),
]
MISTAKES = [
    ("losses", "torch.log(chosen).mean()", "torch.log(chosen).sum()"),
    ("layers", "dout * (x @ w.T + b > 0)", "dout"),
    ("models", "max_pool2d", "avg_pool2d"),
    ("training", "optimiser.zero_grad()", "pass"),
    ("losses", "scores - scores.max(dim=1, keepdim=True).values", "scores"),
]


def network() -> Workload:
    return Workload(
        {name: text.encode() for name, text in REFERENCE.items()},
        CHECKS,
        OTHER_WAYS,
        MISTAKES,
        ("numpy", "torch"),
        "import numpy as np\nimport bench_data as d\n",
        {"bench_data.py": SUPPORT.encode(), "bench_data.npz": archive(_data())},
        rtol=1e-4,
    )


def _data() -> dict[str, Any]:
    """512 pictures of 8 by 8 in four classes, and the weights to start from."""
    chance = np.random.default_rng(0)
    shapes = {"w": (32, 64), "b": (32,), "v": (4, 32), "c": (4,), "k": (8, 1, 3, 3), "u": (4, 128)}
    data = {name: chance.normal(0, 0.2, shape) for name, shape in shapes.items()}
    y = chance.integers(4, size=512)
    data["x"] = chance.normal(size=(512, 64)) + chance.normal(0, 0.3, (4, 64))[y]
    data["scores"] = chance.normal(size=(512, 4)) + np.eye(4)[y]
    data["dout"] = chance.normal(size=(512, 32))
    return {name: array.astype(np.float32) for name, array in data.items()} | {"y": y}
