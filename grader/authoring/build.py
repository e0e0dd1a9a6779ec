"""Regenerates `assignment/` and makes the students' zip.

All is made and inspected in a copy of the course, so a build that fails changes nothing.
"""

import json
import shutil
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from msgspec import structs

from grader.authoring.leaks import refuse_leaks, refuse_links
from grader.authoring.needed_cells import proven_answers
from grader.authoring.notebook import SET_UP, make_notebook, students_notebooks
from grader.authoring.ownership import derived_names
from grader.authoring.shipping import refuse_unknown
from grader.authoring.stubs import make_stubs
from grader.model.course import (
    COURSE_FILE,
    DERIVED_NAMES,
    NEEDED_CELLS,
    ORIGINAL,
    Course,
    read_sources,
)
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.handing_in import how_to_hand_in, when_to_hand_in
from grader.model.text import decode
from grader.model.wheel import install_files, make_zip, visible_files
from grader.reports import environment
from grader.source.notebook import read_cells
from grader.source.script import script_of
from grader.submissions.handout import EDITIONS, earlier_editions, edition
from grader.submissions.sections import handout_sections


def build(course: Course, out: Path) -> Path:
    """Returns the zip's path."""
    if any(out.resolve().is_relative_to(part) for part in (course.assignment, course.solutions)):
        raise GraderError(f"{out} is inside the course's own files. Name another with --out.")
    generated = generate(course)
    shipped = shipped_files(course, generated)
    own = {n.removeprefix("assignment/"): raw for n, raw in shipped.items() if n != COURSE_FILE}
    refuse_unknown(course, own, set(generated))
    refuse_leaks(course, shipped)
    shipped |= {"assignment/README.html": _handout_page(course)} | install_files(course)
    if course.master and any(b"import otter" in own[name] for name in course.notebooks):
        shipped["requirements.txt"] += b"otter-grader\n"

    target = out / f"{course.id}.zip"
    _write(out, {target.name: make_zip(dict(sorted(shipped.items())))})
    update_assignment(course, generated)
    return target


def shipped_files(course: Course, generated: dict[str, bytes]) -> dict[str, bytes]:
    shipped = _hand_written(course) | {f"assignment/{n}": raw for n, raw in generated.items()}
    shipped.pop(f"assignment/{EDITIONS}", None)
    return shipped


def generate(course: Course) -> dict[str, bytes]:
    """Each generated file, by its path from `assignment/`. Nothing in the course is changed."""
    refuse_links(course)
    if not (course.assignment / "README.md").is_file():
        raise GraderError(f"{course.assignment / 'README.md'} is missing: it is the hand-out.")
    generated = {f"src/{name}": stub for name, stub in make_stubs(course).items()}
    if (names := derived_names(course)) or (course.assignment / DERIVED_NAMES).exists():
        generated[DERIVED_NAMES] = f"{json.dumps(names, indent=1)}\n".encode()
    if not course.master:  # Or else its own tool has made the notebooks, with room for all answers.
        generated |= _missing_templates(course) | students_notebooks(course, generated)
    generated[ORIGINAL] = _original(course, generated)
    # Students have the notebook itself, and a master's helpers lie beside it.
    for script in course.reference() if course.master else course.scripts:
        del generated[f"src/{script}"]
    generated |= _editions(course, json.loads(generated[ORIGINAL]))
    _stale_stubs(course, generated)
    notebooks = course.notebooks or (f"{course.id}.ipynb",)
    for path in course.assignment.glob("*.ipynb"):
        if path.name not in notebooks and SET_UP.splitlines()[0] in decode(path.read_bytes()):
            raise GraderError(
                f"{path} is a copy of the notebook, or is from before the id changed. Students "
                f"must get only {notebooks[0]}, so move it or delete it."
            )

    with tempfile.TemporaryDirectory(prefix="grader-build-") as scratch:
        copy = structs.replace(course, root=Path(scratch).resolve())
        _write(copy.root, _hand_written(course))
        _write(copy.assignment, generated)
        shutil.copytree(course.solutions, copy.solutions, ignore_dangling_symlinks=True)
        try:
            generated["checks/answers.json"] = proven_answers(copy)
            if course.notebooks:
                generated[NEEDED_CELLS] = (copy.assignment / NEEDED_CELLS).read_bytes()
            else:
                generated[f"{course.id}.ipynb"] = make_notebook(copy)
        except GraderError as error:
            raise GraderError(str(error).replace(str(copy.root), str(course.root))) from error
    return generated


def update_assignment(course: Course, generated: dict[str, bytes]) -> None:
    for path in _stale_stubs(course, generated):
        path.unlink()
    _write(course.assignment, generated)


def _stale_stubs(course: Course, generated: dict[str, bytes]) -> list[Path]:
    """Stubs whose reference is gone. A file that no build wrote may be someone's only copy."""
    present = read_sources(course.assignment / "src")
    stale = sorted({f"src/{name}" for name in present} - generated.keys())
    for name in stale:
        if name not in course.original():
            raise GraderError(
                f"{course.assignment / name} does not come from solutions/src, and its folder is "
                "generated. Move it to solutions/src, or delete it."
            )
    return [course.assignment / name for name in stale]


def _original(course: Course, generated: dict[str, bytes]) -> bytes:
    """What `Course.original` reads: without it, `grader check` cannot tell work from a stub."""
    files = {n.removeprefix("assignment/"): raw for n, raw in _hand_written(course).items()}
    files |= generated if course.notebooks else generated | {f"{course.id}.ipynb": b""}
    texts = {
        name: decode(raw) if name.startswith("src/") or fnmatch(name, "written/*.md") else ""
        for name, raw in files.items()
        if name != COURSE_FILE and not name.startswith("checks/")
    }
    for script, name in course.scripts.items():
        cells = read_cells(files[name])
        texts[f"src/{script}"] = script_of(cells)
        texts[name] = json.dumps(cells)
    return json.dumps(texts, indent=0, sort_keys=True).encode() + b"\n"


def _editions(course: Course, texts: dict[str, str]) -> dict[str, bytes]:
    """Students may hold any edition of a file, and one that they left alone is not their work."""
    editions = earlier_editions(course)
    for name, old in course.original().items():
        before = edition(old.encode())
        if old and name in texts and before != edition(texts[name].encode()):
            editions[name] = sorted({*editions.get(name, ()), before})
    text = json.dumps(editions, indent=1, sort_keys=True)
    return {EDITIONS: f"{text}\n".encode()} if editions else {}


def left_behind(course: Course) -> list[str]:
    """Whatever lies in src besides the stubs is left over from a run, perhaps of the solution."""
    names = visible_files(course.assignment / "src")
    return [f"assignment/src/{name}" for name in names if not name.endswith(".py")]


def _missing_templates(course: Course) -> dict[str, bytes]:
    return {
        f"written/{name}.md": (
            f"# {problem.title}\n\n<!-- Write your answer below, in Markdown with $...$ "
            f"mathematics, or put {name}.pdf in this folder. -->\n"
        ).encode()
        for name, problem in course.problems.items()
        if problem.asks_for_answer and not (course.assignment / "written" / f"{name}.md").exists()
    }


def _handout_page(course: Course) -> bytes:
    sections = []
    for section in handout_sections(course):
        first, _, rest = section.partition("\n")
        heading = first.removeprefix("## ") if first.startswith("## ") else ""
        sections.append((heading, rest if heading or first.startswith("# ") else section))
    page = environment(Path(__file__).parent).get_template("handout.html")
    when, how = when_to_hand_in(course), how_to_hand_in(course)
    return page.render(course=course, sections=sections, when=when, how=how).encode()


def _hand_written(course: Course) -> dict[str, bytes]:
    left_out = ("src/",) if course.written else ("src/", "written/")
    return {COURSE_FILE: (course.root / COURSE_FILE).read_bytes()} | {
        f"assignment/{name}": path.read_bytes()
        for name, path in visible_files(course.assignment).items()
        if not name.startswith(left_out)
    }


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Each file is replaced whole, and only if it differs."""
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            write_whole(path, content)
