"""The passed-over files that staff must look at, and what follows from their choices."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from posixpath import basename
from typing import NamedTuple

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import PassedOver, Submission
from grader.model.text import decode, read_python
from grader.source.notebook import read_cells
from grader.source.parsing import UNPARSABLE
from grader.source.script import is_script, script_of
from grader.submissions.answers import answer_ending
from grader.submissions.attempted import named_lines, worked_on
from grader.submissions.combining import take_spare_helpers
from grader.submissions.draft import Draft, two_versions
from grader.submissions.handout import Handout
from grader.submissions.kinds import kind_of


class Doubt(NamedTuple):
    key: str  # What a choice is stored under.
    path: str
    reason: str
    parts: dict[str, str]  # Each part that the file can be used for, with its name for people.


def doubts(
    submission: Submission, code: Collection[str], written: Collection[str], course: Course
) -> list[Doubt]:
    """`code` and `written` are the problems whose code, or answer, is short of full marks.

    It does not need the submission's files.
    """
    short = {course.problems[name].file for name in code} | {f"written/{n}" for n in written}
    asked = {problem.file for problem in course.problems.values()}
    found = []
    for file in submission.passed_over:
        possible = sorted({*file.parts, *(p for p in file.if_missing if p in submission.missing)})
        parts = {
            part: _label(part)
            for part in possible
            # Any problem may need a helper.
            if part in short
            or file.rival
            or submission.unreadable
            or (code and part.endswith(".py") and part not in asked)
        }
        if not parts:
            continue
        first, *others = parts.values()
        more = f", or {len(others)} other part{'s' * (len(others) > 1)}" if others else ""
        reason = file.why or f"{file.origin.path} may be {first}{more}."
        reason = two_versions(file, submission.origins) if file.rival else reason
        found.append(Doubt(file.key, file.origin.path, reason, {} if file.why else parts))
    return found


def notes_for_student(submission: Submission, course: Course) -> tuple[str, ...]:
    """How it was read, and each file that may be work and is not used, whatever the scores are."""
    unused = [
        f"{doubt.reason} It is not used unless the staff choose it."
        for doubt in doubts(submission, course.coding, course.problems, course)
        if doubt.reason not in submission.notes
    ]
    return (*submission.notes, *unused)


def apply_choices(
    submission: Submission, choices: Mapping[str, Sequence[str]], course: Course
) -> Submission:
    """`choices` has, by a Doubt's key, the parts to use that file for. With none, it is ignored."""
    decided = {file.key: file for file in submission.passed_over if file.key in choices}
    if not decided:
        return submission
    draft = Draft(Handout(course), submission)
    for key in [key for key in choices if key in decided]:
        origin, raw = decided[key].origin, draft.files.get(key)
        draft.forget(key)
        for part in choices[key]:
            if raw is not None:
                _use(draft, part, raw, decided[key])
                draft.notes.append(f"The staff chose {basename(origin.path)} as {_label(part)}.")
    take_spare_helpers(draft)
    return draft.finish()


def _label(part: str) -> str:
    return part.replace("written/", "the answer to ")


def _use(draft: Draft, part: str, raw: bytes, file: PassedOver) -> None:
    origin, kind = file.origin, kind_of(file.origin.path, raw)
    if part.startswith("written/"):
        ending = "md" if kind == "text" else answer_ending(kind, origin.path, raw)
        content = decode(raw).encode() if kind == "text" else raw
        draft.add_answer(part.removeprefix("written/"), ending, content, origin)
        return
    if kind == "notebook":
        draft.notebook = basename(origin.path)
        with suppress(GraderError):  # A rival from a notebook is kept as its module.
            script = script_of(read_cells(raw)).encode()
            raw = draft.handout.notebooks.read(raw)[0].get(part, script)
    code, graded = read_python(raw), draft.files.get(part)
    if graded and not file.rival and not is_script(graded):
        with suppress(*UNPARSABLE):
            code = _completed(code, graded, draft.handout.stubs.get(part, b""))
    draft.put(part, code, origin)


def _completed(chosen: bytes, graded: bytes, stub: bytes) -> bytes:
    """What has only some of the stub's definitions is added to the file, which keeps the rest."""
    lacking = tuple(worked_on(graded, stub) - worked_on(chosen, stub))
    blank = named_lines(lacking, chosen.decode())
    own = [line for number, line in enumerate(chosen.split(b"\n"), 1) if number not in blank]
    return b"\n".join([graded, *own]) if lacking else chosen
