"""Says what a course that was drafted from a solved assignment does not cover, and why."""

import ast
import re

from grader.authoring.adopt.checkfile import Chosen
from grader.authoring.adopt.draft import Draft
from grader.authoring.adopt.source import Source
from grader.authoring.adopt.targets import Marked, callee_of
from grader.authoring.mutants import Mutant
from grader.model.script import describe_line

NOT_RUN = "no call could be run. Add a cell or a script that makes one on small inputs"
SURVIVORS = "solutions/survivors.md"


def why_uncalled(one: Marked, source: Source) -> str:
    nodes = (node for code in source.code for node in ast.walk(code.tree))
    inside = set(ast.walk(one.node))
    if any(
        isinstance(n, ast.Call) and callee_of(n) == one.node.name and n not in inside for n in nodes
    ):
        return NOT_RUN
    return "nothing calls it. Add a cell or a script that calls it on small inputs"


def left_out(marked: dict[str, Marked], chosen: dict[str, Chosen]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, cases in chosen.items():
        reasons = {name: cases["reason"]} if "reason" in cases else cases["unchecked"]
        for title, reason in reasons.items():
            by_reason.setdefault(reason, []).append(title)
    for title in _methods_left_out(marked, chosen):
        by_reason.setdefault(NOT_RUN, []).append(title)
    return [f"No check of {_listed(names)}: {why}." for why, names in by_reason.items()]


def from_docstrings(names: list[str]) -> str:
    return (
        f"No call of {_listed(names)} could be run, so the arrays in their checks were made as "
        "their docstrings describe. See that those are valid inputs."
    )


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
    return titles


def what_failed(source: Source, failures: dict[str, list[str]]) -> list[str]:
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


def not_shipped(source: Source, draft: Draft) -> list[str]:
    notes = []
    kept = [c for c in source.code if f"solutions/src/{c.file}" in draft.files]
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


def list_survivors(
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
        draft.left.append(
            f"Mutants (small slips) that pass every check: {len(parts)}. See {SURVIVORS}."
        )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:-1]) + " and " * (len(names) > 1) + names[-1]
