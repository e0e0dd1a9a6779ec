"""Writes the Python that a student pastes to see a public check fail.

It is made from the hand-out alone, and `grader.student.example` is what it calls.
"""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from grader.checks import literals
from grader.checks.drafted import read_check
from grader.checks.leeway import in_full
from grader.model.records import Example
from grader.model.text import clean

IMPORT = "from grader.student.example import"
MAX_WRITTEN_OUT = 120  # Characters. A longer value is read from the hand-out.


def running_the_checks(problem: str) -> str:
    return f'{IMPORT} check\n\ncheck("{problem}")\n'


def making_the_call(path: Path, number: int, own: set[str]) -> Example | None:
    """The calls of a drafted case. The variables in `own` come from the student's earlier calls.

    It is None for a case that has no result to compare.
    """
    case = read_check(path).cases[number - 1]
    steps = case.needed(own)
    if not case.right or any(step.raises for step in steps):
        return None
    taken = {*case.given, *(name for step in steps for name in step.results)}
    example = "the_example" if "example" in taken else "example"
    lines = [
        f"{IMPORT} Example\n",
        f'{example} = Example("{path.parent.name}/{path.stem}", case={number})',
        f"student = {example}.student  # Your work, as it was last saved.",
    ]
    made: set[str] = set()
    inputs: dict[str, Any] = {}
    arrays = np.load(path.with_suffix(".npz")) if path.with_suffix(".npz").exists() else {}
    for step in steps:
        for name in step.reads:
            if name in case.given and name not in made:
                inputs[name] = literals.read(case.given[name], arrays)
                is_short = _is_short_literal(case.given[name])
                value = case.given[name] if is_short else f'{example}.given("{name}")'
                lines.append(f"{name} = {value}")
        lines.append(step.line)
        made.update(name for name in step.results if name in own or name not in case.given)
    named = (name for look in case.looks.values() for name in literals.compiled(look).co_names)
    looked_at = [name for name in dict.fromkeys(named) if name in {*inputs, *made, *step.results}]
    lines.append(f"{example}.check({', '.join(f'{name}={name}' for name in looked_at)})\n")
    given = [_assignment(name, value) for name, value in inputs.items()]
    given += [step.line.replace("student.", "", 1) for step in steps]
    size = sum(getattr(value, "nbytes", 0) + len(case.given[n]) for n, value in inputs.items())
    return Example(code="\n".join(lines), given=clean("\n".join(given), 6000), size=size)


def _is_short_literal(text: str) -> bool:
    with suppress(ValueError):
        return len(text) <= MAX_WRITTEN_OUT and repr(ast.literal_eval(text)) == text
    return False


def _assignment(name: str, value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{name} = {in_full(value)}"
    width = 200 if value.ndim > 1 else 60  # A row of a matrix stays on one line.
    edge = 3 if value.ndim < 3 else 1
    text = np.array2string(value, width, precision=3, threshold=100, edgeitems=edge)
    if "\n" in text or "..." in text:
        return f"{name}, of shape {value.shape}:\n{text}"
    return f"{name} = {text}"
