"""Compares a student's value with the right one, and says what is off: type, shape, NaN, values.

The message never holds a value or a size, since those may come from hidden data. The detail does.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import isnan, prod
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from grader.checks import difference
from grader.checks.difference import Floats, Parts, show
from grader.checks.evidence import Observation, current, fail
from grader.checks.leeway import Comparison, MismatchError, in_full, is_allowed
from grader.checks.views import Arrays
from grader.model.records import UpTo
from grader.sandbox import tensors
from grader.sandbox.host.errors import CheckFailedError
from grader.sandbox.tables import is_pandas, is_sparse


def expect(
    value: object, name: str, hint: str = "", exact_shape: bool = False, exact_type: bool = False
) -> "Expectation":
    return Expectation(value, name, hint, exact_shape, exact_type)


class Expectation:
    def __init__(
        self, value: Any, name: str, hint: str, exact_shape: bool = False, exact_type: bool = False
    ) -> None:
        self.value, self.name, self.hint = value, name, hint
        self.exact_shape, self.exact_type = exact_shape, exact_type

    def array(self, shape: int | tuple[int, ...]) -> Floats:
        values = self._shaped((shape,) if isinstance(shape, int) else shape)
        if not np.isfinite(values).all():
            self._fail("some values are NaN or infinite", f"Got {show(values)}.")
        return values

    def _beside(self, right: Any) -> tuple[Floats, Floats]:
        """Both as finite arrays of one shape. A NaN or an infinity that is expected becomes 0."""
        target = np.asarray(_dense(right))
        target = target.astype(complex if target.dtype.kind == "c" else float)
        values = self._shaped(target.shape, target.dtype.kind == "c")
        odd = ~np.isfinite(target)
        if not odd.any() and np.isfinite(values).all():
            return values, target
        detail = f"Got {show(values)}, expected {show(target)}."
        if not np.array_equal(values[odd], target[odd], equal_nan=True):
            self._fail("some values should be NaN or infinite, and are not", detail)
        if not np.isfinite(values[~odd]).all():
            self._fail("some values are NaN or infinite", detail)
        return np.where(odd, 0, values), np.where(odd, 0, target)

    def _check_type(self, right: Any) -> None:
        if self.exact_type and (wanted := _type_of(right)) != (got := _type_of(self.value)):
            self._fail(f"it should be {wanted}", f"Got {got}.")

    def close_to(
        self,
        right: Any,
        rtol: float = 1e-6,
        atol: float = 0,
        each: bool = False,
        parts: Parts | None = None,
        up_to: UpTo = "",
    ) -> None:
        def compare(value: Any, right: Any, also: UpTo) -> None:
            both = "sign and order" if up_to and also and up_to != also else up_to or also
            self._of(value)._close_to(right, rtol, atol, each, parts, both)

        self._judge(right, compare)

    def equals(self, right: Any) -> None:
        def compare(value: Any, right: Any, up_to: UpTo) -> None:
            if up_to:
                self._of(value)._close_to(right, 0, 0, up_to=up_to)
            else:
                self._of(value)._equals(right)

        self._judge(right, compare)

    def _of(self, value: Any) -> "Expectation":
        return Expectation(value, self.name, self.hint, self.exact_shape, self.exact_type)

    def _judge(self, right: Any, compare: Callable[[Any, Any, UpTo], None]) -> None:
        seen = current()
        observations, margins = len(seen.observations), len(seen.margins)
        try:
            compare(self.value, right, "")
        except CheckFailedError as error:
            comparison = Comparison(self.name, self.value, right, compare)
            if not is_allowed(comparison):
                raise MismatchError(error, comparison) from None
            del seen.observations[observations:], seen.margins[margins:]

    def _close_to(
        self,
        right: Any,
        rtol: float,
        atol: float,
        each: bool = False,
        parts: Parts | None = None,
        up_to: UpTo = "",
    ) -> None:
        self._check_type(right)
        if is_pandas(right) or isinstance(right, dict) or _has_pieces(right):
            for piece, wanted in self._pieces(right, "order" in up_to):
                if _is_numeric(wanted) or isinstance(wanted, dict) or _has_pieces(wanted):
                    piece._close_to(
                        wanted, rtol, atol, each, up_to="" if is_pandas(right) else up_to
                    )
                else:
                    piece._equals(wanted)
            return
        values, target = self._beside(right)
        if up_to and target.size:
            values = difference.aligned(values, target, up_to)
        tolerance = difference.tolerance_of(target, rtol, atol, each)
        errors = difference.errors_of(values, target, tolerance)
        current().margins.append(float(errors.max(initial=0)))
        if current().margins[-1] > 1:
            current().observations.append(Observation(self.name, values, target, tolerance))
            words, figure = difference.describe(values, target, tolerance, parts or {})
            if not words and difference.is_near(values, target):
                words = "it is near, but not near enough"
            words = words or ("the values are off" if values.size > 1 else "the value is off")
            matched = f"With the {up_to} matched to the right one: " if up_to else ""
            arrays = Arrays(values, target, errors > 1)
            self._fail(words, matched + arrays.in_text(figure), arrays)

    def _equals(self, right: Any) -> None:
        self._check_type(right)
        value = self.value
        if is_pandas(right):
            for piece, wanted in self._pieces(right, any_order=False):
                piece._equals(wanted)
            return
        numeric = isinstance(dense := _dense(right), np.ndarray) and dense.dtype.kind in "biufc"
        if numeric:
            value, right = self._beside(dense)
        elif value is None and right is not None:
            self._numbers()
        if not same(value, right):
            current().observations.append(Observation(self.name, value, right))
            if numeric:
                exactly = difference.tolerance_of(right, 0, 0, False)
                words, figure = difference.describe(value, right, exactly, {})
                arrays = Arrays(value, right, value != right)
                self._fail(words or "some entries differ", arrays.in_text(figure), arrays)
            self._fail("it is not what it should be", _beside_each_other(value, right))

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
        elif isinstance(right, tuple | list):
            if not isinstance(value, tuple | list) or len(value) != len(right):
                self._fail(
                    f"it should be a {type(right).__name__} of {len(right)} values",
                    f"Got {show(value)}.",
                )
            value, right = (dict(enumerate(items, 1)) for items in (value, right))
        if not isinstance(value, dict) or value.keys() != right.keys():
            got = list(value) if isinstance(value, dict) else value
            detail = f"Got {show(got)}, expected {show(list(right))}."
            self._fail("it does not have the right keys or columns", detail)
        for number, (key, wanted) in enumerate(right.items(), 1):
            # By number, since a key may be hidden data.
            name = f"{self.name} (part {number})" if len(right) > 1 else self.name
            piece = _Piece(value[key], name, self.hint, self.exact_shape, self.exact_type)
            piece.key = key
            yield piece, wanted

    def _columns(self, right: Any, any_order: bool) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Row labels count as a column, unless the right ones only number the rows."""
        if not is_pandas(self.value) or _kind_of_table(self.value) != _kind_of_table(right):
            self._fail(f"it should be a pandas {type(right).__name__}", f"Got {show(self.value)}.")
        if not hasattr(right, "index"):  # It is an index itself.
            return {"labels": list(self.value)}, {"labels": list(right)}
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

    def _numbers(self, complex_too: bool = False) -> Floats:
        if self.value is None:
            self._fail("it is None. Is a `return` or an assignment missing?")
        if _is_numeric(self.value):
            with suppress(TypeError, ValueError, OverflowError):
                values = np.asarray(_dense(self.value))
                if complex_too:
                    return values.astype(complex)
                if values.dtype.kind == "c" and values.imag.any():
                    self._fail("it should be real, and is complex", f"Got {show(values)}.")
                # With no imaginary part, as `eig` may give them, they are real.
                return (values.real if values.dtype.kind == "c" else values).astype(float)
        self._fail("it should be a number or an array of numbers", f"Got {show(self.value)}.")

    def _shaped(self, shape: tuple[int, ...], complex_too: bool = False) -> Floats:
        if is_sparse(self.value) and -1 not in shape and prod(self.value.shape) != prod(shape):
            self._fail("it has the wrong shape", f"Got {self.value.shape}, expected {shape}.")
        values = self._numbers(complex_too)
        # An axis of length 1, as a column has, changes nothing.
        long_axes = tuple(length for length in shape if length != 1)
        ways = [(values.shape, shape), (values.squeeze().shape, long_axes)]
        for got, wanted in ways[: 1 if self.exact_shape else 2]:
            if len(got) == len(wanted) and all(wanted[n] in (g, -1) for n, g in enumerate(got)):
                return values.reshape(shape) if shape.count(-1) < 2 else values
        flipped = values.shape == shape[::-1]
        self._fail(
            "rows and columns are swapped" if flipped else "it has the wrong shape",
            f"Got shape {values.shape}, expected {shape}.".replace("-1", "any"),
        )

    def _fail(self, complaint: str, detail: str = "", arrays: Arrays | None = None) -> NoReturn:
        stop = "" if complaint.endswith("?") else "."
        current().arrays += [arrays] if arrays else []
        fail(f"Wrong result for {self.name}: {complaint}{stop} {self.hint}".strip(), detail)


class _Piece(Expectation):
    key: object

    def _fail(self, complaint: str, detail: str = "", arrays: Arrays | None = None) -> NoReturn:
        super()._fail(complaint, f"At {self.key!r}: {detail}", arrays)


def _beside_each_other(value: Any, right: Any) -> str:
    """Long values are cut short, so it also names the first place where they differ."""
    if not difference.IS_READ.get():
        return ""
    text = f"Got {in_full(value)}, expected {in_full(right)}."
    if len(text) < 80:
        return text
    lines = [f"Got:      {in_full(value)}", f"Expected: {in_full(right)}"]
    value, right = _as_lists(value), _as_lists(right)
    if isinstance(value, list | tuple) and isinstance(right, list | tuple):
        value, right = dict(enumerate(value)), dict(enumerate(right))
    if isinstance(value, dict) and isinstance(right, dict):
        key = next(
            key
            for key in (*right, *value)
            if key not in value or key not in right or not same(value[key], right[key])
        )
        got, wanted = (in_full(one[key]) if key in one else "nothing" for one in (value, right))
        lines.insert(0, f"At [{key!r}] there is {got}, and there should be {wanted}.")
    return "\n".join(lines)


def same(value: Any, right: Any) -> bool:
    """Equality that takes a list, a tuple and an array alike, and NaN for an expected NaN."""
    value, right = map(_as_lists, (value, right))
    if _is_missing(value) or _is_missing(right):
        return _is_missing(value) and _is_missing(right)
    if isinstance(right, dict):
        matching = isinstance(value, dict) and value.keys() == right.keys()
        return matching and all(same(value[key], right[key]) for key in right)
    if isinstance(right, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(right):
            return False
        if {*map(type, value), *map(type, right)} == {float} and list(value) == list(right):
            return True
        return all(map(same, value, right))
    return bool(value == right)


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and isnan(value)
    return is_nan or type(value).__name__ in ("NAType", "NaTType")


def _as_lists(value: Any) -> Any:
    return np.asarray(_dense(value)).tolist() if _is_array(value) else value


def _is_array(value: object) -> bool:
    kinds = is_pandas, is_sparse, tensors.is_tensor, tensors.is_jax_array
    return isinstance(value, np.ndarray) or any(is_kind(value) for is_kind in kinds)


def _dense(value: Any) -> Any:
    """With NumPy's arrays in the place of other libraries'."""
    if isinstance(value, list | tuple):
        return [item if type(item) is float else _dense(item) for item in value]
    if tensors.is_tensor(value):
        return tensors.as_array(value)
    if is_sparse(value):
        return value.toarray()
    return np.asarray(value) if tensors.is_jax_array(value) else value


def _is_numeric(value: Any) -> bool:
    """Asked before `np.asarray`, which would parse text, or pad it to the longest at any cost."""
    if isinstance(value, np.ndarray) or is_pandas(value):
        array = np.asarray(value)
        return array.dtype.kind in "biufc" or (
            array.dtype == object and _is_numeric(array.tolist())
        )
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return _is_array(value) or isinstance(value, Number | np.bool_)


def _has_pieces(right: object) -> bool:
    """Such as a network's weights, which have several shapes, or names with their scores."""
    if isinstance(right, list | tuple) and not _is_numeric(right):
        return True
    if isinstance(right, list):
        try:
            np.asarray(_dense(right))
        except ValueError:  # Its items have several shapes.
            return True
    return isinstance(right, tuple) and not all(map(np.isscalar, right))


def _kind_of_table(table: Any) -> int:
    return int(table.ndim) if hasattr(table, "index") else 0


def _type_of(value: Any) -> str:
    """As it can be told after crossing, where NumPy's lone numbers become Python's."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.ndarray) or tensors.is_jax_array(value):
        return f"an array of {value.dtype}"
    if tensors.is_tensor(value):
        return f"a tensor of {value.dtype}"
    base = next((kind for kind in (list, tuple, dict, set) if isinstance(value, kind)), type(value))
    return f"of the type {base.__name__}"


def _sortable(row: tuple[Any, ...]) -> list[tuple[float, str]]:
    return [(float(f"{v:.6g}"), "") if isinstance(v, int | float) else (0, str(v)) for v in row]
