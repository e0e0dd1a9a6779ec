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

from grader.gradebook import Gradebook
from grader.gradebook.marks import TEAM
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
            state = (stat.st_mtime_ns, stat.st_size) if stat else book.state
            if state == self._roster_state:
                return
            before, self.students = self.students, enrol(book, self.roster)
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
            last = book.upload(attempts[-1].id) if attempts else None
            if last and (last.file, last.sha256) == (file, digest):
                return last.attempt  # Its receipt may have been lost.
            if book.report_is_open(student, at):
                abort(409, "The reports are released, so work is no longer taken.")
            if len(attempts) >= (most := book.course.serve.max_attempts):
                abort(409, f"The course allows {most} attempts, and you have made them all.")
            owner, members = self._team(student)
            self._receive(book, structs.replace(read, submitted_at=at), members)
            attempts = book.attempts(student)
            new = next(one for one in attempts if one.upload.about.submitted_at == at)
            # A later upload may have overtaken it while it was read.
            waiting = new is attempts[-1] and not new.work.about.unreadable
            upload = Upload(new.id, owner, student, file, digest, waiting)
            book.add_upload(upload, content)
        self.fault = ""
        if upload.waiting:
            self.checker.quick.put(owner, upload)
        return new.id

    def _team(self, student: str) -> tuple[str, list[str]]:
        """Whose the student's uploads are, and who gets them."""
        group = self.students[student].group_id
        if not (group and self.course.serve.groups):
            return student, [student]
        return TEAM + group, [key for key, one in self.students.items() if one.group_id == group]

    def _receive(self, book: Gradebook, read: Submission, members: list[str]) -> None:
        read = structs.replace(read, sought=self._handout.sought)
        for member in members:
            student = self.students[member]
            own = structs.replace(read, student=member, name=student.name)
            if self._team(member)[0] != member:
                own = structs.replace(own, group=student.group, group_id=student.group_id)
            book.receive([own])

    def _read_again(self) -> None:
        """A group's uploads for a member who has joined, and anyone's if the course has grown."""
        for student in self.students:
            with self.book() as book, book.db.transaction(durable=False):
                held = {one.id: one.upload.about.sought for one in book.attempts(student)}
                for upload in book.uploads_of(self._team(student)[0]):
                    if not set(held.get(upload.attempt, ())) >= set(self._handout.sought):
                        first = book.work_of(upload.sender, upload.attempt)
                        node = in_memory(upload.file, book.original(upload.attempt))
                        read = read_nodes(student, [node], self._handout)
                        read = structs.replace(read, submitted_at=first.submitted_at)
                        self._receive(book, read, [student])
