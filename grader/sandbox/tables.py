"""pandas and sparse tables, and the exact numbers and dates in them, as plain parts."""

import datetime as dt
import sys
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from grader.sandbox.wire import WireError

MAX_SPARSE_AXIS = 1 << 24
SPARSE_FORMATS = ("coo", "csr", "csc")  # The others can take far more room than their entries.


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(value, pandas.DataFrame | pandas.Series | pandas.Index))


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(value))


def parts_of(value: Any) -> tuple[Any, ...]:
    """A tag and the parts, or nothing if `value` is none of these."""
    pandas = sys.modules.get("pandas")
    if pandas and (parts := _pandas_parts(value, pandas)):
        return parts
    if is_sparse(value):
        entries, is_matrix = value.tocoo(), type(value).__name__.endswith("matrix")
        return "sparse", value.format, is_matrix, value.shape, entries.data, *entries.coords
    if isinstance(value, Decimal):
        return "decimal", str(value)
    if isinstance(value, Fraction):
        return "fraction", value.numerator, value.denominator
    if isinstance(value, np.datetime64 | np.timedelta64):
        return "scalar", np.asarray(value)
    if isinstance(value, dt.date):
        return "datetime" if isinstance(value, dt.datetime) else "date", value.isoformat()
    if isinstance(value, dt.timedelta):
        return "timedelta", value.days, value.seconds, value.microseconds
    return ()


def _pandas_parts(value: Any, pd: Any) -> tuple[Any, ...]:
    if isinstance(value, pd.MultiIndex):
        return "levels", *[value.get_level_values(n) for n in range(value.nlevels)]
    if isinstance(value, pd.RangeIndex):
        return "range", value.start, value.stop, value.step, value.name
    if isinstance(value, pd.Index):
        return "index", _column(value), [value.name]
    if isinstance(value, pd.Series):
        return "series", _column(value), value.index, value.name
    if isinstance(value, pd.DataFrame):
        return "frame", value.index, value.columns, *[_column(c) for _, c in value.items()]
    if isinstance(value, pd.Categorical):
        return "categorical", value.codes, value.categories, bool(value.ordered)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return "extension", value.to_numpy(object), str(value.dtype)
    if value is pd.NA or value is pd.NaT:
        return "missing", value is pd.NA
    if isinstance(value, pd.Timestamp):
        return "timestamp", value.isoformat()
    if isinstance(value, pd.Timedelta):
        return "duration", value.value
    if isinstance(value, pd.Period):
        return "period", value.ordinal, value.freqstr
    if isinstance(value, pd.Interval):
        return "interval", value.left, value.right, value.closed
    return ()


def _column(labelled: Any) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


def build(tag: str, parts: list[Any]) -> object:
    match tag:
        case "decimal":
            return Decimal(parts[0])
        case "fraction":
            return Fraction(*parts)
        case "scalar":
            return parts[0][()]
        case "date" | "datetime":
            return getattr(dt, tag).fromisoformat(parts[0])
        case "timedelta":
            return dt.timedelta(*parts)
        case "sparse":
            return _sparse(*parts)
    return _from_pandas_parts(tag, parts)


def _sparse(form: str, is_matrix: bool, shape: tuple[int, ...], data: Any, *coords: Any) -> object:
    from scipy import sparse

    if max(shape) > MAX_SPARSE_AXIS:
        raise WireError("the sparse matrix is too large")
    entries = (sparse.coo_matrix if is_matrix else sparse.coo_array)((data, coords), shape=shape)
    return entries.asformat(form if form in SPARSE_FORMATS else "csr")


def _from_pandas_parts(tag: str, parts: list[Any]) -> object:
    import pandas

    pd: Any = pandas
    match tag, parts:
        case "levels", _:
            return pd.MultiIndex.from_arrays(parts)
        case "range", [start, stop, step, name] if len(range(start, stop, step)) < 1 << 26:
            return pd.RangeIndex(start, stop, step, name=name)
        case "index", [labels, [name]]:
            return pd.Index(labels, name=name, tupleize_cols=False)
        case "index", [labels, names]:  # Several levels, as stored answers may have them.
            return pd.MultiIndex.from_tuples(list(labels), names=names)
        case "series", [values, index, name] if np.ndim(values) == 1:
            return pd.Series(values, index=index, name=name)
        case "frame", [index, names, *columns] if all(np.shape(c) == index.shape for c in columns):
            return pd.DataFrame(dict(enumerate(columns)), index=index).set_axis(names, axis=1)
        case "categorical", [codes, categories, ordered]:
            return pd.Categorical.from_codes(codes, categories, ordered)
        case "extension", [values, dtype]:
            with suppress(TypeError, ValueError, ImportError):  # Not every type has a name.
                return pd.array(values, dtype=dtype)
            return values
        case "missing", [is_na]:
            return pd.NA if is_na else pd.NaT
        case "timestamp" | "duration", [value]:
            return (pd.Timestamp if tag == "timestamp" else pd.Timedelta)(value)
        case "period", [ordinal, frequency]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case "interval", _:
            return pd.Interval(*parts)
    raise WireError("not a table")
