"""`grader adopt`."""

from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.argument("source", type=options.PATH)
@click.argument("folder", metavar="DIR", type=options.PATH)
@click.option(
    "--starter",
    metavar="DIR",
    type=options.PATH,
    help="The assignment as students get it, if it has no markers.",
)
@click.option(
    "--also",
    metavar="PATH",
    type=options.PATH,
    multiple=True,
    help="Another right solution, or a folder of them, to try the checks on.",
)
@click.option(
    "--renew", is_flag=True, help="Renew the cases of the course in DIR, and keep your edits."
)
def run(
    source: Path, folder: Path, starter: Path | None, also: tuple[Path, ...], renew: bool
) -> None:
    """Make a course, with its checks, from a solved assignment.

    Put your solution between the lines ### BEGIN SOLUTION and ### END SOLUTION, and have a script
    or notebook call each function. An nbgrader or Otter notebook works as it is.

    SOURCE is the solved assignment: a folder or one file. DIR is a new folder, for the course.
    """
    from grader.adopt import adopt
    from grader.authoring.summary import summary

    print(summary(adopt(source, folder, starter, also, renew), folder))
