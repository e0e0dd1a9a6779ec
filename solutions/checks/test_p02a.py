import numpy as np
import pytest
from calculus import RTOL
from derivations import numbers

from grader.checks import expect

P_X = np.array([0.1, 0.35, 0.2, 0.05, 0.3])
P_POSITIVE = np.array([0.9, 0.15, 0.6, 0.4, 0.75])


def joint_of(labelled):
    """The table in which this share of the positives is labelled, and its alpha."""
    p_y_given_t = np.array([[1, 0], [1 - labelled, labelled]])
    joint = np.einsum("x,tx,ty->xty", P_X, [1 - P_POSITIVE, P_POSITIVE], p_y_given_t)
    # By its definition, p(y = 1 | x) / p(t = 1 | x), at the first x.
    return joint, joint[0, :, 1].sum() / P_X[0] / P_POSITIVE[0]


@pytest.mark.points(2)
def test_alpha(student):
    """alpha is the ratio of the two posteriors."""
    joints, alphas = zip(*map(joint_of, (0.37, 0.815)), strict=True)
    found = numbers(student.p02a_alpha.alpha_from_table, "alpha", joints)
    expect(found, "alpha").close_to(alphas, rtol=RTOL)
