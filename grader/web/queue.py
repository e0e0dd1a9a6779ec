"""The one queue of a server's work, and the one pool of workers, for all of its assignments.

A task is first tried in a hurry. One that needs longer becomes slow, and from then on competes only
with the slow tasks of its kind, at a low priority. So an endless loop holds up no ordinary work.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from grader.gradebook.database import Database
from grader.grading.worker import Worker
from grader.model.errors import GraderError

Kind = Literal["open", "check", "grade", "reports", "compare", "regrade"]
FOR_A_STUDENT: tuple[Kind, ...] = ("open", "check", "grade")  # The others are for a whole class.

FILE_NAME = ".queue.sqlite"
# `turn` counts how often it was asked for. It may begin at `due`, which also gives the order.
TABLE = """CREATE TABLE IF NOT EXISTS tasks (desk TEXT, kind TEXT, subject TEXT, slow DEFAULT 0,
    turn DEFAULT 0, due REAL, pause DEFAULT 0, error DEFAULT '',
    PRIMARY KEY (desk, kind, subject))"""
AFRESH = "turn = turn + 1, slow = 0, pause = 0, error = '', due = min(due, ?1)"
RETRY = 5  # Seconds after a fault of ours. They double each time.
NEVER = float("inf")
RUSH_CHECKS, RUSH_SECONDS = 10, 5  # After so many in so short a time, more are on their way.
IDLE_SECONDS = 300  # Then a worker stops, so that memory follows the assignments in use.


class Task(NamedTuple):
    desk: str  # The assignment's output folder.
    kind: Kind
    subject: str  # An upload to open, a student, or nothing.
    slow: bool


class Status(NamedTuple):
    running: bool  # Or waiting for its turn.
    error: str


class Queue:
    """`jobs` tasks of each kind run at once. With a `folder`, the tasks outlive a kill."""

    def __init__(self, jobs: int, folder: Path | None = None) -> None:
        self.jobs, self.closed = jobs, False
        self.desks: dict[str, Callable[[Task], bool]] = {}  # False means that it needs longer.
        self._db = Database(folder / FILE_NAME if folder else Path(":memory:"))
        for sql in ("PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", TABLE):
            self._db.run(sql)
        self._db.run("CREATE INDEX IF NOT EXISTS in_order ON tasks (kind, slow, due)")
        self._db.run("DELETE FROM tasks WHERE error != ''")
        self._changed = threading.Condition()
        self._running: set[Task] = set()
        self._checked = deque([-NEVER] * RUSH_CHECKS, RUSH_CHECKS)  # When the last ones ended.
        self._busy: set[Worker] = set()
        self._idle: dict[Worker, float] = {}  # Since when, the longest first.
        threading.Thread(target=self._dispatch, daemon=True).start()

    def ask(self, desk: str, kind: Kind, subjects: Iterable[str], afresh: bool = True) -> None:
        """A task that waits keeps its place. One that runs, if asked for `afresh`, runs again."""
        sql = "INSERT INTO tasks (due, desk, kind, subject) VALUES (?1, ?2, ?3, ?4) ON CONFLICT"
        sql += f" (desk, kind, subject) DO {f'UPDATE SET {AFRESH}' if afresh else 'NOTHING'}"
        with self._changed, self._db.transaction(durable=False):
            for subject in subjects:
                self._db.run(sql, [time.time(), desk, kind, subject])
                self._changed.notify_all()

    def restart(self, desk: str, root: Path) -> None:
        """The course in `root` has changed, so its workers go and its tasks begin again."""
        with self._changed:
            sql = f"UPDATE tasks SET {AFRESH} WHERE desk = ?2 AND kind IN {FOR_A_STUDENT}"
            self._db.run(sql, [time.time(), desk])
            for worker in (*self._busy, *self._idle):
                if worker.course and worker.course.root == root:
                    self._retire(worker)

    def drop(self, desk: str, root: Path) -> None:
        """Its tasks stay, until the assignment is served again."""
        with self._changed, suppress(GraderError):
            self.desks.pop(desk, None)
            self.restart(desk, root)

    def status(self, desk: str, kind: Kind) -> Status:
        sql = "SELECT min(error) = '', max(error) FROM tasks WHERE desk = ? AND kind = ?"
        with self._changed:
            running, error = self._db.run(sql, [desk, kind])[0]
        return Status(bool(running), error or "")

    def count(self, *kinds: Kind) -> int:
        """The tasks that run or wait, but for the slow ones and those that have failed."""
        sql = "SELECT desk FROM tasks WHERE kind = ? AND slow = 0 AND error = ''"
        with self._changed:
            return sum(one in self.desks for kind in kinds for one in self._db.column(sql, [kind]))

    def wait(self, desk: str, kind: Kind, subject: str = "", seconds: float | None = None) -> None:
        sql = "SELECT 1 FROM tasks WHERE (desk, kind, subject, error) = (?, ?, ?, '')"
        with self._changed:
            self._changed.wait_for(
                lambda: self.closed or not self._db.run(sql, [desk, kind, subject]), seconds
            )

    @contextmanager
    def worker(self, new: Worker) -> Iterator[Worker]:
        """A warm one with the same settings, or else the `new` one."""
        with self._changed:
            worker = next((w for w in reversed(self._idle) if w.settings == new.settings), new)
            self._idle.pop(worker, None)
            self._busy.add(worker)
            worker.closed = self.closed
        try:
            yield worker
        except BaseException:
            worker.close()
            raise
        finally:
            with self._changed:
                self._busy.remove(worker)
                if worker.process and not worker.closed:
                    self._idle[worker] = time.monotonic()

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.count("open"), 10)  # They have no grade yet.
            self.closed, workers = True, [*self._busy, *self._idle]
            self._changed.notify_all()
        for worker in workers:
            worker.close()

    def _dispatch(self) -> None:
        with self._changed:
            while not self.closed:
                with suppress(GraderError):  # The disk may be full.
                    for task, turn in self._next():
                        self._running.add(task)
                        threading.Thread(target=self._run, args=[task, turn], daemon=True).start()
                self._retire_the_idle()
                self._changed.wait(1)

    def _next(self) -> Iterator[tuple[Task, int]]:
        """Hidden grading begins only while no student waits for the public checks."""
        sql = f"""SELECT desk, subject, turn FROM tasks WHERE kind = ? AND slow = ? AND due <= ?
            AND desk IN ({", ".join("?" * len(self.desks))}) ORDER BY due LIMIT ?"""
        is_rush = self.count("open", "check") or self._checked[0] > time.monotonic() - RUSH_SECONDS
        for kind in get_args(Kind):
            most = self.jobs if kind in FOR_A_STUDENT else 1
            for slow in () if kind == "grade" and is_rush else (False, True):
                values = [kind, slow, time.time(), *self.desks, 2 * most]
                for desk, subject, turn in self._db.run(sql, values):
                    task = Task(desk, kind, subject, slow)
                    alike = [one for one in self._running if (one.kind, one.slow) == (kind, slow)]
                    if task not in alike and len(alike) < most:
                        yield task, turn

    def _run(self, task: Task, turn: int) -> None:
        done, why = False, ""
        try:
            done = self.desks[task.desk](task)
        except Exception as error:  # Nobody is above this thread to tell, so pages show it.
            why = str(error) if isinstance(error, GraderError) else repr(error)
        with self._changed:
            try:
                if not self.closed:
                    self._settle(task, turn, done, why)
            except GraderError:  # The disk is full, so the task stays as it was.
                self._changed.wait_for(lambda: self.closed, RETRY)
            self._running.remove(task)
            if task.kind == "check" and task.subject:
                self._checked.append(time.monotonic())
            self._changed.notify_all()

    def _settle(self, task: Task, turn: int, done: bool, why: str) -> None:
        """It changes nothing if the task was asked for again while it ran."""
        where = "WHERE (desk, kind, subject, turn) = (?1, ?2, ?3, ?4)"
        values = [task.desk, task.kind, task.subject, turn]
        if done:
            self._db.run(f"DELETE FROM tasks {where}", values)
        elif not why:
            self._db.run(f"UPDATE tasks SET slow = 1, due = ?5 {where}", [*values, time.time()])
        else:
            is_news = why != self.status(task.desk, task.kind).error
            pause = RETRY if task.kind in FOR_A_STUDENT else NEVER
            sql = "UPDATE tasks SET error = ?5, pause = 2 * pause + ?6, due = ?7 + pause + ?6"
            self._db.run(f"{sql} {where}", [*values, why, pause, time.time()])
            if is_news and why == self.status(task.desk, task.kind).error:
                logging.error(why)

    def _retire_the_idle(self) -> None:
        """The last two that a student waited for stay, so that the next upload finds them warm."""
        urgent = {bool(worker.course): worker for worker in self._idle if not worker.niceness}
        spare = [worker for worker in self._idle if worker not in urgent.values()]
        for place, worker in enumerate(reversed(spare)):
            if place >= 3 * self.jobs or time.monotonic() > self._idle[worker] + IDLE_SECONDS:
                self._retire(worker)

    def _retire(self, worker: Worker) -> None:
        self._idle.pop(worker, None)
        worker.closed = True
        threading.Thread(target=worker.close).start()
