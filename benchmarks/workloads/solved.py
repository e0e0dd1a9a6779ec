"""A solved assignment of small functions, with the script that calls them, for `grader adopt`."""

from benchmarks.classes import Files

# For each kind of function: its parameters, its body, and the arguments of a call.
SOLVED = [
    ("x, w", "return np.tanh(x @ w + {n})", "np.random.randn(4, 3), np.random.randn(3, 2)"),
    ("x", "return (x - x.mean(axis=0)) / (x.std(axis=0) + {n})", "np.random.randn(6, 3)"),
    ("v", "return [a * b for a, b in zip(v, v[1:]) if a > {n}]", "[3, 41, 5, 60, 2, 55, 7]"),
]


def solved_assignment(functions: int) -> Files:
    code, calls = ["import numpy as np"], ["import numpy as np", "from work import *"]
    for n in range(functions):
        parameters, body, arguments = SOLVED[n % len(SOLVED)]
        block = "### BEGIN SOLUTION", body.format(n=n + 1), "### END SOLUTION"
        code += ["\n    ".join([f"def step_{n}({parameters}):", *block])]
        calls += [f"print(step_{n}({arguments}))"]
    return {"work.py": "\n\n".join(code).encode(), "main.py": "\n".join(calls).encode()}
