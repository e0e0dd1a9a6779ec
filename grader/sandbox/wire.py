"""Frames on the channel. Each size is checked before it is allocated."""

import struct
from collections.abc import Callable
from typing import NamedTuple

MAX_TREE = 4 << 20  # Decoding can multiply this by about 60, so it is the tighter limit.
MAX_BULK = 64 << 20
HEADER = struct.Struct("<QQ")

Frame = tuple[bytes, bytes]  # A msgpack tree, and the raw contents of the arrays that it names.


class WireError(Exception):
    """A value or a frame that cannot cross."""


class Room(NamedTuple):
    """The largest frame that a child may send."""

    tree: int = MAX_TREE
    bulk: int = MAX_BULK

    def after(self, request: Frame) -> "Room":
        """Large data that a check hands over may come back, both changed and returned."""
        tree, bulk = map(len, request)
        return Room(max(self.tree, MAX_TREE + 2 * tree), max(self.bulk, MAX_BULK + 2 * bulk))

    def check(self, tree: int, bulk: int) -> None:
        if tree > self.tree or bulk > self.bulk:
            raise WireError(
                f"the value is over {self.bulk >> 20} MB of arrays "
                f"or {self.tree >> 20} MB of other data"
            )


UNLIMITED = Room(1 << 60, 1 << 60)


def to_bytes(frame: Frame) -> bytes:
    return b"".join((HEADER.pack(*map(len, frame)), *frame))


def read_frame(read: Callable[[int], bytes], room: Room) -> Frame:
    """`read(n)` gives exactly n bytes, or fewer at the end of the stream."""
    header = read(HEADER.size)
    if len(header) < HEADER.size:
        raise EOFError
    tree_size, bulk_size = HEADER.unpack(header)
    room.check(tree_size, bulk_size)
    frame = read(tree_size), read(bulk_size)
    if len(frame[0]) + len(frame[1]) < tree_size + bulk_size:
        raise EOFError
    return frame
