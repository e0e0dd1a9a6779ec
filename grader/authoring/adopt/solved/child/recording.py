"""Runs a notebook or script a statement at a time, passing over what fails or is slow."""

import ast
import builtins
import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from . import arguments
from .calls import Watcher
from .case import FAILURES, Case, Run, Target
from .case_lines import case_of, find_shapes
from .conditions import points_inside
from .time_limit import OutOfTime, within
from .varying import shrunk

WATCH = "__watch__"  # The host puts a call of it after each marked definition.


class Recorder:
    def __init__(self, targets: list[dict[str, Any]], file: str, module: str) -> None:
        """`module` is the name under which a file that holds solutions is imported."""
        self.watcher = Watcher({one["id"]: Target(**one) for one in targets})
        self.failures: list[str] = []
        self.deadline, self.module = 0.0, module
        self.script = ModuleType("__main__")
        self.names = vars(self.script)
        self.names.update(__file__=str(Path(file).resolve()), __passing__=self._passing)
        self.names.update(__package__=module.rpartition(".")[0], display=print)
        setattr(builtins, WATCH, self.watcher.watch)
        setattr(time, "sleep", lambda seconds: None)  # noqa: B010
        with suppress(OSError):
            os.chdir(Path(file).parent)
        sys.path.insert(0, str(Path.cwd()))

    def run(self, text: str, seconds: float) -> None:
        name = f"<statement {len(arguments.statements)}>"
        self.deadline = time.process_time() + seconds
        with suppress(*FAILURES):
            tree, arguments.statements[name] = ast.parse(text), ast.parse(text)
            code = compile(ast.fix_missing_locations(_Guard().visit(tree)), name, "exec")
            within(seconds, lambda: exec(code, self.names))

    @contextmanager
    def _passing(self, *bound: str) -> Iterator[None]:
        if time.process_time() > self.deadline:
            raise OutOfTime
        self.watcher.repeats = self.watcher.depth = 0
        try:
            yield
        except FAILURES as error:
            for name in bound:  # Or later statements would mix an old value with new ones.
                self.names.pop(name, None)
            if not isinstance(error, NameError | OutOfTime):
                self.failures.append(f"{type(error).__name__}: {error}"[:200])

    def finish(self) -> tuple[bytes, list[str], dict[str, str], list[str]]:
        """The cases, the problems that have some, why others have none, and what failed."""
        watcher, cases = self.watcher, list[Case]()
        watcher.on = False
        if self.module and "." not in self.module:
            sys.modules[self.module] = self.script
        for module in {call.target.module for call in watcher.done}:
            with suppress(*FAILURES):
                import_module(module)
        for call in watcher.done:
            watcher.refused.setdefault(call.target.id, "its calls are too large or too slow")
            with suppress(*FAILURES):
                case = case_of(call)
                case.inside = points_inside(case.given)
                if case.earlier:
                    run = Run(case)
                    with suppress(ZeroDivisionError):  # The last line need not run for this.
                        run.go(lambda: 1 / 0, seconds=3)
                    find_shapes(case, run.names)
                cases += filter(None, [shrunk(case)])
        problems = sorted({case.problem for case in cases})
        return pickle.dumps(cases), problems, watcher.refused, list(dict.fromkeys(self.failures))


class _Guard(ast.NodeTransformer):
    """Lets a loop at the top level go on after one of its statements has failed."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Module | ast.For | ast.If | ast.With):
            return self.generic_visit(node)
        if not isinstance(node, ast.stmt) or getattr(node, "module", "") == "__future__":
            return node
        targets = node.targets if isinstance(node, ast.Assign) else []
        stored = (part for target in targets for part in ast.walk(target))
        bound = {n.id for n in stored if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        read = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
        names: list[ast.expr] = [ast.Constant(name) for name in bound - read]
        guard = ast.Call(ast.Name("__passing__", ast.Load()), names, [])
        return ast.copy_location(ast.With([ast.withitem(guard)], [node]), node)
