"""Hashes of all that a result depends on, so that only what a change can affect runs again."""

import ast
import hashlib
import platform
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

import msgspec

from grader.model.course import Course
from grader.model.packages import versions
from grader.model.records import Submission

HARNESS = Path(__file__).parent
SIDES = ("solutions", "assignment")
NO_BEARING = ("correct", "written", "mistakes", "data")  # In solutions/. The last two count apart.


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:32]


class Keys:
    def __init__(self, course: Course, isolation: str) -> None:
        self.course = course
        harness = [
            *HARNESS.glob("model/*.py"),
            *HARNESS.glob("sandbox/*.py"),
            *HARNESS.glob("checks/*.py"),
        ]
        self.files = _read(course.root, course.solutions.rglob("*"))
        for pattern in ("checks/**/*", "data/**/*", "src/**/*.py"):
            self.files |= _read(course.root, course.assignment.glob(pattern))
        shared = {name: text for name, text in self.files.items() if _is_shared(name)}
        settings = (
            course.packages,
            course.limits,
            platform.python_version(),
            versions(course.packages),
            isolation,
        )
        self._shared = digest(_read(HARNESS, harness), settings, shared)

    @cached_property
    def whole(self) -> str:
        stubs = {name: text for name, text in self.files.items() if "assignment/src/" in name}
        return digest({problem: self.problem(problem) for problem in self.course.coding}, stubs)

    def submission(self, submission: Submission) -> str:
        return digest(self.whole, submission.code, bool(submission.notebook), submission.unreadable)

    def problem(self, problem: str) -> str:
        """Everything on the course's side: with the student's files, it decides the result."""
        settings = self.course.problems[problem]
        return digest(
            self.checks(problem),
            self.files.get(f"assignment/checks/test_{problem}.py"),
            self.files.get(f"solutions/mistakes/{problem}.toml"),
            self.files.get(f"assignment/src/{settings.file}"),
            settings.builds_on,
        )

    def checks(self, problem: str) -> str:
        return digest(self._given(problem), self.files.get(f"solutions/checks/test_{problem}.py"))

    def check(self, problem: str, file: Path, function: str) -> str:
        """Its file counts without the other checks in it, unless something there names them."""
        source = self.files[file.relative_to(self.course.root).as_posix()]
        lines: list[bytes | None] = [*source.splitlines()]
        for node in ast.parse(source).body:
            if not isinstance(node, ast.FunctionDef) or not node.name.startswith("test_"):
                continue
            if node.name != function and source.count(node.name.encode() + b"(") == 1:
                first = min([node.lineno, *(mark.lineno for mark in node.decorator_list)])
                for number in range(first - 1, node.end_lineno or 0):
                    lines[number] = None
        return digest(self._given(problem), [line for line in lines if line])

    def _given(self, problem: str) -> str:
        settings = self.course.problems[problem]
        own = b"".join(self.files.get(f"{side}/checks/test_{problem}.py", b"") for side in SIDES)
        used = {
            name: content
            for name, content in self.files.items()
            if (_is_check(name) and Path(name).stem.encode() in own.replace(b".", b" ").split())
            or (name.split("/")[1] == "data" and reads(settings.data, name.split("/", 2)[2]))
        }
        return digest(self._shared, settings.file, used)


def reads(patterns: Iterable[str], data_file: str) -> bool:
    return any(fnmatch(data_file, pattern) for pattern in patterns)


def _is_check(name: str) -> bool:
    return fnmatch(name, "*/checks/test_*.py")


def _is_shared(name: str) -> bool:
    """Helpers, answers and the reference: any check may use them. Stubs count as a student's."""
    folder = name.split("/")[1]
    return (
        folder not in NO_BEARING and not _is_check(name) and not name.startswith("assignment/src")
    )


def _read(root: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    """Data files as their hashes, since they may be large."""
    found = {}
    for path in paths:
        name = path.relative_to(root).as_posix()
        if "__pycache__" not in name and "/." not in name and path.is_file():
            content = path.read_bytes()
            found[name] = content if name.endswith(".py") else hashlib.sha256(content).digest()
    return found
