"""How far a notebook runs for a problem, and which of its cells it can do without."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from grader.model.course import Course, Problem
from grader.source.flow import Flow, flow_of
from grader.source.parsing import TYPED, UNPARSABLE, parse
from grader.source.script import split_script
from grader.source.statements import Statement
from grader.submissions.notebook.asked import answers, asked_for, has_unnamed_answers, narrowed

MAX_OTHERS = 3  # Of the other answers that are tried for one problem.


class End(NamedTuple):
    """Where a run alone stops."""

    line: int
    doubt: str = ""  # If it is not the answer at the problem's place: why staff must confirm it.


def place_of(name: str, script: str, stub: bytes, course: Course) -> int:
    """The line at which the hand-out checks a problem, or sets its answer again, or else ends."""
    problem, lines = course.problems[name], list(enumerate(script.split("\n"), 1))
    if until := problem.until:
        is_id = until.isidentifier()
        cell = re.compile(rf"# %% cell \d+ \({re.escape(until)}\)")
        found = [n for n, line in lines if cell.fullmatch(line) or (until in line and not is_id)]
        if found:
            return found[0]
    check = re.compile(rf"""{TYPED}checker\.check\(.*["']{re.escape(name)}["']""")
    found = [n for n, line in lines if check.match(line) and problem.file in course.scripts]
    return min([(found or [len(lines)])[-1], *_set_again(problem, script, stub)])


def _set_again(problem: Problem, script: str, stub: bytes) -> Iterator[int]:
    """Where handed-out cells below the answers put their names to another use."""
    if not (given := cells_in(stub.decode())):  # The hand-out is a plain file.
        return
    flow = flow_of(script)
    unchanged = {n for n, code in cells_in(script).items() if code in given.values()}
    setters = {name: flow.binders[name] for name in asked_for(problem, stub)}
    own = {
        i for among in setters.values() for i in among if flow.statements[i].cell not in unchanged
    }
    for among in setters.values():
        if not own.isdisjoint(among):
            yield from (flow.statements[index].line for index in among if index > max(own))


def cells_in(script: str) -> dict[int, str]:
    """Each cell's code by its number, in a form that comments and formatting do not change."""
    return {number: _form_of(code) for number, _, code in split_script(script)}


@lru_cache(maxsize=512)  # Most of a class's notebooks share many cells.
def _form_of(code: str) -> str:
    try:
        return ast.dump(parse(code))
    except UNPARSABLE:
        return code


def ends_of(name: str, script: str, stub: bytes, course: Course) -> list[End]:
    """After the problem's answer, and then after each other answer that the notebook holds."""
    problem, flow = course.problems[name], flow_of(script)
    found, asked = flow.statements, asked_for(problem, stub)
    place = place_of(name, script, stub, course)
    sharing = [
        place_of(key, script, stub, course)
        for key, other in course.coding.items()
        if other.file == problem.file and key != name and asked.keys() & asked_for(other, stub)
    ]
    start = max((line for line in sharing if line < place), default=0)  # Above are their answers.
    lines = [*(each.line for each in found), script.count("\n") + 1]
    limit = place if problem.until or sharing else lines[-1]
    real = {
        key: answers(flow, key, given, stub, (i for i in flow.binders[key] if lines[i] < limit))
        for key, given in asked.items()
    }
    if has_unnamed_answers(problem, stub) or not (real and all(real.values())):
        return [End(place)]

    def after(indices: Iterable[int]) -> int:
        return min(limit, lines[max(_end_of(flow, index) for index in indices)])

    seen = [narrowed(among, lambda index: lines[index] < place)[-1] for among in real.values()]
    rivals = {index for among in real.values() for index in among if lines[index] > start}
    # A helper or a constant that is set again below the place makes another answer too.
    used = {key for index in flow.needed(seen) for key in found[index].names.reads_later}
    later = {i for key in used for i in flow.binders[key] if key in found[i].assigns}
    rivals |= {i for i in later if max(place, after(seen)) <= lines[i] < limit}
    same = {found[index].text.strip() for index in seen}
    ends, firsts = [End(after(seen))], [among[0] for among in real.values()]
    for index in sorted(i for i in rivals if found[i].text.strip() not in same)[-MAX_OTHERS:]:
        doubt = (
            f"The notebook has two answers for `{min(found[index].names.binds)}`. The one in cell "
            f"{found[index].cell} earns more than the one that a run from the top would check."
        )
        ends.append(End(after([index, *firsts]), doubt))
    return ends


def _end_of(flow: Flow, index: int) -> int:
    """The first statement after an answer's cell, and after the helpers that it has further down.

    A function also ends where its own cell goes on to try it out.
    """
    found = flow.statements
    rest = [other for other in flow.cells[found[index].cell] if other >= index]
    trials = [i for i in rest[1:] if found[i].acts and flow.reads[i] & found[index].defines]
    end = trials[0] if trials else rest[-1] + 1

    def first_setter(used: str, sources: list[int]) -> list[int]:
        return [] if hasattr(builtins, used) else sources[:1]

    return max(end, max(flow.needed([index], first_setter)) + 1)


def computing(problem: Problem, script: str, stub: bytes) -> frozenset[int]:
    """The lines that work out a variable that is asked for, within the cells that set it."""
    flow = flow_of(script)
    found, asked = flow.statements, _names(problem, stub, flow)
    setters = [i for name in asked for i in flow.binders[name] if name not in found[i].defines]
    cells = {found[index].cell for index in setters}
    return frozenset(found[i].line for i in flow.needed(setters) if found[i].cell in cells)


def spare_statements(file: str, script: str, stub: bytes, course: Course) -> list[Statement]:
    """Those of the cells that are as they were handed out, and that no other cell or check uses."""
    if not (handed_out := cells_in(stub.decode())):  # The hand-out is a plain file.
        return []
    flow, needed = flow_of(script), course.needed_cells().get(file, ())
    given = set(handed_out.values()) - {handed_out.get(number) for number in needed}
    own = [number for number, code in cells_in(script).items() if code not in given]
    roots = [index for number in own for index in flow.cells[number]]

    def with_their_cells(name: str, sources: list[int]) -> list[int]:
        return [other for index in sources for other in flow.cells[flow.statements[index].cell]]

    for name, problem in course.coding.items():
        if problem.file == file:
            place = place_of(name, script, stub, course)
            above = sum(each.line < place for each in flow.statements)
            for wanted in _names(problem, stub, flow):
                roots += with_their_cells(wanted, flow.sources(wanted, above))
    kept = flow.needed(roots, with_their_cells)
    return [each for index, each in enumerate(flow.statements) if index not in kept]


def _names(problem: Problem, stub: bytes, flow: Flow) -> list[str]:
    return list(flow.binders if has_unnamed_answers(problem, stub) else asked_for(problem, stub))
