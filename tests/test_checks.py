"""What a check's author can rely on. Each test writes a small course, and grades through a pool."""

import re
import subprocess
import sys

import pytest
from small import COURSE, EXPECTS_ONE, RETURNS_ONE, checks_of, grade, outcomes, with_packages

from grader.model.errors import GraderError


@pytest.mark.parametrize("isolation", ["sandbox", "process"])
def test_objects_callbacks_tables_and_exceptions_cross(make, isolation):
    code = """
        import pandas as pd
        class Counter:
            def __init__(self): self.count = 0
            def add(self, n): self.count += n; return self
            def __len__(self): return self.count
        def apply(function, value): return function(Counter().add(value)) + 1
        def table(frame): return frame.groupby("k").sum()
        def squares():
            yield from (1, 4)
        class Refusal(ValueError, KeyError): pass
        def refuse(): raise Refusal("no")
        def draw(rng, out): out += rng.random()
    """
    checks = """
        import pandas as pd
        @one
        def test_object(student):
            counter = student.work.Counter()
            counter.count = 2
            assert len(counter.add(3)) == 5 and attributes(counter) == {"count": 5}
            assert not hasattr(counter, "other") and parameters(counter.add) == {"n": True}
        @one
        def test_callback(student):
            assert student.work.apply(lambda counter: counter.count * 2, 4) == 9
        @one
        def test_table(student):
            frame = pd.DataFrame({"k": ["a", "b", "a"], "v": [1, 2, 3]})
            expect(student.work.table(frame), "sums").close_to(frame.groupby("k").sum())
        @one
        def test_generator(student):
            assert list(student.work.squares()) == [1, 4]
        @one
        def test_exception(student):
            with pytest.raises(LookupError):
                student.work.refuse()
        @one
        def test_generator_and_changed_argument(student):
            run = record(student.work.draw, np.random.default_rng(3), np.zeros(1))
            assert run.arguments[1] == np.random.default_rng(3).random()
    """
    wrong = code.replace('raise Refusal("no")', "pass").replace(".sum()", ".max()")
    right, wrong = grade(
        make(code, checks, with_packages("pandas")), code, wrong, isolation=isolation
    )
    assert outcomes(right) == ["passed"] * 6
    assert outcomes(wrong) == ["passed", "passed", "wrong", "passed", "wrong", "passed"]


def test_a_script_is_recorded_whatever_paths_it_uses(make):
    code = """
        import numpy as np
        class Model:
            def fit(self, x): self.mean = x.mean(); x[:] = 0
        def main(path):
            Model().fit(x=np.loadtxt(path))
            print("MSE=0.25")
            np.savetxt("out/a.txt", [1], fmt="%d")
            raise ValueError
    """
    checks = """
        @one
        def test_main(student):
            files = {"../data/d.csv": b"1\\n3\\n"}
            run = record(student.work.main, "../data/d.csv", files=files, watch=["fit"])
            [call] = run.calls
            assert call.args[0].tolist() == [1, 3] and call.state == {"mean": 2}
            assert run.numbers == ["0.25"] and list(run.files.values()) == [b"1\\n"]
            assert isinstance(run.fault, ValueError)
    """
    own_paths = code.replace("loadtxt(path)", "loadtxt('C:/me/d.csv')").replace("out/", "/home/me/")
    own_folder = code.replace("print(", "__import__('os').makedirs('/no/such/place'); print(")
    with_pandas = "        import pandas\n" + code.replace(
        'np.savetxt("out/a.txt", [1], fmt="%d")',
        'pandas.Series([1]).to_csv("far/away/a.txt", header=False, index=False)',
    )
    found = grade(
        make(code, checks, with_packages("pandas")), code, own_paths, own_folder, with_pandas
    )
    assert [outcomes(result) for result in found] == [["passed"]] * 4


def test_what_surrounds_the_definitions_costs_nothing(make):
    forgiven = [
        RETURNS_ONE + "raise RuntimeError\n",
        RETURNS_ONE + "input()\n",
        "def f():\n    return ONE\nONE = 1\nwhile True: pass\n",
        RETURNS_ONE + "import os\nos._exit(0)\n",
        RETURNS_ONE + "import ctypes\nctypes.string_at(0)\n",
        {"work.py": "from mine import f", "mine.py": RETURNS_ONE + "while f(): pass"},
        "import seaborn as sns\nsns.set()\n" + RETURNS_ONE,
        "table = open('/no/such/file')\n" + RETURNS_ONE,
        "# coding: gbk\n# é\n" + RETURNS_ONE,
        "def f():\n    return ONE\nif __name__ == '__main__':\n    ONE = 1\n    f()\n",
        "from dataclasses import *\n@dataclass\nclass A:\n    n: 'int' = 1\nf = lambda: A().n",
        {"work.py": "from src import mine\nf = mine.f", "mine.py": RETURNS_ONE},
        {"work.py": "from ps1.src.mine import f", "mine.py": RETURNS_ONE},
        {"work.py": "from .mine import f", "mine.py": RETURNS_ONE},
        {"work.py": "from lib.deep import f", "lib/deep.py": RETURNS_ONE},
        {"work.py": "f = lambda: int(open('one.txt').read())", "one.txt": "1"},
    ]
    results = grade(make(RETURNS_ONE, EXPECTS_ONE, COURSE.replace("= 3", "= 1")), *forgiven)
    assert [outcomes(result) for result in results] == [["passed"]] * len(forgiven)
    assert "Line 3 of work.py fails" in results[0].problems["work"].advice[0]
    assert "Line 4 of work.py fails" in results[2].problems["work"].advice[0]


def test_a_fault_is_traced_to_its_cause(make):
    found = grade(
        make(RETURNS_ONE, EXPECTS_ONE),
        {
            "work.py": "from sklearn import mine\ndef f():\n    return mine.f()",
            "mine.py": RETURNS_ONE,
        },
        "ONE = 1 / 0\ndef f():\n    return ONE",
        "def g():\n    return 1",
        "import numpy as np\ndef f():\n    return np.norm(1)",
        "def f(extra):\n    return 1",
        "import numpy as np\nf = lambda: np.linalg.inv([[0]])",
    )
    checks = [checks_of(result)[0] for result in found]
    assert [(check.fault, check.line) for check in checks] == [
        ("package", 1),
        ("exception", 1),
        ("missing", 0),
        ("exception", 3),
        ("exception", 0),
        ("exception", 2),
    ]
    assert "`sklearn`" in checks[0].message
    assert "singular" in checks[5].message


def test_a_module_in_another_folder_is_not_said_to_be_missing(make):
    work = {"work.py": "from mine import f", "lib/mine.py": RETURNS_ONE}
    [result] = grade(make(RETURNS_ONE, EXPECTS_ONE), work)
    assert "that file is lib/mine.py" in checks_of(result)[0].message


def test_a_stub_of_any_edition_is_not_attempted(make):
    stubs = {}, "def f():\n    pass\n", "import os\ndef f():\n    '''Do it.'''\n"
    for result in grade(make(RETURNS_ONE, EXPECTS_ONE), *stubs):
        assert outcomes(result) == ["not-attempted"]


def test_figures_are_recorded_and_any_use_of_matplotlib_works(make):
    start = "import matplotlib.pyplot as plt\ndef f():\n    "
    plain, exotic, tabled = grade(
        make(RETURNS_ONE, EXPECTS_ONE, with_packages("pandas", "matplotlib")),
        start + "_, (a, b) = plt.subplots(1, 2); b.plot([1, 2], [3, 4], 'o'); plt.show(); return 1",
        start
        + "plt.plot([0, 1]); low, high = plt.xlim(); plt.savefig('a'); return int(low < high)",
        "import pandas as pd\ndef f():\n    pd.Series([1, 2]).plot(); return 1",
    )
    [series] = checks_of(plain)[0].figures[0].series
    assert (series.kind, series.x, series.y) == ("points", [1, 2], [3, 4])
    assert outcomes(exotic) == outcomes(tabled) == ["passed"]


def test_random_code_gives_the_same_result_every_time(make):
    code = "import numpy as np\ndef f():\n    return np.random.default_rng().random()"
    details = {checks_of(r)[0].detail for r in grade(make(RETURNS_ONE, EXPECTS_ONE), code, code)}
    assert len(details) == 1


def test_a_hang_in_one_check_leaves_the_others_their_fixture(make):
    code = "class A:\n    def f(self, n):\n        return n\n"
    checks = """
        @pytest.fixture(scope="module")
        def made(student):
            return student.work.A()
        @one
        @pytest.mark.parametrize("n", [1, 2, 3])
        def test_f(made, n):
            assert made.f(n) == n
    """
    hanging = code.replace("return n", "while n == 2: pass\n        return n")
    [result] = grade(make(code, checks, COURSE.replace("= 3", "= 1")), hanging)
    assert outcomes(result) == ["passed", "timeout", "passed"]


@pytest.mark.parametrize(
    "body",
    [
        "1 / 0",
        "assert student.work.f() == 2",
        "student.work.f() == 1 or pytest.skip()",
        "return student.work.f() == 1",
        "assert student.work.f() == 1 or {}['only for this student']",
        "(data.parents[1] / 'elsewhere.csv').read_text()",
    ],
)
def test_a_broken_check_is_never_a_zero(make, body):
    checks = f"@one\ndef test_f(student, data):\n    {body}"
    course = make(RETURNS_ONE, checks, **{"elsewhere.csv": ""})
    [result] = grade(course, "def f():\n    return 2")
    assert result.status == "needs-attention"
    assert re.search(r"test_work.py:[46]", result.reason)


def test_a_value_that_a_check_cannot_use_is_the_students_fault(make):
    checks = "@one\ndef test_f(student):\n    a, b = student.work.f()\n    assert a < b"
    found = grade(make("f = lambda: (1, 2)", checks), "f = lambda: None", "f = lambda: (1, 2, 3)")
    assert [checks_of(result)[0].message for result in found] == [
        "`work.f` gave None.",
        "`work.f` gave a value of the wrong type or shape.",
    ]


def test_a_session_fixture_cannot_hold_a_students_result(make):
    checks = """
        @pytest.fixture(scope="session")
        def value(student):
            return student.work.f()
        @one
        def test_f(value):
            assert value == 1
    """
    [result] = grade(make(RETURNS_ONE, checks), RETURNS_ONE)
    assert result.status == "needs-attention" and "ScopeMismatch" in result.reason


@pytest.mark.parametrize(
    ("checks", "complaint"),
    [
        ("def test_f(:\n    pass", r"test_work.py:4: SyntaxError"),
        ("import nothing_like_it", r"test_work.py:4: ModuleNotFoundError"),
        ("def test_f(student):\n    pass", r"test_work.py:4: test_f needs `@pytest.mark.points"),
        ("", r"test_work.py:1: there is no check"),
    ],
)
def test_a_mistake_in_a_check_has_its_file_and_line(make, checks, complaint):
    with pytest.raises(GraderError, match=complaint):
        grade(make(RETURNS_ONE, checks), RETURNS_ONE)


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("solutions/mistakes/scael.toml", "", r"scael.toml:1: course.toml has no problem scael"),
        ("solutions/correct/deep/src/scale.py", "", r"deep: none of its files"),
        ("solutions/src/scale.py", "def standardize(): ...", r"course.toml:\d+: .* `standardise`"),
    ],
)
def test_a_misspelt_name_in_a_course_is_not_passed_over(toy, file, text, complaint):
    (toy.root / file).parent.mkdir(parents=True, exist_ok=True)
    (toy.root / file).write_text(text)
    with pytest.raises(GraderError, match=complaint):
        grade(toy, {})


def test_mistakes_are_named_by_value_and_never_guessed(make):
    code = "def f():\n    return [1e6, 2e6]\ndef g():\n    return 5\n"
    checks = """
        @one
        def test_f(student):
            expect(student.work.f(), "f").close_to([1e6, 2e6], rtol=1e-3)
        @one
        def test_g(student):
            expect(student.work.g(), "g").close_to(5)
    """
    patches = {"logs": ("1e6, 2e6", "13.8, 14.5"), "six": ("5", "6")}
    patches |= {"twin-a": ("5", "7"), "twin-b": ("5", "3 + 4"), "stale": ("gone", "")}
    catalogue = "".join(
        f'[{name}]\ntitle = "T"\nhint = "H"\npatch = [["{old}", "{new}"]]\n'
        for name, (old, new) in patches.items()
    )
    found = grade(
        make(code, checks, **{"solutions/mistakes/work.toml": catalogue}),
        "import numpy as np\nf = lambda: np.log([1e6, 2e6])\ng = lambda: 12 / 2",
        "f = lambda: [1, 2]\ng = lambda: 7",
    )
    assert [[m.id for m in r.problems["work"].mistakes] for r in found] == [["logs", "six"], []]


def test_one_mistake_is_paid_for_once(toy):
    firsts = [
        "def standardise(table):\n    return table",
        "def standardise(:",
        "import os\nos._exit(0)",
        "def standardise(table):\n    pass",
    ]
    second = toy.reference()["correlate.py"].decode()
    for result in grade(toy, *({"scale.py": first, "correlate.py": second} for first in firsts)):
        assert result.problems["scale"].score < 6
        assert result.problems["correlate"].score == 6
        assert result.problems["correlate"].follow_through == ("scale",)


def test_one_problem_cannot_spoil_the_next(toy):
    leftovers = [
        "np.corrcoef = None",
        "np.hoard = np.empty(900 << 20, 'u1')",
        "import threading\nthreading.Thread(target=threading.Event().wait).start()",
    ]
    second = """
        import numpy as np, threading
        def correlations(table):
            assert threading.active_count() == 1 and np.empty(500 << 20, "u1").size
            return np.corrcoef(table.T)
    """
    first = toy.reference()["scale.py"].decode()
    found = grade(toy, *({"scale.py": first + one, "correlate.py": second} for one in leftovers))
    assert [[one.score for one in result.problems.values()] for result in found] == [[6, 6]] * 3


@pytest.mark.parametrize(("marker", "score"), [("points(1)", 6), ("points(1, plumbing=True)", 0)])
def test_a_slip_in_plumbing_earns_no_follow_through(toy, marker, score):
    (toy.solutions / "checks/test_scale.py").write_text(
        f"import pytest\n@pytest.mark.{marker}\ndef test_it(student):\n    student.scale.np"
    )
    second = toy.reference()["correlate.py"].decode()
    [result] = grade(toy, {"scale.py": "standardise = abs", "correlate.py": second})
    assert result.problems["correlate"].score == score


def test_follow_through_gives_away_no_reference(toy):
    (toy.solutions / "checks/test_correlate.py").write_text(
        "import pytest\n"
        "@pytest.mark.points(1)\ndef test_a(student): assert student.correlate.lent()\n"
        "@pytest.mark.points(1)\ndef test_b(student): student.correlate.steal()\n"
    )
    with (toy.solutions / "src/correlate.py").open("a") as reference:
        reference.write("def lent(): return 'ours' + 'alone'\ndef steal(): pass\n")
    thief = """
        import gc, scale
        def lent(): return "std" in scale.standardise.__code__.co_names
        def steal():
            loaders = [o for o in gc.get_objects() if type(o).__name__ == "Loader"]
            assert "".join(["ours", "alone"]) not in repr([one.program for one in loaders])
            print(scale.standardise.__code__.co_names)
            raise ValueError(scale.standardise.__code__.co_names)
    """
    [result] = grade(toy, {"scale.py": "standardise = lambda table: 0", "correlate.py": thief})
    problem = result.problems["correlate"]
    assert (problem.score, problem.follow_through) == (1, ("scale",))
    assert "raised ValueError" in problem.checks[1].message and "'std'" not in repr(result)


def test_plain_pytest_runs_a_check_on_the_reference_or_a_submission(toy, tmp_path):
    (tmp_path / "s1").mkdir()
    (tmp_path / "s1/scale.py").write_text("def standardise(table):\n    return -table")
    command = [sys.executable, "-m", "pytest", "solutions/checks/test_scale.py", "-k", "scores"]
    reference = subprocess.run(command, cwd=toy.root, capture_output=True, text=True)
    command += ["--submission", str(tmp_path / "s1")]
    student = subprocess.run(command, cwd=toy.root, capture_output=True, text=True)
    everything = subprocess.run(command[:3], cwd=toy.root, capture_output=True, text=True)
    assert "1 passed" in reference.stdout and "3 passed" in everything.stdout
    assert "warning" not in everything.stdout
    assert "1 failed" in student.stdout and "Wrong result for the scores" in student.stdout
