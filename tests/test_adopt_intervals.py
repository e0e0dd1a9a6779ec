"""`grader adopt` on roots, integrals and differential equations."""

import re

import pytest
from small import grade, write
from test_adopt import losses, marked

from grader.model.course import load_course

pytestmark = pytest.mark.slow

SOLVED = """
import numpy as np

def root(f, lo, hi, tol=1e-8):
    "A point within tol of a root. f has opposite signs at lo and hi."
    #<
    while hi - lo > tol:
        mid = (lo + hi) / 2
        lo, hi = (lo, mid) if f(lo) * f(mid) <= 0 else (mid, hi)
    return (lo + hi) / 2
    #>

def euler(f, y, end, h):
    #<
    for i in range(round(end / h)):
        y = y + h * f(i * h, y)
    return y
    #>

def path(f, start, times):
    #<
    ys = [start]
    for i in range(len(times) - 1):
        t, y, gap = times[i], ys[-1], times[i + 1] - times[i]
        k1 = f(t, y)
        k2 = f(t + gap / 2, y + gap / 2 * k1)
        k3 = f(t + gap / 2, y + gap / 2 * k2)
        ys.append(y + gap / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + gap, y + gap * k3)))
    return np.array(ys)
    #>

def area(f, lo, hi, n):
    #<
    width = (hi - lo) / n
    return width * f(lo + width * (np.arange(n) + 0.5)).sum()
    #>

def spread(table):
    #<
    return np.ptp(np.linalg.eigvalsh(table))
    #>

def backward(diagonal, above, b):
    #<
    n = len(diagonal)
    diagonal, b = np.array(diagonal), np.array(b)
    x = np.empty(n)
    x[-1] = b[-1] / diagonal[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (b[i] - above[i] * x[i + 1]) / diagonal[i]
    return x
    #>
"""
CALLS = """
from hw import *
root(lambda x: x**3 - 3, 1.0, 1.45)
root(lambda x: np.exp(-x) - x, 0, 1, tol=1e-4)
euler(lambda t, y: t - y, 1.5, 2.0, 0.1)
path(lambda t, y: np.array([y[1], t / 9 - np.sin(y[0])]), np.array([1, 0.2]), np.linspace(0, 3, 301))
spread(np.array([[2.0, 1], [1, 3]]))
area(np.exp, 0.5, 2.0, 2000)
backward(np.array([3.0, 4.5, 5, 2]), np.array([0.5, 1.5, 2]), np.array([1.5, 2, 3, 7]))
"""  # noqa: E501
RIGHT = [
    ("    while hi - lo > tol:", "    assert f(lo) * f(hi) < 0\n    while hi - lo > 2 * tol:"),
    ("for i in range(round(end / h)):", "for i in range(len(np.arange(0, end, h))):"),
    ("n = len(diagonal)", "n = len(b)"),
]
WRONG = {
    "rises only": ("root", "f(lo) * f(mid) <= 0", "f(mid) > 0"),
    "ignores tol": ("root", "while hi - lo > tol:", "for _ in range(16):"),
    "copies the public root": ("root", "return (lo + hi) / 2", "return 3 ** (1 / 3)"),
    "copies the public spread": ("spread", "np.ptp(np.linalg.eigvalsh(table))", "5**0.5"),
    "wrong last slope": ("path", "gap * k3", "gap * k2"),
    "another rule": (
        "area",
        "f(lo + width * (np.arange(n) + 0.5)).sum()",
        "np.trapezoid(f(np.linspace(lo, hi, n + 1)))",
    ),
}
EVEN_ONLY = "times[i + 1] - times[i]", "times[1] - times[0]"


def edited(*changes):
    text = marked(SOLVED)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return {"hw.py": text}


@pytest.fixture(scope="module")
def course(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("intervals")
    write(root / "solved", edited() | {"run.py": CALLS})
    run = grader("adopt", root / "solved", root / "course")
    assert run.returncode == 0 and "No check" not in run.stdout, run.stdout + run.stderr
    return load_course(root / "course")


def failed(result):
    checks = (check for problem in result.problems.values() for check in problem.checks)
    return [check.title for check in checks if check.outcome != "passed"]


def test_every_hidden_call_is_one_that_a_right_solution_can_answer(course):
    (result,) = grade(course, edited(*RIGHT))
    assert failed(result) == []


def test_each_slip_costs_points(course):
    results = grade(course, *(edited(change) for _, *change in WRONG.values()))
    found = dict(zip(WRONG, map(losses, results), strict=True))
    assert found == {slip: {problem} for slip, (problem, *_) in WRONG.items()}


def test_a_grid_that_the_course_never_uses_costs_nothing(course):
    (result,) = grade(course, edited(EVEN_ONLY))
    assert losses(result) == set()
    assert failed(result) == ["`path` agrees with the staff's solution with uneven steps in times."]


def test_the_index_puts_last_what_costs_nothing(course, grader, tmp_path):
    for student, change in enumerate([EVEN_ONLY] * 3 + [WRONG["another rule"][1:]] * 2):
        write(tmp_path / f"class/s{student}", edited(change))
    run = grader("grade", "class", "--course", course.root, "--out", "out", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    index = (tmp_path / "out/index.html").read_text()
    listed = re.findall(r'<li><p class="count"><b>(\d)(.*?)</li>', index, re.S)
    assert [(count, "costs no points" in text) for count, text in listed] == [
        ("2", False),
        ("3", True),
    ]


def test_a_mutant_that_leaves_an_entry_unset_is_not_called_a_survivor(course):
    survivors = (course.solutions / "survivors.md").read_text()
    assert not re.search(r"^\+ (for i in range\(n|x\[-[02]\] =)", survivors, re.M)
