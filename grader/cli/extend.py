"""`grader extend`."""

import getpass
from pathlib import Path

import click

from grader.cli import options
from grader.model.errors import GraderError, did_you_mean


@click.command()
@click.argument("student")
@click.argument("when")
@options.course
@options.out
@click.option("--early", is_flag=True, help="The student has no submission in the gradebook yet.")
def run(student: str, when: str, course: Path, out: Path, early: bool) -> None:
    """Give one student, or their whole group, a later due date.

    STUDENT is an id, as in grades.csv, or a group's name. WHEN is like 2027-01-22 or
    '2027-01-22 17:00', or none to take the extension back.
    """
    from grader.gradebook import Gradebook, Target, Value, entering, release
    from grader.gradebook.late import read_moment
    from grader.model.course import load_course
    from grader.reports import write_class_files, write_students
    from grader.reports.overview import remove_leftovers
    from grader.reports.templating import moment, points

    loaded = load_course(course)
    until = None if when.strip().lower() == "none" else read_moment(loaded.late, when)
    with Gradebook(out, loaded, create=early) as book:
        remove_leftovers(book)
        members = book.sharing(student) or book.group_named(student)
        target = Target(kind="extension", student=members[0] if members else student)
        if not (members or early or book.log.mark(target)):
            hint = did_you_mean(student, book.students())
            raise GraderError(
                f"There is no student {student} in the gradebook.{hint} "
                "If their work is still to come, add --early."
            )
        before = [grade for grade in book.grades(members) if grade.listed]
        value = Value(when=until) if until else None
        # One that is given to a group by its name stays with it, whichever member leaves.
        for name in [target.student] if student in members or not members else members:
            target = Target(kind="extension", student=name)
            entering.save(book, target, value, who=getpass.getuser(), seen=book.log.version(target))
        whom = ", ".join(members) or student
        click.echo(f"{whom}: due {moment(until)}." if until else f"{whom}: no extension.")
        if members and release.is_barred(book, members[0]):
            click.echo(
                "They have read the released report, so this takes no new work. To let them hand "
                "in again all the same, open Handing in, in `grader serve`."
            )
        if before:
            write_students(book, members)
            write_class_files(book)
        for old in before:
            whose = f" of {old.student}" if len(before) > 1 else ""
            click.echo(
                f"Score{whose}: {points(old.score)} -> {points(book.grade(old.student).score)}"
            )
