"""`grader review`."""

import getpass
from pathlib import Path

import click

from grader.cli import options


@click.command()
@options.course
@options.out
@options.port
@options.name
@options.no_sandbox
def run(course: Path, out: Path, port: int, name: str | None, no_sandbox: bool) -> None:
    """Read reports, comment, mark and export in the browser."""
    from grader.model.course import load_course
    from grader.web.serving import review
    from grader.web.site import Site

    site = Site(load_course(course).root, out.resolve(), no_sandbox)
    review(site, port, name or getpass.getuser())
