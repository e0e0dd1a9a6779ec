"""A short hash of plain data."""

import hashlib

from msgspec import msgpack


def fingerprint(data: object, *more: object) -> str:
    """Marks store these, so the method is part of the gradebook's format."""
    return hashlib.sha256(msgpack.encode([data, *more] if more else data)).hexdigest()[:24]
