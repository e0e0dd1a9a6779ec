"""The host's table of shared objects."""

import io
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from grader.model.errors import GraderError
from grader.sandbox import tensors, wire
from grader.sandbox.host.errors import exception_handle
from grader.sandbox.host.paths import GivenPaths
from grader.sandbox.host.remote import Handle, Origin, Remote, make_handle
from grader.sandbox.sharing import SharedObjects
from grader.sandbox.values import VIEWS, plain_number


class HostObjects(SharedObjects):
    def __init__(
        self,
        allowed: frozenset[str],
        paths: GivenPaths,
        origin: Callable[[str], Origin],
        refuse_stale: Callable[[Origin], None],
    ) -> None:
        super().__init__(0)
        self.allowed, self.paths = allowed, paths
        self.origin, self.refuse_stale = origin, refuse_stale
        self.callbacks: set[int] = set()  # The only numbers that the child may call.
        self.pickles: dict[int, bytes] = {}
        self.passing: set[int] = set()  # Data to let go of, even if a check holds it.
        self.altered: set[int] = set()  # The checks' own objects that the child has changed.

    def read_whole(self, tree: Any) -> tuple[bytes, list[Any]]:
        message = super().read_whole(tree)
        self.altered |= {number for number, _ in tree[1] if number % 2 == 0}
        return message

    def has_lasting_changes(self) -> bool:
        """Whether the child has changed something that a later check may read."""
        self.changed = []  # This list must not count as a holder.
        return not all(map(self._is_gone, self.altered))

    def _is_gone(self, number: int) -> bool:
        """No check holds it, and it shares its memory with nothing."""
        if number not in self.objects or _holders(self.objects, number) > _ONLY_THE_TABLE:
            return False
        value = self.objects[number]
        if isinstance(value, np.ndarray):
            return isinstance(value.base, bytes | None)  # As a pickle leaves it.
        return isinstance(value, list | dict | set)

    def write(self, value: Any) -> object:
        # In the child, such a number is NumPy's or SymPy's.
        if (type(value) is float or isinstance(value, Handle)) and id(value) in self.numbers:
            return self.write_object(value)
        return super().write(value)

    def write_text(self, text: str) -> object:
        if text.startswith(self.paths.roots):
            text = str(self.paths.give(Path(text))) + "/" * text.endswith("/")
        return super().write_text(text)

    def write_object(self, value: Any) -> object:
        number = self.numbers.get(id(value))
        if number is None and type(value) is tuple:
            return self.write_content(value)
        # A copy is sent afresh if the check has changed its own. A Generator is a copy each time.
        if number in self.pickles and (
            hasattr(value, "bit_generator") or self._pickle(value)[0] != self.pickles[number]
        ):
            del self.numbers[id(value)]
        tree: Any = super().write_object(value)
        if tree[0] == "new" and len(tree) == 2:
            self.callbacks.add(tree[1])
        elif tree[0] == "new" and tree[2][0] == "pickle":
            self.pickles[tree[1]] = self._pickle(value)[0]
        return tree

    def describe(self, value: Any) -> list[object]:
        if isinstance(value, Remote):
            self.refuse_stale(value._origin)
        is_its_own = plain_number(value) is not None and self._in_library(type(value).__module__)
        if (
            not is_its_own
            and not _is_special_array(value)
            and (content := self.write_content(value))
        ):
            return [self._with_class(value, content)]
        if callable(value) and not self._is_public(value):
            return []  # It stays here, and the child calls back.
        raw, inner = self._pickle(value)
        return [["pickle", self.write_content(raw), *map(self.write, inner)]]

    def _with_class(self, value: Any, content: list[object]) -> list[object]:
        """Student code may use what the reference does not, such as a Counter's `most_common`."""
        if type(value) in (Counter, OrderedDict, defaultdict):
            factory = [self.write(value.default_factory)] if type(value) is defaultdict else []
            return ["collection", type(value).__name__, *factory, content]
        if issubclass(type(value), tuple) and hasattr(type(value), "_fields"):
            return ["namedtuple", type(value).__name__, ["list", *value._fields], content]
        # Not a view, which pandas or a broadcast may have made read-only with no one meaning it.
        if isinstance(value, np.ndarray) and value.flags.owndata and not value.flags.writeable:
            return ["read-only", content]
        return content

    def links_of(self, tensor: Any) -> tuple[object, ...]:
        # Any other leaf may be a secret, such as the reference's weights.
        return tensors.links_of(tensor, lambda leaf: id(leaf) in self.numbers)

    def _is_public(self, value: Any) -> bool:
        """A library's own class or function, or one of PyTorch's layers."""
        module = str(getattr(value, "__module__", ""))
        named = getattr(sys.modules.get(module), str(getattr(value, "__name__", "")), None) is value
        is_layer = module.startswith("torch.nn.modules.") and not isinstance(value, type)
        return (named or is_layer) and self._in_library(module)

    def _in_library(self, module: str) -> bool:
        top = module.partition(".")[0]
        return top in self.allowed or top in sys.stdlib_module_names or top == "jaxlib"

    def _pickle(self, value: Any) -> tuple[bytes, list[object]]:
        """An object of a library's, such as a Path or an optimiser. Its tensors stay shared."""
        inner: list[object] = []
        in_library = self._in_library

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if isinstance(part, type) and not in_library(part.__module__):
                    raise pickle.PicklingError(f"student code has no class {part.__name__}")
                if isinstance(part, Handle) or tensors.is_tensor(part):
                    inner.append(part)
                    return len(inner) - 1
                return None

        try:
            sent = self.paths.give(value) if isinstance(value, Path) else value
            Pickler(raw := io.BytesIO()).dump(sent)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            what = type(value).__name__
            raise GraderError(f"A check passed a {what}, which cannot cross: {error}.") from None
        return raw.getvalue(), inner

    def create(self, *description: Any) -> Any:
        if len(description) == 1:
            return self.read(description[0])
        content, kind, methods, *lineage = description
        if lineage:
            return exception_handle(lineage[0], self.origin("type"))
        return make_handle(self.read(content), self.origin(str(kind)[:40]), methods)

    def release(self) -> list[int]:
        """Those that no check holds any more. A parameter may live on in a view of its data."""
        released = []
        for number in reversed(list(self.objects)):  # A container comes after its items.
            unheld = _holders(self.objects, number) <= _ONLY_THE_TABLE
            # The child may keep a callback, and call it later.
            kept = number in self.callbacks or tensors.is_parameter(self.objects[number])
            if (unheld or number in self.passing) and not kept:
                if number in self.altered and self._is_gone(number):
                    self.altered.remove(number)
                self.forget(number)
                self.pickles.pop(number, None)
                released.append(number)
        self.passing = set()
        return released

    def data_since(self, known: set[int]) -> set[int]:
        new = ((number, self.objects[number]) for number in self.objects.keys() - known)
        return {n for n, v in new if not isinstance(v, Handle) and not tensors.is_tensor(v)}

    def check_size(self, values: list[Any], room: wire.Room) -> None:
        """A list may name one large object many times, and a check would visit it each time."""
        if self.saw_repeats:
            self.saw_repeats = False
            sizes: dict[int, int] = {}
            try:
                theirs = [value for number, value in self.objects.items() if number % 2]
                changeable = [self.objects[number] for number in self.states]
                largest = max(_size(value, sizes) for value in (values, *theirs, *changeable))
            except RecursionError:
                raise wire.WireError("the value holds itself") from None
            room.check(0, largest // 2)


def _is_special_array(value: Any) -> bool:
    """Its numbers alone would lose its meaning, so it crosses as any object of a library's."""
    has_fields = isinstance(value, np.ndarray) and value.dtype.names is not None
    is_masked = isinstance(value, np.ndarray) and hasattr(value, "mask")
    return has_fields or is_masked or isinstance(value, np.matrix) or tensors.is_jax_array(value)


def _holders(table: dict[int, Any], number: int) -> int:
    return sys.getrefcount(table[number])


_ONLY_THE_TABLE = _holders({0: object()}, 0)


def _size(value: Any, known: dict[int, int]) -> int:
    """In bytes, roughly, with all that is repeated written out."""
    if value is None or type(value) in (int, float, bool) or isinstance(value, Remote):
        return 8
    if id(value) not in known:
        if isinstance(value, dict):
            parts = [*value, *dict.values(value)]
        elif isinstance(value, list | tuple | set | frozenset) or type(value) in VIEWS:
            parts = list(value)
        else:
            holds_objects = isinstance(value, np.ndarray) and value.dtype == object
            parts = list(value.flat) if holds_objects else []
        own = value.nbytes if not parts and hasattr(type(value), "nbytes") else 0
        own = len(value) if isinstance(value, str | bytes) else own
        own = own if isinstance(own, int) else 0  # A mock has every attribute.
        known[id(value)] = 8 + own + sum(_size(part, known) for part in parts)
    return known[id(value)]
