"""The problems' order. In one pass, a later problem's code has seen earlier checks' inputs."""

import re
from graphlib import CycleError, TopologicalSorter

from grader.adopt.choosing import Choice
from grader.adopt.targets import Target
from grader.checks.replay import Case

SHORTEST_ANSWER = 20  # Characters. A shorter value may be an argument and a result by chance.


def in_order(targets: dict[str, Target], choices: dict[str, Choice]) -> list[str]:
    """As in the source, but each after those that it calls, and then those that make its inputs."""
    makers = _makers(choices)
    wishes = [(name, base) for name, target in targets.items() for base in target.calls]
    examples = (example for choice in choices.values() for example in choice.scored)
    # Of two functions that take turns, the one that starts has the case with fewer steps.
    for case in sorted((example.case for example in examples), key=lambda case: len(case.steps)):
        name = case.steps[-1].problem
        wishes += [(name, step.problem) for step in case.steps]
        wishes += [(name, base) for base in passed_in(case, targets)]
        wishes += [(name, makers[text]) for text in case.given.values() if text in makers]
    needs: dict[str, set[str]] = {name: set() for name in targets}
    for name, base in dict.fromkeys(wishes):
        needs[name].add(base)
        try:
            TopologicalSorter(needs).prepare()
        except CycleError:
            needs[name].remove(base)
    order: list[str] = []
    while waiting := [name for name in needs if name not in order]:
        order.append(next(name for name in waiting if needs[name].issubset(order)))
    return order


def passed_in(case: Case, targets: dict[str, Target]) -> list[str]:
    """The problems whose own function or class the case passes as an argument, or within one."""
    built = " ".join(text for text in case.given.values() if "Built(" in text)
    names = set(re.findall(r"\w+(?:\.\w+)+", built))
    return [key for key, one in targets.items() if f"{one.code.module}.{one.node.name}" in names]


def drop_later_answers(choices: dict[str, Choice]) -> None:
    """Takes out each case that needs a later problem's code, or is passed one of its answers."""
    makers, order = _makers(choices), list(choices)
    for number, choice in enumerate(choices.values()):
        later = order[number + 1 :]
        secrets = {text for text, name in makers.items() if name in later}
        choice.drop({one for one in choice.all if not _stands_alone(one.case, later, secrets)})


def _stands_alone(case: Case, later: list[str], secrets: set[str]) -> bool:
    made = (name for step in case.steps if step.problem in later for name in step.results)
    is_built = any("Built(" in case.given.get(name, "") for name in made)  # Its text tells nothing.
    is_needed = any(step.problem in later for step in case.needed(()))
    return not is_built and not is_needed and secrets.isdisjoint(case.given.values())


def _makers(choices: dict[str, Choice]) -> dict[str, str]:
    """Each result that a hidden check asks for, and the first problem whose check does."""
    found: dict[str, str] = {}
    for name, choice in choices.items():
        for case in (example.case for example in choice.scored):
            made = set(case.right.values()) - set(case.given.values())
            found = {text: name for text in made if len(text) >= SHORTEST_ANSWER} | found
    return found
