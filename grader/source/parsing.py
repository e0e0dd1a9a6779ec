"""Parses Python that people wrote, and keeps a syntax error to the statement that has it."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

TYPED = "# typed: "  # After a line that we have rewritten: what it was.
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
DEFINITION = re.compile(r"^[ \t]*(?:async +)?(?:def|class) +(\w+)", re.M)
CLASS = re.compile(r"(@.*\n)*class ")
# A line that has lost its indentation, with further methods below it.
CUTS_A_CLASS = re.compile(r"(?![Cc]la|def |@)(.*\n)+?[ \t]+def ")
RAISES = 'exec("raise SyntaxError('  # It stands in the place of what could not be parsed.
MAX_ERRORS = 20  # What follows them is spoilt as a whole.
MAX_JOINED = 20_000  # Characters of a string or a bracket whose lines are not indented.


def parse(code: str, file: str = "<unknown>") -> ast.Module:
    with warnings.catch_warnings(record=True):  # Such as "invalid escape sequence".
        return ast.parse(code, file)


def error_in(code: str) -> tuple[int, str] | None:
    """The line and the message. As in a cell, `await` and a late future import are allowed."""
    try:
        with warnings.catch_warnings(record=True):
            for node in ast.parse(code).body:
                flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
                compile(ast.Module([node], []), "cell", "exec", flags, dont_inherit=True)
    except UNPARSABLE as error:
        return getattr(error, "lineno", 1) or 1, getattr(error, "msg", "it is nested too deeply")
    return (code.count("\n"), "unexpected end") if code.endswith("\\\n") else None


def as_typed(code: str) -> str:
    return re.sub(rf"(?m)^.*?{TYPED}", "", code)


def commented(code: str) -> str:
    return "".join(f"{TYPED}{line}\n" for line in code.split("\n")[:-1])


@lru_cache(maxsize=16)
def isolate_errors(code: str) -> str:
    """Valid Python with the same lines, in which a broken statement or method raises its error."""
    parts: list[str] = []
    for part in _statements(code.replace("\0", " ").removesuffix("\n") + "\n"):
        if parts and CUTS_A_CLASS.match(part) and CLASS.match(parts[-1]) and error_in(part):
            part = parts.pop() + part
        parts.append(part)
    for index, part in enumerate(parts):
        method = re.search(r"^([ \t]+)(?:async +)?def ", part, re.M)
        if method and CLASS.match(part) and error_in(part):
            head, *members = _statements(part, method[1])
            mended = head + "".join(_or_its_error(member, method[1]) for member in members)
            part = part if error_in(mended) else mended
        parts[index] = _or_its_error(part)
    return "".join(parts)


def _statements(code: str, indent: str = "") -> Iterator[str]:
    """Cuts at the lines with this indentation, since the parser stops at the first error."""
    start = rf"^(?={indent}(?!(?:else|elif|except|finally|return)\b)[@A-Za-z_])"
    pieces, errors = [piece for piece in re.split(start, code, flags=re.M) if piece][::-1], 0
    while pieces and errors < MAX_ERRORS:
        part = last = pieces.pop()
        while pieces and last.lstrip().startswith("@"):
            part += (last := pieces.pop())
        joined, count = part, 0
        while error := _error_at(joined, indent):
            is_open = re.search("never closed|triple-quoted|unexpected (end|EOF)", error[1])
            if not is_open or count == len(pieces) or len(joined) > MAX_JOINED or count > 200:
                joined, count, errors = part, 0, errors + 1
                break
            count += 1
            joined += pieces[-count]
        del pieces[len(pieces) - count :]
        yield joined
    if pieces:
        yield "".join(pieces[::-1])


def _error_at(code: str, indent: str) -> tuple[int, str] | None:
    error = error_in(f"class _:\n{code}" if indent else f"\n{code}")
    return error and (max(error[0] - 1, 1), error[1])


def _or_its_error(part: str, indent: str = "") -> str:
    if not (error := _error_at(part, indent)):
        return part
    lines = commented(as_typed(part)).split("\n")[:-1]
    message = re.sub(r" (on|at) line \d+", "", error[1])  # That counts from the part's start.
    target = ""
    for name in (re.findall(r"\A\s*(\w+) *=[^=]", part) or DEFINITION.findall(part))[:1]:
        if not error_in(f"{name} = 0\n"):
            target = f"def {name}(*_, **__): " if indent else f"{name} = "
    index = min(error[0], len(lines)) - 1
    lines[index] = f'{indent}{target}{RAISES}%r)" % {message!r})  {lines[index]}'
    return "\n".join(lines) + "\n"
