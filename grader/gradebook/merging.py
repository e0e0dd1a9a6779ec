"""How the uploads of a download join a student's stored attempts. None is dropped or doubled."""

from collections.abc import Sequence

from msgspec import structs

from grader.gradebook.attempts import Attempt, Listing, with_receipt
from grader.model.hashing import fingerprint
from grader.model.records import Submission

UNSAID = ("name", "submitted_at", "order", "lms", "lms_status", "group", "group_id")


def merged(
    stored: Sequence[Attempt], arrivals: Sequence[Listing], source: str, counted: int
) -> list[Attempt]:
    """`source` is where the download lies, and `counted` the place of the attempt that counts."""
    attempts = list(stored)
    unclaimed = [one for one in reversed(stored) if not (one.mended or one.replaced)]
    for new in arrivals:
        if stored and _mends(new.about, stored[counted].upload.about):
            _mend(attempts, counted, new, source)
            continue
        matches = (
            *(old for old in unclaimed if _same_upload(old, new.about, source)),
            *(old for old in unclaimed if _same_files(old, new) and _may_be(old, new.about)),
        )
        if matches:
            unclaimed.remove(matches[0])
            _update(attempts, [one.id for one in attempts].index(matches[0].id), new, source)
        else:
            later = (n for n, old in enumerate(attempts) if _before(new.about, old.upload.about))
            attempts.insert(next(later, len(attempts)), _attempt(new, source, attempts))
    return attempts


def _attempt(upload: Listing, source: str, others: Sequence[Attempt]) -> Attempt:
    about, taken = upload.about, {attempt.id for attempt in others}
    name = fingerprint([upload.digests, about.submitted_at, about.order])
    while name in taken:
        name = fingerprint(name)
    return Attempt(id=name, upload=upload, work=upload, folder="" if about.lms else source)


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
    if not (old.submitted_at and new.submitted_at):
        return False
    # The clock alone is enough, since the course's time zone may have been corrected.
    clocks = {time.replace(tzinfo=None) for time in (old.submitted_at, new.submitted_at)}
    return old.submitted_at == new.submitted_at or len(clocks) == 1


def _same_folder(old: Attempt, source: str) -> bool:
    return old.folder == source if old.folder else not old.upload.about.lms


def _same_upload(old: Attempt, new: Submission, source: str) -> bool:
    """An LMS's upload is known by its time. A plain folder is itself, unless the times differ."""
    before = old.upload.about
    if new.lms:
        return _same_time(before, new)
    one_time = _same_time(before, new) or not (_placed(before) and _placed(new))
    return one_time and _same_folder(old, source) and before.group_id in (new.group_id, "")


def _same_files(attempt: Attempt, new: Listing) -> bool:
    return any(
        (old.digests, old.about.unreadable) == (new.digests, new.about.unreadable)
        for old in (attempt.upload, attempt.work)
    )


def _may_be(old: Attempt, new: Submission) -> bool:
    """Of the same files: a time may have been unknown or wrong, but a later one is a new upload."""
    return not _before(old.upload.about, new)


def _update(attempts: list[Attempt], place: int, new: Listing, source: str) -> None:
    """What a download leaves unsaid, such as the roster's time and name, stays as it was."""
    old = attempts[place]
    kept = {name: getattr(old.upload.about, name) for name in UNSAID}
    kept = {name: value for name, value in kept.items() if not getattr(new.about, name)}
    upload = structs.replace(new, about=structs.replace(new.about, **kept))
    unchanged = _same_files(old, new)
    newest = all(one.mended or one.replaced for one in attempts[place + 1 :])
    if newest:
        attempts[:] = [structs.replace(one, repeated=False) for one in attempts]
    expected = newest or _placed(new.about) or (unchanged and old.folder == source != "")
    folder = "" if upload.about.lms else source
    attempts[place] = structs.replace(old, upload=upload, folder=folder, repeated=not expected)
    if not unchanged:
        _keep_replaced(attempts, place, old)


def _keep_replaced(attempts: list[Attempt], place: int, old: Attempt) -> None:
    """Staff can still choose what was there before. The id stays with the upload."""
    name = _attempt(old.upload, "", attempts).id
    attempts.insert(place, structs.replace(old, id=name, replaced=True, repeated=False))


def _mends(new: Submission, old: Submission) -> bool:
    """Files from a plain folder, for a student whose work came with a time or from an LMS."""
    if _placed(new):
        return bool(old.lms and not new.lms and _same_time(old, new))
    return not new.lms and bool(_placed(old) or old.lms or old.marked_late)


def _mend(attempts: list[Attempt], place: int, new: Listing, source: str) -> None:
    while attempts[place].replaced or any(one.mended for one in attempts[place + 1 : place + 2]):
        place += 1
    old = attempts[place]
    if _same_files(old, new):
        return
    upload = structs.replace(new, about=with_receipt(new.about, old.upload.about))
    if _same_folder(old, source):
        attempts[place] = structs.replace(old, upload=upload)
        _keep_replaced(attempts, place, old)
    else:
        mended = _attempt(upload, source, attempts)
        attempts.insert(place + 1, structs.replace(mended, folder=source, mended=True))
