"""Code and plots that a person marks."""

import base64
import io
import re

import numpy as np
import pytest
import small
from books import enter
from matplotlib.image import imread
from reviewing import serving
from small import HEADER, write
from test_review import Visitor

from grader.authoring.build import generate, update_assignment
from grader.authoring.markers import END, START
from grader.gradebook import Gradebook
from grader.model.course import load_course
from grader.model.errors import GraderError

COURSE = """
id = "hand"
title = "By hand"
packages = ["numpy", "matplotlib"]
[problems.tidy]
title = "Tidy"
file = "work.py"
written = 2
by_hand = "code"
[problems.draw]
title = "Draw"
file = "work.py"
written = 3
by_hand = "plots"
"""
WORK = f"""import matplotlib.pyplot as plt
def tidy():
    {START}
    {{}}
    {END}
def draw(colour):
    {START}
    {{}}
    {END}
"""
FILL = "plt.figure(facecolor=colour).add_axes([0, 0, 0.1, 0.1])"
CLASS = {
    "open": ("return '<b>mine</b>'", FILL),
    "saves": ("pass", f"{FILL}; plt.savefig('a.png'); plt.clf(); plt.close()"),
    "shows": ("pass", f"{FILL}; plt.show(); {FILL.replace('colour', repr('blue'))}; plt.show()"),
    "closes": ("pass", f"{FILL}; plt.close()"),
    "raises": ("pass", f"{FILL}; 1 / 0"),
    "blank": ("return 1", "return None"),
}


def make_course(root, drawing=FILL):
    files = {
        "course.toml": COURSE,
        "assignment/README.md": "## Tidy\n## Draw\n",
        "solutions/src/work.py": WORK.format("return 1", drawing),
        "solutions/checks/test_draw.py": HEADER
        + "@pytest.mark.points(0)\ndef test_it(student):\n    student.work.draw('red')\n",
    }
    write(root, files)
    update_assignment(load_course(root), generate(load_course(root)))
    return load_course(root)


@pytest.fixture(scope="module")
def course(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("by-hand")
    course = make_course(root)
    write(root, {f"class/{name}/work.py": WORK.format(*code) for name, code in CLASS.items()})
    done = grader("grade", "class", "--jobs", 1, cwd=root)
    assert done.returncode == 0, done.stderr
    return course


def colours(page):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    return [tuple(imread(io.BytesIO(base64.b64decode(png)))[5, -5, :3]) for png in found]


def test_the_marker_sees_the_students_own_function_and_real_pictures(course):
    with serving(course, course.root / "reports") as server:
        visitor = Visitor(server.link)

        def page(problem, student):
            return visitor.get("answer", problem=problem, answer=student.encode().hex()).text

        red, blue = map(tuple, np.eye(3)[[0, 2]])
        drawn = {name: colours(page("draw", name)) for name in CLASS}
        assert drawn == {name: [red] for name in CLASS} | {"shows": [red, blue], "blank": []}
        assert "drew no figure" in page("draw", "blank")
        own, _, whole = page("tidy", "open").partition("The whole file")
        assert "&lt;b&gt;mine" in own and "facecolor" not in own and "facecolor" in whole
    assert "image/png" not in (course.root / "reports/students/open.html").read_text()


def test_an_attempt_waits_for_a_marker_and_new_code_for_a_second_look(grader, course):
    assert not (course.assignment / "written").exists()
    with Gradebook(course.root / "reports", course) as book:
        assert book.grade("open").pending == ("tidy", "draw")
        assert book.grade("saves").pending == ("draw",)
        enter(book, "ticks", "saves", "draw", items=("correct",))
        grade = book.grade("saves")
        assert (grade.score, grade.max, grade.unsettled) == (3, 5, ())
    write(course.root, {"again/saves/work.py": WORK.format("pass", f"{FILL}; plt.title('New')")})
    assert grader("grade", "again", "--jobs", 1, cwd=course.root).returncode == 0
    with Gradebook(course.root / "reports", course) as book:
        assert "has changed since it was marked (draw)" in book.grade("saves").unsettled[0]


def test_a_reference_that_draws_nothing_fails_the_build(tmp_path):
    with pytest.raises(GraderError, match="the reference draws none"):
        make_course(tmp_path, "return 1")


def test_a_slip_in_code_that_staff_mark_costs_nothing_in_code_that_calls_it(make):
    settings = small.COURSE.replace(
        "[problems.work]",
        '[problems.base]\ntitle = "B"\nfile = "base.py"\nwritten = 1\nby_hand = "code"\n'
        '[problems.work]\nbuilds_on = { base = ["g"] }',
    )
    right, calls = "def g():\n    return 0\n", "from base import g\ndef f():\n    return g() + 1\n"
    others = {"solutions/src/base.py": right, "assignment/src/base.py": "def g():\n    pass\n"}
    course = make(calls, small.EXPECTS_ONE, settings, **others)
    slip = {"base.py": right.replace("0", "5"), "work.py": calls}
    results = small.grade(course, slip, slip | {"work.py": calls.replace("+ 1", "+ 2")})
    assert [one.problems["work"].score for one in results] == [1, 0]
