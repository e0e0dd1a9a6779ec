import numpy as np
import pytest
from calculus import RTOL, X, gradient, log_gaussian
from derivations import call, intercept_and_weights

from grader.checks import expect

MODELS = [(0.22, X[0], X[1], np.cov(X.T)), (0.65, X[2], X[5], np.cov(X[1:].T))]


def by_bayes_rule(phi, mu_0, mu_1, sigma):
    def log_odds(x):  # p(x) cancels.
        positive = np.log(phi) + log_gaussian(x, mu_1, sigma)
        negative = np.log(1 - phi) + log_gaussian(x, mu_0, sigma)
        return positive - negative

    return log_odds(np.zeros(4)), gradient(log_odds, np.zeros(4))


RIGHT = [by_bayes_rule(*model) for model in MODELS]


@pytest.fixture(scope="module")
def found(student):
    results = [call(student.p01c_posterior.logistic_parameters, *model) for model in MODELS]
    return [intercept_and_weights(result, 4) for result in results]


def check(found, part, name):
    values = [expect(one[part], name).array(np.shape(RIGHT[0][part])) for one in found]
    expect(values, name).close_to([right[part] for right in RIGHT], rtol=RTOL)


@pytest.mark.points(1)
def test_weights(found):
    """theta agrees with Bayes' rule."""
    check(found, 1, "theta")


@pytest.mark.points(1)
def test_intercept(found):
    """theta_0 agrees with Bayes' rule, for classes of unequal prior."""
    check(found, 0, "theta_0")
