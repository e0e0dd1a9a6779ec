"""Gives each run of a file's checks a process in which nothing has run before.

The file is collected once, in a fork of the worker, and each run is a fork of that. So a check's
globals, caches and fixtures start the same for every student. Without fork, it is collected afresh.
"""

import gc
import os
import pickle
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, cast

from grader.grading.keys import HARNESS, course_files
from grader.grading.suite import CheckFile, Job, Outcome, Suite
from grader.grading.verdict import Check
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox.python import can_fork

MAX_CHECK_SECONDS = 1800  # Of the checks' own CPU time in one run.
SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64")


class CheckProcess:
    def __init__(self, file: CheckFile) -> None:
        self.file = file
        self.server: tuple[int, Connection] | None = None
        self.checks: list[Check] = self._start() if can_fork() else file.collected(_checks)

    def run(self, job: Job) -> Outcome:
        if not can_fork():
            return self.file.collected(lambda suite: suite.run(job))
        if not self.server:
            self._start()
        assert self.server
        self.server[1].send(job)
        outcome, used_up = self._receive()
        if used_up:
            self.close()
        return cast(Outcome, outcome)

    def _start(self) -> Any:
        ours, theirs = Pipe()
        self.server = _fork(lambda: self._serve(theirs), theirs), ours
        theirs.close()
        return self._receive()

    def _receive(self) -> Any:
        assert self.server
        try:
            answer = self.server[1].recv()
        except EOFError:
            answer = OSError("The process that runs the checks has died.")
        if isinstance(answer, BaseException):
            self.close()
            raise answer
        return answer

    def _serve(self, pipe: Connection) -> None:
        def serve(suite: Suite) -> None:
            pipe.send(_checks(suite))
            gc.freeze()
            while True:
                job = pipe.recv()
                if len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208
                    # JAX has started its threads, say. A fork would have none of them.
                    _send(pipe, (suite.run(job), True))
                    return
                if os.waitpid(_fork(lambda: _send(pipe, (suite.run(job), False)), pipe), 0)[1]:  # noqa: B023
                    return

        if self.file.path.is_relative_to(self.file.course.solutions):
            _refuse_unhashed_files(self.file.course)
        self.file.collected(serve)

    def close(self) -> None:
        if self.server:
            (pid, pipe), self.server = self.server, None
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            pipe.close()


def _send(pipe: Connection, message: object) -> None:
    """`pipe.send` would pass a tensor as shared memory, which is gone when this fork ends."""
    pipe.send_bytes(pickle.dumps(message))


def _checks(suite: Suite) -> list[Check]:
    return list(suite.checks.values())


def _fork(work: Callable[[], object], pipe: Connection) -> int:
    import resource

    from grader.sandbox.kernel import die_with_parent

    sys.stdout.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A worker's other thread only waits for its input.
        if pid := os.fork():
            return pid
    try:
        die_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(ValueError):  # A lower limit holds already.
            resource.setrlimit(resource.RLIMIT_CPU, (MAX_CHECK_SECONDS, MAX_CHECK_SECONDS))
        work()
        os._exit(0)
    except (GraderError, OSError, KeyboardInterrupt) as error:
        pipe.send(error)
    except BaseException:
        pipe.send(OSError(f"The checks could not be run.\n{traceback.format_exc()}"))
    finally:
        os._exit(1)


def _refuse_unhashed_files(course: Course) -> None:
    """A regrade notices a change only in the course's own files, so a check may read no others."""
    known = {os.path.realpath(course.root / name) for name in course_files(course)}
    installed: list[str | Path] = [sys.prefix, sys.base_prefix, HARNESS, *SYSTEM]
    installed += [entry for entry in sys.path if not course.root.is_relative_to(entry or "/")]
    folders = tuple(os.path.realpath(folder) + os.sep for folder in installed)
    started = time.time() - 1

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path) and not arguments[2] & 3:
            path = os.path.realpath(arguments[0])
            # The folders above the course may be called anything, and its dot files are not hashed.
            marks = () if Path(path).is_relative_to(course.root) else ("/grader-", "/.")
            ours = any(mark in path for mark in ("/__pycache__/", *marks))
            if path in known or ours or path.startswith(folders) or not Path(path).is_file():
                return
            is_new = (
                not Path(path).is_relative_to(course.root) and Path(path).stat().st_ctime > started
            )
            if not is_new:
                raise GraderError(
                    f"A check reads {path}, and a regrade would not notice a change to that. "
                    "Move it, or link it, into solutions/data, under a name with no dot in front."
                )

    sys.addaudithook(hook)
