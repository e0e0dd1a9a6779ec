"""A regrade notices a change only in the course's own files, so a check may read no others."""

import os
import sys
import time
from pathlib import Path
from typing import Any

from grader.grading.keys import HARNESS, course_files
from grader.model.course import Course
from grader.model.errors import GraderError

SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64")


def refuse_unhashed_files(course: Course) -> None:
    """For the rest of this process's life."""
    known = {os.path.realpath(course.root / name) for name in course_files(course)}
    installed: list[str | Path] = [sys.prefix, sys.base_prefix, HARNESS, *SYSTEM]
    installed += [entry for entry in sys.path if not course.root.is_relative_to(entry or "/")]
    folders = tuple(os.path.realpath(folder) + os.sep for folder in installed)
    started = time.time() - 1

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path) and not arguments[2] & 3:
            path = os.path.realpath(arguments[0])
            # The folders above the course may be called anything, and its dot files are not hashed.
            marks = () if Path(path).is_relative_to(course.root) else ("/grader-", "/.")
            ours = any(mark in path for mark in ("/__pycache__/", *marks))
            if path in known or ours or path.startswith(folders) or not Path(path).is_file():
                return
            is_new = (
                not Path(path).is_relative_to(course.root) and Path(path).stat().st_ctime > started
            )
            if not is_new:
                raise GraderError(
                    f"A check reads {path}, and a regrade would not notice a change to that. "
                    "Move it, or link it, into solutions/data, under a name with no dot in front."
                )

    sys.addaudithook(hook)
