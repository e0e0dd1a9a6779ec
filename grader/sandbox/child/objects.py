"""The child's table of shared objects."""

import collections
import io
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np

from grader.sandbox import tensors
from grader.sandbox.child.faults import lineage_of
from grader.sandbox.sharing import SharedObjects
from grader.sandbox.values import plain_number

CONTAINERS = (list, dict, tuple, set, frozenset)


class ChildObjects(SharedObjects):
    def __init__(self, call_back: Callable[..., object]) -> None:
        super().__init__(1)
        self.call_back = call_back
        self.in_bulk = False  # Within a container whose items are too many to keep track of.

    def write(self, value: Any) -> object:
        """A lone NumPy float reaches the check as Python's, and must come back as itself."""
        if isinstance(value, np.floating) and not self.in_bulk:
            return self.write_object(value)
        return super().write(value)

    def write_content(self, value: Any) -> list[object] | None:
        outer = self.in_bulk
        self.in_bulk = outer or not (isinstance(value, tuple) and len(value) <= 20)
        try:
            return super().write_content(value)
        finally:
            self.in_bulk = outer

    def describe(self, value: Any) -> list[object]:
        """Its data, if it is data. If there is more to it: its class, and the methods that a
        subclass of a container has of its own."""
        if isinstance(value, np.floating):
            return [float(value)]
        if (number := plain_number(value)) is not None:
            return [self.write(number), type(value).__name__, []]
        content, kind = self.write_content(value), type(value)
        if isinstance(value, type) and issubclass(value, Exception):
            return [None, "type", [], lineage_of(value)]
        if content is None:
            return [None, kind.__name__, tensors.layer_names(kind)]
        if not isinstance(value, CONTAINERS) or kind in CONTAINERS:
            return [content]
        own = [base for base in kind.__mro__ if base not in (*CONTAINERS, object)]
        in_library = all(base.__module__ == "collections" for base in own)
        methods = {name for base in own for name in vars(base)}
        return [
            content,
            kind.__name__,
            sorted(methods & {"__missing__"} if in_library else methods),
        ]

    def links_of(self, tensor: Any) -> tuple[object, ...]:
        return tensors.links_of(tensor, lambda leaf: True)

    def create(self, *description: Any) -> Any:
        if description:
            return self.read(description[0])

        def callback(*args: object, **kwargs: object) -> object:
            return self.call_back(callback, list(kwargs), *args, *kwargs.values())

        return callback

    def read_tagged(self, tag: str, parts: list[Any]) -> Any:
        if tag == "pickle":  # Only in this direction: the child can trust the host.
            raw, *inner = map(self.read, parts)
            unpickler = _Unpickler(io.BytesIO(raw))
            unpickler.inner = inner
            return unpickler.load()
        if tag == "collection":
            return getattr(collections, parts[0])(*map(self.read, parts[1:]))
        if tag == "namedtuple":
            return _named_tuple(parts[0], *self.read(parts[1]))(*self.read(parts[2]))
        if tag == "read-only":
            array = self.read(parts[0])
            array.flags.writeable = False
            return array
        value = super().read_tagged(tag, parts)
        is_copy = tag == "new" and parts[1:] and parts[1][0] == "pickle"
        if is_copy and not isinstance(value, PurePath | type):
            del self.numbers[id(value)]  # It may change, so the host's is no stand-in for it.
        return value


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return collections.namedtuple(name, fields, rename=True)


class _Unpickler(pickle.Unpickler):
    inner: list[object]

    def persistent_load(self, index: Any) -> object:
        return self.inner[index]
