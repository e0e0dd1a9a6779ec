import numpy as np
import pytest
from classifiers import Logistic, Reading
from credit import TOO_FAR_OFF, check_theta_learns
from models import ROUGHLY, is_fatal
from tables import table, unit

from grader.checks import FAULTS, expect, fail, near, on_failure, symptom


@pytest.fixture(scope="module")
def logistic(student, data, answers):
    return Logistic(student, data, answers.logistic)


def look_at_steps(logistic, steps):
    """The first step is the same however a loop is stopped, even in code that never ends."""
    ends = True
    try:
        reading = logistic.basic()
        if reading.distance(-reading.theta(), reading.right) < ROUGHLY:
            return  # It converged, to the opposite labels. A step the wrong way starts alike.
    except FAULTS as fault:
        ends = not is_fatal(fault)
    x, y = table(logistic.data, "ds2_train")
    newton, unstopped = steps["first"], 0
    for stop in [{"eps": 1e9}, {"max_iter": 1}] if ends else [{"eps": 1e9}]:
        first = Reading(logistic.fit(x, y, **stop), x, newton)
        step = first.predicted if first.own is None else first.own
        if step is None or not np.linalg.norm(step) > 1e-12:
            continue
        if first.distance(step, logistic.right["ds2"]) < ROUGHLY:  # The loop did not stop.
            unstopped += 1
            continue
        expect(unit(step), "the direction of the first step").clue(unit(newton), rtol=1e-4)
        if near(unit(step), unit(newton), 1e-4):
            ratio = np.linalg.norm(step) / np.linalg.norm(newton)
            if 0.5 < ratio * len(y) < 2:
                return symptom("the first step is m times too short")
            if 0.5 < ratio / len(y) < 2:
                return symptom("the first step is m times too long")
            break
    if unstopped == 2:
        symptom("it ends near the right theta, by a rule of its own")
    elif ends:
        logistic.check_steps(steps)


def check_theta(reading, tolerance):
    expect(reading.theta(), "theta").close_to(reading.right, rtol=tolerance, each=True)


@pytest.mark.points(3.5)
def test_newton_converges(logistic, answers):
    """Newton's method stops at the maximum-likelihood theta."""
    with on_failure(lambda: look_at_steps(logistic, answers.newton_steps)):
        check_theta(logistic.basic(), Logistic.tolerance)
    logistic.check_steps(answers.newton_steps)
    logistic.check_matrices(answers.newton_steps)


@pytest.mark.points(2.5)
def test_badly_scaled_features(logistic):
    """It arrives there when the features differ greatly in scale."""
    check_theta(logistic.read("ds1"), 0.01)


@pytest.mark.points(1.5)
def test_more_features(logistic):
    """It arrives there with more than two features."""

    def look():
        if logistic.basic().error() < Logistic.tolerance and (off is None or off > ROUGHLY):
            symptom("right with two features only")

    off = None
    with on_failure(look):
        reading = logistic.read("wide")
        off = reading.error()
        check_theta(reading, 0.01)


@pytest.mark.points(1)
def test_predict(logistic, data):
    """`predict` follows from theta."""

    def look():
        reading = logistic.basic()
        if near(reading.outputs, reading.rows @ reading.theta(), 1e-6):
            symptom("predict is linear in theta")

    with on_failure(look):
        logistic.check_predict()
    check_theta_learns(logistic, *table(data, "ds2_train"))


@pytest.mark.points(2.5, plumbing=True)
def test_main_saves(logistic):
    """`main` saves its predictions for the evaluation set."""
    if not logistic.check_main():
        reading = logistic.basic()
        if all(
            reading.distance(sign * reading.theta(), reading.right) > ROUGHLY for sign in (1, -1)
        ):
            fail(TOO_FAR_OFF)
