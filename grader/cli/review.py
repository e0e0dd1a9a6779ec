"""`grader review`."""

import getpass
from typing import Annotated

import typer

from grader.cli.options import HERE, REPORTS, CourseFolder, OutFolder


def run(
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8229,
    name: Annotated[
        str | None, typer.Option(help="Your name in the history. Your login, unless given.")
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="In a regrade, let student code do all you can do.")
    ] = False,
) -> None:
    """Read reports, comment, mark and export in the browser."""
    from grader.model.course import load_course
    from grader.web.app import serve
    from grader.web.jobs import Site

    serve(
        Site(load_course(course).root, out.resolve(), no_sandbox), port, name or getpass.getuser()
    )
