"""Remembers what each notebook was read as, since parsing it is most of an unchanged rerun."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, msgpack

from grader.model.course import Course
from grader.submissions.notebook import notebook_files

FilesAndNotes = tuple[dict[str, bytes], tuple[str, ...]]


class NotebookCache:
    def __init__(self, course: Course, folder: Path | None) -> None:
        self.course, self.folder = course, folder
        package = Path(__file__).parents[2]
        reader = sorted([*package.glob("submissions/**/*.py"), *package.glob("source/*.py")])
        texts = [path.read_bytes() for path in (*reader, *course.assignment.glob("README.md"))]
        given = course.problems, course.packages, course.stubs(), course.original()
        self._given = hashlib.sha256(msgpack.encode([texts, sys.version, given]))

    def read(self, raw: bytes) -> FilesAndNotes:
        if self.folder is None:
            return notebook_files(raw, self.course)
        key = self._given.copy()
        key.update(raw)
        path = self.folder / f"{key.hexdigest()[:32]}.notebook"
        with suppress(OSError, DecodeError):  # A file that a kill cut short is simply a miss.
            return msgpack.decode(path.read_bytes(), type=FilesAndNotes)
        reading = notebook_files(raw, self.course)
        with suppress(OSError):
            path.write_bytes(msgpack.encode(reading))
        return reading
