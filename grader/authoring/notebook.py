"""The assignment as one notebook: each problem's text, stub, check cell and answer cell."""

import re
from typing import Any

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.notebook.sections import (
    ANSWER_CELL,
    ANSWER_HEADING,
    ANSWER_PROMPT,
    CHECK_CALL,
    GUIDE,
    handout_sections,
)

INSTRUCTIONS = """{guide}

Run the next cell first. Then, for each problem, fill in its cell, run it, and run the check below
it. Add, split and move cells as you like: grading takes your functions and classes and what they
use, and runs none of your experiments. Work here or in the problems' files, not in both. To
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

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def make_notebook(course: Course) -> bytes:
    import nbformat

    v4: Any = nbformat.v4
    readme = course.assignment / "README.md"
    sections = handout_sections(course)
    headings = [section.partition("\n")[0].strip() for section in sections]
    problems = {f"## {problem.title}": name for name, problem in course.problems.items()}
    if missing := [heading for heading in problems if heading not in headings]:
        raise GraderError(f'{readme} needs a section headed "{missing[0]}", for the notebook.')
    stubs = course.stubs()
    cells: list[Any] = []
    for number, (heading, section) in enumerate(zip(headings, sections, strict=True)):
        if heading in problems and not any(cell.cell_type == "code" for cell in cells):
            instructions = INSTRUCTIONS.format(guide=GUIDE, id=course.id)
            cells.append(v4.new_markdown_cell(instructions, id="instructions"))
            cells.append(v4.new_code_cell(SET_UP, id="set-up"))
        cells.append(v4.new_markdown_cell(section, id=f"text-{number}"))
        if not (name := problems.pop(heading, None)):
            continue
        problem = course.problems[name]
        if problem.file:
            stub = f"# {problem.file}\n{MAIN_GUARD.sub('', stubs[problem.file].decode())}".rstrip()
            cells.append(v4.new_code_cell(stub, id=f"code-{name}"))
            cells.append(v4.new_code_cell(CHECK_CALL.format(problem=name), id=f"check-{name}"))
        if problem.written:
            answer = f"{ANSWER_HEADING.format(title=problem.title)}\n\n{ANSWER_PROMPT}"
            cells.append(v4.new_markdown_cell(answer, id=ANSWER_CELL.format(problem=name)))
    text: str = v4.writes(v4.new_notebook(cells=cells, metadata=METADATA))
    return f"{text}\n".encode()
