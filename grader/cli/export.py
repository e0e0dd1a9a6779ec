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


def run(
    lms: Annotated[System, typer.Argument(help="Where the files will go.", case_sensitive=False)],
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    gradebook: Annotated[
        Path | None, typer.Option(help="The gradebook or worksheet that the LMS gave you.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The assignment's column, if that file has several.")
    ] = None,
) -> None:
    """Write the grades and feedback to upload to an LMS, or an autograder for Gradescope."""
    from grader.gradebook import Gradebook
    from grader.lms.autograder import ZIP_NAME, write_autograder
    from grader.lms.upload import UPLOADS, write_upload
    from grader.model.course import load_course

    loaded, folder = load_course(course), out / "export"
    if lms is System.gradescope:
        if gradebook or column:
            raise GraderError(
                "Gradescope runs an autograder, and takes no --gradebook or --column."
            )
        target = folder / ZIP_NAME
        points = write_autograder(loaded, target)
        typer.echo(f"Upload {target}, and set Autograder Points to {points:g}.")
        typer.echo("It holds the solutions, so it is for staff only.")
        return
    with Gradebook(out, loaded) as book:
        upload = write_upload(book, UPLOADS[lms.value], folder, gradebook, column)
    typer.echo(upload.summary)
    title = f"Left out ({len(upload.left_out)}), as {folder / lms.value}-left-out.txt lists"
    show_list(title, upload.left_out, rest="that file")
    for path in upload.files:
        typer.echo(f"Upload {path}")
    if not upload.files:
        typer.echo("There is nothing to upload yet.")
