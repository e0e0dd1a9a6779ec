"""The mathematics is in main. It is run on other labels too, which no guess can follow."""

from functools import cached_property

import numpy as np
import pytest
from classifiers import agrees, check_file
from models import is_fatal, possible_thetas
from positives import COLUMNS, capped, check_part, is_right, run_parts, saved_part
from tables import FILE_ROUNDING, fits, is_labels, table, with_ones

from grader.checks import as_vector, fail, near, reports, symptom


def h_of(theta, rows):
    """A theta with no intercept is applied to the features alone."""
    return 0.5 + 0.5 * np.tanh(rows[:, -len(theta) :] @ theta / 2)


class Outputs:
    """What one run of main gave, beside the right values for its data."""

    def __init__(self, run, right, x_test):
        self.run, self.right, self.x_test = run, right, x_test
        self.saved = {part: saved_part(run, part, right) for part in "cde"}
        self.called = [call.result for call in run.calls_on("predict", x_test)]

    @cached_property
    def corrected(self):
        """Part (e)'s file, or else predictions that main printed or put under another name."""
        if self.saved["e"] is not None:
            return self.saved["e"]
        rows, run = len(self.x_test), self.run
        filed = [one for path in list(run.files)[:40] for one in run.columns(path, rows)]
        others = [*self.called, *map(as_vector, [run.value, *run.variables.values()])]
        printed = np.array(run.printed[-4 * rows :], float)  # More might hold every guess.
        printed = [printed[start : start + rows] for start in range(len(printed) - rows + 1)]
        right = [one for one in filed + others + printed if is_right(one, self.right["e"])]
        rescaled = [one for one in filed if self.alphas(one)]
        return next(iter(right + rescaled), None)

    def is_corrected(self):
        return is_right(self.corrected, self.right["e"])

    def alphas(self, values):
        """The least and greatest alpha that would turn (d) into these values, if any does."""
        h = self.right["d"]
        if values is None or values.shape != h.shape or not np.ptp(values := capped(values)) > 0:
            return None
        if is_labels(values):
            low, high = 2 * h[values == 0].max(), 2 * h[values == 1].min()
            return (low, high) if low < high < 0.94 else None
        alpha = np.median((h / values)[values < 1])
        is_rescaled = 0 < alpha < 0.94 and near(values, capped(h / alpha), 2 * FILE_ROUNDING)
        return (0.99 * alpha, 1.01 * alpha) if is_rescaled else None

    def accuracy(self, t):
        return float(np.mean((self.right["e"] > 0.5) == t))

    def has_theta(self, call, part):
        right = self.right["thetas"][part]
        return any(near(t, right, 2e-3 * abs(right).max()) for t in possible_thetas(call.state, 3))

    def has_model(self, part):
        found = [self.saved[part], *self.called]
        return any(is_right(one, self.right[part]) for one in found) or any(
            self.has_theta(call, part) for call in fits(self.run)
        )

    def predicts_with(self, part):
        """A fit whose result is thrown away answers nothing."""
        made = [call for call in self.run.calls if call.method == "predict"]
        return (
            is_right(self.saved[part], self.right[part])
            or any(self.has_theta(call, part) for call in made)
            or any(is_right(one, self.right[part]) for one in self.called)
        )

    def own_alpha(self):
        """The alpha of a wrong model of (d), if (e) corrects that very model by it."""
        rows = with_ones(self.x_test)
        for call in fits(self.run):
            for theta in possible_thetas(call.state, 3) + possible_thetas(call.state, 2):
                h, alpha = h_of(theta, rows), h_of(theta, self.right["labelled"]).mean()
                if agrees(self.saved["d"], h) and is_right(self.corrected, h / alpha):
                    return alpha if np.ptp(self.corrected) > 0 else None
        return None


class Evidence:
    """Right work needs two runs. The two that keep main's variables are made only for the rest."""

    def __init__(self, student, data, right):
        self.student, self.data, self.right = student, data, right
        self.x_test, self.t_test = table(data, "ds3_test", "t")
        self.first = self.outputs("plain")

    def outputs(self, labels, **options):
        right = self.right[labels]
        run = run_parts(self.student, self.data, right["files"], **options)
        return Outputs(run, right, self.x_test)

    @cached_property
    def is_corrected(self):
        return self.first.is_corrected() and self.outputs("other validation labels").is_corrected()

    @cached_property
    def pair(self):
        if is_fatal(self.first.run.fault):
            raise self.first.run.fault
        return [self.outputs(labels, keep_variables=True) for labels in ("plain", "other labels")]

    def shows(self, number_of):
        one, other = self.pair
        return reports(one.run, number_of(one), other.run, number_of(other))

    def shows_alpha(self):
        return self.shows(lambda outputs: outputs.right["alpha"])

    def shows_correction(self):
        """With no file: corrected predictions that main holds, or their accuracy."""
        return self.first.saved["e"] is None and (
            all(outputs.is_corrected() for outputs in self.pair)
            or self.shows(lambda outputs: outputs.accuracy(self.t_test))
            or self.shows(lambda outputs: 100 * outputs.accuracy(self.t_test))
        )

    def corrects_own_model(self):
        """A mistake in (d) has been paid for."""
        if self.first.has_model("d") or None in map(Outputs.own_alpha, self.pair):
            return False
        changes_labels = np.any((self.first.corrected > 0.5) != (self.first.saved["d"] > 0.5))
        is_divided = not agrees(self.first.corrected, self.first.saved["d"])
        return changes_labels or is_divided or self.shows(Outputs.own_alpha)

    def divides_by_an_estimate(self):
        """By a wrong alpha, but by one that follows the data."""
        one, other = (outputs.alphas(outputs.corrected) for outputs in self.pair)
        return bool(one and other) and (one[1] < other[0] or other[1] < one[0])

    def fail_part_e(self):
        first, (_, other) = self.first, self.pair
        if first.corrected is None:
            if not first.run.fault and first.has_model("c") and first.has_model("d"):
                symptom("no file for part (e)")
            is_skipped = first.run.calls and not first.called
            first.run.missing(
                "main saves no predictions in pred_path_e"
                + (", and never calls predict on the test set." if is_skipped else ".")
            )
        labels = first.corrected > 0.5
        h = h_of(first.right["thetas"]["d"], with_ones(table(self.data, "ds3_valid")[0]))
        if len(labels) == len(h) and 5 <= labels.sum() <= len(h) - 5:
            # Whatever the alpha, labels for the validation set are a cut through its h.
            if h[~labels].max() < h[labels].min():
                symptom("part (e) predicts the validation set")
            if first.saved["d"] is not None and np.array_equal(labels, first.saved["d"] > 0.5):
                symptom("part (e) repeats (d)")
        if first.is_corrected():
            fail("Part (e) is right for one validation set, and not for another.")
        both = [first.corrected, other.corrected]
        if all(one is not None and len(one) == len(h) and np.isfinite(one).all() for one in both):
            # Two data sets at once: on one alone, two slips may give the same labels by chance.
            right = np.concatenate([first.right["e"], other.right["e"]])
            hint = "main works out the right alpha." if self.shows_alpha() else ""
            check_file(capped(np.concatenate(both)), capped(right), "pred_path_e", hint)
        check_part(first.run, self.data, first.right, "e", first.corrected)


@pytest.fixture(scope="module")
def evidence(student, data, answers):
    return Evidence(student, data, answers.positive_only_runs)


def check_model(evidence, part):
    first, data = evidence.first, evidence.data
    if first.has_model(part):
        if first.predicts_with(part) or first.is_corrected() or evidence.shows_alpha():
            return
        if first.saved[part] is None:
            first.run.missing(f"main fits the model of ({part}), and never calls its predict.")
    fitted = first.run.calls_on("fit", *table(data, "ds3_train", COLUMNS[part]))
    made = first.run.calls_on("predict", first.x_test)
    called = [call.result for call in made if call.instance in {fit.instance for fit in fitted}]
    found = first.saved[part] if first.saved[part] is not None else next(iter(called), None)
    check_part(first.run, data, first.right, part, found)


@pytest.mark.points(3.5)
def test_true_labels(evidence):
    """(c) A model is trained on the true labels."""
    check_model(evidence, "c")


@pytest.mark.points(3.5)
def test_observed_labels(evidence):
    """(d) A model is trained on the observed labels."""
    check_model(evidence, "d")


@pytest.mark.points(3)
def test_alpha(evidence):
    """(e) Alpha is the mean of h over the labelled validation examples."""
    if not (
        evidence.is_corrected
        or evidence.shows_alpha()
        or evidence.shows_correction()
        or evidence.corrects_own_model()
    ):
        evidence.fail_part_e()


@pytest.mark.points(2)
def test_correction(evidence):
    """(e) The test predictions of (d) are divided by alpha."""
    if not (
        evidence.is_corrected
        or evidence.shows_correction()
        or evidence.corrects_own_model()
        or (evidence.divides_by_an_estimate() and not evidence.shows_alpha())
    ):
        evidence.fail_part_e()


@pytest.mark.points(2)
def test_main_saves(evidence):
    """`main` saves the three sets of predictions."""
    first = evidence.first
    for part, saved in first.saved.items():
        if saved is None:
            first.run.missing(f"main saves no predictions in pred_path_{part}.")
    # A wrong model has been paid for. A right one whose file is wrong has not.
    right_models = [part for part in "cd" if first.has_model(part)]
    if not right_models:
        fail("Neither (c)'s file nor (d)'s holds the right predictions for the test set.")
    made = first.run.calls_on("predict", first.x_test)
    for part in right_models:
        saved = first.saved[part]
        # What a right model's predict gave is saved rightly. A fault there is problem 1(b)'s.
        own = [call.result for call in made if first.has_theta(call, part)]
        if not any(near(one, saved, FILE_ROUNDING) and np.ptp(saved) > 0 for one in own):
            check_part(first.run, evidence.data, first.right, part, saved)
    first.run.check_signature()
