"""A course that cannot work fails `grader build` with the cause, before any student sees it."""

import os

import pytest
from small import EXPECTS_ONE, with_packages, write

from grader.authoring.markers import END, START


def reference(body="return 1", top=""):
    return f"{top}\ndef f(*given):\n    {START}\n    {body}\n    {END}\n"


@pytest.fixture
def refusal(grader, make, tmp_path, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    write(site, {"broken/__init__.py": "import ctypes\nctypes.CDLL('libgone.so')\n"})

    def build(source, checks=EXPECTS_ONE, packages=()):
        make(source, checks, with_packages(*packages), **{"assignment/README.md": "## Work\n"})
        done = grader("build", "--course", tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
        assert done.returncode == 2 and "Traceback" not in done.stderr, done.stdout + done.stderr
        assert not (tmp_path / "dist").exists()
        return done.stderr

    return build


def test_a_package_that_is_not_installed(refusal):
    assert "absent" in refusal(reference(), packages=["absent"])


def test_a_package_that_the_course_does_not_list(refusal):
    assert "pandas" in refusal(reference("return len(pandas.Series([0]))", "import pandas"))


@pytest.mark.parametrize("top", ["import broken", ""])
def test_a_package_that_does_not_import_in_the_sandbox(refusal, top):
    """Students may use it, whether or not the reference does."""
    said = refusal(reference(top=top), packages=["broken"])
    assert "broken" in said and "libgone.so" in said


def test_a_result_that_is_too_large_to_cross(refusal):
    source = reference("return np.ones(1 << 24)", "import numpy as np")
    said = refusal(source, "@one\ndef test_f(student):\n    assert student.work.f().all()\n")
    assert "test_work.py:4" in said and "MB" in said


def test_an_argument_that_cannot_cross(refusal):
    checks = "import threading\n@one\ndef test_f(student):\n    student.work.f(threading.Lock())\n"
    said = refusal(reference(), checks)
    assert "test_work.py:5" in said and "lock" in said


def test_a_problem_whose_file_of_checks_is_missing(grader, make, tmp_path):
    make(reference(), EXPECTS_ONE, with_packages(), **{"assignment/README.md": "## Work\n"})
    (tmp_path / "solutions/checks/test_work.py").unlink()
    assert "test_work.py is missing" in grader("build", "--course", tmp_path).stderr
