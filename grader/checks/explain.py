"""Puts a fault in student code into words that are safe to show: none of them is the child's."""

import builtins
from typing import NamedTuple

from grader.checks.proxy import StudentError
from grader.model.course import Course
from grader.model.text import clean
from grader.sandbox.messages import Failure, Opening


class Place(NamedTuple):
    file: str = ""
    line: int = 0
    code: str = ""


def explain(error: StudentError, opening: Opening, course: Course) -> str:
    failure, limits = error.failure, course.limits
    subject = _own_word(failure.subject, opening)
    removed = f"the name {subject}" if subject else "a feature"
    allowed = ", ".join(("the standard library", *course.packages))
    if failure.kind == "exception" and "LinAlgError" in failure.text:
        return "Your code raised LinAlgError: a matrix is singular, or is not square."
    if failure.kind == "exception" and not failure.frames:
        return f"`{error.doing}` cannot be used as the hand-out describes ({_builtin(failure)})."
    return {
        "missing": f"`{error.doing}` is not there.",
        "syntax": "Python cannot read your file: it has a syntax error.",
        "package": f"Your code imports {subject or 'a module'}, which is not in your submission "
        f"and not a package that this course allows ({allowed}).",
        "removed-name": f"Your code uses {removed}, which NumPy has removed. "
        "The mathematics may be right.",
        "timeout": f"Your code did not finish within the time limit ({limits.cpu_seconds:g} s for "
        "one call). Look for a loop whose stopping test is never met, or a wait.",
        "memory": f"Your code needed more than the {limits.memory_mb} MB of memory allowed.",
        "too-large": "Your code returned or wrote too much data, or started too many threads.",
        "input": "Your code asks for input, and nobody is there to type it.",
        "exit": "Your code made Python exit before it gave an answer.",
        "crash": "Python itself crashed while it ran your code.",
        "blocked": "Your code tried something that grading does not allow: a file outside its own "
        "folder, the network, or another process.",
    }.get(failure.kind, f"Your code raised {_builtin(failure)}.")


def explain_survived(failure: Failure, opening: Opening, course: Course) -> str:
    place = place_of(failure, opening, {})
    where = f"Line {place.line} of {place.file}" if place.line else "Code outside your functions"
    why = explain(StudentError(failure, place.file, False), opening, course)
    return f"{where} fails when the file is imported. {why}"


def place_of(failure: Failure, opening: Opening, stubs: dict[str, bytes]) -> Place:
    """The innermost line that the student wrote, read from our own copy of their file."""
    frames = [(file, line) for file, line in failure.frames if file in opening.files]
    own = [(file, line) for file, line in frames if opening.files[file] != stubs.get(file)]
    for file, line in (own or frames)[-1:]:
        lines = opening.files[file].decode(errors="replace").split("\n")
        if 0 < line <= len(lines):
            return Place(file, line, clean(lines[line - 1].strip(), 200))
    return Place()


def _builtin(failure: Failure) -> str:
    return next((name for name in failure.bases[:1] if hasattr(builtins, name)), "an exception")


def _own_word(word: str, opening: Opening) -> str:
    """A name from the child may spell out hidden data, unless the student had typed it anyway."""
    typed = word.isidentifier() and any(word.encode() in text for text in opening.files.values())
    return f"`{word[:60]}`" if typed else ""
