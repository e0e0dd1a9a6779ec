import numpy as np
import pytest
from credit import TOO_FAR_OFF
from local import FLAT_TAU, NARROW_TAU, TAU, TOLERANCE, Local, mse
from tables import fits, has_ones, with_ones

from grader.checks import expect, fail, near, on_failure, symptom

FEW = 6  # Queries: every one costs a fit.
OTHER_MEASURES = {
    "the root": lambda found, y: mse(found, y) ** 0.5,
    "the sum": lambda found, y: mse(found, y) * len(y),
    "the half": lambda found, y: mse(found, y) / 2,
    "every pair": lambda found, y: mse(found[:, None], y),
}


@pytest.fixture(scope="module")
def lwr(student, data, answers):
    return Local(student, data, answers.local_fits)


def check(found, right, name="the predictions"):
    expect(found, name).close_to(right, rtol=TOLERANCE)


def is_local(lwr):
    """Whether it follows the curve better than a line can, or is right for an end query."""
    found, y = lwr.basic(), lwr.valid[1]
    is_right = np.abs(found - lwr.right["valid"]) < TOLERANCE / 10
    return mse(found, y) < 0.9 * mse(lwr.right["flat"], y) or is_right[0] or is_right[-1]


@pytest.mark.points(4)
def test_predictions(lwr):
    """Each query gets its own weighted fit, at the bandwidth that the model was given."""

    def look():
        x, found = with_ones(lwr.valid[0]), lwr.basic()
        on_a_line = x @ np.linalg.lstsq(x, found)[0]
        is_unweighted = near(found, lwr.right["flat"], TOLERANCE)
        if np.ptp(found) > 1e-6 and near(found, on_a_line, 1e-6) and not is_unweighted:
            symptom("one line, and not that of least squares")

    with on_failure(look):
        check(lwr.basic(), lwr.right["valid"])
    narrow = lwr.predict(NARROW_TAU, lwr.valid[0][:FEW])
    check(narrow, lwr.right["narrow"][:FEW], "the predictions at a narrow bandwidth")


@pytest.mark.points(1.5)
def test_wide_bandwidth(lwr):
    """The fit is local, and becomes ordinary least squares at a very wide bandwidth."""
    check(lwr.predict(FLAT_TAU, lwr.valid[0][:FEW]), lwr.right["flat"][:FEW])
    if not is_local(lwr):
        fail("At a narrower bandwidth, the fit does no better than a straight line.")


@pytest.mark.points(1.5)
def test_more_features(lwr):
    """The predictions are right with more than one feature."""

    def look():
        if near(lwr.basic(), lwr.right["valid"], TOLERANCE):
            symptom("right with one feature only")

    with on_failure(look):
        check(lwr.predict_wide(), lwr.right["wide"])


@pytest.mark.points(2, plumbing=True)
def test_main_reports_mse(lwr):
    """`main` prints or returns the validation MSE for the tau that it is given."""

    def look():
        run, made = lwr.run, lwr.run.calls_on("predict", lwr.valid[0])
        taus = [call.state.get("tau") for call in run.calls]
        if taus and all(isinstance(tau, int | float) and tau != TAU for tau in taus):
            symptom("another tau")
        elif run.calls_on("predict", lwr.train[0]) and not made:
            symptom("only the training set is predicted")
        for call in made:
            if fits(run) and not has_ones(call.args[0]) and not has_ones(fits(run)[0].args[0]):
                expect(call.result, "main's predictions").clue(lwr.right["valid"], TOLERANCE)
        for name, measure in OTHER_MEASURES.items():
            if lwr.reports(lwr.right["valid"], lwr.right["second"], measure):
                symptom(f"main reports {name}")

    with on_failure(look):
        lwr.check_main()
    if not lwr.reports(lwr.right["valid"], lwr.right["second"]) and not is_local(lwr):
        fail(TOO_FAR_OFF)
