"""Gives each run of a file's checks a process in which nothing has run before.

pytest starts once for a folder of checks, in a fork of the worker. Each file is collected once, in
a fork of that, and each run is a fork of the file's. So a check's globals, caches and fixtures
start the same for every student. Without fork, pytest starts afresh for each run.
"""

import gc
import os
import pickle
import random
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from grader.grading.suite import CheckFolder, Job, Suite
from grader.grading.unhashed import refuse_unhashed_files
from grader.model.errors import GraderError
from grader.sandbox.python import can_fork

MAX_CHECK_SECONDS = 1800  # Of the checks' own CPU time in one run.


class CheckProcesses:
    def __init__(self, folder: CheckFolder) -> None:
        self.folder = folder
        self.server = _Server(self._serve)

    def ask(self, file: Path, job: Job | None) -> Any:
        """The job's Outcome or, with no job, the file's checks."""
        if not can_fork():
            return self.folder.start_pytest(lambda suite: suite.collect(file).answer(job))
        # Not left to the pipe, which passes a tensor as shared memory that ends with its fork.
        return pickle.loads(self.server.ask((file, pickle.dumps(job))))

    def close(self) -> None:
        self.server.close()

    def _serve(self, pipe: Connection) -> None:
        if self.folder.hidden:
            refuse_unhashed_files(self.folder.course)
        self.folder.start_pytest(partial(_serve_folder, pipe))


def _serve_folder(pipe: Connection, suite: Suite) -> None:
    servers: dict[Path, _Server] = {}
    chance = random.getstate()  # A fork loses it.
    gc.freeze()
    while request := pipe.recv():
        file, job = request
        if _has_threads():
            return _answer(pipe, suite.collect(file), job, used_up=True)
        server = servers.setdefault(file, _Server(partial(_serve_file, suite, file, chance)))
        pipe.send((server.ask(job), False))
    for server in servers.values():
        server.close()
    os._exit(0)  # A `conftest.py` may wait for something when its session ends.


def _serve_file(suite: Suite, file: Path, chance: tuple[Any, ...], pipe: Connection) -> None:
    random.setstate(chance)
    suite.collect(file)
    gc.freeze()
    while job := pipe.recv():
        if job == pickle.dumps(None):
            _answer(pipe, suite, job)
        elif _has_threads():
            return _answer(pipe, suite, job, used_up=True)
        elif os.waitpid(_fork(partial(_answer, pipe, suite, job), pipe), 0)[1]:
            return


def _answer(pipe: Connection, suite: Suite, job: bytes, used_up: bool = False) -> None:
    pipe.send((pickle.dumps(suite.answer(pickle.loads(job))), used_up))


def _has_threads() -> bool:
    """JAX has started its own, say. A fork would have none of them."""
    return len(os.listdir("/proc/self/task")) > 1  # noqa: PTH208


class _Server:
    """A fork that answers until it is sent None. It starts whenever it is needed."""

    def __init__(self, serve: Callable[[Connection], None]) -> None:
        self.serve = serve
        self.running: tuple[int, Connection] | None = None

    def ask(self, request: object) -> bytes:
        if not self.running:
            ours, theirs = Pipe()
            with theirs:
                self.running = _fork(partial(self.serve, theirs), theirs), ours
        pipe, ended = self.running[1], True
        try:
            with suppress(ConnectionError):  # It may have said why before it ended.
                pipe.send(request)
            answer, ended = pipe.recv()
        except (EOFError, ConnectionError):
            answer = OSError("The process that runs the checks has died.")
        finally:
            if ended:
                os.kill(self.running[0], signal.SIGKILL)
                self.close()
        if isinstance(answer, BaseException):
            raise answer
        return bytes(answer)

    def close(self) -> None:
        if self.running:
            (pid, pipe), self.running = self.running, None
            with pipe, suppress(OSError):
                pipe.send(None)
            os.waitpid(pid, 0)


def _fork(work: Callable[[], object], pipe: Connection) -> int:
    import resource

    from grader.sandbox.kernel import die_with_parent

    sys.stdout.flush()
    parent = os.getpid()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A worker's other thread only waits for its input.
        if pid := os.fork():
            return pid
    try:
        die_with_parent()
        if os.getppid() != parent:  # It was killed before that could take effect.
            os._exit(1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(ValueError):  # A lower limit holds already.
            resource.setrlimit(resource.RLIMIT_CPU, (MAX_CHECK_SECONDS, MAX_CHECK_SECONDS))
        work()
        os._exit(0)
    except (GraderError, OSError, KeyboardInterrupt) as error:
        pipe.send((error, True))
    except BaseException:
        pipe.send((OSError(f"The checks could not be run.\n{traceback.format_exc()}"), True))
    finally:
        os._exit(1)
