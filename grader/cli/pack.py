"""`grader pack`."""

from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.argument("folder", type=options.EXISTING, required=False)
@options.handout
@click.option(
    "--out",
    type=options.PATH,
    help="The zip to write.",
    show_default="submission.zip, beside course.toml",
)
def run(folder: Path | None, course: Path | None, out: Path | None) -> None:
    """Make the zip to submit, and say what is missing from it.

    FOLDER is a folder or notebook (default: your work in the hand-out).
    """
    from grader.student.pack import pack
    from grader.student.work import elsewhere, find_course

    found = find_course(course, [str(folder)] if folder else [])
    pack(found, elsewhere(folder, found), out or found.root / "submission.zip")
