"""The top-level statements of a notebook's script."""

import ast
import math
import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from grader.source.imports import below_src
from grader.source.names import Names, names_of, parameters_in
from grader.source.parsing import RAISES, UNPARSABLE, parse
from grader.source.script import split_script
from grader.source.tree import DEFINITIONS, acts, lines_of

FILE_COMMENT = re.compile(r"^#+ *([\w/]+\.py) *$", re.M)


class Signature(NamedTuple):
    names: tuple[str, ...]
    fewest: int  # Of arguments.
    most: float
    changes_arguments: bool


class Statement(NamedTuple):
    text: str  # With the comments that follow it. Those that share a line are one.
    names: Names
    cell: int = 0
    line: int = 0  # In the script.
    label: str = ""  # The last comment above it in its cell that is only a file's name.
    assigns: frozenset[str] = frozenset()  # What it sets afresh, by `def`, `class` or a plain `=`.
    defines: frozenset[str] = frozenset()  # Of those, functions and classes.
    signature: Signature | None = None
    imports: str = ""  # The module's name.
    acts: bool = False  # It calls or loops.

    @property
    def is_broken(self) -> bool:
        """Whether it stands for code with a syntax error."""
        return RAISES in self.text

    def fits(self, stub: "Statement | None") -> bool:
        """False if it is a function that cannot be called as the stub's is."""
        if not (stub and stub.signature and self.signature):
            return True
        return self.signature.fewest <= len(stub.signature.names) <= self.signature.most


@lru_cache(maxsize=32)
def statements(script: str) -> tuple[Statement, ...]:
    """Of a script, or of a plain file."""
    found, above = list[Statement](), 0
    for number, header, code in split_script(script) or [(0, "", script)]:
        above += header.count("\n")
        found += [each._replace(cell=number, line=above + each.line) for each in _in_cell(code)]
        above += code.count("\n")
    return tuple(found)


def keeping(script: str, kept: Collection[int]) -> str:
    """The script with only these statements, each still at its line of its cell."""
    cells: dict[int, str] = {}
    for index, each in enumerate(statements(script)):
        text = each.text if index in kept else "\n" * each.text.count("\n")
        cells[each.cell] = cells.get(each.cell, "") + text
    return "".join(
        header + cells[number].rstrip("\n") + "\n"
        for number, header, _ in split_script(script)
        if cells[number].strip()
    )


@lru_cache(maxsize=512)  # Most of a class's notebooks share many cells.
def _in_cell(code: str) -> tuple[Statement, ...]:
    lines = [f"{line}\n" for line in code.removesuffix("\n").split("\n")]
    found, label = [], ""
    try:
        groups: dict[int, list[ast.stmt]] = {}  # By the index of the line where each one starts.
        start = end = 0
        for node in parse(code).body:
            if groups and node.lineno > end:
                start = lines_of(node).start - 1
            groups.setdefault(start, []).append(node)
            end = node.end_lineno or 0
        for (start, nodes), end in zip(groups.items(), [*groups, len(lines)][1:], strict=True):
            text = "".join(lines[start:end])
            label = [label, *FILE_COMMENT.findall("".join(lines[start : nodes[0].lineno]))][-1]
            found.append(_describe(nodes, text)._replace(line=nodes[0].lineno, label=label))
            label = [label, *FILE_COMMENT.findall(text)][-1]
    except UNPARSABLE:
        found = []
    return tuple(found) or (Statement("".join(lines), Names(), line=1),)


def _describe(nodes: list[ast.stmt], text: str) -> Statement:
    node, names = nodes[0], names_of(*nodes)
    plain = Statement(text, names, acts=any(map(acts, nodes)))
    own = frozenset(names.binds)
    if isinstance(node, DEFINITIONS):
        for decorator in node.decorator_list:  # As in `@add_to(Model)`.
            names.changes |= names_of(*getattr(decorator, "args", ())).reads
        signature = None if isinstance(node, ast.ClassDef) else _signature(node)
        return plain._replace(assigns=own, defines=own, signature=signature)
    match node:
        case ast.Assign() if plain.is_broken or isinstance(node.value, ast.Lambda | ast.Name):
            return plain._replace(assigns=own, defines=own)
        case ast.Assign() | ast.AnnAssign():
            return plain._replace(assigns=own - names.reads)
        case ast.Import() | ast.ImportFrom():
            module = node.names[0].name if isinstance(node, ast.Import) else node.module or "."
            return plain._replace(imports=below_src(module, ".") or module)
    return plain


def _signature(node: ast.FunctionDef | ast.AsyncFunctionDef) -> Signature:
    given = node.args
    names = tuple(each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs))
    defaults = len(given.defaults) + len([each for each in given.kw_defaults if each])
    most = math.inf if given.vararg or given.kwarg else len(names)
    changed = names_of(*node.body).changes & parameters_in(given)
    return Signature(names, len(names) - defaults, most, bool(changed))
