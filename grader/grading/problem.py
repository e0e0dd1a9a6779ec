"""From a submission's code to its problems' results: for `check`, `grade` and `audit` alike.

Public and hidden checks never share a child. So a student may read all that the public checks
report: their child has held neither hidden data nor the reference.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from grader.grading.baseline import Baseline
from grader.grading.controls import with_doubts
from grader.grading.diagnosis import diagnose
from grader.grading.follow_through import lending, lent_counts, silenced
from grader.grading.runner import Code, Runner
from grader.grading.suite import Outcome
from grader.grading.verdict import Check, Verdict, our_fault, score_of
from grader.grading.where.locate import locate
from grader.model.records import CheckResult, NamedMistake, Plot, ProblemResult
from grader.sandbox.messages import MAX_PICTURES
from grader.submissions.attempted import is_attempted


def check_problems(
    runner: Runner, names: Iterable[str], code: Code, **options: Any
) -> Iterator[tuple[str, ProblemResult]]:
    """By the public checks alone, as on a student's machine. `options` are a Job's."""
    wanted = {
        name: [] if _is_stub(runner, name, code) else runner.checks(name, hidden=False)
        for name in names
    }
    for name, run in runner.run_all(wanted, False, code, stop="timeout", **options):
        public = _shown(run)
        passes = public and all(check.outcome == "passed" for check in public)
        if passes or _is_attempted(runner, name, code):
            yield name, ProblemResult(score=0, max=0, public=public, advice=_advice(public))
        else:
            yield name, _not_attempted([])


def grade_problems(
    baseline: Baseline, names: Iterable[str], code: Code
) -> dict[str, ProblemResult]:
    runner, results = baseline.runner, dict[str, ProblemResult]()
    wanted = {
        name: [] if _is_stub(runner, name, code) else baseline.runs[name].checks for name in names
    }
    for name, run in runner.run_all(wanted, True, code, right_forms=baseline.forms):
        results[name] = _graded(baseline, name, code, run.verdicts, results)

    quick = Code(code.files, code.learnt, skips="always")  # For what carries no points.

    # Probes have a pass of their own, so that nothing which they do can change a score.
    attempted = [name for name, result in results.items() if result.attempted]
    ending = [n for n in attempted if all(check.fault != "timeout" for check in results[n].checks)]
    probes = {name: runner.probes(name) for name in ending}
    for name, run in runner.run_all(
        probes, True, quick, right_forms=baseline.forms, stop="timeout"
    ):
        results[name] = replace(results[name], probes=_shown(run))

    # Public checks carry no points: they explain what was lost, and draw the plots.
    lost = [name for name in attempted if any(c.outcome != "passed" for c in results[name].checks)]
    drawing = {
        name: [check for check in runner.checks(name, hidden=False) if check.draws]
        for name in attempted
        if name not in lost
    }
    for name, run in runner.run_all(drawing, False, code, stop="timeout"):
        results[name] = replace(results[name], public=_shown(run))
    for name in lost:
        public = _public(runner, name, quick, results[name].follow_through)
        results[name] = replace(results[name], public=public)
        if runner.course.where:
            results[name] = locate(baseline, name, code, results[name])
    return with_doubts(runner, code, results) if runner.course.master else results


def _graded(
    baseline: Baseline,
    name: str,
    code: Code,
    verdicts: list[Verdict],
    earlier: Mapping[str, ProblemResult],
) -> ProblemResult:
    """`earlier` has the results of the problems that this one builds on."""
    if not score_of(verdicts) and not _is_attempted(baseline.runner, name, code):
        return _not_attempted(baseline.runs[name].checks)
    pictures = [*dict.fromkeys(png for one in verdicts for png in one.evidence.pictures)]
    bases: list[str] = []
    if not all(verdict.passed for verdict in verdicts):
        verdicts, bases = _follow_through(baseline, name, code, verdicts, earlier)
    is_telling = any(one.evidence.observations for one in verdicts if not one.passed)
    named = diagnose(verdicts, baseline.catalogue(name)) if is_telling else {}
    result = conclude(baseline, name, verdicts, named)
    return replace(result, follow_through=(*bases,), pictures=(*pictures[:MAX_PICTURES],))


def _public(runner: Runner, name: str, code: Code, bases: Sequence[str]) -> tuple[CheckResult, ...]:
    """A failure that a correct version of `bases` would mend is no example of this problem's."""
    checks = runner.checks(name, hidden=False)
    own = _shown(runner.run(name, False, checks, code, stop="timeout"))
    if not (bases and any(check.example for check in own)):
        return own
    lent = _with_reference(runner, name, False, checks, code, bases, stop="timeout")
    failing = {verdict.result.id for verdict in lent if verdict.result.outcome == "failed"}
    return tuple(check if check.id in failing else replace(check, example=None) for check in own)


def _with_reference(
    runner: Runner,
    name: str,
    hidden: bool,
    checks: list[Check],
    code: Code,
    bases: Sequence[str],
    **options: Any,
) -> list[Verdict]:
    program = lending(runner.program(name, code, checks), runner.course, name, list(bases))
    # What hung with the student's own definitions may not with these.
    apart = Code(code.files, skips=code.skips)
    return runner.run(name, hidden, checks, apart, program, **options).verdicts


def _shown(run: Outcome) -> tuple[CheckResult, ...]:
    return tuple(verdict.result for verdict in run.verdicts if not verdict.skipped)


def _is_attempted(runner: Runner, name: str, code: Code) -> bool:
    problem = runner.course.problems[name]
    return is_attempted(problem, code.files.get(problem.file), runner.stubs.get(problem.file, b""))


def _is_stub(runner: Runner, name: str, code: Code) -> bool:
    """Then it needs no process. The work may also lie in a helper that was handed out."""
    if runner.course.master:  # Its own tool runs a blank notebook, which may pass a test.
        return False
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
        # Its points may come from another answer than the one that this problem has met.
        is_doubted = any(result.doubt for result in earlier[base].checks)
        return lost or is_unchecked or is_doubted or bool(earlier[base].follow_through)

    def with_reference(bases: list[str]) -> list[Verdict]:
        checks, forms = reference.checks, reference.forms
        return _with_reference(runner, name, True, checks, code, bases, right_forms=forms)

    runner, reference = baseline.runner, baseline.reference_run(name)
    builds_on = list(runner.course.problems[name].builds_on)
    bases = [base for base in builds_on if base in earlier and may_be_wrong(base)]
    if any(verdict.forbidden for verdict in first):  # It may be allowed where it was used.
        bases = builds_on
    second = with_reference(bases) if bases else first
    is_lent = bool(bases) and lent_counts(first, second)
    counted = [silenced(verdict) for verdict in second] if is_lent else first
    # An earlier problem may differ on an input that its own drafted checks never gave it.
    if bases != builds_on and any(one.result.drafted and not one.passed for one in counted):
        counted = [
            Verdict(replace(own.result, passes_helped=True), own.evidence)
            if helped.passed and not own.passed
            else own
            for own, helped in zip(counted, with_reference(builds_on), strict=True)
        ]
    return counted, bases if is_lent else []


def conclude(
    baseline: Baseline, name: str, verdicts: list[Verdict], named: Mapping[str, str]
) -> ProblemResult:
    """`named` has the mistake that each failed check shows, where it shows one."""
    reference = baseline.reference_run(name)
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
