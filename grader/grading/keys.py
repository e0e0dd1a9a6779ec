"""Hashes of all that a result depends on, so that a result is kept for as long as it holds."""

import hashlib
import os
import platform
from collections.abc import Iterator
from functools import lru_cache
from importlib import metadata
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from grader.model.course import Course
from grader.model.decisions import DECISIONS, load_decisions
from grader.model.hashing import fingerprint
from grader.model.packages import versions
from grader.model.records import Submission

HARNESS = Path(__file__).parents[1]
ENGINE = (
    "model/*.py",
    "source/*.py",
    "sandbox/**/*.py",
    "masters/*.py",
    "checks/*.py",
    "grading/**/*.py",
    "submissions/attempted.py",
    "submissions/notebook/*.py",
)
# No check may read these, so that a new rubric or hand-out leaves every grade current.
UNREAD = (
    "solutions/correct",
    "solutions/written",
    "solutions/survivors.toml",
    "solutions/*.md",  # Notes, and what the audit writes.
    "solutions/hints.json",
    "assignment/written",
)
SIDES = ("solutions", "assignment")
LARGE = 1 << 20


class Keys:
    def __init__(self, course: Course, isolation: str) -> None:
        self.course = course
        self.files = {name: _hash_of(course.root / name) for name in course_files(course)}
        # To keep a check changes no result.
        self.files.pop(DECISIONS, None)
        if answers := [one for one in load_decisions(course) if one.answer != "keep"]:
            self.files[DECISIONS] = fingerprint(answers).encode()
        # A title and the points that a person gives change no automatic result.
        problems = [(name, replace(p, title="", written=0)) for name, p in course.coding.items()]
        rules = problems, course.packages, course.limits, course.before_each_cell, course.where
        environment = platform.python_version(), versions(course.packages), isolation
        self._settings = fingerprint(_harness(), environment, rules, bool(course.copies_arguments))
        self.whole = fingerprint(self._settings, self.files)

    def submission(self, submission: Submission) -> str:
        return fingerprint(self.whole, sorted(submission.code.items()), submission.unreadable)

    def search(self, problem: str) -> str:
        """What a search for a wrong line reads of the course: no other problem's checks."""
        others = set(self.course.coding) - {problem}
        unread = {f"{side}/checks/test_{name}.py" for side in SIDES for name in others}
        unread |= {f"solutions/mistakes/{name}.toml" for name in self.course.coding}
        files = {name: found for name, found in self.files.items() if name not in unread}
        return fingerprint(self._settings, problem, files)


def course_files(course: Course) -> list[str]:
    """Every file that a check may read, by its path from the course's folder."""
    handout = {"assignment/README.md", f"assignment/{course.id}.ipynb"}
    names = [*_walk(course.root, "solutions", ()), *_walk(course.root, "assignment", ())]
    return sorted({*names, *_walk(course.root, "conftest.py", ())} - handout)


def _walk(root: Path, name: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Through links, but not round in a circle."""
    path = root / name
    is_unread = any(PurePosixPath("/", name).match(f"/{pattern}") for pattern in UNREAD)
    if is_unread or path.name == "__pycache__" or path.name.startswith("."):
        return
    if path.is_file():
        yield name
    elif path.is_dir() and (real := path.resolve()) not in above:
        for entry in os.listdir(path):  # noqa: PTH208
            yield from _walk(root, f"{name}/{entry}", (*above, real))


@lru_cache(maxsize=1)
def _harness() -> str:
    files = sorted(path for pattern in ENGINE for path in HARNESS.glob(pattern))
    tools = [metadata.version(name) for name in ("pytest", "ruff")]
    return fingerprint([path.read_bytes() for path in files], tools)


def _hash_of(path: Path) -> bytes:
    status = path.stat()
    if status.st_size < LARGE:
        return hashlib.sha256(path.read_bytes()).digest()
    return _hash_of_large(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _hash_of_large(path: Path, *stamp: int) -> bytes:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(LARGE):
            total.update(block)
    return total.digest()
