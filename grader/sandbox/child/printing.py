"""Keeps what student code prints, and the warnings that it gives."""

import io
import sys
import warnings
from contextlib import suppress
from typing import Any

from grader.model.text import cut_mark
from grader.sandbox.messages import MAX_OUTPUT, MAX_WARNINGS

LATER_BYTES = bytes(range(0x80, 0xC0))  # In UTF-8, each character has one byte that is not these.


class Printed(io.RawIOBase):
    """The start and the end of what is written to `sys.stdout` or `sys.stderr`."""

    def __init__(self, name: str, descriptor: int) -> None:
        self.name, self.descriptor = name, descriptor
        self.kept = bytearray()
        self.cut = 0
        self._attach()

    def _attach(self) -> None:
        raw: Any = self
        self.stream = io.TextIOWrapper(raw, "utf-8", "replace", "\n")
        setattr(sys, self.name, self.stream)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.descriptor

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        self.kept += data
        if len(self.kept) > MAX_OUTPUT:
            middle = self.kept[MAX_OUTPUT // 4 : -MAX_OUTPUT // 4]
            self.cut += len(middle.translate(None, LATER_BYTES))
            del self.kept[MAX_OUTPUT // 4 : -MAX_OUTPUT // 4]
        return len(data)

    def take(self) -> str:
        with suppress(Exception):  # The student's code may have put a stream of its own there.
            getattr(sys, self.name).flush()
        try:
            self.stream.flush()
        except ValueError:  # Or detached ours.
            self._attach()
        if self.cut:
            self.kept[MAX_OUTPUT // 4 : MAX_OUTPUT // 4] = cut_mark(self.cut).encode()
        text = self.kept.decode(errors="replace")
        self.kept.clear()
        self.cut = 0
        return text


def keep_warnings() -> list[tuple[str, str]]:
    """A list to which each warning is added, with its nearest built-in class."""
    kept: list[tuple[str, str]] = []

    def show(message: object, category: type, *place: object) -> None:
        if len(kept) < MAX_WARNINGS:
            base = next(base for base in category.__mro__ if base.__module__ == "builtins")
            kept.append((base.__name__, str(message)[:500].encode(errors="replace").decode()))

    warnings.simplefilter("always")
    setattr(warnings, "showwarning", show)  # noqa: B010
    return kept
