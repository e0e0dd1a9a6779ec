"""`grader adopt` on functions whose arguments must obey a condition together."""

import pytest
from small import grade, write
from test_adopt import losses, marked
from test_adopt_intervals import failed

from grader.model.course import load_course

pytestmark = pytest.mark.slow

SOLVED = """
import numpy as np

def between(knots, heights, places):
    #<
    assert knots[0] <= places.min() and places.max() <= knots[-1]
    return np.interp(places, knots, heights)
    #>

def nearest(knots, places):
    #<
    return np.abs(places[:, None] - knots).min(1)
    #>

def slope_at(x, knots, heights):
    #<
    return np.interp(x, knots, np.gradient(heights, knots))
    #>

def gain(f, slope, x, way, first):
    "way is a descent direction."
    #<
    step = first
    while f(x + step * way) > f(x) + 0.1 * step * slope(x) @ way:
        step /= 2
    return f(x) - f(x + step * way)
    #>

def gaps(starts, ends):
    #<
    assert (starts < ends).all()
    return np.log(ends - starts)
    #>

def relax(table, b, weight, tol=1e-9, max_iter=400):
    #<
    x = np.zeros(len(b))
    for _ in range(max_iter):
        x, old = x + weight * (b - table @ x) / np.diag(table), x
        if np.abs(x - old).max() < tol:
            break
    return x
    #>

def worth(plan, table):
    #<
    return np.tanh(table @ plan)
    #>

def replan(plan, table, worths):
    #<
    return plan + worths @ table
    #>

def smooth(values, rate, passes):
    "passes is even. Do not modify values."
    #<
    values = values.copy()
    for _ in range(passes):
        values[1:-1] += rate * np.diff(values, 2) / 4
    return values
    #>
"""
CALLS = """
from hw import *
knots, rng = np.linspace(0, 3, 5), np.random.default_rng(0)
between(knots, np.cos(knots), np.linspace(0, 3, 11)), slope_at(2.9, knots + 2.8, np.cos(knots))
nearest(knots, np.linspace(0, 3, 12))
x, scale = np.array([1.5, -0.4, 0.3]), np.array([1, 9, 4])
gain(lambda x: x[0] ** 2 + 9 * x[1] ** 2 + 4 * x[2] ** 2, lambda x: 2 * x * [1, 9, 4], x, -x * scale, 2.5)
gaps(starts := rng.normal(size=30), starts + 0.9)
relax(np.array([[4.5, 1, 0.5], [1, 5, 2], [0.5, 2, 6]]), x, 0.7)
plan, table = rng.normal(size=3), rng.normal(size=(4, 3))
for _ in range(4):
    plan = replan(plan, table, worth(plan, table))
smooth(rng.normal(size=7), 1.0, 4)
"""  # noqa: E501
STRICT = [
    ("knots).min(1)", "knots).min(1) / (knots[0] <= places.min() <= places.max() <= knots[-1])"),
    ("np.interp(places, knots, heights)", "np.interp(places, knots, heights, np.nan, np.nan)"),
    ("np.gradient(heights, knots))", "np.gradient(heights, knots), np.nan, np.nan)"),
    ("step = first", "step = first\n    assert slope(x) @ way < 0"),
    ("values = values.copy()", "values = values.copy()\n    assert passes % 2 == 0"),
]


def edited(*changes):
    text = marked(SOLVED)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return {"hw.py": text}


@pytest.fixture(scope="module")
def course(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("conditions")
    write(root / "solved", edited() | {"run.py": CALLS})
    run = grader("adopt", root / "solved", root / "course")
    assert run.returncode == 0 and "No check" not in run.stdout, run.stdout + run.stderr
    return load_course(root / "course")


def test_a_solution_that_refuses_invalid_input_fails_no_check(course):
    assert failed(*grade(course, edited(*STRICT))) == []


@pytest.mark.parametrize("slip", [("values = values.copy()", "pass"), ("rate * np", "np")])
def test_a_changed_argument_and_a_forgotten_factor_of_one_cost_points(course, slip):
    assert losses(*grade(course, edited(slip))) == {"smooth"}


def test_functions_that_take_turns_do_not_pay_for_each_other(course):
    slips = ("np.tanh(table @ plan)", "table @ plan"), ("plan + worths", "plan - worths")
    assert [*map(losses, grade(course, *map(edited, slips)))] == [{"worth"}, {"replan"}]


def test_another_iteration_with_the_same_limit_is_told(course):
    told = failed(*grade(course, edited(("weight * (b", "(b"))))
    assert "`relax` agrees with the staff's solution with max_iter = 3." in told
