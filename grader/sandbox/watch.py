"""Watches a confined child from outside."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from grader.model.course import Limits
from grader.model.errors import GraderError
from grader.sandbox.launch import ChildLostError
from grader.sandbox.scratch import is_overfull

TICK = 0.025
MAX_THREADS = 64
WRITES_PER_SCRATCH = 8  # Bounds what hides in deleted files, which a scan cannot see.
GRACE_SECONDS = 1  # For the child to report its own overrun, with the line.


class Watch:
    """Enforces the limits that the kernel cannot. Only time that the child chose to spend counts,
    so a busy machine changes no score."""

    def __init__(self, pid: int, scratch: Path, limits: Limits) -> None:
        self.process = Path("/proc", str(pid))
        self.scratch = scratch
        self.room = limits.scratch_mb << 20
        self.received = 0
        self.last_look = time.monotonic()
        self.begin_call(limits.cpu_seconds)

    def begin_call(self, cpu_seconds: float) -> None:
        self.allowed = cpu_seconds + GRACE_SECONDS
        self.cpu_at_start: float | None = None
        self.cpu = self.blocked = self.waited = 0.0

    def look(self) -> None:
        now = time.monotonic()
        if now - self.last_look < TICK:
            return
        elapsed, self.last_look = min(now - self.last_look, 4 * TICK), now
        status = self._status()
        cpu = (int(status[11]) + int(status[12])) / os.sysconf("SC_CLK_TCK")
        if self.cpu_at_start is None:
            self.cpu_at_start = cpu
        elif status[0] in "SZ" and cpu == self.cpu:
            self.blocked += elapsed
        self.cpu = cpu
        self.waited += elapsed
        if cpu - self.cpu_at_start + self.blocked > self.allowed:
            raise ChildLostError("timeout", "It was stopped at the limit.")
        if int(status[17]) > MAX_THREADS:
            raise ChildLostError("too-large", f"It started more than {MAX_THREADS} threads.")
        if is_overfull(self.scratch, self.room) or self._written() > WRITES_PER_SCRATCH * self.room:
            raise ChildLostError("too-large", "It wrote too much, or too many files.")
        if self.waited > 60 * self.allowed:
            raise GraderError("The machine is too busy to run the code.")

    def died_of(self) -> int | None:
        """The signal that ended a child whose socket has closed, if one did."""
        for _ in range(40):
            status = self._status()
            if status[0] == "Z":
                return int(status[49]) & 0x7F if len(status) > 49 else None
            time.sleep(TICK / 10)
        return None

    def _status(self) -> list[str]:
        """The fields of proc_pid_stat(5), from the third."""
        return (self.process / "stat").read_text().rpartition(")")[2].split()

    def _written(self) -> int:
        with suppress(OSError):  # Not every kernel or container shows it.
            if found := re.search(r"wchar: (\d+)", (self.process / "io").read_text()):
                return int(found[1]) - self.received
        return 0
