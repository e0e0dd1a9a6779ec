"""`grader withdraw`."""

import getpass
from typing import Annotated

import typer

from grader.cli.options import HERE, REPORTS, CourseFolder, OutFolder
from grader.model.errors import GraderError, did_you_mean


def run(
    students: Annotated[list[str], typer.Argument(help="Ids, as in grades.csv.")],
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    undo: Annotated[bool, typer.Option("--undo", help="Put them back in the class.")] = False,
) -> None:
    """Take students out of the reports and exports. Their work and marks are kept."""
    from grader.gradebook import Gradebook, Target, Value
    from grader.model.course import load_course
    from grader.reports import write_reports

    with Gradebook(out, load_course(course)) as book:
        for student in students:
            if student not in book:
                hint = did_you_mean(student, book.students() + book.students("withdrawn"))
                raise GraderError(f"There is no student {student} in the gradebook.{hint}")
        for student in students:
            target, value = Target(kind="withdrawn", student=student), None if undo else Value()
            book.save(target, value, who=getpass.getuser(), seen=book.version(target))
            typer.echo(f"{student}: {'in the class' if undo else 'withdrawn'}.")
        write_reports(book)
