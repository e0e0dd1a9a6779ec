"""What the first release stored opens and grades, unedited.

`released/courses.tar.xz` holds its two courses, each with the gradebook and the results that it
gave a small class. Never regenerate it.
"""

import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def scores(course):
    lines = map(json.loads, (course / "reports/results.jsonl").read_text().splitlines())
    return {
        line["student"]: (line["status"], {n: p["score"] for n, p in line["problems"].items()})
        for line in lines
    }


@pytest.mark.parametrize("name", ["clusters", "cs229"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Of tar's filters.
def test_a_course_and_its_gradebook_give_the_same_scores(grader, tmp_path, name):
    shutil.unpack_archive(Path(__file__).with_name("released") / "courses.tar.xz", tmp_path)
    before = scores(course := tmp_path / name)
    (course / "reports/results.jsonl").unlink()
    done = grader("grade", cwd=course)
    assert done.returncode == 0 and "unchanged" not in done.stdout, done.stderr
    assert scores(course) == before
    assert len({repr(found) for found in before.values()}) > 3
    for style in sorted((course / "solutions/correct").iterdir()):
        shutil.copytree(course / "solutions/src", tmp_path / "right" / style.name)
        shutil.copytree(style, tmp_path / "right" / style.name, dirs_exist_ok=True)
    assert grader("grade", tmp_path / "right", cwd=course).returncode == 0
    full = before["demo-01"]
    right = [found for name, found in scores(course).items() if name not in before]
    # One right solution of CS229 changes its arguments, which those checks use again.
    held = [status for status, points in right if (status, points) != full]
    assert held == ["needs-attention"] * (name == "cs229")
    built = grader("build", cwd=course)
    assert built.returncode == 0 and ("x.copy()" in built.stdout) == (name == "cs229")
