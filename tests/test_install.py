"""Installed away from the checkout, the harness grades other courses and follows the manual."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest
from browsing import chromium
from manual import ROOT, Reader, parts


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_harness_knows_nothing_of_this_course():
    for path in (ROOT / "grader").rglob("*.*"):
        if "__pycache__" not in path.parts:
            text = path.read_text().lower()
            assert not [
                word for word in ("cs229", "p01b", "poisson", "logistic") if word in text
            ], path


@pytest.mark.slow
def test_a_second_course_builds_and_has_no_gaps(grader, tmp_path):
    course = shutil.copytree(ROOT / "tests/clusters", tmp_path / "clusters")
    for command in ("build", "audit"):
        done = grader(command, cwd=course)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr


@pytest.mark.slow
def test_the_wheel_holds_the_harness_alone(wheel):
    folders = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {folder for folder in folders if not folder.endswith(".dist-info")} == {"grader"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_follows_the_manual_and_grades_each_course(source, request, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    pip, grader = (tmp_path / "env/bin" / name for name in ("pip", "grader"))
    package = request.getfixturevalue("wheel") if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(pip, "install", "--quiet", "--no-compile", package)

    reader = Reader(tmp_path / "env/bin")
    with chromium() as browser:
        adopted = reader.adopt_grade_and_mark(tmp_path, browser.new_page())
    if source == "wheel":  # Once is enough, since a student installs everything again.
        reader.run(parts("students.md")[0], adopted)
        (tmp_path / "one").mkdir()
        shutil.copy(tmp_path / "my-work/submission.zip", tmp_path / "one/s5.zip")
        run(grader, "grade", tmp_path / "one", cwd=adopted)
        assert "s5,,graded,12,15,0,0,bound,6,6,0" in (adopted / "reports/grades.csv").read_text()

    clusters = shutil.copytree(ROOT / "tests/clusters", tmp_path / "clusters")
    run(grader, "build", cwd=clusters)
    run(grader, "init", tmp_path / "new")
    for course, automatic in ((ROOT, 78), (clusters, 20), (tmp_path / "new", 12)):
        folder, out = tmp_path / f"class-{course.name}", tmp_path / f"out-{course.name}"
        shutil.copytree(course / "solutions/src", folder / "right")
        shutil.copytree(course / "assignment/src", folder / "untouched")
        run(grader, "grade", folder, "--course", course, "--out", out, cwd=tmp_path)
        lines = map(json.loads, (out / "results.jsonl").read_text().splitlines())
        assert [line["score"] for line in lines] == [automatic, 0]
