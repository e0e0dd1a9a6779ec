"""`grader serve`."""

import getpass
from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.option(
    "--course", type=options.PATH, default=".", help="The folder of course.toml, or of term.toml."
)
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
    """Serve one assignment or a whole term: the questions, handing in, and the review."""
    from grader.model.course import COURSE_FILE, load_course
    from grader.term.settings import TERM_FILE
    from grader.web.access import public_address
    from grader.web.serving import serve
    from grader.web.site import Site

    if (course / TERM_FILE).is_file() and not (course / COURSE_FILE).is_file():
        course = course / TERM_FILE
    is_term = course.is_file() and course.name != COURSE_FILE
    source = course.resolve() if is_term else load_course(course).root
    site = Site(source, out.resolve(), no_sandbox, public_address(host, url))
    site.load = options.current_course
    serve(site, host, port, name or getpass.getuser(), roster, jobs)
