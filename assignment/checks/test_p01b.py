from contextlib import suppress

import numpy as np
import pytest
from classifiers import Logistic
from models import own_theta
from tables import table

from grader.checks import StudentError, advise, expect, fail, near


@pytest.fixture(scope="module")
def logistic(student, data, answers):
    return Logistic(student, data, answers.logistic)


def check_theta(reading):
    expect(reading.theta(), "theta").close_to(reading.right, rtol=Logistic.tolerance, each=True)


def is_along(step, other, tolerance):
    return near(step / np.linalg.norm(step), other / np.linalg.norm(other), tolerance)


def test_fit(logistic, plot):
    """Newton's method finds the maximum-likelihood theta on ds2."""
    logistic.draw(plot)
    check_theta(logistic.basic())


def test_steps(logistic, data, answers):
    """Its first two steps show no wrong Hessian, which might still creep to the right theta."""
    right, steps = logistic.basic().right, answers.newton_steps
    models = (logistic.fit(*table(data, "ds2_train"), max_iter=n) for n in (1, 2))
    first = second = None
    with suppress(StudentError):
        first, second = (own_theta(model.state, len(right)) for model in models)
    if near(first, right, 1e-3):
        advise("fit ignores max_iter, so where it cannot converge it would never stop.")
    elif first is not None and second is not None:
        if any(is_along(first, wrong, 1e-4) for wrong in steps["wrong_first"]):
            fail("The first step is the one that only a part of the Hessian gives.")
        share = np.linalg.norm(first) / np.linalg.norm(steps["first"])
        if share < 0.999 and is_along(first, steps["first"], 1e-4) and np.any(second != first):
            newton = np.array([np.interp(share, steps["shares"], one) for one in steps["second"].T])
            if not is_along(second - first, newton, 5e-3):
                fail("The first step points where Newton's does, and the second does not.")


def test_scales(logistic):
    """It does so on ds1, whose features differ greatly in scale."""
    check_theta(logistic.read("ds1"))


def test_more_features(logistic):
    """It does so with the four features of wide_train.csv."""
    check_theta(logistic.read("wide"))


def test_predict(logistic):
    """`predict` follows from theta."""
    logistic.check_predict()


def test_main(logistic):
    """`main` saves its predictions for ds1's validation set."""
    logistic.check_main()
