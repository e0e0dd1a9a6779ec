"""Which of a student's attempts counts."""

from collections.abc import Callable
from itertools import takewhile

from msgspec import structs

from grader.gradebook.attempts import (
    Attempt,
    Entry,
    Listing,
    Verdict,
    receipts,
    with_receipt,
)
from grader.gradebook.grades import Marks, Scheme
from grader.gradebook.late import lateness
from grader.gradebook.marks import Mark
from grader.gradebook.scoring import rank
from grader.model.course import Course, LatePolicy
from grader.model.records import Submission


def entry_of(
    scheme: Scheme,
    page: str,
    attempts: list[Attempt],
    held: list[Mark],
    verdict: Callable[[Listing], Verdict | None],
    late_days: int,
) -> tuple[Entry, Marks]:
    """With the attempt that counts, and the marks that hold for it.

    It is the one that staff chose. Otherwise it is the latest before the cut-off or, if the course
    says so, the best of those. If all came too late, all are candidates.
    """
    course, uploads, marks = scheme.course, receipts(attempts), Marks(held)
    ids = [attempt.id for attempt in attempts]

    def at(place: int) -> tuple[Entry, Marks]:
        work = attempts[place].work
        about = with_receipt(work.about, uploads[place])
        # A ruling on a later attempt's lateness says nothing of this one.
        later = ids[place + 1 :]
        own = [m for m in held if m.target.kind != "ruling" or m.basis not in later]
        own = [mark for mark in own if _reaches(mark, attempts[place], ids)]
        return Entry(page, attempts, place, about, work.digests, verdict(work)), Marks(own)

    def in_time(place: int) -> bool:
        return not lateness(course.late, uploads[place], marks.extension).past_cutoff

    places = [place for place, attempt in enumerate(attempts) if not attempt.replaced]
    place = ids.index(marks.chosen_attempt) if marks.chosen_attempt in ids else places[-1]
    resent = False
    if len(places) > 1 and marks.chosen_attempt not in ids:
        latest_first = (list(filter(in_time, places)) or places)[::-1]
        place = latest_first[0]
        if course.attempts == "best":
            place = max(latest_first, key=lambda n: rank(scheme, *at(n), late_days))
        first = _first_sent(attempts, uploads, place, marks, course.late)
        place, resent = first, first != place
    entry, marks = at(place)
    told = [one for one in attempts if not one.replaced or one is attempts[place]]
    if len(told) > 1 or attempts[place].mended:
        why = _why(course, told, told.index(attempts[place]), marks, resent)
        notes = (why, *entry.submission.notes)
        entry = entry._replace(submission=structs.replace(entry.submission, notes=notes))
    return entry, marks


def _reaches(mark: Mark, attempt: Attempt, ids: list[str]) -> bool:
    """Whether a mark that names attempts speaks for this one. `ids` are all of the student's."""
    if mark.value and mark.target.kind == "kept":
        return set(mark.value.offered) <= set(ids)
    upload, until = attempt.upload.about, mark.value and mark.value.when
    if until and upload.marked_late and not upload.submitted_at and attempt.seen:
        # With no time, it may have come after the extension ended, unless we or staff saw it first.
        return attempt.seen <= until or attempt.id in mark.basis.split()
    return True


def _first_sent(
    attempts: list[Attempt], uploads: list[Submission], place: int, marks: Marks, policy: LatePolicy
) -> int:
    """Work that was only sent again is as late as it first was, unless staff say otherwise."""
    ruled = [mark.basis for mark in marks.held if mark.target.kind == "ruling"]
    if attempts[place].id in ruled:
        return place

    def work(n: int) -> object:
        return attempts[n].work.substance, uploads[n].group_id

    def delay(n: int) -> tuple[bool, int]:
        late = lateness(policy, uploads[n], marks.extension)
        return late.unknown, late.days

    earlier = (n for n in reversed(range(place)) if not attempts[n].replaced)
    same = [
        n
        for n in takewhile(lambda n: work(n) == work(place), earlier)
        if (uploads[n].submitted_at or uploads[n].order)
        and not ((status := uploads[n].lms_status) and (status.draft or status.unknown))
    ]
    return min([place, *same], key=delay)


def _why(course: Course, attempts: list[Attempt], place: int, marks: Marks, resent: bool) -> str:
    """Which attempt counts, for the student's page."""
    attempt, why = attempts[place], ""
    if attempt.id == marks.chosen_attempt:
        why = " The staff chose it."
    elif course.attempts == "best":
        why = " It is the best."
    elif resent:
        why = " Handing it in again changed nothing."
    elif place + 1 < len(attempts):
        why = " What came later was after the cut-off."
    if attempt.mended:
        why += " The staff mended its files."
    when = lateness(course.late, attempt.upload.about, None).submitted_at
    time = f", from {when:%Y-%m-%d %H:%M %Z}" if when else ""
    among = f" of {len(attempts)}" if max(a.number for a in attempts) == len(attempts) else ""
    return f"Attempt {attempt.number}{among} counts{time}.{why}"
