"""`grader pack`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    folder: Annotated[
        Path | None,
        typer.Argument(
            exists=True, help="A folder or notebook.", show_default="your work in the hand-out"
        ),
    ] = None,
    course: Annotated[
        Path | None, typer.Option(help="The unzipped hand-out, if you are not inside it.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The zip to write.", show_default="submission.zip, beside course.toml"),
    ] = None,
) -> None:
    """Make the zip to submit, and say what is missing from it."""
    from grader.student.pack import pack
    from grader.student.work import elsewhere, find_course

    found = find_course(course, [str(folder)] if folder else [])
    pack(found, elsewhere(folder, found), out or found.root / "submission.zip")
