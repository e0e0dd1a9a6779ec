import math

import pytest
from calculus import RTOL, poisson_pmf
from derivations import family_probabilities, numbers

from grader.checks import expect

COUNTS, RATES = (0, 5), (0.7, 4.2)
PMF = [[poisson_pmf(y, rate) for y in COUNTS] for rate in RATES]
MEANS = {math.log(rate): sum(y * poisson_pmf(y, rate) for y in range(60)) for rate in (1.7, 4.2)}


@pytest.mark.points(1)
def test_family(student):
    """b, T, eta and a together give the Poisson probabilities."""
    found = family_probabilities(student.p03a_family, COUNTS, RATES)
    expect(found, "the probabilities").close_to(PMF, rtol=RTOL, each=True)


@pytest.mark.points(1)
def test_response(student):
    """The canonical response is the mean of y."""
    found = numbers(student.p03a_family.canonical_response, "the response", MEANS)
    expect(found, "the response").close_to(list(MEANS.values()), rtol=RTOL)
