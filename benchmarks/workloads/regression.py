"""The peers' workload: 25 checks of the CS229 reference's classes.

Its `main` functions are left out, with their files and plots, since only `grader` has a way to
check those.
"""

import ast
from typing import Any

import numpy as np

from benchmarks.workloads import Workload, archive, checks_of
from grader.model.course import Course

MODULES = ("p01b_logreg", "p01e_gda", "p02cde_posonly", "p03d_poisson", "p05b_lwr", "p05c_tau")
LOGREG, GDA, POSONLY, POISSON, LWR, TAU = MODULES

CHECKS = [
    *checks_of(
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
    *checks_of(
        GDA,
        ["d.fit(M.GDA(), d.a, d.ay).theta", "d.fit(M.GDA(), d.a, d.ay).predict(d.a[:20])"],
        ["d.fit(M.GDA(), d.b, d.by).theta", "d.fit(M.GDA(), d.b, d.by).predict(d.b[:20])"],
    ),
    *checks_of(
        POSONLY,
        ["M.alpha(d.p, d.py, d.q, d.qy)", "M.corrected(d.p, d.py, d.q, d.qy, d.p[:20])"],
        ["M.alpha(d.q, d.qy, d.p, d.py)", "M.corrected(d.q, d.qy, d.p, d.py, d.q[:20])"],
    ),
    *checks_of(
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
    *checks_of(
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
    *checks_of(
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


def regression(course: Course) -> Workload:
    sources = course.reference()
    files = {"linear_model.py": sources["linear_model.py"]}
    for module in MODULES:
        text = sources[f"{module}.py"].decode()
        nodes = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
        classes = "\n".join(ast.get_source_segment(text, node) or "" for node in nodes)
        body = FUNCTIONS.get(module) or f"from linear_model import LinearModel\n\n\n{classes}\n"
        files[f"{module}.py"] = f"import numpy as np\n{body}".encode()
    support = {"bench_data.py": SUPPORT.encode(), "bench_data.npz": archive(_data())}
    support["linear_model.py"] = sources["linear_model.py"]
    imports = "import numpy as np\nimport bench_data as d\n"
    return Workload(files, CHECKS, OTHER_WAYS, MISTAKES, ("numpy",), imports, support, rtol=1e-6)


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
