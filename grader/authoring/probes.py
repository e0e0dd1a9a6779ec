"""Runs a variant of the reference under the checks, and keeps all that it gave them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from grader.checks.recording import NUMBER
from grader.model.records import CheckResult, Fault, ProblemResult
from grader.sandbox import tables, tensors

if TYPE_CHECKING:
    from grader.grading.engine import Engine
    from grader.grading.suite import Outcome

ROUNDING = 1e-9

Values = dict[tuple[str, ...], Any]  # By problem, side, and where the value came from.


@dataclass
class Probe:
    hidden: list[CheckResult] = field(default_factory=list)
    # The rest is gathered only for as long as it has full marks.
    public: list[CheckResult] = field(default_factory=list)
    values: Values = field(default_factory=dict)  # Returned, stored or saved.
    shown: Values = field(default_factory=dict)  # Printed or drawn.
    errors: list[Fault] = field(default_factory=list)  # Raised, even if a check let it pass.
    slowest: float = 0  # Of its calls, in seconds.

    @property
    def lost(self) -> list[CheckResult]:
        return [check for check in self.hidden if has_lost(check)]


def has_lost(check: CheckResult) -> bool:
    return check.score < check.max + check.extra


def probe(
    engine: "Engine", problems: list[str], files: dict[str, bytes], limit: float | None = None
) -> Probe:
    """Runs in a worker. With a `limit` in seconds, it stops at the first check that fails."""
    from grader.grading.problem import conclude
    from grader.grading.runner import Code

    baseline, runner = engine.baseline, engine.runner
    assert baseline
    found, code = Probe(), Code(runner.stubs | files, skips="always" if limit else "in the pass")
    options: dict[str, Any] = {"listen": True}
    if limit:
        options["time_share"] = limit / engine.course.limits.cpu_seconds
    hidden = {name: baseline.runs[name].checks for name in problems}
    public = {}
    stop = "failure" if limit else "never"
    for name, run in runner.run_all(
        hidden, True, code, right_forms=baseline.forms, stop=stop, **options
    ):
        found.hidden += conclude(baseline, name, run.verdicts, {}).checks
        _keep(found, name, "hidden", run)
        if found.lost:
            return found
        if all(verdict.passed for verdict in run.verdicts):
            public[name] = runner.checks(name, hidden=False)
    for name, run in runner.run_all(public, False, code, stop="timeout", **options):
        found.public += [verdict.result for verdict in run.verdicts if not verdict.skipped]
        _keep(found, name, "public", run)
    return found


def _keep(found: Probe, problem: str, side: str, run: "Outcome") -> None:
    found.errors += [fault.kind for verdict in run.verdicts for fault in verdict.evidence.faults]
    found.slowest = max(found.slowest, run.slowest)
    turns: Counter[str] = Counter()
    for doing, reply, value in [] if found.lost else run.heard:
        turns[doing] += 1
        path = problem, side, doing, str(turns[doing])
        found.values.update(_leaves(path, value))
        if reply.output or reply.figures:
            drawn = msgspec.to_builtins(reply.figures)
            found.shown.update(_leaves(path, [reply.output, drawn]))


def grade_alone(engine: "Engine", problem: str, files: dict[str, bytes]) -> ProblemResult:
    return engine.problems(files, [problem])[problem]


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Numbers as float arrays, those in a saved file too, and other data as text."""
    if isinstance(value, bytes) and path[-1].lower().endswith((".png", ".pdf", ".jpg", ".svg")):
        return  # A saved figure is among what is shown.
    if isinstance(value, dict):
        if not {"kind", "frames"} <= value.keys():  # A recorded failure is among the errors.
            for key, item in value.items():
                yield from _leaves((*path, str(key)), item)
    elif isinstance(value, bytes):
        numbers = NUMBER.findall(value.decode(errors="replace"))
        yield path, np.array(numbers, float)
    elif isinstance(value, list | tuple) and not _is_table(value):
        yield from _leaves(path, dict(enumerate(value)))
    elif hasattr(value, "to_dict"):
        yield from _leaves(path, value.to_dict())
    elif tensors.is_tensor(value):
        yield from _leaves(path, tensors.as_array(value))
    elif tables.is_sparse(value):
        yield from _leaves(path, value.toarray())
    elif value is not None:
        array = np.asarray(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
        numeric = array.dtype.kind in "biuf"
        yield path, array.squeeze().astype(float) if numeric else repr(array.tolist())


def _is_table(value: Any) -> bool:
    with suppress(ValueError, RuntimeError):  # It is ragged, or holds a tensor with a gradient.
        return np.asarray(value).dtype.kind in "biuf"
    return False


def changes(values: Values, right: Values) -> dict[tuple[str, ...], float]:
    """How far off each value is, if by more than rounding."""
    found = {key: _distance(values.get(key), right.get(key)) for key in right | values}
    return {key: off for key, off in found.items() if off > ROUNDING}


def _distance(value: Any, right: Any) -> float:
    """The largest difference, as a share of the largest right entry."""
    if not (isinstance(value, np.ndarray) and isinstance(right, np.ndarray)):
        return 0 if isinstance(value, str) and isinstance(right, str) and value == right else np.inf
    if np.array_equal(value, right, equal_nan=True):
        return 0
    if value.shape != right.shape:
        return np.inf
    with np.errstate(all="ignore"):
        share = float(np.abs(value - right).max() / np.abs(right).max())
    return np.inf if np.isnan(share) else share
