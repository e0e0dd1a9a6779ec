"""Student code as a check sees it: objects whose every use is a request to the child."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from grader.sandbox.host.errors import CheckFailedError, student_error
from grader.sandbox.messages import Failure
from grader.sandbox.tensors import is_tensor, layer_class

MAX_ITEMS = 100_000
ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
)
# Each is a special method, and a function of `operator` or a built-in.
IN_PLACE = tuple(f"i{name}" for name in ARITHMETIC)
ONE_SIDED = ("neg", "pos", "abs", "invert", "str", "float", "int", "reversed", "len", "next")
OPERATORS = (*ARITHMETIC, *IN_PLACE, *ONE_SIDED, "lt", "le", "gt", "ge")
TWO_SIDED = (*ARITHMETIC, *IN_PLACE, "and_", "or_", "lt", "le", "gt", "ge", "eq", "contains")
ITEMS = ("getitem", "setitem", "delitem", "contains")


class Owner(Protocol):
    def ask(self, about: "Origin", doing: str, operation: str, *values: object) -> Any: ...

    def submodule(self, name: str) -> list[Any]: ...


class Origin(NamedTuple):
    owner: Owner
    child: int  # A handle is good for that one of its owner's children.
    doing: str  # What the check calls it: "model.fit".
    kind: str


class Handle:
    """What has methods or attributes in the child."""

    _origin: Origin

    def _operate(self, name: str, *operands: object, doing: str = "") -> Any:
        __tracebackhide__ = True
        origin = self._origin
        return origin.owner.ask(origin, doing or origin.doing, "operator", name, *operands)

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("__") and name not in ("__name__", "__doc__"):
            raise AttributeError(name)
        doing = f"{self._origin.doing.removesuffix('.py')}.{name}"
        if self._origin.kind == "module" and (found := self._origin.owner.submodule(doing)):
            return found[0]
        return self._operate("getattr", self, name, doing=doing)

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        raise AttributeError  # Or `monkeypatch` would take ours for the student's.

    def __setattr__(self, name: str, value: object) -> None:
        self._operate("setattr", self, name, value)

    def __delattr__(self, name: str) -> None:
        self._operate("delattr", self, name)


def _forward(name: str, reflected: bool = False) -> Callable[..., Any]:
    function = f"{name}_" if name in ("and", "or") else name

    def method(self: Handle, *others: object) -> Any:
        __tracebackhide__ = True
        return self._operate(function, *((*others, self) if reflected else (self, *others)))

    return method


class Remote(Handle):
    """An object that stays in the child. It equals no data, and is not true."""

    __array_ufunc__ = None  # So that `array + remote` is ours to answer.

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        __tracebackhide__ = True
        origin = self._origin
        call = self, list(kwargs), *args, *kwargs.values()
        return origin.owner.ask(origin, origin.doing, "call", *call)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Remote) and self._operate("eq", self, other) is True

    def __hash__(self) -> int:
        return id(self)

    def __instancecheck__(self, value: object) -> bool:
        return self._operate("isinstance", value, self) is True

    def __iter__(self) -> Iterator[Any]:
        iterator = self._operate("iter", self)
        for _ in range(MAX_ITEMS):
            try:
                yield next(iterator)
            except StopIteration:
                return
        raise student_error(Failure("too-large", "It yields too many items."), self._origin.doing)

    def __enter__(self) -> Any:
        return self._operate("getattr", self, "__enter__")()

    def __exit__(self, kind: type | None, error: object, traceback: object) -> None:
        """It is told of an exception, and cannot swallow it: that may be the check's verdict."""
        plain: Any = kind and next(base for base in kind.__mro__ if base.__module__ == "builtins")
        leave = self._operate("getattr", self, "__exit__")
        leave(plain, plain and plain.__new__(plain), None)

    def __array__(self, *args: object, **kwargs: object) -> Any:
        message = f"`{self._origin.doing}` gave an object where numbers were expected."
        raise CheckFailedError(message, f"Got {self!r}.")

    def __bool__(self) -> bool:
        doing = self._origin.doing
        raise CheckFailedError(f"`{doing}` gave an object where a truth value was expected.")

    def __repr__(self) -> str:
        return f"<a {self._origin.kind} object>"


for _name in (*OPERATORS, *ITEMS):
    setattr(Remote, f"__{_name}__", _forward(_name))
for _name in ARITHMETIC:
    setattr(Remote, f"__r{_name}__", _forward(_name, reflected=True))


NUMBERS = {
    base: type(base.__name__, (Handle, base), {"__setattr__": object.__setattr__})
    for base in (int, float, Fraction)
}


def make_handle(content: Any, origin: Origin, methods: list[str]) -> Any:
    """An instance of a subclass of `list`, say, is both: its items are here, as in any list, and
    its own methods are the child's. Those that could fake a comparison never are.

    So is a number of SymPy's: it is Python's number here, and its attributes are the child's.

    For any other object, `methods` names the layer of PyTorch's that it is, if any."""
    if content is None:
        handle = _remote_class(layer_class(methods))()
    elif type(content) in NUMBERS:
        handle = NUMBERS[type(content)](content)
    else:
        base: Any = type(content)
        handle = _container_class(base, frozenset(methods[:200]))(content)
    object.__setattr__(handle, "_origin", origin)
    return handle


@lru_cache(maxsize=256)
def _remote_class(layer: type | None) -> Any:
    """`isinstance` takes an object's word for its `__class__`."""
    return type("Remote", (Remote,), {"__class__": layer}) if layer else Remote


@lru_cache(maxsize=64)
def _container_class(base: type, methods: frozenset[str]) -> Any:
    if base not in (list, dict, tuple, set, frozenset):
        raise TypeError("not a container")
    members: dict[str, object] = {
        name: property(lambda self, name=name: Handle.__getattr__(self, name))  # type: ignore[misc]
        for name in methods
        if not name.startswith("_") and hasattr(base, name) and name not in ("items", "keys")
    }
    for name in (*ARITHMETIC, *ITEMS, "str"):
        if f"__{name}__" in methods:
            members[f"__{name}__"] = _forward(name)
    if "__missing__" in methods:
        members["__missing__"] = _forward("getitem")
    members["__reduce_ex__"] = lambda self, protocol: (base, (base(self),))  # A copy is plain.
    return type(base.__name__, (Handle, base), members)


def form_of(value: Any, depth: int = 2) -> str:
    """Its type and shape: what a check takes for granted when it uses the value."""
    if isinstance(value, Remote):
        return "an object"
    kind = type(value).__name__
    if isinstance(value, dict) and depth:
        items = list(dict.items(value))[:20]
        return f"dict {sorted(f'{key!r}: {form_of(item, depth - 1)}' for key, item in items)}"
    if isinstance(value, list | tuple) and depth:
        first = [form_of(item, depth - 1) for item, _ in zip(value, range(8), strict=False)]
        return f"{kind} of {len(value)} {first}"
    if hasattr(type(value), "shape"):
        numeric = getattr(value, "dtype", "")
        columns = list(getattr(value, "columns", ()))[:20]
        kind += " with a gradient" * (is_tensor(value) and value.requires_grad)
        return f"{kind} {tuple(value.shape)} {getattr(numeric, 'kind', numeric)} {columns}"
    return kind
