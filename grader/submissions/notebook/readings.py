"""The ways in which a notebook is run for one problem. The best result counts.

Only a run can tell `RATE = 0.1` in a late cell that mends an answer from one that is an experiment.

1. Only what the answer needs, as the notebook stands after the answer's cell. If that cell
   goes on to try a function out, then also without those trials.
2. Every cell, but for the later statements that overwrite something that the answer needs.
3. Every cell, as "Run all" would.

One that names data at another path than ours is followed by the same with our paths. One that
passes over a second answer comes last, and staff must confirm what it gains: it may be a hedge.
"""

import builtins
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from grader.model.course import Course, Problem
from grader.model.text import clean
from grader.source.parsing import as_typed
from grader.source.script import HEADER, WHOLE, is_script, split_script
from grader.submissions.attempted import is_attempted
from grader.submissions.notebook.data_paths import with_our_paths
from grader.submissions.notebook.needs import MARKER, Needs, needs_of
from grader.submissions.notebook.statements import Statement, keeping, statements

MAIN_GUARD = re.compile(r"^if __name__ *== *.__main__.", re.M)
DISPLAY_IMPORT = re.compile(
    r"^( *)from IPython(?:(?:\.core)?\.display import (\w[\w, ]*)| import (display)) *(?=#|$)", re.M
)
KERNEL_NAMES = {"display": "display = print", "get_ipython": "get_ipython = lambda: None"}


class Reading(NamedTuple):
    file: str  # The script that it is made from. Its lines are where they were.
    source: bytes
    spare: frozenset[int]  # The lines of statements that the answer seems not to need.
    judged: frozenset[int]  # Those that compute a variable that is asked for, in its own cell.
    remarks: tuple[str, ...] = ()  # For the report: what it leaves out that could matter.
    doubt: str = ""  # Names a second answer that it leaves out.
    turns: tuple[int, ...] = ()  # When each line runs, unless that is from the top down.


def asked_for(problem: Problem, stub: bytes) -> dict[str, Statement | None]:
    """Each name that a problem asks for, with its definition in the stub."""
    given = {name: each for each in statements(stub.decode()) for name in each.assigns}
    defined = [name for name, each in given.items() if name in each.defines]
    names = [name.partition(".")[0] for name in problem.names]
    return {name: given.get(name) for name in names or defined}


def has_unnamed_answers(problem: Problem, stub: bytes) -> bool:
    """Whether its stub has a block at the top level, and no `names` say what belongs there."""
    return not problem.names and bool(re.search(f"(?m)^{MARKER.pattern}", stub.decode()))


def readings(
    problem: Problem, files: Mapping[str, bytes], course: Course, stubs: Mapping[str, bytes]
) -> Iterator[Reading]:
    """None, unless the problem's file is from a notebook."""
    if not is_script(files.get(problem.file, b"")):
        return
    doubted: list[Reading] = []
    for reading in _readings(problem, files, course, stubs):
        moved = with_our_paths(reading.source.decode(), course.public_files())
        forms = [reading, *(reading._replace(source=text.encode()) for text in moved)]
        forms += [form._replace(turns=()) for form in forms if form.turns]
        if reading.doubt:
            doubted += forms
        else:
            yield from forms
    yield from doubted


def _readings(
    problem: Problem, files: Mapping[str, bytes], course: Course, stubs: Mapping[str, bytes]
) -> Iterator[Reading]:
    file, script = problem.file, _until(problem.until, files[problem.file].decode())
    needs = needs_of(script)
    answers = _answers(problem, needs, stubs)
    kept = needs.of(answers, beside=_beside(needs, answers))
    first = [_reading(course, file, script, kept, kept, answers)]
    tried = {needs.found[index].text.strip() for index in kept}
    if trials := _trials(needs, answers, kept):
        first.append(_reading(course, file, script, kept - trials, kept, answers))
    texts = [tried, tried - {needs.found[index].text.strip() for index in trials}]

    if WHOLE in files and _holds(files[WHOLE].decode(), taken := needs.found):
        file, script = WHOLE, _until(problem.until, files[WHOLE].decode())
        needs = needs_of(script)
        at = {(each.cell, each.line): index for index, each in enumerate(needs.found)}
        places = {name: (taken[index].cell, taken[index].line) for name, index in answers.items()}
        answers = {name: at[place] for name, place in places.items() if place in at}
    every = set(range(len(needs.found))) - _of_other_files(problem, needs, answers, course, stubs)
    stub = stubs.get(problem.file, b"")
    asked = asked_for(problem, stub)

    def explained(reading: Reading, run: set[str]) -> Reading:
        left = {index for index in every if needs.found[index].text.strip() not in run}
        doubt = _second_answer(needs, answers, asked, left)
        return reading._replace(remarks=_left_out(needs, answers, left), doubt=doubt)

    yield from map(explained, first, texts)
    if not is_attempted(problem, files[problem.file], stub):
        return
    needed = needs.of(answers, wide=True)
    used = {n for i in needed for n in (*needs.reads[i], *needs.found[i].reads_later)}
    used |= {*answers, *asked}
    overwriting = _overwriting(needs, answers, used) - needed
    for kept in every - overwriting, every:
        new = [needs.found[i] for i in kept if needs.found[i].text.strip() not in tried]
        if any(
            not each.inert or used & (each.binds | each.changes) or "*" in each.binds
            for each in new
        ):
            run = {needs.found[index].text.strip() for index in kept}
            yield explained(_reading(course, file, script, kept, needed, answers), run)
            tried = tried | run


def reference_reading(file: str, source: bytes, course: Course) -> Reading:
    """For the `reference` fixture: what any of the notebook's problems may need."""
    script, stubs = source.decode(), course.stubs()
    needs = needs_of(script)
    answers = [_answers(p, needs, stubs) for p in course.coding.values() if p.file == file]
    # A check may use a helper of the notebook's too.
    helpers = {name: i for i, each in enumerate(needs.found) for name in each.defines if each.inert}
    for each in answers:
        helpers = {name: index for name, index in helpers.items() if name not in each}
    kept = {i for each in answers for i in needs.of(each, wide=True)} | needs.of(helpers)
    return _reading(course, file, script, kept, {i for each in answers for i in needs.of(each)}, {})


def _holds(script: str, taken: Sequence[Statement]) -> bool:
    """Whether these were taken from it. It may be left over from an earlier upload."""
    texts = {(each.cell, each.line): each.text.strip() for each in statements(script)}
    return all(texts.get((e.cell, e.line)) == e.text.strip() for e in taken if e.cell)


def _until(text: str, script: str) -> str:
    above = ""
    for _, header, code in split_script(script) if text else ():
        if header.endswith(f" ({text})\n") or (not text.isidentifier() and text in code):
            return above or script
        above += header + code
    return script


def _answers(problem: Problem, needs: Needs, stubs: Mapping[str, bytes]) -> dict[str, int]:
    stub = stubs.get(problem.file, b"")
    asked = asked_for(problem, stub)
    if has_unnamed_answers(problem, stub):
        asked = {name: None for each in needs.found for name in each.assigns} | asked
    return {
        name: needs.answer(name, given, needs.binders[name])
        for name, given in asked.items()
        if needs.binders[name]
    }


def _beside(needs: Needs, answers: dict[str, int]) -> list[int]:
    """What else their cells define stays, as it would in a file."""
    cells = {needs.found[index].cell for index in answers.values()}
    return [
        index
        for index, each in enumerate(needs.found)
        if each.cell in cells and each.inert and not each.changes and not each.binds & {*answers}
    ]


def _looked_up(needs: Needs, answers: dict[str, int]) -> set[str]:
    """The names whose last values a check meets: the answers, and what their functions read."""
    functions = {name: i for name, i in answers.items() if name in needs.found[i].defines}
    return {*answers, *(name for i in needs.of(functions) for name in needs.found[i].reads_later)}


def _trials(needs: Needs, answers: dict[str, int], kept: set[int]) -> set[int]:
    """What sets those names again in a function's own cell, as a sweep over a constant does."""
    if not all(name in needs.found[index].defines for name, index in answers.items()):
        return set()
    last = max(answers.values(), default=len(needs.found))
    again = {index for name in _looked_up(needs, answers) for index in needs.binders[name][1:]}
    return {index for index in again & kept if index > last}


def _left_out(needs: Needs, answers: dict[str, int], left: set[int]) -> tuple[str, ...]:
    """Names the later statements that would have replaced what is graded."""
    names = sorted(_looked_up(needs, answers), key=lambda name: (name not in answers, name))
    return tuple(
        f"This problem was graded without {_quoted(needs.found[index])}, which sets `{name}` again."
        for name in names
        for index in needs.binders[name][-1:]
        if index > answers.get(name, min(answers.values()))
        and index in left
        and not needs.found[index].imports
    )[:3]


def _second_answer(
    needs: Needs, answers: dict[str, int], asked: Mapping[str, Statement | None], left: set[int]
) -> str:
    """A later definition of what is asked for, and not a mere reuse of its name."""
    for name in sorted(answers.keys() & asked.keys()):
        is_function = name in needs.found[answers[name]].defines
        for index in (i for i in needs.binders[name] if i > answers[name] and i in left):
            each = needs.found[index]
            is_answer = name in (each.defines if is_function else each.assigns)
            is_callable = each.fits(asked[name]) or re.match(r"[^:]*[*=]", each.text)
            is_real = not (each.broken or needs.is_blank(index, name, asked[name]))
            if is_answer and is_callable and is_real:
                return (
                    f"The notebook has two answers for `{name}`. The one in cell "
                    f"{needs.found[answers[name]].cell} earns more than {_quoted(each)}, which "
                    "replaces it when the notebook is run from the top."
                )
    return ""


def _quoted(each: Statement) -> str:
    lines = as_typed(each.text).strip().split("\n")
    code = clean(next((line for line in lines if line.strip()[:1] not in "#"), "").strip(), 200)
    return f"the statement at cell {each.cell} of the notebook, line {each.line} (`{code}`)"


def _overwriting(needs: Needs, answers: dict[str, int], used: set[str]) -> set[int]:
    """`f = np.vectorize(f)` goes on with an answer, and is not one of them."""
    end = needs.end_of(answers.values())
    found = set()
    for name in used:
        binders = needs.binders[name]
        for index in binders if hasattr(builtins, name) else binders[1:]:
            if index >= end and not (name in answers and needs.continues(index, name)):
                found.add(index)
    return found


def _of_other_files(
    problem: Problem,
    needs: Needs,
    answers: dict[str, int],
    course: Course,
    stubs: Mapping[str, bytes],
) -> set[int]:
    """Another file's `main`, and imports of what the notebook itself defines."""
    others = [other for other in course.coding.values() if other.file != problem.file]
    shared = {name for p in others for name in asked_for(p, stubs.get(p.file, b""))}
    rivals = {i for name in shared & {*answers} for i in needs.binders[name] if i != answers[name]}
    modules = {each.module for each in course.coding.values()}
    defined = {name for each in needs.found for name in each.defines}
    own = {i for i, e in enumerate(needs.found) if e.imports in modules and e.binds <= defined}
    return (rivals if problem.file not in course.scripts else set()) | own


def _shown_nowhere(line: re.Match[str]) -> str:
    """There is no screen for `clear_output()` or `Markdown(...)`, so they do nothing."""
    names = [each.split()[-1] for each in (line[2] or line[3]).split(",") if each.strip()]
    return f"{line[1]}{' = '.join(names)} = __import__('unittest.mock').mock.Mock()"


def _reading(
    course: Course,
    file: str,
    script: str,
    kept: Collection[int],
    needed: Collection[int],
    answers: dict[str, int],
) -> Reading:
    needs = needs_of(script)
    # The first line is a header. It makes room for what a kernel has.
    start = [line for name, line in KERNEL_NAMES.items() if name in script]
    text = keeping(script, kept).partition("\n")[2]
    text = DISPLAY_IMPORT.sub(_shown_nowhere, text)
    if seed := course.before_each_cell:
        start, text = [*start, seed], HEADER.sub(lambda header: f"{seed}\n", text)
    text = f"{'; '.join(start)}\n{text}"
    headers, line = {}, 1
    for number, _, code in split_script(script):
        headers[number], line = line, line + code.count("\n") + 1
    lines = [headers.get(each.cell, 0) + each.line for each in needs.found]
    spare = frozenset(line for index, line in enumerate(lines) if index not in needed)
    variables = {name: i for name, i in answers.items() if name not in needs.found[i].defines}
    cells = {needs.found[index].cell for index in variables.values()}
    judged = frozenset(lines[i] for i in needs.of(variables) if needs.found[i].cell in cells)
    source = MAIN_GUARD.sub("if True", text).encode()
    return Reading(file, source, spare, judged, turns=_turns(needs, kept, needed))


def _turns(needs: Needs, kept: Collection[int], needed: Collection[int]) -> tuple[int, ...]:
    order = needs.running_order(kept, {*kept} & {*needed})
    if order == sorted(order):
        return ()
    turn, turns = {index: place for place, index in enumerate(order)}, []
    for index, each in enumerate(needs.found):
        has_header = index == needs.cells[each.cell][0]
        turns += [turn[index]] * (each.text.count("\n") + has_header)
    return (-1, *turns[1:])
