"""A term's total from its scores. It is exact, so rounding never decides what is dropped."""

from collections.abc import Collection, Mapping
from fractions import Fraction


def mean(scores: Mapping[str, Fraction], weights: Mapping[str, Fraction]) -> Fraction:
    whole = sum(weights[name] for name in scores)
    return sum((weights[name] * score for name, score in scores.items()), Fraction()) / whole


def total(
    scores: Mapping[str, Fraction],
    weights: Mapping[str, Fraction],
    droppable: Collection[str],
    drop: int,
) -> tuple[Fraction, set[str]]:
    """The total, and what was dropped. An assignment that is not in `scores` is excused.

    The droppable ones keep their share of the term between them, so a drop never lowers a total.
    """
    pool = {name: score for name, score in scores.items() if name in droppable}
    kept = _best(pool, weights, max(len(pool) - drop, 1)) if pool else {}
    counted = {name: score for name, score in scores.items() if name not in droppable}
    if kept:
        counted |= dict.fromkeys(droppable, mean(kept, weights))
    return mean(counted, weights), pool.keys() - kept.keys()


def _best(
    scores: dict[str, Fraction], weights: Mapping[str, Fraction], count: int
) -> dict[str, Fraction]:
    """The `count` scores with the highest mean, which need not be the highest scores.

    Those that lift a given mean most have a higher one, unless it was the highest already.
    """
    reached = mean(scores, weights)
    while True:
        lift = {name: weights[name] * (score - reached) for name, score in scores.items()}
        kept = {name: scores[name] for name in sorted(lift, key=lift.__getitem__)[-count:]}
        if mean(kept, weights) == reached:
            return kept
        reached = mean(kept, weights)
