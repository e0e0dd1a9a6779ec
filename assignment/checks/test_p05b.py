import pytest
from local import FLAT_TAU, NARROW_TAU, TAU, TOLERANCE, Local

from grader.checks import expect, line, points


@pytest.fixture(scope="module")
def lwr(student, data, answers):
    return Local(student, data, answers.local_fits)


def check(predictions, right):
    expect(predictions, "the predictions").close_to(right, rtol=TOLERANCE)


def test_curve(lwr, plot):
    """The predictions for ds5's validation set are right at tau = 0.6."""
    queries = lwr.valid[0][:, 0]
    curve = line(sorted(queries), lwr.basic()[queries.argsort()], "your fit")
    title = f"Locally weighted regression on ds5, tau = {TAU}"
    plot(title, "x", "y", points(*lwr.train, "training set"), curve)
    check(lwr.basic(), lwr.right["valid"])


def test_other_bandwidths(lwr, answers):
    """They are right at tau = 0.1 and at tau = 100,000."""
    check(lwr.predict(NARROW_TAU, lwr.valid[0]), answers.local_fits["narrow"])
    check(lwr.predict(FLAT_TAU, lwr.valid[0]), answers.local_fits["flat"])


def test_more_features(lwr, answers):
    """They are right with the four features of wide_train.csv."""
    check(lwr.predict_wide(), answers.local_fits["wide"])


def test_main(lwr):
    """`main` prints or returns the validation MSE for the tau that it is given."""
    lwr.check_main()
