"""Finds rigged verdicts in a master's course, whose tests run in the student's own process.

A second child runs the notebook with controls in the place of the tests that it passed. Honest work
fails them, as the reference does. See `masters/controls.py` for how they are made.
"""

from collections.abc import Collection, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from copy import deepcopy
from io import StringIO
from pathlib import Path
from warnings import catch_warnings

from msgspec.structs import replace

from grader.checks.master import Notebook, Result, Run, Test, notebooks_of
from grader.checks.programs import shared_program
from grader.grading.runner import Code, Runner
from grader.model.records import ProblemResult
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Activity, StudentProcess
from grader.sandbox.host.program import make_program

DOUBT = (
    "Tests of {} also pass when their expected values are changed, so they show nothing. Look for "
    "an object that equals everything, or code that tampers with the tests."
)


def with_doubts(
    runner: Runner, code: Code, results: dict[str, ProblemResult]
) -> dict[str, ProblemResult]:
    """`results`, with a doubt on each check that has a control which the code passes."""
    earning = {check.id for result in results.values() for check in result.checks if check.score}
    side, rigged = runner.course.solutions, set()
    for notebook in notebooks_of(side):
        for tests in rounds([test for test in notebook.tests if test.check in earning]):
            ran = run_tests(runner, code, notebook, side, tests, controlled=True)
            for test in ran:
                pairs = zip(ran[test], test.as_controlled(), strict=False)
                if any(result.share > control.ceiling for result, control in pairs):
                    rigged.add(test.check)

    doubt = DOUBT.format(", ".join(sorted({check.partition("::")[0] for check in rigged})))

    def doubted(result: ProblemResult) -> ProblemResult:
        checks = (
            replace(check, doubt=doubt) if check.id in rigged else check for check in result.checks
        )
        return replace(result, checks=tuple(checks))

    return {name: doubted(result) for name, result in results.items()}


def rounds(tests: list[Test]) -> Iterator[list[Test]]:
    """Students know the visible tests, so one that is changed would give its child away. Hidden
    controls therefore have a child to themselves."""
    for hidden in True, False:
        chosen = [t for t in tests if any(s.controls and s.hidden == hidden for s in t.statements)]
        if chosen:
            yield chosen


def run_tests(
    runner: Runner,
    code: Code,
    notebook: Notebook,
    side: Path,
    tests: Collection[Test],
    controlled: bool = False,
) -> dict[Test, list[Result]]:
    """In a child of their own. A test that the notebook never reaches is left out."""
    program = make_program(code.files, runner.course.packages)
    program = shared_program(program, runner.course, runner.stubs)
    zygote = runner.zygotes.all[runner.zygotes.ready_for(code.files)]
    process = StudentProcess(zygote, program, side / "data", Activity)
    process.learnt = deepcopy(code.learnt)
    run = Run(process, notebook, side, tests if controlled else ())
    results = {}
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), catch_warnings(record=True):
        try:
            for test in tests:
                with suppress(StudentError):
                    results[test] = run.of(test)
        finally:
            process.end()
    return results
