"""The late policy, applied to one submission."""

import re
from datetime import datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from grader.gradebook.marks import Value
from grader.model.course import LatePolicy
from grader.model.errors import GraderError
from grader.model.records import LmsStatus, Record, Submission


class Lateness(Record, frozen=True, kw_only=True):
    """Times are in the course's zone."""

    submitted_at: datetime | None = None
    due: datetime | None = None  # The student's own.
    extended: bool = False
    days: int = 0  # Begun.
    covered: int = 0  # As many of them as a term's late days pay for.
    past_cutoff: bool = False
    percent: float = 0  # Of the score.
    ruling: str = ""  # The reason, if staff set the percentage.
    unknown: bool = False  # The LMS's word does not fit our arithmetic: staff must rule.


def read_moment(policy: LatePolicy, text: str) -> datetime:
    """An extension as staff type it. A date alone ends when the course's due date does."""
    # Year first only: 01/02/2027 means two different days.
    form = r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ]+(\d\d?)(:\d\d(?::\d\d)?) ?(Z|[+-]\d\d:\d\d)?)?"
    match = re.fullmatch(form, text.strip().upper())
    try:
        year, month, day, hour, rest, offset = match.groups("") if match else [""] * 6
        due = _local(policy, policy.due)
        clock = f"{hour:0>2}{rest}" if hour else due.time() if due else time(23, 59)
        iso = f"{year}-{month:0>2}-{day:0>2}T{clock}{offset.replace('Z', '+00:00')}"
        return policy.zoned(datetime.fromisoformat(iso))
    except ValueError:
        raise GraderError(f"{text!r} is not like 2027-01-22 or '2027-01-22 17:00'.") from None


def cutoff(policy: LatePolicy, extension: datetime | None) -> datetime | None:
    """The last moment that counts. An extension past the cut-off moves it."""
    if policy.cutoff is None:
        return None
    last = max(_utc(policy, moment) for moment in (policy.cutoff, extension) if moment)
    return last + timedelta(minutes=policy.grace_minutes)


def lateness(
    policy: LatePolicy,
    submission: Submission,
    extension: datetime | None,
    ruling: Value | None = None,
    late_days: int = 0,
) -> Lateness:
    """`extension` is the one that staff gave here. The latest of all the dates holds.

    The `late_days` on offer are spent only if they lower the penalty.
    """
    status = submission.lms_status or LmsStatus()
    # With no due date of ours, the LMS's may be everyone's, and so is no extension.
    own = _latest(policy, extension, status.extension, status.due if policy.due else None)
    due = _local(policy, _latest(policy, policy.due, own))
    sent = submission.submitted_at
    submitted = _local(policy, sent.replace(tzinfo=None) if sent and submission.by_clock else sent)
    days, past_cutoff, percent = _penalty(policy, own, submitted)
    extended = bool(extension or status.extension)
    if submission.marked_late and not extended:
        agreed = bool(policy.due and due and submitted and submitted > due)
    else:
        agreed = _agrees(policy, status, own, submitted)
    covered = min(days, late_days)
    if ruling or past_cutoff or _percent(policy, days - covered) == percent:
        covered = 0
    else:
        percent = _percent(policy, days - covered)
    return Lateness(
        submitted_at=submitted,
        due=due,
        extended=extended,
        days=days,
        covered=covered,
        past_cutoff=past_cutoff,
        percent=(ruling.points or 0) if ruling else percent,
        ruling=ruling.text if ruling else "",
        unknown=not (agreed or ruling or (extension and not (submitted and policy.due))),
    )


def _penalty(
    policy: LatePolicy, own_due: datetime | None, submitted: datetime | None
) -> tuple[int, bool, float]:
    """The days begun, whether the cut-off has passed, and the percentage to take off."""
    due, last = _local(policy, _latest(policy, policy.due, own_due)), cutoff(policy, own_due)
    days = _days_begun(policy, due, submitted) if policy.due and due and submitted else 0
    past = bool(last and submitted and _utc(policy, submitted) > last)
    return days, past, 100 if past else _percent(policy, days)


def _percent(policy: LatePolicy, days: int) -> float:
    return min(days * policy.percent_per_day, policy.max_percent)


def _agrees(
    policy: LatePolicy, status: LmsStatus, own_due: datetime | None, submitted: datetime | None
) -> bool:
    """Whether the LMS's word on lateness leads to the penalty that the time does."""
    if status.late_by is None:
        return True
    _, past_cutoff, ours = _penalty(policy, own_due, submitted)
    if past_cutoff and policy.due and status.due and submitted:
        # A worksheet in another time zone shifts its dates and times, and not our cut-off.
        shift = _utc(policy, status.due) - _utc(policy, policy.due)
        if not _penalty(policy, None, submitted - shift)[1]:
            return False
    if not status.late_by[1]:
        return not ours
    if not policy.due:  # It is late, and we have nothing but a cut-off to judge that by.
        return bool(policy.cutoff and submitted)
    start = _latest(policy, policy.due, status.due, status.extension)
    assert start
    least, most = (
        _penalty(policy, own_due, start + timedelta(seconds=seconds))[2]
        for seconds in status.late_by
    )
    return least <= ours <= most


def _latest(policy: LatePolicy, *moments: datetime | None) -> datetime | None:
    return max((_utc(policy, moment) for moment in moments if moment), default=None)


def _days_begun(policy: LatePolicy, due: datetime, submitted: datetime) -> int:
    """A day ends at the due date's time on the clock, so it may have 23 or 25 hours."""
    counted = _utc(policy, submitted) - timedelta(minutes=policy.grace_minutes)
    if counted <= _utc(policy, due):
        return 0
    days = max(1, (counted - _utc(policy, due)).days - 1)
    while counted > _utc(policy, due + timedelta(days=days)):
        days += 1
    return days


def _utc(policy: LatePolicy, moment: datetime) -> datetime:
    # Python compares two times of one zone by the clock, which repeats an hour each autumn.
    return policy.zoned(moment).astimezone(timezone.utc)


def _local(policy: LatePolicy, moment: datetime | None) -> datetime | None:
    return _utc(policy, moment).astimezone(ZoneInfo(policy.timezone)) if moment else None
