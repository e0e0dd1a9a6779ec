"""What students hand in themselves: each upload as it came, its public results, and the release."""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from msgspec import msgpack

from grader.gradebook.grades import Marks
from grader.gradebook.receiving import Receiver
from grader.model.records import ProblemResult, Submission

Public = dict[str, ProblemResult]


class Upload(NamedTuple):
    attempt: str  # The id of the attempt that it became.
    owner: str  # The student, or their group.
    sender: str
    file: str
    sha256: str
    waiting: bool  # For public checks.


class Uploads(Receiver):
    def add_upload(self, upload: Upload, content: bytes) -> None:
        """It takes the place, in the queue, of the owner's earlier ones."""
        if upload.waiting:
            self.db.run(
                "UPDATE uploads SET waiting = 0 WHERE owner = ? AND waiting", [upload.owner]
            )
        self.db.put("uploads", *upload, msgpack.encode({}))
        self.db.put("originals", upload.attempt, content)
        # The next regrade measures its moves from this work, and not from the first draft.
        for member in self.sharing(upload.sender):
            self.db.run("DELETE FROM moves WHERE student = ?", [member])

    def upload(self, attempt: str) -> Upload | None:
        return next(iter(self._uploads("attempt = ?", attempt)), None)

    def uploads_of(self, owner: str) -> list[Upload]:
        return self._uploads("owner = ?", owner)

    def waiting_uploads(self) -> list[Upload]:
        return self._uploads("waiting")

    def original(self, attempt: str) -> bytes:
        return bytes(self.db.value("SELECT content FROM originals WHERE attempt = ?", [attempt]))

    def work_of(self, student: str, attempt: str) -> Submission:
        work = next(one.work for one in self.attempts(student) if one.id == attempt)
        return self._with_files(work.about, work.digests)

    def public(self, attempt: str) -> Public:
        packed = self.db.value("SELECT public FROM uploads WHERE attempt = ?", [attempt])
        return msgpack.decode(packed, type=Public) if packed else {}

    def store_public(self, attempt: str, results: Public, waiting: bool) -> None:
        with self.db.transaction(durable=False):  # If it is lost, the checks run again.
            sql = "UPDATE uploads SET public = ?, waiting = waiting AND ? WHERE attempt = ?"
            self.db.run(sql, [msgpack.encode(results), waiting, attempt])

    @property
    def released(self) -> bool:
        return bool(self.db.meta("released"))

    def set_released(self, released: bool) -> None:
        with self.db.transaction():
            self.db.put("meta", "released", released)

    def report_is_open(self, student: str, now: datetime | None = None) -> bool:
        """A student either hands in or reads the report, so a release waits for an extension."""
        if not self.released:
            return False
        until, grace = Marks(self.marks(student)).extension, self.course.late.grace_minutes
        return not until or until + timedelta(minutes=grace) < (now or datetime.now(timezone.utc))

    def _uploads(self, where: str, *parameters: str) -> list[Upload]:
        sql = f"SELECT {', '.join(Upload._fields)} FROM uploads WHERE {where} ORDER BY rowid"
        return [Upload(*row) for row in self.db.run(sql, parameters)]
