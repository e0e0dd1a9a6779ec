"""`grader similar`."""

from collections.abc import Iterator
from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.argument("submissions", type=options.PATH)
@options.course
@options.out
def run(submissions: Path, course: Path, out: Path) -> None:
    """Rank pairs of submissions by the code that they share. No code is run.

    SUBMISSIONS is a class's folder, or an LMS download.
    """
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
                click.echo(clean(f"Left out {submission.student}: {submission.unreadable}"))
            else:
                yield submission

    comparison = Comparison(loaded, readable())
    write_similar(loaded, comparison, out)
    click.echo(f"Compared {len(comparison.students)} submissions.")
    for pair in comparison.pairs[:5]:
        click.echo(clean(f"  {pair.score:.2f}  {pair.a} and {pair.b}"))
    click.echo(f"Open {out / 'similar.html'}")
