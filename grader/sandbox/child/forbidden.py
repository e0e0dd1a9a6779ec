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
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from grader.sandbox.messages import Place

LOOPS = "loops"
USED, LOOPED = "__grader_used__", "__grader_looped__"

found: dict[str, Place] = {}
_objects: dict[
    int, tuple[str, object]
] = {}  # By `id`: its name, and itself to keep the id its own.
_methods: dict[str, list[tuple[str, type]]] = {}  # By a method's name: its full name and its class.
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
    for name in (name for name in names if name != LOOPS):
        target = resolve(name)
        members = vars(target).values() if isinstance(target, ModuleType) else [target]
        _objects.update({id(member): (name, member) for member in members if callable(member)})
        owner, _, method = name.rpartition(".")
        if owner and isinstance(kind := resolve(owner), type):
            _methods.setdefault(method, []).append((name, kind))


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
    return value


def _looped(value: Any) -> Any:
    if LOOPS in _names:
        _note(LOOPS)
    return value


def _note(name: str) -> None:
    if not _excuses and name not in found:
        frame = sys._getframe(2)
        found[name] = frame.f_code.co_filename, frame.f_lineno
