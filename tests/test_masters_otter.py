import numpy as np
import pytest
from masters import (
    adopted,
    block,
    cell,
    changed,
    code,
    handed_out,
    handout_cells,
    question,
    results_of,
    save,
    scores,
    text,
    written_answers,
)
from small import grade, write

from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.source.script import read_script

CONFIG = '""" # BEGIN TEST CONFIG\n{}\n""" # END TEST CONFIG\n{}'
COUNT = "def count(n):\n    for k in range(n, 0, -1): # SOLUTION\n        print(k)"
STACK = "class Stack:\n    def __repr__(self):\n        return 'Stack()'"

SETTINGS = "files: [data/rain.csv]\nautograder_files: [key]\ngenerate: {seed: 42}"
MASTER = [
    cell("raw", f"# ASSIGNMENT CONFIG\n{SETTINGS}"),
    code("import os\nimport numpy as np\nrain = np.loadtxt(os.path.join('data', 'rain.csv'))"),
    code("# IGNORED: for the staff\nspare = 1"),
    text("## Ignore missing values"),
    *question(
        "name: totals\npoints: 4",
        "Add up the rain.",
        code("total = rain.sum() # SOLUTION\nprint('for the staff') # IGNORE"),
        code("type(total) == np.float64", shows="True"),
        code("np.isclose(total, sum(rain))", shows="np.True_"),
        code(
            CONFIG.format("hidden: true\npoints: 3\nfailure_message: Look at Ayr", "total"),
            shows="40.417",
        ),
    ),
    *question(
        "name: q2.1",
        "Now keep the largest.",
        code("from finder import largest # SOLUTION NO PROMPT\nvalue = largest(rain) # SOLUTION"),
        code("# HIDDEN\nbool(value == np.loadtxt('key/most.txt'))", shows="True"),
    ),
    *question(
        "name: least",
        "Now the least.",
        code("value = rain.min() # SOLUTION\nnp.save('least.npy', value) # SOLUTION"),
        code("# HIDDEN\nbool(value == np.load('least.npy') < 1)", shows="True"),
    ),
    *question(
        "name: count\npoints: 2\nall_or_nothing: true",
        "Count down.",
        code(COUNT),
        code("count(1)", prints="1\n"),
        code("# HIDDEN\ncount(3)", prints="3\n2\n1\n"),
    ),
    *question(
        "name: stack\npoints: [0.5, 1.5]",
        "Write a class.",
        code(f"# BEGIN SOLUTION\n{STACK}\n# END SOLUTION"),
        code("type(Stack())", shows="<class '__main__.Stack'>"),
        code("Stack()", shows="Stack()"),
    ),
    *question(
        "name: draw\nmanual: true\npoints: 4",
        "Draw one.",
        code("drawn = np.random.randint(100000) # SOLUTION"),
        code("# HIDDEN\ndrawn", shows="15795"),
    ),
    *question(
        "name: why\nmanual: true\npoints: 2", "Why Ayr?\n$$\nx\n$$", text("It faces the west wind.")
    ),
    *question("name: plot\nmanual: true", "Plot it.", code("rain.cumsum() # SOLUTION")),
]
FULL = {"totals": 4, "q2_1": 1, "least": 1, "count": 2, "stack": 2, "draw": 4}
PROMPT = "_Type your answer here, replacing this text._"
RIGHT = [
    "total = np.sum(rain)",
    "value = max(rain)",
    "value = min(rain); np.save('least.npy', value)",
    COUNT,
    STACK,
    "drawn = np.random.choice(10**5)",
    "Hills.",
    "rain[:2]",
]
CLASS = {
    "right": (RIGHT, {}),
    "rounds": (changed(RIGHT, ("np.sum(rain)", "np.sum(rain).round()")), {"totals": 0.5}),
    "early": (changed(RIGHT, ("max(rain)", "0"), ("min(rain)", "40")), {"q2_1": 0, "least": 0}),
    "unsaved": (changed(RIGHT, ("np.save(", "print(")), {"least": 0}),
    "upwards": (changed(RIGHT, ("n, 0, -1", "1, n + 1")), {"count": 0}),
    "chatty": (changed(RIGHT, ("return 'S", "print('here'); return 'S")), {}),
    "silent": (
        changed(RIGHT, ("'Stack()'", "''"), ("Hills.", PROMPT), ("rain[:2]", "...")),
        {"stack": 0.5},
    ),
}


def filled(handout, answers):
    answers = iter(answers)
    return [
        each | {"source": next(answers)}
        if "otter_answer_cell" in each["metadata"].get("tags", ())
        else each
        for each in handout
    ]


@pytest.fixture(scope="module")
def made(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("otter")
    master = save(root / "source" / "rain.ipynb", MASTER)
    (root / "source" / "data").mkdir()
    (root / "source" / "data" / "rain.csv").write_text("40\n0.417\n")
    (root / "source" / "data" / "answer_key.csv").write_text("40.417\n")
    write(root / "source", {"key/most.txt": "40"})
    (root / "source" / "finder.py").write_text("largest = max\n")
    np.save(root / "source" / "least.npy", 0.417)  # As a run of the master left it.
    said = adopted(master, root / "adopted")
    handout = handout_cells(root / "adopted", "rain.ipynb")
    for name, (answers, _) in CLASS.items():
        save(root / "class" / name / "rain.ipynb", filled(handout, answers))
    save(root / "class" / "master" / "rain.ipynb", MASTER)
    return root / "adopted", said, results_of(grader, root / "adopted", root / "class")


@pytest.mark.parametrize("student", [*CLASS, "master"])
def test_each_question_is_tested_in_its_place(made, student):
    assert made[2][student]["status"] == "graded"
    assert scores(made[2][student]) == FULL | CLASS.get(student, (None, {}))[1]


def test_the_authors_message_is_shown(made):
    assert made[2]["rounds"]["problems"]["totals"]["checks"][2]["message"] == "Look at Ayr"


def test_staff_mark_the_manual_questions_that_have_no_tests(made):
    course = made[0]
    written = {name: p.written for name, p in load_course(course).problems.items() if p.written}
    assert written == {"why": 2, "plot": 1}
    assert written_answers(course, "right") == {"why": "Hills.", "plot": "```python\nrain[:2]\n```"}
    assert not written_answers(course, "silent")


def test_the_handout_is_otters(made):
    sources = [each["source"] for each in handout_cells(made[0], "rain.ipynb")]
    assert {"total = ...", 'grader.check("totals")', "## Ignore missing values"} <= {*sources}
    assert "def count(n):\n    ...\n        print(k)" in sources
    shipped = handed_out(made[0])
    for private in "rain.sum", "40.417", "count(3)", "west wind", "for the staff", "largest =":
        assert private not in shipped
    assert "seed(42)" not in shipped
    assert "1009" not in shipped  # It is in a control of a visible test.
    assert "needs finder.py, which only grading has" in made[1]


DOUBLE = "def double(x):\n    return 2 * x # SOLUTION"
SOLVED = [text("Double it."), code(DOUBLE), code('grader.check("q1")')]
OK_TEST = {
    "name": "q1",
    "points": 3,
    "suites": [
        {
            "cases": [
                {"code": ">>> y = double(2); y\n4", "hidden": False},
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


def as_functions_scaled(folder):
    settings = "tests:\n  ok_format: false\ngenerate:\n  points_possible: 3"
    config = text(f"```otter\n# ASSIGNMENT CONFIG\n{settings}\n```")
    cases = [code("# HIDDEN\n" * ("40417" in f) + f"{f}\n\n{f[4:10]}(double)") for f in FUNCTIONS]
    asked = question("name: q1\npoints: 30", "Double it.", code(DOUBLE), *cases)
    return save(folder / "hw.ipynb", [config, code("import numpy as np"), *asked])


def in_the_old_format(folder):
    cells = [
        text("Double it.\n\n```\nBEGIN QUESTION\nname: q1\npoints:\n  each: 1\n```"),
        code("## Ignore ##\nscratch = 1"),
        code(DOUBLE),
        code("## Test ##\ndouble(2)", shows="4"),
        code("## Hidden Test ##\ndouble('40417')", shows="'4041740417'"),
        code("# TEST\ndouble([1])", shows="[1, 1]"),
    ]
    return save(folder / "hw.ipynb", cells)


@pytest.mark.parametrize(
    "write",
    [in_metadata, in_a_folder, as_functions_in_a_folder, as_functions_scaled, in_the_old_format],
)
def test_each_form_of_test_gives_the_same_course(tmp_path, write):
    assert "q1 3 points from 3 checks" in adopted(write(tmp_path / "source"), tmp_path / "course")
    shipped = handed_out(tmp_path / "course")
    assert "double(2)" in (tmp_path / "course/assignment/hw.ipynb").read_text()
    assert "40417" not in shipped
    assert "2 * x" not in shipped
    work = save(tmp_path / "hw.ipynb", [code("def double(x):\n    return 4")])
    [result] = grade(load_course(tmp_path / "course"), {"hw.py": read_script(work).decode()})
    assert (result.status, result.problems["q1"].score) == ("graded", pytest.approx(1))


def one_question(settings="name: q1", solution=DOUBLE, test="double(1)"):
    return question(settings, "Double it.", code(solution), code(test, shows="2"))


def test_a_solution_outside_any_block_is_not_handed_out(tmp_path, in_process):
    stray = [code("half = 40417 / 2 # SOLUTION"), text("**SOLUTION:** It doubles at each step.")]
    adopted(save(tmp_path / "hw.ipynb", [*one_question(), *stray]), tmp_path / "course")
    assert "40417" not in handed_out(tmp_path / "course")
    refusal = in_process("build", "--course", tmp_path / "course").stderr
    assert "it holds the answer `**SOLUTION:** It doubles" in refusal


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (one_question()[:-1], "question q1 lacks `# END QUESTION`"),
        (one_question()[:-2] + block("QUESTION", settings="name: q2"), "inside another question"),
        (
            [
                text("```\nBEGIN QUESTION\nname: q1\n```"),
                code(DOUBLE),
                code("y = 1"),
                code("# TEST"),
            ],
            "cell 4: this test is outside any question",
        ),
        ([*one_question(), cell("Code", DOUBLE)], "cell 10: Jupyter has no 'Code' cells"),
        (one_question("points: 1"), "cell 1: a question needs a `name`"),
        (one_question("name: [q1"), "Otter cannot release .*, cell 1: "),
        (one_question("name: q1\npoints: [1, 2]"), "'points' is 2 but there are 1 tests"),
        (one_question(solution="# BEGIN SOLUTION\nx = 1"), "BEGIN SOLUTION without END"),
        (one_question(test="double(2)"), "cell 7: the master fails .* Expected 2, and got 4"),
    ],
)
def test_a_bad_master_is_refused_with_the_cause(tmp_path, cells, message):
    with pytest.raises(GraderError, match=message):
        adopted(save(tmp_path / "hw.ipynb", cells), tmp_path / "course")
    assert not (tmp_path / "course").exists()
