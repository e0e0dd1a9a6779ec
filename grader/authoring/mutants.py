"""Small slips, made one at a time in the solution blocks of a reference file."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import accumulate
from pathlib import Path

from grader.authoring.markers import solution_lines

OPERATORS = {
    **{"+": "-", "-": "+", "*": "/", "/": "*", "**": "*", "@": "*", "//": "/", "%": "//"},
    **{"+=": "-= =", "-=": "+= =", "*=": "/= =", "/=": "*= =", "&": "|", "|": "&"},
    **{"<": "> <=", ">": "< >=", "<=": ">= <", ">=": "<= >", "==": "!=", "!=": "=="},
    **{"and": "or", "or": "and"},
}
PAIRS = "min:max argmin:argmax minimum:maximum mean:sum std:var exp:log zeros:ones any:all sin:cos"
SWAPS = {a: b for pair in PAIRS.split() for a, b in (pair.split(":"), pair.split(":")[::-1])}
DROPPABLE = re.compile("exp|log|log1p|abs|sqrt|square|inv|pinv|diag|transpose|copy|sorted|sort")
NEAREST_NAMES = 2  # Of those in scope, to put in the place of each name.
TRIPWIRE = b"__import__('sys').exit()"

Edit = tuple[int, int, str]  # Where the old text starts and ends, in bytes, and the new text.


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    old: str  # The whole lines that differ, as one.
    new: str
    source: bytes
    tripwire: bytes  # The file with an exit in the same place, which shows if that is ever run.


def mutants_of(file: str, source: bytes, path: Path) -> list[Mutant]:
    tree = ast.parse(source.decode())
    inside = solution_lines(source.decode(), path)
    editor, found, seen = Editor(source), [], {ast.dump(tree)}
    for node, scope in _walk(tree, []):
        if node.lineno not in inside:
            continue
        before, after = editor.span(node)
        tripwire = source[:before] + TRIPWIRE + source[after:]
        for start, end, text in editor.edits(node, scope):
            changed = source[:start] + text.encode() + source[end:]
            with suppress(SyntaxError):
                if (shape := ast.dump(ast.parse(changed.decode()))) not in seen:
                    seen.add(shape)
                    left = source[:start].rpartition(b"\n")[2].decode()
                    right = source[end:].partition(b"\n")[0].decode()
                    old, new = (
                        " ".join(f"{left}{middle}{right}".split())
                        for middle in (source[start:end].decode(), text)
                    )
                    line = source.count(b"\n", 0, start) + 1
                    found.append(Mutant(file, line, old, new, changed, tripwire))
    return sorted(found, key=lambda mutant: mutant.line)


Scope = list[tuple[str, int]]  # Each binding of a local name, and the line at which it is done.


def _walk(parent: ast.AST, scope: Scope) -> Iterator[tuple[ast.expr | ast.stmt, Scope]]:
    if isinstance(parent, ast.FunctionDef):
        scope = [*scope, *((a.arg, 0) for a in ast.walk(parent.args) if isinstance(a, ast.arg))]
        scope += [
            (name.id, name.lineno)
            for name in ast.walk(parent)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        ]
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.expr | ast.stmt):
            yield node, scope
        if not isinstance(node, ast.JoinedStr):  # Positions in one are wrong before Python 3.12.
            yield from _walk(node, scope)


class Editor:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.starts = [0, 0, *accumulate(len(line) + 1 for line in source.split(b"\n"))]

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        end = self.starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return self.starts[node.lineno] + node.col_offset, end

    def operand(self, node: ast.expr) -> str:
        text = self.source[slice(*self.span(node))].decode()
        whole = isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.Call | ast.Subscript)
        return text if whole else f"({text})"

    def edits(self, node: ast.expr | ast.stmt, scope: Scope) -> Iterator[Edit]:
        start, end = self.span(node)
        yield from ((start, end, text) for text in self.stand_ins(node, scope))
        match node:
            case (
                ast.BinOp(left=left, right=right)
                | ast.AugAssign(target=left, value=right)
                | ast.Compare(left=left, comparators=[right, *_])
                | ast.BoolOp(values=[left, right, *_])
            ):
                gap = self.span(left)[1], self.span(right)[0]
                between = re.sub("#.*", "", self.source[slice(*gap)].decode())
                operator = between.strip("() \n\\")
                negated = {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}
                for other in OPERATORS.get(operator, "").split() or [negated.get(operator, "")]:
                    yield *gap, between.replace(operator, other or operator)
            case ast.Return(value=ast.expr() as value) if not isinstance(value, ast.Tuple):
                yield *self.span(value), f"-{self.operand(value)}"
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in SWAPS:
                    stop = self.span(node.func)[1]
                    yield stop - len(name), stop, SWAPS[name]
                for first, last in map(self.span, node.keywords):
                    comma = re.match(rb"\s*,\s*", self.source[last:])
                    kept = len(self.source[:first].rstrip(b", \n"))
                    yield (first, last + comma.end(), "") if comma else (kept, last, "")

    def stand_ins(self, node: ast.expr | ast.stmt, scope: Scope) -> list[str]:
        """Texts to put in the place of the whole node."""
        bound = [name for name, _ in scope]
        match node:
            case ast.Constant(value=bool(value)):
                return [str(not value)]
            case ast.Constant(value=int(value)):
                return [str(value + 1), str(value - 1)]
            case ast.Constant(value=float(value)):
                return [str(2 * value or 1.0)]
            case ast.UnaryOp(operand=value) | ast.Attribute(value=value, attr="T"):
                return [self.operand(value)]
            case ast.BinOp(left=left, right=right):
                return [self.operand(e) for e in (left, right) if not isinstance(e, ast.Constant)]
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                subjects = node.args[:1] or [getattr(node.func, "value", node)]
                return [self.operand(subjects[0])] if DROPPABLE.fullmatch(name) else []
            case ast.Name(id=name, ctx=ast.Load()) if name in bound and name != "self":
                others = {other for other, line in scope if line < node.lineno}
                return get_close_matches(name, others - {name, "self", "_"}, NEAREST_NAMES, 0)
            case ast.Assign(targets=[ast.Name(id=name) | ast.Tuple(elts=[*_, ast.Name(id=name)])]):
                return ["pass"] if bound.count(name) > 1 else []  # Or else a mere NameError.
            case ast.Assign() | ast.AugAssign() | ast.Return() | ast.Break() | ast.Continue():
                return ["pass"]
            case ast.Expr(value=ast.Call()) | ast.Raise():
                return ["pass"]
        return []
