"""`grader submit`."""

from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.argument("link")
@click.argument("path", type=options.EXISTING, required=False)
@options.handout
@click.option(
    "--wait", type=click.FloatRange(0), default=120, help="Seconds to wait for the public checks."
)
@click.option(
    "--assignment", default="", help="Its name in the term.", show_default="the hand-out's"
)
@click.option("--late", is_flag=True, help="Hand in late, even if that lowers your grade.")
def run(
    link: str, path: Path | None, course: Path | None, wait: float, assignment: str, late: bool
) -> None:
    """Hand in your work. Exits 0 only once the server has stored it.

    LINK is your personal link, in quotes. PATH is a folder, zip or notebook (default: your work in
    the hand-out).
    """
    from grader.student.submit import submit

    submit(link, path, course, wait, assignment, late)
