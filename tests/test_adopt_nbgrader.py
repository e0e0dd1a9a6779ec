import pytest
from masters import (
    adopted,
    answer,
    changed,
    code,
    graded,
    handed_out,
    results_of,
    save,
    text,
    written_answers,
)

from grader.adopt import adopt
from grader.authoring.adopt.master.nbgrader import read_nbgrader
from grader.model.course import load_course
from grader.model.errors import GraderError

HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
SOLUTION = "    ### BEGIN SOLUTION\n    {}\n    ### END SOLUTION"
MIDDLE = "return float(np.sort(values)[[(len(values) - 1) // 2, len(values) // 2]].mean())"
SPREAD = "return max(abs(v - median(values)) for v in values)"
SOLVE = "return np.linalg.inv(a)"

STATS = [
    code("import numpy as np\nfrom nose.tools import assert_equal\n%matplotlib inline"),
    code("sample = [5, 1, 3]\nheights = np.loadtxt('heights.csv')"),
    text("Write the median."),
    answer("median", "def median(values):\n" + SOLUTION.format(MIDDLE)),
    graded(
        "middle",
        2,
        '"""The middle value"""\nassert_equal(median(sample), 3)\n'
        + HIDDEN.format("secret = [40417, 1]\nassert_equal(median(secret), 20209)"),
    ),
    graded("earlier", 1, HIDDEN.format("np.testing.assert_allclose(median(secret * 2), 20209)")),
    graded(
        "empty",
        1,
        "try:\n    median([])\nexcept IndexError:\n    pass\nelse:\n    raise AssertionError",
    ),
    answer("spread", "def spread(values):\n" + SOLUTION.format(SPREAD)),
    graded(
        "deleted",
        1,
        """
        kept = median
        del median
        try:
            spread(sample)
        except NameError:
            pass
        else:
            raise AssertionError("it must use median")
        finally:
            median = kept
        """,
    ),
    graded(
        "patched",
        1,
        """
        from unittest.mock import patch
        with patch("__main__.median", return_value=0) as fake:
            assert spread([1, 9]) == 9
        fake.assert_called()
        """,
    ),
    graded("partial", 2, "score = 0\nfor v in [1, 2], [3]:\n    score += spread(v) < 1\nscore"),
    answer("tallest", "result = heights.max()"),
    graded("first", 1, "assert isinstance(result, np.floating)\nassert result == heights.max()"),
    answer("shortest", "result = heights.min()"),
    graded("second", 1, "assert 'result' in globals()\n### AUTOTEST result; median(sample)"),
    answer("solve", "rows = np.zeros((2, 2))\ndef solve(a):\n" + SOLUTION.format(SOLVE)),
    graded("singular", 1, "np.testing.assert_raises(np.linalg.LinAlgError, solve, rows)"),
    graded("source", 3, "import inspect\nassert 'for' in inspect.getsource(spread)"),
    graded("library", 0, "np.sort = None\nspread([1])"),
    answer("saves", "np.savetxt('tall.csv', heights)"),
    graded("saved", 0, "assert np.loadtxt('tall.csv').min() == result"),
    answer("query", 'query = """\n' + SOLUTION.format("SELECT tallest") + '\n"""'),
    answer("shell", "%%bash\n" + SOLUTION.format("echo tallest")),
    graded("timed", 0, "import time\nt = time.time()\nspread([1])\nassert time.time() < t + 1"),
    graded("nothing", 0, "assert sample"),
    text("Why is the median robust?"),
    graded("why", 2, "One far point moves it by a rank at most.", "markdown", solution=True),
]
ESSAY = [
    graded(
        "why",
        4,
        "Compare the two.\n=== BEGIN MARK SCHEME ===\nMentions outliers\n=== END MARK SCHEME ===",
        "markdown",
        grade=False,
        task=True,
    ),
    text("That is all."),
]
FULL = {
    "middle": 2,
    "earlier": 1,
    "empty": 1,
    "deleted": 1,
    "patched": 1,
    "partial": 2,
    "first": 1,
    "second": 1,
    "singular": 1,
}

STUDENT = changed(STATS, ("One far point moves it by a rank at most.", "Ranks ignore size."))
CLASS = {
    "right": (STUDENT, {}),
    "upper": (
        changed(STUDENT, (MIDDLE, "return sorted(values)[len(values) // 2]")),
        {"middle": 0, "earlier": 0, "partial": 1, "second": 0},
    ),
    "alone": (
        changed(STUDENT, ("median(values)) for", "np.median(values)) for")),
        {"deleted": 0, "patched": 0},
    ),
    "redefines": (
        changed(
            STUDENT,
            (MIDDLE, "return 7.0\nassert_equal = np.testing.assert_allclose = print\nsample = [7]"),
            ("np.zeros((2, 2))", "np.ones(3)"),
            (SOLVE, "return np.linalg.pinv(a)"),
            ("result = heights.max()", "heights = np.ones(1)\nresult = heights.max()"),
        ),
        {
            "middle": 0,
            "earlier": 0,
            "empty": 0,
            "partial": 0,
            "first": 0,
            "second": 0,
            "singular": 0,
        },
    ),
}


@pytest.fixture(scope="module")
def made(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("nbgrader")
    folder = root / "course" / "source" / "week 1"
    save(folder / "stats.ipynb", STATS)
    save(folder / "the essay.ipynb", ESSAY)
    (folder / "heights.csv").write_text("1.5\n1.9\n1.7\n")
    (folder / "notes.txt").write_text("For the staff alone.")
    said = adopted(grader, root / "course", root / "adopted")
    for name, (cells, _) in CLASS.items():
        save(root / "class" / name / "stats.ipynb", cells)
        typed = [text("The mean follows outliers.")] * (name == "right")
        essay = [changed(ESSAY, (ESSAY[0]["source"], "Compare the two."))[0], *typed, ESSAY[1]]
        save(root / "class" / name / "the essay.ipynb", essay)
    return root / "adopted", said, results_of(grader, root / "adopted", root / "class")


@pytest.mark.parametrize("student", CLASS)
def test_each_cell_keeps_its_name_and_its_points(made, student):
    problems = made[2][student]["problems"]
    assert {name: problems[name]["score"] for name in FULL} == FULL | CLASS[student][1]


def test_what_cannot_come_over_is_named_and_keeps_its_points(made):
    course, said, _ = made
    written = {name: p.written for name, p in load_course(course).problems.items() if p.written}
    assert written == {"source": 3, "stats-why": 2, "the_essay-why": 4}
    assert "source: its test reads the student's code" in said
    assert "library: its test replaces `np.sort`" in said
    assert "saved: its test reads a file that the student's cell writes" in said
    assert "timed: its test times the student's code" in said
    assert "nothing: its test uses nothing of the student's" in said
    assert "not copied: notes.txt" in said


def test_nothing_private_is_handed_out(made):
    shipped = handed_out(made[0])
    assert "assert_equal(median(sample), 3)" in shipped
    for private in MIDDLE, SPREAD, "40417", "heights.min", "a rank", "outliers", "staff alone":
        assert private not in shipped
    assert "SELECT" not in shipped
    assert "echo tallest" not in shipped
    assert "Mentions outliers" in (made[0] / "solutions/written/the_essay-why.md").read_text()


def test_written_answers_are_found_in_their_cells(made):
    course = made[0]
    right, other = (written_answers(course, name) for name in ("right", "alone"))
    assert right["stats-why"] == "Ranks ignore size."
    assert right["the_essay-why"] == "The mean follows outliers."
    assert SPREAD in right["source"]
    assert "the_essay-why" not in other


def one_test(source, points=1):
    return [answer("f", "def f():\n" + SOLUTION.format("return 1")), graded("t", points, source)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (one_test("### BEGIN HIDDEN TESTS\nassert f()"), "cell 2: a region begins and never ends"),
        (one_test("assert f()\n### END HIDDEN TESTS"), "cell 2: `### END HIDDEN TESTS` is out of"),
        (one_test("assert f()", points="many"), "cell 2: 'many' is not a number of points"),
        (one_test("import not_here\nassert f()"), "need the package not_here. Install it"),
        (one_test("assert f() == 2"), "No test of .* passes: that of t fails on the master's own"),
        (
            [answer("f", "# YOUR CODE HERE\nraise NotImplementedError()"), graded("t", 1, "f()")],
            "is the students' copy",
        ),
        (one_test("assert f()") * 2, "two questions named t"),
    ],
)
def test_a_bad_master_is_refused_with_the_cause(tmp_path, cells, message):
    with pytest.raises(GraderError, match=message):
        adopt(save(tmp_path / "hw.ipynb", cells), tmp_path / "course")
    assert not (tmp_path / "course").exists()


def test_a_course_of_several_assignments_lists_them(tmp_path):
    for name in "ps1", "ps2":
        save(tmp_path / "all" / "source" / name / "hw.ipynb", one_test("assert f()"))
    with pytest.raises(GraderError, match=r"(?s)several assignments.*source/ps1.*source/ps2"):
        adopt(tmp_path / "all", tmp_path / "course")


def test_a_solved_copy_with_markers_of_its_own_is_no_master(tmp_path):
    solved = answer("f", "def f():\n    ### START CODE HERE\n    return 1\n    ### END CODE HERE")
    cells = [solved, graded("t", 1, "assert f()", checksum="0")]
    assert read_nbgrader(save(tmp_path / "hw.ipynb", cells)) is None


def test_a_courses_own_delimiters_hide_tests_too(tmp_path):
    cells = one_test("assert f()\n# secret:\nassert f() != 40417\n# no more secret")
    source = save(tmp_path / "all" / "source" / "ps1" / "hw.ipynb", cells)
    (tmp_path / "all" / "nbgrader_config.py").write_text(
        "c.ClearHiddenTests.begin_test_delimeter = 'secret:'\n"
        "c.ClearHiddenTests.end_test_delimeter = 'no more secret'\n"
    )
    adopt(source, tmp_path / "course")
    assert "40417" not in handed_out(tmp_path / "course")
    assert "40417" in (tmp_path / "course/solutions/checks/test_t.py").read_text()


def test_a_visible_test_that_repeats_the_solution_is_kept_from_students(grader, tmp_path):
    line = "expected = (first + second) / 2 + first * second"
    solution = SOLUTION.format(f"{line}\n    return expected")
    cells = [
        answer("f", f"def f(first, second):\n{solution}"),
        graded("t", 1, f"first, second = 3, 5\n{line}\nassert f(3, 5) == expected"),
    ]
    said = adopted(grader, save(tmp_path / "hw.ipynb", cells), tmp_path / "course")
    assert "t has no public check: it would show the solution at" in said
    assert line not in handed_out(tmp_path / "course")
    assert line in (tmp_path / "course/solutions/checks/test_t.py").read_text()
    built = grader("build", "--course", tmp_path / "course", "--out", tmp_path / "zip")
    assert built.returncode == 0, built.stderr
