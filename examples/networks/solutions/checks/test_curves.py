import numpy as np
import pytest


@pytest.mark.points(0)
def test_drawing(student):
    """The figure is drawn, for a person to mark."""
    steps = np.arange(200)
    curves = {rate: list(0.02 + np.exp(-rate * steps / 20)) for rate in (0.03, 0.3, 1.0)}
    student.training.plot_curves(curves)
