"""The passed-over files that staff must look at, and what follows from their choices."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from grader.model.course import Course
from grader.model.records import Submission


class Doubt(NamedTuple):
    key: str  # What a choice is stored under.
    path: str
    reason: str
    parts: dict[str, str]  # Each part that the file can be used for, with its name for people.


def doubts(
    submission: Submission, code: Collection[str], written: Collection[str], course: Course
) -> list[Doubt]:
    """`code` and `written` are the problems whose code, or answer, is short of full marks."""
    short = {course.problems[name].file: course.problems[name].file for name in code}
    short |= {f"written/{name}": f"the answer to {name}" for name in written}
    found = []
    for file in submission.passed_over:
        if parts := {part: short[part] for part in file.parts if part in short}:
            reason = f"{file.origin.path} may be {next(iter(parts.values()))}."
            found.append(Doubt(file.key, file.origin.path, reason, parts))
    return found


def apply_choices(
    submission: Submission, choices: Mapping[str, Sequence[str]], course: Course
) -> Submission:
    """`choices` has, by a Doubt's key, the parts to use that file for. With none, it is ignored."""
    files = dict(submission.files)
    for key in choices.keys() & files.keys():
        files |= {p if p.endswith(".py") else f"{p}.md": files[key] for p in choices[key]}
    left = tuple(file for file in submission.passed_over if file.key not in choices)
    return structs.replace(submission, files=files, passed_over=left)
