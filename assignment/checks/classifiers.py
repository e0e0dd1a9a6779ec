"""Reads a linear classifier's theta from its attributes, its probabilities or its labels alone."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from models import Convention, Learner, is_fatal, own_theta, possible_thetas
from tables import FILE_ROUNDING, is_labels, paths, run_on, table, unit, with_ones

from grader.checks import FAULTS, advise, best_of, expect, fail, line, near, once, points, symptom

SAME = 2e-3  # Two readings of one boundary agree this well.
FOLLOWS = 0.01  # predict may round or clip its probabilities.
SOLVERS = [f"numpy.linalg.{name}" for name in ("solve", "inv", "pinv", "lstsq")]
MAX_CALLS = 2000  # That a record keeps.
PROBES = np.linspace(0, 1, 41)[1:-1]  # Each round narrows a crossing to a fortieth.


def agrees(values, probabilities):
    """Whether these are the probabilities, or their labels."""
    return near(values, probabilities, FILE_ROUNDING) or near(values, probabilities > 0.5, 0)


def boundary_from_labels(predict, x, labels):
    """Theta up to a positive factor: the plane through the points where the label changes."""
    if labels.min() == labels.max():  # Perhaps the boundary lies outside the data.
        x = x.mean(axis=0) + 120 * (x - x.mean(axis=0))
        labels = predict(x)
    if labels.min() == labels.max():
        fail("predict gives the same label for every row.")
    pairs = 2 * x.shape[1] + 2
    low, high = (np.resize(x[labels == label], (pairs, x.shape[1])) for label in (0, 1))
    start, reach = low, high - low
    for _ in range(4):
        probes = start[:, None] + PROBES[:, None] * reach[:, None]
        zeros = np.sum(predict(probes.reshape(-1, x.shape[1])).reshape(pairs, -1) == 0, axis=1)
        reach = reach / (len(PROBES) + 1)
        start = start + zeros[:, None] * reach
    scale = np.append(1, x.std(axis=0))
    theta = np.linalg.svd(with_ones(start + reach / 2) / scale)[2][-1] / scale
    return theta * np.sign(np.sum((high - low) @ theta[1:]))


class Reading:
    """One model. Two thetas are compared on its rows, whatever the units of the features."""

    def __init__(self, model, x, right):
        self.rows, self.right, self.state = with_ones(x), right, model.state
        self.own = own_theta(self.state, len(right))
        self.kept = possible_thetas(self.state, len(right))
        self.outputs = self.predicted = self.fault = None
        try:
            self.outputs = model.predict(x)
            self.predicted = self.theta_of_predict(model, x)
        except FAULTS as fault:
            self.fault = fault

    def length(self, theta):
        return np.linalg.norm(self.rows @ theta)

    def distance(self, theta, other):
        off = np.inf if theta is None else self.length(theta - other) / self.length(other)
        return off if np.isfinite(off) else np.inf

    def resized(self, theta, like):
        return theta * (self.length(like) / self.length(theta))

    def theta_of_predict(self, model, x):
        if is_labels(self.outputs):
            theta = boundary_from_labels(model.predict, x, self.outputs)
            # Labels do not show theta's length. An attribute that points the same way does.
            alike = [k for k in self.kept if self.distance(self.resized(theta, k), k) < SAME]
            if alike:
                return self.resized(theta, min(alike, key=lambda k: self.distance(k, self.right)))
            # By the weights alone, so that a wrong intercept does not spoil them.
            return theta * np.std(self.rows @ self.right) / np.std(self.rows @ theta)
        if self.outputs.min() < 0 or self.outputs.max() > 1:
            fail("predict gives values outside 0 to 1, so they are not probabilities or labels.")
        # Each row is weighted by its precision, so that clipping and rounding do little.
        p = self.outputs.clip(1e-12, 1 - 1e-12)
        weight = p * (1 - p)
        return np.linalg.lstsq(self.rows * weight[:, None], np.log(p / (1 - p)) * weight)[0]

    def error(self):
        return self.distance(self.predicted, self.right)

    def theta(self):
        """What fit found: a right theta from any source, or else the one that the model uses."""
        nearest = min([*self.kept, self.predicted], key=lambda t: self.distance(t, self.right))
        if self.distance(nearest, self.right) <= SAME:
            if self.distance(self.own, nearest) > SAME:
                advise("Keep the whole result of fit in self.theta, with the intercept first.")
            return nearest
        if self.own is None and self.predicted is None:
            raise self.fault
        return self.predicted if self.own is None else self.own


class Classifier(Learner):
    """`right` holds each training set's theta, and the probabilities for ds1's validation set."""

    problem, tolerance = "", 0.0

    @cached_property
    def run(self):
        self.path = f"output/{self.problem}_pred_1.txt"
        arguments = paths("ds1", train="train", eval="valid") | {"pred_path": self.path}
        return run_on(self.student, self.module, self.data, "ds[12]", arguments)

    def attempt(self, dataset):
        x, y = table(self.data, f"{dataset}_train")
        return Reading(self.fit(x, y), x, self.right[dataset])

    @once
    def basic(self):
        """The fit to ds2, which also settles the convention."""
        return self.settle(lambda: self.attempt("ds2"), Reading.error, self.tolerance)

    def read(self, dataset):
        self.basic()
        return self.attempt(dataset)

    def check_predict(self):
        """predict must be right, true to the model's own theta, or right with a theta of ours."""
        try:
            reading = self.basic()
        except FAULTS as fault:
            if is_fatal(fault) or self.with_our_theta().error() > SAME:
                raise
            return
        thetas = [reading.right, *reading.kept]
        if any(reading.distance(reading.predicted, theta) <= FOLLOWS for theta in thetas):
            if is_labels(reading.outputs):
                advise("predict returns labels. Probabilities say more, and problem 2 needs them.")
            return
        if all(reading.distance(theta, reading.right) > SAME for theta in reading.kept):
            reading = self.with_our_theta()
        if reading.fault:
            raise reading.fault
        expect(reading.predicted, "the theta that predict acts on").close_to(reading.right, FOLLOWS)

    def with_our_theta(self):
        x, theta = table(self.data, "ds2_train")[0], self.right["ds2"]
        return best_of(
            self.usual, lambda way: Reading(self.given(theta, way), x, theta), Reading.error, SAME
        )[1]

    def check_main(self):
        """main must save the right predictions or its class's. True for right probabilities."""
        run, right = self.run, self.right["valid"]
        x_valid, _ = table(self.data, "ds1_valid")
        saved = run.column(self.path, len(right), lambda column: agrees(column, right))
        saved = run.require(saved, len(right), "pred_path")
        if not agrees(saved, right) and not self.predicts(saved, x_valid):
            check_file(saved, right, "pred_path", cut_hint(run, saved, x_valid))
        run.check_signature()
        return near(saved, right, FILE_ROUNDING)

    def predicts(self, saved, rows):
        with suppress(*FAULTS):
            self.basic()
            return agrees(saved, self.fit(*table(self.data, "ds1_train")).predict(rows))

    def draw(self, plot):
        """The fit to ds2, beside the right boundary."""
        reading = self.basic()
        x, y = table(self.data, "ds2_train")
        theta = reading.theta()
        series = [points(*x[y == label].T, f"y = {label}") for label in (0, 1)]
        series += boundary_line(theta, x, "your boundary")
        if reading.distance(theta, reading.right) > SAME:
            series += boundary_line(reading.right, x, "right boundary")
        plot("Decision boundary on ds2", "x_1", "x_2", *series)


def cut_hint(run, saved, rows):
    results = [call.result for call in run.calls_on("predict", rows) if call.result is not None]
    is_cut = any(near(saved, np.trunc(found), 0) and not is_labels(found) for found in results)
    return "They are your probabilities with the decimals cut off, as %d does." if is_cut else ""


def check_file(saved, right, where, hint=""):
    """Labels come first: every convention has them, so a mistake looks the same in all."""
    if np.ptp(saved) == 0:
        fail(f"Every prediction in {where} is the same. {hint}".strip())
    labels = 1.0 * (saved > 0.5)
    if np.ptp(labels) > 0:  # Labels that are all alike would match too many mistakes.
        expect(labels, f"the predictions in {where}, cut at 0.5", hint).equals(1.0 * (right > 0.5))
    if not is_labels(saved):
        expect(saved, f"the predictions in {where}", hint).close_to(right, atol=FILE_ROUNDING)


def boundary_line(theta, x, label):
    """The part of a boundary that lies among the data, as a list of one series or none."""
    across = np.linspace(x[:, 0].min(), x[:, 0].max(), 200)
    up = -(theta[0] + theta[1] * across) / theta[2]
    inside = np.flatnonzero((up >= x[:, 1].min()) & (up <= x[:, 1].max()))
    ends = [*inside[:1], *inside[-1:]]
    return [line(across[ends], up[ends], label)] if len(inside) else []


class Logistic(Classifier):
    problem, module, name = "p01b", "p01b_logreg", "LogisticRegression"
    tolerance = 2e-4

    def theta_after(self, **settings):
        return own_theta(self.fit(*table(self.data, "ds2_train"), **settings).state, 3)

    def check_steps(self, steps):
        """With a wrong Hessian, a loop can still creep to the right theta.

        Steps that cannot be told from right ones pass: they may come from another start, from
        rescaled features, or from a loop that cannot be stopped early.
        """
        newton = steps["first"]
        try:
            first = self.theta_after(max_iter=1)
            if ignores_cap := near(first, self.right["ds2"], 1e-3):
                advise("fit ignores max_iter, so where it cannot converge it would never stop.")
                first = self.theta_after(eps=1e9)
            if first is None or near(first, newton, 1e-4):
                return
            share = np.linalg.norm(first) / np.linalg.norm(newton)
            is_shortened = share < 1 and near(unit(first), unit(newton), 1e-4)
            second = self.theta_after(max_iter=2) if is_shortened and not ignores_cap else None
        except FAULTS:
            return
        if any(near(unit(first), unit(wrong), 1e-4) for wrong in steps["wrong_first"]):
            hint = "It is the one that only a part of the Hessian gives."
            expect(unit(first), "the direction of the first step", hint).close_to(unit(newton))
        # At theta = 0, wrong weights only shorten the step, as damping does. They turn the next.
        if second is not None and np.any(second != first):
            right = unit([np.interp(share, steps["shares"], entry) for entry in steps["second"].T])
            if not near(unit(second - first), right, 5e-3 * np.abs(right).max()):
                symptom("the second step turns away")
                fail("The first step points where Newton's does, and the second does not.")

    def check_matrices(self, steps):
        """A loop that cannot be stopped early still shows the matrices that it solves with.

        They are judged only if the first is that of theta = 0 on the features as they were given.
        """
        reading = self.basic()
        if not near(reading.theta(), reading.right, 1e-3):
            return
        calls = self.calls_in_fit(*table(self.data, "ds2_train"), SOLVERS)
        matrices = [call.args[0] for call in calls if call.args]
        matrices = [np.asarray(one, float) for one in matrices if np.shape(one) == (3, 3)]
        if not matrices or not any(
            is_multiple(matrices[0], one) for one in steps["first_matrices"]
        ):
            return
        if len(calls) >= MAX_CALLS and not is_multiple(matrices[-1], matrices[len(matrices) // 2]):
            return  # The record is full, and the loop is still on its way.
        if not any(is_multiple(matrix, steps["last_matrix"]) for matrix in matrices):
            symptom("the last matrix is not the Hessian")
            fail("fit reaches the right theta, but with a matrix that is not the Hessian.")


def is_multiple(matrix, right):
    """In every direction, to within the change that Newton's last step may still bring."""
    if not np.isfinite(matrix).all():
        return False
    stretch = np.abs(np.linalg.eigvals(np.linalg.pinv(right) @ matrix))
    return stretch.max() < 1.2 * stretch.min()


class Discriminant(Classifier):
    problem, module, name = "p01e", "p01e_gda", "GDA"
    tolerance = 1e-3
    usual = (Convention(False, False), Convention(False, True))
    rare = (Convention(True, False), Convention(True, True))
