"""Small questions about Python code and its syntax tree."""

import ast
from itertools import accumulate

DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
ACTS = ast.Call | ast.For | ast.While | ast.comprehension | ast.Pow | ast.Await


class Text:
    """Where each node lies in the source. Positions count bytes, as the tree's columns do."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.starts = [0, 0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        end = self.starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return self.starts[node.lineno] + node.col_offset, end

    def text(self, node: ast.expr | ast.stmt) -> str:
        return self.source[slice(*self.span(node))].decode()

    def between(self, left: ast.expr, right: ast.expr) -> str:
        return self.source[self.span(left)[1] : self.span(right)[0]].decode()

    def operand(self, node: ast.expr) -> str:
        """In brackets, unless it needs none."""
        whole = isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.Call | ast.Subscript)
        return self.text(node) if whole else f"({self.text(node)})"


def lines_of(statement: ast.stmt) -> range:
    """With its decorators."""
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return range(first, (statement.end_lineno or first) + 1)


def acts(node: ast.AST) -> bool:
    """Whether it calls or loops as it runs, and so may never end."""
    if isinstance(node, FUNCTIONS):  # Its body does not run yet.
        return bool(getattr(node, "decorator_list", None)) or acts(node.args)
    return isinstance(node, ACTS) or any(map(acts, ast.iter_child_nodes(node)))


def callee_of(call: ast.Call) -> str:
    """The last part of the name that is called, if it has one."""
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))
