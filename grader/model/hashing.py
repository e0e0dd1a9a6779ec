"""A short hash of plain data."""

import hashlib

from msgspec import msgpack


def fingerprint(data: object) -> str:
    """Marks store these, so the method is part of the gradebook's format."""
    return hashlib.sha256(msgpack.encode(data)).hexdigest()[:24]
