"""A notebook that is right when run from the top gets full marks, whatever else is in it."""

import pytest
from notebooks import code, dump, markdown
from small import HEADER, write

from grader.grading.engine import Engine
from grader.model.course import load_course
from grader.submissions import read_submission

PROBLEM = '[problems.{0}]\ntitle = "{1}"\nfile = "{2}"\nnames = ["{0}"]\n'
STUB = "def f(w):\n    pass\n"

USES_K = "def f(w):\n    return w * K"
USES_HELPER = "def f(w):\n    return helper(w)"
RIGHT = "def f(w): return 3 * w"
HANGS = "while True:\n    pass"
ADD_TO = "def add_to(cls):\n    return lambda g: setattr(cls, g.__name__, g)"
SLOW = (
    "import time\ndef slow():\n    end = time.process_time() + 0.2\n"
    "    while time.process_time() < end: pass\n    return 3"
)
FROM_MINE = "def f(w): return w * mine.T[0]"
FILLS = "def fill(t):\n    t.append(3)"

# In each, f(2) is 6.
FUNCTIONS = [
    ["def f(w): return 0", "def f(w): return 6"],
    ["K = 1", USES_K, "K = 3"],
    [USES_K, "K = 1", "K += 2"],
    ["K = input()", "K = 3; print(undefined)", USES_K],
    ["K = 3", USES_K, "for K in range(10**12):\n    f(K)"],
    ["K = 3", USES_K, "K = float(input())"],
    ["K = 3", USES_K, "def sweep():\n    while 1: f(1)", "K = sweep()"],
    ["T = [3]", "def f(w): return w * T[-1]", "T.append(f(9))"],
    ["K = 3", USES_K, "K = 4\nnot python at all"],
    ["%time K = int('3')", USES_K],
    ["K = %time int('3')", USES_K],
    ["K = (7\n% 4)\n!ls", USES_K],
    ["if __name__ == '__main__':\n    K = abs(3)\n    input()", USES_K],
    ["try:\n    from nowhere import K\nexcept ImportError:\n    K = 3", USES_K],
    ["T = {}", "T['k'] = 3", "K = T['k']", USES_K],
    ["T = []", "for i in range(3):\n    T.append(1)", "K = sum(T)", USES_K],
    ["def set_up():\n    global K\n    K = 3", "set_up()", USES_K],
    ["from math import *", "def f(w): return factorial(w + 1)"],
    ["def helper(w): return 0", USES_HELPER, "def helper(w): return 6"],
    ["def helper(w): return 6", USES_HELPER, "def helper(a, b): return 0"],
    ["def mine(w): return 6", "f = mine"],
    ["class A: pass", "A.f = lambda s: 6", "def f(w): return A().f()"],
    ["class A: k = 6", "class A(A): pass", "def f(w): return A.k"],
    ["def f(w):\n    if w:\n        !ls\n    display(w)\n    return 6"],
    ["def f(w):\n    return len('''\n!abc\n''')", "%cd .."],
    ["K = 3", "from __future__ import annotations", "def f(w: No): return w * K"],
    ["import functools", "@functools.cache\ndef f(w): return 6"],
    ["def f(w): return int(math.sqrt(36))", "import math"],
    [
        "import numpy as np",
        "def f(w): return w[0] * 3",
        "f = np.vectorize(f, signature='(n)->()')",
        "g = f\ndef f(w): return g([w])",
    ],
    ["def f(w): return w", "def tripled(g): return lambda w: 3 * g(w)", "f = tripled(f)"],
    ["def make(k): return lambda w: k * w", STUB, "f = make(3)"],
    [ADD_TO, "class A: pass", "def f(w): return A().g()", "@add_to(A)\ndef g(self): return 6"],
    ["T = {}\ndef note(g): T['g'] = g", "@note\ndef g(): return 6", "def f(w): return T['g']()"],
    ["T = {}\ndef set_up(): T['k'] = 3\nset_up()", "def f(w): return w * T['k']"],
    [FILLS, "T = []", "fill(T)", HANGS, "def f(w): return w * T[0]"],
    [FILLS, "T, K = [], 1\nfill(T)", "def f(w): return w * T[0] * K", "K = 5"],
    ["exec('K = 3')", "input()", "raise SystemExit", "import os\nos._exit(1)", USES_K],
    [
        "import sys\nsys.setrecursionlimit(3000)",
        "def f(w): return 6 if w > 1500 else f(w + 1)",
    ],
    ["%pylab inline", "def f(w): return mean([w, 10])"],
    ["%prun -l 5 K = 3", "%prun -l 5", "%timeit -n 1 K", USES_K],
    ["%%prun -s time\nK = 3", "!pip install a \\\n  b\n" + USES_K],
    ["%%writefile mine.py\nK = 3", "from mine import K", USES_K],
    ["%%writefile mine.py\nK = 3", "%run mine.py", USES_K],
    ["open('k.txt', 'w').write('3')", "K = int(open('k.txt').read())", USES_K],
    ["import numpy as np\nK = np.loadtxt('data/k.csv')", USES_K],
    ["import os\nK = 3 * len(os.listdir('../data'))", USES_K],
    ["import numpy as np\nX = np.load('data/absent.npy')\nK = 3", "X.mean()", USES_K],
    ["from grader.local.kernel import Checker\n\nchecker = Checker()", RIGHT, 'checker.check("f")'],
    [RIGHT, "kept = f\ndel f\ntry:\n    assert f\nfinally:\n    f = kept", "del f"],
    ["import asyncio", "K = await asyncio.sleep(0.001, 3)", USES_K],
    ["async def three():\n    yield 3", "async for K in three():\n    pass", USES_K],
    ["K = 1 if 'google.colab' in str(get_ipython()) else 3", USES_K],
    ["%%writefile k.txt\n1", "%%writefile -a k.txt\n2", "K = sum(map(int, open('k.txt')))", USES_K],
    ["!mkdir -p a/b", "%cd a", "import os\nK = 3 * len(os.listdir('b') + ['b'])", USES_K],
    [
        "from IPython.display import HTML as H, clear_output",
        f"{RIGHT} + 0 * len([H(clear_output())])",
    ],
    ["def f(w):\n    from IPython import display\n    display.clear_output()\n    return 6"],
    # Set-up that takes a while, and sets no name that the answer uses.
    [SLOW, "exec('K = %d' % slow())", USES_K],
    [SLOW, "k = slow()", "open('k', 'w').write(str(k))", "K = int(open('k').read())", USES_K],
    [SLOW, "K = 1\ndef set_up(): globals().update(K=slow())", "set_up()", USES_K],
    [SLOW, "%%writefile mine.py\nT = []", "import mine\nmine.T.append(slow())", FROM_MINE],
    [SLOW, "import math\nvars(math).update(K=slow())", "def f(w): return w * math.K"],
    # IPython's memory of what cells gave.
    ["1 + 2", "print('None is not kept')", "4;", "K = _", USES_K],
    ["max(1,\n    3)  # Three", "5", "K = __", USES_K],
    ["for _ in 'ab': pass", "%time 3", "9", "K = Out[2] * _2 // 3", USES_K],
    ["_ = 3", "5", "K = _", USES_K],
    ["print(rows)", "K = 1", "K = 3\nrows = []", USES_K],
    # A syntax error nearby.
    [f"{RIGHT}\nK = (", "class A:\n  def g(self) 1\n  def h(self): return 6\nf = A.h"],
    # Data where it lay on the student's machine.
    ["K = int(open('/content/drive/My Drive/hw 1/data/k.csv').read())", USES_K],
    ["K = int(open(r'C:\\Users\\me\\Downloads\\k.csv').read())", USES_K],
    ["HOME = '/Users/me/hw/'", "K = int(open(HOME + 'data/k.csv').read())", USES_K],
    ["K = int(open('k.csv').read())", USES_K],
    ["import os\nK = int(open(os.path.join('data', 'k.csv')).read())", USES_K],
    ["HOME = '/home/me/hw/data'", "K = int(open(HOME + '/k.csv').read())", USES_K],
    ["import pathlib\nK = int(pathlib.Path('~/hw', 'data', 'k.csv').read_text())", USES_K],
    [r"K = int(open('data\\k.csv').read())", USES_K],
    # Later experiments.
    ["K = 3", USES_K + "\nfor K in 1, 2:\n    print(f(2))"],
    [RIGHT + "\nf = f(5)"],
    ["def f(w): return min(6, 9)", "errors = [1, 2]\nmin = min(errors)"],
    ["def helper(w): return 6", USES_HELPER, "z = 2\nhelper = 1 / (1 + z)"],
    [RIGHT, "z = 2\nf = 1 / (1 + z)"],
    ["K = 3", USES_K, "K = 10\nprint(f(2))"],
    ["T = {'k': 3}", "def f(w): return w * T['k']", "T['k'] = 10"],
    [HANGS, "import time\ntime.sleep(1000)", "big = [0] * 10**10", RIGHT, HANGS],
    [RIGHT, STUB],
    ["def f(w): return 0", "K = 3", USES_K, "K = 10"],
    [RIGHT, "def f(a, b): return 0"],
    ["K = 3", USES_HELPER, "def helper(w): return w * K", "K = 10"],
]
# In each, total is 6.
VARIABLES = [
    ["total = 6"],
    ["total = ...", "total = 6"],
    ["total = 0\nfor n in range(4):\n    total += n"],
    ["total = 3", "total = total * 2"],
    ["total = 6", "total = total * 2"],
    [RIGHT, "total = f(2)", "for total in range(3):\n    print(total)"],
    ["a, total = divmod(13, 7)"],
    ["if True:\n    total = 6"],
    ["# YOUR CODE HERE\ntotal = 6", "total = 2 * 3"],
    ["# YOUR CODE HERE\ntotal = 7", "total = 6"],
    ["2 * 3", "total = _"],
    [
        "import numpy as np\nnp.random.seed(1)",
        "np.random.rand(3)",
        "total = 6 * (np.random.rand() == np.random.RandomState(1).rand(4)[3])",
    ],
]
WRONG = [
    ["K = 1", USES_K, "L = 3"],
    ["total = 6\ntotal += 1"],
    ["def f(w): return w", "def f(w): return 0"],
    # These work only in another order.
    ["total = sum(rows)", "rows = [1, 2, 3]"],
    ["K = len(rows)", USES_K, "rows = 'abc'"],
]


@pytest.fixture(scope="module", params=["hw.ipynb", "hw.py", "two files"])
def engine(request, tmp_path_factory):
    """Two problems in one notebook, in one file, or in a file each."""
    root = tmp_path_factory.mktemp("course")
    first, second = ("hw.py", "other.py") if request.param == "two files" else [request.param] * 2
    files = {
        "course.toml": 'id = "c"\ntitle = "C"\nlimits = { cpu_seconds = 1 }\n'
        + PROBLEM.format("f", "First", first)
        + PROBLEM.format("total", "Second", second),
        "assignment/data/k.csv": "3\n",
    }
    for name, value in ("f", "hw.f(2)"), ("total", f"{second.partition('.')[0]}.total"):
        check = f"@one\ndef test_it(student):\n    expect(student.{value}, 'it').equals(6)\n"
        files[f"solutions/checks/test_{name}.py"] = HEADER + check
    if first == "hw.ipynb":
        files["solutions/src/hw.ipynb"] = dump([code(f"{RIGHT}\ntotal = 6")]).decode()
        files["assignment/hw.ipynb"] = dump([code(STUB)]).decode()
    else:
        files |= {f"solutions/src/{second}": "total = 6\n", f"assignment/src/{second}": ""}
        files["solutions/src/hw.py"] = f"{RIGHT}\n" + files.get("solutions/src/hw.py", "")
        files["assignment/src/hw.py"] = STUB
    write(root, files)
    with Engine(load_course(root), "sandbox", hidden=True) as engine:
        yield engine


def read(engine, cells):
    path = engine.course.root / "mine.ipynb"
    path.write_bytes(dump([code(cell) if isinstance(cell, str) else cell for cell in cells]))
    return read_submission("me", path, engine.course)


def results(engine, cells):
    result = engine.grade(read(engine, cells))
    assert result.status == "graded", result.reason
    return result.problems


@pytest.mark.parametrize("cells", FUNCTIONS, ids=range(len(FUNCTIONS)))
def test_a_right_function_gets_its_point(engine, cells):
    found = results(engine, cells)
    assert found["f"].score == 1, found["f"].checks
    assert found["total"].score == 0


@pytest.mark.parametrize("cells", VARIABLES, ids=range(len(VARIABLES)))
def test_a_right_variable_gets_its_point(engine, cells):
    assert results(engine, cells)["total"].score == 1


@pytest.mark.parametrize("cells", WRONG, ids=range(len(WRONG)))
def test_an_answer_that_was_replaced_or_never_right_gets_none(engine, cells):
    assert [problem.score for problem in results(engine, cells).values()] == [0, 0]


@pytest.mark.parametrize(
    "cells",
    [
        [RIGHT, "def f(w): return 0"],
        [RIGHT, "def f(*all): return 0", "def f(w): return 1"],
        ["total = 6", "total, other = 0, 1"],
    ],
)
def test_points_that_a_second_answer_would_lose_are_for_staff_to_give(engine, cells):
    result = engine.grade(read(engine, cells))
    assert result.status == "needs-attention"
    assert "The one in cell 1 earns more" in result.reason


def test_nothing_is_said_of_a_statement_that_was_run_or_changes_nothing(engine):
    found = results(engine, ["K = 1\nn = 6", USES_K, "total = n", "K = 3\nn = 0", USES_K])
    assert [(problem.score, problem.advice) for problem in found.values()] == [(1, ())] * 2


@pytest.mark.parametrize("engine", ["hw.ipynb"], indirect=True)
def test_a_variable_may_be_set_inside_a_function(engine):
    cells = [f"{RIGHT}\ndef main():\n    global total\n    total = 6\nmain()"]
    assert results(engine, cells)["total"].score == 1


def test_headings_do_not_keep_problems_of_one_file_apart(engine):
    cells = [markdown("## First"), "K = 3", USES_K, markdown("## Second"), "total = f(2)"]
    assert [problem.score for problem in results(engine, cells).values()] == [1, 1]


def test_a_failing_statement_that_the_answer_needs_is_named(engine):
    cells = ["1 / 0", markdown("Text"), "a = 1\nK = int(open('absent.txt').read())", USES_K]
    found = results(engine, cells)["f"]
    assert found.checks[0].cell == "cell 3 of the notebook, line 2"
    advice = found.advice[-1]
    assert "cell 3 of the notebook, line 2 (`K = int(open('absent.txt').read())`)" in advice


def test_a_syntax_error_is_shown_as_it_was_typed(engine):
    found = results(engine, ["total = 6", "import os\ndef f(w):\n    return (w *)"])
    [check] = found["f"].checks
    assert (check.fault, check.code) == ("syntax", "return (w *)")
    assert check.cell == "cell 2 of the notebook, line 3"
    assert found["total"].score == 1


def test_a_definition_under_a_magic_that_keeps_no_names_is_named(engine):
    [note] = read(engine, ["total = 6", f"%%timeit\n{RIGHT}"]).notes
    assert note.startswith("Cell 2 of the notebook starts with %%timeit") and "(f)" in note


def test_a_statement_that_hangs_is_named_only_where_points_are_lost(engine):
    found = results(engine, ["K = 1\nwhile K: K = 1", "def f(w): return K", "total = 6"])
    assert [problem.score for problem in found.values()] == [0, 1]
    [advice] = found["f"].advice
    assert "cell 1 of the notebook, line 2" in advice and "time limit" in advice
    assert found["total"].advice == ()


def test_a_name_that_is_used_again_is_judged_where_its_problem_ends(tmp_path):
    settings = 'id = "c"\ntitle = "C"\n'
    files = {}
    for name, until, right in ("a", "test_a", "A"), ("b", "grader.check('b')", "B"):
        settings += f'[problems.{name}]\ntitle = "{name}"\nfile = "hw.ipynb"\n'
        settings += f'names = ["answer"]\nuntil = "{until}"\n'
        check = f"@one\ndef test_it(student):\n    assert student.hw.answer == {right!r}\n"
        files[f"solutions/checks/test_{name}.py"] = HEADER + check

    def cells(first, second):
        test = code("assert answer") | {"metadata": {"nbgrader": {"grade_id": "test_a"}}}
        later = [f"answer = {second}", "grader.check('b')", "answer = 'B'"]
        return [code(f"answer = {first}"), test, *map(code, later)]

    files["solutions/src/hw.ipynb"] = dump(cells("'A'", "'B'")).decode()
    files["assignment/hw.ipynb"] = dump(cells("...", "...")).decode()
    write(tmp_path, files | {"course.toml": settings})
    with Engine(load_course(tmp_path), "sandbox", hidden=True) as engine:
        for given, scores in (("'A'", "'B'"), [1, 1]), (("'B'", "'A'"), [0, 0]):
            assert [p.score for p in results(engine, cells(*given)).values()] == scores


def test_a_wrong_answer_is_not_blamed_on_a_statement_that_was_left_out(engine):
    [check] = results(engine, ["exec('K = 1')", USES_K])["f"].checks
    assert check.fault == "wrong"
