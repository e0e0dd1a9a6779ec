"""Judges speed by CPU time, against the reference's on the same machine."""

import time
from collections.abc import Callable
from typing import Any

from grader.checks.evidence import fail
from grader.checks.expect import expect
from grader.checks.recording import process_of
from grader.sandbox.values import copy_data

TRIES = 3
NOISE = 0.01  # Seconds. A difference below this says nothing about the code.


def as_fast_as(
    function: Any,
    right: Callable[..., object],
    /,
    *args: object,
    times: float = 5,
    compare: bool = True,
    **kwargs: object,
) -> None:
    """Fails if `function` needs over `times` the CPU time of `right`, in each of three tries.

    Doing nothing is fast, so with `compare` it must also give about the same result.
    """
    process = process_of(function)

    def seconds(call: Callable[..., object], clock: Callable[[], float]) -> float:
        positional, named = copy_data((args, kwargs), keep_objects=True)
        started = clock()
        call(*positional, **named)
        return clock() - started

    def outcome(call: Callable[..., object]) -> tuple[Any, Any]:
        positional, named = copy_data((args, kwargs), keep_objects=True)
        return call(*positional, **named), positional[0] if positional else None

    def only_crosses(*positional: object, **named: object) -> None:
        process.request("", "operator", "len", [positional, named])

    if compare:
        (value, changed), (wanted, rightly_changed) = outcome(function), outcome(right)
        if wanted is None:  # It works in place.
            value, wanted = changed, rightly_changed
        elif isinstance(wanted, tuple) and isinstance(value, tuple | list) and value:
            value, wanted = value[0], wanted[0]  # The rest may be a cache of their own design.
        expect({"result": value}, "the timed call").close_to({"result": wanted}, rtol=1e-3)
    allowed = times * min(seconds(right, time.process_time) for _ in range(TRIES)) + NOISE
    for _ in range(TRIES):
        # Measured from outside, where student code cannot reach the clock.
        crossing = seconds(only_crosses, process.cpu_seconds)
        if (used := seconds(function, process.cpu_seconds) - crossing) <= allowed + crossing:
            return
    fail(
        f"`{function._origin.doing}` takes over {times:g} times as long as the reference does.",
        f"It used {used:.3g} s of CPU time, and {allowed:.3g} s was allowed.",
    )
