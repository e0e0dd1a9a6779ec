"""The course that stands for a solved assignment. Staff mark what no check could judge fairly."""

import glob
import random
import re
from collections.abc import Mapping
from pathlib import Path

from grader.authoring.adopt.solved import notes
from grader.authoring.adopt.solved.check_file import POINTS, check_file, check_numbers
from grader.authoring.adopt.solved.child.selection import Selection
from grader.authoring.adopt.solved.docstring_calls import docstring_calls
from grader.authoring.adopt.solved.host import STATEMENT_SECONDS, Sandbox
from grader.authoring.adopt.solved.source import Code, Source
from grader.authoring.adopt.solved.targets import Marked, find_marked, marked_variables, problem_id
from grader.authoring.draft import (
    Draft,
    DraftProblem,
    counted,
    failed_by_reference,
    rubric_file,
    write_course,
)
from grader.authoring.mutants import Mutant, mutants_of
from grader.model.course import Limits, Problem
from grader.model.errors import GraderError
from grader.source.notebook import read_cells

MAX_MUTANTS = 80  # Of one problem.
SLOWDOWN = 50  # A student's call may take this many times as long as the reference's.
METHOD_POINTS = 3  # For each method that has no check, in a class that has some.
INTRODUCTION = (
    "Run `pip install -r requirements.txt` once, in the folder that holds `course.toml`. Write "
    "your code between the markers. `grader check` runs the public checks, and the hidden ones are "
    "like them, on other values."
)


class Solved:
    def __init__(self, path: Path, starter: Path | None) -> None:
        self.title = path.resolve().stem.replace("_", " ")
        self.source = source = Source(path, starter)
        self.marked = marked = find_marked(source)
        with Sandbox(source, marked) as sandbox:
            sandbox.record_drivers()
            self.failures = sandbox.failures
            self.unseen = [name for name in marked if name not in sandbox.called]
            every = list(marked.values())
            scripts = (docstring_calls(marked[n], every, source.drivers) for n in self.unseen)
            if calls := [call for script in scripts for call in script]:
                sandbox.record("docstrings.py", "", calls, 3 * STATEMENT_SECONDS)
            self.mutants = {n: _mutants(one) for n, one in marked.items() if n in sandbox.called}
            found = sandbox.select(self._files_for(list(self.mutants)), self.mutants)
        self.selections = {
            name: found.get(name)
            or Selection(reason=sandbox.refused.get(name) or notes.why_uncalled(one, source))
            for name, one in marked.items()
        }

    def write(self, folder: Path) -> Draft:
        draft = self._draft()
        try:
            write_course(draft, folder)
        except GraderError:
            if not (failed := failed_by_reference(draft)):
                raise
            for name in {name for name, *_ in failed}:
                self.selections[name] = _without_failed(name, self.selections[name], failed)
            write_course(draft := self._draft(), folder)
        return draft

    def _files_for(self, problems: list[str]) -> list[Code]:
        """The files of the problems, and the modules that they or the notebooks import."""
        source = self.source
        helpers = [one for driver in source.drivers for one in source.with_imports([driver])[1:]]
        files = source.with_imports([*(self.marked[name].code for name in problems), *helpers])
        for one in files:
            if one.trouble:
                raise GraderError(one.trouble)
        return [one for one in files if not one.name.startswith("../")]

    def _draft(self) -> Draft:
        source, marked, selections = self.source, self.marked, self.selections
        draft, files = Draft(self.title, introduction=INTRODUCTION), self._files_for(list(marked))
        needs = {
            name: {*marked[name].calls, *(n for one in found.scored for n in one.case.uses)}
            for name, found in selections.items()
        }
        reasons: dict[str, str] = {}
        for name in _in_order(needs):
            bases = [b for b in draft.problems if b in needs[name]]
            reasons |= self._add_problem(draft, name, bases)
        checked = [name for name in draft.problems if selections[name].scored]
        for code in files:
            for names in marked_variables(code, source):
                name = problem_id(names[0], code, list(draft.problems))
                draft.problems[name] = _problem(name, code, names, POINTS)
                reasons[name] = "it is a variable, and only calls are checked"
        draft.left = notes.marked_by_hand(reasons)
        draft.left += notes.from_docstrings([name for name in self.unseen if name in checked])
        draft.left += notes.unchecked_errors([marked[name] for name in checked])
        draft.left += notes.what_failed(source, self.failures)
        if not checked:
            head = "Nothing was written, because no check could be made."
            raise GraderError("\n  - ".join([head, *draft.left]))

        slowest = max(selections[name].slowest for name in checked)
        draft.limits = Limits(cpu_seconds=max(draft.limits.cpu_seconds, round(SLOWDOWN * slowest)))
        draft.packages = source.packages(files)[0]
        named = _named_files(source, [one for one in files if one.is_notebook])
        draft.files |= {f"solutions/src/{one.file}": one.raw for one in files}
        draft.files |= {f"assignment/{name}": path.read_bytes() for name, path in named.items()}
        draft.ship = tuple(map(glob.escape, named))
        draft.left += notes.not_handed_out(source, draft, files)
        survivors = [
            (marked[n], self.mutants[n][i]) for n in checked for i in selections[n].survivors
        ]
        told = [(marked[n], self.mutants[n][i]) for n in checked for i in selections[n].told]
        notes.list_survivors(draft, survivors, told)
        return draft

    def _add_problem(self, draft: Draft, name: str, bases: list[str]) -> dict[str, str]:
        """Returns the parts of it that staff mark, each with the reason."""
        one, found = self.marked[name], self.selections[name]
        if not found.scored:
            draft.problems[name] = _problem(name, one.code, [one.node.name], POINTS)
            return {name: found.reason}
        methods = notes.unchecked_methods(one, found)
        if methods:
            items = [(m.partition(".")[2], f"`{m}` is right", METHOD_POINTS) for m in methods]
            draft.files[f"solutions/written/{name}.toml"] = rubric_file(items).encode()
        provided = {base: (self.marked[base].node.name,) for base in bases}
        problem = _problem(name, one.code, [one.node.name], METHOD_POINTS * len(methods), provided)
        problem.public, public = check_file(name, found.public, None)
        problem.hidden, hidden = check_file(name, found.scored + found.beyond, len(found.scored))
        draft.files |= {f"assignment/data/{path}": raw for path, raw in public.items()}
        draft.files |= {f"solutions/data/{path}": raw for path, raw in hidden.items()}
        checks = counted(len({*check_numbers(found.scored).values()}), "check")
        tried = found.killed + len(found.told) + len(found.survivors)
        problem.covered = (
            f"{POINTS} points in {checks}"
            + f", and {len(found.beyond)} more that carry none" * bool(found.beyond)
            + f"; {found.killed} of {tried} mutants lose points" * bool(tried)
        )
        draft.problems[name] = problem
        return methods


def _problem(
    name: str,
    code: Code,
    names: list[str],
    by_hand: int,
    builds_on: Mapping[str, tuple[str, ...]] | None = None,
) -> DraftProblem:
    """`by_hand` are the points that staff give."""
    settings = Problem(
        title=name,
        file=code.file,
        names=tuple(names),
        builds_on=dict(builds_on or {}),
        written=by_hand,
        by_hand="code" if by_hand else "answer",
    )
    question = f"Complete `{'`, `'.join(names)}` in `{'src/' * (not code.is_notebook)}{code.file}`."
    return DraftProblem(settings, question + " Staff read it." * bool(by_hand))


def _mutants(one: Marked) -> list[Mutant]:
    source = one.target.source.encode()
    found = mutants_of(one.code.name, source, one.code.path) if one.target.stub else []
    sample = random.Random(0).sample(range(len(found)), min(len(found), MAX_MUTANTS))
    return [found[index] for index in sorted(sample)]


def _named_files(source: Source, notebooks: list[Code]) -> dict[str, Path]:
    """The pictures and the data that a notebook which students get refers to."""
    text = "\n".join(cell.source for one in notebooks for cell in read_cells(one.raw))
    inside = (path for path in source.others if path.is_relative_to(source.root))
    found = {path.relative_to(source.root).as_posix(): path for path in inside}
    return {
        name: path
        for name, path in found.items()
        if re.search(rf"""["'(](\./)?{re.escape(name)}["')]""", text)
        and not re.search(rf"(save|dump|write|to_csv).*{re.escape(name)}", text)  # A result.
        and not name.startswith(("src/", "checks/", "README.md"))
    }


def _in_order(needs: dict[str, set[str]]) -> list[str]:
    """As in the source, but each after what it builds on. A circle is cut where it closes."""
    waiting = list(needs)

    def taken(name: str) -> list[str]:
        waiting.remove(name)
        bases = (base for base in needs if base in needs[name] and base in waiting)
        return [*(each for base in bases for each in taken(base)), name]

    return [each for name in needs if name in waiting for each in taken(name)]


def _without_failed(
    problem: str, found: Selection, failed: dict[tuple[str, bool, str], str]
) -> Selection:
    """Takes out the cases that the reference fails in real grading, as one with a GPU does."""
    whys = {
        (hidden, int(check.rpartition("_")[2])): why
        for (name, hidden, check), why in failed.items()
        if name == problem
    }
    checks, after = check_numbers(found.scored), len(found.scored) + 1
    found.public = [one for n, one in enumerate(found.public, 1) if (False, n) not in whys]
    found.beyond = [one for n, one in enumerate(found.beyond, after) if (True, n) not in whys]
    found.scored = [one for n, one in enumerate(found.scored, 1) if (True, checks[n]) not in whys]
    if found.scored and found.public:
        return found
    return Selection(reason=f"the reference fails its check. {whys[min(whys)].rstrip('.')}")
