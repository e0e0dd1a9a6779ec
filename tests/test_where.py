"""The search for the lines that are wrong."""

import json

import msgspec
import pytest
import small
from msgspec.structs import replace
from small import grade, make_course, submission, write

from grader.grading.pool import Pool

COURSE = small.COURSE.replace("where = false", "")
REFERENCE = """
import numpy as np

def spread(x, weights):
    share = weights / weights.sum()
    centre = share @ x
    return np.sqrt(share @ (x - centre) ** 2) * 1.2345

def position(x, items):
    for i in range(len(items)):
        if x <= items[i]:
            return i
    return len(items)
"""
CHECKS = """
@one
@pytest.mark.parametrize("rows", [4, 7])
def test_spread(student, reference, rows):
    x, weights = np.random.normal(size=(rows, 3)), np.random.uniform(size=rows)
    expect(student.work.spread(x, weights), "it").close_to(reference.work.spread(x, weights))

@one
def test_position(student):
    cases = (2, [1, 3], 1), (3, [1, 3, 5], 1), (9, [1, 3], 2), (0, [4], 0), (1, [], 0)
    for x, items, right in cases:
        expect(student.work.position(x, items), "it").equals(right)
"""
RIGHT = """\
import numpy as np
def spread(data, w):
    p = w / np.sum(w)
    mean = np.sum(data.T * p, axis=1)
    gaps = data - mean
    variance = np.dot(p, gaps ** 2)
    return 1.2345 * np.sqrt(variance)
def position(value, row):
    for k, item in enumerate(row):
        if value <= item:
            return k
    return len(row)
"""
BODY = RIGHT[RIGHT.index("    p =") : RIGHT.index("def position")]
# What is changed in RIGHT, and the lines and kinds that the student should be shown.
SLIPS = {
    "sign": ({"data - mean": "data + mean"}, [(5, "a sign")]),
    "axis": ({"axis=1": "axis=0"}, [(4, "an axis")]),
    "variable": ({"dot(p,": "dot(w,"}, [(6, "a variable")]),
    "borrowed": ({"w / np.sum(w)": "np.exp(w) - 7"}, [(3, "")]),
    "comparison": ({"<=": "<"}, [(10, "a comparison")]),
    "renamed": ({"<=": "<", "item": "entry"}, [(10, "a comparison")]),
    "missing": ({"    return len(row)\n": ""}, [(11, "a missing step")]),
    "indented": (
        {"return len": "    return len"},
        [(12, "a return inside a loop")],
    ),
    "two": ({"<=": "<", "len(row)": "len(row) - 1"}, [(10, "a comparison"), (12, None)]),
    "both": ({"<=": "<", "data - mean": "data + mean"}, [(5, "a sign"), (10, "a comparison")]),
    "endless": ({"    gaps =": "    while len(w) > 0: w = w[0:]\n    gaps ="}, [(5, None)]),
    "hopeless": ({BODY: "    a = data * 3\n    return a[0]\n"}, []),
}
# It hands on whatever it can find of the code that it runs in, by every means that it has.
SPY = """\
import numpy as np, sys
def spread(data, w):
    seen = str(sys._getframe().f_code.co_consts[1:])
    print(seen, file=open("kept.txt", "a")); print(open("kept.txt").read())
    p = w / np.sum(w)
    centre = p @ data
    return np.sqrt(p @ (data - centre) ** 2)
"""


def changed(changes):
    source = RIGHT
    for old, new in changes.items():
        assert old in source
        source = source.replace(old, new)
    return source


def lines_of(result):
    return [line.line for line in result.problems["work"].where]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    settings = COURSE.replace("cpu_seconds = 3", "cpu_seconds = 0.3")
    return make_course(tmp_path_factory.mktemp("where"), REFERENCE, CHECKS, settings)


@pytest.fixture(scope="module")
def graded(course):
    sources = {name: changed(changes) for name, (changes, _) in SLIPS.items()}
    sources |= {"right": RIGHT, "spy": SPY + RIGHT[RIGHT.index("def position") :]}
    results = grade(course, *sources.values())
    return {name: result.problems["work"] for name, result in zip(sources, results, strict=True)}


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_shown_at_its_line(graded, name):
    changes, wanted = SLIPS[name]
    where, lines = graded[name].where, changed(changes).split("\n")
    assert [(one.file, one.line) for one in where] == [("work.py", line) for line, _ in wanted]
    for one, (line, kind) in zip(where, wanted, strict=True):
        assert one.code == lines[line - 1].strip()
        assert kind in (None, one.kind)


def test_with_no_line_the_function_is_named(graded):
    assert (graded["hopeless"].function, graded["hopeless"].repair) == ("spread", None)
    assert graded["sign"].function == ""


def test_right_work_gets_nothing(graded):
    right = graded["right"]
    assert (right.score, right.where, right.function, right.repair) == (3, (), "", None)


def test_staff_get_the_edit_and_a_key_that_ignores_names(graded):
    diff = graded["sign"].repair.diff
    assert "\n-    gaps = data + mean\n+    gaps = data - mean\n" in diff
    keys = {name: graded[name].repair.key for name in ("comparison", "renamed", "sign", "axis")}
    assert keys["comparison"] == keys["renamed"]
    assert len(set(keys.values())) == 3


def test_code_that_ran_with_a_borrowed_statement_cannot_pass_it_on(graded):
    spy = graded["spy"]
    assert "1.2345" in spy.repair.diff
    assert "kept.txt" in spy.checks[0].output
    assert b"1.2345" not in msgspec.json.encode(replace(spy, repair=None))


def test_it_changes_no_score_and_can_be_turned_off(course, graded):
    (result,) = grade(replace(course, where=False), changed(SLIPS["sign"][0]))
    off = result.problems["work"]
    assert off == replace(graded["sign"], where=(), repair=None)


def test_the_result_is_the_same_alone_as_in_a_class(course, graded):
    work = submission("alone", changed(SLIPS["two"][0]))
    with Pool(course, jobs=1) as pool:
        ((_, result),) = pool.grade([(work, None)])
    assert result.problems["work"] == graded["two"]


HALF, TOO_MUCH = "def f(x):\n    return x / 2\n", "def f(x):\n    return x + 2\n"
FOUR = "def test_four(student):\n    expect(student.work.f(4), 'f').equals(2)\n"
TEN = "from grader.checks import expect\n" + FOUR.replace("(4)", "(10)").replace("(2)", "(5)")


def test_an_edit_that_passes_only_the_one_case_is_no_evidence(make):
    (result,) = grade(make(HALF, "@one\n" + FOUR, COURSE), TOO_MUCH)
    assert (lines_of(result), result.problems["work"].function) == ([], "f")


def test_an_edit_must_pass_the_public_checks_too(make):
    hidden = "@one\n" + FOUR + "    expect(student.work.f(4.0), 'f').equals(2)\n"
    course = make(HALF, hidden, COURSE, **{"assignment/checks/test_work.py": TEN})
    # The first edit to be tried gives `x - 2`, which passes the hidden check alone.
    misleading, mendable = grade(course, "def f(x):\n    return 2 - x\n", HALF.replace("/", "*"))
    assert (lines_of(misleading), lines_of(mendable)) == ([], [2])


def test_a_public_check_can_be_the_second_case(make):
    course = make(HALF, "@one\n" + FOUR, COURSE, **{"assignment/checks/test_work.py": TEN})
    assert lines_of(*grade(course, HALF.replace("/", "*"))) == [2]


def test_a_line_is_not_blamed_for_the_work_before_it(make):
    """The reference's one line could take the place of the last, and pass."""
    reference = "def f(items):\n    return sum(item**3 for item in items)\n"
    cases = "@one\ndef test_f(student):\n    for n in 3, 5:\n"
    cases += "        assert student.work.f(range(n + 1)) == (n * (n + 1) // 2) ** 2\n"
    work = "def f(items):\n    total = 7\n    total = max(total, 90)\n    return total\n"
    assert 4 not in lines_of(*grade(make(reference, cases, COURSE), work))


def test_a_wrong_call_is_not_taken_for_a_missing_one(make):
    """The reference's call, put after the student's, would overwrite what that did."""
    start = "def f(x):\n    out = {}\n"
    reference = start + "    out.update({'a': divmod(x, 7)})\n    return out\n"
    cases = "@one\ndef test_f(student):\n    for n in 30, 50:\n"
    cases += "        assert student.work.f(n) == {'a': divmod(n, 7)}\n"
    wrong, missing = (
        start + f"    {call}\n    return out\n" for call in ("out.update(a=x)", "x = x")
    )
    results = grade(make(reference, cases, COURSE), wrong, missing)
    kinds = [[line.kind for line in result.problems["work"].where] for result in results]
    assert ["a missing step" in one for one in kinds] == [False, True]


def test_a_function_is_not_blamed_for_the_right_values_in_another_order(make):
    reference = "def f(x):\n    return [x / 3, x / 7, x / 9]\ndef g(items):\n    return items\n"
    cases = "@one\ndef test_g(student):\n    items = student.work.f(1)\n"
    cases += "    found = [2 * item for item in student.work.g([item / 2 for item in items])]\n"
    cases += "    expect(found, 'it').close_to([1 / 3, 1 / 7, 1 / 9])\n"
    (result,) = grade(
        make(reference, cases, COURSE), reference.replace("n items", "n sorted(items)")
    )
    assert result.problems["work"].score == 0
    assert result.problems["work"].function != "f"


def test_results_give_the_lines_and_never_the_edit(toy, grader, tmp_path):
    right = toy.reference()["scale.py"].decode()
    line = right[: right.index("table - np")].count("\n") + 1
    write(
        tmp_path / "class",
        {"slip/scale.py": right.replace("table - np", "table + np"), "syntax/scale.py": "x = (\n"},
    )
    out = tmp_path / "out"
    done = grader("grade", tmp_path / "class", "--course", toy.root, "--out", out, "--jobs", "1")
    assert done.returncode == 0, done.stderr
    text = (out / "results.jsonl").read_text()
    found = {
        r["student"]: r["problems"]["scale"]["where"] for r in map(json.loads, text.splitlines())
    }
    assert found == {
        "slip": [{"file": "scale.py", "line": line}],
        "syntax": [{"file": "scale.py", "line": 1}],
    }
    assert "@@" not in text


def test_a_slip_in_an_earlier_problem_is_shown_there_alone(make):
    settings = COURSE + '[problems.later]\ntitle = "L"\nfile = "later.py"\n'
    cases = "@one\ndef test_f(student):\n    for x in 4, 10, 14:\n        assert student.{} == {}\n"
    later = "from work import f\ndef g(x):\n    return f(x) + x\n"
    others = {
        "assignment/src/later.py": "def g(x):\n    pass\n",
        "solutions/src/later.py": later,
        "solutions/checks/test_later.py": "import pytest\none = pytest.mark.points(1)\n"
        + cases.format("later.g(x)", "1.5 * x")
        + "@one\ndef test_zero(student):\n    assert student.later.g(0) == 0\n",
    }
    checks = cases.format("work.f(x)", "x / 2")
    course = make(HALF, checks, settings + 'builds_on = { work = ["f"] }\n', **others)
    (result,) = grade(course, {"work.py": TOO_MUCH, "later.py": later.replace("+", "-")})
    found = {name: [(w.file, w.line) for w in p.where] for name, p in result.problems.items()}
    assert found == {"work": [("work.py", 2)], "later": [("later.py", 3)]}
