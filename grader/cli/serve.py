"""`grader serve`."""

import getpass
from pathlib import Path

import click

from grader.cli import options


@click.command()
@options.course
@options.out
@click.option(
    "--roster",
    type=options.PATH,
    help="The class list, as a CSV file.",
    show_default="the last one given",
)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@options.port
@click.option("--url", default="", help="The https address of the proxy in front.")
@options.name
@options.jobs
@options.no_sandbox
def run(
    course: Path,
    out: Path,
    roster: Path | None,
    host: str,
    port: int,
    url: str,
    name: str | None,
    jobs: int | None,
    no_sandbox: bool,
) -> None:
    """Take in students' work, answer with the public checks, and serve the review."""
    from grader.web.access import public_address
    from grader.web.serving import serve
    from grader.web.site import Site

    root = options.current_course(course).root
    site = Site(root, out.resolve(), no_sandbox, public_address(host, url))
    serve(site, host, port, name or getpass.getuser(), roster, jobs)
