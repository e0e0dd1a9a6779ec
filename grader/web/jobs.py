"""Work that grows with the class. It runs in other processes, so that no page waits for it."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Generic, TypeVar, cast

from grader import sandbox
from grader.gradebook import Gradebook
from grader.model.course import Course, load_course
from grader.model.errors import GraderError
from grader.reports import write_reports
from grader.run import Summary, grade_class
from grader.similar.compare import Comparison
from grader.web.links import Links

T = TypeVar("T")
Progress = Callable[[int, int], None]

PAUSE = 0.3  # Seconds. A burst of marks is written out once.
WATCH = 1  # Seconds between looks at the course.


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
        self.grader = Job(self._grade_new_work)
        self.comparer: Job[Comparison] = Job(lambda: _apart(_compare, root, out))
        self.compared: object = None  # The state of the gradebook that `comparer` was asked about.
        self.progress = (0, 0)  # Of the regrade.
        self.exports: dict[str, tuple[str, Callable[[], object]]] = {}  # See `tools.download`.
        self._published = ""  # The state of the gradebook when the reports were last begun.
        self._grading = threading.Lock()

    @cached_property
    def links(self) -> Links:
        return Links(self.out)

    def open(self) -> Gradebook:
        """Reads the course afresh, so that a changed deadline or rubric needs no restart."""
        return Gradebook(self.out, load_course(self.root))

    def watch(self, stop: threading.Event) -> None:
        """Writes the reports again when the course's files, or another process, change a grade."""
        state = ""
        while not stop.wait(WATCH):
            # A file may be half edited. The pages say what is wrong with it.
            with suppress(GraderError, OSError), self.open() as book:
                last, state = state, book.state  # A run that is under way keeps changing it.
                if last == state != self._published and not self.publisher.running:
                    self.publisher.start()

    def _publish(self) -> None:
        time.sleep(PAUSE)
        with self.open() as book:
            self._published = book.state
        _apart(_write_reports, self.root, self.out)

    def _regrade(self) -> Summary:
        self.progress = (0, 0)
        return self._grade(None)

    def _grade_new_work(self) -> None:
        """Work that a choice of staff's has changed has no result yet."""
        with self.open() as book:
            students = book.ungraded()
        if students:
            self._grade(students)

    def _grade(self, students: list[str] | None) -> Summary:
        def note(done: int, total: int) -> None:
            if students is None:
                self.progress = (done, total)

        work = partial(_grade, students=students, no_sandbox=self.no_sandbox)
        with self._grading:
            return _apart(work, self.root, self.out, note)


def _write_reports(course: Course, out: Path, _progress: Progress) -> None:
    with Gradebook(out, course) as book:
        write_reports(book)


def _compare(course: Course, out: Path, _progress: Progress) -> Comparison:
    with Gradebook(out, course) as book:
        return Comparison(course, map(book.submission, book.students()))


def _grade(
    course: Course, out: Path, progress: Progress, students: list[str] | None, no_sandbox: bool
) -> Summary:
    with Gradebook(out, course, refresh=False) as book:
        confined = not no_sandbox and (not book.demo or sandbox.available())
    return grade_class(
        course,
        out,
        students=students,
        jobs=1 if students else None,
        isolation="sandbox" if confined else "process",
        progress=progress,
    )


def _apart(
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
