"""Students, their attempts and the automatic results, stored compactly."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from msgspec import json, msgpack, structs

from grader.gradebook.attempts import Attempt, Listing, Verdict, listing
from grader.gradebook.database import Database
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import CheckResult, Plot, Result, Series, Submission

PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w.@+-]{0,99}", re.A | re.I)


class Store:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._series = lru_cache(maxsize=128)(self._read_series)

    def __contains__(self, student: str) -> bool:
        return bool(self.db.value("SELECT 1 FROM students WHERE student = ?", [student]))

    def attempts(self, student: str) -> list[Attempt]:
        """As `teams` last derived them, oldest first."""
        sql = "SELECT attempt FROM works WHERE student = ? ORDER BY place"
        return [json.decode(text, type=Attempt) for text in self.db.column(sql, [student])]

    def sent_by(self, sender: str) -> list[Attempt]:
        """Oldest first. Their work is only their own upload."""
        sql = "SELECT attempt FROM attempts WHERE sender = ? ORDER BY place"
        return [json.decode(text, type=Attempt) for text in self.db.column(sql, [sender])]

    def person(self, student: str) -> Submission:
        """What the roster and the LMS last said of the student. It has no files."""
        self.page_and_name(student)
        about = self.db.value("SELECT about FROM students WHERE student = ?", [student])
        return json.decode(about, type=Submission)

    def put_person(self, person: Submission) -> None:
        sql = "UPDATE students SET name = ?, enrolled = ?, about = ? WHERE student = ?"
        self.db.run(sql, [person.name, person.group_id, json.encode(person), person.student])

    def enrolled(self, team: str) -> list[str]:
        """Whom the roster puts in a team."""
        sql = "SELECT student FROM students WHERE enrolled = ? AND enrolled != '' ORDER BY student"
        return self.db.column(sql, [team])

    def team_of(self, student: str) -> list[str]:
        """Those who have the student's uploads to the server among their attempts."""
        return self.enrolled(self.person(student).group_id) or [student]

    def has_unopened(self, student: str) -> bool:
        senders = self.db.column("SELECT sender FROM uploads WHERE sought = '' AND size")
        return bool(senders and set(senders) & set(self.team_of(student)))

    def verdict(self, work: Listing) -> Verdict | None:
        return self.any_verdict(work.about.student, work.code)

    def tidy(self) -> None:
        """Drops the results and blobs that nothing uses any longer."""
        self.db.run(
            "DELETE FROM results WHERE (student, code) NOT IN (SELECT student, code FROM works)"
        )
        used = """SELECT value FROM results, json_each(results.blobs)
            UNION SELECT value FROM attempts, json_each(attempts.blobs)
            UNION SELECT value FROM works, json_each(works.blobs)
            UNION SELECT one.value FROM log, json_each(log.value, '$.files.digests') AS one
            WHERE kind = 'mend'"""
        self.db.run(f"DELETE FROM blobs WHERE digest NOT IN ({used})")

    def any_verdict(self, student: str, code: str | None = None) -> Verdict | None:
        sql = """SELECT result, checks, version FROM results
            WHERE student = ?1 AND code = coalesce(?2, code) ORDER BY rowid DESC LIMIT 1"""
        for packed, checks, version in self.db.run(sql, [student, code]):
            result = msgpack.decode(zlib.decompress(packed), type=Result)
            return Verdict(result, checks, version.partition(".")[0])
        return None

    def add_student(self, student: str, name: str) -> None:
        if student not in self:
            taken = self.db.value("SELECT 1 FROM students WHERE page = ?", [f"{student}.html"])
            page, keepers = page_name(student, bool(taken)), json.encode([student]).decode()
            about = json.encode(Submission(student=student, name=name))
            self.db.put("students", student, page, name, "", about, "", keepers)

    def page_and_name(self, student: str) -> tuple[str, str]:
        sql = "SELECT page, name FROM students WHERE student = ?"
        for page, name in self.db.run(sql, [student]):
            return page, name
        raise GraderError(f"There is no student {student!r} in the gradebook.")

    def put_files(self, submission: Submission) -> Listing:
        listed = listing(submission)
        self._put_blobs({digest: submission.files[p] for p, digest in listed.digests.items()})
        return listed

    def put_sent(self, sender: str, attempts: Sequence[Attempt]) -> None:
        for place, one in enumerate(attempts):
            stored = json.encode(structs.replace(one, sender=sender, work=one.upload))
            self.db.put("attempts", sender, one.id, one.number, place, stored, _blobs(one.upload))

    def put_works(self, student: str, attempts: Sequence[Attempt]) -> None:
        self.db.run("DELETE FROM works WHERE student = ?", [student])
        for place, one in enumerate(attempts):
            self.db.put("works", student, place, one.work.code, json.encode(one), _blobs(one.work))

    def put_result(self, work: Listing, result: Result, checks: str) -> bool:
        """Whether anything changed."""
        at = (work.about.student, work.code)
        result = msgpack.decode(msgpack.encode(result), type=Result)  # Or 2 would differ from 2.0.
        version = f"{fingerprint(_shown(result))}.{fingerprint(result)}"
        sql = "SELECT checks, version FROM results WHERE student = ? AND code = ?"
        if self.db.run(sql, at) == [(checks, version)]:
            return False
        blobs = {}

        def set_aside(series: Series) -> Series:
            content = msgpack.encode(series)
            blobs[digest := fingerprint(content)] = content
            return Series(kind=series.kind, x=[], y=[], label=digest)

        packed = zlib.compress(msgpack.encode(_with_series(result, set_aside)), 1)
        self._put_blobs(blobs)
        self.db.put("results", *at, checks, version, json.encode(list(blobs)).decode(), packed)
        return True

    def _put_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for digest, content in blobs.items():
            if not self.db.value("SELECT 1 FROM blobs WHERE digest = ?", [digest]):
                self.db.put("blobs", digest, zlib.compress(content, 1))

    def with_files(self, about: Submission, digests: Mapping[str, str]) -> Submission:
        return structs.replace(about, files={p: self._blob(d) for p, d in digests.items()})

    def with_plots(self, result: Result) -> Result:
        return _with_series(result, lambda series: self._series(series.label))

    def _blob(self, digest: str) -> bytes:
        packed = self.db.value("SELECT content FROM blobs WHERE digest = ?", [digest])
        return zlib.decompress(packed)

    def _read_series(self, digest: str) -> Series:
        return msgpack.decode(self._blob(digest), type=Series)


def _blobs(files: Listing) -> str:
    return json.encode(sorted(set(files.digests.values()))).decode()


def page_name(student: str, taken: bool) -> str:
    """A file name that any disk takes. The plain one may be `taken`, in another letter case."""
    if PLAIN_NAME.fullmatch(student) and not taken:
        return f"{student}.html"
    plain = unicodedata.normalize("NFKD", student).encode("ascii", "ignore").decode()
    words = "-".join(re.findall(r"\w+", plain))[:60] or "student"
    return f"{words}~{fingerprint(student)[:12]}.html"


def _with_series(result: Result, change: Callable[[Series], Series]) -> Result:
    def plots(found: tuple[Plot, ...]) -> tuple[Plot, ...]:
        return tuple(structs.replace(p, series=tuple(map(change, p.series))) for p in found)

    def checks(found: tuple[CheckResult, ...]) -> tuple[CheckResult, ...]:
        return tuple(
            structs.replace(check, plots=plots(check.plots), figures=plots(check.figures))
            if check.plots or check.figures
            else check
            for check in found
        )

    problems = {
        name: structs.replace(problem, checks=checks(problem.checks), public=checks(problem.public))
        for name, problem in result.problems.items()
    }
    return structs.replace(result, problems=problems)


def _shown(result: Result) -> Result:
    """Without what changes at every edit of a check, even where its verdict does not."""

    def plain(checks: tuple[CheckResult, ...]) -> tuple[CheckResult, ...]:
        return tuple(structs.replace(check, margin=None) for check in checks)

    problems = {
        name: structs.replace(one, checks=plain(one.checks), public=plain(one.public))
        for name, one in result.problems.items()
    }
    return structs.replace(result, problems=problems, key="")
