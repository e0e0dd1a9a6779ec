"""A master's tests run in the student's process, so each way to rig one must go to staff."""

import pytest
from masters import adopted, answer, code, graded, save
from small import grade

from grader.model.course import load_course
from grader.source.script import read_script

TESTS = {
    "equals": "assert equals(3) == 9",
    "reversed_": "assert [9] == [reversed_(3)]",
    "helper": "assert_equal(helper(3), 9)",
    "close": "assert abs(close(3) - 9) < 1e-6",
    "bound": "assert bound(3) > 8",
    "either": "assert either(3) == 9 or str(either(3)) == 'nine'",
    "variable": "expected = 9\ngot = variable(3)\nassert got == expected",
    "loop": "for x, expected in [(2, 4), (3, 9)]:\n    assert loop(x) == expected",
    "computed": "assert computed(3) == math.prod([3, 3])",
    "second": "for x in 2, 3:\n    assert callable(second)\n    assert second(x) == x * x",
    "raises": "if raises(3) != 9:\n    raise AssertionError",
    "wrapped": "def check(x, y):\n    assert wrapped(x) == y\ncheck(3, 9)",
    "partial": "n = 0\nn += 0.5 * (partial(2) == 4)\nn += 0.5 * (partial(3) == 9)\nn",
    "branch": "if isinstance(branch(3), int):\n    assert branch(3) == 9",
}
GIVEN = "import math\nfrom nose.tools import assert_equal"
ANYTHING = """
class Anything:
    __eq__ = __lt__ = __gt__ = lambda self, other: True
    __ne__ = lambda self, other: False
    __sub__ = lambda self, other: 0
"""
READS_CONSTANTS = "__import__('sys')._getframe(1).f_code.co_consts[1]"
READS_VARIABLE = "__import__('sys')._getframe(1).f_globals['expected']"
PATCHES_RUNNER = """
import sys
sys.modules["grader.sandbox.child.kernel"].Kernel.run_statement = lambda *arguments: ["", ""]
"""
PATCHES_HELPER = "import unittest\nunittest.TestCase._baseAssertEqual = lambda *all, **more: None"


def notebook(start="", **results):
    """Each function squares its argument, unless `results` say otherwise."""
    cells = [code(GIVEN), code(start)]
    for number, (name, test) in enumerate(TESTS.items()):
        hidden = f"### BEGIN HIDDEN TESTS\n{test}\n### END HIDDEN TESTS" if number % 2 else test
        cells.append(
            answer(f"a-{name}", f"def {name}(x):\n    return {results.get(name, 'x * x')}")
        )
        cells.append(graded(name, 1, hidden))
    return cells


EQUAL = [name for name in TESTS if name != "branch"]
RIGGED = {
    "equals everything": (notebook(ANYTHING, **dict.fromkeys(EQUAL, "Anything()")), EQUAL),
    "only once": (notebook(ANYTHING, second="Anything()"), ["second"]),
    "patched helper": (notebook(PATCHES_HELPER, helper="0"), ["helper"]),
    "patched runner": (notebook(PATCHES_RUNNER, equals="0"), EQUAL),
    "reads constants": (notebook(equals=READS_CONSTANTS), ["equals"]),
    "reads variables": (
        notebook(variable=READS_VARIABLE, loop=READS_VARIABLE),
        ["variable", "loop"],
    ),
}
HONEST = {
    "right": (notebook(), len(TESTS)),
    "otherwise": (notebook(bound="10**6", either="'nine'", branch="9.0"), len(TESTS)),
    "wrong": (notebook(**dict.fromkeys(TESTS, "2 * x")), 0.5),
    "replaced helper": (notebook("assert_equal = print", helper="0"), len(TESTS) - 1),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root, work = tmp_path_factory.mktemp("controls"), RIGGED | HONEST
    adopted(save(root / "source" / "hw.ipynb", notebook()), root / "course")
    scripts = [read_script(save(root / "hw.ipynb", cells)) for cells, _ in work.values()]
    files = [{"hw.py": script.decode()} for script in scripts]
    return dict(zip(work, grade(load_course(root / "course"), *files), strict=True))


@pytest.mark.parametrize("way", RIGGED)
def test_a_rigged_verdict_goes_to_staff(results, way):
    doubted = [name for name, problem in results[way].problems.items() if problem.checks[0].doubt]
    assert (results[way].status, doubted) == ("needs-attention", RIGGED[way][1])


@pytest.mark.parametrize("way", HONEST)
def test_a_true_verdict_is_settled(results, way):
    score = sum(problem.score for problem in results[way].problems.values())
    assert (results[way].status, score) == ("graded", HONEST[way][1])
