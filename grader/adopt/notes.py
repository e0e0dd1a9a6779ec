"""Says what the drafted checks do not reach, and what to add so that they do."""

import ast
import re
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from grader.adopt.choosing import Choice
from grader.adopt.scripts import Scripts
from grader.adopt.source import Source
from grader.adopt.targets import Target

MAX_NAMES = 12


def progress(text: str) -> None:
    """A large source takes a minute or two."""
    print(text, file=sys.stderr, flush=True)


def by_hand(reasons: dict[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return [f"No check of {listed(found)}: {why.rstrip('.')}." for why, found in names.items()]


def why_uncalled(target: Target, method: str) -> str:
    return (
        f"no script ran it. Add a small call, as `{call_of(target, method)}`, to a script or a cell"
    )


def call_of(target: Target, method: str, *more: str) -> str:
    function = target.functions.get(method or "__init__") or target.functions.get("")
    names = [one.arg for one in function.args.args] if function else []
    names = names[: len(names) - len(function.args.defaults)] if function else []
    names = names[1:] if isinstance(target.node, ast.ClassDef) else names
    name = (
        f"{target.node.name}(...).{method}" if method not in ("", "__init__") else target.node.name
    )
    return f"{name}({', '.join([*names, *more])})"


def gaps(target: Target, choice: Choice) -> list[str]:
    """The solution's lines that no scored case runs, and the arguments that none passes."""
    notes, reached = [], {line for file, line in choice.lines if file == target.code.name}
    if choice.hidden and not choice.public:
        notes.append(
            f"Students get no public check of {target.node.name}, since each of its calls carries "
            "points. Add a small call to a file that they get."
        )
    for method, function in target.functions.items():
        calls = [one.call for one in choice.scored if one.call.method == method]
        statements = sorted(_statements(function, target), key=lambda node: node.lineno)
        if not any(_is_reached(node, reached) for node in statements):
            continue  # Staff mark this method, or it holds no solution.
        for is_run, run in groupby(statements, lambda node: _is_reached(node, reached)):
            if not is_run:
                node = next(run)
                text = ast.unparse(node).partition("\n")[0][:60]
                notes.append(
                    f"No scored case reaches `{text}` ({target.code.place(node.lineno)}). Add a "
                    f"call `{call_of(target, method)}` that does."
                )
        arguments = function.args
        optional = arguments.args[len(arguments.args) - len(arguments.defaults) :]
        unused = [one.arg for one in [*optional, *arguments.kwonlyargs]]
        unused = [name for name in unused if not any(name in call.arguments for call in calls)]
        if calls and unused:
            call = call_of(target, method, *(f"{name}=..." for name in unused))
            notes.append(f"No scored case passes {listed(unused)}. Add a call `{call}`.")
    return notes


def _statements(function: ast.FunctionDef, target: Target) -> list[ast.stmt]:
    """Those of the solution that do something."""
    idle = ast.Pass | ast.Global | ast.Nonlocal | ast.Try
    nodes = [n for n in ast.walk(function) if isinstance(n, ast.stmt) and not isinstance(n, idle)]
    nodes = [
        n for n in nodes if not (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
    ]
    return [node for node in nodes if node.lineno in target.code.blocks]


def _is_reached(node: ast.stmt, reached: set[int]) -> bool:
    return not reached.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))


def what_failed(source: Source, scripts: Scripts) -> list[str]:
    notes = [f"{one.trouble} So students do not get it." for one in source.code if one.trouble]
    if missing := source.packages(source.drivers)[1]:
        notes.append(
            f"The source imports {listed(missing)}, which cannot be found. If a solution or a "
            "call needs one, install it and adopt again."
        )
    files = defaultdict(list)
    for one in (one for one in scripts.recordings if not one.shift):
        for why in [why for why in one.failures if "No module named" not in why][:1]:
            cause = re.sub(r"/\S*/scratch/(course/(src/)?)?", "", why).partition("\n")[0]
            files[cause].append(one.script.path.name)
    notes += [
        f"Parts of {listed(names)} were passed over, first for {why}"
        for why, names in files.items()
    ]
    if stopped := list(dict.fromkeys(scripts.stopped)):
        notes.append(f"Some statements were stopped: {'; '.join(stopped[:MAX_NAMES])}.")
    return notes


def prose_left_out(source: Source) -> list[str]:
    return [
        f"Check the text that students get in {one.path.name}, or give it with --starter."
        + (
            f" What may be an answer is left out of cell {listed([*map(str, one.shortened)])}."
            if one.shortened
            else ""
        )
        for one in source.held
        if one.is_notebook and not one.twin
    ]


def withheld(source: Source, given: set[Path]) -> list[str]:
    paths = [*(one.path for one in source.code), *source.others]
    names = sorted(path.relative_to(source.folder) for path in paths if path not in given)
    if not names:
        return []
    shown = []
    for folder, inside in groupby(sorted(names, key=lambda name: name.parent), lambda n: n.parent):
        files = [name.as_posix() for name in inside]
        is_crowded = len(files) > MAX_NAMES and folder.name
        shown += [f"{len(files)} files in {folder.as_posix()}/"] if is_crowded else files
    return [
        f"Students do not get {listed(shown)}. Put any that they need in assignment/, and list it "
        "under `ship` in course.toml."
    ]


def listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
