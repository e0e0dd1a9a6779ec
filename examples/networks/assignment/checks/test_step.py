import torch
from spirals import load


def test_the_loss_falls(student, data):
    """A second step starts from a lower loss."""
    x, y = map(torch.tensor, load(data))
    model = torch.nn.Linear(2, 3, dtype=torch.float64)
    given = model, torch.optim.SGD(model.parameters(), lr=0.1), x, y
    first = student.nets.with_torch.train_step(*given)
    assert student.nets.with_torch.train_step(*given) < first
