"""The values of a drafted case, written as Python that a person can read.

A large array is named by its contents, and lies in the `.npz` file beside the case.
"""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from grader.sandbox import tensors
from grader.sandbox.values import from_json, to_json

LARGEST_IN_TEXT = 40  # Entries of one array.
STORED = re.compile(r"\bstored\('(\w+)'")


class Built(NamedTuple):
    """A function or object of the course's. `source` sets `value`, in the student's process."""

    source: str
    values: dict[str, Any]


class File(NamedTuple):
    """The path of a data file, by its name in the case's folder."""

    name: str
    is_text: bool  # The script passed a string, and not a Path.


class Drawn(NamedTuple):
    """What holds for any right draw: the arguments of `expect_spread` or `expect_either`."""

    how: str
    facts: dict[str, Any]


def written(value: Any, arrays: dict[str, Any]) -> str:
    """Large arrays are put into `arrays`."""

    def inner(part: Any) -> str:
        return written(part, arrays)

    if isinstance(value, Built | File | Drawn):
        return f"{type(value).__name__}({', '.join(map(inner, value))})"
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        value = value.item()
    if value is None or isinstance(value, int | float | complex | str | bytes):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inner(k)}: {inner(v)}" for k, v in dict.items(value)) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(inner, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, set | frozenset):
        kind = "set" if isinstance(value, set) else "frozenset"
        return f"{kind}([{', '.join(sorted(map(inner, value)))}])"
    if tensors.is_tensor(value):
        return f"tensor({', '.join(map(inner, tensors.parts_of(value)))})"
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcU":
        if 0 < value.size <= LARGEST_IN_TEXT:
            dtype = value.dtype.str if value.dtype.kind == "U" else value.dtype.name
            return f"array({value.tolist()!r}, {dtype!r})"
        digest = hashlib.sha256(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        arrays[name := digest.hexdigest()[:16]] = value.copy()
        return f"stored({name!r}, shape={value.shape}, dtype={value.dtype.name!r})"
    return f"tree({to_json(value)!r})"


def read(text: str, arrays: Mapping[str, Any], **makers: Callable[..., Any]) -> Any:
    """A new copy each time. `makers` may stand in for `Built` and `File`."""
    names = {
        "array": np.array,
        "stored": lambda name, shape, dtype: arrays[name].copy(),
        "tensor": tensors.build,
        "tree": from_json,
        "nan": math.nan,
        "inf": math.inf,
        "Built": Built,
        "File": File,
        "Drawn": Drawn,
    }
    return eval(compiled(text), names | makers)


@lru_cache(maxsize=1024)
def compiled(text: str) -> CodeType:
    return compile(text, "<case>", "eval")
