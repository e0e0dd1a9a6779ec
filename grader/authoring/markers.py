"""The comments that mark a solution block. Any doubt about one is an error, and never a leak."""

import io
import re
import tokenize
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from grader.model.errors import GraderError

START = "# *** START CODE HERE ***"
END = "# *** END CODE HERE ***"

# A prompt starts a block in some courses, and in others it only stands above or inside one.
Marker = Literal["start", "prompt", "end", "doubtful"]
PHRASES: dict[Marker, str] = {
    "start": "START CODE HERE, BEGIN SOLUTION, START OF YOUR CODE, YOUR CODE STARTS HERE, "
    "START YOUR CODE, START YOUR CODE HERE, BEGIN YOUR CODE, YOUR CODE BEGINS HERE, "
    "START SOLUTION, CODE STARTS HERE",
    "prompt": "YOUR CODE HERE, REPLACE PASS STATEMENT WITH YOUR CODE",
    "end": "END CODE HERE, END SOLUTION, END OF YOUR CODE, YOUR CODE ENDS HERE, END YOUR CODE, "
    "END YOUR CODE HERE, CODE ENDS HERE",
}
KINDS = {phrase: kind for kind, phrases in PHRASES.items() for phrase in phrases.split(", ")}
SURE = [phrase.replace(" ", "") for phrase, kind in KINDS.items() if kind != "prompt"]
COMMONEST = ("STARTCODEHERE", "ENDCODEHERE", "BEGINSOLUTION", "ENDSOLUTION")
# After code, these say that the line is a solution. It would go to students.
ONE_LINE = re.compile(r"[#*\s]*(SOLUTION( NO PROMPT)?\s*$|YOUR CODE HERE)")
NO_SOLUTION = re.compile(r"\s*(#.*|pass|\.\.\.|raise NotImplementedError\b.*)?\s*")


def marker_of(comment: str) -> Marker | None:
    """A phrase is a marker if it is the whole comment, or opens it in capitals."""
    words = " ".join(re.findall("[A-Za-z]+", re.sub(r"\(.*?\)", "", comment)))
    words = words.removeprefix("TODO ")
    for phrase, kind in KINDS.items():
        if words.upper() == phrase or words.startswith(f"{phrase} "):
            return kind
    letters = words.upper().replace(" ", "")
    decorated = "**" in comment or "###" in comment
    if get_close_matches(letters, SURE, cutoff=0.86) or (
        decorated
        and (
            get_close_matches(letters, COMMONEST, cutoff=0.72)
            or any(phrase in words.replace(" ", "") for phrase in SURE)
        )
    ):
        return "doubtful"
    return None


def solution_lines(source: str, path: Path) -> set[int]:
    """The numbers of the lines that lie between markers."""
    lines = source.split("\n")
    markers = dict(_markers(source, path))
    inside: set[int] = set()
    opened = closed = 0  # The lines of the open block's marker, and of the last block's end.

    def has_code(after: int, before: int) -> bool:
        between = (n for n in range(after + 1, before) if n not in markers)
        return not all(NO_SOLUTION.fullmatch(lines[n - 1]) for n in between)

    # Courses double their markers. Two of a kind with no code between them count as one.
    for number, kind in markers.items():
        if kind == "end" and opened:
            inside.update(range(opened + 1, number))
            opened, closed = 0, number
        elif kind == "end":
            if not closed or has_code(closed, number):
                raise GraderError(f"{path}:{number}: a block ends here, but none has started.")
        elif not opened:
            opened = number
        elif kind == "start" and has_code(opened, number):
            raise GraderError(
                f"{path}:{number}: a block starts inside the one that starts at line {opened}."
            )
        elif markers[opened] == "prompt" and not has_code(opened, number):
            opened = number
        elif markers[opened] == "prompt":
            break  # Its block has no end.
    if opened and (markers[opened] == "start" or has_code(opened, len(lines) + 1)):
        raise GraderError(f"{path}:{opened}: this block is never closed, as by `{END}`.")
    return inside


def _markers(source: str, path: Path) -> Iterator[tuple[int, Marker]]:
    in_block = False
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        text, is_alone = token.string, token.string.strip() == token.line.strip()
        if token.type == tokenize.STRING and is_alone and "\n" not in text:
            kind = marker_of(text)
            kind = None if kind == "doubtful" else kind  # It may well be a docstring.
        elif token.type == tokenize.COMMENT:
            kind = marker_of(text)
        else:
            continue
        if not is_alone and (kind in ("start", "end") or (not in_block and ONE_LINE.match(text))):
            kind = "doubtful"
        if kind == "doubtful":
            raise GraderError(
                f"{path}:{token.start[0]}: this looks like a marker. Write it exactly as "
                f"`{START}` or `{END}`, on a line of its own, or else reword it."
            )
        if kind and is_alone:
            in_block = kind != "end"
            yield token.start[0], kind
