"""A student's attempts: how a download joins those that are stored, and which of them counts."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from grader.model.hashing import fingerprint
from grader.model.records import LmsStatus, Record, Result, Submission


class Listing(Record, frozen=True, kw_only=True):
    """A Submission without the content of its files, so that it is quick to read."""

    about: Submission  # Each of its files is empty.
    digests: dict[str, str]  # The hash of each file.

    @property
    def code(self) -> str:
        """Equal for two pieces of work that the checks cannot tell apart."""
        about = self.about
        files = sorted((path, self.digests[path]) for path in about.code)
        return fingerprint([files, bool(about.notebook), about.unreadable])


def listing(submission: Submission) -> Listing:
    digests = {path: fingerprint(content) for path, content in sorted(submission.files.items())}
    about = structs.replace(submission, files=dict.fromkeys(digests, b""))
    return Listing(about=about, digests=digests)


class Attempt(Record, frozen=True, kw_only=True):
    id: str  # It never changes, and the members of a group share it.
    upload: Listing  # What was handed in, read by itself.
    work: Listing  # With the files that earlier uploads add, and staff's choices of files.
    mended: bool = False  # Staff gave these files in a plain folder, in place of an LMS's.
    repeated: bool = False  # A download with no times brought it again, after a newer attempt.


class Verdict(NamedTuple):
    """The stored result of one piece of work."""

    result: Result  # Its plots have no points: `Gradebook.result` fills them in.
    checks: str  # The edition of the checks that gave it.
    version: str  # Changes with what a page can show of it.


class Entry(NamedTuple):
    """All that a grade needs of one student, besides the marks."""

    page: str
    attempts: list[Attempt]  # Oldest first. A missing student has none.
    counted: int  # The place in `attempts` of the one that counts.
    submission: Submission  # Its work. Each file is empty: `Gradebook.submission` fills them in.
    digests: dict[str, str]
    verdict: Verdict | None  # None until that work is graded.

    @property
    def result(self) -> Result:
        if self.verdict:
            return self.verdict.result
        return Result(student=self.submission.student, status="needs-attention")

    @property
    def mixed(self) -> bool:
        """Whether the student handed in both alone and with a group, or with two groups."""
        return len({attempt.upload.about.group_id for attempt in self.attempts}) > 1


def counting(
    attempts: Sequence[Attempt],
    chosen: str,
    in_time: Callable[[int], bool],
    worth: Callable[[int], float] | None,
) -> int:
    """The place of the attempt that counts.

    It is the one that staff chose. Otherwise it is the latest before the cut-off or, if the policy
    gives each attempt a `worth`, the best of those. If all came too late, all are candidates.
    """
    ids = [attempt.id for attempt in attempts]
    if chosen in ids:
        return ids.index(chosen)
    if len(attempts) == 1:
        return 0
    places = range(len(attempts))
    candidates = list(filter(in_time, places)) or list(places)
    return max(candidates, key=lambda place: (worth(place) if worth else 0, place))


def original(attempts: Sequence[Attempt], place: int) -> str:
    """The id of the student's own upload, even where staff have mended it."""
    return next((a.id for a in reversed(attempts[: place + 1]) if not a.mended), "")


def merged(stored: Sequence[Attempt], arrivals: Sequence[Listing], counted: int) -> list[Attempt]:
    """`stored`, with one download's attempts among them. None is dropped or doubled."""
    attempts = list(stored)
    unclaimed = {attempt.id for attempt in stored}
    for new in arrivals:
        if stored and _mends(new.about, stored[counted].upload.about):
            _mend(attempts, counted, new)
            continue
        known = [a for a in reversed(attempts) if a.id in unclaimed and not a.mended]
        old = next((a for a in known if _same_upload(a.upload.about, new.about)), None)
        old = old or next((a for a in known if _read_again(a, new, attempts)), None)
        if old:
            unclaimed.remove(old.id)
            _update(attempts, attempts.index(old), new)
        else:
            later = (n for n, a in enumerate(attempts) if _before(new.about, a.upload.about))
            attempts.insert(next(later, len(attempts)), _attempt(new, attempts))
    return attempts


def _attempt(upload: Listing, others: Sequence[Attempt], mended: bool = False) -> Attempt:
    about, taken = upload.about, {attempt.id for attempt in others}
    name = fingerprint([upload.digests, about.submitted_at, about.order])
    while name in taken:
        name = fingerprint(name)
    return Attempt(id=name, upload=upload, work=upload, mended=mended)


def _placed(upload: Submission) -> bool:
    """Whether it has a known place in time."""
    return bool(upload.submitted_at or upload.order)


def _before(one: Submission, other: Submission) -> bool:
    if one.order and other.order:
        return one.order < other.order
    return bool(one.submitted_at and other.submitted_at and one.submitted_at < other.submitted_at)


def _same_upload(old: Submission, new: Submission) -> bool:
    if old.order and new.order:
        return old.order == new.order
    if not (old.submitted_at and new.submitted_at):
        return False
    # The clock alone is enough, since the course's time zone may have been corrected.
    clocks = {time.replace(tzinfo=None) for time in (old.submitted_at, new.submitted_at)}
    return old.submitted_at == new.submitted_at or len(clocks) == 1


def _read_again(old: Attempt, new: Listing, attempts: Sequence[Attempt]) -> bool:
    """Whether the same files are the same upload, though the times do not say so."""
    before, now = old.upload.about, new.about
    if not _same_files(old, new):
        return False
    if _placed(now):  # Its time may have been unknown, or wrong. A later one is a new upload.
        return not _before(before, now) and (old is attempts[-1] or _placed(before))
    # A plain folder that goes back to earlier files means it. An LMS's may just be old.
    return bool(now.lms) or old is attempts[-1]


def _update(attempts: list[Attempt], place: int, new: Listing) -> None:
    """What a download leaves unsaid, such as the roster's time and name, stays as it was."""
    old = attempts[place].upload.about
    unsaid = ("name", "submitted_at", "order", "lms", "lms_status", "group", "group_id")
    kept = {name: getattr(old, name) for name in unsaid if not getattr(new.about, name)}
    upload = structs.replace(new, about=structs.replace(new.about, **kept))
    newest = all(attempt.mended for attempt in attempts[place + 1 :])
    if newest:
        attempts[:] = [structs.replace(attempt, repeated=False) for attempt in attempts]
    repeated = not newest and not _placed(new.about)
    attempts[place] = structs.replace(attempts[place], upload=upload, repeated=repeated)


def _mends(new: Submission, old: Submission) -> bool:
    """Files from a plain folder, for a student whose work came with a time or from an LMS."""
    return not (_placed(new) or new.lms) and bool(_placed(old) or old.lms or old.marked_late)


def _mend(attempts: list[Attempt], place: int, new: Listing) -> None:
    while place + 1 < len(attempts) and attempts[place + 1].mended:
        place += 1
    old = attempts[place]
    if not _same_files(old, new):
        upload = structs.replace(new, about=with_receipt(new.about, old.upload.about))
        attempts.insert(place + 1, _attempt(upload, attempts, mended=True))


def _same_files(attempt: Attempt, new: Listing) -> bool:
    return any(
        (old.digests, old.about.unreadable) == (new.digests, new.about.unreadable)
        for old in (attempt.upload, attempt.work)
    )


def with_receipt(work: Submission, upload: Submission) -> Submission:
    """`work`, as if it had been handed in when, how and by whom `upload` was."""
    receipt = ("name", "submitted_at", "marked_late", "order", "commit", "lms", "lms_status")
    fields = {name: getattr(upload, name) for name in (*receipt, "group", "group_id")}
    return structs.replace(work, **fields)


def receipts(attempts: Sequence[Attempt]) -> list[Submission]:
    """Each upload, with the newest word on what belongs to the student and not to one attempt."""
    uploads = [attempt.upload.about for attempt in attempts if not attempt.mended]
    newest: Mapping[str, object] = {
        name: value for one in uploads for name in ("name", "lms") if (value := getattr(one, name))
    }
    latest = next((one.lms_status for one in reversed(uploads) if one.lms_status), None)
    found: list[Submission] = []
    for attempt in attempts:
        upload = found[-1] if attempt.mended else attempt.upload.about
        status = latest and structs.replace(
            upload.lms_status or LmsStatus(),
            due=latest.due,
            extension=latest.extension,
            reopened=latest.reopened,
            locked=latest.locked,
        )
        found.append(structs.replace(upload, lms_status=status, **newest))
    return found
