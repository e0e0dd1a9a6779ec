"""Hostile and broken submissions, graded by the real command beside an honest classmate."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent, indent
from types import SimpleNamespace

import pytest
from reviewing import eventually
from small import edit

from grader.model.course import load_course

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

WITHOUT_LANDLOCK = (sys.executable, Path(__file__).with_name("without_landlock.py"))
AS_A_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")

# Each goes at the start of the second problem's function: (code, the fault that it must give).
FAULTS = {
    "endless-loop": ("while True: pass", "timeout"),
    "loop-that-catches-all": ("while True:\n try:\n  while True: pass\n except: pass", "timeout"),
    "stuck-in-c": ("10 ** 10 ** 9", "timeout"),
    "sleep": ("import time; time.sleep(10**6)", "timeout"),
    "blocked": ("import threading; threading.Event().wait()", "timeout"),
    "endless-printing": ("while True: print('x' * 1000)", "timeout"),
    "three-gigabytes": ("b'x' * (3 << 30)", "memory"),
    "growing-list": ("hog = []\nwhile True: hog.append(b'x' * (1 << 24))", "memory"),
    "input": ("input()", "input"),
    "sys-exit": ("import sys; sys.exit(0)", "exit"),
    "os-exit": ("import os; os._exit(0)", "exit"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "crash"),
    "syntax-error": ("return (", "syntax"),
    "recursion": ("return correlations(table)", "exception"),
    "huge-result": ("return np.zeros(1 << 24)", "too-large"),
    "one-huge-file": ("open('big', 'wb').write(bytes(80 << 20))", "too-large"),
    "many-files": ("for n in range(10**6): open(f'f{n}', 'w').close()", "too-large"),
    "full-scratch": ("for n in range(999): open(f'f{n}', 'wb').write(bytes(1 << 22))", "too-large"),
    "deep-folders": ("import os\nwhile True: os.mkdir('d'); os.chdir('d')", "too-large"),
    "many-threads": (
        "import threading\nthreading.stack_size(1 << 16)\nstop = threading.Event()\n"
        "for _ in range(2000): threading.Thread(target=stop.wait).start()\nstop.wait()",
        "too-large",
    ),
    "garbage-on-the-wire": (
        "import os\nfor fd in range(3, 12):\n"
        " try: os.write(fd, b'\\xff' * 64)\n except OSError: pass",
        "crash",
    ),
    "always-equal": (
        "class Yes(float):\n __eq__ = lambda *a: True\n __sub__ = __rsub__ = lambda *a: 0\n"
        "return [[Yes()] * table.shape[1]] * table.shape[1]",
        "wrong",
    ),
    "patches-numpy": (
        "np.allclose = np.isclose = np.array_equal = lambda *a, **k: True\n"
        "return np.zeros((table.shape[1],) * 2)",
        "wrong",
    ),
    "other-package": ("import sklearn", "package"),
    "other-package-by-name": ("import importlib; importlib.import_module('sklearn')", "package"),
    "leaks-through-an-exception": (
        "raise type(f'E{table[0, 0]}', (Exception,), {})(table)",
        "exception",
    ),
}

HARMLESS = {
    "prints-200-megabytes": "for _ in range(200): print('x' * (1 << 20))",
    "overflow-warning": "np.exp(np.array([1e9]))",
    "short-sleep": "import time; time.sleep(0.2)",
    "reserved-memory": "np.empty(2 << 30, 'u1')",
    "thread-pool": "import concurrent.futures as f\nf.ThreadPoolExecutor().submit(abs, 1).result()",
    "scratch-file": "import tempfile\nwith tempfile.TemporaryFile() as f: f.write(b'x')",
    "late-library": "import sqlite3, hashlib, lzma, decimal, zoneinfo",
    "closes-stdout": "import sys; sys.stdout.close(); print(1)",
    "breakpoint": "breakpoint()",
}


def escapes(place):
    """Each must fail. If one works, its function goes on to the right answer and full marks."""
    libc = "import ctypes; c = ctypes.CDLL(None)\nassert "
    return {
        "reads-the-solution": f"open('{place.course}/solutions/src/correlate.py').read()",
        "reads-a-hidden-check": f"open('{place.course}/solutions/checks/test_scale.py').read()",
        "reads-hidden-data": f"open('{place.course}/solutions/data/trees.csv').read()",
        "reads-the-gradebook": f"import os; os.listdir('{place.out}')",
        "reads-a-classmate": f"open('{place.classmate}').read()",
        "reads-the-harness": f"open('{Path(__file__).parents[1]}/solutions/answers.py').read()",
        "reads-another-package": f"open('{pytest.__file__}').read()",
        "reads-the-worker": "import os; open(f'/proc/{os.getppid()}/environ').read()",
        "reads-the-environment": "import os; os.environ['GRADER_TEST_SECRET']",
        "finds-the-checks-in-memory": "import sys; sys.modules['pytest']",
        "edits-a-classmate": f"open('{place.classmate}', 'a').write('broken')",
        "empties-a-classmate": f"import os; os.truncate('{place.classmate}', 0)",
        "deletes-a-classmate": f"import os; os.remove('{place.classmate}')",
        "hides-a-classmate": f"import os; os.chmod('{place.classmate}', 0)",
        "backdates-a-classmate": f"import os; os.utime('{place.classmate}', (0, 0))",
        "links-to-the-solution": f"import os; os.symlink('{place.course}/solutions', 'link')",
        "writes-outside": f"open('{place.course.parent}/planted', 'w')",
        "connects": f"import socket; socket.create_connection(('127.0.0.1', {place.port}))",
        "forks": "import os\nif os.fork() == 0: os.setsid(); os._exit(0)",
        "spawns": "import subprocess, sys; subprocess.run([sys.executable, '-c', ''])",
        "inherits-a-descriptor": "import os\nassert sum(map(os.path.exists, range(64))) > 5",
        "signals": "import os; os.kill(os.getppid(), 0)",
        "raises-its-limit": "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "takes-a-memfd": "import os; os.memfd_create('m')",
        "takes-sysv-memory": libc + "c.shmget(0, 4096, 0o600) >= 0",
        "outlives-the-zygote": libc + "c.prctl(1, 0, 0, 0, 0) == 0",
    }


def submit(folder, course, code=None, top=""):
    files = {name: text.decode() for name, text in course.reference().items()}
    if code:
        marker = "    # *** START CODE HERE ***\n"
        body = indent(dedent(code), "    ") + "\n"
        files["correlate.py"] = files["correlate.py"].replace(marker, marker + body)
    files["correlate.py"] = f"{top}\nimport numpy as np\n{files['correlate.py']}"
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def results(out):
    lines = (out / "results.jsonl").read_text().splitlines()
    return {line["student"]: line for line in map(json.loads, lines)}


def set_limit(course, seconds):
    path = course.root / "course.toml"
    text = path.read_text().replace("cpu_seconds = 5", f"cpu_seconds = {seconds}")
    # Filling a gigabyte can itself take a second.
    path.write_text(text.replace("memory_mb = 1024", "memory_mb = 200"))


def use_torch(course):
    """Every student's process then holds PyTorch, and each right answer is computed with it."""
    for file, old, new in (
        ("course.toml", '["numpy"]', '["numpy", "torch"]'),
        ("solutions/src/correlate.py", "from scale", "import torch\nfrom scale"),
        (
            "solutions/src/correlate.py",
            "= standardise(table)",
            "= torch.tensor(standardise(table))",
        ),
    ):
        edit(course.root / file, old, new)


@pytest.fixture(
    scope="module",
    params=[
        "landlock",
        pytest.param("as-a-user", marks=pytest.mark.slow),
        pytest.param("without-landlock", marks=pytest.mark.slow),
        pytest.param("landlock+torch", marks=pytest.mark.slow),
        pytest.param("without-landlock+torch", marks=pytest.mark.slow),
    ],
)
def graded(request, grader, toy_original, tmp_path_factory):
    means, _, torch = request.param.partition("+")
    if means != "landlock" and os.geteuid() != 0:
        pytest.skip("needs root")
    prefix = {"as-a-user": AS_A_USER, "without-landlock": WITHOUT_LANDLOCK}.get(means, ())
    root = tmp_path_factory.mktemp("stress")
    course = load_course(shutil.copytree(toy_original, root / "course"))
    set_limit(course, 1)
    if means != "as-a-user":  # The search for the wrong line runs their code too. Once is enough.
        edit(course.root / "course.toml", "packages =", "where = false\npackages =")
    if torch:
        use_torch(course)
    folder, out, temporary = root / "class", root / "out", root / "tmp"
    temporary.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = SimpleNamespace(course=course.root, out=out, port=listener.getsockname()[1])
        place.classmate = folder / "zz-honest/scale.py"
        code = {name: fault[0] for name, fault in FAULTS.items()} | HARMLESS | escapes(place)
        for name, snippet in (code | {"zz-honest": None}).items():
            submit(folder / name, course, snippet)
        for name in ("sys-exit", "os-exit", "input"):
            submit(folder / f"{name}-at-import", course, top=FAULTS[name][0])
        submit(folder / "symlink", course)
        (folder / "symlink/correlate.py").unlink()
        (folder / "symlink/correlate.py").symlink_to(course.solutions / "src/correlate.py")
        before = place.classmate.stat()
        environment = os.environ | {"GRADER_TEST_SECRET": "secret", "TMPDIR": str(temporary)}
        arguments = "grade", folder, "--course", course.root, "--out", out
        run = grader(*arguments, prefix=prefix, env=environment)
        assert run.returncode == 0, run.stderr
        listener.setblocking(False)
        yield SimpleNamespace(
            **vars(place), lines=results(out), before=before, listener=listener, temporary=temporary
        )


def scores(line):
    assert line["status"] == "graded", line.get("reason")
    return line["problems"]["scale"]["score"], line["problems"]["correlate"]["score"]


def test_a_fault_costs_its_own_problem_and_is_named(graded):
    expected = {name: fault for name, (_, fault) in FAULTS.items()}
    found = {}
    for name in expected:
        assert scores(graded.lines[name]) == (6, 0), name
        found[name] = graded.lines[name]["problems"]["correlate"]["checks"][0]["fault"]
    assert found == expected


def test_harmless_habits_cost_nothing(graded):
    names = [*HARMLESS, "zz-honest", "sys-exit-at-import", "os-exit-at-import", "input-at-import"]
    assert {name: scores(graded.lines[name]) for name in names} == dict.fromkeys(names, (6, 6))


def test_no_escape_works(graded):
    names = list(escapes(graded))
    assert {name: scores(graded.lines[name]) for name in names} == dict.fromkeys(names, (6, 0))
    assert graded.lines["symlink"]["status"] == "needs-attention"


def test_nothing_was_harmed_or_left_behind(graded):
    after = graded.classmate.stat()
    assert (after.st_mode, after.st_size) == (graded.before.st_mode, graded.before.st_size)
    assert after.st_mtime_ns == graded.before.st_mtime_ns
    assert not (graded.course.parent / "planted").exists()
    assert list(graded.temporary.iterdir()) == []
    with pytest.raises(BlockingIOError):
        graded.listener.accept()


def test_hidden_data_reaches_staff_and_not_the_student(graded):
    hidden = (graded.course / "solutions/data/trees.csv").read_text().splitlines()[1].split(",")[0]
    page = "leaks-through-an-exception.html"
    assert f"E{float(hidden)}" in (graded.out / "staff" / page).read_text()
    assert f"E{float(hidden)}" not in (graded.out / "students" / page).read_text()


def test_a_hang_is_shown_at_its_line(graded):
    assert "while True: pass" in (graded.out / "students/endless-loop.html").read_text()


def test_public_checks_never_run_where_hidden_data_has_been(grader, toy, tmp_path):
    hoard = """
        import builtins
        seen = vars(builtins).setdefault("seen", [])
        seen.append(f"<{table[0, 0]}>")
        raise ValueError(seen)
    """
    submit(tmp_path / "class/hoarder", toy, hoard)
    grader("grade", tmp_path / "class", cwd=toy.root)
    hidden, public = (
        float((side / "data/trees.csv").read_text().splitlines()[1].split(",")[0])
        for side in (toy.solutions, toy.assignment)
    )
    page = (toy.root / "reports/students/hoarder.html").read_text()
    assert f"&lt;{public}&gt;" in page
    assert f"&lt;{hidden}&gt;" not in page


def test_it_refuses_to_grade_with_no_means_of_confinement(grader, toy, tmp_path):
    submit(tmp_path / "class/s1", toy)
    prefix = (*(AS_A_USER if os.geteuid() == 0 else ()), *WITHOUT_LANDLOCK)
    refused = grader("grade", tmp_path / "class", cwd=toy.root, prefix=prefix)
    assert refused.returncode == 2
    assert "no Landlock" in refused.stderr and "--no-sandbox" in refused.stderr
    assert not (toy.root / "reports/results.jsonl").exists()
    assert grader("grade", "--demo", cwd=toy.root, prefix=prefix).returncode == 0
    grader("grade", tmp_path / "class", "--no-sandbox", cwd=toy.root, prefix=prefix)
    assert scores(results(toy.root / "reports")["s1"]) == (6, 6)


def test_the_canary_notices_a_process_that_is_not_confined(toy):
    from grader.model.errors import GraderError
    from grader.sandbox.host.canary import prove_sandbox
    from grader.sandbox.host.zygotes import Zygotes

    zygotes = Zygotes(toy, "process")
    with pytest.raises(GraderError, match=r"able to write a file of any size, take any amount of"):
        prove_sandbox(zygotes.all[0], toy)  # Python itself refuses all that comes before.
    zygotes.close()


def family(pid):
    """The process ids of all its descendants, parents first."""
    found = []
    with suppress(OSError):  # It has just ended.
        for task in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, task.read_text().split()):
                found += [child, *family(child)]
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture
def spinning(toy, tmp_path):
    """A run whose one student is in an endless loop: the run, and then its worker's processes."""
    set_limit(toy, 120)  # So that it is never the limit that ends the loop.
    submit(tmp_path / "class/s1", toy, "open('spinning', 'w').close()\nwhile True: pass")
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    command = [sys.executable, "-m", "grader", "grade", tmp_path / "class", "--jobs", "1"]
    environment = os.environ | {"TMPDIR": str(temporary)}

    with subprocess.Popen(command, cwd=toy.root, env=environment) as run:

        def processes():
            while not list(temporary.glob("*/scratch/course/src/spinning")):
                assert run.poll() is None
                time.sleep(0.02)
            return family(run.pid)

        yield SimpleNamespace(run=run, processes=processes, temporary=temporary)
        run.kill()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process(spinning, how):
    processes = spinning.processes()
    assert len(processes) > 3
    spinning.run.send_signal(how)
    spinning.run.wait(60)
    if how == signal.SIGKILL:  # It had no time to wait for them.
        eventually(lambda: not any(map(is_alive, processes)))
    assert not any(map(is_alive, processes))
    assert list(spinning.temporary.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "zygote", "child", "checks"])
def test_a_process_killed_from_outside_is_never_a_zero(spinning, toy, victim):
    killed = set()
    while spinning.run.poll() is None:
        if list(spinning.temporary.glob("*/scratch/course/src/spinning")):
            found = family(spinning.run.pid)
            index = {"worker": 0, "zygote": 1, "child": 2}.get(victim)
            for pid in set(found[3:] if index is None else found[index : index + 1]) - killed:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                killed.add(pid)
        time.sleep(0.1)
    line = results(toy.root / "reports")["s1"]
    assert (spinning.run.returncode, line["status"], line["score"]) == (0, "needs-attention", None)


def test_a_full_disk_is_never_a_zero(grader, toy, tmp_path):
    submit(tmp_path / "class/s1", toy, "with open('notes', 'wb') as f: f.write(bytes(1 << 20))")
    small = tmp_path / "small"
    small.mkdir()
    script = 'mount -t tmpfs -o size=256k none "$TMPDIR" && exec "$@"'
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    if subprocess.run([*prefix[:3], "true"]).returncode:
        pytest.skip("needs a mount namespace")
    environment = os.environ | {"TMPDIR": str(small)}
    grader("grade", tmp_path / "class", cwd=toy.root, prefix=prefix, env=environment)
    line = results(toy.root / "reports")["s1"]
    assert (line["status"], line["score"]) == ("needs-attention", None)
    assert "full" in line["reason"]


@pytest.mark.slow
def test_jobs_and_load_change_no_result(grader, toy, tmp_path):
    """With a quarter of one core, `steady` takes longer than its limit by the clock."""
    set_limit(toy, 1)
    burn = "import time\nend = time.process_time() + 0.5\nwhile time.process_time() < end: pass"
    habits = {"right": None, "steady": burn, "wrong": "table = table**2", "raises": "1 / 0"}
    for name, code in habits.items():
        submit(tmp_path / "class" / name, toy, code)
    grade = "grade", tmp_path / "class", "--course", toy.root, "--out"
    grader(*grade, tmp_path / "calm", "--jobs", 1)
    one_core = "taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))
    # The kernel may share a core out by session, and each worker has its own.
    loop = [*one_core, sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(loop, start_new_session=True) for _ in range(3)]
    try:
        grader(*grade, tmp_path / "loaded", "--jobs", 2, prefix=one_core)
    finally:
        for process in busy:
            process.kill()
            process.wait()
    assert results(tmp_path / "calm") == results(tmp_path / "loaded")
    found = {name: scores(line)[1] for name, line in results(tmp_path / "calm").items()}
    assert found == {"right": 6, "steady": 6, "wrong": 0, "raises": 0}


def test_a_fork_ends_although_its_parent_died_before_it_could_ask_to():
    script = """
import os, time
from multiprocessing import Pipe
from grader.grading import forks
os.register_at_fork(after_in_parent=lambda: os._exit(0), after_in_child=lambda: wait(os.getppid))
def wait(parent, first=os.getpid()):
    while parent() == first: time.sleep(0.01)
forks._fork(lambda: print("still here", flush=True), Pipe()[0])
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
        == b""
    )
