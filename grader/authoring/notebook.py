"""The students' notebook: made from the solved one, or else from the hand-out and the stubs."""

import re
from typing import Any

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.source.notebook import cell_of, new_cell, notebook_file, read_notebook
from grader.source.parsing import as_typed
from grader.source.script import python_of, split_script
from grader.submissions.sections import (
    ANSWER_CELL,
    ANSWER_HEADING,
    ANSWER_PROMPT,
    CHECK_CALL,
    GUIDE,
    handout_sections,
)

INSTRUCTIONS = """{guide}

Run the next cell first. Then, for each problem, fill in its cell, run it, and run the check below
it. Add, split and move cells as you like: if the notebook is right when run from the top, your
experiments cost nothing. Work here or in the problems' files, not in both. To
submit, save the notebook and run `grader pack` in a terminal. From here, the data is in `data/`.

On Colab, upload `{id}.zip` too, and run these lines in a cell of their own. They keep Colab's own
NumPy, which is already loaded and cannot be replaced. Download the notebook to submit it.

```
!unzip -qn {id}.zip -d {id}
%cd {id}
!grep -v '^numpy' requirements.txt > .colab.txt
%pip install -q -r .colab.txt
%cd assignment
```"""

SET_UP = """from grader.student.kernel import Checker

checker = Checker()"""

# A script's demonstration would run in the kernel, and its failure would stop "Run all".
MAIN_GUARD = re.compile(r"^if __name__ == .__main__.:.*\n(?:[ \t].*\n?|\n)*", re.M)
PRIVATE = re.compile(r"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)|START CODE HERE")


def make_notebook(course: Course) -> bytes:
    readme = course.assignment / "README.md"
    sections = handout_sections(course)
    headings = [section.partition("\n")[0].strip() for section in sections]
    problems = {f"## {problem.title}": name for name, problem in course.problems.items()}
    if missing := [heading for heading in problems if heading not in headings]:
        raise GraderError(f'{readme} needs a section headed "{missing[0]}", for the notebook.')
    stubs = course.stubs()
    cells: list[dict[str, Any]] = []
    for number, (heading, section) in enumerate(zip(headings, sections, strict=True)):
        if heading in problems and not any(cell["cell_type"] == "code" for cell in cells):
            instructions = INSTRUCTIONS.format(guide=GUIDE, id=course.id)
            cells += [
                new_cell("markdown", instructions, "instructions"),
                new_cell("code", SET_UP, "set-up"),
            ]
        cells.append(new_cell("markdown", section, f"text-{number}"))
        if not (name := problems.pop(heading, None)):
            continue
        problem = course.problems[name]
        # A file that problems share comes once: a second copy would undo the work in the first.
        if (stub := stubs.pop(problem.file, None)) is not None:
            code = f"# {problem.file}\n{MAIN_GUARD.sub('', stub.decode())}".rstrip()
            cells.append(new_cell("code", code, f"code-{name}"))
        if problem.file:
            cells.append(new_cell("code", CHECK_CALL.format(problem=name), f"check-{name}"))
        if problem.asks_for_answer:
            answer = f"{ANSWER_HEADING.format(title=problem.title)}\n\n{ANSWER_PROMPT}"
            cells.append(new_cell("markdown", answer, ANSWER_CELL.format(problem=name)))
    return notebook_file(cells)


def students_notebooks(course: Course, stubs: dict[str, bytes]) -> dict[str, bytes]:
    """Each solved notebook with its blocks emptied, and nothing that a run has left in it."""
    return {
        name: _emptied(course, script, stubs[f"src/{script}"].decode())
        for script, name in course.scripts.items()
    }


def _emptied(course: Course, script: str, stub: str) -> bytes:
    path = course.solutions / "src" / course.scripts[script]
    if (twin := path.with_suffix(".py")).exists():
        raise GraderError(f"{twin} and {path.name} would be the same module. Rename one.")
    emptied = {number: code for number, _, code in split_script(stub)}
    cells: list[dict[str, Any]] = []
    for number, saved in enumerate(read_notebook(path.read_bytes())["cells"], 1):
        cell = cell_of(saved)
        source, where = cell.source, f"{path}: cell {number}"
        if cell.is_code and source.strip():
            if number not in emptied:
                raise GraderError(f"{where} is inside a block. A block must end in its own cell.")
            if emptied[number] != python_of(source):
                source = as_typed(emptied[number]).rstrip("\n")
        for found in PRIVATE.finditer(source):
            if not cell.is_code or found[1] not in (None, "SOLUTION"):
                raise GraderError(
                    f"{where} holds `{found[0]}`, and students would get what follows. Hidden "
                    "checks belong in solutions/checks, and model answers in solutions/written."
                )
        is_new = re.fullmatch(r"[\w-]{1,64}", cell.id) and all(c["id"] != cell.id for c in cells)
        name = cell.id if is_new else f"cell-{number}"
        cells.append(new_cell(saved["cell_type"], source, name, cell.grade_id, cell.tags))
    sources = "\n".join("".join(cell["source"]) for cell in cells)
    has_checks = any(problem.file == script for problem in course.problems.values())
    if has_checks and "Checker()" not in sources:
        first = next(index for index, cell in enumerate(cells) if cell["cell_type"] == "code")
        cells.insert(first, new_cell("code", SET_UP, "grader-set-up"))
    if has_checks and "checker.check(" not in sources:
        cells.append(new_cell("code", "checker.check()", "grader-check"))
    return notebook_file(cells)
