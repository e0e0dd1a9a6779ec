"""The work that every tool is given: one list of checks, its data, and a class of submissions.

The code is the CS229 reference's classes. Its `main` functions are left out, with their files and
plots, since only `grader` has a way to check those.
"""

import ast
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grader.model.catalogue import Patch, apply_patch
from grader.model.course import Course

Files = dict[str, bytes]

MODULES = ("p01b_logreg", "p01e_gda", "p02cde_posonly", "p03d_poisson", "p05b_lwr", "p05c_tau")
LOGREG, GDA, POSONLY, POISSON, LWR, TAU = MODULES
RTOL = 1e-6  # Of the largest expected entry. Every tool is given the same absolute tolerance.


class Check(NamedTuple):
    module: str
    public: bool
    code: str  # An expression. `M.` stands for the student's module, and `d` is SUPPORT.


def _checks(module: str, public: list[str], hidden: list[str]) -> list[Check]:
    return [Check(module, code in public, code) for code in (*public, *hidden)]


CHECKS = [
    *_checks(
        LOGREG,
        [
            "d.fit(M.LogisticRegression(), d.a1, d.ay).theta",
            "d.fit(M.LogisticRegression(), d.a1, d.ay).predict(d.a1[:20])",
        ],
        [
            "d.fit(M.LogisticRegression(), d.b1, d.by).theta",
            "d.fit(M.LogisticRegression(), d.b1, d.by).predict(d.b1[:20])",
            "d.fit(M.LogisticRegression(), d.b1, 1 - d.by).theta",
        ],
    ),
    *_checks(
        GDA,
        ["d.fit(M.GDA(), d.a, d.ay).theta", "d.fit(M.GDA(), d.a, d.ay).predict(d.a[:20])"],
        ["d.fit(M.GDA(), d.b, d.by).theta", "d.fit(M.GDA(), d.b, d.by).predict(d.b[:20])"],
    ),
    *_checks(
        POSONLY,
        ["M.alpha(d.p, d.py, d.q, d.qy)", "M.corrected(d.p, d.py, d.q, d.qy, d.p[:20])"],
        ["M.alpha(d.q, d.qy, d.p, d.py)", "M.corrected(d.q, d.qy, d.p, d.py, d.q[:20])"],
    ),
    *_checks(
        POISSON,
        [
            "d.fit(M.PoissonRegression(0.02, 10_000), d.c, d.cy).theta",
            "M.PoissonRegression(theta_0=d.theta).predict(d.c[:20])",
        ],
        [
            "d.fit(M.PoissonRegression(0.02, 10_000), d.e, d.ey).theta",
            "d.fit(M.PoissonRegression(0.02, 10_000), d.e, d.ey).predict(d.c[:20])",
        ],
    ),
    *_checks(
        LWR,
        [
            "d.fit(M.LocallyWeightedLinearRegression(0.5), d.r, d.ry).predict(d.s[:20])",
            "d.mse(d.fit(M.LocallyWeightedLinearRegression(0.5), d.r, d.ry), d.s, d.sy)",
        ],
        [
            "d.fit(M.LocallyWeightedLinearRegression(0.1), d.r, d.ry).predict(d.s[:20])",
            "d.mse(d.fit(M.LocallyWeightedLinearRegression(2.0), d.r, d.ry), d.s, d.sy)",
        ],
    ),
    *_checks(
        TAU,
        [
            "M.errors([0.1, 1.0], d.r, d.ry, d.s, d.sy)",
            "M.best_tau([10.0, 0.1], d.r, d.ry, d.s, d.sy)",
        ],
        [
            "M.errors([0.05], d.r, d.ry, d.s, d.sy)",
            "M.best_tau([0.03, 0.05, 0.1, 0.5, 1.0, 10.0], d.r, d.ry, d.s, d.sy)",
        ],
    ),
]

SUPPORT = """\
from pathlib import Path

import numpy as np

globals().update(np.load(Path(__file__).with_name("bench_data.npz")))


def fit(model, x, y):
    model.fit(x, y)
    return model


def mse(model, x, y):
    return np.mean((model.predict(x) - y) ** 2)
"""

# What the reference does inside `main`, as functions.
FUNCTIONS = {
    POSONLY: """\
from p01b_logreg import LogisticRegression


def naive_and_alpha(x, y, x_valid, y_valid):
    naive = LogisticRegression()
    naive.fit(x, y)
    return naive, np.mean(naive.predict(x_valid)[y_valid == 1])


def alpha(x, y, x_valid, y_valid):
    return naive_and_alpha(x, y, x_valid, y_valid)[1]


def corrected(x, y, x_valid, y_valid, x_test):
    naive, factor = naive_and_alpha(x, y, x_valid, y_valid)
    return naive.predict(x_test) / factor
""",
    TAU: """\
from p05b_lwr import LocallyWeightedLinearRegression


def errors(taus, x, y, x_valid, y_valid):
    found = []
    for tau in taus:
        model = LocallyWeightedLinearRegression(tau)
        model.fit(x, y)
        found.append(np.mean((model.predict(x_valid) - y_valid) ** 2))
    return found


def best_tau(taus, x, y, x_valid, y_valid):
    return taus[np.argmin(errors(taus, x, y, x_valid, y_valid))]
""",
}

# Each is a module, a text in it, and what replaces that.
OTHER_WAYS = [
    (LOGREG, "np.linalg.solve(hessian, gradient)", "np.linalg.inv(hessian) @ gradient"),
    (GDA, "centred.T @ centred / m", "np.cov(centred.T, bias=True)"),
    (POSONLY, "naive.predict(x_valid)[y_valid == 1]", "naive.predict(x_valid[y_valid == 1])"),
    (POISSON, "x.T @ (y - np.exp(x @ self.theta))", "(y - self.predict(x)) @ x"),
    (LWR, "((self.x - query) ** 2).sum(axis=1)", "np.linalg.norm(self.x - query, axis=1) ** 2"),
]
MISTAKES = [
    (LOGREG, "range(self.max_iter)", "range(1)"),
    (GDA, "centred.T @ centred / m", "centred.T @ centred / (m - 1)"),
    (GDA, "offset + prior", "offset"),
    (POSONLY, "[y_valid == 1]", ""),
    (POISSON, "return np.exp(x @ self.theta)", "return x @ self.theta"),
    (LWR, "self.tau**2", "self.tau"),
    (TAU, "np.argmin", "np.argmax"),
]


def reference(course: Course) -> Files:
    sources = course.reference()
    files = {"linear_model.py": sources["linear_model.py"]}
    for module in MODULES:
        text = sources[f"{module}.py"].decode()
        nodes = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
        classes = "\n".join(ast.get_source_segment(text, node) or "" for node in nodes)
        body = FUNCTIONS.get(module) or f"from linear_model import LinearModel\n\n\n{classes}\n"
        files[f"{module}.py"] = f"import numpy as np\n{body}".encode()
    return files


def variants(files: Files, changes: list[tuple[str, str, str]]) -> list[Files]:
    patches: list[tuple[str, Patch]] = [(module, ((old, new),)) for module, old, new in changes]
    return [apply_patch(files, f"{module}.py", patch, "in benchmarks") for module, patch in patches]


def write_support(folder: Path, course: Course) -> None:
    """What every tool's checks and submissions may import."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "bench_data.py").write_text(SUPPORT)
    np.savez(folder / "bench_data.npz", **_data())
    shutil.copy(course.solutions / "src" / "linear_model.py", folder)


def _data() -> dict[str, Any]:
    """800 rows to classify, 1,250 with positive-only labels, 2,500 counts, 300 and 200 for LWR."""
    chance = np.random.default_rng(0)
    data: dict[str, Any] = {"theta": np.array([1.0, 0.8, -0.5, 0.6])}

    def with_ones(x: Any) -> Any:
        return np.column_stack([np.ones(len(x)), x])

    def classes(rows: int, share: float) -> tuple[Any, Any]:
        y = (chance.random(rows) < share).astype(float)
        return chance.normal(size=(rows, 2)) + np.outer(y, [1.6, -1.1]) + 2, y

    for name in "ab":
        x, y = classes(800, 0.35)
        data |= {name: x, f"{name}1": with_ones(x), f"{name}y": y}
    for name in "pq":
        x, y = classes(1250, 0.5)
        data |= {name: with_ones(x), f"{name}y": y * (chance.random(len(y)) < 0.3)}
    for name in "ce":
        x = with_ones(chance.uniform(-0.9, 0.9, (2500, 3)))
        data |= {name: x, f"{name}y": chance.poisson(np.exp(x @ data["theta"])).astype(float)}
    for name, x in ("r", np.linspace(-5, 5, 300)), ("s", chance.uniform(-4.8, 4.8, 200)):
        data |= {name: with_ones(x), f"{name}y": np.sin(2 * x) + chance.normal(0, 0.1, len(x))}
    return data


class Answered(NamedTuple):
    """A check, and what the reference gives."""

    name: str
    check: Check
    right: Any

    def call(self, module: str) -> str:
        return self.check.code.replace("M.", module and f"{module}.")

    @property
    def tolerance(self) -> str:
        return f"rtol=0, atol={RTOL * np.abs(self.right).max():.3g}"

    def condition(self, module: str) -> str:
        return f"np.allclose({self.call(module)}, {self.right}, {self.tolerance})"
