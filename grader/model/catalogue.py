"""A course's own example submissions: its named mistakes and its other correct solutions."""

import re

from grader.model.course import COURSE_FILE, Course, Table, problem_error
from grader.model.errors import GraderError
from grader.model.text import read_toml

Patch = tuple[tuple[str, str], ...]  # Pairs of old and new text, in the problem's file.


class Mistake(Table, frozen=True, kw_only=True):
    title: str
    hint: str
    patch: Patch
    variants: tuple[Patch, ...] = ()  # Other forms of it, which give other values.

    @property
    def patches(self) -> tuple[Patch, ...]:
        return (self.patch, *self.variants)


def load_mistakes(course: Course, problem: str) -> dict[str, Mistake]:
    path = course.solutions / "mistakes" / f"{problem}.toml"
    return read_toml(path, dict[str, Mistake]) if path.exists() else {}


def apply_patch(files: dict[str, bytes], file: str, patch: Patch, name: str) -> dict[str, bytes]:
    """`files` with the mistake called `name` made in `file`."""
    text = files[file].decode()
    for old, new in patch:
        if text.count(old) != 1:
            raise GraderError(
                f"The mistake {name} no longer applies: {old!r} is in {file} "
                f"{text.count(old)} times, and must be there once."
            )
        text = text.replace(old, new)
    return files | {file: text.encode()}


def correct_solutions(course: Course) -> dict[str, dict[str, bytes]]:
    """Each folder of `solutions/correct`, with the reference's files where it has none."""
    reference = course.reference()
    folders = sorted((course.solutions / "correct").glob("*"))
    found = {folder.name: course.sources(folder) for folder in folders if folder.is_dir()}
    return {name: reference | files for name, files in found.items() if files}


def check_examples(course: Course) -> None:
    """A misspelt name here would silently cost follow-through credit, a hint or a test."""
    reference = course.reference()
    for name, problem in course.coding.items():
        for base, provided in problem.builds_on.items():
            source = reference.get(course.problems[base].file, b"").decode()
            for wanted in provided:
                top, _, method = map(re.escape, wanted.partition("."))
                form = rf"^(def |class |from .* import .*)?\b{top}\b"
                if not re.search(form + rf"(?s:.*)\bdef {method}\b" * bool(method), source, re.M):
                    complaint = f"builds on `{wanted}`, which the reference of {base} does not have"
                    raise problem_error(course.root / COURSE_FILE, name, complaint)
    for path in course.solutions.glob("mistakes/*.toml"):
        if path.stem not in course.coding:
            raise GraderError(f"{path}:1: course.toml has no problem {path.stem} with a file.")
    for folder in course.solutions.glob("correct/*"):
        files = course.sources(folder)
        if files and files.keys().isdisjoint(reference):
            raise GraderError(f"{folder}: none of its files has the name of one in solutions/src.")
