"""Data as a tree of scalars and tagged lists, and back. Reading a tree never runs its code."""

import math
import numbers
import re
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from grader.sandbox import tables, tensors, wire
from grader.sandbox.wire import Frame, WireError

PLAIN_DTYPE = re.compile(r"[<>|][biufcUSMm][1-9]\d{0,5}(\[\w+\])?")
COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
VIEWS: dict[type, str] = {type(getattr({}, tag)()): tag for tag in ("keys", "values", "items")}
MAX_EMPTY_AXES = 1 << 26


class Codec:
    """Writes and reads plain data. Subclasses say what becomes of other objects."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json  # Array contents go into the tree, and not into the bulk.
        self.chunks: list[Any] = []
        self.bulk = memoryview(b"")

    def pack(self, value: object, room: wire.Room = wire.UNLIMITED) -> Frame:
        return self.frame(self.write(value), room)

    def frame(self, tree: object, room: wire.Room) -> Frame:
        chunks, self.chunks = self.chunks, []
        encoded = msgspec.msgpack.encode(tree)
        room.check(len(encoded), sum(getattr(chunk, "nbytes", len(chunk)) for chunk in chunks))
        return encoded, b"".join(chunks)

    def unpack(self, frame: Frame) -> Any:
        self.bulk = memoryview(frame[1])
        try:
            return self.read_whole(msgspec.msgpack.decode(frame[0]))
        except Exception as error:
            raise WireError(f"garbled data: {error}") from None
        finally:
            self.bulk = memoryview(b"")

    def read_whole(self, tree: Any) -> Any:
        return self.read(tree)

    def write(self, value: Any) -> object:
        kind = type(value)
        if value is None or kind is float or kind is bool:
            return value
        if value is Ellipsis:  # What a stub leaves in a variable.
            return ["ellipsis"]
        if isinstance(value, str):
            return self.write_text(value)
        if isinstance(value, int | np.integer) and kind is not np.timedelta64:
            number = int(value)
            return number if number.bit_length() < 64 else ["int", hex(number)]
        if isinstance(value, float | np.floating | np.bool_):
            return bool(value) if kind is np.bool_ else float(value)
        try:
            return self.write_object(value)
        except RecursionError:
            raise WireError("the value is nested too deeply, or holds itself") from None

    def write_text(self, text: str) -> object:
        plain = type(text) is str and text.isascii()
        return text if plain else str.encode(text, errors="replace").decode()

    def write_object(self, value: Any) -> object:
        if (content := self.write_content(value)) is None:
            raise WireError(f"a {type(value).__name__} is not plain data")
        return content

    def write_content(self, value: Any) -> list[object] | None:
        """None if it is not data."""
        if isinstance(value, np.ndarray):
            return self._write_array(np.asarray(value))
        if isinstance(value, dict):
            return ["dict", *[self.write(part) for pair in value.items() for part in pair]]
        if isinstance(value, list | range | tuple | set | frozenset):
            tag = next((t for t, base in COLLECTIONS.items() if isinstance(value, base)), "list")
            return [tag, *map(self.write, value)]
        if type(value) in VIEWS:
            return [VIEWS[type(value)], *map(self.write, value)]
        if isinstance(value, bytes | bytearray) and not self.as_json:
            self.chunks.append(bytes(value))
            return ["bytes", len(self.chunks[-1])]
        if tensors.is_tensor(value):
            array, *others = tensors.parts_of(value)
            linked = map(self.write, self.links_of(value))
            return ["tensor", self._write_array(array), *others, *linked]
        if tensors.is_jax_array(value):
            return self._write_array(np.asarray(value))
        if parts := tables.parts_of(value):
            # The parts are made for the journey: they are no objects to be shared.
            plain = Codec(self.as_json)
            plain.chunks = self.chunks
            return [parts[0], *map(plain.write, parts[1:])]
        if (number := plain_number(value)) is not None:
            return ["number", Codec().write(number)]
        if isinstance(value, numbers.Complex):
            return ["complex", float(value.real), float(value.imag)]
        return None

    def links_of(self, tensor: Any) -> tuple[object, ...]:
        """What ties a tensor to others. A plain copy has no ties."""
        return ()

    def _write_array(self, array: Any) -> list[object]:
        if not PLAIN_DTYPE.fullmatch(array.dtype.str):
            return ["objects", array.shape, ["list", *map(self.write, array.ravel().tolist())]]
        if self.as_json:
            return ["array", array.dtype.str, array.shape, self.write(array.ravel().tolist())]
        self.chunks.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return ["array", array.dtype.str, array.shape]

    def read(self, tree: Any) -> Any:
        if type(tree) is list:
            return self.read_tagged(tree[0], tree[1:])
        if tree is None or type(tree) in (float, int, str, bool):
            return tree
        raise WireError(f"a {type(tree).__name__} is not plain data")

    def read_tagged(self, tag: str, parts: list[Any]) -> Any:
        if tag == "array":
            code, shape = parts[:2]
            if self.as_json:
                return np.array(self.read(parts[2]), code).reshape(shape)
            if not PLAIN_DTYPE.fullmatch(code):
                raise WireError("not an array of numbers or text")
            raw = self.take(_size_of(shape) * np.dtype(code).itemsize)
            return np.frombuffer(raw, code).reshape(shape).copy()
        if tag == "objects":
            items = self.read(parts[1])
            _size_of(parts[0])
            return np.fromiter(items, object, len(items)).reshape(parts[0])
        if tag == "bytes":
            return bytes(self.take(parts[0]))
        if tag == "ellipsis":
            return ...
        if tag == "int":
            return int(parts[0], 16)
        values = [self.read(part) for part in parts]
        if tag == "number":
            return values[0]
        if tag == "complex":
            return complex(*values)
        if tag == "dict":
            return dict(zip(values[::2], values[1::2], strict=True))
        if tag == "keys":
            return dict.fromkeys(values).keys()
        if tag == "values":
            return dict(enumerate(values)).values()
        if tag == "items":
            return dict(values).items()
        if tag == "tensor":
            return tensors.build(*values)
        return COLLECTIONS[tag](values) if tag in COLLECTIONS else tables.build(tag, values)

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.bulk):
            raise WireError("an array is larger than its bytes")
        taken, self.bulk = self.bulk[:size], self.bulk[size:]
        return taken


def plain_number(value: Any) -> int | Fraction | float | None:
    """Python's own form of another library's real number, such as SymPy's."""
    if isinstance(value, int | float | Fraction | np.generic):
        return None
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    # SymPy's Float does not say that it is Real, but it has the mark of mpmath's reals.
    is_float = isinstance(value, numbers.Number) and hasattr(type(value), "_mpf_")
    return float(value) if is_float or isinstance(value, numbers.Real) else None


def _size_of(shape: list[int]) -> int:
    sound = len(shape) <= 32 and all(type(length) is int and length >= 0 for length in shape)
    # An empty array may not claim long axes: one loop over it would never end.
    if not sound or (0 in shape and math.prod(length or 1 for length in shape) > MAX_EMPTY_AXES):
        raise WireError("not the shape of an array")
    return math.prod(shape)


class _Copier(Codec):
    def __init__(self, keep_objects: bool) -> None:
        super().__init__()
        self.kept: list[object] | None = [] if keep_objects else None

    def write_object(self, value: Any) -> object:
        if (content := self.write_content(value)) is not None or self.kept is None:
            return content
        self.kept.append(value)
        return ["kept", len(self.kept) - 1]

    def read_tagged(self, tag: str, parts: list[Any]) -> Any:
        if tag == "kept" and self.kept:
            return self.kept[parts[0]]
        return super().read_tagged(tag, parts)


def copy_data(value: object, keep_objects: bool = False) -> Any:
    """A deep copy of the data in `value`. Other objects become None, unless they are to be kept."""
    copier = _Copier(keep_objects)
    return copier.unpack(copier.pack(value))


def to_json(value: object) -> object:
    """The tree with its arrays written out, for values that we store ourselves."""
    return Codec(as_json=True).write(value)


def from_json(tree: object) -> Any:
    return Codec(as_json=True).read(tree)
