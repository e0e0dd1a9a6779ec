"""What a server's workers do with one piece of work.

In a `hurry`, a turn ends at the first slow call, and what that run found is thrown away. The work
is then done again with the course's own limits, so a hurry changes no result.
"""

import time
from contextlib import suppress
from typing import Any

from grader.model.records import ProblemResult, Result, Submission

CALL_SECONDS = 0.5  # In a hurry, the limit on a call into student code.
TURN_SECONDS = 3  # After these, no further problem's public checks are begun.


def warm_up(engine: Any) -> None:
    for name in engine.course.coding:
        engine.runner.checks(name, hidden=False)


def public_turn(
    engine: Any, files: dict[str, bytes], names: list[str], hurry: bool
) -> dict[str, ProblemResult]:
    """As many of the problems' public results as one turn gives."""
    from grader.grading.problem import check_problems
    from grader.grading.runner import Code, OutOfTimeError

    runner, code = engine.runner, Code(engine.runner.stubs | files)
    runner.hurry = CALL_SECONDS if hurry else None
    results, started = dict[str, ProblemResult](), time.monotonic()
    with suppress(OutOfTimeError):
        for name, result in check_problems(runner, names, code, turn_seconds=TURN_SECONDS):
            results[name] = result
            if time.monotonic() - started > TURN_SECONDS:
                break
    return results


def grade_in_a_hurry(engine: Any, work: Submission) -> Result | None:
    from grader.grading.runner import OutOfTimeError

    engine.runner.hurry = CALL_SECONDS
    try:
        result: Result = engine.grade(work)
        return result
    except OutOfTimeError:
        return None
    finally:
        engine.runner.hurry = None
