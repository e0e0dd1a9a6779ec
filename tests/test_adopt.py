"""`grader adopt` on solved assignments, judged by what it gives right and wrong students."""

import json
import re
from textwrap import dedent

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from small import grade, write

from grader.authoring.adopt.solved.child.fresh import fresh
from grader.checks import load_case
from grader.model.course import load_course

pytestmark = pytest.mark.slow

SOLVED = '''
import numpy as np

def window_forward(x, settings):
    #<
    width, stride = settings["width"], settings["stride"]
    starts = range(0, x.shape[1] - width + 1, stride)
    out = np.stack([x[:, s : s + width].max(axis=1) for s in starts], axis=1)
    saved = (x, width, stride)
    #>
    return out, saved

def window_backward(dout, saved):
    #<
    x, width, stride = saved
    dx = np.zeros_like(x)
    for row, column in np.ndindex(dout.shape):
        best = x[row, column * stride : column * stride + width].argmax()
        dx[row, column * stride + best] += dout[row, column]
    #>
    return dx

def thin_forward(x, keep, seed):
    np.random.seed(seed)
    #<
    cache = (np.random.rand(*x.shape) < keep) / keep
    out = x * cache
    #>
    return out, cache

def thin_backward(dout, cache):
    #<
    return dout * cache
    #>

def centre(x, gain, state):
    mean = state.get("mean", 0)
    #<
    out = gain * (x - x.mean(axis=0))
    mean = 0.9 * mean + 0.1 * x.mean(axis=0)
    #>
    state["mean"] = mean
    return out

def twice_centred(x):
    #<
    return 2 * centre(x, 1, {})
    #>

class Net:
    def __init__(self, inputs, outputs):
        self.weights = None
        #<
        self.weights = 0.1 * np.random.randn(inputs, outputs)
        #>

    def predict(self, x):
        #<
        self._last = x
        return np.tanh(x @ self.weights)
        #>

    def size(self):
        #<
        return self.weights.size
        #>

def root(f, low, high, tol=1e-4):
    #<
    steps = 0
    while high - low > tol:
        middle, steps = (low + high) / 2, steps + 1
        low, high = (low, middle) if f(middle) > 0 else (middle, high)
    #>
    return low, steps

def reverse(items):
    #<
    items[:] = items[::-1]
    #>

def hinge(x, y, margin):
    """
    - x: An array of shape (N, C) of scores.
    - y: An array of shape (N,) of labels, where 0 <= y[i] < C.
    """
    #<
    return np.maximum(0, margin - x[np.arange(len(y)), y]).mean()
    #>

def moments(x):
    #<
    z = (x - x.mean()) / x.std()
    return {"mean": z.mean(), "skew": (z**3).mean()}
    #>

def direction(x):
    #<
    return np.linalg.eigh(x.T @ x)[1][:, -1]
    #>

def pick(x):
    #<
    return x[np.random.randint(len(x), size=2)]
    #>

def forgotten(x):
    #<
    return x + 1
    #>

best_width = None
#<
my_guess = 1
best_width = 2
#>
'''
CELLS = [
    "%matplotlib inline\nimport numpy as np, no_such_package\nfrom nets.layers import *",
    "data = np.load('missing.npz')\nprint(hinge(data['x'], data['y'], 1.5))",
    "import os\nos.abort()",
    "x = np.random.randn(3, 6)\nout, kept = window_forward(x, {'width': 2, 'stride': 2})",
    "print(window_backward(np.random.randn(3, 3), kept))",
    "out, cache = thin_forward(x + 5, 0.3, 1)\nthin_backward(np.random.randn(3, 6), cache)",
    "centre(np.random.randn(400, 30), np.ones(30), {})\ntwice_centred(x)",
    "Net(6, 2).predict(x)\nroot(lambda t: t**2 - 2, 0.0, 3.0)\nreverse([4, 9, 1, 7])",
    "direction(x), pick(x), moments(x)",
]
PROBLEMS = (
    "window_forward window_backward thin_forward thin_backward centre twice_centred Net root "
    "reverse hinge moments"
)
BY_HAND = "direction pick forgotten"
OTHERWISE = {  # Each is right.
    "saved = (x, width, stride)": "saved = {'w': width, 's': stride, 'x': x.copy()}",
    "x, width, stride = saved": "x, width, stride = saved['x'], saved['w'], saved['s']",
    "(np.random.rand(*x.shape) < keep) / keep": "np.random.default_rng().random(x.shape) > 1 - keep, keep",  # noqa: E501
    "out = x * cache": "out = x * cache[0] / keep",
    "return dout * cache": "dout *= cache[0] / cache[1]\n    return dout",
    "0.1 * np.random.randn(inputs, outputs)": "np.random.normal(0, 0.1, (outputs, inputs)).T",
    "z.mean(), ": "0.0, ",
    "self._last = x": "self.remembered = [x]",
    "while high - low > tol": "while high - low > tol / 4",
}
WRONG = {
    "window_backward": ("+= dout[row, column]", "+= 1"),
    "thin_forward": ("< keep) / keep", "> keep) / keep"),
    "thin_backward": ("dout * cache", "dout * (np.random.rand(*dout.shape) < 0.3) * cache.max()"),
    "centre": ("gain * (x", "(x"),
    "Net": ("0.1 * np.random.randn", "0.1 * np.random.rand"),
    "root": ("> tol", "> 0.5"),
    "reverse": ("items[:] =", "items ="),
    "hinge": ("np.maximum(0, ", "np.abs("),
}


LATE_SCALE = [  # The cache has another form, so the reference's cannot stand in for it.
    ("< keep) / keep", "< keep), keep"),
    ("out = x * cache", "out = x * cache[0] / keep"),
    ("return dout * cache", "return dout * cache[0] / cache[1]"),
]


def marked(text):
    return dedent(text).replace("#<", "### BEGIN SOLUTION").replace("#>", "### END SOLUTION")


def notebook(*cells):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"source": marked(cell)} for cell in cells]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def edited(*changes):
    text = marked(SOLVED)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return {"nets/layers.py": text}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def losses(result):
    assert result.status == "graded", result.reason
    return {name for name, problem in result.problems.items() if problem.score < problem.max}


@pytest.fixture(scope="module")
def adopted(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("adopt")
    files = {"nets/__init__.py": "", "nets/layers.py": marked(SOLVED), "hw.ipynb": notebook(*CELLS)}
    write(root / "solved", files | {"answers.txt": "private"})
    before = contents(root / "solved")
    run = grader("adopt", root / "solved", root / "course")
    assert run.returncode == 0, run.stderr
    assert contents(root / "solved") == before
    return load_course(root / "course"), " ".join(run.stdout.split())


@pytest.fixture(scope="module")
def results(adopted):
    students = {
        "otherwise": edited(*OTHERWISE.items()),
        "no overlap": edited(("+= dout", "= dout")),
        "forgets its state": edited(("0.1 * x.mean", "0.2 * x.mean")),
        "slips early": edited(("x - x.mean(axis=0))", "x - x.mean())")),
        "stub": {name: raw.decode() + "\n# Mine.\n" for name, raw in adopted[0].stubs().items()},
        "wrong": edited(*(change for name, change in WRONG.items() if name != "thin_forward")),
        "drops": edited(WRONG["thin_forward"]),
        "scales late": edited(*LATE_SCALE, ("np.random.rand(", "np.random.randn(")),
        "forgets to scale back": edited(*LATE_SCALE, (" / cache[1]", "")),
    }
    course = replace(adopted[0], where=False)  # The search takes longer than grading does.
    return dict(zip(students, grade(course, *students.values()), strict=True))


def test_each_function_is_a_problem_and_staff_mark_what_no_check_can_judge(adopted):
    problems = adopted[0].problems
    assert list(problems) == [*PROBLEMS.split(), *BY_HAND.split(), "best_width"]
    by_hand = {name: one.written for name, one in problems.items() if one.by_hand == "code"}
    assert by_hand == dict.fromkeys([*BY_HAND.split(), "best_width"], 6) | {"Net": 3}
    assert "`Net.size` is right" in (adopted[0].solutions / "written/Net.toml").read_text()


def test_work_that_staff_mark_is_seen_as_attempted(results):
    for name in *BY_HAND.split(), "best_width":
        assert results["otherwise"].problems[name].attempted
        assert not results["stub"].problems[name].attempted


def test_a_shared_file_is_in_the_students_notebook_once(adopted):
    (path,) = adopted[0].assignment.glob("*.ipynb")
    assert path.read_text().count("def window_forward") == 1


def test_a_solution_with_other_habits_gets_full_marks(results):
    assert losses(results["otherwise"]) == set()
    problems = results["otherwise"].problems.values()
    assert all(check.outcome == "passed" for problem in problems for check in problem.public)


def test_each_slip_costs_points_in_its_own_problem(results):
    assert losses(results["wrong"]) == WRONG.keys() - {"thin_forward"}
    assert losses(results["drops"]) == {"thin_forward"}
    assert losses(results["forgets its state"]) == {"centre"}


def test_a_slip_is_not_charged_again_in_what_calls_it(results):
    assert losses(results["scales late"]) == {"thin_forward"}
    assert losses(results["forgets to scale back"]) == {"thin_backward"}
    assert losses(results["slips early"]) == {"centre"}
    assert results["slips early"].problems["twice_centred"].follow_through == ("centre",)


def test_the_stub_earns_nothing(results):
    assert not any(problem.score for problem in results["stub"].problems.values())


def test_a_failure_past_the_courses_own_calls_is_told_and_not_charged(results):
    assert losses(results["no overlap"]) == set()
    checks = results["no overlap"].problems["window_backward"].checks
    assert "`window_backward` agrees with the staff's solution with stride = 1." in [
        check.title for check in checks if check.outcome == "failed"
    ]


def test_hidden_values_are_not_the_public_ones(adopted):
    course = adopted[0]
    public = {path.read_text() for path in (course.assignment / "data").rglob("*.json")}
    assert public and not public & {p.read_text() for p in course.solutions.rglob("*.json")}
    one = load_case(course.assignment / "data/twice_centred/public-1.json")[1].result
    other = load_case(course.solutions / "data/twice_centred/hidden-1.json")[1].result
    assert one.shape == other.shape and not np.isclose(one, other).any()


@pytest.mark.parametrize(
    "said",
    [
        "No check of forgotten: nothing calls it.",
        "pick 6 points marked by staff",
        "No check of Net.size: no call could be run",
        "No check of pick: it draws random numbers",
        "No check of direction: its result is right with either sign",
        "No call of hinge could be run, so the arrays",
        "imports no_such_package, which cannot be found",
        "missing.npz",
        "Students do not get hw.ipynb and the other files",
    ],
)
def test_the_summary_says_what_is_not_covered_and_why(adopted, said):
    assert said in adopted[1]


def test_nearly_all_mutants_lose_points(adopted):
    counts = np.array(re.findall(r"(\d+) of (\d+) mutants lose", adopted[1]), int).sum(axis=0)
    assert counts[0] > 0.85 * counts[1] > 100
    assert "```diff" in (adopted[0].solutions / "survivors.md").read_text()


def test_the_course_builds_and_ships_no_other_file(adopted, grader, tmp_path):
    run = grader("build", "--course", adopted[0].root, "--out", tmp_path)
    assert run.returncode == 0, run.stderr
    assert not list(adopted[0].root.rglob("answers.txt"))


STARTER = """
import numpy as np

def norms(x, kind):
    total = None
    if kind == "max":
        pass
    else:
        raise NotImplementedError  # Yours.
    return total
"""
UNMARKED = """
import numpy as np

def squares(x):
    return x * x

def norms(x, kind):
    total = None
    if kind == "max":
        total = np.abs(x).max(axis=1)
    else:
        # The secret is a square root.
        total = np.sqrt(squares(x).sum(axis=1))
    return total
"""
CALLS = "for kind in 'max', 'two':\n    print(norms(np.array([[1., -2, 5], [-7, 4, 3]]), kind))\n"


@pytest.mark.parametrize("name", ["hw.py", "my hw.ipynb"])
def test_blocks_are_found_by_comparing_with_the_starter(grader, tmp_path, name):
    def file(code):
        return {name: notebook(code, CALLS) if name.endswith("nb") else code + CALLS}

    write(tmp_path / "solved", file(UNMARKED))
    write(tmp_path / "starter", file(STARTER))
    run = grader("adopt", f"solved/{name}", "course", "--starter", "starter", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    course = load_course(tmp_path / "course")
    file = course.problems["norms"].file
    assert list(course.problems) == ["norms"]
    assert not re.search("secret|sqrt|squares|abs", course.stubs()[file].decode())
    right, wrong = grade(course, {file: UNMARKED}, {file: UNMARKED.replace("np.abs(x)", "x")})
    assert (losses(right), losses(wrong)) == (set(), {"norms"})


def test_a_notebook_that_uses_a_gpu_is_run_without_one(grader, tmp_path):
    pytest.importorskip("torch")
    code = "import torch\ndef scaled(x, device='cuda'):\n    #<\n    return x.to(device) / x.norm()\n    #>\n"  # noqa: E501
    cell = "from hw import *\ntorch.cuda.synchronize()\nscaled(torch.randn(4, 3, device='cuda').cuda())"  # noqa: E501
    write(tmp_path / "solved", {"hw.py": marked(code), "run.ipynb": notebook(cell)})
    run = grader("adopt", "solved", "course", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    works = [code.replace("x.norm()", other) for other in ("(x**2).sum().sqrt()", "x.abs().sum()")]
    found = grade(load_course(tmp_path / "course"), *({"hw.py": work} for work in works))
    assert list(map(losses, found)) == [set(), {"scaled"}]


ONE = "def f(x):\n    #<\n    return {}\n    #>\n"


@pytest.mark.parametrize(
    ("code", "target", "said"),
    [
        ("def f(x):\n    return x\n", "new", "or name the students' version with --starter"),
        ("def f(x):\n    #<\n    return x\n", "new", "hw.py:2: this block is never closed"),
        (ONE.format("x + 1"), "new", "nothing calls it. Add a cell or a script"),
        (f"import absent\n{ONE.format('absent.g(x)')}f(2)", "new", "imports absent, which cannot"),
        (ONE.format("7") + "f(2), f(30)", "new", "a constant would pass"),
        (ONE.format("x + 1") + "f(2)", "used", "used is not an empty folder"),
        (ONE.format("x + 1") + "f(2)", "solved/inner", "which is never changed"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(grader, tmp_path, code, target, said):
    write(tmp_path, {"solved/hw.py": marked(code), "used/notes.txt": "mine"})
    before = contents(tmp_path)
    run = grader("adopt", "solved", target, cwd=tmp_path)
    assert run.returncode == 2 and said in run.stderr
    assert contents(tmp_path) == before and not (tmp_path / "new").exists()


KINDS = {
    "positive": (np.abs, lambda a: (a > 0).all()),
    "symmetric": (lambda a: a + a.T, lambda a: (a == a.T).all()),
    "definite": (lambda a: a @ a.T, lambda a: np.linalg.eigvalsh(a).min() > 0),
    "triangular": (np.triu, lambda a: not np.tril(a, -1).any()),
    "shares": (lambda a: a**2 / (a**2).sum(1, keepdims=True), lambda a: np.allclose(a.sum(1), 1)),
    "sorted": (lambda a: np.sort(a.ravel()), lambda a: (np.diff(a) >= 0).all()),
    "signs": (lambda a: np.append(np.sign(a), [-1, 1]), lambda a: {*a} == {-1, 1}),
}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(sorted(KINDS)), st.integers(3, 7), st.integers(0, 999))
def test_fresh_values_are_of_the_same_kind(kind, size, seed):
    rng, (make, holds) = np.random.default_rng(seed), KINDS[kind]
    old = make(rng.normal(size=(size, size)))
    new = fresh(old, rng)
    assert holds(new) and (new.shape, new.dtype) == (old.shape, old.dtype)
    assert kind == "signs" or not np.array_equal(new, old)
