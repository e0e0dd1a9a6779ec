"""Drafts a course from a solved assignment, and the calls in its notebooks and scripts."""

import glob
import random
import re
from pathlib import Path

from grader.authoring.adopt.checkfile import POINTS, Chosen, check_file, check_numbers
from grader.authoring.adopt.documented import documented_calls
from grader.authoring.adopt.draft import Draft, DraftProblem, failed_by_reference, write_course
from grader.authoring.adopt.gaps import (
    from_docstrings,
    left_out,
    list_survivors,
    not_shipped,
    what_failed,
    why_uncalled,
)
from grader.authoring.adopt.sandboxed import STATEMENT_SECONDS, Sandbox
from grader.authoring.adopt.source import Code, Source
from grader.authoring.adopt.targets import Marked, find_marked, only_definitions
from grader.authoring.mutants import Mutant, mutants_of
from grader.model.cells import read_cells
from grader.model.course import Limits, Problem
from grader.model.errors import GraderError

MAX_MUTANTS = 80  # Of one problem.
SLOWDOWN = 50  # A student's call may take this many times as long as the reference's.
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
        self.mutants = {name: _mutants(one) for name, one in marked.items()}
        with Sandbox(source, marked) as sandbox:
            sandbox.record_drivers()
            self.recorded = recorded = sandbox.recorded
            self.described = [name for name in marked if name not in recorded.problems]
            every = list(marked.values())
            scripts = (documented_calls(marked[n], every, source.drivers) for n in self.described)
            if calls := [call for script in scripts for call in script]:
                sandbox.record("docstrings.py", "", calls, 3 * STATEMENT_SECONDS)
            called = [name for name in marked if name in recorded.problems]
            files = _files_for(source, [marked[name].code for name in called])
            code = {c.name: only_definitions(c) if c.is_notebook else c.text for c in files}
            texts = {name: [m.source.decode() for m in self.mutants[name]] for name in called}
            self.chosen = sandbox.choose(code, texts)
        for name, one in marked.items():
            reason = recorded.refused.get(name) or why_uncalled(one, source)
            self.chosen.setdefault(name, {"reason": reason})

    def write(self, folder: Path) -> Draft:
        draft = self._draft()
        try:
            write_course(draft, folder)
        except GraderError:
            if not (failed := failed_by_reference(draft)):
                raise
            _drop(self.chosen, failed)
            write_course(draft := self._draft(), folder)
        return draft

    def _draft(self) -> Draft:
        source, marked, chosen = self.source, self.marked, self.chosen
        draft = Draft(self.title, introduction=INTRODUCTION)
        _fill(draft, source, marked, chosen)
        draft.left = left_out(marked, chosen)
        if described := [name for name in self.described if name in draft.problems]:
            draft.left.append(from_docstrings(described))
        draft.left += what_failed(source, self.recorded.failures)
        if not draft.problems:
            head = "Nothing was written, because no check could be made."
            raise GraderError("\n  - ".join([head, *draft.left]))
        draft.left += not_shipped(source, draft)
        list_survivors(draft, marked, chosen, self.mutants)
        return draft


def _mutants(one: Marked) -> list[Mutant]:
    source = one.target.source.encode()
    found = mutants_of(one.code.name, source, one.code.path) if one.target.stub else []
    sample = random.Random(0).sample(range(len(found)), min(len(found), MAX_MUTANTS))
    return [found[index] for index in sorted(sample)]


def _files_for(source: Source, solved: list[Code]) -> list[Code]:
    """The files of the problems, and the modules that they or the notebooks import."""
    helpers = [one for driver in source.drivers for one in source.closure([driver])[1:]]
    files = {one.name: one for one in source.closure([*solved, *helpers])}
    for one in files.values():
        if one.trouble:
            raise GraderError(one.trouble)
    return [one for name, one in files.items() if not name.startswith("../")]


def _fill(
    draft: Draft, source: Source, marked: dict[str, Marked], chosen: dict[str, Chosen]
) -> None:
    draft.problems, draft.files = {}, {}
    needs = {
        name: {*marked[name].calls, *(n for c in cases["scored"] for n in c["case"]["uses"])}
        for name, cases in chosen.items()
        if "reason" not in cases
    }
    for name in _in_order([name for name in marked if name in needs], needs):
        one, cases = marked[name], chosen[name]
        scored, beyond = len(cases["scored"]), len(cases["beyond"])
        public, public_data = check_file(name, cases["public"], None)
        hidden, hidden_data = check_file(name, cases["scored"] + cases["beyond"], scored)
        draft.files |= {f"assignment/data/{path}": raw for path, raw in public_data.items()}
        draft.files |= {f"solutions/data/{path}": raw for path, raw in hidden_data.items()}
        bases: dict[str, tuple[str, ...]] = {
            base: (marked[base].node.name,) for base in draft.problems if base in needs[name]
        }
        file = one.code.file
        settings = Problem(title=name, file=file, names=(one.node.name,), builds_on=bases)
        killed = cases.get("killed", 0)
        tried = killed + cases.get("told", 0) + len(cases.get("survivors", ()))
        checks = len({*check_numbers(cases["scored"]).values()})
        covered = f"{POINTS} points in {checks} check{'s' * (checks > 1)}"
        covered += f", and {beyond} for no points" * bool(beyond)
        covered += f"; {killed} of {tried} mutants lose points" * bool(tried)
        question = f"Complete `{one.node.name}` in `{'src/' * (not one.code.is_notebook)}{file}`."
        draft.problems[name] = DraftProblem(settings, question, public, hidden, covered)
    files = _files_for(source, [marked[name].code for name in draft.problems])
    draft.files |= {f"solutions/src/{one.file}": one.raw for one in files}
    slowest = max((chosen[name]["slowest"] for name in draft.problems), default=0)
    draft.limits = Limits(cpu_seconds=max(draft.limits.cpu_seconds, round(SLOWDOWN * slowest)))
    draft.packages = tuple(source.packages(files)[0])
    named = _named_files(source, [one for one in files if one.is_notebook])
    draft.files |= {f"assignment/{name}": path.read_bytes() for name, path in named.items()}
    draft.ship = tuple(map(glob.escape, named))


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


def _in_order(names: list[str], needs: dict[str, set[str]]) -> list[str]:
    """As in the source, but each after what it builds on. A circle is cut where it closes."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for base in (other for other in names if other in needs[name]):
                visit(base)
            order.append(name)

    for name in names:
        visit(name)
    return order


def _drop(chosen: dict[str, Chosen], failed: dict[tuple[str, bool, str], str]) -> None:
    """Takes out the cases that the reference fails in real grading, as one with a GPU does."""
    for (name, hidden, check), why in failed.items():
        cases, number = chosen[name], int(check.rpartition("_")[2])
        shared = check_numbers(cases["scored"]) if hidden else {}
        every = cases["scored"] + cases["beyond"] if hidden else cases["public"]
        for n, case in enumerate(every, 1):
            case |= {"failed": why} if shared.get(n, n) == number else {}
    for name in {name for name, *_ in failed}:
        cases = chosen[name]
        whys = [c["failed"] for kind in ("scored", "public") for c in cases[kind] if "failed" in c]
        for kind in "public", "scored", "beyond":
            cases[kind] = [case for case in cases[kind] if "failed" not in case]
        if not cases["scored"] or not cases["public"]:
            chosen[name] = {"reason": f"the reference fails its check. {whys[0].rstrip('.')}"}
