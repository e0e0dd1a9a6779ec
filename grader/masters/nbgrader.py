"""Reads nbgrader's source notebooks. Each graded cell is a question, named by its `grade_id`."""

import ast
import logging
import re
import shutil
import tempfile
from contextlib import suppress
from copy import deepcopy
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from typing import Any

from grader.authoring.markers import marker_of
from grader.checks.master import Statement, Test
from grader.masters.master import (
    Case,
    Json,
    Master,
    Question,
    as_model_answer,
    as_nodes,
    files_named,
    last_heading,
    notebook_at,
    notebooks_in,
    points_of,
    statements_of,
    using,
)
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.model.wheel import visible_files
from grader.source.ipython import CELL_MAGIC, RUNS_ITS_CODE

# The steps of `nbgrader generate_assignment`, less those that need its database.
RELEASE = (
    *("LockCells", "ClearSolutions", "ClearOutput"),
    *("ClearHiddenTests", "ClearMarkScheme", "ComputeChecksums"),
)
AUTOTESTS = Path(__file__).with_name("autotests.yml")
EMPTIED = re.compile(r"# YOUR CODE HERE\s+raise NotImplementedError")


def nbgrader_notebooks(source: Path) -> list[Path]:
    """`source` is a notebook, an assignment's folder, or a course's folder."""
    if any(map(_is_master, notebooks_in(source))):
        return notebooks_in(source)
    parent = source if source.name == "source" else source / "source"
    folders = [
        path for path in sorted(parent.glob("*/")) if any(map(_is_master, notebooks_in(path)))
    ]
    folders = [path for path in folders if path.is_dir()]
    if folders[1:]:
        choices = "".join(f"\n  {folder}" for folder in folders)
        raise GraderError(
            f"{source} has several assignments. Adopt each into a course of its own:{choices}"
        )
    return notebooks_in(folders[0]) if folders else []


def _is_master(path: Path) -> bool:
    """A student's copy keeps the metadata. Where it has markers of its own, those say more."""
    text = decode(path.read_bytes())
    if '"nbgrader"' not in text:  # A damaged notebook of another kind is not ours to refuse.
        return False
    cells = notebook_at(path)["cells"]
    is_copy = any("checksum" in _settings(cell) for cell in cells) and "BEGIN SOLUTION" not in text
    lines = (line for cell in cells for line in cell["source"].split("\n") if "#" in line)
    return any(map(_is_graded, cells)) and not (is_copy and "start" in map(marker_of, lines))


def _settings(cell: Json) -> Json:
    settings = cell["metadata"].get("nbgrader")
    return settings if isinstance(settings, dict) else {}


def _is_graded(cell: Json) -> bool:
    return bool(_settings(cell).get("grade") or _settings(cell).get("task"))


def read_nbgrader(path: Path, is_whole_folder: bool) -> Master:
    notebook = notebook_at(path)
    own = [cell["source"] for cell in notebook["cells"] if _settings(cell).get("solution")]
    is_emptied = all(EMPTIED.search(text) or text == "YOUR ANSWER HERE" for text in own)
    if own and is_emptied and "BEGIN SOLUTION" not in str(own):
        raise GraderError(f"{path} is the students' copy. Adopt the notebook under source/.")
    for number, cell in enumerate(notebook["cells"], 1):
        cell["metadata"]["number"] = number
        if any(map(_settings(cell).get, ("grade", "task", "solution", "locked"))):
            _settings(cell).setdefault("grade_id", f"cell{number}")
        if _is_graded(cell):
            _settings(cell)["points"] = _points(cell, f"{path}, cell {number}")
    root = next((up for up in path.parents[:3] if (up / "nbgrader_config.py").is_file()), None)
    with using("nbgrader", path):
        config = _config(root)
        whole = _whole(notebook, path, root, config)
        solved = _processed(whole, ("ClearHiddenTests",), path, config)
        master = Master(path, solved.cells, _processed(whole, RELEASE, path, config))
    master.seconds = (config.ExecutePreprocessor | config.Execute).get("timeout") or 0
    for index, cell in enumerate(whole["cells"]):
        _add(master, cell, index)

    # nbgrader ships an assignment's whole folder. A notebook elsewhere may lie among anything.
    if is_whole_folder or path.parent.parent.name == "source":
        ignored = [*config.CourseDirectory.ignore, "*.ipynb", "nbgrader_config.py", AUTOTESTS.name]
        included = config.CourseDirectory.include
        for name, file in visible_files(path.parent).items():
            is_ignored = any(fnmatch(part, each) for part in name.split("/") for each in ignored)
            if any(fnmatch(file.name, each) for each in included) and not is_ignored:
                master.shipped[name] = file.read_bytes()
        master.inputs.append(path.parent)
    else:
        master.shipped = files_named(path.parent, [c["source"] for c in master.handout["cells"]])
        master.inputs += [path.parent / name for name in master.shipped]
    if root:
        names = ["nbgrader_config.py", AUTOTESTS.name, *config.IncludeHeaderFooter.values()]
        master.inputs += [root / name for name in names]
    return master


def _points(cell: Json, place: str) -> float:
    points = _settings(cell).get("points") or 0
    with suppress(ValueError, TypeError):  # Older versions kept it as text.
        points = float(points)
    return points_of(points, place)


def _config(root: Path | None) -> Any:
    """A statement that fails is passed over, since most are for a hub that is not here."""
    from traitlets.config import Config

    config = Config(CourseDirectory={"ignore": ["*.pyc", "feedback"], "include": ["*"]})
    names = {"c": config, "get_config": lambda: config}
    text = decode((root / "nbgrader_config.py").read_bytes()) if root else ""
    for statement in map(ast.unparse, ast.parse(text).body):
        try:
            exec(statement, names)
        except Exception:
            if ".Clear" in statement:  # Without it, a solution might be handed out.
                raise
    for step in "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme", "InstantiateTests":
        config[step].enforce_metadata = False  # A region in the wrong kind of cell still goes.
    return config


def _step(name: str, config: Any) -> Any:
    step = getattr(import_module("nbgrader.preprocessors"), name)(config=config)
    step.log = logging.Logger(name, logging.CRITICAL)  # Its errors are raised as well.
    return step


def _whole(notebook: Json, path: Path, root: Path | None, config: Any) -> Any:
    """With the course's header and footer, and with each `AUTOTEST` line made into assertions."""
    for side, name in config.IncludeHeaderFooter.items():
        if root and name and (root / name).is_file():
            cells = notebook_at(root / name)["cells"]
            at = 0 if side == "header" else len(notebook["cells"])
            notebook["cells"][at:at] = cells
    whole = as_nodes(notebook)
    step = _step("InstantiateTests", config)
    if any(step.autotest_delimiter in c.source for c in whole.cells if c.cell_type == "code"):
        with tempfile.TemporaryDirectory(prefix="grader-") as scratch:  # The master runs there.
            for name, raw in files_named(path.parent, [c.source for c in whole.cells]).items():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(raw)
            templates = (up / step.autotest_filename for up in (path.parent, root) if up)
            template = next(filter(Path.is_file, templates), AUTOTESTS)
            shutil.copyfile(template, Path(scratch, step.autotest_filename))
            whole.metadata.kernelspec.name = "python3"
            try:
                step.preprocess(whole, {"metadata": {"path": scratch}})
            finally:
                if step.kc:  # A cell failed, and nbgrader leaves its kernel running.
                    step.kc.shutdown()
    return whole


def _processed(whole: Any, names: tuple[str, ...], path: Path, config: Any) -> Any:
    """A cell at a time, so that an error can name it."""
    steps, notebook = [_step(name, config) for name in names], deepcopy(whole)
    notebook.metadata.pop("celltoolbar", None)
    for index, cell in enumerate(notebook.cells):
        number = cell.metadata.pop("number", index + 1)
        with using("nbgrader", f"{path}, cell {number}"):
            for step in steps:
                step.preprocess_cell(cell, {"language": "python"}, index)
    return notebook


def _add(master: Master, cell: Json, index: int) -> None:
    given, settings = master.handout["cells"][index], _settings(cell)
    name, is_code = str(settings.get("grade_id", "")), cell["cell_type"] == "code"
    is_answer = settings.get("solution") or settings.get("task")
    is_test = is_code and settings.get("grade") and not is_answer
    question = Question(name, last_heading(master.handout["cells"][:index]))
    if _is_graded(cell):
        master.questions.append(question)
    if is_test:
        whole, visible = (_test(name, each["source"], given["source"]) for each in (cell, given))
        shown = {statement.source for statement in visible.statements}
        for statement in whole.statements:
            statement.hidden = statement.source not in shown
        _score_by_last_line(master, whole, cell)
        if whole.statements == visible.statements[:-1] + whole.statements[-1:] and shown:
            _score_by_last_line(master, visible, given)
        where = f"cell {cell['metadata'].get('number', index + 1)}"
        master.cases.append(Case(whole, visible, question, settings["points"], where))
    elif _is_graded(cell):
        question.written, question.answer_cells = settings["points"], [given]
        question.model_answer = as_model_answer(cell)
    elif is_code and name and settings.get("locked") and not is_answer:
        whole, visible = (
            Test(name, statements_of(each["source"]), text=each["source"], is_locked_cell=True)
            for each in (cell, given)
        )
        master.cases.append(Case(whole, visible))


def _test(name: str, source: str, visible: str) -> Test:
    magic = CELL_MAGIC.match(source)
    if magic and magic[3] not in RUNS_ITS_CODE:  # Its lines would be passed over, and so pass.
        statements = [Statement(f"raise RuntimeError('%%{magic[3]} cannot be run in grading')")]
    else:
        statements = statements_of(source)
    return Test(name, statements, text=visible)


def _score_by_last_line(master: Master, test: Test, cell: Json) -> None:
    """nbgrader takes the value of a test cell's last line as its score, if that is a number."""
    if not test.statements or re.search(r";\s*(#.*\s*)*\Z", cell["source"]):
        return
    match ast.parse(test.statements[-1].source).body:
        case [ast.Expr(value=ast.Compare())]:
            master.notes.append(
                f"{test.place}: its last line is a comparison with no `assert`, so it passes "
                "even when false, as it does in nbgrader."
            )
        case [ast.Expr()]:
            test.statements[-1].out_of = _settings(cell)["points"]
