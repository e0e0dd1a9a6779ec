"""A course whose reference is a notebook, from `build` to the grades."""

import json
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient
from notebooks import code, dump, markdown
from small import HEADER, write

from grader.authoring.build import build
from grader.authoring.demo import demo_class
from grader.grading.pool import Pool
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.submissions import read_submission

SETTINGS = """
id = "trees"
title = "Trees"
limits = { cpu_seconds = 2 }
[problems.centre]
title = "Centre"
file = "hw.ipynb"
names = ["centre"]
[problems.spread]
title = "Spread"
file = "hw.ipynb"
names = ["spread"]
builds_on = { centre = ["centre"] }
[problems.tallest]
title = "The tallest tree"
file = "hw.ipynb"
names = ["tallest"]
[problems.why]
title = "Part C"
written = 1
"""
CENTRE, SPREAD = "return x - np.mean(x)", "return np.sqrt(np.mean(squared(centre(x))))"
TALLEST = "tallest = heights.max() * METRES"


def block(text, indent=""):
    return f"{indent}### BEGIN SOLUTION\n{indent}{text}\n{indent}### END SOLUTION"


def solved(centre=CENTRE, spread=SPREAD, tallest=TALLEST):
    shown = [{"output_type": "stream", "name": "stdout", "text": "A secret output"}]
    return [
        markdown("# Trees\nWe measure trees, since it follows that $h = 2$."),
        code("%matplotlib inline\nimport numpy as np\nfrom tools import squared\nMETRES = 0.3"),
        code(f"def centre(x):\n{block(centre, '    ')}"),
        code("assert centre(np.ones(2))[0] == 0") | {"outputs": shown, "execution_count": 3},
        code(f"%%time\ndef spread(x):\n{block(spread, '    ')}\n%time spread(np.ones(2))"),
        code("heights = np.loadtxt('data/heights.csv')"),
        code(block(tallest)),
        markdown("## Part C (1 point)\nWhy is that?"),
    ]


def check_of(name, value):
    right = value.replace("student", "reference")
    public = f"def test_it(student, answers):\n    expect({value}, 'it').equals(answers.{name})\n"
    return {
        f"solutions/checks/test_{name}.py": f"{HEADER}@one\ndef test_it(student, reference):\n"
        f"    expect({value}, 'it').equals({right})\n",
        f"assignment/checks/test_{name}.py": HEADER + public,
    }, f"def {name}(reference, data):\n    return {right}\n"


def make(root, cells):
    files = {
        "course.toml": SETTINGS,
        "assignment/README.md": "# Trees\nWork in hw.ipynb.\n",
        "assignment/data/heights.csv": "10\n30\n20\n",
        "solutions/data/secret.csv": "7\n",
        "solutions/src/tools.py": "def squared(x):\n    return x * x\n",
        "solutions/src/hw.ipynb": dump(cells).decode(),
        "solutions/correct/other/hw.ipynb": dump(solved(spread="return np.std(x)")).decode(),
        "solutions/written/why.md": "Because.\n",
        "solutions/written/why.toml": '[[items]]\nid = "a"\ntext = "Says why"\npoints = 1\n',
        "solutions/mistakes/centre.toml": '[median]\ntitle = "Median"\nhint = "Use the mean."\n'
        'patch = [["x - np.mean(x)", "x - np.median(x)"]]\n',
        "solutions/answers.py": "import numpy as np\n",
    }
    for name in "centre", "spread", "tallest":
        call = "" if name == "tallest" else "(np.array([1.0, 2, 7]))"
        checks, answer = check_of(name, f"student.hw.{name}{call}")
        files |= checks | {"solutions/answers.py": files["solutions/answers.py"] + answer}
    write(root, files)
    return load_course(root)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = make(tmp_path_factory.mktemp("trees"), solved())
    build(course, course.root / "dist")
    return course


def test_students_get_the_notebook_without_its_solutions_or_outputs(course):
    with zipfile.ZipFile(course.root / "dist/trees.zip") as archive:
        names = archive.namelist()
        text = archive.read("assignment/hw.ipynb").decode()
        everything = b"".join(archive.read(n) for n in names if n.startswith("assignment/"))
    assert [name for name in names if name.endswith((".ipynb", "hw.py"))] == ["assignment/hw.ipynb"]
    for secret in CENTRE, SPREAD, TALLEST, "A secret output":
        assert secret.encode() not in everything
    nbformat.validate(json.loads(text))
    sources = [cell.source for cell in nbformat.reads(text, 4).cells]
    assert f"%%time\ndef spread(x):\n{block('pass', '    ')}\n%time spread(np.ones(2))" in sources


def test_a_class_of_notebooks_under_any_name(course, tmp_path):
    blank = json.loads((course.assignment / "hw.ipynb").read_bytes())["cells"]
    steal = "tallest = 9 + 0 * np.loadtxt(%r)"
    works = {
        "right": [*solved(), markdown("Old trees.")],
        "blank": blank,
        "median": solved(centre="return x - np.median(x)"),
        "raises": solved(spread="return 1 / 0"),
        "above": solved(tallest="tallest = 0.3 * max(np.loadtxt('../data/heights.csv'))"),
        "hidden": solved(tallest=steal % "data/secret.csv"),
        "by its path": solved(tallest=steal % str(course.solutions / "data/secret.csv")),
        "overwrites": [code("open('data/heights.csv', 'w').write('1')"), *solved(tallest="1")],
        "otter": [
            code("import otter\ngrader = otter.Notebook('hw.ipynb')"),
            *(each for cell in solved() for each in (cell, code("grader.check('q1')"))),
            code("grader.export(run_tests=True)"),
        ],
    }
    submissions = []
    for name, cells in works.items():
        (tmp_path / f"{name} (1).ipynb").write_bytes(dump(cells))
        submissions.append(read_submission(name, tmp_path / f"{name} (1).ipynb", course))
    with Pool(course, jobs=1, isolation="sandbox") as pool:
        results = {s.student: r.problems for s, r in pool.grade([(s, None) for s in submissions])}
    assert {name: [p.score for p in found.values()] for name, found in results.items()} == {
        **{name: [1, 1, 1] for name in ("right", "above", "otter")},
        **{name: [1, 1, 0] for name in ("hidden", "by its path", "overwrites")},
        "blank": [0, 0, 0],
        "median": [0, 1, 1],
        "raises": [1, 0, 1],
    }
    assert (course.assignment / "data/heights.csv").read_text() == "10\n30\n20\n"
    assert not any(problem.attempted for problem in results["blank"].values())
    assert not any(problem.advice for problem in results["otter"].values())
    assert results["median"]["centre"].mistakes[0].id == "median"
    assert results["median"]["spread"].follow_through == ("centre",)
    [wrong] = results["median"]["centre"].where
    assert (wrong.cell, wrong.code) == ("cell 3 of the notebook, line 3", "return x - np.median(x)")
    [check] = results["raises"]["spread"].checks
    assert (check.cell, check.code) == ("cell 5 of the notebook, line 4", "return 1 / 0")
    answers = [{n: t for n, t in s.files.items() if n.startswith("written/")} for s in submissions]
    assert answers[:2] == [{"written/why.md": b"Old trees.\n"}, {}]


def test_a_student_checks_and_packs_it(course, grader, tmp_path):
    zipfile.ZipFile(course.root / "dist/trees.zip").extractall(tmp_path)
    (tmp_path / "assignment/hw.ipynb").write_bytes(dump(solved(spread="return 1 / 0")))
    shown = grader("check", cwd=tmp_path).stdout
    assert "2 of 3 problems pass" in shown
    assert "cell 5 of the notebook, line 4: return 1 / 0" in shown
    (tmp_path / "late.ipynb").write_bytes(dump(solved()[::-1]))
    told = " ".join(grader("check", "late.ipynb", cwd=tmp_path).stdout.split())
    assert "uses `heights` before cell 3 sets it, so it works only out of order" in told
    (tmp_path / "late.ipynb").write_bytes(dump([*solved(), code("tallest = 0")]))
    told = " ".join(grader("check", "late.ipynb", "tallest", cwd=tmp_path).stdout.split())
    assert "two answers for `tallest`. The one in cell 7 earns more" in told
    (tmp_path / "late.ipynb").unlink()
    assert "Code (from hw.ipynb): centre, spread, tallest" in grader("pack", cwd=tmp_path).stdout


@pytest.mark.slow
def test_it_runs_and_checks_itself_in_a_real_kernel(course, tmp_path):
    zipfile.ZipFile(course.root / "dist/trees.zip").extractall(tmp_path)
    given = json.loads((tmp_path / "assignment/hw.ipynb").read_bytes())["cells"]
    set_up, check = (code("".join(c["source"])) for c in given if c["id"].startswith("grader-"))
    cells = [cell for cell in solved() if cell["cell_type"] == "code"]
    cells[0] = code(cells[0]["source"].replace("%matplotlib inline", ""))
    notebook = nbformat.from_dict(json.loads(dump([set_up, *cells, check])))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "assignment"}}).execute()
    assert "3 of 3 problems pass" in "".join(each.text for each in notebook.cells[-1].outputs)


def test_each_of_several_notebooks_is_known_by_its_name_or_its_answers(tmp_path):
    files = {"course.toml": 'id = "c"\ntitle = "C"\n'}
    for name in "one", "two":
        files["course.toml"] += f'[problems.{name}]\ntitle = "{name}"\nfile = "{name}.ipynb"\n'
        files[f"assignment/{name}.ipynb"] = dump([code(f"def {name}(): pass")]).decode()
    files["mine/Untitled.ipynb"] = dump([code("def one(): return 1")]).decode()
    files["mine/two.ipynb"] = dump([code("def one(): return 0\ndef two(): return 2")]).decode()
    write(tmp_path, files)
    found = read_submission("me", tmp_path / "mine", load_course(tmp_path))
    assert {name: origin.path for name, origin in found.origins.items()} == {
        "one.py": "Untitled.ipynb",
        "two.py": "two.ipynb",
    }


def test_the_demo_class_is_made_from_it(course):
    reference, *_, blank = demo_class(course)
    with Pool(course, jobs=1, isolation="sandbox") as pool:
        results = {s.student: r for s, r in pool.grade([(reference, None), (blank, None)])}
    scores = [
        sum(p.score for p in results[s.student].problems.values()) for s in (reference, blank)
    ]
    assert scores == [3, 0]


@pytest.mark.slow
def test_it_passes_the_audit(course, grader):
    done = grader("audit", "--course", course.root, "--jobs", 1)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ([markdown(block("Because."))], "cell 9 holds `BEGIN SOLUTION`"),
        ([code("### BEGIN HIDDEN TESTS\nassert 1")], "cell 9 holds `BEGIN HIDDEN TESTS`"),
        ([code("a = 1\n### BEGIN SOLUTION\nb = 2")], r"\(cell 9 of the notebook, line 2\)"),
        ([code("### BEGIN SOLUTION\nb = 2"), code("### END SOLUTION")], "cell 10 is inside"),
    ],
)
def test_the_build_refuses_what_could_leak(tmp_path, cells, complaint):
    with pytest.raises(GraderError, match=complaint):
        build(make(tmp_path, solved() + cells), tmp_path / "dist")
