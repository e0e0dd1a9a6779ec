from contextlib import suppress

import pytest
from counts import Poisson

from grader.checks import FAULTS, line, points


@pytest.fixture(scope="module")
def poisson(student, data, answers):
    return Poisson(student, data, answers.poisson)


def test_fit(poisson, plot):
    """Gradient ascent finds the maximum-likelihood theta on counts_train.csv."""
    with suppress(*FAULTS):
        if (found := poisson.best().predictions) is not None:
            ends = [poisson.y.min(), poisson.y.max()]
            series = points(poisson.y, found, "your fit"), line(ends, ends, "equal")
            plot("Predicted against true counts", "true count", "predicted count", *series)
    poisson.check_fit()


def test_predict(poisson):
    """`predict` gives the expected counts."""
    poisson.check_predict()


def test_main(poisson):
    """`main` saves a converged model's predictions for ds4's validation set."""
    poisson.check_main()
