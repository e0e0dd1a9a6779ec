"""What a master's code says of its tests: whose each name is, and what they tell a student."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from copy import copy

from grader.checks.master import Test
from grader.masters.master import Json, Master
from grader.source.names import names_of
from grader.source.script import python_of

IMPORTS = ast.Import | ast.ImportFrom


def _statements(cells: list[Json]) -> list[ast.stmt]:
    code = (python_of(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return [node for text in code for node in ast.parse(text).body]


def _solutions(master: Master) -> list[ast.stmt]:
    handed_out = {*map(ast.dump, _statements(master.handout["cells"]))}
    return [node for node in _statements(master.solved) if ast.dump(node) not in handed_out]


def answers_of(master: Master) -> set[str]:
    """The names that the solutions set or change. A module that they only use is none."""
    names = names_of(*(node for node in _solutions(master) if not isinstance(node, IMPORTS)))
    modules = names_of(*(n for n in _statements(master.solved) if isinstance(n, IMPORTS))).binds
    return names.binds | (names.changes - modules)


def given_names(master: Master, tests: list[Test]) -> dict[str, str]:
    """Each name that has one meaning throughout, and the given import or `def` that gives it."""
    own = [node for t in tests for s in t.statements for node in ast.parse(s.source).body]
    meanings: dict[str, set[str]] = defaultdict(set)
    for node in [*_statements(master.solved), *own]:
        for part in _parts(node):
            is_plain = isinstance(part, IMPORTS) or (
                isinstance(part, ast.FunctionDef) and not part.decorator_list
            )
            for name in names_of(part).binds:
                meanings[name].add(ast.unparse(part) if is_plain else "")
    # Students may well change what stands in a cell of theirs, so that is no test's.
    cells = master.handout["cells"]
    theirs = [
        cell
        for cell in cells
        if (cell["metadata"].get("nbgrader") or {}).get("solution")
        or "otter_answer_cell" in cell["metadata"].get("tags", ())
    ]
    given = names_of(*_statements([cell for cell in cells if cell not in theirs])).binds
    given -= names_of(*(n for n in _statements(theirs) if not isinstance(n, IMPORTS))).binds
    found = {name: min(meanings[name]) for name in sorted(given) if len(meanings[name]) == 1}
    return {name: source for name, source in found.items() if source and name != "*"}


def _parts(statement: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(statement, IMPORTS):
        for alias in statement.names:
            single = copy(statement)
            single.names = [alias]
            yield single
    else:
        yield statement


def constant_messages(sources: list[str]) -> list[str]:
    """Those that a failed assertion may end in. A message that is computed may hold hidden data."""
    found: list[ast.expr | None] = []
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        match node:
            case ast.Assert(msg=message) | ast.Raise(exc=ast.Call(args=[message])):
                found.append(message)
            case ast.Expr(value=ast.Call(args=arguments, keywords=keywords)):
                found += [*arguments[2:], *(keyword.value for keyword in keywords)]
    texts = (node.value for node in found if isinstance(node, ast.Constant))
    return sorted({text.strip() for text in texts if isinstance(text, str) and text.strip()})
