"""Text from files that people saved, and text that goes back to people."""

import re
from collections.abc import Callable
from importlib.util import decode_source
from pathlib import Path
from typing import TypeVar

import msgspec
from charset_normalizer import from_bytes

from grader.model.errors import GraderError

T = TypeVar("T")

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
CUT = re.compile(r"\n\[\.\.\. (\d[\d,]{0,15}) characters cut \.\.\.\]\n")
CODING_LINE = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")


def decode(raw: bytes) -> str:
    """Text saved as UTF-8, UTF-16 or Windows-1252, with "\\n" line ends."""
    # A one-character sample: take the first encoding that fits, and guess no language.
    match = from_bytes(
        raw, steps=1, chunk_size=1, threshold=10, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_python(raw: bytes) -> bytes:
    """Source as Python reads it, in UTF-8, which any coding line then names."""
    try:
        text = decode_source(raw) if b"\0" not in raw else decode(raw)
    except (SyntaxError, ValueError, LookupError):  # An editor saved it in a form of its own.
        text = decode(raw)
    return as_utf8(text)


def as_utf8(source: str) -> bytes:
    return CODING_LINE.sub(r"\1utf-8", source).encode(errors="replace")


def clean(text: str, limit: int = 2000) -> str:
    """Printable, and cut in the middle to about `limit` characters.

    Text may be cut again on its way, so the count takes in what earlier cuts took.
    """
    if len(text) > limit + len(cut_mark(10**12)):
        start, end, taken = limit // 2, len(text) - limit // 2, 0
        for earlier in CUT.finditer(text):
            if earlier.end() > start and earlier.start() < end:
                start, end = min(start, earlier.start()), max(end, earlier.end())
                taken += int(earlier[1].replace(",", "")) - len(earlier[0])
        text = text[:start] + cut_mark(end - start + taken) + text[end:]
    return CONTROL.sub("\ufffd", text)


def cut_mark(count: int) -> str:
    return f"\n[... {count:,} characters cut ...]\n"


def some_of(students: list[str], limit: int = 5) -> str:
    more = f" and {len(students) - limit} more" if len(students) > limit else ""
    return ", ".join(students[:limit]) + more


def read_toml(path: Path, shape: type[T], prepare: Callable[[str], str] = str) -> T:
    """A TOML file as `shape`. A mistake in it is a GraderError with the file and line."""
    try:
        text = prepare(decode(path.read_bytes()))
    except OSError as error:
        raise GraderError(f"{path}: {error.strerror}") from error
    try:
        return msgspec.toml.decode(text, type=shape)
    except msgspec.ValidationError as error:
        form = ". Give a date with its time, as 2027-01-20T23:59:00" * ("datetime" in str(error))
        place = f"{path}:{_line_of_error(text, shape, str(error))}"
        raise GraderError(f"{place}: {error}{form}") from error
    except msgspec.DecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        raise GraderError(f"{path}:{line[1] if line else 1}: {error}") from error


def _line_of_error(text: str, shape: type[T], message: str) -> int:
    """The first line by which the file fails in this way: TOML parsers keep no positions."""
    lines = text.splitlines()
    first = None
    for count in range(len(lines), 0, -1):
        try:
            msgspec.toml.decode("\n".join(lines[:count]), type=shape)
            break
        except msgspec.ValidationError as error:
            if str(error) != message:
                break
            first = count
        except msgspec.DecodeError:
            continue  # Cut inside a value.
    return first or len(lines)
