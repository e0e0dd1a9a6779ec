"""Rewrites the reference so that it goes through `child.free_choices` wherever it may choose."""

import ast
import re
from typing import Any

from grader.authoring.adopt.solved.child.free_choices import HOOK
from grader.authoring.adopt.solved.targets import DRAWING
from grader.source.names import names_in
from grader.source.parsing import parse
from grader.source.tree import callee_of

# Functions that look at their caller, or that draw random numbers and so must not be repeated.
UNTOUCHED = re.compile(rf"super|eval|exec|locals|globals|vars|dir|{DRAWING.pattern}")
BEST = re.compile(r"[\w.]*\ba?(max|min)\(")
# As in `[k for k in d if d[k] == max(...)]`, `np.where(x == x.max())` and `k[x == x.max()]`.
ALL_THE_BEST = re.compile(rf"(?:[\w.]*\[|.*(?:where|nonzero)\()[^\n]* == {BEST.pattern}")


def with_free_choices(text: str) -> str:
    return ast.unparse(_Rewriter().visit(parse(text)))


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.values: dict[str, str] = {}  # What each variable was last given, in this function.

    def generic_visit(self, node: Any) -> Any:
        if any("jit" in ast.unparse(one) for one in getattr(node, "decorator_list", ())):
            return node  # A compiler would not know the hook.
        hook, field = self._hook_for(node)
        text = self._written_out(node.value) if isinstance(node, ast.Assign) else ""
        super().generic_visit(node)
        if hook == "beats":
            test = node.test
            is_strict = ast.Constant(isinstance(test.ops[0], ast.Lt | ast.Gt))
            node.test = _through(hook, test, test.left, test.comparators[0], is_strict)
        elif hook:
            setattr(node, field, _through(hook, getattr(node, field)))
        match node:
            case ast.FunctionDef():
                self.values.clear()
            case ast.Assign([ast.Name(name)]):
                self.values[name] = text if BEST.match(text) or ALL_THE_BEST.match(text) else name
        return node

    def _hook_for(self, node: ast.AST) -> tuple[str, str]:
        """A method of `Choices`, and the field of the node that goes through it."""
        match node:
            case ast.For() | ast.comprehension():
                return "members", "iter"
            case ast.If() if _keeps_the_best(node):
                return "beats", "test"
            case ast.Subscript(items, ast.Constant(0) | ast.UnaryOp(), ast.Load()):
                if ALL_THE_BEST.match(self._written_out(items)):
                    return "equals", "value"
            case ast.Call(ast.Attribute(attr="index"), [item]) if BEST.match(
                self._written_out(item)
            ):
                return "index_of_best", "func"
            case ast.Call() if not UNTOUCHED.fullmatch(callee_of(node)):
                return "call", "func"
        return "", ""

    def _written_out(self, node: ast.expr) -> str:
        return re.sub(r"(?<![\w.])\w+", lambda m: self.values.get(m[0], m[0]), ast.unparse(node))


def _through(method: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(HOOK, ast.Load()), method), list(args), [])


def _keeps_the_best(branch: ast.If) -> bool:
    """As in `if count > most: best, most = label, count`."""
    match branch.test:
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]) as test:
            sides = {ast.unparse(side) for side in (test.left, *test.comparators)}
            lines = [line for line in branch.body if isinstance(line, ast.Assign)]
            stored = {name for line in lines for name in names_in(line, ast.Store)}
            return len(stored) > 1 and bool(stored & sides)
    return False
