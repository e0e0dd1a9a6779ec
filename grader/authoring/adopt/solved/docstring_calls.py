"""Calls for a function that the course calls only on data that is missing.

Its arrays are made as its docstring describes them, and its other arguments are the course's own.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from grader.authoring.adopt.solved.source import Code
from grader.authoring.adopt.solved.targets import Marked
from grader.source.imports import imported_packages
from grader.source.tree import callee_of, calls_in

RANDOM = "__import__('numpy').random"
LENGTHS = (7, 5, 4, 6, 3, 8, 9, 10)
SHAPE = re.compile(r"(?:shape|size)\W{0,4}\(([\w, ]+)\)")
WHOLE_NUMBERS = re.compile(r"label|\bclass(es)? ind|\bindices|\bint(eger|\d\d)", re.I)
BOUND = re.compile(r"0 *<= *[\w\[\]]+ *< *(\w+)|\[0, *(\w+)\)|\b0 (?:and|to) (\w+) *- *1")
# Normal numbers would not do for these, and nothing says what would.
SPECIAL = re.compile(r"probab|positive|negative|one.hot|symmetric|binary|mask|sorted|between", re.I)


def docstring_calls(one: Marked, others: list[Marked], drivers: list[Code]) -> list[str]:
    """A script's statements. There are none unless every argument is accounted for."""
    if not isinstance(one.node, ast.FunctionDef):
        return []
    names = [parameter.arg for parameter in one.node.args.args]
    text = ast.get_docstring(one.node) or ""
    for other in others:  # "The inputs are the same as those of f."
        if re.search(rf"same as[^.]*\b{other.node.name}\b", text):
            text += "\n" + (ast.get_docstring(other.node) or "")
    lengths: dict[str, int] = {}
    arrays = {name: array for name in names if (array := _array(name, text, lengths))}
    if "torch" in imported_packages([one.code.text.encode()]) and "tensor" in text.lower():
        arrays = {name: f"__import__('torch').tensor({array})" for name, array in arrays.items()}
    needed = set(names[: len(names) - len(one.node.args.defaults)])
    function = f"__import__('importlib').import_module({one.target.module!r}).{one.node.name}"
    calls = []
    for passed, literals in _call_sites(one.node.name, names, drivers):
        values = literals | {name: arrays[name] for name in passed if name in arrays}
        if arrays and needed <= values.keys():
            ordered = [values[name] for name in names if name in needed]
            ordered += [f"{name}={value}" for name, value in values.items() if name not in needed]
            calls.append(f"{function}({', '.join(ordered)})")
    return list(dict.fromkeys(calls))


def _array(name: str, docstring: str, lengths: dict[str, int]) -> str:
    entry = re.search(
        rf"(?m)^([ \t]*)[-*:\w ]*?\b{name}\b *(?:\(.*\))? *(?::|--)(.*(?:\n\1 +\S.*)*)", docstring
    )
    if not entry or not (shape := SHAPE.search(entry[0])) or SPECIAL.search(entry[0]):
        return ""

    def length(word: str) -> int:
        new = LENGTHS[len(lengths) % len(LENGTHS)]
        return int(word) if word.isdigit() else lengths.setdefault(word, new)

    sizes = tuple(length(word.strip()) for word in shape[1].split(",") if word.strip())
    if not WHOLE_NUMBERS.search(entry[0]):
        return f"{RANDOM}.normal(0, 0.6, {sizes})"
    if bound := BOUND.search(entry[0]):
        return f"{RANDOM}.randint({length(''.join(bound.groups('')))}, size={sizes})"
    return ""


def _call_sites(
    function: str, names: list[str], drivers: list[Code]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """For each: the parameters that it passes, and the values that are plain to see."""
    for driver in drivers:
        constants: dict[str, str] = {}
        for statement in driver.tree.body:
            for call in calls_in(statement):
                if callee_of(call) == function:
                    passed = dict(zip(names, call.args, strict=False))
                    passed |= {k.arg: k.value for k in call.keywords if k.arg}
                    known = {name: _literal(value, constants) for name, value in passed.items()}
                    yield list(passed), {name: text for name, text in known.items() if text}
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    constants[name] = _literal(value, constants)


def _literal(node: ast.expr, constants: dict[str, str]) -> str:
    with suppress(ValueError, TypeError):
        return repr(ast.literal_eval(node))
    return constants.get(node.id, "") if isinstance(node, ast.Name) else ""
