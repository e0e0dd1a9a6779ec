"""`grader term`."""

from pathlib import Path

import click

from grader.cli import options
from grader.cli.listing import show_export, show_list
from grader.model.errors import GraderError


@click.command()
@click.argument("file", type=options.PATH, default="term.toml")
@click.option(
    "--out", type=options.PATH, help="The folder to write.", show_default="term, beside the file"
)
@click.option("--export", metavar="LMS", help="canvas, moodle, blackboard or brightspace.")
@options.gradebook
@options.column
def run(
    file: Path, out: Path | None, export: str | None, gradebook: Path | None, column: str | None
) -> None:
    """Add up a term's assignments, with their weights, dropped scores and late days.

    FILE lists them (default: term.toml).
    """
    from grader.lms.upload import UPLOADS
    from grader.term import output
    from grader.term.standing import open_term

    file = file / "term.toml" if file.is_dir() else file
    out = out or file.parent / "term"
    lms = UPLOADS.get((export or "").lower())
    if (export or gradebook or column) and not lms:
        raise GraderError(f"Name the LMS with --export: one of {', '.join(UPLOADS)}.")
    if (out / "gradebook.sqlite").exists():
        raise GraderError(f"{out} holds an assignment's reports. Give the term another --out.")
    with open_term(file) as term:
        standings = [term.standing(person) for person in term.people]
        output.write_term(term, standings, out)
        output.link_assignments(term)
        click.echo(output.table(term, standings))
        show_list("Waiting", output.concerns_of(standings), rest="the page")
        click.echo(f"Wrote {out / 'term.csv'}. Open {out / 'index.html'}")
        if lms:
            plan = output.plan_export(term, standings, lms, out / "export", gradebook, column)
            show_export(plan, out / "export")
