"""Why checks failed, with each cause told once: on pages, in a terminal and on Gradescope."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from grader.model.records import CheckResult, ProblemResult, WrongLine

MAX_QUOTED = 3  # Lines of the student's own code, for one problem.


class Cause(NamedTuple):
    """Checks that failed with the same message at the same line."""

    checks: list[CheckResult]  # Hidden.
    public: list[CheckResult]
    earlier: str = ""  # The first problem that met this very error, if that is another.

    @property
    def first(self) -> CheckResult:
        return (self.checks or self.public)[0]

    @property
    def lost(self) -> float:
        return sum(check.max - check.score for check in self.checks if check.max)

    @property
    def example(self) -> CheckResult | None:
        return min((check for check in self.public if check.example), key=_size, default=None)

    @property
    def evidence(self) -> list[CheckResult]:
        """The first check to give each detail. Later ones may only repeat what it raised."""
        found: dict[str, CheckResult] = {}
        for check in (*self.checks, *self.public):
            if check.detail or check.output:
                found.setdefault(check.detail, check)
        return list(found.values())


def causes_of(problems: Mapping[str, ProblemResult]) -> dict[str, list[Cause]]:
    """For each problem, given in the course's order."""
    first_met: dict[object, str] = {}
    causes = {}
    for name, result in problems.items():
        found: dict[object, Cause] = {}
        for is_public, checks in enumerate((result.checks, result.public)):
            for check in checks:
                if check.outcome in ("failed", "error"):
                    key = check.outcome, check.message, check.file, check.line
                    # With no line, equal words are no evidence of one cause.
                    earlier = first_met.setdefault(key, name) if check.line else name
                    cause = found.setdefault(key, Cause([], [], "" if earlier == name else earlier))
                    (cause.public if is_public else cause.checks).append(check)
        causes[name] = list(found.values())
    return causes


def example_of(result: ProblemResult) -> CheckResult | None:
    """For a problem that lost points: the failed public check with the smallest input.

    One that crashes on the line where a hidden check did comes before the others.
    """
    lost = [check for check in result.checks if check.score < check.max]
    crashes = {(check.file, check.line) for check in lost if check.line}
    return min(
        (check for check in result.public if check.example and lost),
        key=lambda check: ((check.file, check.line) not in crashes, _size(check)),
        default=None,
    )


def _size(check: CheckResult) -> float:
    return check.example.size if check.example and check.example.size is not None else math.inf


def passes(result: ProblemResult) -> bool:
    """Whether it passes the public checks. With none, it does not."""
    return bool(result.public) and all(check.outcome == "passed" for check in result.public)


def crash_lines(result: ProblemResult, causes: Iterable[Cause]) -> list[tuple[str, int]]:
    """The lines to quote beside their errors, in the room that `result.where` leaves."""
    taken = {(line.file, line.line) for line in result.where}
    lines = dict.fromkeys((one.first.file, one.first.line) for one in causes if not one.earlier)
    return [at for at in lines if at[1] and at not in taken][: max(MAX_QUOTED - len(taken), 0)]


def place(at: CheckResult | WrongLine, joint: str = ", line ") -> str:
    return at.cell or f"{at.file}{joint}{at.line}"


def slip(line: WrongLine) -> str:
    """What to look for at a line, in words that give nothing of the edit away."""
    if line.kind == "a missing step":
        return "look for a missing step just before or after it"
    return f"look at {line.kind}" if line.kind else ""
