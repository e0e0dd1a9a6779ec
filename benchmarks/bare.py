"""The bare computation of any course: `python -m benchmarks.bare COURSE CLASS RUNS`.

Each submission is graded for real, and every request to its code is recorded: those of the hidden
checks, of the public checks that the report shows, and of follow-through. They are then replayed in
this process, with no isolation, so give it only the course's own solutions.

The clock runs while a student's module is imported, and while their function, method or attribute
is called or read. That includes the files that their code reads and writes, and its real matplotlib
figures, which are built but, as in grading, not rasterised. It leaves out start-up, compiling, the
reference's and the mistakes' own runs, the checks' code and callbacks, copying values, and laying
out and collecting files.
"""

import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import BenchmarkError, Cost, lowest
from grader.grading.engine import Engine
from grader.lms import read_class
from grader.model.course import load_course
from grader.sandbox import wire
from grader.sandbox.child import figures, libraries
from grader.sandbox.child.loader import switch_to
from grader.sandbox.child.server import Server
from grader.sandbox.host.children import Child
from grader.submissions import combine


class Clock:
    def __init__(self) -> None:
        self.wall = self.cpu = 0.0

    def around(self, function: Callable[..., Any], sign: int = 1) -> Callable[..., Any]:
        def timed(*args: object, **kwargs: object) -> Any:
            cpu, wall = time.thread_time(), time.perf_counter()
            try:
                return function(*args, **kwargs)
            finally:
                self.wall += sign * (time.perf_counter() - wall)
                self.cpu += sign * (time.thread_time() - cpu)

        return timed


class Replayer(Server):
    def __init__(self, scratch: Path, requests: bytes, clock: Clock) -> None:
        super().__init__(scratch)
        self.incoming, self.outgoing = io.BytesIO(requests), io.BytesIO()
        self.shared.call_back = clock.around(self.shared.call_back, -1)
        for operation in "do_import", "do_call", "do_operator":
            setattr(self, operation, clock.around(getattr(self, operation)))

    def replay(self) -> None:
        with suppress(EOFError):
            while True:
                self._answer(*self._receive())


def record_requests(tapes: Path) -> None:
    """From now on, and in every fork: a file in `tapes` for each child."""
    exchange = Child.exchange

    def recorded(child: Child, frame: wire.Frame | None) -> wire.Frame:
        if frame and tapes.exists():
            with (tapes / str(child.watch.pid)).open("ab") as tape:
                tape.write(wire.to_bytes(frame))
        return exchange(child, frame)

    setattr(Child, "exchange", recorded)  # noqa: B010


def measure(course_folder: Path, class_folder: Path, runs: int) -> dict[str, Cost]:
    """Each student's lowest cost. The first gets one more replay, to warm the libraries."""
    course, recordings, costs = load_course(course_folder), {}, dict[str, Cost]()
    with TemporaryDirectory() as folder:
        record_requests(tapes := Path(folder, "tapes"))
        with Engine(course, "sandbox", hidden=True) as engine:
            assert engine.baseline
            for problem in course.coding:
                engine.baseline.catalogue(problem)
            tapes.mkdir()
            for attempts in read_class(class_folder, course).attempts():
                submission = combine(attempts, course)
                if (result := engine.grade(submission)).status != "graded":
                    raise BenchmarkError(f"{submission.student} was not graded: {result.reason}")
                if any(c.fault == "timeout" for p in result.problems.values() for c in p.checks):
                    raise BenchmarkError(f"{submission.student} hangs, and so would the replay.")
                recordings[submission.student] = [tape.read_bytes() for tape in tapes.iterdir()]
                for tape in list(tapes.iterdir()):
                    tape.unlink()
    libraries.preload(course.packages, tempfile.gettempdir())
    if "matplotlib" in course.packages:
        figures.prepare()
    for student, tapes_of_one in recordings.items():
        clocks = [Clock() for _ in range(runs + (not costs))]
        for clock in clocks:
            for requests in tapes_of_one:
                _replay(requests, clock)
        costs[student] = lowest(Cost(clock.wall, clock.cpu) for clock in clocks)
    return costs


def _replay(requests: bytes, clock: Clock) -> None:
    with TemporaryDirectory() as scratch, redirect_stdout(None), redirect_stderr(None):
        Replayer(Path(scratch), requests, clock).replay()
        switch_to(None)
        del sys.path[0]
        os.chdir("/")
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


if __name__ == "__main__":
    _, course_folder, class_folder, runs = sys.argv
    print(json.dumps(measure(Path(course_folder), Path(class_folder), int(runs))))
