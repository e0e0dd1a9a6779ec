"""Notices when the student's own code uses what a problem forbids.

The host compiles that code so that all it calls, or passes to a call, goes through `used` first.
Objects are compared and not names, so an alias counts, and a variable of the same name does not.
"""

import builtins
import functools
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import ismethod, isroutine
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from grader.sandbox.messages import Place

LOOPS = "loops"
USED, LOOPED = "__grader_used__", "__grader_looped__"

found: dict[str, Place] = {}
_objects: dict[int, tuple[str, object]] = {}  # By `id`: its name, and itself to hold that id.
_methods: dict[str, list[tuple[str, type]]] = {}  # By a method's name: its full name and its class.
_modules: dict[str, str] = {}  # By the start of the names of its submodules.
_names: list[str] = []
_excuses = 0


def resolve(name: str) -> Any:
    in_builtins = hasattr(builtins, name.partition(".")[0])
    return pkgutil.resolve_name(f"builtins.{name}" if in_builtins else name)


def forbid(names: tuple[str, ...]) -> None:
    vars(builtins).update({USED: _used, LOOPED: _looped})
    _names[:] = names
    _objects.clear()
    _methods.clear()
    _modules.clear()
    for name in (name for name in names if name != LOOPS):
        target = resolve(name)
        members = [target]
        if isinstance(target, ModuleType):
            members = _offered_by(target)
            _modules[f"{target.__name__}."] = name
        _objects.update({id(member): (name, member) for member in members if callable(member)})
        owner, _, method = name.rpartition(".")
        if owner and isinstance(kind := resolve(owner), type):
            _methods.setdefault(method, []).append((name, kind))


def _offered_by(module: ModuleType) -> list[object]:
    """Not what it has imported for its own use, as `statistics` has `math.sqrt`."""
    members = vars(module)
    if "__all__" in members:
        return [members.get(name) for name in members["__all__"]]

    def is_own(member: object) -> bool:
        home = str(getattr(member, "__module__", None) or module.__name__).lstrip("_")
        if isinstance(member, type):
            return home.startswith(module.__name__)
        return home.partition(".")[0] == module.__name__.partition(".")[0]

    return [member for name, member in members.items() if name[0] != "_" and is_own(member)]


@contextmanager
def excused() -> Iterator[None]:
    """A file's top level may try the work out against the very function that it must not use."""
    global _excuses
    _excuses += 1
    try:
        yield
    finally:
        _excuses -= 1


def _used(value: Any) -> Any:
    inner = value.func if type(value) is functools.partial else value
    if id(inner) in _objects:
        _note(_objects[id(inner)][0])
    elif type(inner) is BuiltinMethodType or type(inner) is MethodType:
        for name, kind in _methods.get(getattr(inner, "__name__", ""), ()):
            # A class of the student's may have a method of the same name.
            own = getattr(type(inner.__self__), inner.__name__, None)
            if isinstance(inner.__self__, kind) and id(own) in _objects:
                _note(name)
    if _modules and (isinstance(inner, type) or isroutine(inner)) and not ismethod(inner):
        home = f"{getattr(inner, '__module__', '')}."
        for start, name in _modules.items():
            if home.startswith(start):
                _note(name)
    return value


def _looped(value: Any) -> Any:
    if LOOPS in _names:
        _note(LOOPS)
    return value


def _note(name: str) -> None:
    if not _excuses and name not in found:
        frame = sys._getframe(2)
        found[name] = frame.f_code.co_filename, frame.f_lineno
