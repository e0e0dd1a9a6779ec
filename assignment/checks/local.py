"""Locally weighted regression: the class at any bandwidth, and the two mains that use it."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from models import Convention, Learner, is_fatal
from tables import FILE_ROUNDING, paths, run_on, table

from grader.checks import FAULTS, expect, near, once, reports

TAU = 0.6
SECOND_TAU = 1.0  # For main's second run, in which eval_path holds the test set.
PUBLIC_TAUS = [0.3, 0.15, 6.0, 0.04, 0.08, 0.8]
WIDE_TAU = 1.5  # For the data with more features.
NARROW_TAU = 0.1
FLAT_TAU = 1e5
TOLERANCE = 1e-3
PREDICTIONS = "output/p05c_pred.txt"


def wide_queries(data):
    return table(data, "wide_train")[0][:8] * 0.8 + 0.3


def mse(predictions, y):
    return float(np.mean((predictions - y) ** 2))


class Local(Learner):
    """`right` holds the predictions at each of the bandwidths above."""

    module, name = "p05b_lwr", "LocallyWeightedLinearRegression"
    usual = (Convention(),)

    def __init__(self, student, data, right):
        super().__init__(student, data, right)
        self.train, self.valid, self.test = (
            table(data, f"ds5_{split}") for split in ("train", "valid", "test")
        )

    def run_main(self, tau, replaced=None):
        arguments = {"tau": tau, **paths("ds5", train="train", eval="valid")}
        return run_on(self.student, self.module, self.data, "ds5", arguments, replaced)

    @cached_property
    def run(self):
        return self.run_main(TAU)

    @cached_property
    def second_run(self):
        return self.run_main(SECOND_TAU, {"ds5_valid": self.data / "ds5_test.csv"})

    @once
    def basic(self):
        """The predictions at TAU, which also settle the convention."""
        return self.settle(
            lambda: self.fit(*self.train, TAU).predict(self.valid[0]),
            lambda predictions: np.abs(predictions - self.right["valid"]).max(),
            TOLERANCE,
        )

    def predict(self, tau, queries, train=None):
        try:
            self.basic()
        except FAULTS as fault:
            if is_fatal(fault):
                raise
        return self.fit(*train or self.train, tau).predict(queries)

    def predict_wide(self):
        return self.predict(WIDE_TAU, wide_queries(self.data), table(self.data, "wide_train"))

    def reports(self, first, second, measure=mse):
        """Whether main gives this measure of the two runs' predictions."""
        if not self.run.numbers or is_fatal(self.run.fault):
            return False
        wanted = measure(first, self.valid[1]), measure(second, self.test[1])
        return reports(self.run, wanted[0], self.second_run, wanted[1], rtol=2e-3)

    def check_main(self):
        """main must report the right MSE, or else that of its own class."""
        if not self.reports(self.right["valid"], self.right["second"]):
            is_own = False
            with suppress(*FAULTS):
                is_own = self.reports(self.basic(), self.predict(SECOND_TAU, self.test[0]))
            if not is_own:
                self.run.missing(
                    "main neither prints nor returns the MSE for the tau and the eval_path that "
                    "it is given, to three significant digits."
                )
        self.run.check_signature()


def run_search(student, data, taus, replaced=None):
    arguments = {"tau_values": taus, **paths("ds5", train="train", valid="valid", test="test")}
    arguments["pred_path"] = PREDICTIONS
    return run_on(student, "p05c_tau", data, "ds5", arguments, replaced)


def is_among(values, accepted):
    return any(near(values, one, FILE_ROUNDING) for one in accepted)


def check_search(run, found, right):
    """`right` holds the accepted test predictions, and those of each tau."""
    if not is_among(found, right["test"]):
        found = run.require(found, len(right["test"][0]), "pred_path")
        is_other = is_among(found, right["test_by_tau"])
        hint = "They come from another tau than the one of lowest MSE on the validation set."
        expect(found, "the test predictions", hint if is_other else "").close_to(
            right["test"][0], atol=FILE_ROUNDING
        )
