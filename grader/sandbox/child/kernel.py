"""Stands for Jupyter's kernel: it runs a notebook's cells, and a master's tests between them.

Student code can tamper with all of this. `grading/controls.py` is what finds that out.
"""

import ast
import io
import sys
from contextlib import nullcontext, redirect_stdout
from types import FunctionType, ModuleType

import numpy as np

from grader.sandbox.child.event_loop import event_loop
from grader.sandbox.child.files import lay_file
from grader.sandbox.child.loader import Loader
from grader.sandbox.child.stand_ins import install
from grader.sandbox.messages import MAX_OUTPUT

MAX_COPIED = 8 << 20  # Bytes.


class Kernel:
    def __init__(
        self, loader: Loader, name: str, stand_ins: list[str], files: dict[str, bytes]
    ) -> None:
        self.loader, self.name = loader, name
        install(stand_ins)
        np.seterr(divide="warn", over="warn", invalid="warn")  # A test may expect the warning.
        for path, content in (_to_write_on(loader, name) | files).items():
            lay_file(loader.folder / path, content)
        module = sys.modules["__main__"] = loader.load(name, until=0)
        self.names = self.scope = vars(module)
        self.names.update(__name__="__main__", display=_display, get_ipython=lambda: None)
        self.theirs: dict[str, object] = {}

    def run_cells(self, cells: list[tuple[int, int]], seed: str) -> None:
        """Each cell is a range of the script's lines. Any lines between them are passed over."""
        _, steps = self.loader.waiting[self.name]
        for first, last in cells:
            while steps and steps[0].line < first:
                steps.popleft()
            _close_figures()
            exec(seed, self.names)
            self.loader.load(self.name, until=last)

    def begin_test(self, scope: str, given: list[str]) -> None:
        """`given` are the master's own imports and functions, which the student may have hidden."""
        _close_figures()
        fresh: dict[str, object] = {}
        for source in given:
            exec(source, self.names, fresh)
        fresh = {n: value for n, value in fresh.items() if not _is_same(value, self.names.get(n))}
        self.theirs = {name: self.names[name] for name in fresh.keys() & self.names.keys()}
        self.names.update(fresh)
        scopes = {"notebook": self.names, "copy": dict(self.names), "apart": {"env": self.names}}
        self.scope = scopes[scope]

    def end_test(self) -> None:
        self.names.update(self.theirs)

    def run_statement(self, source: str, at_prompt: bool) -> list[str]:
        """At a prompt, it returns all that appears there, and that without what was printed."""
        appeared, shown = io.StringIO(), io.StringIO()

        def show(value: object) -> None:
            if value is not None:
                text = f"{value!r}\n"
                appeared.write(text)
                shown.write(text)
                self.scope["_"] = value

        tree, flags = ast.parse(source), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        if at_prompt:
            code = compile(ast.Interactive(tree.body), "<test>", "single", flags, dont_inherit=True)
        else:
            code = compile(tree, "<test>", "exec", flags, dont_inherit=True)
        sys.displayhook = show
        with redirect_stdout(appeared) if at_prompt else nullcontext():
            if waiting := eval(code, self.scope):  # It holds an `await`.
                event_loop().run_until_complete(waiting)
        return [text.getvalue()[:MAX_OUTPUT] for text in (appeared, shown)]


def _to_write_on(loader: Loader, name: str) -> dict[str, bytes]:
    """Handed-out files are links that cannot be written to, but a notebook may save one anew."""
    program = loader.program
    script, copies, room = program.files[program.modules[name].file], {}, MAX_COPIED
    for file in program.public:
        path = loader.folder / file
        if path.name.encode() in script and path.is_symlink() and path.stat().st_size < room:
            copies[file] = path.read_bytes()
            room -= len(copies[file])
    return copies


def _is_same(ours: object, theirs: object) -> bool:
    """A function that is unchanged keeps its identity, since a test may ask for that."""
    if isinstance(ours, FunctionType) and isinstance(theirs, FunctionType):
        parts = ("co_code", "co_consts", "co_names")
        return all(getattr(ours.__code__, p) == getattr(theirs.__code__, p) for p in parts)
    return ours is theirs


def _display(*values: object, **options: object) -> None:
    """What a kernel displays is no part of what a cell prints."""


def _close_figures() -> None:
    """A kernel does so after each cell."""
    pyplot: ModuleType | None = sys.modules.get("matplotlib.pyplot")
    if pyplot:
        pyplot.close("all")
