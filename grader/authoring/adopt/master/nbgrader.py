"""Reads nbgrader's source notebooks. Each graded cell is a question, named by its `grade_id`."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from grader.authoring.adopt.master.checks import AUTOTEST
from grader.authoring.adopt.master.course import draft_of
from grader.authoring.adopt.master.editing import replaced
from grader.authoring.adopt.master.notebook import (
    Delimiters,
    Line,
    Master,
    Question,
    Test,
    marked,
    notebooks_in,
    plain_cell,
    points_of,
    read_notebook,
    refuse_other_languages,
    regions,
    solution_in,
    valid_tree,
    without_magics,
)
from grader.authoring.draft import Draft
from grader.authoring.markers import marker_of
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.submissions.sections import ANSWER_PROMPT

# The kinds of region, by their names in nbgrader_config.py, and what follows BEGIN or END.
REGIONS = {"solution": "SOLUTION", "test": "HIDDEN TESTS?", "mark_scheme": "MARK SCHEME"}
SETTING = re.compile(r"""^\s*c\.\w+\.(begin|end)_(\w+)_delimeter\s*=\s*(['"])(.+)\3""", re.M)
AUTOTEST_LINE = re.compile(r"^([ \t]*)#+ *(?:HASHED +)?AUTOTEST (.*)", re.M)
EMPTIED = re.compile(r"# YOUR CODE HERE\s+raise NotImplementedError")
GIVES_NO_SCORE = re.compile(r"assert|^(print|display|ok_|eq_|plt\..*|autotest)$")


def read_nbgrader(source: Path) -> Draft | None:
    """`source` is a notebook, an assignment's folder, or a course's folder."""
    paths = _masters_in(source)
    if not paths and source.is_dir():
        parent = source / "source" if (source / "source").is_dir() else source
        folders = [path for path in sorted(parent.iterdir()) if path.is_dir()]
        folders = [path for path in folders if parent.name == "source" and _masters_in(path)]
        if folders[1:]:
            choices = "".join(f"\n  {folder}" for folder in folders)
            raise GraderError(
                f"{source} has several assignments. Adopt each into a course of its own:{choices}"
            )
        source = folders[0] if folders else source
        paths = _masters_in(source)
    if not paths:
        return None
    delimiters = _delimiters(paths[0])
    title = source.resolve().name if source.is_dir() else source.stem
    return draft_of(title, [_read(path, delimiters) for path in paths])


def _masters_in(source: Path) -> list[Path]:
    return [path for path in notebooks_in(source) if _is_master(path)]


def _is_master(path: Path) -> bool:
    """A student's copy keeps the metadata. Where it has markers of its own, those say more."""
    text = decode(path.read_bytes())
    if '"nbgrader"' not in text:  # A damaged notebook of another kind is not ours to refuse.
        return False
    cells = read_notebook(path)["cells"]
    is_copy = any("checksum" in _settings(cell) for cell in cells) and "BEGIN SOLUTION" not in text
    lines = (line for cell in cells for line in cell["source"].split("\n") if "#" in line)
    return any(map(_is_graded, cells)) and not (is_copy and "start" in map(marker_of, lines))


def _settings(cell: dict[str, Any]) -> dict[str, Any]:
    settings = cell["metadata"].get("nbgrader")
    return settings if isinstance(settings, dict) else {}


def _is_graded(cell: dict[str, Any]) -> bool:
    return bool(_settings(cell).get("grade") or _settings(cell).get("task"))


def _delimiters(path: Path) -> Delimiters:
    found = {
        (side, kind): rf"^\W*(?i:{side}\s*{words})\W*$|{side.upper()} {words}"
        for side in ("begin", "end")
        for kind, words in REGIONS.items()
    }
    for folder in path.resolve().parents[:3]:
        if (config := folder / "nbgrader_config.py").is_file():
            for side, kind, _, text in SETTING.findall(decode(config.read_bytes())):
                if (side, kind) in found:
                    found[side, kind] += f"|{re.escape(text)}"
    return found


def _read(path: Path, delimiters: Delimiters) -> Master:
    notebook, master = read_notebook(path), Master(path)
    refuse_other_languages(path, notebook)
    own = [cell["source"] for cell in notebook["cells"] if _settings(cell).get("solution")]
    if any(map(EMPTIED.search, own)) and not re.search(delimiters["begin", "solution"], str(own)):
        raise GraderError(f"{path} is the students' copy. Adopt the notebook under source/.")
    for number, cell in enumerate(notebook["cells"], 1):
        place, settings, kind = f"{path}, cell {number}", _settings(cell), cell["cell_type"]
        lines = regions(cell["source"], delimiters, place)
        if settings.get("solution") and not any(region == "solution" for region, _ in lines):
            lines = [(region or "solution", text) for region, text in lines]
        question = None
        if _is_graded(cell):
            question = Question(str(settings.get("grade_id") or f"cell{number}"))
            question.place = question.name
            master.questions.append(question)
        points = _points(settings, place) if question else 0
        is_answer = any(region == "solution" for region, _ in lines)
        if question and kind == "code" and not (settings.get("solution") or settings.get("task")):
            question.tests = [_test(lines, points, question, master)]
            master.add_tests(question)
            continue
        if any(region == "test" for region, _ in lines):
            master.notes.append(f"Cell {number} has hidden tests but is no test cell: left out.")
        if kind == "code":
            code: list[Line] = [
                ("solution" if region else "given", text)
                for region, text in lines
                if region in ("", "solution")
            ]
            shown, model = marked(code), solution_in(code)
        else:
            shown, model = _text(lines, ""), _text(lines, "solution")
            shown = f"{shown}\n\n{ANSWER_PROMPT}".strip() if is_answer else shown
        master.cells.append(
            replace(plain_cell(cell, shown), question=question, is_answer=is_answer)
        )
        if question:
            question.written = points
            question.model_answer = f"{model}\n\n{_text(lines, 'mark_scheme')}".strip()
    return master


def _text(lines: list[tuple[str, str]], *kinds: str) -> str:
    return "\n".join(text for region, text in lines if region in kinds).strip("\n")


def _points(settings: dict[str, Any], place: str) -> float:
    points = settings.get("points") or 0
    with suppress(ValueError, TypeError):  # Older versions kept it as text.
        points = float(points)
    return points_of(points, place)


def _test(lines: list[tuple[str, str]], points: float, question: Question, master: Master) -> Test:
    def calls(found: re.Match[str]) -> str:
        tree = valid_tree(found[2].strip())
        values = [ast.unparse(node) for node in tree.body] if tree else [found[2]]
        return "\n".join(f"{found[1]}{AUTOTEST}({value})" for value in values)

    whole = without_magics(AUTOTEST_LINE.sub(calls, _text(lines, "", "test", "solution")))
    visible = without_magics(AUTOTEST_LINE.sub(r"\1pass", _text(lines, "")))
    if AUTOTEST_LINE.search(_text(lines, "", "test")):
        master.notes.append(
            "AUTOTEST lines are compared with the reference in hidden checks. Students have no "
            "public check of their cells, and autotests.yml was not read."
        )
        visible = ""
    tree = valid_tree(whole)
    last = tree.body[-1] if tree and tree.body else None
    if isinstance(last, ast.Expr) and not whole.rstrip().endswith(";"):
        value = last.value
        if isinstance(value, ast.Compare):
            master.notes.append(
                f"{question.name}: its last line is a comparison with no `assert`, so it passes "
                "even when false, as it does in nbgrader."
            )
        elif points and not _gives_no_score(value):
            scored = f"partial_credit({ast.get_source_segment(whole, value)}, out_of={points:g})"
            is_all_visible = visible == whole
            whole = replaced(whole, [(value, scored)])
            visible = whole if is_all_visible else visible
    return Test(whole, visible, points, title=question.name)


def _gives_no_score(value: ast.expr) -> bool:
    """nbgrader takes the value of a test cell's last line as its score, if that is a number."""
    if isinstance(value, ast.Call):
        return bool(GIVES_NO_SCORE.search(ast.unparse(value.func)))
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
