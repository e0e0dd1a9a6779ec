"""Submissions and automatic results, stored compactly."""

import re
import unicodedata
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import json, msgpack, structs

from grader.gradebook.database import Database
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import CheckResult, Plot, Result, Series, Submission

PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w.@+-]{0,99}", re.A | re.I)


class Entry(NamedTuple):
    """All that a grade needs of one student, and quick to read."""

    page: str
    version: str  # Changes with what a page can show of the submission or the result.
    submission: Submission  # Without its files.
    digests: dict[str, str]
    brief: Result  # Without plots, output, detail or public checks.


class ResultStore:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._series = lru_cache(maxsize=128)(self._read_series)

    def __contains__(self, student: str) -> bool:
        return bool(self.db.value("SELECT 1 FROM students WHERE student = ?", [student]))

    def students(self) -> list[str]:
        return self.db.column("SELECT student FROM students ORDER BY student")

    def entry(self, student: str) -> Entry:
        page, version, submission, digests, brief = self._row(
            "page, version, submission, digests, brief FROM students", student
        )
        return Entry(
            page,
            version.partition(".")[0],
            json.decode(submission, type=Submission),
            json.decode(digests),
            json.decode(zlib.decompress(brief), type=Result),
        )

    def submission(self, student: str) -> Submission:
        with self.db.transaction(write=False):
            submission, digests = self._row("submission, digests FROM students", student)
            files = {path: self._blob(digest) for path, digest in json.decode(digests).items()}
        return structs.replace(json.decode(submission, type=Submission), files=files)

    def result(self, student: str) -> Result:
        with self.db.transaction(write=False):
            (packed,) = self._row("result FROM results", student)
            stored = msgpack.decode(zlib.decompress(packed), type=Result)
            return _with_series(stored, lambda series: self._series(series.label))

    def tidy(self) -> None:
        """Drops the blobs that nothing uses any longer."""
        used = "SELECT value FROM results, json_each(results.blobs)"
        self.db.run(f"DELETE FROM blobs WHERE digest NOT IN ({used})")

    def _put(self, submission: Submission, result: Result) -> bool:
        """Whether anything changed."""
        student = submission.student
        about = json.encode(structs.replace(submission, files={}))
        digests = {path: fingerprint(content) for path, content in sorted(submission.files.items())}
        result = msgpack.decode(msgpack.encode(result), type=Result)  # Or 2 would differ from 2.0.
        version = f"{fingerprint([about, digests, _shown(result)])}.{fingerprint(result)}"
        if version == self.db.value("SELECT version FROM students WHERE student = ?", [student]):
            return False
        blobs = {digest: submission.files[path] for path, digest in digests.items()}

        def set_aside(series: Series) -> Series:
            content = msgpack.encode(series)
            blobs[digest := fingerprint(content)] = content
            return Series(kind=series.kind, x=[], y=[], label=digest)

        packed = zlib.compress(msgpack.encode(_with_series(result, set_aside)), 1)
        for digest, content in blobs.items():
            if not self.db.value("SELECT 1 FROM blobs WHERE digest = ?", [digest]):
                self.db.put("blobs", digest, zlib.compress(content, 1))
        brief = zlib.compress(json.encode(_brief(result)), 1)
        page = self._page(student)
        self.db.put("students", student, page, version, about, json.encode(digests), brief)
        self.db.put("results", student, json.encode(list(blobs)).decode(), packed)
        return True

    def _row(self, what: str, student: str) -> Any:
        rows = self.db.run(f"SELECT {what} WHERE student = ?", [student])
        if not rows:
            raise GraderError(f"There is no student {student!r} in the gradebook.")
        return rows[0]

    def _blob(self, digest: str) -> bytes:
        packed = self.db.value("SELECT content FROM blobs WHERE digest = ?", [digest])
        return zlib.decompress(packed)

    def _read_series(self, digest: str) -> Series:
        return msgpack.decode(self._blob(digest), type=Series)

    def _page(self, student: str) -> str:
        """A file name that any disk takes, and that no classmate has in any letter case."""
        if page := self.db.value("SELECT page FROM students WHERE student = ?", [student]):
            return str(page)
        taken = self.db.value("SELECT 1 FROM students WHERE page = ?", [f"{student}.html"])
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
        return tuple(structs.replace(check, key="", margin=None) for check in checks)

    problems = {
        name: structs.replace(one, checks=plain(one.checks), public=plain(one.public), key="")
        for name, one in result.problems.items()
    }
    return structs.replace(result, problems=problems, key="")


def _brief(result: Result) -> Result:
    def short(check: CheckResult) -> CheckResult:
        return structs.replace(check, plots=(), figures=(), detail="", output="", key="")

    problems = {
        name: structs.replace(problem, checks=tuple(map(short, problem.checks)), public=(), key="")
        for name, problem in result.problems.items()
    }
    return structs.replace(result, problems=problems)
