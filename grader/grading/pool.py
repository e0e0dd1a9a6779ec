"""Spreads submissions over workers, which start only when there is something to grade."""

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from grader.grading.keys import Keys
from grader.grading.worker import DEAD, Worker
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Outline, Result, Submission
from grader.sandbox import Isolation

T = TypeVar("T")
Job = tuple[Submission, Result | None]


def core_count() -> int:
    affinity: Callable[[int], set[int]] | None = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Pool(AbstractContextManager["Pool"]):
    def __init__(
        self,
        course: Course,
        jobs: int | None = None,
        isolation: Isolation = "sandbox",
        cache: Path | None = None,
    ) -> None:
        if not course.solutions.is_dir():
            raise GraderError(f"{course.root} has no solutions folder, so it has no hidden checks.")
        self.keys = Keys(course, isolation)
        self.cache = cache and cache.resolve()
        if self.cache:
            self.cache.mkdir(parents=True, exist_ok=True)
        self.workers = [Worker(course, isolation, self.cache) for _ in range(jobs or core_count())]
        self.idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in reversed(self.workers):
            self.idle.put(worker)
        self.threads = ThreadPoolExecutor(len(self.workers))

    def outline(self, expected: int = 1) -> Outline:
        """If it is new, all `expected` submissions will run, so their workers start together."""
        stored = self.cache and self.cache / f"{self.keys.whole}.json"
        with suppress(OSError, msgspec.DecodeError):
            if stored:
                return msgspec.json.decode(stored.read_bytes(), type=Outline)
        try:
            for worker in self.workers[:expected]:
                worker.start()
            outline = self.workers[0].outline()
        except DEAD:
            raise GraderError("A worker died while it was loading the checks.") from None
        with suppress(OSError):
            if stored:
                stored.write_bytes(msgspec.json.encode(outline))
        return outline

    def grade(self, work: Iterable[Job]) -> Iterator[tuple[Submission, Result]]:
        """In the order that they finish. A result that still holds is handed straight back."""
        running: dict[Future[Result], Submission] = {}

        def finished() -> Iterator[tuple[Submission, Result]]:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()

        for submission, previous in work:
            if previous and previous.key == self.keys.submission(submission):
                yield submission, previous
                continue
            running[self.submit(submission)] = submission
            if len(running) >= self.backlog():
                yield from finished()
        while running:
            yield from finished()

    def backlog(self) -> int:
        """Enough that no worker waits, and no more: memory must not grow with the class."""
        return 2 * len(self.workers) + 1

    def submit(self, submission: Submission) -> Future[Result]:
        def on_idle_worker() -> Result:
            worker = self.idle.get()
            try:
                return worker.grade(submission)
            finally:
                self.idle.put(worker)

        return self.threads.submit(on_idle_worker)

    def map(self, function: Callable[..., T], jobs: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """`function(engine, *job)` for each job, in order."""

        def on_idle_worker(job: tuple[Any, ...]) -> Any:
            worker = self.idle.get()
            try:
                return worker.call(function, *job)
            except DEAD:
                worker.stop()
                raise GraderError("A worker died while it was running the checks.") from None
            finally:
                self.idle.put(worker)

        return self.threads.map(on_idle_worker, jobs)

    def __exit__(self, *exception: object) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.close()
        self.threads.shutdown()
