"""Records the calls that student code makes to its own methods, or to a library's functions."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from grader.sandbox import wire
from grader.sandbox.child.loader import Loader
from grader.sandbox.values import Codec

MAX_CALLS = 2000


class Copier:
    """Copies values as they are now, until one reply could hold no more."""

    def __init__(self) -> None:
        self.tree_left, self.bulk_left = wire.MAX_TREE // 2, wire.MAX_BULK // 2

    def copy(self, value: object) -> object:
        """None for what is not data, or is too large."""
        if type(value) in (float, bool, type(None)):
            self.tree_left -= 30
            return value if self.tree_left > 0 else None
        try:
            frame = Codec().pack(value, wire.Room())
        except wire.WireError:
            return None
        tree, bulk = map(len, frame)
        # No one value may use up the room of those that follow.
        if tree > self.tree_left // 4 or bulk > self.bulk_left // 4:
            return None
        self.tree_left -= tree + 20
        self.bulk_left -= bulk
        return value.copy() if type(value) is np.ndarray else Codec().unpack(frame)

    def attributes(self, instance: object) -> dict[str, object]:
        return self.named(getattr(instance, "__dict__", {}))

    def named(self, found: dict[str, Any]) -> dict[str, object]:
        copies = {name: self.copy(value) for name, value in found.items()}
        return {key: copy for key, copy in copies.items() if copy is not None or found[key] is None}


@contextmanager
def keeping_variables(function: Any, kept: dict[str, object]) -> Iterator[None]:
    """Fills `kept` with the data in the function's local variables, as its call left them."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    frames: list[FrameType] = []

    def notice(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code is code:
            frames.append(frame)
            sys.setprofile(None)

    sys.setprofile(notice)
    try:
        yield
    finally:
        sys.setprofile(None)
        if frames:  # It is let go here, which closes any file that it left open.
            kept.update(Copier().named(dict(frames.pop().f_locals)))


@contextmanager
def watching(loader: Loader, methods: Iterable[str]) -> Iterator[list[tuple[Any, ...]]]:
    """Records the outermost calls of these methods, on every class of the student's.

    A full name, such as "numpy.linalg.solve", is a library's function, and all of its calls count.
    """
    calls: list[tuple[Any, ...]] = []
    instances: list[object] = []
    copier = Copier()
    busy = False

    def watched(method: FunctionType, name: str) -> Callable[..., object]:
        @functools.wraps(method)
        def call(instance: object, /, *args: object, **kwargs: object) -> object:
            nonlocal busy
            if busy or len(calls) >= MAX_CALLS:
                return method(instance, *args, **kwargs)
            order = method.__code__.co_varnames
            named = sorted(kwargs, key=lambda key: order.index(key) if key in order else len(order))
            given = [copier.copy(value) for value in (*args, *(kwargs[key] for key in named))]
            busy = True
            try:
                result = method(instance, *args, **kwargs)
            finally:
                busy = False
            if not any(seen is instance for seen in instances):
                instances.append(instance)
            number = next(n for n, seen in enumerate(instances) if seen is instance)
            state = copier.attributes(instance)
            calls.append((type(instance).__name__, number, name, given, copier.copy(result), state))
            return result

        return call

    def watched_function(function: Any, library: str, name: str) -> Callable[..., object]:
        @functools.wraps(function)
        def call(*args: object, **kwargs: object) -> object:
            if len(calls) >= MAX_CALLS:
                return function(*args, **kwargs)
            given = [copier.copy(value) for value in (*args, *kwargs.values())]
            result = function(*args, **kwargs)
            calls.append((library, 0, name, given, copier.copy(result), {}))
            return result

        return call

    own = {*loader.modules, *loader.program.borrowed}
    classes = {
        base
        for module in loader.modules.values()
        for value in vars(module).values()
        if isinstance(value, type)
        for base in value.__mro__
        if base.__module__ in own
    }
    originals: list[tuple[object, str, Any]] = [
        (owner, name, vars(owner)[name])
        for owner in classes
        for name in methods
        if isinstance(vars(owner).get(name), FunctionType)
    ]
    for owner, name, method in originals:
        setattr(owner, name, watched(method, name))
    for full_name in (name for name in methods if "." in name):
        library, _, name = full_name.rpartition(".")
        function = pkgutil.resolve_name(full_name)
        # The student may have imported it under any name.
        for module in (sys.modules[library], *loader.modules.values()):
            for alias in [key for key, value in vars(module).items() if value is function]:
                originals.append((module, alias, function))
                setattr(module, alias, watched_function(function, library, name))
    try:
        yield calls
    finally:
        for owner, name, method in originals:
            setattr(owner, name, method)
