import pytest
from classifiers import Logistic

from grader.checks import expect


@pytest.fixture(scope="module")
def logistic(student, data, answers):
    return Logistic(student, data, answers.logistic)


def check_theta(reading):
    expect(reading.theta(), "theta").close_to(reading.right, rtol=Logistic.tolerance, each=True)


def test_fit(logistic, plot):
    """Newton's method finds the maximum-likelihood theta on ds2."""
    logistic.draw(plot)
    check_theta(logistic.basic())


def test_steps(logistic, answers):
    """Its steps show no wrong Hessian, which might still creep to the right theta."""
    logistic.basic()
    logistic.check_steps(answers.newton_steps)
    logistic.check_matrices(answers.newton_steps)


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
