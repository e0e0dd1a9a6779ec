"""One process's means of running checks: on public data for a student, or all of them for staff."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from grader.checks.answers import ComputedAnswers
from grader.checks.canary import prove_sandbox
from grader.checks.proxy import Link
from grader.checks.sources import opening_for
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import CheckOutline, Outline, ProblemResult, Result, Submission
from grader.sandbox import Isolation

if TYPE_CHECKING:
    from grader.checks.grading import Grader


class Engine(ExitStack):
    def __init__(
        self,
        course: Course,
        isolation: Isolation = "process",
        hidden: bool = False,
        debug: bool = False,
        cache: Path | None = None,
    ) -> None:
        super().__init__()
        self.course = course
        link = Link(course, isolation, debug)
        self.callback(link.runner.close)
        try:
            from grader.checks.bench import Bench  # pytest loads while the child starts.

            self.bench = Bench(course, link, hidden)
            self.callback(self.bench.suite.close)
            if isolation == "sandbox":
                prove_sandbox(link, course)
            self.grader: Grader | None = None
            if hidden:
                from grader.checks import grading

                self.grader = grading.Grader(self.bench, isolation, cache)
        except BaseException:
            self.close()
            raise

    def outline(self) -> Outline:
        return {
            problem: tuple(CheckOutline(id=c.id, title=c.title, points=c.points) for c in checks)
            for problem, checks in self.bench.suite.hidden.items()
        }

    def grade(
        self,
        submission: Submission,
        previous: Result | None = None,
        only: Iterable[str] | None = None,
    ) -> Result:
        assert self.grader, "grading needs the hidden checks"
        self.bench.link.scripts.clear()
        result = self.grader.grade(submission, previous, only)
        if result.status != "graded":
            self.bench.link.open()  # Raises if the sandbox itself is what broke.
        self.bench.link.end_child()
        return result

    def check(
        self, submission: Submission, problems: Iterable[str] | None = None
    ) -> dict[str, ProblemResult]:
        """The public checks alone."""
        bench, results = self.bench, {}
        bench.claim(object())
        bench.link.scripts.clear()
        hangs: dict[str, int] = {}
        for name in problems or self.course.coding:
            problem, checks = self.course.problems[name], bench.suite.public[name]
            opening = opening_for(submission, problem, bench.stubs, self.course.packages)
            public = []
            if attempted := not bench.is_stub(problem, opening):
                inherited = max((hangs.get(base, 0) for base in problem.builds_on), default=0)
                public = [verdict.result for verdict in bench.run(name, checks, opening, inherited)]
                hangs[name] = bench.link.hangs
                failed = any(check.outcome != "passed" for check in public)
                attempted = not (failed and bench.is_untouched(problem, opening))
            results[name] = ProblemResult(
                score=0,
                max=0,
                attempted=attempted,
                public=tuple(public) if attempted else bench.not_attempted(checks),
                advice=tuple(
                    dict.fromkeys(a for check in public for a in check.advice if attempted)
                ),
            )
        return results

    def public_answers(self) -> bytes:
        """The values that public checks need, from the reference on the public data."""
        answers = ComputedAnswers(self.course, self.course.assignment / "data")
        self.bench.suite.fixtures.public_answers = answers
        reference = Submission(student="reference", files=self.course.reference())
        for name, problem in self.course.coding.items():
            opening = opening_for(reference, problem, {}, self.course.packages)
            checks = self.bench.suite.public[name]
            for check, verdict in zip(checks, self.bench.run(name, checks, opening), strict=True):
                if not verdict.passed:
                    raise GraderError(
                        f"{check.place}: the reference fails this public check. {verdict.account}"
                    )
        return answers._as_json()
