"""One run of `grader grade`: from submissions to the gradebook and the reports."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import structs

from grader.gradebook import Gradebook
from grader.grading.pool import Pool
from grader.lms import read_class
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Record, Result, Submission
from grader.reports import write_reports, write_students
from grader.reports.overview import remove_leftovers
from grader.sandbox import Isolation

CACHE = ".cache"


class Score(Record, frozen=True, kw_only=True):
    score: float | None


class Line(Score, frozen=True, kw_only=True):
    """As much of a line of `results.jsonl` as a summary needs."""

    student: str
    max: float
    reason: str = ""
    pending: tuple[str, ...]
    problems: dict[str, Score]


class Summary(Record, frozen=True, kw_only=True):
    before: dict[str, Line]  # As last reported, so a killed run loses no move.
    after: dict[str, Line]
    unchanged: int  # Students for whom nothing ran.
    notices: list[str]

    @property
    def moves(self) -> list[tuple[Line, Line]]:
        pairs = ((self.before.get(student), new) for student, new in self.after.items())
        return [
            (old, new)
            for old, new in pairs
            if old and (old.score, old.problems) != (new.score, new.problems)
        ]


def grade_class(
    course: Course,
    out: Path,
    source: Path | None = None,
    *,
    roster: Path | None = None,
    demo: list[Submission] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    isolation: Isolation = "sandbox",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Grades `source`, or the `demo` class, and regrades everyone else in the gradebook."""
    if source and out.resolve().is_relative_to(source.resolve()):
        raise GraderError(
            f"The reports would be among the submissions. Put --out outside {source}."
        )
    # Read before anything is changed. The cut-offs are asked for later, as the work is read.
    download = None
    if source:
        download = read_class(source, course, roster, lambda s: book.cutoff(s), out / CACHE)
    arrivals = download or demo or []
    if not arrivals:
        Gradebook(out, course).close()  # Says that there is none, before any folder is made.
    with _only_run(out), Gradebook(out, course, bool(arrivals), demo=bool(demo)) as book:
        remove_leftovers(book)
        before = _reported(out)
        total = max(len(arrivals), book.count())
        queue = _Queue(book)
        unchanged, warnings = 0, dict[str, str]()
        progress(0, total)
        with _pool(course, out, jobs, scheduler, isolation) as pool:
            book.set_outline(pool.outline(total))
            book.set_unfinished(True)
            for done, (submission, result) in enumerate(pool.grade(queue.work(arrivals)), 1):
                unchanged += result is queue.previous.pop(submission.student, None)
                warnings |= _broken_public_checks(result)
                if book.store(submission, result):
                    write_students(book, [submission.student])
                progress(done, max(total, len(queue.seen)))
        if download is not None:
            book.set_download(download.lms, [*download.notices, *queue.notices])
        book.set_unfinished(False)
        write_reports(book)
        book.tidy()
        notices = [*warnings.values(), *book.notices]
        return Summary(before=before, after=_reported(out), unchanged=unchanged, notices=notices)


def _pool(
    course: Course, out: Path, jobs: int | None, scheduler: str | None, isolation: Isolation
) -> Pool:
    if scheduler is None:
        return Pool(course, jobs, isolation, out / CACHE)
    from grader.grading.cluster import ClusterPool

    return ClusterPool(course, scheduler, isolation)


class _Queue:
    """The work of a run, read as the pool asks for it."""

    def __init__(self, book: Gradebook) -> None:
        self.book = book
        self.previous: dict[str, Result] = {}  # Of those being graded now.
        self.seen: set[str] = set()
        self.notices: list[str] = []

    def work(self, arrivals: Iterable[Submission]) -> Iterator[tuple[Submission, Result | None]]:
        for submission in arrivals:
            yield self._job(self._attempt_that_counts(submission))
        absent = [student for student in self.book.students() if student not in self.seen]
        if absent:
            self.notices.append(f"Kept from an earlier download: {some_of(absent)}.")
        for student in absent:
            yield self._job(self.book.submission(student))

    def _job(self, submission: Submission) -> tuple[Submission, Result | None]:
        student = submission.student
        self.seen.add(student)
        if student in self.book:
            self.previous[student] = self.book.result(student)
        return submission, self.previous.get(student)

    def _attempt_that_counts(self, new: Submission) -> Submission:
        """The latest before the cut-off, even if it came in another download."""
        if new.student not in self.book:
            return new
        old, cutoff = self.book.submission(new.student), self.book.cutoff(new.student)
        if not new.submitted_at and new.files == old.files:  # The time may be from a roster.
            return structs.replace(new, name=new.name or old.name, submitted_at=old.submitted_at)
        if not (old.submitted_at and new.submitted_at):
            return new
        if old.submitted_at.replace(tzinfo=None) == new.submitted_at.replace(tzinfo=None):
            return new  # The same attempt, even if the course's time zone has been corrected.
        old_counts, new_counts = (
            cutoff is None or moment <= cutoff for moment in (old.submitted_at, new.submitted_at)
        )
        if old_counts and (not new_counts or old.submitted_at > new.submitted_at):
            why = "is older" if new_counts else "is past the cut-off"
            self.notices.append(f"{new.student}: this attempt {why}, so the stored one counts.")
            return old
        return new


def _broken_public_checks(result: Result) -> dict[str, str]:
    """They change no score, but students' pages go without their detail and plots."""
    return {
        name: f"A public check of {name} is broken: {check.detail}"
        for name, problem in result.problems.items()
        for check in problem.public
        if check.outcome == "error"
    }


def some_of(students: list[str], limit: int = 5) -> str:
    more = f" and {len(students) - limit} more" if len(students) > limit else ""
    return ", ".join(students[:limit]) + more


@contextmanager
def _only_run(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".grade.lock").acquire(timeout=1)
    except Timeout:
        raise GraderError(f"Another run is grading into {out}. Wait for it to end.") from None
    with held:
        yield


def _reported(out: Path) -> dict[str, Line]:
    try:
        with (out / "results.jsonl").open("rb") as file:
            return {line.student: line for line in map(msgspec.json.Decoder(Line).decode, file)}
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
