"""The check cells of the notebook. They run `grader check` on the notebook as it stands now.

A kernel cannot see the page. It knows the file as last saved, if the editor says which that is,
and the cells that have run. So "now" is the saved cells, overlaid with those run since that save.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.model.errors import GraderError
from grader.source.imports import module_name
from grader.source.notebook import Cell, new_cell, notebook_file, read_cells
from grader.source.statements import FILE_COMMENT
from grader.student.display import UNANSWERED
from grader.student.work import find_course, own_files, write_zip
from grader.submissions.sections import CHECK_CALL


class Checker:
    def __init__(self) -> None:
        import IPython

        self.shell: Any = IPython.get_ipython()
        self.course = find_course(None, [])
        self.runs: list[tuple[Cell, int]] = []  # Each with the time of the save before it.
        hooks = self.shell.events.callbacks["pre_run_cell"]
        earlier = [h for h in hooks if isinstance(getattr(h, "__self__", None), Checker)]
        if earlier:  # The set-up cell has been run again.
            self.runs = earlier[0].__self__.runs
        else:
            if not self._saved_file():
                history = self.shell.history_manager.input_hist_raw
                self.runs = [(Cell(True, source), 0) for source in history]
            self.shell.events.register("pre_run_cell", self._remember)
        sys.path.append(str(self.course.assignment / "src"))
        for problem in self.course.coding.values():
            if not self.course.notebooks:  # Or else its files are real ones, beside the notebook.
                self._stand_in_for(problem.module, problem.file)

    def check(self, *problems: str) -> None:
        """Prints the result. It never raises, so "Run all" goes on past a failure."""
        cells = [
            new_cell("code" if cell.is_code else "markdown", cell.source, cell.id, cell.grade_id)
            for cell in self._cells(problems)
        ]
        with tempfile.TemporaryDirectory(prefix="grader-") as scratch:
            saved = self._saved_file()
            name = saved.name if saved and self.course.notebooks else f"{self.course.id}.ipynb"
            notebook = Path(scratch, name)
            notebook.write_bytes(notebook_file(cells))
            own = () if self.course.notebooks else self.course.coding.values()
            replaced = {Path(problem.file).name for problem in own}
            files = {
                name: path
                for name, path in own_files(self.course).items()
                if path.suffix != ".ipynb" and path.name not in replaced
            }
            work = Path(scratch, "work.zip")
            write_zip(work, files | {f"assignment/{notebook.name}": notebook})
            done = subprocess.run(
                [sys.executable, "-m", "grader", "check", work, *problems],
                cwd=self.course.root,
                env=os.environ | {"FORCE_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
            )
        # Markdown cells do not run, so an answer that is not saved yet would look missing.
        lines = (done.stdout + done.stderr).splitlines()
        print("\n".join(line for line in lines if UNANSWERED not in line))

    def _remember(self, info: Any) -> None:
        cell = Cell(True, info.raw_cell, getattr(info, "cell_id", None) or "")
        self.runs.append((cell, self._saved_at()))

    def _cells(self, problems: tuple[str, ...]) -> list[Cell]:
        path, saved_at = self._saved_file(), self._saved_at()
        try:
            cells = read_cells(path.read_bytes()) if path else []
        except GraderError:  # It is being saved at this moment.
            cells, path = [], None
        saved = len(cells)
        for run, after in self.runs:
            if after == saved_at or not path:
                same = _versions(run, cells)
                for index in same:
                    cells[index] = cells[index]._replace(is_code=True, source=run.source)
                cells += [] if same else [run]
        if len(cells) > saved:  # A new cell has no known place, so it counts as above the check.
            cells += [Cell(True, CHECK_CALL.format(problem=name)) for name in problems]
        return cells

    def _saved_file(self) -> Path | None:
        # Set by VS Code, and by Jupyter. Colab has no file, and a renamed one is not found.
        name = self.shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        return Path(name) if name and Path(name).is_file() else None

    def _saved_at(self) -> int:
        return path.stat().st_mtime_ns if (path := self._saved_file()) else 0

    def _stand_in_for(self, name: str, file: str) -> None:
        sys.modules[name] = module = self._stand_in(file)
        package, _, last = name.rpartition(".")
        if package:
            with suppress(ImportError):  # It may import what no cell has defined yet.
                setattr(import_module(package), last, module)

    def _stand_in(self, file: str) -> ModuleType:
        """Makes an import from a problem's file give the notebook's own class, as grading does."""

        def look_up(name: str) -> Any:
            saved = Path(file).is_file() and not name.startswith("__")  # By %%writefile.
            names = runpy.run_path(file) if saved else self.shell.user_ns
            if name.startswith("__") or name not in names:
                raise AttributeError(f"Run the cell that defines {name} first.")
            return names[name]

        module = ModuleType(module_name(file))
        vars(module)["__getattr__"] = look_up
        return module


def _versions(run: Cell, cells: list[Cell]) -> list[int]:
    """Where the cell that ran already stands."""
    if by_id := [index for index, cell in enumerate(cells) if cell.id == run.id != ""]:
        return by_id
    # Not every editor sends the ids that it saves. Then the file named on the first line tells.
    first = run.source.partition("\n")[0]
    is_named = FILE_COMMENT.match(first) or (first.startswith("%%writefile") and " -" not in first)
    return [
        index
        for index, cell in enumerate(cells)
        if cell.is_code
        and (cell.source.startswith(f"{first}\n") if is_named else cell.source == run.source)
    ]
