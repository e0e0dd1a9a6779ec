"""Version 0.2 translated a master's tests into checks like these, which courses still hold."""

from small import failures, grade, make_course

REFERENCE = """
import numpy as np
class Stack:
    def __repr__(self):
        return "Stack()"
def count(n):
    print(*range(n, 0, -1))
def mean(values):
    return np.mean(values)
"""
CHECKS = """
from grader.checks.cells import cell, is_instance, partial_credit, prints, shows, type_of
from grader.checks.nose import assert_equal, assert_is_instance

@one
@cell(on_failure="Count down.")
def test_prints(student):
    with prints("3 2 1") as show:
        show(student.work.count(3))

@one
@cell()
def test_shows(student):
    stack = student.work.Stack()
    assert is_instance(stack, student.work.Stack) and type_of(stack) is student.work.Stack
    shows(stack, "Stack()")

@one
@cell()
def test_nose(student):
    assert_is_instance(student.work.mean([1, 4]), np.floating)
    assert_equal(student.work.mean([1, 4]), 2.5)

@pytest.mark.points(2)
@cell()
def test_partial(student):
    partial_credit((student.work.mean([2]) == 2) + (student.work.mean([2, 4]) == 3), out_of=2)
"""


def test_they_still_grade(tmp_path):
    wrong = (
        REFERENCE.replace("0, -1", "1, -1").replace('"Stack()"', '""').replace("np.mean", "np.max")
    )
    right, other = grade(make_course(tmp_path, REFERENCE, CHECKS), REFERENCE, wrong)
    assert (failures(right), failures(other)) == ([], ["prints", "shows", "nose", "partial"])
    assert other.problems["work"].checks[0].message == "Count down."
    assert other.problems["work"].score == 1
