"""Several problems in one module of a package, with no `names` given."""

import shutil

import pytest
from small import HEADER, grade, write

from grader.authoring.build import generate, update_assignment
from grader.authoring.markers import END, START
from grader.model.course import load_course
from grader.submissions import read_submission

PROBLEMS = {
    "rate": "expect(student.nets.parts.RATE, 'it').equals(0.5)",
    "twice": "expect(call(student, 3), 'it').equals(6)",
    "made": "expect(student.nets.parts.Net(3).size, 'it').equals(4)",
    "used": "expect(student.nets.parts.Net(3).apply(5), 'it').equals(40)",
}
SOLUTIONS = {
    "rate": "RATE = 0.5",
    "twice": "return times(x, 2)",
    "times": "return a * b",
    "made": "self.size = n + 1",
    "used": "return double(x) * self.size",
}
PARTS = """\
from .base import Base
<<
{rate}
>>
def times(a, b):
    <<
    {times}
    >>
def double(x):
    <<
    {twice}
    >>
class Net(Base):
    def __init__(self, n):
        <<
        {made}
        >>
    def apply(self, x):
        <<
        {used}
        >>
""".replace("<<", START).replace(">>", END)
BUILDS_ON = 'builds_on = { twice = ["double"], made = ["Net.__init__"] }\n'


def solved(*parts):
    return PARTS.format(**{n: code if n in parts else "pass" for n, code in SOLUTIONS.items()})


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("shared")
    tables = "".join(f'[problems.{n}]\ntitle = "{n}"\nfile = "nets/parts.py"\n' for n in PROBLEMS)
    files = {
        "course.toml": f'id = "nets"\ntitle = "Nets"\n{tables}{BUILDS_ON}',
        "assignment/README.md": "# Nets\n" + "".join(f"\n## {name}\n" for name in PROBLEMS),
        "solutions/src/nets/__init__.py": "",
        "solutions/src/nets/base.py": "class Base: ...\n",
        "solutions/src/nets/parts.py": solved(*SOLUTIONS),
        "solutions/checks/calls.py": "def call(student, x): return student.nets.parts.double(x)\n",
    }
    for name, line in PROBLEMS.items():
        check = f"{HEADER}from calls import call\n@one\ndef test_it(student):\n    {line}\n"
        files[f"solutions/checks/test_{name}.py"] = check
    write(root, files)
    update_assignment(load_course(root), generate(load_course(root)))
    return load_course(root)


def test_each_is_attempted_by_its_own_blocks_and_follows_through(course):
    works = [solved("rate"), solved("times"), solved("made"), solved("used")]
    results = grade(course, *({"nets/parts.py": work} for work in works))
    found = [{n: p.score for n, p in one.problems.items() if p.attempted} for one in results]
    assert found == [{"rate": 1}, {"twice": 0}, {"made": 1}, {"used": 1}]


def test_a_syntax_error_costs_only_the_problem_that_it_lies_in(course):
    right, example = solved(*SOLUTIONS), "TEXT = '''\ndef double(x): 1\n'''\n"
    works = [
        ({"rate"}, right.replace("RATE = 0.5", "RATE = (0.5")),
        ({"twice"}, example + right.replace("def double(x):", "def double(x)")),
        ({"twice"}, right.replace("return a * b", '"""Never closed')),
        ({"used"}, right.replace("        return double(x)", "    return double(x)")),
        ({"made"}, right.replace("n + 1", "n +")),
        ({"made"}, right.replace("n + 1", "n\nself.size += 1\n        pass")),
        (set(), right + "Thanks for reading!"),
    ]
    files = [{"nets/parts.py": work} for _, work in works]
    files.append({"nets/parts.py": right, "nets/base.py": "class Base: ...\ndef spare(:\n"})
    files.append({"nets/parts.py": solved("rate", "made").replace("n + 1", "n +")})
    *results, helper, begun = grade(course, *files)
    for (lost, _), result in zip(works, results, strict=True):
        faults = {n: p.checks[0].fault for n, p in result.problems.items() if not p.score}
        assert faults == dict.fromkeys(lost, "syntax")
    assert results[4].problems["made"].checks[0].code == "self.size = n +"
    assert [problem.score for problem in helper.problems.values()] == [1] * 4
    assert [name for name, one in begun.problems.items() if one.attempted] == ["rate", "made"]


def test_a_students_copy_knows_the_names_too(course, tmp_path):
    shutil.copytree(course.root, tmp_path / "copy", ignore=shutil.ignore_patterns("solutions"))
    assert {name: p.names for name, p in load_course(tmp_path / "copy").problems.items()} == {
        "rate": ("RATE",),
        "twice": ("double", "times"),
        "made": ("Net.__init__",),
        "used": ("Net.apply",),
    }


def test_a_mutant_is_judged_by_the_problem_that_it_lies_in(grader, course, tmp_path):
    root = shutil.copytree(course.root, tmp_path / "copy")
    check = root / "solutions/checks/test_twice.py"
    check.write_text(check.read_text().replace("equals(6)", "close_to(6, rtol=0.6)"))
    done = grader("audit", "--course", root, "--jobs", 1, "twice")
    assert done.returncode == 1 and "`return times(x, 3)` keeps full marks" in done.stdout
    assert "RATE" not in done.stdout and "the stub earns" not in done.stdout
    done = grader("audit", "--course", root, "--jobs", 1, "rate", "made", "used")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("top", "held"), [("", False), ("from . import loading\n", True)])
def test_a_large_file_matters_only_if_code_in_use_names_it(course, tmp_path, top, held):
    loading = "import numpy\ndef load(): return numpy.loadtxt('sets/large.txt')\n"
    files = {"nets/parts.py": top + solved("rate"), "nets/loading.py": loading}
    write(tmp_path, files | {"nets/sets/large.txt": "1\n" * (1 << 20)})
    passed_over = read_submission("ada", tmp_path, course).passed_over
    assert any("nets/parts.py" in file.parts for file in passed_over) == held


def test_naming_the_courses_package_names_none_of_its_other_files(course, tmp_path):
    files = {"nets/parts.py": 'HOME = "nets/sets"\n' + solved("rate")}
    write(tmp_path, files | {"nets/fast.c": "1\n" * (1 << 20)})
    assert not any(file.parts for file in read_submission("ada", tmp_path, course).passed_over)
