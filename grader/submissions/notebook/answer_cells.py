"""Finds the written answers that a handed-out notebook has cells for, tagged `answer-<problem>`.

A student's copy may lack the tags, since another tool made it or the cell was replaced. So the
answer is whatever they wrote between the handed-out cells that surround the tagged one.
"""

import re
from difflib import SequenceMatcher

from grader.model.course import Course
from grader.source.notebook import Cell
from grader.submissions.sections import ANSWER_CELL

BEGINS, ENDS = "<!-- BEGIN QUESTION -->", "<!-- END QUESTION -->"
COMMENT = re.compile(r"<!--.{0,200}?-->|_Points:_ [\d.]+", re.S)
# What nbgrader and Otter leave in a student's notebook.
TOOLS_TEXT = (
    "Before you turn this problem in, make sure everything runs as expected.",
    "## Submission\n\nMake sure you have run all cells in your notebook in order",
    "---\n\nTo double-check your work, the cell below will rerun all of the autograder tests.",
)
NO_ANSWER = re.compile(
    r"your (answer|code) here|type your answer here, replacing this text\.|\.\.\.|-*|"
    r"raise NotImplementedError\(\)|[\w., ]+= *\.\.\.|\w+\.(check|export).*",
    re.I,
)


def answers_by_place(cells: list[Cell], course: Course) -> dict[int, list[tuple[str, str]]]:
    """By the number of each cell in an answer's place: the problems, and its text if it has any."""
    tags = {ANSWER_CELL.format(problem=n): n for n, one in course.problems.items() if one.written}
    notebooks = course.notebook_cells()
    if not any(tags.keys() & cell.tags for notebook in notebooks for cell in notebook):
        return {}
    theirs = [_key(cell, course) for cell in cells]

    def matcher(handed_out: list[Cell]) -> SequenceMatcher[str | None]:
        """A tagged cell matches none, so it always lies in a stretch that differs."""
        ours = [None if tags.keys() & cell.tags else _key(cell, course) for cell in handed_out]
        return SequenceMatcher(None, ours, theirs, autojunk=False)

    handed_out = max(notebooks, key=lambda notebook: matcher(notebook).ratio())
    changes = matcher(handed_out).get_opcodes()
    found: dict[int, list[tuple[str, str]]] = {
        number: []
        for number, cell in enumerate(cells, 1)
        if cell.grade_id in course.coding  # A test, even if it has been made a comment.
        or (not cell.is_code and _is_boilerplate(cell.source, handed_out))
    }
    for _, start, end, first, last in changes if changes[1:] else ():  # Or it is another notebook.
        stretch = handed_out[start:end]
        names = dict.fromkeys(tags[tag] for cell in stretch for tag in cell.tags if tag in tags)
        given = {_bare(line) for cell in stretch for line in cell.source.split("\n")}
        named = ""  # The last cell with a problem's id: what follows it goes on with that answer.
        is_over = False  # Otter's own closing words follow its last question.
        for index in range(first, last) if names else ():
            cell = cells[index]
            is_over = (is_over or cell.source.startswith(ENDS)) and BEGINS not in cell.source
            is_theirs = index + 1 not in found and (cell.is_code or not is_over)
            text = _own_text(cell, given) if is_theirs else ""
            named = cell.grade_id if cell.grade_id in names else named
            found[index + 1] = [(n, text) for n in ([named] if named in names else names) if text]
    return found


def _is_boilerplate(source: str, handed_out: list[Cell]) -> bool:
    """Text of the other tool's, or a handed-out cell with at most its comments added."""
    text = COMMENT.sub("", source).strip()
    if any(text in ("", cell.source.strip()) or source == cell.source for cell in handed_out):
        return True
    return text.startswith(TOOLS_TEXT)


def _key(cell: Cell, course: Course) -> str:
    """A question is the same though it is numbered anew, and a test though it is edited."""
    if cell.grade_id in course.coding:
        return cell.grade_id
    if cell.is_code:
        check = re.search(r"""\.(?:check|grade)\(["'](.*)["']""", cell.source)
        return check[1] if check else "".join(cell.source.split())
    return re.sub(r"[\W\d_]+", "", COMMENT.sub("", cell.source))


def _bare(line: str) -> str:
    return COMMENT.sub("", line).strip(" \t#_*")


def _own_text(cell: Cell, given: set[str]) -> str:
    def is_own(line: str) -> bool:
        return _bare(line) not in given and not NO_ANSWER.fullmatch(_bare(line))

    lines = cell.source.split("\n")
    if not any(map(is_own, lines)):
        return cell.pictures
    if cell.is_code:
        return f"```python\n{cell.source}\n```\n\n{cell.pictures}".strip()
    return "\n".join(line for line in lines if is_own(line) or not line.strip()).strip()
