"""The marked functions and classes, and what the course's text shows of each."""

import ast
import re
from dataclasses import dataclass, field

from grader.adopt.source import Code, Source
from grader.authoring.modules import unused_name
from grader.source.names import mentions, names_in, names_of
from grader.source.tree import callee_of, lines_of

Definition = ast.FunctionDef | ast.ClassDef
Place = tuple[str, int]


@dataclass
class Target:
    code: Code
    node: Definition
    calls: list[str] = field(default_factory=list)  # The other problems that it reaches.

    @property
    def lines(self) -> set[Place]:
        """Those of its solution."""
        return {(self.code.name, n) for n in self.code.blocks.intersection(lines_of(self.node))}

    @property
    def functions(self) -> dict[str, ast.FunctionDef]:
        """Its methods by name, or itself under no name."""
        if isinstance(self.node, ast.FunctionDef):
            return {"": self.node}
        return {n.name: n for n in self.node.body if isinstance(n, ast.FunctionDef)}

    def result_names(self, method: str, count: int) -> list[str]:
        """As its last `return` of that many values has them."""
        names = [""] * count
        for node in ast.walk(self.functions.get(method, ast.Pass())):
            if isinstance(node, ast.Return) and node.value:
                parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
                if len(parts) == count > 1:
                    names = [part.id if isinstance(part, ast.Name) else "" for part in parts]
        if count == 1:
            names = ["result"]
        elif len(set(names)) < count:
            names = [""] * count
        names = [name or f"result{n}" for n, name in enumerate(names, 1)]
        return [f"{method}.{name}" if method else name for name in names]

    def stopping(self, method: str) -> dict[str, object]:
        """The parameters that a loop's test for its end reads, each with any constant default."""
        function, tests = self.functions.get(method), []
        if not function:
            return {}
        for loop in (node for node in ast.walk(function) if isinstance(node, ast.While | ast.For)):
            tests += [loop.test] if isinstance(loop, ast.While) else []
            for branch in (node for node in ast.walk(loop) if isinstance(node, ast.If)):
                tests += (
                    [branch.test] if isinstance(branch.body[-1], ast.Break | ast.Return) else []
                )
        names = [one.arg for one in function.args.args]
        defaults = dict(zip(names[::-1], function.args.defaults[::-1], strict=False))
        read = names_of(*tests).reads
        return {name: getattr(defaults.get(name), "value", None) for name in names if name in read}

    def given_keys(self) -> set[object]:
        """The keys under which its given lines store something."""
        stores = (n for n in self.code.given_nodes(self.node) if isinstance(n, ast.Subscript))
        keys = (node.slice for node in stores if isinstance(node.ctx, ast.Store))
        return {key.value for key in keys if isinstance(key, ast.Constant)}


def find_targets(source: Source) -> dict[str, Target]:
    """By problem id."""
    said = {name for code in source.drivers for name in _given_names(code)}
    found: dict[str, Target] = {}
    for code in sorted(source.solved, key=lambda one: one.is_notebook):
        for node in code.definitions:
            # One that lies wholly in a block, and that no given line uses, is the solver's own.
            if node.lineno not in code.blocks or node.name in said:
                found[problem_id(node.name, code, list(found))] = Target(code, node)
    for one in found.values():
        reached = _reached(one, source)
        one.calls = [n for n, other in found.items() if other is not one and other.node in reached]
    return found


def problem_id(name: str, code: Code, taken: list[str]) -> str:
    """Where two files use one name, the second has its file's in front."""
    name = re.sub(r"[^A-Za-z0-9_]", "", name).lstrip("_") or "problem"
    if unused_name(name, taken) != name:
        name = f"{re.sub('[^A-Za-z0-9_]', '', code.path.stem).strip('_') or 'file'}_{name}"
    return unused_name(name, taken)


def marked_variables(code: Code, source: Source) -> list[list[str]]:
    """For each block outside a function: the variables that students are asked to set.

    One that no given line names is the solver's own, and one that a marked function uses is part
    of that function's work. A variable that several blocks set belongs to the first.
    """
    given = {node.id for node in code.given_nodes() if isinstance(node, ast.Name)}
    asked = given - names_of(*(node for one in source.solved for node in one.definitions)).uses
    blocks: dict[int, set[str]] = {}
    for node in code.tree.body:
        if node.lineno in code.blocks and isinstance(node, ast.Assign | ast.AnnAssign):
            marker = max(set(range(node.lineno)) - code.blocks)
            names = asked & names_of(node).binds
            blocks.setdefault(marker, set()).update(names)
            asked -= names
    return [sorted(names) for names in blocks.values() if names]


def looked_at(source: Source) -> set[tuple[str, int]]:
    """The results that a script does more with than pack, or hand to the course's own functions.

    Each is given by its function's name and its index.
    """
    own = {n.name for code in source.code for n in code.tree.body if isinstance(n, Definition)}
    found = set()
    for driver in source.drivers:
        inside = {node for top in driver.definitions for node in ast.walk(top)}
        nodes = [node for node in driver.given_nodes() if node not in inside]
        handed: list[ast.AST] = []
        for node in nodes:
            if isinstance(node, ast.Call) and callee_of(node) in own:
                handed += [*node.args, *(keyword.value for keyword in node.keywords)]
            elif isinstance(node, ast.Tuple | ast.List):
                handed += node.elts
        names = (node for node in set(nodes).difference(handed) if isinstance(node, ast.Name))
        used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        for node in nodes:
            match node:
                case ast.Assign([ast.Tuple(parts)], ast.Call() as call):
                    indices = (n for n, part in enumerate(parts) if names_in(part) & used - {"_"})
                    found |= {(callee_of(call), index) for index in indices}
    return found


def _given_names(code: Code) -> set[str]:
    nodes = (node for node in code.given_nodes() if isinstance(node, ast.Name | ast.Attribute))
    return {name for node in nodes for name in mentions(node)}


def _reached(start: Target, source: Source) -> list[Definition]:
    """The definitions that it mentions, and those that they do."""
    visible = source.with_imports([start.code])[::-1]  # Its own file's come last, and so win.
    known = {n.name: n for code in visible for n in code.tree.body if isinstance(n, Definition)}
    reached = [start.node]
    for node in reached:  # The list grows as it is read.
        reached += [known.pop(word) for word in sorted(mentions(node) & known.keys())]
    return reached
