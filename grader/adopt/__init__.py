"""Makes an ordinary course from a solved assignment.

Each kind of source has a reader that gives a `Draft`, and `write_course` does the rest.
"""

from collections.abc import Callable
from pathlib import Path

from grader.authoring.adopt.master.nbgrader import read_nbgrader
from grader.authoring.adopt.master.otter import read_otter
from grader.authoring.adopt.solved.course import Solved
from grader.authoring.draft import Draft, write_course
from grader.authoring.init import refuse_used
from grader.model.errors import GraderError

# Each takes the source, a folder or a file, and gives None if it is not of its kind.
MASTERS: tuple[Callable[[Path], Draft | None], ...] = (read_nbgrader, read_otter)


def adopt(source: Path, folder: Path, starter: Path | None = None) -> Draft:
    for path in filter(None, (source, starter)):
        if not path.exists():
            raise GraderError(f"There is no {path}.")
        if folder.resolve().is_relative_to(path.resolve()):
            raise GraderError(f"{folder} is inside {path}, which is never changed. Name another.")
    refuse_used(folder)
    draft = next(filter(None, (read(source) for read in MASTERS)), None)
    if draft is None:
        return Solved(source, starter).write(folder)
    write_course(draft, folder)
    return draft
