"""`grader adopt` on solved assignments, judged by what it gives right and wrong students."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small import edit, grade, write
from solved import Adopted, contents, losses, marked, notebook

from grader.adopt.prose import without_answers
from grader.authoring.build import build
from grader.checks import literals, load_case
from grader.checks.drafted import read_check
from grader.checks.expect import same
from grader.gradebook.questions import Asker, Findings, Work
from grader.model.errors import GraderError

SOLVED = """
import collections, numpy as np

def pool(x, settings):
    #<
    width, stride = settings["width"], settings["stride"]
    starts = range(0, x.shape[1] - width + 1, stride)
    out = np.stack([x[:, s : s + width].max(axis=1) for s in starts], axis=1)
    saved = (x, width, stride)
    #>
    return out, saved

def unpool(dout, saved):
    #<
    x, width, stride = saved
    dx = np.zeros_like(x)
    for row, column in np.ndindex(dout.shape):
        best = x[row, column * stride : column * stride + width].argmax()
        dx[row, column * stride + best] += dout[row, column]
    #>
    return dx

def thin(x, keep):
    #<
    mask = (np.random.rand(*x.shape) < keep) / keep
    #>
    return x * mask

def traffic(times, threshold, state, scale=1):
    #<
    if not len(times):
        return 0.0, 0.0
    fast = times[times < threshold].mean() * scale
    cache_miss_time = times[times >= threshold].sum()
    longest = times.max()
    #>
    state["longest"] = longest
    return fast, cache_miss_time

def angles(cosines):
    #<
    return np.arccos(np.clip(cosines, -1, 1))
    #>

def train(counts, labels):
    #<
    return {"yes": counts[labels == 1].mean(axis=0), "no": counts[labels == 0].mean(axis=0)}
    #>

def classify(model, counts):
    #<
    return counts @ (model["yes"] - model["no"])
    #>

class Net:
    def __init__(self, inputs, outputs):
        self.weights = None
        #<
        self.weights = 0.1 * np.random.randn(inputs, outputs)
        #>

    def predict(self, x):
        #<
        self.last = x
        return np.tanh(x @ self.weights)
        #>

    def size(self):
        #<
        return self.weights.size
        #>

def descend(slope, start, corpus):
    #<
    return start - 0.1 * slope(start) * corpus.rate
    #>

def reverse(items):
    #<
    items[:] = items[::-1]
    #>

def is_prime(n):
    #<
    return n > 1 and all(n % k for k in range(2, n))
    #>

def count_lines(path):
    #<
    return len(open(path).readlines())
    #>

def root(f, low, high, tol=1e-3):
    #<
    if f(low) > 0:
        raise ValueError("no root")
    while high - low > tol:
        middle = (low + high) / 2
        low, high = (low, middle) if f(middle) > 0 else (middle, high)
    return low
    #>

class Node:
    def __init__(self, value, rest):
        self.value, self.rest = value, rest

def linked(items):
    #<
    return Node(items[0], linked(items[1:])) if items else None
    #>

def normal_to(v):
    #<
    return np.array([-v[1], v[0]]) / np.hypot(*v)
    #>

def scale(v):
    #<
    size = np.abs(v).max()
    v /= size
    return size
    #>

Centres = collections.namedtuple("Centres", "places")

def nearest(x, centres):
    #<
    return np.abs(x[:, None] - centres.places).argmin(axis=1)
    #>

def centres_of(x, labels):
    #<
    return Centres(np.array([x[labels == k].mean() for k in (0, 1)]))
    #>

def shuffled(x):
    #<
    return np.random.permutation(x)
    #>
"""
SCRIPT = """
import numpy as np
from hw import *

Corpus = type("Bare", (), {})

def main():
    np.random.seed(1)
    out, saved = pool(np.random.randn(3, 8), {"width": 2, "stride": 2})
    unpool(np.random.randn(*out.shape), saved)
    open("/nowhere/plot.png", "w")
    thin(np.random.rand(30, 30) + 1, 0.7)
    traffic(np.random.uniform(1, 9, 20), 5.0, {})
    model = train(np.random.rand(12, 5), np.arange(12) % 2)
    classify(model, np.random.rand(4, 5))
    Net(30, 20).predict(np.random.randn(2, 30))
    corpus, bend = Corpus(), np.random.rand(3)
    corpus.rate = 2
    descend(lambda v: np.sin(bend * v), np.random.rand(3), corpus)
    reverse([1, 2, 5]), reverse(["a", "b"])
    [is_prime(n) for n in (2, 7, 9, 11, 15)]
    count_lines("poem.txt"), shuffled(np.arange(400)), linked([4, 5, 6])
    root(lambda v: v * v - 2, 0.0, 2.0)
    root(np.exp, 0.0, 2.0)
    x = np.random.rand(30)
    centres = Centres(x[:2])
    for _ in range(5):
        centres = centres_of(x, nearest(x, centres))

main()

def test_in_place_and_by_its_properties():
    v = np.random.rand(2)
    normal = normal_to(v)
    assert abs(normal @ v) < 1e-9
    scale(v)
    assert np.abs(v).max() == 1

def cases(rng):
    yield angles, rng.uniform(-1, 1, 20)
"""
OTHER_HABITS = [
    ("saved = (x, width, stride)", "saved = {'x': x, 'step': stride, 'width': width}"),
    ("x, width, stride = saved", "x, width, stride = saved['x'], saved['width'], saved['step']"),
    ("np.random.rand(*x.shape) < keep", "np.random.rand(*x.shape) > 1 - keep"),
    ("np.clip(cosines, -1, 1)", "cosines"),
    ("0.1 * np.random.randn(inputs, outputs)", "np.random.normal(0, 0.1, (outputs, inputs)).T"),
    ("self.last = x", "pass"),
    ("return low\n", "return (low + high) / 2\n"),
    ("longest = times.max()", "times.sort(); longest = times[-1]"),
]
OWN_MODEL = [
    ('{"yes": counts[labels == 1].mean(axis=0), "no":', "(counts[labels == 1].mean(axis=0),"),
    ("== 0].mean(axis=0)}", "== 0].mean(axis=0))"),
    ('model["yes"] - model["no"]', "model[0] - model[1]"),
]
SLIPS = {
    "pool": (".max(axis=1)", ".min(axis=1)"),
    "unpool": (".argmax()", ".argmin()"),
    "thin": ("< keep) / keep", "< keep)"),
    "traffic": ("times[times >= threshold].sum()", "'banana'"),
    "train": ("== 0].mean", "== 0].sum"),
    "Net": ("0.1 * np", "np"),
    "descend": (" * corpus.rate", ""),
    "reverse": ("items[:] =", "items ="),
    "is_prime": ("n > 1 and all(n % k for k in range(2, n))", "True"),
    "root": ('raise ValueError("no root")', "return None"),
    "linked": ("Node(items[0]", "Node(items[-1]"),
    "nearest": (".argmin(axis=1)", ".argmax(axis=1)"),
    "centres_of": ("[labels == k].mean()", "[labels == k].max()"),
    "scale": ("v /= size", "pass"),
    "count_lines": (".readlines()", ".read()"),
}
ONE = "def f(x):\n    #<\n    return {}\n    #>\n"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    files = {"hw.py": SOLVED, "try.py": SCRIPT, "poem.txt": "one\ntwo\nthree\n"}
    return Adopted(tmp_path_factory.mktemp("adopted"), files)


@slow
def test_a_solution_with_other_habits_gets_full_marks(adopted):
    (result,) = adopted.grade(OTHER_HABITS)
    assert not losses(result) and result.problems["angles"].max == 6


@slow
def test_each_slip_costs_points_in_its_own_problem_alone(adopted):
    slips = SLIPS | {"longest": ("longest = times.max()", "longest = times.min()")}
    for name, result in zip(slips, adopted.grade(*([s] for s in slips.values())), strict=True):
        assert losses(result) == {name if name in SLIPS else "traffic"}
        assert name != "is_prime" or result.problems[name].score == 0


@slow
def test_the_stubs_earn_nothing(adopted):
    stub = (adopted.root / "assignment/src/hw.py").read_text()
    (result,) = grade(adopted.course, {"hw.py": stub + "\nNOTE = 1\n"})
    assert not any(problem.score for problem in result.problems.values())


@slow
def test_a_model_of_ones_own_is_passed_on_and_staff_are_asked(adopted, grader, tmp_path):
    work = {"right": [], "own": OWN_MODEL, "wrong": [SLIPS["train"]]}
    write(tmp_path, {f"class/{n}/hw.py": adopted.edited(*c)["hw.py"] for n, c in work.items()})
    grader("grade", "class", "--course", adopted.root, "--out=out", "--jobs=1", cwd=tmp_path)
    rows = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    found = {row["student"]: row["problems"] for row in rows}
    assert found["own"]["classify"]["score"] == found["wrong"]["classify"]["score"] == 6
    assert found["own"]["train"]["questions"] == ["train/hidden-1"]


@slow
def test_staff_are_asked_of_another_result_that_the_authors_assertions_allow(adopted):
    results = adopted.grade(*([("[-v[1], v[0]]", other)] for other in ("[v[1], -v[0]]", "[1, 0]")))
    checks = [result.problems["normal_to"].checks[0] for result in results]
    assert [(check.score, check.passed_on) for check in checks] == [(0, True), (0, False)]


@slow
def test_a_slip_past_the_authors_calls_fails_only_a_probe(adopted):
    (result,) = adopted.grade([("best] += dout", "best] = dout")])
    failed = [
        probe.title for probe in result.problems["unpool"].probes if probe.outcome != "passed"
    ]
    assert not losses(result) and "`unpool` agrees with the reference on stride = 1." in failed


@slow
def test_the_summary_says_what_no_check_reaches(adopted):
    for text in (
        "No check of shuffled: it draws random numbers",
        "No check of Net.size: no script ran it. Add a small call, as `Net(...).size()`",
        "No scored case reaches `return (0.0, 0.0)` (hw.py, line 32)",
        "No scored case passes scale. Add a call `traffic(times, threshold, state, scale=...)`",
        "Students do not get poem.txt and try.py",
    ):
        assert text in adopted.said
    assert adopted.course.problems["Net"].written == 3


@slow
def test_no_drawn_input_is_both_public_and_hidden(adopted):
    public, hidden = (
        (adopted.root / side / "data/angles" / name).read_text()
        for side, name in (("assignment", "public-1.json"), ("solutions", "hidden-1.json"))
    )
    (shown,) = json.loads(public)["cases"]
    assert shown["given"]["cosines"] not in hidden and len(json.loads(hidden)["cases"]) == 2


FREE = """
import numpy as np
from pathlib import Path

STOP = Path("stop.txt").read_text().split()

def vote(labels):
    #<
    return np.bincount(labels).argmax()
    #>

def start(n):
    #<
    np.random.seed(3)
    return np.random.rand(n), np.random.rand(n)
    #>

def moments(x, weights):
    #<
    mean = weights @ x
    return mean, weights @ (x - mean) ** 2
    #>

def known(words):
    #<
    with open("lists/words.txt") as file:
        return [w for w in words if w in file.read().split() and w not in STOP] + words[-1:]
    #>

def size(name):
    #<
    return len(open(name).read())
    #>

def bytes_in(name):
    #<
    return Path(name + ".txt").stat().st_size
    #>
"""
FREE_CALLS = """
from hw import *
vote([4, 4, 7, 7, 1]), vote([2, 5, 5])
start(3), known(["cat", "the"]), size("secret.txt")
bytes_in("secret"), bytes_in("stop")
weights = np.random.rand(6)
moments(np.random.randn(6), weights / weights.sum())
"""


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    data = {"stop.txt": "the", "lists/words.txt": "cat the", "secret.txt": "for staff alone"}
    return Adopted(tmp_path_factory.mktemp("free"), {"hw.py": FREE, "try.py": FREE_CALLS} | data)


def held(result):
    """Where classmates have passed every check."""
    passed = tuple(check.id for problem in result.problems.values() for check in problem.checks)
    return Asker([]).holds(Work("", result.problems), Findings(confirmed=passed)).keys()


@slow
def test_a_lone_answer_is_held_only_where_the_result_is_not_pinned_down(free):
    right, wrong = free.grade(
        [
            ("np.bincount(labels).argmax()", "max(labels[::-1], key=labels.count)"),
            ("np.random.rand(n), np.random.rand(n)", "tuple(np.random.rand(n, 2).T)"),
        ],
        [("np.bincount(labels).argmax()", "min(labels)"), ("** 2", "** 4")],
    )
    assert losses(right) == held(right) == {"vote", "start"}
    assert losses(wrong) == {"vote", "moments"} and not held(wrong)
    assert wrong.problems["moments"].score == 3  # Its mean is right.


@slow
def test_data_that_the_solution_opens_is_handed_out_and_a_bad_case_costs_only_itself(free):
    assert free.course.reads == ("lists/words.txt", "stop.txt")
    assert not (free.root / "assignment/secret.txt").exists()
    (result,) = free.grade([("+ words[-1:]", ""), ("st_size", "st_size + 1")])
    assert losses(result) == {"known", "bytes_in"}


@slow
def test_probes_keep_the_rules_of_the_real_calls(free):
    probes = [read_check(path) for path in free.root.glob("solutions/data/moments/probe-*.json")]
    weights = [literals.read(probe.cases[0].given["weights"], {}) for probe in probes]
    assert len(probes) and all(np.isclose(one.sum(), 1) for one in weights)


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["## Centring\nWhy centre?\n\nA secret reason."], "## Centring\nWhy centre?"),
        (["## Centring\nSay why.\n**Your Answer:** A secret."], "**Your Answer:**"),
        (["## Q\nExplain the plot.", "It is a secret, is it not? Yes.", "f(1)"], "Explain the"),
        (["## Q\nDiscuss the plot.", "f(1)", "A secret.", "f(2)"], "Discuss the plot."),
        (["f(1)", "We see a secret.", "## Next\nRun this.", "f(2)"], "Run this."),
        (["### Answer", "A secret.", "And why not?"], "And why not?"),
        (["f(1)", "Now try it on two.", "f(2)"], "Now try it on two."),
    ],
)
def test_what_may_be_a_written_answer_is_left_out(cells, kept):
    book = json.loads(notebook("> # Title", *cells))
    for cell in book["cells"]:
        cell["cell_type"] = "code" if cell["source"].startswith("f(") else "markdown"
    raw, _ = without_answers(json.dumps(book).encode())
    text = "\n".join(cell["source"] for cell in json.loads(raw)["cells"])
    assert kept in text and "secret" not in text


SPREAD = {
    "hw.py": """
        import numpy as np

        def spread(x):
            #<
            return np.sort(x - x.mean())
            #>
        """,
    "try.py": "import numpy as np, hw\nhw.spread(np.random.rand(60))\n",
}


def test_the_table_decides_and_renewing_keeps_it(tmp_path):
    adopted = Adopted(tmp_path, SPREAD)
    unsorted, table = [("np.sort(x - x.mean())", "x - x.mean()")], "assignment/checks/spread.toml"
    before = contents(adopted.root)
    adopted.adopt(renewing=True)
    assert contents(adopted.root) == before
    assert losses(adopted.grade(unsorted)[0]) == {"spread"}

    edit(adopted.root / table, "result =", "reslt =")
    with pytest.raises(GraderError, match="toml needs a line for the result `result`"):
        build(adopted.course, tmp_path)
    edit(adopted.root / table, "reslt =", "result =")
    edit(adopted.root / table, "points = 6", "points = 10")
    edit(adopted.root / table, "{rtol", '{up_to = "order", rtol')
    write(adopted.source, {"more.py": "import numpy as np, hw\nhw.spread(np.array([3.5, 1, 2]))"})
    adopted.adopt(renewing=True)
    problem = adopted.grade(unsorted)[0].problems["spread"]
    assert problem.score == problem.max == 10
    assert "3.5" in (adopted.root / "solutions/data/spread/hidden-1.json").read_text()


@slow
def test_other_right_solutions_confirm_or_dispute_a_check(tmp_path):
    other = "import numpy as np\n\ndef spread(x):\n    return {}\n"
    write(tmp_path / "others", {"a/hw.py": other.format("sorted(x - sum(x) / len(x))")})
    adopted = Adopted(tmp_path, SPREAD, also=[tmp_path / "others"])
    path = adopted.root / "solutions/data/spread/hidden-1.json"
    assert "confirm 1 of the 1 checks" in adopted.said and json.loads(path.read_text())["confirmed"]
    write(tmp_path / "others", {"b/hw.py": other.format("x - x.mean()")})
    adopted.adopt(also=[tmp_path / "others"], renewing=True)
    assert "spread/hidden-1 is failed by b" in adopted.said
    assert json.loads(path.read_text())["disputed"]


@slow
def test_a_large_input_is_kept_whole_and_a_copied_answer_is_held(tmp_path, grader):
    text = ONE.format("[x[n : n + 64].sum() for n in range(0, len(x), 64)]")
    adopted = Adopted(tmp_path, {"hw.py": f"import numpy as np\n{text}f(np.arange(150))"})
    copied = "def f(x):\n    return [2016, 6112, 3047]\n"
    write(tmp_path / "class", {"copier/hw.py": copied, "right/hw.py": adopted.edited()["hw.py"]})
    grader("grade", "class", "--course=course", "--out=out", "--jobs=1", cwd=tmp_path)
    rows = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    found = {row["student"]: row["problems"]["f"] for row in rows}
    assert found["copier"]["score"] == 6 and found["copier"]["questions"]
    assert not found["right"]["questions"]


@slow
def test_staff_are_asked_when_only_a_helper_that_passed_its_checks_differs(tmp_path):
    text = (
        ONE.format("x.split(' ')")
        + "def g(xs):\n    #<\n    return [len(f(x)) for x in xs]\n    #>\n"
    )
    script = (
        "from hw import g\ng(['a line that is long enough'] * 40 + ['and then  two blanks in it'])"
    )
    adopted = Adopted(tmp_path, {"hw.py": text, "try.py": script})
    results = adopted.grade([("split(' ')", "split()")], [("len(f(x))", "len(x)")])
    assert [losses(result) for result in results] == [{"g"}, {"g"}]
    assert [result.problems["g"].checks[0].passes_helped for result in results] == [True, False]


@slow
def test_students_get_the_questions_and_the_data_but_no_answer(tmp_path):
    questions = notebook(
        "> Why centre? ![](figure.png)\nBEGIN SOLUTION\nBecause of a secret reason.\nEND SOLUTION",
        "import os, numpy as np\nfrom hw import f\nx = np.loadtxt(os.path.join('Tables', 'x.txt'))",
        "f(x)\n#<\nbest = 3  # A secret remark.\n#>",
        "> We see a secret.",
    )
    files = {"hw.py": ONE.format("x - x.mean()"), "lab.ipynb": questions, "figure.png": "picture"}
    adopted = Adopted(tmp_path, files | {"Tables/x.txt": "1.5\n2\n4\n", "grades.csv": "secret"})
    with zipfile.ZipFile(build(adopted.course, tmp_path / "dist")) as zipped:
        names = [name for name in zipped.namelist() if name.startswith("assignment/")]
        shipped = b"".join(zipped.read(name) for name in names)
    assert {"assignment/Tables/x.txt", "assignment/figure.png"} <= set(names)
    assert b"Why centre?" in shipped and b"secret" not in shipped and b"printed" not in shipped
    assert "Students do not get grades.csv" in adopted.said


@slow
@pytest.mark.parametrize("name", ["hw.py", "hw.ipynb"])
def test_nothing_that_the_starter_lacks_is_handed_out(tmp_path, name):
    form = 'def f(x):\n    """Double x.{}"""\n    # A hint.\n{}    return out{}\n\nf(2), f(5)\n'
    body = "    out = 2 * x\n\n    # out = secret + x\n\n    '''A secret way.'''\n"
    texts = form.format("", "", ""), form.format(" A secret.", body, "  # A secret.")
    if name.endswith(".ipynb"):
        texts = notebook("> Why?", texts[0]), notebook("> Why? A secret.", texts[1])
    write(tmp_path / "starter", {name: texts[0]})
    adopted = Adopted(tmp_path, {name: texts[1]}, starter=tmp_path / "starter")
    shipped = b"".join(contents(adopted.root / "assignment").values())
    assert b"A hint." in shipped and b"Double x." in shipped
    assert b"secret" not in shipped and b"2 * x" not in shipped


@slow
def test_an_answer_that_repeats_a_given_line_is_not_handed_out(tmp_path):
    cells = (
        '"""By {}."""',
        "def f(x):\n    {}",
        "n = {}\nout = f(2)\nprint(n)",
        "n = 1\n{}\nprint(n)",
    )
    starter = map(str.format, cells, ["you", "pass", "1", "raise NotImplementedError"])
    solved = map(str.format, cells, ["me", "return 3 * x", "1\nf(5)", "out = f(2)"])
    write(tmp_path / "starter", {"hw.ipynb": notebook(*starter)})
    adopted = Adopted(tmp_path, {"hw.ipynb": notebook(*solved)}, starter=tmp_path / "starter")
    shipped = json.loads((adopted.root / "assignment/hw.ipynb").read_text())["cells"]
    texts = ["".join(cell["source"]) for cell in shipped]
    assert ["out = f(2)" in text for text in texts if "print(n)" in text] == [True, False]
    assert '"""By you."""' in texts


@slow
@pytest.mark.parametrize("start", ["x.astype(float)", "x.copy()"])
def test_a_probe_has_integers_if_the_solution_can_take_them(tmp_path, start):
    text = f"def f(x):\n    #<\n    y = {start}\n    y[0] = y[0] / 7\n    return y\n    #>\n"
    script = "import numpy as np\nfrom hw import f\nf(np.random.randn(3, 4))\n"
    adopted = Adopted(tmp_path, {"hw.py": text, "try.py": script})
    [result] = adopted.grade([(start, "x + 0")])
    outcomes = [one.outcome for one in result.problems["f"].probes if "integers" in one.title]
    assert not losses(result) and outcomes == (["failed"] if "float" in start else [])


@slow
def test_a_refusal_begins_with_the_line_that_stopped_the_script(tmp_path):
    files = {"hw.py": ONE.format("x + 1"), "helper.py": "def load():\n    return 1 / 0\n"}
    files["try.py"] = "from hw import f\nfrom helper import load\nx = load()\nf(x)\n"
    with pytest.raises(GraderError, match=r"made.\n.*ZeroDivisionError in helper.py, line 2"):
        Adopted(tmp_path, files)


@slow
def test_tensors_on_a_gpu_are_run_without_one(tmp_path):
    script = "import torch, hw\nhw.f(torch.randn(4, 3, device='cuda'), torch.float64)\n"
    text = "def f(x, dtype):\n    #<\n    return x.to(dtype).sum(0)\n    #>\n"
    adopted = Adopted(tmp_path, {"hw.py": "import torch\n" + text, "try.py": script})
    results = adopted.grade([("sum(0)", "T.sum(1)")], [("sum(0)", "mean(0)")])
    assert [losses(result) for result in results] == [set(), {"f"}]


@pytest.mark.parametrize(
    ("code", "arguments", "said"),
    [
        ("def f(x):\n    return x\n", ["new"], "or name the students' version with --starter"),
        ("def f(x):\n    #<\n    return x\n", ["new"], "never closed"),
        (ONE.format("x + 1"), ["new"], "no script ran it. Add a small call, as `f(x)`"),
        (f"import absent\n{ONE.format('absent.g(x)')}f(2)", ["new"], "imports absent, which"),
        (ONE.format("x + 1") + "f(2)", ["used"], "used is not an empty folder"),
        (ONE.format("x + 1") + "f(2)", ["used", "--renew"], "there is nothing to renew"),
        (ONE.format("x + 1") + "f(2)", ["solved/inner"], "which is never changed"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(
    in_process, tmp_path, monkeypatch, code, arguments, said
):
    write(tmp_path, {"solved/hw.py": marked(code), "used/notes.txt": "mine"})
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    run = in_process("adopt", "solved", *arguments)
    assert run.returncode == 2 and said in run.stderr
    assert contents(tmp_path) == before and not (tmp_path / "new").exists()


ARRAYS = st.builds(
    lambda shape, dtype: np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype),
    st.lists(st.integers(0, 7), max_size=3),
    st.sampled_from(["float32", "float64", "int8", "bool", "complex128", "str"]),
)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.sets(st.integers()) | ARRAYS,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(VALUES)
def test_a_value_is_read_as_it_was_written(value):
    text = literals.written(value, arrays := {})
    again = literals.read(text, arrays)
    assert same(again, value) and literals.written(again, {}) == text


def test_a_case_that_version_0_2_wrote_is_still_read(tmp_path):
    table = ["array", "<f8", [1, 2], ["list", 1.5, 2.0]]
    (tmp_path / "1.json").write_text(json.dumps({"given": {"x": table}, "right": {"result": 3}}))
    stored, right = load_case(tmp_path / "1.json")
    assert stored.x.tolist() == [[1.5, 2.0]] and right.result == 3


@slow
def test_a_slip_costs_nothing_where_its_function_is_passed_to_another(tmp_path):
    solved = "def score(fitter, x):\n    #<\n    return ((x - fitter(x)) ** 2).sum()\n    #>\n"
    script = "import numpy as np\nfrom hw import *\nprint(score(f, np.random.rand(5)))\n"
    adopted = Adopted(tmp_path, {"hw.py": solved + ONE.format("x.mean()"), "try.py": script})
    slips = [("x.mean()", "x.max()")], [("** 2", "** 4")]
    assert list(map(losses, adopted.grade(*slips))) == [{"f"}, {"score"}]


OPTIMISER = """
class Layer:
    def __init__(self, weights):
        self.weights = weights

class Descent:
    def __init__(self, layers):
        self.layers, self.speed = layers, 0

    def step(self, gradient):
        #<
        self.speed = 0.9 * self.speed + gradient
        self.layers[0].weights -= 0.1 * self.speed
        #>
"""


@slow
def test_a_method_that_changes_a_given_object_is_not_judged_by_its_own_state(tmp_path):
    script = "import numpy as np\nfrom hw import *\nprint(f(np.random.rand(3)))\n"
    script += "Descent([Layer(np.random.rand(3))]).step(np.random.rand(3))\n"
    adopted = Adopted(tmp_path, {"hw.py": OPTIMISER + ONE.format("2 * x"), "try.py": script})
    (result,) = adopted.grade([])
    assert [problem.max for problem in result.problems.values()] == [0, 6]
    assert "changing an object that its class was given" in " ".join(adopted.said.split())
