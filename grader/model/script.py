"""A notebook's script: its code cells as one valid Python file, line for line.

    # %% cell 4
    def double(x):
        return 2 * x
    # %% cell 6
    y = double(4)  # typed: %time y = double(4)

A line that is not Python is translated, and keeps what was typed in a comment.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from grader.model.cells import Cell, read_cells
from grader.model.errors import GraderError

HEADER = re.compile(r"^# %% cell (\d+)(?: \((.*)\))?\n", re.M)  # With nbgrader's id, if any.
TYPED = "# typed: "
WHOLE = "notebook.cells"  # In a submission: the script from which several files were taken.

DEFINITION = re.compile(r"^[ \t]*(?:def|class) +(\w+)", re.M)
MAGIC_CALL = re.compile(r"([ \t]*)(.*= *)?get_ipython\(\)\.(\w+)\((['\"].*['\"])\)")
CELL_MAGIC = re.compile(r"((?:[ \t]*\n)*)[ \t]*(%%(\w+).*)\n")
RUNS_ITS_CODE = ("time", "capture", "prun")  # And keeps its names, as timeit does not.
OPTIONS = re.compile(r"^(?:(?:-[lsTD] *\S+|-[rq]|--[\w-]*)(?: +|$))*")
PYLAB = (
    "import numpy, numpy as np, matplotlib, matplotlib.pyplot as plt; from pylab import *; "
    "from numpy.random import *; from numpy.linalg import *; from numpy import *"
)
CHECKER = re.compile(
    r"^(?=from grader\.\w+\.kernel import Checker$|checker( = Checker|\.check)\(.*\)$)", re.M
)
AWAITS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def script_of(cells: Iterable[Cell]) -> str:
    return "".join(
        f"# %% cell {number}{_label(cell)}\n{python_of(cell.source)}"
        for number, cell in enumerate(cells, 1)
        if cell.is_code and cell.source.strip()
    )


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


def as_typed(code: str) -> str:
    """A script's lines as they stand in the notebook."""
    return re.sub(rf"(?m)^.*?{TYPED}", "", code)


def cell_line(source: bytes, line: int) -> str:
    """Where a script's line is in its notebook. Empty for any other file."""
    if is_script(source):
        above = "".join(f"{text}\n" for text in source.decode().split("\n")[:line])
        for number, _, code in split_script(above)[-1:]:
            return f"cell {number} of the notebook, line {code.count(chr(10))}"
    return ""


def describe_line(file: str, source: bytes, line: int) -> str:
    return cell_line(source, line) or f"{file}, line {line}"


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
        rest = python_of(body) if body and magic[3] in RUNS_ITS_CODE else _commented(body)
        return f"{magic[1]}{_writing(magic[2], body)}{TYPED}{magic[2]}\n{rest}"
    if not _error_in(source):
        return source
    python = _without_magics(source)
    if not _error_in(python):
        return python
    # Cut at each definition, so that the error spoils only one.
    parts = re.findall(r"(?:@.*\n)*.*\n(?:(?!def |class |@|import |from ).*\n)*", python)
    return "".join(map(_or_its_error, parts))


def _writing(magic: str, body: str) -> str:
    """What `%%writefile` does with data. A Python file becomes one of the submission's instead."""
    file = re.fullmatch(r"%%(?:write)?file +(-a +|--append +)?['\"]?(.+?)['\"]?\s*", magic)
    if not file or file[2].endswith(".py"):
        return ""
    return f"open({file[2]!r}, {'a' if file[1] else 'w'!r}).write({body!r})  "


def _error_in(code: str) -> tuple[int, str] | None:
    """The line and the message. A cell may hold `await`, or a late future import."""
    try:
        with warnings.catch_warnings(record=True):  # Such as "invalid escape sequence".
            for node in ast.parse(code).body:
                compile(ast.Module([node], []), "cell", "exec", AWAITS, dont_inherit=True)
    except UNPARSABLE as error:
        return getattr(error, "lineno", 1) or 1, getattr(error, "msg", "it is nested too deeply")
    return (code.count("\n"), "unexpected end") if code.endswith("\\\n") else None


def _or_its_error(part: str) -> str:
    """Code with a syntax error becomes a statement that raises it, at that line."""
    if not (error := _error_in(part)):
        return part
    lines = _commented(as_typed(part)).split("\n")[:-1]
    message = re.sub(r" (on|at) line \d+", "", error[1])  # That counts from the part's start.
    names = (DEFINITION.findall(part) or re.findall(r"\A(?:\s*#.*\n)*(\w+) *=[^=]", part))[:1]
    target = f"{names[0]} = " if names and not _error_in(f"{names[0]} = 0\n") else ""
    index = min(error[0], len(lines)) - 1
    lines[index] = f"{target}exec({f'raise SyntaxError({message!r})'!r})  {lines[index]}"
    return "\n".join(lines) + "\n"


def _commented(code: str) -> str:
    return "".join(f"{TYPED}{line}\n" for line in code.split("\n")[:-1])


def _without_magics(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager  # Slow to import.

    typed = source.split("\n")[:-1]
    for index in reversed(range(len(typed) - 1)):  # IPython would join a continued magic's lines.
        if typed[index].endswith("\\") and _is_continued_magic(typed, index):
            typed[index : index + 2] = typed[index][:-1] + typed[index + 1], ""
    try:
        with warnings.catch_warnings(record=True):
            python = TransformerManager().transform_cell("\n".join(typed))  # type: ignore[no-untyped-call]
        lines = python.split("\n")[:-1]
        lines[:0] = [""] * next((n for n, line in enumerate(typed) if line.strip()), 0)
        lines += [""] * (len(typed) - len(lines))
        return "".join(
            f"{_plain_python(call)}  {TYPED}{was}\n"
            if (call := MAGIC_CALL.fullmatch(line)) and line.strip() != was.strip()
            else f"{line}\n"
            for line, was in zip(lines, typed, strict=True)
        )
    except (*UNPARSABLE, RuntimeError, TypeError, IndexError):
        return source


def _is_continued_magic(lines: list[str], index: int) -> bool:
    while index and lines[index - 1].endswith("\\"):
        index -= 1
    return lines[index].lstrip().startswith(("%", "!"))


def _plain_python(call: re.Match[str]) -> str:
    indent, target, method, arguments = call.groups("")
    name, line = [*ast.literal_eval(f"[{arguments}]"), ""][:2]
    command = f"{name} {line}".strip() if method != "getoutput" else ""
    if folder := re.fullmatch(r"(cd|mkdir)(?: -p)? +['\"]?([\w./-]+)['\"]?", command):
        if folder[1] == "mkdir":
            return f"{indent}{target}__import__('os').makedirs({folder[2]!r}, exist_ok=True)"
        if method == "run_line_magic":  # `!cd` lasts only as long as its shell.
            return f"{indent}{target}__import__('os').chdir({folder[2]!r})"
    if method != "run_line_magic":
        return f"{indent}{target}None"
    if name in RUNS_ITS_CODE and not _error_in(code := OPTIONS.sub("", line)) and code:
        return f"{indent}{target}{code}"
    if name == "run" and (script := re.search(r"(\w+)\.py\b", line)) and not indent:
        return f"from {script[1]} import *"
    return PYLAB if name == "pylab" and not indent else f"{indent}{target}None"
