"""Whom a group's note was given to, and for which work.

A group's key depends on the checks, so it cannot say that. When staff save a note, each member gets
a `kept` entry with their work and its score, and so does a student whose new work joins the group.
The note then holds for them whatever becomes of the key. It is in doubt if the work or score moves.
"""

from grader.gradebook.attempts import Entry
from grader.gradebook.grades import Grade, Marks
from grader.gradebook.log import Log
from grader.gradebook.marks import Mark, Target, Value, basis, keeper
from grader.model.course import Course


def give(
    log: Log, course: Course, grade: Grade, entry: Entry, marks: Marks, only: Mark | None
) -> None:
    """For the notes that the student has no entry for or, anew, for `only` that one."""
    for name, part in grade.problems.items():
        for key, title in part.groups.items():
            if only:
                is_due = (only.target.problem, only.target.slot) == (name, key)
            else:
                is_due = not marks.get("kept", name, key)
            if is_due and marks.get("group", name, key):
                target = Target(kind="kept", student=grade.student, problem=name, slot=key)
                # Nobody saw a latecomer's work, so its entry lapses if an upload leaves the team.
                made_of = () if only else entry.attempts[: entry.counted + 1]
                ids = tuple(attempt.id for attempt in made_of)
                value = Value(text=title, without=part.automatic, offered=ids)
                made_on = basis(target, value, entry, course)
                log.give(keeper(target, value, entry, course), value, made_on)
