"""`grader export`."""

from pathlib import Path

import click

from grader.cli import options
from grader.cli.listing import show_export
from grader.model.errors import GraderError

TARGETS = ("canvas", "moodle", "blackboard", "brightspace", "gradescope", "pages")


@click.command()
@click.argument("lms", type=click.Choice(TARGETS, case_sensitive=False))
@options.course
@options.out
@options.gradebook
@options.column
def run(lms: str, course: Path, out: Path, gradebook: Path | None, column: str | None) -> None:
    """Write the files that take grades and reports back to students.

    Only settled grades are exported. For Gradescope, this writes an autograder.

    `pages` is a zip of the reports, which suits any class.
    """
    from grader.gradebook import Gradebook
    from grader.gradebook.database import FILE_NAME
    from grader.gradebook.questions import Findings
    from grader.gradebook.survey import survey
    from grader.lms.autograder import BEFORE_PUBLISHING, ZIP_NAME, write_autograder
    from grader.lms.export import plan_pages
    from grader.lms.upload import UPLOADS, plan_upload
    from grader.model.course import load_course

    loaded, folder = load_course(course), out / "export"
    if (gradebook or column) and lms not in UPLOADS:
        raise GraderError(f"`grader export {lms}` takes no --gradebook or --column.")
    if lms == "gradescope":
        target = folder / ZIP_NAME
        findings = Findings()
        if (out / FILE_NAME).is_file():
            with Gradebook(out, loaded) as book:
                survey(book)
                findings = book.findings
        points = write_autograder(loaded, target, findings)
        click.echo(f"Upload {target}, and set Autograder Points to {points:g}.")
        click.echo("It holds the solutions, so it is for staff only.")
        click.echo(BEFORE_PUBLISHING)
        return
    with Gradebook(out, loaded) as book:
        survey(book)  # A running `grader serve` may have graded work since the last.
        if lms == "pages":
            export = plan_pages(book)
        else:
            export = plan_upload(book, UPLOADS[lms], folder, gradebook, column)
        show_export(export, folder)
