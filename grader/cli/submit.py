"""`grader submit`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    link: Annotated[str, typer.Argument(help="Your personal link, in quotes.")],
    path: Annotated[
        Path | None,
        typer.Argument(
            exists=True, help="A folder, zip or notebook.", show_default="your work in the hand-out"
        ),
    ] = None,
    course: Annotated[
        Path | None, typer.Option(help="The unzipped hand-out, if you are not inside it.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, help="Seconds to wait for the public checks.")
    ] = 120,
) -> None:
    """Hand in your work. Exits 0 only once the server has stored it."""
    from grader.student.submit import submit

    submit(link, path, course, wait)
