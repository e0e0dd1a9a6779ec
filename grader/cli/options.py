"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from grader.model.course import Course

PATH = click.Path(path_type=Path)
EXISTING = click.Path(path_type=Path, exists=True)

course = click.option("--course", type=PATH, default=".", help="The folder that holds course.toml.")
handout = click.option(
    "--course", type=PATH, help="The unzipped hand-out, if you are not inside it."
)
out = click.option(
    "--out", type=PATH, default="reports", help="The folder of reports and gradebook."
)
jobs = click.option(
    "--jobs", type=click.IntRange(1), help="Processes to use.", show_default="all cores"
)
port = click.option(
    "--port", type=click.IntRange(0, 65535), default=8229, help="0 picks a free one."
)
name = click.option("--name", help="Your name in the history. Your login, unless given.")
no_sandbox = click.option(
    "--no-sandbox", is_flag=True, help="Let student code do all that you can do."
)
gradebook = click.option(
    "--gradebook", type=PATH, help="The gradebook or worksheet that the LMS gave you."
)
column = click.option("--column", help="The column to fill, if that file has several.")


def current_course(folder: Path, retries: bool = False) -> "Course":
    """The course, first made again if it has a master and that has changed."""
    from grader.model.course import load_course

    course = load_course(folder)
    if not course.master:
        return course
    from grader.masters import follow

    return follow(course, click.echo, retries)
