"""Finds a student's work, and reads it as grading will: from the zip that they would submit."""

import os
import re
import tempfile
import zipfile
from pathlib import Path
from string import ascii_lowercase

from msgspec import structs

from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.submissions import notes_for_student, read_submission
from grader.submissions.sections import labels

# Work that may lie beside the course file. That folder may also hold things that are private.
LOOSE = (".ipynb", ".py", ".pdf", ".md", ".markdown", ".txt", ".tex", ".rmd")


def find_course(named: Path | None, arguments: list[str]) -> Course:
    """The one named; or else the one around this folder, around the work, or just below."""
    if named:
        return load_course(named)
    paths = [Path(argument).resolve() for argument in arguments[:1] if Path(argument).exists()]
    for start in [Path.cwd(), *paths]:
        for folder in [start, *start.parents]:
            if (folder / COURSE_FILE).is_file():
                return load_course(folder)
    below = list(Path().glob(f"*/{COURSE_FILE}"))
    return load_course(below[0].parent if len(below) == 1 else Path())


def split_arguments(arguments: list[str], course: Course) -> tuple[Path | None, list[str]]:
    """The work, or None for what is in the hand-out's own folders; and the problems asked for."""
    work, problems = None, []
    for argument in arguments:
        path, named = Path(argument), _problems_named(argument, course)
        if named and not (path.is_dir() and argument not in course.problems and work is None):
            problems += named
            if path.is_file() and work is None:
                work = path.parent  # Its helpers and the problems that it builds on are beside it.
        elif not path.exists():
            raise GraderError(
                f"{argument} is not a file, a folder or a problem. "
                f"The problems are {', '.join(course.problems)}."
            )
        elif work is None:
            work = path
        else:
            raise GraderError(f"Name one folder, zip or notebook, not both {work} and {path}.")
    return elsewhere(work, course), [n for n in course.problems if n in problems or not problems]


def elsewhere(work: Path | None, course: Course) -> Path | None:
    """None for the hand-out's own folders: the work there is read as a whole."""
    packages = ((course.assignment / "src" / p.file).parent for p in course.coding.values())
    own = (course.root, course.assignment, course.assignment / "src", *packages)
    return work if work and work.resolve() not in own else None


def _problems_named(argument: str, course: Course) -> list[str]:
    """An id, a file's name, the start of either, or a label: "q2a", "fit.py", "q2" or "2(b)"."""

    def parts(text: str) -> list[str]:
        words = re.findall(r"\d+|[a-z]+", text.lower().removesuffix(".py"))
        return [word.lstrip("0") for word in words]

    if argument in course.problems:
        return [argument]
    path = Path(argument)
    if by_file := [
        name for name, p in course.coding.items() if Path(p.file).name == path.name.lower()
    ]:
        return by_file
    asked = parts(argument)
    if not asked or len(path.parts) > 1 or path.is_file():
        return []
    found = []
    for name, problem in course.problems.items():
        id_, file = parts(name), parts(problem.file)
        for known in id_, id_[1:], file, file[1:], file[-1:] if len(argument) > 2 else []:
            *head, last = known[: len(asked)] or [""]
            abbreviated = asked[-1].isalpha() and last.startswith(asked[-1])
            if head == asked[:-1] and (last == asked[-1] or abbreviated):
                found.append(name)
    # A title may stand for parts that its id leaves out, as "2(a, b)" does.
    label = "".join(asked).lstrip(ascii_lowercase)
    return found or [name for name, p in course.problems.items() if label in labels(p.title)]


def own_files(course: Course) -> dict[str, Path]:
    """What may be work in a student's copy of the hand-out, by its path in the zip."""
    if not course.original() and not course.solutions.is_dir():
        raise GraderError(f"{course.assignment} is incomplete. Unzip the whole hand-out again.")
    given = course.original()
    found = {
        f"assignment/{name}": path
        for name, path in folder_files(course.assignment).items()
        if name.startswith(("src/", "written/"))
        or path.suffix.lower() in LOOSE
        or not (name in given or name == "README.html")
        if not name.startswith(("checks/", "data/"))
    }
    for path in sorted(course.root.iterdir()):
        if path.name.startswith(".") or path in (course.assignment, course.solutions):
            continue
        if path.suffix.lower() in LOOSE:
            found[path.name] = path
        elif any(path.glob("*.py")) and any(course.root.glob("*.ipynb")):
            found |= {f"{path.name}/{n}": p for n, p in folder_files(path).items()}
    return found


def folder_files(folder: Path) -> dict[str, Path]:
    """Its files, without caches, environments, old zips, and what runs have saved."""
    names = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in ("__pycache__", "output")
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        names += [
            Path(parent, name).relative_to(folder).as_posix()
            for name in files
            if not name.startswith(".") and not name.lower().endswith(".zip")
        ]
    return {name: folder / name for name in sorted(names)}


def write_zip(target: Path, files: dict[str, Path]) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in files.items():
            if path.is_file():  # Not an editor's lock, which is a link to nothing.
                archive.write(path, name)


def read_work(work: Path | None, course: Course) -> Submission:
    if work:
        return readable(work, course)
    with tempfile.TemporaryDirectory(prefix="grader-") as scratch:
        write_zip(Path(scratch, "work.zip"), own_files(course))
        return readable(Path(scratch, "work.zip"), course)


def readable(path: Path, course: Course) -> Submission:
    submission = read_submission("you", path, course)
    if submission.unreadable:
        raise GraderError(f"Grading could not read this work. {submission.unreadable}")
    return structs.replace(submission, notes=notes_for_student(submission, course))
