"""Reads Otter's masters: a notebook for Otter Assign, or a solved one with its tests beside it."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
    using,
)
from grader.masters.otter_tests import Specs, TestCell, cases_of, specs_beside, without_hidden
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.model.wheel import visible_files
from grader.source.notebook import new_cell

BEGINS = re.compile(r"^\s*#\s+begin\s+question\b|^ *```\s*BEGIN QUESTION", re.I | re.M)
OLD_FENCED = re.compile(r"^ *```\s*BEGIN (QUESTION|ASSIGNMENT) *\n(.*?)``` *$", re.M | re.S)
OLD_TEST = re.compile(r"""\s*(#+\s*(hidden\s*)?test\b|["']+\s*#\s*BEGIN TEST CONFIG)""", re.I)
CHECK_CALL = re.compile(r"""\.(?:check|grade)\(["'](?:.*/)?(.+?)(?:\.py)?["']""")
SEEDS = "__import__('numpy').random.seed({0}); __import__('random').seed({0})"
SOLUTION, ANSWER = "otter_assign_solution_cell", "otter_answer_cell"  # Otter's tags.
OWNER = "grader_question"  # In a cell's metadata, until the hand-out has been made.


def otter_notebooks(source: Path) -> list[Path]:
    def is_master(path: Path) -> bool:
        if not re.search(r"(?i)otter|BEGIN QUESTION|\.(check|grade)\(", decode(path.read_bytes())):
            return False
        notebook = notebook_at(path)
        return _has_questions(notebook) or bool(specs_beside(path, notebook))

    return [*filter(is_master, notebooks_in(source))]


def _has_questions(notebook: Json) -> bool:
    return any(BEGINS.search(c["source"]) for c in notebook["cells"] if c["cell_type"] != "code")


def read_otter(path: Path, name: str) -> Master:
    """`name` is the hand-out's, by which its first cell finds its tests."""
    notebook = notebook_at(path)
    with using("Otter", path), _inside(path.parent):
        read = _read_master if _has_questions(notebook) else _read_solved
        master = read(path, name, notebook)
    master.inputs += [path.parent / name for name in master.shipped | master.hidden_files]
    return master


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def _read_master(path: Path, name: str, notebook: Json) -> Master:
    from otter.assign import Assignment, blocks, notebook_transformer, output, tests_manager, utils
    from otter.nbmeta_config import NBMetadataConfig

    for number, cell in enumerate(notebook["cells"], 1):
        cell["metadata"]["number"] = number
    if any(OLD_FENCED.search(cell["source"]) for cell in notebook["cells"]):
        kept = [cell for cell in as_nodes(notebook).cells if not utils.is_ignore_cell(cell)]
        notebook["cells"] = [*_upgraded(kept, path)]
    source = as_nodes(notebook)
    source.cells = blocks.extract_all_fenced_otter_cells(source.cells)
    settings, tests = _mark_questions(source.cells, path)

    assignment = Assignment()
    assignment.master, assignment.lang = path.with_name(name), "python"
    manager = tests_manager.AssignmentTestsManager(assignment)
    made = notebook_transformer.NotebookTransformer(assignment, manager).transform_notebook(source)
    generate = assignment.generate if assignment.generate_enabled else Assignment().generate
    seed = _seed(assignment, generate)
    assignment.tests.files |= bool(assignment.tests.url_prefix)
    with tempfile.TemporaryDirectory(prefix="grader-") as scratch:
        output.write_output_dir(made, Path(scratch), assignment, sanitize=True)
        master = Master(
            path, made.transformed_nb.cells, notebook_at(Path(scratch, name)), seed=seed
        )
        master.shipped = {n: p.read_bytes() for n, p in visible_files(Path(scratch)).items()}
        del master.shipped[name]
    for entry in map(Path, assignment.autograder_files):
        inside = {f"{entry.name}/{name}": file for name, file in visible_files(entry).items()}
        for place, file in (
            inside or {entry.resolve().relative_to(path.parent).as_posix(): entry}
        ).items():
            master.hidden_files[place] = file.read_bytes()
    master.students_own = [Path(entry).as_posix() for entry in assignment.student_files]
    listed = [*assignment.files, *assignment.autograder_files, assignment.config_file]
    master.inputs = [path.parent / entry for entry in listed if entry]

    assignment.tests.files, stored = False, NBMetadataConfig({})
    manager.write_tests(stored, "", include_hidden=True)
    _add_questions(master, settings, stored.tests, tests)
    total = sum(case.points for case in master.cases)
    if generate.points_possible and total:
        for case in master.cases:
            case.points *= generate.points_possible / total
        master.notes.append(f"`points_possible` scales the tests' {total:g} points.")
    if generate.score_threshold is not None:
        master.notes.append("`score_threshold` is not applied: each test keeps its own points.")
    if assignment.plugins or generate.plugins:
        master.notes.append("Otter's plugins are not run.")
    return master


def _mark_questions(
    cells: list[Any], path: Path
) -> tuple[dict[str, Json], dict[str, list[TestCell]]]:
    """Each question's settings, and its tests' cells."""
    from otter.assign.blocks import BlockType, get_cell_config, is_block_boundary_cell

    settings: dict[str, Json] = {}
    tests: dict[str, list[TestCell]] = {}
    name, in_tests = "", False
    for cell in cells:
        number = cell.metadata.pop("number", 0)
        if is_block_boundary_cell(cell, BlockType.QUESTION):
            with using("Otter", f"{path}, cell {number}"):
                config = get_cell_config(cell)
            if not isinstance(config, dict) or "name" not in config:
                raise GraderError(f"{path}, cell {number}: a question needs a `name`.")
            if (name := str(config["name"])) in settings:
                raise GraderError(f"{path} has two questions named {name}. Rename one.")
            settings[name], tests[name] = config, []
        elif is_block_boundary_cell(cell, BlockType.QUESTION, end=True):
            name = ""
        elif cell.cell_type == "raw":
            in_tests = is_block_boundary_cell(cell, BlockType.TESTS)
        elif name and in_tests:
            tests[name].append((number, cell.source))
        cell.metadata[OWNER] = name
        if cell.cell_type == "code" and re.search(r"# ?(BEGIN )?SOLUTION", cell.source):
            # Outside a solution block, Otter 7 would hand these lines out.
            cell.metadata["tags"] = [*cell.metadata.get("tags", ()), SOLUTION]
    if name:
        raise GraderError(f"{path}: question {name} lacks `# END QUESTION`.")
    return settings, tests


def _upgraded(cells: list[Json], path: Path) -> Iterator[Json]:
    """Before version 4, a question was its text, one cell of solution, and cells of tests."""
    while cells:
        cell = cells.pop(0)
        found = OLD_FENCED.search(cell["source"]) if cell["cell_type"] == "markdown" else None
        if cell["cell_type"] == "code" and OLD_TEST.match(cell["source"]):
            raise GraderError(
                f"{path}, cell {cell['metadata']['number']}: this test is outside any question, "
                "so students would get it. Put it straight after a question's one answer cell."
            )
        if not found:
            yield cell
        elif found[1] == "ASSIGNMENT":
            yield new_cell("raw", f"# ASSIGNMENT CONFIG\n{found[2]}")
        else:
            yield new_cell("raw", f"# BEGIN QUESTION\n{found[2]}")
            yield cell | {"source": OLD_FENCED.sub("", cell["source"]).strip()}
            yield new_cell("raw", "# BEGIN SOLUTION")
            if cells and not OLD_TEST.match(cells[0]["source"]):
                yield cells.pop(0)
            while cells and re.match(r"\W*solution\W", cells[0]["source"], re.I):
                yield cells.pop(0)
            yield from (new_cell("raw", "# END SOLUTION"), new_cell("raw", "# BEGIN TESTS"))
            while cells and cells[0]["cell_type"] == "code" and OLD_TEST.match(cells[0]["source"]):
                yield cells.pop(0)
            yield from (new_cell("raw", "# END TESTS"), new_cell("raw", "# END QUESTION"))


def _seed(assignment: Any, generate: Any) -> str:
    """The line that Otter runs before each cell."""
    if isinstance(value := assignment.seed, int):  # As it was set before version 4.
        assignment.seed = type(assignment).SeedValue()
        return SEEDS.format(value)
    variable, value = assignment.seed.variable, assignment.seed.autograder_value
    if not variable:
        variable, value = generate.seed_variable, generate.seed
    if value is None:
        return ""
    return f"{variable} = {value}" if variable else SEEDS.format(value)


def _read_solved(path: Path, name: str, notebook: Json) -> Master:
    """Its manual questions lie between the comments that Otter leaves for its PDF."""
    from otter.assign import Assignment, cell_factory, solutions

    specs = specs_beside(path, notebook)
    source = as_nodes(notebook)
    is_marked = any(re.search(r"# ?(BEGIN )?SOLUTION", cell.source) for cell in source.cells)
    is_tagged = any(SOLUTION in cell.metadata.get("tags", ()) for cell in source.cells)
    settings: dict[str, Json] = {}
    cells, manual = list[Any](), ""
    for cell in source.cells:
        tags, text = cell.metadata.setdefault("tags", []), cell.source
        manual = "" if "<!-- END QUESTION -->" in text else manual
        if cell.cell_type == "code":
            text = re.sub(r"""(Notebook\(["']).*\.ipynb""", rf"\g<1>{name}", text)
            is_given = CHECK_CALL.search(text) or "Notebook(" in text
            if (
                not is_marked
                and not is_given
                and re.search(r"(?m)^(?!import |from |[%!#]|\s*$)", text)
            ):
                text = f"# BEGIN SOLUTION\n{text}\n# END SOLUTION"
            is_solution = bool(re.search(r"# ?(BEGIN )?SOLUTION", text))
            settings |= {n: {} for n in CHECK_CALL.findall(text) if n in specs}
        else:
            is_answer = (
                ANSWER in tags or (manual and not is_tagged) or re.match(r"\W*SOLUTION\b", text)
            )
            is_solution = bool(is_answer) and "Type your answer here" not in text
        if "<!-- BEGIN QUESTION -->" in text:
            manual, is_solution = f"manual{sum(map(bool, settings.values())) + 1}", False
            settings[manual] = {"manual": True}
        if is_solution and SOLUTION not in tags:
            tags.append(SOLUTION)
        has_prompt = cells and "Type your answer here" in cells[-1].source
        if manual and SOLUTION in tags and cell.cell_type != "code" and not has_prompt:
            cells.append(cell_factory.CellFactory.create_markdown_response_cell())
        elif "Type your answer here" in text and ANSWER not in tags:
            tags.append(ANSWER)
        cell.source, cell.metadata[OWNER] = text, manual
        cells.append(cell)
    source.cells, assignment = cells, Assignment()
    assignment.lang = "python"
    handout = solutions.strip_solutions_and_output(assignment, source)
    handout.metadata["otter"] = without_hidden(specs)
    master = Master(path, cells, handout, inputs=[path.parent / "tests"])
    master.shipped = files_named(path.parent, [cell.source for cell in handout.cells])
    master.shipped = {n: raw for n, raw in master.shipped.items() if not n.startswith("tests/")}
    if not is_marked:
        master.notes.append("No solution is marked, so the hand-out keeps only the code's imports.")
    _add_questions(master, settings | {name: {} for name in specs}, specs, {})
    return master


def _add_questions(
    master: Master, settings: dict[str, Json], specs: Specs, tests: dict[str, list[TestCell]]
) -> None:
    questions = {name: Question(name, label=name) for name in settings}
    specs = {str(name): spec for name, spec in specs.items()}
    owner, cells = "", master.handout["cells"]
    for index, cell in enumerate(cells):
        owner = cell["metadata"].pop(OWNER, owner)  # A cell that Otter has added has none.
        tags = cell["metadata"].get("tags", ())
        names = CHECK_CALL.findall(cell["source"]) if cell["cell_type"] == "code" else []
        if owner and ANSWER in tags:
            questions[owner].answer_cells.append(cell)
            names.append(owner)
        for name in questions.keys() & names:
            questions[name].heading = questions[name].heading or last_heading(cells[:index])
    for cell in master.solved:
        owner = cell["metadata"].pop(OWNER, "")
        if owner and SOLUTION in cell["metadata"].get("tags", ()):
            questions[owner].model_answer += f"{as_model_answer(cell)}\n\n"

    for name, question in questions.items():
        cases = cases_of(question, specs[name], tests.get(name, [])) if name in specs else []
        if cases and master.seed:  # The cell that calls the tests is seeded like any other.
            master.cases.append(Case(Test(name, [Statement(master.seed)]), None))
        master.cases += cases
        master.questions.append(question)
        points, tested = settings[name].get("points"), sum(case.points for case in cases)
        if settings[name].get("manual") and points is None and not tested:
            question.written = 1
            master.notes.append("A manual question that has no `points` is worth 1.")
        elif points and not tested and (settings[name].get("manual") or not cases):
            question.written = points_of(points, f"{master.path}, question {name}")
