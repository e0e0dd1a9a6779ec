"""`grader adopt`."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    source: Annotated[Path, typer.Argument(help="The solved assignment: a folder or one file.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, for the course.")],
    starter: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The assignment as students get it, if it has no markers."
        ),
    ] = None,
) -> None:
    """Make a course, with its checks, from a solved assignment.

    Put your solution between the lines ### BEGIN SOLUTION and ### END SOLUTION, and have a script
    or notebook call each function. An nbgrader or Otter notebook works as it is.
    """
    from grader.authoring.adopt import adopt
    from grader.authoring.adopt.summary import summary

    print(summary(adopt(source, folder, starter), folder))
