"""What any right solution gives for a case: which values, and how closely."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .case import FAILURES, SLOWEST, Case, Run, Target
from .conditions import must_be_kept, with_points_inside
from .free_choices import with_other_signs, with_other_ties
from .precision import promised_error, rounded, stopped_otherwise
from .values import (
    arrays_in,
    copied,
    distance,
    floats_in,
    is_array,
    is_data,
    is_same,
    largest,
    leaves,
    numbers_of,
    size_of,
)

# By the bytes of the least precise number: the usual tolerance, and how far rounding moves inputs.
PRECISIONS = {8: (1e-5, 1e-14), 4: (1e-3, 3e-7), 2: (3e-2, 1e-3)}
MARGIN = 30  # A tolerance is at least this many times what rounding does to the reference.
MAX_RESULT = 100_000
NO_RESULT = "it returns nothing that can be compared"
TIED = (
    "rounding, a tie or the order of a set changes its result. If you have a rule for ties, "
    "state it in the docstring"
)
ANY_ORDER = re.compile(
    r"(?i)\breturn[^.]*\b(any|no particular|arbitrary)\s+order\b"
    r"|\border\b[^.]*\b(does\s*n.t|does\s+not)\s+matter"
)
Values = dict[tuple[str, Any], Any]  # By expression, and by key if it is a dict of named parts.


class UnfairError(Exception):
    """No check of this case would be fair. It says why, to follow the problem's name."""


@dataclass
class Claim:
    """`how` is "close", "equal", "spread" or "either". Each has its line in a check."""

    how: str
    expression: str
    key: Any
    right: Any
    rtol: float = 0
    atol: float = 0
    exact_shape: bool = False


@dataclass
class Judged:
    case: Case
    claims: list[Claim]

    @property
    def rights(self) -> list[Any]:
        return [claim.right for claim in self.claims]

    @property
    def is_drawn(self) -> bool:
        return self.claims[0].how not in ("close", "equal")

    @property
    def is_guessable(self) -> bool:
        """Such as True, zero, one word, or a few small whole numbers."""
        if size_of(self.rights) > 4 or self.is_drawn:
            return False
        return all(
            v.isalpha() if isinstance(v, str) else np.isin(numbers_of(v), range(-1, 10)).all()
            for _, v in leaves(self.rights)
        )

    def has_answer_of(self, other: "Judged") -> bool:
        """Whether it would pass with the results of `other`."""
        if self.is_drawn:
            return is_same(self.rights, other.rights)
        with suppress(Exception):
            pairs = zip(self.claims, other.rights, strict=True)
            return all(_is_close(claim, right) for claim, right in pairs)
        return False

    def passes(self, seconds: float = SLOWEST) -> bool:
        """As the check that is written from it would decide."""
        with suppress(*FAILURES), _empty_arrays_spoilt():
            run = Run(self.case, seed=7).go(seconds=seconds)
            return all(_holds(claim, run) for claim in self.claims)
        return False


class Judge:
    def __init__(self, target: Target, private: set[tuple[str, int]], words: set[str]) -> None:
        """`words` are those of the notebooks and scripts."""
        self.target, self.private, self.course_words = target, private, words
        self.words = words | set(re.findall(r"\w+", target.stub))
        self.allows_any_order = bool(ANY_ORDER.search(target.stub))
        on_ties = re.findall(r"(?i)[^.]*\b(?:ties?|tied|stable)\b[^.]*", target.stub)
        is_free = re.search(r"(?i)arbitrar|\bany\b|either|random|\bno\b", str(on_ties))
        self.has_rule_for_ties = bool(on_ties) and not is_free

    def observed(self, case: Case) -> Values:
        """The results, and what the call changes in place if that is its job."""
        run, before = Run(case), dict[str, Any]()
        run.go(lambda: before.update(copied(self.attributes(run.names.get(case.owner)))))
        found: Values = {}
        results = [run.names[name] for name in case.results]
        for index, (name, value) in enumerate(zip(case.results, results, strict=True)):
            if "cache" in name.lower() or (case.title, index) in self.private:
                if type(value) is list and (case.title, index) not in self.private:
                    found[f"len({name})", None] = len(value)
            elif self.allows_any_order and (type(value) is list or is_array(value)):
                found[f"sorted({name})", None] = sorted(value)
            elif value is not None and is_data(value):
                found |= self._parts(name, value)
        owner = run.names.get(case.owner)
        is_silent = all(value is None or value is owner for value in results)
        for name, value in self.attributes(owner).items():
            is_changed = name not in before or distance(value, before[name])
            if not case.results:  # A constructor: what the hand-out alone sets is no work.
                is_changed = any(
                    re.search(rf"self\.{name}\b(\[|\.\w+\(|[\w., ]*=[^=])", line)
                    and line not in self.target.stub
                    for line in self.target.source.split("\n")
                )
            # A list of dicts is the state of other functions, and may hold keys of their own.
            is_state = type(value) is list and dict in map(type, value)
            is_asked = is_silent or (name in self.course_words and not is_state)
            if is_changed and is_asked and value is not None:
                found |= self._parts(f"{case.owner}.{name}", value)
        for name in re.findall(r"given\.(\w+)", case.lines[-1]):
            old, new = case.given[name], run.value(f"given.{name}")
            if is_silent and is_data(new) and distance(new, old):
                found |= self._parts(f"given.{name}", new)
            elif found and must_be_kept(name, self.target.stub) and arrays_in([new]):
                found |= {} if distance(new, old) else {(f"given.{name}", None): new}
            elif isinstance(new, dict) and not any(new is value for value in results):
                for key, value in new.items():
                    is_stored = re.search(
                        rf"\[[\"']{re.escape(str(key))}[\"']\] *=", self.target.stub
                    )
                    if is_stored and is_data(value) and distance(value, old.get(key)):
                        found[f"given.{name}", key] = value
        return found

    def attributes(self, instance: object) -> dict[str, Any]:
        """Those that the hand-out names. Any other is the solution's own business."""
        named = set(re.findall(r"self\.([A-Za-z]\w*)", self.target.stub))
        attributes = getattr(instance, "__dict__", {}).items()
        return {k: v for k, v in attributes if k in named and "cache" not in k and is_data(v)}

    def _parts(self, expression: str, value: Any) -> Values:
        """A dict of named arrays may hold more than the hand-out names, and that is private."""
        if type(value) is not dict or not arrays_in(value) or {*map(type, value)} != {str}:
            return {(expression, None): value}
        stems = {word.rstrip("0123456789") for word in self.words}
        named = [key for key in value if key.rstrip("0123456789") in stems]
        return {(expression, key): value[key] for key in named or value}

    def judged(self, case: Case, right: Values) -> Judged:
        """For a case whose observed values, `right`, do not depend on a draw."""
        if not right:
            raise UnfairError(NO_RESULT)
        numbers = floats_in(list(right.values()))
        is_clean = all(np.isfinite(array).all() for array in floats_in(case.given))
        if is_clean and not all(np.isfinite(array).all() and array.size for array in numbers):
            raise UnfairError("its result holds NaN or an infinity, or is empty")
        if size_of(right) > MAX_RESULT:
            raise UnfairError("its result is too large to keep")
        sizes = [array.real.itemsize for array in numbers + floats_in(case.given)]
        rtol, rounding = PRECISIONS[min([8, *sizes])]
        rng = np.random.default_rng(0)
        nudged = [Run(with_points_inside(rounded(case, rounding, rng)), n).go() for n in (1, 2, 3)]
        nudged += [] if self.has_rule_for_ties else with_other_ties(case)
        stopped = [Run(other).go() for other in stopped_otherwise(case, self.target.source)]
        flipped = with_other_signs(case)
        promised = MARGIN * promised_error(case, self.target.stub) * bool(stopped)
        if promised and rtol == PRECISIONS[8][0]:  # The usual tolerance would be the larger.
            rtol = 1e-12
        claims, scale = [], largest(right)
        for part, value in right.items():
            size, is_exact = largest(value), not floats_in(value)
            most = 0 if is_exact else max(0.02 * size, rtol * scale, promised)
            slack = 3 * _movement(stopped, part, value)
            if slack > (0 if is_exact else max(most, 1e-3)):
                continue  # Such as the number of steps that it took.
            slack = max(slack, promised)
            if (moved := MARGIN * _movement(nudged, part, value)) > most:
                raise UnfairError(TIED)
            if _movement([flipped], part, value) > most:
                raise UnfairError(
                    'its result is right with either sign: check it with up_to="sign"'
                )
            claim = Claim("equal" if is_exact else "close", *part, value, rtol)
            if not is_exact and (not size or not (is_array(value) or np.isscalar(value))):
                # Each part of a container has a scale of its own, and that may be nothing.
                claim.atol = float(f"{max(2 * max(moved, slack), (size or 1) * rtol / 1000):.0e}")
            elif not is_exact and max(moved, slack) > rtol * size:
                claim.atol = float(f"{2 * max(moved, slack):.0e}")
            claim.exact_shape = self.is_shape_required(part[1] or part[0], value)
            claims.append(claim)
        if not claims:
            raise UnfairError("its result depends on when it stops")
        return Judged(case, claims)

    def is_shape_required(self, name: str, value: Any) -> bool:
        """An axis of length 1 is demanded only where the hand-out states it."""
        if not is_array(value) or value.ndim < 2 or 1 not in value.shape:
            return False
        stem = re.escape(str(name).rstrip("0123456789"))
        line = rf"(?m)^\W*{stem}\w?\b.*\bshape\b[^(\w]*(as \w|\(1,[^,]*\)|\([^,]*, ?1\))"
        return bool(re.search(line, self.target.stub))


def _movement(runs: list[Run], part: tuple[str, Any], value: Any) -> float:
    return max((distance(run.value(*part), value) for run in runs), default=0)


def _holds(claim: Claim, run: Run) -> bool:
    value, right = run.value(claim.expression, claim.key), claim.right
    if claim.exact_shape and tuple(value.shape) != tuple(right.shape):
        return False
    if claim.how == "spread":
        numbers = numbers_of(value)
        sizes = [[n for n in shape if n != 1] for shape in (numbers.shape, right["shape"])]
        found = {"mean": numbers.mean(), "deviation": numbers.std()}
        near = [abs(found[name] - right[name][0]) <= right[name][1] for name in found]
        return sizes[0] == sizes[1] and all(near)
    if claim.how == "either":
        numbers = np.array([numbers_of(part) for part in value])
        close = claim.rtol * largest(right["other"])
        one, other = ((np.abs(numbers - right[k]) <= close).all(0) for k in ("one", "other"))
        return bool(
            (one | other).all() and abs(one.mean() - right["share"][0]) <= right["share"][1]
        )
    return _is_close(claim, value)


def _is_close(claim: Claim, value: Any) -> bool:
    return distance(value, claim.right) <= claim.atol + claim.rtol * largest(claim.right)


@contextmanager
def _empty_arrays_spoilt() -> Iterator[None]:
    """Or a mutant that leaves an entry unset would find the reference's result still there."""

    def spoilt(make: Any, *args: Any, **kwargs: Any) -> Any:
        array = make(*args, **kwargs)
        if array.dtype.kind in "ifc":
            array.fill(-77)
        return array

    originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
    vars(np).update({name: partial(spoilt, make) for name, make in originals.items()})
    try:
        yield
    finally:
        vars(np).update(originals)
