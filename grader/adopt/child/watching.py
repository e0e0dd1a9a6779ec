"""Watches the marked functions and classes, and keeps the first few calls of each kind."""

import dis
import inspect
import os
import pickle
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from grader.sandbox import tensors

from .keeping import LINK, SCALARS, CannotKeepError, Keeper, copied, is_array, refuse, size_of
from .sequel import Sequel, sequel_of
from .tracing import Cut, Place, Tracer

# Of the calls to one function: by the script, and as many by other solutions.
MAX_KINDS, MAX_LATE = 24, 80
MAX_SIZE = 8_000_000  # Numbers in one call's arguments.
MAX_KEPT = 40_000_000  # In all the calls that are kept, and as many in those that may yet be.
SMALL, MOST_SMALL, MOST_LARGE = 200, 8, 2  # How many calls of one kind are kept, by their size.
# Calls from one line are kept at these turns too, so that a long loop is seen to its end.
TURNS, SMALL_ENOUGH = {round(1.6**power) for power in range(24)}, 20_000
MAX_REPEATS = 12  # Calls in a row with the very same arguments, as a numerical gradient makes.
MAX_CHAIN = 12  # Earlier calls that one call's arguments are traced back through.
MAX_DEPTH, MAX_PARTS = 4, 12  # How far into a constructor's arguments objects are looked for.
SELF = -1  # In a link, in the place of a result's index.


@dataclass(eq=False)
class Call:
    problem: str
    method: str  # "" for a function.
    origin: Place  # The script's line.
    is_nested: bool  # A solution's line made it.
    after_draw: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)
    positional: int = 0  # How many of them were passed by position.
    links: list[tuple["Call", int]] = field(default_factory=list)
    owner: "Call | None" = None  # The last call that changed its instance.
    sets: dict[str, Any] = field(default_factory=dict)  # Attributes, as the script has set them.
    changed: list[str] = field(default_factory=list)  # The attributes that it changed.
    raises: str = ""
    asserts: Any = None  # A function that makes the script's assertions about a result.
    read_later: dict[str, str] = field(default_factory=dict)  # The script's name for a parameter.
    kind: str = ""
    size: int = 0
    steps: int = 0
    lines: set[Place] = field(default_factory=set)
    chain: int = 0  # How many calls lie behind it, along the longest way.
    results: list[str] = field(default_factory=list)  # What each is: see `_sort_of`.


@dataclass
class Tracked:
    instance: object
    last: Call | None = None
    seen: dict[str, bytes] = field(default_factory=dict)  # Its attributes, after the last call.
    busy: bool = False
    given: list[object] = field(default_factory=list)  # The course's objects that it was made with.


class Watcher:
    def __init__(self, tracer: Tracer, keeper: Keeper) -> None:
        self.tracer, self.keeper = tracer, keeper
        self.kept: list[Call] = []
        self.marked: set[str] = set()
        self.origin = keeper.script, 1
        self.sequels: dict[tuple[str, int, str], Sequel] = {}
        self.turns: Counter[object] = Counter()  # Calls from each line, in this statement.
        self.late: Counter[object] = Counter()  # Those that were kept only for their turn.
        self.kinds: dict[tuple[str, str, bool], Counter[str]] = defaultdict(Counter)
        self.refused: dict[str, str] = {}  # Problem: why a call of it could not be kept.
        self.named: dict[str, set[str]] = defaultdict(set)  # The attributes that given lines use.
        # By the `id` of a result, oldest first: itself, and the calls that returned it, by depth.
        self.made: dict[int, tuple[Any, dict[int, tuple[Call, int]]]] = {}
        self.instances: dict[int, Tracked] = {}
        self.passed: dict[tuple[str, str], tuple[list[Any], int]] = {}
        self.remembered = self.kept_size = self.depth = 0
        self.after_draw = False
        self.paths: set[Path] = set()  # What the outermost call's arguments would name, as paths.

    def watch(self, thing: Any, problem: str) -> Any:
        thing.__marked__ = True
        self.marked.add(thing.__name__)
        if not isinstance(thing, type):
            return self._wrapped(thing, problem, "")
        own = [base for base in thing.__mro__ if base.__module__ == thing.__module__]
        for name in {"__init__", *(name for base in own for name in vars(base))}:
            method = inspect.getattr_static(thing, name)
            if name == "__init__" and method is object.__init__:
                method = lambda self: None  # noqa: E731
            if inspect.isfunction(method) and (name in ("__init__", "__call__") or name[0] != "_"):
                setattr(thing, name, self._wrapped(method, problem, name, thing))
        for name in "__getattribute__", "__setattr__":
            setattr(thing, name, self._noting(getattr(thing, name), problem))
        return thing

    def _noting(self, access: Callable[..., Any], problem: str) -> Callable[..., Any]:
        def noted(instance: object, name: str, *value: object) -> Any:
            if self.tracer.is_given(sys._getframe(1)):
                self.named[problem].add(name)
            return access(instance, name, *value)

        return noted

    def _wrapped(self, function: Any, problem: str, method: str, of: Any = None) -> Any:
        signature = inspect.signature(function)

        @wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            owner = self.instances.get(id(args[0])) if method and args else None
            if method == "__init__" and owner is None and type(args[0]) is of:
                owner = self.instances[id(args[0])] = Tracked(args[0])
            if method and (owner is None or owner.busy or type(args[0]) is not of):
                return function(*args, **kwargs)
            inputs = _by_name(signature, args, kwargs, bool(method))
            call = Call(problem, method, *self._origin())
            if not self.depth:
                names = (value for value in inputs.values() if isinstance(value, str | Path))
                self.paths = {Path(os.path.abspath(name)) for name in names if name}  # noqa: PTH100
            call.positional = len(args) - bool(method)
            self._count_repeats(call, [*args, *kwargs.values()])
            is_whole = self._copy_inputs(call, inputs, owner)
            if is_whole and not call.is_nested:
                self._note_sequel(call, inputs, sys._getframe(1), function.__name__)
            if owner and method == "__init__":
                owner.given = self._objects_in(list(inputs.values()))
            before = [*map(_attributes, owner.given)] if owner and is_whole else []
            try:
                result = self._run(call, owner, lambda: function(*args, **kwargs))
            except Exception as error:
                call.raises, call.results = self._raised_on_purpose(error), ["none"]
                if is_whole and call.raises and not call.is_nested:
                    self._keep(call)
                raise
            is_silent = result is None and method != "__init__"
            if owner and before and is_silent and before != [*map(_attributes, owner.given)]:
                # That change is its real result. What else it sets would be no fair test of it.
                self.refused[problem] = "it works by changing an object that its class was given"
                is_whole = False
            if owner:
                self._note_changes(call, owner, is_whole)
            if is_whole:
                self._keep(call)
            return self._remember(call, result, inputs) if is_whole else result

        return watched

    def _raised_on_purpose(self, error: Exception) -> str:
        """Its built-in class, if a `raise` statement of the solution raised it."""
        last: Any = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        is_own = (code.co_filename, last.tb_lineno) in self.tracer.blocks
        is_raise = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
        return kind.__name__ if is_own and is_raise and kind is not AssertionError else ""

    def _origin(self) -> tuple[Place, bool]:
        """The line that made the outermost watched call, and whether a solution made this one."""
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        places = [(frame.f_code.co_filename, frame.f_lineno) for frame in frames]
        if not self.depth:
            self.origin = next((p for p in places if p[0] in self.tracer.files), self.origin)
        return self.origin, not self.tracer.blocks.isdisjoint(places)

    def _note_sequel(self, call: Call, inputs: dict[str, Any], caller: Any, name: str) -> None:
        file, line = caller.f_code.co_filename, caller.f_lineno
        if file not in self.tracer.files:
            return
        if (file, line, name) not in self.sequels:
            found = sequel_of(self.keeper.tree(file), line, name, self.marked)
            self.sequels[file, line, name] = found
        sequel, variables = self.sequels[file, line, name], caller.f_globals | caller.f_locals
        for parameter, value in inputs.items():
            names = (name for name in sorted(sequel.reads) if variables.get(name) is value)
            if not isinstance(value, SCALARS) and (variable := next(names, "")):
                call.read_later[parameter] = variable
        if sequel.asserts and not call.method:
            with suppress(CannotKeepError, SyntaxError):
                passed = sorted({*call.read_later.values()})
                call.asserts = self.keeper.assertions(sequel, variables, passed)

    def _count_repeats(self, call: Call, values: list[Any]) -> None:
        objects = [value for value in values if not isinstance(value, SCALARS)]
        before, repeats = self.passed.get((call.problem, call.method), ([], 0))
        same = any(map(is_array, objects)) and [*map(id, before)] == [*map(id, values)]
        self.passed[call.problem, call.method] = values, repeats + 1 if same else 0
        if same and repeats >= MAX_REPEATS and not self.depth:
            raise Cut

    def _copy_inputs(self, call: Call, inputs: dict[str, Any], owner: Tracked | None) -> bool:
        call.size, call.kind = size_of(inputs), repr(_kind(inputs))
        try:
            if call.size > MAX_SIZE:
                raise CannotKeepError(f"over {MAX_SIZE:,} numbers")
            if owner and call.method != "__init__":
                if owner.last is None:
                    return False
                call.owner, now = owner.last, _attributes(owner.instance)
                changed = (name for name in now if now[name] != owner.seen.get(name))
                call.sets = {name: self.keeper.kept(vars(owner.instance)[name]) for name in changed}
                owner.seen = now
                call.kind += f" after {min(call.owner.chain, 2)}"
            call.arguments = {name: self._argument(call, v) for name, v in inputs.items()}
        except CannotKeepError as error:
            self.refused[call.problem] = (
                f"it is passed {error}. Add a call with small, plain inputs"
            )
            return False
        earlier = [*(link for link, _ in call.links), *filter(None, [call.owner])]
        call.chain = max((one.chain + 1 for one in earlier), default=0)
        if call.chain > MAX_CHAIN:  # Or a training loop would keep all of its calls alive.
            call.links, call.owner = [], None
        return True

    def _argument(self, call: Call, value: Any, depth: int = 0) -> Any:
        owner = self.instances.get(id(value))
        if owner and owner.last and not owner.busy:
            call.links.append((owner.last, SELF))
            return {LINK: [len(call.links) - 1]}
        if id(value) in self.made:
            # Where one solution hands on another's result, each caller knows only its own callee.
            makers = self.made[id(value)][1]
            call.links.append(makers.get(self.depth) or makers[min(makers)])
            with suppress(CannotKeepError):
                # An object of the solver's own class is never handed to a student.
                is_known = isinstance(value, dict | list | tuple) or self._is_record(value)
                other = self.keeper.built if is_known else refuse
                return {LINK: [len(call.links) - 1, copied(value, other)]}
            return {LINK: [len(call.links) - 1]}
        if depth < 2 and type(value) in (list, tuple) and len(value) <= 20:
            return type(value)(self._argument(call, item, depth + 1) for item in value)
        if depth < 2 and type(value) is dict and len(value) <= 20:
            return {key: self._argument(call, item, depth + 1) for key, item in value.items()}
        return (not depth and self.keeper.file(value)) or self.keeper.kept(value)

    def _run(self, call: Call, owner: Tracked | None, work: Callable[[], Any]) -> Any:
        tracer = self.tracer
        outer, tracer.reached, start = tracer.reached, call.lines, tracer.steps
        if not self.depth:
            self.after_draw = tracer.seeding.has_drawn()
        call.after_draw = self.after_draw
        self.depth += 1
        if owner:
            owner.busy = True
        try:
            return work()
        finally:
            self.depth -= 1
            if owner:
                owner.busy = False
            tracer.reached, call.steps = outer, tracer.steps - start
            outer.update(call.lines)
            # Watching a call takes longer than a line, most of all with large arrays or objects.
            tracer.steps += 20 + call.size // 100 + 2000 * self.keeper.builds
            self.keeper.builds = 0

    def _note_changes(self, call: Call, owner: Tracked, is_whole: bool) -> None:
        now = _attributes(owner.instance)
        call.changed = [name for name in now if now[name] != owner.seen.get(name)]
        if call.changed or call.sets or call.method == "__init__":
            owner.last = call if is_whole else None
        owner.seen = now
        if call.method == "__init__" and call.lines & self.tracer.drawing:
            # Students draw in their own way, so later calls must be handed these first values.
            values = vars(owner.instance)
            owner.seen = {name: raw for name, raw in now.items() if not _has_arrays(values[name])}

    def _keep(self, call: Call) -> None:
        kinds = self.kinds[call.problem, call.method, call.is_nested]
        self.turns[line := (call.problem, call.method, call.origin)] += 1
        call.kind += call.raises
        most = MOST_SMALL if call.size < SMALL and not call.is_nested else MOST_LARGE
        is_wanted = kinds[call.kind] < most and (call.kind in kinds or len(kinds) < MAX_KINDS)
        if not is_wanted and call.size < SMALL_ENOUGH and self.turns[line] in TURNS:
            self.late[call.problem, call.method, call.is_nested] += 1
            is_wanted = self.late[call.problem, call.method, call.is_nested] <= MAX_LATE
        is_repeat = self.passed[call.problem, call.method][1] and kinds[call.kind]
        has_room = self.kept_size + call.size < MAX_KEPT and call.chain <= MAX_CHAIN
        if is_wanted and has_room and not is_repeat:
            kinds[call.kind] += 1
            self.kept.append(call)
            self.kept_size += call.size

    def _objects_in(self, value: Any, depth: int = 0) -> list[object]:
        """The objects of the course's own classes that a value is or holds, as a model's layers."""
        found = []
        if self.keeper.file_of(type(value)) and hasattr(value, "__dict__"):
            found, value = [value], vars(value)
        if depth < MAX_DEPTH and isinstance(value, dict | list | tuple):
            for part in islice(value.values() if isinstance(value, dict) else value, MAX_PARTS):
                found += self._objects_in(part, depth + 1)
        return found

    def _is_record(self, value: Any) -> bool:
        """Whether it is an object of a class that students are given, such as a tree's node."""
        if type(value) in (list, tuple) and value:
            return self._is_record(value[0])
        code = getattr(type(value).__init__, "__code__", None)
        is_given = code and (code.co_filename, code.co_firstlineno) not in self.tracer.blocks
        is_own = is_given and self.keeper.file_of(type(value)) and hasattr(value, "__dict__")
        return bool(is_own) and not hasattr(type(value), "__marked__")

    def _remember(self, call: Call, result: Any, inputs: dict[str, Any]) -> Any:
        """An array that is handed back becomes a view, so that it can be told from the argument."""
        parts = list(result) if type(result) is tuple and 1 < len(result) < 9 else [result]
        for index, part in enumerate(parts):
            is_input = any(part is value for value in inputs.values())
            call.results.append("record" if self._is_record(part) else _sort_of(part, is_input))
            if is_input and is_array(part):
                part = parts[index] = part.view_as(part) if tensors.is_tensor(part) else part[...]
            if not isinstance(part, SCALARS) and id(part) not in self.instances:
                makers = self.made.pop(id(part), (part, {}))[1]
                self.remembered -= _weight(makers)
                self.made[id(part)] = part, makers | {self.depth: (call, index)}
                self.remembered += _weight(self.made[id(part)][1])
        while self.remembered > MAX_KEPT:
            self.remembered -= _weight(self.made.pop(next(iter(self.made)))[1])
        return tuple(parts) if len(parts) > 1 else parts[0]


def _weight(makers: dict[int, tuple[Call, int]]) -> int:
    return sum(call.size + 1000 for call, _ in makers.values())


def _sort_of(result: Any, is_input: bool) -> str:
    if result is None:
        return "none"
    if is_array(result) or isinstance(result, SCALARS):
        return "argument" if is_input and is_array(result) else "value"
    return "container"


def _attributes(instance: object) -> dict[str, bytes]:
    found = {}
    for name, value in getattr(instance, "__dict__", {}).items():
        plain = copied(value, lambda other: id(other))
        found[name] = pickle.dumps(_as_numpy(plain))
    return found


def _as_numpy(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return [*map(_as_numpy, value.items() if isinstance(value, dict) else value)]
    return tensors.as_array(value).tobytes() if tensors.is_tensor(value) else value


def _has_arrays(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_arrays, value.values() if isinstance(value, dict) else value))
    return is_array(value)


def _by_name(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool
) -> dict[str, Any]:
    parameters = list(signature.parameters.values())
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names += [f"argument{n}" for n in range(len(names), len(args))]
    inputs = dict(list(zip(names, args, strict=False))[is_method:]) | kwargs
    # The source's "cuda" has been read as "cpu", but students' copies still have the default.
    devices = [p.name for p in parameters if isinstance(p.default, str) and p.default == "cpu"]
    return inputs | {name: "cpu" for name in devices if name not in inputs}


def _kind(value: Any) -> object:
    """It is equal for calls that differ only in the numbers or the text that they hold."""
    if isinstance(value, dict) and len(value) <= 20:
        return {str(key): _kind(item) for key, item in value.items()}
    if isinstance(value, dict | list | tuple | set):
        is_short = isinstance(value, list | tuple) and len(value) <= 8 and _has_arrays(value)
        return [*map(_kind, value)] if is_short else f"{len(value)} items"
    if isinstance(value, float | np.floating):
        return f"{value:.1g}"
    if isinstance(value, SCALARS):
        return "text" if isinstance(value, str) and len(value) > 20 else str(value)
    return str(getattr(value, "shape", getattr(value, "__name__", type(value).__name__)))
