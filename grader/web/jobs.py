"""Work that grows with the class. It runs in other processes, so that no page waits for it."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, TypeVar

from rich.text import Text

from grader.gradebook import Gradebook
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.reports import write_reports
from grader.similar.compare import Comparison

T = TypeVar("T")

PAUSE = 0.3  # Seconds. A burst of marks is written out once.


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


class Site:
    """What one running review serves, and what it is busy with."""

    def __init__(self, root: Path, out: Path, no_sandbox: bool = False) -> None:
        self.root, self.out, self.no_sandbox = root, out, no_sandbox
        self.publisher = Job(self._publish)
        self.regrader = Job(self._regrade)
        self.comparer: Job[Comparison] = Job(lambda: _apart(_compare, root, out))
        self.compared: object = None  # The state of the gradebook that `comparer` was asked about.
        self.progress = (0, 0)  # Of the regrade.

    def open(self) -> Gradebook:
        """Reads the course afresh, so that a changed deadline or rubric needs no restart."""
        return Gradebook(self.out, load_course(self.root))

    def _publish(self) -> None:
        time.sleep(PAUSE)
        _apart(_write_reports, self.root, self.out)

    def _regrade(self) -> str:
        """What the command printed, which ends with the scores that moved."""
        self.progress = (0, 0)
        self.publisher.wait()  # Moves are measured from the reports, and a mark is not a move.
        with self.open() as book:
            flags = ["--demo"] * book.demo + ["--no-sandbox"] * self.no_sandbox
        command = [sys.executable, "-m", "grader", "grade", f"--course={self.root}", "--out=."]
        # The command draws its progress bar only for a terminal, so claim to be one.
        terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
        printed = []
        with subprocess.Popen(
            [*command, *flags],
            cwd=self.out,
            env=os.environ | terminal,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for raw in process.stdout or ():
                line = Text.from_ansi(raw.rstrip("\n")).plain
                if bar := re.fullmatch(r"Grading .* (\d+)/(\d+|\?)\s*", line):
                    self.progress = (int(bar[1]), int(bar[2].replace("?", "0")))
                elif line and not line.startswith("Open "):
                    printed.append(line)
        if process.returncode:
            raise GraderError("\n".join(printed) or "The regrade was stopped.")
        return "\n".join(printed)


def _write_reports(book: Gradebook) -> None:
    write_reports(book)


def _compare(book: Gradebook) -> Comparison:
    return Comparison(book.course, map(book.submission, book.students()))


def _apart(work: Callable[[Gradebook], Any], root: Path, out: Path) -> Any:
    """`work(book)` in a process of its own: a busy thread would slow every request."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(theirs, work, root, out), daemon=True)
    process.start()
    theirs.close()
    try:
        result, error = ours.recv()
    except EOFError:
        result, error = None, "A background process stopped early. The terminal may say why."
    finally:
        ours.close()
        process.join()
    if error:
        raise GraderError(error)
    return result


def _child(pipe: Connection, work: Callable[[Gradebook], Any], root: Path, out: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C lets the last marks be written out.
    try:
        with Gradebook(out, load_course(root)) as book:
            pipe.send((work(book), ""))
    except (GraderError, OSError) as error:
        pipe.send((None, str(error)))
