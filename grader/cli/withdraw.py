"""`grader withdraw`."""

import getpass
from pathlib import Path

import click

from grader.cli import options
from grader.model.errors import GraderError, did_you_mean


@click.command()
@click.argument("students", nargs=-1, required=True)
@options.course
@options.out
@click.option("--undo", is_flag=True, help="Put them back in the class.")
def run(students: tuple[str, ...], course: Path, out: Path, undo: bool) -> None:
    """Take students out of the reports and exports. Their work and marks are kept.

    STUDENTS are ids, as in grades.csv.
    """
    from grader.gradebook import Gradebook, Target, Value, entering
    from grader.model.course import load_course
    from grader.reports import write_reports

    with Gradebook(out, load_course(course)) as book:
        for student in students:
            if student not in book:
                hint = did_you_mean(student, book.students() + book.students("withdrawn"))
                raise GraderError(f"There is no student {student} in the gradebook.{hint}")
        for student in students:
            target, value = Target(kind="withdrawn", student=student), None if undo else Value()
            entering.save(book, target, value, who=getpass.getuser(), seen=book.log.version(target))
            click.echo(f"{student}: {'in the class' if undo else 'withdrawn'}.")
        write_reports(book)
