"""Runs a notebook or script a statement at a time, passing over what fails or runs long."""

import ast
import builtins
import inspect
import os
import sys
import time
import traceback
import unittest
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from grader.sandbox.values import Codec

from .keeping import Keeper
from .seeding import Seeding
from .tracing import Cut, Tracer
from .watching import Call, Watcher

WATCH = "__watch__"  # The host puts calls of it at the end of each solved module.
# In lines run: for one statement, for one script, and for each statement after that.
STATEMENT_STEPS, SCRIPT_STEPS, LAST_STEPS = 1_500_000, 8_000_000, 50_000
PIECE = 1 << 24


class Recorder:
    def __init__(self, course: dict[str, Any], file: str, module: str, shift: int) -> None:
        """`course` is the plan that `Scripts` makes. Students import `file` as `module`."""
        self.file, self.root = file, Path.cwd()
        self.marked = course["marked"].get(file, {})
        keeper = Keeper(course, file, module)
        self.tracer = Tracer(set(keeper.files), keeper.blocks, Seeding(shift))
        self.watcher = Watcher(self.tracer, keeper)
        self.failures: list[str] = []
        self.begun: set[int] = set()
        self.read: dict[str, None] = {}
        self.opened: dict[str, None] = {}
        self.written: set[str] = set()
        self.statements = _statements(ast.parse(course["files"][file]), course["examples"][file])
        sys.modules["__main__"] = script = ModuleType("__main__")
        self.names = vars(script)
        self.names.update(__file__=str(Path(file).resolve()), __passing__=self._passing)
        self.names.update(__package__=module.rpartition(".")[0], display=print)
        setattr(builtins, WATCH, self.watcher.watch)
        setattr(time, "sleep", lambda seconds: None)  # noqa: B010
        for runner in filter(None, (unittest, sys.modules.get("pytest"))):  # See `run_tests`.
            setattr(runner, "main", lambda *args, **kwargs: 0)  # noqa: B010
        with suppress(OSError):
            os.chdir(Path(file).parent)
        sys.path.insert(0, str(Path.cwd()))
        sys.addaudithook(self._note_file)

    def lines(self) -> list[int]:
        """Where each statement starts."""
        return [node.lineno for node in self.statements]

    def run(self, index: int) -> str:
        """Says whether the statement gave a call to keep, was cut with none, or neither."""
        node, kept = self.statements[index], len(self.watcher.kept)
        code = compile(ast.fix_missing_locations(ast.Module([node], [])), self.file, "exec")
        is_cut = self._limited(lambda: exec(code, self.names))
        for name, (line, problem) in self.marked.items():
            if line == node.lineno and name in self.names:
                self.names[name] = self.watcher.watch(self.names[name], problem)
        return "kept" if len(self.watcher.kept) > kept else "cut" if is_cut else ""

    def run_tests(self) -> bool:
        """Those that pytest or unittest would find, and `cases(rng)`. Says if any call was kept."""
        kept = len(self.watcher.kept)
        for name, thing in list(self.names.items()):
            if getattr(thing, "__module__", "") != "__main__" or hasattr(thing, "__marked__"):
                continue
            if name == "cases" and inspect.isfunction(thing):
                self._limited(lambda cases=thing: self._run_cases(cases))
            elif name.startswith("test") and inspect.isfunction(thing):
                for arguments in _parameters(thing):
                    self._limited(lambda test=thing, given=arguments: test(**given))
            elif isinstance(thing, type) and issubclass(thing, unittest.TestCase):
                for method in unittest.TestLoader().getTestCaseNames(thing):
                    self._limited(thing(method).debug)
        return len(self.watcher.kept) > kept

    def _run_cases(self, cases: Any) -> None:
        for function, *arguments in cases(np.random.default_rng(0)) or ():
            self.watcher.origin = self.file, cases.__code__.co_firstlineno
            with self._passing():
                function(*arguments)

    def _limited(self, work: Any) -> bool:
        tracer = self.tracer
        tracer.limit = tracer.steps + max(
            min(STATEMENT_STEPS, SCRIPT_STEPS - tracer.steps), LAST_STEPS
        )
        self.watcher.turns.clear()
        with suppress(Cut), self._passing():
            work()
        sys.settrace(None)
        return tracer.steps > tracer.limit

    @contextmanager
    def _passing(self, *bound: str) -> Iterator[None]:
        if (line := sys._getframe(2).f_lineno) not in self.begun:  # Each statement has a turn.
            self.begun.add(line)
            self.tracer.limit = max(self.tracer.limit, self.tracer.steps + LAST_STEPS)
        self.tracer.start()
        self.watcher.passed.clear()
        try:
            yield
        except BaseException as error:  # What pytest raises is no Exception.
            for name in bound:  # Or later statements would mix an old value with new ones.
                self.names.pop(name, None)
            if not isinstance(error, NameError | Cut):
                self.failures.append(f"{type(error).__name__}{self._place(error)}: {error}"[:200])

    def _place(self, error: BaseException) -> str:
        """Of the last line in another of the course's files."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [one for one in frames if one.filename in self.tracer.files - {self.file}]
        return f" in {own[-1].filename}, line {own[-1].lineno}" if own else ""

    def _note_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            name = os.path.relpath(arguments[0], self.root)
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(name)
            elif name not in self.written:
                self.read[name] = None
                path = Path(self.root, name)
                if self.watcher.depth and self.watcher.paths.isdisjoint([path, *path.parents]):
                    self.opened[name] = None

    def finish(self) -> int:
        """Packs all that was seen, for the host's `Recording`. Returns the number of pieces."""
        watcher, numbers = self.watcher, dict[Call, int]()

        def number(call: Call) -> int:
            if call not in numbers:
                links = [(number(earlier), index) for earlier, index in call.links]
                owner = number(call.owner) if call.owner else None
                calls.append(vars(call) | {"links": links, "owner": owner})
                numbers[call] = len(numbers)
            return numbers[call]

        calls: list[dict[str, Any]] = []
        seen = {
            "kept": [number(call) for call in watcher.kept],
            "calls": calls,
            "steps": self.tracer.steps,
            "drawing": self.tracer.drawing,
            "named": dict(watcher.named),
            "refused": watcher.refused,
            "failures": list(dict.fromkeys(self.failures)),
            "read": list(self.read),
            "opened": list(self.opened),
        }
        tree, bulk = Codec().pack(seen)
        self.packed = len(tree).to_bytes(8, "big") + tree + bulk
        return -(-len(self.packed) // PIECE)

    def piece(self, number: int) -> bytes:
        return self.packed[number * PIECE : (number + 1) * PIECE]


def _statements(tree: ast.Module, examples: list[tuple[int, str]]) -> list[ast.stmt]:
    """With the docstrings' examples at the end. A loop, or a function that the script only runs,
    goes on after one of its own statements has failed."""
    nodes: list[ast.stmt] = []
    for node in tree.body:
        is_main = isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test)
        nodes += node.body if isinstance(node, ast.If) and is_main else [node]
    for line, text in examples:
        nodes += ast.increment_lineno(ast.parse(text), line - 1).body
    run = {ast.unparse(n.value).partition("(")[0] for n in nodes if isinstance(n, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and (node.name in run or not node.args.args):
            is_script = not any(isinstance(n, ast.Return) and n.value for n in ast.walk(node))
            node.body = [_guarded(inner) for inner in node.body] if is_script else node.body
    return [n if isinstance(n, ast.FunctionDef | ast.ClassDef) else _guarded(n) for n in nodes]


def _guarded(node: ast.stmt) -> ast.stmt:
    if isinstance(node, ast.For | ast.If):
        node.body = [_guarded(inner) for inner in node.body]
        return node
    if not isinstance(node, ast.Assign | ast.Expr | ast.Assert | ast.With):
        return node
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    bound = {n.id for n in names} - {n.id for n in names if isinstance(n.ctx, ast.Load)}
    guard = ast.Call(ast.Name("__passing__", ast.Load()), [*map(ast.Constant, sorted(bound))], [])
    return ast.copy_location(ast.With([ast.withitem(guard)], [node]), node)


def _parameters(test: Any) -> Iterator[dict[str, Any]]:
    choices = []
    for mark in getattr(test, "pytestmark", ()):
        if mark.name == "parametrize":
            names, rows = mark.args
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            rows = [row if len(names) > 1 else [row] for row in rows]
            choices.append([dict(zip(names, row, strict=False)) for row in rows])
    for parts in product(*choices):
        arguments = {name: value for part in parts for name, value in part.items()}
        if arguments.keys() == inspect.signature(test).parameters.keys():
            yield arguments
