"""Classes of any size, in which no two submissions have a file in common."""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from grader.model.catalogue import apply_patch, correct_solutions, load_mistakes
from grader.model.course import Course
from grader.model.wheel import make_zip
from grader.submissions.sections import ANSWER_CELL, ANSWER_PROMPT

Files = dict[str, bytes]

FORMS = ("files", "notebooks", "zips")
TAG = b"\nSUBMISSION = "  # With a number, it ends every file, so that no cache can help.


def students(right: list[Files], wrong: list[Files], size: int) -> Iterator[tuple[str, Files]]:
    """Every third is wrong, if any is."""
    rights, wrongs = itertools.cycle(right), itertools.cycle(wrong)
    for number in range(size):
        files = next(wrongs if wrong and number % 3 == 2 else rights)
        own = TAG + f"{number}\n".encode()
        yield f"s{number:04}", {name: text + own for name, text in files.items()}


def examples(course: Course) -> tuple[list[Files], list[Files]]:
    """The course's own right solutions, and the reference with each named mistake."""
    reference = course.reference()
    wrong = [
        apply_patch(reference, problem.file, mistake.patch, title)
        for name, problem in course.coding.items()
        for title, mistake in load_mistakes(course, name).items()
    ]
    random.Random(0).shuffle(wrong)
    return [reference, *correct_solutions(course).values()], wrong


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_class(folder: Path, course: Course, size: int, forms: tuple[str, ...]) -> None:
    """The forms take turns. Every other student has answered the written parts."""
    blank = (course.assignment / f"{course.id}.ipynb").read_bytes()
    models = {path.stem: path.read_text() for path in course.solutions.glob("written/*.md")}
    packers: dict[str, Callable[[str, Files], Files]] = {
        "files": lambda who, files: {f"{who}/{name}": text for name, text in files.items()},
        "notebooks": lambda who, files: {f"{who}.ipynb": _notebook(course, blank, files)},
        "zips": lambda who, files: {f"{who}.zip": make_zip(files)},
    }
    right, wrong = examples(course)
    if "notebooks" in forms:  # Which have no cell for a helper module of the student's own.
        cells = {problem.file for problem in course.coding.values()}
        right = [one for one in right if all(n in cells or one[n] == right[0].get(n) for n in one)]
    for number, (who, files) in enumerate(students(right, wrong, size)):
        if number % 2 == 0:
            files |= {f"written/{n}.md": f"{text}\n{who}\n".encode() for n, text in models.items()}
        write_files(folder, packers[forms[number // 3 % len(forms)]](who, files))


def _notebook(course: Course, blank: bytes, files: Files) -> bytes:
    notebook = json.loads(blank)
    cells = {cell["id"]: cell for cell in notebook["cells"]}
    for name, problem in course.problems.items():
        if problem.file:
            cells[f"code-{name}"]["source"] = f"# {problem.file}\n{files[problem.file].decode()}"
        if problem.written and (answer := files.get(f"written/{name}.md")):
            cell = cells[ANSWER_CELL.format(problem=name)]
            cell["source"] = "".join(cell["source"]).replace(ANSWER_PROMPT, answer.decode())
    return json.dumps(notebook, indent=1).encode()
