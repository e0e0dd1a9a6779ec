"""Runs a variant of the reference under the checks, and keeps all that it gave them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from grader.checks.proxy import Remote
from grader.checks.recording import NUMBER
from grader.checks.sources import opening_for
from grader.model.records import CheckResult, Fault, Submission

if TYPE_CHECKING:
    from grader.checks.engine import Engine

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
        return [check for check in self.hidden if check.score < check.max]


def probe(
    engine: "Engine", problems: list[str], files: dict[str, bytes], limit: float | None = None
) -> Probe:
    """Runs in a worker. It is all the course's own code, so one child serves throughout."""
    assert engine.grader
    bench, link, course, found = engine.bench, engine.bench.link, engine.course, Probe()
    forms = {name: engine.grader.baseline.reference_run(name).forms for name in problems}
    bench.claim("the audit")
    link.listening, link.cpu_seconds = True, limit or course.limits.cpu_seconds
    work = Submission(student="", files=files)
    for side in ("hidden", "public"):
        for name in problems:
            opening = opening_for(work, course.problems[name], {}, course.packages)
            checks = getattr(bench.suite, side)[name]
            verdicts = bench.run(
                name, checks, opening, 0, forms[name] if side == "hidden" else None
            )
            getattr(found, side).extend(verdict.result for verdict in verdicts)
            found.errors += [fault.kind for verdict in verdicts for fault in verdict.trial.faults]
            found.slowest = max(found.slowest, link.slowest)
            turns: Counter[str] = Counter()
            for doing, reply, value in [] if found.lost else link.heard:
                turns[doing] += 1
                path = name, side, doing, str(turns[doing])
                found.values.update(_leaves(path, value))
                if reply.output or reply.figures:
                    drawn = msgspec.to_builtins(reply.figures)
                    found.shown.update(_leaves(path, [reply.output, drawn]))
        if found.lost:
            break
    link.listening, link.cpu_seconds = False, course.limits.cpu_seconds
    return found


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Numbers as float arrays, those in a saved file too, and other data as text."""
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
    elif value is not None and not isinstance(value, Remote):
        array = np.asarray(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
        numeric = array.dtype.kind in "biuf"
        yield path, array.squeeze().astype(float) if numeric else repr(array.tolist())


def _is_table(value: Any) -> bool:
    with suppress(ValueError, AssertionError):  # It is ragged, or holds a handle.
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
