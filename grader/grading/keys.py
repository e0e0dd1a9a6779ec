"""Hashes of all that a result depends on, so that only what a change can affect runs again."""

import hashlib
import os
import platform
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path

from grader.model.course import Course
from grader.model.hashing import fingerprint
from grader.model.packages import versions
from grader.model.records import Submission

HARNESS = Path(__file__).parents[1]
ENGINE = (
    "model/*.py",
    "source/*.py",
    "sandbox/**/*.py",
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
    "solutions/hints.json",
    "assignment/written",
)
LARGE = 1 << 20


class Keys:
    def __init__(self, course: Course, isolation: str) -> None:
        self.course = course
        self.files = {name: _hash_of(course.root / name) for name in course_files(course)}
        own = {name for problem in course.coding for name in _own_files(problem)}
        shared = {name: found for name, found in self.files.items() if name not in own}
        # One problem's checks may import another's, and so may a helper.
        self._code = {
            name: (course.root / name).read_bytes()
            for name in self.files
            if name.endswith(".py") and "/checks/" in name
        }
        self._helpers = [name for name in self._code if name not in own]
        environment = platform.python_version(), versions(course.packages), isolation, course.where
        self._shared = fingerprint(
            _harness(),
            environment,
            course.packages,
            (course.limits, course.copies_arguments),
            shared,
        )

    @cached_property
    def problems(self) -> dict[str, str]:
        """Everything on the course's side: with the student's files, it decides the result."""
        keys: dict[str, str] = {}
        for name, problem in self.course.coding.items():
            files = [*_own_files(name), *self._helpers]
            for file in files:  # Which grows.
                text = self._code.get(file, b"")
                files += [f for f in self._code if f not in files and Path(f).stem.encode() in text]
            own = {file: self.files.get(file) for file in files}
            rules = problem.until, problem.forbid, problem.by_hand, self.course.before_each_cell
            settings = problem.file, problem.names, problem.builds_on, rules
            bases = [keys[base] for base in problem.builds_on]
            # Follow-through lends no file of a later problem.
            order = [other.file for other in self.course.coding.values()] if bases else []
            keys[name] = fingerprint(self._shared, name, own, settings, bases, order)
        return keys

    @cached_property
    def whole(self) -> str:
        return fingerprint(self.problems)

    def submission(self, submission: Submission) -> str:
        return fingerprint(self.whole, sorted(submission.code.items()), submission.unreadable)


def course_files(course: Course) -> list[str]:
    """Every file that a check may read, by its path from the course's folder."""
    handout = {"assignment/README.md", f"assignment/{course.id}.ipynb"}
    names = [*_walk(course.root, "solutions", ()), *_walk(course.root, "assignment", ())]
    return sorted({*names, *_walk(course.root, "conftest.py", ())} - handout)


def _walk(root: Path, name: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Through links, but not round in a circle."""
    path = root / name
    if name in UNREAD or path.name == "__pycache__" or path.name.startswith("."):
        return
    if path.is_file():
        yield name
    elif path.is_dir() and (real := path.resolve()) not in above:
        for entry in os.listdir(path):  # noqa: PTH208
            yield from _walk(root, f"{name}/{entry}", (*above, real))


def _own_files(problem: str) -> list[str]:
    checks = [f"{side}/checks/test_{problem}.py" for side in ("solutions", "assignment")]
    return [*checks, f"solutions/mistakes/{problem}.toml"]


@lru_cache(maxsize=1)
def _harness() -> str:
    files = sorted(path for pattern in ENGINE for path in HARNESS.glob(pattern))
    return fingerprint([path.read_bytes() for path in files], metadata.version("pytest"))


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
