import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from masters import (
    adopted,
    block,
    cell,
    changed,
    code,
    handed_out,
    question,
    results_of,
    save,
    text,
    written_answers,
)
from small import grade

from grader.adopt import adopt
from grader.authoring.adopt.master.otter_tests import Case
from grader.authoring.adopt.master.otter_tests import tests_of as split_points
from grader.model.course import load_course
from grader.model.errors import GraderError

CONFIG = '""" # BEGIN TEST CONFIG\n{}\n""" # END TEST CONFIG\n{}'
SET_UP = code("import numpy as np\nimport pandas as pd\nrain = pd.read_csv('rain.csv')")
TOTALS = "totals = rain.groupby('town')['mm'].sum()"
COUNT = "def count(n):\n    for k in range(n, 0, -1):\n        print(k)"
STACK = "class Stack:\n    def __repr__(self):\n        return 'Stack()'"

MASTER = [
    cell("raw", "# ASSIGNMENT CONFIG\nfiles:\n  - rain.csv\ngenerate:\n  seed: 42"),
    SET_UP,
    *question(
        "name: totals\npoints: 4",
        "Add up each town's rain.",
        code(f"{TOTALS} # SOLUTION\nprint('for the staff') # IGNORE"),
        code("type(totals) == pd.Series", shows="True"),
        code("np.isclose(totals.sum(), rain['mm'].sum())", shows="np.True_"),
        code(
            CONFIG.format("hidden: true\npoints: 3\nfailure_message: Look at Ayr", "totals['Ayr']"),
            shows="np.float64(40.417)",
        ),
    ),
    *question(
        "name: q2.1",
        "Now keep the largest.",
        code("totals = totals.max() # SOLUTION"),
        code("totals is not ...", shows="True"),
        code("# HIDDEN\ntotals > 40", shows="True"),
    ),
    *question(
        "name: count\npoints: 2\nall_or_nothing: true",
        "Count down.",
        code(COUNT.replace("print(k)", "print(k) # SOLUTION")),
        code("count(1)", prints="1\n"),
        code("# HIDDEN\ncount(3)", prints="3\n2\n1\n"),
    ),
    *question(
        "name: stack\npoints: [0.5, 1.5]",
        "Write a class.",
        code(f"# BEGIN SOLUTION\n{STACK}\n# END SOLUTION"),
        code("s = Stack()\nassert isinstance(s, Stack) and type(s) is Stack"),
        code("s", shows="Stack()"),
    ),
    *question(
        "name: draw",
        "Draw one.",
        code("np.random.seed(42) # SEED\ndrawn = np.random.randint(100000) # SOLUTION"),
        code("# HIDDEN\ndrawn", shows="15795"),
    ),
    *question(
        "name: luck",
        "Draw again.",
        code("np.random.seed(7) # SEED\nlucky = np.random.randint(100000) # SOLUTION"),
        code("# HIDDEN\nlucky", shows="61615"),
    ),
    *question("name: why\nmanual: true\npoints: 2", "Why Ayr?", text("It faces the west wind.")),
    *question("name: plot\nmanual: true", "Plot it.", code("rain['mm'].describe() # SOLUTION")),
]
FULL = {"totals": 4, "q2_1": 1, "count": 2, "stack": 2, "draw": 1}
PROMPT = "_Type your answer here, replacing this text._"

STUDENT = [
    code("import otter\ngrader = otter.Notebook()"),
    SET_UP,
    *(text("Add up each town's rain."), code(TOTALS), code('grader.check("totals")')),
    *(text("Now keep the largest."), code("totals = max(totals)"), code('grader.check("q2.1")')),
    *(text("Count down."), code(COUNT), code('grader.check("count")')),
    *(text("Write a class."), code(STACK), code('grader.check("stack")')),
    *(text("Draw one."), code("drawn = np.random.choice(10**5)"), code('grader.check("draw")')),
    *(text("Draw again."), code("lucky = np.random.randint(9)"), code('grader.check("luck")')),
    *(text("<!-- BEGIN QUESTION -->\n\nWhy Ayr?"), text("Hills.")),
    *(text("<!-- END QUESTION -->\n\n<!-- BEGIN QUESTION -->\n\nPlot it."), code("rain.head()")),
    *(text("<!-- END QUESTION -->"), code("grader.export()")),
    text("## Submission\n\nMake sure you have run all cells in your notebook in order, and save."),
]
CLASS = {
    "right": (STUDENT, {}),
    "renamed": (changed(STUDENT, (".sum()", ".sum().rename(str.upper)")), {"totals": 1}),
    "upwards": (changed(STUDENT, ("n, 0, -1", "1, n + 1")), {"count": 0}),
    "blank": (
        changed(
            STUDENT,
            *(("max(totals)", "..."), ("'Stack()'", "''")),
            *(("Hills.", PROMPT), ("rain.head()", "...")),
        ),
        {"q2_1": 0, "stack": 0.5},
    ),
}


@pytest.fixture(scope="module")
def made(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("otter")
    master = save(root / "source" / "rain.ipynb", MASTER)
    (root / "source" / "rain.csv").write_text("town,mm\nAyr,40\nAyr,0.417\nEly,3\n")
    said = adopted(grader, master, root / "adopted")
    for name, (cells, _) in CLASS.items():
        save(root / "class" / name / "rain.ipynb", cells)
    return root / "adopted", said, results_of(grader, root / "adopted", root / "class")


@pytest.mark.parametrize("student", CLASS)
def test_each_question_keeps_its_name_and_its_points(made, student):
    problems = made[2][student]["problems"]
    assert {name: problems[name]["score"] for name in FULL} == FULL | CLASS[student][1]


def test_the_authors_message_is_shown(made):
    assert made[2]["renamed"]["problems"]["totals"]["checks"][2]["message"] == "Look at Ayr"


def test_staff_mark_manual_parts_and_tests_that_need_a_seed_that_students_lack(made):
    course, said, _ = made
    written = {name: p.written for name, p in load_course(course).problems.items() if p.written}
    assert written == {"luck": 1, "why": 2, "plot": 1}
    assert "luck: `Test 1` fails on the master's own solution" in said
    assert written_answers(course, "right") == {
        "luck": "```python\nlucky = np.random.randint(9)\n```",
        "why": "Hills.",
        "plot": "```python\nrain.head()\n```",
    }
    assert written_answers(course, "blank").keys() == {"luck"}


def test_nothing_private_is_handed_out(made):
    shipped = handed_out(made[0])
    assert "# totals = ..." in shipped
    for private in "groupby", "40.417", "print(k)", "count(3)", "west wind", "staff'", "seed(7)":
        assert private not in shipped


DOUBLE = "def double(x):\n    return 2 * x # SOLUTION"
SOLVED = [text("Double it."), code(DOUBLE), code('grader.check("q1")')]
OK_TEST = {
    "name": "q1",
    "points": 3,
    "suites": [
        {
            "cases": [
                {"code": ">>> y = double(2)\n>>> y\n4", "hidden": False},
                {"code": ">>> double('40417')\n'4041740417'"},
                {
                    "code": ">>> double(None) # doctest: +ELLIPSIS\n"
                    "Traceback (most recent call last):\nTypeError: ..."
                },
            ]
        }
    ],
}
FUNCTIONS = [
    "def test_a(double):\n    assert double(2) == 4",
    "def test_b(env):\n    assert env['double']('40417') == '4041740417'",
    "def test_c(double, np):\n    np.testing.assert_raises(TypeError, double, None)",
]


def in_metadata(folder):
    return save(folder / "hw.ipynb", SOLVED, otter={"tests": {"q1": OK_TEST}})


def in_a_folder(folder, tests=f"OK_FORMAT = True\ntest = {OK_TEST}", cells=SOLVED):
    save(folder / "hw.ipynb", cells)
    (folder / "tests").mkdir()
    (folder / "tests" / "q1.py").write_text(tests)
    return folder


def as_functions_in_a_folder(folder):
    head = "from otter.test_files import test_case\nname = 'q1'\npoints = 3\n"
    cases = [f"@test_case(hidden={'40417' in each})\n{each}\n" for each in FUNCTIONS]
    unmarked = changed(SOLVED, (" # SOLUTION", ""))
    return in_a_folder(folder, head + "".join(cases), [code("import numpy as np"), *unmarked])


def as_functions(folder):
    config = text("```otter\n# ASSIGNMENT CONFIG\ntests:\n  ok_format: false\n```")
    cases = [code("# HIDDEN\n" * ("40417" in f) + f"{f}\n\n{f[4:10]}(double)") for f in FUNCTIONS]
    asked = question("name: q1\npoints: 3", "Double it.", code(DOUBLE), *cases)
    return save(folder / "hw.ipynb", [config, code("import numpy as np"), *asked])


def in_the_old_format(folder):
    cells = [
        text("Double it.\n\n```\nBEGIN QUESTION\nname: q1\npoints:\n  each: 1\n```"),
        code(DOUBLE),
        code("## Test ##\ndouble(2)", shows="4"),
        code("## Hidden Test ##\ndouble('40417')", shows="'4041740417'"),
        code("# TEST\ndouble([1])", shows="[1, 1]"),
    ]
    return save(folder / "hw.ipynb", cells)


@pytest.mark.parametrize(
    "write", [in_metadata, in_a_folder, as_functions_in_a_folder, as_functions, in_the_old_format]
)
def test_each_form_of_test_gives_the_same_course(tmp_path, write):
    draft = adopt(write(tmp_path / "source"), tmp_path / "course")
    assert draft.problems["q1"].covered == "3 points from 3 checks"
    shipped = handed_out(tmp_path / "course")
    assert "double(2)" in shipped
    assert "40417" not in shipped
    assert "2 * x" not in shipped
    [result] = grade(load_course(tmp_path / "course"), {"hw.py": "def double(x):\n    return 4"})
    assert result.problems["q1"].score == 1


@pytest.mark.parametrize(
    ("total", "own", "right"),
    [
        (None, [None, None], [0.5, 0.5]),
        (None, [0, None, None], [0, 0.5, 0.5]),
        (None, [2, None], [2, 0]),
        (6, [2, None, None], [2, 2, 2]),
        (6, [1, 2], [1, 2]),
    ],
)
def test_points_are_split_as_otter_splits_them(total, own, right):
    cases = [Case("f()", {"points": points}) for points in own]
    assert [test.points for test in split_points(cases, {"points": total}, "")] == right


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.none() | st.integers(0, 5), max_size=6), st.integers(0, 9), st.booleans())
def test_no_point_of_a_question_is_lost(own, spare, together):
    total = sum(filter(None, own)) + spare
    cases = [Case("f()", {"points": points}) for points in [*own, None]]
    tests = split_points(cases, {"points": total, "all_or_nothing": together}, "")
    assert sum(test.points for test in tests) == pytest.approx(total)


def one_question(settings="name: q1", solution=DOUBLE, test="double(1)"):
    return question(settings, "Double it.", code(solution), code(test, shows="2"))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (one_question()[:-1], "question q1 lacks `# END QUESTION`"),
        (one_question()[:-2] + block("QUESTION"), "in question q1: `# BEGIN QUESTION` is out of"),
        (one_question("points: 1"), "needs a `name`"),
        (one_question("name: [q1"), "not YAML"),
        (one_question("name: q1\npoints: [1, 2]"), "has 1 tests, and points for 2"),
        (one_question(solution="# BEGIN SOLUTION\nx = 1"), "q1: a region begins and never"),
        (
            one_question(solution="from not_here import x\ndouble = x # SOLUTION"),
            "package not_here",
        ),
    ],
)
def test_a_bad_master_is_refused_with_the_cause(tmp_path, cells, message):
    with pytest.raises(GraderError, match=message):
        adopt(save(tmp_path / "hw.ipynb", cells), tmp_path / "course")
    assert not (tmp_path / "course").exists()
