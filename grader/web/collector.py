"""Follows the course and the roster while uploads are taken."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.gradebook import Gradebook
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.web.desk import Desk
from grader.web.enrolment import Student, enrol, last_roster, write_links
from grader.web.links import Links
from grader.web.queue import Queue


class Collector:
    """All students share one open gradebook: the last that opened without a fault.

    So an upload pays for no reading of the course, and is taken while a file there is half edited.
    """

    def __init__(
        self, book: Gradebook, roster: Path | None, address: str, jobs: int, no_sandbox: bool
    ) -> None:
        self.roster, self.address = roster or last_roster(book), address
        self.links = Links(book.out)
        self.students: dict[str, Student] = {}
        self.error = ""  # With the roster.
        self.fault = ""  # Since the last upload that was stored.
        self._book, self._lock = book, threading.RLock()
        self._roster_state: object = None
        self.desk = Desk(Queue(jobs, book.out), self.book, no_sandbox, collecting=True)
        self._enrol()
        self.desk.warm()

    @property
    def course(self) -> Course:
        return self._book.course

    @contextmanager
    def book(self) -> Iterator[Gradebook]:
        with self._lock:
            yield self._book

    def follow(self, book: Gradebook) -> None:
        """Goes on with this newly opened gradebook, and with the course and roster as they are."""
        with self._lock:
            self._book.close()
            self._book = book
        try:
            self._enrol()
        except (GraderError, OSError) as error:  # The last good roster holds meanwhile.
            self.error, self._roster_state = str(error), None

    def _enrol(self) -> None:
        with self.book() as book:
            stat = self.roster and self.roster.stat()
            changed = (stat.st_mtime_ns, stat.st_size) if stat else book.state
            state = changed, book.course.serve.groups
            if state == self._roster_state:
                return
            work = book.work_state
            before, self.students = self.students, enrol(book, self.roster)
            self.desk.regroup(self.students if work != book.work_state else ())
        if self.students != before or self._roster_state is None:
            self.write_links()
        self._roster_state, self.error = state, ""

    def report(self, fault: str) -> None:
        """One that a student has met."""
        logging.error(fault)  # Unlike `print`, it bears a full disk.
        self.fault = fault

    def link_table(self) -> dict[str, str]:
        people = self.links.issue_all("student", list(self.students))
        return {person.name: self.address + person.link for person in people}

    def write_links(self) -> None:
        with self.book() as book:
            rows = [(one, self.students[one].name, link) for one, link in self.link_table().items()]
            write_links(book.out, rows)
