"""From whatever a student handed in to a Submission."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import Submission
from grader.model.text import clean
from grader.submissions.choices import Doubt, apply_choices, doubts
from grader.submissions.choose import Chooser
from grader.submissions.combining import combine
from grader.submissions.handout import Handout
from grader.submissions.tree import Node, Walk, node_at

__all__ = ["Doubt", "apply_choices", "combine", "doubts", "read_nodes", "read_submission"]


def read_submission(student: str, path: Path, course: Course) -> Submission:
    """A folder, zip, notebook or single file. A bad one comes back `unreadable`."""
    try:
        node = node_at(path)
        nodes = node.children() if node.list else (node,)
    except GraderError as error:
        return Submission(student=student, unreadable=clean(str(error)))
    return read_nodes(student, nodes, Handout(course))


def read_nodes(student: str, nodes: Iterable[Node], handout: Handout) -> Submission:
    try:
        with ExitStack() as zips:
            walk = Walk(zips.enter_context)
            walk.add(nodes)
            chooser = Chooser(walk, handout)
            chooser.choose()
    except GraderError as error:
        return Submission(student=student, unreadable=clean(str(error)))
    return Submission(
        student=student,
        files=dict(sorted(chooser.files.items())),
        notebook=clean(chooser.notebook),
        notes=tuple(clean(note) for note in chooser.notes),
    )
