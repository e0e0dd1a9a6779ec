"""Student code as a check sees it: objects whose every use is a request to the child."""

import builtins
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from grader.checks import evidence as trial
from grader.checks.sources import without_script
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import Isolation, wire
from grader.sandbox.launch import ChildLostError, make_runner
from grader.sandbox.messages import MAX_FIGURES, MAX_OUTPUT, Failure, Opening, Reply
from grader.sandbox.wire import Frame

FATAL = ("timeout", "memory", "too-large", "crash")
LIMIT_AFTER_HANGS = (1, 0.1, 0.04)  # So that one hang costs about one limit.
IMPORT_SHARE = 0.3  # At least: a new child must load pandas again.
MAX_ITEMS = 100_000

_decode_reply = msgspec.msgpack.Decoder(Reply).decode


class StudentError(Exception):
    """A fault in student code. `failure` is the child's own account, so it is only for staff."""

    def __init__(self, failure: Failure, doing: str, fatal: bool) -> None:
        place = "".join(f" ({file}, line {line})" for file, line in failure.frames[-1:])
        Exception.__init__(self, f"{failure.text or failure.kind}{place}")
        self.failure = failure
        self.kind = failure.kind
        self.doing = doing  # In the check's own words.
        self.fatal = fatal


@lru_cache(maxsize=256)
def _error_class(names: tuple[str, ...]) -> type[StudentError]:
    found = [getattr(builtins, name, None) for name in names if "Group" not in name]
    bases = [base for base in found if isinstance(base, type) and issubclass(base, Exception)]
    for count in (len(bases), 1):
        with suppress(TypeError):  # Some built-in classes cannot be combined.
            members = {"__str__": Exception.__str__}
            return type("StudentError", (StudentError, *bases[:count]), members)
    return StudentError


class Link:
    """The conversation with one child at a time. A child that dies is replaced on next use."""

    def __init__(self, course: Course, isolation: Isolation, debug: bool = False) -> None:
        self.cpu_seconds = course.limits.cpu_seconds
        self.memory = course.limits.memory_mb << 20
        self.runner = make_runner(course, isolation, self._answer, debug)
        self.generation = 0  # Handles are good for one.
        self.ended_by: StudentError | None = None
        self.callbacks: list[Callable[..., object]] = []
        self.listening = False  # Whether to keep what the child sends, for the audit.
        self.scripts: dict[bytes, tuple[bytes, Failure]] = {}  # See `_drop_script`.
        self.begin(Opening({}, ()))

    def begin(self, opening: Opening, hangs: int = 0) -> None:
        """Turns to another problem. Nothing is sent until it is needed."""
        self.opening = opening
        self.hangs = hangs
        self.slowest = 0.0
        self.unimportable: dict[str, StudentError] = {}
        known = [self.scripts[text] for text in opening.files.values() if text in self.scripts]
        self.survived: list[Failure] = [failure for _, failure in known]
        self.heard: list[tuple[str, Reply, Any]] = []
        self.reseed = True
        self._forget()

    def end_child(self) -> None:
        self._forget()
        self.runner.end_child()

    def _forget(self) -> None:
        self.modules: dict[str, Any] | None = None  # None until the child has the opening.
        self.generation += 1
        self.callbacks.clear()

    def module(self, name: str) -> Any:
        if name in self.unimportable:
            trial.current().faults.append(self.unimportable[name])
            raise self.unimportable[name]
        if name not in self.open():
            try:
                self.open()[name] = self.request("import", name, doing=f"{name}.py")
            except StudentError as error:
                if error.fatal and self._drop_script(error.failure, f"{name}.py"):
                    return self.module(name)
                self.unimportable[name] = error
                raise
        return self.open()[name]

    def _drop_script(self, failure: Failure, imported: str) -> bool:
        """Code after a file's definitions may hang or end the process. They still earn their marks,
        so the file is sent without that code from now on."""
        places = failure.frames or [(imported, 0)]
        for file in dict.fromkeys(file for file, _ in reversed(places)):
            source = self.opening.files.get(file, b"")
            shorter = without_script(source, [n for name, n in failure.frames if name == file])
            if shorter != source and source not in self.scripts:
                self.scripts[source] = shorter, replace(failure, frames=places)
                self.survived.append(self.scripts[source][1])
                self.hangs -= failure.kind == "timeout"
                return True
        return False

    def request(self, operation: str, *arguments: object, doing: str) -> Any:
        __tracebackhide__ = True
        self.open()
        share = max(LIMIT_AFTER_HANGS[min(self.hangs, 2)], IMPORT_SHARE * (operation == "import"))
        # Code that was slow before the hang keeps the time that it has shown it needs.
        limit = min(self.cpu_seconds, max(share * self.cpu_seconds, 4 * self.slowest))
        frame = wire.pack(((operation, limit, self.reseed), arguments), self._refer)
        self.reseed = False
        started = time.monotonic()
        try:
            reply, value = self._read(self.runner.exchange(frame, limit), doing)
            while reply.callback is not None:
                answer = self._call_back(reply.callback, value)
                reply, value = self._read(self.runner.exchange(answer, limit, True), doing)
        except ChildLostError as lost:
            raise self.error(Failure(lost.kind, str(lost)), doing, lost=True) from None
        except (wire.WireError, msgspec.DecodeError) as garbled:
            raise self.error(Failure("crash", str(garbled)), doing) from None
        if reply.failure:
            raise self.error(reply.failure, doing)
        self.slowest = max(self.slowest, time.monotonic() - started)
        return value

    def error(self, failure: Failure, doing: str, lost: bool = False) -> StudentError:
        if failure.disk_full:
            raise GraderError("The disk that holds the scratch folder is full.")
        fatal = lost or failure.kind in FATAL
        error = _error_class(() if fatal else tuple(failure.bases[:10]))(failure, doing, fatal)
        trial.current().faults.append(error)
        if fatal:
            self.hangs += failure.kind == "timeout"
            self.ended_by = error
            self.end_child()
        return error

    def open(self) -> dict[str, Any]:
        if self.modules is None:
            if not self._send_opening():  # The child was left unfit by an earlier problem.
                self.end_child()
                if not self._send_opening():
                    self.end_child()
                    raise GraderError("A process for the student's code could not be started.")
            self.modules = {}
        return self.modules

    def _send_opening(self) -> bool:
        files = {
            name: self.scripts[text][0] if text in self.scripts else text
            for name, text in self.opening.files.items()
        }
        opening = msgspec.msgpack.encode(replace(self.opening, files=files))
        frame = wire.pack((("open", 30, True), [opening, self.memory]))
        with suppress(ChildLostError, wire.WireError, msgspec.DecodeError):
            return self._read(self.runner.exchange(frame, 30), "")[1] is True
        return False

    def _read(self, frame: Frame, doing: str) -> tuple[Reply, Any]:
        def resolve(reference: Any) -> Remote:
            number, kind, methods = reference
            return Remote(self, int(number), doing, str(kind)[:40], frozenset(methods))

        message = wire.unpack(frame, resolve)
        if type(message) is not tuple or len(message) != 2 or type(message[0]) is not bytes:
            raise wire.WireError("not a reply")
        if len(message[0]) > wire.MAX_TREE:
            raise wire.WireError("the reply is too large")
        reply = _decode_reply(message[0])
        if self.listening:
            self.heard.append((doing, reply, message[1]))
        running = trial.current()
        if reply.output and len(running.output) < 100:
            running.output.append(reply.output[: 2 * MAX_OUTPUT])
        running.figures += reply.figures[: max(0, MAX_FIGURES - len(running.figures))]
        self.survived = [*self.survived, *reply.survived][:5]
        return reply, message[1]

    def _answer(self, frame: Frame) -> Frame:
        reply, value = self._read(frame, "a callback's argument")
        return self._call_back(reply.callback or 0, value)

    def _call_back(self, number: int, given: Any) -> Frame:
        try:
            result = self.callbacks[number](*given[0], **given[1])
        except (trial.CheckFailedError, GraderError, StudentError):
            self.end_child()  # It would wait for an answer for ever.
            raise
        except Exception as error:  # The student's arguments caused it, so it is theirs to catch.
            return wire.pack((("raise",), (type(error).__name__, str(error))))
        return wire.pack((("return",), result), self._refer)

    def _refer(self, value: object) -> object:
        if isinstance(value, Remote):
            if value._generation != self.generation:
                raise self.ended_by or GraderError("A check kept an object of another submission.")
            return "handle", value._number, value._method
        if hasattr(value, "bit_generator"):  # A copy of a NumPy Generator, in its present state.
            return "generator", wire.to_json(value.bit_generator.state), ""
        if not callable(value):
            raise GraderError(f"A check passed a {type(value).__name__}, which is not plain data.")
        self.callbacks.append(value)
        return "callback", len(self.callbacks) - 1, ""


class Student:
    """The `student` fixture: each attribute is one of the submission's modules."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("__"):
            raise AttributeError(name)
        return self._link.module(name)


class Remote:
    """A handle to an object that stays in the child. It equals nothing, and is not true."""

    _link: Link
    _number: int
    _generation: int
    _doing: str
    _kind: str
    _methods: frozenset[str]
    _method: str

    def __init__(
        self,
        link: Link,
        number: int,
        doing: str,
        kind: str,
        methods: frozenset[str],
        method: str = "",
    ) -> None:
        vars(self).update(_link=link, _number=number, _generation=link.generation, _doing=doing)
        vars(self).update(_kind=kind, _methods=methods, _method=method)

    def _ask(self, operation: str, *arguments: object, doing: str = "") -> Any:
        __tracebackhide__ = True
        doing = doing or self._doing
        value = self._link.request(operation, self, *arguments, doing=doing)
        trial.current().forms.append((f"{operation} {doing}", form_of(value)))
        return value

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("__"):
            raise AttributeError(name)
        doing = f"{self._doing.removesuffix('.py')}.{name}"
        if name in self._methods and self._generation == self._link.generation:
            return Remote(self._link, self._number, doing, "function", frozenset(), name)
        return self._ask("getattr", name, doing=doing)

    def __setattr__(self, name: str, value: object) -> None:
        self._ask("setattr", name, value)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        __tracebackhide__ = True
        return self._ask("call", args, kwargs)

    def __getitem__(self, key: object) -> Any:
        return self._ask("getitem", key)

    def __len__(self) -> Any:
        return self._ask("len")

    def __iter__(self) -> Iterator[Any]:
        iterator = self._ask("iter")
        for _ in range(MAX_ITEMS):
            try:
                yield next(iterator)
            except StopIteration:
                return
        raise self._link.error(Failure("too-large", "It yields too many items."), self._doing)

    def __next__(self) -> Any:
        return self._ask("next")

    def __array__(self, *args: object, **kwargs: object) -> Any:
        trial.fail(f"`{self._doing}` gave an object where numbers were expected.", f"Got {self!r}.")

    def __bool__(self) -> bool:
        trial.fail(f"`{self._doing}` gave an object where a truth value was expected.")

    def __repr__(self) -> str:
        return f"<a {self._kind} object>"


def form_of(value: Any, depth: int = 2) -> str:
    """Its type and shape: what a check takes for granted when it uses the value."""
    if isinstance(value, Remote):
        return "an object"
    kind = type(value).__name__
    if hasattr(value, "shape"):
        numeric = getattr(getattr(value, "dtype", None), "kind", "")
        return f"{kind} {value.shape} {numeric} {list(getattr(value, 'columns', ()))[:20]}"
    if isinstance(value, dict) and depth:
        return (
            f"dict {sorted(f'{k!r}: {form_of(v, depth - 1)}' for k, v in list(value.items())[:20])}"
        )
    if isinstance(value, list | tuple) and depth:
        return f"{kind} of {len(value)} {[form_of(item, depth - 1) for item in value[:8]]}"
    return kind


def remote(value: object) -> Remote:
    """A student's name may be bound to anything, such as the None of a missing definition."""
    __tracebackhide__ = True
    if not isinstance(value, Remote):
        trial.fail("A function or an object was expected, and plain data was there instead.")
    return value


def attributes(instance: object) -> dict[str, Any]:
    source = remote(instance)
    return dict(checked(source, source._ask("attributes"), dict[str, Any]))


def parameters(function: object) -> dict[str, bool]:
    source = remote(function)
    return dict(checked(source, source._ask("parameters"), dict[str, bool]))


def checked(source: Remote, value: object, shape: Any) -> Any:
    """Our own code in the child made `value`, but student code may have tampered with that."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise source._link.error(Failure("crash", str(error)), source._doing) from None
