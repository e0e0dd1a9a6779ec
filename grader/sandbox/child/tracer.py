"""Follows student code line by line, for the search for a wrong line. No score depends on it."""

import pickle
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.sandbox.messages import Place, Retry, Trace

VISITS = 3  # Of each line, after which its values are no longer noted.
PROBED_VISITS = 2
MAX_VALUES = 5000
MAX_ITEMS = 50


class OutOfStepsError(BaseException):
    """A limit on lines, unlike one on time, is the same on every run and costs no process."""


class Tracer:
    def __init__(self, files: Container[str], retry: Retry) -> None:
        self.files, self.limit, self.detailed = files, retry.max_steps, retry.detailed
        self.probes = dict(retry.probes)
        self.steps = self.library_calls = self.depth = 0
        self.reached: Counter[Place] = Counter()
        self.in_this_call: set[Place] = set()
        self.visits: Counter[Place] = Counter()
        self.found = Trace([], [], [], [])

    def trace(self) -> Trace:
        return replace(self.found, lines=list(self.reached.items()), steps=self.steps)

    def work(self) -> int:
        """Libraries' calls are rounded to a power of two, since their caches vary a little."""
        return self.steps + (1 << self.library_calls.bit_length())

    def run(self, function: Callable[..., object], arguments: list[Any]) -> object:
        outer, self.depth = (sys.gettrace(), self.depth), 0
        sys.settrace(self._enter)
        try:
            return function(*arguments)
        finally:
            sys.settrace(outer[0])
            self.depth = outer[1]
            self.reached.update(self.in_this_call)
            self.in_this_call.clear()

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename not in self.files:
            self.library_calls += 1
            return None
        return self._noting(frame) if self.detailed else self._count

    def _count(self, frame: FrameType, event: str, argument: object) -> Any:
        self.steps += 1
        if self.steps > self.limit:
            raise OutOfStepsError
        return self._count

    def _noting(self, entered: FrameType) -> Callable[..., Any]:
        """A tracer for one frame. A variable that has changed is put down to the line before."""
        file, found = entered.f_code.co_filename, self.found
        is_outermost = not self.depth and not entered.f_code.co_name.startswith(("<", "__init__"))
        given = _digests(entered) if is_outermost else {}
        known: dict[str, str] = {}
        before = file, 0
        self.depth += 1

        def note(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal before
            self._count(frame, event, argument)
            visited = before if before[1] else (file, -frame.f_code.co_firstlineno)
            self.visits[visited] += 1
            if self.visits[visited] <= VISITS and len(found.values) < MAX_VALUES:
                now = _digests(frame)
                found.values.extend(
                    (before, *new) for new in now.items() if new not in known.items()
                )
                known.update(now)
            before = file, frame.f_lineno or 0
            if event == "line":
                self.in_this_call.add(before)
                if before in self.probes and self.visits[before] < PROBED_VISITS:
                    scope = frame.f_globals | frame.f_locals
                    found.probed.append(
                        (before, [_probe(text, scope) for text in self.probes[before]])
                    )
            elif event == "return":
                self.depth -= 1
                if self.visits[before] < VISITS:
                    found.values.extend((before, "return", part) for part in _parts(argument))
                if is_outermost and len(found.calls) < MAX_VALUES:
                    changed = _digests(frame).items() - given.items()
                    kept = sorted(value for name, value in changed if name.startswith("self."))
                    found.calls.append((before, _parts(argument) + kept))
            return note

        return note


def _probe(text: str, scope: dict[str, Any]) -> tuple[int, list[str]] | None:
    """An exact hash of an expression's value, and its digests. None if it raises."""
    state = np.random.get_state() if "rand" in text else None
    try:
        value = eval(f"({text})", scope)
    except Exception:
        return None
    finally:
        if state:
            np.random.set_state(state)
    with suppress(Exception):
        return zlib.crc32(pickle.dumps(value)), _parts(value)
    return 0, _parts(value)


def _parts(value: Any) -> list[str]:
    return [digest(part) for part in (value, *(value[:MAX_ITEMS] if type(value) is tuple else ()))]


def _digests(frame: FrameType) -> dict[str, str]:
    return {name: digest(value) for name, value in _variables(frame)}


def _variables(frame: FrameType) -> Iterator[tuple[str, object]]:
    for name, value in list(frame.f_locals.items()):
        if not name.startswith("__"):
            yield name, value
        if name == "self":
            yield from ((f"self.{k}", v) for k, v in getattr(value, "__dict__", {}).items())


def digest(value: Any) -> str:
    """Equal for values that are the same but for their shape and rounding.

    It starts with their size, and ends in "~" if they are many or have fractions.
    It is empty for what says too little, such as zeros.
    """
    kind = type(value)
    if kind is str:
        return f"text:{zlib.crc32(value.encode(errors='replace'))}"
    with suppress(Exception), np.errstate(all="ignore"):
        if kind.__name__ == "Tensor":
            value = value.detach().numpy()
        if isinstance(value, np.ndarray | np.number | int | float) or (
            kind in (list, tuple) and len(value) <= MAX_ITEMS
        ):
            numbers = np.asarray(value, float).ravel()
            size = float(np.abs(numbers).sum())
            if not size:
                return ""
            if (numbers % 1).any():
                return f"{numbers.size}:{size:.4g}:{round(numbers.sum() / size, 3) + 0.0}~"
            exact = zlib.crc32((numbers + 0.0).tobytes())
            return f"{numbers.size}:{exact}" + "~" * (numbers.size > 20)
    return "" if kind.__module__ == "builtins" else f"object:{kind.__name__}"
