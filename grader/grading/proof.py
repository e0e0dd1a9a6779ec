"""Runs the reference under every check, both alone and in one pass, before a course is built."""

from grader.grading.baseline import Baseline
from grader.grading.runner import Code
from grader.grading.suite import Outcome
from grader.grading.verdict import Check
from grader.model.errors import GraderError


def prove_checks(baseline: Baseline) -> None:
    runner = baseline.runner
    reference = Code(runner.stubs | baseline.reference)
    for hidden in False, True:
        wanted = {name: runner.checks(name, hidden) for name in runner.course.coding}
        options = {"compute_public_answers": not hidden}
        together = dict(runner.one_pass(wanted, hidden, reference, options))
        for name, checks in wanted.items():
            shared = together.get(name)
            if shared and runner.was_alone(name, shared, reference):
                alone = shared
            else:
                alone = runner.run(name, hidden, checks, reference, None, **options)
            _compare(checks, hidden, alone, shared or alone)
    for name in runner.course.coding:
        baseline.reference_run(name)  # It refuses a problem whose checks are all skipped.
    probes = {name: runner.probes(name) for name in runner.course.coding}
    for name, run in runner.run_all(probes, True, reference):
        _compare(probes[name], True, run, run)


def _compare(checks: list[Check], hidden: bool, alone: Outcome, shared: Outcome) -> None:
    kind = "check" if hidden else "public check"
    for check, own, other in zip(checks, alone.verdicts, shared.verdicts, strict=True):
        fails, fails_shared = (not one.passed and not one.skipped for one in (own, other))
        if fails and fails_shared:
            raise GraderError(f"{check.place}: the reference fails this {kind}. {own.account}")
        if fails or fails_shared:
            when = "unless" if fails else "after"
            raise GraderError(
                f"{check.place}: the reference fails this {kind} {when} earlier problems have run, "
                "so it depends on what they leave behind. Let each problem's checks make their "
                f"own values, and undo what they change. {(own if fails else other).account}"
            )
