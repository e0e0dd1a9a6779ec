"""A notebook as the files of a submission. No kernel starts, and no saved output earns points."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.source.imports import below_src
from grader.source.ipython import CELL_MAGIC, RUNS_ITS_CODE
from grader.source.notebook import Cell, read_cells
from grader.source.parsing import DEFINITION
from grader.source.script import OR, script_of
from grader.source.statements import FILE_COMMENT, keeping, statements
from grader.submissions.notebook.answer_cells import answers_by_place
from grader.submissions.notebook.asked import fills, has_unnamed_answers
from grader.submissions.notebook.placing import Placing
from grader.submissions.prose import comments_in
from grader.submissions.sections import GUIDE, by_section

MAX_STATEMENTS = 4000
MAX_NOTES = 5  # Of one kind.
MAX_OFFERED = 3  # Of the definitions that may be for one file.
WRITEFILE = re.compile(r"\s*%%(?:writefile|file)[ \t]+(.*)\n?")


def notebook_files(raw: bytes, course: Course) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """The code and written answers in a notebook, and notes on what could not be used."""
    prose: list[tuple[str, str]] = []
    saved: dict[str, bytes] = {}
    sections: dict[int, str] = {}
    cells = read_cells(raw)
    stubs = b"\n".join(course.stubs().values()).decode()
    placed = answers_by_place(cells, course)
    prose += [answer for answers in placed.values() for answer in answers]
    for number, section, cell in by_section(cells, course):
        if number in placed and not WRITEFILE.match(cell.source):
            continue
        if cells[number - 1].source.startswith(GUIDE):
            continue
        if not cell.is_code:
            prose.append((section, cell.source))
            continue
        if section and cell.grade_id == section and not course.problems[section].file:
            prose.append((section, f"```python\n{cell.source}\n```"))
        else:
            outer, every = comments_in(cell.source, stubs)
            is_asked = section and course.problems[section].asks_for_answer
            prose += [(section, text) for text in [every if is_asked else outer] if text]
        prose += [(section, cell.pictures)] if cell.pictures else []
        sections[number] = course.problems[section].file if section else ""
        if magic := WRITEFILE.match(cell.source):
            _write_file(saved, magic[1], cell.source[magic.end() :], course)
    script = script_of(cells)
    if len(statements(script)) > MAX_STATEMENTS:
        raise GraderError(f"The notebook has over {MAX_STATEMENTS:,} top-level statements.")
    placing = Placing(script, sections, saved, course)
    files = _code(placing)
    return files | _answers(prose, course), tuple(_left_out(cells, placing, files))


def _code(placing: Placing) -> dict[str, bytes]:
    files, script = dict(placing.saved), placing.script
    is_only = len(placing.answers) == 1
    for file, answers in placing.answers.items():
        stub = placing.stubs.get(file, b"")
        if placing.saved.get(file, stub).split() != stub.split():
            continue
        is_unnamed = any(has_unnamed_answers(one, stub) for one in placing.problems[file])
        labelled = {index for index, each in enumerate(placing.found) if each.label == file}
        if file in placing.course.scripts:
            if answers or not placing.asked[file] or is_only:
                files[file] = script.encode()
        elif is_unnamed:
            if labelled or answers or is_only:
                files[file] = (keeping(script, labelled) if labelled else script).encode()
        elif answers:
            text = script if is_only else placing.module(file)
            files[file] = text.encode() if any(fills(n, text, stub) for n in answers) else stub
        unsure = [key for key, possible in placing.unsure.items() if file in possible]
        for name, index in unsure[-MAX_OFFERED:] if file not in placing.course.scripts else ():
            files[f"{file}{OR}{index}"] = placing.module(file, **{name: [index]}).encode()
    return files


def _answers(prose: list[tuple[str, str]], course: Course) -> dict[str, bytes]:
    answers: dict[str, dict[str, None]] = {}
    for section, text in prose:
        if FILE_COMMENT.match(text):
            continue
        if section and course.problems[section].asks_for_answer:
            answers.setdefault(f"written/{section}.md", {})[text] = None  # A copy counts once.
        else:
            answers.setdefault("written/all.md", {})[text] = None  # It may answer any part.
    return {name: ("\n\n".join(parts) + "\n").encode() for name, parts in answers.items()}


def _left_out(cells: list[Cell], placing: Placing, code: dict[str, bytes]) -> Iterator[str]:
    """Notes on code that cannot run, and could matter."""
    unmet = {
        name
        for file, names in placing.asked.items()
        for name in names
        if not fills(name, code.get(file, b"").decode(), placing.stubs.get(file, b""))
    }
    given = placing.course.notebook_prose()
    for number, cell in enumerate(cells, 1):
        lost = [name for name in dict.fromkeys(DEFINITION.findall(cell.source)) if name in unmet]
        magic = CELL_MAGIC.match(cell.source)
        if lost and not cell.is_code and cell.source not in given:
            yield (
                f"Cell {number} of the notebook is a Markdown or raw cell, so its code "
                f"({', '.join(lost)}) was not graded. Make it a code cell."
            )
        elif lost and cell.is_code and magic and magic[3] not in (*RUNS_ITS_CODE, "writefile"):
            yield (
                f"Cell {number} of the notebook starts with %%{magic[3]}, which keeps no names, so "
                f"its code ({', '.join(lost)}) was not graded. Take that line out."
            )
    for (name, index), files in placing.unsure.items() if not placing.course.scripts else ():
        yield (
            f"The `{name}` in cell {placing.found[index].cell} of the notebook may be for "
            f"{' or '.join(sorted(files))}. A comment with the file's name, at the top of the "
            "cell, says which."
        )
    for number in sorted({each.cell for each in placing.found if each.is_broken})[:MAX_NOTES]:
        yield f"Cell {number} of the notebook has a syntax error, so part of it could not run."
    for name, user, setter in islice(placing.flow.out_of_order(), MAX_NOTES):
        yield (
            f"Cell {user.cell} of the notebook uses `{name}` before cell {setter.cell} sets it, so "
            "it works only out of order. A notebook is graded from the top: move the cell that "
            "sets it further up."
        )


def _write_file(saved: dict[str, bytes], arguments: str, body: str, course: Course) -> None:
    name, flags = re.subn(r"(?:^|\s)(?:-a|--append)(?=\s|$)", "", arguments)
    path = PurePosixPath(name.strip().strip("'\"").replace("\\", "/"))
    if path.suffix != ".py":
        return
    # The course's file whose path this one ends with, or else the only one of that name.
    known = [file for file in course.stubs() if PurePosixPath(file).name == path.name]
    fitting = [file for file in known if f"/{path}".endswith(f"/{file}")]
    own = below_src(str(path)) if "src" in path.parts else str(path)
    in_package = all(folder.isidentifier() for folder in own.split("/")[:-1])
    name = max(fitting or known, key=len, default=own if in_package else path.name)
    before = saved.get(name, b"") if flags else b""
    saved[name] = before + body.removesuffix("\n").encode() + b"\n"
