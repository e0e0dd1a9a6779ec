"""A solution that makes each of its arbitrary choices the other way.

Where its result differs, the reference's is only one of several right ones.
"""

import ast
from collections import Counter
from typing import Any

import numpy as np

# Python's and NumPy's functions that give the first of several equal items.
CHOOSERS = {"max", "min", "sorted", "sort", "index", "most_common"}
CHOOSERS |= {"argmax", "argmin", "argsort", "argpartition"}
FLIPPED = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
LARGEST_STOP = 0.01  # A number up to this may be the tolerance that ends a loop.


def contrary_of(text: str, blocks: set[int], package: str) -> tuple[str, set[int]]:
    """The changed code, and the lines of `text` that differ. This file lies in `package`."""
    tree, lines = ast.parse(text), set()
    helper = ast.parse(f"__import__('{package}.contrary').contrary.other_way", mode="eval").body
    counting = {loop.test for loop in ast.walk(tree) if isinstance(loop, ast.While)}
    for node in [one for one in ast.walk(tree) if getattr(one, "lineno", 0) in blocks]:
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in CHOOSERS:
                node.func = ast.Call(helper, [node.func], [])
            case ast.Compare(comparators=[ast.Constant(float(small)) as tolerance]):
                if not 0 < small <= LARGEST_STOP:
                    continue
                tolerance.value = 10 * small
            case ast.Compare(left, [test], [right]) if type(test) in FLIPPED:
                if node in counting or _is_bound(left) or _is_bound(right):
                    continue
                node.ops = [FLIPPED[type(test)]()]
            case ast.For(iter=ast.Subscript(slice=ast.Name())):  # Such as a node's neighbours.
                node.iter = ast.parse(f"list({ast.unparse(node.iter)})[::-1]", mode="eval").body
            case _:
                continue
        lines.add(node.lineno)
    return ast.unparse(tree), lines


def _is_bound(node: ast.expr) -> bool:
    """To be equal to a fixed number or to a length is no tie."""
    match node:
        case ast.Constant() | ast.Call(ast.Name("len")):
            return True
        case ast.BinOp(left) | ast.UnaryOp(operand=left):
            return _is_bound(left)
    return False


def other_way(function: Any) -> Any:
    """Like `function`, but it gives the last of several equal items."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)

    def choose(*args: Any, **kwargs: Any) -> Any:
        if name.startswith("arg") and isinstance(owner, np.ndarray):
            return getattr(_tilted(owner, name), name)(*args, **kwargs)
        if name.startswith("arg") and args and isinstance(args[0], np.ndarray | list):
            return function(_tilted(np.asarray(args[0]), name), *args[1:], **kwargs)
        if isinstance(owner, Counter):
            return Counter(dict(reversed(owner.items()))).most_common(*args, **kwargs)
        if isinstance(owner, list) and name == "index":
            return len(owner) - 1 - owner[::-1].index(*args)
        if isinstance(owner, list):
            owner.reverse()
        elif "key" in kwargs and len(args) == 1:
            args = (list(args[0])[::-1],)
        return function(*args, **kwargs)

    return choose


def _tilted(array: Any, name: str) -> Any:
    """Each entry is favoured over those before it, by a little more than rounding."""
    size = np.abs(array[np.isfinite(array)].astype(float)).max(initial=0) or 1
    slope = 1e-9 * size * np.linspace(0, 1, array.size).reshape(array.shape)
    return array + slope if name == "argmax" else array - slope
