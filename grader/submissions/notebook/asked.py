"""What a problem asks for, and which statements of a notebook answer it."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from grader.model.course import Problem
from grader.source.flow import Flow
from grader.source.statements import Statement, statements
from grader.submissions.attempted import is_attempted

T = TypeVar("T")

TOP_LEVEL_BLOCK = re.compile(r"^#.*(CODE HERE|SOLUTION|YOUR CODE)", re.M)


def asked_for(problem: Problem, stub: bytes) -> dict[str, Statement | None]:
    """Each name that a problem asks for, with its definition in the stub."""
    given = {name: each for each in statements(stub.decode())[::-1] for name in each.assigns}
    defined = sorted(name for name, each in given.items() if name in each.defines)
    names = [name.partition(".")[0] for name in problem.names]
    return {name: given.get(name) for name in names or defined}


def has_unnamed_answers(problem: Problem, stub: bytes) -> bool:
    """Whether its stub has a block at the top level, and no `names` say what belongs there."""
    return not problem.names and bool(TOP_LEVEL_BLOCK.search(stub.decode()))


def fills(name: str, code: str, stub: bytes) -> bool:
    return is_attempted(Problem(title=name, names=(name,)), code.encode(), stub)


def answers(
    flow: Flow, name: str, given: Statement | None, stub: bytes, among: Iterable[int]
) -> list[int]:
    """Those that answer it. A blank copy, a broken one or a reuse of the name is not one."""
    found, is_function = flow.statements, given is not None and name in given.defines
    return narrowed(
        [index for index in among if fills(name, found[index].text, stub)],
        lambda index: name in (found[index].defines if is_function else found[index].assigns),
        lambda index: found[index].fits(given),
        lambda index: not found[index].is_broken,
    )


def narrowed(among: list[T], *tests: Callable[[T], object]) -> list[T]:
    """Those that pass each test in turn. A test that none of them passes is left out."""
    for test in tests:
        among = list(filter(test, among)) or among
    return among
