"""Tries student code in each way of calling it that a course accepts."""

import math
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import chain, repeat
from typing import Any, TypeVar

from grader.sandbox.host.errors import StudentError

FAULTS = (StudentError, AssertionError)  # The code failed, or gave something that `expect` refused.

Way = TypeVar("Way")
Outcome = TypeVar("Outcome")


def best_of(
    conventions: Iterable[Way],
    attempt: Callable[[Way], Outcome],
    error: Callable[[Outcome], float],
    tolerance: float,
    roughly: float = 0,
    unlikely: Iterable[Way] = (),
) -> tuple[Way, Outcome]:
    """The first convention whose attempt is right, and what that attempt gave.

    If none is, the first that is roughly right, then the first with a finite error, then the first
    that ran. The smallest error would not do: wrong code may land nearer by being called wrongly.
    The `unlikely` conventions come last, and count only if they are at least roughly right.
    """
    ran: list[tuple[float, Way, Outcome]] = []
    faults: list[Exception] = []
    for convention, is_likely in chain(
        zip(conventions, repeat(True)), zip(unlikely, repeat(False))
    ):
        try:
            outcome = attempt(convention)
        except FAULTS as fault:
            if isinstance(fault, StudentError) and fault.fatal:
                faults = [fault]
                break  # Each further hang would cost another time limit.
            faults.append(fault)
        else:
            if (off := error(outcome)) <= tolerance:
                return convention, outcome
            if is_likely or off <= roughly:
                ran.append((off, convention, outcome))
    if not ran:
        raise faults[0]
    return min(ran, key=lambda one: (not one[0] <= roughly, not math.isfinite(one[0])))[1:]


def once(method: Callable[[Any], Outcome]) -> Callable[[Any], Outcome]:
    """Keeps a method's result, or its fault, so that one hang costs one time limit."""
    key = f"_once_{method.__name__}"

    @wraps(method)
    def remembered(self: Any) -> Outcome:
        if key not in vars(self):
            try:
                vars(self)[key] = method(self)
            except FAULTS as fault:
                vars(self)[key] = fault
        kept: Outcome | Exception = vars(self)[key]
        if isinstance(kept, Exception):
            raise kept
        return kept

    return remembered
