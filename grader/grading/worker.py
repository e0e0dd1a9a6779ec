"""A process that does one job at a time. With a course, it holds an engine and grades.

Both ends are ours, so they speak pickle. Closing its input is the only way to stop it, which also
happens when the main process is killed.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Outline, Result, Submission
from grader.sandbox import Isolation
from grader.sandbox.python import ONE_THREAD, lower_priority, python_command, take_streams

DEAD = (EOFError, OSError, pickle.UnpicklingError)

Tell = Callable[[int, int], None]  # How much of a job is done, and how much there is.


class Progress(NamedTuple):
    done: int
    total: int


class Worker:
    def __init__(
        self,
        course: Course | None = None,
        isolation: Isolation = "sandbox",
        cache: Path | None = None,
        hidden: bool = True,  # Or else it knows only the public checks.
        niceness: int = 0,
        temporary: Path | None = None,  # For its temporary files, in the place of the system's.
    ) -> None:
        self.course, self.niceness = course, niceness
        self.settings = course, isolation, cache, hidden, niceness
        self.variables = ONE_THREAD | {"MPLBACKEND": "agg", "PYTHONHASHSEED": "0"}
        if temporary:
            self.variables["TMPDIR"] = str(temporary)
        self.process: subprocess.Popen[bytes] | None = None
        self.closed = False
        self.ready = False  # It has proved its sandbox.

    def start(self) -> "subprocess.Popen[bytes]":
        if self.closed:
            raise GraderError("Grading was stopped.")
        if self.process is None:
            self.process = subprocess.Popen(
                python_command(__name__, "main()"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | self.variables,
                start_new_session=True,  # Ctrl-C is for the main process to handle.
            )
            self.ready = False
            _send(self.process.stdin, self.settings)
        return self.process

    def outline(self) -> Outline:
        outline: Outline = self.call(_outline)
        return outline

    def grade(self, submission: Submission) -> Result:
        for _ in range(2):
            try:
                result: Result = self.call(_grade, submission)
                return result
            except DEAD:
                self.stop()
        reason = "The process that was grading it died, twice. Run `grader grade` again."
        return Result(student=submission.student, status="needs-attention", reason=reason)

    def call(
        self, function: Callable[..., Any], *arguments: object, tell: Tell | None = None
    ) -> Any:
        """Runs `function(engine, *arguments)` there. With no course, `engine` is a Tell."""
        process = self.start()
        if not self.ready:
            self.ready = self._answer(process)
        _send(process.stdin, (function, arguments))
        while isinstance(answer := self._answer(process), Progress):
            if tell:
                tell(*answer)
        return answer

    def _answer(self, process: "subprocess.Popen[bytes]") -> Any:
        if isinstance(answer := _receive(process.stdout), GraderError):
            self.stop()
            raise answer
        return answer

    def close(self) -> None:
        self.closed = True
        self.stop()

    def stop(self) -> int | None:
        """Returns its exit status."""
        process, self.process = self.process, None
        if process and process.stdin:
            with suppress(OSError):
                process.stdin.close()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        return process.returncode if process else None


def _outline(engine: Any) -> Any:
    return engine.outline()


def _grade(engine: Any, *job: object) -> Any:
    return engine.grade(*job)


def _send(pipe: Any, message: object) -> None:
    if pipe.closed:
        raise EOFError
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(pipe: Any) -> Any:
    return pickle.load(pipe)


def main() -> None:
    gc.disable()  # Until it is ready: imports leave nothing to collect.
    incoming, outgoing = take_streams(keep_errors=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        try:
            _serve(incoming, outgoing)
        except (GraderError, OSError) as error:
            print(f"grader: a worker stopped: {error}", file=sys.stderr)
    os._exit(0)


def _serve(incoming: BinaryIO, outgoing: BinaryIO) -> None:
    course, isolation, cache, hidden, niceness = _receive(incoming)
    lower_priority(niceness)
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(*DEAD):
            while True:
                jobs.put(_receive(incoming))
        os.kill(os.getpid(), signal.SIGINT)  # Ends even the job in hand, and cleans up.

    def tell(done: int, total: int) -> None:
        _send(outgoing, Progress(done, total))

    means: AbstractContextManager[Any] = nullcontext(tell)
    if course:
        from grader.grading.engine import Engine

        try:
            means = Engine(course, isolation, hidden, cache=cache)
        except (GraderError, OSError) as error:
            return _send(outgoing, GraderError(str(error)))
    with means as engine:
        threading.Thread(target=listen, daemon=True).start()
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        _send(outgoing, True)
        while True:
            function, arguments = jobs.get()
            try:
                answer = function(engine, *arguments)
            except GraderError as error:  # A fault of the course's, which ends the whole run.
                answer = GraderError(str(error))
            except OSError as error:
                if course:  # The engine may be broken, so a new worker tries again.
                    raise
                answer = GraderError(str(error))
            _send(outgoing, answer)
