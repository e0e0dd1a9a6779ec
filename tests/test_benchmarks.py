"""The benchmark measures what it says that it does. No test here holds a speed."""

import json
import subprocess
import sys

import pytest

from benchmarks.classes import FORMS, write_class, write_files
from benchmarks.measure import BenchmarkError, Ratio, run
from benchmarks.setting import QUICK, ROOT, Setting
from benchmarks.targets import Contest, agree
from benchmarks.workloads.first_year import EXERCISES
from benchmarks.workloads.network import network
from benchmarks.workloads.regression import regression

BURN = "import time\nend = time.process_time() + {}\nwhile time.process_time() < end: pass\n"


def test_a_cost_covers_the_whole_tree():
    child = BURN.format(0.2) + "held = b'x' * (80 << 20)\ntime.sleep(1)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    cost, _ = run(sys.executable, "-c", parent)
    assert cost.cpu >= 0.2 and cost.wall >= 1.2 and cost.peak_mb >= 80


def test_a_cost_covers_a_process_that_nobody_waited_for():
    parent = (
        f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {BURN.format(0.3)!r}])"
    )
    script = "import sys; from benchmarks.measure import *; adopt_orphans()\n"
    script += f"print(run(sys.executable, '-c', {parent!r})[0].cpu)"
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)) >= 0.3


def test_a_command_is_held_to_its_cores():
    count = "import os; print(len(os.sched_getaffinity(0)))"
    assert run(sys.executable, "-c", count, cores=1)[1] == "1\n"


def test_a_failed_run_or_another_score_gives_no_figure():
    with pytest.raises(BenchmarkError, match="the cause"):
        run(sys.executable, "-c", "raise SystemExit('the ' + 'cause')")
    for scores in ({"a": 1, "b": 0}, {"a": 1}):
        with pytest.raises(BenchmarkError):
            agree("a tool", scores, {"a": 1, "b": 2}, 2)


def test_a_ratio_is_judged_against_its_target():
    ratios = Ratio("", 9, least=10), Ratio("", 11, least=10), Ratio("", 2, most=1.5)
    assert [str(one).split()[-1] for one in ratios] == ["MISSED", "met", "MISSED"]


@pytest.fixture
def setting(tmp_path):
    return Setting(tmp_path, QUICK, 1, tmp_path / "no peers")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["regression", "network", *EXERCISES])
def test_a_workload_gets_the_same_scores_and_catches_each_mistake(cs229, setting, name):
    """`Contest` raises unless every third loses points, and each tool agrees."""
    if name == "network":
        pytest.importorskip("torch")
    workload = (EXERCISES | {"regression": regression(cs229), "network": network()})[name]
    contest = Contest(setting, workload, size := 3 * len(workload.mistakes))
    texts = {text for files in contest.work.values() for text in files.values()}
    assert len(texts) == size * len(workload.reference)
    assert contest.grader(notebooks=name not in EXERCISES).scores == contest.right
    if name in ("regression", "largest"):
        contest.other("pytest", contest.tools.pytest, 3)


@pytest.mark.slow
def test_a_class_is_two_thirds_right_in_every_form(setting, cs229, tmp_path):
    write_class(tmp_path / "class", cs229, 9, FORMS)
    assert {path.suffix for path in (tmp_path / "class").iterdir()} == {"", ".ipynb", ".zip"}
    scores = list(setting.grade(setting.copy(ROOT), tmp_path / "class").scores.values())
    assert [score == max(scores) for score in scores] == [True, True, False] * 3


@pytest.mark.slow
def test_the_bare_computation_counts_each_run_of_student_code(toy, tmp_path):
    """scale.py is imported once for the hidden checks, and once for a plot."""
    write_files(tmp_path / "class" / "plain", toy.reference())
    slow = toy.reference()["scale.py"] + BURN.format(0.2).encode()
    write_files(tmp_path / "class" / "slow", toy.reference() | {"scale.py": slow})
    command = [sys.executable, "-m", "benchmarks.bare", toy.root, tmp_path / "class", "1"]
    costs = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert round((costs["slow"][1] - costs["plain"][1]) / 0.2) == 2
