"""Small slips, made one at a time in the solution blocks of a reference file."""

import ast
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from grader.authoring.markers import solution_lines
from grader.grading.where.mutations import Editor, walk

EXIT = b"__import__('sys').exit()"


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    old: str  # The whole lines that differ, as one.
    new: str
    source: bytes
    with_exit: bytes  # The file with an exit in the same place, which shows if that is ever run.


def mutants_of(file: str, source: bytes, path: Path, only: set[int] | None = None) -> list[Mutant]:
    """`only` has the lines to change, if no markers show them."""
    tree = ast.parse(source.decode())
    inside = solution_lines(source.decode(), path) if only is None else only
    editor, found, seen = Editor(source), [], {ast.dump(tree)}
    for node, scope in walk(tree, []):
        if node.lineno not in inside:
            continue
        before, after = editor.span(node)
        with_exit = source[:before] + EXIT + source[after:]
        for start, end, text, _ in editor.edits(node, scope):
            changed = source[:start] + text.encode() + source[end:]
            with suppress(SyntaxError):
                if (shape := ast.dump(ast.parse(changed.decode()))) not in seen:
                    seen.add(shape)
                    left = source[:start].rpartition(b"\n")[2].decode()
                    right = source[end:].partition(b"\n")[0].decode()
                    old, new = (
                        " ".join(f"{left}{middle}{right}".split())
                        for middle in (source[start:end].decode(), text)
                    )
                    line = source.count(b"\n", 0, start) + 1
                    found.append(Mutant(file, line, old, new, changed, with_exit))
    return sorted(found, key=lambda mutant: mutant.line)
