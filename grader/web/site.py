"""What one running server serves, and what it does in the background."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from grader.gradebook import Gradebook
from grader.model.course import Course, load_course
from grader.model.errors import GraderError
from grader.reports import write_reports
from grader.reports.summary import Summary
from grader.run import grade_class, isolation_for
from grader.similar.compare import Comparison
from grader.web.collector import Collector
from grader.web.jobs import Job, Progress, apart
from grader.web.links import Links

PAUSE = 0.3  # Seconds. A burst of marks is written out once.
WATCH = 1  # Seconds between looks at the course.
QUIET = 2  # Seconds with no upload, before the reports are written again.


class Site:
    def __init__(self, root: Path, out: Path, no_sandbox: bool = False, url: str = "") -> None:
        self.root, self.out, self.no_sandbox = root, out, no_sandbox
        self.url = url  # Of the proxy in front, if there is one.
        self.collector: Collector | None = None  # Only `grader serve` has one.
        self.publisher = Job(self._publish)
        self.regrader = Job(self._regrade)
        self.grader = Job(self._grade_new_work)
        self.comparer: Job[Comparison] = Job(lambda: apart(_compare, root, out))
        self.compared: object = None  # The state of the gradebook that `comparer` was asked about.
        self.progress = (0, 0)  # Of the regrade.
        self.exports: dict[str, tuple[str, Callable[[], object]]] = {}  # See `exports.py`.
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
            with suppress(GraderError, OSError):
                last, state = state, self._look()  # A run that is under way keeps changing it.
                rush = self.collector and time.monotonic() < self.collector.last_upload + QUIET
                if last == state != self._published and not (self.publisher.running or rush):
                    self.publisher.start()

    def finish(self) -> None:
        """Leaves the reports up to date. Ctrl-C may have ended a writer that was just starting."""
        if self.publisher.error or (self.collector and self._state() != self._published):
            self.publisher.start()
            self.publisher.wait()
        if self.publisher.error:
            raise GraderError(f"The marks are saved, but not the reports: {self.publisher.error}")

    def _look(self) -> str:
        if not self.collector:
            return self._state()
        self.collector.follow(self.open())
        with self.collector.book() as book:
            return book.state

    def _state(self) -> str:
        with self.open() as book:
            return book.state

    def _publish(self) -> None:
        time.sleep(PAUSE)
        self._published = self._state()
        apart(_write_reports, self.root, self.out)

    def _regrade(self) -> Summary:
        self.progress = (0, 0)
        return self._grade(None)

    def _grade_new_work(self) -> None:
        """Work that a choice of staff's has changed has no result yet."""
        with self.open() as book:
            students = book.summaries.ungraded()
        if students and not self.collector:  # Or else its warm workers find that work.
            self._grade(students)

    def _grade(self, students: list[str] | None) -> Summary:
        def note(done: int, total: int) -> None:
            if students is None:
                self.progress = (done, total)

        work = partial(_grade, students=students, no_sandbox=self.no_sandbox)
        with self._grading:
            return apart(work, self.root, self.out, note)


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
        isolation = isolation_for(book, no_sandbox)
    return grade_class(
        course,
        out,
        students=students,
        jobs=1 if students else None,
        isolation=isolation,
        progress=progress,
    )
