"""Makes a call between two processes behave as it would in one.

Each object that crosses gets a number, under which both sides keep it. When it crosses again,
only its number does, so it is the same object as before. Each message also carries the new
contents of every shared list, dict, set, array, table and tensor that its sender has changed.
"""

import hashlib
import operator
import pickle
from collections import OrderedDict
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from grader.sandbox import tables, tensors, wire
from grader.sandbox.values import Codec
from grader.sandbox.wire import Frame, WireError

State = tuple[object, list[Any]]  # What compares by value, and what by identity.
MAX_COPIED = 1 << 18  # An array's bytes are quicker to copy than to hash, but take memory.


class SharedObjects(Codec):
    """One side's table. The host numbers its objects 0, 2, 4..., and the child 1, 3, 5..."""

    def __init__(self, first_number: int) -> None:
        super().__init__()
        self.objects: dict[int, Any] = {}
        self.numbers: dict[int, int] = {}  # By `id`.
        self.states: dict[int, State] = {}  # Of those that can change, as last sent or received.
        self.unused_numbers = count(first_number, 2)
        self.saw_repeats = False
        self.changed: list[Any] = []  # By the last message.

    def message(self, header: bytes, values: tuple[object, ...], room: wire.Room) -> Frame:
        known, self.changed = set(self.objects), []
        try:
            changes = self._write_changes()
            trees = [self.write(value) for value in values]
            return self.frame([header, changes, trees, self.release()], room)
        except BaseException:  # The other side will never hear of these.
            self.chunks = []
            for number in self.objects.keys() - known:
                self.forget(number)
            raise

    def read_whole(self, tree: Any) -> tuple[bytes, list[Any]]:
        header, changes, trees, released = tree
        for number, content in changes:
            _overwrite(self.objects[number], self.read(content))
            self.states[number] = _state_of(self.objects[number])
            self.saw_repeats = True
        self.changed = [self.objects[number] for number, _ in changes]
        values = [self.read(part) for part in trees]
        for number in released:
            self.forget(number)
        return header, values

    def release(self) -> list[int]:
        """Forgets the objects that will never cross again, and returns their numbers."""
        return []

    def remember(self, number: int, value: Any) -> Any:
        self.objects[number], self.numbers[id(value)] = value, number
        if (state := _state_of(value)) != (None, []) or isinstance(value, list | dict | set):
            self.states[number] = state
        return value

    def forget(self, number: int) -> None:
        if self.numbers.get(key := id(self.objects.pop(number))) == number:
            del self.numbers[key]
        self.states.pop(number, None)

    def write_object(self, value: Any) -> object:
        if id(value) in self.numbers:
            return ["shared", self.numbers[id(value)]]
        description = self.describe(value)
        number = next(self.unused_numbers)
        self.remember(number, value)
        return ["new", number, *description]

    def read_tagged(self, tag: str, parts: list[Any]) -> Any:
        if tag == "shared":
            self.saw_repeats = True
            return self.objects[parts[0]]
        if tag != "new":
            return super().read_tagged(tag, parts)
        if parts[0] in self.objects:
            raise WireError("that number is taken")
        return self.remember(parts[0], self.create(*parts[1:]))

    def describe(self, value: Any) -> list[object]:
        """What the other side's `create` needs, for an object that has not crossed before."""
        raise NotImplementedError

    def create(self, *description: Any) -> Any:
        raise NotImplementedError

    def _write_changes(self) -> list[object]:
        changes: list[object] = []
        for number, (summary, items) in list(self.states.items()):
            value = self.objects[number]
            self.states[number] = now = _state_of(value)
            same = len(items) == len(now[1]) and all(map(operator.is_, items, now[1]))
            if not same or summary != now[0]:
                changes.append([number, self.write_content(value)])
        return changes


def _state_of(value: Any) -> State:
    if isinstance(value, dict):
        return None, [*value, *dict.values(value)]
    if isinstance(value, list | set):
        return None, list(value)
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.shape, list(value.flat) if value.dtype == object else []
        if value.nbytes <= MAX_COPIED:
            return (value.shape, np.ndarray.tobytes(value)), []
        raw: Any = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return (value.shape, hashlib.sha256(raw).digest()), []
    if tensors.is_tensor(value):
        grad = value.grad if value.is_leaf else None
        return (_state_of(tensors.as_array(value)), value.requires_grad), [grad]
    if tables.is_sparse(value) or (tables.is_pandas(value) and hasattr(value, "iloc")):
        return hashlib.sha256(pickle.dumps(value, protocol=5)).digest(), []
    return None, []


def _overwrite(target: Any, fresh: Any) -> None:
    """By the built-in classes' own methods, since a subclass's may be student code."""
    if isinstance(target, list):
        list.__setitem__(target, slice(None), fresh)
    elif isinstance(target, dict | set):
        base: Any = next(kind for kind in (OrderedDict, dict, set) if isinstance(target, kind))
        base.clear(target)
        base.update(target, fresh)
    elif isinstance(target, np.ndarray):
        with suppress(ValueError, AttributeError):  # It is read-only, or cannot take that shape.
            if target.shape != fresh.shape:
                target.resize(fresh.shape, refcheck=target.size != fresh.size)
            np.asarray(target)[...] = fresh
    elif tensors.is_tensor(target):
        tensors.overwrite(target, fresh)
    elif tables.is_sparse(target):
        vars(target).update(vars(type(target)(fresh)))
    elif tables.is_pandas(target) and tables.is_pandas(fresh):
        target.__init__(fresh)
    else:
        raise WireError("that object cannot change")
