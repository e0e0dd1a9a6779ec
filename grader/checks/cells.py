"""What the checks that grader 0.2 translated from a notebook's test cells import."""

import builtins
import doctest
import io
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np

from grader.checks.evidence import advise, credit, fail
from grader.checks.expect import expect
from grader.model.errors import GraderError
from grader.sandbox.host.errors import CheckFailedError, StudentError
from grader.sandbox.host.remote import Handle, Remote

Check = Callable[..., None]

NUMPY_SCALAR = re.compile(r"\bnp\.(?:(True|False)_|(?:u?int\d+|float\d+|str_)\(([^()]*)\))")
# A NumPy scalar reaches a check as Python's own.
PLAIN_TYPES = {np.bool_: bool, np.integer: int, np.floating: float, np.number: Real, np.str_: str}


def cell(on_failure: str = "", on_success: str = "") -> Callable[[Check], Check]:
    """Any exception fails the check, as it fails a cell. Students see the two messages."""

    def decorate(check: Check) -> Check:
        @wraps(check)
        def run(**fixtures: object) -> None:
            __tracebackhide__ = True
            try:
                check(**fixtures)
            except (GraderError, StudentError, CheckFailedError):
                raise
            except Exception as error:
                if on_failure:
                    fail(on_failure, f"{type(error).__name__}: {error}")
                if isinstance(error, AssertionError):
                    raise
                failure = AssertionError(f"{type(error).__name__}: {error}")
                raise failure.with_traceback(error.__traceback__) from None
            if on_success:
                advise(on_success)

        return run

    return decorate


def shows(value: object, text: str, *flags: str) -> None:
    """Python's prompt shows `value` as `text`. `flags` name options of `doctest`."""
    __tracebackhide__ = True
    _compare(_shown(value), text, flags)


@contextmanager
def prints(text: str, *flags: str) -> Iterator[Callable[[object], None]]:
    """The block prints `text`. It is given a function that prints a value as the prompt would."""
    __tracebackhide__ = True
    with redirect_stdout(io.StringIO()) as printed:
        yield lambda value: print(_shown(value), end="")
    _compare(printed.getvalue(), text, flags)


def _shown(value: object) -> str:
    if isinstance(value, Handle):
        return f"{value._operate('repr', value)}\n"
    return "" if value is None else f"{value!r}\n"


def _compare(shown: str, text: str, flags: Iterable[str]) -> None:
    __tracebackhide__ = True
    got, right = (NUMPY_SCALAR.sub(r"\1\2", each).rstrip("\n") + "\n" for each in (shown, text))
    options = sum(doctest.OPTIONFLAGS_BY_NAME[flag] for flag in flags)
    if not doctest.OutputChecker().check_output(right, got, options):
        raise AssertionError(f"Expected {right.strip() or None}, and got {got.strip() or None}.")


def partial_credit(value: object, out_of: float) -> None:
    """A number from 0 up to `out_of` is the score. Any other value takes nothing off."""
    __tracebackhide__ = True
    is_score = isinstance(value, Real) and not isinstance(value, bool) and not value < 0
    if is_score and isinstance(value, Real) and value < out_of and not math.isclose(value, out_of):
        credit(float(value) / out_of)
        fail(f"It earns {float(value):g} of {out_of:g} points.")


def same_values(theirs: Iterable[object], right: Iterable[object]) -> None:
    """Each has the type and the value of the reference's. A float counts to two decimals."""
    __tracebackhide__ = True
    for number, (value, expected) in enumerate(zip(theirs, right, strict=True), 1):
        if isinstance(expected, np.generic):
            expected = expected.item()
        if not isinstance(value, type(expected)):
            fail(f"Value {number} has the wrong type.", f"Got {type(value).__name__}.")
        if isinstance(value, float) and isinstance(expected, float):
            if math.isclose(value, expected):  # They might be rounded in opposite ways.
                continue
            value, expected = round(value, 2), round(expected, 2)
        is_table = hasattr(expected, "shape")
        compare = expect(value, f"value {number}")
        compare.close_to(expected) if is_table else compare.equals(expected)


def is_instance(value: object, kind: Any) -> bool:
    """`isinstance`, of the value as the student's code has it."""
    if several := kind if isinstance(kind, tuple) else getattr(kind, "__args__", ()):
        return any(is_instance(value, each) for each in several)
    if isinstance(value, Handle) and not isinstance(kind, Remote):
        is_unnamed = kind.__module__ == "builtins" and not hasattr(builtins, kind.__name__)
        if is_unnamed:  # Such as a generator's class, which cannot be sent.
            return bool(value._origin.kind == kind.__name__)
        return value._operate("isinstance", value, kind) is True
    if isinstance(kind, type):
        plain = (plain for base, plain in PLAIN_TYPES.items() if issubclass(kind, base))
        return isinstance(value, next(plain, kind))
    return isinstance(value, kind)


def type_of(value: object) -> Any:
    """`type`, of the value as the student's code has it."""
    if not isinstance(value, Handle):
        return type(value)
    kind = value._operate("type", value)
    module, name = (str(kind._operate("getattr", kind, key)) for key in ("__module__", "__name__"))
    places = [sys.modules.get(module), sys.modules["types"] if module == "builtins" else None]
    known = (each for place in places if place for each in vars(place).values())
    return next((each for each in known if isinstance(each, type) and each.__name__ == name), kind)
