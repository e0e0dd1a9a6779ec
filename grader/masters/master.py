"""A master, which is a notebook with its solutions and tests, whichever tool it was written for."""

import ast
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from grader.checks.master import Statement, Test
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.model.wheel import visible_files
from grader.source.notebook import read_notebook
from grader.source.script import python_of

Json = dict[str, Any]
FENCED = re.compile(r"^ *```.*?^ *```", re.M | re.S)


@dataclass(eq=False)
class Question:
    name: str
    heading: str = ""  # The nearest above it.
    label: str = ""  # What students know it by, if that is its name.
    written: float = 0  # Points that a person marks.
    model_answer: str = ""
    answer_cells: list[Json] = field(default_factory=list)  # In the hand-out.
    all_or_nothing: bool = False
    unchecked: float = 0  # The points of those of its tests that the master itself fails.


@dataclass
class Case:
    whole: Test
    visible: Test | None  # What students have of it.
    question: Question | None = None  # None if it only prepares the tests that follow.
    points: float = 0
    where: str = ""  # In the master: "cell 7".


@dataclass
class Master:
    path: Path
    solved: list[Json]  # Its cells, with the solutions and without the hidden tests.
    handout: Json  # The notebook that its tool gives to students.
    questions: list[Question] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    seed: str = ""  # A line that runs before each cell in grading. Students must not learn it.
    seconds: float = 0  # The time for a cell, if its settings give one.
    shipped: dict[str, bytes] = field(default_factory=dict)  # The other files that students get.
    hidden_files: dict[str, bytes] = field(default_factory=dict)  # Those that only grading has.
    students_own: list[str] = field(default_factory=list)  # Files that students are to make.
    inputs: list[Path] = field(default_factory=list)  # The other files and folders that made it.
    notes: list[str] = field(default_factory=list)


def notebooks_in(source: Path) -> list[Path]:
    """The file itself, or the notebooks that lie directly in a folder."""
    found = sorted(source.iterdir()) if source.is_dir() else [source]
    return [p for p in found if p.suffix.lower() == ".ipynb" and not p.name.startswith(".")]


def notebook_at(path: Path) -> Json:
    try:
        notebook = read_notebook(path.read_bytes())
    except GraderError as error:
        raise GraderError(f"{path}: {error}") from error
    for number, cell in enumerate(notebook["cells"], 1):
        if cell["cell_type"] not in ("code", "markdown", "raw"):  # Its solution would be kept.
            raise GraderError(f"{path}, cell {number}: Jupyter has no {cell['cell_type']!r} cells.")
    kernel = {"name": "python3", "display_name": "Python 3"}
    kernel |= notebook["metadata"].get("kernelspec") or {}
    language = str(kernel.get("language") or "python")
    if not language.lower().startswith("python"):
        raise GraderError(f"{path} is written in {language}, and only Python can be graded.")
    notebook["metadata"]["kernelspec"] = kernel | {"language": "python"}
    notebook["metadata"].pop("widgets", None)  # Their saved state may show a solution's results.
    return {"nbformat": 4, "nbformat_minor": 4} | notebook


def as_nodes(notebook: Json) -> Any:
    """The form that both tools work on."""
    import nbformat  # Slow to import.

    return nbformat.v4.to_notebook(notebook)  # type: ignore[no-untyped-call]


@contextmanager
def using(tool: str, path: Path | str) -> Iterator[None]:
    """The block calls the tool's own code, whose errors are about the master at `path`."""
    if not find_spec(tool.lower()):
        raise GraderError(
            f"{path} is a master for {tool}, whose own code makes the hand-out. Install it with "
            f"`pip install 'grader[{tool.lower()}]'`."
        )
    try:
        yield
    except GraderError:
        raise
    except Exception as error:
        raise GraderError(f"{tool} cannot release {path}: {error}") from error


def points_of(value: object, place: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise GraderError(f"{place}: {value!r} is not a number of points.")
    return value


def statements_of(source: str) -> list[Statement]:
    return [Statement(ast.unparse(node)) for node in ast.parse(python_of(source)).body]


def last_heading(cells: list[Json]) -> str:
    prose = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "markdown")
    headings = re.findall(r"^ {0,3}#{1,6} +(.*)", FENCED.sub("", prose), re.M)
    plain = [" ".join(re.sub(r"</?\w[^<>]*>|[*`#]", "", text).split()) for text in headings]
    return next(filter(None, reversed(plain)), "")[:80]


def as_model_answer(cell: Json) -> str:
    source: str = cell["source"].strip()
    return f"```python\n{source}\n```" if cell["cell_type"] == "code" else source


def files_named(folder: Path, texts: list[str]) -> dict[str, bytes]:
    """The files beside a master that `texts` import, or name in a string or a link."""
    beside = {name: path for name, path in visible_files(folder).items() if path.is_file()}
    found: dict[str, bytes] = {}
    text = "\n".join(texts)
    while new := [name for name in sorted(beside.keys() - found.keys()) if _names(text, name)]:
        found |= {name: beside[name].read_bytes() for name in new}
        text = "\n".join(decode(found[name]) for name in new if name.endswith(".py"))
    return found


def _names(text: str, file: str) -> bool:
    if file.endswith(".py"):
        package = re.escape(file.removesuffix(".py").partition("/")[0])
        return bool(re.search(rf"^\s*(from|import|%run) +([\w., ]*, *)?{package}\b", text, re.M))
    parts = (rf"""["'/(]{re.escape(part)}["'/) ]""" for part in file.split("/"))
    return not file.endswith(".ipynb") and all(re.search(part, text) for part in parts)
