"""The pool, on a dask.distributed cluster that shares no files with this machine.

Each Dask worker is sent the course once, to set up a `CourseCopy`. Submissions go only to workers
whose copy proved itself. Dask holds a copy as an actor, so it drops it when our client goes,
however that happens.
"""

import asyncio
import ipaddress
import logging
import pickle
import sys
import threading
import time
import uuid
import warnings
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from grader.grading.cluster_worker import Call, CourseCopy, ask_copy, close_copies, environment
from grader.grading.pool import Pool
from grader.model.course import COURSE_FILE, Course
from grader.model.errors import GraderError
from grader.model.records import Outline, Result, Submission
from grader.sandbox import Isolation

try:
    import dask.config
    import distributed
    from dask.utils import parse_timedelta
    from distributed.comm.addressing import get_address_host, parse_address
except ImportError:
    raise GraderError('--scheduler needs Dask: pip install "dask[distributed]".') from None

POLL_SECONDS = 0.2
MAX_BACKLOG = 4096
PROBE = Submission(student="", unreadable="Its result carries the key of all that grading uses.")
IN_THE_CLEAR = (
    "The solutions would be sent in the clear to another machine. Use tls://, or set "
    "DASK_GRADER__TRUSTED_NETWORK=True if only staff can reach this network."
)


def _is_private(address: str) -> bool:
    """Whether only staff can read what is sent there."""
    if parse_address(address)[0] in ("tls", "wss"):
        return True
    if dask.config.get("grader.trusted-network", False) is True:
        return True
    host = get_address_host(address)
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _connect(address: str) -> Any:
    untyped: Any = distributed
    for name in ("distributed", "distributed.client"):  # We say it in one line.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")

    async def knock() -> None:
        """A client that fails to start hangs as it closes, and then prints a traceback."""
        settings = untyped.Security().get_connection_args("client")
        await (await untyped.connect(address, **settings)).close()

    try:
        if not _is_private(address):
            raise GraderError(f"Not using the scheduler at {address}. {IN_THE_CLEAR}")
        asyncio.run(knock())
        return untyped.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
        cause = error.__cause__ or error
        raise GraderError(f"Cannot reach a Dask scheduler at {address}: {cause}") from error


class ClusterPool(Pool):
    def __init__(self, course: Course, address: str, isolation: Isolation = "sandbox") -> None:
        super().__init__(course, 1, isolation)  # Whose local worker is never started.
        names = COURSE_FILE, *self.keys.files
        files = {name: (course.root / name).read_bytes() for name in names}
        self.address, self.run = address, uuid.uuid4().hex
        proof = PROBE, self.keys.submission(PROBE), environment(course)
        self.setup = Call(CourseCopy, self.run, course, files, isolation, *proof)
        self.patience = parse_timedelta(dask.config.get("grader.patience", "60s"))
        self.client = _connect(address)
        self.threads = ThreadPoolExecutor(MAX_BACKLOG)
        self.fit: dict[str, int] = {}  # The threads of each worker that may grade.
        self.copies: dict[str, Any] = {}  # Dask's futures, by worker.
        self.refused: dict[str, str] = {}
        self.stopped = ""  # Why.
        threading.Thread(target=self._watch, daemon=True).start()

    def outline(self, expected: int = 1) -> Outline:
        outline: Outline = self._ask("outline")
        return outline

    def backlog(self) -> int:
        return min(2 * sum(self.fit.values()) + 1, MAX_BACKLOG)

    def submit(self, submission: Submission) -> Future[Result]:
        def grade() -> Result:
            try:
                result: Result = self._ask("grade", submission)
                return result
            except distributed.KilledWorker:
                reason = "Each worker that took it died. Run `grader grade` again."
                return Result(student=submission.student, status="needs-attention", reason=reason)

        return self.threads.submit(grade)

    def _ask(self, method: str, *arguments: object) -> Any:
        """Dask moves a dead worker's task among those that were fit. If none is left, we do."""
        while not self.stopped:
            if not (workers := list(self.fit)):
                time.sleep(POLL_SECONDS / 10)
                continue
            task = self._send(Call(ask_copy, self.run, method, *arguments), workers)
            while not self.stopped and not self.fit.keys().isdisjoint(workers):
                try:
                    worker, answer = task.result(timeout=1)
                except distributed.TimeoutError:
                    continue
                except CancelledError:
                    break
                except (OSError, RuntimeError):  # It went while the answer was being fetched.
                    self.stopped = self.stopped or self._lost()
                    break
                if isinstance(answer, Exception):
                    self._refuse(worker, answer)
                elif answer is not None:
                    return answer
                break
        raise GraderError(self.stopped)

    def _send(self, call: Call, workers: list[str], **options: bool) -> Any:
        try:
            return self.client.submit(
                pickle.loads, pickle.dumps(call), workers=workers, pure=False, **options
            )
        except Exception as error:  # Dask raises a bare one once its client has closed.
            raise GraderError(self.stopped or self._lost()) from error

    def _watch(self) -> None:
        """Follows workers as they come and go."""
        last_hope = time.monotonic()
        try:
            while not self.stopped:
                threads = self.client.nthreads()
                for worker in threads:  # A scheduler on this machine may have workers on others.
                    if not _is_private(worker):
                        self._refuse(worker, GraderError(IN_THE_CLEAR))
                live = {w: n for w, n in threads.items() if w not in self.refused}
                self.copies = {
                    w: self.copies.get(w) or self._send(self.setup, [w], actor=True) for w in live
                }
                for worker, course_copy in self.copies.items():
                    if course_copy.status == "error" and worker not in self.fit:
                        self._refuse(worker, course_copy.exception())
                self.fit = {w: n for w, n in live.items() if self.copies[w].status == "finished"}
                if live:
                    last_hope = time.monotonic()
                elif time.monotonic() - last_hope > self.patience:
                    lack = f"{self.address} has had no fit worker for {self.patience:g} s."
                    self.stopped = "\n".join([lack, *dict.fromkeys(self.refused.values())])
                time.sleep(POLL_SECONDS)
        except Exception:  # Whatever ends this thread must end the run.
            self.stopped = self.stopped or self._lost()

    def _lost(self) -> str:
        return f"The scheduler at {self.address} was lost. What was graded is saved."

    def _refuse(self, worker: str, error: BaseException) -> None:
        self.fit = {other: threads for other, threads in self.fit.items() if other != worker}
        if worker not in self.refused and not self.stopped:
            self.refused[worker] = str(error).partition("\n")[0]
            print(f"grader: not using the worker {worker}. {self.refused[worker]}", file=sys.stderr)

    def __exit__(self, *exception: object) -> None:
        lost, self.stopped = self.stopped == self._lost(), "Grading was stopped."
        if not lost:
            with suppress(Exception):
                self.client.run(close_copies, self.run, workers=list(self.fit), on_error="ignore")
        self.client.close()
        super().__exit__(*exception)
