"""Work that grows with the class. It runs in other processes, so that no page waits for it."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Generic, TypeVar, cast

from grader.model.course import Course, load_course
from grader.model.errors import GraderError

T = TypeVar("T")
Progress = Callable[[int, int], None]


class Job(Generic[T]):
    """Runs `work` in the background. Asked again meanwhile, it runs once more afterwards."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.result: T | None = None
        self.error = ""
        self._work = work
        self._wanted = False
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    @property
    def running(self) -> bool:
        return not self._idle.is_set()

    def start(self) -> None:
        with self._lock:
            self._wanted = True
            if not self.running:
                self._idle.clear()
                threading.Thread(target=self._run, daemon=True).start()

    def wait(self) -> None:
        self._idle.wait()

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._wanted:
                    return self._idle.set()
                self._wanted = False
            try:
                self.result, self.error = self._work(), ""
            except Exception as error:  # Nobody is above this thread to tell: pages show it.
                self.result, self.error = None, str(error) or repr(error)


def apart(
    work: Callable[[Course, Path, Progress], T],
    root: Path,
    out: Path,
    progress: Progress = lambda done, total: None,
) -> T:
    """`work` in a process of its own: a busy thread would slow every request."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(theirs, work, root, out), daemon=True)
    process.start()
    theirs.close()
    try:
        kind, content = ours.recv()
        while kind == "progress":
            progress(*content)
            kind, content = ours.recv()
    except EOFError:
        kind, content = "error", "A background process stopped early. The terminal may say why."
    finally:
        ours.close()
        process.join()
    if kind == "error":
        raise GraderError(content)
    return cast(T, content)


def _child(
    pipe: Connection, work: Callable[[Course, Path, Progress], object], root: Path, out: Path
) -> None:
    # Ctrl-C lets the last marks be written out. Unlike SIG_IGN, a handler is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        result = work(load_course(root), out, lambda *counts: pipe.send(("progress", counts)))
        pipe.send(("result", result))
    except (GraderError, OSError) as error:
        pipe.send(("error", str(error)))
