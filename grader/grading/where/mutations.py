"""Small changes to code. The audit makes mistakes with them, and the search mends mistakes."""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches

from grader.grading.where import kinds
from grader.source.tree import Text

OPERATORS = {
    **{"+": "-", "-": "+", "*": "/", "/": "*", "**": "*", "@": "*", "//": "/", "%": "//"},
    **{"+=": "-= =", "-=": "+= =", "*=": "/= =", "/=": "*= =", "&": "|", "|": "&"},
    **{"<": "> <=", ">": "< >=", "<=": ">= <", ">=": "<= >", "==": "!=", "!=": "=="},
    **{"and": "or", "or": "and"},
}
PAIRS = "min:max argmin:argmax minimum:maximum mean:sum std:var exp:log zeros:ones any:all sin:cos"
SWAPS = {a: b for pair in PAIRS.split() for a, b in (pair.split(":"), pair.split(":")[::-1])}
DROPPABLE = re.compile("exp|log|log1p|abs|sqrt|square|inv|pinv|diag|transpose|copy|sorted|sort")
KINDS_OF_NODES: dict[type, str] = {ast.Constant: kinds.CONSTANT, ast.Attribute: kinds.TRANSPOSE}
KINDS_OF_NODES |= {ast.BinOp: kinds.TERM, ast.Call: kinds.FUNCTION, ast.Name: kinds.VARIABLE}
NEAREST_NAMES = 2  # Of those in scope, to put in the place of each name.

# Where the old text starts and ends, in bytes; the new text; and the kind of slip.
Change = tuple[int, int, str, str]
Scope = list[tuple[str, int]]  # Each binding of a local name, and the line at which it is done.


def scope_of(function: ast.FunctionDef) -> Scope:
    return [(a.arg, 0) for a in ast.walk(function.args) if isinstance(a, ast.arg)] + [
        (name.id, name.lineno)
        for name in ast.walk(function)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
    ]


def walk(parent: ast.AST, scope: Scope) -> Iterator[tuple[ast.expr | ast.stmt, Scope]]:
    if isinstance(parent, ast.FunctionDef):
        scope = scope + scope_of(parent)
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.expr | ast.stmt):
            yield node, scope
        if not isinstance(node, ast.JoinedStr):  # Positions in one are wrong before Python 3.12.
            yield from walk(node, scope)


class Editor(Text):
    def edits(self, node: ast.expr | ast.stmt, scope: Scope) -> Iterator[Change]:
        start, end = self.span(node)
        for text in self.stand_ins(node, scope):
            yield start, end, text, _kind_of_stand_in(node)
        match node:
            case (
                ast.BinOp(left=left, right=right)
                | ast.AugAssign(target=left, value=right)
                | ast.Compare(left=left, comparators=[right, *_])
                | ast.BoolOp(values=[left, right, *_])
            ):
                gap = self.span(left)[1], self.span(right)[0]
                between = re.sub("#.*", "", self.between(left, right))
                operator = between.strip("() \n\\")
                negated = {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}
                for other in OPERATORS.get(operator, "").split() or [negated.get(operator, "")]:
                    kind = _kind_of_operator(node, operator, other)
                    yield *gap, between.replace(operator, other or operator), kind
            case ast.Return(value=ast.expr() as value) if not isinstance(value, ast.Tuple):
                yield *self.span(value), f"-{self.operand(value)}", kinds.SIGN
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in SWAPS:
                    stop = self.span(node.func)[1]
                    yield stop - len(name), stop, SWAPS[name], kinds.FUNCTION
                for first, last in map(self.span, node.keywords):
                    comma = re.match(rb"\s*,\s*", self.source[last:])
                    kept = len(self.source[:first].rstrip(b", \n"))
                    yield (
                        *((first, last + comma.end()) if comma else (kept, last)),
                        "",
                        kinds.ARGUMENT,
                    )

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


def _kind_of_stand_in(node: ast.expr | ast.stmt) -> str:
    if isinstance(node, ast.UnaryOp):
        return kinds.CONDITION if isinstance(node.op, ast.Not) else kinds.SIGN
    return KINDS_OF_NODES.get(type(node), kinds.EXTRA)


def _kind_of_operator(node: ast.AST, old: str, new: str) -> str:
    if isinstance(node, ast.Compare | ast.BoolOp):
        return kinds.COMPARISON if isinstance(node, ast.Compare) else kinds.CONDITION
    return kinds.SIGN if {old[:1], new[:1]} == {"+", "-"} else kinds.OPERATOR
