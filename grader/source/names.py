"""Which names a piece of code sets, reads and changes, in the scope where it stands."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from grader.source.tree import DEFINITIONS, FUNCTIONS

COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class Names:
    binds: set[str] = field(default_factory=set)  # "*" stands for those of a star import.
    reads: set[str] = field(default_factory=set)  # As it runs, before it has surely set them.
    changes: set[str] = field(default_factory=set)  # As in `x[0] = 1`, `x.y = 1` or `x.sort()`.
    reads_later: set[str] = field(default_factory=set)  # When its functions are called.
    changes_later: set[str] = field(default_factory=set)  # Likewise, in place or by `global`.

    @property
    def uses(self) -> set[str]:
        return self.reads | self.reads_later


def names_of(*nodes: ast.AST) -> Names:
    """Of statements or expressions that run one after the other."""
    walk = _Walk()
    walk.block(nodes)
    return walk.names


def bound_by(statement: ast.stmt) -> set[str]:
    """The same as `names_of(statement).binds`, without going through a function's body."""
    return {statement.name} if isinstance(statement, DEFINITIONS) else names_of(statement).binds


def names_in(tree: ast.AST, use: type[ast.expr_context] = ast.expr_context) -> set[str]:
    """Every variable that is written anywhere in it, whatever its scope."""
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def parameters_in(tree: ast.AST) -> set[str]:
    return {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def mentions(tree: ast.AST) -> set[str]:
    """The variables that it reads, and the attributes that it names."""
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return names_in(tree, ast.Load) | attributes


class _Walk(ast.NodeVisitor):
    """Goes through one scope in the order in which it runs."""

    def __init__(self) -> None:
        self.names = Names()
        self.sure: set[str] = set()  # What is set on every path to here.
        self.declared: set[str] = set()  # By `global` or `nonlocal`.

    def block(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node:
                self.visit(node)

    def branch(self, *nodes: ast.AST | None) -> None:
        """A block that may not run, or not to its end."""
        before = set(self.sure)
        self.block(nodes)
        self.sure = before

    def bind(self, name: str | None) -> None:
        if name:
            self.names.binds.add(name)
            self.sure.add(name)

    def read(self, *names: str) -> None:
        self.names.reads.update(name for name in names if name not in self.sure)

    def change(self, node: ast.expr) -> None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            self.names.changes.add(node.id)

    def visit(self, node: ast.AST) -> None:
        if type(node) is ast.Name:  # Half of all nodes are, and `match` is slow.
            if type(node.ctx) is ast.Store:
                self.bind(node.id)
            else:
                self.read(node.id)
        elif isinstance(node, FUNCTIONS):
            self._function(node)
        elif isinstance(node, ast.expr):
            self._expression(node)
        else:
            self._statement(node)

    def _expression(self, node: ast.expr) -> None:
        if isinstance(node, COMPREHENSIONS):
            loops = [part for one in node.generators for part in (one.iter, one.target, *one.ifs)]
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            targets = names_of(*(one.target for one in node.generators)).binds
            inner = names_of(*loops, *results)
            self._take(inner, targets)
            self.names.binds |= inner.binds - targets  # By `:=`.
        elif isinstance(node, ast.NamedExpr):
            self.branch(node.value, node.target)
        elif isinstance(node, ast.BinOp):  # A long sum is a deep tree, so this does not recurse.
            terms = []
            while isinstance(node, ast.BinOp):
                terms.append(node.right)
                node = node.left
            self.block([node, *reversed(terms)])
        else:
            if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                self.change(node)
            self.block(ast.iter_child_nodes(node))

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign():
                self.block([node.value, *node.targets])
            case ast.AugAssign():
                self.read(*names_in(node.target))
                self.block([node.value, node.target])
            case ast.AnnAssign():
                self.block([node.annotation, node.value, node.target if node.value else None])
            case (
                ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
                | ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[owner, *_]))
            ):
                self.change(owner)
                self.visit(node.value)
            case ast.ClassDef():
                self.block([*node.decorator_list, *node.bases, *node.keywords])
                self._take(names_of(*node.body), set())
                self.bind(node.name)
            case ast.For() | ast.AsyncFor():
                self.visit(node.iter)
                self.branch(node.target, *node.body)
                self.branch(*node.orelse)
            case ast.If() | ast.While():
                while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):  # An `elif`.
                    self.branch(node.test, *node.body)
                    node = node.orelse[0]
                self.visit(node.test)
                self.branch(*node.body)
                self.branch(*node.orelse)
            case ast.Try():
                self.branch(*node.body, *node.orelse)
                self.block([*node.handlers, *node.finalbody])
            case ast.ExceptHandler():
                self.branch(node.type, ast.alias(node.name) if node.name else None, *node.body)
            case ast.match_case():
                self.branch(*ast.iter_child_nodes(node))
            case ast.MatchAs() | ast.MatchStar() | ast.MatchMapping():
                self.block(ast.iter_child_nodes(node))
                self.bind(node.rest if isinstance(node, ast.MatchMapping) else node.name)
            case ast.alias():
                self.bind(node.asname or node.name.partition(".")[0])
            case ast.Global() | ast.Nonlocal():
                self.declared.update(node.names)
            case _:
                self.block(ast.iter_child_nodes(node))

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self.block(
            [*getattr(node, "decorator_list", ()), node.args, getattr(node, "returns", None)]
        )
        body = _Walk()
        body.block(node.body if isinstance(node.body, list) else [node.body])
        inner = body.names
        local = (parameters_in(node.args) | inner.binds) - body.declared
        self.names.reads_later |= inner.uses - local
        self.names.changes_later |= (inner.binds | inner.changes | inner.changes_later) - local
        self.bind(getattr(node, "name", None))

    def _take(self, inner: Names, local: set[str]) -> None:
        """Adds what an inner scope that runs at once does to this one."""
        self.read(*inner.reads)
        self.names.changes |= inner.changes - local
        self.names.reads_later |= inner.reads_later - local
        self.names.changes_later |= inner.changes_later - local
