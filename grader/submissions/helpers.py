"""The rest of the student's source folder, and what their code needs from elsewhere."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, dirname, normpath

from grader.source.imports import below_src, imported
from grader.submissions.draft import Draft
from grader.submissions.handout import original_name
from grader.submissions.tree import MB, File

MAX_NAMED = 1 * MB  # A file that is not code.
MAX_CODE = 8 * MB  # All the modules, and the files that they name.
MAX_SPARE = 200  # Files of the source folder that the code neither imports nor names.

# What an earlier run saved must not pass for what the graded run saves.
OUTPUT = re.compile(r"(^|/)(outputs?|results?|plots?)/", re.I)
QUOTED = re.compile(r"[\"']([^\"'\n]{1,200})(?=[\"'])")

Home = tuple[str, str]  # A folder of the upload, and the folder of the course that it stands for.
Found = Iterator[tuple[str, list[File]]]  # Each name, with its copies.


def find_helpers(files: list[File], homes: set[Home], draft: Draft) -> Found:
    """The caller adds each to `draft`, so that what it needs in turn is found too."""
    files = [file for file in files if _may_be_code(file, draft)]
    folder: dict[str, list[File]] = defaultdict(list)
    for file in files:
        name = original_name(file.node.name) if file.path.endswith(".py") else file.node.name
        for theirs, ours in homes:
            if file.path.startswith(theirs):
                folder[ours + file.path[len(theirs) : -len(file.node.name)] + name].append(file)
    for name in [name for name in folder if not _is_free(name, draft)]:
        del folder[name]
    while wanted := sorted(draft.needed(folder) & folder.keys()):
        for name in wanted:
            yield name, folder.pop(name)
    yield from needed_from(files, draft)
    room = MAX_CODE - sum(map(len, draft.code.values()))
    for name in sorted(folder, key=lambda name: (not name.endswith(".py"), name))[:MAX_SPARE]:
        size, is_archive = folder[name][0].node.size, folder[name][0].kind == "archive"
        # A file may grow threefold as it is turned into UTF-8.
        if not (is_archive or name in draft.origins) and size <= min(MAX_NAMED, room // 3):
            room -= 3 * size
            draft.spare.add(name)
            yield name, folder[name][:1]


def needed_from(files: list[File], draft: Draft) -> Found:
    """What the code imports or names, wherever it lies: it may have come beside a zip."""
    by_name: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if _may_be_code(file, draft):
            name = file.node.name
            by_name[original_name(name) if name.endswith(".py") else name].append(file)
    searched: set[str] = set()
    while by_name and (new := draft.needed().difference(searched).intersection(draft.files)):
        searched |= new
        names = {name for one in new for name in _named_in(one, draft.files[one])}
        taken = {basename(name) for name in draft.origins.keys() - draft.spare} - {"__init__.py"}
        for name in sorted(names, key=lambda name: (-name.count("/"), name)):
            copies = by_name.get(basename(name), [])
            exact = [file for file in copies if f"/{file.path}".endswith(f"/{name}")]
            copies = exact or ([] if name.endswith("__init__.py") else copies)
            is_installed = name.removesuffix(".py") in _installed(draft)
            if (
                copies
                and basename(name) not in taken
                and _is_free(name, draft)
                and not is_installed
            ):
                yield name, copies


def _named_in(file: str, code: bytes) -> Iterator[str]:
    if not file.endswith(".py"):
        return
    paths = imported(file, code)
    for path in set(map(below_src, paths)) - {""}:
        if dirname(path) not in paths or dirname(path) == dirname(file):
            yield f"{path}.py"
        yield f"{path}/__init__.py"
    for text in QUOTED.findall(code.decode(errors="replace")):
        name = normpath(text.replace("\\", "/"))
        if "." in basename(name) and not (name.startswith(("/", "..")) or ":" in name):
            yield name


def _may_be_code(file: File, draft: Draft) -> bool:
    """Or an input of the code. The course's data, and what its stubs save, are neither."""
    name, handout = file.node.name, draft.handout
    if file.path.endswith(".py"):
        return name == "__init__.py" or name not in handout.paths
    is_ours = handout.is_data(name) or name in handout.named_by_stubs
    is_data = file.kind in ("text", "binary", "archive") and not name.endswith((".md", ".pyc"))
    return is_data and not is_ours and not OUTPUT.search(file.path)


def _is_free(name: str, draft: Draft) -> bool:
    folder = name.partition("/")[0] if "/" in name else ""
    is_reserved = folder in ("written", "passed-over") or folder in _installed(draft)
    return not (is_reserved or name in draft.origins or name in draft.handout.stubs)


def _installed(draft: Draft) -> frozenset[str]:
    return sys.stdlib_module_names.union(draft.handout.course.packages)
