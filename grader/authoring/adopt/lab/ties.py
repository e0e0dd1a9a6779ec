"""Runs the reference with its ties broken in other ways, as a right solution may break them."""

import ast
import builtins
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .cases import Case, Run
from .data import is_array, numbers_of

BY_PLACE = {"argmax", "argmin", "argsort", "argpartition"}
BY_KEY = {"max", "min", "sorted", "sort", "nlargest", "nsmallest"}
OTHERS = {"most_common", "mode", "idxmax", "idxmin", "index", "list", "tuple", "enumerate", "join"}
ORDERS: list[Callable[[int], Any]] = [
    np.arange,
    lambda count: np.arange(count)[::-1],
    lambda count: random.Random(count).sample(range(count), count),
]


def states_a_rule(stub: str) -> bool:
    about = re.findall(r"(?i)[^.]*\b(?:ties?|tied|stable)\b[^.]*", stub)
    return bool(about) and not re.search(r"(?i)arbitrar|\bany\b|either|random|\bno\b", str(about))


def with_other_ties(case: Case) -> list[Run]:
    runs = []
    try:
        for TIES.order in ORDERS:
            runs.append(Run(case).go())
    finally:
        TIES.order = None
    return runs


def with_open_ties(text: str) -> str:
    """The same program, but it asks `TIES` wherever it may have to choose among equals."""
    return ast.unparse(_Opener().visit(ast.parse(text)))


class _Opener(ast.NodeTransformer):
    def generic_visit(self, node: Any) -> Any:
        if any("jit" in ast.unparse(one) for one in getattr(node, "decorator_list", ())):
            return node  # A compiler would not know `TIES`.
        super().generic_visit(node)
        if isinstance(node, ast.For | ast.comprehension):
            node.iter = _asking("members", node.iter)
        elif isinstance(node, ast.If) and _keeps_the_best(test := node.test, node.body):
            assert isinstance(test, ast.Compare)
            is_strict = ast.Constant(isinstance(test.ops[0], ast.Lt | ast.Gt))
            node.test = _asking("beats", test, test.left, test.comparators[0], is_strict)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            is_of_best = re.search(r"\.index\((\w+\.)?(max|min)\(", ast.unparse(node))
            if name in BY_PLACE | BY_KEY | OTHERS and (name != "index" or is_of_best):
                node.func = _asking("choosing", node.func, ast.Constant(name))
        return node


def _asking(method: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name("__ties__", ast.Load()), method), list(args), [])


def _keeps_the_best(test: ast.expr, body: list[ast.stmt]) -> bool:
    """As in `if count > most: best, most = label, count`."""
    found = re.fullmatch(r"(.+) [<>]=? (.+)", ast.unparse(test))
    if not found or not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return False
    nodes = (node for line in body if isinstance(line, ast.Assign) for node in ast.walk(line))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return len(stored) > 1 and not stored.isdisjoint(found.groups())


class Ties:
    order: Callable[[int], Any] | None = None  # None leaves the reference as it is.

    def reordered(self, items: Iterable[Any]) -> list[Any]:
        items = list(items)
        return [items[n] for n in self.order(len(items))] if self.order else items

    def members(self, items: Any) -> Any:
        """A set has no order of its own."""
        return self.reordered(items) if self.order and isinstance(items, set | frozenset) else items

    def beats(self, outcome: Any, one: Any, other: Any, is_strict: bool) -> Any:
        return is_strict if self.order and one == other else outcome

    def choosing(self, function: Any, name: str) -> Any:
        owner = getattr(function, "__self__", None)

        def otherwise(*args: Any, **kwargs: Any) -> Any:
            if name in BY_PLACE and is_array(owner):
                return getattr(self.parted(owner), name)(*args, **kwargs)
            if name in BY_PLACE and args and (is_array(args[0]) or type(args[0]) is list):
                return function(self.parted(args[0]), *args[1:], **kwargs)
            if name == "most_common" and isinstance(owner, Counter):
                return Counter(dict(self.reordered(owner.items()))).most_common(*args, **kwargs)
            if name.startswith("idx") and owner is not None and owner.ndim == 1:
                return getattr(owner.iloc[self.reordered(range(len(owner)))], name)(*args, **kwargs)
            if name == "index" and isinstance(owner, list | tuple):
                return next(n for n in self.reordered(range(len(owner))) if owner[n] == args[0])
            if name == "sort" and isinstance(owner, list):
                owner[:] = self.reordered(owner)
            elif "key" in kwargs or getattr(function, "__module__", "") == "statistics":
                is_spread = len(args) > 1 and name in ("max", "min")
                items = self.reordered(args if is_spread else args[-1])
                args = (items,) if is_spread else (*args[:-1], items)
            return function(*map(self.members, args), **kwargs)

        return otherwise if self.order else function

    def parted(self, value: Any) -> Any:
        """Numbers in the same order, no two of them equal."""
        numbers = numbers_of(value)
        ranks = np.unique(numbers, return_inverse=True)[1].ravel()
        apart = ranks * numbers.size + np.array(self.reordered(range(numbers.size)), int)
        apart = apart.reshape(numbers.shape)
        return value.new_empty(0).long().new_tensor(apart) if hasattr(value, "new_empty") else apart


TIES = Ties()
setattr(builtins, "__ties__", TIES)  # noqa: B010
