"""What a script does next with a call's result and its arguments."""

import ast
import copy
from textwrap import indent
from typing import NamedTuple

RESULT = "_result"
MOST_STATEMENTS = 8


class Sequel(NamedTuple):
    reads: set[str]  # The variables that it goes on to read.
    asserts: str  # The statements up to its last assertion, with RESULT in the place of the call.

    def function(self, parameters: list[str]) -> str:
        defaults = "".join(f", {name}={name}" for name in parameters)
        return f"def value({RESULT}{defaults}):\n{indent(self.asserts, '    ')}"


def sequel_of(tree: ast.Module, line: int, name: str, marked: set[str]) -> Sequel:
    """Of the call of `name` at that line. It ends before the next use of a `marked` name."""
    bodies = (getattr(node, part, None) for node in ast.walk(tree) for part in ("body", "orelse"))
    found = [
        body[index:]
        for body in bodies
        if isinstance(body, list)
        for index, node in enumerate(body)
        if isinstance(node, ast.Assign | ast.Expr | ast.Assert)
        if node.lineno <= line <= (node.end_lineno or 0)
    ]
    calls = [n for n in ast.walk(found[0][0]) if _callee(n) == name] if found else []
    if len(calls) != 1:
        return Sequel(set(), "")
    statements = [copy.deepcopy(found[0][0], {id(calls[0]): ast.Name(RESULT, ast.Load())})]
    for node in found[0][1:MOST_STATEMENTS]:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) or marked & _words(node):
            break
        statements.append(node)
    reads = {word for node in statements[1:] for word in _words(node)}
    while statements and not any(map(_is_assertion, ast.walk(statements[-1]))):
        statements.pop()
    return Sequel(reads, "\n".join(map(ast.unparse, statements)))


def _callee(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def _words(tree: ast.AST) -> set[str]:
    names = (n for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    return {node.id for node in names} | set(map(_callee, ast.walk(tree)))


def _is_assertion(node: ast.AST) -> bool:
    """NumPy's and unittest's are functions."""
    return isinstance(node, ast.Assert) or _callee(node).startswith("assert")
