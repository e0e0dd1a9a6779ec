"""Watches a child from outside, and enforces the limits that the kernel cannot."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from os import cpu_count
from pathlib import Path

import psutil

from grader.model.course import Limits
from grader.model.errors import GraderError
from grader.model.records import Fault
from grader.sandbox.scratch import is_overfull

TICK = 0.025
MAX_THREADS = 64 + 2 * (cpu_count() or 1)  # A pool's default size follows the machine.
WRITES_PER_SCRATCH = 8  # Bounds what hides in deleted files, which a scan cannot see.
GRACE_SECONDS = 1  # For the child to report its own overrun, with the line.
BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class ChildLostError(Exception):
    """The process is gone, through the student's fault. Ours is a GraderError."""

    def __init__(self, kind: Fault, text: str) -> None:
        super().__init__(text)
        self.kind = kind


def memory_of(process: psutil.Process) -> int:
    """What it has written to. Addresses that are only reserved, and mapped files, do not count."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


class Watch:
    """Only time that the child chose to spend counts, so a busy machine changes no score."""

    def __init__(
        self, pid: int, scratch: Path, limits: Limits, memory: int, time_is_up: Callable[[], None]
    ) -> None:
        """`memory` is what Python and the packages took before any student code ran."""
        self.pid, self.scratch, self.time_is_up = pid, scratch, time_is_up
        self.room, self.memory = limits.scratch_mb << 20, memory + (limits.memory_mb << 20)
        self.received = 0
        self.last_look = time.monotonic()
        self.begin_call(60)

    @cached_property
    def process(self) -> psutil.Process:
        return psutil.Process(self.pid)

    def cpu_seconds(self) -> float:
        if sys.platform == "linux":  # The clock that clock_getcpuclockid(3) names: it is finer.
            return time.clock_gettime((~self.pid << 3) | 2)
        return float(sum(self.process.cpu_times()[:2]))

    def begin_call(self, seconds: float) -> None:
        self.allowed = seconds
        self.cpu: float | None = None
        self.spent = self.waited = 0.0
        self.warned = False

    def look(self) -> None:
        now = time.monotonic()
        if now - self.last_look >= TICK:
            elapsed, self.last_look = min(now - self.last_look, 4 * TICK), now
            with suppress(psutil.Error, OSError):  # It has just ended: the next read will say how.
                self._count_time(elapsed)
                self._check_the_rest()

    def _count_time(self, elapsed: float) -> None:
        cpu, before = self.cpu_seconds(), self.cpu
        self.cpu = cpu
        if before is not None:
            self.spent += max(cpu - before, elapsed * self._is_waiting(cpu - before))
            self.waited += elapsed
        if self.spent > self.allowed + GRACE_SECONDS:
            raise ChildLostError("timeout", "It was stopped at the limit.")
        if self.spent > self.allowed and not self.warned:
            self.warned = True
            self.time_is_up()
        if self.waited > 60 * (self.allowed + GRACE_SECONDS):
            raise GraderError("The machine is too busy to run the code.")

    def _is_waiting(self, cpu: float) -> bool:
        """Asleep or blocked by its own doing, and not just waiting for its turn."""
        if sys.platform != "linux":
            return cpu < TICK / 10
        if cpu >= TICK * 0.9 or self.process.status() in BUSY:  # Far cheaper than what follows.
            return False
        with suppress(psutil.Error):  # A thread has just ended, so it was running.
            threads = self.process.threads()
            return not any(psutil.Process(thread.id).status() in BUSY for thread in threads)
        return False

    def _check_the_rest(self) -> None:
        if memory_of(self.process) > self.memory:
            raise ChildLostError("memory", "It was stopped at the limit.")
        if self.process.num_threads() > MAX_THREADS:
            raise ChildLostError("too-large", "It started too many threads.")
        if is_overfull(self.scratch, self.room) or self._written() > WRITES_PER_SCRATCH * self.room:
            raise ChildLostError("too-large", "It wrote too much, or too many files.")

    def _written(self) -> int:
        with suppress(psutil.Error, OSError, AttributeError):  # Not every system shows it.
            return int(self.process.io_counters().write_chars) - self.received
        return 0
