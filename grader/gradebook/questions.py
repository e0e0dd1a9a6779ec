"""Questions for staff about checks that may be unfair, and the grades that they hold.

A student's own result may give a reason to ask. Other reasons lie in the class's `Findings`, which
`survey.py` draws up. Neither changes a score: only an answer does.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import field

from grader.gradebook.attempts import Entry
from grader.gradebook.grades import Grade
from grader.model.decisions import Decision, checks_with, question_about
from grader.model.hashing import fingerprint
from grader.model.records import CheckResult, ProblemResult, Record

Reason = Literal[
    "environment",
    "private",
    "helped",
    "alike",
    "choice",
    "draws",
    "nested",
    "habit",
    "slow",
    "disputed",
    "drafted",
    "most",
    "agree",
    "copied",
    "splits",
]
WHY: dict[Reason, str] = {
    "environment": "Points were lost to the grading environment, and the work may be right.",
    "private": "The result differs, but all that is computed from it or asserted of it is right. "
    "That may not be enough to make it right.",
    "alike": "A result is nearly right, or right but for its order, signs, labels or form.",
    "choice": "It is failed only where the reference's own result changes, if a tie is broken the "
    "other way or a loop ends sooner.",
    "draws": "It is failed only where the result depends on the order of random draws.",
    "nested": "It is failed only on calls that your solution makes, and no script does.",
    "habit": "It is failed only by raising another error, or by how an argument is left.",
    "slow": "It is failed only for time or memory, and you did not choose those limits.",
    "helped": "It passes with the reference's earlier problems, though their own checks passed.",
    "disputed": "A solution that was given as right fails it.",
    "drafted": "It was drafted, and no solution but the reference has passed it.",
    "most": "Most who attempted it fail it, and no named mistake explains that.",
    "agree": "Several fail it with results that agree, and no named mistake explains that.",
    "copied": "Some pass the scored calls and fail most probes. Those calls may be too few, or "
    "the answers copied.",
    "splits": "This probe charges nothing, and it splits the students who have full marks.",
}
ENVIRONMENT = "environment"  # The one question that is about no check.


class Findings(Record, frozen=True, kw_only=True):
    """All that the class adds to a student's own result, in deciding what holds their grade."""

    confirmed: tuple[str, ...] = ()  # Drafted checks that a student has passed.
    doubted: tuple[str, ...] = ()  # Checks that hold all who fail them.
    questions: dict[str, str] = field(default_factory=dict)  # By check: one may be about several.


class Agreement(Record, frozen=True, kw_only=True):
    """Students who fail one check in the same way, or who met the same obstacle."""

    check: str  # For an obstacle: where the first of them met it.
    key: str
    students: tuple[str, ...]


class Question(Record, frozen=True, kw_only=True):
    id: str
    reasons: tuple[Reason, ...]  # The most telling first. Empty if it is not open.
    checks: tuple[str, ...]
    groups: tuple[Agreement, ...]  # Largest first.
    held: tuple[str, ...]

    @property
    def problem(self) -> str:
        return self.id.rpartition("/")[0]

    @property
    def why(self) -> str:
        return WHY[self.reasons[0]] if self.reasons else ""


class Work(NamedTuple):
    """One student's, or one group's."""

    code: str  # Its hash.
    problems: Mapping[str, ProblemResult]
    settled: Collection[str] = ()  # Problems whose score staff have set.


def work_of(grade: Grade, entry: Entry) -> Work:
    parts = {name: part for name, part in grade.problems.items() if part.automatic is not None}
    problems = {name: entry.result.problems[name] for name in parts}
    settled = [
        n for n, part in parts.items() if grade.override or part.override or part.code_override
    ]
    code = entry.attempts[entry.counted].work.code if entry.attempts else ""
    return Work(code, problems, settled)


class Failure(NamedTuple):
    problem: str
    check: CheckResult
    key: str  # Equal for failures that agree.
    reason: Reason | None  # That the student's own result gives.
    is_open: bool  # No answer speaks for it yet.

    @property
    def topic(self) -> str:
        return ENVIRONMENT if self.reason == "environment" else self.check.id

    @property
    def costs(self) -> bool:
        return self.check.score < self.check.max + self.check.extra


class Asker:
    """Knows what staff have answered, so that they are asked once."""

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.decisions = decisions
        self.closed = checks_with(decisions, "keep", "drop", "charge")
        self.dropped = checks_with(decisions, "drop")
        self.seen = {key for one in decisions for key in one.seen}

    def holds(self, work: Work, findings: Findings) -> dict[str, tuple[str, ...]]:
        """The open questions that hold each problem's score."""
        held: dict[str, dict[str, None]] = {}
        for failure in self.failures(work, findings.confirmed):
            if failure.problem in work.settled:
                continue
            check = failure.check.id
            doubted = failure.costs and check in findings.doubted and check not in self.closed
            if failure.reason == "environment":
                held.setdefault(failure.problem, {})[ENVIRONMENT] = None
            elif doubted or failure.reason not in (None, "splits"):
                question = findings.questions.get(check) or question_about(check)
                held.setdefault(failure.problem, {})[question] = None
        return {problem: tuple(questions) for problem, questions in held.items()}

    def failures(self, work: Work, confirmed: Collection[str]) -> Iterator[Failure]:
        for name, problem in work.problems.items():
            for check in problem.checks:
                if check.outcome == "failed" and check.score < check.max + check.extra:
                    yield self._of_check(name, check, confirmed)
            # After follow-through, a probe would only show the earlier problem's slip again.
            if not problem.follow_through and all(c.score >= c.max for c in problem.checks):
                yield from self._of_probes(name, problem, work)

    def _of_check(self, problem: str, check: CheckResult, confirmed: Collection[str]) -> Failure:
        if check.obstacle and check.obstacle not in self.seen:
            return Failure(problem, check, check.obstacle, "environment", True)
        key = _key_of(check)
        reason: Reason | None = None
        is_explained = check.obstacle or check.fault in ("syntax", "forbidden")
        is_open = not (is_explained or check.id in self.closed or key in self.seen)
        if is_open and check.passed_on:
            reason = "private"
        elif is_open and check.drafted and check.mismatch and check.mismatch.is_alike:
            reason = "alike"
        elif is_open and check.passes_helped:
            reason = "helped"
        elif is_open and check.disputed:
            reason = "disputed"
        elif is_open and check.loose:
            reason = check.loose
        elif is_open and check.drafted and check.fault in ("timeout", "memory"):
            reason = "slow"
        elif is_open and check.drafted and not check.confirmed and check.id not in confirmed:
            reason = "drafted"
        return Failure(problem, check, key, reason, is_open)

    def _of_probes(self, name: str, problem: ProblemResult, work: Work) -> Iterator[Failure]:
        """For work that has full marks."""
        probes = [probe for probe in problem.probes if probe.id not in self.dropped]
        # Where the reference's own result is arbitrary, another one is no reason to charge.
        failed = [one for one in probes if one.outcome == "failed" and one.loose != "choice"]
        # To keep these students' points says nothing of the next who may copy the answers.
        own_key = fingerprint(name, work.code)[:12]
        all_visible = all(check.visible for check in problem.checks if check.max)
        fails_most = 2 * len(failed) > len(probes) and (all_visible or len(failed) > 1)
        for probe in failed:
            if problem.max and fails_most and own_key not in self.seen:
                yield Failure(name, probe, own_key, "copied", True)
            elif probe.id not in self.closed and _key_of(probe) not in self.seen:
                yield Failure(name, probe, _key_of(probe), "splits", True)


def _key_of(check: CheckResult) -> str:
    agrees = check.mismatch and check.mismatch.key
    return fingerprint(check.id, agrees or [check.symptom, check.given])[:12]
