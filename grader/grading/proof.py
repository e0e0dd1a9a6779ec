"""Runs the reference under every check, both alone and in one pass, before a course is built."""

from typing import Any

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
        whole = _with_every_cell(baseline, wanted, hidden, options)
        for name, checks in wanted.items():
            shared = together.get(name)
            if shared and runner.was_alone(name, shared, reference):
                alone = shared
            else:
                alone = runner.run(name, hidden, checks, reference, None, **options)
            if name in whole:  # A later cell may spoil an answer in the pass, and that is no fault.
                _compare(checks, hidden, alone, alone)
                _refuse_other_verdicts(checks, shared or alone, whole[name])
            else:
                _compare(checks, hidden, alone, shared or alone)
    for name in runner.course.coding:
        baseline.reference_run(name)  # It refuses a problem whose checks are all skipped.
    probes = {name: runner.probes(name) for name in runner.course.coding}
    for name, run in runner.run_all(probes, True, reference):
        _compare(probes[name], True, run, run)


def _with_every_cell(
    baseline: Baseline, wanted: dict[str, list[Check]], hidden: bool, options: dict[str, Any]
) -> dict[str, Outcome]:
    """The outcomes of a notebook's problems when none of its cells is left out."""
    runner, course = baseline.runner, baseline.course
    if course.master:  # None ever is.
        return {}
    code = Code(runner.stubs | baseline.reference, skips="never")
    own = {name: wanted[name] for name in wanted if course.problems[name].file in course.scripts}
    outcomes = dict(runner.one_pass(own, hidden, code, options)) if own else {}
    for name in own.keys() - outcomes.keys():
        outcomes[name] = runner.run(name, hidden, own[name], code, None, **options)
    return outcomes


def _refuse_other_verdicts(checks: list[Check], skipping: Outcome, whole: Outcome) -> None:
    for check, one, other in zip(checks, skipping.verdicts, whole.verdicts, strict=True):
        if one.passed != other.passed and other.result.fault != "timeout":
            failed = other if one.passed else one
            raise GraderError(
                f"{check.place}: the reference's result depends on a handed-out cell that grading "
                f"leaves out, since no answer uses its names. {failed.account}"
            )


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
