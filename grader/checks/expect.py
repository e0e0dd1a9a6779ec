"""Compares a student's value with the right one, and says what is off: type, shape, NaN, values.

The message never holds a value or a size, since those may come from hidden data. The detail does.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NoReturn

import numpy as np

from grader.checks import difference
from grader.checks.difference import Floats, Parts, is_pandas, show
from grader.checks.evidence import CheckFailedError, Observation, current, fail

UpTo = Literal["", "sign", "order", "sign and order"]


def expect(value: object, name: str, hint: str = "") -> "Expectation":
    return Expectation(value, name, hint)


class Expectation:
    def __init__(self, value: Any, name: str, hint: str) -> None:
        self.value = value
        self.name = name
        self.hint = hint

    def array(self, shape: int | tuple[int, ...]) -> Floats:
        values = self._shaped((shape,) if isinstance(shape, int) else shape)
        if not np.isfinite(values).all():
            self._fail("some values are NaN or infinite", f"Got {show(values)}.")
        return values

    def close_to(
        self,
        right: Any,
        rtol: float = 1e-6,
        atol: float = 0,
        each: bool = False,
        parts: Parts | None = None,
        up_to: UpTo = "",
    ) -> None:
        if is_pandas(right) or isinstance(right, dict) or _has_arrays(right):
            for piece, wanted in self._pieces(right, "order" in up_to):
                if _is_numeric(wanted) or isinstance(wanted, dict):
                    piece.close_to(
                        wanted, rtol, atol, each, up_to="" if is_pandas(right) else up_to
                    )
                else:
                    piece.equals(wanted)
            return
        target = np.asarray(right, float)
        values = self.array(target.shape)
        if up_to and target.size:
            values = difference.aligned(values, target, up_to)
        tolerance = difference.tolerance_of(target, rtol, atol, each)
        errors = difference.errors_of(values, target, tolerance)
        current().margins.append(float(errors.max(initial=0)))
        if current().margins[-1] > 1:
            current().observations.append(Observation(self.name, values, target, tolerance))
            matched = f"With the {up_to} matched to the right one: " if up_to else ""
            self._fail(
                difference.describe(values, target, tolerance, parts or {}),
                matched + difference.side_by_side(values, target, errors),
            )

    def equals(self, right: Any) -> None:
        value = self.value
        if is_pandas(right):
            for piece, wanted in self._pieces(right, any_order=False):
                piece.equals(wanted)
            return
        numeric = isinstance(right, np.ndarray) and right.dtype.kind in "biuf"
        if numeric:
            value, right = self.array(right.shape), right.astype(float)
        elif value is None and right is not None:
            self._numbers()
        if not same(value, right):
            current().observations.append(Observation(self.name, value, right))
            if numeric:
                detail = difference.side_by_side(value, right, 2.0 * (value != right))
                self._fail("some entries differ", detail)
            self._fail("it is not what it should be", f"Got {show(value)}, expected {show(right)}.")

    def clue(self, right: Any, rtol: float = 1e-6, atol: float = 0) -> None:
        margins = list(current().margins)
        with suppress(CheckFailedError):
            if isinstance(right, str):
                self.equals(right)
            else:
                self.close_to(right, rtol, atol)
        current().margins[:] = margins

    def _pieces(self, right: Any, any_order: bool) -> Iterator[tuple["Expectation", Any]]:
        """The columns of a table, or the items of a dict or tuple: each has its own scale."""
        value = self.value
        if value is None:
            self._numbers()
        if is_pandas(right):
            value, right = self._columns(right, any_order)
        elif isinstance(right, tuple):
            if not isinstance(value, tuple | list) or len(value) != len(right):
                self._fail(f"it should be a tuple of {len(right)} values", f"Got {show(value)}.")
            value, right = (dict(enumerate(items, 1)) for items in (value, right))
        if not isinstance(value, dict) or value.keys() != right.keys():
            got = list(value) if isinstance(value, dict) else value
            detail = f"Got {show(got)}, expected {show(list(right))}."
            self._fail("it does not have the right keys or columns", detail)
        for number, (key, wanted) in enumerate(right.items(), 1):
            # By number, since a key may be hidden data.
            name = f"{self.name} (part {number})" if len(right) > 1 else self.name
            yield _Piece(value[key], name, self.hint, key), wanted

    def _columns(self, right: Any, any_order: bool) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Row labels count as a column, unless the right ones only number the rows."""
        if type(self.value) is not type(right):
            self._fail(f"it should be a pandas {type(right).__name__}", f"Got {show(self.value)}.")
        labelled = right.index.name is not None or list(right.index) != list(range(len(right)))
        tables = []
        for table in (self.value, right):
            found = table.items() if table.ndim == 2 else [("values", table)]
            columns = {"row labels": list(table.index)} if labelled else {}
            tables.append(columns | {key: column.tolist() for key, column in found})
        value, wanted = tables
        if any_order and value.keys() == wanted.keys():
            # Exact columns first, so that rounding decides no order that they can settle.
            keys = sorted(wanted, key=lambda key: any(type(v) is float for v in wanted[key]))
            for columns in tables:
                rows = sorted(zip(*(columns[key] for key in keys), strict=True), key=_sortable)
                columns.update({key: [row[n] for row in rows] for n, key in enumerate(keys)})
        return value, wanted

    def _numbers(self) -> Floats:
        if self.value is None:
            self._fail("it is None. Is a `return` or an assignment missing?")
        if _is_numeric(self.value):
            with suppress(TypeError, ValueError, OverflowError):
                values = np.asarray(self.value)
                if values.dtype.kind == "c" and not values.imag.any():  # As `eig` may give.
                    values = values.real
                if values.dtype.kind in "biufO":
                    return values.astype(float)
        self._fail("it should be a number or an array of numbers", f"Got {show(self.value)}.")

    def _shaped(self, shape: tuple[int, ...]) -> Floats:
        values = self._numbers()
        # An axis of length 1, as a column has, changes nothing.
        long_axes = tuple(length for length in shape if length != 1)
        for got, wanted in ((values.shape, shape), (values.squeeze().shape, long_axes)):
            if len(got) == len(wanted) and all(wanted[n] in (g, -1) for n, g in enumerate(got)):
                return values.reshape(shape) if shape.count(-1) < 2 else values
        flipped = values.shape == shape[::-1]
        self._fail(
            "rows and columns are swapped" if flipped else "it has the wrong shape",
            f"Got shape {values.shape}, expected {shape}.".replace("-1", "any"),
        )

    def _fail(self, complaint: str, detail: str = "") -> NoReturn:
        stop = "" if complaint.endswith("?") else "."
        fail(f"Wrong result for {self.name}: {complaint}{stop} {self.hint}".strip(), detail)


class _Piece(Expectation):
    def __init__(self, value: Any, name: str, hint: str, key: object) -> None:
        super().__init__(value, name, hint)
        self.key = key

    def _fail(self, complaint: str, detail: str = "") -> NoReturn:
        super()._fail(complaint, f"At {self.key!r}: {detail}")


def same(value: Any, right: Any) -> bool:
    """Equality that takes a list, a tuple and an array alike, and never NaN."""
    value, right = map(_as_lists, (value, right))
    if isinstance(right, dict):
        matching = isinstance(value, dict) and value.keys() == right.keys()
        return matching and all(same(value[key], right[key]) for key in right)
    if isinstance(right, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(right):
            return False
        if {*map(type, value), *map(type, right)} == {float}:
            return all(map(float.__eq__, value, right))
        return all(map(same, value, right))
    return bool(value == right)


def _as_lists(value: Any) -> Any:
    return np.asarray(value).tolist() if _is_data(value) else value


def _is_data(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_pandas(value)


def _is_numeric(value: Any) -> bool:
    """Asked before `np.asarray`, which would parse text, or pad it to the longest at any cost."""
    if _is_data(value):
        array = np.asarray(value)
        return array.dtype.kind in "biufc" or (
            array.dtype == object and _is_numeric(array.tolist())
        )
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float | complex | np.number | np.bool_)


def _has_arrays(right: object) -> bool:
    return isinstance(right, tuple) and not all(map(np.isscalar, right))


def _sortable(row: tuple[Any, ...]) -> list[tuple[float, str]]:
    return [(float(f"{v:.6g}"), "") if isinstance(v, int | float) else (0, str(v)) for v in row]
