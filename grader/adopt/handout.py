"""What students get besides the stubs: the author's notebooks, and the files that those need."""

import re
from pathlib import Path
from posixpath import dirname, join, normpath, relpath
from urllib.parse import unquote

from grader.adopt.prose import MARKED
from grader.adopt.scripts import Recording
from grader.adopt.source import CODE, Code, Source, files_in
from grader.authoring.shipping import LINK
from grader.authoring.stubs import stub_of
from grader.source.notebook import new_cell, notebook_file, read_cells
from grader.source.parsing import as_typed
from grader.source.script import python_of, split_script

FINDING_STUBS = 'import sys\n\nsys.path.insert(0, "src")  # Your code is there.'
OURS = ("src/", "checks/", "written/")


def handed_out(source: Source, recordings: list[Recording]) -> dict[str, tuple[Path, bytes]]:
    """Each file by its path in `assignment/`: where it comes from, and its contents."""
    notebooks = [one for one in source.held if one.is_notebook]
    wanted = [name for one in recordings if one.script in source.held for name in one.read]
    wanted += [name for one in recordings for name in one.opened]
    for notebook in notebooks:
        prose = "\n".join(cell.source for cell in read_cells(notebook.raw) if not cell.is_code)
        links = (unquote(link) for link in LINK.findall(MARKED.sub("", prose)))
        wanted += [normpath(join(dirname(notebook.name), link)) for link in links]
    others = {relpath(path.as_posix(), source.root.as_posix()): path for path in source.others}
    files = {name: others[name] for name in wanted if name in others}
    if source.starter and source.starter.is_dir():  # All that it holds is meant for students.
        root = source.starter / source.root.relative_to(source.folder)
        given = (path for path in files_in(source.starter) if path.suffix not in CODE)
        files |= {relpath(path.as_posix(), root.as_posix()): path for path in given}
    found = {placed(name): (path, path.read_bytes()) for name, path in files.items()}
    for one in notebooks:
        if not one.definitions:
            found[one.path.name] = one.path, _emptied(one)
    return found


def placed(name: str) -> str:
    """The stubs lie one folder down, and a file above them keeps its place."""
    name = re.sub(r"^(\.\./)+", "", name)
    return f"original/{name}" if name.startswith(OURS) or name.upper() == "README.MD" else name


def _emptied(notebook: Code) -> bytes:
    """With no outputs, and nothing that stood between markers."""
    stub = stub_of(notebook.text, notebook.path)
    emptied = {number: code for number, _, code in split_script(stub)}
    cells = [new_cell("code", FINDING_STUBS)]
    for number, cell in enumerate(read_cells(notebook.raw), 1):
        text = cell.source if cell.is_code else MARKED.sub("Your answer here.", cell.source)
        if cell.is_code and text.strip() and emptied.get(number) != python_of(text):
            text = as_typed(emptied.get(number, "")).rstrip("\n")
        cells.append(new_cell("code" if cell.is_code else "markdown", text))
    return notebook_file(cells)
