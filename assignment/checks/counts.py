"""Fits a Poisson model at step sizes that suit mean, summed, mini-batch and per-example steps."""

from contextlib import suppress
from types import SimpleNamespace

import numpy as np
from models import Convention, Learner, is_fatal, own_theta
from tables import paths, run_on, table, with_ones

from grader.checks import FAULTS, advise, expect, fail, near, once

RATE = 1e-7  # What run.py passes to main.
PREDICTIONS = "output/p03d_pred.txt"
TOLERANCE = 0.015
OFFICIAL_ROWS = 2500


def is_close(found, right):
    return near(found, right, TOLERANCE * right)


class Poisson(Learner):
    """`right` holds theta and the predictions for the counts data, and those for ds4."""

    module, name = "p03d_poisson", "PoissonRegression"
    conventions_of_main = ()  # main's own fit counts as evidence instead.

    def __init__(self, student, data, right):
        super().__init__(student, data, right)
        self.x, self.y = table(data, "counts_train")
        self.train, self.x_valid = table(data, "ds4_train"), table(data, "ds4_valid")[0]
        self.safe_step = 0.6 / self.y.sum()  # Even a summed step of this size is stable.

    def attempt(self, **settings):
        settings = {"step_size": self.safe_step, "max_iter": 3000} | settings
        model = self.fit(self.x, self.y, **settings)
        theta = own_theta(model.state, len(self.right["theta"]))
        fit = SimpleNamespace(theta=theta, predictions=None, fault=None)
        try:
            fit.predictions = model.predict(self.x)
        except FAULTS as fault:
            fit.fault = fault
        return fit

    def error(self, fit):
        """The largest relative error in a count, by theta or by predict: either shows a fit."""
        errors = [np.inf]
        if fit.theta is not None:
            errors.append(np.abs(with_ones(self.x) @ (fit.theta - self.right["theta"])).max())
        if fit.predictions is not None:
            errors.append(np.abs(fit.predictions / self.right["counts"] - 1).max())
        return np.nanmin(errors)

    @once
    def safe(self):
        def error(fit):  # A convention is only right if predict runs in it.
            return np.inf if fit.fault else self.error(fit)

        return self.settle(self.attempt, error, TOLERANCE)

    @once
    def best(self):
        """The safe step, then a smaller one for code that jitters, or a bolder one if it lags."""
        first = self.safe()
        off = self.error(first)
        if off <= TOLERANCE or off == np.inf or is_fatal(first.fault):
            return first
        smaller = {"step_size": self.safe_step / 4, "max_iter": 12_000}
        bolder = {"step_size": self.safe_step * len(self.y) * 0.8}
        with suppress(*FAULTS):
            for settings in (smaller, bolder) if off < 0.22 else (bolder,):
                if self.error(fit := self.attempt(**settings)) <= TOLERANCE:
                    return fit
        return first

    def converged(self):
        with suppress(*FAULTS):
            return self.error(self.best()) <= TOLERANCE
        return False

    def predicts_rightly(self):
        return self.converged() and is_close(self.best().predictions, self.right["counts"])

    def first_step(self):
        """Theta after one step, or one pass over the rows, as a multiple of the step size."""
        with suppress(*FAULTS):
            self.safe()
            theta = self.attempt(max_iter=1, eps=1e9).theta
            return None if theta is None else theta / (self.safe_step * self.y.mean())

    def run_main(self, rate, copies):
        header, _, rows = (self.data / "ds4_train.csv").read_bytes().partition(b"\n")
        arguments = {"lr": rate, **paths("ds4", train="train", eval="valid")}
        arguments["pred_path"] = PREDICTIONS
        replaced = {"ds4_train": header + b"\n" + rows * copies}
        return run_on(self.student, self.module, self.data, "ds4", arguments, replaced)

    def saved(self, run):
        right = self.right["valid"]
        return run.column(PREDICTIONS, len(right), lambda column: is_close(column, right))

    def results(self, run):
        found = [self.saved(run), *(call.result for call in run.calls_on("predict", self.x_valid))]
        return [one for one in found if one is not None and np.isfinite(one).all()]

    def is_right(self, run):
        return any(is_close(found, self.right["valid"]) for found in self.results(run))

    @once
    def best_run(self):
        """main, at a rate that suits the class. Settings tuned to 2,500 rows get that many."""
        rows, step = len(self.train[1]), self.first_step()
        is_summed = step is not None and len(self.y) / 3 < step[0] < 2 * len(self.y)
        tries = [(RATE / rows, 1), (2 * RATE / rows, 1)] if is_summed else []
        runs = []
        for rate, copies in [*tries, (RATE, 1), (RATE, OFFICIAL_ROWS // rows)]:
            runs.append(run := self.run_main(rate, copies))
            if self.is_right(run):
                if rate < RATE:
                    advise("Your steps sum the gradients, so main was given a smaller lr.")
                return run
            # An exception may come from a mini-batch that is larger than the small set.
            if is_fatal(run.fault) or not (run.fault or self.results(run)):
                break
        return runs[0]

    def check_fit(self):
        """A class with a step size of its own may converge on main's data alone."""
        if self.converged() or self.is_right(self.best_run()):
            return
        fit, hint = self.best(), "fit was given a stable step size, and a max_iter of 3,000."
        if fit.theta is not None:
            expect(fit.theta, "theta", hint).close_to(self.right["theta"], 0, TOLERANCE / 10)
        raise fit.fault or fail(f"The predictions are not those of the best fit. {hint}")

    def check_predict(self):
        """predict must be right, after a right fit or else with a right theta of ours."""
        if self.predicts_rightly():
            if np.all(self.best().predictions % 1 == 0):
                advise("predict rounds. An expected count need not be a whole number.")
        elif not self.is_right(self.best_run()):
            if not self.converged():
                found = self.given(self.right["theta"], Convention()).predict(self.x)
            elif (found := self.best().predictions) is None:
                raise self.best().fault
            expect(found, "the predictions").close_to(self.right["counts"], TOLERANCE, each=True)

    def check_main(self):
        """main must save the right predictions, or else a wrong class's. True for the former."""
        run, right = self.best_run(), self.right["valid"]
        saved = run.require(self.saved(run), len(right), "pred_path")
        if not is_close(saved, right):
            fits = run.calls_on("fit", *self.train)
            made = [call.result for call in run.calls_on("predict", self.x_valid)]
            if not (fits and any(near(one, saved, 1 + 1e-3 * np.abs(saved)) for one in made)):
                expect(saved, "the predictions in pred_path").close_to(right, TOLERANCE, each=True)
            elif self.predicts_rightly():
                is_default = np.array_equal(fits[-1].state.get("max_iter"), 100)
                fail(
                    "main saves what its model predicts, and that model is not the best fit."
                    + (" Its max_iter is 100, and the hand-out asks for more." * is_default)
                )
        run.check_signature()
        return is_close(saved, right)
