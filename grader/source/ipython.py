"""What IPython adds to Python, as plain Python on the same lines."""

import ast
import re
import warnings
from contextlib import suppress

from grader.source.names import Names, names_of
from grader.source.parsing import TYPED, UNPARSABLE, as_typed, error_in, parse

HISTORY = re.compile(r"\b(?:_{1,3}|_[0-9]{1,4}|Out)\b")
MAGIC_CALL = re.compile(r"([ \t]*)(.*= *)?get_ipython\(\)\.(\w+)\((['\"].*['\"])\)")
CELL_MAGIC = re.compile(r"((?:[ \t]*\n)*)[ \t]*(%%(\w+).*)\n")
RUNS_ITS_CODE = ("time", "capture", "prun")  # And keeps its names, as timeit does not.
OPTIONS = re.compile(r"^(?:(?:-[lsTD] *\S+|-[rq]|--[\w-]*)(?: +|$))*")
PYLAB = (
    "import numpy, numpy as np, matplotlib, matplotlib.pyplot as plt; from pylab import *; "
    "from numpy.random import *; from numpy.linalg import *; from numpy import *"
)


def with_history(cells: list[str]) -> list[str]:
    """Where a later cell reads `_` or `Out[3]`, a cell keeps the value of its last expression."""
    if not any(map(HISTORY.search, cells)):
        return cells
    last_read: dict[str, int] = {}
    own: set[str] = set()  # IPython leaves alone a name that the notebook has set.
    for index, code in enumerate(cells):
        with suppress(*UNPARSABLE):
            names = names_of(*parse(code).body) if HISTORY.search(code) else Names()
            own |= names.binds
            read = names.reads - own
            last_read |= dict.fromkeys(sorted(filter(HISTORY.fullmatch, read)), index)
    return [
        _keeping_value(code, index + 1, [name for name in last_read if last_read[name] > index])
        for index, code in enumerate(cells)
    ]


def _keeping_value(code: str, count: int, names: list[str]) -> str:
    if not names or not (body := parse(code).body) or not isinstance(last := body[-1], ast.Expr):
        return code
    typed, lines = code.split("\n"), code.encode().split(b"\n")
    first, final = last.lineno - 1, (last.end_lineno or 0) - 1
    if lines[final][last.end_col_offset :].lstrip().startswith(b";"):
        return code
    steps = [f"_oh = globals().get('_oh', {{}}) | ({{}} if _out is None else {{{count}: _out}})"]
    for name in names:
        older = f"['', '', '', *_oh.values()][-{len(name)}]"
        numbered = f"_oh.get({int(name[1:])})" if name[1:].isdigit() else older
        steps.append(f"{name} = {'_oh' if name == 'Out' else numbered}")
    comment = f"  {TYPED}{as_typed(typed[final])}"
    lines[final] = lines[final][: last.end_col_offset] + f"; {'; '.join(steps)}{comment}".encode()
    lines[first] = b"%b_out = %b" % (
        lines[first][: last.col_offset],
        lines[first][last.col_offset :],
    )
    return b"\n".join(lines).decode()


def writing(magic: str, body: str) -> str:
    """What `%%writefile` does with data. A Python file becomes one of the submission's instead."""
    file = re.fullmatch(r"%%(?:write)?file +(-a +|--append +)?['\"]?(.+?)['\"]?\s*", magic)
    if not file or file[2].endswith(".py"):
        return ""
    return f"open({file[2]!r}, {'a' if file[1] else 'w'!r}).write({body!r})  "


def without_magics(source: str) -> str:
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
    if name in RUNS_ITS_CODE and not error_in(code := OPTIONS.sub("", line)) and code:
        return f"{indent}{target}{code}"
    if name == "run" and (script := re.search(r"(\w+)\.py\b", line)) and not indent:
        return f"from {script[1]} import *"
    return PYLAB if name == "pylab" and not indent else f"{indent}{target}None"
