"""Grades one submission.

Its checks run in this order, because students read what public checks report, and so those may
never run in a child that has held hidden data or the reference:

1. public checks that draw plots;
2. hidden checks, in the same child;
3. for a problem that lost points: follow-through, then the other public checks, in new children.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from grader.checks.baseline import Baseline
from grader.checks.bench import Bench
from grader.checks.diagnosis import diagnose
from grader.checks.evidence import Trial
from grader.checks.follow_through import better, failed_to_import, lending
from grader.checks.sources import opening_for, slow_imports
from grader.checks.suite import Check
from grader.checks.verdict import OUR_FAULT, Verdict, score_of
from grader.keys import Keys, digest
from grader.model.records import CheckResult, NamedMistake, Plot, ProblemResult, Result, Submission
from grader.sandbox import Isolation
from grader.sandbox.messages import Opening


@dataclass
class Work:
    """One problem of one submission, while it is being graded."""

    name: str
    opening: Opening
    code_key: str
    key: str
    reusable: dict[str, CheckResult]  # Earlier passes, by their keys.
    attempted: bool = True
    hangs: int = 0
    public: dict[str, Verdict] = field(default_factory=dict)
    hidden: list[Verdict] = field(default_factory=list)
    borrowed_from: tuple[str, ...] = ()


class Grader:
    def __init__(self, bench: Bench, isolation: Isolation, cache_folder: Path | None) -> None:
        self.bench = bench
        self.course = bench.course
        self.keys = Keys(self.course, isolation)
        self.baseline = Baseline(bench, self.keys, cache_folder)
        self.problem_key = cache(self.keys.problem)
        self.check_key = cache(self._check_key)

    def grade(
        self, submission: Submission, previous: Result | None, only: Iterable[str] | None
    ) -> Result:
        key = self.keys.submission(submission) if only is None else ""
        result = Result(student=submission.student, status="needs-attention", key=key)
        if submission.unreadable:
            return replace(result, reason=submission.unreadable)
        earlier = previous.problems if previous else {}
        works: dict[str, Work] = {}
        for name in self.course.coding:
            if only is None or name in only:
                works[name] = self._plan(name, submission, earlier.get(name), works)
        done = {n: earlier[n] for n, w in works.items() if n in earlier and earlier[n].key == w.key}
        todo = [work for name, work in works.items() if name not in done]
        self._first_pass([work for work in todo if work.attempted], works)
        for work in todo:
            if work.attempted and _lost_points(work.hidden):
                self._look_closer(work, works, done)
            done[work.name] = self._conclude(work)
        self.bench.claim(object())
        for work in todo:
            if work.attempted:
                done[work.name] = self._show(work, done[work.name])
        problems = {name: done[name] for name in works}
        errors = [c for p in problems.values() for c in p.checks if c.outcome == "error"]
        if errors:
            reason = f"The check {errors[0].id} is broken: {errors[0].detail}"
            return replace(result, reason=reason, problems=problems, key="")
        return replace(result, status="graded", problems=problems)

    def _plan(
        self,
        name: str,
        submission: Submission,
        earlier: ProblemResult | None,
        works: dict[str, Work],
    ) -> Work:
        problem = self.course.problems[name]
        opening = opening_for(submission, problem, self.bench.stubs, self.course.packages)
        code_key = digest(opening)
        bases = [works[base].key for base in problem.builds_on if base in works]
        # Checks share fixtures, so one runs alone only where all passed, and it passes too.
        before = (
            (*earlier.checks, *earlier.public) if earlier and not earlier.follow_through else ()
        )
        clean = all(check.outcome == "passed" for check in before)
        return Work(
            name,
            opening,
            code_key,
            key=digest(self.problem_key(name), code_key, bases),
            reusable={check.key: check for check in before if clean},
            attempted=not self.bench.is_stub(problem, opening),
        )

    def _first_pass(self, todo: list[Work], works: dict[str, Work]) -> None:
        for work in todo:
            self.baseline.reference_run(work.name)
        self.bench.claim(object())
        self.bench.link.runner.expect_imports(slow_imports(work.opening for work in todo))
        for work in todo:
            drawing = [check for check in self.bench.suite.public[work.name] if check.draws]
            self._inherit_hangs(work, works)
            self._run_public(work, drawing)
        for work in todo:
            self._inherit_hangs(work, works)
            work.hidden = self._run(work, self.bench.suite.hidden[work.name])

    def _inherit_hangs(self, work: Work, works: dict[str, Work]) -> None:
        for base in self.course.problems[work.name].builds_on:
            work.hangs = max(work.hangs, works[base].hangs if base in works else 0)

    def _look_closer(
        self, work: Work, works: dict[str, Work], done: dict[str, ProblemResult]
    ) -> None:
        problem = self.course.problems[work.name]
        if not score_of(work.hidden) and self.bench.is_untouched(problem, work.opening):
            work.attempted = False
            return
        bases = [base for base in problem.builds_on if self._may_be_to_blame(base, work, done)]
        if bases:
            self._follow_through(work, bases)

    def _may_be_to_blame(self, base: str, work: Work, done: dict[str, ProblemResult]) -> bool:
        if base not in done or self.course.problems[base].file not in work.opening.files:
            return False
        results = zip(self.bench.suite.hidden[base], done[base].checks, strict=True)
        return any(result.score < result.max and not check.plumbing for check, result in results)

    def _follow_through(self, work: Work, bases: list[str]) -> None:
        opening = lending(work.opening, self.course, work.name, bases, self.baseline.reference)
        if failed_to_import(work.hidden):
            opening = replace(opening, replaced=tuple(opening.borrowed))
        checks = self.bench.suite.hidden[work.name]
        forms = self.baseline.reference_run(work.name).forms
        self.bench.claim(object())
        second = self.bench.run(work.name, checks, opening, right_forms=forms)
        work.borrowed_from = tuple(bases) if score_of(second) > score_of(work.hidden) else ()
        work.hidden = better(work.hidden, second)

    def _conclude(self, work: Work) -> ProblemResult:
        checks = self.bench.suite.hidden[work.name]
        total = sum(check.points for check in checks)
        if not work.attempted:
            blank = self.bench.not_attempted(checks)
            return ProblemResult(score=0, max=total, attempted=False, checks=blank, key=work.key)
        telling = any(v.trial.observations for v in work.hidden if not v.passed)
        named = diagnose(work.hidden, self.baseline.catalogue(work.name)) if telling else {}
        broken = self.baseline.reference_run(work.name).broken
        results: list[CheckResult] = []
        drawn: list[Plot] = []
        for verdict in work.hidden:
            result = verdict.result
            figures = tuple(figure for figure in result.figures if figure not in drawn)
            drawn += figures
            result = replace(result, mistake=named.get(result.id, ""), figures=figures)
            if result.id in broken:
                detail = f"the reference fails it. {broken[result.id]}"
                result = replace(
                    result,
                    outcome="error",
                    score=0,
                    fault=None,
                    mistake="",
                    detail=detail,
                    message=OUR_FAULT,
                )
            results.append(result)
        known = self.baseline.mistakes[work.name]
        costly = dict.fromkeys(check.mistake for check in results if check.mistake and check.max)
        return ProblemResult(
            score=sum(check.score for check in results),
            max=total,
            checks=tuple(results),
            mistakes=tuple(
                NamedMistake(id=m, title=known[m].title, hint=known[m].hint) for m in costly
            ),
            advice=tuple(dict.fromkeys(advice for check in results for advice in check.advice)),
            follow_through=work.borrowed_from,
            key="" if any(check.outcome == "error" for check in results) else work.key,
        )

    def _show(self, work: Work, result: ProblemResult) -> ProblemResult:
        checks = self.bench.suite.public[work.name]
        if result.score < result.max:
            self._run_public(work, [check for check in checks if not check.draws])
        public = [work.public[check.id].result for check in checks if check.id in work.public]
        return replace(result, public=tuple(public))

    def _run_public(self, work: Work, checks: list[Check]) -> None:
        work.public |= {verdict.result.id: verdict for verdict in self._run(work, checks, False)}

    def _run(self, work: Work, checks: list[Check], hidden: bool = True) -> list[Verdict]:
        """Runs only those that have not passed on this very code before."""
        keys = {check.id: self.check_key(work.name, check) + work.code_key[:12] for check in checks}
        forms = self.baseline.reference_run(work.name).forms if hidden else None
        fresh = [check for check in checks if keys[check.id] not in work.reusable]
        ran = self.bench.run(work.name, fresh, work.opening, work.hangs, forms) if fresh else []
        if not all(verdict.passed for verdict in ran):
            if len(fresh) < len(checks):
                ran = self.bench.run(work.name, checks, work.opening, work.hangs, forms)
            work.hangs = self.bench.link.hangs
        found = {verdict.result.id: verdict for verdict in ran}
        return [
            Verdict(replace(found[name].result, key=key), found[name].trial)
            if name in found
            else Verdict(work.reusable[key], Trial())
            for name, key in keys.items()
        ]

    def _check_key(self, problem: str, check: Check) -> str:
        source = self.keys.check(problem, check.item.path, check.item.originalname)
        return digest(source, check.id)[:12]


def _lost_points(verdicts: list[Verdict]) -> bool:
    return any(verdict.result.score < verdict.result.max for verdict in verdicts)
