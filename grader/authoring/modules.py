"""The names of a drafted course's modules and problems, and the packages that it needs."""

import keyword
import re
import sys
from collections.abc import Collection, Iterable
from importlib.util import find_spec

from grader.source.imports import imported_packages

NOT_FOR_STUDENTS = {"nose", "otter", "client", "nbgrader", "pytest", "IPython", "grader", "src"}


def packages_in(sources: Iterable[str], own: Iterable[str]) -> tuple[tuple[str, ...], list[str]]:
    """Those that the code imports: the installed ones, and the missing ones."""
    names = imported_packages(text.encode() for text in sources)
    names -= {*own, *sys.stdlib_module_names, *NOT_FOR_STUDENTS}
    installed = {name for name in names if getattr(find_spec(name), "origin", None)}
    return tuple(sorted({"numpy", *installed})), sorted(names - installed)


def notebook_module(stem: str, taken: Collection[str]) -> str:
    """A notebook is imported as a module, so it needs a name that no other module has."""
    name = re.sub(r"\W+", "_", stem, flags=re.A).strip("_")
    is_used = any(name in names for names in (taken, sys.modules, sys.stdlib_module_names))
    is_free = name.isidentifier() and not keyword.iskeyword(name) and not is_used
    return unused_name(name if is_free else f"notebook_{name}", taken)


def unused_name(name: str, taken: Collection[str]) -> str:
    """Names that differ only in case count as one, since files are named after them."""
    while name.lower() in map(str.lower, taken):
        name += "_"
    return name
