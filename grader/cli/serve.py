"""`grader serve`."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.options import HERE, REPORTS, CourseFolder, Jobs, Lead, NoSandbox, OutFolder, Port


def run(
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    roster: Annotated[
        Path | None,
        typer.Option(help="The class list, as a CSV file.", show_default="the last one given"),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8229,
    url: Annotated[str, typer.Option(help="The https address of the proxy in front.")] = "",
    name: Lead = None,
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Take in students' work, answer with the public checks, and serve the review."""
    from grader.model.course import load_course
    from grader.web.access import public_address
    from grader.web.serving import serve
    from grader.web.site import Site

    site = Site(load_course(course).root, out.resolve(), no_sandbox, public_address(host, url))
    serve(site, host, port, name or getpass.getuser(), roster, jobs)
