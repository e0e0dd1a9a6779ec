"""`grader similar`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.options import HERE, REPORTS, CourseFolder, OutFolder


def run(
    submissions: Annotated[Path, typer.Argument(help="A class's folder, or an LMS download.")],
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
) -> None:
    """Rank pairs of submissions by the code that they share. No code is run."""
    from grader.lms import read_class
    from grader.model.course import load_course
    from grader.model.records import Submission
    from grader.model.text import clean
    from grader.similar.compare import Comparison
    from grader.similar.report import write_similar
    from grader.submissions import combine

    loaded = load_course(course)
    download = read_class(submissions, loaded)

    def readable() -> Iterator[Submission]:
        for attempts in download.attempts():
            submission = combine(attempts, loaded)
            if submission.unreadable:
                typer.echo(clean(f"Left out {submission.student}: {submission.unreadable}"))
            else:
                yield submission

    comparison = Comparison(loaded, readable())
    write_similar(loaded, comparison, out)
    typer.echo(f"Compared {len(comparison.students)} submissions.")
    for pair in comparison.pairs[:5]:
        typer.echo(clean(f"  {pair.score:.2f}  {pair.a} and {pair.b}"))
    typer.echo(f"Open {out / 'similar.html'}")
