"""Puts markers around whatever a solved file has, and the starter has not."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher

from grader.authoring.markers import END, START, marker_of
from grader.source.parsing import parse
from grader.source.tree import lines_of

Span = tuple[int, int]  # A first and a last line.
BODIES = ("body", "orelse", "finalbody")


def with_markers(typed: str, python: str, starter: str) -> str:
    """`typed` is a file or a cell, and `python` the same with any magics translated."""
    lines, code = typed.split("\n"), python.split("\n")
    given = {line.strip() for line in starter.split("\n")}
    old = parse(starter).body
    spans: list[Span] = []
    for node in parse(python).body:
        spans += _differences(node, old, code)
    # The old markers go, since the new blocks may lie across them.
    kept = ["\0" if line.lstrip()[:1] == "#" and marker_of(line) else line for line in lines]

    def is_own_comment(number: int) -> bool:
        text = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        return text.startswith("#") and text not in given

    blocks: list[tuple[int, int, str]] = []
    for first, last in spans:
        indent = code[first - 1].removesuffix(code[first - 1].lstrip())
        while is_own_comment(first - 1):
            first -= 1
        while is_own_comment(last + 1):
            last += 1
        between = lines[blocks[-1][1] : first - 1] if blocks else ["none"]
        if blocks and (
            first <= blocks[-1][1] or (blocks[-1][2] == indent and not "".join(between).strip())
        ):
            first, _, indent = blocks.pop()
        blocks.append((first, last, indent))
    for first, last, indent in reversed(blocks):
        kept[first - 1 : last] = [indent + START, *kept[first - 1 : last], indent + END]
    return "\n".join(line for line in kept if line != "\0")


def _differences(node: ast.stmt, old: list[ast.stmt], lines: list[str]) -> Iterator[Span]:
    """`old` are the starter's statements that `node` may stand for."""
    if ast.dump(node) in map(ast.dump, old):
        return
    twin = next((other for other in old if _header(other) == _header(node)), None)
    parts = [part for part in BODIES if isinstance(getattr(node, part, None), list)]
    if twin and parts:
        inner = [s for p in parts for s in _in_body(getattr(node, p), getattr(twin, p), lines)]
        openers = (lines[first - 1].lstrip() for first, _ in inner)
        is_inline = any(
            lines[n.lineno - 1][: n.col_offset].strip() for p in parts for n in getattr(node, p)
        )
        if not is_inline and not any(line.startswith("elif") for line in openers):
            yield from inner
            return
    yield lines_of(node)[0], lines_of(node)[-1]


def _in_body(new: list[ast.stmt], old: list[ast.stmt], lines: list[str]) -> Iterator[Span]:
    matcher = SequenceMatcher(None, [*map(ast.dump, old)], [*map(ast.dump, new)], autojunk=False)
    for change, start, end, first, last in matcher.get_opcodes():
        for node in new[first:last] if change != "equal" else ():
            if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                yield from _differences(node, old[start:end], lines)


def _header(node: ast.stmt) -> str:
    """A definition goes by its name, and any other statement by all but its bodies."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return f"{type(node).__name__} {node.name}"
    rest = [value for name, value in ast.iter_fields(node) if name not in BODIES]
    parts = (part for value in rest for part in (value if isinstance(value, list) else [value]))
    return repr([type(node), *(ast.dump(p) if isinstance(p, ast.AST) else p for p in parts)])
