"""Runs a list of checks on one problem's code."""

import os
import sys
from typing import Any

from msgspec.structs import replace

from grader.checks.fixtures import Fixtures
from grader.checks.proxy import Link
from grader.checks.sources import is_untouched
from grader.checks.suite import Check, Suite
from grader.checks.verdict import Forms, Verdict, judge
from grader.keys import reads
from grader.model.course import Course, Problem
from grader.model.errors import GraderError
from grader.model.records import CheckResult
from grader.sandbox.messages import Opening


class Bench:
    def __init__(self, course: Course, link: Link, hidden: bool) -> None:
        self.course = course
        self.link = link
        self.stubs = course.stubs()
        self.suite = Suite(course, Fixtures(course, lambda check_file: link), hidden)
        self.holder: object = None
        self.problem = ""  # The one whose checks are running.
        self.data_folders = tuple(
            f"{side / 'data'}{os.sep}" for side in (course.solutions, course.assignment)
        )
        sys.addaudithook(self._guard_data)

    def claim(self, holder: object) -> None:
        """A child remembers what it has been given. It serves one holder: one student's public
        checks, say, or their hidden ones, or the course's own code."""
        if holder != self.holder and self.holder is not None:
            self.link.end_child()
        self.holder = holder

    def run(
        self,
        problem: str,
        checks: list[Check],
        opening: Opening,
        hangs: int = 0,
        right_forms: Forms | None = None,
    ) -> list[Verdict]:
        verdicts = self._run(problem, checks, opening, hangs, right_forms)
        failed = [verdict for verdict in verdicts if not verdict.passed]
        faults = [fault.failure for verdict in failed for fault in verdict.trial.faults]
        if "matplotlib" in opening.packages and any(fault.plotting for fault in faults):
            self.link.end_child()
            verdicts = self._run(
                problem, checks, replace(opening, real_plots=True), hangs, right_forms
            )
            self.link.end_child()
        return verdicts

    def _run(
        self, problem: str, checks: list[Check], opening: Opening, hangs: int, forms: Forms | None
    ) -> list[Verdict]:
        link, verdicts = self.link, []
        link.begin(opening, hangs)
        self.problem = problem
        try:
            for check in checks:
                link.reseed, last_death = True, link.ended_by
                trial, error = self.suite.run(check)
                verdicts.append(judge(check, trial, error, link, self.course, self.stubs, forms))
                if link.ended_by is not last_death:
                    self.suite.drop_handles(link.ended_by)
        finally:
            self.problem = ""
            self.suite.end_problem()
        return verdicts

    def is_stub(self, problem: Problem, opening: Opening) -> bool:
        return opening.files.get(problem.file) == self.stubs.get(problem.file) or not opening.files

    def is_untouched(self, problem: Problem, opening: Opening) -> bool:
        return is_untouched(opening.files[problem.file], self.stubs.get(problem.file, b""))

    def not_attempted(self, checks: list[Check]) -> tuple[CheckResult, ...]:
        return tuple(
            CheckResult(
                id=check.id,
                title=check.title,
                outcome="not-attempted",
                score=0,
                max=check.points,
                message="Not attempted.",
            )
            for check in checks
        )

    def _guard_data(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A regrade trusts each problem's `data` list, so a check may read nothing else."""
        if event == "open" and self.problem and isinstance(arguments[0], str | os.PathLike):
            path = os.fspath(arguments[0])
            for folder in self.data_folders:
                if isinstance(path, str) and path.startswith(folder):
                    name = path.removeprefix(folder).replace(os.sep, "/")
                    if not reads(self.course.problems[self.problem].data, name):
                        raise GraderError(
                            f"course.toml leaves {name} out of {self.problem}'s `data`."
                        )
