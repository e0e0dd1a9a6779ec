"""`grader grade`."""

import statistics
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.listing import show_list
from grader.cli.options import HERE, REPORTS, CourseFolder, Jobs, OutFolder
from grader.model.errors import GraderError

if TYPE_CHECKING:
    from grader.run import Summary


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
    started = time.monotonic()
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
    _report(summary, time.monotonic() - started)
    typer.echo(f"Open {out / 'index.html'}")


def _report(summary: "Summary", seconds: float) -> None:
    from grader.model.text import some_of
    from grader.reports.templating import points

    lines = list(summary.after.values())
    scores = [line.score for line in lines if line.score is not None]
    unchanged = f", {summary.unchanged} unchanged" if summary.unchanged else ""
    typer.echo(f"Graded {len(scores)} of {len(lines)} in {seconds:.1f} s{unchanged}.")
    if scores:
        median, low, high = map(points, (statistics.median(scores), min(scores), max(scores)))
        typer.echo(f"Median {median} of {points(lines[0].max)}, from {low} to {high}.")
    if pending := sum(len(line.pending) for line in lines):
        typer.echo(f"Written answers to mark in `grader review`: {pending}.")
    reasons: dict[str, list[str]] = {}
    for line in lines:
        if line.reason:
            reasons.setdefault(line.reason, []).append(line.student)
    attention = [f"{some_of(who)}: {reason}" for reason, who in reasons.items()]
    show_list("Needs attention", attention, rest="the index")
    show_list("Notices", summary.notices, rest="the index")
    if summary.before:
        if added := [line.student for line in lines if line.student not in summary.before]:
            typer.echo(f"Added {some_of(added)}.")
        moves = []
        for old, new in summary.moves:
            moved = [name for name, now in new.problems.items() if old.problems.get(name) != now]
            where = f" ({', '.join(moved)})" if moved else ""
            moves.append(f"{new.student}: {points(old.score)} -> {points(new.score)}{where}")
        show_list("Scores that moved", moves)
        if not moves:
            typer.echo("No score moved.")
