"""Takes in students' uploads, and follows the course and the roster while it does."""

import hashlib
import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from flask import abort
from msgspec import structs

from grader.gradebook import Gradebook, receiving, uploads
from grader.gradebook.uploads import Upload
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.sandbox import Isolation
from grader.submissions import read_nodes
from grader.submissions.handout import Handout
from grader.submissions.tree import in_memory
from grader.web.checking import Checker
from grader.web.enrolment import Student, enrol, last_roster, write_links
from grader.web.links import Links


class Collector:
    """All students share one open gradebook: the last that opened without a fault.

    So an upload pays for no reading of the course, and is taken while a file there is half edited.
    """

    def __init__(
        self, book: Gradebook, roster: Path | None, address: str, jobs: int, isolation: Isolation
    ) -> None:
        self.roster, self.address = roster or last_roster(book), address
        self.links = Links(book.out)
        self.students: dict[str, Student] = {}
        self.error = ""  # With the roster.
        self.fault = ""  # Since the last upload that was stored.
        self.last_upload = 0.0
        self._book, self._lock = book, threading.RLock()
        self._handout, self._settings = Handout(book.course), (jobs, isolation)
        self._tries: dict[str, deque[float]] = defaultdict(deque)
        self._roster_state: object = None
        self._enrol()
        self.checker = Checker(self.book, *self._settings)

    @property
    def course(self) -> Course:
        return self._handout.course

    @contextmanager
    def book(self) -> Iterator[Gradebook]:
        with self._lock:
            yield self._book

    def follow(self, book: Gradebook) -> None:
        """Goes on with this newly opened gradebook, and with the course and roster as they are."""
        with self._lock:
            self._book.close()
            self._book = book
        if (book.course, book.scheme.checks) != (self.checker.course, self.checker.checks):
            self._handout = Handout(book.course)
            self._read_again()
            self.checker.close()
            self.checker = Checker(self.book, *self._settings)
        self.checker.catch_up()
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
            with book.db.transaction(durable=False):
                for student in self.students if work != book.work_state else ():
                    uploads.queue_newest(book, student)
        if self.students != before or self._roster_state is None:
            self._read_again()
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

    def admit(self, student: str) -> None:
        """Counts a try, before any work is spent on it."""
        most, now = self.course.serve.uploads_per_minute, time.monotonic()
        with self._lock:
            tries = self._tries[student]
            while tries and tries[0] < now - 60:
                tries.popleft()
            if len(tries) >= most:
                wait = int(tries[0] + 61 - now)
                abort(429, f"The limit is {most} uploads a minute. Try again in {wait} seconds.")
            tries.append(now)

    def take(self, student: str, file: str, content: bytes, at: datetime) -> str:
        """The id of the attempt, which is on disk by then."""
        self.last_upload, digest = time.monotonic(), hashlib.sha256(content).hexdigest()
        read = read_nodes(student, [in_memory(file, content)], self._handout)
        if not read.files:
            abort(400, read.unreadable or "It holds no work yet. Have you saved your files?")
        with self.book() as book, book.db.transaction():
            attempts = [one for one in book.attempts(student) if not one.replaced]
            last = uploads.upload(book, attempts[-1].id) if attempts else None
            if last and (last.file, last.sha256) == (file, digest):
                return last.attempt  # Its receipt may have been lost.
            if uploads.report_is_open(book, student, at):
                abort(409, "The reports are released, so work is no longer taken.")
            if len(attempts) >= (most := book.course.serve.max_attempts):
                abort(409, f"The course allows {most} attempts, and you have made them all.")
            receiving.receive(book, [self._sent(read, at)], direct=True)
            new = next(a for a in book.store.sent_by(student) if a.upload.about.submitted_at == at)
            uploads.add_upload(book, Upload(new.id, student, file, digest, waiting=False), content)
            # A later upload may have overtaken it while it was read.
            upload, owner = uploads.queue_newest(book, student), book.log.owner(student)
        self.fault = ""
        if upload and upload.waiting:
            self.checker.quick.put(owner, upload)
        return new.id

    def _sent(self, read: Submission, at: datetime | None) -> Submission:
        return structs.replace(read, submitted_at=at, sought=self._handout.sought)

    def _read_again(self) -> None:
        """Each upload that was read before the course had all of its files."""
        for student in self.students:
            with self.book() as book, book.db.transaction(durable=False):
                for attempt in book.store.sent_by(student):
                    about, upload = attempt.upload.about, uploads.upload(book, attempt.id)
                    if upload and not set(about.sought) >= set(self._handout.sought):
                        node = in_memory(upload.file, uploads.original(book, attempt.id))
                        read = read_nodes(student, [node], self._handout)
                        receiving.receive(book, [self._sent(read, about.submitted_at)], direct=True)
