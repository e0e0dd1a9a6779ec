"""The one way in which a problem gets its result: for `check`, `grade` and `audit` alike.

Each run of checks has a child of its own. So a student may read all that the public checks report:
their child has held neither hidden data nor the reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from grader.grading.baseline import Baseline
from grader.grading.diagnosis import diagnose
from grader.grading.follow_through import better, lending
from grader.grading.runner import Code, Runner
from grader.grading.suite import Outcome
from grader.grading.verdict import Check, Verdict, our_fault, score_of
from grader.grading.where.locate import locate
from grader.model.records import CheckResult, NamedMistake, Plot, ProblemResult
from grader.sandbox.messages import MAX_PICTURES
from grader.submissions.attempted import is_attempted


@dataclass
class Survey:
    """For the audit, which asks only whether points are lost, and if not, what the code gave."""

    time_share: float = 1
    stop_early: bool = False
    runs: dict[str, Outcome] = field(default_factory=dict)  # "hidden" and "public".


def grade_problem(
    runner: Runner,
    baseline: Baseline | None,
    name: str,
    code: Code,
    earlier: Mapping[str, ProblemResult],
    survey: Survey | None = None,
) -> ProblemResult:
    """With no `baseline`, as on a student's machine, there are only the public checks.

    `earlier` has the results of the problems that this one builds on.
    """
    problem = runner.course.problems[name]
    checks = baseline.reference_run(name).checks if baseline else []
    if not survey and _is_stub(runner, name, code):
        return _not_attempted(checks)
    is_own = survey or is_attempted(
        problem, code.files.get(problem.file), runner.stubs.get(problem.file, b"")
    )
    options: dict[str, Any] = {"listen": True, "time_share": survey.time_share} if survey else {}
    result = ProblemResult(score=0, max=0)
    if baseline:
        forms = baseline.reference_run(name).forms
        stop = "failure" if survey and survey.stop_early else "never"
        run = runner.run(name, True, checks, code, right_forms=forms, stop=stop, **options)
        verdicts, bases = run.verdicts, list[str]()
        pictures = [*dict.fromkeys(png for one in verdicts for png in one.evidence.pictures)]
        if survey:
            survey.runs["hidden"] = run
        elif not is_own and not score_of(verdicts):
            return _not_attempted(checks)
        elif not all(verdict.passed for verdict in verdicts):
            verdicts, bases = _follow_through(baseline, name, code, verdicts, earlier)
        result = _conclude(baseline, name, verdicts, not survey)
        result = replace(result, follow_through=(*bases,), pictures=(*pictures[:MAX_PICTURES],))

    lost = any(check.outcome != "passed" for check in result.checks)
    if survey and lost:
        return result
    # In a batch they carry no points: they draw the plots, and explain what was lost.
    wanted = [c for c in runner.checks(name, False) if c.draws or lost or survey or not baseline]
    run = runner.run(name, False, wanted, code, stop="timeout", **options)
    public = tuple(verdict.result for verdict in run.verdicts if not verdict.skipped)
    if survey:
        survey.runs["public"] = run
    if baseline:
        result = replace(result, public=public)
        return locate(baseline, name, code, result) if runner.course.where else result
    if not is_own and not (public and all(check.outcome == "passed" for check in public)):
        return _not_attempted([])
    return replace(result, public=public, advice=_advice(public))


def _is_stub(runner: Runner, name: str, code: Code) -> bool:
    """Then it needs no process. The work may also lie in a helper that was handed out."""
    problem_files = {problem.file for problem in runner.course.coding.values()}
    files = {runner.course.problems[name].file} | runner.stubs.keys() - problem_files
    return all(code.files.get(file) == runner.stubs.get(file) for file in files)


def _not_attempted(checks: list[Check]) -> ProblemResult:
    blank = tuple(c.result(outcome="not-attempted", message="Not attempted.") for c in checks)
    return ProblemResult(score=0, max=sum(c.max for c in checks), attempted=False, checks=blank)


def _follow_through(
    baseline: Baseline,
    name: str,
    code: Code,
    first: list[Verdict],
    earlier: Mapping[str, ProblemResult],
) -> tuple[list[Verdict], list[str]]:
    """The verdicts that count, and the problems whose reference stood in for them."""

    def may_be_wrong(base: str) -> bool:
        results = zip(baseline.reference_run(base).checks, earlier[base].checks, strict=True)
        lost = any(result.score < check.points and not check.plumbing for check, result in results)
        is_unchecked = runner.course.problems[base].by_hand == "code"
        return lost or is_unchecked or bool(earlier[base].follow_through)

    runner, reference = baseline.runner, baseline.reference_run(name)
    builds_on = runner.course.problems[name].builds_on
    bases = [base for base in builds_on if base in earlier and may_be_wrong(base)]
    if any(verdict.forbidden for verdict in first):  # It may be allowed where it was used.
        bases = list(builds_on)
    if not bases:
        return first, []
    program = lending(runner.program(name, code, reference.checks), runner.course, name, bases)
    apart = Code(code.files)  # What hung with the student's own definitions may not with these.
    run = runner.run(name, True, reference.checks, apart, program, right_forms=reference.forms)
    return better(first, run.verdicts), bases if score_of(run.verdicts) > score_of(first) else []


def _conclude(
    baseline: Baseline, name: str, verdicts: list[Verdict], naming: bool
) -> ProblemResult:
    reference = baseline.reference_run(name)
    telling = naming and any(v.evidence.observations for v in verdicts if not v.passed)
    named = diagnose(verdicts, baseline.catalogue(name)) if telling else {}
    results: list[CheckResult] = []
    drawn: list[Plot] = []
    for verdict in verdicts:
        figures = tuple(figure for figure in verdict.result.figures if figure not in drawn)
        drawn += figures
        result = replace(verdict.result, mistake=named.get(verdict.result.id, ""), figures=figures)
        if result.id in reference.broken:
            result = our_fault(result, f"the reference fails it. {reference.broken[result.id]}")
        results.append(result)
    known = baseline.mistakes[name]
    costly = dict.fromkeys(
        check.mistake for check in results if check.mistake and check.max + check.extra
    )
    return ProblemResult(
        score=sum(check.score for check in results),
        max=sum(check.max for check in reference.checks),
        checks=tuple(results),
        mistakes=tuple(
            NamedMistake(id=m, title=known[m].title, hint=known[m].hint) for m in costly
        ),
        advice=_advice(tuple(results)),
    )


def _advice(results: tuple[CheckResult, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(advice for result in results for advice in result.advice))
