"""Whether a problem was attempted is judged on its statements."""

import pytest

from grader.model.course import Problem
from grader.submissions.attempted import is_attempted

STUB = '''import numpy as np
LIMIT = None

def f(x):
    """Double it."""
    y = load(x, intercept=True)
    # *** START CODE HERE ***
    raise NotImplementedError
    # *** END CODE HERE ***

class Model:
    def fit(self):
        pass
'''
IN_F = STUB.replace("raise NotImplementedError", "return 2 * y")


def attempted(source, *names):
    problem = Problem(title="", file="nets/layers.py", names=names)
    return is_attempted(problem, source and source.encode(), STUB.encode())


@pytest.mark.parametrize(
    "source",
    [
        None,
        STUB,
        "# To do.",
        STUB.replace("# ***", "# ").replace("Double", "Twice").replace("    ", "\t"),
        STUB.replace("raise NotImplementedError", "...").replace("True", "False"),
        f"import os\nfrom math import *\n{STUB}",
    ],
)
def test_wording_markers_and_imports_are_no_attempt(source):
    assert not attempted(source)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (IN_F, "f"),
        (IN_F.replace("START CODE HERE", ""), "f"),
        (STUB.replace("None", "3"), "LIMIT"),
        (STUB.replace("pass", "y = load(x, intercept=True)"), "Model"),
        (f"{STUB}Model.fit = lambda self: 1", "Model"),
        (f"{STUB}from mine import f", "f"),
    ],
)
def test_in_a_shared_file_only_a_problems_own_names_count(source, name):
    assert attempted(source)
    assert [each for each in ("f", "LIMIT", "Model") if attempted(source, each)] == [name]


def test_code_that_cannot_be_read_or_lies_elsewhere_is_an_attempt():
    assert attempted(f"{STUB}def (", "f")
    assert attempted("from mine import *", "f")
