"""`grader grade`."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.listing import show_list
from grader.cli.options import HERE, REPORTS, CourseFolder, Jobs, OutFolder
from grader.model.errors import GraderError


def run(
    submissions: Annotated[
        Path | None,
        typer.Argument(
            help="A folder with a folder, zip or notebook for each student, or an LMS download. "
            "With none, the gradebook's submissions are graded again.",
            show_default=False,
        ),
    ] = None,
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Grade on the Dask cluster with this scheduler."),
    ] = None,
    roster: Annotated[Path | None, typer.Option(help="The class list, as a CSV file.")] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Let student code do all that you can do.")
    ] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help="Grade a class made from the course's own solutions.")
    ] = False,
) -> None:
    """Grade a class, and write its reports and gradebook."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from grader import sandbox
    from grader.authoring.demo import demo_class
    from grader.model.course import load_course
    from grader.run import grade_class

    if demo and submissions:
        raise GraderError("--demo makes its own class. Leave out either it or the submissions.")
    if roster and not submissions:
        raise GraderError("--roster is read together with the submissions. Name them too.")
    if scheduler == "":
        raise GraderError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    if scheduler and jobs:
        raise GraderError("With --scheduler, the workers' threads are the jobs. Leave out --jobs.")
    loaded = load_course(course)
    confined = not no_sandbox and (not demo or sandbox.available())
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Grading", total=None)
    try:
        with bar:
            summary = grade_class(
                loaded,
                out,
                submissions,
                roster=roster,
                demo=demo_class(loaded) if demo else None,
                jobs=jobs,
                scheduler=scheduler,
                isolation="sandbox" if confined else "process",
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. What was graded is saved: the same command goes on from there.")
        raise typer.Exit(130) from None
    for line in summary.headlines:
        typer.echo(line)
    for title, entries in summary.concerns.items():
        show_list(title, entries, rest="the index")
    show_list("Scores that moved", summary.moves)
    if summary.before and not summary.moves:
        typer.echo("No score moved.")
    typer.echo(f"Open {out / 'index.html'}")
