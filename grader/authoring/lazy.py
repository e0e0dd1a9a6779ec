"""Answers that take no work, made from a reference file: no check should pay for them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from grader.source.tree import callee_of

# What each function gives. `first` and `last` stand for its parameters, leaving out `self`.
RESULTS = {
    "the constant 0": "0",
    "the constant 1": "1",
    "the constant 0.5": "0.5",
    "the constant True": "True",
    "an empty list": "[]",
    "zeros in the shape of the input": "0 * {first}",
    "zeros in the shape of a row": "0 * {first}[0]",
    "a 0 for each item": "[0] * len({first})",
    "a 1 for each item": "[1] * len({first})",
    "the first argument": "{first}",
    "the last argument": "{last}",
    "the first item": "{first}[0]",
    "the middle item": "{first}[len({first}) // 2]",
    "the last item": "{first}[-1]",
    "a flood of printed numbers": "print(*(n / 1000 for n in range(1, 10_000)))",
}
SEARCHES = ("argmin", "argmax", "idxmin", "idxmax")
POSITIONS = range(8)


@dataclass(frozen=True)
class LazyAnswer:
    title: str
    source: bytes
    # It keeps the reference's other work, which may earn points. Only full marks are unearned.
    is_partial: bool = False


def lazy_answers(source: bytes, inside: set[int]) -> Iterator[LazyAnswer]:
    """Each takes the place of the lines `inside`."""
    text = source.decode()
    for title, result in RESULTS.items():
        yield LazyAnswer(title, _code(_GiveResult(inside, result).generic_visit(ast.parse(text))))
    for position in POSITIONS:
        chooser = _FixChoice(inside, position)
        changed = _code(chooser.visit(ast.parse(text)))
        if chooser.has_chosen:
            yield LazyAnswer(f"always choosing item {position}", changed, is_partial=True)


def _code(tree: ast.AST) -> bytes:
    return ast.unparse(ast.fix_missing_locations(tree)).encode()


class _GiveResult(ast.NodeTransformer):
    """Empties the solution blocks. A function's first gives the result, and stores it too."""

    def __init__(self, inside: set[int], result: str) -> None:
        self.inside, self.result = inside, result
        self.pending: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.stmt) and node.lineno in self.inside:
            lazy, self.pending = self.pending, []
            return lazy or ast.Pass()
        if not isinstance(node, ast.FunctionDef):
            return self.generic_visit(node)
        outer, self.pending = self.pending, self._body_for(node)
        self.generic_visit(node)
        self.pending = outer
        return node

    def _body_for(self, function: ast.FunctionDef) -> list[ast.stmt]:
        declared = [*function.args.posonlyargs, *function.args.args]
        names = [one.arg for one in declared if one.arg != "self"] or ["None"]
        stored = {
            f"self.{node.attr} = ": None
            for node in ast.walk(function)
            if isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and ast.unparse(node.value) == "self"
        }
        result = self.result.format(first=names[0], last=names[-1])
        ending = "return" if function.name == "__init__" else "return lazy"
        return ast.parse(f"{''.join(stored)}lazy = {result}\n{ending}").body


class _FixChoice(ast.NodeTransformer):
    """Puts a fixed position in the place of each search for the best of one list."""

    def __init__(self, inside: set[int], position: int) -> None:
        self.inside, self.position = inside, position
        self.has_chosen = False

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_search = callee_of(node) in SEARCHES
        if is_search and node.lineno in self.inside and not node.keywords:
            self.has_chosen = True
            return ast.Constant(self.position)
        return self.generic_visit(node)
