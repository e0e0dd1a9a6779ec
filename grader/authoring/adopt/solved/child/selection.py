"""Selects a problem's checks. A case is kept if it is of a new kind, or kills another mutant."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass, replace
from itertools import chain, islice
from time import process_time
from typing import Any

import numpy as np

from .case import FAILURES, Case, Target, compiled
from .conditions import has_stated_form, is_restricted, with_points_inside
from .draws import judged, with_given_weights
from .intervals import bracket, coarser, functions_in, shifted, uneven, with_valid_ends
from .judging import NO_RESULT, TIED, Judge, Judged, UnfairError
from .time_limit import OutOfTime
from .values import SCALARS, arrays_in, is_same, largest, leaves, size_of
from .varying import (
    MOST_STEPS,
    amplified,
    beyond,
    cut_short,
    refreshed,
    shrunk,
    widened,
    with_more_axes,
    with_real_matrices,
    without_ones,
)

MAX_RECORDED, MAX_PUBLIC, MAX_SCORED, MAX_BEYOND = 8, 2, 6, 14
CONSTANT = "its calls give one result, so a constant would pass. Add calls that give others"
ATTEMPTS = 120  # To find values without a tie, or with another result.


@dataclass
class Selection:
    """What becomes of one problem. With no scored case, staff mark it."""

    public: list[Judged] = field(default_factory=list)
    scored: list[Judged] = field(default_factory=list)
    beyond: list[Judged] = field(default_factory=list)  # Past the course's calls, for no points.
    reason: str = ""  # Why it has no scored case.
    unchecked: dict[str, str] = field(default_factory=dict)  # Why each of these methods has none.
    slowest: float = 0  # Seconds for one case.
    killed: int = 0  # Mutants that lose points.
    told: list[int] = field(default_factory=list)  # Those that fail only a check worth none.
    survivors: list[int] = field(default_factory=list)


class Selector:
    def __init__(self, recordings: list[bytes], words: list[str]) -> None:
        self.cases: list[Case] = [case for raw in recordings for case in pickle.loads(raw)]
        self.private = {(title, n) for case in self.cases for title, n, _ in case.passed_on}
        self.words = set(words)
        self.problems: dict[str, Problem] = {}

    def select(self, fields: dict[str, Any], mutants: list[str], seconds: float) -> Any:
        """`mutants` are other texts of the definition. They get about `seconds` in all."""
        target = Target(**fields)
        problem = Problem(Judge(target, self.private, self.words), mutants, seconds)
        self.problems[target.id] = problem
        try:
            problem.select(self._recorded(target.id))
        except UnfairError as error:
            problem.found.reason = str(error)
        return _plain(problem.found)

    def fates(self, name: str) -> tuple[int, list[int], list[int]]:
        """Of a problem's mutants. One that spoils a private value fails another's check."""
        problem = self.problems[name]
        problem.seconds = max(problem.seconds, 1)
        for one in (one for other in self.problems.values() for one in other.found.scored):
            if name in one.case.uses:
                problem.kills(one)
        unpunished = set(problem.alive)
        for one in problem.found.beyond:
            problem.kills(one)
        killed, told = len(problem.mutants) - len(unpunished), sorted(unpunished - problem.alive)
        return killed, told, sorted(problem.alive - problem.untried)

    def _recorded(self, problem: str) -> list[Case]:
        cases = [case for case in self.cases if case.problem == problem]
        # One that spells out a private value has the reference's own, which others need not take.
        private = {(case.title, name) for case in cases for *_, name in case.passed_on}
        cases = [c for c in cases if not any((c.title, name) in private for name in c.given)]
        # What one solution passes to another is its own choice, so the course's calls come first.
        called = {case.title for case in cases if case.direct}
        cases = [case for case in cases if case.direct or case.title not in called]
        cases.sort(key=lambda case: size_of(case.given) > 400)
        return _different_first(cases)[:MAX_RECORDED]


class Problem:
    def __init__(self, judge: Judge, mutants: list[str], seconds: float) -> None:
        self.target, self.judge, self.mutants = judge.target, judge, mutants
        self.rng = np.random.default_rng(list(self.target.id.encode()))
        self.alive = set(range(len(mutants)))
        self.untried: set[int] = set()
        self.seconds, self.started = seconds, process_time()
        self.found = Selection()
        self.is_restricted = is_restricted(self.target.stub)
        self.reasons: dict[str, str] = {}  # By title: why a case was passed over.

    def select(self, recorded: list[Case]) -> None:
        bases, hidden = list[Case](), list[Judged]()
        for case in recorded:
            if bases and self._has_taken(2):
                break
            with self._noting(case):
                case = with_given_weights(self.judge, case)
                if new := self._fresh(case):
                    bases.append(case)
                    hidden.append(new)
        public = self._public(bases, hidden)
        cases = [one.case for one in hidden]
        free = [] if self.is_restricted else cases  # Those that may go far from the course's.
        larger = ((large, case) for case in free if (large := amplified(case)))
        stronger = [
            *(with_valid_ends(*pair, self.target.source) for pair in islice(larger, 1)),
            *islice((c for case in cases for c in with_more_axes(case, self.target.stub)), 1),
        ]
        sure, spare = [*hidden[:2], *filter(None, map(self._judged, stronger))], hidden[2:]
        for one in hidden[:2]:
            others = filter(None, map(self._judged, coarser(one.case, self.target.source)))
            # One that has grown is unstable, and a right solution may refuse it.
            sure += (other for other in others if largest(other.rights) < 3 * largest(one.rights))
        if not self._has_taken(4):
            spare += filter(None, map(self._fresh, bases[:2] * 2))
            for case in free[:2]:
                varied = [widened(case), *islice(without_ones(case), 3)]
                valid = (with_valid_ends(other, case, self.target.source) for other in varied)
                spare += filter(None, (self._judged(replace(v, change="")) for v in valid))
        if is_guessable := any(one.is_guessable for one in sure + spare):
            more = (self._fresh(case) for case in bases * 20 if not self._has_taken(4))
            spare += filter(None, [*more, *map(self._judged, bases)])
            sure, spare = _other_results_first(sure + spare), []
        scored = self._scored(sure, spare, public)
        if not scored or not public:
            same = "its calls cannot be varied, and hidden checks need others. Add a few more"
            raise UnfairError([same, *self.reasons.values()][-1])
        if is_guessable and all(is_same(one.rights, scored[0].rights) for one in scored):
            raise UnfairError(CONSTANT)
        # A method that only stores its arguments is checked through those that follow it.
        lines = "\n".join(line for one in scored for line in one.case.lines)
        self.found.unchecked = {
            title: why
            for title, why in self.reasons.items()
            if title not in {one.case.title for one in scored}
            and not (why == NO_RESULT and f".{title.rpartition('.')[2]}(" in lines)
        }
        self.found.public, self.found.scored = public, scored
        self.found.beyond = self._beyond(scored)

    def _public(self, bases: list[Case], hidden: list[Judged]) -> list[Judged]:
        """The course's own values, unless they hold a tie. There is one for each method."""
        public: list[Judged] = []
        for case, twin in zip(bases, hidden, strict=True):
            is_new = case.title not in [one.case.title for one in public]
            if is_new or (len(public) < MAX_PUBLIC and not self._has_taken(3)):
                one = self._judged(case) or self._fresh(case)
                # A call whose answer does not vary, as on text, is needed as a hidden case.
                if one and (is_new or not _is_given_away(twin, [one])):
                    public.append(one)
        return public

    def _scored(
        self, sure: list[Judged], spare: list[Judged], public: list[Judged]
    ) -> list[Judged]:
        kept: list[Judged] = []
        for number, one in enumerate([*sure, *spare]):
            is_repeated = any(_is_same_call(one, other) for other in (*public, *kept))
            if len(kept) == MAX_SCORED or is_repeated:
                continue
            texts = [leaf for _, leaf in leaves(one.case.given)]
            if texts and all(isinstance(t, str) and t in self.target.stub for t in texts):
                continue  # An example in the docstring, which has its answer beside it.
            if _is_given_away(one, public):
                self.reasons.setdefault(one.case.title, CONSTANT)
                continue
            with self._defined(self.target.stub):
                if one.passes():
                    self.reasons.setdefault(one.case.title, "the stub passes for every call")
                    continue
            is_new = _settings(one.case) not in [_settings(other.case) for other in kept]
            if self.kills(one) or is_new or len(kept) < 2 or number < len(sure):
                kept.append(one)
        return kept

    def _beyond(self, scored: list[Judged]) -> list[Judged]:
        """Each change once. A second call is varied only in the settings that the first has not."""
        bases = [one.case for one in scored if not one.is_drawn]
        tried = {_settings(one.case) + _shapes(one.case) for one in scored}
        kept: dict[str, Judged] = {}
        for number, base in enumerate(_different_first(bases)[:2]):
            with self._noting(base):
                others = [uneven(base, self.target.source, self.rng), cut_short(base)]
                others += [beyond(base, self.rng, only_settings=self.is_restricted)]
                has_root = bool(bracket(base))
                for case in (c for c in chain(*others) if not has_root or bracket(c)):
                    if self._has_taken(12):
                        break
                    name, is_setting, _ = case.change.partition(" = ")
                    if is_setting and has_stated_form(name, self.target.stub):
                        continue
                    is_new = (
                        _settings(case) + _shapes(case) not in tried if is_setting else not number
                    )
                    key = case.change + _settings(case) * bool(MOST_STEPS.search(name))
                    is_wanted = is_new and key not in kept and len(kept) < MAX_BEYOND
                    if is_wanted and (one := self._judged(case)):
                        kept[key] = one
        return list(kept.values())

    def _has_taken(self, seconds: float) -> bool:
        """A slow function gets fewer cases."""
        return process_time() - self.started > seconds

    def _fresh(self, case: Case) -> Judged | None:
        with self._noting(case):
            # A function that is passed may tie the arrays together, as a gradient does.
            is_bound = self.is_restricted or (len(arrays_in(case.given)) > 1 and functions_in(case))
            for number in range(ATTEMPTS):
                if number > 3 and (self.reasons.get(case.title) != TIED or self._has_taken(4)):
                    break
                if number == ATTEMPTS // 4:  # Fewer rows hold fewer ties.
                    case = shrunk(case, 0) or case
                is_tied = self.reasons.get(case.title) == TIED
                near = bool(is_bound) or (number > 1 and not is_tied)  # Others were refused.
                new = refreshed(case, self.rng, not number, near)
                if one := self._judged(with_valid_ends(new, case, self.target.source)):
                    return self._with_own_answer(one, case)
        return None

    def _with_own_answer(self, one: Judged, recorded: Case) -> Judged:
        """Fresh values may leave the answer as it was: a root is the same from any start."""
        for case in chain(shifted(one.case, self.rng), with_real_matrices(one.case, self.rng)):
            if not ((old := self._judged(recorded)) and one.has_answer_of(old)):
                break
            if other := self._judged(case):
                return other
        return one

    def _judged(self, case: Case) -> Judged | None:
        with self._noting(case):
            return judged(self.judge, with_points_inside(case), self.rng)
        return None

    @contextmanager
    def _noting(self, case: Case) -> Iterator[None]:
        try:
            yield
        except UnfairError as error:
            self.reasons.setdefault(case.title, str(error))
        except OutOfTime:
            self.reasons.setdefault(case.title, "a call takes over a second")
        except FAILURES as error:
            why = f"the reference fails on a call like yours ({type(error).__name__}: {error})"
            self.reasons.setdefault(case.title, why[:200])

    def kills(self, one: Judged) -> bool:
        started = process_time()
        one.passes()
        taken, before = process_time() - started, len(self.alive)
        self.found.slowest = max(self.found.slowest, taken)
        for number in sorted(self.alive - self.untried):
            if process_time() - started > self.seconds:
                self.untried.add(number)
                continue
            with self._defined(self.mutants[number]):
                self.alive -= set() if one.passes(0.1 + 10 * taken) else {number}
        self.seconds -= process_time() - started
        return len(self.alive) < before

    @contextmanager
    def _defined(self, text: str) -> Iterator[None]:
        """Another definition stands in the place of the reference's."""
        names = vars(sys.modules[self.target.module])
        original = names.pop(self.target.name)
        try:
            with suppress(Exception):
                exec(compiled(text), names)
            yield
        finally:
            names[self.target.name] = original


def _is_given_away(one: Judged, public: list[Judged]) -> bool:
    if one.is_guessable:  # Several of those make one check, so only the same call would tell.
        return any(_is_same_call(one, other) for other in public)
    return any(map(one.has_answer_of, public))


def _is_same_call(one: Judged, other: Judged) -> bool:
    return is_same([one.case.lines, one.case.given], [other.case.lines, other.case.given])


def _settings(case: Case) -> str:
    """What makes one call of another kind than the next: not its arrays, nor any size of number."""
    scalars = [(place, leaf) for place, leaf in leaves(case.given) if isinstance(leaf, SCALARS)]
    kinds = [(p, (v == 0, v == 1) if isinstance(v, float) else v) for p, v in scalars]
    return repr([case.lines, kinds])


def _shapes(case: Case) -> str:
    return repr([tuple(array.shape) for array in arrays_in(case.given).values()])


def _different_first(cases: list[Case]) -> list[Case]:
    """One of each method, then one for each word that is passed, then of each other setting."""

    def words(case: Case) -> str:
        return repr([case.title, [leaf for _, leaf in leaves(case.given) if isinstance(leaf, str)]])

    chosen: list[Case] = []
    for kind in (lambda c: c.title), words, _settings, (lambda c: _settings(c) + _shapes(c)):
        for case in cases:
            if kind(case) not in map(kind, chosen):
                chosen.append(case)
    return chosen


def _other_results_first(cases: list[Judged]) -> list[Judged]:
    results = [repr([one.case.title, one.rights]) for one in cases]
    order = sorted(range(len(cases)), key=lambda n: results[:n].count(results[n]))
    return [cases[n] for n in order]


def _plain(value: Any) -> Any:
    """Only data leaves the sandbox. `asdict` would copy each value, which a tensor may refuse."""
    if is_dataclass(value):
        return {name: _plain(part) for name, part in vars(value).items()}
    return [*map(_plain, value)] if type(value) is list else value
