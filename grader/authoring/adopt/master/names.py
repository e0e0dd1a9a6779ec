"""Where each name that a test cell uses gets its value, in a master that is run from the top.

What the author gave is done again in the check, so a student cannot change it. Only what an answer
makes is taken from the student.
"""

import ast
import copy
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from grader.authoring.adopt.master.notebook import Writer
from grader.source.names import parameters_in
from grader.source.tree import DEFINITIONS

SCOPES = DEFINITIONS | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
ONLY_SHOWS = re.compile(
    r"head|tail|describe|info|show|plot|hist|scatter|barh?|boxplot|sample|mean|sum|min|max|"
    r"value_counts|unique|keys|items|assert.*"
)
CHANGES_ANYWHERE = {"pop", "popleft", "fit", "fit_transform", "send"} | {
    name for name in dir(np.random.Generator) + dir(np.random.RandomState) if name[0] != "_"
}
VARIES = re.compile(
    r"\brandom\.|\.default_rng\(|\b(rand[n_]?|randint|randperm|shuffle|sample|rvs|now|time|"
    r"train_test_split|make_(blobs|moons|circles|classification|regression))\("
)
HAS_OWN_SEED = re.compile(r"random_state=|\b(default_rng|RandomState|Random)\([^)]")
SEEDS = re.compile(r"\b(manual_)?seed\([^)]")
DRAWS = "the state of the random numbers"  # Tracked like a name.


@dataclass(eq=False)
class Step:
    """A top-level statement of the master, or one name of an import."""

    text: str
    writer: Writer
    cell: int
    sets: set[str]  # By assignment, or in place.
    reads: set[str] = field(default_factory=set)  # Before it has set them.
    kind: Literal["import", "function", "class", "other"] = "other"
    changes_arguments: bool = False  # Of a function.


@dataclass(frozen=True)
class Taken:
    """A name that comes from the student, and the step that last sets it."""

    name: str
    step: Step


Needs = set[Step | Taken]


def step_of(node: ast.stmt, text: str, writer: Writer, cell: int, earlier: list[Step]) -> Step:
    reads: set[str] = set()
    sets: set[str] = set()
    for name, is_set in _uses(node):
        if is_set or name not in sets:
            (sets if is_set else reads).add(name)
    step = Step(text, writer, cell, sets, reads)
    if isinstance(node, DEFINITIONS):
        step.kind = "class" if isinstance(node, ast.ClassDef) else "function"
        parameters = parameters_in(node) - {"self"}
        step.changes_arguments = not parameters.isdisjoint(_changed(node, set()))
    else:
        modules = {name for one in earlier if one.kind == "import" for name in one.sets}
        changing = {name for one in earlier if one.changes_arguments for name in one.sets}
        sets |= set(_changed(node, changing)) & reads - modules
    code = ast.unparse(node)
    drawing = {n for one in earlier if one.kind != "other" and DRAWS in one.reads for n in one.sets}
    if step.kind == "other" and SEEDS.search(code):
        sets.add(DRAWS)
    elif reads & drawing or (VARIES.search(code) and not HAS_OWN_SEED.search(code)):
        reads |= set() if SEEDS.search(code) else {DRAWS}
        sets |= {DRAWS} if step.kind == "other" else set()
    return step


def without_assertions(statement: ast.stmt) -> ast.stmt:
    """An earlier test's statement is repeated for its effects, and must not fail a second time."""

    class Quieter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(node, ast.Assert) and any(_changed(node, set())):
                return ast.Expr(node.test)
            if isinstance(node, ast.Assert | ast.Expr) and not any(_changed(node, set())):
                return ast.Pass() if re.match(r"[\w.]*assert", ast.unparse(node)) else node
            return node if isinstance(node, DEFINITIONS) else self.generic_visit(node)

    return ast.parse(ast.unparse(Quieter().visit(copy.deepcopy(statement)))).body[0]


def set_by_calls(node: ast.stmt) -> set[str]:
    """The top-level names that the functions of a definition assign to, or change in place."""
    if not isinstance(node, DEFINITIONS):
        return set()
    declared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
    return declared | set(_changed(node, set())) & set(_outer_names(node))


class Names:
    """For a test that comes after `steps`. With `repeat` off, given values are the student's."""

    def __init__(self, steps: list[Step], repeat: bool) -> None:
        self.steps, self.repeat = steps, repeat
        self.setters: dict[str, list[int]] = {}
        for position, step in enumerate(steps):
            for name in step.sets:
                before = self.setters.setdefault(name, [])
                # A test that takes a function away puts it back.
                last = steps[before[-1]] if before else step
                if step.writer != "test" or last.writer == "test" or last.kind != "function":
                    before.append(position)
        self.known: dict[tuple[str, int], Needs | None] = {}

    def needs(self, name: str, before: int | None = None) -> Needs | None:
        """What gives the name the value that it has at a position. None if it is lost by now."""
        end = len(self.steps) if before is None else before
        position = max((at for at in self.setters.get(name, ()) if at < end), default=None)
        if position is None:
            return None if name == DRAWS else set()
        if (name, position) not in self.known:
            self.known[name, position] = set()  # A function may call itself.
            self.known[name, position] = self._repeated(position) or self._taken(name, position)
        return self.known[name, position]

    def _repeated(self, position: int) -> Needs | None:
        step = self.steps[position]
        is_code = step.kind in ("import", "function")
        # An instance of a check's own class could not be passed to the student's code.
        if step.writer == "answer" or (step.writer == "given" and step.kind == "class"):
            return {step} if step.kind == "import" else None
        if step.writer == "scaffold" and (step.kind == "class" or not self.repeat):
            return None
        if step.writer == "given" and not is_code and not self.repeat:
            return None
        found: Needs = {step}
        for name in sorted(step.reads):
            needs = self.needs(name, None if is_code else position)
            if name == DRAWS:
                is_seeded = needs and any(
                    isinstance(one, Step) and one.cell == step.cell and DRAWS in one.sets
                    for one in needs
                )
                needs = needs if is_seeded and not is_code else None
                if needs is None and (is_code or step.writer == "test"):
                    continue
            if needs is None:
                return None
            found |= needs
        return found

    def _taken(self, name: str, position: int) -> Needs | None:
        """The student's module has only the last value that their notebook gave it."""
        later = (self.steps[at] for at in self.setters[name] if at > position)
        step = self.steps[position]
        if name == DRAWS or step.writer == "test" or any(one.writer != "test" for one in later):
            return None
        return {Taken(name, step)}


def _uses(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Each use of a top-level name, in the order of running, and whether it sets the name."""
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, SCOPES):
        own = [node.name] if isinstance(node, DEFINITIONS) else []
        yield from ((name, False) for name in _outer_names(node) if name not in own)
        yield from ((name, True) for name in own)
        return
    if isinstance(node, ast.Name):
        yield node.id, isinstance(node.ctx, ast.Store)
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0], True
    elif isinstance(node, ast.ExceptHandler) and node.name:
        yield node.name, True
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield node.target.id, False
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For):
        first = node.iter if isinstance(node, ast.For) else node.value
        parts.sort(key=lambda part: part is not first)
    for part in parts:
        yield from _uses(part)


def _outer_names(node: ast.AST) -> Iterator[str]:
    tables = [symtable.symtable(ast.unparse(node), "cell", "exec")]
    for table in tables:
        tables += table.get_children()
        symbols = table.get_symbols()
        yield from (one.get_name() for one in symbols if one.is_global() and one.is_referenced())


def _changed(statement: ast.stmt, changing: set[str]) -> Iterator[str]:
    """The names whose objects it may change in place. `changing` functions change theirs."""
    for node in ast.walk(statement):
        targets: list[ast.expr] = []
        match node:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                targets = [node]
            case ast.Call(func=ast.Name(id="next") | ast.Attribute(attr="shuffle"), args=args):
                targets = [*args[:1], getattr(node.func, "value", node)]
            case ast.Call(func=ast.Attribute(attr=attr)) if attr in CHANGES_ANYWHERE:
                targets = [node.func]
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                is_shown = any(
                    map(ONLY_SHOWS.fullmatch, re.findall(r"\.(\w+)", ast.unparse(method)))
                )
                targets = [] if is_shown else [method]
            case ast.Expr(value=ast.Call(func=ast.Name(id=name), args=args)) if name in changing:
                targets = args
        for target in targets:
            while isinstance(target, ast.Attribute | ast.Subscript):
                target = target.value
            if isinstance(target, ast.Name):
                yield target.id
