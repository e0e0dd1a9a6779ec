"""What waits for the asking member of staff in one assignment."""

from collections.abc import Iterator
from typing import NamedTuple

from grader.gradebook import Gradebook, handing, release, uploads
from grader.gradebook.summaries import Show
from grader.web import handout
from grader.web.access import asker
from grader.web.assignment import Assignment
from grader.web.context import link
from grader.web.rendering import waiting_for_me

UNSETTLED: dict[Show, str] = {
    "needs-attention": "Work that needs attention",
    "stale": "Work that has changed since it was marked",
    "doubted": "Overrides in doubt",
}


class Overview(NamedTuple):
    assignment: Assignment
    released: bool
    handed_in: int
    queued: int
    refused: int
    tasks: list[tuple[str, str]]  # The words, and the page on which it is done.


def overview(assignment: Assignment) -> Overview:
    with assignment.book() as book:
        released = assignment.has_release
        tasks = [(f"{words}: {count}", page) for words, count, page in _counts(book) if count]
        handed_in, queued = book.summaries.count_handed_in(), book.summaries.count(show="queued")
        refused = len(uploads.refused(book))
    if not released and (trouble := handout.trouble(assignment.course)):
        tasks.append((trouble, "handing-in"))
    return Overview(assignment, released, handed_in, queued, refused, tasks)


def _counts(book: Gradebook) -> Iterator[tuple[str, int, str]]:
    yield "Requests for a regrade", len(waiting_for_me(book)), "requests"
    yield "Questions that hold grades", sum(bool(one.held) for one in book.questions()), "questions"
    mine, free = handing.count_for(book, asker().name)
    yield "Answers for you to mark", mine, "marking"
    yield "Answers that no marker has yet", free, "marking"
    for show, words in UNSETTLED.items():
        yield words, book.summaries.count(show=show), link("", show=show)
    yield (
        "Students who read the report, and then got an extension",
        len(release.barred(book)),
        "handing-in",
    )
