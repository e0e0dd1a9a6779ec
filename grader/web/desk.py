"""One assignment's tasks: which there are, and how each is done.

    upload -> open: it becomes an attempt, or is refused -> check: public results
                                                         -> grade: the hidden checks

What a student's task must do is read from the gradebook, so it is safe to ask for one twice.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from grader.gradebook import Gradebook, opening, receiving, release, served, uploads
from grader.gradebook.edition import edition
from grader.grading import turns
from grader.grading.worker import DEAD, Tell, Worker
from grader.model.course import Course, load_course
from grader.model.errors import GraderError
from grader.reports import write_reports
from grader.reports.pages import hold_back_pages
from grader.run import cache_folder, grade_class, isolation_for
from grader.similar.compare import Comparison
from grader.web.queue import Kind, Queue, Status, Task

LOW = 10  # The niceness of work that is slow, or that no student waits for.
QUIET = 2  # Seconds with no upload, before the reports are written again.


class Desk:
    """`book` lends the gradebook that was last opened without a fault, to one thread at a time."""

    def __init__(
        self,
        queue: Queue,
        book: Callable[[], AbstractContextManager[Gradebook]],
        no_sandbox: bool,
        collecting: bool,
    ) -> None:
        self.queue, self.book, self.collecting = queue, book, collecting
        self.progress = (0, 0)  # Of the regrade.
        self.comparison: Comparison | None = None
        self.last_upload = 0.0
        self._held = ExitStack()
        self._seen: object = None  # The gradebook's state at the last look.
        self._published: object = None  # Its state when the reports were last begun.
        self._outlined = ""  # The edition of the checks whose outline is stored.
        with book() as opened:
            self.out, self.name, self.cache = opened.out, str(opened.out), cache_folder(opened)
            self.course, self.checks = opened.course, opened.scheme.checks
            self.isolation = isolation_for(opened, no_sandbox)
            if collecting:
                self._held.enter_context(served.serving(opened))
                hold_back_pages(opened)
        queue.desks[self.name] = self._do
        self._catch_up(thorough=True)

    def ask(self, kind: Kind) -> None:
        with self.book() as book:
            subjects = book.summaries.ungraded() if kind == "grade" else [""]
        self.queue.ask(self.name, kind, subjects)

    def status(self, kind: Kind) -> Status:
        return self.queue.status(self.name, kind)

    def wait(self, kind: Kind) -> None:
        self.queue.wait(self.name, kind)

    def open(self, upload: int, seconds: float) -> None:
        """Waits so many `seconds` for it to be opened, unless it has to wait its turn."""
        with suppress(GraderError):  # It is stored, so a later look finds it.
            self.queue.ask(self.name, "open", [str(upload)], afresh=False)
            if self.queue.count("open") <= 2 * self.queue.jobs:
                self.queue.wait(self.name, "open", str(upload), seconds)

    def warm(self) -> None:
        """Starts the workers that an upload will need."""
        for kind in ("open", "check"):
            self.queue.ask(self.name, kind, [""], afresh=False)

    def learn_points(self) -> None:
        """A problem's worth is known only once the reference has run through its checks."""
        if self._outlined != (checks := self.checks):
            with self._worker(hidden=True, urgent=False) as worker:
                outline = worker.outline()
            self._require_edition(checks)
            with self.book() as book:
                book.set_outline(outline)
            self._outlined = checks

    def run(self, function: Callable[..., Any], *arguments: object) -> Any:
        """`function(course, out, *arguments)` in a process of its own, so that no page waits."""
        return self._apart(_with_course, function, *arguments)

    def regroup(self, students: Iterable[str]) -> None:
        """In a new team, the same upload lies on top of other files."""
        with self.book() as book, book.db.transaction(durable=False):
            for student in students:
                uploads.queue_newest(book, student)

    def look(self) -> None:
        """Follows the course's files, and what other processes have done to the gradebook."""
        with self.book() as book:
            is_new = (book.course, book.scheme.checks) != (self.course, self.checks)
            self.course, self.checks = book.course, book.scheme.checks
            last, self._seen = self._seen, _state(book)
        if is_new:
            self.queue.restart(self.name, self.course.root)
        if self.collecting:
            self._catch_up(thorough=is_new)
        # A run that is under way keeps changing the state.
        is_quiet = last == self._seen and time.monotonic() > self.last_upload + QUIET
        if is_quiet and self._seen != self._published:
            self.queue.ask(self.name, "reports", [""])
            self._published = self._seen

    def finish(self) -> None:
        """Ends its tasks, and leaves the reports up to date."""
        self.queue.drop(self.name, self.course.root)
        self._held.close()
        try:
            with Gradebook(self.out, load_course(self.course.root)) as book:
                if (
                    self.collecting
                    or _state(book) != self._published
                    or any(self.status("reports"))
                ):
                    write_reports(book)
        except (GraderError, OSError) as error:
            raise GraderError(f"The marks are saved, but not the reports: {error}") from error

    def _catch_up(self, thorough: bool) -> None:
        """Queues the work that has no result, whoever stored it or chose it."""
        with self.book() as book:
            wanted: dict[Kind, Iterable[str]] = {"grade": book.summaries.ungraded()}
            if self.collecting:
                served.keep_room(book)
                wanted["open"] = map(str, uploads.to_open(book, again=thorough))
                wanted["check"] = uploads.waiting_uploads(book)
                if thorough and self.course.serve.scored_attempts:
                    wanted["grade"] = book.students()
        for kind, subjects in wanted.items():
            self.queue.ask(self.name, kind, subjects, afresh=False)

    def _do(self, task: Task) -> bool:
        if task.kind == "open":
            return self._open(task.subject, not task.slow)
        if task.kind == "check":
            return self._check(task.subject, not task.slow)
        if task.kind == "grade":
            return self._grade(task.subject, not task.slow)
        if task.kind == "regrade":
            self.progress = (0, 0)
            self._apart(_regrade, self.isolation)
        elif task.kind == "compare":
            self.comparison = self.run(_compare)
        else:
            with self.book() as book:
                self._published = _state(book)
            self.run(_write_reports)
        return True

    def _open(self, upload: str, hurry: bool) -> bool:
        with self.queue.worker(Worker(niceness=0 if hurry else LOW)) as worker:
            if not upload:
                worker.call(opening.warm_up)
                return True
            seconds = opening.HURRY_SECONDS if hurry else opening.MAX_SECONDS
            try:
                members = worker.call(
                    opening.open_upload, self.out, self.course, int(upload), seconds
                )
            except DEAD:
                if worker.stop() != opening.OUT_OF_TIME:
                    raise
                if not hurry:
                    with self.book() as book:
                        opening.refuse(book, int(upload), opening.TOO_SLOW)
                return not hurry
        with self.book() as book:
            senders = [one for one in uploads.waiting_uploads(book) if one in members]
        self.queue.ask(self.name, "check", senders)
        self.queue.ask(self.name, "grade", members)
        return True

    def _check(self, sender: str, hurry: bool) -> bool:
        if not sender:
            with self._worker(hidden=False, urgent=True) as worker:
                worker.call(turns.warm_up)
            return True
        with self.book() as book:
            if not (upload := uploads.waiting_uploads(book).get(sender)):
                return True
            files = uploads.code_of(book, sender, upload.attempt).files
            chain = uploads.chain(book, sender, upload.attempt)
            results, problems = uploads.public(book, chain), self.course.coding
        with self._worker(hidden=False, urgent=hurry) as worker:
            names = [name for name in problems if name not in results]
            results |= worker.call(turns.public_turn, files, names, hurry)
        with self.book() as book:
            uploads.store_public(book, sender, chain, results)
        return results.keys() >= problems.keys()

    def _grade(self, student: str, hurry: bool) -> bool:
        """The attempt that counts, and those whose score is shown. The others wait until then."""
        while True:
            with self.book() as book:
                course, checks, entry = self.course, self.checks, book.entry(student)
                told = [one for one in entry.attempts if not one.replaced]
                wanted = [
                    *told[: course.serve.scored_attempts],
                    *entry.attempts[entry.counted :][:1],
                ]
                missing = [one for one in wanted if not book.store.verdict(one.work)]
                if not missing:
                    return True
                work = uploads.code_of(book, student, missing[-1].id)
            self.learn_points()
            with self._worker(hidden=True, urgent=False) as worker:
                try:
                    result = (
                        worker.call(turns.grade_in_a_hurry, work) if hurry else worker.grade(work)
                    )
                except DEAD:
                    worker.stop()
                    return False
            if not result:
                return False
            self._require_edition(checks)
            with self.book() as book:
                receiving.store_result(book, work, result, checks)

    def _require_edition(self, checks: str) -> None:
        if edition(self.course) != checks:  # The worker may have read some of each edition.
            raise GraderError("The checks changed while they ran. They will run again.")

    def _worker(self, hidden: bool, urgent: bool) -> AbstractContextManager[Worker]:
        niceness = 0 if urgent else LOW
        return self.queue.worker(Worker(self.course, self.isolation, self.cache, hidden, niceness))

    def _apart(self, function: Callable[..., Any], *arguments: object) -> Any:
        def note(done: int, total: int) -> None:
            self.progress = (done, total)

        with self.queue.worker(Worker(niceness=1)) as worker:
            try:
                return worker.call(function, self.course.root, self.out, *arguments, tell=note)
            except DEAD:
                raise GraderError("A worker stopped early. The terminal may say why.") from None
            finally:
                worker.close()  # It has held the whole class in memory.


def _state(book: Gradebook) -> object:
    return book.state, release.released(book)


def _with_course(
    _tell: Tell, root: Path, out: Path, function: Callable[..., Any], *arguments: object
) -> Any:
    return function(load_course(root), out, *arguments)


def _regrade(tell: Tell, root: Path, out: Path, isolation: Any) -> None:
    grade_class(load_course(root), out, isolation=isolation, progress=tell)


def _write_reports(course: Course, out: Path) -> None:
    with Gradebook(out, course) as book:
        write_reports(book)


def _compare(course: Course, out: Path) -> Comparison:
    with Gradebook(out, course) as book:
        return Comparison(course, map(book.submission, book.students()))
