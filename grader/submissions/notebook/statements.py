"""The top-level statements of a notebook's script, and the names that each one uses."""

import ast
import re
import symtable
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from grader.source.imports import below_src
from grader.source.parsing import RAISES, UNPARSABLE
from grader.source.script import split_script
from grader.source.tree import lines_of

FILE_COMMENT = re.compile(r"^#+ *([\w/]+\.py) *$", re.M)
RANDOM = "<random>"  # Stands for the libraries' own generators, which a statement may draw from.
DRAWS = re.compile(r"\b(random\.|torch\.rand|\w*seed\()")
ACTING = {ast.Call, ast.While, ast.For, ast.Raise, ast.Await}

Names = frozenset[str]


class Statement(NamedTuple):
    text: str  # With the comments that follow it. Those that share a line are one.
    cell: int = 0
    line: int = 0  # In its cell.
    file: str = ""  # The last comment above it in its cell that is only a file's name.
    binds: Names = frozenset()
    assigns: Names = frozenset()  # Of those, by `def`, `class` or a plain `=`.
    defines: Names = frozenset()  # Of those, functions and classes.
    changes: Names = frozenset()  # As in `table[0] = 1` or `table.append(1)`.
    extends: Names = frozenset()  # As in `Model.fit = fit` or `@add_to(Model)`.
    reads: Names = frozenset()  # As it runs.
    reads_later: Names = frozenset()  # When its functions are called.
    changes_later: Names = frozenset()
    parameters: tuple[str, ...] | None = None  # Of a function.
    imports: str = ""  # The module's name.
    inert: bool = True  # It calls nothing, and has no loop.
    broken: bool = False  # It stands for code with a syntax error.

    def fits(self, stub: "Statement | None") -> bool:
        """False if it is a function with other parameters than the stub's."""
        asked, given = stub and stub.parameters, self.parameters
        return not asked or given is None or len(asked) == len(given) or {*asked} <= {*given}


@lru_cache(maxsize=32)
def statements(script: str) -> tuple[Statement, ...]:
    cells = split_script(script) or [(0, "", script)]
    return tuple(each._replace(cell=number) for number, _, code in cells for each in _in_cell(code))


def keeping(script: str, kept: Collection[int], compact: bool = False) -> str:
    """The script with only these statements, each still at its line of its cell."""
    parts: dict[int, list[str]] = {}
    found = statements(script)
    for index, each in enumerate(found):
        text = each.text if index in kept else "\n" * each.text.count("\n")
        parts.setdefault(each.cell, []).append(text)
    cells = [(header, "".join(parts.get(number, ()))) for number, header, _ in split_script(script)]
    if compact:
        cells = [(header, code.rstrip("\n") + "\n") for header, code in cells if code.strip()]
    return "".join(header + code for header, code in cells)


@lru_cache(maxsize=512)  # Most of a class's notebooks share many cells.
def _in_cell(code: str) -> tuple[Statement, ...]:
    lines = [f"{line}\n" for line in code.removesuffix("\n").split("\n")]
    found, file = [], ""
    try:
        with warnings.catch_warnings(record=True):
            groups: dict[int, list[ast.stmt]] = {}
            start = end = 0
            for node in ast.parse(code).body:
                if groups and node.lineno > end:
                    start = lines_of(node).start - 1
                groups.setdefault(start, []).append(node)
                end = node.end_lineno or 0
            for (start, nodes), end in zip(groups.items(), [*groups, len(lines)][1:], strict=True):
                text = "".join(lines[start:end])
                file = [file, *FILE_COMMENT.findall("".join(lines[start : nodes[0].lineno]))][-1]
                found.append(_describe(nodes, text)._replace(line=nodes[0].lineno, file=file))
                file = [file, *FILE_COMMENT.findall(text)][-1]
    except UNPARSABLE:
        found = []
    return tuple(found) or (Statement("".join(lines)),)


def _describe(nodes: list[ast.stmt], text: str) -> Statement:
    table = symtable.symtable(text.replace("__future__", "future"), "cell", "exec")
    symbols = table.get_symbols()
    binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    reads = {s.get_name() for s in symbols if s.is_referenced()}
    node, now = nodes[0], [part for node in nodes for part in _run_now(node)]
    reads_later: set[str] = set()
    changes_later: set[str] = set()
    for scope in _scopes(table):
        used = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
        reads_later |= used
        changes_later |= {s.get_name() for s in scope.get_symbols() if s.is_declared_global()}
    for each in nodes if reads_later else ():
        changes_later |= reads_later.intersection(map(_changed, ast.walk(each)))
    reads |= reads_later & {part.id for part in now if isinstance(part, ast.Name)}
    changes = {_changed(part) for part in now} - {""}
    reads |= {getattr(p.target, "id", "") for p in now if isinstance(p, ast.AugAssign)}
    assigns, defines, extends = set[str](), set[str](), set[str]()
    imports, parameters = "", None
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            assigns = defines = {node.name}
            calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
            extends = {each.id for c in calls for each in c.args if isinstance(each, ast.Name)}
            if not isinstance(node, ast.ClassDef):
                args = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
                parameters = tuple(arg.arg for arg in args)
        case ast.Assign(value=ast.Lambda() | ast.Name()):
            assigns = defines = binds
            extends = changes
        case ast.Assign() | ast.AnnAssign():
            assigns = binds - reads
        case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"))):
            extends = changes
        case ast.Import(names=names):
            imports = names[0].name
        case ast.ImportFrom(module=module):
            imports = module or "."
    imports = below_src(imports, ".") or imports
    if imports == "__future__" or any(isinstance(p, ast.alias) and p.name == "*" for p in now):
        binds = binds | {"*"}
    if DRAWS.search(text) and not imports:
        for names_used in (reads_later, changes_later) if defines else (reads, changes):
            names_used.add(RANDOM)
    is_broken = RAISES in text
    return Statement(
        text,
        binds=frozenset(binds),
        assigns=frozenset(assigns),
        defines=frozenset(binds if is_broken else defines),
        changes=frozenset(changes),
        extends=frozenset(extends),
        reads=frozenset(reads),
        reads_later=frozenset(reads_later),
        changes_later=frozenset(changes_later),
        parameters=parameters,
        imports=imports,
        inert=not getattr(node, "decorator_list", None) and ACTING.isdisjoint(map(type, now)),
        broken=is_broken,
    )


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """All of it but the bodies of its functions."""
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += [part.args, *getattr(part, "decorator_list", [])]
        else:
            waiting += ast.iter_child_nodes(part)


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    for child in table.get_children():
        yield child
        yield from _scopes(child)


def _changed(node: ast.AST) -> str:
    """The name of the object that it changes in place, if it seems to."""
    if type(node) not in (ast.Attribute, ast.Subscript, ast.Expr, ast.Call):
        return ""  # As most are, and `match` is slow.
    match node:
        case ast.Attribute(ctx=use) | ast.Subscript(ctx=use) if not isinstance(use, ast.Load):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner))):
            node = owner
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, *_]):
            node = owner
        case _:
            return ""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
