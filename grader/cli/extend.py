"""`grader extend`."""

import getpass
from typing import Annotated

import typer

from grader.cli.options import HERE, REPORTS, CourseFolder, OutFolder
from grader.model.errors import GraderError, did_you_mean


def run(
    student: Annotated[
        str, typer.Argument(help="The student's id, as in grades.csv, or a group's name.")
    ],
    when: Annotated[
        str, typer.Argument(help="2027-01-22, '2027-01-22 17:00', or none to take it back.")
    ],
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    early: Annotated[
        bool, typer.Option("--early", help="The student has no submission in the gradebook yet.")
    ] = False,
) -> None:
    """Give one student, or their whole group, a later due date."""
    from grader.gradebook import Gradebook, Target, Value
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
        if not (members or early or book.mark(target)):
            hint = did_you_mean(student, book.students())
            raise GraderError(
                f"There is no student {student} in the gradebook.{hint} "
                "If their work is still to come, add --early."
            )
        before = [grade for grade in book.grades(members) if grade.listed]
        value = Value(when=until) if until else None
        book.save(target, value, who=getpass.getuser(), seen=book.version(target))
        whom = ", ".join(members) or student
        typer.echo(f"{whom}: due {moment(until)}." if until else f"{whom}: no extension.")
        if before:
            write_students(book, members)
            write_class_files(book)
        for old in before:
            whose = f" of {old.student}" if len(before) > 1 else ""
            typer.echo(
                f"Score{whose}: {points(old.score)} -> {points(book.grade(old.student).score)}"
            )
