"""A notebook is read as the files that the same work would be, however it was edited."""

import ast
import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from notebooks import cell_with, code, dump, filled, markdown, merged, only_code, split
from small import write

from grader.authoring.notebook import make_notebook
from grader.model.catalogue import correct_solutions
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.source.parsing import isolate_errors
from grader.source.script import HEADER, OR, cell_line, python_of
from grader.submissions import read_submission
from grader.submissions.choices import doubts
from grader.submissions.notebook import notebook_files

COURSE = load_course(Path(__file__).parents[1])
REFERENCE = COURSE.reference()
FILES = [problem.file for problem in COURSE.coding.values()]
LOGREG = REFERENCE["p01b_logreg.py"].decode()


def read(cells):
    """The files, without the lines that say which cell each part is from."""
    files = notebook_files(dump(cells), COURSE)[0]
    return {n: HEADER.sub("", text.decode()).encode() for n, text in files.items() if OR not in n}


def definitions(source):
    tree = ast.parse(source)
    return {n.name: ast.dump(n) for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}


def assert_is_the_reference(files):
    assert sorted(files) == sorted(FILES)
    for name in FILES:
        assert definitions(files[name]) == definitions(REFERENCE[name]), name
    assert b"from p01b_logreg import LogisticRegression" in files["p02cde_posonly.py"]


@pytest.fixture
def cells():
    return filled(COURSE, REFERENCE)


def test_the_blank_notebook_is_the_stubs():
    files, notes = notebook_files(make_notebook(COURSE), COURSE)
    assert files == {name: COURSE.stubs()[name] for name in FILES}
    assert notes == ()


def test_each_file_is_its_cell_line_for_line(cells):
    assert read(cells) == {name: f"# {name}\n".encode() + REFERENCE[name] for name in FILES}


EDITS = {
    "split": split,
    "merged": merged,
    "free-form": lambda cells: only_code(split(cells)),
    "free-form in one cell": lambda cells: merged(split(cells)),
    "reversed": lambda cells: cells[::-1],
    "shuffled": lambda cells: random.Random(0).sample(cells, len(cells)),
    "copied": lambda cells: [cell for cell in cells for _ in range(2)],
    "blank copies last": lambda cells: cells + filled(COURSE, {}),
    "timed": lambda cells: [code(f"\n%%time\n{cell['source']}") for cell in only_code(cells)],
    "captured": lambda cells: [code(f"%%capture out\n{c['source']}") for c in only_code(cells)],
    "indented": lambda cells: [
        code("  " + cell["source"].replace("\n", "\n  ")) for cell in only_code(cells)
    ],
    "crlf": lambda cells: [code(c["source"].replace("\n", "\r\n")) for c in only_code(cells)],
}


@pytest.mark.parametrize("edit", EDITS)
def test_edits_change_no_definition(cells, edit):
    assert_is_the_reference(read(EDITS[edit](cells)))


@pytest.mark.parametrize("style", correct_solutions(COURSE))
def test_other_solutions_keep_their_own_helpers(style):
    solution = correct_solutions(COURSE)[style]
    for edit in list, split, merged:
        files = read(edit(filled(COURSE, solution)))
        for name in FILES:
            assert definitions(files[name]) == definitions(solution[name]), (name, edit)


@pytest.mark.parametrize(
    "noise",
    [
        "1 / 0",
        "while True:\n    pass",
        "name = input()",
        "def broken(:\n    pass",
        "x_train, y_train = util.load_dataset('/content/a.csv')\nmain(x_train, y_train)",
        "from google.colab import drive\ndrive.mount('/content/drive')",
        "from sklearn.linear_model import LogisticRegression\nLogisticRegression().fit(x, y)",
        "%matplotlib inline\n!pip install numpy\nfiles = !ls\nnp.dot?\npwd",
        "pip install numpy",
        "await asyncio.sleep(1)",
        "%%bash\ndef main(train_path, eval_path, pred_path): pass",
        "%%timeit\nclass GDA: pass",
        "def main():\n    LogisticRegression().fit(1, 2)",
        "class GDA(LinearModel)\n    pass",
        "del main",
        "(" * 300 + "\0",
    ],
)
def test_a_stray_cell_changes_nothing(cells, noise):
    noisy = [each for cell in cells for each in (cell, code(noise))]
    assert read(noisy) == read(cells)


def test_an_experiment_in_a_problems_cell_is_left_out_and_lines_are_kept(cells):
    cell = cell_with(cells, "code-p01b")
    cell["source"] = "rows = input()\nwhile True:\n    pass\n" + LOGREG + "main(1, 2, 3)"
    assert read(cells)["p01b_logreg.py"].decode() == "\n\n\n" + LOGREG


@pytest.mark.parametrize("edit", [list, merged])
def test_a_syntax_error_belongs_to_one_problem_at_its_line(cells, edit):
    cell = cell_with(cells, "code-p01b")
    cell["source"] = cell["source"].replace("def predict(self, x):", "def predict(self, x) # Oops")
    cells = edit(cells)
    cells = [code("import os\n\nSCALE = 2"), *cells]
    [(number, text)] = [(n, c["source"]) for n, c in enumerate(cells, 1) if "Oops" in c["source"]]
    files, notes = notebook_files(dump(cells), COURSE)
    own = files.pop("p01b_logreg.py")
    line = text[: text.index("Oops")].count("\n") + 1
    place = cell_line(own, own[: own.index(b"SyntaxError")].count(b"\n") + 1)
    assert place == f"cell {number} of the notebook, line {line}"
    assert notes == (
        f"Cell {number} of the notebook has a syntax error, so part of it could not run.",
    )
    assert all(definitions(files[name]) == definitions(REFERENCE[name]) for name in files)
    assert len(files) == len(FILES) - 1


@pytest.mark.parametrize(
    "source",
    [
        "from sklearn.linear_model import LogisticRegression",
        "from src.p01b_logreg import LogisticRegression, main",
        "import p05a_weighted\nweight_matrix = p05a_weighted.weight_matrix(w)",
        "for weight_matrix in [1, 2]:\n    print(weight_matrix)",
    ],
)
def test_a_notebook_that_only_tries_things_out_holds_no_answer(source):
    assert read([code(source)]) == {}


def test_a_method_added_in_a_later_cell_is_kept():
    patch = "def fit(self, x, y):\n    self.theta = 1\nGDA.fit = fit"
    assert read([*filled(COURSE, {}), code(patch)])["p01e_gda.py"].decode().endswith(patch + "\n")


def test_a_bare_main_is_placed_by_what_it_uses_and_takes():
    mains = {
        "p01e_gda.py": "def main(train_path, eval_path, pred_path):\n    GDA()",
        "p01b_logreg.py": "def main(train_path, eval_path, pred_path, k):\n    LogisticRegression",
        "p02cde_posonly.py": "def main(train_path, valid_path, test_path):\n    LogisticRegression",
        "p05c_tau.py": "def main(tau_values):\n    LocallyWeightedLinearRegression",
    }
    files = read([code(source) for source in mains.values()])
    assert {name: definitions(text) for name, text in files.items()} == {
        name: definitions(source) for name, source in mains.items()
    }
    assert files["p02cde_posonly.py"].startswith(b"from p01b_logreg import LogisticRegression\n")


def test_a_main_that_may_be_for_two_problems_is_placed_by_its_cell_or_its_heading():
    model, main = "class LogisticRegression: k = 1", "def main():\n    LogisticRegression()"
    heading = markdown(f"## {COURSE.problems['p02'].title}")
    for cells, file in (
        ([code(f"{model}\n{main}")], "p01b_logreg.py"),
        ([code(model), heading, code(main)], "p02cde_posonly.py"),
        ([code(model), code(f"# p02cde_posonly.py\n{main}")], "p02cde_posonly.py"),
    ):
        assert [name for name, text in read(cells).items() if b"def main" in text] == [file]


def test_a_second_main_in_one_file_is_offered_for_a_file_that_has_none():
    both = "class LogisticRegression: k = 1\ndef main():\n    LogisticRegression({})"
    files = notebook_files(dump([code(both.format(1)), code(both.format(2))]), COURSE)[0]
    offered = [text for name, text in files.items() if name.startswith(f"p02cde_posonly.py{OR}")]
    assert any(b"LogisticRegression(2)" in text for text in offered)


def test_a_main_that_nothing_places_is_for_staff_to_place(tmp_path):
    cells = [code("class LogisticRegression: k = 1"), code("def main():\n    LogisticRegression()")]
    (tmp_path / "mine.ipynb").write_bytes(dump(cells))
    found = read_submission("s", tmp_path / "mine.ipynb", COURSE)
    assert not any(b"def main" in text for text in found.code.values())
    offered = {part for one in doubts(found, ["p01b", "p02"], [], COURSE) for part in one.parts}
    assert offered == {"p01b_logreg.py", "p02cde_posonly.py"}
    assert any("may be for p01b_logreg.py or p02cde_posonly.py" in note for note in found.notes)


@pytest.mark.parametrize(
    ("sources", "note"),
    [
        (
            ["K = len(rows)", "a = 1", "rows = []"],
            "Cell 1 of the notebook uses `rows` before cell 3",
        ),
        (["def g(): return K", "g()", "K = 1"], "Cell 2 of the notebook uses `K` before cell 3"),
        (["def g(): return K", "K = 1", "g()"], None),
        (["print(min(1, 2))", "min = 1"], None),
        (["from math import *", "a = pi", "pi = 3"], None),
        (["def g():\n    global K\n    K = 1", "g()", "print(K)", "K = 2"], None),
        (["for K in 1, 2:\n    print(K)", "[n for n in 'ab']", "K = n = 0"], None),
    ],
)
def test_a_notebook_that_works_only_out_of_order_is_told_so(sources, note):
    notes = notebook_files(dump([code(source) for source in sources]), COURSE)[1]
    assert [text[: len(note)] for text in notes] == ([note] if note else [])


def test_a_helper_named_like_another_problems_answer_stays_a_helper(cells):
    helper = "\ndef weight_matrix(w):\n    return 0\ndef other():\n    return weight_matrix(1)\n"
    cell_with(cells, "code-p05b")["source"] += helper
    files = read(cells)
    assert definitions(files["p05a_weighted.py"]) == definitions(REFERENCE["p05a_weighted.py"])
    assert helper.encode() in files["p05b_lwr.py"]


def test_a_stub_with_a_block_at_its_top_level_is_its_whole_cell(tmp_path):
    (tmp_path / "course.toml").write_text('id="c"\ntitle="C"\n[problems.a]\ntitle="A"\nfile="a.py"')
    (tmp_path / "assignment/src").mkdir(parents=True)
    stub = "# *** START CODE HERE ***\n# *** END CODE HERE ***\n"
    (tmp_path / "assignment/src/a.py").write_text(stub)
    work = "# a.py\nANSWER = abs(-3)\n"
    files, _ = notebook_files(dump([code(work)]), load_course(tmp_path))
    assert files == {"a.py": f"# %% cell 1\n{work}".encode()}


def test_writefile_cells_are_their_files():
    head, tail = LOGREG[:500], LOGREG[500:]
    head, rest = head.rsplit("\n", 1)
    sources = [
        "%%writefile p01b_logreg.py\nold",
        f"\n%%writefile /content/src/p01b_logreg.py\n{head}\n",
        f"%%writefile -a 'p01b_logreg.py'\n{rest}{tail}",
        "%%file ../../helpers.py\nK = 3",
        "%%writefile notes.txt\nclass GDA: pass",
    ]
    assert read([code(source) for source in sources]) == {
        "p01b_logreg.py": LOGREG.encode(),
        "helpers.py": b"K = 3\n",
    }


def test_writefile_knows_the_paths_of_a_package(tmp_path):
    settings = 'id="c"\ntitle="C"\n[problems.a]\ntitle="A"\nfile="nets/layers.py"'
    write(tmp_path, {"course.toml": settings, "assignment/src/nets/layers.py": "def f(): pass"})
    for path in "layers.py", "nets/layers.py", "/content/src/nets/layers.py", "nets\\layers.py":
        cells = [code(f"%%writefile {path}\nf = 1"), code("%%writefile nets/deep/mine.py\ng = 2")]
        files, _ = notebook_files(dump(cells), load_course(tmp_path))
        assert files == {"nets/layers.py": b"f = 1\n", "nets/deep/mine.py": b"g = 2\n"}


def test_written_answers_are_found_however_their_cells_were_edited(cells):
    cell_with(cells, "answer-p01a")["source"] += "\nConvex."
    cell_with(cells, "answer-p01c")["source"] = "## Step 1\n$$\nx\n$$"
    cells.insert(cells.index(cell_with(cells, "answer-p01c")) + 1, markdown("Step 2."))
    cells.append(markdown("## Problem 2(b)\nAt the end."))
    question = next(c for c in cells if c["source"].startswith("## 4(c)"))
    question["source"] += "\n\n$$\ny\n$$"
    reworded = next(c for c in cells if c["source"].startswith("## 5(a)"))
    reworded["source"] = reworded["source"].replace("points", "marks")
    for form in cells, split(cells), [cell for cell in cells for _ in range(2)]:
        assert {name: text for name, text in read(form).items() if name.endswith(".md")} == {
            "written/p01a.md": b"Convex.\n",
            "written/p01c.md": b"## Step 1\n$$\nx\n$$\n\nStep 2.\n",
            "written/p02b.md": b"At the end.\n",
            "written/p04c.md": b"$$\ny\n$$\n",
        }


def test_a_heading_may_name_one_part_of_a_problem():
    texts = ["## 2(b)\nFirst.", "## 3(a)\nSecond.", "## Problem 3b\nThird.", "**4(b)**\nFourth."]
    assert read([markdown(text) for text in texts]) == {
        "written/p02b.md": b"First.\n",
        "written/p03a.md": b"Second.\n\nThird.\n",
        "written/p04a.md": b"Fourth.\n",
    }


def test_code_in_a_markdown_cell_is_reported(cells):
    cell = cell_with(cells, "code-p01e")
    cell["cell_type"] = "markdown"
    files, notes = notebook_files(dump(cells), COURSE)
    assert "p01e_gda.py" not in files
    [note] = notes
    assert note.startswith(f"Cell {cells.index(cell) + 1} ")
    assert "Markdown" in note and "GDA" in note


def test_other_notebook_formats(cells):
    lines = [cell["source"].splitlines(keepends=True) for cell in only_code(cells)]
    old = [{"cell_type": "code", "input": each, "outputs": []} for each in lines]
    colab = [{"cell_type": "code", "source": each, "metadata": {"id": "x"}} for each in lines]
    for notebook in (
        {"nbformat": 3, "metadata": {"name": ""}, "worksheets": [{"cells": old}]},
        {"nbformat": 4, "metadata": {"colab": {}, "kernelspec": {"name": "mine"}}, "cells": colab},
    ):
        for encoding in "utf-8-sig", "utf-16":
            raw = json.dumps(notebook).encode(encoding)
            assert_is_the_reference(notebook_files(raw, COURSE)[0])


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "is empty"),
        (b"import numpy", "not in Jupyter's format"),
        (b'{\n<<<<<<< HEAD\n"cells": []}', "merge conflict"),
        (b'{"cells": [,\n]\n}', "damaged at line 1"),
        (b'{"cells": [3]}', "no list of notebook cells"),
        (b'{"a":' * 100_000, "no list of notebook cells"),
        (dump([code("x = 1\n" * 200_000)]), "characters of code"),
        (dump([code("x = 1\n" * 5000)]), "top-level statements"),
        (dump([code("\n" * 40_000)]), "lines of code"),
        (dump([code("!ls\n" * 5000)]), "too many magics"),
    ],
    ids=range(10),
)
def test_an_unreadable_notebook_names_the_cause(raw, cause):
    with pytest.raises(GraderError, match=cause):
        notebook_files(raw, COURSE)


def test_a_truncated_notebook_needs_attention(tmp_path):
    whole = make_notebook(COURSE)
    for length in range(1, len(whole) - 2, 997):
        with pytest.raises(GraderError, match="truncated"):
            notebook_files(whole[:length], COURSE)
    (tmp_path / "renamed.ipynb").write_bytes(whole[:9000])
    assert "truncated" in read_submission("s", tmp_path / "renamed.ipynb", COURSE).unreadable


PIECES = st.sampled_from(
    [
        *("def main(tau):", "class GDA(GDA):", "def weight_matrix(w): K", "K = K", "K.a = GDA"),
        *("\n", "\n", "\n    ", "pass", "; ", "'''", "\\", "(", "@K", "%%time", "%time ", "!", "?"),
        *("# p01e_gda.py", "from K import *", "global K", "\x0c", "\ud800", "%%writefile "),
        *("\n  def g(", "else:", "_", "é + Out[1]"),
    ]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(PIECES, max_size=10).map("".join), max_size=5))
@pytest.mark.filterwarnings("ignore:invalid escape")
def test_any_cell_becomes_python_with_as_many_lines(sources):
    for source in sources:
        source = source.encode(errors="replace").decode().removesuffix("\n") + "\n"
        ast.parse(f"{python_of(source)}# %% cell 2\nnext_cell = 1\n")
        ast.parse(isolate_errors(source))
        assert python_of(source).count("\n") == source.count("\n")
        assert isolate_errors(source).count("\n") == source.count("\n")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.lists(PIECES, max_size=10).map("".join), max_size=5))
def test_any_cell_leaves_an_unrelated_answer_alone(sources):
    answer = "def alpha_from_table(joint):\n    return 1\n"
    files = read([code(answer), *map(code, sources)])
    assert definitions(files["p02a_alpha.py"]) == definitions(answer)
