"""What students are told about code that really ran."""

import html
import re
import shutil

import numpy as np
import pytest
import small

HEAD = "import numpy as np\n\n\ndef standardise(table):\n"
RIGHT = HEAD + "    return (table - table.mean(0)) / table.std(0)\n"
CLASS = {
    "syntax": {"scale.py": HEAD + "    return (table\n"},
    "generator": {"scale.py": HEAD + "    return np.sum(row for row in table)\n"},
    "scalar": {"scale.py": HEAD + "    return float(table[0])\n"},
    "top-level": {"scale.py": RIGHT + "\n\nimport util\n\nutil.load_table('nowhere.csv')\n"},
    "chatty": {"scale.py": HEAD + "    print('é' * 199_999)\n    raise ValueError\n"},
    "twice": {
        "scale.py": HEAD + "    return table.nothing\n",
        "correlate.py": "import scale\n\n\ndef correlations(table):\n"
        "    return scale.standardise(table).T.nothing\n",
    },
    "both": {
        "scale.py": HEAD + "    return table / table.std(0)\n",
        "correlate.py": "import scale\n\n\ndef correlations(table):\n"
        "    scores = scale.standardise(table)\n    return abs(scores.T @ scores) / len(table)\n",
    },
    "follows": {"scale.py": HEAD + "    return table.nothing\n", "correlate.py": None},
}


@pytest.fixture(scope="module")
def graded(grader, toy_original, tmp_path_factory):
    root = shutil.copytree(toy_original, tmp_path_factory.mktemp("feedback") / "course")
    for student, files in CLASS.items():
        (root / "class" / student).mkdir(parents=True)
        for name, source in files.items():
            source = source or (root / "solutions/src" / name).read_text("utf-8")
            (root / "class" / student / name).write_text(source, "utf-8")
    done = grader("grade", "class", "--jobs", 1, cwd=root)
    assert done.returncode == 0, done.stderr
    return root


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def card(root, student, problem="scale"):
    page = (root / f"reports/students/{student}.html").read_text("utf-8")
    return words(re.search(f'id="{problem}">(.*?)</section>', page, re.S)[1])


def test_a_syntax_error_is_told_once(graded):
    told = card(graded, "syntax")
    assert told.count("✗") > 1
    assert [told.count(one) for one in ("syntax error", "return (table", "never closed")] == [1] * 3


def test_a_failure_that_comes_from_an_earlier_problem_says_so(graded, grader):
    assert "on the same error as “1 Standard scores”" in card(graded, "twice", "correlate")
    assert "AttributeError" not in card(graded, "twice", "correlate")
    assert "also stops “2 Correlation”" in card(graded, "twice", "fix-first")
    assert "Follow-through credit" in card(graded, "follows", "correlate")
    assert "Correlation" not in card(graded, "follows", "fix-first")
    assert "The same error as in scale" in grader("check", "class/twice", cwd=graded).stdout


def test_a_public_failure_after_follow_through_says_whose_code_ran(graded):
    told = card(graded, "both", "correlate")
    assert "Follow-through credit" in told and "your own code for “1 Standard scores”" in told


def test_a_top_level_failure_is_placed_in_the_students_own_file(graded):
    assert "Line 10 of scale.py fails" in card(graded, "top-level")
    assert "util.py" not in card(graded, "top-level")


def test_a_type_error_is_called_one(graded):
    sums_generators = np.lib.NumpyVersion(np.__version__) < "2.4.0"  # With only a warning.
    for student in ["scalar"] if sums_generators else ["generator", "scalar"]:
        assert "Your code raised TypeError" in card(graded, student)
        assert "has removed" not in card(graded, student)


def test_what_was_cut_from_the_output_is_counted_whole(graded, grader):
    assert "[... 198,000 characters cut ...]" in card(graded, "chatty")
    assert "198,000 characters cut" in grader("check", "class/chatty", "scale", cwd=graded).stdout


def test_the_check_page_keeps_no_pass_when_the_work_cannot_be_read(graded, grader, tmp_path):
    def check(work):
        grader("check", work, "--html", "--course", graded, cwd=tmp_path)
        page = tmp_path / "check.html"
        return words(page.read_text("utf-8").partition("<main>")[2]) if page.exists() else ""

    assert "1 / 2 problems pass" in check(graded / "class/top-level")
    (tmp_path / "work.zip").write_bytes(b"PK\x03\x04 cut short")
    assert re.search(r"Nothing was checked\..*work\.zip", told := check("work.zip"))
    assert "pass" not in told.partition("Nothing was checked")[0]
    assert check("no-such-problem") == ""


def test_a_failed_check_that_is_worth_nothing_says_so(make, grader):
    free = "@pytest.mark.points(0)\ndef test_more(student):\n    assert student.work.MORE\n"
    root = make(small.RETURNS_ONE + "MORE = 1\n", small.EXPECTS_ONE + free).root
    work = {"told": small.RETURNS_ONE + "MORE = 0\n", "charged": "f = lambda: 2\nMORE = 1\n"}
    small.write(root, {f"class/{name}/work.py": code for name, code in work.items()})
    assert grader("grade", "class", "--jobs", 1, cwd=root).returncode == 0
    assert ["This costs no points" in card(root, name, "work") for name in work] == [True, False]


def test_a_line_that_was_handed_out_is_not_called_the_students(make, grader):
    helper = "def helper():\n    import networkx\n"
    root = make(small.RETURNS_ONE, small.EXPECTS_ONE).root
    small.write(root, {"assignment/src/tools.py": helper, "solutions/src/tools.py": helper})
    work = {
        "given": "from tools import helper as f\n",
        "own": "import networkx\nf = lambda: networkx\n",
    }
    small.write(root, {f"class/{name}/work.py": code for name, code in work.items()})
    assert grader("grade", "class", "--jobs", 1, cwd=root).returncode == 0
    told = card(root, "given", "work")
    assert "handed out in tools.py imports networkx" in told and "Your code imports" not in told
    assert "Your code imports networkx" in card(root, "own", "work")
