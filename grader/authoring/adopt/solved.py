"""Drafts a course from a solved assignment, and the calls in its notebooks and scripts."""

import ast
import glob
import random
import re
from pathlib import Path

from grader.authoring.adopt.checkfile import POINTS, Chosen, check_file
from grader.authoring.adopt.documented import documented_calls
from grader.authoring.adopt.draft import Draft, DraftProblem, failed_by_reference
from grader.authoring.adopt.sandboxed import STATEMENT_SECONDS, Sandbox
from grader.authoring.adopt.source import Code, Source
from grader.authoring.adopt.targets import Marked, callee_of, find_marked, only_definitions
from grader.authoring.mutants import Mutant, mutants_of
from grader.model.cells import read_cells
from grader.model.course import Problem
from grader.model.errors import GraderError
from grader.model.script import describe_line

MAX_MUTANTS = 80  # Of one problem.
NOT_RUN = "no call could be run. Add a cell or a script that makes one on small inputs"
SURVIVORS = "solutions/survivors.md"
INTRODUCTION = (
    "Write your code between the markers. `grader check` runs the public checks, and the hidden "
    "ones are like them, on other values."
)


def read_solved(path: Path, starter: Path | None) -> Draft:
    source = Source(path, starter)
    marked = find_marked(source)
    draft = Draft(path.resolve().stem.replace("_", " "), introduction=INTRODUCTION)
    mutants = {name: _mutants(one) for name, one in marked.items()}
    with Sandbox(source, marked) as sandbox:
        sandbox.record_drivers()
        recorded = sandbox.recorded
        described = [name for name in marked if name not in recorded.problems]
        calls = [
            c
            for n in described
            for c in documented_calls(marked[n], [*marked.values()], source.drivers)
        ]
        if calls:
            sandbox.record("docstrings.py", "", calls, STATEMENT_SECONDS * 3)
        texts = {
            n: [m.source.decode() for m in mutants[n]] for n in marked if n in recorded.problems
        }
        files = _files_for(source, [marked[name].code for name in texts])
        code = {c.name: only_definitions(c) if c.is_notebook else c.text for c in files}
        chosen = sandbox.choose(code, texts)
    for name, one in marked.items():
        reason = recorded.refused.get(name) or _why_uncalled(one, source)
        chosen.setdefault(name, {"reason": reason})

    _fill(draft, source, marked, chosen)
    if draft.problems and (failed := failed_by_reference(draft)):
        _drop(chosen, failed)
        _fill(draft, source, marked, chosen)
    draft.left = _left_out(chosen) + _methods_left_out(marked, chosen)
    if not draft.problems:
        causes = [*draft.left, *_what_failed(source, recorded.failures)]
        raise GraderError(
            "\n  - ".join(["Nothing was written, because no check could be made.", *causes])
        )
    if from_docstrings := [name for name in described if name in draft.problems]:
        draft.left.append(
            f"No call of {_listed(from_docstrings)} could be run, so the arrays in their checks "
            "were made as their docstrings describe. See that those are valid inputs."
        )
    draft.left += _what_failed(source, recorded.failures) + _not_shipped(source, draft)
    _list_survivors(draft, marked, chosen, mutants)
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
        file = _file_name(one.code)
        settings = Problem(title=name, file=file, names=(one.node.name,), builds_on=bases)
        killed = cases.get("killed", 0)
        tried = killed + cases.get("told", 0) + len(cases.get("survivors", ()))
        covered = f"{POINTS} points in {scored} check{'s' * (scored > 1)}"
        covered += f", and {beyond} for no points" * bool(beyond)
        covered += f"; {killed} of {tried} mutants lose points" * bool(tried)
        question = f"Complete `{one.node.name}` in `{'src/' * (not one.code.is_notebook)}{file}`."
        draft.problems[name] = DraftProblem(settings, question, public, hidden, covered)
    files = _files_for(source, [marked[name].code for name in draft.problems])
    draft.files |= {f"solutions/src/{_file_name(one)}": one.raw for one in files}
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


def _file_name(code: Code) -> str:
    return code.name.removesuffix(".py") + code.path.suffix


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
        (cases["scored"] + cases["beyond"] if hidden else cases["public"])[number - 1]["failed"] = (
            why
        )
    for name in {name for name, *_ in failed}:
        cases = chosen[name]
        whys = [c["failed"] for kind in ("scored", "public") for c in cases[kind] if "failed" in c]
        for kind in "public", "scored", "beyond":
            cases[kind] = [case for case in cases[kind] if "failed" not in case]
        if not cases["scored"] or not cases["public"]:
            chosen[name] = {"reason": f"the reference fails its check. {whys[0].rstrip('.')}"}


def _why_uncalled(one: Marked, source: Source) -> str:
    nodes = (node for code in source.code for node in ast.walk(code.tree))
    inside = set(ast.walk(one.node))
    if any(
        isinstance(n, ast.Call) and callee_of(n) == one.node.name and n not in inside for n in nodes
    ):
        return NOT_RUN
    return "nothing calls it. Add a cell or a script that calls it on small inputs"


def _left_out(chosen: dict[str, Chosen]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, cases in chosen.items():
        reasons = {name: cases["reason"]} if "reason" in cases else cases["unchecked"]
        for title, reason in reasons.items():
            by_reason.setdefault(reason, []).append(title)
    return [f"No check of {_listed(names)}: {why}." for why, names in by_reason.items()]


def _methods_left_out(marked: dict[str, Marked], chosen: dict[str, Chosen]) -> list[str]:
    titles = []
    for one, cases in (
        (marked[name], cases) for name, cases in chosen.items() if "scored" in cases
    ):
        lines = "\n".join(line for case in cases["scored"] for line in case["case"]["lines"])
        for method in (node for node in one.node.body if isinstance(node, ast.FunctionDef)):
            title = f"{one.node.name}.{method.name}"
            is_marked = not one.code.blocks.isdisjoint(
                range(method.lineno, (method.end_lineno or 0) + 1)
            )
            is_called = f".{method.name}(" in lines + one.target.source or "__" in method.name
            if isinstance(one.node, ast.ClassDef) and is_marked and not is_called:
                titles += [] if title in cases["unchecked"] else [title]
    return [f"No check of {_listed(titles)}: {NOT_RUN}."] if titles else []


def _what_failed(source: Source, failures: dict[str, list[str]]) -> list[str]:
    notes = [one.trouble for one in source.code if one.trouble]
    if missing := source.packages(source.closure(source.drivers))[1]:
        notes.append(
            f"The source imports {_listed(missing)}, which cannot be found. If a solution or a "
            "call needs one, install it and adopt again."
        )
    causes: dict[str, list[str]] = {}
    for one in source.drivers:
        others = [why for why in failures.get(one.name, ()) if "No module named" not in why]
        if others:
            why = re.sub(r"/\S*/scratch/(course/(src/)?)?", "", others[0]).split("\n")[0]
            causes.setdefault(why, []).append(one.path.name)
    return notes + [
        f"Parts of {_listed(files)} were passed over, first for {why}"
        for why, files in causes.items()
    ]


def _not_shipped(source: Source, draft: Draft) -> list[str]:
    notes = []
    kept = [c for c in source.code if f"solutions/src/{_file_name(c)}" in draft.files]
    for code in source.code:
        lines = [
            node.lineno
            for node in code.tree.body
            if node.lineno in code.blocks and isinstance(node, ast.Assign | ast.Expr)
        ]
        if lines:
            place = describe_line(code.name, code.text.encode(), lines[0])
            notes.append(f"No check of the blocks outside functions in {code.path.name} ({place}).")
    others = [c.path.name for c in source.drivers if not any(c is one for one in kept)]
    others += ["the other files"] * (len(source.others) > len(draft.ship))
    if others:
        notes.append(
            f"Students do not get {_listed(others)}, "
            "since those may hold answers. Put what they need in assignment/, and list it under "
            "`ship`."
        )
    return notes


def _list_survivors(
    draft: Draft,
    marked: dict[str, Marked],
    chosen: dict[str, Chosen],
    mutants: dict[str, list[Mutant]],
) -> None:
    parts = []
    for name in draft.problems:
        one = marked[name]
        for mutant in (mutants[name][index] for index in chosen[name].get("survivors", ())):
            line = one.first_line + mutant.line - 1
            place = describe_line(one.code.name, one.code.text.encode(), line)
            parts.append(f"`{name}`, {place}:\n\n```diff\n- {mutant.old}\n+ {mutant.new}\n```\n")
    if parts:
        head = "# Mutants that pass every check\n\nEach changes no result, or shows a gap.\n"
        draft.files[SURVIVORS] = "\n".join([head, *parts]).encode()
        draft.left.append(f"{len(parts)} mutants (small slips) pass every check: see {SURVIVORS}.")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:-1]) + " and " * (len(names) > 1) + names[-1]
