"""Which of a submission's files a problem can reach, and whether it was attempted at all."""

import ast
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath

from grader.model.course import Problem
from grader.model.records import Submission
from grader.sandbox.messages import Opening


def opening_for(
    submission: Submission, problem: Problem, stubs: dict[str, bytes], packages: tuple[str, ...]
) -> Opening:
    files = reachable(stubs | submission.code, problem.file)
    return Opening(files, packages, bool(submission.notebook))


def reachable(files: dict[str, bytes], start: str) -> dict[str, bytes]:
    """`start`, and every file that those so far mention by name. The child gets no other, so a
    change to any other cannot affect the result."""
    found = {start: files[start]} if start in files else {}
    waiting = list(found)
    while waiting:
        words = _words(files[waiting.pop()])
        for name, content in files.items():
            if name not in found and not words.isdisjoint(_names(name)):
                found[name] = content
                waiting += [name] if name.endswith(".py") else []
    return dict(sorted(found.items()))


@lru_cache(maxsize=64)
def _words(source: bytes) -> frozenset[bytes]:
    return frozenset(source.translate(_WORD_BYTES).split())


_WORD_BYTES = bytes(c if chr(c).isalnum() or c == ord("_") or c > 127 else 32 for c in range(256))


@lru_cache(maxsize=1024)
def _names(file: str) -> frozenset[bytes]:
    """A package comes whole when its folder is named."""
    path = PurePosixPath(file)
    return _words(f"{path.stem} {path.parts[0] if len(path.parts) > 1 else ''}".encode())


def is_untouched(source: bytes, stub: bytes) -> bool:
    """It has no statement that the stub lacks. Only ever a label for work that earned nothing."""
    try:
        own, given = _statements(source), _statements(stub)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return own <= given and {name for name in given if name.startswith("def ")} <= own


@lru_cache(maxsize=64)
def _statements(source: bytes) -> frozenset[str]:
    """The shape of each, since editions of a starter differ in wording, imports and constants."""
    shapes = set()
    for node in ast.walk(ast.parse(source.decode())):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            shapes.add(f"def {node.name}")
        elif isinstance(node, ast.stmt) and not _says_nothing(node):
            shapes.add(
                " ".join(getattr(part, "id", type(part).__name__) for part in ast.walk(node))
            )
    return frozenset(shapes)


def _says_nothing(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Raise):
        return "NotImplementedError" in ast.dump(node)
    return isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)


def slow_imports(openings: Iterable[Opening]) -> tuple[str, ...]:
    """The allowed packages that this code names, besides those that every child has."""
    named = {
        package
        for opening in openings
        for package in opening.packages
        if package not in ("numpy", "matplotlib")
        and any(package.encode() in _words(source) for source in opening.files.values())
    }
    return tuple(sorted(named))


def without_script(source: bytes, fatal_lines: list[int]) -> bytes:
    """`source` up to its last definition, with only the imports and constants that follow it.

    Unchanged unless the fault was in the part that would go, or it is not known where it was.
    """
    try:
        body = ast.parse(source.decode()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return source
    ends = [
        node.end_lineno or 0 for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    if not ends or (fatal_lines and max(fatal_lines) <= ends[-1]):
        return source
    lines = source.split(b"\n")
    for node in body:
        inert = isinstance(node, ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
        calls = any(isinstance(part, ast.Call) for part in ast.walk(node))
        guard = isinstance(node, ast.If) and "__name__" in ast.dump(node.test)
        if node.lineno > ends[-1] and not guard and (calls or not inert):
            for number in range(node.lineno - 1, node.end_lineno or 0):
                lines[number] = b""  # Blank, so that every other line keeps its number.
    return b"\n".join(lines)
