"""The worker's side: starts a process for student code, talks to it and ends it."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Fault
from grader.sandbox import Isolation, wire
from grader.sandbox.python import ENVIRONMENT, python_command
from grader.sandbox.scratch import empty_folder, remove_folder
from grader.sandbox.wire import Frame

INTERPRETER_MB = 256  # Address space for Python and NumPy, on top of the course's limit.


class ChildLostError(Exception):
    """The process is gone, through the student's fault. Ours is a GraderError."""

    def __init__(self, kind: Fault, text: str) -> None:
        super().__init__(text)
        self.kind = kind


class Runner(Protocol):
    """Holds at most one process at a time, which the first exchange starts."""

    def exchange(self, frame: Frame, cpu_seconds: float, same_call: bool = False) -> Frame:
        """`same_call` answers a callback, so the time already used still counts."""

    def expect_imports(self, packages: tuple[str, ...]) -> None:
        """A hint that later children will want these. It changes only their speed."""
        return

    def end_child(self) -> None: ...

    def close(self) -> None: ...


def make_runner(
    course: Course, isolation: Isolation, answer: Callable[[Frame], Frame], debug: bool
) -> Runner:
    """`answer` serves a callback, for a runner that cannot hand it back from `exchange`."""
    if isolation == "process":
        return ProcessRunner(course)
    if isolation == "inline":
        from grader.sandbox.inline import InlineRunner

        return InlineRunner(answer, debug)
    if sys.platform != "linux":
        raise refusal("it needs Linux")
    from grader.sandbox.confined import ConfinedRunner

    return ConfinedRunner(course)


def refusal(reason: str) -> GraderError:
    return GraderError(
        f"Student code cannot be confined here: {reason}.\n"
        "Nothing was graded. If you trust every submission, pass --no-sandbox."
    )


def address_space(course: Course) -> int:
    return (course.limits.memory_mb + INTERPRETER_MB) << 20


def new_folder(parent: str | None = None) -> Path:
    return Path(tempfile.mkdtemp(prefix="grader-", dir=parent)).resolve()


def lost(status: int) -> ChildLostError:
    if 0 <= status < 256:
        return ChildLostError("exit", f"The process exited with status {status}.")
    return ChildLostError("crash", f"The process died (status {status}).")


class ProcessRunner(Runner):
    """An ordinary child process. It needs neither fork nor Linux."""

    def __init__(self, course: Course) -> None:
        self.scratch = new_folder()
        call = f"main({str(self.scratch)!r}, {address_space(course)})"
        self.command = python_command("grader.sandbox.server", call)
        self.process: subprocess.Popen[bytes] | None = None
        self._start()  # Now, so that it loads NumPy while the checks are collected.

    def _start(self) -> "subprocess.Popen[bytes]":
        self.process = self.process or subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for us to handle.
        )
        return self.process

    def exchange(self, frame: Frame, cpu_seconds: float, same_call: bool = False) -> Frame:
        process = self._start()
        assert process.stdin and process.stdout
        # The child reports its own overrun. This is for one that is blocked, or stuck in C.
        backstop = threading.Timer(10 + 4 * cpu_seconds, process.kill)
        backstop.daemon = True
        backstop.start()
        try:
            process.stdin.write(wire.to_bytes(frame))
            process.stdin.flush()
            return wire.read_frame(process.stdout.read)
        except (EOFError, OSError):
            status = process.wait()
            if backstop.finished.wait(0.05):
                raise ChildLostError("timeout", "It never answered.") from None
            raise lost(status) from None
        finally:
            backstop.cancel()

    def end_child(self) -> None:
        if self.process:
            with suppress(OSError), self.process:
                self.process.kill()
            self.process = None
            with suppress(OSError):
                empty_folder(self.scratch)

    def close(self) -> None:
        self.end_child()
        remove_folder(self.scratch)
