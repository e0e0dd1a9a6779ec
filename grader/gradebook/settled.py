"""The one rule for whether a grade is settled and current, and so may leave for the LMS."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from msgspec import structs

from grader.gradebook.attempts import Attempt, Entry, Listing
from grader.gradebook.grades import Grade, Marks, Scheme
from grader.gradebook.late import lateness
from grader.gradebook.marks import OWN
from grader.model.course import LatePolicy
from grader.model.records import LmsStatus, answer_files, own_answers
from grader.submissions import Doubt, doubts

HELD = "a question awaits an answer"
UNOPENED = "an upload waits for `grader serve` to open it"
_WHOLE = {"ruling": "lateness", "attempt": "choice of attempt", "withdrawn": "withdrawal"}


def with_objections(grade: Grade, entry: Entry, marks: Marks, scheme: Scheme) -> Grade:
    """`grade`, with its files in doubt and each reason that it is not settled."""
    grade = structs.replace(grade, doubts=tuple(_doubts(grade, entry, marks, scheme)))
    reasons = [*_of_work(grade, entry, scheme), *_of_lateness(grade, entry, scheme)]
    if not (grade.override or marks.chosen_attempt):
        reasons += _of_attempts(entry)
        reasons += _of_loose_files(grade, entry, marks, scheme.course.late)
    if entry.mixed and not (grade.override or marks.get("attempt", "", OWN)):
        reasons.append("handed in both alone and with a group: choose an attempt")
    return structs.replace(grade, unsettled=tuple(why.removesuffix(".") for why in reasons))


def _doubts(grade: Grade, entry: Entry, marks: Marks, scheme: Scheme) -> list[Doubt]:
    """Staff who set a score have looked at the work."""
    if grade.override or not entry.submission.passed_over:
        return []
    course = scheme.course
    # If they alone came late, they cost points even where the work has full marks.
    if _less_late(grade, entry, marks, course.late, lambda work: work.used):
        return doubts(entry.submission, course.coding, course.problems, course)
    parts = {name: part for name, part in grade.problems.items() if not part.override}
    code = [
        name
        for name, part in parts.items()
        if name in course.coding
        and not part.code_override
        and (part.automatic is None or round(part.automatic, 6) < scheme.automatic_points(name))
    ]
    written = [
        name
        for name, part in parts.items()
        if not (part.answer == "pending" or part.written_override)
        and part.written < course.problems[name].written
    ]
    return doubts(entry.submission, code, written, course)


def _less_late(
    grade: Grade, entry: Entry, marks: Marks, policy: LatePolicy, part: Callable[[Listing], object]
) -> Attempt | None:
    """An earlier attempt that would cost less, and has the same `part` as the one that counts."""
    late = grade.late
    if not (late.percent or late.covered) or late.ruling or marks.chosen_attempt:
        return None
    counted = part(entry.attempts[entry.counted].work)
    earlier = (one for one in reversed(entry.attempts[: entry.counted]) if not one.replaced)
    for attempt in takewhile(lambda one: part(one.work) == counted, earlier):
        if lateness(policy, attempt.upload.about, marks.extension).days < late.days:
            return attempt
    return None


def _of_loose_files(grade: Grade, entry: Entry, marks: Marks, policy: LatePolicy) -> Iterator[str]:
    """A README could hold an answer. It makes the rest late only if it alone earned points."""

    def without_loose(work: Listing) -> object:
        loose = own_answers("", work.digests)
        return {path: digest for path, digest in work.used.items() if path not in loose}

    earlier = not grade.pending and _less_late(grade, entry, marks, policy, without_loose)
    if earlier and earlier.work.used != entry.attempts[entry.counted].work.used:
        earned = any(part.written for part in grade.problems.values())
        if not earned or answer_files("", earlier.work.digests):
            yield "all that came late may be no part of the work: choose the attempt that counts"


def _of_work(grade: Grade, entry: Entry, scheme: Scheme) -> Iterator[str]:
    if grade.queued:
        yield "not graded yet"
    elif grade.score is None:
        yield f"needs attention: {grade.reason}"
    if entry.verdict and entry.verdict.checks != scheme.checks:
        yield "graded with older checks: regrade the class"
    if grade.pending:
        yield f"answers await a marker ({', '.join(grade.pending)})"
    if held := dict.fromkeys(name for names in grade.questions.values() for name in names):
        yield f"{HELD} ({', '.join(held)})"
    if noted := dict.fromkeys(target.problem for target in grade.stale if target.kind == "kept"):
        yield f"a group's note is in doubt: the code or its score has changed ({', '.join(noted)})"
    others = [target for target in grade.stale if target.kind != "kept"]
    if marked := dict.fromkeys(one.problem or _WHOLE.get(one.kind, "total") for one in others):
        yield f"the work has changed since it was marked ({', '.join(marked)})"
    if again := [name for name, part in grade.problems.items() if part.second_look]:
        yield f"the rubric has changed, so answers await a second look ({', '.join(again)})"
    for override in grade.overrides:
        if override.doubt:
            yield f"the override of {override.label} is in doubt: {override.doubt}"
    for doubt in grade.doubts:
        if grade.score is not None or doubt.reason not in grade.reason:
            yield f"a file was not used: {doubt.reason}"


def _of_lateness(grade: Grade, entry: Entry, scheme: Scheme) -> Iterator[str]:
    late, policy = grade.late, scheme.course.late
    no_time = entry.submission.lms.get("no time", "").removesuffix(".")
    if any(attempt.upload.about.submitted_at for attempt in entry.attempts):
        no_time = no_time or "the attempt has no time, though another has"
    if late.unknown and not (policy.due and late.submitted_at):
        lacking = "no time" if policy.due else "no due date in the course"
        yield f"marked late with {lacking}, so staff must set the penalty or give an extension"
    elif late.unknown:
        yield "the LMS's word on lateness does not fit the time, so staff must set the penalty"
    elif no_time and (policy.due or policy.cutoff) and not (late.submitted_at or late.ruling):
        yield f"{no_time}: grade again with --roster, or rule"


def _of_attempts(entry: Entry) -> Iterator[str]:
    """What staff settle by choosing the attempt that counts."""
    status = entry.submission.lms_status or LmsStatus()
    if status.draft:
        yield "a draft that was never submitted: choose the attempt to accept it"
    if status.unknown:
        yield f"the status {status.unknown!r} may mean a draft: choose the attempt to accept it"
    if status.reopened:
        yield "reopened for another attempt, which has not come: choose an attempt to go on"
    if any(attempt.repeated for attempt in entry.attempts):
        yield "a download with no times held an earlier attempt again: choose an attempt"
