"""Chooses which of a problem's examples become public checks, hidden checks and probes."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from msgspec import structs

from grader.adopt.child.contrary import contrary_of
from grader.adopt.child.keeping import LINK
from grader.adopt.examples import Example, Examples
from grader.adopt.probes import probes_near
from grader.adopt.targets import Place
from grader.adopt.trial import Trial, UnfairError
from grader.adopt.workshop import CHILD
from grader.authoring.stubs import stub_of

MAX_CHECKS, MAX_NESTED, MAX_TINY = 6, 2, 100
STUB_SECONDS = 2
DEAR = 20_000  # In the units of `Example.cost`.
TINY, MAX_PUBLIC_SIZE = 200, 300_000  # Numbers in the arguments.

T = TypeVar("T")
Group = list[Example]  # The calls of one kind, which make one check.


@dataclass
class Choice:
    public: list[Group] = field(default_factory=list)
    hidden: list[Group] = field(default_factory=list)
    probes: list[Example] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # By method: why a call was no use.

    @property
    def scored(self) -> list[Example]:
        return [example for group in self.hidden for example in group]

    @property
    def lines(self) -> set[Place]:
        return {place for example in self.scored for place in example.lines}

    @property
    def all(self) -> list[Example]:
        return [*self.scored, *(one for group in self.public for one in group), *self.probes]

    def drop(self, bad: set[Example]) -> None:
        for groups in self.public, self.hidden:
            kept = ([one for one in group if one not in bad] for group in groups)
            groups[:] = [group for group in kept if group]
        self.probes = [probe for probe in self.probes if probe not in bad]


def choose(examples: Examples) -> dict[str, Choice]:
    """Each method is dealt with on its own. A function counts as a class with one method."""
    choices, choosers = {name: Choice() for name in examples.of}, []
    given = examples.workshop.modules
    with Trial(examples, {one: one.text for one in given}) as trial:
        for name, found in examples.of.items():
            for method in dict.fromkeys(example.call.method for example in found):
                own = [example for example in found if example.call.method == method]
                own.sort(key=lambda example: (example.call.is_nested, example.cost))
                choosers.append(_Chooser(choices[name], trial, own))
    with Trial(examples, {one: stub_of(one.text, one.path) for one in given}) as stubs:
        stubs.replay.process.seconds = STUB_SECONDS
        for chooser in choosers:
            chooser.settle(stubs)
    changed = {one: contrary_of(one.text, one.blocks, CHILD) for one in given}
    lines = {(one.name, line) for one in given for line in changed[one][1]}
    with Trial(examples, {one: changed[one][0] for one in given}) as contrary:
        for example in (one for choice in choices.values() for one in choice.scored):
            contrary.replay.process.seconds = example.seconds
            if example.lines & lines and not example.case.loose and contrary.differing(example):
                example.case = structs.replace(example.case, loose="choice")
    return choices


class _Chooser:
    def __init__(self, choice: Choice, trial: Trial, examples: list[Example]) -> None:
        self.choice, self.trial, self.examples = choice, trial, examples
        self.doubtful: list[Example] = []  # The author may not stand behind these.
        self.groups = self._scored()
        if not self.groups:  # Nothing else is left, so the class will show whether these are fair.
            self.groups = [[replace(one, change="")] for one in self.doubtful[:MAX_CHECKS]]
            self.doubtful = []
        self.probes = [one for one in self.doubtful if one.cost <= DEAR][:MAX_NESTED]
        if steady := [
            one for group in self.groups for one in group if not one.draws and not one.call.raises
        ]:
            base = min(
                steady, key=lambda one: (one.cost > DEAR, one.call.is_nested, -len(one.lines))
            )
            self.probes += probes_near(base, steady, trial)
            others = {frozenset(one.lines): one for one in steady[::-1] if one.lines - base.lines}
            for other in others.values():  # Each further way through the solution gets one.
                self.probes += probes_near(other, steady, trial, most=1)
        self.public = self._public(self.groups)

    def settle(self, stubs: Trial) -> None:
        """What the stubs pass takes no work."""
        worked = [group for group in self.groups if any([*map(stubs.takes_work, group)])]
        if worked:
            most = 1 if self.examples[0].call.method == "__init__" else MAX_CHECKS
            self.choice.hidden += _as_checks(self.groups, worked, most)
            self.choice.public += self.public
            self.choice.probes += [probe for probe in self.probes if stubs.takes_work(probe)]
        elif self.groups:
            self._note("the stub already gives its results")

    def _tried(self, examples: list[Example]) -> Group:
        found = []
        for example in examples:
            try:
                found.append(self.trial.judged(example))
            except UnfairError as error:
                self._note(str(error))
        return found

    def _note(self, reason: str) -> None:
        self.choice.reasons.setdefault(self.examples[0].call.method, reason)

    def _scored(self) -> list[Group]:
        """The cheapest kinds of call, and others where they reach more of the solution."""
        groups: list[Group] = []
        # Under another seed, an error may only mean that the input is not a valid one.
        usable = [e for e in self.examples if e.is_fixed or not (e.is_shown or e.call.raises)]
        kinds = _by_kind(usable)
        cheap = [group for group in kinds if group[0].cost <= DEAR and not group[0].call.is_nested]
        most = MAX_TINY if all(group[0].call.size < TINY for group in cheap) else MAX_CHECKS
        wanted = _spread(cheap, most)
        for group in kinds:
            first, chosen = group[0], [one for other in groups for one in other]
            direct = [one for one in chosen if not one.call.is_nested]
            is_new = not first.lines <= {place for one in chosen for place in one.lines}
            if first.cost > DEAR:  # A real input shows what a toy does not, and one is enough.
                is_wanted = all(one.call.size < TINY and one.cost <= DEAR for one in chosen)
            elif first.call.is_nested:
                nested = sum(other[0].call.is_nested for other in groups)
                is_wanted = nested < (MAX_NESTED if direct else MAX_CHECKS)
            else:
                is_wanted = group in wanted
            if not is_new and not is_wanted:
                continue
            is_many = first.call.size < TINY and not (first.call.is_nested and direct)
            count = (
                max(2, min(MAX_TINY, 10 * DEAR // (first.cost + 1)) // len(kinds)) if is_many else 2
            )
            count = 1 if first.cost > DEAR or first.draws else count
            # A solution may use its own helper in a way that the hand-out never mentions.
            is_odd = first.call.is_nested and direct and (is_new or not _is_like(first, direct))
            kept = []
            for one in self._tried(_spread(group, count)):
                is_written_out = one.is_fixed and not one.call.is_nested
                if is_odd or not (one.is_steady or is_written_out):
                    change = "an input that your solution passes" if is_odd else "a tie or a kink"
                    self.doubtful.append(replace(one, change=change))
                else:
                    kept.append(one)
            groups += [kept] if kept else []
        return groups

    def _public(self, groups: list[Group]) -> list[Group]:
        """The scored calls that students see, and a twin for each other kind that is scored."""
        scored = [one for group in groups for one in group]
        found = [one for one in scored if one.is_shown and one.call.size <= MAX_PUBLIC_SIZE]
        kinds = {one.call.kind for one in scored}
        shown = [one for one in self.examples if one.is_shown and one.call.size <= MAX_PUBLIC_SIZE]
        for first, *others in _by_kind(shown):
            is_twin = first.call.kind in kinds and all(
                first.call.kind != o.call.kind for o in found
            )
            is_new = not first.lines <= {place for one in found for place in one.lines}
            if (
                not found
                or (is_twin and first.cost <= DEAR)
                or (is_new and not first.call.is_nested)
            ):
                tried = self._tried([first, *others[: 3 if first.call.size < TINY else 0]])
                found += [one for one in tried if one.is_steady or one.is_fixed]
        hidden = [one for one in scored if not one.is_shown]
        if not found and len(hidden) > 1 and hidden[0].call.size <= MAX_PUBLIC_SIZE:
            hidden[0].is_shown = True  # Students hold no call, so they are given the cheapest.
            found = hidden[:1]
        checks: dict[object, Group] = {}
        for one in sorted(found, key=lambda one: one.cost):
            checks.setdefault(_way_of(one), []).append(one)
        return list(checks.values())


def _spread(items: list[T], count: int) -> list[T]:
    """From the first to the last, since a loop's early calls are often all alike."""
    if len(items) <= count or count == 1:
        return items[:count]
    return [items[n * (len(items) - 1) // (count - 1)] for n in range(count)]


def _by_kind(examples: list[Example]) -> list[Group]:
    kinds: dict[tuple[object, ...], Group] = {}
    for one in examples:
        kinds.setdefault((one.call.is_nested, one.call.kind, one.is_shown), []).append(one)
    return list(kinds.values())


def _is_like(example: Example, others: list[Example]) -> bool:
    """Whether it passes arguments like one of them: from the same makers, and with the same keys
    and as many axes."""

    def form(value: object) -> object:
        if isinstance(value, dict) and LINK in value:
            return form(value[LINK][-1])
        if isinstance(value, dict):
            return {key: form(item) for key, item in value.items()}
        return getattr(value, "ndim", 0)

    def outline(one: Example) -> object:
        return form(one.call.arguments), [step.problem for step in one.case.needed(())]

    return outline(example) in map(outline, others)


def _as_checks(groups: list[Group], worked: list[Group], most: int) -> list[Group]:
    """One check for each way through the solution, and each choice of settings beside arrays.

    Calls that differ only in their values or sizes share a check, since to pass some of them is
    luck. A call whose result takes no work, or can be copied or guessed, earns nothing alone.
    """
    unseen = [group for group in worked if not all(one.is_shown for one in group)]
    checks: dict[object, Group] = {}
    for group in unseen or worked:
        checks.setdefault(_way_of(group[0]), []).extend(group)
    results = [{repr(one.case.right) for one in check} for check in checks.values()]
    if sum(map(len, results)) > len(set().union(*results)):
        most = 1
    found = list(checks.values())[:most]
    for example in (one for group in groups for one in group):
        if not any(example in check for check in found):
            alike = (check for check in found if check[0].lines == example.lines)
            next(alike, found[0]).append(example)
    plain = [one for check in found for one in check if not one.call.raises]
    for check in found:  # Or code that always raises would earn points.
        check += plain[:1] if all(one.call.raises for one in check) else []
    return found


def _way_of(example: Example) -> object:
    """A whole number is a size or an index, and so no setting."""
    modes = [text for text in example.settings if not text.rpartition(" ")[2].isdigit()]
    return frozenset(example.lines), tuple(modes if example.shapes else ())
