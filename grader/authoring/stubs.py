"""Stubs: the reference with each marked block emptied."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from grader.authoring.markers import END, START, solution_lines
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.source.script import naming_cells, read_script


def make_stubs(course: Course) -> dict[str, bytes]:
    """Every file of the reference as students get it."""
    folder = course.solutions / "src"
    reference = course.reference()
    if course.master:  # Its own tool has made the notebooks, and it ships helpers as they are.
        return reference | {
            s: read_script(course.assignment / n) for s, n in course.scripts.items()
        }
    stubs = {}
    for name, code in reference.items():
        with naming_cells(folder / course.scripts.get(name, name), code) as path:
            stubs[name] = stub_of(code.decode(), path).encode()
    for name, problem in course.coding.items():
        path = folder / course.scripts.get(problem.file, problem.file)
        if problem.file not in reference:
            raise GraderError(f"{path} is missing: it is the reference for problem {name}.")
        if stubs[problem.file] == reference[problem.file]:
            raise GraderError(
                f"{path}:1: students would get all of this file. "
                f"Put the solution between the lines `{START}` and `{END}`."
            )
    return stubs


def block_lines(course: Course, file: str) -> set[int]:
    """The numbers of those lines of the reference that students do not get."""
    source = course.reference()[file].decode()
    if not course.master:
        return solution_lines(source, course.solutions / "src" / file)
    lines, given = source.split("\n"), make_stubs(course)[file].decode().split("\n")
    same = SequenceMatcher(None, lines, given, autojunk=False).get_matching_blocks()
    kept = {start + offset for start, _, size in same for offset in range(size)}
    return {n + 1 for n, line in enumerate(lines) if n not in kept and _is_code(line)}


def stub_of(source: str, path: Path, only: set[int] | None = None) -> str:
    """`only` has the lines to take out, if those are not all that lie in blocks."""
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise GraderError(f"{path}:{error.lineno or 1}: {error.msg}.") from error
    hidden = solution_lines(source, path) if only is None else only
    lines = dict(enumerate(source.split("\n"), 1))
    kept = {number: line for number, line in lines.items() if number not in hidden}
    for first in _emptied_bodies(tree, hidden):
        # Its `def` or `else` may have gone too: then the block's code starts further left.
        start = max(number for number in kept if number < first.lineno)
        opening = next(lines[n] for n in range(start, first.lineno + 1) if _is_code(lines[n]))
        indent = opening.removesuffix(opening.lstrip())
        if indent and len(indent) == first.col_offset and not opening.lstrip().startswith("elif "):
            kept[start] += f"\n{indent}pass"
    stub = "\n".join(kept.values())
    try:
        ast.parse(stub)
    except SyntaxError as error:
        origins = [number for number, text in kept.items() for _ in text.split("\n")]
        number = origins[min(error.lineno or 1, len(origins)) - 1]
        raise GraderError(
            f"{path}:{number}: with its blocks emptied, this does not compile ({error.msg}). "
            "A block must hold whole statements."
        ) from error
    return stub


def _emptied_bodies(tree: ast.Module, hidden: set[int]) -> Iterator[ast.stmt]:
    """The first statement of each indented body that lies wholly in blocks."""
    for node in ast.walk(tree):
        for part in ("body", "orelse", "finalbody"):
            body = getattr(node, part, None)
            if isinstance(body, list) and body and all(step.lineno in hidden for step in body):
                yield body[0]


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")
