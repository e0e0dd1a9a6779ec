"""A solved assignment's files: which hold solutions, which call them, and what those import."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from pathlib import Path
from posixpath import basename, relpath

from grader.adopt.prose import without_answers
from grader.adopt.starter import statements_for, with_markers, without_own_remarks
from grader.authoring.markers import solution_lines
from grader.authoring.modules import notebook_module, packages_in
from grader.model.errors import GraderError
from grader.model.text import read_python
from grader.source.imports import imported_files, imported_packages, module_name
from grader.source.notebook import read_cells, read_notebook
from grader.source.parsing import parse
from grader.source.script import cell_line, naming_cells, python_of, script_of

CODE = (".py", ".ipynb")
MAX_FILES = 20_000
NOT_THE_COURSES = re.compile(r"\..*|__pycache__|__MACOSX|site-packages|node_modules|.*\.egg-info")


@dataclass(eq=False)
class Code:
    """A Python file, or a notebook as a script."""

    path: Path
    raw: bytes  # As it goes into the course.
    text: str
    name: str = ""  # Its path from the folder that imports start at, with `.py` at its end.
    blocks: set[int] = field(default_factory=set)
    trouble: str = ""  # Why its blocks are not known.
    shortened: list[int] = field(default_factory=list)  # Cells that may have held an answer.
    twin: "Code | None" = None  # The same file in the starter.

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb"

    @property
    def file(self) -> str:
        """Its path in solutions/src, where notebooks lie at the top."""
        return f"{self.module}.ipynb" if self.is_notebook else self.name

    @property
    def module(self) -> str:
        return module_name(basename(self.name) if self.is_notebook else self.name)

    @cached_property
    def tree(self) -> ast.Module:
        with suppress(SyntaxError, ValueError):
            return parse(self.text)
        return ast.Module([], [])

    @cached_property
    def definitions(self) -> list[ast.FunctionDef | ast.ClassDef]:
        """The last of each name, if it holds a block or lies in one."""
        found = {n.name: n for n in self.tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        return [node for node in found.values() if self.has_block(node)]

    def given_nodes(self, top: ast.AST | None = None) -> list[ast.AST]:
        """The parts of the file, or of `top`, that students get."""
        nodes = (node for node in ast.walk(top or self.tree) if hasattr(node, "lineno"))
        return [node for node in nodes if getattr(node, "lineno", 0) not in self.blocks]

    def place(self, line: int) -> str:
        cell = cell_line(self.text.encode(), line).replace(" of the notebook", "")
        return f"{self.path.name}, {cell or f'line {line}'}"

    def has_block(self, node: ast.AST) -> bool:
        return any(getattr(part, "lineno", 0) in self.blocks for part in ast.walk(node))


class Source:
    def __init__(self, source: Path, starter: Path | None) -> None:
        if source.is_file() and source.suffix not in CODE:
            raise GraderError(f"{source} is neither a folder, a notebook nor a Python file.")
        folder = source if source.is_dir() else source.parent
        self.folder, self.starter = folder, starter
        paths = files_in(folder)
        self.others = [path for path in paths if path.suffix not in CODE]
        chosen = [p for p in paths if p.suffix == ".py" or (p.suffix in CODE and source.is_dir())]
        chosen += [source] if source.is_file() and source not in chosen else []
        self.code = [_read(path, _in_starter(path, source, starter)) for path in chosen]
        if starter and not any(one.twin for one in self.code):
            raise GraderError(f"{starter} has no file of the same name as one in {source}.")
        asked = [one for one in self.code if source in (folder, one.path)]
        solved = [one for one in asked if one.definitions]
        self.root = _root_of(solved, self.code, folder) if solved else folder
        self._name_files()
        self.code = self.with_imports(asked)
        self.solved = [one for one in self.code if one.definitions]
        if not self.solved:
            troubles = [one.trouble for one in self.code if one.trouble]
            trouble = (
                troubles[0]
                if troubles
                else f"No function or class in {source} has a solution block."
            )
            if "block" not in trouble and "marker" not in trouble:
                raise GraderError(trouble)
            raise GraderError(
                f"{trouble} Put each solution between the lines `### BEGIN SOLUTION` and "
                "`### END SOLUTION`, or name the students' version with --starter."
            )

    def _name_files(self) -> None:
        texts = [one.text.encode() for one in self.code]
        taken = imported_packages(texts)
        for one in sorted(self.code, key=lambda one: one.is_notebook):
            place = relpath(one.path.parent.as_posix(), self.root.as_posix())
            stem = re.sub(r"\W+", "_", one.path.stem)
            stem = notebook_module(stem, taken) if one.is_notebook else stem
            one.name = f"{place}/{stem}.py".removeprefix("./")
            taken.add(one.module)
        self._texts = {one.name: text for one, text in zip(self.code, texts, strict=True)}
        self._by_name = {one.name: one for one in self.code}

    def with_imports(self, start: Iterable[Code]) -> list[Code]:
        """Those files, and then the ones that they import."""
        return [self._by_name[n] for n in imported_files((one.name for one in start), self._texts)]

    @cached_property
    def drivers(self) -> list[Code]:
        """The notebooks and scripts that reach a solution. A solved file may be one itself."""
        reached = {one: self.with_imports([one]) for one in self.code}
        imported = {other for files in reached.values() for other in files[1:]}
        return [
            one
            for one, files in reached.items()
            if (one not in imported or one.definitions) and any(c.definitions for c in files)
        ]

    @cached_property
    def held(self) -> list[Code]:
        """What students get: the solved files, the notebooks that call them, and their imports."""
        notebooks = [one for one in self.drivers if one.is_notebook and not one.trouble]
        if self.starter:
            notebooks = [one for one in self.drivers if one.twin and not one.trouble]
        files = self.with_imports([*self.solved, *notebooks])
        return [one for one in files if one.is_notebook or not one.name.startswith("../")]

    def packages(self, files: Iterable[Code]) -> tuple[tuple[str, ...], list[str]]:
        """Those that the files need: the installed ones, and the missing ones."""
        own = (part for name in self._texts for part in name.removesuffix(".py").split("/"))
        return packages_in((one.text for one in self.with_imports(files)), own)


def files_in(folder: Path) -> list[Path]:
    def walk(parent: Path) -> Iterator[Path]:
        for path in sorted(parent.iterdir()):
            if NOT_THE_COURSES.fullmatch(path.name) or (path / "pyvenv.cfg").is_file():
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                yield from walk(path)

    paths = list(islice(walk(folder), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise GraderError(
            f"{folder} holds over {MAX_FILES:,} files. Give the assignment's own folder."
        )
    return paths


def _in_starter(path: Path, source: Path, starter: Path | None) -> Code | None:
    """The same file in the starter."""
    if starter is None or (starter.is_file() and path != source):
        return None
    inner = path.relative_to(source if source.is_dir() else source.parent)
    twin = starter if starter.is_file() else starter / inner
    return _read(twin, None) if twin.is_file() else None


def _read(path: Path, starter: Code | None) -> Code:
    code = Code(path, b"", "", twin=starter)
    try:
        code.raw = path.read_bytes() if code.is_notebook else read_python(path.read_bytes())
        code.text = _text_of(code)
        parse(code.text)
        if starter and starter.tree.body:
            code.raw = _as_in_starter(code, starter)
            code.text = _text_of(code)
        elif code.is_notebook:
            code.raw, code.shortened = without_answers(code.raw)
        with naming_cells(path, code.text.encode()):
            code.blocks = solution_lines(code.text, path)
    except SyntaxError as error:
        code.trouble = f"{path}:{error.lineno or 1}: {error.msg}."
    except (GraderError, ValueError) as error:
        code.trouble = str(error) if str(path) in str(error) else f"{path}: {error}"
    return code


def _text_of(code: Code) -> str:
    return script_of(read_cells(code.raw)) if code.is_notebook else code.raw.decode()


def _has_blocks_enough(code: Code, starter: Code) -> bool:
    """Whether its own markers hide all the statements that the starter lacks."""
    compared = with_markers(code.text, code.text, starter.text, starter.tree.body)
    lines, new = code.text.split("\n"), compared.split("\n")
    differing = {new[n - 1].strip() for n in solution_lines(compared, code.path)}
    with suppress(GraderError):
        hidden = {lines[n - 1].strip() for n in solution_lines(code.text, code.path)}
        return all(line in hidden or line[:1] in ("", "#") for line in differing)
    return False


def _as_in_starter(code: Code, starter: Code) -> bytes:
    """With all that the starter lacks either inside a block, or taken out."""
    is_marked = _has_blocks_enough(code, starter)

    def matched(typed: str, python_in: Callable[[str], str], old: list[ast.stmt]) -> str:
        if not is_marked:
            typed = with_markers(typed, python_in(typed), starter.text, old)
        return without_own_remarks(typed, python_in(typed), starter.text)

    if not code.is_notebook:
        return matched(code.text, str, starter.tree.body).encode()
    notebook = read_notebook(code.raw)
    both = notebook["cells"], read_notebook(starter.raw)["cells"]
    own_prose, prose = ([cell for cell in cells if cell["cell_type"] != "code"] for cells in both)
    own_code, given = ([cell for cell in cells if cell["cell_type"] == "code"] for cells in both)
    python = ([python_of(cell["source"]) for cell in cells] for cells in (own_code, given))
    for cell, old in zip(own_code, statements_for(*python), strict=True):
        cell["source"] = matched(cell["source"], python_of, old)
    texts = [[cell["source"] for cell in cells] for cells in (own_prose, prose)]
    for change, start, end, first, last in SequenceMatcher(None, texts[0], texts[1]).get_opcodes():
        if change != "equal":  # These cells may hold written answers.
            for cell in own_prose[start:end]:
                cell["source"] = (
                    "\n\n".join(texts[1][first:last]) if cell is own_prose[start] else ""
                )
    return json.dumps(notebook, indent=1).encode()


def _root_of(solved: list[Code], code: list[Code], top: Path) -> Path:
    """The deepest folder that holds all the solutions, and is no package."""
    files = [one.path for one in solved]
    root = next(up for up in files[0].parents if all(f.is_relative_to(up) for f in files))
    text = "\n".join(one.text for one in code)
    while root != top and (
        (root / "__init__.py").is_file()
        or (
            root.name != "src"
            and re.search(rf"(?m)^\s*(from|import) [\w.]*\b{re.escape(root.name)}[. ]", text)
        )
    ):
        root = root.parent
    return root
