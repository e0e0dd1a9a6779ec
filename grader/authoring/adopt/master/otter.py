"""Reads Otter's masters: a notebook for Otter Assign, or a solved one with its tests beside it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from grader.authoring.adopt.master.course import draft_of
from grader.authoring.adopt.master.notebook import (
    Cell,
    Line,
    Master,
    Question,
    marked,
    notebooks_in,
    plain_cell,
    points_of,
    read_notebook,
    refuse_other_languages,
    regions,
    solution_in,
)
from grader.authoring.adopt.master.otter_tests import (
    Case,
    case_of_cell,
    cases_of_file,
    tests_of,
)
from grader.authoring.draft import Draft
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.submissions.sections import ANSWER_PROMPT

RawCell = dict[str, Any]

BOUNDARY = re.compile(r"\s*#\s*(begin|end)\s+(question|solution|prompt|tests)\b", re.I)
CONFIG = re.compile(r"\s*#\s*assignment\s+config", re.I)
FENCED = re.compile(r"^ *```otter *\n(.*?)\n *``` *$", re.M | re.S)
OLD_FENCED = re.compile(r"^ *```\s*BEGIN (QUESTION|ASSIGNMENT) *\n(.*?)``` *$", re.M | re.S)
OLD_TEST = re.compile(r"""\s*(#+\s*(hidden\s*)?test\b|["']+\s*#\s*BEGIN TEST CONFIG)""", re.I)
TEST_CONFIG = re.compile(
    r"(?is)\A[^\n]*#\s*BEGIN\s*TEST\s*CONFIG(.*?)\n[^\n]*END\s*TEST\s*CONFIG.*?$", re.M
)
IGNORED_CELL = re.compile(r"#+\s*ignore\b", re.I)
IGNORED = re.compile(r"^\s*#\s*BEGIN\s*IGNORE(?s:.*?)# END IGNORE *$\n?|^.*# IGNORE *$\n?", re.M)
DELIMITERS = {
    (side, kind): rf"# ?{side.upper()} {kind}\b"
    for side in ("begin", "end")
    for kind in ("SOLUTION", "PROMPT")
}
ONE_LINE = re.compile(r"(.*?)\s*# ?SOLUTION( NO PROMPT)?\b.*")
ASSIGNED = re.compile(r"\s*[\w.]+(\[.*?\])*(, *[\w.]+(\[.*?\])*)* *=(?!=)")
CHECK_CALL = re.compile(
    r"""^[\w =]+(\.(?:check|grade)\(["'](?:.*/)?(.+?)(?:\.py)?["']\)).*""", re.M
)
OTTERS_OWN = re.compile(
    r"^(# Initialize Otter|import otter\b|from (otter|client\.api)\b|\w+ *= *(otter\.)?Notebook\("
    r"|(_ *= *)?(grader|ok)\.\w+\(.*\)).*\n?",
    re.M,
)
SEEDS = "__import__('numpy').random.seed({0}); __import__('random').seed({0})"
ANSWER_TAGS = {"otter_answer_cell", "otter_assign_solution_cell"}


def read_otter(source: Path) -> Draft | None:
    masters = []
    for path in notebooks_in(source):
        if re.search(r"(?i)otter|BEGIN QUESTION|\.(check|grade)\(", decode(path.read_bytes())):
            notebook = read_notebook(path)
            cells = list(_upgraded(list(_unfenced(notebook["cells"]))))
            if any(_boundary(cell) for cell in cells):
                refuse_other_languages(path, notebook)
                masters.append(_read_master(path, cells))
            elif tests := _tests_beside(path, notebook):
                masters.append(_read_solved(path, cells, tests))
    if not masters:
        return None
    return draft_of(source.resolve().name if masters[1:] else masters[0].path.stem, masters)


def _cell(kind: str, source: str) -> RawCell:
    return {"cell_type": kind, "source": source, "metadata": {}}


def _boundary(cell: RawCell) -> tuple[str, str] | None:
    found = BOUNDARY.match(cell["source"]) if cell["cell_type"] == "raw" else None
    return (found[1].lower(), found[2].lower()) if found else None


def _unfenced(cells: list[RawCell]) -> Iterator[RawCell]:
    """A block of Markdown that is fenced as `otter` stands for a raw cell."""
    for cell in cells:
        parts = FENCED.split(cell["source"]) if cell["cell_type"] == "markdown" else []
        if not parts[1:] and not IGNORED_CELL.match(cell["source"]):
            yield cell | {"source": IGNORED.sub("", cell["source"])}
        for index, part in enumerate(parts if parts[1:] else ()):
            if part.strip():
                yield _cell("raw", part) if index % 2 else cell | {"source": part.strip()}


def _upgraded(cells: list[RawCell]) -> Iterator[RawCell]:
    """Before version 4, a question was its text, one cell of solution, and cells of tests."""
    while cells:
        cell = cells.pop(0)
        found = OLD_FENCED.search(cell["source"]) if cell["cell_type"] == "markdown" else None
        if not found:
            yield cell
        elif found[1] == "ASSIGNMENT":
            yield _cell("raw", f"# ASSIGNMENT CONFIG\n{found[2]}")
        else:
            yield _cell("raw", f"# BEGIN QUESTION\n{found[2]}")
            yield cell | {"source": OLD_FENCED.sub("", cell["source"]).strip()}
            yield _cell("raw", "# BEGIN SOLUTION")
            if cells and not OLD_TEST.match(cells[0]["source"]):
                yield cells.pop(0)
            while cells and re.match(r"\W*solution\W", cells[0]["source"], re.I):
                yield cells.pop(0)
            yield from (_cell("raw", "# END SOLUTION"), _cell("raw", "# BEGIN TESTS"))
            while cells and cells[0]["cell_type"] == "code" and OLD_TEST.match(cells[0]["source"]):
                yield cells.pop(0)
            yield from (_cell("raw", "# END TESTS"), _cell("raw", "# END QUESTION"))


def _settings(text: str, place: str) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(text) or {})
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise GraderError(
            f"{place}: these settings are not YAML's `key: value`. {error}"
        ) from error


def _read_master(path: Path, cells: list[RawCell]) -> Master:
    master = Master(path)
    config: dict[str, Any] = {}
    blocks: list[str] = []
    question, settings, cases, has_prompt = Question(""), config, list[Case](), False
    for cell in cells:
        place = f"{path}, {'in' if blocks else 'after'} question {question.name}"
        place = place if question.name else str(path)
        side, block = _boundary(cell) or ("", "")
        is_in_place = {"begin": blocks == ["question"] * (block != "question")}
        if side and not is_in_place.get(side, blocks[-1:] == [block]):
            raise GraderError(f"{place}: `# {side.upper()} {block.upper()}` is out of place.")
        if side == "begin":
            blocks.append(block)
            has_prompt = block == "prompt" or (has_prompt and block != "question")
            if block == "question":
                settings, cases = _settings(cell["source"], place), []
                if "name" not in settings:
                    raise GraderError(f"{place}: the next question needs a `name`.")
                question = Question(str(settings["name"]))
        elif side == "end":
            if blocks.pop() == "question":
                _finish(master, question, settings, cases, place)
        elif cell["cell_type"] == "raw" and CONFIG.match(cell["source"]):
            config = _configure(master, _settings(cell["source"], place))
        elif blocks[-1:] == ["tests"]:
            cases += [_case(cell, config, place)] if cell["source"].strip() else []
        elif blocks[-1:] == ["solution"] and cell["cell_type"] != "code":
            if "otter_include" in cell["metadata"].get("tags", ()):
                master.cells.append(plain_cell(cell, cell["source"]))
                continue
            question.model_answer += f"{cell['source']}\n\n"
            if cell.get("attachments"):
                master.notes.append(f"{question.name}: its model answer lacks its pictures.")
            if settings.get("manual") and not has_prompt:
                master.cells.append(Cell("markdown", ANSWER_PROMPT, question, is_answer=True))
                has_prompt = True
        else:
            _add(master, _with_students_seed(cell, config), question if blocks[1:] else None, place)
    if blocks:
        raise GraderError(f"{path}: question {question.name} lacks `# END {blocks[-1].upper()}`.")
    return master


def _configure(master: Master, config: dict[str, Any]) -> dict[str, Any]:
    if name := config.get("config_file"):
        path = master.path.parent / str(name)
        if not path.is_file():
            raise GraderError(f"{master.path} takes its settings from {path}, which is missing.")
        config = _settings(decode(path.read_bytes()), str(path)) | config
    master.public_files = [*(config.get("files") or ()), *(config.get("student_files") or ())]
    master.hidden_files = [*(config.get("autograder_files") or ())]
    generate = config["generate"] if isinstance(config.get("generate"), dict) else {}
    seed = config["seed"] if isinstance(config.get("seed"), dict) else {}
    variable = str(seed.get("variable") or generate.get("seed_variable") or "")
    value = seed.get("autograder_value", generate.get("seed", config.get("seed")))
    if isinstance(value, int):
        seeds = f"{variable} = {value}" if variable.isidentifier() else SEEDS.format(value)
        master.before_each_cell = seeds
    for key in "plugins", "points", "points_possible", "score_threshold":
        if config.get(key) or generate.get(key) is not None:
            master.notes.append(f"Otter's setting `{key}` did not come over.")
    return config


def _with_students_seed(cell: RawCell, config: dict[str, Any]) -> RawCell:
    match config.get("seed"):
        case {"variable": str(name), "student_value": int(value)}:
            line = rf"(?m)^([ \t]*{re.escape(name)} *=)(?!=).*"
            return cell | {"source": re.sub(line, rf"\1 {value}", cell["source"])}
    return cell


def _case(cell: RawCell, config: dict[str, Any], place: str) -> Case:
    source = cell["source"].lstrip("\n")
    is_hidden = re.match(r"[ \t]*#.*\bhidden\b", source, re.I)
    tests = config["tests"] if isinstance(config.get("tests"), dict) else {}
    settings = {"hidden": bool(is_hidden), "is_function": not tests.get("ok_format", True)}
    if is_hidden or re.match(r"#+\s*test\s*#*\n", source, re.I):
        source = source.partition("\n")[2]
    if found := TEST_CONFIG.match(source):
        settings |= _settings(found[1], place)
        source = source[found.end() :]
    if cell["cell_type"] != "code":
        raise GraderError(f"{place}: only code cells may stand among the tests.")
    return case_of_cell(source.strip("\n"), cell.get("outputs") or [], settings)


def _finish(
    master: Master, question: Question, settings: dict[str, Any], cases: list[Case], place: str
) -> None:
    master.questions.append(question)
    points = settings.get("points")
    if cases:
        question.tests = tests_of(cases, settings, place)
        question.place = f'.check("{question.name}")'
        master.add_tests(question)
    if settings.get("manual") and (points is None or cases):
        question.written = 1
        master.notes.append(
            "Each manual part that the master gives no points of its own has 1. To change that, "
            "set `written` in course.toml, and the rubric in solutions/written."
        )
    elif points and not cases:
        question.written = points_of(points, place)


def _add(master: Master, cell: RawCell, question: Question | None, place: str) -> None:
    """With a `question`, the cell is where students answer it."""
    found = plain_cell(cell, cell["source"])
    found.question, found.is_answer = question, question is not None
    if found.kind == "code":
        lines = list(_lines(OTTERS_OWN.sub("", found.source), place))
        found.source = marked(lines)
        found.is_answer |= any(kind == "solution" for kind, _ in lines)
        if question:
            question.model_answer += f"{solution_in(lines)}\n\n"
    if found.source.strip() or question:
        master.cells.append(found)


def _lines(source: str, place: str) -> Iterator[Line]:
    for inside, text in regions(source, DELIMITERS, place):
        if text.rstrip().endswith("# SEED"):
            continue  # Students never had it. The setting `seed` is what seeds their cells.
        if inside == "PROMPT":
            yield "prompt", text
        elif found := ONE_LINE.fullmatch(text):
            assigned = ASSIGNED.match(text)
            if assigned and not found[2] and not inside:
                yield "prompt", f"{assigned[0]} ..."
            yield "solution", found[1]
        else:
            yield "solution" if inside else "given", text


def _tests_beside(path: Path, notebook: dict[str, Any]) -> dict[str, list[Any]]:
    """By name. Those in a folder come first, since a notebook may hold only the public ones."""
    stored = (notebook["metadata"].get("otter") or {}).get("tests") or {}
    specs = {name: (spec, f"{path}, test {name}") for name, spec in stored.items()}
    for file in sorted((path.parent / "tests").glob("*.py")):
        text = decode(file.read_bytes())
        if re.search(r"""^@test_case|["']suites["']""", text, re.M):
            specs[file.stem] = text, str(file)
    found = {name: (*cases_of_file(*spec), spec[1]) for name, spec in specs.items()}
    return {name: tests_of(*parts) for name, parts in found.items() if parts[0]}


def _read_solved(path: Path, cells: list[RawCell], tests: dict[str, list[Any]]) -> Master:
    """A question's tests stand where the notebook first checks it, or else at its end."""
    master = Master(path)
    waiting = {name: Question(name, found) for name, found in tests.items()}
    code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    is_marked = re.search(r"# ?(BEGIN )?SOLUTION", code)
    if not is_marked:
        master.notes.append(
            "No solution is marked, so the hand-out has only the imports of its code. Move the "
            "markers in solutions/src to give students more."
        )
    manual: Question | None = None
    for cell in cells:
        source, is_code = cell["source"], cell["cell_type"] == "code"
        is_tagged = ANSWER_TAGS & {*cell["metadata"].get("tags", ())}
        manual = None if "<!-- END QUESTION -->" in source else manual
        if "<!-- BEGIN QUESTION -->" in source:
            manual = Question(f"manual{sum(bool(q.written) for q in master.questions) + 1}")
            _finish(master, manual, {"manual": True}, [], str(path))
        elif not is_code and (is_tagged or manual or re.match(r"\W*SOLUTION\b", source)):
            if manual and "Type your answer here" not in source:
                manual.model_answer += f"{source}\n\n"
            if manual and (master.cells[-1].source != ANSWER_PROMPT):
                master.cells.append(Cell("markdown", ANSWER_PROMPT, manual, is_answer=True))
            continue
        own = OTTERS_OWN.sub("", CHECK_CALL.sub("", source)) if is_code else source
        if is_code and not is_marked and re.search(r"(?m)^(?!import |from |[%!#]|\s*$)", own):
            own = f"# BEGIN SOLUTION\n{own}\n# END SOLUTION"
        if own.strip():
            _add(master, cell | {"source": own}, manual if is_code else None, str(path))
            master.cells[-1].is_answer |= bool(is_tagged)
        for call in CHECK_CALL.finditer(source) if is_code else ():
            if question := waiting.pop(call[2], None):
                question.place = call[1]
                master.questions.append(question)
                master.add_tests(question)
    master.questions += waiting.values()
    for question in waiting.values():
        master.add_tests(question)
    return master
