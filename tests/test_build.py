"""`grader init` and `grader build`."""

import ast
import gzip
import html
import io
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import numpy as np
import pytest
from downloads import PNG, put, tarred
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from grader.authoring.build import build, generate
from grader.authoring.leaks import refuse_leaks
from grader.authoring.markers import END, START
from grader.authoring.stubs import make_stubs
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.model.wheel import make_zip, visible_files


def snapshot(folder):
    return {name: path.read_bytes() for name, path in visible_files(folder).items()}


def built(grader, course):
    done = grader("build", "--course", course.root)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(course.root / "dist" / f"{course.id}.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def stub_of(course, source):
    (course.solutions / "src/scale.py").write_text(source.replace("<<", START).replace(">>", END))
    return make_stubs(course)["scale.py"].decode().replace(START, "<<").replace(END, ">>")


def test_a_new_course_has_its_own_id_and_is_already_built(grader, toy, tmp_path):
    assert grader("init", tmp_path / "My Course").returncode == 0
    course = load_course(tmp_path / "My Course")
    assert course.id.startswith("my-course-") and course.id != toy.id
    before = snapshot(course.assignment)
    assert {"src/scale.py", "checks/answers.json", f"{course.id}.ipynb"} <= before.keys()

    shipped = built(grader, course)
    assert snapshot(course.assignment) == before
    wheel = next(name for name in shipped if name.endswith(".whl"))
    extras = {"course.toml", "requirements.txt", wheel, "assignment/README.html"}
    assert shipped.keys() == {f"assignment/{name}" for name in before} | extras
    assert b"<math" in shipped["assignment/README.html"]
    series = ".".join(np.__version__.split(".")[:2])
    assert f"./{wheel}\n".encode() in shipped["requirements.txt"]
    assert f"numpy=={series}.*".encode() in shipped["requirements.txt"]
    inside = zipfile.ZipFile(io.BytesIO(shipped[wheel])).namelist()
    assert "grader/model/course.py" in inside
    assert not [name for name in inside if "solutions/" in name or name.endswith(".pyc")]


def test_init_refuses_a_folder_that_is_not_empty(grader, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = grader("init", tmp_path)
    assert done.returncode == 2 and "not an empty folder" in done.stderr
    assert snapshot(tmp_path) == {"notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("source", "line", "complaint"),
    [
        ("a = 1\n<<\nb = 2\n", 2, "never closed"),
        ("<<\na = 1\n<<\nb = 2\n>>\n>>\n", 3, "starts inside"),
        ("a = 1\n>>\n", 2, "none has started"),
        ("<<\na = 1\n# *** END CODE\n", 3, "exactly"),
        ("<<\na = 1\n>>\n# *** STRAT CODE HERE ***\nb = 2\n", 4, "exactly"),
        ("<<\na = 1\n>>\n# Your code start here\nb = 2\n# Your code end here\n", 4, "exactly"),
        ("<<\na = 1\n>>\n### Part b: BEGIN SOLUTION to it\nb = 2\n", 4, "exactly"),
        ("<<\na = 1\n>>\nb = 2  # SOLUTION\n", 4, "exactly"),
        ("<<\na = 1\n>>\nb = 2  # YOUR CODE HERE\n", 4, "exactly"),
        ("<<\na = 1\n>>\nb = 2\n# END OF YOUR CODE\n", 5, "none has started"),
        ("<<\na = 1\n>>\n# YOUR CODE HERE\nb = 2\n", 4, "never closed"),
        ("# YOUR CODE HERE\na = 1\n# YOUR CODE HERE\nb = 2\n>>\n", 1, "never closed"),
        ("# YOUR CODE HERE\na = 1\n<<\nb = 2\n>>\n", 3, "starts inside"),
        ("a = 1  <<\n>>\n", 1, "a line of its own"),
        ("a = 1\n", 1, "all of this file"),
        ("<<\nif a:\n>>\n    b = 2\n", 4, "whole statements"),
        ("<<\na = = 1\n>>\n", 2, "syntax"),
    ],
)
def test_a_bad_marker_is_refused_with_its_line(toy, source, line, complaint):
    with pytest.raises(GraderError, match=rf"scale\.py:{line}: .*{complaint}"):
        stub_of(toy, source)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("### START CODE HERE ### (≈ 2 lines of code)", "### END CODE HERE ###"),
        ("#start code here", "#end code here"),
        ("### BEGIN SOLUTION", "### END SOLUTION"),
        ("# BEGIN SOLUTION NO PROMPT", "# END SOLUTION"),
        ("# YOUR CODE STARTS HERE", "# YOUR CODE ENDS HERE"),
        ("# ***START OF YOUR CODE (KEEP THIS)***", "# END OF YOUR CODE\n###\n# END OF YOUR CODE #"),
        ('# Replace "pass" statement with your code', "#    END OF YOUR CODE    #"),
        ("### YOUR CODE HERE (~2 lines)", "### END YOUR CODE"),
        ("# Your code here\n# A hint.\n# BEGIN_YOUR_CODE", "# END_YOUR_CODE"),
        ('""" START CODE HERE """', '"END CODE HERE"'),
    ],
)
def test_the_markers_in_common_use_hide_their_blocks(toy, start, end):
    def indent(text):
        return "\n".join(indented(text.split("\n")))

    top = f"{start}\nsecret = 1\n{end}\n"
    inner = f"def f():\n    given()\n{indent(start)}\n    secret()\n{indent(end)}\n"
    kept = [line for line in (top + inner).split("\n") if "secret" not in line]
    assert stub_of(toy, top + inner).split("\n") == kept


def test_a_doubled_marker_is_one_and_a_prompt_may_stand_inside_a_block(toy):
    source = "<<\n# YOUR CODE STARTS HERE\na = 1\n# YOUR CODE HERE\nb = 2\n>>\n"
    assert stub_of(toy, source) == "<<\n>>\n"


def test_guidance_stays_and_only_an_emptied_body_gets_a_pass(toy):
    source = (
        "def f():\n    # Your code here: mind the END CODE HERE line.\n"
        "    <<\n    # Why.\n    return 1\n    >>\n"
        'def g():\n    """Doc."""\n    <<\n    if f():\n        return 2\n    >>\n'
    )
    assert stub_of(toy, source) == (
        "def f():\n    # Your code here: mind the END CODE HERE line.\n    <<\n    pass\n    >>\n"
        'def g():\n    """Doc."""\n    <<\n    >>\n'
    )


def indented(lines):
    return [f"    {line}" for line in lines]


def blocked(lines):
    inner = [line.replace("public", "secret") for line in lines if line.strip() not in ("<<", ">>")]
    return ["<<", *inner, ">>"]


def compounds(bodies):
    heads = st.sampled_from([["if a:"], ["class A:"], ["@d", "def f():"], ["for a in b:"]])
    return st.one_of(
        st.builds(lambda head, body: head + indented(body), heads, bodies),
        st.builds(lambda a, b: ["if a:", *indented(a), "else:", *indented(b)], bodies, bodies),
        st.builds(lambda a, b: ["try:", *indented(a), "except E:", *indented(b)], bodies, bodies),
        st.builds(lambda a, b: a + b, bodies, bodies),
        bodies.map(blocked),
    )


def test_any_blocks_of_whole_statements_give_a_stub_that_compiles(toy):
    @settings(derandomize=True, max_examples=100, deadline=None, database=None)
    @given(st.recursive(st.sampled_from([["public()"], ["<<", "secret()", ">>"]]), compounds))
    def run(lines):
        source = "\n".join([*lines, "<<", "secret()", ">>\n"])
        stub = stub_of(toy, source)
        ast.parse(stub.replace("<<", "#").replace(">>", "#"))
        assert "secret" not in stub and stub.count("public") == source.count("public")

    run()


def notebook_that_printed(text):
    output = nbformat.v4.new_output("stream", text=text)
    cell = nbformat.v4.new_code_cell("show()", outputs=[output])
    return nbformat.writes(nbformat.v4.new_notebook(cells=[cell])).encode()


FORMS = {
    "notes.txt": lambda text: f"See below.\n{text}\nThat is all.".encode(),
    "windows.txt": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "scratch.ipynb": notebook_that_printed,
    "old.tar.gz": lambda text: tarred({"a/b.txt": text}),
    "data/more.gz": lambda text: gzip.compress(text.encode()),
    "notes.docx": lambda text: make_zip(
        {"[Content_Types].xml": b"", "word/document.xml": f"<t>{html.escape(text)}</t>".encode()}
    ),
    "old.zip": lambda text: make_zip({"a/b.txt": text.encode()}),
}


@pytest.mark.parametrize("form", FORMS)
def test_no_private_file_ships_in_any_form(toy, form):
    private = snapshot(toy.solutions)
    del private["src/util.py"], private["checks/conftest.py"]
    assert len(private) > 10
    for content in private.values():
        with pytest.raises(GraderError, match=f"assignment/{form} would go to students"):
            refuse_leaks(toy, {f"assignment/{form}": FORMS[form](content.decode())})


@pytest.mark.parametrize(
    ("fragment", "what"),
    [
        ("Try `return scores.T@scores/len(table)`.", r"correlate\.py:\d+"),
        ("@pytest.mark.points(4)\ndef test_scores(student):", "hidden check test_scores"),
        ('["standardise(table)", "table - table.mean(axis=0)"]', "mistake covariance"),
        (
            r"Equality needs $v = \pm u$: one of the original columns is a linear function"
            "\nof the other.",
            "model answer",
        ),
    ],
)
def test_no_private_fragment_ships(toy, fragment, what):
    with pytest.raises(GraderError, match=what):
        refuse_leaks(toy, {"assignment/notes.md": fragment.encode()})


def test_a_file_that_is_not_known_to_be_meant_is_refused_by_name(toy):
    strays = {
        "solutions.tar.gz": tarred({"a.py": "x"}),
        "data/trees.csv.gz": gzip.compress(b"1,2"),
        "data/grades.csv": "ada,12",
        "checks/marks.xlsx": "PK",
        "checks/last_year.py": "def standardise(table): ...",
        "data/table/marks.csv": "ada,12",  # The hand-out has each of these two words.
        "data/scores": "ada,12",
        "model.docx": "PK",
        "written/bounds.pdf": "%PDF",
        "written/bounds.md": "# 3\n\nIt is Cauchy-Schwarz.",
    }
    put(toy.assignment, strays)
    with pytest.raises(GraderError) as caught:
        build(toy, toy.root / "dist")
    assert all(f"assignment/{name}" in str(caught.value) for name in strays)
    assert not (toy.root / "dist").exists()


def test_what_is_listed_linked_or_named_ships_and_what_a_run_left_is_named(grader, toy):
    meant = {"slides/1.pdf": "%PDF", "trees.png": PNG, "data/birds.csv": "1"}
    put(toy.assignment, meant | {"src/out.txt": "1"})
    edit(toy.root / "course.toml", "packages =", 'ship = ["slides/*"]\npackages =')
    edit(toy.assignment / "README.md", "\n\n", "\n\n![Trees](trees.png) See birds.csv.\n\n")
    assert "Left out: assignment/src/out.txt" in grader("build", cwd=toy.root).stdout
    with zipfile.ZipFile(toy.root / "dist" / f"{toy.id}.zip") as archive:
        assert {f"assignment/{name}" for name in meant} <= set(archive.namelist())


def test_the_steps_for_colab_replace_no_package_that_its_kernel_has_loaded(grader, toy, tmp_path):
    shipped = built(grader, toy)
    home = put(tmp_path / "content", shipped)
    steps = nbformat.reads(shipped[f"assignment/{toy.id}.ipynb"].decode(), 4).cells
    lines = next(cell.source for cell in steps if cell.id == "instructions").splitlines()
    for line in lines:
        if line.startswith("!") and "unzip" not in line:
            subprocess.run(line[1:], shell=True, cwd=home, check=True)
    (listing,) = [line.split()[-1] for line in lines if line.startswith("%pip")]
    wheel, *others = [n for n in (home / listing).read_text().splitlines() if n[0] != "#"]
    about = zipfile.Path(home / wheel, f"{wheel[2:].partition('-py3')[0]}.dist-info/METADATA")
    needs = others + [
        line.removeprefix("Requires-Dist: ")
        for line in about.read_text().splitlines()
        if line.startswith("Requires-Dist")
    ]
    loaded = {"numpy": "2.0.2", "pandas": "2.2.2", "matplotlib": "3.10.0", "ipython": "7.34.0"}
    asked = [need for need in map(Requirement, needs) if need.name in loaded]
    assert asked and all(loaded[need.name] in need.specifier for need in asked)


def test_a_model_answer_may_quote_the_hand_out_but_not_be_in_it(toy):
    question = "Prove that a correlation lies between minus one and one, and say when it is one."
    answer = toy.solutions / "written/bounds.md"
    answer.write_text(f"{question}\n\n{answer.read_text()}")
    refuse_leaks(toy, {"assignment/README.md": question.encode()})
    with pytest.raises(GraderError, match="model answer"):
        refuse_leaks(toy, {"assignment/README.md": answer.read_text().replace("#", "").encode()})


def test_a_failed_build_changes_nothing_and_data_can_be_shared_on_purpose(grader, toy):
    shutil.copy(toy.assignment / "data/trees.csv", toy.solutions / "data")
    edit(toy.solutions / "src/scale.py", "Shift and scale", "Move and stretch")
    before = snapshot(toy.root)
    done = grader("build", "--course", toy.root)
    assert done.returncode == 2 and "solutions/data/trees.csv" in done.stderr
    assert snapshot(toy.root) == before

    edit(toy.root / "course.toml", "packages =", 'shared_data = ["trees.*"]\npackages =')
    assert b"Move and stretch" in built(grader, toy)["assignment/src/scale.py"]


def test_a_reference_that_fails_a_public_check_fails_the_build(toy):
    edit(toy.solutions / "src/correlate.py", "len(table)", "2")
    with pytest.raises(GraderError, match="correlat") as caught:
        generate(toy)
    assert "grader-build-" not in str(caught.value)


@pytest.mark.parametrize("target", ["solutions/data/trees.csv", "solutions", "nowhere"])
def test_a_link_does_not_lead_students_to_the_solutions(toy, target):
    (toy.assignment / "extra").symlink_to(toy.root / target)
    with pytest.raises(GraderError, match="is a link"):
        generate(toy)


def test_stale_stubs_go_and_hand_written_files_stay(grader, toy):
    (toy.solutions / "src/extra.py").write_text("SIZE = 3\n")
    (toy.assignment / "written/bounds.md").unlink()
    (toy.assignment / "src/predictions.txt").write_text("0.5\n")
    shipped = built(grader, toy)
    assert {"assignment/src/extra.py", "assignment/written/bounds.md"} <= shipped.keys()
    assert "assignment/src/predictions.txt" not in shipped

    (toy.solutions / "src/extra.py").unlink()
    assert "assignment/src/extra.py" not in built(grader, toy)
    assert "extra.py" not in toy.stubs()

    (toy.assignment / "src/mine.py").write_text("SIZE = 4\n")
    with pytest.raises(GraderError, match=r"mine\.py does not come from solutions/src"):
        generate(toy)


def test_the_notebook_of_an_earlier_id_does_not_ship(toy):
    edit(toy.root / "course.toml", toy.id, "renamed")
    with pytest.raises(GraderError, match=rf"{toy.id}\.ipynb is a copy of the notebook"):
        generate(load_course(toy.root))


def test_a_student_with_another_numpy_is_told(grader, toy):
    pins = built(grader, toy)["requirements.txt"]
    (toy.root / "requirements.txt").write_bytes(pins)
    assert "grading uses" not in grader("check", cwd=toy.root).stdout
    (toy.root / "requirements.txt").write_text("numpy==9.1.*\n")
    assert "grading uses 9.1" in " ".join(grader("check", cwd=toy.root).stdout.split())


def test_a_course_with_written_parts_off_ships_no_templates(grader, toy):
    edit(toy.root / "course.toml", "packages =", "written = false\npackages =")
    assert not [name for name in built(grader, toy) if "/written/" in name]


@pytest.mark.slow
def test_a_student_needs_only_the_zip(grader, cs229, tmp_path):
    course = tmp_path / "course"
    for part in "assignment", "solutions":
        shutil.copytree(cs229.root / part, course / part)
    shutil.copy(cs229.root / "course.toml", course)
    assert grader("build", "--course", course, "--out", tmp_path).returncode == 0
    home = tmp_path / "student"
    shutil.unpack_archive(tmp_path / f"{cs229.id}.zip", home)
    shutil.rmtree(course)
    subprocess.run([sys.executable, "-m", "venv", home / ".venv"], check=True)

    def run(program, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [home / ".venv/bin" / program, *arguments]
        return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)

    installed = run("pip", "install", "--no-compile", "-r", "requirements.txt")
    assert installed.returncode == 0, installed.stderr
    untouched = run("grader", "check")
    assert untouched.returncode == 1 and "not attempted" in untouched.stdout.lower()

    shutil.copytree(cs229.solutions / "src", home / "assignment/src", dirs_exist_ok=True)
    for command in ("grader", "check"), ("pytest", "assignment/checks"), ("grader", "pack"):
        done = run(*command)
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_course_that_asks_for_copies_is_told_what_to_change(toy, grader):
    settings = toy.root / "course.toml"
    settings.write_text(f"copies_arguments = true\n{settings.read_text()}")
    done = grader("build", cwd=toy.root)
    assert done.returncode == 0 and "Pass `x.copy()`" in done.stdout
