"""One process's means of grading: the public checks for a student, or all of them for staff."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from grader.grading.keys import Keys
from grader.model.course import Course
from grader.model.records import CheckOutline, Outline, ProblemResult, Result, Submission
from grader.sandbox import Isolation, available
from grader.sandbox.host.canary import prove_packages, prove_sandbox
from grader.sandbox.host.zygotes import NoSandboxError, Zygotes
from grader.sandbox.python import can_fork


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
        try:
            zygotes = Zygotes(course, isolation)
            self.callback(zygotes.close)
            from grader.grading.baseline import Baseline  # pytest loads while the zygote does.
            from grader.grading.runner import Runner

            self.runner = self.enter_context(Runner(course, zygotes, hidden, debug))
            self.baseline = (
                Baseline(self.runner, Keys(course, isolation), cache) if hidden else None
            )
            if isolation == "sandbox":
                prove_sandbox(zygotes.all[0], course)
        except BaseException:
            self.close()
            raise

    def outline(self) -> Outline:
        """It loads every file of checks, so a mistake in one is found before anyone is graded."""
        assert self.baseline
        outline = {}
        for name in self.course.coding:
            self.runner.checks(name, hidden=False)
            checks = self.baseline.reference_run(name).checks
            outline[name] = tuple(
                CheckOutline(id=c.id, title=c.title, points=c.max, extra=c.points - c.max)
                for c in checks
            )
        return outline

    def grade(self, submission: Submission) -> Result:
        assert self.baseline
        key = self.baseline.keys.submission(submission)
        result = Result(student=submission.student, status="graded", key=key)
        if submission.unreadable:
            return replace(result, status="needs-attention", reason=submission.unreadable)
        problems = self.problems(submission.code, self.course.coding)
        result = replace(result, problems=problems)
        for check in (check for problem in problems.values() for check in problem.checks):
            if check.outcome == "error":
                reason = f"The check {check.id} is broken: {check.detail}"
                return replace(result, status="needs-attention", reason=reason, key="")
        if doubts := {c.doubt: None for p in problems.values() for c in p.checks if c.doubt}:
            return replace(result, status="needs-attention", reason=" ".join(doubts))
        return result

    def problems(self, files: dict[str, bytes], names: Iterable[str]) -> dict[str, ProblemResult]:
        from grader.grading.problem import check_problems, grade_problems
        from grader.grading.runner import Code

        code = Code(self.runner.stubs | files)
        if self.baseline:
            return grade_problems(self.baseline, names, code)
        return dict(check_problems(self.runner, names, code))

    def public_answers(self) -> bytes:
        """The values that public checks need. It raises unless the reference passes every check."""
        from grader.checks.answers import as_json
        from grader.grading.proof import prove_checks

        assert self.baseline
        prove_packages(self.runner.zygotes, self.course)
        prove_checks(self.baseline)
        return as_json(self.runner.folder / self.course.assignment.name)


def engine_for_own_code(course: Course, hidden: bool = False, debug: bool = False) -> Engine:
    """In the real sandbox where that is quick to start, and else in an ordinary process."""
    if not debug and can_fork() and available(landlock=True):
        with suppress(NoSandboxError):
            return Engine(course, "sandbox", hidden)
    return Engine(course, "process", hidden, debug)
