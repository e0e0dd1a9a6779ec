"""Finds private text in what is about to go to students.

Text is compared with its white space taken out. A fragment counts only if it is too particular to
turn up by chance: public checks and stubs share many ordinary lines with the solution.
"""

import ast
import contextlib
import html
import io
import json
import re
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import groupby

from grader.authoring.stubs import block_lines, make_stubs
from grader.checks.master import TESTS
from grader.model.catalogue import load_mistakes
from grader.model.course import COURSE_FILE, Course
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.text import decode
from grader.model.wheel import visible_files
from grader.source.notebook import read_cells
from grader.source.tree import lines_of
from grader.submissions.kinds import kind_of
from grader.submissions.tree import MAX_UNPACKED, Walk, in_memory

SHORTEST = 24  # Characters. `self.x = x` is no secret.
ANSWER_LINE = re.compile(r"^\*\*SOLUTION\b.*", re.M)  # As Otter's authors write one in Markdown.
Secrets = Iterator[tuple[str, str]]  # A squeezed text, and what it is.


def refuse_links(course: Course) -> None:
    """A link to a file ships as that file. One to a folder would hide what it holds from us."""
    private = course.solutions.resolve()
    for path in [course.assignment, *visible_files(course.assignment).values()]:
        if path.is_symlink() and (not path.is_file() or path.resolve().is_relative_to(private)):
            raise GraderError(f"{path} is a link to {path.resolve()}, which cannot go to students.")


def refuse_leaks(course: Course, shipped: dict[str, bytes]) -> None:
    for name, found in _findings(course, shipped).items():
        raise GraderError(
            f"{name} would go to students, and it holds {next(iter(found.values()))}. If students "
            f"may have that, add {json.dumps([*found])[1:-1]} to the list `not_leaks` at the top "
            f"of {COURSE_FILE}."
        )


def leaks(course: Course, shipped: dict[str, bytes]) -> dict[str, str]:
    """Each file that holds something private, and what that is."""
    return {name: next(iter(found.values())) for name, found in _findings(course, shipped).items()}


def _findings(course: Course, shipped: dict[str, bytes]) -> dict[str, dict[str, str]]:
    """By file, and then by a name that stays the same for as long as the private text does."""
    texts = {name: _squeeze("".join(_strings(name, raw))) for name, raw in shipped.items()}
    stubs = "".join(text for name, text in texts.items() if name.startswith("assignment/src/"))
    cells = [
        cell for name in course.notebooks for cell in read_cells(shipped[f"assignment/{name}"])
    ]
    stubs += _squeeze("".join(cell.source for cell in cells))
    hints = _squeeze("".join(cell.source for cell in cells if not cell.is_code))
    secrets = [
        *_whole_files(course, stubs),
        *_solutions(course, stubs, hints),
        *_hidden_checks(course),
        *_patches(course),
        *_model_answers(course, texts.get("assignment/README.md", "")),
    ]
    if course.master:  # What it gives to students itself, as in a worked example, is no secret.
        graded = {problem.file for problem in course.coding.values()}
        own = ["README.md", TESTS, *(course.scripts[file] for file in graded)]
        given = "".join(texts[f"assignment/{name}"] for name in own)
        given += "".join(_squeeze(make_stubs(course)[file].decode()) for file in graded)
        secrets = [(secret, what) for secret, what in secrets if secret not in given]
    secrets = [(secret, what) for secret, what in secrets if len(secret) >= SHORTEST]
    for cell in (cell for cell in cells if not cell.is_code):
        for line in ANSWER_LINE.findall(cell.source):
            secrets.append((_squeeze(line), f"the answer `{line[:60]}`"))
    findings: dict[str, dict[str, str]] = {}
    for name, text in texts.items():
        for secret, what in secrets:
            if secret in text and (key := fingerprint(secret)[:6]) not in course.not_leaks:
                findings.setdefault(name, {}).setdefault(key, what)
    return findings


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _strings(name: str, raw: bytes) -> Iterator[str]:
    """A file's text, out of any archive, and out of a notebook's JSON with all of its outputs."""
    if kind_of(name, raw) != "archive":
        yield from _texts(name, raw)
        return
    with contextlib.ExitStack() as archives:
        walk = Walk(archives.enter_context)
        walk.add([in_memory(name, raw)])
        for file in walk.files:
            if file.kind not in ("archive", "sealed", "link"):
                yield from _texts(file.path, file.node.read(MAX_UNPACKED))


def _texts(name: str, raw: bytes) -> Iterator[str]:
    if raw.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(raw)):  # A word processor's file.
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            for member in archive.namelist():
                yield html.unescape(re.sub(r"<[^<>]*>", "", decode(archive.read(member))))
    text = decode(raw)
    yield text
    if name.lower().endswith((".ipynb", ".json")):
        for literal in re.findall(r'"[^"\\]*(?:\\.[^"\\]*)*"', text):
            with contextlib.suppress(ValueError):
                yield json.loads(literal)


def _whole_files(course: Course, stubs: str) -> Secrets:
    for name, path in visible_files(course.solutions).items():
        folder, _, inner = name.partition("/")
        shared = folder == "data" and any(fnmatch(inner, each) for each in course.shared_data)
        if shared or folder == "src" or path.name == "conftest.py" or not path.is_file():
            continue
        text = _squeeze(decode(path.read_bytes()))
        if folder == "data":
            yield text, f"solutions/{name} (if that is public, list it in `shared_data`)"
        elif folder != "correct" or text not in stubs:
            yield text, f"solutions/{name}"


def _solutions(course: Course, stubs: str, hints: str) -> Secrets:
    """Whole blocks, three lines in a row that calculate something, and single formulas."""
    for name, code in course.reference().items():
        lines = code.decode().split("\n")
        inside = block_lines(course, name)
        # A dash in a docstring is no minus, and stubs share such lines.
        prose = _docstring_lines(code) if inside else set()
        for hidden, block in groupby(range(1, len(lines) + 1), inside.__contains__):
            numbers = [n for n in block if hidden and lines[n - 1].strip()]
            squeezed = [_squeeze(lines[n - 1]) for n in numbers]
            for index, (number, line) in enumerate(zip(numbers, squeezed, strict=True)):
                what = f"the solution at {course.place(name, number)}"
                run = squeezed[index : index + 3]
                # A notebook's text may give a block of one line.
                if index == 0 and (squeezed[1:] or not (course.master or line in hints)):
                    yield "".join(squeezed), what
                if not prose.isdisjoint(numbers[index : index + 3]):
                    run = []
                if len(run) == 3 and any(map(_operators, run)):
                    yield "".join(run), what
                # A stub may give one as a hint.
                if _operators(line) >= 2 and line not in stubs and number not in prose:
                    yield line, what


def _docstring_lines(code: bytes) -> set[int]:
    statements = (node for node in ast.walk(ast.parse(code.decode())) if isinstance(node, ast.Expr))
    texts = (node for node in statements if isinstance(node.value, ast.Constant))
    return {n for node in texts for n in lines_of(node)}


def _operators(line: str) -> int:
    return len(re.findall(r"\*\*|[-+*/@]", re.sub(r"\".*?\"|'.*?'|#.*", "", line)))


def _hidden_checks(course: Course) -> Secrets:
    """A public check may have a hidden one's body. The points give a copy away."""
    for path in sorted((course.solutions / "checks").glob("*.py")):
        for head in re.finditer(r"@[\w.]*points\(.*?def (\w+)", decode(path.read_bytes()), re.S):
            yield _squeeze(head[0]), f"the hidden check {head[1]} of solutions/checks/{path.name}"


def _patches(course: Course) -> Secrets:
    for problem in course.coding:
        for name, mistake in load_mistakes(course, problem).items():
            for old, new in (pair for patch in mistake.patches for pair in patch):
                yield _squeeze(f'["{old}", "{new}"]'), f"the patch of the mistake {name}"


def _model_answers(course: Course, handout: str) -> Secrets:
    for path in sorted((course.solutions / "written").glob("*.md")):
        body = re.sub(r"(?m)^#.*", "", decode(path.read_bytes()))
        paragraphs = [_squeeze(paragraph) for paragraph in re.split(r"\n\s*\n", body)]
        # An answer may quote its question, but most of it must be its own.
        own = [paragraph for paragraph in paragraphs if paragraph not in handout]
        mostly_own = 2 * sum(map(len, own)) >= sum(map(len, paragraphs))
        for paragraph in own if mostly_own else paragraphs:
            if len(paragraph) >= 2 * SHORTEST:
                yield paragraph, f"part of the model answer solutions/written/{path.name}"
