"""Gives each run of checks a process in which nothing has run before.

pytest starts once for a folder of checks, in a fork of the worker, and collects it. Each run is a
fork of that, so a check's globals, caches and fixtures start the same for every student. Without
fork, pytest starts afresh for each run.
"""

import gc
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from grader.grading.suite import CheckFolder, Job, Suite
from grader.grading.unhashed import refuse_unhashed_files
from grader.model.errors import GraderError
from grader.sandbox.python import can_fork

MAX_CHECK_SECONDS = 1800  # Of the checks' own CPU time in one run.
NEEDED_PANDAS = 3  # A fork's exit status.
LIST = b"list"  # In the place of a job.


class CheckProcesses:
    def __init__(self, folder: CheckFolder) -> None:
        self.folder = folder
        self.server: tuple[int, Connection] | None = None  # It starts whenever it is needed.

    def ask(self, job: Job | None) -> Any:
        """What `Suite.answer` returns."""
        if not can_fork():
            return self.folder.start_pytest(lambda suite: suite.answer(job))
        if not self.server:
            ours, theirs = Pipe()
            with theirs:
                self.server = _fork(partial(self._start, theirs), theirs), ours
        pipe, used_up = self.server[1], True
        try:
            with suppress(ConnectionError):  # It may have said why before it ended.
                pipe.send_bytes(pickle.dumps(job) if job else LIST)
            answer, used_up = pickle.loads(pipe.recv_bytes())
        except (EOFError, ConnectionError):
            answer = OSError("The process that runs the checks has died.")
        finally:
            if used_up:
                self.close()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self) -> None:
        if self.server:
            (pid, pipe), self.server = self.server, None
            os.kill(pid, signal.SIGKILL)  # A `conftest.py` may wait for something at the end.
            pipe.close()
            os.waitpid(pid, 0)

    def _start(self, pipe: Connection) -> None:
        if self.folder.hidden:
            refuse_unhashed_files(self.folder.course)
        self.folder.start_pytest(partial(_serve, pipe))


def _serve(pipe: Connection, suite: Suite) -> None:
    if not any("caplog" in item.fixturenames for item in suite.items.values()):
        suite.session.config.pluginmanager.unregister(name="logging-plugin")  # It slows each check.
    gc.freeze()
    while True:
        job = pipe.recv_bytes()
        if job == LIST:
            _reply(pipe, suite.answer(None))
        elif _has_threads():
            return _answer(pipe, suite, job, used_up=True)
        else:
            _, status = os.waitpid(_fork(partial(_answer_in_fork, pipe, suite, job), pipe), 0)
            if os.waitstatus_to_exitcode(status) == NEEDED_PANDAS:
                import_module("pandas")
                gc.freeze()
            elif status:
                os._exit(1)


def _answer_in_fork(pipe: Connection, suite: Suite, job: bytes) -> None:
    """A student who returns a table makes the fork import pandas, which takes longer than most
    runs. The server then imports it, so that no later fork has to."""
    had_pandas = "pandas" in sys.modules
    _answer(pipe, suite, job)
    if "pandas" in sys.modules and not had_pandas:
        os._exit(NEEDED_PANDAS)


def _answer(pipe: Connection, suite: Suite, job: bytes, used_up: bool = False) -> None:
    _reply(pipe, suite.answer(pickle.loads(job)), used_up)


def _reply(pipe: Connection, answer: object, used_up: bool = False) -> None:
    # Not left to the pipe, which passes a tensor as shared memory that ends with its fork.
    pipe.send_bytes(pickle.dumps((answer, used_up)))


def _has_threads() -> bool:
    """JAX has started its own, say. A fork would have none of them."""
    return len(os.listdir("/proc/self/task")) > 1  # noqa: PTH208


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
        _reply(pipe, error, used_up=True)
    except BaseException:
        _reply(pipe, OSError(f"The checks could not be run.\n{traceback.format_exc()}"), True)
    finally:
        os._exit(1)
