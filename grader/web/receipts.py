"""All that a student may know of their attempts before the release, and nothing else."""

from zoneinfo import ZoneInfo

from msgspec import structs

from grader.gradebook import Gradebook, uploads
from grader.gradebook.attempts import Attempt
from grader.gradebook.grades import Marks
from grader.gradebook.late import lateness
from grader.gradebook.questions import Work
from grader.gradebook.uploads import Upload
from grader.model.receipt import PAST_CUTOFF, Receipt
from grader.model.records import ProblemResult, Submission, own_answers
from grader.reports.templating import points
from grader.submissions import notes_for_student

UNCHANGED = "This upload changes nothing: its files came before, or are no part of this assignment."
NO_LATER = " Your work is no later for it."


def told_of(book: Gradebook, student: str) -> list[Attempt]:
    """The attempts that a student is shown, oldest first."""
    return [one for one in book.attempts(student) if not one.replaced]


def all_of(book: Gradebook, student: str) -> list[Receipt]:
    """Newest first."""
    attempts = told_of(book, student)
    found = [receipt(book, student, attempts, place) for place in range(len(attempts))]
    for upload in uploads.unopened(book, student):
        later = (n for n, one in enumerate(found) if one.number > upload.number)
        found.insert(next(later, len(found)), early_receipt(book, student, upload))
    return found[::-1]


def numbered(book: Gradebook, student: str, number: int, by: str = "") -> Receipt | None:
    """Two who handed in before the course had groups may have one number, so `by` says whose."""
    if upload := upload_numbered(book, student, number, by):
        return of_upload(book, student, upload)
    attempts = told_of(book, student)
    places = [place for place, one in enumerate(attempts) if one.number == number]
    return receipt(book, student, attempts, places[0]) if places else None


def upload_numbered(book: Gradebook, student: str, number: int, by: str = "") -> Upload | None:
    found = [one for one in uploads.of_team(book, student) if one.number == number != 0]
    return min(found, key=lambda one: one.sender != (by or student), default=None)


def of_upload(book: Gradebook, student: str, upload: Upload) -> Receipt:
    if not upload.attempt:
        return early_receipt(book, student, upload)
    attempts = told_of(book, student)
    return receipt(book, student, attempts, [one.id for one in attempts].index(upload.attempt))


def early_receipt(book: Gradebook, student: str, upload: Upload) -> Receipt:
    """For an upload that is no attempt: it is not opened yet, or was refused after all."""
    stamp = _stamp(book, student, Submission(student=student, submitted_at=upload.at), upload)
    return structs.replace(
        stamp,
        number=upload.number,
        opened=False,
        waiting=not upload.refusal,
        refused=upload.refusal,
        unreadable=upload.refusal,
    )


def _stamp(book: Gradebook, student: str, work: Submission, upload: Upload | None) -> Receipt:
    """What is known before the upload is read."""
    course, by = book.course, upload.sender if upload and upload.sender != student else ""
    late = lateness(course.late, work, Marks(book.log.marks(student)).extension, None)
    when = work.submitted_at and work.submitted_at.astimezone(ZoneInfo(course.late.timezone))
    days = f"{late.days} day{'s' * (late.days > 1)} late" if late.days else ""
    return Receipt(
        number=0,
        by=by,
        time=f"{when.day} {when:%b %Y, %H:%M:%S %Z}" if when else "",
        late=PAST_CUTOFF if late.past_cutoff else days,
        file=upload.file if upload else "",
        sha256=upload.sha256 if upload else "",
        sender=book.summaries.name(by) if by else "",
        titles={name: problem.title for name, problem in course.problems.items()},
        public={},
    )


def receipt(book: Gradebook, student: str, attempts: list[Attempt], place: int) -> Receipt:
    """For one of the attempts that the student is `told_of`."""
    attempt, before = attempts[place], attempts[place - 1] if place else None
    course, work, upload = book.course, attempt.work.about, uploads.upload(book, attempt.id)
    stamp = _stamp(book, student, work, upload)
    written = [name for name, problem in course.problems.items() if problem.asks_for_answer]
    public = uploads.public(book, uploads.chain(book, student, attempt.id))
    scored = place < course.serve.scored_attempts
    verdict = book.store.verdict(attempt.work) if scored else None
    score = "no score yet" if verdict else ""
    if verdict and verdict.result.status == "graded":
        problems = verdict.result.problems.values()
        earned, most = sum(one.score for one in problems), sum(one.max for one in problems)
        score = f"{points(earned)} of {points(most)}"
        if book.holds(Work(attempt.work.code, verdict.result.problems)):
            score += " (not final)"
    notes = notes_for_student(work, course)
    if before and before.work.substance == attempt.work.substance:
        notes = (UNCHANGED + NO_LATER * bool(stamp.late), *notes)
    return structs.replace(
        stamp,
        number=attempt.number,
        notes=notes,
        unreadable=work.unreadable,
        answered=tuple(name for name in written if own_answers(name, work.files)),
        unanswered=tuple(name for name in written if not own_answers(name, work.files)),
        public={
            name: _without_our_faults(public[name]) for name in course.coding if name in public
        },
        waiting=bool(upload and upload.waiting),
        scored=scored,
        score=score,
    )


def _without_our_faults(result: ProblemResult) -> ProblemResult:
    """The traceback of a broken check is about the server's files."""
    checks = (structs.replace(c, detail="") if c.outcome == "error" else c for c in result.public)
    return structs.replace(result, public=tuple(checks))
