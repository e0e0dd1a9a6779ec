"""`grader export`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.listing import show_list
from grader.cli.options import HERE, REPORTS, CourseFolder, OutFolder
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
    gradebook: Annotated[
        Path | None, typer.Option(help="The gradebook or worksheet that the LMS gave you.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The assignment's column, if that file has several.")
    ] = None,
) -> None:
    """Write the files that take grades and reports back to students.

    Only settled grades are exported. For Gradescope, this writes an autograder.
    """
    from grader.gradebook import Gradebook
    from grader.lms.autograder import ZIP_NAME, write_autograder
    from grader.lms.export import plan_pages
    from grader.lms.upload import UPLOADS, plan_upload
    from grader.model.course import load_course
    from grader.model.text import clean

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
        title = f"Left out ({len(export.left_out)}), as {folder / lms.value}-left-out.txt lists"
        show_list(title, export.left_out, rest="that file")
        typer.echo(export.summary)
        for notice in export.notices:
            typer.echo(clean(notice))
        files = export.write(book, folder)
    for path in files:
        typer.echo(f"{'Wrote' if lms is System.pages else 'Upload'} {path}")
    if not files:
        typer.echo("There is nothing to upload yet.")
