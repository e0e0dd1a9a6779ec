"""A master, which is a notebook with its solutions and tests, whichever tool it was written for."""

import ast
import json
import math
import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from grader.authoring.markers import END, START, marker_of, solution_lines
from grader.authoring.stubs import stub_of
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.source.script import python_of

# "scaffold" is a given statement in an answer cell.
Writer = Literal["given", "scaffold", "answer", "test"]
# A line of code is given to students, is a solution, or is a hint that stands in for one.
Line = tuple[Literal["given", "solution", "prompt"], str]
Delimiters = dict[tuple[str, str], str]  # Patterns, by "begin" or "end" and the kind of region.


@dataclass
class Test:
    source: str  # All of it.
    visible: str  # What students may see of it.
    points: float = 0
    title: str = ""  # Unless it has a docstring.
    on_failure: str = ""
    on_success: str = ""
    shares_names: bool = True  # What it sets, later cells see.


@dataclass(eq=False)
class Question:
    name: str
    tests: list[Test] = field(default_factory=list)
    written: float = 0  # Points that a person marks.
    place: str = ""  # What marks the cell of its tests in a student's notebook.
    model_answer: str = ""


@dataclass
class Cell:
    kind: str  # "code", "markdown" or "raw".
    source: str  # Code has its solutions between our markers. Text has none.
    question: Question | None = None  # That it is the answer to, or has the tests of.
    is_answer: bool = False
    is_test: bool = False
    attachments: dict[str, Any] = field(default_factory=dict)


@dataclass
class Master:
    path: Path
    cells: list[Cell] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What did not come over.
    before_each_cell: str = ""  # A line that seeds it in grading.
    public_files: list[str] = field(default_factory=list)  # Besides those that its cells name.
    hidden_files: list[str] = field(default_factory=list)

    def add_tests(self, question: Question) -> None:
        """Its tests stand after the cells so far."""
        self.cells.append(Cell("code", "", question, is_test=True))


def read_notebook(path: Path) -> dict[str, Any]:
    """Its JSON, with each cell's source as one text and its metadata present."""
    try:
        notebook: dict[str, Any] = json.loads(decode(path.read_bytes()), strict=False)
        notebook["metadata"] = dict(notebook.get("metadata") or {})
        for cell in notebook["cells"]:
            cell["source"] = decode("".join(cell.get("source") or "").encode(errors="replace"))
            cell["metadata"] = dict(cell.get("metadata") or {})
            cell["cell_type"] = str(cell["cell_type"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise GraderError(f"{path} is not a notebook that Jupyter could open ({error}).") from error
    return notebook


def notebooks_in(source: Path) -> list[Path]:
    """The file itself, or the notebooks that lie directly in a folder."""
    found = sorted(source.iterdir()) if source.is_dir() else [source]
    return [p for p in found if p.suffix.lower() == ".ipynb" and not p.name.startswith(".")]


def refuse_other_languages(path: Path, notebook: dict[str, Any]) -> None:
    language = (notebook["metadata"].get("kernelspec") or {}).get("language") or "python"
    if not language.lower().startswith("python"):
        raise GraderError(f"{path} is written in {language}, and only Python can be graded.")


def points_of(value: object, place: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise GraderError(f"{place}: {value!r} is not a number of points.")
    return value


def plain_cell(cell: dict[str, Any], source: str) -> Cell:
    """With only the pasted pictures that `source` still shows."""
    pictures = {name: p for name, p in (cell.get("attachments") or {}).items() if name in source}
    return Cell(cell["cell_type"], source, attachments=pictures)


def regions(source: str, delimiters: Delimiters, place: str) -> list[tuple[str, str]]:
    """Each line but the delimiters, with the kind of region that it is in, or "" for none."""
    lines, inside = [], ""
    for text in source.split("\n"):
        found = (key for key, pattern in delimiters.items() if re.search(pattern, text))
        side, kind = next(found, ("", ""))
        if not side:
            lines.append((inside, text))
        elif inside == ("" if side == "begin" else kind):
            lines += [(kind, "")] if side == "end" and lines[-1:] and lines[-1][0] != kind else []
            inside = kind if side == "begin" else ""
        else:
            raise GraderError(f"{place}: `{text.strip()}` is out of place. Pair the markers.")
    if inside:
        raise GraderError(f"{place}: a region begins and never ends. Add its END line.")
    return lines


def marked(lines: list[Line]) -> str:
    """A code cell with our markers, and its prompts as comments."""
    lines = [(kind, text) for kind, text in lines if not _is_like_a_marker(text)]
    source, solved = _with_blocks(lines), sum(kind == "solution" for kind, _ in lines)
    if not solved or _hides(source, solved):
        return source
    # A solution is only part of a statement or of a string, so all of the cell is hidden.
    shown = [f"# {text}".rstrip() for kind, text in lines if kind != "solution"]
    code = [text for kind, text in lines if kind != "prompt"]
    if not _hides("\n".join([START, *code, END]), len(code)):  # It is not Python.
        code = [f"# {text}" for text in code]
    return "\n".join([*shown, START, *code, END])


def _hides(source: str, count: int) -> bool:
    """Whether the students' copy would compile, and lack just so many lines."""
    python = python_of(source)
    try:
        stub_of(python, Path())
        return len(solution_lines(python, Path())) == count
    except GraderError:
        return False


def _with_blocks(lines: list[Line]) -> str:
    found: list[str] = []
    for is_given, group in groupby(lines, lambda line: line[0] == "given"):
        run = list(group)
        solution = [text for kind, text in run if kind == "solution"]
        prompts = [text for kind, text in run if kind == "prompt" and text.strip()]
        first = next((text for text in solution + prompts if text.strip()), "")
        indent = first.removesuffix(first.lstrip())
        found += [text for _, text in run if is_given]
        found += [f"{indent}# {text.removeprefix(indent)}" for text in prompts]
        found += [indent + START, *solution, indent + END] if solution else []
    return "\n".join(found)


def _is_like_a_marker(line: str) -> bool:
    return line.lstrip().startswith("#") and marker_of(line) is not None


def solution_in(lines: list[Line]) -> str:
    """In Markdown, for a model answer."""
    code = "\n".join(text for kind, text in lines if kind == "solution")
    return f"```python\n{code}\n```" if code.strip() else ""


def without_magics(source: str) -> str:
    """A syntax error stays as it was typed."""
    python = python_of(source)
    return source if "raise SyntaxError(" in python else python.removesuffix("\n")


def valid_tree(source: str) -> ast.Module | None:
    """None if it does not compile."""
    try:
        compile(source, "cell", "exec", dont_inherit=True)
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None
