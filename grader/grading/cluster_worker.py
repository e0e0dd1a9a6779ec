"""What a Dask worker holds for one run: a copy of the course, and a `Worker` for each thread."""

import asyncio
import os
import platform
import queue
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from grader.grading.worker import Worker
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.packages import versions
from grader.model.records import Submission
from grader.sandbox import Isolation, available
from grader.sandbox.scratch import remove_folder

MEMORY, PREFIX = Path("/dev/shm"), "grader-course-"
# Its input closes even if the Dask worker is killed.
JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"

_copies: "weakref.WeakValueDictionary[tuple[str, str], CourseCopy]" = weakref.WeakValueDictionary()


class Call:
    """Runs when it is unpickled. Dask then sees only bytes: the scheduler needs none of our code,
    and on a worker that lacks it only the task fails."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.parts = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parts


class CourseCopy:
    def __init__(
        self,
        run: str,
        course: Course,
        files: dict[str, bytes],
        isolation: Isolation,
        probe: Submission,
        key: str,
        wanted: set[str],
    ) -> None:
        """Raises unless the sandbox holds here, and `probe` gets the key that it has at home."""
        host = _dask_worker()
        self.probe, self.key = probe, key
        self.difference = _difference(environment(course), wanted)
        self.idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        with ExitStack() as stack:
            folder = _folder_in_memory(stack)
            copy, cache = replace(course, root=folder / "course"), folder / "cache"
            cache.mkdir()
            for name, content in files.items():
                (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
                (copy.root / name).write_bytes(content)
            # The reference is laid out there when it runs. A jail must map its libraries from disk.
            temporary = folder if available(landlock=True) else None
            for _ in range(host.state.nthreads):
                worker = Worker(copy, isolation, cache, temporary=temporary)
                stack.callback(worker.close)
                self.idle.put(worker)
            self.ask("outline")
            self.close = weakref.finalize(self, stack.pop_all().close)
        _copies[run, host.address] = self

    def ask(self, method: str, *arguments: object) -> object:
        worker = self.idle.get()
        try:
            answer = getattr(worker, method)(*arguments)
            # Every time, since a process that starts later may find other packages.
            if worker.grade(self.probe).key != self.key:
                raise GraderError(self.difference)
            return answer
        finally:
            self.idle.put(worker)


def _folder_in_memory(stack: ExitStack) -> Path:
    """The solutions never reach a disk, since a job's processes may all be killed at once. What
    such a job left in memory is known by its free lock, and is removed here."""
    if sys.platform != "linux":
        raise GraderError("It does not run Linux.")
    import fcntl

    def lock(folder: Path) -> None:
        stack.callback(os.close, held := os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW))
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)

    for old in MEMORY.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if old.stat().st_uid == os.getuid() and (old / "course").exists():
                lock(old)
                remove_folder(old)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=MEMORY)).resolve()
    lock(folder)
    janitor = [sys.executable, "-IS", "-c", JANITOR, str(folder)]
    stack.enter_context(subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True))
    return folder


def ask_copy(run: str, method: str, *arguments: object) -> tuple[str, object]:
    """This worker's address, and its answer: an error if it is unfit, None if it has restarted."""
    address = _dask_worker().address
    try:
        course_copy = _copies.get((run, address))
        return address, course_copy and course_copy.ask(method, *arguments)
    except Exception as error:
        return address, GraderError(str(error))


async def close_copies(run: str) -> None:
    for (owner, _), course_copy in list(_copies.items()):
        if owner == run:
            await asyncio.to_thread(course_copy.close)


def environment(course: Course) -> set[str]:
    """Only to explain a mismatch. The key decides."""
    return {f"Python {platform.python_version()}", *versions(course.packages)}


def _difference(found: set[str], wanted: set[str]) -> str:
    if found == wanted:
        return "Its copy of grader differs from this one, or its packages changed after it started."
    has, needs = (", ".join(sorted(part)) or "none" for part in (found - wanted, wanted - found))
    return f"It has {has}, and this run has {needs}."


def _dask_worker() -> Any:
    from distributed import get_worker

    return get_worker()
