"""Calls that work over an interval: its grid, its step, or the root between its ends."""

import ast
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .case import FAILURES, Case, Run, compiled
from .fresh import is_grid
from .values import Place, arrays_in, leaves, like, numbers_of
from .varying import LONG, PRECISION, settings_of, shrunk, with_values

STEP = re.compile(r"h|dt|step(_?size)?", re.I)
SHIFT = "delta_at"  # `PRECISION` matches it, so nothing else varies it.
LOOPS = ast.For, ast.While, ast.comprehension
# How a source shows what a parameter is for. Each has the parameter's name put in.
COUNTS_STEPS = r"(?m)\b(int|round|ceil|floor|arange)\(.*\b{0}\b|// *{0}\b|\+=? *{0} *(#|$)"
DIVIDES = r"/ *\(?{0}\b|linspace\(.*, *{0}\b"
TAKES_EACH_GAP = r"diff\({0}\b|\b{0}\[[^]]*[a-z:][^]]*\] *- *{0}\["


def with_valid_ends(new: Case, old: Case, source: str) -> Case:
    """Fresh ends must still hold the root, or lie a whole number of steps apart."""
    if (ends := bracket(old)) and not bracket(new):
        return with_values(new, ends)
    if "dx" in old.given and _says(source, COUNTS_STEPS, ("dx",)):
        return with_values(new, _numbers(old))  # Another dx could make a scheme unstable.
    return _in_whole_steps(new, source)


def coarser(case: Case, source: str) -> Iterator[Case]:
    """With longer steps, since short ones hide a slip in a term of high order."""
    steps = {place: 0.5 for place, step in _steps(case).items() if 1e-3 <= step < 0.5}
    has_loop = any(isinstance(node, LOOPS) for node in ast.walk(ast.parse(source)))
    is_counted = any(_says(source, COUNTS_STEPS, place) for place in steps)
    if steps and not has_loop and not is_counted:
        yield with_values(case, steps)
    elif not functions_in(case):
        return
    elif is_counted:
        yield _in_whole_steps(case, source, longer=8)
    elif any(len(grid) > LONG for grid in _grids(case).values()):
        yield from filter(None, [shrunk(case, 0)])
    else:
        counts = {p: n for p, n in settings_of(case).items() if _says(source, DIVIDES, p)}
        # Any number up to 4 that divided a count still does.
        if fewer := {place: 4 + (n - 4) % 12 for place, n in counts.items() if n > 24}:
            yield with_values(case, fewer)


def uneven(case: Case, source: str, rng: Any) -> Iterator[Case]:
    for place, grid in _grids(case).items():
        if _says(source, TAKES_EACH_GAP, place):
            points = numbers_of(grid).copy()
            points[1:-1] += (points[1] - points[0]) * rng.uniform(-0.4, 0.4, len(points) - 2)
            yield with_values(case, {place: like(grid, points)}, f"uneven steps in {place[-1]}")


def shifted(case: Case, rng: Any) -> Iterator[Case]:
    """With each function that it is passed moved a little along its axis, one way or the other."""
    if not (functions := functions_in(case)):
        return

    def moved(node: ast.expr) -> ast.expr:
        text = ast.unparse(node)
        wrapped = f"lambda at: ({text})(at - given.{SHIFT})" if text in functions else text
        return ast.parse(wrapped, mode="eval").body

    line, size = ast.parse(case.lines[-1]), int(rng.integers(20, 60)) / 1000
    call = next(node for node in ast.walk(line) if isinstance(node, ast.Call))
    call.args = [moved(node) for node in call.args]
    call.keywords = [ast.keyword(one.arg, moved(one.value)) for one in call.keywords]
    lines = [*case.lines[:-1], ast.unparse(line)]
    for shift in size, -size:
        other = replace(case, lines=lines, given=case.given | {SHIFT: shift})
        if bracket(other) or not bracket(case):
            yield other


def bracket(case: Case) -> dict[Place, Any]:
    """Its first two numbers, if it is passed a function whose sign differs between them."""
    ends = dict(list(_numbers(case).items())[:2])
    for function in functions_in(case).values() if len(ends) == 2 else ():
        with suppress(*FAILURES):
            if math.prod(function(end) for end in ends.values()) < 0:
                return ends
    return {}


def _in_whole_steps(case: Case, source: str, longer: int = 1) -> Case:
    """Right solutions count steps in different ways, which agree if nothing needs rounding.

    So the step becomes a power of two, and the other numbers become multiples of it.
    """
    for place, old in _steps(case).items():
        if _says(source, COUNTS_STEPS, place):
            step = min(2.0 ** math.floor(math.log2(old)) * longer, 0.5)
            numbers = _numbers(case).items()
            ends = {p: v for p, v in numbers if isinstance(v, float) and abs(v) > old / 2}
            values = {p: step * (int(v / step) or math.copysign(1, v)) for p, v in ends.items()}
            return with_values(case, values | {place: step})
    return case


def functions_in(case: Case) -> dict[str, Any]:
    """Those that the last call is passed, by their text."""
    call = next(n for n in ast.walk(ast.parse(case.lines[-1])) if isinstance(n, ast.Call))
    texts = [ast.unparse(node) for node in (*call.args, *(k.value for k in call.keywords))]
    if texts := [text for text in texts if not text.startswith(("given.", "student."))]:
        with suppress(*FAILURES):
            names = Run(case).go().names
            values = {text: eval(compiled(text, "eval"), names) for text in texts}
            return {t: v for t, v in values.items() if callable(v) and not isinstance(v, type)}
    return {}


def _numbers(case: Case) -> dict[Place, Any]:
    return {
        place: leaf
        for place, leaf in leaves(case.given)
        if (type(leaf) is int or (isinstance(leaf, float) and math.isfinite(leaf)))
        if not PRECISION.search(str(place[-1]))
    }


def _steps(case: Case) -> dict[Place, float]:
    found = ((p, v) for p, v in leaves(case.given) if STEP.fullmatch(str(p[-1])))
    return {place: step for place, step in found if isinstance(step, float) and 0 < step < 1}


def _grids(case: Case) -> dict[Place, Any]:
    return {p: array for p, array in arrays_in(case.given).items() if is_grid(numbers_of(array))}


def _says(source: str, pattern: str, place: Place) -> bool:
    return bool(re.search(pattern.format(re.escape(str(place[-1]))), source))
