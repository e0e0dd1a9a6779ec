"""The modules of other graders, which a master's notebooks import."""

import re
import sys
from types import ModuleType
from typing import Any

OLD_NAMES = {
    "ok_": "assertTrue",
    "eq_": "assertEqual",
    "assert_equals": "assertEqual",
    "assert_not_equals": "assertNotEqual",
    "assert_almost_equals": "assertAlmostEqual",
    "assert_not_almost_equals": "assertNotAlmostEqual",
    "assert_raises_regexp": "assertRaisesRegex",
}


class Notebook:
    """Otter's `grader`, or OK's `ok`. Every method does nothing, since we run the tests."""

    def __init__(self, *arguments: object, **options: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments, **options: None


def nose_tools(case: object) -> dict[str, object]:
    """`nose.tools`, which new Pythons cannot import, is a `TestCase`'s methods by other names."""
    methods = (name for name in dir(case) if re.match("assert[A-Z]", name))
    names = OLD_NAMES | {re.sub("[A-Z]", r"_\g<0>", name).lower(): name for name in methods}
    return {name: getattr(case, method) for name, method in names.items()}


def install(packages: list[str]) -> None:
    if "otter" in packages:
        _add("otter", {"Notebook": Notebook})
    if "client" in packages:
        _add("client.api.notebook", {"Notebook": Notebook})
    if "nose" in packages:
        import unittest  # Slow to import.

        _add("nose.tools", nose_tools(unittest.TestCase()))


def _add(name: str, members: dict[str, object]) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    package, _, last = name.rpartition(".")
    if package:
        _add(package, {last: module})
