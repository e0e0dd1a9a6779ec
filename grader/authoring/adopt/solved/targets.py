"""What the text of each marked function or class says: its results' names, and what it calls."""

import ast
import re
from dataclasses import dataclass, field

from grader.authoring.adopt.solved.child.case import Target
from grader.authoring.adopt.solved.source import Code, Source
from grader.authoring.modules import unused_name
from grader.authoring.stubs import stub_of
from grader.source.names import mentions, names_in, parameters_in
from grader.source.tree import callee_of, calls_in, lines_of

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


def find_marked(source: Source) -> dict[str, Marked]:
    """By problem id."""
    said = _names_outside_blocks(source)
    uses = _uses_of_last_results(source)
    found: dict[str, Marked] = {}
    for code in sorted(source.solved, key=lambda one: one.is_notebook):
        for node in code.definitions:
            if node.lineno in code.blocks and node.name not in said:
                continue  # A helper of this solution's, which students need not have.
            name = problem_id(node.name, code, list(found))
            found[name] = Marked(_target(name, code, node, uses.get(node.name)), code, node)
    for one in found.values():
        reached = _reached(one, source)
        one.calls = [n for n, other in found.items() if other is not one and other.node in reached]
        in_block = {
            call.lineno in code.blocks
            for node, code in reached.items()
            for call in calls_in(node)
            if DRAWING.fullmatch(callee_of(call))
        }
        one.target.given_draws = in_block == {False}
    return found


def problem_id(name: str, code: Code, taken: list[str]) -> str:
    """Where two files use one name, the second has its file's in front."""
    name = re.sub(r"[^A-Za-z0-9_]", "", name).lstrip("_") or "problem"
    if unused_name(name, taken) != name:
        name = f"{re.sub('[^A-Za-z0-9]', '', code.path.stem) or 'file'}_{name}"
    return unused_name(name, taken)


def marked_variables(code: Code, source: Source) -> list[list[str]]:
    """For each block outside a function: the variables that students are asked to set.

    One that no given line names is the solver's own, and one that a marked function uses is part
    of that function's work. A variable that several blocks set belongs to the first.
    """
    used = (mentions(node) for one in source.solved for node in one.definitions)
    asked, blocks = code.given_words.difference(*used), dict[int, set[str]]()
    for node in code.tree.body:
        if node.lineno in code.blocks and isinstance(node, ast.Assign | ast.AnnAssign):
            marker = max(set(range(node.lineno)) - code.blocks)
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = asked & {name for target in targets for name in names_in(target, ast.Store)}
            blocks.setdefault(marker, set()).update(names)
            asked -= names
    return [sorted(names) for names in blocks.values() if names]


def _target(name: str, code: Code, node: Definition, is_looked_at: bool | None) -> Target:
    first, last = lines_of(node)[0], lines_of(node)[-1]
    while last in code.blocks and node.lineno not in code.blocks:  # To its closing marker.
        last += 1
    text = "\n".join(code.text.split("\n")[first - 1 : last]) + "\n"
    stub = "" if node.lineno in code.blocks else stub_of(text, code.path)
    is_class = isinstance(node, ast.ClassDef)
    functions = [n for n in (node.body if is_class else [node]) if isinstance(n, ast.FunctionDef)]
    returns = {one.name * is_class: _returned_names(one) for one in functions}
    is_named = is_looked_at is not None
    return Target(name, code.module, node.name, text, stub, returns, bool(is_looked_at), is_named)


def _returned_names(function: ast.FunctionDef) -> list[list[str]]:
    values = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    parts = (value.elts if isinstance(value, ast.Tuple) else [value] for value in values if value)
    return [[part.id if isinstance(part, ast.Name) else "" for part in one] for one in parts]


def _uses_of_last_results(source: Source) -> dict[str, bool]:
    """For each function whose last result gets a name: whether the course looks at that result,
    and does not merely hand it to a marked function."""
    marked = {node.name for code in source.solved for node in code.definitions}
    found: dict[str, bool] = {}
    for driver in source.drivers:
        nodes = [
            n for top in driver.tree.body if top not in driver.definitions for n in ast.walk(top)
        ]
        calls = [node for node in nodes if isinstance(node, ast.Call) and callee_of(node) in marked]
        handed = {a for call in calls for a in (*call.args, *(k.value for k in call.keywords))}
        names = [node for node in nodes if isinstance(node, ast.Name) and node not in handed]
        looked_at = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        for node in nodes:
            match node:
                case ast.Assign([ast.Tuple([*_, ast.Name(last)])], ast.Call() as call):
                    if last != "_":
                        found[callee_of(call)] = found.get(callee_of(call)) or last in looked_at
    return found


def _names_outside_blocks(source: Source) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for code in source.drivers
        for node in ast.walk(code.tree)
        if isinstance(node, ast.Attribute)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
        if node.lineno not in code.blocks
    }


def _reached(start: Marked, source: Source) -> dict[Definition, Code]:
    """The definitions that it mentions, and those that they do."""
    visible = source.with_imports([start.code])[::-1]  # Its own file's come last, and so win.
    known = {n.name: (n, c) for c in visible for n in c.tree.body if isinstance(n, Definition)}
    reached = [(start.node, start.code)]
    for node, _ in reached:  # Which grows.
        reached += [known.pop(word) for word in mentions(node) & known.keys()]
    return dict(reached)


def only_definitions(code: Code) -> str:
    """A notebook with only its imports, its definitions, and the variables that those use."""
    body = code.tree.body
    kept: list[ast.stmt] = [
        n for n in body if isinstance(n, Definition | ast.Import | ast.ImportFrom)
    ]
    assigned = {node: set().union(*map(names_in, getattr(node, "targets", ()))) for node in body}
    for user in kept:  # Which grows.
        read = names_in(user) - names_in(user, ast.Store) - parameters_in(user)
        kept += [node for node in body if read & assigned[node] and node not in kept]
    return "\n".join(ast.unparse(node) for node in body if node in kept) + "\n"
