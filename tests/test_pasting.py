"""The example that a student gets for a problem that lost points."""

import html
import json
import re
import shutil
import subprocess
import sys

import masters
import numpy as np
import pytest
from small import edit, write
from solved import Adopted, marked, notebook

from grader.checks import expect
from grader.sandbox.host.errors import CheckFailedError

pytestmark = pytest.mark.filterwarnings("error")

SOLVED = """
import numpy as np


def blur(image, weight):
    #<
    framed = np.pad(image, 1, mode="edge")
    return weight * (framed[:-2, 1:-1] + framed[2:, 1:-1]) + image
    #>


def forward(x):
    #<
    kept = {"x": x, "note": "only-the-reference-has-this"}
    return x * x * x, kept
    #>


def backward(upstream, cache):
    #<
    return 3 * upstream * cache["x"] ** 2
    #>


def descend(slope, start, steps):
    #<
    path = [start]
    for _ in range(steps):
        path.append(path[-1] - 0.1 * slope(path[-1]))
    return np.array(path)
    #>


def largest(example):
    #<
    return sorted(example, reverse=True)[:2]
    #>


class Counter:
    def __init__(self, start):
        self.total = start

    def add(self, amounts):
        #<
        self.total = self.total + amounts.sum()
        return self.total
        #>
"""
CALLS = """
import numpy as np
from hw import *

blur(np.random.rand(12, 12), 0.5)
out, cache = forward(np.random.randn(4))
backward(np.random.randn(4), cache)
descend(lambda x: 2 * x, np.random.rand(), 20)
largest([3, 1, 2])
largest([40417, 40417, 71993, 52361])
Counter(np.random.rand()).add(np.random.rand(3))
"""
SPY = """\
    seen = globals().setdefault("seen", [])
    seen.append(example)
    print(seen)
    return seen"""
SLIPS = {
    "border": ("blur", 'mode="edge"', 'mode="constant"'),
    "crash": ("blur", "np.pad", "np.pda"),
    "chained": ("backward", "3 * upstream", "2 * upstream"),
    "called-back": ("descend", "0.1 * slope", "(0.1 if len(path) < 3 else 0.2) * slope"),
    "literal": ("largest", "reverse=True", "reverse=False"),
    "spy": ("largest", "    return sorted(example, reverse=True)[:2]", SPY),
    "method": ("Counter", "amounts.sum()", "amounts.max()"),
    "package": ("largest", "return sorted", "import networkx\n    return sorted"),
}
ONLY_HIDDEN = {"small": ("largest", "sorted(example,", "sorted([n % 1000 for n in example],")}


def graded(grader, root, work):
    """Each student's problems, from `results.jsonl`."""
    write(root.parent / "class", work)
    results = masters.results_of(grader, root, root.parent / "class")
    return {student: result["problems"] for student, result in results.items()}


def page_of(root, student, folder="students"):
    page = (root.parent / "out" / folder / f"{student}.html").read_text("utf-8")
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.partition("<main>")[2])).split())


def pasted(root, example, work, folder):
    """What a fresh Python prints in the hand-out, when the example is typed at its prompt."""
    shutil.copytree(root / "assignment", folder / "assignment", dirs_exist_ok=True)
    shutil.copy(root / "course.toml", folder)
    write(folder / "assignment", work)
    done = subprocess.run(
        [sys.executable, "-qi"], input=example, cwd=folder, capture_output=True, text=True
    )
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def course(grader, tmp_path_factory):
    made = Adopted(tmp_path_factory.mktemp("pasting"), {"hw.py": SOLVED, "calls.py": CALLS})
    slips = (SLIPS | ONLY_HIDDEN).items()
    made.work = {student: made.edited(slip[1:])["hw.py"] for student, slip in slips}
    made.work["right"] = marked(SOLVED)
    files = {f"{student}/hw.py": text for student, text in made.work.items()}
    made.results = graded(grader, made.root, files)
    return made


@pytest.mark.slow
@pytest.mark.parametrize(
    ("student", "seen"),
    [
        ("border", "only the border is off"),
        ("crash", "framed = np.pda(image"),
        ("chained", "The factor is 0.6667"),
        ("called-back", "Entry [3] is"),
        ("literal", "it is not what it should be"),
        ("spy", "it is not what it should be"),
        ("method", "Wrong result for"),
        ("package", "not a package that this course allows"),
    ],
)
def test_a_pasted_example_fails_until_the_slip_is_mended(course, tmp_path, student, seen):
    example = course.results[student][SLIPS[student][0]]["example"]
    wrong = pasted(course.root, example, {"src/hw.py": course.work[student]}, tmp_path)
    assert "Traceback" in wrong and seen in wrong
    assert seen in page_of(course.root, student)
    assert " ".join(example.split()) in page_of(course.root, student)
    mended = pasted(course.root, example, {"src/hw.py": course.work["right"]}, tmp_path)
    assert "Traceback" not in mended and re.search("That is right|pass largest", mended)


@pytest.mark.slow
def test_only_a_problem_that_lost_points_on_an_input_like_a_public_one_has_an_example(course):
    for student, problems in course.results.items():
        having = [name for name, problem in problems.items() if problem["example"]]
        assert having == [*SLIPS.get(student, ())[:1]], student
    assert course.results["small"]["largest"]["score"] < 6
    assert "No public check shows this" in page_of(course.root, "small")


def secrets_in(text, root):
    """The numbers of scored hidden inputs, and the reference's own lines, that `text` holds."""

    def inputs(pattern):
        cases = (
            case for path in root.glob(pattern) for case in json.loads(path.read_text())["cases"]
        )
        return " ".join(literal for case in cases for literal in case["given"].values())

    hidden, public = inputs("solutions/data/*/hidden*.json"), inputs("assignment/data/*/*.json")
    numbers = {number[:7] for number in re.findall(r"\d[\d.]{4,}", hidden) if number not in public}
    numbers |= {name for name in re.findall(r"stored\('(\w+)", hidden) if name not in public}
    reference, stub = (root / side / "src/hw.py" for side in ("solutions", "assignment"))
    lines = {line.strip() for line in reference.read_text().splitlines()}
    lines -= {line.strip() for line in stub.read_text().splitlines()}
    return {secret for secret in numbers | lines if secret in text}


@pytest.mark.slow
def test_no_example_holds_a_hidden_input_or_a_line_of_the_reference(course):
    for student, problems in course.results.items():
        told = [page_of(course.root, student), *(p["example"] or "" for p in problems.values())]
        assert not secrets_in("\n".join(told), course.root), student
    # The search can find both kinds: staff see the hidden values and the submitted file.
    found = secrets_in(page_of(course.root, "spy", "staff"), course.root)
    assert {"71993", 'framed = np.pad(image, 1, mode="edge")'} <= found


@pytest.mark.slow
def test_grader_check_shows_the_input_both_results_and_the_same_lines(course, grader, tmp_path):
    work = course.root.parent / "class/border"
    told = grader("check", work, "blur", "--html", "--course", course.root, cwd=tmp_path).stdout
    assert re.search(
        r"only the border.*Yours.*\d\* .*Right.*image, of shape \(12, 12\)", told, re.S
    )
    assert f"\n{course.results['border']['blur']['example']}" in told
    page = (tmp_path / "check.html").read_text("utf-8")
    assert all(part in page for part in ("<mark>", "Where they differ", "example.check("))


@pytest.mark.slow
def test_an_example_runs_a_notebook_as_far_as_its_problem(grader, tmp_path):
    def cells(slip="mean()"):
        centre = f"def centre(x):\n    #<\n    return x - x.{slip}\n    #>"
        return notebook("import numpy as np", centre, "centre(np.random.rand(5))")

    root = Adopted(tmp_path, {"hw.ipynb": cells()}).root
    example = graded(grader, root, {"ann/hw.ipynb": cells("max()")})["ann"]["centre"]["example"]
    assert "constant amount" in pasted(root, example, {"hw.ipynb": cells("max()")}, tmp_path / "h")
    assert "That is right" in pasted(root, example, {"hw.ipynb": cells()}, tmp_path / "h")


@pytest.mark.slow
def test_a_crash_in_an_earlier_problem_hides_no_later_slip(grader, toy_original, tmp_path):
    root = shutil.copytree(toy_original, tmp_path / "course")
    mine = shutil.copytree(root / "solutions/src", tmp_path / "class/both")
    edit(mine / "scale.py", "np.mean", "np.maen")
    edit(mine / "correlate.py", "/ len(table)", "/ (len(table) - 1)")
    write(tmp_path / "class", {"alone/correlate.py": (mine / "correlate.py").read_text()})
    results = graded(grader, root, {})
    for student in "both", "alone":
        told = page_of(root, student)
        assert "2 Correlation Wrong result for the correlations: it is off by a constant" in told
        assert "12 points" not in told and "It uses your own code for “1 Standard scores”" in told
        assert results[student]["correlate"]["follow_through"] == ["scale"]
    work = {f"src/{name}": (mine / name).read_text() for name in ("scale.py", "correlate.py")}
    for problem, seen in ("scale", "np.maen"), ("correlate", "constant factor"):
        told = pasted(root, results["both"][problem]["example"], work, tmp_path / "h")
        assert seen in told and "AssertionError" in told
        work["src/scale.py"] = (root / "solutions/src/scale.py").read_text()


@pytest.mark.slow
def test_a_masters_failed_assertion_shows_the_value(grader, tmp_path):
    solution = "def twice(n):\n    ### BEGIN SOLUTION\n    return 2 * n\n    ### END SOLUTION"
    hidden = "### BEGIN HIDDEN TESTS\nassert twice(40417) == 80834\n### END HIDDEN TESTS"
    cells = [
        masters.answer("twice", solution),
        masters.graded("test", 2, f"assert twice(3) == 6, 'Double it.'\n{hidden}"),
    ]
    masters.adopted(masters.save(tmp_path / "source/hw.ipynb", cells), root := tmp_path / "course")
    wrong = masters.save(
        tmp_path / "class/ann/hw.ipynb", masters.changed(cells, ("2 * n", "n * n"))
    )
    (problem,) = graded(grader, root, {})["ann"].values()
    told = page_of(root, "ann")
    assert "Double it." in told and "twice(3) is 9" in told and "40417" not in told
    work = {"hw.ipynb": wrong.read_text()}
    assert "twice(3) is 9" in pasted(root, problem["example"], work, tmp_path / "h")


RIGHT = np.random.default_rng(0).random((8, 8))


def spoilt(array, index):
    array = array.copy()
    array[index] *= np.random.default_rng(1).uniform(2, 3, array[index].shape)
    return array


@pytest.mark.parametrize(
    ("value", "right", "words"),
    [
        (RIGHT.T, RIGHT, "rows and columns are swapped"),
        (RIGHT[::-1], RIGHT, "flipped upside down"),
        (RIGHT[:, ::-1], RIGHT, "flipped left to right"),
        (RIGHT[::-1, ::-1], RIGHT, "flipped both"),
        (np.roll(RIGHT, 1, 0), RIGHT, "shifted by one row"),
        (np.roll(RIGHT, -1, 1), RIGHT, "shifted by one column"),
        (np.roll(RIGHT, (1, 1), (0, 1)), RIGHT, "shifted by one place along each axis"),
        (np.pad(RIGHT[1:-1, 1:-1], 1), RIGHT, "only the border"),
        (spoilt(RIGHT, -1), RIGHT, "only the last row"),
        (spoilt(RIGHT, np.s_[:, 0]), RIGHT, "only the first column"),
        (spoilt(RIGHT, np.eye(8) > 0), RIGHT, "only the diagonal"),
        (spoilt(RIGHT, np.s_[3, 4:5]), RIGHT, "only one entry"),
        (spoilt(RIGHT[0], np.s_[3:]), RIGHT[0], "from some entry on. 5 of 8 .* Entry \\[3\\]"),
        (spoilt(RIGHT, -1).reshape(8, 2, 4), RIGHT.reshape(8, 2, 4), "last slice along axis 0"),
        (spoilt(RIGHT, np.s_[2:6, 1:4]), RIGHT, "the values are off"),
    ],
)
def test_what_was_observed_is_said(value, right, words):
    with pytest.raises(CheckFailedError, match=words):
        expect(value, "it").close_to(right)


@pytest.mark.parametrize("seed", range(60))
def test_a_grid_stars_just_the_entries_that_look_wrong(seed):
    rng = np.random.default_rng(seed)
    right = rng.normal(size=rng.integers(2, 9, rng.integers(1, 5))) * 10.0 ** rng.integers(-9, 9)
    off = rng.random(right.shape) < 0.3
    off.flat[-1] = True
    with pytest.raises(CheckFailedError) as failure:
        expect(right * (1 + off * 10.0 ** rng.integers(-12, 2)), "it").equals(right)
    summary, *lines = failure.value.detail.splitlines()
    assert summary.startswith(f"{off.sum()} of {off.size} entries")
    rows = [line.split()[1:] for line in lines if re.match(r" *\d+ .*\.", line)]
    if right.ndim > 1:
        rows = np.reshape(rows, (2, -1)).T.tolist()
    marks = [(got.endswith("*"), got.rstrip("*") != wanted) for got, wanted in rows]
    assert (True, True) in marks and all(starred == differs for starred, differs in marks)


def test_a_long_list_names_the_first_place_that_differs():
    words = [f"word {number}" for number in range(100)]
    with pytest.raises(CheckFailedError, match=r"At \[99\] there is nothing, .* be 'word 99'"):
        expect(words[:-1], "it").equals(words)
