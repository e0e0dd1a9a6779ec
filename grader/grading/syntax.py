"""Syntax that the student's Python has, and the one that grades does not."""

import ast
import io
import re
import sys
import tokenize
import warnings

# How each version's additions look on a line that an older one cannot read.
ADDED = {
    (3, 11): r"except\s*\*|\w\[(.*, *)?\*\w",
    (3, 12): r"""\b(def|class) \w+\[|^type \w+.*=|\br?fr?(["'])((?!\2).)*\{[^}]*(\2|\\|$)""",
    (3, 14): r"""\bt["']|except [\w.]+, *[A-Z]""",
}


def looks_newer(line: str) -> bool:
    return any(sys.version_info < added and re.search(form, line) for added, form in ADDED.items())


def line_too_new(source: str, version: tuple[int, int]) -> int:
    """The first line that this Python reads and `version` does not, or 0."""
    with warnings.catch_warnings(record=True):
        try:
            ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return 0
        try:
            ast.parse(source, feature_version=version)
        except SyntaxError as error:
            return error.lineno or 1
    return _newer_f_string(source) if version < (3, 12) else 0


def _newer_f_string(source: str) -> int:
    """`feature_version` lets these pass. Until 3.12, what stands between an f-string's braces
    could hold neither its quote, a backslash, a comment, nor (in single quotes) a line break."""
    quotes: list[str] = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        kind = tokenize.tok_name[token.type]
        is_text = kind in ("FSTRING_MIDDLE", "FSTRING_END")
        around = quotes[:-1] if is_text else quotes
        broken = kind == "NL" and any(len(quote) == 1 for quote in around)
        if around and (
            broken or kind == "COMMENT" or any(s in token.string for s in (*around, "\\"))
        ):
            return token.start[0]
        if kind == "FSTRING_START":
            quotes.append(token.string.lstrip("fFrR"))
        elif kind == "FSTRING_END":
            quotes.pop()
    return 0
