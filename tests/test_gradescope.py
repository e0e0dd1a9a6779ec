"""The autograder's own scripts, run in the folder layout that Gradescope documents."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from downloads import GRADESCOPE, HALF, OTHER_SCALE, RIGHT, SCALE, put, set_due

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
WITHOUT_LANDLOCK = (sys.executable, Path(__file__).with_name("without_landlock.py"))
DATES = {"due_date": "2026-03-02T23:59:00.000000-08:00", "late_due_date": None}


class Autograder:
    def __init__(self, grader, course, folder, points=12):
        made = grader("export", "gradescope", "--course", course.root, "--out", folder)
        assert f"Autograder Points to {points}." in made.stdout, made.stderr
        self.root = folder / "autograder"
        self.environment = os.environ | {"AUTOGRADER_ROOT": str(self.root)}
        with zipfile.ZipFile(folder / "export/gradescope-autograder.zip") as archive:
            archive.extractall(self.root / "source")
            mode = archive.getinfo("run_autograder").external_attr >> 16
        Path(shutil.copy(self.root / "source/run_autograder", self.root)).chmod(mode)

    def use_this_python(self):
        python = put(self.root, {"venv/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'})
        (python / "venv/bin/python").chmod(0o755)
        return self

    def run(self, files, prefix=(), created="2026-03-02T13:05:09.365935-08:00", users=({},)):
        shutil.rmtree(self.root / "submission", ignore_errors=True)
        put(self.root / "submission", files)
        about = {"id": 1, "created_at": created, "assignment": DATES, "users": users}
        put(self.root, {"submission_metadata.json": json.dumps(about)})
        self.done = subprocess.run(
            [*prefix, self.root / "run_autograder"],
            env=self.environment,
            capture_output=True,
            text=True,
        )
        return json.loads((self.root / "results/results.json").read_text())


@pytest.fixture
def autograder(in_process, toy, tmp_path):
    return Autograder(in_process, set_due(toy), tmp_path)


def test_round_trip(grader, toy, autograder, tmp_path):
    """The autograder and `grader grade` on Gradescope's export give the same scores."""
    export, out = put(tmp_path / "export.zip", GRADESCOPE), tmp_path / "out"
    assert grader("grade", export, "--course", toy.root, "--out", out, "--jobs=1").returncode == 0
    lines = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    assert {line["student"]: line["score"] for line in lines} == {
        "ada@example.edu": 12,
        "bo@example.edu": 5.4,
        "cy@example.edu": 12,
    }
    late = "2026-03-03T01:00:00.000000-08:00"
    results = autograder.use_this_python().run(HALF, created=late)
    assert results["score"] == 5.4
    assert [(t["status"], t["visibility"], t.get("score")) for t in results["tests"]] == [
        ("passed", "visible", None),
        ("failed", "visible", None),
        ("passed", "after_published", 6),
        ("failed", "after_published", 0),
    ]
    extended = [{"assignment": {"due_date": "2026-03-04T00:00:00.000000-08:00"}}]
    assert autograder.run(RIGHT, created=late, users=extended)["score"] == 12


def test_results_hold_nothing_that_code_said_under_a_hidden_check(autograder):
    hidden = autograder.root / "source/course/solutions/checks/test_scale.py"
    secret = "\n\n@pytest.mark.points(1)\ndef test_secret(student):\n    'Takes a list.'\n"
    secret += "    student.scale.standardise([[7919.0], [1.0]])\n"
    hidden.write_text(hidden.read_text() + secret)
    echo = "def standardise(table):\n    print(table)\n    raise ValueError(table)\n"
    results = autograder.use_this_python().run({"scale.py": echo})
    assert results["score"] == 0 and "scale.py:3" in results["tests"][2]["output"]
    assert "Takes a list." in results["tests"][2]["output"]
    assert "7919" not in json.dumps(results)
    assert results["output_format"] == results["test_output_format"] == "text"


def test_our_fault_is_never_a_zero(autograder):
    unfinished = [autograder.run(RIGHT)]  # Nothing is installed.
    autograder.use_this_python()
    hidden = autograder.root / "source/course/solutions/checks/test_scale.py"
    hidden.write_text(hidden.read_text().replace("answers.scores", "answers.misspelt"))
    unfinished.append(autograder.run(RIGHT))
    assert all("our fault" in results["output"] for results in unfinished)
    assert autograder.done.returncode
    assert not any({"score", "tests"} & results.keys() for results in unfinished)


def test_work_that_cannot_be_read_gets_the_reason_and_no_zero(autograder):
    results = autograder.use_this_python().run({"work.rar": "Rar!"})
    (test,) = results["tests"]
    assert "work.rar" in test["output"] and test["visibility"] == "visible"
    assert "score" not in results and "score" not in test and "work.rar" in autograder.done.stderr


def test_a_student_is_told_of_a_file_that_was_passed_over(autograder):
    results = autograder.use_this_python().run(RIGHT | {"scale_final.py": OTHER_SCALE})
    assert "A file was not used" in results["output"] and "scale_final.py" in results["output"]


def assert_confined(autograder, prefix):
    """The code is right only if it is shut out of the solutions and the results."""
    guarded = f"""
for path, mode in ("source/course/solutions/src/scale.py", "r"), ("results/results.json", "a"):
    try:
        open({str(autograder.root)!r} + "/" + path, mode).close()
    except OSError:
        continue
    del standardise
"""
    results = autograder.run(RIGHT | {"scale.py": SCALE + guarded}, prefix)
    assert results.get("score") == 12, autograder.done.stderr


@as_root
@pytest.mark.parametrize("prefix", [(), WITHOUT_LANDLOCK], ids=["as it is", "without Landlock"])
def test_student_code_is_confined(autograder, prefix):
    assert_confined(autograder.use_this_python(), prefix)


@as_root
@pytest.mark.slow
def test_setup_installs_all_that_a_run_needs(autograder):
    """Installs from the package index."""
    subprocess.run(
        ["bash", autograder.root / "source/setup.sh"], env=autograder.environment, check=True
    )
    for prefix in (), WITHOUT_LANDLOCK:
        assert_confined(autograder, prefix)
