"""What the students were given, so that their work can be told from it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from posixpath import basename
from typing import TYPE_CHECKING

from msgspec import DecodeError, json

from grader.model.course import Course, Problem
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import EVERY_ANSWER, own_answers
from grader.model.text import decode
from grader.submissions.attempted import is_attempted
from grader.submissions.prose import HTML_COMMENT

if TYPE_CHECKING:
    from grader.submissions.notebook.cache import NotebookCache

# What an LMS, a browser or a file manager adds to a name that is taken.
RENAMED = re.compile(
    r"(-\d{1,9}|[ _]?\(\d+\)| \d|( -)? copy( \d)?|-[0-9a-f-]{36}){1,3}(?=\.\w+$)", re.I
)
DEFINITION = re.compile(rb"^(?:class (\w+)|def (\w+)(\([^()]{0,999})|(\w+) *=[^=])", re.M)
EDITIONS = "checks/editions.json"  # In `assignment/`.


@lru_cache(maxsize=256)
def edition(text: bytes) -> str:
    """A hash that white space does not change, unless it moves a line into or out of a block."""
    lines = [line.expandtabs() for line in text.splitlines() if line.strip()]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    levels = {indent: level for level, indent in enumerate(sorted(set(indents)))}
    return fingerprint([[levels[i] for i in indents], [b"".join(line.split()) for line in lines]])


def earlier_editions(course: Course) -> dict[str, list[str]]:
    """The hashes of what each stub, helper and template was before, by its path."""
    path = course.assignment / EDITIONS
    try:
        return json.decode(path.read_bytes(), type=dict[str, list[str]]) if path.exists() else {}
    except DecodeError as error:
        raise GraderError(f"{path} is damaged. Restore it, or delete it.") from error


def original_name(name: str) -> str:
    return RENAMED.sub("", name, count=1)


class Handout:
    """Read once for a whole class."""

    def __init__(self, course: Course, cache: Path | None = None) -> None:
        self.course, self._cache = course, cache
        self.stubs = course.stubs()
        self.problem_files = {problem.file for problem in course.coding.values()}
        self.notebook_names = set(course.notebooks or [f"{course.id}.ipynb"])
        self.answers = {
            name for name, problem in course.problems.items() if problem.asks_for_answer
        }
        self.sought = (*sorted(self.problem_files), EVERY_ANSWER)
        self.answer_parts = tuple(f"written/{n}" for n in course.problems if n in self.answers)
        self.parts = (*self.problem_files, *self.answer_parts)
        self._editions = earlier_editions(course)
        names = {*self.stubs, *self.problem_files, *self.notebook_names}
        names |= {f"{answer}.{kind}" for answer in self.answers for kind in ("md", "pdf")}
        self._named: dict[str, list[str]] = defaultdict(list)
        for name in sorted(names):
            self._named[basename(name).lower()].append(name)

    def named(self, name: str) -> list[str]:
        """The course's files that have a submitted file's name. Packages may hold several."""
        name = name.lower()
        return self._named.get(name) or self._named.get(original_name(name), [])

    def spelling(self, name: str) -> str:
        """The course's name for a submitted file, or "" if it is not one of the course's."""
        return next(iter(self.named(name)), "")

    def is_untouched(self, name: str, code: bytes) -> bool:
        """Whether it is empty, or any edition of the file that was handed out."""
        if name not in self.stubs:
            return False
        known = [*self._editions.get(f"src/{name}", ()), edition(self.stubs[name]), edition(b"")]
        return code == self.stubs[name] or edition(code) in known

    def attempts(self, name: str, code: bytes | None) -> set[str]:
        """The problems of this file that `code` attempts. A helper counts as one problem."""
        problems = {key: p for key, p in self.course.coding.items() if p.file == name}
        return {
            key
            for key, problem in (problems or {name: Problem(title=name)}).items()
            if is_attempted(problem, code, self.stubs.get(name, b""))
        }

    def unattempted(self, files: Mapping[str, bytes]) -> list[str]:
        """The problems whose code is missing, or is still the stub."""
        return [
            name
            for name, problem in self.course.coding.items()
            if not is_attempted(problem, files.get(problem.file), self.stubs.get(problem.file, b""))
        ]

    def unanswered(self, files: Mapping[str, bytes]) -> list[str]:
        names = (name for name in self.course.problems if name in self.answers)
        return [name for name in names if not own_answers(name, files)]

    def defines(self, name: str, code: bytes, any_main: bool = False) -> float:
        """The share of the stub's names that `code` defines. Variables count if it has no other."""
        asked = _defined(self.stubs.get(name, b""), any_main)
        asked = {each for each in asked if not each.endswith(b"=")} or asked
        return len(asked & _defined(code, any_main)) / (len(asked) or 1)

    def defines_own(self, name: str, code: bytes) -> bool:
        """Whether `code` defines something that this stub asks for, and no other does."""
        others = (_defined(stub) for other, stub in self.stubs.items() if other != name)
        own = _defined(self.stubs.get(name, b"")).difference(*others) & _defined(code)
        return bool(own and self.defines(name, code))

    def is_template(self, name: str, text: bytes) -> bool:
        path = self.paths.get(name, "")
        template = (self._original.get(path) or decode(self._read(path))).encode()
        is_blank = text.split() in ([], template.split(), HTML_COMMENT.sub(b"", template).split())
        return is_blank or edition(text) in self._editions.get(path, ())

    def text_of(self, name: str) -> str:
        """The text that was handed out under this name, if any."""
        path = self.paths.get(original_name(name), "")
        return self._original.get(path) or decode(self._read(path))

    def is_given(self, path: str) -> bool:
        """The hand-out's checks and data, and what comes with them in its zip."""
        name = basename(path)
        is_check = name in self.paths and f"/{path}".endswith(f"/checks/{name}")
        return is_check or name in ("course.toml", "requirements.txt") or self.is_data(name)

    @cached_property
    def named_by_stubs(self) -> set[str]:
        """The course's data, and what a run saves."""
        code = b"\n".join(self.stubs.values()).decode(errors="replace")
        return set(re.findall(r"""([\w.-]+\.\w+)["']""", code))

    def is_data(self, name: str) -> bool:
        return self.paths.get(name, "").startswith("data/")

    def holds(self, name: str, raw: bytes) -> bool:
        """Whether this very file was handed out."""
        if name == "README.html" and b'id="handing-in"' in raw:  # The build makes it.
            return True
        return self._read(self.paths.get(original_name(name), "")) == raw

    @cached_property
    def notebooks(self) -> "NotebookCache":
        from grader.submissions.notebook.cache import NotebookCache

        return NotebookCache(self.course, self._cache)

    @cached_property
    def paths(self) -> dict[str, str]:
        """The path from `assignment/` of each file that was handed out, by its name."""
        folder = self.course.assignment
        # A student's copy holds their own files too.
        found = folder.glob("checks/*" if self._original else "**/*")
        paths = [*(path.relative_to(folder).as_posix() for path in found), *self._original]
        return {basename(path): path for path in paths}

    @cached_property
    def _original(self) -> dict[str, str]:
        return self.course.original()

    def _read(self, path: str) -> bytes:
        file = self.course.assignment / path
        return file.read_bytes() if file.is_file() else b""


def _defined(code: bytes, any_main: bool = False) -> set[bytes]:
    """Any script may have a `main`, so that one comes with the names of its parameters."""
    found = set()
    for cls, function, parameters, variable in DEFINITION.findall(code):
        if function == b"main" and not any_main:
            function += b"".join(re.findall(rb"[(,]\s*(\w+)", parameters))
        found.add(cls or function or variable + b"=")
    return found
