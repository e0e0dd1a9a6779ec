import numpy as np
import pytest
from calculus import LABELS, X, gradient, log_gaussian
from derivations import call, expect_estimates


def log_likelihood(parameters):
    phi, mu_0, mu_1, sigma = np.split(parameters, [1, 5, 9])
    means = np.where(LABELS[:, None] == 1, mu_1, mu_0)
    priors = np.where(LABELS == 1, phi, 1 - phi)
    return np.sum(np.log(priors) + log_gaussian(X, means, sigma.reshape(4, 4)))


def stationary_point():
    """Least squares on the class indicators, confirmed by the slope of the log-likelihood."""
    classes = np.column_stack([1 - LABELS, LABELS])
    means = np.linalg.lstsq(classes, X)[0]
    point = LABELS.mean(), *means, np.cov((X - classes @ means).T, bias=True)
    slope = gradient(log_likelihood, np.concatenate([np.ravel(part) for part in point]), 1e-6)
    assert np.abs(slope).max() < 1e-5
    return point


RIGHT = stationary_point()


@pytest.fixture(scope="module")
def found(student):
    return call(student.p01d_estimates.gda_estimates, X, LABELS)


@pytest.mark.points(1)
def test_prior_and_means(found):
    """phi, mu_0 and mu_1 maximise the likelihood."""
    expect_estimates(found, RIGHT, ("phi", "mu_0", "mu_1"))


@pytest.mark.points(1)
def test_covariance(found):
    """sigma maximises the likelihood, for classes of unequal size."""
    expect_estimates(found, RIGHT, ("sigma",))
