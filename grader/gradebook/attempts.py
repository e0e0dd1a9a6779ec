"""A student's attempts: what is kept of each."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from grader.model.hashing import fingerprint
from grader.model.records import PASSED_OVER, LmsStatus, Record, Result, Submission

TEAM = "team/"  # With a group's id, it stands for the group where a student's id would.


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
        spare = self.about.spare
        return {
            key: one
            for key, one in self.digests.items()
            if not key.startswith(PASSED_OVER) and key not in spare
        }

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
    """One upload. Its id, number, sender and files never change. An LMS may correct its time."""

    id: str
    number: int
    sender: str  # A student or, where an LMS names only the group, TEAM and its id.
    upload: Listing  # What was handed in, read by itself.
    work: Listing  # Derived: with the team's earlier uploads, and staff's mends and choices.
    seen: datetime | None = None  # When it reached the gradebook, if that is known.
    direct: bool = False  # It came through `grader serve`, and so is for the sender's team.
    folder: str = ""  # A hash of the plain folder's path, if it came from one.
    replaced: bool = False  # The same upload or folder held other files, which came after it.
    repeated: bool = False  # A download with no times brought it again, after a newer attempt.
    mended: bool = False  # Derived: staff have given files for it.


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
        """Whether a download has work of the student's own, beside their team's."""
        return len({one.upload.about.group_id for one in self.attempts if not one.replaced}) > 1


def chain_of(attempts: Sequence[Attempt]) -> str:
    """Names the last of these attempts, as it is on top of the others."""
    return fingerprint([attempt.id for attempt in attempts])


def with_receipt(work: Submission, upload: Submission) -> Submission:
    """`work`, as if it had been handed in when, how and by whom `upload` was."""
    receipt = (
        "student",
        "name",
        "submitted_at",
        "marked_late",
        "order",
        "commit",
        "lms",
        "lms_status",
    )
    fields = {name: getattr(upload, name) for name in (*receipt, "by_clock", "group", "group_id")}
    return structs.replace(work, **fields)


def receipts(attempts: Sequence[Attempt]) -> list[Submission]:
    """Each upload, with the newest word on what belongs to the student and not to one attempt."""
    uploads = [attempt.upload.about for attempt in attempts]
    address = next((one.lms for one in reversed(uploads) if one.lms), {})
    latest = next((one.lms_status for one in reversed(uploads) if one.lms_status), None)
    return [with_standing(upload, address, latest) for upload in uploads]


def with_standing(
    upload: Submission, address: Mapping[str, str], said: LmsStatus | None
) -> Submission:
    """With what an LMS says of the student."""
    status = said and structs.replace(
        upload.lms_status or LmsStatus(),
        due=said.due,
        extension=said.extension,
        reopened=said.reopened,
        locked=said.locked,
    )
    return structs.replace(upload, lms_status=status or upload.lms_status, lms=address)
