"""The one rule for whether a grade is settled and current, and so may leave for the LMS."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec import structs

from grader.gradebook.attempts import Entry
from grader.gradebook.grades import Grade, Marks, Scheme
from grader.gradebook.late import lateness
from grader.gradebook.marks import OWN
from grader.model.course import LatePolicy
from grader.model.records import LmsStatus
from grader.submissions import Doubt, doubts

HELD = "a question awaits an answer"
_WHOLE = {"ruling": "lateness", "attempt": "choice of attempt", "withdrawn": "withdrawal"}


def with_objections(grade: Grade, entry: Entry, marks: Marks, scheme: Scheme) -> Grade:
    """`grade`, with its files in doubt and each reason that it is not settled."""
    grade = structs.replace(grade, doubts=tuple(_doubts(grade, entry, marks, scheme)))
    reasons = [*_of_work(grade, entry, scheme), *_of_lateness(grade, entry, scheme)]
    if not (grade.override or marks.chosen_attempt):
        reasons += _of_attempts(entry)
    if entry.mixed and not (grade.override or marks.get("attempt", "", OWN)):
        reasons.append("handed in as part of more than one group, or alone too: choose an attempt")
    return structs.replace(grade, unsettled=tuple(why.removesuffix(".") for why in reasons))


def _doubts(grade: Grade, entry: Entry, marks: Marks, scheme: Scheme) -> list[Doubt]:
    """Staff who set a score have looked at the work."""
    if grade.override or not entry.submission.passed_over:
        return []
    course = scheme.course
    if _is_late_by_unused_files(grade, entry, marks, course.late):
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


def _is_late_by_unused_files(grade: Grade, entry: Entry, marks: Marks, policy: LatePolicy) -> bool:
    """They then cost points even where the work has full marks. Once ignored, they cost none."""
    late = grade.late
    if not (late.percent or late.covered) or late.ruling or marks.chosen_attempt:
        return False
    used = entry.attempts[entry.counted].work.used
    earlier = (one for one in reversed(entry.attempts[: entry.counted]) if not one.replaced)
    return any(
        lateness(policy, one.upload.about, marks.extension).days < late.days
        for one in takewhile(lambda one: one.work.used == used, earlier)
    )


def _of_work(grade: Grade, entry: Entry, scheme: Scheme) -> Iterator[str]:
    if grade.score is None:
        yield f"needs attention: {grade.reason}"
    if entry.verdict and entry.verdict.checks != scheme.checks:
        yield "graded with older checks: regrade the class"
    if grade.pending:
        yield f"answers await a marker ({', '.join(grade.pending)})"
    if held := dict.fromkeys(name for names in grade.questions.values() for name in names):
        yield f"{HELD} ({', '.join(held)})"
    if marked := dict.fromkeys(
        target.problem or _WHOLE.get(target.kind, "total") for target in grade.stale
    ):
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
