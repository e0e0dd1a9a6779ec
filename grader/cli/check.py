"""`grader check`."""

import gc
from pathlib import Path

import click

from grader.cli import options
from grader.model.errors import GraderError

REPORT = Path("check.html")


@click.command()
@click.argument("arguments", metavar="[FOLDER] [PROBLEM]...", nargs=-1)
@options.handout
@click.option("--watch", is_flag=True, help="Check again after every save.")
@click.option("--html", is_flag=True, help=f"Write {REPORT}, with plots.")
@click.option("--debug", is_flag=True, help="Stop in pdb at an exception or a breakpoint().")
def run(
    arguments: tuple[str, ...], course: Path | None, watch: bool, html: bool, debug: bool
) -> None:
    """Try your work on the public checks. Exits 0 only if all that ran passed.

    FOLDER is a folder, zip or notebook (default: your work in the hand-out). Each PROBLEM is an id,
    number or file name (default: all).
    """
    gc.set_threshold(200_000)  # Start-up is mostly imports, which leave nothing to collect.
    from grader.grading.engine import engine_for_own_code
    from grader.student import check
    from grader.student.work import find_course, split_arguments

    if watch and debug:
        raise GraderError("Use --watch or --debug, not both.")
    if html:  # Whatever stops this run, an earlier pass must not stay on show.
        REPORT.unlink(missing_ok=True)
    found = find_course(course, list(arguments))
    work, problems = split_arguments(list(arguments), found)
    with engine_for_own_code(found, debug=debug) as engine:
        action = check.watch if watch else check.check
        success = action(engine, found, work, problems, REPORT if html else None)
    gc.freeze()  # Spares the collection at exit.
    raise SystemExit(0 if success else 1)
