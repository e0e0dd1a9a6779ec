"""The edition of a course's checks: a result is current only if this edition gave it."""

import os
from contextlib import suppress
from pathlib import Path

from grader.grading.keys import Keys
from grader.model.course import Course
from grader.model.hashing import fingerprint

_last: dict[Path, tuple[str, str]] = {}  # By course: how its files stood, and their edition.


def edition(course: Course) -> str:
    """The review asks at each request, so the files are read only when one has been touched."""
    state = fingerprint([repr(course), _stat(course.assignment), _stat(course.solutions)])
    known = _last.get(course.root)
    if known is None or known[0] != state:
        # How student code was confined has no bearing on whether the checks have changed.
        known = _last[course.root] = state, Keys(course, "sandbox").whole
    return known[1]


def _stat(folder: Path) -> list[tuple[bytes, int, int, int]]:
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(set(folders) - {"__pycache__"})
        seen.add(real)
        for name in files:
            with suppress(OSError):  # A link to nothing, or a file that an editor has just moved.
                stat = (path := Path(parent, name)).stat()
                found.append((bytes(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return found
