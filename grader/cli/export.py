"""`grader export`."""

from enum import Enum
from typing import Annotated

import typer

from grader.cli.listing import show_export
from grader.cli.options import HERE, REPORTS, ColumnTitle, CourseFolder, LmsGradebook, OutFolder
from grader.model.errors import GraderError


class System(str, Enum):
    canvas = "canvas"
    moodle = "moodle"
    blackboard = "blackboard"
    brightspace = "brightspace"
    gradescope = "gradescope"
    pages = "pages"


def run(
    lms: Annotated[
        System,
        typer.Argument(
            help="Where the files will go. `pages` suits any class.", case_sensitive=False
        ),
    ],
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    gradebook: LmsGradebook = None,
    column: ColumnTitle = None,
) -> None:
    """Write the files that take grades and reports back to students.

    Only settled grades are exported. For Gradescope, this writes an autograder.
    """
    from grader.gradebook import Gradebook
    from grader.lms.autograder import ZIP_NAME, write_autograder
    from grader.lms.export import plan_pages
    from grader.lms.upload import UPLOADS, plan_upload
    from grader.model.course import load_course

    loaded, folder = load_course(course), out / "export"
    if (gradebook or column) and lms.value not in UPLOADS:
        raise GraderError(f"`grader export {lms.value}` takes no --gradebook or --column.")
    if lms is System.gradescope:
        target = folder / ZIP_NAME
        points = write_autograder(loaded, target)
        typer.echo(f"Upload {target}, and set Autograder Points to {points:g}.")
        typer.echo("It holds the solutions, so it is for staff only.")
        return
    with Gradebook(out, loaded) as book:
        if lms is System.pages:
            export = plan_pages(book)
        else:
            export = plan_upload(book, UPLOADS[lms.value], folder, gradebook, column)
        show_export(export, folder)
