"""What a course with a `main` is given: running it, reading it, conventions and symptoms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.checks import Run, best_of, fail
from grader.grading.pool import Pool
from grader.model.course import load_course
from grader.model.records import Submission

COURSE = """
id = "small"
title = "Small"
packages = ["numpy"]
[problems.work]
title = "Work"
file = "work.py"
"""
REFERENCE = """
def main(values, path):
    third = sum(values) / 3
    print(third)
    open(path, "w").write(str(third))
"""
CHECKS = """
import pytest
from grader.checks import on_failure, reports, run_main, symptom, expect

def run(student, values, **options):
    return run_main(student, "work", {"values": values, "path": "out.txt"}, **options)

@pytest.mark.points(1)
def test_reports(student):
    first, second = run(student, [1, 0]), run(student, [1, 1])
    def look():
        if reports(first, 1 / 2, second, 2 / 2):
            symptom("halves")
    with on_failure(look):
        if not reports(first, 1 / 3, second, 2 / 3):
            first.missing("No third.")

@pytest.mark.points(2)
def test_works_it_out(student):
    first, second = (run(student, values, keep_variables=True) for values in ([1, 0], [1, 1]))
    assert reports(first, 1 / 3, second, 2 / 3)

@pytest.mark.points(4)
def test_saves(student):
    made = run(student, [1, 0])
    expect(made.columns("out.txt", 1), "the file").close_to([1 / 3], atol=0.01)
    made.check_signature()
"""
MISTAKES = '[half]\ntitle = "A half"\nhint = "Count."\npatch = [["/ 3", "/ 2"]]'
FLOOD = "print(*(n / 1000 for n in range(1000)))"
STUDENTS = {
    "right": (7, []),
    "rounded among many": (7, [("print(third)", f"{FLOOD}; print(f'{{third:.3f}}'); {FLOOD}")]),
    "after a log": (7, [("print(third)", "print(*range(5 * sum(values)), third)")]),
    "returned": (7, [("print(third)", ""), ("str(third))", "str(third)); return {'a': third}")]),
    "only kept": (6, [("print(third)", "")]),
    "kept, then a crash": (2, [("print(third)", "1 / 0")]),
    "one digit": (6, [("print(third)", "print(round(third, 1))")]),
    "a flood": (0, [("sum(values) / 3", "0"), ("print(third)", FLOOD)]),
    "renamed": (3, [("(values, path)", "(out, path)"), ("sum(values)", "sum(out)")]),
    "one too many": (3, [("values, path)", "values, path, plot)")]),
    "one too few": (0, [("(values, path)", "(out)"), ("sum(values) / 3", "out + 1")]),
    "halved": (0, [("sum(values) / 3", "0.5 * sum(values)")]),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    for name, text in {
        "course.toml": COURSE,
        "assignment/src/work.py": "def main(values, path):\n    pass\n",
        "solutions/src/work.py": REFERENCE,
        "solutions/checks/test_work.py": CHECKS,
        "solutions/mistakes/work.toml": MISTAKES,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    work = []
    for student, (_, patch) in STUDENTS.items():
        source = REFERENCE
        for old, new in patch:
            source = source.replace(old, new)
        work.append((Submission(student=student, files={"work.py": source.encode()}), None))
    with Pool(load_course(root), jobs=1) as pool:
        return {one.student: result.problems["work"] for one, result in pool.grade(work)}


def test_a_number_counts_where_it_follows_the_input(graded):
    scores = {student: result.score for student, result in graded.items()}
    assert scores == {student: score for student, (score, _) in STUDENTS.items()}


def test_a_changed_signature_is_told_and_no_line_is_blamed_for_it(graded):
    for check in graded["renamed"].checks[-1], graded["one too few"].checks[0]:
        assert (check.message, check.line) == ("The parameters of main must be: values, path.", 0)


def test_a_symptom_names_its_mistake_and_no_other(graded):
    assert {student for student, result in graded.items() if result.mistakes} == {"halved"}


LAYOUTS = [
    lambda v: "\n".join(f"{n:.18e}" for n in v),
    lambda v: "x_1\r\n" + "\r\n".join(map(repr, v)),
    lambda v: "# 3 models\n" + " ".join(map(repr, v)),
    lambda v: ",0\n" + "\n".join(f"{i},{n!r}" for i, n in enumerate(v)),
    lambda v: "0\n" + "\n".join(map(repr, v)),
    lambda v: "\ufeff" + repr(v),
]


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.floats(allow_nan=False), min_size=3, max_size=9), st.sampled_from(LAYOUTS))
def test_a_column_reads_the_same_in_every_layout(values, layout):
    values[1] = values[0]  # A column that counts up is taken for the rows' numbers.
    [column] = Run(files={"a": layout(values).encode()}).columns("a", len(values))
    assert column.tolist() == values


def test_the_convention_kept_is_a_right_one_or_else_the_first_that_ran():
    def attempt(off):
        return fail(off) if isinstance(off, str) else off

    def kept(*errors, unlikely=()):
        return best_of(errors, attempt, abs, tolerance=0.01, roughly=0.1, unlikely=unlikely)[0]

    assert kept("raises", 0.05, 0.005, 0) == 0.005
    assert kept(3, 0.08, 0.05) == 0.08
    assert kept("raises", np.inf, 3, 2) == 3
    assert kept(3, unlikely=[2, 0.05]) == 0.05
    with pytest.raises(AssertionError, match="first"):
        kept("first", "second", unlikely=[2])
