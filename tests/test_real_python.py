"""Student code meets the real Python and libraries, at home as in grading."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from small import (
    EXPECTS_ONE,
    HEADER,
    RETURNS_ONE,
    checks_of,
    failures,
    grade,
    outcomes,
    with_packages,
    write,
)

from grader.grading.syntax import is_newer, line_too_new
from grader.source.parsing import isolate_errors

PLOTS = "import matplotlib.pyplot as plt, numpy as np\ndef f():\n    "
WORKS = {
    "limits": PLOTS + "plt.plot([0, 10], [0, 1]); return int(plt.xlim() == (-0.5, 10.5))",
    "histogram": PLOTS + "return int(plt.hist([1, 1, 5], bins=2)[0].tolist() == [2, 1])",
    "figure numbers": PLOTS + "plt.figure(); return sum(1 for _ in plt.get_fignums())",
    "layout": PLOTS + "plt.title('$x^2$', family='Arial'); plt.tight_layout(); return 1",
    "saved picture": PLOTS + "plt.plot([1]); plt.savefig('a', dpi=10)\n"
    "    return int(plt.imread('a.png').shape[:2] == (48, 64))",
    "pixels after saving": PLOTS + "plt.plot([1]); plt.savefig('a')\n"
    "    return int(np.array(plt.gcf().canvas.buffer_rgba()).shape == (480, 640, 4))",
    "copied files": "import shutil\ndef f():\n    shutil.copytree('.', '../kept')\n"
    "    return int('def f' in open(shutil.copy('../kept/work.py', 'a.txt')).read())",
    "sleep": "import time\ndef f():\n    start = time.monotonic(); time.sleep(0.2)\n"
    "    return int(time.monotonic() - start >= 0.2)",
    "thread pool": "from multiprocessing.pool import ThreadPool\ndef f():\n"
    "    with ThreadPool(2) as pool:\n        return sum(pool.map(abs, [0, -1]))",
    "asyncio": """
        import asyncio
        async def main():
            parts = asyncio.sleep(0.01, 3), asyncio.to_thread(abs, -2)
            three, two = await asyncio.wait_for(asyncio.gather(*parts), 5)
            return three - two
        f = lambda: asyncio.run(main()) * asyncio.new_event_loop().run_until_complete(main())
    """,
    "own source": "import inspect\ndef f():\n"
    "    return int(inspect.getsource(f) in open(__file__).read())\n",
    "own settings": {
        "work.py": "import glob, json\nf = lambda: json.load(open(glob.glob('*/*.json')[0]))",
        "conf/config.json": "1",
    },
    "own search path": {"work.py": "import sys\nsys.path.append('x')\nfrom y import f"}
    | {"x/y.py": RETURNS_ONE},
    "a standard name": {"work.py": "from queue import f", "queue.py": RETURNS_ONE},
    "input above": "name = input()\n" + RETURNS_ONE,
    "ipython above": "get_ipython().run_line_magic('a', 'b')\n" + RETURNS_ONE,
    "exit above": "import os\nos._exit(0)\n" + RETURNS_ONE,
    "hang above": "while True: pass\n" + RETURNS_ONE,
    "two imports": "import seaborn, numpy as np\nf = lambda: int(np.ones(1)[0])",
    "two names": "from math import nothing, floor\nf = lambda: floor(1.5)",
}
REFUSED = {
    "process pool": "import multiprocessing\ndef f():\n    multiprocessing.Pool(1); return 1",
    "command": "import subprocess\ndef f():\n    subprocess.run(['true']); return 1",
    "asyncio's command": "from asyncio import *\nf = lambda: run(create_subprocess_exec('true'))",
    "socket": "import socket\ndef f():\n    socket.socket(); return 1",
    "other file": f"def f():\n    open({__file__!r}); return 1",
}


@pytest.mark.parametrize("isolation", ["sandbox", "process"])
def test_the_same_things_work_and_fail_with_and_without_the_kernel(make, isolation):
    course = make(RETURNS_ONE, EXPECTS_ONE, with_packages("matplotlib").replace("= 3", "= 1"))
    sources = WORKS | REFUSED
    found = map(outcomes, grade(course, *sources.values(), isolation=isolation))
    expected = {name: ["passed" if name in WORKS else "blocked"] for name in sources}
    assert dict(zip(sources, found, strict=True)) == expected


def test_a_script_may_save_in_any_way(make):
    checks = """
        @one
        def test_f(student):
            assert record(student.work.f).files["output/a.txt"] == b"1"
    """
    plain = "def f():\n    with open('output/a.txt', 'w') as file: file.write('1')"
    replaced = (
        "import os\n" + plain.replace("a.txt", "b") + "\n    os.replace('output/b', 'output/a.txt')"
    )
    unclosed = "def f():\n    global file; file = open('output/a.txt', 'w'); file.write('1')"
    raw = "import os\ndef f():\n    os.makedirs('output', exist_ok=True)\n"
    raw += "    os.write(os.open('output/a.txt', os.O_CREAT | os.O_WRONLY), b'1')"
    assert [failures(r) for r in grade(make(plain, checks), replaced, unclosed, raw)] == [[]] * 3


def test_pytest_behaves_as_its_docs_say(make):
    code = """
        import os, sys, warnings
        def helper(): return 1
        def f(): return helper()
        def double(source, target):
            with open(target, "w") as file: file.write(source.read_text() * 2)
        def look(folder): return sorted(os.listdir(folder.parent))
        def speak(): print("out"); print("err", file=sys.stderr)
        def warn(): warnings.warn("old", DeprecationWarning)
        def ask(): return input("?") + os.environ["WORD"] + open("here").read()
    """
    checks = """
        @one
        def test_files(student, tmp_path):
            (tmp_path / "in").write_text("ab")
            (tmp_path / "secret").write_text("abab")
            student.work.double(tmp_path / "in", str(tmp_path / "out"))
            assert (tmp_path / "out").read_text() == "abab"
            assert student.work.look(tmp_path / "in") == ["in", "out"]
        @one
        def test_patch(student, monkeypatch):
            monkeypatch.setattr(student.work, "helper", lambda: 5)
            assert student.work.f() == 5
        @one
        def test_patch_is_undone(student):
            assert student.work.f() == 1
        @one
        def test_surroundings(student, monkeypatch, tmp_path):
            (tmp_path / "here").write_text("c")
            monkeypatch.setattr("builtins.input", lambda prompt: "a")
            monkeypatch.setenv("WORD", "b")
            monkeypatch.chdir(tmp_path)
            assert student.work.ask() == "abc"
        @one
        def test_printing(student, capsys):
            student.work.speak()
            assert capsys.readouterr() == ("out\\n", "err\\n")
        @one
        def test_warning(student):
            with pytest.warns(DeprecationWarning, match="old"):
                student.work.warn()
        @one
        @pytest.mark.skipif("sys.version_info > (3,)", reason="")
        def test_skipped(student):
            assert False
        @one
        @pytest.mark.skipif(False, reason="")
        def test_not_skipped(student):
            assert student.work.f() == 1
        @one
        @pytest.mark.xfail
        def test_known_to_fail(student):
            assert student.work.f() == 2
        @pytest.fixture
        def tidy(student):
            yield
            student.work.tidied = True
        @one
        class TestTeardown:
            def test_first(self, tidy, request):
                assert request.node.name == "test_first"
            def test_second(self, student):
                assert student.work.tidied
    """
    wrong = code.replace("return helper()", "return 1").replace('print("out"); ', "")
    right, wrong = grade(make(code, checks), code, wrong)
    assert [(c.id, c.detail) for c in checks_of(right) if c.fault] == []
    assert (right.problems["work"].score, right.problems["work"].max) == (9, 9)
    assert failures(wrong) == ["patch", "printing"]


@pytest.mark.parametrize("value", ["False", "0", "True"])
def test_a_check_that_returns_a_value_is_the_authors_error(make, value):
    [result] = grade(make(RETURNS_ONE, f"@one\ndef test_f(student):\n    return {value}"), "f = 2")
    assert result.status == "needs-attention" and "returns a value" in result.reason


def test_any_folder_name_works_and_no_checks_is_no_pass(grader, toy, tmp_path):
    root = Path(shutil.move(toy.root, tmp_path / "Courses [2027] $HOME"))
    write(tmp_path, {"class/a/scale.py": "def standardise(table):\n    return table"})
    assert grader("grade", tmp_path / "class", cwd=root).returncode == 0
    checked = grader("check", tmp_path / "class/a", "scale", cwd=root)
    assert checked.returncode == 1 and "FAIL" in checked.stdout
    (root / "assignment/checks/test_scale.py").write_text(HEADER)
    checked = grader("check", tmp_path / "class/a", "scale", cwd=root)
    assert checked.returncode == 1 and "no public checks" in checked.stdout


NEWER = [
    'x = f"{d["a"]}"',
    "x = f'{\"\\n\".join(d)}'",
    'x = f"{max(\n    d)}"',
    "def g[T](x: T): pass",
    "type X = int",
]
TYPOS = ["x = int(np.log2(d['t'])))", "x = (f'{d}'", 'x = f"{d"', "def g[x]: pass", "type X = = 1"]
TYPOS += ["x = " + "-" * 200_000 + "1"]


def test_syntax_of_a_newer_python_goes_to_staff_and_a_typo_does_not(make):
    newer = ["x = t'{d}'"] * (sys.version_info < (3, 14)) + NEWER * (sys.version_info < (3, 12))
    sources = [f"{line}\n{RETURNS_ONE}" for line in (*newer, *TYPOS)]
    results = grade(make(RETURNS_ONE, EXPECTS_ONE), *sources)
    held = ["newer Python" in result.reason for result in results]
    assert held == [True] * len(newer) + [False] * len(TYPOS)
    assert [outcomes(result) for result in results[len(newer) :]] == [["syntax"]] * len(TYPOS)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="this Python reads it")
def test_newer_syntax_is_told_from_a_typo_in_the_same_notebook():
    script = isolate_errors("a = (1\nb = 2\ndef f():\n    c = 3\n    return t'{c}'\n")
    assert [is_newer(script, line) for line in (1, 5)] == [False, True]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="this Python cannot read them")
def test_syntax_that_grading_lacks_is_found():
    assert [line_too_new(f"\n{line}", 11) for line in NEWER] == [2] * len(NEWER)
    older = "x = f'{d[\"a\"]!r:>{n}}\\n' + f'''{d['a']\n}'''"
    assert line_too_new(older, 11) == line_too_new(NEWER[0], 12) == 0


def test_a_name_that_numpy_has_removed_is_said_to_be_that(make):
    [result] = grade(make(RETURNS_ONE, EXPECTS_ONE), "import numpy as np\nf = lambda: np.mat(1)")
    [check] = result.problems["work"].checks
    assert (check.fault, check.line) == ("removed-name", 2) and "`mat`" in check.message


def test_check_refuses_syntax_that_grading_lacks(toy):
    (toy.root / "requirements.txt").write_text("# Work is graded on Python 3.9.\n")
    write(
        toy.root, {"mine/scale.py": "def standardise(t):\n    match t:\n        case _: return t"}
    )
    command = [sys.executable, "-m", "grader", "check", "mine"]
    done = subprocess.run(command, cwd=toy.root, capture_output=True, text=True, env=os.environ)
    assert done.returncode == 2 and "scale.py:" in done.stderr and "Python 3.9" in done.stderr
