"""Changes part of a cell's code, and leaves the rest as its author typed it."""

import ast
from collections.abc import Callable, Iterable

from grader.source.tree import Text, lines_of


def indented(source: str) -> str:
    """The lines inside a string stay as they are."""
    texts = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Constant | ast.JoinedStr)]
    inside = {line for n in texts for line in range(n.lineno + 1, (n.end_lineno or 0) + 1)}
    lines = enumerate(source.rstrip().split("\n"), 1)
    return "\n".join(text if n in inside else f"    {text}".rstrip() for n, text in lines)


def edited(source: str, edits: Callable[[ast.AST], Iterable[tuple[ast.expr, str]]]) -> str:
    """`edits` gives, for any node, the expressions to replace and their new texts."""
    return replaced(source, [edit for node in ast.walk(ast.parse(source)) for edit in edits(node)])


def replaced(source: str, edits: list[tuple[ast.expr, str]]) -> str:
    text = Text(raw := source.encode())
    for start, end, new in sorted(((*text.span(node), new) for node, new in edits), reverse=True):
        raw = raw[:start] + new.encode() + raw[end:]
    return raw.decode()


def text_of(node: ast.stmt, source: str) -> str:
    marks = "".join(f"@{ast.unparse(one)}\n" for one in getattr(node, "decorator_list", ()))
    return marks + (ast.get_source_segment(source, node) or "")


def _without(source: str, nodes: list[ast.stmt]) -> str:
    """Less these statements, and the lines that they leave empty."""
    body = ast.parse(source).body
    if any(node.col_offset for node in body):  # Some are joined by a semicolon.
        places = {(node.lineno, node.col_offset) for node in nodes}
        return "\n".join(ast.unparse(n) for n in body if (n.lineno, n.col_offset) not in places)
    gone = {line for node in nodes for line in lines_of(node)}
    return "\n".join(text for line, text in enumerate(source.split("\n"), 1) if line not in gone)


def without_imports(source: str) -> str:
    body = ast.parse(source).body
    return _without(source, [n for n in body if isinstance(n, ast.Import | ast.ImportFrom)])


def without_docstring(source: str) -> tuple[str, str]:
    tree = ast.parse(source)
    if (text := ast.get_docstring(tree)) is None:
        return "", source
    return " ".join(text.split("\n\n")[0].split()), _without(source, tree.body[:1])
