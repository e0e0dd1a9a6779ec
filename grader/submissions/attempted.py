"""The one rule for whether a problem was attempted: it has a statement that its stub lacks.

Markers and comments are no evidence, since students delete them.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse

from grader.model.course import Problem
from grader.source.names import names_of
from grader.source.parsing import RAISES, UNPARSABLE, isolate_errors, parse
from grader.source.tree import DEFINITIONS, lines_of

Statement = tuple[frozenset[str], str]  # The top-level names that it belongs to, and its shape.


def is_attempted(problem: Problem, source: bytes | None, stub: bytes) -> bool:
    """`source` is the student's copy of the problem's file, if they handed one in."""
    if source is None or source == stub:
        return False
    own, given = _statements(source), _statements(stub)
    if own is None or given is None:
        return source.split() != stub.split()
    asked = set(problem.names) or {
        name.partition(".")[0] for names, shape in given if shape != "import" for name in names
    }
    for names, shape in own - given:
        # What is done to a class outside of its methods may be the work for any of them.
        is_whole = not any("." in name for name in names)
        is_asked = not names.isdisjoint({a.partition(".")[0] for a in asked} if is_whole else asked)
        if shape == "import":  # The answer may be in a module of the student's own.
            defined = {name for others, _ in own for name in others}
            if is_asked or ("*" in names and asked - defined):
                return True
        elif shape != "def" and (is_asked or not problem.names):
            return True
    return False


def worked_on(source: bytes | None, stub: bytes) -> set[str]:
    """Those of the stub's functions and classes that `source` attempts."""
    names = (name for names, shape in _statements(stub) or () if shape == "def" for name in names)
    tops = {name for name in names if "." not in name}
    return {name for name in tops if is_attempted(Problem(title="", names=(name,)), source, stub)}


@lru_cache(maxsize=128)
def _statements(source: bytes) -> frozenset[Statement] | None:
    text = source.decode(errors="replace")
    with suppress(*UNPARSABLE):
        return _statements_of(text)
    with suppress(*UNPARSABLE):
        if f"\n{RAISES}" not in f"\n{isolate_errors(text)}":  # Each error is in a named statement.
            return _statements_of(isolate_errors(text))
    return None


def _statements_of(source: str) -> frozenset[Statement]:
    found: set[Statement] = set()
    for top in parse(source).body:
        if isinstance(top, ast.Import | ast.ImportFrom):
            found |= {(frozenset([alias.asname or alias.name]), "import") for alias in top.names}
        elif isinstance(top, ast.ClassDef):
            found.add((frozenset([top.name]), "def"))
            for member in top.body:
                method = [f"{top.name}.{member.name}"] if isinstance(member, DEFINITIONS) else []
                names = frozenset([top.name, *method])
                found |= {(names, shape) for shape in _shapes(member, f"{top.name}.")}
        else:
            shared = [node.names for node in ast.walk(top) if isinstance(node, ast.Global)]
            names = frozenset(defined_by(top)).union(*shared)
            found |= {(names, shape) for shape in _shapes(top, "")}
    return frozenset(found)


def named_lines(names: tuple[str, ...], source: str) -> set[int]:
    """The lines of a file that are the part of a problem with these `names`."""
    wholes = [top for top in parse(source).body if getattr(top, "name", "") in names]
    parts = [statement for name, statement in parts_of(source) if name in names]
    return {line for statement in (*wholes, *parts) for line in lines_of(statement)}


def parts_of(source: str) -> Iterator[tuple[str, ast.stmt]]:
    """Each top-level name with its statements. A method is a part of its own: "Class.method"."""
    for top in parse(source).body:
        if isinstance(top, ast.ClassDef):
            for member in top.body:
                suffix = f".{member.name}" if isinstance(member, DEFINITIONS) else ""
                yield top.name + suffix, member
        else:
            yield from ((name, top) for name in defined_by(top))


def defined_by(node: ast.stmt) -> list[str]:
    """What a top-level statement defines, assigns to or calls a method of."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return []
    if isinstance(node, DEFINITIONS):
        return [node.name]
    names = names_of(node)
    return sorted(names.binds | names.changes)


def _shapes(node: ast.stmt, inside: str) -> Iterator[str]:
    if isinstance(node, DEFINITIONS):
        yield "def"
        for child in node.body:
            yield from _shapes(child, f"{inside}{node.name}.")
    elif not _says_nothing(node):
        yield inside + _shape(node, in_call=False)


def _shape(node: ast.AST, in_call: bool) -> str:
    """Editions of a stub differ in the texts and flags that they pass, so those are left out."""
    if type(node) is ast.Name:
        return node.id
    if type(node) is ast.Constant:
        return "" if in_call and isinstance(node.value, str | bool) else repr(node.value)
    in_call, parts = in_call or type(node) is ast.Call, ast.iter_child_nodes(node)
    if not isinstance(node, ast.expr):
        parts = filterfalse(_says_nothing, parts)
    word = node.attr if type(node) is ast.Attribute else type(node).__name__
    return f"{word}({' '.join([_shape(part, in_call) for part in parts])})"


def _says_nothing(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Raise):
        return "NotImplementedError" in ast.dump(node)
    return isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)
