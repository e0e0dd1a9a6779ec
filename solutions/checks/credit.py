"""What `predict` and `main` must show, to earn their points beside a fit that is wrong."""

from contextlib import suppress

import numpy as np

from grader.checks import FAULTS, as_vector, fail

TOO_FAR_OFF = "Your class is too far from right for what main does with it to earn points."


def check_theta_learns(learner, x, y, **settings):
    thetas = []
    with suppress(*FAULTS):
        thetas = [learner.fit(x, labels, **settings).state.get("theta") for labels in (y, y[::-1])]
    if thetas and as_vector(thetas[0]) is not None and np.array_equal(*thetas):
        fail("fit leaves the same theta whatever the labels, so there is nothing to predict from.")
