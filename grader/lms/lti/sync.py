"""The one thread that calls the LMS's services, so that no page waits for them.

There is no queue of grades. Each round compares what the LMS should hold with what it has
confirmed, so a change, a failure and a restart are all mended in the same way.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from grader.lms.lti.client import Client, Column
from grader.lms.lti.connection import Connection
from grader.lms.lti.store import Context, Sent
from grader.model.errors import GraderError

ROUND = 2  # Seconds between rounds, and the longest that a round goes on sending.
REFRESH = 300  # Seconds between readings of the class list, and at most between tries.
# A task is one of these, or a column's address. With a space, it reads that column's grades. With
# a space and a person's id, it sends one.
ALL, KEYS, CLASS, COLUMNS = READINGS = "The update", "The keys", "The class list", "The columns"


class Failure(NamedTuple):
    why: str
    tries: int
    next_try: float


class Sync:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.store, self.host = connection, connection.store, connection.host
        self.columns: list[Column] = []
        self.wanted: dict[str, dict[str, float | None]] = {}  # By column and person.
        self.held: dict[str, dict[str, float]] = {}  # As the LMS last said, by column and person.
        self.failures: dict[str, Failure] = {}  # By task.
        self._due: dict[str, float] = {}  # When each task that succeeded is next to be done.
        self._grades: dict[str, tuple[object, dict[str, float]]] = {}  # Each with its state.
        self._wake, self._afresh = threading.Event(), False
        self._has_newcomer = False

    def run(self) -> None:
        while True:
            self._wake.clear()
            if self._afresh:
                self._afresh, self._due, self._grades = False, {}, {}
                self.failures = {
                    key: one._replace(next_try=0) for key, one in self.failures.items()
                }
            client, course = self.connection.client, self.store.course
            if client and course:
                self._try(ALL, partial(self._round, client, course), 0)
            else:
                self.columns, self.held, self.failures = [], {}, {}
            self._wake.wait(ROUND)

    def afresh(self) -> None:
        """Reads everything again at once, and tries what has failed."""
        self._afresh = True
        self._wake.set()

    def read_class_soon(self) -> None:
        self._has_newcomer = True
        self._wake.set()

    def link(self, url: str, assignment: str) -> None:
        """A launch has said that this grade column is that assignment's."""
        with self.store.lock:
            if self.store.assignments.get(url) != assignment:
                self.store.assignments.put({url: assignment})
                self.afresh()

    def assignment_of(self, column: Column) -> str:
        """A launch has the last word, because a teacher can copy and change an activity."""
        key = self.store.assignments.get(column.url) or column.resource_id or ""
        return "" if self.host.points(key) is None else key

    def _wanted(self, column: Column) -> dict[str, float | None]:
        """What the LMS should hold for each of its students, in the column's points."""
        key = self.assignment_of(column)
        state, points = self.host.state(key), self.host.points(key)
        if not points or column.score_maximum <= 0:
            raise GraderError("The assignment has no points, here or in the LMS.")
        if key not in self._grades or self._grades[key][0] != state:
            self._grades[key] = state, {} if state is None else self.host.grades(key)
        scale = column.score_maximum / points
        grades = {
            one: round(max(score, 0) * scale, 5) for one, score in self._grades[key][1].items()
        }
        roster = self.host.roster()  # The grades of one who was taken off it stay as they are.
        return {
            user: grades.get(one.student)
            for user, one in self.store.members.all().items()
            if one.role == "student" and (not one.student or one.student in roster)
        }

    def is_behind(self, column: Column, user: str, score: float | None) -> bool:
        """A grade that was never sent is never cleared, since a teacher may have entered it."""
        sent = self.store.sent.get(f"{column.url} {user}") or Sent(None, True)
        return sent != Sent(score, True)

    def is_unread(self, column: Column) -> bool:
        """Whether `held` is older than the last grade that was sent."""
        return f"{column.url} " not in self._due

    def troubled(self) -> set[str]:
        """The people whose grade could not be sent."""
        tasks = [task.partition(" ") for task in self.failures.copy() if task not in READINGS]
        return {user for _, _, user in tasks if user}

    def faults(self) -> list[tuple[str, str]]:
        """What else has failed, and why."""
        names = {task: task for task in READINGS}
        for column in self.columns:
            names[column.url] = f"The grades for {column.label} are not sent"
            names[f"{column.url} "] = f"The LMS's grades for {column.label} cannot be read"
        return [
            (names[task], one.why) for task, one in self.failures.copy().items() if task in names
        ]

    def _round(self, client: Client, course: Context) -> None:
        self._try(KEYS, client.fetch_keys, REFRESH)
        if self._has_newcomer:
            self._has_newcomer = False
            self._due.pop(CLASS, None)
        self._try(CLASS, partial(self._read_class, client, course), REFRESH)
        self._try(COLUMNS, partial(self._read_columns, client, course), REFRESH)
        columns = {column.url: column for column in self.columns if self.assignment_of(column)}
        for url, column in columns.items():
            self._try(url, partial(self._update, client, column), 0)
        for task in self.failures.keys() - READINGS:
            if task.partition(" ")[0] not in columns:
                del self.failures[task]

    def _read_class(self, client: Client, course: Context) -> None:
        people = client.members(course.members_url)
        with self.store.lock:
            if self.store.course == course:  # The lead may have disconnected it meanwhile.
                self.connection.take_list(people)

    def _read_columns(self, client: Client, course: Context) -> None:
        self.columns = client.columns(course.columns_url)

    def _update(self, client: Client, column: Column) -> None:
        wanted = self.wanted[column.url] = self._wanted(column)
        deadline = time.monotonic() + ROUND
        behind = {f"{column.url} {u}": u for u in wanted if self.is_behind(column, u, wanted[u])}
        for task in [task for task in self.failures if task.startswith(f"{column.url} ")]:
            if task not in behind and task != f"{column.url} ":
                del self.failures[task]
        # A failure ends the round, to spare an LMS that is down. So new grades go first.
        for task in sorted(behind, key=lambda task: task in self.failures):
            send = partial(self._send, client, column, behind[task], wanted[behind[task]])
            if not self._try(task, send, 0):
                break
            if time.monotonic() > deadline:  # The grades may have changed by now.
                self._wake.set()
                return
        self._try(f"{column.url} ", partial(self._read_results, client, column), 12 * REFRESH)

    def _send(self, client: Client, column: Column, user: str, score: float | None) -> None:
        self.store.sent.put({f"{column.url} {user}": Sent(score, confirmed=False)})
        client.send(column, user, score)
        self.store.sent.put({f"{column.url} {user}": Sent(score, confirmed=True)})
        self._due.pop(f"{column.url} ", None)

    def _read_results(self, client: Client, column: Column) -> None:
        self.held[column.url] = client.results(column)

    def _try(self, task: str, work: Callable[[], None], every: float) -> bool:
        """Does the work if it is due, and says whether no new failure came of it."""
        failure = self.failures.get(task)
        if time.monotonic() < (failure.next_try if failure else self._due.get(task, 0)):
            return True
        try:
            work()
        except Exception as error:  # This thread must outlive any fault.
            if not isinstance(error, GraderError | OSError):
                logging.exception("%s failed.", task)
            tries = failure.tries + 1 if failure else 1
            pause = min(2 ** min(tries, 10), REFRESH)
            self.failures[task] = Failure(str(error), tries, time.monotonic() + pause)
            return False
        self.failures.pop(task, None)
        self._due[task] = time.monotonic() + every
        return True
