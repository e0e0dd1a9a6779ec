"""`grader adopt` where a library makes a free choice for the reference, out of its sight."""

import pytest
from small import grade, write
from test_adopt import losses, marked

from grader.model.course import load_course

pytestmark = pytest.mark.slow

HEAD = """
import numpy as np, pandas as pd, torch
from numpy.linalg import svd
from scipy import linalg, optimize, stats
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
rng = np.random.default_rng(0)
def last_commonest(rows):
    return [max(row, key=lambda v: (row.count(v), v)) for row in rows.tolist()]
"""
LABELS, POINTS = "rng.integers(3, size=(6, 4))", "rng.normal(size=(9, 3))"
# Each function's arguments, its solution, and one that chooses otherwise.
TIES = {
    "torch_max": (
        f"torch.tensor({POINTS})",
        "torch.max((x > 0).sum(1), 0)[1].item() + x[0, 0].item()",
        "len(x) - 1 - (x > 0).sum(1).flip(0).argmax().item() + x[0, 0].item()",
    ),
    "torch_topk": (
        "torch.tensor([[70, 30, 70, 50], [20, 60, 40, 60], [90, 90, 10, 30]])",
        "x.topk(1).indices[:, 0].tolist()",
        "[({*np.flatnonzero(r == r.max()).tolist()} - {n} or {n}).pop() "
        "for r, n in zip(x.numpy(), x.topk(1).indices[:, 0].tolist())]",
    ),
    "torch_mode": (f"torch.tensor({LABELS})", "torch.mode(x, 1).values", "last_commonest(x)"),
    "scipy_mode": (LABELS, "stats.mode(x, axis=1).mode", "last_commonest(x)"),
    "pandas_counts": (
        LABELS,
        "[int(pd.Series(row).value_counts().index[0]) for row in x]",
        "last_commonest(x)",
    ),
    "assignment": (
        "rng.integers(2, 5, size=(5, 5))",
        "optimize.linear_sum_assignment(x)[1]",
        "4 - optimize.linear_sum_assignment(x[:, ::-1])[1]",
    ),
    "neighbours": (
        POINTS,
        "KNeighborsClassifier(3).fit(x, np.arange(len(x)) % 3).predict(-x[:6])",
        "2 - KNeighborsClassifier(3).fit(x, 2 - np.arange(len(x)) % 3).predict(-x[:6])",
    ),
    "top_value": (f"torch.tensor({LABELS} * 7)", "x.max(1).values", "x.amax(1)"),
}
SIGNS = {
    "imported": (POINTS, "svd(x)[2][0]", "-svd(x)[2][0]"),
    "in_scipy": (POINTS, "linalg.eigh(x.T @ x)[1]", "-linalg.eigh(x.T @ x)[1]"),
    "in_torch": (f"torch.tensor({POINTS})", "torch.linalg.qr(x).Q", "-torch.linalg.qr(x).Q"),
    "components": (POINTS, "PCA(2).fit_transform(x)", "-PCA(2).fit_transform(x)"),
}


def module(body):
    parts = (
        f"def {n}(x):\n    #<\n    return {body(f)}\n    #>\n" for n, f in (TIES | SIGNS).items()
    )
    return {"hw.py": marked(HEAD + "".join(parts))}


def test_a_choice_that_a_library_makes_may_be_made_otherwise(grader, tmp_path):
    for package in "torch", "sklearn":
        pytest.importorskip(package)
    calls = "".join(f"{name}({parts[0]})\n" for name, parts in (TIES | SIGNS).items())
    write(tmp_path / "solved", module(lambda f: f[1]) | {"run.py": f"from hw import *\n{calls}"})
    run = grader("adopt", "solved", "course", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    course = load_course(tmp_path / "course")
    by_hand = {name for name, problem in course.problems.items() if problem.written}
    assert by_hand == SIGNS.keys() and "right with either sign" in run.stdout, run.stdout
    assert losses(*grade(course, module(lambda f: f[2]))) == set()
