import numpy as np
import pytest
from classifiers import Discriminant, agrees
from credit import TOO_FAR_OFF, check_theta_learns
from models import ROUGHLY
from tables import table, unit

from grader.checks import FAULTS, expect, fail, near, on_failure, symptom

LOOSE = 0.015  # On ds2's 400 rows this lets m - 1 pass, which the small data set pays for once.


@pytest.fixture(scope="module")
def gda(student, data, answers):
    return Discriminant(student, data, answers.gda)


def midway(gda, theta, dataset="ds2"):
    """The log-odds midway between the means, which no Sigma changes: found, right and tolerance.

    The tolerance shrinks with the weights' share, so that an intercept alone cannot pass.
    """
    point = gda.right["midpoints"][dataset]
    right, share = point @ gda.right[dataset], point[1:] @ theta[1:]
    return point @ theta, right, 5e-3 * min(abs(right), abs(share)) - 1e-9


def fail_with_values(gda, name, measure, datasets, **options):
    """One number or angle matches a named mistake's by chance. Those of two data sets do not."""
    try:
        found = [measure(gda.read(dataset).theta(), dataset) for dataset in datasets]
    except FAULTS:
        fail(f"Wrong result for {name}.")
    right = [measure(gda.right[dataset], dataset) for dataset in datasets]
    expect(np.hstack(found), name).close_to(np.hstack(right), rtol=1e-3, **options)
    fail(f"Wrong result for {name}.")


@pytest.mark.points(3)
def test_weights(gda):
    """The weights of the features follow from the means and the shared covariance."""
    weights, right = gda.basic().theta()[1:], gda.right["ds2"][1:]
    if np.abs(weights).max() < 1e-9:
        fail("The predictions do not depend on the features.")
    # The direction comes first: it names a mistake whatever the covariance was divided by.
    if not near(unit(weights), unit(right), 2e-3):
        fail_with_values(
            gda, "the direction of the weights", lambda theta, _: unit(theta[1:]), ("ds2", "wide")
        )
    expect(weights, "the weights").close_to(right, rtol=LOOSE)


@pytest.mark.points(2.5)
def test_intercept(gda):
    """The intercept takes account of the class sizes."""
    theta = gda.basic().theta()
    found, right, tolerance = midway(gda, theta)
    if tolerance <= 0:
        fail("The predictions do not depend on the features.")
    # Weights that face the wrong way have been paid for, and leave the prior's sign unknown.
    is_reversed = theta[1:] @ gda.right["ds2"][1:] < 0
    if not min(abs(sign * found - right) for sign in (1, -1 if is_reversed else 1)) <= tolerance:
        fail_with_values(
            gda,
            "the log-odds midway between the class means",
            lambda theta, dataset: midway(gda, theta, dataset)[0],
            ("ds2", "ds1"),
            up_to="sign" if is_reversed else "",
        )


@pytest.mark.points(1.5)
def test_other_data(gda):
    """Theta is exact on small training sets, with more features or with skewed ones."""

    def look():
        if gda.basic().error() < Discriminant.tolerance and (off is None or off > ROUGHLY):
            symptom("right with two features only")

    off = None
    with on_failure(look):
        reading = gda.read("wide")
        off = reading.error()
        expect(reading.theta(), "theta").close_to(
            reading.right, rtol=Discriminant.tolerance, parts={"the intercept": 0}
        )
    reading = gda.read("ds1")
    expect(reading.theta(), "theta on skewed features").close_to(reading.right, 5e-3, each=True)


@pytest.mark.points(1)
def test_predict(gda, data):
    """`predict` follows from theta."""
    gda.check_predict()
    check_theta_learns(gda, *table(data, "ds2_train"))


def columns_kept(gda, method, split):
    """How many features main's first call of this method got as they are in the file."""
    x, _ = table(gda.data, split)
    seen = next((c.args[0] for c in gda.run.calls if c.method == method and c.args), None)
    if not isinstance(seen, np.ndarray) or seen.dtype != float or seen.ndim != 2:
        return 0
    return sum(near(a, b, 1e-9) for a, b in zip(seen.T[::-1], x.T[::-1], strict=False))


@pytest.mark.points(2)
def test_main_saves(gda):
    """`main` saves its predictions for the evaluation set."""
    kept = {columns_kept(gda, "fit", "ds1_train"), columns_kept(gda, "predict", "ds1_valid")}
    columns = gda.run.columns(gda.path, len(gda.right["valid"]))
    if kept == {1, 2} and columns and not any(agrees(one, gda.right["valid"]) for one in columns):
        symptom("one split is transformed")
        fail("main saves wrong predictions: fit and predict do not get the same features.")
    if not gda.check_main():
        theta, weights = gda.basic().theta(), gda.right["ds2"][1:]
        found, right, tolerance = midway(gda, theta)
        has_weights = any(near(s * theta[1:], weights, ROUGHLY * abs(weights)) for s in (1, -1))
        if not has_weights and not abs(abs(found) - abs(right)) <= tolerance:
            fail(TOO_FAR_OFF)
