"""How far a notebook runs for a problem, and which of its cells it can do without."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from grader.model.course import Course, Problem
from grader.source.flow import Flow, flow_of
from grader.source.parsing import TYPED, UNPARSABLE, parse
from grader.source.script import split_script
from grader.source.statements import Statement
from grader.submissions.notebook.asked import MARKER, answers, asked_for, has_unnamed_answers


class Answer(NamedTuple):
    end: int  # The line of the script at which a run alone stops.
    computing: frozenset[int] = frozenset()  # The lines that work out a variable that is asked for.
    doubt: str = ""  # Names another answer, which is the one at the problem's place.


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
    setters = sorted(index for name in asked_for(problem, stub) for index in flow.binders[name])
    own = [index for index in setters if flow.statements[index].cell not in unchanged]
    for index in setters:
        if own and index > own[-1] and not _is_in_marked_cell(flow, index):
            yield flow.statements[index].line


def cells_in(script: str) -> dict[int, str]:
    """Each cell's code by its number, in a form that comments and formatting do not change."""
    return {number: _form_of(code) for number, _, code in split_script(script)}


@lru_cache(maxsize=512)  # Most of a class's notebooks share many cells.
def _form_of(code: str) -> str:
    try:
        return ast.dump(parse(code))
    except UNPARSABLE:
        return code


def answer_to(name: str, script: str, stub: bytes, course: Course) -> Answer:
    problem, flow = course.problems[name], flow_of(script)
    place = place_of(name, script, stub, course)
    found, asked = flow.statements, asked_for(problem, stub)
    others = [p for key, p in course.coding.items() if p.file == problem.file and key != name]
    is_reused = any(asked.keys() & asked_for(other, stub) for other in others)
    limit = place if problem.until or is_reused else script.count("\n") + 2
    chosen, doubt = dict[str, int](), ""
    for wanted, given in asked.items():
        among = [index for index in flow.binders[wanted] if found[index].line < limit]
        if real := answers(flow, wanted, given, stub, among):
            seen = max((index for index in real if found[index].line < place), default=None)
            # The pass has met the one at the place, so the second run is for another, if any.
            marked = [index for index in real if _is_in_marked_cell(flow, index)]
            chosen[wanted] = (marked or real)[-1] if real[-1] == seen else real[-1]
            if seen is not None and found[seen].text.strip() != found[chosen[wanted]].text.strip():
                doubt = (
                    f"The notebook has two answers for `{wanted}`. The one in cell "
                    f"{found[chosen[wanted]].cell} earns more than the one in cell "
                    f"{found[seen].cell}, which is the one that a run from the top would check."
                )
    if has_unnamed_answers(problem, stub):
        return Answer(place, frozenset(each.line for each in found if each.line < place))
    if len(chosen) < len(asked) or not chosen:
        return Answer(place, _computing(flow, asked))
    end = max(_end_of(flow, wanted, index) for wanted, index in chosen.items())
    line = found[end].line if end < len(found) else limit
    return Answer(min(line, limit), _computing(flow, asked), doubt)


def _is_in_marked_cell(flow: Flow, index: int) -> bool:
    cell = flow.cells[flow.statements[index].cell]
    return any(re.search(MARKER, flow.statements[other].text) for other in cell)


def _end_of(flow: Flow, name: str, index: int) -> int:
    """The first statement after an answer's cell, and after the helpers that it has further down.

    A function also ends where its own cell goes on to try it out.
    """
    found = flow.statements
    rest = [other for other in flow.cells[found[index].cell] if other >= index]
    trials = [other for other in rest[1:] if name in flow.reads[other] and found[other].acts]
    end = trials[0] if trials and name in found[index].defines else rest[-1] + 1

    def first_setter(used: str, sources: list[int]) -> list[int]:
        return [] if hasattr(builtins, used) else sources[:1]

    return max(end, max(flow.needed([index], first_setter)) + 1)


def _computing(flow: Flow, asked: Collection[str]) -> frozenset[int]:
    """What a variable's value comes from, within the cells that set it."""
    found = flow.statements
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
