"""What one running server serves, and what it does in the background."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from grader.gradebook import Gradebook
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.web.collector import Collector
from grader.web.desk import Desk
from grader.web.links import Links
from grader.web.queue import Queue

WATCH = 1  # Seconds between looks at the course.


class Site:
    def __init__(self, root: Path, out: Path, no_sandbox: bool = False, url: str = "") -> None:
        self.root, self.out, self.no_sandbox = root, out, no_sandbox
        self.url = url  # Of the proxy in front, if there is one.
        self.collector: Collector | None = None  # Only `grader serve` has one.
        self.compared: object = None  # The state of the gradebook that was last compared.
        self.exports: dict[str, tuple[str, Callable[[], object]]] = {}  # See `exports.py`.

    @cached_property
    def links(self) -> Links:
        return Links(self.out)

    @cached_property
    def desk(self) -> Desk:
        if self.collector:
            return self.collector.desk
        return Desk(Queue(1), self._lend, self.no_sandbox, collecting=False)

    def open(self) -> Gradebook:
        """Reads the course afresh, so that a changed deadline or rubric needs no restart."""
        return Gradebook(self.out, load_course(self.root))

    @contextmanager
    def _lend(self) -> Iterator[Gradebook]:
        with self.open() as book:
            yield book

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(WATCH):
            # A file may be half edited. The pages say what is wrong with it.
            with suppress(GraderError, OSError):
                if self.collector:
                    self.collector.follow(self.open())
                self.desk.look()
