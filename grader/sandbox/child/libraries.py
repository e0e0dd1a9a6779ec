"""Sets a process up for student code: which packages it sees, and which are loaded already."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from typing import Any

import numpy as np

from grader.sandbox.child import figures, standard_library
from grader.sandbox.messages import Rules

# What a library imports only when it is first used, at a cost that every child would pay.
LATE_IMPORTS = {
    "numpy": ("numpy.ma", "numpy.lib._datasource"),
    "matplotlib": ("matplotlib.pyplot",),
    "torch": ("torch._dynamo",),  # For any optimiser.
}


def prepare(rules: Rules) -> None:
    """Before the first student code, and before any library has started a thread."""
    _hide_other_packages(rules)
    warnings.simplefilter("ignore")
    standard_library.prepare(rules.scratch)
    preload(rules.preloaded, rules.scratch)
    if "matplotlib" in sys.modules:
        figures.prepare()
    np.seterr(all="ignore")


def preload(packages: tuple[str, ...], scratch: str) -> None:
    # Importing PyTorch's optimisers makes a folder for compiled code, and leaves it behind.
    if "torch" in packages:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch
    for name in ("numpy", *packages):
        with suppress(Exception):  # The code that needs it will meet this again, and report it.
            for module in (name, *LATE_IMPORTS.get(name, ())):
                import_module(module)


def _hide_other_packages(rules: Rules) -> None:
    """They are absent, to `import` and to a library that looks for its optional extras."""

    class CoursePackages(PathFinder):
        @classmethod
        def find_spec(
            cls, name: str, path: Sequence[str] | None = None, target: Any = None
        ) -> ModuleSpec | None:
            known = name in rules.importable or name in sys.stdlib_module_names
            if path is None and not known and not name.startswith("_sysconfig"):
                path = [entry for entry in sys.path if entry not in rules.listable]
            return super().find_spec(name, path, target)

    sys.path[:] = rules.listable
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, CoursePackages]
