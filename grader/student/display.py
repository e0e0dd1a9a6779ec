"""Results in a terminal. Student text is cleaned, so it cannot send the terminal commands."""

import os
import sys
from textwrap import indent

import click

from grader.model.causes import Cause, causes_of, passes, place
from grader.model.course import Course
from grader.model.records import ProblemResult, Submission
from grader.model.text import clean

UNANSWERED = "Written parts with no answer yet"
SHOWN_PRINTS = 12  # The last lines of what a failing check's code printed.


def say(text: str = "", colour: str | None = None, depth: int = 0, label: str = "") -> None:
    wanted = False if os.environ.get("NO_COLOR") else bool(os.environ.get("FORCE_COLOR")) or None
    encoding = sys.stdout.encoding or "ascii"  # An old Windows console cannot show every letter.
    text = indent(clean(text, 20_000), "  " * depth).encode(encoding, "replace").decode(encoding)
    styled = click.style(label, colour, bold=True) + text if label else click.style(text, colour)
    click.echo(styled, color=wanted)


def show_notes(submission: Submission) -> None:
    for note in submission.notes:
        say(f" {note}", "yellow", label="note")


def show_results(course: Course, results: dict[str, ProblemResult]) -> None:
    width = max(map(len, results), default=0)
    causes = causes_of(results)
    for name, result in results.items():
        title = course.problems[name].title
        heading = f" {name}" if title == name else f" {name:{width}}  {title}"
        if not result.attempted:
            say(f"{heading}: not attempted", "yellow", label="todo")
            continue
        if not result.public:
            say(f"{heading}: it has no public checks", "yellow", label="note")
            continue
        failed = [check for check in result.public if check.outcome != "passed"]
        count = f" ({len(result.public) - len(failed)}/{len(result.public)})"
        say(heading + count, "red" if failed else "green", label="FAIL" if failed else "pass")
        for cause in causes[name]:
            _show_failure(cause)
        for base in course.problems[name].builds_on if failed else ():
            if base in results and not passes(results[base]):
                say(f"This builds on {base}, so get that right first.", "cyan", depth=2)
        advice = [*result.advice, *(each for check in result.public for each in check.advice)]
        for each in dict.fromkeys(advice):
            say(f"Advice: {each}", "cyan", depth=2)


def _show_failure(cause: Cause) -> None:
    check, checks = cause.example or cause.first, cause.public
    more = f" (and {len(checks) - 1} more)" if checks[1:] else ""
    say(f"x {check.title}{more}", "red", depth=2)
    if cause.earlier:
        say(f"The same error as in {cause.earlier}, at {place(check, ':')}.", depth=3)
        return
    if check.outcome == "error":
        say("This is a fault in the check, not in your work. Please tell the staff.", depth=3)
    say(check.message, depth=3)
    if check.line and not (check.fault == "syntax" and check.code in check.detail):
        say(f"{place(check, ':')}: {check.code.strip()}", "yellow", depth=3)
    if check.detail.strip() and check.detail not in check.message:
        say(check.detail.rstrip(), depth=3)
    if check.example and check.example.size is not None:
        say("The input:", depth=3)
        say(check.example.given, depth=4)
    if lines := check.output.rstrip().splitlines():
        cut = f" (the last {SHOWN_PRINTS} lines)" if len(lines) > SHOWN_PRINTS else ""
        say(f"Your code printed{cut}:", depth=3)
        say(indent("\n".join(lines[-SHOWN_PRINTS:]), "| "), depth=3)
    if check.example and check.example.size is not None:
        say("To repeat it, paste this into Python:", depth=3)
        say(f"\n{check.example.code}", "cyan")  # Python would refuse it if it were indented.
