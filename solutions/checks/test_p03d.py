from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from counts import RATE, TOLERANCE, Poisson, is_close
from credit import TOO_FAR_OFF, check_theta_learns
from tables import fits, has_ones, is_labels, with_ones

from grader.checks import FAULTS, advise, expect, fail, near, on_failure, symptom


@pytest.fixture(scope="module")
def poisson(student, data, answers):
    return Poisson(student, data, answers.poisson)


@pytest.mark.points(6)
def test_fit(poisson):
    """Gradient ascent reaches the maximum-likelihood fit."""

    def look():
        """From theta = 0 the gradient is along X'(y - 1), whatever the size of the step."""
        step = poisson.first_step()
        if step is not None and np.isfinite(step).all():
            gradient = with_ones(poisson.x).T @ (poisson.y - 1)
            expect(step / np.abs(step).max(), "the direction of the first step").clue(
                gradient / np.abs(gradient).max(), rtol=1e-3
            )

    with on_failure(look):
        poisson.check_fit()
    with suppress(*FAULTS):
        if poisson.converged() and poisson.error(poisson.attempt(max_iter=1)) <= TOLERANCE:
            advise("fit ignores max_iter, so with too large a step it would never stop.")


@pytest.mark.points(1)
def test_predict(poisson):
    """`predict` gives the expected counts."""
    poisson.check_predict()
    if not (poisson.converged() or poisson.is_right(poisson.best_run())):
        check_theta_learns(poisson, poisson.x, poisson.y, step_size=poisson.safe_step, eps=1e9)


def try_more_steps(poisson, run):
    """Repeats main's fit with more steps allowed, to see if that is what it lacks."""
    fitted, made = run.calls_on("fit", *poisson.train), run.calls_on("predict", poisson.x_valid)
    if fitted and made and poisson.predicts_rightly() and not poisson.is_right(run):
        ones = [has_ones(calls[-1].args[0]) for calls in (fitted, made)]
        way = replace(poisson.convention, ones_in_fit=ones[0], ones_in_predict=ones[1])
        settings = {k: v for k, v in fitted[-1].state.items() if k in ("step_size", "eps")}
        cap = fitted[-1].state.get("max_iter")
        more = 2 * cap if isinstance(cap, int | float) and cap >= 10_000 else 10_000
        again = poisson.fit(*poisson.train, convention=way, max_iter=more, **settings)
        found = again.predict(poisson.x_valid)
        if more == 10_000 and is_close(found, poisson.right["valid"]):
            symptom("more steps mend it")
        elif near(made[-1].result, found, 1e-6 * np.abs(found)):
            symptom("more steps change nothing")


@pytest.mark.points(2)
def test_main_saves(poisson):
    """`main` saves a converged model's predictions for the evaluation set."""
    run = poisson.best_run()

    def look():
        saved = poisson.saved(run)
        if saved is not None and is_labels(saved) and poisson.is_right(run):
            symptom("the model gave counts, and the file holds labels")
        try_more_steps(poisson, run)

    with on_failure(look):
        is_right = poisson.check_main()
    if not is_right and not poisson.converged():
        fail(TOO_FAR_OFF)
    steps = [call.state.get("step_size") for call in fits(run)]
    if any(isinstance(step, float) and step > 1.5 * RATE for step in steps):
        advise("main does not pass lr on as the step size.")
