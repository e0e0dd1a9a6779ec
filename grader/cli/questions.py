"""`grader questions`."""

import getpass
import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from grader.cli import options
from grader.cli.grade import progress_bar, show_summary

if TYPE_CHECKING:
    from grader.gradebook import Gradebook
    from grader.gradebook.questions import Question


@click.command()
@click.argument("question", required=False)
@click.argument("answer", required=False)
@click.argument("subject", default="")
@options.course
@options.out
@options.name
@options.jobs
@options.no_sandbox
def run(
    question: str | None,
    answer: str | None,
    subject: str,
    course: Path,
    out: Path,
    name: str | None,
    jobs: int | None,
    no_sandbox: bool,
) -> None:
    """List the questions about checks that may be unfair, or answer one.

    With QUESTION, it shows the input and the class's results. With ANSWER too, it answers for the
    class and regrades. The answers are keep, drop, accept STUDENT, order, sign, order-and-sign,
    private, allow PACKAGE and charge. `undo` takes a question's answers back.
    """
    from grader.gradebook import Gradebook, answering
    from grader.gradebook.survey import survey
    from grader.model.course import load_course
    from grader.model.decisions import IN_SETTINGS
    from grader.reports import write_reports
    from grader.run import grade_class, isolation_for

    with Gradebook(out, load_course(course)) as book:
        survey(book)
        if not (question and answer):
            return _show(book, answering.find_question(book, question)) if question else _list(book)
        who, isolation = name or getpass.getuser(), isolation_for(book, no_sandbox)
        if answer == "undo":
            regrade = answering.withdraw_answers(book, question, who)
        else:
            regrade = answering.answer(book, question, answer, subject, who, isolation)
        click.echo(f"Saved in {book.course.solutions / 'decisions.toml'}.")
        if answer in IN_SETTINGS:
            click.echo("It changes course.toml, so run `grader build` for `grader check` to agree.")
        if not regrade:
            write_reports(book)
            return _list(book)
    with progress_bar() as progress:
        done = grade_class(
            load_course(course), out, jobs=jobs, isolation=isolation, progress=progress
        )
    return show_summary(done, out)


def _list(book: "Gradebook") -> None:
    from grader.cli.listing import show_list
    from grader.reports.summary import asked

    lists = asked(book.questions())
    for title, entries in lists.items():
        show_list(title, entries)
    if any(lists.values()):
        click.echo("`grader questions ID` shows one, and so does `grader review`.")
    else:
        click.echo("There is no open question.")
    show_list("Answered", [f"{one.question}: {one.answer}" for one in book.asker.decisions])


def _show(book: "Gradebook", question: "Question") -> None:
    from grader.gradebook.answering import meaning, offers, samples_of
    from grader.model.text import clean, some_of

    def block(title: str, text: str) -> None:
        click.echo(clean(f"  {title}\n{textwrap.indent(text, ' ' * 6)}".rstrip(), 4000))

    click.echo(f"{question.id}: {question.why or 'It is not open, and holds no grade.'}")
    if question.held:
        click.echo(clean(f"It holds the grades of {some_of(list(question.held))}."))
    samples = samples_of(book, question)
    for part in samples.values():
        if question.checks:
            click.echo(f"\n{part[0].check.title}")
            block("Input:", part[0].check.given)
            if mismatch := next(filter(None, (sample.check.mismatch for sample in part)), None):
                block(f"The reference's result for {mismatch.name}:", mismatch.right)
        for sample in part:
            students = some_of(list(sample.group.students))
            block(f"{students}, told: {sample.check.message}", sample.result)
    click.echo("\nTo answer:")
    given = click.get_current_context().params
    usual = {"course": Path(), "out": Path("reports")}
    places = [f"--{name}={given[name]}" for name in usual if given[name] != usual[name]]
    for choice, subject in offers(question, samples):
        words = ["grader", "questions", question.id, choice, subject, *places]
        click.echo(
            clean(f"  {shlex.join(filter(None, words))}  # {meaning(book, question, choice)}")
        )
