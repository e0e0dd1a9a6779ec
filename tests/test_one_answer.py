"""A result depends on the submission and the course, and no problem pays for another."""

import random

import pytest
from small import COURSE, HEADER, RETURNS_ONE, checks_of, grade, submission, write

from grader.authoring.build import generate
from grader.authoring.probes import grade_alone
from grader.gradebook.edition import edition
from grader.grading.pool import Pool
from grader.model.course import load_course
from grader.model.errors import GraderError

PROBLEMS = "a", "b"
SETTINGS = 'id = "c"\ntitle = "C"\n' + "".join(
    f'[problems.{name}]\ntitle = "{name}"\nfile = "{name}.py"\n' for name in PROBLEMS
)
RIGHT = "def f(x):\n    return 2 * x\nclass Box:\n    def get(self): return 1\n"
# Each is right only until something has run before it, or spoils what runs after it.
STUDENTS = [
    RIGHT,
    RIGHT.replace("return 1", "self.n = vars(self).get('n', 0) + 1; return self.n"),
    RIGHT.replace("2 * x", "x.__imul__(2)"),
    "import numpy as np\nfirst = not hasattr(np, 'int')\nnp.int = int\n"
    + RIGHT.replace("2 * x", "2 * x * first"),
    "import decimal, logging\nfirst = decimal.getcontext().prec > 3 and not logging.root.handlers\n"
    "decimal.getcontext().prec = 3\nlogging.basicConfig()\n" + RIGHT.replace("2 *", "2 * first *"),
    "import os\nfirst = not os.path.exists('seen')\nopen('seen', 'w')\n"
    + RIGHT.replace("2 * x", "2 * x * first"),
    "import random\n" + RIGHT.replace("2 * x", "2 * x + random.random()"),
]
CHECKS_START = HEADER + (
    "import pathlib, shared\n"
    "FACTOR = int((pathlib.Path(__file__).parents[1] / 'data/factor').read_text())\n"
    "TABLE = FACTOR * shared.rng.random(2)\n"
    "@pytest.fixture(scope='module')\ndef box(student):\n    return student.NAME.Box()\n"
)
CHECKS = [
    "expect(box.get(), 'it').equals(1)",
    "expect(student.NAME.f(TABLE), 'it').close_to(2 * TABLE)",
    "x = shared.rng.random(2); expect(student.NAME.f(x.copy()), 'it').close_to(2 * x)",
    "x = np.random.rand(2); expect(student.NAME.f(x.copy()), 'it').close_to(2 * x)",
    "expect(student.NAME.f(answers.table), 'it').close_to(2 * answers.table)",
]


def add_check(root, chance, name):
    path = root / f"solutions/checks/test_{name}.py"
    text = path.read_text() if path.exists() else CHECKS_START
    text += f"@one\ndef test_{len(text)}(student, box, answers):\n    {chance.choice(CHECKS)}\n"
    write(root, {path: text.replace("NAME", name)})


def edit(root, chance):
    name, number = chance.choice(PROBLEMS), chance.randrange(2, 10)
    checks = root / f"solutions/checks/test_{name}.py"
    changes = [
        {checks: checks.read_text() + "# A comment.\n"},
        {checks: checks.read_text().replace("random(2)\n", "random(2)[:1]\n")},
        {"linked/factor": str(number)},
        {"solutions/checks/shared.py": f"import numpy\nrng = numpy.random.default_rng({number})"},
        {"solutions/answers.py": f"import numpy\ntable = lambda *_: numpy.full(2, {number}.0)"},
        {"assignment/src/util.py": f"# {number}"},
    ]
    if chance.random() < 0.3:
        return add_check(root, chance, name)
    write(root, chance.choice(changes))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))]
)
def test_a_regrade_equals_a_cold_run_and_no_problem_scores_less_than_alone(tmp_path, seed):
    chance, root = random.Random(seed), tmp_path / "course"
    files = {f"solutions/src/{name}.py": RIGHT for name in PROBLEMS} | {
        "course.toml": SETTINGS,
        "linked/factor": "1",
        "solutions/checks/shared.py": "import numpy\nrng = numpy.random.default_rng(0)",
        "solutions/answers.py": "import numpy\ntable = lambda *_: numpy.ones(2)",
    }
    write(root, files)
    (root / "solutions/data").symlink_to(root / "linked")
    for name in PROBLEMS * 3:
        add_check(root, chance, name)
    work = [
        submission(number, {"a.py": source, "b.py": chance.choice([source, *STUDENTS])})
        for number, source in enumerate(STUDENTS)
    ]
    stored = {}
    for turn in range(6 if seed else 3):
        course = load_course(root)
        with Pool(course, 1 + turn % 2, cache=tmp_path / "cache") as pool:
            stored = {s.student: r for s, r in pool.grade((s, stored.get(s.student)) for s in work)}
        assert {result.status for result in stored.values()} == {"graded"}
        with Pool(course, 2 - turn % 2) as pool:
            chance.shuffle(work)
            assert {s.student: r for s, r in pool.grade((s, None) for s in work)} == stored
            jobs = [(name, one) for one in work for name in reversed(PROBLEMS)]
            alone = pool.map(grade_alone, [(name, one.code) for name, one in jobs])
            for (name, one), own in zip(jobs, alone, strict=True):
                counted = stored[one.student].problems[name]
                assert counted.score >= own.score
                assert counted == own or counted.score > own.score or own.score == own.max
        edit(root, chance)
    assert len({result.problems["a"].score for result in stored.values()}) > 1


def two_problems(root, first, second, source=RIGHT, settings=SETTINGS):
    files = {f"solutions/src/{name}.py": source for name in PROBLEMS}
    for name, body in zip(PROBLEMS, (first, second), strict=True):
        check = f"import shared\n@one\ndef test_it(student):\n    {body}\n"
        files[f"solutions/checks/test_{name}.py"] = HEADER + check
    others = {"course.toml": settings, "solutions/checks/shared.py": "", "assignment/README.md": ""}
    write(root, files | others)
    return load_course(root)


def scores(result):
    assert result.status == "graded", result.reason
    return [problem.score for problem in result.problems.values()]


DOUBLES = "assert student.a.f(2) == 4", "assert student.b.f(2) == 4"


def test_right_work_has_one_child_and_one_fork_of_pytest(tmp_path):
    note = "advise(f'{__import__(\"os\").getpid()} {student.NAME.f(np.ones(2))}')"
    source = "import os\ndef f(x):\n    x += 1\n    return os.getpid()\n"
    course = two_problems(tmp_path, *(note.replace("NAME", name) for name in PROBLEMS), source)
    work = dict.fromkeys(("a.py", "b.py"), source)
    one, other = ([p.advice for p in r.problems.values()] for r in grade(course, work, work))
    assert one[0] == one[1] and other[0] == other[1]
    assert set(one[0][0].split()).isdisjoint(other[0][0].split()), "students share neither"


@pytest.mark.parametrize(
    "leftover",
    [
        "import numpy\nnumpy.multiply = None",
        "import os\nos.chdir('..')\nos._exit(0)",
        "import sys\nsys.modules['b'] = sys",
        "import numpy\ndef spin(*_):\n    while True: pass\nnumpy.multiply = spin",
    ],
)
def test_a_problem_does_not_pay_for_what_another_left_behind(tmp_path, leftover):
    course = two_problems(tmp_path, *DOUBLES, settings=f"limits.cpu_seconds = 0.3\n{SETTINGS}")
    second = "import numpy\ndef f(x):\n    return numpy.multiply(2, x)\n"
    [result] = grade(course, {"a.py": f"{RIGHT}{leftover}\n", "b.py": second})
    assert scores(result) == [1, 1]


def test_a_fixture_of_the_folder_reaches_every_problem(tmp_path):
    course = two_problems(tmp_path, *DOUBLES)
    fixture = "import pytest\n@pytest.fixture(scope='session')\ndef two():\n    return 2\n"
    write(tmp_path, {"solutions/checks/conftest.py": fixture})
    for name in PROBLEMS:
        check = f"@one\ndef test_it(student, two):\n    assert student.{name}.f(two) == 4\n"
        write(tmp_path, {f"solutions/checks/test_{name}.py": HEADER + check})
    [result] = grade(course, {"a.py": RIGHT, "b.py": RIGHT})
    assert scores(result) == [1, 1]


@pytest.mark.parametrize("passed", ["shared.x", "shared.x[:]", "[shared.x][0].reshape(-1)"])
def test_a_change_in_place_does_not_reach_the_right_value_of_a_later_problem(tmp_path, passed):
    second = "expect(student.b.f(shared.x.copy()), 'it').close_to(2 * shared.x)"
    course = two_problems(tmp_path, f"student.a.f({passed})", second)
    write(tmp_path, {"solutions/checks/shared.py": "import numpy\nx = numpy.ones(3)"})
    wipes, returns_zeros = "def f(x):\n    x *= 0\n", "def f(x):\n    return 0 * x\n"
    [result] = grade(course, {"a.py": wipes, "b.py": returns_zeros})
    assert scores(result) == [1, 0]


def test_an_earlier_problem_cannot_do_what_a_later_one_forbids(tmp_path):
    course = two_problems(tmp_path, *DOUBLES, settings=f'{SETTINGS}forbid = ["sum"]\n')
    first = "import functools\n@functools.cache\ndef f(x):\n    return sum([x, x])\n"
    [result] = grade(course, {"a.py": first, "b.py": "import a\ndef f(x):\n    return a.f(x)\n"})
    assert scores(result) == [1, 0]


@pytest.mark.parametrize(
    ("second", "when"),
    [
        ("assert shared.left", "unless"),
        ("assert not hasattr(shared, 'left')", "after"),
    ],
)
def test_the_build_refuses_checks_that_depend_on_each_other(tmp_path, second, when):
    marked = "def f(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION\n"
    course = two_problems(tmp_path, "shared.left = 1", second, marked)
    with pytest.raises(GraderError, match=f"test_b.py:5: the reference fails this check {when}"):
        generate(course)


def test_editing_one_check_repeats_no_other_search(tmp_path):
    checks = [f"assert [student.{name}.f(n) for n in (2, 3)] == [4, 6]" for name in PROBLEMS]
    course, cache = two_problems(tmp_path / "course", *checks), tmp_path / "cache"
    work = submission("s", dict.fromkeys(("a.py", "b.py"), RIGHT.replace("2 *", "2 +")))

    def searches():
        with Pool(course, 1, cache=cache) as pool:
            [(_, result)] = pool.grade([(work, None)])
        assert all(problem.where for problem in result.problems.values())
        return {path for path in cache.iterdir() if b"+++ " in path.read_bytes()}

    before = searches()
    with (course.solutions / "checks/test_b.py").open("a") as file:
        file.write("# A comment.\n")
    [new] = searches() - before
    assert len(before) == 2 and b"+++ b.py" in new.read_bytes()


def test_notes_beside_the_solutions_leave_grades_current(toy):
    before = edition(toy)
    write(toy.root, {"solutions/survivors.md": "None.", "solutions/README.md": "For staff."})
    assert edition(toy) == before
    write(toy.root, {"solutions/data/text.md": "A check may read this."})
    assert edition(toy) != before


def test_a_hang_takes_no_time_from_another_check_or_problem(make):
    settings = COURSE.replace("= 3", "= 1") + (
        '[problems.later]\ntitle = "L"\nfile = "later.py"\nbuilds_on = { work = ["f"] }'
    )
    checks = "@one\ndef test_f(student):\n    student.work.f()\n"
    checks += "@one\ndef test_g(student):\n    student.later.g()\n"
    slow = "import time\ndef g():\n    time.sleep(0.4)\n"
    others = {"solutions/src/later.py": slow}
    others["solutions/checks/test_later.py"] = HEADER + checks.partition("f()\n")[2]
    course = make(RETURNS_ONE, checks, settings, **others)
    [result] = grade(course, {"work.py": "def f():\n    while True: pass", "later.py": slow})
    assert [check.score for check in checks_of(result)] == [0, 1]
    assert (result.problems["later"].score, result.problems["later"].follow_through) == (1, ())
