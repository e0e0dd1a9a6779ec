"""Rewrites the reference so that it goes through `child.free_choices` wherever it may choose."""

import ast
import re
from typing import Any

from grader.authoring.adopt.solved.child.free_choices import HOOK
from grader.authoring.adopt.solved.targets import DRAWING
from grader.model.python_code import callee_of, names_in
from grader.model.source import parse

SEE_THEIR_CALLER = ("super", "eval", "exec", "locals", "globals", "vars", "dir")


def with_free_choices(text: str) -> str:
    return ast.unparse(_Rewriter().visit(parse(text)))


class _Rewriter(ast.NodeTransformer):
    def generic_visit(self, node: Any) -> Any:
        if any("jit" in ast.unparse(one) for one in getattr(node, "decorator_list", ())):
            return node  # A compiler would not know the hook.
        if isinstance(node, ast.Call):
            hook = _hook_for(node)
            super().generic_visit(node)
            node.func = _through(hook, node.func) if hook else node.func
            return node
        keeps_the_best = isinstance(node, ast.If) and _keeps_the_best(node)
        super().generic_visit(node)
        if isinstance(node, ast.For | ast.comprehension):
            node.iter = _through("members", node.iter)
        elif keeps_the_best:
            test = node.test
            is_strict = ast.Constant(isinstance(test.ops[0], ast.Lt | ast.Gt))
            node.test = _through("beats", test, test.left, test.comparators[0], is_strict)
        return node


def _hook_for(call: ast.Call) -> str:
    """A call that draws random numbers has none, since it must not be repeated."""
    name = callee_of(call)
    if name == "index" and re.search(r"\.index\((\w+\.)?(max|min)\(", ast.unparse(call)):
        return "index_of_best"
    return "" if name in SEE_THEIR_CALLER or DRAWING.fullmatch(name) else "call"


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
