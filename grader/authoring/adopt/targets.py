"""What the text of each marked function or class says: its results' names, and what it calls."""

import ast
import re
from dataclasses import dataclass, field

from grader.authoring.adopt.lab.cases import Target
from grader.authoring.adopt.source import Code, Source
from grader.authoring.stubs import stub_of

DRAWING = re.compile(
    r"rand\w*|choices?|shuffle|permutation|normal_?|uniform_?|bernoulli_?|binomial|multinomial"
    r"|sample|gauss|standard_normal|integers|dropout|rvs"
)
Definition = ast.FunctionDef | ast.ClassDef


@dataclass
class Marked:
    target: Target
    code: Code
    node: Definition
    calls: list[str] = field(default_factory=list)  # The other problems that it reaches.

    @property
    def first_line(self) -> int:
        return min(part.lineno for part in (self.node, *self.node.decorator_list))


def find_marked(source: Source) -> dict[str, Marked]:
    """By problem id, with each after those that it calls."""
    said = {word for one in source.drivers for word in _names_outside_blocks(one)}
    found: dict[str, Marked] = {}
    for code in sorted(source.solved, key=lambda one: one.is_notebook):
        for node in code.definitions:
            if node.lineno in code.blocks and node.name not in said:
                continue  # A helper of this solution's, which students need not have.
            name = re.sub(r"[^A-Za-z0-9_]", "", node.name).lstrip("_") or "problem"
            while name.lower() in map(str.lower, found):
                name = f"{re.sub('[^A-Za-z0-9]', '', code.path.stem)}_{name}"
            found[name] = Marked(_target(name, code, node, source), code, node)
    for one in found.values():
        reached = _reached(one, source)
        one.calls = [n for n, other in found.items() if other is not one and other.node in reached]
        in_block = {
            part.lineno in code.blocks
            for node, code in reached.items()
            for part in ast.walk(node)
            if isinstance(part, ast.Call) and DRAWING.fullmatch(callee_of(part))
        }
        one.target.given_draws = in_block == {False}
    return found


def _target(name: str, code: Code, node: Definition, source: Source) -> Target:
    first = min(part.lineno for part in (node, *node.decorator_list))
    lines = code.text.split("\n")
    last = node.end_lineno or first
    while last in code.blocks and node.lineno not in code.blocks:  # To its closing marker.
        last += 1
    text = "\n".join(lines[first - 1 : last]) + "\n"
    stub = "" if node.lineno in code.blocks else stub_of(text, code.path)
    is_class = isinstance(node, ast.ClassDef)
    functions = [n for n in (node.body if is_class else [node]) if isinstance(n, ast.FunctionDef)]
    returns = {one.name * is_class: _returned_names(one) for one in functions}
    uses = (
        [_use_of_last_result(d, node.name, source) for d in source.drivers] if not is_class else []
    )
    return Target(name, code.module, node.name, text, stub, returns, "looked at" in uses, any(uses))


def _returned_names(function: ast.FunctionDef) -> list[list[str]]:
    values = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    parts = (value.elts if isinstance(value, ast.Tuple) else [value] for value in values if value)
    return [[part.id if isinstance(part, ast.Name) else "" for part in one] for one in parts]


def _use_of_last_result(driver: Code, function: str, source: Source) -> str:
    """ "looked at", "handed on" if it only goes to marked functions, or "" if it gets no name."""
    nodes, marked = (
        list(ast.walk(driver.tree)),
        {n.name for c in source.solved for n in c.definitions},
    )
    inside = {id(part) for definition in driver.definitions for part in ast.walk(definition)}
    names = set()
    for node in (node for node in nodes if id(node) not in inside):
        match node:
            case ast.Assign(
                targets=[ast.Tuple(elts=[*_, ast.Name(id=last)])], value=ast.Call() as call
            ):
                names |= {last} - {"_"} if callee_of(call) == function else set()
    calls = [node for node in nodes if isinstance(node, ast.Call) and callee_of(node) in marked]
    handed = {id(a) for call in calls for a in (*call.args, *(k.value for k in call.keywords))}
    reads = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    if any(node.id in names and id(node) not in handed | inside for node in reads if names):
        return "looked at"
    return "handed on" if names else ""


def callee_of(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _names_outside_blocks(code: Code) -> set[str]:
    return {
        word
        for node in ast.walk(code.tree)
        if getattr(node, "lineno", 0) not in code.blocks
        for word in _word(node)
    }


def _word(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return [node.id]
    return [node.attr] if isinstance(node, ast.Attribute) else []


def _reached(start: Marked, source: Source) -> dict[Definition, Code]:
    """The definitions that it mentions, and those that they do."""
    visible = source.closure([start.code])[::-1]  # Its own file's come last, and so win.
    known = {n.name: (n, c) for c in visible for n in c.tree.body if isinstance(n, Definition)}
    reached, waiting = {start.node: start.code}, [start.node]
    while waiting:
        for word in {
            word for part in ast.walk(waiting.pop()) for word in _word(part)
        } & known.keys():
            node, code = known[word]
            if node not in reached:
                reached[node] = code
                waiting.append(node)
    return reached


def only_definitions(code: Code) -> str:
    """A notebook with only its imports, its definitions, and the variables that those use."""
    kept: list[ast.stmt] = [
        n for n in code.tree.body if isinstance(n, Definition | ast.Import | ast.ImportFrom)
    ]
    waiting = list(kept)
    while waiting:
        parts = list(ast.walk(waiting.pop()))
        own = {p.arg for p in parts if isinstance(p, ast.arg)}
        own |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        read = {p.id for p in parts if isinstance(p, ast.Name)} - own
        for node in code.tree.body:
            targets = [part for target in getattr(node, "targets", ()) for part in ast.walk(target)]
            if node not in kept and any(getattr(part, "id", "") in read for part in targets):
                kept.append(node)
                waiting.append(node)
    return "\n".join(ast.unparse(node) for node in code.tree.body if node in kept) + "\n"
