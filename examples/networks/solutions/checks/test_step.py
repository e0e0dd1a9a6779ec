import pytest
import torch
from spirals import load

from grader.checks import expect


def trained(code, data, steps):
    """The model is the check's own, so this needs nothing of problem 4."""
    torch.manual_seed(0)
    model = torch.nn.Linear(2, 3, dtype=torch.float64)
    given = model, torch.optim.SGD(model.parameters(), lr=0.5), *map(torch.tensor, load(data))
    return [code.nets.with_torch.train_step(*given) for _ in range(steps)], model.weight


@pytest.mark.points(2)
@pytest.mark.parametrize("steps", [1, 3])
def test_steps(student, reference, data, steps):
    """The losses and the weights are right, after one step and after several."""
    found, right = trained(student, data, steps), trained(reference, data, steps)
    expect(found[0], "the losses").close_to(right[0])
    expect(found[1], "the weights").close_to(right[1])
