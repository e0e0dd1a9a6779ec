"""Puts a fault into words. Those for a student are safe to show: none of them is the child's."""

import builtins
import linecache
import traceback
from pathlib import Path
from typing import NamedTuple

import pytest

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.text import clean
from grader.sandbox.child.forbidden import LOOPS
from grader.sandbox.host.errors import StudentError
from grader.sandbox.messages import Failure, Place
from grader.source.parsing import as_typed
from grader.source.script import cell_line

Files = dict[str, bytes]


class Line(NamedTuple):
    file: str = ""
    line: int = 0
    code: str = ""
    cell: str = ""


def explain(error: StudentError, files: Files, course: Course, seconds: float) -> str:
    failure = error.failure
    subject = _own_word(failure.subject, files)
    removed = f"uses the name {subject}, which NumPy has removed"
    if not subject:
        removed = f"raised {_builtin(failure)}, at something that only older NumPy allows"
    allowed = ", ".join(("the standard library", *course.packages))
    if failure.kind == "exception" and "LinAlgError" in failure.text:
        return "Your code raised LinAlgError: a matrix is singular, or is not square."
    elsewhere = [file for file in files if file.endswith(f"/{failure.subject}.py")]
    if failure.kind == "package" and subject and elsewhere:
        return f"Your code imports {subject}, but that file is {elsewhere[0]}. Name its folder too."
    if failure.kind == "exception" and not failure.frames:
        return f"`{error.doing}` cannot be used as the hand-out describes ({_builtin(failure)})."
    if given := given_line(failure, files, course):
        lacked = f"imports {subject or 'a module'}, which is not there when work is graded"
        trouble = lacked if failure.kind == "package" else removed
        file = course.scripts.get(given.file, given.file)
        return f"A line that was handed out in {file} {trouble}."
    return {
        "missing": f"`{error.doing}` is not there.",
        "syntax": "Python cannot read your file: it has a syntax error.",
        "package": f"Your code imports {subject or 'a module'}, which is not in your submission "
        f"and not a package that this course allows ({allowed}).",
        "removed-name": f"Your code {removed}. The mathematics may be right.",
        "timeout": f"Your code did not finish within the time limit ({seconds:g} s for one call). "
        "Look for a loop whose stopping test is never met, or a wait.",
        "memory": f"Your code needed more than the {course.limits.memory_mb} MB of memory allowed.",
        "too-large": "Your code returned or wrote too much data, or started too many threads.",
        "input": "Your code asks for input, and nobody is there to type it.",
        "exit": "Your code made Python exit before it gave an answer.",
        "crash": "Python itself crashed while it ran your code.",
        "blocked": "Your code tried something that grading does not allow: a file outside its own "
        "folder, the network, or another process.",
    }.get(failure.kind, f"Your code raised {_builtin(failure)}.")


def given_line(failure: Failure, files: Files, course: Course) -> Line | None:
    """The line that needs a missing package or a removed name, if the student did not write it."""
    if failure.kind not in ("package", "removed-name"):
        return None
    at = place_of(failure.frames[-1:], files, course)
    if not at.line:
        return None
    given = {line.strip() for line in course.stubs().get(at.file, b"").split(b"\n")}
    return at if files[at.file].split(b"\n")[at.line - 1].strip() in given else None


def explain_forbidden(name: str) -> str:
    what = "a loop or a comprehension" if name == LOOPS else f"`{name}`"
    return f"Your code uses {what}, which is not allowed here."


def explain_survived(failure: Failure, files: Files, course: Course) -> str:
    """It names the top-level statement, and not the line far inside that it led to."""
    place = place_of(failure.frames[:1], files, course)
    where = f"Line {place.line} of {place.file}" if place.line else "Code outside your functions"
    error = StudentError(failure, place.file, False)
    why = explain(error, files, course, course.limits.cpu_seconds)
    if place.cell:
        return f"The statement at {place.cell} (`{place.code}`) fails, and was passed over. {why}"
    return f"{where} fails when the file is imported. {why}"


def place_of(frames: list[Place], files: Files, course: Course) -> Line:
    """The innermost line that the student wrote, read from our own copy of their file."""
    known = [(file, line) for file, line in frames if file in files]
    stubs = course.stubs() if len({file for file, _ in known}) > 1 else {}
    own = [(file, line) for file, line in known if files[file] != stubs.get(file)]
    for file, line in (own or known)[-1:]:
        lines = files[file].decode(errors="replace").split("\n")
        if 0 < line <= len(lines):
            cell = cell_line(files[file], line)
            code = as_typed(lines[line - 1]) if cell else lines[line - 1]
            return Line(file, line, clean(code.strip(), 200), cell)
    return Line()


def _builtin(failure: Failure) -> str:
    names = [base.partition(" ")[0].removeprefix("builtins:") for base in failure.bases]
    return next((name for name in names if hasattr(builtins, name)), "an exception")


def _own_word(word: str, files: Files) -> str:
    """A name from the child may spell out hidden data, unless the student had typed it anyway."""
    typed = word.isidentifier() and any(word.encode() in text for text in files.values())
    return f"`{word[:60]}`" if typed else ""


def locate(
    error: BaseException, course: Course, file: Path | None = None, source: bool = False
) -> str:
    """An error in the course's own code, as `file:line: message`."""
    place = f"{file}:1: " if file else ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(course.solutions) or path.is_relative_to(course.assignment):
            place = f"{path}:{line}: "
            place += f"{linecache.getline(str(path), line).strip()}\n" if source else ""
    if error.__cause__ and isinstance(error, GraderError):
        return f"{place}{error}\n{locate(error.__cause__, course)}"
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    if isinstance(error, pytest.FixtureLookupError):
        where = f"{error.request.node.path}:{(error.request.node.reportinfo()[1] or 0) + 1}"
        return f"{where}: there is no fixture `{error.argname}`."
    return f"{place}{'' if isinstance(error, GraderError) else type(error).__name__ + ': '}{error}"
