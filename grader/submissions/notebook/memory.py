"""Remembers what each notebook was read as, since parsing it is most of an unchanged rerun."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, msgpack

from grader.model.course import Course
from grader.submissions.notebook import notebook_files

Reading = tuple[dict[str, bytes], tuple[str, ...]]


class NotebookMemory:
    def __init__(self, course: Course, folder: Path | None) -> None:
        self.course = course
        self.folder = folder
        paths = [
            *sorted(Path(__file__).parents[1].rglob("*.py")),
            *sorted(Path(__file__).parents[2].glob("model/*.py")),
            *course.assignment.glob("README.md"),
        ]
        reader = [path.read_bytes() for path in paths]
        given = (
            reader,
            sys.version,
            course.problems,
            course.packages,
            course.stubs(),
            course.original(),
        )
        self._given = hashlib.sha256(msgpack.encode(given))

    def read(self, raw: bytes) -> Reading:
        if self.folder is None:
            return notebook_files(raw, self.course)
        key = self._given.copy()
        key.update(raw)
        path = self.folder / f"{key.hexdigest()[:32]}.notebook"
        with suppress(OSError, DecodeError):  # A file that a kill cut short is simply a miss.
            return msgpack.decode(path.read_bytes(), type=Reading)
        reading = notebook_files(raw, self.course)
        with suppress(OSError):
            path.write_bytes(msgpack.encode(reading))
        return reading
