"""Makes an ordinary course from a solved assignment, or from a master notebook.

A solved assignment goes through these steps, each in the file of that name:

source, targets   which files hold solutions, which call them, and what is marked
scripts           run the author's scripts in the sandbox (`child/`), and record the calls
examples          make a case of each call
trial, draws      try a case on the reference: its results, and how closely they can be asked
choosing, probes  pick the public and hidden cases, and invent a few probes
writing, handout  write the tables, the cases and what students get; `course` puts it together
proving           try other right solutions, and mutants
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from grader.adopt.course import Solved
from grader.adopt.proving import mutants_caught, try_other_solutions
from grader.adopt.renewing import renew
from grader.adopt.source import Source
from grader.adopt.workshop import Workshop
from grader.authoring.draft import Draft, counted
from grader.authoring.init import refuse_used
from grader.grading.engine import engine_for_own_code
from grader.masters import adopt_masters, read_masters
from grader.model.course import COURSE_FILE, load_course
from grader.model.errors import GraderError


def adopt(
    source: Path,
    folder: Path,
    starter: Path | None = None,
    also: Sequence[Path] = (),
    renewing: bool = False,
) -> Draft:
    for path in filter(None, (source, starter, *also)):
        if not path.exists():
            raise GraderError(f"There is no {path}.")
        if folder.resolve().is_relative_to(path.resolve()):
            raise GraderError(f"{folder} is inside {path}, which is never changed. Name another.")
    is_course = (folder / COURSE_FILE).is_file()
    if renewing and not is_course:
        raise GraderError(f"{folder} is no course, so there is nothing to renew.")
    if is_course and not renewing:
        raise GraderError(f"{folder} is not an empty folder. Name a new one, or add --renew.")
    if not renewing:
        refuse_used(folder)
    if not (masters := read_masters(source)):
        return _adopt_solved(source, folder, starter, list(also), renewing)
    if also or renewing:
        raise GraderError(f"{source} has tests of its own, so it takes neither --also nor --renew.")
    return adopt_masters(masters, source, folder)


def _adopt_solved(
    source: Path, folder: Path, starter: Path | None, also: list[Path], renewing: bool
) -> Draft:
    with Workshop(Source(source, starter)) as workshop, tempfile.TemporaryDirectory() as spare:
        solved = Solved(workshop, source.resolve().stem.replace("_", " "))
        draft = solved.write(Path(spare) if renewing else folder)
        draft.left += renew(folder, Path(spare)) if renewing else []
    course = structs.replace(load_course(folder), where=False)
    with engine_for_own_code(course, hidden=True) as engine:
        if also:
            fact, notes = try_other_solutions(engine, also)
            draft.facts.append(fact)
            draft.left[:0] = notes
        outline = engine.outline()
        costs = {name: cost for name, cost in solved.costs().items() if outline.get(name)}
        caught = mutants_caught(engine, costs)
    for name in costs:
        points = [check.points for check in outline[name] if check.points]
        worth = f"{counted(sum(points), 'point')} in {counted(len(points), 'check')}"
        parts = [
            worth + draft.problems[name].covered,
            caught.get(name, "`grader audit` tries its mutants"),
        ]
        draft.problems[name].covered = "; ".join(parts)
    return draft
