"""From whatever a student handed in to a Submission.

Each file is used as code (choose), shown to markers (answers), or else known to be harmless or kept
for staff (leftovers). Uploads are read one by one, and then combined.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Origin, Submission
from grader.model.text import clean
from grader.submissions.answers import Answers
from grader.submissions.choices import Doubt, apply_choices, doubts, notes_for_student
from grader.submissions.choose import Chooser
from grader.submissions.combining import combine
from grader.submissions.draft import Draft
from grader.submissions.handout import Handout
from grader.submissions.leftovers import Leftovers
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


def read_nodes(student: str, nodes: Iterable[Node], handout: Handout) -> Submission:
    draft = Draft(handout, Submission(student=student))
    try:
        with ExitStack() as archives:
            walk = Walk(archives.enter_context)
            walk.add(nodes)
            chooser = Chooser(walk, draft)
            chooser.choose()
            answers = Answers(walk, draft, chooser.used)
            if handout.answers:
                answers.take(chooser.notebooks)
            Leftovers(answers, chooser.notebooks).account()
    except GraderError as error:
        return Submission(student=student, unreadable=clean(str(error)))
    if not draft.origins and not any(f.parts or f.if_missing for f in draft.passed_over.values()):
        held = clean(", ".join(file.path for file in walk.files[:5])) or "no files"
        why = f"Nothing in it belongs to this assignment: it holds {held}."
        draft.cannot_read(Origin(path=held), why)
    return draft.finish()
