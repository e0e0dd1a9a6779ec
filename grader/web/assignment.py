"""One assignment of the site: its gradebook, its students' rows in it, and its desk."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

from grader.gradebook import Gradebook, release
from grader.model.course import Course, load_course
from grader.model.errors import GraderError
from grader.reports.overview import remove_leftovers
from grader.reports.templating import moment
from grader.term.settings import AssignmentSettings
from grader.web.desk import Desk
from grader.web.enrolment import Student
from grader.web.queue import Kind, Queue

FAULTS: dict[Kind, str] = {
    "open": "Uploads are stored, but they could not be opened",
    "check": "Uploads are stored, but they could not be checked",
    "grade": "Work is stored, but it could not be graded",
    "reports": "The marks are saved, but the pages and grades.csv on disk are behind",
}


class Assignment:
    """All students share one open gradebook: the last that opened without a fault.

    So an upload pays for no reading of the course, and is taken while a file there is half edited.
    """

    def __init__(
        self, name: str, course: Course, out: Path, queue: Queue, no_sandbox: bool, collecting: bool
    ) -> None:
        if collecting and not course.solutions.is_dir():
            raise GraderError(f"{course.root} has no solutions folder, so it has no hidden checks.")
        self.name, self.root, self.out = name, course.root, out
        self.settings = AssignmentSettings(weight=1)  # What term.toml says of it.
        self.rows: dict[str, str] = {}  # Each student's id in the gradebook.
        self.enrolled: tuple[dict[str, Student], bool] | None = None  # See `Site._enrol`.
        self.kept_in_group: list[str] = []  # See `enrolment.with_teams`.
        self.error = ""  # Why the course or the gradebook could not be opened just now.
        self.exports: dict[str, tuple[str, Callable[[], object]]] = {}  # See `exports.py`.
        self.compared: object = None  # The state of the work when it was last compared.
        self._book, self._lock = Gradebook(out, course, create=collecting), threading.RLock()
        self.desk = Desk(queue, self.book, no_sandbox, collecting)
        if collecting:
            remove_leftovers(self._book)

    @property
    def course(self) -> Course:
        return self._book.course

    @contextmanager
    def book(self) -> Iterator[Gradebook]:
        """The shared one. Never ask for another assignment's while holding it."""
        with self._lock:
            yield self._book

    def open(self) -> Gradebook:
        """Reads the course afresh, so that a changed deadline or rubric needs no restart."""
        return Gradebook(self.out, load_course(self.root))

    def reopen(self) -> None:
        try:
            book, self.error = self.open(), ""
        except (GraderError, OSError) as error:
            self.error = str(error)
            return
        with self._lock:
            self._book.close()
            self._book = book

    @property
    def opens(self) -> datetime | None:
        opens, policy = self.course.serve.opens, self.course.late
        return opens and policy.zoned(opens).astimezone(ZoneInfo(policy.timezone))

    @property
    def is_open(self) -> bool:
        """Whether students may see more of it than its title and dates."""
        is_early = self.opens and datetime.now(timezone.utc) < self.opens
        return not (self.settings.planned or is_early)

    @property
    def has_release(self) -> bool:
        """Whether the class has been given its scores, from here or from elsewhere."""
        with self.book() as book:
            return self.settings.released or release.released(book)

    @property
    def takes_work(self) -> bool:
        return self.is_open and not self.has_release

    @property
    def state(self) -> str:
        if self.is_open:
            return "released" if self.has_release else "open"
        opens = None if self.settings.planned else self.opens
        return f"opens {moment(opens)}" if opens else "not open yet"

    @property
    def faults(self) -> list[str]:
        """For staff: what has gone wrong in the background."""
        found = [("The course's last good files still hold", self.error)]
        found += [(words, self.desk.status(kind).error) for kind, words in FAULTS.items()]
        return [f"{what}: {why}" for what, why in found if why]

    def is_released(self, book: Gradebook, row: str, now: datetime | None = None) -> bool:
        """Whether the student has their score, from here or from elsewhere."""
        if self.settings.released and not release.is_extended(book, row, now):
            return True
        return release.report_is_open(book, row, now)
