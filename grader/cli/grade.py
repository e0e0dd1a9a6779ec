"""`grader grade`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from grader.cli import options
from grader.cli.listing import show_list
from grader.model.errors import GraderError

if TYPE_CHECKING:
    from grader.reports.summary import Summary


@click.command()
@click.argument("submissions", type=options.PATH, required=False)
@options.course
@options.out
@options.jobs
@click.option(
    "--scheduler", metavar="ADDRESS", help="Grade on the Dask cluster with this scheduler."
)
@click.option("--roster", type=options.PATH, help="The class list, as a CSV file.")
@options.no_sandbox
@click.option("--demo", is_flag=True, help="Grade a class made from the course's own solutions.")
def run(
    submissions: Path | None,
    course: Path,
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    roster: Path | None,
    no_sandbox: bool,
    demo: bool,
) -> None:
    """Grade a class, and write its reports and gradebook.

    SUBMISSIONS is a folder with a folder, zip or notebook for each student, or an LMS download.
    With none, the gradebook's submissions are graded again.
    """
    from grader import sandbox
    from grader.run import grade_class

    if demo and submissions:
        raise GraderError("--demo makes its own class. Leave out either it or the submissions.")
    if roster and not submissions:
        raise GraderError("--roster is read together with the submissions. Name them too.")
    if scheduler == "":
        raise GraderError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    if scheduler and jobs:
        raise GraderError("With --scheduler, the workers' threads are the jobs. Leave out --jobs.")
    loaded = options.current_course(course)
    confined = not no_sandbox and (not demo or sandbox.available())
    made_up = None
    if demo:
        from grader.authoring.demo import demo_class

        made_up = demo_class(loaded)
    try:
        with progress_bar() as progress:
            summary = grade_class(
                loaded,
                out,
                submissions,
                roster=roster,
                demo=made_up,
                jobs=jobs,
                scheduler=scheduler,
                isolation="sandbox" if confined else "process",
                progress=progress,
            )
    except KeyboardInterrupt:
        click.echo("Stopped. What was graded is saved: the same command goes on from there.")
        raise SystemExit(130) from None
    show_summary(summary, out)


def show_summary(summary: "Summary", out: Path) -> None:
    for line in summary.headlines:
        click.echo(line)
    for title, entries in summary.concerns.items():
        show_list(title, entries, rest="the index")
    show_list("Scores that moved", summary.moves)
    if summary.before and not summary.moves:
        click.echo("No score moved.")
    click.echo(f"Open {out / 'index.html'}")


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Grading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
