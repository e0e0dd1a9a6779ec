"""A problem's result depends on its files, its checks and their data, and on nothing else."""

import random

import pytest
from msgspec.structs import replace
from small import COURSE, HEADER, RETURNS_ONE, checks_of, grade, submission, write

from grader.authoring.probes import grade_alone
from grader.grading.pool import Pool
from grader.model.course import load_course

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
def test_a_regrade_equals_a_cold_run_and_each_problem_alone(tmp_path, seed):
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
            assert list(alone) == [replace(stored[s.student].problems[n], key="") for n, s in jobs]
        edit(root, chance)
    assert len({result.problems["a"].score for result in stored.values()}) > 1


def test_only_the_problem_whose_checks_changed_runs_again(toy):
    work = submission("s", {name: text.decode() for name, text in toy.reference().items()})
    with Pool(toy, 1) as pool:
        [(_, first)] = pool.grade([(work, None)])
    marked = {name: replace(one, advice=("kept",)) for name, one in first.problems.items()}
    with (toy.solutions / "checks/test_correlate.py").open("a") as file:
        file.write("# A comment.\n")
    with Pool(toy, 1) as pool:
        [(_, second)] = pool.grade([(work, replace(first, problems=marked))])
    assert [problem.advice for problem in second.problems.values()] == [("kept",), ()]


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
