"""Fits a student's class in whichever convention it follows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from tables import fits, has_ones, with_ones

from grader.checks import (
    StudentError,
    advise,
    as_vector,
    attributes,
    best_of,
    expect,
    parameters,
    record,
)

ROUGHLY = 0.05  # A result this near to the right one came from the right convention.
DEFAULTS = {"step_size": 0.2, "max_iter": 100, "eps": 1e-5}  # Of LinearModel.


@dataclass(frozen=True)
class Convention:
    ones_in_fit: bool = True  # Whether x comes with the intercept's column.
    ones_in_predict: bool = True
    start: tuple | None = None  # None, or theta_0 is zeros: () for a vector, (1,) for a column.
    column_labels: bool = False
    settings: dict = field(default_factory=dict)  # For the constructor.
    options: dict = field(default_factory=dict)  # For fit.

    def shaped(self, x, y):
        return with_ones(x) if self.ones_in_fit else x, y[:, None] if self.column_labels else y

    def starting(self, x):
        return {} if self.start is None else {"theta_0": np.zeros((x.shape[1], *self.start))}


class Model:
    """One instance, which `build()` makes ready to predict."""

    def __init__(self, convention, build):
        self.convention, self.build = convention, build
        self.handle, self.used = build(), False
        self.state = attributes(self.handle)  # As fit left it.

    def predict(self, x):
        rows = with_ones(x) if self.convention.ones_in_predict else x.copy()
        try:
            result = self.handle.predict(rows)
        except StudentError as fault:
            if fault.fatal or not self.used:
                raise
            self.handle = self.build()
            result = self.handle.predict(rows)
            advise("predict changes the model, so that a second call fails.")
        self.used = True
        if not isinstance(result, np.ndarray) or result.ndim != 1:
            advise("predict should return a NumPy array of shape (m,).")
        return expect(result, "the predictions").array((len(x),))


class Learner:
    """One problem's class and main. `right` holds the values to compare with."""

    module = name = ""
    usual = (Convention(), Convention(start=()))
    rare = (Convention(False, False), Convention(True, False))  # Believed only if they work.
    convention = Convention()

    def __init__(self, student, data, right):
        self.student, self.data, self.right = student, data, right

    @property
    def kind(self):
        return getattr(getattr(self.student, self.module), self.name)

    def fit(self, x, y, *args, convention=None, **settings):
        way = convention or self.convention
        x, y = way.shaped(x, y)

        def build():
            handle = self.kind(*args, **way.settings | settings | way.starting(x))
            returned = handle.fit(x.copy(), y.copy(), **way.options)
            if as_vector(returned) is not None and getattr(handle, "theta", None) is None:
                handle.theta = returned  # As the student's own main must.
            return handle

        return Model(way, build)

    def calls_in_fit(self, x, y, functions):
        way = self.convention
        x, y = way.shaped(x, y)
        handle = self.kind(**way.settings | way.starting(x))
        return record(handle.fit, x, y, watch=functions, **way.options).calls

    def given(self, theta, convention):
        """A model with a theta of ours, to try `predict` when `fit` leaves none."""

        def build():
            handle = self.kind()
            handle.theta = theta.copy()
            return handle

        return Model(convention, build)

    def settle(self, attempt, error, tolerance):
        """What `attempt()` gives in the class's convention, which is kept from then on."""

        def conventions():
            yield from self.usual
            yield from (way for way in self.conventions_of_main if way not in self.usual)

        def attempt_in(convention):
            self.convention = convention
            return attempt()

        kept = self.usual[0]
        try:
            kept, result = best_of(conventions(), attempt_in, error, tolerance, ROUGHLY, self.rare)
        finally:
            self.convention = kept
        return result

    @cached_property
    def conventions_of_main(self):
        """How the student's own main builds and feeds the class."""
        fit = next((call for call in fits(self.run) if call.owner == self.name), None)
        if fit is None:
            return []
        predict = next((c for c in self.run.calls if c.method == "predict" and c.args), fit)
        numbers = [item for item in fit.state.items() if isinstance(item[1], int | float)]
        seen = Convention(
            has_ones(fit.args[0]),
            has_ones(predict.args[0]),
            column_labels=getattr(fit.args[1], "ndim", 1) == 2,
            settings={name: value for name, value in numbers if value != DEFAULTS.get(name, value)},
            options=dict(zip(list(parameters(self.kind.fit))[3:], fit.args[2:], strict=False)),
        )
        is_column = getattr(fit.state.get("theta"), "ndim", 1) == 2
        return [seen, replace(seen, start=(1,) if is_column else ())]


def is_fatal(fault):
    return getattr(fault, "fatal", False)


def own_theta(state, size):
    """`self.theta`, if fit left all of its result there."""
    theta = as_vector(state.get("theta"))
    return theta if theta is not None and len(theta) == size and theta.any() else None


def possible_thetas(state, size):
    """What a model's attributes could hold as theta. One counts only if other evidence agrees."""
    values = list(state.values())
    for group in [value for value in values if isinstance(value, dict | tuple | list)]:
        values += list(group.values() if isinstance(group, dict) else group)[:4]
    pieces = [piece for piece in map(as_vector, values[:40]) if piece is not None]
    split = [np.append(a, b) for a in pieces if len(a) == 1 for b in pieces if len(b) == size - 1]
    return [theta for theta in pieces + split if len(theta) == size and theta.any()]
