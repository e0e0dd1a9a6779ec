"""The machine that grades changes no score, and a failure that is due to it is named as such."""

import os
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from small import EXPECTS_ONE, RETURNS_ONE, checks_of, failures, grade, with_packages, write

import grader as package

MAYBE = ", as another version may have"
BOTH_WAYS = pytest.mark.parametrize("isolation", ["sandbox", "process"])


def test_record_redirects_pathlib(make):
    checks = """
        @one
        def test_f(student):
            run = record(student.work.f, files={"in.txt": b"7"})
            assert (run.fault, run.files.get("C:/me/out/a.txt")) == (None, b"7")
    """
    code = """
        from pathlib import Path
        def f():
            Path("C:/me/out").mkdir(parents=True, exist_ok=True)
            Path("/home/me").mkdir(parents=True, exist_ok=True)
            Path("/home/me/t.txt").write_text(Path("C:/me/in.txt").read_text())
            Path("/home/me/t.txt").replace("C:/me/out/a.txt")
    """
    plain = "def f():\n    open('C:/me/out/a.txt', 'w').write('7')"
    assert failures(grade(make(plain, checks), code)[0]) == []


def test_a_number_of_sympys_is_a_number_and_still_sympys(make):
    code = """
        import sympy as sp
        x = sp.Symbol("x")
        slope, third, half = sp.diff(x**2, x).subs(x, 3), sp.Rational(1, 3), sp.Float(0.5)
        def matrix(): return sp.Matrix([[2, 0], [0, 4]]).inv().tolist()
        def kind(value): return type(value).__name__
    """
    checks = """
        import sympy
        from fractions import Fraction
        @one
        def test_values(student):
            work = student.work
            assert (work.slope, work.third, work.half) == (6, Fraction(1, 3), 0.5)
            assert work.third == sympy.Rational(1, 3) and work.third != 0.3
            assert work.third == pytest.approx(1 / 3)
            expect(work.slope, "slope").equals(6)
            expect(work.third, "third").close_to(1 / 3)
            expect(work.matrix(), "inverse").close_to([[0.5, 0], [0, 0.25]])
        @one
        def test_kinds(student):
            work = student.work
            assert work.slope.subs(work.x, 1) == 6 and work.third.q == 3
            numbers = work.slope, work.third, work.half, sympy.Integer(2)
            assert [*map(work.kind, numbers)] == ["Integer", "Rational", "Float", "Integer"]
    """
    course = make(code, checks, with_packages("sympy"))
    right, wrong = grade(course, code, code.replace("0.5", "0.6"))
    assert [(c.id, c.detail) for c in checks_of(right) if c.fault] == []
    assert failures(wrong) == ["values"]


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_files_move_between_folders_under_the_first_landlock(grader, make, tmp_path):
    """Later kernels treat a ruleset of the first version just as that version did."""
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "first/grader")
    with (copy / "sandbox/kernel.py").open("a") as source:
        source.write("\nlandlock_abi = lambda: 1\n")
    code = """
        import os, pathlib
        def f():
            os.makedirs("out/deep")
            for name in "t.txt", "out/t.txt":
                pathlib.Path(name).write_text(name)
            os.replace("t.txt", "out/t.txt")
            pathlib.Path("out/t.txt").rename("out/deep/u.txt")
            os.rename("out/deep", "top")
            try:
                os.replace("top/u.txt", "out")
            except IsADirectoryError:
                left = {path.as_posix() for path in pathlib.Path().rglob("*")}
                assert left == {"work.py", "out", "top", "top/u.txt"}
                return int(open("top/u.txt").read() == "t.txt")
    """
    course = make(RETURNS_ONE, EXPECTS_ONE)
    write(tmp_path, {"class/a/work.py": code})
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}
    grader("grade", "class", "--jobs", 1, cwd=course.root, env=environment)
    assert '"score":1' in (course.root / "reports/results.jsonl").read_text().replace(" ", "")


@BOTH_WAYS
def test_a_database_works_and_one_that_was_given_is_read_only(make, isolation):
    code = """
        import sqlite3
        def own(name, journal):
            first = sqlite3.connect(name, isolation_level=None)
            first.execute(f"pragma journal_mode = {journal}")
            first.execute("pragma cache_size = 1")
            first.execute("create table t as select zeroblob(1 << 20) as x")
            first.execute("create temp table u as select zeroblob(1 << 22)")
            first.execute("vacuum")
            second = first if name in ("", ":memory:") else sqlite3.connect(name)
            return second.execute("select length(x) from t").fetchone()[0]
        def ask(path, query):
            return sqlite3.connect(path, isolation_level=None).execute(query).fetchall()
    """
    checks = """
        import sqlite3
        @one
        def test_own(student):
            for name in ":memory:", "", "a b?.db":
                assert student.work.own(name, "delete") == 1 << 20
            assert student.work.own("b.db", "wal") == 1 << 20
        @one
        def test_given(student, data):
            with pytest.raises(sqlite3.OperationalError, match="readonly"):
                student.work.ask(data / "given.db", "delete from t")
            assert student.work.ask(data / "given.db", "select x from t") == [(7,)]
    """
    course = make(code, checks, **{"solutions/data/given.db": ""})
    with closing(sqlite3.connect(course.solutions / "data/given.db")) as given:
        given.execute("create table t as select 7 as x")
    [result] = grade(course, code, isolation=isolation)
    assert [(c.id, c.detail) for c in checks_of(result) if c.fault] == []


def test_no_other_process_feels_a_students_lock(make):
    code = """
        import fcntl
        def f(path):
            global file
            fcntl.lockf(file := open(path), fcntl.LOCK_SH)
    """
    checks = """
        import fcntl
        @one
        def test_f(student, data):
            student.work.f(data / "shared")
            with open(data / "shared", "r+") as file:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    """
    course = make("f = id", checks, **{"solutions/data/shared": ""})
    assert failures(grade(course, code)[0]) == []


@BOTH_WAYS
def test_a_cause_in_the_environment_is_named(make, isolation):
    checks = """
        @one
        def test_f(student):
            try:
                student.work.f()
            except Exception as error:
                fail(f"{error.failure.kind}: {error.failure.subject}")
    """
    with socket.create_server(("127.0.0.1", 0)) as ours:
        fetch = "from urllib.request import urlopen; urlopen('http://127.0.0.1:%d', timeout=1)"
        causes = {
            "np.int(1)": "removed-name: int",
            "np.mat(1)": "removed-name: mat",
            "np.product([1])": "removed-name: product",
            "np.ones(1).ptp()": "removed-name: ptp",
            "from numpy import string_": "removed-name: string_",
            "np.ones(1, dtype='complex_')": "removed-name: complex_",
            "np.ones(1, dtype='flaot')": "exception: ",
            "import itertools; itertools.newer": f"exception: itertools.newer{MAYBE}",
            "from os.path import newer": f"exception: posixpath.newer{MAYBE}",
            "import work; work.newer": "exception: ",
            "np.maen([1])": "exception: ",
            "import numpy.lianlg": "exception: ",
            "import sklearn.svm": "package: sklearn",
            "import subprocess; subprocess.run(['true'])": "blocked: subprocess",
            fetch % ours.getsockname()[1]: "blocked: urllib",
            f"open({__file__!r})": "blocked: a file",
        }
        sources = [f"import numpy as np\ndef f():\n    {line}\n    return 1" for line in causes]
        results = grade(make(RETURNS_ONE, checks), *sources, isolation=isolation)
    found = [result.problems["work"].checks[0].message for result in results]
    assert dict(zip(causes, found, strict=True)) == causes


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="It is still allowed.")
def test_an_array_as_a_number_is_for_staff_to_judge(make):
    code = "import numpy as np\ndef f():\n    np.zeros(3)[0] = np.ones(1)\n    return 1\n"
    (check,) = checks_of(*grade(make(RETURNS_ONE, EXPECTS_ONE), code))
    assert "older NumPy" in check.obstacle and "may be right" not in check.message
