"""Watches the marked functions and classes, and keeps one call of each kind."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from time import process_time
from typing import Any

from .arguments import Code, NoCodeError, code_for
from .case import Target
from .precision import STOPPING
from .time_limit import OutOfTime
from .values import SCALARS, copied, is_array, is_data, leaves, size_of
from .varying import MOST_STEPS

MAX_KINDS = 24  # Of the calls to one function: by the course, and as many by other solutions.
MAX_SIZE = 2_000_000  # Numbers in one argument.
MAX_REMEMBERED = 20_000_000  # Numbers in the recent calls, whose results may yet be passed on.
ENOUGH = 300  # Calls of no new kind in one statement, such as a numerical gradient makes.


@dataclass(eq=False)
class Call:
    target: Target
    method: str  # "" for a function.
    arguments: dict[str, Any]  # By parameter: data, in which a part may be a Code or a Link.
    positional: int  # How many of them were passed by position.
    direct: bool
    history: list["Call | tuple[str, Any]"]  # Of its instance: calls, and attributes that were set.
    width: int = 0  # The length of the tuple that it returned, if it did.

    @property
    def title(self) -> str:
        return f"{self.target.name}.{self.method}".removesuffix(".__init__").rstrip(".")

    def result_names(self) -> list[str]:
        count = self.width or 1
        found = [names for names in self.target.returns.get(self.method, ()) if len(names) == count]
        names = found[-1] if found else [""] * count
        return [name or f"result{n if self.width else ''}" for n, name in enumerate(names, 1)]


@dataclass(frozen=True)
class Link:
    """A value that belongs to an earlier call: a result by its index, or an argument by name."""

    call: Call
    part: int | str
    private: bool = False


@dataclass(frozen=True)
class Instance:
    history: tuple[Call | tuple[str, Any], ...]


@dataclass(eq=False)
class Returned:
    """One call's own objects, kept so that they are known when they come again."""

    call: Call
    depth: int
    inputs: dict[str, Any]
    results: list[Any]
    size: int

    @property
    def parts(self) -> dict[int | str, Any]:
        return dict([*self.inputs.items(), *enumerate(self.results)])


@dataclass
class Tracked:
    instance: object
    history: list[Call | tuple[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # Its plain attributes, as last seen.
    busy: bool = False


class Watcher:
    def __init__(self, targets: dict[str, Target]) -> None:
        self.targets = targets
        self.kinds: dict[object, Call] = {}
        self.done: dict[Call, None] = {}
        self.counts: Counter[tuple[str, str, bool]] = Counter()
        self.refused: dict[str, str] = {}  # Problem: why a call of it could not be kept.
        self.made: dict[int, list[Returned]] = {}  # By the `id` of a result, oldest first.
        self.instances: dict[int, Tracked] = {}
        self.remembered = self.depth = self.repeats = 0
        self.since, self.on = process_time(), True

    def watch(self, thing: Any, problem: str) -> Any:
        target = self.targets[problem]
        if not isinstance(thing, type):
            return self._wrapped(thing, target, "")
        own = [base for base in thing.__mro__ if base.__module__ == thing.__module__]
        for name in {"__init__", *(name for base in own for name in vars(base))}:
            method = inspect.getattr_static(thing, name)
            if name == "__init__" and method is object.__init__:
                method = lambda self: None  # noqa: E731
            if inspect.isfunction(method) and (name in ("__init__", "__call__") or name[0] != "_"):
                setattr(thing, name, self._wrapped(method, target, name))
        return thing

    def _wrapped(self, function: Any, target: Target, method: str) -> Callable[..., Any]:
        signature = inspect.signature(function)

        @wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            owner = self._tracked(args[0], target, method) if method and args and self.on else None
            if not self.on or (method and (owner is None or owner.busy)):
                return function(*args, **kwargs)
            inputs, positional = _by_name(signature, args, kwargs, bool(method))
            call = self._call(target, method, inputs, positional, owner)
            if owner:
                owner.busy = True
            self.depth += 1
            try:
                result = function(*args, **kwargs)
            finally:
                self.depth -= 1
                if owner:
                    owner.busy, owner.settings = False, _settings(owner.instance)
            if call:
                self._remember(call, inputs, result, owner)
            return result

        setattr(watched, "target", target)  # noqa: B010
        return watched

    def _tracked(self, instance: object, target: Target, method: str) -> Tracked | None:
        owner = self.instances.get(id(instance))
        if method == "__init__" and owner is None and type(instance).__name__ == target.name:
            owner = self.instances[id(instance)] = Tracked(instance)
        elif owner and not owner.busy:
            now = _settings(instance).items()
            owner.history += [(k, value) for k, value in now if owner.settings.get(k) != value]
        return owner

    def _call(
        self, target: Target, method: str, inputs: dict[str, Any], count: int, owner: Tracked | None
    ) -> Call | None:
        """The call of this kind that is kept: this one, if it is the first."""
        history = list(owner.history) if owner else []
        if method not in ("", "__init__") and not (history and isinstance(history[0], Call)):
            return None
        if history and getattr(history[-1], "method", "") == method:
            history.pop()
        try:
            producers = self._producers(target, inputs)
            arguments = {name: self._kept(v, producers) for name, v in inputs.items()}
        except NoCodeError as error:
            self.refused[target.id] = f"it is passed {error}, which a data file cannot hold"
            return None
        direct = not self.depth
        kind = target.id, method, direct, tuple(history), _kind(arguments)
        if kind not in self.kinds and self.counts[target.id, method, direct] < MAX_KINDS:
            if size_of(arguments) > MAX_SIZE:
                self.refused[target.id] = "its arguments are too large to keep"
                return None
            self.counts[target.id, method, direct] += 1
            self.kinds[kind] = Call(target, method, copied(arguments), count, direct, history)
            self.repeats, self.since = 0, process_time()
        elif direct:
            self.repeats += 1
            if self.repeats > ENOUGH and process_time() - self.since > 0.1:
                raise OutOfTime
        return self.kinds.get(kind)

    def _producers(self, target: Target, inputs: dict[str, Any]) -> dict[int, Link]:
        """By `id`: the arguments that must come from an earlier call of the student's own.

        Those are a private result, a result that is passed beside the array that it was computed
        from, and all else that belongs to the same call.
        """
        links: dict[int, Link] = {}
        passed = {id(value) for value in inputs.values() if is_array(value)}
        for name, whole in inputs.items():
            inner = whole if type(whole) in (list, tuple) and len(whole) < 20 else ()
            for value in (whole, *inner):
                others = [m for m in self.made.get(id(value), ()) if m.call.target is not target]
                others += [m for m in self.made.get(id(value), ()) if m.call.method]
                others.reverse()  # The outermost comes first, after any at this depth.
                for made in sorted(others, key=lambda m: m.depth != self.depth):
                    index = max(n for n, part in enumerate(made.results) if part is value)
                    is_private = _is_private(made, index, name)
                    sources = {id(one) for one in made.inputs.values()} - {id(value)}
                    # Two functions that take turns cannot each build on the other.
                    is_circle = any(
                        isinstance(leaf, Link) and leaf.call.target is target
                        for _, leaf in leaves(made.call.arguments)
                    )
                    if is_private or (value is whole and sources & passed and not is_circle):
                        for part, other in made.parts.items():
                            if is_array(other):
                                links.setdefault(id(other), Link(made.call, part))
                        links[id(value)] = Link(made.call, index, is_private)
                        break
                if id(whole) in links:
                    break
        return links

    def _kept(self, value: Any, links: dict[int, Link]) -> Any:
        if id(value) in links:
            return links[id(value)]
        if (owner := self.instances.get(id(value))) and owner.history and not owner.busy:
            return Instance(tuple(owner.history))
        if type(value) is dict and all(isinstance(key, (*SCALARS, tuple)) for key in value):
            return {key: self._kept(item, links) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._kept(item, links) for item in value)
        return value if is_data(value) else code_for(value)

    def _remember(
        self, call: Call, inputs: dict[str, Any], result: Any, owner: Tracked | None
    ) -> None:
        if call not in self.done:
            call.width = len(result) if type(result) is tuple and 1 < len(result) < 9 else 0
            self.done[call] = None
        if owner:
            methods = [getattr(step, "method", "") for step in owner.history]
            if call.method not in methods:
                owner.history.append(call)
        results = list(result) if call.width and type(result) is tuple else [result]
        size = 100 + sum(size_of(one) for one in (*inputs.values(), *results) if is_array(one))
        made = Returned(call, self.depth, inputs, results, size)
        for key in {id(part) for part in results if not isinstance(part, SCALARS)}:
            self.made[key] = [*self.made.pop(key, [])[-3:], made]
            self.remembered += size
        while self.remembered > MAX_REMEMBERED and self.made:
            self.remembered -= sum(old.size for old in self.made.pop(next(iter(self.made))))
        self.remembered *= bool(self.made)


def _is_private(made: Returned, index: int, parameter: str) -> bool:
    """Whether this result, which is being passed on, is only the solution's own business."""
    call, value = made.call, made.results[index]
    name = call.result_names()[min(index, call.width and call.width - 1)]
    if is_array(value) and any(value is one for one in made.inputs.values()):
        return parameter == name or "cache" in parameter
    if "cache" in name.lower() or not is_data(value):
        return True
    if not index or index < call.width - 1 or call.target.looked_at:
        return False
    if is_array(value):
        return call.target.handed_on and not made.depth and not _is_shape_stated(name, call.target)
    keys = list(value) if isinstance(value, dict) else []
    return not (keys and all(str(key).rstrip("0123456789") in call.target.stub for key in keys))


def _is_shape_stated(name: str, target: Target) -> bool:
    lines = (line.strip(" -*`") for line in target.stub.split("\n"))
    return any(line.startswith((f"{name}:", f"{name} ")) and "shape" in line for line in lines)


def _by_name(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool
) -> tuple[dict[str, Any], int]:
    parameters = list(signature.parameters.values())
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names += [f"argument{n}" for n in range(len(names), len(args))]
    inputs = dict(list(zip(names, args, strict=False))[is_method:]) | kwargs
    for name, default in ((p.name, p.default) for p in parameters):
        is_device = isinstance(default, str) and default == "cpu"  # Students' copies say "cuda".
        stops = {float: STOPPING, int: MOST_STEPS}.get(type(default))
        if is_device or (stops and stops.search(name)):
            inputs.setdefault(name, default)
    return inputs, len(args) - is_method


def _settings(instance: object) -> dict[str, Any]:
    attributes = getattr(instance, "__dict__", {}).items()
    return {name: value for name, value in attributes if type(value) in (bool, int, float, str)}


def _kind(arguments: dict[str, Any]) -> tuple[object, ...]:
    """Equal for calls that differ only in the numbers that their arrays hold."""

    def kind(leaf: Any) -> object:
        if hasattr(leaf, "shape") and not isinstance(leaf, SCALARS):
            return tuple(leaf.shape), str(getattr(leaf, "dtype", ""))
        if isinstance(leaf, Link | Instance | Code):
            return leaf
        return f"{leaf:.1g}" if isinstance(leaf, float) else repr(leaf)

    return tuple((place, kind(leaf)) for place, leaf in leaves(arguments))
