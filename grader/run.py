"""One run of `grader grade`: from submissions to the gradebook and the reports."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from grader.gradebook import Gradebook, receiving, teams
from grader.gradebook.edition import edition
from grader.gradebook.moves import close_moves
from grader.grading.pool import Pool
from grader.lms import read_class
from grader.model.course import Course, upgrade_steps
from grader.model.errors import GraderError
from grader.model.records import Result, Submission
from grader.model.text import some_of
from grader.reports import write_reports, write_students
from grader.reports.overview import remove_leftovers
from grader.reports.summary import Summary, reported
from grader.sandbox import Isolation, available

CACHE = ".cache"


def grade_class(
    course: Course,
    out: Path,
    source: Path | None = None,
    *,
    roster: Path | None = None,
    demo: list[Submission] | None = None,
    students: list[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    isolation: Isolation = "sandbox",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Grades `source`, or the `demo` class, and regrades everyone else, or only `students`."""
    if source and out.resolve().is_relative_to(source.resolve()):
        raise GraderError(
            f"The reports would be among the submissions. Put --out outside {source}."
        )
    started = time.monotonic()
    # Its names are read before anything is changed.
    download = read_class(source, course, roster, cache=out / CACHE) if source else None
    arrivals = download.attempts() if download else [(one,) for one in demo or ()]
    expected = len(download or demo or ())
    if not expected:  # Says that there is no gradebook, before any folder is made.
        Gradebook(out, course, refresh=False).close()
    with (
        _only_run(out, wait=students is not None),
        Gradebook(out, course, bool(expected), bool(demo), refresh=False) as book,
    ):
        remove_leftovers(book)
        book.refresh(unknown_only=True)  # Moves are measured from the summaries.
        before = set(reported(out))
        total = max(expected, book.summaries.count()) if students is None else len(students)
        queue, warnings = _Queue(book, edition(course)), dict[str, str]()
        progress(0, total)
        with _pool(book, jobs, scheduler, isolation) as pool:
            book.set_outline(pool.outline(total))
            if students is None:
                book.set_unfinished(True)
            if download:
                receiving.regroup(book, download.groups)
                if download.enrolled:
                    teams.follow_roster(book, download.enrolled)
            for work, result in pool.grade(queue.work(arrivals, source, students)):
                warnings |= _broken_public_checks(result)
                if queue.store(work, result):
                    progress(queue.done, max(total, len(queue.seen)))
        if download:
            book.set_download(download.lms, [*download.notices, *queue.notices])
            if roster:  # It may know by name alone someone whom an earlier download held.
                kept = {grade.name for grade in book.grades(queue.kept)} - {""}
                receiving.set_missing(
                    book, {s: n for s, n in download.missing.items() if n not in kept}
                )
        if students is None:
            book.set_unfinished(False)
        book.reload_rubrics()
        book.refresh()
        write_reports(book)
        book.store.tidy()
        notices = [*warnings.values(), *book.notices, *upgrade_steps(course)]
        unchanged = queue.done - len(queue.ran)
        summary = Summary(
            before=before,
            after=reported(out),
            unchanged=unchanged,
            notices=notices,
            questions=book.questions(),
            seconds=time.monotonic() - started,
        )
        if students is not None:
            return summary
        moved = close_moves(book.db, [*summary.headlines, *warnings.values()])
        return msgspec.structs.replace(summary, moved=moved)


def isolation_for(book: Gradebook, no_sandbox: bool) -> Isolation:
    """A demo holds only the course's own code, so it runs even where there is no sandbox."""
    return "sandbox" if not no_sandbox and (not book.demo or available()) else "process"


def cache_folder(book: Gradebook) -> Path:
    """Student code cannot guess its name, and so cannot see it grow when points are lost."""
    book.db.run("INSERT OR IGNORE INTO meta VALUES ('cache', ?)", [secrets.token_hex(12)])
    folder = book.out / CACHE / str(book.db.meta("cache"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _pool(book: Gradebook, jobs: int | None, scheduler: str | None, isolation: Isolation) -> Pool:
    if scheduler is None:
        return Pool(book.course, jobs, isolation, cache_folder(book))
    from grader.grading.cluster import ClusterPool

    return ClusterPool(book.course, scheduler, isolation)


class _Queue:
    """The work of a run, read as the pool asks for it."""

    def __init__(self, book: Gradebook, checks: str) -> None:
        self.book, self.checks = book, checks
        self.seen: set[str] = set()
        self.kept: list[str] = []  # Those who are not among the arrivals.
        self.ran: set[str] = set()  # Those for whom the last results did not all hold.
        self.done = 0
        self._previous: dict[str, list[Result | None]] = {}  # Of those being graded now.
        self._left: Counter[str] = Counter()
        self._changed: set[str] = set()

    @property
    def notices(self) -> list[str]:
        withdrawn = [student for student in self.book.students("withdrawn") if student in self.seen]
        lists = {"Kept from an earlier download": self.kept, "Withdrawn, so left out": withdrawn}
        return [f"{what}: {some_of(students)}." for what, students in lists.items() if students]

    def work(
        self, arrivals: Iterable[Sequence[Submission]], source: Path | None, only: list[str] | None
    ) -> Iterator[tuple[Submission, Result | None]]:
        """Every attempt is graded, so that an extension or a new policy needs no regrade."""
        for attempts in arrivals:
            for student in receiving.receive(self.book, attempts, source):
                yield from self._jobs(student)
        for student in self.book.students() if only is None else only:
            if student not in self.seen and self.book.attempts(student):
                self.kept.append(student)
                yield from self._jobs(student)

    def store(self, work: Submission, result: Result) -> bool:
        """Whether that was the last of the student's results."""
        student = work.student
        if not any(result is previous for previous in self._previous[student]):
            self.ran.add(student)
        if receiving.store_result(self.book, work, result, self.checks):
            self._changed.add(student)
        self._left[student] -= 1
        if self._left[student]:
            return False
        del self._previous[student]
        self.done = len(self.seen) - len(self._previous)
        if student in self._changed:
            write_students(self.book, [student])
        return True

    def _jobs(self, student: str) -> list[tuple[Submission, Result | None]]:
        self.seen.add(student)
        jobs = receiving.works(self.book, student)
        self._previous.setdefault(student, []).extend(previous for _, previous in jobs)
        self._left[student] += len(jobs)
        return jobs


def _broken_public_checks(result: Result) -> dict[str, str]:
    """They change no score, but students' pages go without their detail and plots."""
    return {
        name: f"A public check of {name} is broken: {check.detail}"
        for name, problem in result.problems.items()
        for check in problem.public
        if check.outcome == "error"
    }


@contextmanager
def _only_run(out: Path, wait: bool) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".grade.lock").acquire(timeout=-1 if wait else 1)
    except Timeout:
        raise GraderError(f"Another run is grading into {out}. Wait for it to end.") from None
    with held:
        yield
