"""`grader check`, `grader pack` and the notebook, used from the unzipped hand-out."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from notebooks import cell_with, code, dump, filled, merged, only_code, split
from small import write

from grader.authoring.build import build
from grader.authoring.init import create_course
from grader.authoring.notebook import SET_UP, make_notebook
from grader.model.catalogue import correct_solutions
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.student.work import split_arguments

CS229 = load_course(Path(__file__).parents[1])
CRASH = "def standardise(table):\n    print('so far \\x1b[2J')\n    return table.nothing\n"


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("staff") / "course")
    build(course, course.root / "out")
    return course


@pytest.fixture
def home(staff, tmp_path):
    shutil.unpack_archive(staff.root / "out" / f"{staff.id}.zip", tmp_path / "my work")
    return tmp_path / "my work"


@pytest.fixture
def solved(staff, home):
    for name, text in staff.reference().items():
        (home / "assignment/src" / name).write_bytes(text)
    return home


def run(folder, *arguments, module="grader", typed="", **environment):
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=folder,
        env=os.environ | environment,
        input=typed,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=900,
    )
    return done.returncode, done.stdout


def test_nothing_attempted_is_not_a_pass(home):
    status, output = run(home, "check")
    assert status == 1
    assert output.count("not attempted") == 2
    assert "no answer yet: bounds" in output


def test_another_notebook_that_was_handed_out_is_not_taken_for_lost_work(tmp_path):
    root = create_course(tmp_path / "course").root
    settings = f'ship = ["tour.ipynb"]\n{(root / "course.toml").read_text()}'
    tour = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("print(1 + 1)")])
    write(root, {"course.toml": settings, "assignment/tour.ipynb": nbformat.writes(tour)})
    build(course := load_course(root), tmp_path)
    shutil.unpack_archive(tmp_path / f"{course.id}.zip", tmp_path / "home")
    status, output = run(tmp_path / "home", "check")
    assert (status, output.count("not attempted")) == (1, 2), output


def test_right_work_passes_from_any_folder(solved):
    (solved / "assignment/written/bounds.md").write_text("By Cauchy and Schwarz.")
    for folder, arguments in (solved / "assignment/src", ()), ("/", ("--course", solved)):
        status, output = run(folder, "check", *arguments)
        assert (status, "2 of 2" in output, "no answer" in output) == (0, True, False), output


def test_a_failure_shows_the_line_and_the_prints(solved):
    (solved / "assignment/src/scale.py").write_text(CRASH)
    status, output = run(solved, "check", "scale", "--html")
    assert status == 1
    assert "scale.py:3: return table.nothing" in output
    assert "| so far" in output and "\x1b" not in output
    assert "Correlation" not in output
    assert "table.nothing" in (solved / "check.html").read_text(encoding="utf-8")
    assert "\x1b[31m" in run(solved, "check", "scale", FORCE_COLOR="1", NO_COLOR="")[1]


def test_the_debugger_stops_in_the_students_code(solved):
    (solved / "assignment/src/scale.py").write_text(CRASH)
    _, output = run(solved, "check", "scale", "--debug", typed="p 'rank', table.ndim\nq\n")
    assert "('rank', 2)" in output


@pytest.mark.parametrize(
    ("argument", "problems"),
    [
        ("p01b", ["p01b"]),
        ("P01B", ["p01b"]),
        ("1(b)", ["p01b"]),
        ("p1b", ["p01b"]),
        ("p03b", ["p03a"]),
        ("4(b)", ["p04a"]),
        ("2d", ["p02"]),
        ("3(a, b)", ["p03a"]),
        ("logreg", ["p01b"]),
        ("p01b_logreg", ["p01b"]),
        ("src/p01b_logreg.py", ["p01b"]),
        ("p02", ["p02"]),
        ("p02cde", ["p02"]),
        ("2", ["p02a", "p02b", "p02"]),
        ("p05", ["p05a", "p05b", "p05c"]),
    ],
)
def test_ways_to_name_a_problem(argument, problems):
    assert split_arguments([argument], CS229) == (None, problems)


def test_an_unknown_problem_is_refused():
    with pytest.raises(GraderError, match="The problems are p01a, p01b"):
        split_arguments(["p09"], CS229)


def test_check_needs_neither_fork_nor_linux(solved, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, psutil, signal, sys\n"
        "del os.fork, signal.setitimer, signal.alarm, signal.SIGALRM, signal.SIGXCPU\n"
        "sys.modules.update(resource=None, fcntl=None, pyseccomp=None)\n"
    )
    assert run(solved, "check", PYTHONPATH=str(tmp_path))[0] == 0
    settings = solved / "course.toml"
    settings.write_text(settings.read_text().replace("cpu_seconds = 5", "cpu_seconds = 0.3"))
    (solved / "assignment/src/correlate.py").write_text("def correlations(t):\n  while 1: pass")
    status, output = run(solved, "check", PYTHONPATH=str(tmp_path))
    assert status == 1 and "1 of 2" in output and "time" in output


def test_check_imports_nothing_heavy(solved):
    status, output = run(solved, "check", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert status == 0 and "pytest" in imported
    assert not imported & {"pandas", "jinja2", "matplotlib", "nbformat", "IPython", "flask"}


def test_plain_pytest_runs_the_same_checks(solved):
    assert run(solved, module="pytest")[0] == 0
    (solved / "assignment/src/scale.py").write_text(CRASH)
    status, output = run(solved, module="pytest")
    assert status == 1 and "no attribute 'nothing' (scale.py, line 3)" in output


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_watch_checks_again_after_a_save(staff, home):
    command = [sys.executable, "-m", "grader", "check", "scale", "--watch"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.readline().startswith("todo")
            (draft := home / "draft").write_bytes(staff.reference()["scale.py"])
            draft.replace(home / "assignment/src/scale.py")  # One change, and so one more run.
            assert any(line.startswith("pass") for line in watcher.stdout)
            assert watcher.stdout.readline().startswith("Watching")
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_pack_says_what_is_missing_and_grades_as_checked(staff, home, tmp_path):
    assert run(home, "pack")[0] == 2
    (home / "assignment/src/scale.py").write_bytes(staff.reference()["scale.py"])
    (home / "assignment/src/output").mkdir()
    (home / "assignment/src/output/plot.png").write_text("large")
    status, output = run(home / "assignment", "pack")
    assert status == 0
    assert "Code: scale\nMissing code: correlate\nMissing written answers: bounds\n" in output
    assert not any("output" in name for name in zipfile.ZipFile(home / "submission.zip").namelist())
    assert run(home, "check", "submission.zip", "scale")[0] == 0

    (home / "assignment/written/proofs.pdf").write_bytes(b"%PDF-1.4 mine")
    assert "Written answers: bounds" in run(home, "pack", "--out", tmp_path / "class/s.zip")[1]
    run(staff.root, "grade", tmp_path / "class", "--out", tmp_path / "out")
    result = json.loads((tmp_path / "out/results.jsonl").read_text())
    assert result["problems"]["scale"]["score"] == result["problems"]["scale"]["max"] > 0
    assert result["pending"] == ["bounds"]


@pytest.mark.parametrize("helper", ["mine.py", "mine/__init__.py"])
def test_pack_takes_what_lies_beside_the_notebook(staff, home, helper):
    work = staff.reference()
    work["scale.py"] = b"from mine import standardise as f\ndef standardise(table): return f(table)"
    (home / f"assignment/{staff.id}.ipynb").write_bytes(dump(filled(staff, work)))
    (home / "assignment" / helper).parent.mkdir(exist_ok=True)
    (home / "assignment" / helper).write_bytes(staff.reference()["scale.py"])
    (home / "answers.md").write_text("By Cauchy-Schwarz.")
    assert "Written answers: bounds" in run(home, "pack")[1]
    assert run(home, "check", "submission.zip")[0] == 0


def test_work_in_the_notebook_is_found_and_a_second_version_is_refused(staff, home):
    (home / f"assignment/{staff.id}.ipynb").write_bytes(dump(filled(staff, staff.reference())))
    assert run(home, "check")[0] == 0
    assert f"Code (from {staff.id}.ipynb): scale, correlate" in run(home, "pack")[1]
    packed = (home / "submission.zip").read_bytes()
    (home / "assignment/src/scale.py").write_text(CRASH)
    status, output = run(home, "pack")
    assert status == 2 and "two versions of scale.py" in output
    assert (home / "submission.zip").read_bytes() == packed


def execute(cells, home):
    """Runs every cell in a real kernel. Returns the first word that each check cell printed."""
    notebook = nbformat.from_dict(json.loads(dump(cells)))
    NotebookClient(notebook, resources={"metadata": {"path": home / "assignment"}}).execute()
    printed = [
        "".join(output.text for output in cell.outputs)
        for cell in notebook.cells
        if cell.source.startswith("checker.check")
    ]
    return [
        next((word for word in ("pass", "FAIL", "todo") if f"m{word}\x1b" in text), text)
        for text in printed
    ]


def test_the_notebook_is_valid_and_deterministic():
    raw = make_notebook(CS229)
    nbformat.validate(json.loads(raw))
    assert raw == make_notebook(CS229)


@pytest.mark.slow
def test_check_cells_judge_the_unsaved_notebook_and_leave_src_alone(staff, solved):
    before = {path: path.read_bytes() for path in solved.rglob("*.py")}
    typed = {name: text.split(b"if __name__")[0] for name, text in staff.reference().items()}
    blank, good = filled(staff, {}), filled(staff, typed)
    check = code('checker.check("scale")')
    cells = [*blank, *good, code("import numpy\nassert correlations(numpy.eye(3))[0, 0] > 0.99")]
    cells += [code(f"# scale.py\n{CRASH}"), check]
    assert execute(cells, solved) == ["todo", "todo", "pass", "pass", "FAIL"]
    assert before == {path: path.read_bytes() for path in solved.rglob("*.py")}


@pytest.mark.slow
def test_a_cell_imports_the_notebooks_own_function_from_a_package(tmp_path):
    settings = 'id="c"\ntitle="C"\n[problems.a]\ntitle="A"\nfile="nets/layers.py"'
    write(tmp_path, {"course.toml": settings, "assignment/src/nets/layers.py": "def f(): pass"})
    uses = "import nets.layers\nfrom nets.layers import f as g\nassert g() == nets.layers.f() == 1"
    assert execute([code(SET_UP), code("def f(): return 1"), code(uses)], tmp_path) == []


@pytest.mark.slow
def test_check_cells_prefer_whichever_is_newer_of_the_save_and_the_run(staff, home, monkeypatch):
    saved = home / "assignment/renamed.ipynb"
    good = filled(staff, staff.reference())
    saved.write_bytes(dump(good))
    monkeypatch.setenv("JPY_SESSION_NAME", str(saved))
    check, save = code('checker.check("scale")'), code(f"import os\nos.utime({str(saved)!r})")
    cells = [cell_with(good, "set-up"), check, code(f"# scale.py\n{CRASH}"), check, save, check]
    assert execute(cells, home) == ["pass", "FAIL", "pass"]


@pytest.mark.slow
@pytest.mark.parametrize("word", ["todo", "pass"])
def test_the_course_notebook_runs_top_to_bottom(tmp_path, word):
    shutil.copy(CS229.root / "course.toml", tmp_path)
    shutil.copytree(CS229.assignment, tmp_path / "assignment")
    cells = filled(CS229, CS229.reference() if word == "pass" else {})
    assert execute(cells, tmp_path) == [word] * len(CS229.coding)


@pytest.mark.slow
def test_the_same_code_scores_the_same_as_files_and_as_a_notebook(tmp_path):
    reference = CS229.reference()
    broken = b"class LogisticRegression:\n    def fit(self, x, y): 1 / 0\n"
    solutions = correct_solutions(CS229) | {"reference": reference}
    solutions["follow-through"] = reference | {"p01b_logreg.py": broken}
    forms = {"ours": list, "merged": merged, "free": lambda cells: only_code(split(cells))}
    for name, files in solutions.items():
        (tmp_path / "class" / name).mkdir(parents=True)
        for file, text in files.items():
            (tmp_path / "class" / name / file).write_bytes(text)
        helpers = [
            code(f"%%writefile {file}\n{text.decode()}")
            for file, text in files.items()
            if file not in {problem.file for problem in CS229.coding.values()}
        ]
        for form, edit in forms.items():
            notebook = dump(helpers + edit(filled(CS229, files)))
            (tmp_path / "class" / f"{name}_{form}.ipynb").write_bytes(notebook)
    run(CS229.root, "grade", tmp_path / "class", "--out", tmp_path / "out")
    results = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    scores = {r["student"]: {n: p["score"] for n, p in r["problems"].items()} for r in results}
    for name in solutions:
        assert all(scores[f"{name}_{form}"] == scores[name] for form in forms), name
    assert scores["follow-through"]["p01b"] == 0
    assert scores["follow-through"]["p02"] == scores["reference"]["p02"] > 0
