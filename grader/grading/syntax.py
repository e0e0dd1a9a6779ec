"""Syntax that the student's Python has, and the one that grades does not.

No Python reads a later one's syntax. Ruff does, and says which version added what it meets.
"""

import json
import subprocess
import sys

from ruff.__main__ import find_ruff_bin

from grader.source.parsing import TYPED, as_typed

ADDED = "syntax was added in Python"


def line_too_new(source: str, minor: int) -> int:
    """The first line that this Python reads and Python 3.`minor` does not, or 0."""
    return min(_errors(source, minor)[0], default=0) if minor < sys.version_info.minor else 0


def is_newer(source: str, line: int) -> bool:
    """Whether this Python fails at `line` only because it is too old."""
    lines = source.split("\n")
    start = end = line - 1
    # In a notebook or a shared file, the broken statement has been turned into comments.
    while start > 0 and TYPED in lines[start - 1]:
        start -= 1
    while end < len(lines) and TYPED in lines[end]:
        end += 1
    lines[start:end] = map(as_typed, lines[start:end])
    newer, wrong = _errors("\n".join(lines), sys.version_info.minor)
    return bool(newer - wrong) and line not in wrong


def _errors(source: str, minor: int) -> tuple[set[int], set[int]]:
    """The lines that need a later Python than 3.`minor`, and those that no Python reads."""
    # Syntax errors are reported under any rule, and E902 finds nothing else in a pipe.
    options = "--isolated", "--no-cache", "--select=E902", "--output-format=json"
    command = [find_ruff_bin(), "check", *options, f"--target-version=py3{minor}", "-"]
    done = subprocess.run(command, input=source.encode(), capture_output=True)
    report = done.stdout if done.returncode >= 0 else "[]"  # Code that nests too deeply kills it.
    newer: set[int] = set()
    wrong: set[int] = set()
    for error in json.loads(report):
        (newer if ADDED in error["message"] else wrong).add(error["location"]["row"])
    return newer, wrong
