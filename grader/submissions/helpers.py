"""The student's own modules and small files: those that their code imports or names."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, dirname, normpath

from grader.source.imports import below_src, computes_imports, imported, imported_files
from grader.submissions.draft import Draft
from grader.submissions.handout import original_name
from grader.submissions.kinds import ending_of
from grader.submissions.tree import MB, File

MAX_NAMED = 1 * MB  # A file that is not code.
MAX_CODE = 8 * MB  # All the modules, and the files that they name.

OUTPUT = re.compile(r"(^|/)(outputs?|results?|plots?)/", re.I)  # Where earlier runs saved things.
QUOTED = re.compile(r"[\"']([^\"'\n]{1,200})(?=[\"'])")

Home = tuple[str, str]  # A folder of the upload, and the folder of the course that it stands for.


def find_helpers(
    files: list[File], homes: set[Home], draft: Draft
) -> Iterator[tuple[str, list[File]]]:
    """Each helper's name and copies. The caller adds it to `draft`, which is then searched too."""
    beside: dict[str, list[File]] = defaultdict(list)
    anywhere: dict[str, list[File]] = defaultdict(list)
    for file in files:
        name = file.node.name
        name = original_name(name) if name.endswith(".py") else name
        for theirs, ours in homes:
            if file.path.startswith(theirs):
                beside[ours + file.path[len(theirs) : -len(file.node.name)] + name].append(file)
        if name not in draft.handout.paths or name == "__init__.py":
            anywhere[name].append(file)
    if files and draft.code:
        packages = {n.partition("/")[0] for n in draft.handout.problem_files if "/" in n}
        whole = packages if any(not ours for _, ours in homes) else set()
        yield from _modules(beside, anywhere, whole, draft)
        yield from _named_files(beside, anywhere, draft)


def _modules(
    beside: dict[str, list[File]], anywhere: dict[str, list[File]], whole: set[str], draft: Draft
) -> Iterator[tuple[str, list[File]]]:
    """An imported package comes whole, as do those of `whole`. A computed name takes them all."""
    handout = draft.handout
    installed = {*sys.stdlib_module_names, *handout.course.packages}
    ours = {name.removesuffix(".py").partition("/")[0] for name in handout.stubs}
    searched: set[str] = set()
    while new := {n: c for n, c in draft.code.items() if n.endswith(".py") and n not in searched}:
        searched.update(new)
        paths = {path for name, code in new.items() for path in imported(name, code)}
        tops = whole | ({path.partition("/")[0] for path in paths} - ours)
        is_open = any(map(computes_imports, new.values()))
        near = anywhere if is_open and not beside else beside
        for name in sorted(near.keys() - draft.origins.keys() - handout.stubs.keys()):
            is_wanted = is_open or name[:-3] in paths or name[:-3].partition("/")[0] in tops
            if name.endswith(".py") and is_wanted:
                yield name, near[name]
        if not any(name.startswith("src/") for name in (*draft.origins, *handout.stubs)):
            paths = set(map(below_src, paths)) - {""}
        # One that lies elsewhere, as when it was uploaded beside a zip.
        for path in sorted(path for path in paths if path.partition("/")[0] not in installed):
            is_sibling = dirname(path) + ".py" not in {*draft.origins, *handout.stubs}
            for name in (f"{path}.py", f"{path}/__init__.py") if is_sibling else ():
                found = _closest(name, anywhere.get(basename(name), []))
                if found and name not in draft.origins and name not in handout.stubs:
                    yield name, found


def _closest(name: str, files: list[File]) -> list[File]:
    exact = [file for file in files if f"/{file.path}".endswith(f"/{name}")]
    return exact or ([] if name.endswith("__init__.py") else files)


def _named_files(
    beside: dict[str, list[File]], anywhere: dict[str, list[File]], draft: Draft
) -> Iterator[tuple[str, list[File]]]:
    def strings(sources: dict[str, bytes]) -> set[str]:
        code = b"\n".join(text for name, text in sources.items() if name.endswith(".py"))
        return {text.replace("\\", "/") for text in QUOTED.findall(code.decode(errors="replace"))}

    def inputs(files: list[File]) -> list[File]:
        return [f for f in files if may_be_input(f) and not draft.handout.is_data(f.node.name)]

    own = strings(_in_use(draft))
    words = {word for text in own for word in text.split("/")}
    # What the stubs name is the course's data, or the output of an earlier run.
    given = strings(draft.handout.stubs)
    words -= {basename(text) for text in given if "." in basename(text)}
    paths = [*draft.handout.stubs, *(text for text in given if "/" in text)]
    folders = words - {"", "data"} - {word for path in paths for word in path.split("/")}
    for name in sorted(beside.keys() - draft.origins.keys()):
        is_named = basename(name) in words or basename(dirname(name)) in folders
        if is_named and not OUTPUT.search(name) and inputs(beside[name]):
            yield name, inputs(beside[name])
    taken = {basename(name) for name in draft.origins}
    for name in sorted(map(normpath, own)):
        is_inside = not name.startswith(("/", "..", "written/")) and ":" not in name
        if is_inside and basename(name) in words - taken and not OUTPUT.search(name):
            found = _closest(name, inputs(anywhere.get(basename(name), [])))
            if found := [file for file in found if not OUTPUT.search(file.path)]:
                yield name, found


def _in_use(draft: Draft) -> dict[str, bytes]:
    """A course's package comes whole, with loaders and tools that the graded code never imports."""
    stubs = draft.handout.stubs
    code, packages = stubs | draft.code, {name.partition("/")[0] for name in stubs if "/" in name}
    used = [name for name in code if name in stubs or name.partition("/")[0] not in packages]
    return {name: code[name] for name in imported_files(used, code) if name in draft.code}


def may_be_input(file: File) -> bool:
    is_data = file.kind in ("text", "binary", "archive")
    is_answer = "written" in file.path.split("/") or ending_of(file.path) == ".md"
    return is_data and not is_answer and ending_of(file.path) not in (".py", ".pyc")
