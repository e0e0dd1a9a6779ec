"""A notebook runs once, pauses where each problem is checked, and leaves out its spare cells."""

import json

import nbformat
import pytest
from nbclient import NotebookClient
from notebooks import code, dump
from small import HEADER, write

from grader.authoring.build import build
from grader.authoring.notebook import SET_UP
from grader.grading.engine import Engine
from grader.model.course import NEEDED_CELLS, load_course
from grader.submissions import read_submission

# A cell that stands for training leaves a trace of itself.
TRAINS = "open('{0}.txt', 'w').write('3')\n{0} = abs(3)"


def block(text):
    return f"### BEGIN SOLUTION\n{text}\n### END SOLUTION"


def make(root, cells, checks):
    """`checks` has, for each problem, the name that it asks for and what must be true."""
    files = {
        "course.toml": 'id = "c"\ntitle = "C"\nwhere = false\nlimits = { cpu_seconds = 2 }\n',
        "assignment/README.md": "# C\n",
        "solutions/src/hw.ipynb": dump([*map(code, cells)]).decode(),
    }
    for problem, (name, claim) in checks.items():
        files["course.toml"] += f'[problems.{problem}]\ntitle = "{problem}"\nfile = "hw.ipynb"\n'
        files["course.toml"] += f'names = ["{name}"]\n'
        check = f"@one\ndef test_it(student, reference):\n    assert {claim}\n"
        files[f"solutions/checks/test_{problem}.py"] = HEADER + check
    write(root, files)
    build(load_course(root), root / "dist")
    return load_course(root)


def graded(engine, cells):
    path = engine.course.root / "mine.ipynb"
    path.write_bytes(dump([*map(code, cells)]))
    return engine.grade(read_submission("me", path, engine.course))


def scores(engine, cells):
    result = graded(engine, cells)
    assert result.status == "graded", result.reason
    return [problem.score for problem in result.problems.values()]


def same(name):
    return name, f"student.hw.{name} == reference.hw.{name}"


def trained(first="a = 3", second="b = 3"):
    return [TRAINS.format("early"), block(first), TRAINS.format("late"), block(second)]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    course = make(tmp_path_factory.mktemp("c"), trained(), {"a": same("a"), "b": same("b")})
    with Engine(course, "sandbox", hidden=True) as engine:
        yield engine


def test_cells_that_nothing_needs_do_not_run_for_a_right_student(training):
    unless_trained = "b = 3 - len(__import__('glob').glob('*.txt'))"
    cells = trained(second=unless_trained)
    cells[0] += "  # A comment changes nothing."
    assert scores(training, cells) == [1, 1]


@pytest.mark.parametrize("answer", ["b = late", "b = int(open('early.txt').read())"])
def test_an_answer_may_use_what_such_a_cell_makes(training, answer):
    assert scores(training, trained(second=answer)) == [1, 1]


def test_a_cell_that_the_student_has_changed_runs(training):
    cells = trained(second="b = 4 - len(__import__('glob').glob('*.txt'))")
    cells[0] += "\nmine = 1"
    assert scores(training, cells) == [1, 1]


def drawn(answer="a = np.random.rand()"):
    return [
        "import numpy as np",
        "np.random.seed(1)",
        "np.random.rand(3)",
        "len('x')",
        block(answer),
    ]


def test_the_build_learns_which_cells_matter_though_no_name_shows_it(tmp_path):
    cells = ["given = sum([1, 2])", *drawn(), "time = __import__('time').sleep(1000)"]
    claim = "(student.hw.a, student.hw.given) == (reference.hw.a, 3)"
    course = make(tmp_path, [*cells[:-1], 'checker.check("a")', cells[-1]], {"a": ("a", claim)})
    assert json.loads((course.assignment / NEEDED_CELLS).read_text()) == {"hw.py": [2, 4, 5]}
    with Engine(course, "sandbox", hidden=True) as engine:
        true = "a = np.random.RandomState(1).rand(4)[3]"
        assert scores(engine, [cells[0], *drawn(true)]) == [1]


def test_a_course_that_was_built_before_that_gives_no_wrong_zero(tmp_path):
    course = make(tmp_path, drawn(), {"a": same("a")})
    (course.assignment / NEEDED_CELLS).unlink()
    with Engine(course, "sandbox", hidden=True) as engine:
        result = graded(engine, drawn("a = np.random.RandomState(1).rand(4)[3]"))
    assert result.status == "needs-attention"


def checked(first="x = 1", second="x = 2"):
    return [block(first), 'checker.check("one")', block(second), 'checker.check("two")', "x = 9"]


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_each_problem_is_checked_where_the_hand_out_checks_it(tmp_path, order):
    value = {"one": 1, "two": 2}
    checks = {name: ("x", f"student.hw.x == reference.hw.x == {value[name]}") for name in order}
    with Engine(make(tmp_path, checked(), checks), "sandbox", hidden=True) as engine:
        assert scores(engine, checked()) == [1, 1]
        assert scores(engine, checked("x = 2", "x = 1")) == [0, 0]


def test_an_answer_below_its_check_counts_unless_it_is_a_second_guess(tmp_path):
    cells = [block("a = 1"), 'checker.check("a")']
    with Engine(make(tmp_path, cells, {"a": same("a")}), "sandbox", hidden=True) as engine:
        assert scores(engine, [block("pass"), cells[1], "a = 1"]) == [1]
        assert scores(engine, [*cells, "a = 2"]) == [1]
        assert "two answers" in graded(engine, [block("a = 2"), cells[1], "a = 1"]).reason


def test_a_helper_that_is_mended_below_the_check_is_for_staff_to_accept(tmp_path):
    cells = [block("def k(): return 3\ndef f(): return k()"), 'checker.check("f")']
    course = make(tmp_path, cells, {"f": ("f", "student.hw.f() == 3")})
    with Engine(course, "sandbox", hidden=True) as engine:
        result = graded(engine, [cells[0].replace("3", "1"), cells[1], "def k(): return 3"])
    assert "two answers for `k`" in result.reason


def test_an_answer_is_checked_before_the_hand_out_uses_its_name_again(tmp_path):
    course = make(tmp_path, [block("m = 1"), "m = 400"], {"m": same("m")})
    with Engine(course, "sandbox", hidden=True) as engine:
        assert [scores(engine, [block(f"m = {m}"), "m = 400"]) for m in (1, 2)] == [[1], [0]]


def test_checks_do_not_move_the_random_numbers_of_a_notebook_that_has_paused(tmp_path):
    cells = [
        "import random\nrandom.seed(5)",
        block("def a(): return random.random()"),
        'checker.check("a")',
        block("b = random.random()"),
        'checker.check("b")',
    ]
    checks = {
        "a": ("a", "student.hw.a() < 1 > reference.hw.a()"),
        "b": ("b", "student.hw.b == reference.hw.b == __import__('random').Random(5).random()"),
    }
    with Engine(make(tmp_path, cells, checks), "sandbox", hidden=True) as engine:
        assert scores(engine, cells) == [1, 1]


def test_the_reference_leaves_nothing_in_the_course(tmp_path):
    cells = [block("a = open('left.txt', 'w').write('x')")]
    with Engine(make(tmp_path, cells, {"a": same("a")}), "sandbox", hidden=True) as engine:
        assert scores(engine, cells) == [1]
    assert not list(tmp_path.rglob("left.txt"))


@pytest.mark.slow
def test_a_check_cell_sees_a_fix_that_is_not_saved_yet(tmp_path):
    check = 'checker.check("f")'
    public = f"{HEADER}def test_it(student):\n    assert student.hw.f() == 3\n"
    write(tmp_path, {"assignment/checks/test_f.py": public})
    answer = block("def f(): return K")
    course = make(tmp_path, ["K = 3", answer, check], {"f": ("f", "student.hw.f() == 3")})
    cells = [SET_UP, "K = 1", answer, check, "K = 3", check]
    notebook = nbformat.from_dict(json.loads(dump([*map(code, cells)])))
    NotebookClient(notebook, resources={"metadata": {"path": course.assignment}}).execute()
    before, after = ("".join(each.text for each in notebook.cells[n].outputs) for n in (3, 5))
    assert "is off" in before and "is off" not in after
