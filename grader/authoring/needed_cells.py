"""Learns which handed-out cells the checks need, although no name shows it.

Grading leaves out the other unchanged cells that no answer uses, such as those that train a model.
"""

import json
from bisect import bisect_left
from contextlib import suppress
from functools import cache

from grader.checks.programs import shared_program
from grader.grading.engine import engine_for_own_code
from grader.model.course import NEEDED_CELLS, Course
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Activity, StudentProcess
from grader.sandbox.host.program import make_program
from grader.source.flow import flow_of
from grader.source.imports import module_name
from grader.submissions.notebook.stops import cells_in, spare_statements

Cells = tuple[tuple[str, int], ...]  # Each by its script, and its number in the hand-out.


def proven_answers(course: Course) -> bytes:
    """The public answers. It writes into the course the fewest cells with which it is proven."""

    @cache
    def attempt(needed: Cells) -> bytes | GraderError:
        _record(course, needed)
        try:
            with engine_for_own_code(course, hidden=True) as engine:
                return engine.public_answers()
        except GraderError as error:
            return error

    def works(needed: Cells) -> bool:
        return isinstance(attempt(needed), bytes)

    needed: Cells = ()
    if not works(needed) and works(spare := _candidates(course)):
        while not works(needed):
            # The last of the shortest run of cells that is enough must be needed.
            runs = [needed + spare[: count + 1] for count in range(len(spare))]
            last = bisect_left(runs, True, key=works)
            needed, spare = (*needed, spare[last]), spare[:last]
    if isinstance(answers := attempt(needed), GraderError):
        raise answers
    _record(course, needed)
    return answers


def _record(course: Course, needed: Cells) -> None:
    if course.scripts:
        cells = {file: sorted(n for of, n in needed if of == file) for file in course.scripts}
        write_whole(course.assignment / NEEDED_CELLS, f"{json.dumps(cells)}\n".encode())


def _candidates(course: Course) -> Cells:
    """The cells that would be left out, but for those that cannot finish within the limits."""
    if not course.scripts or course.master:
        return ()
    files, stubs, found = course.reference(), course.stubs(), list[tuple[str, int]]()
    program = shared_program(make_program(files, course.packages), course, stubs, skips=False)
    with engine_for_own_code(course) as engine:
        zygotes = engine.runner.zygotes
        zygote = zygotes.all[zygotes.ready_for(files)]
        activity = Activity()
        process = StudentProcess(zygote, program, course.assignment / "data", lambda: activity)
        for file in course.scripts:
            with suppress(StudentError):
                process.module(module_name(file))
            process.end()
    for file in course.scripts:
        flow = flow_of(script := files[file].decode())
        spare = spare_statements(file, script, stubs[file], course)
        numbers = {code: number for number, code in cells_in(stubs[file].decode()).items()}
        for cell in sorted({each.cell for each in spare if each.acts}):
            lines = [flow.statements[index].line for index in flow.needed(flow.cells[cell])]
            if not any((file, line) in process.skipped for line in lines):
                found.append((file, numbers[cells_in(script)[cell]]))
    return tuple(found)
