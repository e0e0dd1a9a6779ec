"""Names the mistake behind a failed check, by the values that it gave and never by its source."""

import math
from typing import Any

import numpy as np

from grader.checks.evidence import Observation
from grader.checks.expect import same
from grader.grading.verdict import Verdict

# One form of a named mistake: for each check that it fails, its wrong values by name.
Signature = dict[str, list[tuple[str, Any]]]

NEAR = 0.02


def signature_of(verdicts: list[Verdict]) -> Signature:
    return {
        verdict.result.id: [(seen.name, seen.value) for seen in verdict.evidence.observations]
        for verdict in verdicts
        if verdict.result.outcome == "failed"
    }


def diagnose(verdicts: list[Verdict], catalogue: list[tuple[str, Signature]]) -> dict[str, str]:
    """The id of a mistake for each failed check that shows exactly one."""
    passed = {verdict.result.id for verdict in verdicts if verdict.passed}
    failed = [verdict for verdict in verdicts if verdict.result.outcome == "failed"]
    candidates: dict[str, list[tuple[tuple[int, int], float, str]]] = {}
    for mistake, signature in catalogue:
        matches = {
            verdict.result.id: distances
            for verdict in failed
            if (distances := _matches(verdict, signature.get(verdict.result.id, [])))
        }
        # More values explained is better; then, fewer failures foretold that did not happen.
        support = sum(map(len, matches.values())), -len(passed & signature.keys())
        for check, distances in matches.items():
            candidates.setdefault(check, []).append((support, min(distances), mistake))
    named = {}
    for check, found in candidates.items():
        strongest = max(support for support, _, _ in found)
        (distance, best), *others = sorted(entry[1:] for entry in found if entry[0] == strongest)
        if all(other == best or far > 10 * distance + 1e-9 for far, other in others):
            named[check] = best
    return named


def _matches(verdict: Verdict, known: list[tuple[str, Any]]) -> list[float]:
    pairs = [
        (seen, value)
        for seen in verdict.evidence.observations
        for name, value in known
        if name == seen.name
    ]
    return [distance for pair in pairs if (distance := _distance(*pair)) < math.inf]


def _distance(seen: Observation, known: Any) -> float:
    """From the mistake's value, as a share of the way to the right one. Infinite if no match."""
    if seen.tolerance is None:
        telling = not isinstance(known, bool) and known is not None
        return 0 if telling and same(seen.value, known) else math.inf
    if np.shape(known) != seen.value.shape:
        return math.inf
    with np.errstate(all="ignore"):
        gap = np.abs(seen.value - known)
        to_known = float((gap / seen.tolerance).max())
        share = to_known / float((np.abs(seen.value - seen.right) / seen.tolerance).max())
    # Two tiny values are both far from a large right one, and still nothing like each other.
    alike = gap.max() <= NEAR * np.abs(known).max()
    return share if alike and (share <= NEAR or (to_known <= 1 and share <= 0.25)) else math.inf
