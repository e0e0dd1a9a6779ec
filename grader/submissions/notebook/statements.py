"""The top-level statements of a code cell, found without running anything."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

FILE_COMMENT = re.compile(r"^#+ *(\w+\.py) *$", re.M)
DEFINITION = re.compile(r"^[ \t]*(?:def|class) +(\w+)", re.M)
MAGIC = re.compile(r"^[ \t]*[%!?,;/]|= *[%!]|\?$", re.M)
MAGIC_CALL = re.compile(r"^([ \t]*)(.*= *)?get_ipython\(\)\.(\w+)(\(['\"].*['\"]\))$", re.M)
RUNS_ITS_CODE = ("time", "capture", "prun")  # And keeps its names, as timeit does not.
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Statement(NamedTuple):
    text: str  # With the comments that follow it.
    file: str = ""  # The last comment above it in its cell that is only a file's name.
    defines: frozenset[str] = frozenset()  # Functions and classes.
    binds: frozenset[str] = frozenset()  # Those, and every other name that it sets.
    binds_later: frozenset[str] = frozenset()  # With `global`.
    changes: frozenset[str] = frozenset()  # As in `table[0] = 1` or `Model.fit = fit`.
    calls: str = ""  # `table`, if it is `table.append(1)`.
    reads: frozenset[str] = frozenset()  # As it runs.
    reads_later: frozenset[str] = frozenset()  # When its functions are called.
    parameters: tuple[str, ...] | None = None  # Of a function.
    imports: str = ""  # The last part of the module's name.
    inert: bool = False  # It runs none of the student's code.
    broken: bool = False  # It has a syntax error.


@lru_cache(maxsize=128)  # Most of a class's notebooks share many cells.
def statements(source: str) -> tuple[Statement, ...]:
    """What a code cell holds. Their texts, joined, keep the cell's line numbers."""
    with warnings.catch_warnings(record=True):  # Such as "invalid escape sequence".
        warnings.simplefilter("ignore")
        found = _parse(source)
        if found is None:
            source = _without_magics(source)
            found = _parse(source)
        if found is None:  # Cut it at each definition, so that the error spoils only one.
            parts = re.findall(
                r"(?:@.*\n)*.*\n(?:(?!def |class |@|import |from ).*\n)*", source + "\n"
            )
            found = [each for part in parts for each in _parse(part) or _broken(part)]
    labelled, file = [], ""
    for statement in found:
        opening = re.match(r"(?:[ \t]*(?:#.*)?\n)*", statement.text)
        file = [file, *FILE_COMMENT.findall(opening[0] if opening else "")][-1]
        labelled.append(statement._replace(file=file))
        file = [file, *FILE_COMMENT.findall(statement.text)][-1]
    return tuple(labelled)


def _without_magics(source: str) -> str:
    """Plain Python that sets the same names, on the same lines."""
    from IPython.core.inputtransformer2 import TransformerManager  # Slow to import.

    try:
        python = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
        stripped = re.match(r"(?:[ \t]*\n)*", source)
        return (stripped[0] if stripped else "") + MAGIC_CALL.sub(_plain_python, python)
    except (*UNPARSABLE, RuntimeError, TypeError, IndexError):
        return source


def _plain_python(call: re.Match[str]) -> str:
    indent, target, method, arguments = call.groups("")
    name, line, body = [*ast.literal_eval(f"[{arguments[1:-1]}]"), "", ""][:3]
    if method == "run_cell_magic":
        return "\n" + _without_magics(body) if name in RUNS_ITS_CODE else ""
    if method == "run_line_magic" and name in RUNS_ITS_CODE and line:
        return f"{indent}{target}{line}"
    if name == "run" and (script := re.search(r"(\w+)\.py\b", line)) and not indent:
        return f"from {script[1]} import *"
    return f"{indent}{target}None"


def _broken(text: str) -> list[Statement]:
    if all(line.lstrip()[:1] in ("", "#") for line in text.split("\n")):
        return [Statement(text, inert=True)]
    names = frozenset(DEFINITION.findall(text)[:1])
    header = re.search(r"^def \w+\(([^)]*)", text, re.M)
    parameters = tuple(re.findall(r"(?:^|,)\s*(\w+)", header[1])) if header else None
    words = frozenset(re.findall(r"\w+", text))
    return [
        Statement(text, "", names, names, reads_later=words, parameters=parameters, broken=True)
    ]


def _parse(source: str) -> list[Statement] | None:
    try:
        body = ast.parse(source).body
        lines = source.removesuffix("\n").split("\n")
        starts = [
            min(n.lineno for n in [node, *getattr(node, "decorator_list", [])]) for node in body
        ]
        found = [] if body else [Statement(source, inert=True)]
        for index, node in enumerate(body):
            end = starts[index + 1] - 1 if index + 1 < len(body) else len(lines)
            text = "\n".join(lines[starts[index] - 1 if index else 0 : end]) + "\n"
            if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
                found += [_describe(inner, ast.unparse(inner) + "\n") for inner in node.body]
                found.append(
                    Statement("".join(f"# {name}\n" for name in FILE_COMMENT.findall(text)))
                )
            elif node.col_offset or (node.end_lineno or 0) > end:  # Joined by a semicolon.
                found.append(_describe(node, ast.unparse(node) + "\n"))
            else:
                found.append(_describe(node, text))
    except UNPARSABLE:
        return None
    return found


def _describe(node: ast.stmt, text: str) -> Statement:
    is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    inner = [] if is_definition else list(ast.walk(node))
    if any(isinstance(n, ast.Await | ast.AsyncFor | ast.AsyncWith) for n in inner):
        return Statement(text)  # A cell can hold it, but a module cannot.
    if isinstance(node, ast.Delete):
        return Statement(text)
    table = symtable.symtable(text, "cell", "exec")
    symbols = table.get_symbols()
    binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    defines = {s.get_name() for s in symbols if s.is_namespace() and s.is_assigned()}
    reads = {s.get_name() for s in symbols if s.is_referenced()}
    reads_later: set[str] = set()
    binds_later: set[str] = set()
    for scope in _scopes(table):
        runs_now = not is_definition or isinstance(scope, symtable.Class)
        used = {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
        reads_later |= used
        binds_later |= {s.get_name() for s in scope.get_symbols() if s.is_declared_global()}
        reads |= used if runs_now else set()
    parts = [n for n in inner if isinstance(n, ast.Attribute | ast.Subscript)]
    changes = {_root(n) for n in parts if isinstance(n.ctx, ast.Store)}
    calls, imports, parameters = "", "", None
    match node:
        case ast.FunctionDef(args=args):
            parameters = tuple(arg.arg for arg in [*args.posonlyargs, *args.args, *args.kwonlyargs])
        case ast.Assign(value=ast.Lambda() | ast.Name()):
            defines = binds
        case ast.AugAssign(target=ast.Name(id=name)):
            reads.add(name)
        case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[target, *_])):
            changes.add(_root(target))
        case (
            ast.Expr(value=ast.Call(func=ast.Attribute() as method))
            | ast.For(body=[*_, ast.Expr(value=ast.Call(func=ast.Attribute() as method))])
        ):
            calls = _root(method)
        case ast.Import(names=names):
            imports = names[0].name.rpartition(".")[2]
        case ast.ImportFrom(module=module, names=names):
            imports = (module or ".").split(".")[-1] or "."
            binds |= {"*"} if names[0].name == "*" or module == "__future__" else set()
    inert = not any(isinstance(n, ast.Call | ast.While | ast.For | ast.Raise) for n in inner)
    return Statement(
        text,
        defines=frozenset(defines),
        binds=frozenset(binds),
        binds_later=frozenset(binds_later),
        changes=frozenset(changes),
        calls=calls,
        reads=frozenset(reads),
        reads_later=frozenset(reads_later),
        parameters=parameters,
        imports=imports,
        inert=inert,
    )


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    for child in table.get_children():
        yield child
        yield from _scopes(child)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
