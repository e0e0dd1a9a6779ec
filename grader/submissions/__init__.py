"""From whatever a student handed in to a Submission.

Each file is used as code (choose, helpers), shown to markers (answers), or else listed for staff
(leftovers). Uploads are read one by one, and then combined.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Origin, Submission
from grader.model.text import clean
from grader.source.imports import imported_files
from grader.submissions.answers import Answers
from grader.submissions.choices import Doubt, apply_choices, doubts, notes_for_student
from grader.submissions.choose import Chooser
from grader.submissions.combining import combine
from grader.submissions.draft import Draft
from grader.submissions.handout import Handout
from grader.submissions.leftovers import account
from grader.submissions.tree import Node, Walk, node_at

__all__ = [
    "Doubt",
    "apply_choices",
    "combine",
    "doubts",
    "notes_for_student",
    "read_nodes",
    "read_submission",
]


def read_submission(student: str, path: Path, course: Course) -> Submission:
    """A folder, archive, notebook or single file. A bad one comes back `unreadable`."""
    try:
        node = node_at(path)
        nodes = node.children() if node.list else (node,)
    except GraderError as error:
        return Submission(student=student, unreadable=clean(str(error)))
    return read_nodes(student, nodes, Handout(course))


def _only_in_folder(draft: Draft) -> set[str]:
    """The files that came with the source folder, and that no problem imports, may be anything."""
    stubs = draft.handout.stubs
    imported = set(imported_files(stubs, stubs | draft.code))
    paths = {name: origin.path for name, origin in draft.origins.items()}
    return set(paths.values()) - {path for name, path in paths.items() if name in imported}


def read_nodes(student: str, nodes: Iterable[Node], handout: Handout) -> Submission:
    draft = Draft(handout, Submission(student=student))
    try:
        with ExitStack() as archives:
            walk = Walk(archives.enter_context)
            walk.add(nodes)
            chooser = Chooser(walk, draft)
            chooser.choose()
            graded = chooser.used - _only_in_folder(draft)
            Answers(walk, draft, set(graded)).take(chooser.notebooks)
            account(walk, draft, chooser.notebooks, graded)
    except GraderError as error:
        return Submission(student=student, unreadable=clean(str(error)))
    is_work = any(handout.answers or not name.startswith("written/") for name in draft.origins)
    if not is_work and not any(f.parts or f.if_missing for f in draft.passed_over.values()):
        held = clean(", ".join(file.path for file in walk.files[:5])) or "no files"
        why = f"Nothing in it belongs to this assignment: it holds {held}."
        draft.cannot_read(Origin(path=held), why)
    return draft.finish()
