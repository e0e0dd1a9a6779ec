"""`grader adopt` where right solutions may choose differently, or a guess could be right."""

import pytest
from small import grade, write
from test_adopt import ONE, losses, marked, notebook

from grader.model.course import load_course

pytestmark = pytest.mark.slow

# Each function's parameters, its solution, another right one, and a wrong one.
FUNCTIONS = {
    "majority": (
        "votes",
        "return np.bincount(votes).argmax()",
        "return max({*votes}, key=lambda v: ([*votes].count(v), v))",
        "return 2",
    ),
    "nearest": (
        "x, y, z",
        "near = np.argsort(np.abs(z[:, None] - x))[:, :3]\n"
        "    return np.array([Counter(row).most_common(1)[0][0] for row in y[near]])",
        "near = np.argsort(np.abs(z[:, None] - x))[:, :3]\n"
        "    return np.array([2 - np.bincount(r, minlength=3)[::-1].argmax() for r in y[near]])",
        "return y[np.abs(z[:, None] - x).argmin(1)]",
    ),
    "rank": (
        "scores",
        "return np.argsort(-scores, kind='stable')[:2]",
        "return np.argsort(scores, kind='stable')[::-1][:2]",
        "return np.argsort(scores)[:2]",
    ),
    "best": (
        "items",
        "top, at = -99, 0\n    for n, item in enumerate(items):\n        if item > top:\n"
        "            top, at = max([item]), n\n    return at",
        "return max(range(len(items)), key=lambda n: (items[n], n))",
        "return 0",
    ),
    "leader": (
        "table",
        "wins = (table > 0).sum(1)\n    most = wins.max()\n"
        "    leaders = np.where(wins == most)[0]\n    return table[leaders[0]]",
        "return table[::-1][(table[::-1] > 0).sum(1).argmax()]",
        "return table[(table > 0).sum(1).argmin()]",
    ),
    "commonest": (
        "words",
        "return max(words, key=words.count)",
        "return max(reversed(words), key=words.count)",
        "return 'the'",
    ),
    "first": (
        "rows",
        "return rows.argmax(1)",
        "return np.array([[*row].index(max(row)) for row in rows])",
        "return 3 - rows[:, ::-1].argmax(1)",
    ),
    "tokens": (
        "text",
        "return text.lower().replace(',', '').split()",
        "return [word.strip(',').lower() for word in text.split()]",
        "return 'the cat the dog and the cat'.split()",
    ),
    "is_odd": (
        "n",
        "return sum(map(int, str(n))) % 2 == 1",
        "return n // 10 % 2 != n % 2",
        "return True",
    ),
    "winners": (
        "votes",
        "return votes.argmax(axis=1)",
        "return [np.argsort(row)[-1] for row in votes]",
        "return np.array([1, 0])",
    ),
    "noise": (
        "n",
        "return np.random.default_rng().normal(size=n)",
        "return np.random.randn(n)",
        "return np.random.rand(n)",
    ),
    "unique": (
        "items",
        "return items[np.sort(np.unique(items, return_index=True)[1])]",
        "return [*dict.fromkeys(items.tolist())]",
        "return items",
    ),
    "members": ("words", "return sorted({*words})", "return sorted({*words})[::-1]", "return []"),
    "distinct": ("words", "return list(set(words))", "return sorted({*words})", "return []"),
    "order": ("n", "return np.random.permutation(n)", "return []", "return []"),
    "shout": ("word", "return word.upper()", "return word.upper()", "return word"),
}
DOCSTRINGS = {
    "first": "In a tie, the first column wins.",
    "members": "Returns each word once, in any order.",
    "shout": ">>> shout('ab')\n    'AB'\n    >>> shout('cd')\n    'CD'\n    ",
}
CALLS = """
rng, words = np.random.default_rng(0), "the cat the dog and the cat".split()
majority(np.array([1, 2, 2, 0, 2, 1]))
nearest(rng.normal(size=40), rng.integers(3, size=40), rng.normal(size=30))
rank(np.array([7, 9, 9, 8, 7, 12])), best([5, 7, 7, 5, 6, 7, 7, 5]), first(rng.integers(2, size=(9, 4)))
leader(rng.normal(size=(9, 3))), commonest(words), distinct(words), tokens("The cat, the dog and the cat")
unique(np.array([30, 12, 30, 17, 12, 25, 17, 30, 14, 12])), members([*words, 'a', 'hen'])
is_odd(41), is_odd(86), noise(20), order(20), winners(np.array([[1, 3], [4, 2]]))
"""  # noqa: E501
LEFT = {"distinct", "order", "shout"}


def module(version):
    text = "import numpy as np\nfrom collections import Counter\n"
    for name, parts in FUNCTIONS.items():
        text += f'\ndef {name}({parts[0]}):\n    """{DOCSTRINGS.get(name, "")}"""\n'
        text += f"    #<\n    {parts[version]}\n    #>\n"
    return {"hw.py": marked(text)}


@pytest.fixture(scope="module")
def adopted(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("choices")
    write(root / "solved", module(1) | {"run.py": f"from hw import *\n{CALLS}"})
    run = grader("adopt", root / "solved", root / "course")
    assert run.returncode == 0, run.stderr
    course = load_course(root / "course")
    return course, run.stdout, *grade(course, module(2), module(3))


def test_what_cannot_be_checked_fairly_is_marked_by_hand_with_the_reason(adopted):
    course, said, *_ = adopted
    assert course.problems.keys() == FUNCTIONS.keys()
    assert {name for name, problem in course.problems.items() if problem.written} == LEFT, said
    assert "distinct: rounding, a tie or the order of a set" in said
    assert "order: it draws random numbers" in said
    assert "shout: its calls cannot be varied" in said


def test_a_tie_may_be_broken_either_way(adopted):
    assert losses(adopted[2]) == set()


def test_a_guess_a_copied_answer_and_a_broken_rule_for_ties_earn_nothing(adopted):
    scores = {name: problem.score for name, problem in adopted[3].problems.items()}
    assert scores.pop("nearest") < 6 and not any(scores.values()), scores


@pytest.mark.parametrize("name", ["numpy.ipynb", "01 intro.ipynb"])
def test_a_notebook_may_have_any_name(grader, tmp_path, name):
    cells = "import numpy as np", ONE.format("np.cumsum(x)"), "f(np.array([1.5, -2, 4]))"
    write(tmp_path, {name: notebook(*cells)})
    run = grader("adopt", name, "course", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert list(load_course(tmp_path / "course").problems) == ["f"]


def test_a_docstring_that_a_block_shares_with_a_stub_is_no_leak(grader, tmp_path):
    text = '    """Inputs:\n    - x: the numbers\n    - n: how many\n    - y: unused\n    """\n'
    code = f"#<\ndef helper(x):\n{text}    return x * 1.5\n#>\n"
    code += ONE.format("helper(x)").replace("\n", f"\n{text}", 1) + "f(2.5)\n"
    write(tmp_path, {"hw.py": marked(code)})
    assert grader("adopt", "hw.py", "course", cwd=tmp_path).returncode == 0
    built = grader("build", "--course", tmp_path / "course", "--out", tmp_path / "zip")
    assert built.returncode == 0, built.stderr


STEPS = """
import numpy as np

def slope(t, y):
    return np.array([y[1], -np.sin(y[0]) + 0.3 * np.cos(t)])

def step(f, t, y, h):
    #<
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    #>

def solve(f, y, start, end, n):
    'Raises ValueError unless n is positive.'
    #<
    if n < 1:
        raise ValueError(n)
    h, ys = (end - start) / n, [y]
    for i in range(n):
        ys.append(step(f, start + i * h, ys[-1], h))
    return h, np.array(ys)
    #>
"""


@pytest.fixture(scope="module")
def stepping(grader, tmp_path_factory):
    root = tmp_path_factory.mktemp("steps")
    call = "from hw import *\nsolve(slope, np.array([1.0, 0.2]), 0, 10, 200)"
    write(root / "solved", {"hw.py": marked(STEPS), "run.py": call})
    run = grader("adopt", root / "solved", root / "course")
    assert run.returncode == 0, run.stderr
    return load_course(root / "course"), " ".join(run.stdout.split())


def test_a_slip_that_a_short_step_hides_is_charged_where_it_was_made(stepping):
    changes = ("h * k3", "h * k2"), ("h / 6 * (k1 + 2 * k2 +", "h / 3 * k2 + h / 6 * (k1 +")
    slip, right = grade(stepping[0], *({"hw.py": marked(STEPS.replace(*c))} for c in changes))
    assert (losses(slip), losses(right)) == ({"step"}, set())


def test_wrong_answers_that_keep_full_marks_are_named(stepping):
    course, said = stepping
    assert "No check that solve raises ValueError" in said
    assert "Some mutants of solve keep full marks" in said
    assert "+ h, ys = (end) / n, [y]" in (course.solutions / "survivors.md").read_text()


def test_a_result_with_no_name_is_called_by_its_place(stepping):
    assert "value 2 of `solve`" in (stepping[0].solutions / "checks/test_solve.py").read_text()
