"""Warm workers that take turns from a queue, for a server on which work keeps arriving."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from grader.grading.worker import Worker
from grader.model.records import ProblemResult

T = TypeVar("T")

CALL_SECONDS = 0.5  # In a hurry, the limit on a call into student code.
TURN_SECONDS = 3  # After these, no further problem is begun.


class Lane(Generic[T]):
    """A queue with one place for each owner: a newer job replaces the one that waits there."""

    def __init__(self, run: Callable[[Worker, T], None]) -> None:
        self._run = run
        self._waiting: dict[str, T] = {}
        self._running: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    def __contains__(self, owner: str) -> bool:
        with self._changed:
            return owner in self._waiting or owner in self._running

    def put(self, owner: str, job: T) -> None:
        with self._changed:
            if self._waiting.get(owner) != job:
                self._waiting[owner] = job
                self._changed.notify_all()

    def serve(self, worker: Worker, may_go: Callable[[str], bool] = lambda owner: True) -> None:
        """Until the lane is closed. Owners take turns, and none has two workers at once."""
        while not self._closed:
            with self._changed:
                free = (one for one in self._waiting if one not in self._running and may_go(one))
                if (owner := next(free, None)) is None:
                    self._changed.wait(0.2 if self._waiting else None)  # `may_go` may change.
                    continue
                job = self._waiting.pop(owner)
                self._running.add(owner)
            try:
                self._run(worker, job)
            finally:
                with self._changed:
                    self._running.remove(owner)
                    self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()


def warm_up(engine: Any) -> None:
    for name in engine.course.coding:
        engine.runner.checks(name, hidden=False)


def public_turn(
    engine: Any, files: dict[str, bytes], names: list[str], hurry: bool
) -> dict[str, ProblemResult]:
    """In a worker: as many of the problems' public results as one turn gives.

    In a `hurry`, the turn ends at the first slow call, and that problem is left with no result.
    """
    from grader.grading.problem import check_problems
    from grader.grading.runner import Code, OutOfTimeError

    runner, code = engine.runner, Code(engine.runner.stubs | files)
    runner.hurry = CALL_SECONDS if hurry else None
    results, started = dict[str, ProblemResult](), time.monotonic()
    with suppress(OutOfTimeError):
        for name, result in check_problems(runner, names, code, turn_seconds=TURN_SECONDS):
            results[name] = result
            if time.monotonic() - started > TURN_SECONDS:
                break
    return results
