"""Puts markers around whatever a solved file has, and the starter has not."""

import ast
import io
import tokenize
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path

from grader.authoring.markers import END, START, marker_of, solution_lines
from grader.source.parsing import parse
from grader.source.tree import lines_of

Span = tuple[int, int]  # A first and a last line.
BODIES = ("body", "orelse", "finalbody")


def with_markers(typed: str, python: str, starter: str, old: list[ast.stmt]) -> str:
    """`typed` is a file or a cell, and `python` the same with any magics translated.

    `old` are the starter's statements that its own may stand for.
    """
    lines, code = typed.split("\n"), python.split("\n")
    given = {line.strip() for line in starter.split("\n")}
    nodes = [node for node in parse(python).body if not _is_remark(node)]
    spans = [span for node in nodes for span in _differences(node, old, code)]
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


def statements_for(solved: list[str], starter: list[str]) -> list[list[ast.stmt]]:
    """For each solved cell, the statements of the starter's cells that its own may stand for.

    One that its twin cell has kept stands for no other, since an answer may repeat a given line.
    """
    new, old = ([_statements(cell) for cell in cells] for cells in (solved, starter))
    # The most statements that an orderly pairing of the first cells can keep, and its pairs.
    best = [[(0, tuple[tuple[int, int], ...]())] * (len(old) + 1) for _ in range(len(new) + 1)]
    for (i, mine), (j, theirs) in product(enumerate(new), enumerate(old)):
        kept, pairs = best[i][j]
        paired = kept + len(mine.keys() & theirs.keys()), (*pairs, (i, j))
        best[i + 1][j + 1] = max(best[i][j + 1], best[i + 1][j], paired, key=lambda one: one[0])
    keepers = {j: i for i, j in best[-1][-1][1]}
    return [
        [
            node
            for j, cell in enumerate(old)
            for dump, node in cell.items()
            if keepers.get(j, i) == i
            or dump not in new[keepers[j]]
            or isinstance(node, ast.Import | ast.ImportFrom)
        ]
        for i in range(len(new))
    ]


def _statements(python: str) -> dict[str, ast.stmt]:
    return {ast.dump(node): node for node in parse(python).body}


def without_own_remarks(typed: str, python: str, starter: str) -> str:
    """A comment or a docstring that only the solved copy has may hold an answer."""
    lines: list[str | None] = [*typed.split("\n")]
    hidden = solution_lines(python, Path())
    given = {comment.string.strip() for comment in _comments(starter)}
    for comment in _comments(python):
        (number, column), text = comment.start, comment.string.strip()
        is_typed = lines[number - 1] == comment.line.rstrip("\n")  # A magic's comment is ours.
        if is_typed and number not in hidden and text not in given and not marker_of(text):
            lines[number - 1] = comment.line[:column].rstrip() or None
    texts = _texts(parse(starter))
    for owner, node in _texts(parse(python)):
        is_given = any(ast.dump(node) == ast.dump(other) for _, other in texts)
        if is_given or node.lineno in hidden or marker_of(ast.unparse(node)):
            continue
        twin = next((other for name, other in texts if name == owner != ""), None)
        given_text = ast.get_source_segment(starter, twin) if twin else None
        start = python.split("\n")[node.lineno - 1][: node.col_offset]
        blanks = [None] * (len(lines_of(node)) - 1)
        lines[node.lineno - 1 : node.end_lineno] = [start + (given_text or "pass"), *blanks]
    return "\n".join(line for line in lines if line is not None)


def _comments(python: str) -> list[tokenize.TokenInfo]:
    tokens = tokenize.generate_tokens(io.StringIO(python).readline)
    return [token for token in tokens if token.type == tokenize.COMMENT]


def _texts(tree: ast.Module) -> list[tuple[str, ast.Expr]]:
    """Each statement that is only a string. A docstring comes with the name of its owner."""
    found = []
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            match node:
                case ast.Expr(ast.Constant(str())):
                    is_first = node in getattr(parent, "body", ())[:1]
                    found.append((getattr(parent, "name", "<module>") if is_first else "", node))
    return found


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
            if not _is_remark(node):
                yield from _differences(node, old[start:end], lines)


def _is_remark(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _header(node: ast.stmt) -> str:
    """A definition goes by its name, and any other statement by all but its bodies."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return f"{type(node).__name__} {node.name}"
    rest = [value for name, value in ast.iter_fields(node) if name not in BODIES]
    parts = (part for value in rest for part in (value if isinstance(value, list) else [value]))
    return repr([type(node), *(ast.dump(p) if isinstance(p, ast.AST) else p for p in parts)])
