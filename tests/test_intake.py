"""Whatever a student hands in is read as a clean submission is, or goes to staff with a reason."""

import ast
import base64
import gzip
import json
import os
import stat
import zipfile

import pytest
from downloads import (
    CORRELATE,
    HALF,
    JPEG,
    OTHER_SCALE,
    PNG,
    RIGHT,
    SCALE,
    put,
    tarred,
    under,
    zipped,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grader.authoring.init import create_course
from grader.authoring.notebook import make_notebook
from grader.model.records import answer_files
from grader.submissions import apply_choices, doubts, read_submission, tree

CLEAN = {name: text.encode() for name, text in RIGHT.items()}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return create_course(tmp_path_factory.mktemp("course"))


@pytest.fixture(params=["work", "work.zip"])
def read(request, course, tmp_path):
    return lambda files: read_submission("s", put(tmp_path / request.param, files), course)


@pytest.fixture
def handout(course):
    paths = [path for path in course.root.rglob("*.*") if "solutions" not in path.parts]
    files = {path.relative_to(course.root).as_posix(): path.read_bytes() for path in paths}
    return files | {f"assignment/{course.id}.ipynb": make_notebook(course)}


def used(submission):
    return {name: raw for name, raw in submission.code.items() if name not in submission.spare}


def reasons(submission, course, lost=("correlate",)):
    """What staff are told, if those problems lost points and no written part has marks."""
    found = doubts(submission, lost, ["bounds"], course)
    return " ".join([submission.unreadable, *(doubt.reason for doubt in found)]).strip()


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


def filled(course, **problems):
    book = json.loads(make_notebook(course))
    for cell in book["cells"]:
        cell["source"] = problems.get(cell["id"].removeprefix("code-"), cell["source"])
    return {f"assignment/{course.id}.ipynb": json.dumps(book)}


def nested(files, depth):
    return files if not depth else {"inner.zip": zipped(nested(files, depth - 1))}


WORD = zipped({"[Content_Types].xml": "", "word/document.xml": "So."})
RIVAL = {"scale.py": OTHER_SCALE}
AS_CLEAN = {
    "nested folders": under("hw1/final/src/", RIGHT),
    "nested zips": nested(under("src/", RIGHT), 3),
    "a folder for each problem": {"1/scale.py": SCALE, "2/correlate.py": CORRELATE},
    "macOS": RIGHT | under("__MACOSX/", RIVAL) | {"._scale.py": b"\0\5", ".DS_Store": b"\0"},
    "checkpoints": RIGHT | under(".ipynb_checkpoints/", RIVAL) | {"scale.py~": OTHER_SCALE},
    "an environment": RIGHT | {"env/pyvenv.cfg": ""} | under("env/Lib/numpy/", RIVAL),
    "work inside an environment": {"pyvenv.cfg": ""} | under("src/", RIGHT) | under("bin/", RIVAL),
    "data": RIGHT | {"data/trees.csv": "1,2\n" * 10**6, "data/all.zip": zipped({"a.csv": "1"})},
    "letter case": {"Scale.PY": SCALE, "CORRELATE.py": CORRELATE},
    "renamed by an LMS": {"scale-12.py": SCALE, "correlate (1).py": CORRELATE},
    "identical copies": RIGHT | under("old/", RIGHT) | {"scale copy.py": SCALE + "\n\n"},
    "a BOM and CRLF": {n: "\ufeff" + text.replace("\n", "\r\n") for n, text in RIGHT.items()},
    "UTF-16": {name: text.encode("utf-16") for name, text in RIGHT.items()},
    "a script that nothing imports": RIGHT | {"try.py": "1 +", "notes.txt": "x"},
    "a broken scratch notebook": RIGHT | {"Untitled.ipynb": '{"cells": ['},
    "a scratch notebook": RIGHT | {"try.ipynb": notebook("print(standardise(table))")},
    "backups": RIGHT | {"scale.py.bak": OTHER_SCALE, "#scale.py#": OTHER_SCALE},
    "outputs": RIGHT | {"output/p.png": PNG, "out.txt": "0.5\n", "w.npy": b"\0", "run.log": "ok"},
    "stray plots": RIGHT | {"bounds.png": PNG + b"Software\0Matplotlib", "loss_curve.jpg": JPEG},
    "a data set": RIGHT | {f"data/{n}.{end}": b"\0" for n in range(300) for end in ("wav", "npy")},
    "a README": RIGHT | {"README.md": "# Homework 1\nRun `python scale.py` to try it."},
    "a test and a driver": RIGHT | {"test_scale.py": "def test(): 1", "go.py": "import scale"},
    "an LMS's text box": RIGHT | {"onlinetext.html": "<p>Attached</p>"},
    "a tar": {"hw.tar": tarred(under("./hw/", RIGHT), "")},
    **{f"a tar.{end}": {f"hw.tar.{end}": tarred(RIGHT, end)} for end in ("gz", "bz2", "xz")},
    "a zip with bzip2": {"hw.zip": zipped(RIGHT, zipfile.ZIP_BZIP2)},
    "a zip with LZMA": {"hw.zip": zipped(RIGHT, zipfile.ZIP_LZMA)},
    "another module with a like name": RIGHT | {"fast_scale.py": "def quickly(table): return 1"},
    "archives by content": {"a.docx": zipped(HALF), "b": tarred({"correlate.py": CORRELATE})},
    "a zip among data": {"Data/code.zip": zipped(RIGHT)},
    "one compressed file": HALF | {"correlate.py.gz": gzip.compress(CORRELATE.encode())},
    "a saved plot": RIGHT | {"plot.pdf": b"%PDF-1.4\n%\xac\xdc \xab\xba\n"},
    "pictures as data": RIGHT | {f"data/{n}.jpg": JPEG for n in range(30)},
    "GitHub's badge": RIGHT | {"README.md": "[![Due](https://a.example/b.svg)](https://a.example)"},
}


@pytest.mark.parametrize("mess", AS_CLEAN)
def test_reads_as_the_clean_submission(read, course, mess):
    submission = read(AS_CLEAN[mess])
    assert (used(submission), submission.notebook) == (CLEAN, "")
    # A notebook that cannot be read may hold the written answer.
    assert bool(reasons(submission, course, course.coding)) == ("broken" in mess)


FOR_STAFF = {
    "two versions of scale.py": RIGHT | under("old/", RIVAL),
    "scale (1).py and": RIGHT | {"scale (1).py": OTHER_SCALE},
    "code.rar": {"code.rar": "Rar!", "answers.pdf": "%PDF"},
    "Nothing in it belongs": {"notes.csv": "1"},
    "homework.py": {"homework.py": "print(1)"},
    "corelate.py may be correlate.py": HALF | {"corelate.py": "x = 1"},
    "second.py may be correlate.py": HALF | {"second.py": CORRELATE},
    "correlate.py.txt may be": HALF | {"correlate.py.txt": CORRELATE},
    "truncated": {"hw.ipynb": '{"cells": [{"source": "x'},
    "inner.zip cannot be read": {"inner.zip": zipped(RIGHT)[:-30]},
    "leaves its archive": {"inner.zip": zipped(RIGHT | {"src/../../x.py": ""})},
    "/etc/x leaves": {"inner.zip": zipped(RIGHT | {"/etc/x": ""})},
    "..\\x leaves": {"inner.zip": zipped(RIGHT | {"..\\x": ""})},
    "Archives are nested": nested(RIGHT, 5),
    "Folders are nested": under("a/" * 40, RIGHT),
    "limit of 2 MB": {"scale.py": "#" * 3_000_000},
    "limit of 8 MB": {"scale.py": "".join(f"import p.m{n}\n" for n in range(9))}
    | {f"p/m{n}.py": "#" * 10**6 for n in range(9)},
    "correlate_final.py may be correlate.py": RIGHT | {"correlate_final.py": f"{CORRELATE}1 + x"},
    "correlate.docx may hold the code": HALF | {"correlate.docx": WORD},
    "correlate.py.pdf may hold the code": HALF | {"correlate.py.pdf": "%PDF"},
    "correlate.py~ may be correlate.py": HALF | {"correlate.py~": CORRELATE},
    "try.ipynb may be": RIGHT | {"try.ipynb": notebook("def correlations(table): return 1")},
    "mine.py may be": HALF | {"mine.py": "import numpy\ndef pearson(table): return 1"},
    "work.bin is an archive": HALF | {"work.bin": "Rar!", "bounds.pdf": "%PDF"},
    "cut.tgz cannot be read": HALF | {"cut.tgz": tarred(RIGHT)[:-40]},
    "cut.tar cannot be read": {"cut.tar": tarred({"a": "", "scale.py": SCALE}, "")[:600]},
    "More than 200 files were": RIGHT | {f"{n}.rar": str(n) for n in range(401)},
    "More than 200 files may": RIGHT | {f"{n}.pdf": str(n) for n in range(201)},
    "../x leaves": {"hw.tar": tarred(RIGHT | {"../x": ""})},
    "big.csv, which is over": RIGHT
    | {"scale.py": f"{SCALE}open('big.csv')", "big.csv": "1" * 2**21},
}


@pytest.mark.parametrize("reason", FOR_STAFF)
def test_goes_to_staff(read, course, reason):
    assert reason in reasons(read(FOR_STAFF[reason]), course)


@pytest.mark.parametrize(
    ("limit", "reason"),
    [("MAX_FILES", "more than 100 files"), ("MAX_UNPACKED", "limit"), ("MAX_ZIP_INDEX", "many")],
)
def test_the_largest_limits_hold(read, monkeypatch, limit, reason):
    monkeypatch.setattr(tree, limit, 100)
    assert reason in read({"a.zip": zipped(RIGHT | {str(n): "" for n in range(100)})}).unreadable


def test_a_comment_in_another_encoding_leaves_the_code_whole(read):
    for comment, encoding in ("café", "cp1252"), ("标准分数", "gbk"), ("среднее", "cp1251"):
        code = read({"scale.py": f"# {comment}\n{SCALE}".encode(encoding)}).files["scale.py"]
        assert code.decode().partition("\n")[2] == SCALE


@pytest.mark.parametrize(("word", "encoding"), [("表示", "shift_jis"), ("среднее", "cp1251")])
def test_a_coding_line_is_obeyed(read, word, encoding):
    source = f"#!/usr/bin/python\n# -*- coding: {encoding} -*-\r\nword = '{word}'\r\n"
    names = {}
    exec(read({"scale.py": source.encode(encoding)}).files["scale.py"], names)
    assert names["word"] == word


def test_small_files_in_folders_come_with_the_code(read):
    code = "open(join('conf', 'config.json')); open(f'tables/{name}.csv')"
    kept = {"scale.py": code, "conf/config.json": "{}", "tables/a.csv": "1"}
    assert used(read(under("hw/", kept | {"old/b.csv": "1"}))).keys() == kept.keys()


def test_the_source_folder_comes_whole_but_for_the_courses_data_and_old_outputs(read):
    code = "from tools import (\n    more)\nimport deep.er\nopen('weights.txt'); 'trees.csv'\n"
    kept = {"scale.py": code, "tools.py": "import last", "last.py": "", "weights.txt": "1"}
    kept |= {"deep/__init__.py": "", "deep/er.py": "", "util.py": "mine = 1"}
    others = {"unused.py": "", "trees.csv": "1", "other.txt": "", "output/weights.txt": "2"}
    work = read(under("hw/src/", kept | others) | {"hw/elsewhere.py": "import scale"})
    assert (used(work).keys(), work.spare) == (kept.keys(), ("other.txt", "unused.py"))
    listed = [file.origin.path.rpartition("/")[2] for file in work.passed_over]
    assert "elsewhere.py" in listed


def test_finds_a_renamed_helper_that_was_uploaded_beside_the_zip(read):
    files = {"hw.zip": zipped({"src/scale.py": "import tools"}), "tools-1.py": "x = 1"}
    assert read(files).files["tools.py"] == b"x = 1"


def test_written_answers(read, handout):
    assert not any(name.startswith("written") for name in read(handout).files)
    answers = {"assignment/written/bounds.md": "Because.", "Bounds-1.PDF": "1", "mine.pdf": "2"}
    answers |= {"copy/mine.pdf": "2", "second.pdf": "3"}
    written = {n: c for n, c in read(handout | answers).files.items() if n.startswith("written")}
    assert written == {
        "written/bounds.md": b"Because.",
        "written/bounds.pdf": b"1",
        "written/all.pdf": b"2",
        "written/all-2.pdf": b"3",
    }
    assert answer_files("bounds", written)[-2:] == ["written/all.pdf", "written/all-2.pdf"]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("Bounds.docx", WORD),
        ("slides.pptx", WORD),
        ("no-ending", WORD),
        ("IMG_1.heic", b"\0\0\0\x18ftypheic"),
        ("page.html", "<p>Hence it is at most 1.</p>"),
        ("notes.goodnotes", b"\0\1"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_answer_of_any_kind_reaches_the_marker(read, course, path, content):
    submission = read(RIGHT | {path: content})
    (name,) = answer_files("bounds", submission.files)
    assert submission.origins[name].path.endswith(path) and not reasons(submission, course)


@pytest.mark.parametrize(
    ("path", "content", "name"),
    [
        ("IMG_0412.jpg", JPEG, "all.jpeg"),
        ("proofs/page1.jpg", JPEG, "all.jpeg"),
        ("Figueroa/1.png", PNG, "all.png"),
        ("bounds.png", PNG, "bounds.png"),
        ("bounds-1.dat", JPEG, "bounds.jpeg"),
        ("scan", b"%PDF", "all.pdf"),
        ("main.pdf", b"%PDF-1.5 /PTEX.InfoDict /Producer (Matplotlib pdf backend)", "all.pdf"),
        ("figures/Screenshot 2027.png", PNG, "all.png"),
        ("results/mine.md", b"It follows from the inequality.", "all.md"),
        ("results/bounds.txt", b"It follows from the inequality.\n", "bounds.md"),
        ("work.Rmd", b"We have $|r| \\le 1$.", "all.md"),
        ("README.md", b"It follows from the inequality.", "all.md"),
        ("mine.txt", b"Yes", "all.md"),
        ("answers.json", b'{"3": "By Cauchy-Schwarz the product is small."}', "all.md"),
        ("answers.py", b'"""By Cauchy-Schwarz the product is small."""\n', "all.md"),
        ("LICENSE.txt", b"It follows from the inequality.", "all.md"),
        ("run.log", b"It follows from the inequality.", "all.md"),
        ("output/fig1.png", PNG + b"Software\0Matplotlib", "all.png"),
        ("data/loss_curve.jpg", JPEG, "all.jpeg"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_answer_under_any_name_reaches_the_marker(read, course, path, content, name):
    submission = read(RIGHT | {path: content})
    assert answer_files("bounds", submission.files) == [f"written/{name}"]
    assert submission.files[f"written/{name}"] == content
    assert not reasons(submission, course)


def test_a_part_of_a_problems_code_in_another_script_goes_to_staff(cs229, tmp_path):
    right = cs229.reference()["p01b_logreg.py"].decode()
    mended = right[right.index("class Logistic") :]
    files = {"p01b_logreg.py": right.replace("def predict", "def guess"), "mended.py": mended}
    (doubt,) = doubts(read_submission("s", put(tmp_path, files), cs229), ["p01b"], [], cs229)
    assert doubt.reason == "mended.py may be p01b_logreg.py."
    work = apply_choices(read_submission("s", tmp_path, cs229), {doubt.key: [*doubt.parts]}, cs229)
    last = {getattr(top, "name", ""): top for top in ast.parse(work.code["p01b_logreg.py"]).body}
    assert "savetxt" in ast.unparse(last["main"]), "which only the graded file had"
    assert "def predict" in ast.unparse(last["LogisticRegression"])


def test_what_explains_the_code_is_no_answer(read):
    text = "Each column has mean 0 here, so that r = S^T S / m is the matrix that we want."
    code = f'def correlations(t):\n    """{text}"""\n    # {text}\n    return t\n'
    headed = f'"""{text}"""\n\n# {text}\n{code}'
    assert not answer_files("bounds", read({"correlate.py": headed}).files)
    for end in f"# {text}\n", f'\n"""{text}"""\n':
        assert answer_files("bounds", read({"correlate.py": code + end}).files)


def test_an_answer_in_comments_reaches_the_marker(read):
    comment = "# Proof: both columns have length one, so their product is at most one.\n"
    for files in {"correlate.py": CORRELATE + comment}, {"hw.ipynb": notebook(comment)}:
        found = read(RIGHT | files).files
        assert b"length one" in found[answer_files("bounds", found)[0]]


@pytest.mark.parametrize("way", ["linked", "pasted", "Colab", "shown by code"])
def test_a_picture_in_an_answer_reaches_the_marker(read, way):
    drawn = PNG + b"Software\0Matplotlib"  # Which would be a stray plot, but for the link.
    data = {"image/png": base64.b64encode(drawn).decode()}
    cell = {
        "linked": {"source": "![](my%20pictures/a.png)"},
        "pasted": {"source": "![a](attachment:a.png)", "attachments": {"a.png": data}},
        "Colab": {"source": f'<img src="data:image/png;base64,{data["image/png"]}" width=9>'},
        "shown by code": {"cell_type": "code", "source": "Image('a')", "outputs": [{"data": data}]},
    }[way]
    cells = [{"cell_type": "markdown"} | each for each in ({"source": "## Bounds"}, cell)]
    files = {"hw.ipynb": json.dumps({"cells": cells})}
    files |= {"my pictures/a.png": drawn} if way == "linked" else {}
    found = read(RIGHT | files).files
    assert found["written/bounds.png"] == drawn
    assert len(found["written/bounds.md"]) < 50


def test_a_picture_that_was_not_handed_in_is_named(read):
    submission = read(RIGHT | {"bounds.md": "![](proof.png)"})
    assert b"`proof.png` is not with this text" in submission.files["written/bounds.md"]


@pytest.mark.parametrize("name", ["hw.json", "hw.ipynb.txt", "scale.py"])
def test_a_notebook_is_known_by_its_content(read, course, name):
    stubs = under("src/", course.stubs())
    code = read(stubs | {name: notebook(SCALE, CORRELATE), "proofs.pdf": "%PDF"}).code
    assert b"np.std" in code["scale.py"] and b"scores.T" in code["correlate.py"]


PROOF = "It follows from the inequality."


@pytest.mark.parametrize(
    ("path", "heading"),
    [
        ("Bounds_proof.md", ""),
        ("written/bounds.md.txt", ""),
        ("answers.md", ""),
        ("writeup.txt", ""),
        ("hw1.tex", ""),
        ("mine.md", "## Bounds\n"),
    ],
)
def test_an_answer_in_a_text_of_another_name_is_read(read, handout, path, heading):
    submission = read(handout | RIGHT | {path: heading + PROOF})
    (name,) = answer_files("bounds", submission.files)
    assert submission.files[name].decode().strip() == PROOF
    assert name.startswith("written/bounds") == ("bounds" in (path + heading).lower())


@pytest.mark.parametrize(
    "name", ["PS1_A_Smith.pdf", "hw1_q1-2.pdf", "Q1 and 2.pdf", "3c0e1a7b-5a2f.jpg", "1a.md"]
)
def test_a_name_hides_an_answer_from_no_part(cs229, tmp_path, name):
    files = read_submission("s", put(tmp_path, {name: "It does."}), cs229).files
    parts = [key for key, problem in cs229.problems.items() if problem.asks_for_answer]
    assert len(parts) > 5 and all(answer_files(part, files) for part in parts)


def test_headings_and_names_say_which_part_a_text_answers(cs229, tmp_path):
    def answers(folder, files):
        found = read_submission("s", put(tmp_path / folder, files), cs229).files
        return {
            name[8:-3]: text.decode().strip()
            for name, text in found.items()
            if name.startswith("written/")
        }

    text = "## Q1(a) Convexity\nOne.\n## Problem 2b\nTwo."
    files = {"answers.md": text, "3c.md": "Three.", "p05a.md": "Five.", "5a.md": "Draft."}
    assert answers("a", files) == {
        "p01a": "One.",
        "p02b": "Two.",
        "p03c": "Three.",
        "p05a": "Five.",
        "p05a.2": "Draft.",
    }
    assert set(answers("c", {"1a.md": "One.\n## 1(c)\nMore."})) == {"p01a", "p01c"}
    assert "all" in answers("d", {"q4.md": "Four."})
    handed_out = (cs229.assignment / "README.md").read_text()
    assert answers("e", {"ps1.md": handed_out, "p01a.md": "One."}) == {"p01a": "One."}


def test_what_only_a_program_would_write_is_no_answer(read):
    files = {
        "output/bounds.png": "",
        "pred.txt": "1.5e-3\n" * 99,
        "a.csv": "x,y\n1,2",
        "w.npy": b"\0",
    }
    files |= {"README.md": "[![Due](https://a.example/b.svg)](https://a.example)"}
    assert not answer_files("bounds", read(RIGHT | files).files)


def test_an_untouched_hand_out_is_read_and_holds_no_work(read, course, handout):
    submission = read(handout)
    assert (reasons(submission, course), submission.files) == ("", {})


def test_files_win_over_untouched_stubs_and_an_untouched_notebook(read, course, handout):
    older = course.stubs()["scale.py"].replace(b"Shift", b"Move")
    submission = read(handout | under("mine/", RIGHT) | {"first/scale.py": older})
    assert (submission.files, submission.notebook) == (CLEAN, "")


def test_the_work_wins_problem_by_problem(read, course, handout):
    work = filled(course, scale=OTHER_SCALE) | {"assignment/src/correlate.py": CORRELATE}
    submission = read(handout | work | {"scratch.ipynb": "broken"})
    assert b"np.var" in submission.files["scale.py"]
    assert submission.files["correlate.py"] == CLEAN["correlate.py"]
    assert submission.notebook == f"{course.id}.ipynb"


def test_the_same_problem_in_the_notebook_and_in_a_file(read, course, handout):
    files = handout | under("assignment/src/", RIGHT)
    assert read(files | filled(course, scale=SCALE)).files["scale.py"] == CLEAN["scale.py"]
    assert "two versions" in read(files | filled(course, scale=OTHER_SCALE)).unreadable


def test_a_notebook_beside_a_file_matters_if_it_differs(cs229, tmp_path):
    right = cs229.reference()["p01b_logreg.py"].decode()
    changed = right.replace("def predict(self, x):", "def predict(self, x):\n        x = x * 1")
    mended = changed[changed.index("class Logistic") :]
    for number, source in enumerate([changed, mended, right]):
        files = {"p01b_logreg.py": right, "report.ipynb": notebook(source)}
        work = read_submission("s", put(tmp_path / str(number), files), cs229)
        assert bool(doubts(work, ["p01b"], [], cs229)) == (source != right)
    blank = cs229.stubs()["p01b_logreg.py"].decode()
    only_main = right[: right.index("class Logistic")] + blank[blank.index("class Logistic") :]
    files = {"p01b_logreg.py": only_main, "report.ipynb": notebook(mended)}
    work = read_submission("s", put(tmp_path / "split", files), cs229)
    assert [doubt.path for doubt in doubts(work, ["p01b"], [], cs229)] == ["report.ipynb"]
    alone = put(tmp_path / "alone", {"p01a.md": "So.", "report.ipynb": notebook(mended)})
    assert b"def predict" in read_submission("s", alone, cs229).code["p01b_logreg.py"]


def test_a_main_that_may_be_another_problems_goes_to_staff_if_that_one_is_short(cs229, tmp_path):
    def read(name, main):
        cells = notebook("class LogisticRegression:\n    k = 1", main)
        return read_submission("s", put(tmp_path / name, {"hw.ipynb": cells}), cs229)

    main = "def main(a, b, c):\n    LogisticRegression().fit(a)"
    work = read("bare", main)
    assert "may be for p01b_logreg.py or p02cde_posonly.py" in work.notes[0]
    assert not doubts(work, ["p01e", "p03d"], [], cs229)
    (doubt,) = doubts(work, ["p02"], [], cs229)
    chosen = apply_choices(work, {doubt.key: list(doubt.parts)}, cs229)
    assert main.encode() in chosen.code["p02cde_posonly.py"]
    for file in "p01b_logreg.py", "p02cde_posonly.py":
        assert not doubts(read(file, f"# {file}\n{main}"), cs229.coding, [], cs229)


@pytest.mark.parametrize(
    "line",
    ["import_module(f'way_{n}')", "__import__('way_' + n)", "exec(open(n).read())", "run_path(n)"],
)
def test_code_that_computes_a_modules_name_gets_them_all(read, course, line):
    kept = {"scale.py": f"{SCALE}{line}\n", "way_1.py": "a = 1", "ways/b.py": "b = 1"}
    work = read(kept | {"other.py": OTHER_SCALE})
    assert work.code.keys() == {*kept, "other.py"}
    assert "other.py may be scale.py" in reasons(work, course, ["scale"])
    assert "way_1.py" in read(kept | {"scale.py": "import_module('math')"}).spare


def test_the_course_notebook_when_broken_blocks_only_if_it_may_hold_work(read, course):
    broken = {f"{course.id}.ipynb": "{"}
    assert course.id in reasons(read(HALF | broken), course)
    assert not doubts(read(RIGHT | broken), [], [], course)


def test_a_tool_is_no_solution_of_a_blank_problem(read, course):
    assert not reasons(read(HALF | {"make_zip.py": "import zipfile\ndef pack(): 1"}), course)


def test_a_single_file(course, tmp_path):
    put(tmp_path, {"scale.py": SCALE, "s01.ipynb": notebook(SCALE)})
    for name in "scale.py", "s01.ipynb":
        assert b"np.std" in read_submission("s", tmp_path / name, course).files["scale.py"]
    assert "No such file" in read_submission("s", tmp_path / "gone", course).unreadable


def test_links_and_pipes_are_never_read(course, tmp_path):
    work = put(tmp_path / "work", HALF)
    (work / "loop").symlink_to(work)
    (work / "solutions").symlink_to(course.solutions)
    os.mkfifo(work / "pipe.zip")
    assert read_submission("s", work, course).files.keys() == {"scale.py"}
    (work / "correlate.py").symlink_to(course.solutions / "src/correlate.py")
    assert "correlate.py is a link" in read_submission("s", work, course).unreadable
    (work / "correlate.py").unlink()
    os.mkfifo(work / "correlate.py")
    assert "special file" in read_submission("s", work, course).unreadable


@pytest.mark.parametrize(("mode", "readable"), [(stat.S_IFREG, True), (stat.S_IFLNK, False)])
def test_stored_modes_and_backslashes(course, tmp_path, mode, readable):
    entry = zipfile.ZipInfo("hw\\src\\scale.py")
    entry.external_attr = mode << 16
    submission = read_submission("s", put(tmp_path / "work.zip", {entry: SCALE}), course)
    assert ("scale.py" in submission.files) == readable != bool(submission.unreadable)


@settings(
    derandomize=True, max_examples=300, suppress_health_check=list(HealthCheck), deadline=None
)
@given(
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]),
    damage=st.dictionaries(st.integers(-300, 80), st.integers(0, 255), max_size=4),
)
def test_a_damaged_zip_never_raises_and_never_yields_altered_code(course, tmp_path, method, damage):
    entry = zipfile.ZipInfo("src/scale.py")
    entry.compress_type = method
    raw = bytearray(zipped({entry: SCALE}))
    for position, byte in damage.items():
        raw[position] = byte
    (tmp_path / "work.zip").write_bytes(raw)
    submission = read_submission("s", tmp_path / "work.zip", course)
    assert submission.unreadable or submission.files == {"scale.py": SCALE.encode()}
