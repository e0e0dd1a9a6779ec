"""Small masters for nbgrader and Otter, and the notebooks that their students would hand in."""

import json
from textwrap import dedent

import pytest

from grader.adopt import adopt
from grader.authoring.summary import summary
from grader.masters import course as derived
from grader.model.course import load_course
from grader.submissions import read_submission


def cell(kind, source, **metadata):
    made = {"cell_type": kind, "source": dedent(source).strip("\n"), "metadata": metadata}
    return made | ({"outputs": [], "execution_count": 1} if kind == "code" else {})


def code(source, shows="", prints=""):
    made = cell("code", source)
    if prints:
        made["outputs"].append({"output_type": "stream", "name": "stdout", "text": prints})
    if shows:
        result = {"output_type": "execute_result", "execution_count": 1, "metadata": {}}
        made["outputs"].append(result | {"data": {"text/plain": shows.splitlines(True)}})
    return made


def text(source):
    return cell("markdown", source)


def save(path, cells, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4}))
    return path


def answer(name, source):
    return cell("code", source, nbgrader={"grade_id": name, "solution": True})


def graded(name, points, source, kind="code", **flags):
    return cell(kind, source, nbgrader={"grade_id": name, "grade": True, "points": points} | flags)


def block(name, *cells, settings=""):
    return [cell("raw", f"# BEGIN {name}\n{settings}"), *cells, cell("raw", f"# END {name}")]


def question(settings, asks, solution, *tests):
    inner = [text(asks), *block("SOLUTION", solution), *(block("TESTS", *tests) if tests else ())]
    return block("QUESTION", *inner, settings=settings)


def changed(cells, *pairs):
    """With each old text, which must be there, replaced by the new."""
    found = json.dumps(cells)
    for old, new in pairs:
        old, new = json.dumps(old)[1:-1], json.dumps(new)[1:-1]
        assert old in found, old
        found = found.replace(old, new)
    return json.loads(found)


def adopted(source, folder, usual=""):
    """What `adopt` says. Each of the `usual` packages would be loaded, which takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(derived, "USUAL", usual)
        return " ".join(summary(adopt(source, folder), folder).split())


def results_of(grader, course, submissions, where=False):
    """The search for wrong lines takes longer than grading does."""
    out, settings = submissions.with_name("out"), course / "course.toml"
    start = "" if where else "where = false\n"
    settings.write_text(start + settings.read_text().removeprefix("where = false\n"))
    done = grader("grade", submissions, "--course", course, "--out", out, "--jobs", 1)
    assert (out / "results.jsonl").exists(), done.stderr
    rows = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    return {row["student"]: row for row in rows}


def scores(result):
    problems = result["problems"].items()
    return {name: sum(c["score"] for c in p["checks"]) for name, p in problems if p.get("checks")}


def handout_cells(course, name):
    cells = json.loads((course / "assignment" / name).read_text())["cells"]
    return [each | {"source": "".join(each["source"])} for each in cells]


def handed_out(course):
    files = [path for path in (course / "assignment").rglob("*") if path.is_file()]
    return "\n".join(path.read_text(errors="replace") for path in files)


def written_answers(course, student):
    work = read_submission(student, course.with_name("class") / student, load_course(course))
    texts = {name: raw for name, raw in work.files.items() if name.startswith("written/")}
    return {name[8:].removesuffix(".md"): raw.decode().strip() for name, raw in texts.items()}
