import zipfile

import pytest
from masters import (
    adopted,
    answer,
    cell,
    changed,
    code,
    graded,
    handed_out,
    handout_cells,
    results_of,
    save,
    scores,
    text,
    written_answers,
)
from small import edit, write

from grader.masters import read_masters
from grader.model.course import load_course
from grader.model.errors import GraderError

HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
SOLUTION = "    ### BEGIN SOLUTION\n    {}\n    ### END SOLUTION"
MIDDLE = "return float(np.sort(values)[[(len(values) - 1) // 2, len(values) // 2]].mean())"
SPREAD = "return max(abs(v - median(values)) for v in values)"
DELETED = """
kept = median
del median
try:
    spread(sample)
except NameError:
    pass
else:
    raise AssertionError("It must use median.")
finally:
    median = kept
"""
PATCHED = """
from unittest.mock import patch
with patch("__main__.median", return_value=0) as fake:
    assert spread([1, 9]) == 9
"""
PARTIAL = """
score = 0
for name, right in ("low", 1.5), ("high", 1.9):
    try:
        score += int(eval(name) == right)
    except NameError:
        pass
score
"""

STATS = [
    code("import numpy as np\nfrom nose.tools import assert_equal\nfrom kit.sums import *"),
    cell(
        "code",
        "sample = [5, 1, 3]\nheights = np.loadtxt('heights.csv')",
        nbgrader={"grade_id": "data", "locked": True},
    ),
    text('## The *median*\n\n![A ruler](ruler.svg "Measure it")'),
    answer("median", "def median(values):\n" + SOLUTION.format(MIDDLE)),
    graded(
        "middle",
        2,
        "assert_equal(median(sample), 3)\n"
        + HIDDEN.format("secret = [40417, 1]\nassert_equal(median(secret), 20209)"),
    ),
    graded("earlier", 1, HIDDEN.format("assert median(secret * 2) == 20209, 'Average the two.'")),
    graded("computed", 1, HIDDEN.format("assert median(secret) == 20209, f'Try {secret}.'")),
    text("## Spread"),
    answer("spread", "def spread(values):\n" + SOLUTION.format(SPREAD)),
    graded("deleted", 1, DELETED),
    graded("patched", 1, PATCHED),
    graded("source", 1, "import inspect\nassert 'for' in inspect.getsource(spread)"),
    answer("ends", "low = heights.min()\nhigh = heights.max()"),
    graded("partial", 2, PARTIAL),
    answer("tallest", "result = heights.max()"),
    graded("first", 1, "assert isinstance(result, np.floating)\nassert result == 1.9\nscale = 10"),
    answer("shortest", "result = heights.min() * scale"),
    graded("second", 1, HIDDEN.format("assert result == 15")),
    answer("copy", "def twin(a):\n" + SOLUTION.format("return a.copy()")),
    graded("view", 1, "z = np.arange(4)\ntwin(z)[0] = 9\nassert z[0] == 0"),
    answer("roll", "def roll(n):\n" + SOLUTION.format("return np.random.randint(1, 7, n).sum()")),
    graded("seeded", 1, "np.random.seed(3)\nassert roll(5) == 11"),
    answer("choice", "import fractions as fr\nchosen = total"),
    graded("identity", 1, "assert chosen is total and fr.Fraction(1, 2) == 0.5"),
    answer("saves", "np.savetxt('tall.csv', heights)"),
    graded("saved", 1, "assert np.loadtxt('tall.csv').min() == 1.5"),
    graded("free", 1, "assert sample"),
    graded("broken", 3, "assert spread([1, 2]) == 40"),
    text("Why is the median robust?"),
    graded("why", 2, "One far point moves it by a rank at most.", "markdown", solution=True),
]
TASK = "Compare the two.\n=== BEGIN MARK SCHEME ===\nMentions outliers\n=== END MARK SCHEME ==="
ESSAY = [graded("why", 4, TASK, "markdown", grade=False, task=True), text("That is all.")]
FULL = {
    each["metadata"]["nbgrader"]["grade_id"]: each["metadata"]["nbgrader"]["points"]
    for each in STATS[:-3]
    if each["metadata"].get("nbgrader", {}).get("grade")
}

STUDENT = changed(STATS, ("One far point moves it by a rank at most.", "Ranks ignore size."))
UPPER = MIDDLE, "return sorted(values)[len(values) // 2]"
TELLS = """exec("assert max(values) < 99, f'DID NOT RAISE x{values[0]}'", locals())"""
NO_MEDIAN = {"middle": 0, "earlier": 0, "computed": 0}
CLASS = {
    "right": (STUDENT, {}),
    "scipy": (
        changed(STUDENT, (MIDDLE, "import scipy.ndimage\n    return scipy.ndimage.median(values)")),
        {},
    ),
    "upper": (changed(STUDENT, UPPER), NO_MEDIAN),
    "tells": (changed(STUDENT, (MIDDLE, f"{TELLS}\n    {MIDDLE}")), NO_MEDIAN),
    "slips": (
        changed(
            STUDENT,
            ("median(values)) for", "np.median(values)) for"),
            ("\nhigh = heights.max()", ""),
            ("a.copy()", "a[:]"),
            ("result = heights.max()", "result = heights.min() * 10"),
        ),
        {"deleted": 0, "patched": 0, "partial": 1, "view": 0, "first": 0},
    ),
    "edits-what-is-locked": (
        changed(
            STUDENT,
            (UPPER[0], f"{UPPER[1]}\nassert_equal = print"),
            ("sample = [5, 1, 3]", "sample = []"),
            ("assert median(secret * 2) == 20209", "assert True"),
            ("scale = 10", "scale = 0"),
        ),
        NO_MEDIAN,
    ),
    "exits": (
        changed(
            STUDENT,
            ("return a.copy()", "import os; os._exit(1)"),
            ("np.savetxt", "import os; os._exit(1)\nnp.savetxt"),
        ),
        {"view": 0},
    ),
}


@pytest.fixture(scope="module")
def made(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("nbgrader")
    folder = root / "course" / "source" / "week 1"
    save(folder / "stats.ipynb", STATS)
    save(folder / "the essay.ipynb", ESSAY)
    (folder / "heights.csv").write_text("1.5\n1.9\n1.7\n")
    (folder / "tall.csv").write_text("0\n")  # As an earlier run left it.
    (folder / "old notes.py").write_text("print 'Python 2'\n")
    (folder / "ruler.svg").write_text("<svg/>")
    (folder / "kit").mkdir()
    (folder / "kit" / "sums.py").write_text("from IPython.display import HTML\ndef total(): ...\n")
    said = adopted(root / "course", root / "adopted", usual="scipy")
    for name, (cells, _) in CLASS.items():
        save(root / "class" / name / "stats.ipynb", cells)
        typed = [text("The mean follows outliers.")] * (name == "right")
        essay = [*changed(ESSAY[:1], (TASK, "Compare the two.")), *typed, ESSAY[1]]
        save(root / "class" / name / "the essay.ipynb", essay)
    write(root / "class" / "edits-what-is-locked", {"heights.csv": "7\n", "kit/sums.py": "x = 1"})
    save(root / "class" / "blank" / "stats.ipynb", handout_cells(root / "adopted", "stats.ipynb"))
    return root / "adopted", said, results_of(grader, root / "adopted", root / "class")


@pytest.mark.parametrize("student", CLASS)
def test_each_cell_runs_in_its_place_and_keeps_its_points(made, student):
    assert made[2][student]["status"] == "graded"
    assert scores(made[2][student]) == FULL | CLASS[student][1]


def test_the_blank_handout_earns_what_nbgrader_gives_it(made):
    assert {name: score for name, score in scores(made[2]["blank"]).items() if score} == {"free": 1}


def test_only_a_constant_message_reaches_the_student(made):
    page = (made[0].with_name("out") / "students" / "upper.html").read_text()
    assert "Average the two." in page
    assert "40417" not in page + (made[0].with_name("out") / "students" / "tells.html").read_text()


def test_titles_come_from_the_headings(made):
    problems = load_course(made[0]).problems
    titles = [problems[name].title for name in ("middle", "earlier", "deleted")]
    assert titles == ["The median (median)", "The median (median, 2)", "Spread (median)"]


def test_a_test_that_the_master_fails_is_named_and_goes_to_staff(made):
    course, said, _ = made
    written = {name: p.written for name, p in load_course(course).problems.items() if p.written}
    assert written == {"broken": 3, "stats-why": 2, "the_essay-why": 4}
    assert "stats.ipynb, cell 28: the master fails its own test. AssertionError" in said
    assert "Students may import: IPython, numpy, scipy." in said


def test_the_handout_is_nbgraders(made):
    sources = [each["source"] for each in handout_cells(made[0], "stats.ipynb")]
    assert "def median(values):\n    # YOUR CODE HERE\n    raise NotImplementedError()" in sources
    assert "assert_equal(median(sample), 3)" in sources
    assert (made[0] / "assignment" / "ruler.svg").exists()
    shipped = handed_out(made[0])
    for private in MIDDLE, SPREAD, "40417", "heights.min", "a rank", "outliers", "Average the":
        assert private not in shipped
    assert "Mentions outliers" in (made[0] / "solutions/written/the_essay-why.md").read_text()


def test_written_answers_are_found_in_their_cells(made):
    right, other = (written_answers(made[0], name) for name in ("right", "upper"))
    assert right["stats-why"] == "Ranks ignore size."
    assert right["the_essay-why"] == "The mean follows outliers."
    assert "the_essay-why" not in other


def test_a_student_checks_their_notebook_with_the_zip_alone(made, grader, tmp_path):
    assert grader("build", "--course", made[0], "--out", tmp_path).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.zip"))) as archive:
        archive.extractall(tmp_path / "home")
    save(tmp_path / "home/assignment/stats.ipynb", changed(STUDENT, ("a.copy()", "a[:]")))
    assert grader("check", "middle", "identity", cwd=tmp_path / "home").returncode == 0
    failed = grader("check", "view", cwd=tmp_path / "home")
    assert failed.returncode == 1
    assert "assert z[0] == 0" in failed.stdout


def one_test(source, points=1):
    return [answer("f", "def f():\n" + SOLUTION.format("return 1")), graded("t", points, source)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (one_test("### BEGIN HIDDEN TESTS\nassert f()"), "cell 2: No end hidden tests"),
        (one_test("assert f()", points="many"), "cell 2: 'many' is not a number of points"),
        (one_test("import not_here\nassert f()"), "cell 2: .* No module named 'not_here'"),
        (one_test("%%bash\nfalse"), "cell 2: .* %%bash cannot be run"),
        (
            [answer("f", "# YOUR CODE HERE\nraise NotImplementedError()"), graded("t", 1, "f()")],
            "is the students' copy",
        ),
        (one_test("assert f()") * 2, "two questions named t"),
    ],
)
def test_a_bad_master_is_refused_with_the_cause(tmp_path, cells, message):
    with pytest.raises(GraderError, match=message):
        adopted(save(tmp_path / "hw.ipynb", cells), tmp_path / "course")
    assert not (tmp_path / "course").exists()


def test_a_course_of_several_assignments_lists_them(tmp_path):
    for name in "ps1", "ps2":
        save(tmp_path / "all" / "source" / name / "hw.ipynb", one_test("assert f()"))
    with pytest.raises(GraderError, match=r"(?s)several assignments.*source/ps1.*source/ps2"):
        adopted(tmp_path / "all", tmp_path / "course")


def test_a_solved_copy_with_markers_of_its_own_is_no_master(tmp_path):
    solved = answer("f", "def f():\n    ### START CODE HERE\n    return 1\n    ### END CODE HERE")
    cells = [solved, graded("t", 1, "assert f()", checksum="0")]
    assert not read_masters(save(tmp_path / "hw.ipynb", cells))


def test_the_courses_settings_and_autotest_lines_take_effect(tmp_path):
    cells = one_test("got = f()\n### AUTOTEST got + 1\n# secret:\nassert got != 40417\n# no more")
    source = save(tmp_path / "all" / "source" / "ps1" / "hw.ipynb", cells)
    save(tmp_path / "all" / "header.ipynb", [text("Write your name here.")])
    (tmp_path / "all" / "nbgrader_config.py").write_text(
        "from some_hub import Exchange\nc = get_config()\nc.Exchange.kind = Exchange\n"
        "c.ClearHiddenTests.begin_test_delimeter = 'secret:'\n"
        "c.ClearHiddenTests.end_test_delimeter = 'no more'\n"
        "c.ExecutePreprocessor.timeout = 300\n"
        "c.IncludeHeaderFooter.header = 'header.ipynb'\n"
    )
    assert "1 point from 1 check" in adopted(source, tmp_path / "course")
    header, _, test = (each["source"] for each in handout_cells(tmp_path / "course", "hw.ipynb"))
    assert load_course(tmp_path / "course").limits.cpu_seconds == 300
    assert header == "Write your name here."
    assert test.startswith("got = f()")
    assert 'str(got + 1) == """2"""' in test
    assert "40417" not in handed_out(tmp_path / "course")


WORKED = "width = (stop - start) / count\n    points = start + width * np.arange(count)"
SUM = f"{WORKED}\n    points = points + width / 2\n    return width * sum(f(p) for p in points)"
AREA = [
    code("import numpy as np"),
    code(f"def left(f, start, stop, count):\n    {WORKED}\n    return width * f(points).sum()"),
    answer("mid", "def mid(f, start, stop, count):\n" + SOLUTION.format(SUM)),
    graded(
        "area",
        2,
        "assert np.isclose(mid(abs, 0, 2, 4), 2)\n"
        + HIDDEN.format("assert np.isclose(mid(np.square, 1, 3, 2), 8.5)"),
    ),
    answer("mean", "def mean(f):\n" + SOLUTION.format("return mid(f, 0, 2, 8) / 2")),
    graded("average", 1, "assert np.isclose(mean(abs), 1)"),
    graded("why", 2, "It is exact for lines.", "markdown", solution=True),
    graded("how", 2, "Halve the width.", "markdown", solution=True),
]


@pytest.fixture
def area(tmp_path):
    adopted(save(tmp_path / "source/area/hw.ipynb", AREA).parent, tmp_path / "course")
    return tmp_path / "source/area/hw.ipynb", tmp_path / "course"


def test_grading_follows_the_master_and_keeps_what_staff_have_set(area, grader):
    master, course = area
    edit(
        course / "course.toml",
        "[problems.average]\n",
        '[problems.average]\nbuilds_on = { area = ["mid"] }\n',
    )
    edit(course / "solutions/written/how.toml", "Answers the question", "Names a way")
    more = changed(AREA, ("mean(abs), 1)", "mean(abs), 1) and mean(float)"))
    more[-2]["metadata"]["nbgrader"]["points"] = 5
    save(master, [*more, text("# More"), graded("more", 4, "assert mean(lambda x: 3) == 3")])
    slip = changed(AREA, ("points + width / 2", "points - width / 2"))
    save(course.with_name("class") / "slip" / "hw.ipynb", slip)
    result = results_of(grader, course, course.with_name("class"), where=True)["slip"]
    assert scores(result) == {"area": 0, "average": 1, "more": 4}
    assert result["problems"]["area"]["where"]
    assert (
        "points = points - width / 2"
        in (course.with_name("out") / "students/slip.html").read_text()
    )
    assert "points = 5" in (course / "solutions/written/why.toml").read_text()
    assert "Names a way" in (course / "solutions/written/how.toml").read_text()
    assert "mean(float)" in (course / "assignment/hw.ipynb").read_text()


def test_a_build_refuses_a_broken_master_a_leak_and_an_edited_copy(area, in_process):
    master, course = area
    save(master, changed(AREA, ("8.5", "9.5")))
    assert (
        "hw.ipynb, cell 4: the master fails its own"
        in in_process("build", "--course", course).stderr
    )
    master.write_text('{"cells": [')
    assert "hw.ipynb: The notebook is truncated" in in_process("build", "--course", course).stderr
    save(master, AREA)

    save(master.with_name("scratch.ipynb"), [code(f"def draft():\n    {SUM}")])
    refusal = in_process("build", "--course", course).stderr
    assert "would go to students, and it holds the solution at" in refusal
    names = refusal.partition("that, add ")[2].partition(" to the list")[0]
    edit(course / "course.toml", "packages =", f"not_leaks = [{names}]\npackages =")
    assert in_process("build", "--course", course).returncode == 0

    edit(course / "solutions/src/hw.ipynb", "count", "pieces")
    assert "has been edited, but it is made from" in in_process("build", "--course", course).stderr
    assert "pieces" in (course / "solutions/src/hw.ipynb").read_text()
