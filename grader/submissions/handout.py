"""What the students were given, so that their work can be told from it."""

import re
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from posixpath import basename
from typing import TYPE_CHECKING

from grader.model.course import Course
from grader.model.text import decode

if TYPE_CHECKING:
    from grader.submissions.notebook.memory import NotebookMemory

# What an LMS, a browser or a file manager adds to a name that is taken.
RENAMED = re.compile(
    r"(-\d{1,9}|[ _]?\(\d+\)| \d|( -)? copy( \d)?|-[0-9a-f-]{36}){1,3}(?=\.\w+$)", re.I
)
STATEMENT = re.compile(rb"^[ \t]*(?!#|pass\b)\S", re.M)
ACTION = re.compile(rb"^[ \t]+(?:return\b|\w[\w., \[\]]*[-+*/]?=)", re.M)
DEFINITION = re.compile(rb"^(?:class \w+|def \w+\([\w, ]*)", re.M)
HTML_COMMENT = re.compile(rb"<!--.*?-->", re.S)


class Effort(IntEnum):
    UNTOUCHED = 0
    BLANK = 1  # Changed, with nothing in its blocks: another edition of the stub, most often.
    WORK = 2


def original_name(name: str) -> str:
    return RENAMED.sub("", name, count=1)


def labels(title: str) -> list[str]:
    """What a problem is called for short: "2ce", "2c", "2d" and "2e" for "2(c-e) A title"."""
    found = re.match(r"(\d[^()]{0,6})\(([^)]{1,12})\)", title.lower())
    if not found:
        return []
    parts = ["".join(re.findall(r"\w+", found[2])), *re.findall(r"\w+", found[2])]
    for first, last in re.findall(r"\b([a-z]) ?[-\N{EN DASH}] ?([a-z])\b", found[2]):
        parts += map(chr, range(ord(first), ord(last)))
    return [found[1].strip() + part for part in dict.fromkeys(parts)]


class Handout:
    """Read once for a whole class."""

    def __init__(self, course: Course, cache: Path | None = None) -> None:
        self.course, self._cache = course, cache
        self.stubs = course.stubs()
        self.problem_files = {problem.file for problem in course.coding.values()}
        self.notebook_name = f"{course.id}.ipynb"
        self.answers = {name for name, problem in course.problems.items() if problem.written}
        self.sought = tuple(sorted(self.problem_files | {f"{name}.md" for name in self.answers}))
        names = {name for name in self.stubs if "/" not in name} | self.problem_files
        names |= {f"{answer}.{kind}" for answer in self.answers for kind in ("md", "pdf")}
        self._spelling = {name.lower(): name for name in names | {self.notebook_name}}

    def spelling(self, name: str) -> str:
        """The course's name for a submitted file, or "" if it is not one of the course's."""
        name = name.lower()
        return self._spelling.get(name) or self._spelling.get(original_name(name), "")

    def effort(self, name: str, code: bytes) -> Effort:
        stub = self.stubs.get(name, b"")
        if code == stub or code.split() in ([], stub.split()):
            return Effort.UNTOUCHED
        starts = code.split(b"START CODE HERE")[1:]
        blocks = [text.partition(b"END CODE HERE")[0].partition(b"\n")[2] for text in starts]
        empty = blocks and not any(STATEMENT.search(block) for block in blocks)
        # The work may lie outside the blocks.
        blank = empty and len(ACTION.findall(code)) <= len(ACTION.findall(stub)) + 2
        return Effort.BLANK if blank else Effort.WORK

    def defines_all(self, name: str, code: bytes) -> bool:
        """Whether `code` has each function and class of the stub, as no unrelated file would."""
        asked = set(DEFINITION.findall(self.stubs.get(name, b"")))
        return bool(asked) and asked <= set(DEFINITION.findall(code))

    def is_template(self, name: str, text: bytes) -> bool:
        path = self.paths.get(name, "")
        template = (self._original.get(path) or decode(self._read(path))).encode()
        return text.split() in ([], template.split(), HTML_COMMENT.sub(b"", template).split())

    def holds(self, name: str, raw: bytes) -> bool:
        """Whether this very file was handed out."""
        return self._read(self.paths.get(original_name(name), "")) == raw

    @cached_property
    def notebooks(self) -> "NotebookMemory":
        from grader.submissions.notebook.memory import NotebookMemory

        return NotebookMemory(self.course, self._cache)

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
