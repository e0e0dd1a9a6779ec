"""Times a command with all of its processes, and prints figures against their targets."""

import ctypes
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SAMPLE_SECONDS = 0.1
PR_SET_CHILD_SUBREAPER = 36
GRADER = (sys.executable, "-m", "grader")


class BenchmarkError(Exception):
    """A run went wrong, so its time would mean nothing."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float = 0

    def per(self, count: int) -> "Cost":
        return Cost(self.wall / count, self.cpu / count, self.peak_mb)

    def plus(self, other: "Cost", times: int = 1) -> "Cost":
        peak = max(self.peak_mb, other.peak_mb)
        return Cost(self.wall + times * other.wall, self.cpu + times * other.cpu, peak)


def adopt_orphans() -> None:
    """From now on, a cost includes the processes that a command did not wait for."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def run(
    *command: object,
    cwd: Path | None = None,
    cores: int | None = None,
    helpers: Sequence[int] = (),
    exits: Sequence[int] = (0,),
) -> tuple[Cost, str]:
    """Its cost and its output. `helpers` are running processes, by id, that work for it.

    CPU is user and system time. Memory is the largest sum of resident sets that was sampled, so a
    page that two processes share counts twice.
    """
    words = list(map(str, command))
    peak, done = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                tree = [one for root in (process.pid, *helpers) for one in _tree(root)]
                peak = max(peak, sum(map(_resident, tree)))

    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        others = psutil.Process().children()
        helped, started = _cpu_so_far(helpers), time.perf_counter()
        with _on_cores(cores):
            process = subprocess.Popen(words, cwd=cwd, stdout=output, stderr=errors)
        threading.Thread(target=sample, daemon=True).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            done.set()
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        printed = output.read().decode(errors="replace")
        if process.returncode not in exits:
            complaint = printed[-2000:] + errors.read().decode(errors="replace")[-2000:]
            raise BenchmarkError(f"{' '.join(words)} exited {process.returncode}:\n{complaint}")
    usages = [usage]
    while orphans := [one for one in psutil.Process().children() if one not in others]:
        usages += [os.wait4(one.pid, 0)[2] for one in orphans]
    cpu = sum(one.ru_utime + one.ru_stime for one in usages) + _cpu_so_far(helpers) - helped
    return Cost(wall, cpu, peak / 2**20), printed


@contextmanager
def _on_cores(count: int | None) -> Iterator[None]:
    """A process inherits the cores of the thread that starts it."""
    allowed = os.sched_getaffinity(0)
    if count and count > len(allowed):
        raise BenchmarkError(f"This needs {count} cores.")
    os.sched_setaffinity(0, sorted(allowed, reverse=True)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _tree(root: int) -> list[psutil.Process]:
    process = psutil.Process(root)
    return [process, *process.children(recursive=True)]


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _cpu_so_far(roots: Sequence[int]) -> float:
    """Its own user and system time, and that of the children that it has waited for."""
    return float(sum(sum(one.cpu_times()[:4]) for root in roots for one in _tree(root)))


def lowest(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(min, zip(*costs, strict=True)))


def show(label: str, cost: Cost) -> Cost:
    memory = f"{cost.peak_mb:6.0f} MB" if cost.peak_mb else ""
    print(f"  {label:68}{cost.cpu:9.4f} s CPU{cost.wall:9.4f} s wall{memory}")
    return cost


class Ratio(NamedTuple):
    label: str
    value: float
    least: float = 0
    most: float = 0

    def __str__(self) -> str:
        line = f"> {self.label:68}{self.value:7.2f}"
        if self.value <= 0:
            return f"{line}  only noise"
        if self.least:
            return f"{line}  at least {self.least:g}: {_verdict(self.value >= self.least)}"
        if self.most:
            return f"{line}  at most {self.most:g}: {_verdict(self.value <= self.most)}"
        return line


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def ratio(label: str, top: Cost, bottom: Cost, least: float = 0, most: float = 0) -> Ratio:
    return Ratio(label, top.cpu / bottom.cpu, least, most)
