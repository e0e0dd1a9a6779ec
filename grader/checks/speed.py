"""Judges speed by CPU time, against the reference's on the same machine."""

import time
from collections.abc import Callable
from typing import Any

from grader.checks.evidence import fail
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
    **kwargs: object,
) -> None:
    """Fails if `function` needs over `times` the CPU time of `right`, in each of three tries."""
    process = process_of(function)

    def seconds(call: Callable[..., object], clock: Callable[[], float]) -> float:
        positional, named = copy_data((args, kwargs), keep_objects=True)
        started = clock()
        call(*positional, **named)
        return clock() - started

    def only_crosses(*positional: object, **named: object) -> None:
        process.request("", "operator", "len", [positional, named])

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
