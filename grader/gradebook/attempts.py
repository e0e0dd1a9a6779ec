"""A student's attempts: what is kept of each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from grader.model.hashing import fingerprint
from grader.model.records import PASSED_OVER, LmsStatus, Record, Result, Submission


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

    @property
    def used(self) -> dict[str, str]:
        """The hashes of the code that is graded and the answers that are marked."""
        return {key: one for key, one in self.digests.items() if not key.startswith(PASSED_OVER)}

    @property
    def substance(self) -> object:
        """Equal for two pieces of work that differ only in files which cannot be work."""
        about = self.about
        in_doubt = {
            file.key
            for file in about.passed_over
            if file.parts or not set(file.if_missing).isdisjoint(about.missing)
        }
        return self.used, in_doubt, about.unreadable


def listing(submission: Submission) -> Listing:
    digests = {path: fingerprint(content) for path, content in sorted(submission.files.items())}
    about = structs.replace(submission, files=dict.fromkeys(digests, b""))
    return Listing(about=about, digests=digests)


class Attempt(Record, frozen=True, kw_only=True):
    id: str  # It never changes, and the members of a group share it.
    upload: Listing  # What was handed in, read by itself.
    work: Listing  # With the files that earlier uploads add, and staff's choices of files.
    folder: str = ""  # A hash of the plain folder's path, if it came from one.
    replaced: bool = False  # The same upload or folder was read again, and held other files.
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
        return (
            len(
                {attempt.upload.about.group_id for attempt in self.attempts if not attempt.replaced}
            )
            > 1
        )


def original(attempts: Sequence[Attempt], place: int) -> str:
    """The id of the student's own upload, even where staff have mended it."""
    return next((a.id for a in reversed(attempts[: place + 1]) if not a.mended), "")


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
