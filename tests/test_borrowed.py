"""An edit may be a statement of the reference's. Staff see it, and nothing for a student has it."""

import html
import json
import re
import shutil
import zipfile

import pytest
from downloads import CANVAS_BOOK, RIGHT, SCALE, put
from test_gradescope import Autograder

from grader.model.course import load_course

BORROWED, OWN = "np.std(table, axis=0)", "np.ptp(table)"
WRONG = RIGHT | {"scale.py": SCALE.replace(BORROWED, OWN)}


@pytest.fixture(scope="module")
def root(grader, toy_original, tmp_path_factory):
    root = shutil.copytree(toy_original, tmp_path_factory.mktemp("borrowed") / "course")
    put(root / "class", {f"sampleada_4101_1_{name}": text for name, text in WRONG.items()})
    put(root, {"canvas.csv": CANVAS_BOOK})
    for command in (
        ("grade", "class", "--jobs", 1),
        ("export", "pages"),
        ("export", "canvas", "--gradebook", "canvas.csv", "--column", "HW 1 (5501)"),
    ):
        done = grader(*command, cwd=root)
        assert done.returncode == 0, done.stderr
    return root


def holds(text, code):
    """However it is escaped, highlighted or spaced."""
    forms = (text, re.sub("<[^>]*>", "", text))
    return any("".join(code.split()) in "".join(html.unescape(form).split()) for form in forms)


def test_staff_see_the_edit(root):
    (page,) = root.glob("reports/staff/*.html")
    assert holds(page.read_text("utf-8"), BORROWED)


def test_no_student_page_class_file_or_export_holds_it(root):
    out, texts = root / "reports", {}
    for pattern in ("students/*", "export/*", "grades.csv", "results.jsonl"):
        for path in out.glob(pattern):
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    texts |= {f"{path.name}/{n}": archive.read(n) for n in archive.namelist()}
            else:
                texts[path.name] = path.read_bytes()
    pages = [name for name, raw in texts.items() if holds(raw.decode(), OWN)]
    assert len(pages) == 3, "The page and its two exports quote the student's own line."
    assert [name for name, raw in texts.items() if holds(raw.decode(), BORROWED)] == []


def test_no_gradescope_result_holds_it(grader, root, tmp_path):
    autograder = Autograder(grader, load_course(root), tmp_path).use_this_python()
    results = autograder.run(WRONG)
    assert holds(json.dumps(results), OWN), autograder.done.stderr
    assert not holds(json.dumps(results), BORROWED)
