"""Writes an argument that is not data, such as a dtype or a function, as Python."""

import ast
import builtins
import inspect
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from .free_choices import is_own

LIBRARIES = {"numpy": "np", "math": "math", "torch": "torch", "operator": "operator"}
# Those of the notebooks and scripts, by the file name that they were compiled under.
statements: dict[str, ast.AST] = {}


class NoCodeError(Exception):
    """Its text says what kind of thing cannot be written."""


@dataclass(frozen=True)
class Code:
    expression: str
    imports: tuple[str, ...] = ()
    before: tuple[str, ...] = ()  # The statements that it needs.
    problem: str = ""


def code_for(value: Any) -> Code:
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if target := inspect.isfunction(value) and getattr(value, "target", None):
        return Code(f"student.{target.module}.{target.name}", problem=target.id)
    if kind == "torch.dtype":
        return Code(str(value), ("import torch",))
    if kind == "torch.device" or isinstance(value, range):
        return Code(repr(value if isinstance(value, range) else "cpu"))
    if isinstance(value, np.dtype):
        value = value.type
    if isinstance(value, np.random.Generator | np.random.RandomState):
        maker = "default_rng" if isinstance(value, np.random.Generator) else "RandomState"
        return Code(f"np.random.{maker}(0)", ("import numpy as np",))
    name = str(getattr(value, "__name__", ""))
    if getattr(builtins, name, None) is value:
        return Code(name)
    for library, alias in LIBRARIES.items():
        if getattr(sys.modules.get(library), name, None) is value:
            return Code(f"{alias}.{name}", (_import(library, alias),))
    if inspect.isfunction(value) and value.__code__.co_filename in statements:
        return _copy_of(value)
    module = sys.modules.get(getattr(value, "__module__", ""))
    if module and is_own(vars(module)) and getattr(module, name, None) is value:
        return Code(f"student.{module.__name__}.{name}")
    raise NoCodeError("a function" if inspect.isroutine(value) else f"a {type(value).__name__}")


def _copy_of(function: Any) -> Code:
    """A function of a notebook's that needs nothing but libraries and numbers."""
    code = function.__code__
    found = [
        node
        for node in ast.walk(statements[code.co_filename])
        if isinstance(node, ast.Lambda | ast.FunctionDef) and node.lineno == code.co_firstlineno
    ]
    if len(found) > 1:  # Several on one line are told apart by what they compile to.
        found = [node for node in found if _is_same(node, code)]
    if not found:
        raise NoCodeError("a function")
    node, imports, before = found[0], [], []
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    words = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    for name in sorted(words & outside.keys() - {*code.co_varnames, function.__name__}):
        value = outside[name]
        if inspect.ismodule(value) and value.__name__ in LIBRARIES:
            imports.append(_import(value.__name__, name))
        elif type(value) in (int, float, bool, str):
            before.append(f"{name} = {value!r}")
        elif callable(value) and not inspect.isfunction(value):
            inner = code_for(value)
            imports += inner.imports
            before.append(f"{name} = {inner.expression}")
        else:
            raise NoCodeError("a function that uses a notebook's variables")
    if isinstance(node, ast.Lambda):
        return Code(ast.unparse(node), tuple(imports), tuple(before))
    return Code(node.name, tuple(imports), (*before, ast.unparse(node)))


def _is_same(node: ast.AST, code: Any) -> bool:
    other = next(filter(inspect.iscode, compile(ast.unparse(node), "", "exec").co_consts))
    return all(getattr(other, p) == getattr(code, p) for p in ("co_code", "co_consts", "co_names"))


def _import(library: str, alias: str) -> str:
    return f"import {library}" + f" as {alias}" * (alias != library)
