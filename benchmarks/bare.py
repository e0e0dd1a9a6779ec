"""The bare computation of any course: `python -m benchmarks.bare COURSE CLASS`.

Each submission is graded for real, and every request to its code is recorded: those of the hidden
checks, of the public checks that the report shows, and of follow-through. They are then replayed in
this process, with no isolation, so give it only the course's own solutions.

The clock runs while a student's module is compiled and imported, and while their function, method
or attribute is called or read. That includes the files that their code reads and writes, and its
drawing on our stand-in for matplotlib. It leaves out start-up, the reference's and the mistakes'
own runs, the checks' code and callbacks, copying values, and laying out and collecting files.
A call that ran out of time counts as its limit.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from benchmarks.measure import BenchmarkError
from grader.checks.engine import Engine
from grader.lms import read_class
from grader.model.course import load_course
from grader.sandbox import loader, wire
from grader.sandbox.messages import Reply
from grader.sandbox.server import Server, borrowing_this_process
from grader.sandbox.wire import Frame

Exchange = tuple[Frame, str | None]  # A request, and the kind of fault that it met.
TIMED = ("import", "call", "getattr", "setattr", "getitem", "len", "iter", "next")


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
    def __init__(self, scratch: Path, tape: deque[Exchange], clock: Clock) -> None:
        super().__init__(scratch, lambda question: tape.popleft()[0])
        self.clock = clock
        for operation in TIMED:
            setattr(self, f"do_{operation}", clock.around(getattr(self, f"do_{operation}")))

    def do_record(
        self, call: list[Any], files: dict[str, bytes], watch: list[str], keep: bool
    ) -> Any:
        return super().do_record(call, files, [], False)  # Watching calls is our cost.

    def _resolve(self, reference: list[Any]) -> object:
        found: Any = super()._resolve(reference)
        return self.clock.around(found, -1) if reference[0] == "callback" else found


def fault_in(frame: Frame) -> str | None:
    failure = msgspec.msgpack.decode(wire.unpack(frame, lambda handle: None)[0], type=Reply).failure
    return failure.kind if failure else None


def measure(course_folder: Path, class_folder: Path) -> dict[str, tuple[float, float]]:
    """The wall and CPU seconds of each student."""
    course, clock, costs = load_course(course_folder), Clock(), {}
    tape: deque[Exchange] = deque()
    with Engine(course, "sandbox", hidden=True) as engine:
        runner: Any = engine.bench.link.runner
        exchange = runner.exchange

        def recorded(frame: Frame, limit: float, same_call: bool = False) -> Frame:
            answer: Frame = exchange(frame, limit, same_call)
            if engine.bench.holder != "the course":
                if (fault := fault_in(answer)) == "timeout":
                    clock.wall, clock.cpu = clock.wall + limit, clock.cpu + limit
                else:
                    tape.append((frame, fault))
            return answer

        runner.exchange = recorded
        for (submission,) in read_class(class_folder, course).attempts():
            clock.wall = clock.cpu = 0.0
            if (result := engine.grade(submission)).status != "graded":
                raise BenchmarkError(f"{submission.student} was not graded: {result.reason}")
            loader._compile.cache_clear()  # The reference in this process shares that cache.
            with TemporaryDirectory() as scratch, borrowing_this_process():
                server = Replayer(Path(scratch), tape, clock)
                while tape:
                    (frame, fault), left = tape.popleft(), len(tape)
                    if fault_in(server.handle(frame)) != fault and len(tape) == left:
                        raise BenchmarkError(
                            f"The replay of {submission.student} went differently."
                        )
            costs[submission.student] = clock.wall, clock.cpu
    return costs


if __name__ == "__main__":
    print(json.dumps(measure(*(Path(word).resolve() for word in sys.argv[1:]))))
