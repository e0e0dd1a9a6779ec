"""`grader grade --scheduler`, on real Dask processes that listen on 127.0.0.1 alone."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import dask.config
import psutil
import pytest
from reviewing import eventually

import grader as package
from benchmarks.cluster import LoopbackCluster
from grader.grading.cluster import ClusterPool
from grader.model.catalogue import apply_patch, load_mistakes
from grader.model.errors import GraderError

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BUSY = b"\nimport time\ntime.sleep(0.07)\n"  # On any machine, a run lasts long enough to disturb.


@pytest.fixture
def work(toy, tmp_path):
    (toy.solutions / "data/owner").write_text(str(tmp_path))  # Other tests run clusters too.
    patch = load_mistakes(toy, "scale")["sample-spread"].patch
    kinds = [toy.reference(), apply_patch(toy.reference(), "scale.py", patch, "the mistake")]
    for number in range(24):
        folder = tmp_path / "class" / f"s{number:02}"
        folder.mkdir(parents=True)
        for name, content in kinds[number % 2].items():
            (folder / name).write_bytes(content + BUSY * (name == "scale.py"))
    return tmp_path / "class"


@pytest.fixture
def cluster(tmp_path):
    with LoopbackCluster(tmp_path / "cluster") as started:
        yield started


@pytest.fixture
def start(toy, work, tmp_path):
    runs = []

    def command(address, **environment):
        arguments = ["grade", work, "--course", toy.root, "--out", tmp_path / "out"]
        run = subprocess.Popen(
            [sys.executable, "-m", "grader", *arguments, "--scheduler", address],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        runs.append(run)
        return run

    yield command
    for run in runs:
        run.kill()
        run.wait()


@pytest.fixture(scope="module")
def local():
    return []


@pytest.fixture
def same_as_local(grader, toy, work, tmp_path, local):
    def compare(run):
        errors = finish(run)
        if not local:
            done = grader("grade", work, "--course", toy.root, "--out", tmp_path / "local")
            assert done.returncode == 0, done.stderr
            local.extend(results(tmp_path / "local"))
        assert results(tmp_path / "out") == local
        assert [line["score"] for line in results(tmp_path / "out")] == [12, 8] * 12
        return errors

    return compare


def finish(run, code=0):
    errors = run.communicate(timeout=120)[1]
    assert run.returncode == code, errors
    assert "Traceback" not in errors
    return errors


def results(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def pages(tmp_path):
    return len(list(tmp_path.glob("out/students/*.html")))


def copies(cluster):
    """Of this test's course, whose folder lies beside the cluster's."""
    found = []
    for file in Path("/dev/shm").glob("grader-course-*/course/solutions/data/owner"):
        with suppress(OSError):
            if file.read_text() == str(cluster.folder.parent):
                found.append(file)
    return found


def started_by(worker):
    processes = psutil.Process(worker.pid).children(recursive=True)
    assert processes
    return processes


def wait_until_clean(cluster, processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not copies(cluster) and not any(map(alive, processes)))


def test_a_cluster_gives_the_local_results_and_keeps_nothing(
    cluster, start, same_as_local, toy, tmp_path
):
    workers = [cluster.add_worker(), cluster.add_worker(threads=2)]
    cluster.wait_for_workers()  # Or the first may grade the whole class before the second has come.
    run = start(cluster.address)
    eventually(lambda: len(copies(cluster)) == 2 and pages(tmp_path))
    toy.solutions.rename(tmp_path / "away")  # The workers must not be reading these.
    processes = [process for worker in workers for process in started_by(worker)]
    eventually(lambda: pages(tmp_path) >= 12)
    (tmp_path / "away").rename(toy.solutions)
    assert same_as_local(run) == ""
    wait_until_clean(cluster, processes)


@pytest.mark.parametrize("at_start", [1, 2])
def test_a_killed_worker_and_a_late_one_change_nothing(
    cluster, start, same_as_local, tmp_path, at_start
):
    victim, *_ = [cluster.add_worker() for _ in range(at_start)]
    cluster.wait_for_workers()
    run = start(cluster.address)
    eventually(lambda: len(copies(cluster)) == at_start and pages(tmp_path) >= 2)
    processes = started_by(victim)
    victim.kill()
    assert pages(tmp_path) < 24
    cluster.add_worker()
    assert same_as_local(run) == ""
    wait_until_clean(cluster, processes)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_and_resumes(cluster, start, same_as_local, tmp_path, how):
    worker = cluster.add_worker()
    run = start(cluster.address)
    eventually(lambda: pages(tmp_path))
    processes = started_by(worker)
    run.send_signal(how)
    finish(run, 130 if how == signal.SIGINT else -how)
    wait_until_clean(cluster, processes)
    same_as_local(start(cluster.address))


def test_a_job_that_is_killed_whole_leaves_nothing_on_disk(cluster, start, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    worker = cluster.add_worker(environment={"TMPDIR": str(temporary)})
    run = start(cluster.address)
    eventually(lambda: pages(tmp_path))
    [left], job = copies(cluster), [psutil.Process(worker.pid), *started_by(worker)]
    for how in signal.SIGSTOP, signal.SIGKILL:  # So that none can tidy up after another.
        for process in job:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    assert [*temporary.rglob("grader-*"), *cluster.folder.rglob("*.py")] == []
    cluster.add_worker()
    finish(run)
    assert not left.exists()


def test_nothing_goes_in_the_clear_to_another_machine(cluster, start, same_as_local):
    """127.1 is 127.0.0.1, in a spelling that `grader` does not know to be this machine."""
    elsewhere = cluster.address.replace("127.0.0.1", "127.1")
    assert "in the clear" in finish(start(elsewhere), 2)
    cluster.add_worker()
    same_as_local(start(elsewhere, DASK_GRADER__TRUSTED_NETWORK="True"))


def test_a_worker_on_another_machine_is_sent_nothing_in_the_clear(cluster, toy, monkeypatch):
    """Here the scheduler is taken to be on this machine, and its worker to be on another."""
    monkeypatch.setattr("grader.grading.cluster._is_private", cluster.address.__eq__)
    cluster.add_worker()
    cluster.wait_for_workers()
    with dask.config.set({"grader.patience": "1s"}), ClusterPool(toy, cluster.address) as pool:
        with pytest.raises(GraderError, match="in the clear"):
            pool.outline()
        assert not pool.copies


def altered_harness(tmp_path, file, addition):
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "altered" / "grader")
    with (copy / file).open("a") as source:
        source.write(addition)
    return {"PYTHONPATH": str(copy.parent)}


def test_a_worker_with_another_grader_gives_no_score(cluster, start, same_as_local, tmp_path):
    passes_all = "\nExpectation.close_to = lambda *args, **kwargs: None\n"
    cluster.add_worker(environment=altered_harness(tmp_path, "checks/expect.py", passes_all))
    run = start(cluster.address)
    assert "Its copy of grader differs" in run.stderr.readline()
    cluster.add_worker()
    same_as_local(run)


def test_each_unfit_worker_says_why(cluster, start, tmp_path):
    other_numpy = tmp_path / "packages" / "numpy-2.0.0.dist-info"
    other_numpy.mkdir(parents=True)
    real = metadata.distribution("numpy")
    (other_numpy / "METADATA").write_text("Name: numpy\nVersion: 2.0.0\n")
    (other_numpy / "RECORD").write_text(real.read_text("RECORD"))
    for name in ("numpy", "numpy.libs"):
        (other_numpy.parent / name).symlink_to(real.locate_file(name))
    cluster.add_worker(environment={"PYTHONPATH": str(other_numpy.parent)})
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare" / "grader.py").write_text("raise ImportError('No module named grader')")
    cluster.add_worker(environment={"PYTHONPATH": str(tmp_path / "bare")})
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "pyseccomp.py").write_text("raise RuntimeError('no libseccomp')")
    cluster.add_worker(environment={"PYTHONPATH": str(tmp_path / "old")})
    cluster.wait_for_workers()

    errors = finish(start(cluster.address, DASK_GRADER__PATIENCE="1s"), 2)
    assert errors.count("not using the worker") == 3
    assert f"It has numpy 2.0.0, and this run has numpy {real.version}." in errors
    assert "No module named grader" in errors
    assert "cannot be confined" in errors
    assert "no fit worker for 1 s" in errors
    assert not pages(tmp_path) and not copies(cluster)


def test_no_worker_is_a_clear_error(cluster, start):
    assert "no fit worker for 1 s" in finish(start(cluster.address, DASK_GRADER__PATIENCE="1"), 2)


def test_a_lost_scheduler_is_a_clear_error(cluster, start, tmp_path):
    worker = cluster.add_worker()
    cluster.wait_for_workers()
    run = start(cluster.address, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="6s")
    eventually(lambda: pages(tmp_path))
    processes = started_by(worker)
    cluster.scheduler.kill()
    assert "was lost" in finish(run, 2)
    wait_until_clean(cluster, processes)


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "udp://127.0.0.1:{}", "127.0.0.1:port"])
def test_an_unreachable_scheduler_is_a_clear_error(start, form):
    with socket.socket() as ours:  # Bound, so that it is no one else's, but not listening.
        ours.bind(("127.0.0.1", 0))
        address = form.format(ours.getsockname()[1])
        errors = finish(start(address, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s"), 2)
    assert errors.startswith(f"grader: Cannot reach a Dask scheduler at {address}")
    assert errors.count("\n") == 1


def test_an_empty_address_is_refused(start):
    assert "address" in finish(start(""), 2)


def test_without_dask_the_error_says_how_to_get_it(start, tmp_path):
    (tmp_path / "distributed.py").write_text("raise ImportError")
    assert "pip install" in finish(start("unused", PYTHONPATH=str(tmp_path)), 2)


def test_tls_as_the_manual_sets_it_up(start, same_as_local, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "cluster.md").read_text()
    commands = re.search(r"```sh\n(openssl.*?)```", manual, re.S)[1]
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, check=True, capture_output=True)
    settings = re.search(r"```yaml\n(.*?)```", manual, re.S)[1]
    (tmp_path / "dask.yaml").write_text(settings.replace("/path/to", str(tmp_path)))
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "dask.yaml"))
    with LoopbackCluster(tmp_path / "cluster", "tls") as cluster:
        cluster.add_worker()
        assert cluster.address.startswith("tls://")
        same_as_local(start(cluster.address))
        monkeypatch.delenv("DASK_CONFIG")
        refused = start(cluster.address, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="2s")
        assert "Cannot reach" in finish(refused, 2)
