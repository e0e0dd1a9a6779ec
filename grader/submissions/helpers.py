"""The student's own modules and small files: those that their code imports or names."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, dirname

from grader.submissions.handout import Handout, original_name
from grader.submissions.tree import MB, Node

MAX_NAMED = 1 * MB  # A file that is not code. A larger one is left behind.

NOT_INPUT = (".py", ".pyc", ".ipynb", ".md", ".pdf", ".png", ".jpg", ".jpeg", ".svg", ".eps")
IMPORTS = re.compile(rb"\b(?:import|from|import_module|__import__)\b(?:\s*\([^)]*|[^\n]*)")
TOP_IMPORTS = re.compile(rb"^[ \t]*(?:import|from) +(\w+)", re.M)

Found = list[tuple[str, Node]]  # With their paths in the submission.


def find_helpers(
    files: Found, folders: set[str], kept: dict[str, bytes], handout: Handout
) -> Iterator[tuple[str, Found]]:
    """Each helper's name and copies. The caller adds it to `kept`, which is then searched too."""
    beside: dict[str, Found] = defaultdict(list)
    anywhere: dict[str, Found] = defaultdict(list)
    for path, node in files:
        name = original_name(node.name) if node.name.endswith(".py") else node.name
        is_ours = handout.spelling(node.name)
        for prefix in (f"{folder}/" if folder else "" for folder in folders):
            inside = path[len(prefix) : -len(node.name)]
            if path.startswith(prefix) and (inside or not is_ours):
                beside[inside + name].append((path, node))
        if not is_ours and name not in handout.paths:
            anywhere[name].append((path, node))
    if not beside and not anywhere:
        return

    installed = {*sys.stdlib_module_names, *handout.course.packages}
    searched: set[str] = set()
    while new := [name for name in kept if name.endswith(".py") and name not in searched]:
        searched.update(new)
        code = b"\n".join(kept[name] for name in new)
        words = set(re.findall(r"\w+", b" ".join(IMPORTS.findall(code)).decode()))
        for name in sorted(beside.keys() - kept.keys()):
            if name.endswith(".py") and name[:-3].partition("/")[0] in words:
                yield name, beside[name]
        # One that lies elsewhere, as when it was uploaded beside a zip.
        for module in sorted({name.decode() for name in TOP_IMPORTS.findall(code)} - installed):
            if f"{module}.py" not in kept and (found := anywhere.get(f"{module}.py")):
                yield f"{module}.py", found

    code, stubs = b"\n".join(kept[name] for name in searched), b"\n".join(handout.stubs.values())
    packages = {dirname(name) for name in searched}
    for name in sorted(beside.keys() - kept.keys()):
        small = [
            (path, node) for path, node in beside[name] if node.open and node.size <= MAX_NAMED
        ]
        if small and dirname(name) in packages and not name.lower().endswith(NOT_INPUT):
            word = basename(name).encode()
            # What the stubs name is the course's data, or the output of an earlier run.
            if word in code and word not in stubs:
                yield name, small
