"""What a marker is shown where the points are given for code, or for what it draws."""

import base64
from contextlib import suppress
from dataclasses import dataclass

from markupsafe import Markup

from grader.model.course import Problem
from grader.model.records import ProblemResult, Submission
from grader.submissions.attempted import named_lines
from grader.web.listing import highlighted


@dataclass(frozen=True)
class Work:
    own: list[tuple[int, Markup]]  # The problem's own lines, with their numbers.
    whole: list[tuple[int, Markup]]  # Its file, if there is more to that.
    pictures: list[str]  # As base64 of PNG.


def work_on(problem: Problem, submission: Submission, result: ProblemResult | None) -> Work:
    source = submission.files.get(problem.file, b"")
    whole, numbers = [*enumerate(highlighted(source), 1)] if source else [], set[int]()
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        numbers = named_lines(problem.names, source.decode())
    own = [(number, line) for number, line in whole if number in numbers]
    pictures = [base64.b64encode(png).decode() for png in (result.pictures if result else ())]
    return Work(own or whole, whole if own else [], pictures)
