"""A notebook's script: its code cells as one valid Python file, line for line.

    # %% cell 4
    def double(x):
        return 2 * x
    # %% cell 6
    y = double(4)  # typed: %time y = double(4)

A line that is not Python is translated, and keeps what was typed in a comment.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from grader.model.errors import GraderError
from grader.source.ipython import CELL_MAGIC, RUNS_ITS_CODE, with_history, without_magics, writing
from grader.source.notebook import Cell, read_cells
from grader.source.parsing import TYPED, commented, error_in, isolate_errors

HEADER = re.compile(r"^# %% cell (\d+)(?: \((.*)\))?\n", re.M)  # With nbgrader's id, if any.
OR = "|"  # "a.py|7" is another version of a.py that a notebook may hold.

CHECKER = re.compile(
    r"^(?=from grader\.\w+\.kernel import Checker$|checker( = Checker|\.check)\(.*\)$)", re.M
)
MAIN_GUARD = re.compile(r"^if __name__ *== *.__main__.", re.M)
DISPLAY_IMPORT = re.compile(
    r"^( *)from IPython(?:(?:\.core)?\.display import (\w[\w, ]*)| import (display)) *(?=#|$)", re.M
)
KERNEL_NAMES = {"display": "display = print", "get_ipython": "get_ipython = lambda: None"}


def script_of(cells: Iterable[Cell]) -> str:
    """A cell with no code has a header only if it marks the place of a test."""
    numbered = [
        (number, cell)
        for number, cell in enumerate(cells, 1)
        if (cell.is_code and (cell.source.strip() or cell.grade_id))
        or cell.grade_id.startswith("after ")
    ]
    codes = with_history([python_of(cell.source if cell.is_code else "") for _, cell in numbered])
    headers = (f"# %% cell {number}{_label(cell)}\n" for number, cell in numbered)
    return "".join(header + code for header, code in zip(headers, codes, strict=True))


def as_in_kernel(script: str, start: str, before_each_cell: str) -> str:
    """With what a kernel provides, and two lines of Python that take the headers' places."""
    provided = [line for name, line in KERNEL_NAMES.items() if name in script]
    first = "; ".join(filter(None, [*provided, start, before_each_cell]))
    rest = DISPLAY_IMPORT.sub(_shown_nowhere, script.partition("\n")[2])
    rest = HEADER.sub(lambda header: f"{before_each_cell}\n", rest)
    return f"{first}\n{MAIN_GUARD.sub('if True', rest)}"


def _shown_nowhere(line: re.Match[str]) -> str:
    """There is no screen for `clear_output()` or `Markdown(...)`, so they do nothing."""
    names = [each.split()[-1] for each in (line[2] or line[3]).split(",") if each.strip()]
    return f"{line[1]}{' = '.join(names)} = __import__('unittest.mock').mock.Mock()"


def read_script(path: Path) -> bytes:
    """That of one of the course's own notebooks."""
    try:
        return _script_in(path.read_bytes())
    except GraderError as error:
        raise GraderError(f"{path}: {error}") from error


@lru_cache(maxsize=16)
def _script_in(raw: bytes) -> bytes:
    return script_of(read_cells(raw)).encode()


def _label(cell: Cell) -> str:
    return f" ({cell.grade_id})" if cell.grade_id.isprintable() and cell.grade_id else ""


def is_script(source: bytes) -> bool:
    return source.startswith(b"# %% cell ")


def split_script(script: str) -> list[tuple[int, str, str]]:
    """Each cell's number, header and code."""
    found = list(HEADER.finditer(script))
    ends = [*(header.start() for header in found[1:]), len(script)]
    return [(int(h[1]), h[0], script[h.end() : end]) for h, end in zip(found, ends, strict=False)]


def cell_line(source: bytes, line: int) -> str:
    """Where a script's line is in its notebook. Empty for any other file."""
    if is_script(source):
        above = "".join(f"{text}\n" for text in source.decode().split("\n")[:line])
        for number, _, code in split_script(above)[-1:]:
            return f"cell {number} of the notebook, line {code.count(chr(10))}"
    return ""


@contextmanager
def naming_cells(path: Path, source: bytes) -> Iterator[Path]:
    """An error at `path:41:` is told by its cell, if `source` is a script."""
    try:
        yield path
    except GraderError as error:
        if not is_script(source):
            raise
        lines = re.compile(rf"(?:(?<={re.escape(str(path))}):|(?<= at) line )(\d+)")
        raise GraderError(
            lines.sub(lambda at: f" ({cell_line(source, int(at[1]))})", str(error))
        ) from error


@lru_cache(maxsize=512)  # Most of a class's notebooks share many cells.
def python_of(source: str) -> str:
    """One cell, with as many lines as it had."""
    source = source.replace("\0", " ").removesuffix("\n") + "\n"
    source = CHECKER.sub(TYPED, HEADER.sub("#\n", source))
    if magic := CELL_MAGIC.match(source):
        body = source[magic.end() :]
        rest = python_of(body) if body and magic[3] in RUNS_ITS_CODE else commented(body)
        return f"{magic[1]}{writing(magic[2], body)}{TYPED}{magic[2]}\n{rest}"
    if not error_in(source):
        return source
    python = without_magics(source)
    return isolate_errors(python) if error_in(python) else python
