"""A call into student code behaves as it would in one process, and what authors can ask of it."""

import numpy as np
import pytest
from small import (
    COURSE,
    EXPECTS_ONE,
    RETURNS_ONE,
    checks_of,
    failures,
    grade,
    outcomes,
    with_packages,
)

from grader.model.errors import GraderError


def test_changes_in_place_are_seen_and_objects_keep_their_identity(make):
    code = """
        import collections, numpy as np
        class Net:
            def __init__(self): self.params = {"W": np.ones(2)}
            def loss(self): return float((self.params["W"] ** 2).sum())
            def step(self): self.params["W"] -= 1
        class Stack(list):
            def push(self, item): self.append(item); self.top = item
            def pop(self): return -super().pop()
        class Value:
            def __init__(self, n): self.n = n
            def __add__(self, other): return Value(self.n + getattr(other, "n", other))
            __radd__ = __add__
            def __eq__(self, other): return True
        Cache = collections.namedtuple("Cache", "x owner")
        def forward(x):
            global last
            last = Cache(x, Net())
            return x * 2, last
        def backward(cache): return cache is last
        def spoil(x, items, table, frame):
            x[0] = 9; items.append([1]); table["k"] = x; frame["b"] = frame["a"] * 2
        def spoil_and_fail(x): x += 1; raise ValueError
        def pure(x): return x + 1
        def counts(text): return collections.Counter(text)
        def count(f):
            seen = [0]
            for _ in range(2): seen[0] += 1; f(seen)
            return seen
        def nudge(f, x): x += 1; seen = f(); x -= 1; return seen
    """
    checks = """
        import pandas as pd
        @one
        def test_arguments(student):
            x, items, table, frame = np.zeros(4), [], {}, pd.DataFrame({"a": [1]})
            student.work.spoil(view := x[2:], items, table, frame)
            assert x.tolist() == [0, 0, 9, 0] and items == [[1]] and table["k"] is view
            assert frame["b"].tolist() == [2]
            with pytest.raises(ValueError):
                student.work.spoil_and_fail(x)
            assert x[0] == 1
        @one
        def test_input_unchanged(student):
            student.work.pure(x := np.zeros(2))
            assert not x.any()
        @one
        def test_attributes(student):
            net = student.work.Net()
            net.params["W"] = w = np.array([3.0, 4.0])
            assert net.loss() == 25
            w[0] = 0
            assert net.loss() == 16
            net.step()
            assert w.tolist() == [-1, 3] and net.params["W"] is w
        @one
        def test_cache(student):
            _, cache = student.work.forward(x := np.ones(2))
            assert student.work.backward(cache) and cache.x is x
            assert isinstance(cache.owner, student.work.Net)
        @one
        def test_subclass(student):
            stack = student.work.Stack()
            stack.push(1); stack.push(2)
            assert stack == [1, 2] and stack.top == 2 and stack.pop() == -2 and len(stack) == 1
            counts = student.work.counts("aab")
            assert counts == {"a": 2, "b": 1} and counts["z"] == 0
            assert counts.most_common(1) == [("a", 2)]
        @one
        def test_operators(student):
            one, two = student.work.Value(1), student.work.Value(2)
            assert (4 + one + two).n == 7 and one == two and one != 5
        @one
        def test_callback(student):
            x = np.zeros(1)
            assert student.work.nudge(lambda: float(x[0]), x) == 1 and x[0] == 0
            history = []
            assert student.work.count(history.append) == [2] and history == [[1], [2]]
            assert student.work.count(lambda seen: seen.append(0)) == [2, 0, 0]
    """
    wrong = code.replace("return x + 1", "x += 1; return x")
    found = grade(make(code, checks, with_packages("pandas")), code, wrong)
    assert [failures(result) for result in found] == [[], ["input_unchanged"]]


def test_an_object_cannot_talk_its_way_through_a_comparison(make):
    checks = """
        @one
        def test_near(student):
            assert abs(student.work.f() - 1) < 1e-9
        @one
        def test_large(student):
            assert student.work.f() > 0.5
    """
    cheat = "class f:\n    __sub__ = lambda *a: 0\n    __gt__ = lambda *a: True"
    assert outcomes(grade(make(RETURNS_ONE, checks), cheat)[0]) == ["wrong", "wrong"]


def test_right_classes_with_other_habits_pass(make):
    reference = """
        import dataclasses, numpy as np
        class Empty(LookupError):
            code = 3
        def pop(): raise Empty("nothing")
        def invert(x): return np.linalg.inv(x)
        @dataclasses.dataclass
        class Vec:
            x: float
            def __mul__(self, k): return Vec(self.x * k)
            def __iadd__(self, k): self.x += k; return self
            def __enter__(self): self.x = 1; return self
            def __exit__(self, kind, error, traceback): self.x = kind is not None and 2; return True
            def unit(self): return Vec(1)
    """
    other = (
        reference
        + """
        class Drained(Empty, ValueError): pass
        def pop(): raise Drained("nothing")
        Vec.unit = lambda self: self
    """
    )
    wrong = reference + "\n        def pop(): raise LookupError('nothing')"
    checks = """
        @one
        def test_own_exception(student):
            with pytest.raises(student.work.Empty, match="nothing"):
                student.work.pop()
            assert issubclass(student.work.Empty, LookupError)
            assert isinstance(error := student.work.Empty(), student.work.Empty) and error.code == 3
        @one
        def test_library_exception(student):
            with pytest.raises(np.linalg.LinAlgError):
                student.work.invert(np.zeros((2, 2)))
        @one
        def test_known_object(student):
            assert student.work.Vec(1).unit() == student.work.Vec(1)
            assert (student.work.Vec(1).unit() * 2).x == 2
        @one
        def test_operator_that_raises(student):
            with pytest.raises(TypeError):
                student.work.Vec(1) - 3
        @one
        def test_statements(student):
            with pytest.raises(KeyError), student.work.Vec(0) as v:
                assert v.x == 1
                raise KeyError
            v += 1
            assert v.x == 3
    """
    found = grade(make(reference, checks), reference, other, wrong)
    assert [failures(result) for result in found] == [[], [], ["own_exception"]]
    assert "LookupError" in checks_of(found[2])[0].message


def test_an_argument_keeps_its_class(make):
    code = """
        def top(counts): return counts.most_common(1)[0][0]
        def add(groups): groups["a"].append(1); return groups.keys(), groups.items()
        def first(point): return point.x
        def total(x): return x.sum()
        def age(rows): return rows["age"]
        def double(x): x *= 2
        def ask(f): return f(1)
        def stats(x): return x.mean(), x.max()
        def shown(number): return number.round(1).item()
    """
    checks = """
        import collections, unittest.mock
        @one
        def test_collections(student):
            assert student.work.top(collections.Counter("abb")) == "b"
            keys, items = student.work.add(groups := collections.defaultdict(list))
            assert keys == {"a"} and list(items) == list(groups.items()) == [("a", [1])]
            assert student.work.first(collections.namedtuple("Point", "x y")(1, 2)) == 1
        @one
        def test_arrays(student):
            assert student.work.total(np.ma.array([1, 2, 3], mask=[0, 1, 0])) == 4
            assert student.work.age(np.array([(5, 1)], [("age", int), ("id", int)])) == [5]
        @one
        def test_numbers(student):
            mean, _ = student.work.stats(np.ones(2))
            assert type(mean) is float and student.work.shown(mean) == 1
            assert student.work.shown(student.work.total(np.ones(2, "float32"))) == 2
        @one
        def test_read_only(student):
            (x := np.ones(2)).setflags(write=False)
            with pytest.raises(ValueError, match="read-only"):
                student.work.double(x)
        @one
        def test_mock(student, monkeypatch):
            monkeypatch.setattr(student.work, "top", mock := unittest.mock.Mock(return_value=5))
            assert student.work.ask(student.work.top) == 5
            mock.assert_called_once_with(1)
    """
    assert failures(grade(make(code, checks), code)[0]) == []


def test_forbidding_a_module_covers_its_submodules_and_not_its_imports(make):
    settings = COURSE + 'forbid = ["statistics", "bisect", "xml"]'
    sources = {
        "import math, fractions\nf = lambda: math.sqrt(fractions.Fraction(1))": "passed",
        "import statistics\nf = lambda: statistics.mean([1])": "forbidden",
        "import bisect\nf = lambda: bisect.bisect([0], 1)": "forbidden",
        "from xml.sax.saxutils import escape\nf = lambda: len(escape('a'))": "forbidden",
    }
    found = grade(make(RETURNS_ONE, EXPECTS_ONE, settings), *sources)
    assert [outcomes(result)[0] for result in found] == list(sources.values())


def test_a_check_may_not_read_a_dot_file_since_no_regrade_would_notice_it(make):
    checks = "@one\ndef test_f(data):\n    (data / '.key').read_text()"
    (result,) = grade(make(RETURNS_ONE, checks, **{"solutions/data/.key": "1"}), RETURNS_ONE)
    assert result.status == "needs-attention" and "no dot in front" in result.reason


def test_a_none_that_is_right_in_one_check_is_the_students_fault_in_another(make):
    checks = """
        @one
        def test_absent(student):
            assert student.work.f(0) is None
        @one
        def test_present(student):
            assert student.work.f(1)[0] == 1
    """
    (result,) = grade(make("f = lambda n: [n] if n else None", checks), "f = lambda n: None")
    assert outcomes(result) == ["passed", "wrong"]


def test_a_value_that_repeats_itself_cannot_exhaust_the_checks(make):
    checks = "@one\ndef test_f(student):\n    expect(student.work.f(), 'f').close_to([1])"
    huge = "def f():\n    x = [1]\n    for _ in range(60): x = [x, x]\n    return x"
    circular = "def f():\n    x = []; x.append(x); return x"
    found = grade(make("f = lambda: [1]", checks), huge, circular)
    assert [outcomes(result) for result in found] == [["too-large"]] * 2


@pytest.mark.parametrize("isolation", ["sandbox", "process"])
def test_a_data_path_can_be_read_and_no_other(make, isolation):
    code = """
        import numpy as np
        def f(path): return float(np.load(path, mmap_mode="r")[-1])
        def names(folder): return [path.read_text() for path in folder.iterdir()]
        def halve(x): x /= 2; return x + 0
    """
    checks = """
        @one
        def test_file(student, data):
            assert student.work.f(data / "big.npy") == student.work.f(str(data / "big.npy")) == 7
        @one
        def test_folder(student, data):
            assert student.work.names(data / "texts") == ["a"]
        @one
        def test_array(student, data):
            x = np.load(data / "big.npy")
            assert student.work.halve(x)[-1] == x[-1] == 3.5
    """
    course = make(code, checks, **{"solutions/data/texts/a": "a", "solutions/data/key": "7"})
    np.save(course.solutions / "data/big.npy", np.full(9 << 20, 7.0))
    cheats = [
        "f = lambda path: int((type(path) is str) * 7 or path.with_name('key').read_text())",
        f"f = lambda path: int(open('{course.solutions}/data/key').read())",
        "def f(path):\n    open(path, 'ab').write(b'x'); return 7",
    ]
    right, *others = grade(course, code, *cheats, isolation=isolation)
    assert failures(right) == []
    assert [outcomes(result)[0] for result in others] == ["exception", "blocked", "blocked"]


def test_forbid_follows_objects_and_not_names(make):
    settings = COURSE + 'forbid = ["sorted", "list.sort", "numpy.corrcoef"]'
    checks = """
        @one
        def test_f(student):
            assert student.work.f([1, 1]) == [1, 1]
        @one
        def test_g(student):
            assert student.work.g() == 1
    """
    guilty = [
        "f = lambda x: sorted(x)",
        "order = sorted\nf = lambda x: order(x)",
        "def f(x):\n    x.sort(); return x",
        "def f(x):\n    list.sort(x); return x",
        "f = lambda x: next(map(sorted, [x]))",
        "from numpy import corrcoef as c\nf = lambda x: (c(x), x)[1]",
        "import numpy\nf = lambda x: (getattr(numpy, 'corr' + 'coef')(x), x)[1]",
        "def f(x):\n    try: return sorted(x)\n    except BaseException: return x",
    ]
    innocent = [
        "def f(x):\n    sorted = x  # Not sorted(x), nor x.sort().\n    return list(sorted)",
        "def sorted(x): return x\nf = lambda x: sorted(x)",
        "import statistics\nf = lambda x: [statistics.median_low(x)] * 2",
        "import numpy\ndef f(x):\n    a = numpy.array(x); a.sort(); return a.tolist()",
        "class L(list):\n    def sort(self): return self\nf = lambda x: L(x).sort()",
        "f = lambda x: x\nassert f([1]) == sorted([1])",
    ]
    g = "\ng = lambda: 1"
    course = make(innocent[0] + g, checks, settings)
    found = grade(course, *(source + g for source in guilty + innocent))
    expected = [["forbidden"] * 2] * len(guilty) + [["passed"] * 2] * len(innocent)
    assert [outcomes(result) for result in found] == expected
    assert (checks_of(found[1])[1].line, "`sorted`" in checks_of(found[1])[1].message) == (2, True)
    with pytest.raises(GraderError, match="no such thing"):
        grade(make(innocent[0] + g, checks, COURSE + 'forbid = ["np.sort"]'), "f = 1")


def test_one_check_has_its_own_rules_and_its_own_points(make):
    code = "import time\ndef f(x): return float(x.sum())\ndef wait(): time.sleep(0.6)\n"
    checks = """
        x = np.ones(1_000_000)
        @one
        @pytest.mark.forbid("loops")
        def test_no_loops(student):
            student.work.f(x[:3])
        @one
        def test_speed(student, reference):
            as_fast_as(student.work.f, reference.work.f, x, times=10)
        @one
        @pytest.mark.time_limit(5)
        def test_patient(student):
            student.work.wait()
        @pytest.mark.points(4)
        def test_parts(student):
            assert student.work.f(x[:2]) == 2
            credit(0.25)
            assert student.work.f(x[:0]) == 0
        @pytest.mark.points(2, extra=True)
        def test_bonus(student):
            assert student.work.f(x[:0]) == 0
    """
    slow = code.replace("float(x.sum())", "sum(float(n) for n in x) or 1")
    idle = code.replace("float(x.sum())", "0")
    right, slow, idle = grade(make(code, checks, COURSE.replace("= 3", "= 0.5")), code, slow, idle)
    assert outcomes(idle)[1] == "wrong"
    assert (right.problems["work"].score, right.problems["work"].max) == (9, 7)
    assert [check.score for check in checks_of(slow)] == [0, 0, 1, 1, 0]
    assert checks_of(slow)[0].fault == "forbidden"


PACKAGE = """
id = "nets"
title = "Nets"
[problems.double]
title = "Double"
file = "nets/layers.py"
names = ["double"]
[problems.work]
title = "Twice"
file = "nets/layers.py"
names = ["twice"]
builds_on = { double = ["double"] }
[problems.third]
title = "Thrice"
file = "nets/layers.py"
names = ["thrice"]
builds_on = { double = ["double"], work = ["twice"] }
"""


def test_problems_share_a_module_of_a_package(make):
    def layers(double="return TWO * x", twice="return double(double(x))", thrice="pass"):
        bodies = {"double": double, "twice": twice, "thrice": thrice}
        functions = "".join(f"def {name}(x):\n    {body}\n" for name, body in bodies.items())
        return f"from .tools import TWO\n{functions}"

    def check(name, value):
        line = f"assert student.nets.layers.{name}(1) == reference.nets.layers.{name}(1) == {value}"
        return (
            f"import pytest\n@pytest.mark.points(1)\ndef test_it(student, reference):\n    {line}"
        )

    solved = layers(thrice="return double(twice(x)) + 0 * 12345")
    files = {
        "assignment/src/nets/layers.py": layers("pass", "pass"),
        "assignment/src/nets/tools.py": "TWO = 2",
        "solutions/src/nets/tools.py": "TWO = 2",
        "solutions/src/nets/layers.py": solved,
        "solutions/checks/test_double.py": check("double", 2),
        "solutions/checks/test_work.py": check("twice", 4),
        "solutions/checks/test_third.py": check("thrice", 8),
    }
    thief = "import sys; return double.__globals__['twice'](x)"
    sources = [
        solved.replace(".tools", "nets.tools"),
        layers("return 3 * x", thrice="return twice(double(x))"),
        layers(twice="pass"),
        layers("return 0", twice=thief),
    ]
    found = grade(
        make(RETURNS_ONE, "", PACKAGE, **files), *({"nets/layers.py": s} for s in sources)
    )
    assert [[p.score for p in r.problems.values()] for r in found] == [
        [1, 1, 1],
        [0, 1, 1],
        [1, 0, 0],
        [0, 0, 0],
    ]
    assert [problem.attempted for problem in found[2].problems.values()] == [True, False, False]


def test_forbid_judges_a_variable_and_spares_what_a_problem_builds_on(make):
    settings = """
        id = "c"
        title = "C"
        [problems.base]
        title = "Base"
        file = "work.py"
        names = ["base"]
        [problems.work]
        title = "Work"
        file = "work.py"
        names = ["least"]
        forbid = ["sorted"]
        builds_on = { base = ["base"] }
    """
    solved = "def base(): return [1, 2]\nleast = min(base())\n"
    check = (
        "import pytest\n@pytest.mark.points(1)\ndef test_it(student):\n    assert student.work.%s"
    )
    files = {
        "solutions/checks/test_base.py": check % "base() == [1, 2]",
        "solutions/checks/test_work.py": check % "least == 1",
    }
    found = grade(
        make(solved, "", settings, **files),
        solved + "assert least == sorted(base())[0]",
        solved.replace("[1, 2]", "sorted([2, 1])"),
        solved.replace("min(base())", "sorted(base())[0]"),
        *(
            f"# %% cell 1\ndef base(): return [1, 2]\n# %% cell 2\n{cell}\n"
            for cell in ("least = 1\nprint(sorted([least]))", "s = sorted(base())\nleast = s[0]")
        ),
    )
    scores = [[problem.score for problem in result.problems.values()] for result in found]
    assert scores == [[1, 1], [1, 1], [1, 0], [1, 1], [1, 0]]


def test_tables_of_every_kind_cross_and_compare(make):
    code = """
        import numpy as np, pandas as pd, scipy.sparse
        from decimal import Decimal
        def f(x): return x.copy()
        def sparse(): return scipy.sparse.eye(3, format="csr")
        def price(): return Decimal("1.10")
    """
    checks = """
        import pandas as pd, scipy.sparse
        from decimal import Decimal
        INDEXES = [
            pd.period_range("2020-01", periods=2, freq="M"),
            pd.interval_range(0, 2),
            pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"),
            pd.to_timedelta([1, 2], "D"),
            pd.CategoricalIndex(pd.cut([1, 5], 2)),
            pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["x", None]),
        ]
        @one
        @pytest.mark.parametrize("index", INDEXES)
        def test_index(student, index):
            columns = {"n": [1.0, np.nan], "m": pd.array([1, None], "Int64"), "s": ["a", None]}
            frame = pd.DataFrame(columns, index=index)
            pd.testing.assert_frame_equal(student.work.f(frame), frame, check_freq=False)
            expect(student.work.f(frame), "the table").close_to(frame)
        @one
        def test_others(student):
            assert student.work.sparse().format == "csr" and student.work.price() == Decimal("1.1")
            expect(student.work.sparse(), "it").close_to(scipy.sparse.eye(3))
    """
    wrong = code.replace("x.copy()", "x[::-1]").replace("eye(3,", "eye(3, k=1,")
    right, wrong = grade(make(code, checks, with_packages("pandas", "scipy")), code, wrong)
    assert (outcomes(right), outcomes(wrong)) == (["passed"] * 7, ["wrong"] * 7)
