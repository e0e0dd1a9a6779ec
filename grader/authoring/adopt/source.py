"""A solved assignment's files: which hold solutions, which call them, and what those import."""

import ast
import json
import keyword
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from posixpath import relpath

from grader.authoring.adopt.starter import marked
from grader.authoring.markers import END, START, solution_lines
from grader.model.cells import read_cells
from grader.model.errors import GraderError
from grader.model.imports import module_name
from grader.model.script import naming_cells, python_of, script_of
from grader.model.text import decode, read_python

MAX_FILES = 20_000
NOT_THE_COURSES = re.compile(r"\..*|__pycache__|__MACOSX|site-packages|node_modules|.*\.egg-info")


@dataclass
class Code:
    """A Python file, or a notebook as a script."""

    path: Path
    raw: bytes  # As it goes into the course.
    text: str
    name: str = ""  # Its path from the folder that imports start at, with `.py` at its end.
    blocks: set[int] = field(default_factory=set)
    trouble: str = ""  # Why its blocks are not known.

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb"

    @property
    def file(self) -> str:
        """Its path in solutions/src."""
        return self.name.removesuffix(".py") + self.path.suffix

    @property
    def module(self) -> str:
        return module_name(self.name)

    @cached_property
    def tree(self) -> ast.Module:
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(record=True):
            return ast.parse(self.text)
        return ast.Module([], [])

    @cached_property
    def definitions(self) -> list[ast.FunctionDef | ast.ClassDef]:
        """The last of each name, if it holds a block or lies in one."""
        found = {n.name: n for n in self.tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        return [
            node
            for node in found.values()
            if any(getattr(n, "lineno", 0) in self.blocks for n in ast.walk(node))
        ]

    @cached_property
    def imports(self) -> set[str]:
        """Each module that it may import, by its full name, with the packages above it."""
        names = {self.module.rpartition(".")[0]}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                above = self.name.split("/")[: -node.level] if node.level else []
                base = [*above, *filter(None, [node.module])]
                names |= {".".join([*base, alias.name]) for alias in node.names}
        names |= {name.removeprefix("src.") for name in names}
        return {name.rsplit(".", n)[0] for name in names for n in range(name.count(".") + 1)} - {""}


class Source:
    def __init__(self, source: Path, starter: Path | None) -> None:
        self.folder = source if source.is_dir() else source.parent
        if source.is_file() and source.suffix not in (".py", ".ipynb"):
            raise GraderError(f"{source} is neither a folder, a notebook nor a Python file.")
        paths = _files_in(self.folder)
        self.others = [path for path in paths if path.suffix not in (".py", ".ipynb")]
        chosen = [
            p for p in paths if p.suffix == ".py" or (p.suffix == ".ipynb" and source.is_dir())
        ]
        chosen += [source] if source.is_file() and source not in chosen else []
        self.code = [_read(path, _twin(path, source, starter)) for path in chosen]
        self.solved = [one for one in self.code if one.definitions]
        if source.is_file():
            self.solved = [one for one in self.solved if one.path == source]
        self.root = _root_of(self.solved, self.code, self.folder) if self.solved else self.folder
        for one in self.code:
            place = relpath(one.path.parent.as_posix(), self.root.as_posix())
            stem = re.sub(r"\W+", "_", one.path.stem)
            one.name = f"{place}/{stem}.py".removeprefix("./")
        self.modules = {one.module: one for one in self.code if not one.is_notebook}
        taken = {*self.modules, *(name for one in self.code for name in one.imports)}
        for one in (one for one in self.code if one.is_notebook):
            folder, slash, stem = one.name.removesuffix(".py").rpartition("/")
            if one.module in taken or not can_name_a_module(stem):
                one.name = f"{folder}{slash}notebook_{stem}.py"
        if source.is_file():
            self.code = self.closure(one for one in self.code if one.path == source)
            self.solved = [one for one in self.code if one.definitions]
        if not self.solved:
            troubles = [one.trouble for one in self.code if one.trouble]
            raise GraderError(
                (troubles or [""])[0]
                or f"No function or class in {source} has a solution block. Put each solution "
                f"between the lines `{START}` and `{END}`, or name the students' version with "
                "--starter."
            )

    def closure(self, start: Iterable[Code]) -> list[Code]:
        found = list(start)
        for one in found:  # Which grows.
            beside = one.module.rpartition(".")[0]
            for name in sorted(one.imports):
                other = self.modules.get(name) or self.modules.get(f"{beside}.{name}")
                found += [other] if other and not any(other is known for known in found) else []
        return found

    @cached_property
    def drivers(self) -> list[Code]:
        """The notebooks and scripts that reach a solution. A solved file may be one itself."""
        imported = {id(o) for one in self.code for o in self.closure([one])[1:]}
        return [
            one
            for one in self.code
            if (id(one) not in imported or one.definitions)
            and any(other.definitions for other in self.closure([one]))
        ]

    def packages(self, files: Iterable[Code]) -> tuple[list[str], list[str]]:
        """Those that the files import: the installed ones, and the missing ones."""
        own = {part for one in self.code for part in one.name.removesuffix(".py").split("/")}
        names = {name.partition(".")[0] for one in files for name in one.imports}
        names -= {*own, *sys.stdlib_module_names, "src", "grader", "IPython", "pytest", ""}
        installed = {name for name in names if getattr(find_spec(name), "origin", None)}
        return sorted({"numpy", *installed}), sorted(names - installed)


def can_name_a_module(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or name in sys.modules.keys() | sys.stdlib_module_names
    return name.isidentifier() and not is_taken


def _files_in(folder: Path) -> list[Path]:
    def walk(parent: Path) -> Iterator[Path]:
        for path in sorted(parent.iterdir()):
            if NOT_THE_COURSES.fullmatch(path.name) or (path / "pyvenv.cfg").is_file():
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                yield from walk(path)

    paths = [path for path, _ in zip(walk(folder), range(MAX_FILES + 1), strict=False)]
    if len(paths) > MAX_FILES:
        raise GraderError(
            f"{folder} holds over {MAX_FILES:,} files. Give the assignment's own folder."
        )
    return paths


def _twin(path: Path, source: Path, starter: Path | None) -> Code | None:
    """The same file in the starter."""
    if starter is None or (starter.is_file() and path != source):
        return None
    inner = path.relative_to(source if source.is_dir() else source.parent)
    twin = starter if starter.is_file() else starter / inner
    return _read(twin, None) if twin.is_file() else None


def _read(path: Path, starter: Code | None) -> Code:
    code = Code(path, b"", "")
    try:
        code.raw = path.read_bytes() if code.is_notebook else read_python(path.read_bytes())
        code.text = _text_of(code)
        with warnings.catch_warnings(record=True):
            ast.parse(code.text)
            if starter and starter.tree.body and not _has_blocks_enough(code, starter):
                code.raw = _marked(code, starter.text)
                code.text = _text_of(code)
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
    compared = marked(code.text, code.text, starter.text)
    lines, new = code.text.split("\n"), compared.split("\n")
    differing = {new[n - 1].strip() for n in solution_lines(compared, code.path)}
    with suppress(GraderError):
        hidden = {lines[n - 1].strip() for n in solution_lines(code.text, code.path)}
        return all(line in hidden or line[:1] in ("", "#") for line in differing)
    return False


def _marked(code: Code, starter: str) -> bytes:
    if not code.is_notebook:
        return marked(code.text, code.text, starter).encode()
    notebook = json.loads(decode(code.raw), strict=False)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            typed = "".join(cell["source"])
            cell["source"] = marked(typed, python_of(typed), starter).splitlines(keepends=True)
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
