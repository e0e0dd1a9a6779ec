"""How the uploads of a download join a sender's stored attempts. None is dropped or doubled."""

from collections.abc import Callable, Sequence

from msgspec import structs

from grader.gradebook.attempts import Attempt, Listing, with_receipt
from grader.model.records import Submission

UNSAID = ("name", "submitted_at", "order", "lms", "lms_status", "group", "group_id")

Make = Callable[[Listing, Sequence[Attempt]], Attempt]  # A new attempt, beside the sender's others.


def read_anew(stored: Sequence[Attempt], arrivals: Sequence[Listing], source: str) -> list[Attempt]:
    """An upload that is read for other parts than before is still the same upload."""
    attempts = list(stored)
    for new in arrivals:
        for place, old in enumerate(attempts):
            before = old.upload.about
            if old.replaced or before.sought == new.about.sought:
                continue
            by_time = bool(new.about.lms or old.direct) and _same_time(before, new.about)
            is_same = _same_upload(old, new.about, source) or not _placed(new.about)
            if by_time or (is_same and is_within(old.upload, new)):
                about = with_receipt(new.about, before)
                attempts[place] = structs.replace(old, upload=structs.replace(new, about=about))
    return attempts


def merged(
    stored: Sequence[Attempt], arrivals: Sequence[Listing], source: str, make: Make
) -> list[Attempt]:
    """`source` is where the download lies."""
    attempts = list(stored)
    unclaimed = [one for one in reversed(stored) if not one.replaced]
    for new in arrivals:
        matches = (
            *(old for old in unclaimed if _same_upload(old, new.about, source)),
            *(old for old in unclaimed if same_files(old, new) and _may_be(old, new.about)),
        )
        if matches:
            unclaimed.remove(matches[0])
            _update(attempts, [one.id for one in attempts].index(matches[0].id), new, source, make)
        else:
            insert(attempts, make(new, attempts))
    return attempts


def insert(attempts: list[Attempt], new: Attempt) -> None:
    """In the order of time, or else last."""
    later = (n for n, old in enumerate(attempts) if _before(new.upload.about, old.upload.about))
    attempts.insert(next(later, len(attempts)), new)


def is_within(old: Listing, new: Listing) -> bool:
    """Whether `new` has each file that `old` used. A text may since be split in another way."""
    whole = {digest for path, digest in old.used.items() if not path.endswith(".md")}
    texts = {one.path for path, one in old.about.origins.items() if path.endswith(".md")}
    if any(new.digests.get(path, old.digests[path]) != old.digests[path] for path in old.used):
        return False
    return bool(whole or texts) and whole <= set(new.digests.values())


def _placed(upload: Submission) -> bool:
    """Whether it has a known place in time."""
    return bool(upload.submitted_at or upload.order)


def _before(one: Submission, other: Submission) -> bool:
    if one.order and other.order:
        return one.order < other.order
    return bool(one.submitted_at and other.submitted_at and one.submitted_at < other.submitted_at)


def _same_time(old: Submission, new: Submission) -> bool:
    if old.order and new.order:
        return old.order == new.order
    if old.commit and new.commit:
        return old.commit == new.commit
    if not (old.submitted_at and new.submitted_at):
        return False
    # The clock alone is enough, since the course's time zone may have been corrected.
    clocks = {time.replace(tzinfo=None) for time in (old.submitted_at, new.submitted_at)}
    return old.submitted_at == new.submitted_at or len(clocks) == 1


def _same_folder(old: Attempt, source: str) -> bool:
    return old.folder == source if old.folder else not (old.upload.about.lms or old.direct)


def _same_upload(old: Attempt, new: Submission, source: str) -> bool:
    """An LMS's upload is known by its time. A plain folder is itself, unless the times differ."""
    before = old.upload.about
    if new.lms or old.direct:
        return _same_time(before, new)
    one_time = _same_time(before, new) or not (_placed(before) and _placed(new))
    return one_time and _same_folder(old, source)


def same_files(attempt: Attempt, new: Listing) -> bool:
    return any(
        (old.digests, old.about.unreadable) == (new.digests, new.about.unreadable)
        for old in (attempt.upload, attempt.work)
    )


def _may_be(old: Attempt, new: Submission) -> bool:
    """Of the same files: a time may have been wrong, but an LMS's later one is a new upload."""
    return new.time_from_roster or not _before(old.upload.about, new)


def _update(attempts: list[Attempt], place: int, new: Listing, source: str, make: Make) -> None:
    """What a download leaves unsaid, such as the roster's time and name, stays as it was."""
    old = attempts[place]
    kept = {name: getattr(old.upload.about, name) for name in UNSAID}
    kept = {name: value for name, value in kept.items() if not getattr(new.about, name)}
    if "submitted_at" in kept:
        kept["by_clock"] = old.upload.about.by_clock
    upload = structs.replace(new, about=structs.replace(new.about, **kept))
    unchanged = same_files(old, new)
    newest = all(one.replaced for one in attempts[place + 1 :])
    if newest:
        attempts[:] = [structs.replace(one, repeated=False) for one in attempts]
    expected = newest or _placed(new.about) or (unchanged and old.folder == source != "")
    folder = "" if upload.about.lms else source
    if unchanged:
        attempts[place] = structs.replace(old, upload=upload, folder=folder, repeated=not expected)
    else:  # Staff can still choose what was there before.
        attempts[place] = structs.replace(old, replaced=True, repeated=False)
        attempts.insert(place + 1, structs.replace(make(upload, attempts), repeated=not expected))


def is_mend(new: Submission, old: Attempt, source: str) -> bool:
    """Files from a plain folder, for a student whose work came with a time or from an LMS."""
    before = old.upload.about
    if new.lms or _same_folder(old, source):
        return False
    if _placed(new):
        return bool(before.lms and _same_time(before, new))
    return bool(_placed(before) or before.lms or before.marked_late)
