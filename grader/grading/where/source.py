"""A file as statements that can be edited, and the edits themselves."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from grader.grading.where.mutations import Editor, Scope, scope_of
from grader.source.parsing import parse
from grader.source.tree import DEFINITIONS, lines_of

BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Edit(NamedTuple):
    """Always of the file as it was handed in, so that edits can be combined and taken back."""

    file: str
    start: int
    end: int
    text: str
    line: int  # The one to show.
    kind: str

    def meets(self, other: "Edit") -> bool:
        return self.file == other.file and self.start <= other.end and other.start <= self.end


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    function: str  # As in "Model.fit". Empty at the top level.
    scope: Scope
    block: list[ast.stmt]  # It and those beside it.
    parent: "Statement | None"

    @cached_property
    def parts(self) -> list[ast.expr]:
        """Its expressions, without those of the statements that it holds."""
        inner = {node for name in BLOCKS for node in getattr(self.node, name, ())}
        roots = (node for node in ast.iter_child_nodes(self.node) if node not in inner)
        return [part for root in roots for part in _expressions(root)]

    @cached_property
    def formulas(self) -> list[ast.expr]:
        """What it works out, or passes to a call. Of a comparison, the left side comes first."""
        found: list[ast.expr] = []
        match self.node:
            case ast.Expr(value=ast.Call(args=arguments)):
                found = [one for one in arguments if not isinstance(one, ast.Starred)]
            case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.Return(value=value):
                found = [value] if value else []
        return [*(one.left for one in found if isinstance(one, ast.Compare)), *found]

    @cached_property
    def terms(self) -> list[ast.expr]:
        """The parts of those formulas."""
        parts = (part for whole in self.formulas for part in list(_expressions(whole))[1:])
        return [part for part in parts if isinstance(part, ast.Call | ast.BinOp | ast.Subscript)]

    @cached_property
    def lines(self) -> range:
        last = max((part.end_lineno or 0 for part in self.parts), default=self.node.lineno)
        return range(self.node.lineno, last + 1)

    @cached_property
    def loop(self) -> "Statement | None":
        """The nearest that holds it."""
        if not self.parent or isinstance(self.parent.node, ast.For | ast.While):
            return self.parent
        return self.parent.loop

    @cached_property
    def reads(self) -> set[str]:
        return {name for part in self.parts if (name := name_of(part, ast.Load))}

    @cached_property
    def writes(self) -> set[str]:
        return {name for part in self.parts if (name := name_of(part, ast.Store))}


def name_of(node: ast.AST, use: type[ast.expr_context] = ast.expr_context) -> str:
    """An attribute of `self` counts as a variable."""
    match node:
        case ast.Name(id=name, ctx=context) if isinstance(context, use) and name != "self":
            return name
        case ast.Attribute(value=ast.Name(id="self"), ctx=context) if isinstance(context, use):
            return f"self.{node.attr}"
    return ""


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr):
        yield node
    if not isinstance(node, ast.JoinedStr):  # Positions in one are wrong before Python 3.12.
        for child in ast.iter_child_nodes(node):
            yield from _expressions(child)


class Source(Editor):
    def __init__(self, file: str, source: bytes, stub: bytes = b"") -> None:
        super().__init__(source)
        self.file, self.lines = file, source.decode().split("\n")
        self.tree = parse(source.decode())
        self.statements = list(_statements(self.tree.body, "", [], None))
        self._functions: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            self._functions[statement.function].append(statement)
        self.given = {line.strip() for line in stub.decode().split("\n")}

    @cached_property
    def function_names(self) -> set[str]:
        holders = (statement.parent.node for statement in self.statements if statement.parent)
        return {node.name for node in holders if isinstance(node, ast.FunctionDef)}

    def is_given(self, statement: Statement) -> bool:
        return all(self.lines[number - 1].strip() in self.given for number in statement.lines)

    def in_function(self, function: str) -> list[Statement]:
        return self._functions[function]

    def line_at(self, position: int) -> int:
        return self.source.count(b"\n", 0, position) + 1

    def indent(self, node: ast.stmt) -> str:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def tops(self, edits: Iterable[Edit]) -> list[range]:
        """The lines of each top-level statement that is edited."""
        edited = {self.line_at(edit.start) for edit in edits if edit.file == self.file}
        spans = map(lines_of, self.tree.body)
        return list(dict.fromkeys(lines for lines in spans if any(n in lines for n in edited)))

    def part(self, lines: range, edits: Iterable[Edit]) -> tuple[bytes, list[int]]:
        """Those lines with their edits made, and the line that each new one came from."""
        offset, origins = self.starts[lines.start], list(lines)
        text = self.source[offset : self.starts[lines.stop]]
        for edit in sorted(edits, reverse=True):
            if edit.file == self.file and (first := self.line_at(edit.start)) in lines:
                text = text[: edit.start - offset] + edit.text.encode() + text[edit.end - offset :]
                last, added = self.line_at(edit.end), edit.text.count("\n")
                if added != last - first:
                    origins[first - lines.start : last + 1 - lines.start] = [first] * (added + 1)
        return text, origins

    def edited(self, edits: Iterable[Edit]) -> bytes:
        return self.part(range(1, len(self.lines) + 1), edits)[0]


def _statements(
    block: list[ast.stmt], function: str, scope: Scope, parent: Statement | None
) -> Iterator[Statement]:
    for node in block:
        statement = Statement(node, function, scope, block, parent)
        if isinstance(node, DEFINITIONS):
            inner = scope + scope_of(node) if isinstance(node, ast.FunctionDef) else scope
            # A function within a function shares its variables, so it counts as part of it.
            name = function if scope else f"{function}.{node.name}".lstrip(".")
            yield from _statements(node.body, name, inner, statement)
        elif not isinstance(node, ast.Import | ast.ImportFrom) and not is_comment(node):
            yield statement
            for holder in node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()):
                for field in BLOCKS[:3]:
                    yield from _statements(getattr(holder, field, []), function, scope, statement)


def is_comment(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
