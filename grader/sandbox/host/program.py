"""Compiles a submission once, for all the children that will run it."""

import __future__

import ast
import builtins
import marshal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any

from grader.model.packages import import_names
from grader.sandbox.child.forbidden import LOOPED, USED
from grader.sandbox.messages import Module, Program, Step
from grader.source.imports import module_name
from grader.source.names import bound_by
from grader.source.tree import acts


def make_program(
    files: dict[str, bytes],
    packages: tuple[str, ...],
    handed_out: Mapping[str, bytes] | None = None,
    folder: str = "",
) -> Program:
    """With `handed_out`, each line that is not in it is watched for what `forbid` names.

    Tracebacks show each file's name after `folder`.
    """
    modules = {
        module_name(file): compile_module(
            source, file, folder, None if handed_out is None else handed_out.get(file, b"")
        )
        for file, source in files.items()
        if file.endswith(".py")
    }
    return Program(files, modules, import_names(packages), watched=handed_out is not None)


@lru_cache(maxsize=256)
def compile_module(source: bytes, file: str, folder: str, stub: bytes | None) -> Module:
    try:
        with warnings.catch_warnings(record=True):
            # As text: it has been made UTF-8, whatever its `coding` comment may say.
            tree = ast.parse(source.decode(), file)
            if stub is not None:
                tree = _Watcher(source, stub).visit(tree)
            return Module(file, list(_steps(tree, folder + file)))
    except SyntaxError as error:
        place = error.lineno or 1, error.offset or 0, error.text or ""
        return Module(file, syntax_error=(error.msg, *place))
    except (ValueError, RecursionError, MemoryError) as error:
        return Module(file, syntax_error=(str(error) or "it is nested too deeply", 1, 0, ""))


def _steps(tree: ast.Module, path: str) -> Iterator[Step]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # As a notebook's kernel does.
    for number, whole in enumerate(tree.body):
        if number and isinstance(whole, ast.Expr) and isinstance(whole.value, ast.Constant):
            continue  # On its own, it would become the module's docstring.
        for node in _parts(whole):
            code = compile(ast.Module([node], []), path, "exec", flags, dont_inherit=True)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            yield Step(whole.lineno, marshal.dumps(code), sorted(bound_by(node)), acts(node))


def _parts(statement: ast.stmt) -> Iterator[ast.stmt]:
    """`import seaborn, numpy` is two imports, of which the second works without the first."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in statement.names:
            single = copy(statement)
            single.names = [alias]
            yield single
        return
    yield statement
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()])):
            yield from _constants_under(statement)


def _constants_under(guard: ast.If) -> Iterator[ast.stmt]:
    """Run as a script, the file's functions would see what is set under its `__main__` guard."""
    for node in guard.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) if not hasattr(builtins, name):
                with suppress(ValueError, TypeError, SyntaxError):
                    line = f"globals().setdefault({name!r}, {ast.literal_eval(node.value)!r})"
                    yield ast.increment_lineno(ast.parse(line).body[0], node.lineno - 1)


class _Watcher(ast.NodeTransformer):
    """Passes what is called, what is passed to a call and what is looped over to `forbidden`."""

    def __init__(self, source: bytes, stub: bytes) -> None:
        given = {line.strip() for line in stub.splitlines()}
        lines = enumerate(source.splitlines(), 1)
        self.own = {number for number, line in lines if line.strip() not in given}

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        if isinstance(node, ast.Call):
            node.func = self._through(USED, node.func)
            node.args = [self._passed(argument) for argument in node.args]
        elif isinstance(node, ast.keyword):
            node.value = self._passed(node.value)
        elif isinstance(node, ast.For | ast.comprehension):
            node.iter = self._through(LOOPED, node.iter)
        elif isinstance(node, ast.While):
            node.test = self._through(LOOPED, node.test)
        return node

    def _passed(self, node: ast.expr) -> ast.expr:
        return self._through(USED, node) if isinstance(node, ast.Name | ast.Attribute) else node

    def _through(self, function: str, node: ast.expr) -> ast.expr:
        if node.lineno not in self.own:
            return node
        name = ast.copy_location(ast.Name(function, ast.Load()), node)
        return ast.copy_location(ast.Call(name, [node], []), node)
