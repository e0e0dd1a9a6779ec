"""Writing files, so that no reader ever sees half of one."""

import csv
import io
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

PARTIAL = ".partial"


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write what takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    with (
        draft_of(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        yield file


def write_whole(path: Path, content: bytes) -> None:
    with draft_of(path) as draft:
        draft.write_bytes(content)


def write_csv(path: Path, rows: Iterable[Iterable[str | float | None]]) -> None:
    table = io.StringIO()
    csv.writer(table).writerows(map(_cell, row) for row in rows)
    text = table.getvalue()
    # Excel needs the byte-order mark to read accents, and scripts are better off without it.
    write_whole(path, text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace"))


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return "" if value is None else f"{value:.10g}"


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    # Where the list separator is a semicolon, a new cell starts after each one.
    return re.sub(r'(^|;)(?=[\s"]*[=+@-])', r"\1'", text)
