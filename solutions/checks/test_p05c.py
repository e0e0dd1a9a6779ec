"""main is run on two validation sets that favour different taus, so no fixed choice is right."""

from functools import cached_property

import numpy as np
import pytest
from local import PREDICTIONS, check_search, is_among, mse, run_search
from models import is_fatal
from tables import table, with_ones

from grader.checks import advise, fail, near, on_failure, reports, symptom


def tau_of(call):
    tau = call.state.get("tau")
    return float(tau) if isinstance(tau, int | float | np.number) else None


class Search:
    """One run of main."""

    def __init__(self, student, data, right):
        self.right, self.run = right, run_search(student, data, right["taus"], right["files"])
        self.train, self.test = table(data, "ds5_train"), table(data, "ds5_test")
        self.columns = self.run.columns(PREDICTIONS, len(self.test[1]))
        self.on_valid = self.predictions(table(data, "ds5_valid")[0])
        self.on_test = self.predictions(self.test[0])
        self.last = self.on_test[-1][1] if self.on_test else None

    def predictions(self, rows):
        """The tau and the result of each call of predict on these rows."""
        calls = self.run.calls_on("predict", rows)
        return [(tau_of(call), call.result) for call in calls if call.result is not None]

    def is_right(self, found):
        return is_among(found, self.right["test"])

    def tries_every_tau(self):
        # Loosely: at the narrowest tau, right solvers differ.
        return all(
            any(near(result, right, 0.02) for _, result in self.on_valid)
            for right in self.right["valid"]
        )

    def best_of_own_list(self, reference):
        """The tau that a right search over main's own list chose, if that is what it made."""
        errors = {tau: mse(found, self.right["targets"]) for tau, found in self.on_valid}
        if len(errors) < 3 or None in errors or errors.keys() <= set(self.right["taus"]):
            return None
        best = min(errors, key=errors.get)
        if not 0.03 <= best <= 100:
            return None
        model = reference.p05b_lwr.LocallyWeightedLinearRegression(best)
        model.fit(with_ones(self.train[0]), self.train[1])
        return best if is_among(self.last, [model.predict(with_ones(self.test[0]))]) else None


class Evidence:
    def __init__(self, student, data, answers, reference):
        self.student, self.data, self.reference = student, data, reference
        self.first, self.right_then = Search(student, data, answers[0]), answers[1]

    @cached_property
    def second(self):
        if is_fatal(self.first.run.fault):
            raise self.first.run.fault
        return Search(self.student, self.data, self.right_then)

    def saves_best(self):
        pairs = zip(self.first.columns, self.second.columns, strict=False)
        return any(self.first.is_right(one) and self.second.is_right(other) for one, other in pairs)

    def reports_best(self):
        first, second, y = self.first, self.second, self.first.test[1]
        pairs = zip(first.right["test"], second.right["test"], strict=True)
        return any(reports(first.run, mse(a, y), second.run, mse(b, y)) for a, b in pairs)

    def finds_best(self):
        """By its file, by its last call of predict, or by the test MSE that it reports."""
        predicts_best = all(search.is_right(search.last) for search in (self.first, self.second))
        return (
            self.saves_best() or predicts_best or (not self.first.columns and self.reports_best())
        )

    def searches_own_list(self):
        chosen = {search.best_of_own_list(self.reference) for search in (self.first, self.second)}
        return len(chosen - {None}) == 2

    def fail_choice(self):
        first = self.first
        found = first.columns[0] if first.columns else first.last
        if found is None:
            if first.on_valid and not first.run.fault:
                symptom("the test set is not predicted")
            first.run.missing("main saves no predictions, and never calls predict on the test set.")
        check_search(first.run, found, first.right)
        if near(self.second.columns[0] if self.second.columns else self.second.last, found, 1e-9):
            symptom("the same tau for both validation sets")
        self.second.run.missing(
            "The best tau is found for one validation set, and not for another."
        )


@pytest.fixture(scope="module")
def evidence(student, data, answers, reference):
    return Evidence(student, data, answers.tau_searches, reference)


@pytest.mark.points(2)
def test_search(evidence):
    """Every tau is tried on the validation set."""
    first = evidence.first
    if not (first.tries_every_tau() or evidence.finds_best() or evidence.searches_own_list()):
        first.run.missing("main does not get the right validation predictions for every tau.")


@pytest.mark.points(3.5)
def test_best_tau(evidence):
    """The test set is predicted with the tau that did best there."""
    first = evidence.first

    def look():
        if first.on_test and first.on_test[-1][0] not in (None, *first.right["taus"]):
            symptom("a tau that was not on offer")
        if first.run.calls_on("fit", *first.test):
            symptom("a fit to the test set")

    if evidence.finds_best():
        if not evidence.reports_best():
            advise("main does not print the test MSE of the best tau.")
    elif not evidence.searches_own_list():
        with on_failure(look):
            evidence.fail_choice()


@pytest.mark.points(1.5)
def test_main_saves(evidence):
    """`main` saves those predictions."""
    first = evidence.first
    if not first.columns:
        first.run.missing("main saves no predictions in pred_path.")
    if not evidence.saves_best():
        if evidence.searches_own_list():
            fail("main searches a list of its own. It should search tau_values.")
        if not evidence.finds_best():
            fail("pred_path does not hold the test predictions of the best tau.")
        evidence.fail_choice()
    first.run.check_signature()
