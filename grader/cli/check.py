"""`grader check`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from grader.model.errors import GraderError

REPORT = Path("check.html")


def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FOLDER PROBLEM",
            help="A folder, zip or notebook (default: your work in the hand-out), and the "
            "problems to check by id, number or file name (default: all).",
            show_default=False,
        ),
    ] = None,
    course: Annotated[
        Path | None, typer.Option(help="The unzipped hand-out, if you are not inside it.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Check again after every save.")] = False,
    html: Annotated[bool, typer.Option("--html", help=f"Write {REPORT}, with plots.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Stop in pdb at an exception or a breakpoint().")
    ] = False,
) -> None:
    """Try your work on the public checks. Exits 0 only if all that ran passed."""
    gc.set_threshold(200_000)  # Start-up is mostly imports, which leave nothing to collect.
    from grader.grading.engine import engine_for_own_code
    from grader.student import check
    from grader.student.work import find_course, split_arguments

    if watch and debug:
        raise GraderError("Use --watch or --debug, not both.")
    if html:  # Whatever stops this run, an earlier pass must not stay on show.
        REPORT.unlink(missing_ok=True)
    found = find_course(course, arguments or [])
    work, problems = split_arguments(arguments or [], found)
    with engine_for_own_code(found, debug=debug) as engine:
        action = check.watch if watch else check.check
        success = action(engine, found, work, problems, REPORT if html else None)
    gc.freeze()  # Spares the collection at exit.
    raise typer.Exit(0 if success else 1)
