"""The order in which uploads are checked and graded.

    upload -> quick lane: public checks, with half a second for a call
                 `-> slow lane: the problems that are left, with the course's own limits
           -> hidden lane: grading, which begins only while the quick lane is empty

Each lane has its own workers, and the later ones run at a lower priority. The lanes hold nothing
that the gradebook lacks, so they are simply made anew after a kill, or a change to the course.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, TypeVar

from grader.gradebook import Gradebook, receiving, uploads
from grader.gradebook.edition import edition
from grader.gradebook.uploads import Upload
from grader.grading.lanes import Lane, public_turn, warm_up
from grader.grading.worker import Worker
from grader.model.errors import GraderError
from grader.run import CACHE
from grader.sandbox import Isolation

T = TypeVar("T", Upload, str)  # The jobs: an upload to check, and a student to grade.
Borrow = Callable[[], AbstractContextManager[Gradebook]]

RETRY = 5  # Seconds after a fault of ours. They double each time.


class Failure(NamedTuple):
    why: str
    pause: float
    until: float


class Checker:
    """For one edition of the course."""

    def __init__(self, book: Borrow, jobs: int, isolation: Isolation) -> None:
        self.book, self.closed, self._outlined = book, False, False
        with book() as opened:
            self.course, self.checks = opened.course, opened.scheme.checks
            cache, waiting = opened.out / CACHE, uploads.waiting_uploads(opened)
            owners = [opened.log.owner(upload.sender) for upload in waiting]
            unscored = opened.students() if self.course.serve.scored_attempts else []
        cache.mkdir(exist_ok=True)
        self.quick: Lane[Upload] = Lane(partial(self._try, partial(self._check, hurry=True)))
        self.slow: Lane[Upload] = Lane(partial(self._try, partial(self._check, hurry=False)))
        self.hidden: Lane[str] = Lane(partial(self._try, self._grade))
        self._slow_students: set[str] = set()  # Their last upload needed the slow lane.
        self._failed: dict[Upload | str, Failure] = {}
        self._workers: list[Worker] = []

        def start(serve: Callable[[Worker], None], niceness: int, hidden: bool = False) -> None:
            self._workers.append(Worker(self.course, isolation, cache, hidden, niceness))
            threading.Thread(target=serve, args=[self._workers[-1]], daemon=True).start()

        for owner, upload in zip(owners, waiting, strict=True):
            self.quick.put(owner, upload)
        for student in unscored:
            self.hidden.put(student, student)
        for _ in range(jobs):
            start(self._serve_quickly, 0)
            start(self.slow.serve, 5)
            # Loops can take minutes to grade, so slow code has workers of its own here too.
            start(partial(self.hidden.serve, may_go=partial(self._may_grade, False)), 2, True)
            start(partial(self.hidden.serve, may_go=partial(self._may_grade, True)), 7, True)

    def close(self) -> None:
        self.closed = True
        for lane in (self.quick, self.slow, self.hidden):
            lane.close()
        for worker in self._workers:
            worker.close()

    def _serve_quickly(self, worker: Worker) -> None:
        self._try(lambda worker, _: worker.call(warm_up), worker, "")
        self.quick.serve(worker)

    def _may_grade(self, slow: bool, student: str) -> bool:
        return not len(self.quick) and slow == (student in self._slow_students)

    def _try(self, work: Callable[[Worker, T], None], worker: Worker, job: T) -> None:
        """A job that fails stays undone in the gradebook, where `catch_up` finds it again."""
        try:
            work(worker, job)
            self._failed.pop(job, None)
            self._failed.pop("", None)  # The warm-up's.
        except Exception as error:
            worker.stop()
            why = str(error) if isinstance(error, GraderError) else repr(error)
            if not self.closed and why != self.error:
                logging.error(why)
            pause = 2 * self._failed[job].pause if job in self._failed else RETRY
            self._failed[job] = Failure(why, pause, time.monotonic() + pause)

    @property
    def error(self) -> str:
        return next((failure.why for failure in list(self._failed.values())), "")

    def catch_up(self) -> None:
        """Queues the work that has no result, whoever stored it or chose it."""
        failed, now = dict(self._failed), time.monotonic()
        with self.book() as book:
            jobs: list[Upload | str] = [
                *book.summaries.ungraded(),
                *uploads.waiting_uploads(book),
                *failed,
            ]
            for job in jobs:
                if not job or (job in failed and now < failed[job].until):
                    continue
                if isinstance(job, str):
                    self.hidden.put(job, job)
                elif (
                    owner := book.log.owner(job.sender)
                ) not in self.quick and owner not in self.slow:
                    (self.slow if job in failed else self.quick).put(owner, job)

    def _check(self, worker: Worker, upload: Upload, hurry: bool) -> None:
        with self.book() as book:
            if uploads.upload(book, upload.attempt) != upload:  # A newer one has come.
                return
            files = uploads.work_of(book, upload.sender, upload.attempt).code
            chain = uploads.chain(book, upload.sender, upload.attempt)
            results, members = uploads.public(book, chain), book.sharing(upload.sender)
        names = [name for name in self.course.coding if name not in results]
        results |= worker.call(public_turn, files, names, hurry)
        left = not results.keys() >= self.course.coding.keys()
        with self.book() as book:
            uploads.store_public(book, upload, chain, results, waiting=left)
            if left and uploads.upload(book, upload.attempt) == upload:
                self._slow_students.update(members)
                self.slow.put(book.log.owner(upload.sender), upload)
            elif hurry:
                self._slow_students.difference_update(members)
        for member in members if hurry else ():
            self.hidden.put(member, member)

    def _grade(self, worker: Worker, student: str) -> None:
        """One attempt that counts, or whose score is shown. The others wait until they do."""
        with self.book() as book:
            entry, shown = book.entry(student), self.course.serve.scored_attempts
            told = [one for one in entry.attempts if not one.replaced]
            wanted = [*told[:shown], *entry.attempts[entry.counted :][:1]]
            missing = [one for one in wanted if not book.store.verdict(one.work)]
            if not missing:
                return
            work = uploads.work_of(book, student, missing[-1].id)
        outline = None if self._outlined else worker.outline()
        result = worker.grade(work)
        if edition(self.course) == self.checks:  # Or else a worker may have read some of each.
            with self.book() as book:
                if outline is not None:
                    book.set_outline(outline)
                receiving.store_result(book, work, result, self.checks)
            self._outlined = True
            self.hidden.put(student, student)
