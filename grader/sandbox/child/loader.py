"""Imports a program's modules a statement at a time, so that one that fails costs only itself."""

import builtins
import marshal
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from grader.sandbox.child import forbidden
from grader.sandbox.child.event_loop import event_loop
from grader.sandbox.messages import END, Failure, Module, Place, Program, Step
from grader.sandbox.seeds import Draws
from grader.source.imports import below_src

_real_import = builtins.__import__


class SkippedError(Exception):
    """Stands for a statement that hung, or ended the process, when it was last run."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Loader:
    """A finder for `sys.meta_path`. Loaders take turns, so the reference's `util` and a student's
    can live in one process."""

    current: ClassVar["Loader | None"] = None

    def __init__(self, program: Program, folder: Path, any_package: bool = False) -> None:
        self.program, self.any_package = program, any_package
        self.folder = folder
        self.packages = {
            name.rsplit(".", depth)[0]
            for name in program.modules
            for depth in range(1, name.count(".") + 1)
        }
        self.names = self.packages | program.modules.keys()
        self.modules: dict[str, ModuleType] = {}
        self.displaced: dict[str, ModuleType] = {}  # Those that have the name of one of ours.
        self.waiting: dict[str, tuple[ModuleType, deque[Step]]] = {}  # Still to run, by module.
        self.until: dict[str, int] = {}
        self.draws = Draws()  # The notebook's.
        self.skipped: dict[Place, Failure] = {}
        self.announce: Callable[[Place], None] = lambda place: None
        self.running: list[Place] = []  # The statements under way, outermost first.
        self.survived: list[BaseException] = []
        self.lost: dict[str, BaseException] = {}  # A name, and the failure that left it undefined.
        self.lender = Loader(program.lent, folder / "reference") if program.lent else None
        builtins.__import__ = _import

    @contextmanager
    def active(self) -> Iterator[None]:
        outer = Loader.current
        switch_to(self)
        try:
            yield
        finally:
            switch_to(outer)

    def load(self, name: str, until: int = END) -> ModuleType:
        """A notebook pauses above the line `until`, and a later call takes it further."""
        with self.active():
            if name in self.waiting and self.running:  # It is importing itself.
                return import_module(name)
            self.until[name] = until
            module = import_module(name)
            self._go_on(name)
            return module

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.names:
            return None
        loader: Any = self
        module = self.program.modules.get(name)
        spec = ModuleSpec(name, loader, origin=str(self.folder / module.file) if module else None)
        spec.has_location = module is not None
        if name in self.packages or (module and module.file.endswith("__init__.py")):
            spec.submodule_search_locations = [str(self.folder.joinpath(*name.split(".")))]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self.program.modules.get(name) or Module("")
        if source.syntax_error and name not in self.program.borrowed:
            message, line, column, text = source.syntax_error
            raise SyntaxError(message, (source.file, line, column, text))
        self.modules[name] = module
        if source.steps:
            self.waiting[name] = module, deque(source.steps)
            self._go_on(name)
        if self.lender and name in self.program.borrowed:
            lent = vars(self.lender.load(name))
            vars(module).update({key: lent[key] for key in lent.keys() - vars(module).keys()})

    def _go_on(self, name: str) -> None:
        if name in self.waiting:
            module, steps = self.waiting[name]
            source = self.program.modules.get(name) or Module("")
            with self.draws.resumed() if source.is_notebook else nullcontext():
                while steps and steps[0].line < self.until.get(name, END):
                    step = steps.popleft()
                    self._run(step, source.file, vars(module))
                    self._borrow(name, module, step.names)

    def _run(self, step: Step, file: str, namespace: dict[str, Any]) -> None:
        self.running.append(place := (file, step.line))
        try:
            if place in self.skipped:
                raise SkippedError(self.skipped[place])
            if step.risky:
                self.announce(place)
            with nullcontext() if place in self.program.judged else forbidden.excused():
                if waiting := eval(marshal.loads(step.code), namespace):  # It holds an `await`.
                    event_loop().run_until_complete(waiting)
        except BaseException as error:
            cause = self.cause_of(error)
            if cause not in self.survived and place not in self.program.quiet:
                self.survived.append(cause)
            self.lost |= dict.fromkeys(step.names, cause)
        finally:
            self.running.pop()
            if step.risky:
                self.announce(self.running[-1] if self.running else ("", 0))

    def _borrow(self, called: str, module: ModuleType, defined: list[str]) -> None:
        """Puts the reference's definitions in the place of those that were just made."""
        for name in self.program.borrowed.get(called, ()):
            top, _, method = name.partition(".")
            if self.lender and top in defined:
                lent, own = getattr(self.lender.load(called), top), vars(module).get(top)
                if method and isinstance(own, type):
                    setattr(own, method, vars(lent)[method])
                else:
                    setattr(module, top, _with_extras(lent, own))

    def import_for(
        self, name: str, scope: dict[str, Any], fromlist: Sequence[str], level: int
    ) -> Any:
        """`import`, where the source folder may be treated as a package: `src.util`, `.util`."""
        if level and not scope.get("__package__"):
            level = 0
        elif "src" not in self.names and (inner := below_src(name, ".")) != name:
            name = inner if fromlist else ""
        if not name and not level:
            return _SourceFolder(self)
        with self.active():
            top = name.partition(".")[0]
            found = _real_import(name, scope, None, fromlist, level)
            if not level and not self.any_package and not self._may_import(top):
                raise ModuleNotFoundError(f"No module named {top!r}", name=top)
            return found

    def _may_import(self, top: str) -> bool:
        if top in self.names or top in self.program.allowed or top in sys.stdlib_module_names:
            return True
        spec = getattr(sys.modules.get(top), "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return not spec or any(Path(place or "").is_relative_to(self.folder) for place in places)

    def cause_of(self, error: BaseException) -> BaseException:
        """The top-level failure that explains a missing name, or else the error itself."""
        pattern = r"(?:^name|^module .* has no attribute|^cannot import name) '(\w+)'"
        if isinstance(error, NameError | AttributeError | ImportError):
            missing = re.search(pattern, str(error))
            if missing and not str(error).startswith("module 'numpy"):
                return self.lost.get(missing[1]) or self.lost.get("*") or error
        return error


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    loader = globals.get("__loader__") if type(globals) is dict else None
    if type(loader) is Loader:
        return loader.import_for(name, globals, fromlist or (), level)
    return _real_import(name, globals, locals, fromlist, level)


class _SourceFolder:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return self._loader.load(name) if name in self._loader.names else self


def switch_to(loader: Loader | None) -> None:
    old = Loader.current
    if old is loader:
        return
    if old:
        with suppress(ValueError):
            sys.meta_path.remove(old)
        old.modules = {name: sys.modules.pop(name) for name in old.names & sys.modules.keys()}
        sys.modules.update(old.displaced)
    if loader:
        # A file called queue.py hides the standard library's, as it does beside any script.
        taken = loader.names & sys.modules.keys()
        loader.displaced = {name: sys.modules.pop(name) for name in taken}
        sys.meta_path.insert(0, loader)
        sys.modules.update(loader.modules)
    Loader.current = loader


def _with_extras(lent: object, own: object) -> object:
    """The reference's class, with the methods that only the student's has."""
    if lent is own or not (isinstance(lent, type) and isinstance(own, type)):
        return lent
    extras = {name: value for name, value in vars(own).items() if not hasattr(lent, name)}
    return type(lent.__name__, (lent,), extras | {"__module__": lent.__module__})
