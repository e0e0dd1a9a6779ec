"""Copies an argument as plain data. What is not data becomes Python that builds it again."""

import ast
import builtins
import copy
import dis
import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePath
from textwrap import indent
from typing import Any

import numpy as np

from grader.sandbox import tables, tensors

from .sequel import Sequel

SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic)
# A dict with one of these keys stands for a value that is not data.
BUILT, FILE, LINK = "<built>", "<file>", "<link>"


class CannotKeepError(Exception):
    """Its text says what kind of thing it was."""


def is_array(value: object) -> bool:
    is_plain = type(value) is np.ndarray and not value.dtype.hasobject and not value.dtype.names
    return is_plain or tensors.is_tensor(value) or tensors.is_jax_array(value)


def size_of(value: Any) -> int:
    """In numbers, roughly."""
    if isinstance(value, dict | list | tuple):
        return 1 + sum(map(size_of, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str | bytes):
        return 1 + len(value) // 8
    shape = getattr(value, "shape", None)
    return int(np.prod(shape)) if isinstance(shape, tuple) else 1


def copied(value: Any, other: Callable[[Any], Any]) -> Any:
    """`other` gives what stands for each part that is not data."""
    if isinstance(value, SCALARS):
        return value
    if type(value) in (list, tuple):
        return type(value)(copied(item, other) for item in value)
    if type(value) is dict and all(isinstance(key, (*SCALARS, tuple)) for key in value):
        return {key: copied(item, other) for key, item in value.items()}
    if type(value) in (set, frozenset) and all(isinstance(v, (*SCALARS, tuple)) for v in value):
        return type(value)(value)
    if tensors.is_tensor(value):
        return tensors.build(np.array(tensors.as_array(value)), *tensors.parts_of(value)[1:])
    if is_array(value):
        return np.array(value)
    return copy.deepcopy(value) if tables.parts_of(value) else other(value)


class Keeper:
    def __init__(self, course: dict[str, Any], script: str, module: str) -> None:
        """`module` is the name that students import the running `script` by."""
        self.script, self.module = script, module
        self.files: dict[str, str] = course["files"]
        self.held = set(course["held"])  # The files that students get.
        self.blocks = {(name, n) for name, lines in course["blocks"].items() for n in lines}
        self.builds = 0  # Since the watcher last counted them.
        self.tree = cache(lambda file: ast.parse(self.files[file]))
        self.nodes = cache(lambda file: list(ast.walk(self.tree(file))))

    def kept(self, value: Any) -> Any:
        return copied(value, self.built)

    def file(self, value: Any) -> dict[str, Any] | None:
        """If it is the path of one of the course's data files."""
        if not isinstance(value, str | PurePath) or not 0 < len(str(value)) < 200:
            return None
        try:
            return {FILE: [Path(value).name, isinstance(value, str), Path(value).read_bytes()]}
        except (OSError, ValueError):
            return None

    def built(self, value: Any) -> dict[str, Any]:
        recipe, self.builds = _Recipe(self), self.builds + 1
        try:
            recipe.bind("value", value)
        except RecursionError:
            raise CannotKeepError("an object that holds itself") from None
        return {BUILT: ["\n".join(recipe.lines), recipe.values]}

    def assertions(self, sequel: Sequel, variables: dict[str, Any], passed: list[str]) -> Any:
        """A function of a result, and of the variables that were `passed` to the call."""
        recipe = _Recipe(self)
        read = _globals_in(compile(sequel.function(passed), "", "exec")) - {"value"}
        for name in sorted(read & variables.keys()):
            recipe.bind(name, variables[name])
        return {BUILT: ["\n".join([*recipe.lines, sequel.function(passed)]), recipe.values]}

    def file_of(self, thing: Any) -> str:
        if thing.__module__ == "__main__":
            return self.script
        name = str(thing.__module__).replace(".", "/")
        return next((f for f in (f"{name}.py", f"{name}/__init__.py") if f in self.files), "")

    def node_of(self, thing: Any, file: str) -> Any:
        if isinstance(thing, type):
            found = [n for n in self.nodes(file) if isinstance(n, ast.ClassDef)]
            matches: list[ast.AST] = [node for node in found if node.name == thing.__name__]
        else:
            functions = (n for n in self.nodes(file) if isinstance(n, ast.Lambda | ast.FunctionDef))
            matches = [node for node in functions if node.lineno == thing.__code__.co_firstlineno]
            if len(matches) > 1:  # Several on one line are told apart by their constants and names.
                matches = [node for node in matches if _compiles_to(node, thing.__code__)]
        if not matches:
            raise CannotKeepError("a function whose text cannot be found")
        return matches[-1]


class _Recipe:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.lines: list[str] = []
        self.values: dict[str, Any] = {}
        self.bound: dict[str, Any] = {}

    def bind(self, name: str, value: Any) -> None:
        if name in self.bound:
            if self.bound[name] is not value:
                raise CannotKeepError(f"functions that mean different things by `{name}`")
            return
        self.bound[name] = value
        try:
            self.values[name] = copied(value, refuse)
        except CannotKeepError:
            if (expression := self._expression(value)) != name:
                self.lines.append(f"{name} = {expression}")

    def _part(self, value: Any) -> str:
        if type(value) in (type(None), bool, int, str):
            return repr(value)
        known = (name for name, other in self.bound.items() if other is value)
        self.bind(name := next(known, f"part{len(self.bound)}"), value)
        return name

    def _expression(self, value: Any) -> str:
        if type(value) in (list, tuple):
            return f"{type(value).__name__}([{', '.join(map(self._part, value))}])"
        if isinstance(value, tuple) and (fields := getattr(value, "_fields", None)):
            kind = f"{self._imported('collections')}.namedtuple({type(value).__name__!r}, {fields})"
            if self.keeper.file_of(type(value)) in self.keeper.held - {self.keeper.script}:
                kind = self._part(type(value))
            return f"{kind}({', '.join(map(self._part, value))})"
        if type(value) is dict:
            pairs = (f"{self._part(key)}: {self._part(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if inspect.ismodule(value):
            return self._imported(value.__name__)
        if inspect.ismethod(value):
            return f"{self._part(value.__self__)}.{value.__name__}"
        if inspect.isfunction(value) or isinstance(value, type):
            if file := self.keeper.file_of(value):
                return self._defined(inspect.unwrap(value), file)
        elif self.keeper.file_of(type(value)):
            return self._instance(value)
        return self._of_library(value)

    def _defined(self, thing: Any, file: str) -> str:
        """The student's own, if they have it, and else as the script wrote it."""
        keeper, name = self.keeper, thing.__name__
        module = keeper.module if file == keeper.script else thing.__module__
        is_held = file in keeper.held and thing.__qualname__ == name
        is_held = is_held and hasattr(sys.modules[thing.__module__], name)
        line = getattr(getattr(thing, "__code__", None), "co_firstlineno", 0)
        is_given = file != keeper.script and (file, line) not in keeper.blocks
        if is_held and (is_given or getattr(thing, "__marked__", False)):
            return f"{self._imported(module)}.{name}"
        is_bare = all(key[:2] == "__" and not callable(part) for key, part in vars(thing).items())
        if isinstance(thing, type) and thing.__bases__ == (object,) and is_bare and not is_held:
            return f"type({name!r}, (), {{}})"
        node = keeper.node_of(thing, file)
        if (file, node.lineno) in keeper.blocks:
            raise CannotKeepError("something that is defined in a solution")
        outside = vars(sys.modules[thing.__module__])
        if inspect.isfunction(thing):
            outside = outside | dict(inspect.getclosurevars(thing).nonlocals)
        for used in sorted(
            _globals_in(compile(ast.unparse(node), "", "exec")) & outside.keys() - {name}
        ):
            self.bind(used, outside[used])
        if isinstance(node, ast.Lambda):
            return ast.unparse(node)
        text = ast.unparse(node)
        if is_held and isinstance(thing, type):
            own = f"try:\n    from {module} import {name}\nexcept ImportError:\n"
            text = own + indent(text, "    ")
        self.lines.append(text)
        return str(name)

    def _instance(self, value: Any) -> str:
        if not hasattr(value, "__dict__") or isinstance(value, dict | list | tuple | set):
            raise CannotKeepError(f"a {type(value).__name__}")
        name = next(name for name, other in self.bound.items() if other is value)
        self.lines.append(f"{name} = object.__new__({self._part(type(value))})")
        for key, part in vars(value).items():
            self.lines.append(f"vars({name})[{key!r}] = {self._part(part)}")
        return name

    def _of_library(self, value: Any) -> str:
        module, name = getattr(value, "__module__", None) or "numpy", getattr(value, "__name__", "")
        if getattr(builtins, name, None) is value or isinstance(value, range):
            return name or repr(value)
        if getattr(sys.modules.get(module), name, None) is value:
            return f"{self._imported(module)}.{name}"
        if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
            return f"{self._imported('torch')}.{str(value).removeprefix('torch.')}"
        if isinstance(value, np.random.Generator | np.random.RandomState):
            maker = "default_rng" if isinstance(value, np.random.Generator) else "RandomState"
            return f"{self._imported('numpy')}.random.{maker}(0)"
        try:
            raw = pickle.dumps(value, protocol=4)
        except Exception:
            raise CannotKeepError(f"a {type(value).__name__}") from None
        return f"{self._imported('pickle')}.loads({self._part(raw)})"

    def _imported(self, module: str) -> str:
        self.lines.append(f"import {module}")
        return module


def refuse(value: object) -> None:
    raise CannotKeepError


def _globals_in(code: Any) -> set[str]:
    """As Python compiled it, since the sandbox cannot read `grader.source`."""
    loads = (
        one for one in dis.get_instructions(code) if one.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    inner = map(_globals_in, filter(inspect.iscode, code.co_consts))
    return {one.argval for one in loads}.union(*inner)


def _compiles_to(node: ast.AST, code: Any) -> bool:
    other = next(filter(inspect.iscode, compile(ast.unparse(node), "", "exec").co_consts))
    names = [{*one.co_names, *one.co_freevars} for one in (other, code)]
    same_code = bool(code.co_freevars) or other.co_code == code.co_code
    return same_code and names[0] == names[1] and other.co_consts == code.co_consts
