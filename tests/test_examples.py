"""The courses under `examples/`."""

import json
import shutil
from pathlib import Path

import pytest

from grader.model.wheel import visible_files

pytestmark = pytest.mark.slow

NETWORKS = Path(__file__).parents[1] / "examples/networks"


def test_networks_is_built_and_its_reference_earns_every_automatic_point(grader, tmp_path):
    root = shutil.copytree(NETWORKS, tmp_path / "networks")
    done = grader("build", cwd=root)
    assert done.returncode == 0, done.stderr
    for name, path in visible_files(root / "assignment").items():
        assert path.read_text() == (NETWORKS / "assignment" / name).read_text(), name
    shutil.copytree(root / "solutions/src", tmp_path / "class/solved")
    shutil.copytree(root / "assignment", tmp_path / "class/untouched")
    assert grader("grade", tmp_path / "class", "--jobs", 1, cwd=root).returncode == 0
    lines = map(json.loads, (root / "reports/results.jsonl").read_text().splitlines())
    found = [(line["score"], line["max"], line["pending"]) for line in lines]
    assert found[0] == (28, 30, ["curves"]) and not found[1][0] and not found[1][2]


def test_networks_has_no_gaps(grader):
    done = grader("audit", cwd=NETWORKS)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    assert "4 named mistake(s)" in done.stdout and "(100.0%)" in done.stdout
