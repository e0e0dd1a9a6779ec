"""A notebook as the files of a submission. No kernel starts, and no saved output earns points."""

import re
from pathlib import PurePosixPath

from grader.model.course import Course
from grader.submissions.notebook.cells import read_cells
from grader.submissions.notebook.placing import Placing
from grader.submissions.notebook.script import Script
from grader.submissions.notebook.sections import GUIDE, by_section
from grader.submissions.notebook.statements import DEFINITION, FILE_COMMENT
from grader.submissions.prose import answers_in_comments, argues

TOP_LEVEL_BLOCK = re.compile(rb"^#.*START CODE HERE", re.M)
WRITEFILE = re.compile(r"\s*%%(?:writefile|file)[ \t]+(.*)\n?")


def notebook_files(raw: bytes, course: Course) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """The code and written answers in a notebook, and notes on what could not be used."""
    code: list[tuple[str, str]] = []
    prose: list[tuple[int, str, str]] = []
    saved: dict[str, bytes] = {}
    cells = read_cells(raw)
    stubs = b"\n".join(course.stubs().values()).decode()
    for number, section, cell in by_section(cells, course):
        if cells[number - 1].source.startswith(GUIDE):
            continue
        if cell.is_code:
            comments = answers_in_comments(cell.source, section, stubs, course)
            prose += [(number, name, text) for name, text in comments.items()]
            prose += [(number, section, cell.pictures)] if cell.pictures else []
        if not cell.is_code:
            prose.append((number, section, cell.source))
        elif magic := WRITEFILE.match(cell.source):
            _write_file(saved, magic[1], cell.source[magic.end() :], course)
        else:
            code.append((cell.source, section))
    placing = Placing(code, course)
    files = _scripts(placing, saved)
    answers, notes = _read_prose(prose, placing, saved, course)
    return files | answers, tuple(notes)


def _scripts(placing: Placing, saved: dict[str, bytes]) -> dict[str, bytes]:
    files = dict(saved)
    for name, problem in placing.problems.items():
        stub = placing.stubs.get(problem.file, b"")
        if saved.get(problem.file, stub).split() != stub.split():
            continue
        labelled = [entry for entry in placing.entries if entry.code.file == problem.file]
        if labelled and TOP_LEVEL_BLOCK.search(stub):  # Its answers have no names that we know.
            text = "".join(e.code.text for e in labelled if e.cell == labelled[-1].cell)
            is_blank = text.encode().split()[2:] == stub.split(b"\nif __name__")[0].split()
            files[problem.file] = stub if is_blank else text.encode()
        elif placing.attempted(name):
            files[problem.file] = Script(placing, name).text().encode()
        elif placing.chosen[name]:
            files[problem.file] = stub
    return files


def _read_prose(
    prose: list[tuple[int, str, str]], placing: Placing, saved: dict[str, bytes], course: Course
) -> tuple[dict[str, bytes], list[str]]:
    """The written answers, and notes on what seems to be in the wrong place."""
    unmet = {
        name
        for problem, names in placing.asked.items()
        if course.problems[problem].file not in saved
        for name in names.keys() - placing.attempted(problem)
    }
    notes = []
    answers: dict[str, dict[str, None]] = {}
    for number, section, text in prose:
        if lost := [name for name in dict.fromkeys(DEFINITION.findall(text)) if name in unmet]:
            notes.append(
                f"Cell {number} of the notebook is a Markdown or raw cell, so its code "
                f"({', '.join(lost)}) was not graded. Make it a code cell."
            )
        if FILE_COMMENT.match(text):
            continue
        if section and course.problems[section].written:
            answers.setdefault(f"written/{section}.md", {})[text] = None  # A copy counts once.
        elif argues(text) and any(problem.written for problem in course.problems.values()):
            answers.setdefault("written/all.md", {})[text] = None  # It may answer any part.
    return {name: ("\n\n".join(parts) + "\n").encode() for name, parts in answers.items()}, notes


def _write_file(saved: dict[str, bytes], arguments: str, body: str, course: Course) -> None:
    name, flags = re.subn(r"(?:^|\s)(?:-a|--append)(?=\s|$)", "", arguments)
    path = PurePosixPath(name.strip().strip("'\"").replace("\\", "/"))
    if path.suffix != ".py":
        return
    is_known = path.name in {problem.file for problem in course.coding.values()}
    in_package = len(path.parts) == 2 and path.parts[0].isidentifier() and path.parts[0] != "src"
    name = str(path) if in_package and not is_known else path.name
    saved[name] = (
        (saved.get(name, b"") if flags else b"") + body.removesuffix("\n").encode() + b"\n"
    )
