"""The conversation with the child that runs a submission's code for one set of checks."""

import builtins
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec.structs import replace

from grader.model.errors import GraderError
from grader.model.records import Plot
from grader.sandbox import wire
from grader.sandbox.host.children import Child
from grader.sandbox.host.errors import CheckFailedError, StudentError, student_error
from grader.sandbox.host.objects import HostObjects
from grader.sandbox.host.paths import GivenPaths
from grader.sandbox.host.remote import TWO_SIDED, Handle, Origin, form_of
from grader.sandbox.host.watch import ChildLostError
from grader.sandbox.host.zygotes import Zygote
from grader.sandbox.messages import (
    END,
    MAX_FIGURES,
    MAX_OUTPUT,
    MAX_PICTURE_BYTES,
    MAX_PICTURES,
    MAX_WARNINGS,
    Failure,
    Place,
    Program,
    Reply,
    Request,
)
from grader.sandbox.tensors import is_grad_off
from grader.sandbox.values import copy_data
from grader.sandbox.wire import Frame

MAX_SKIPPED = 20  # Top-level statements that hang or end the process.
MAX_CALLS = 3  # That are kept, to show staff the input of a failed check.
LIMITS_PER_IMPORT = 12  # Each of its statements has the time of one call, up to this many in all.
TRIED = "tried"  # In `forms`, for an operator that has not answered yet.

Skipped = dict[Place, Failure]
Patches = tuple[dict[str, str], str | None, object]  # Variables, the working folder and `input`.
NO_PATCHES: Patches = {}, None, None

_decode_reply = msgspec.msgpack.Decoder(Reply).decode


@dataclass
class Activity:
    """What student code did during one check, or one fixture."""

    output: list[str] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    forms: list[tuple[str, str]] = field(default_factory=list)  # Of what each request gave.
    faults: list[Failure] = field(default_factory=list)  # Whether or not the check caught them.
    # The last calls: what was called, its keywords, and all of its arguments as they were before.
    calls: list[tuple[str, Any, list[object]]] = field(default_factory=list)


class StudentProcess:
    """Its child is started when it is first needed, and again after it has died."""

    temporary: ClassVar[Path | None] = None  # Where this process's pytest makes each `tmp_path`.

    def __init__(
        self, zygote: Zygote, program: Program, data: Path, activity: Callable[[], Activity]
    ) -> None:
        self.zygote, self.program, self.data, self.activity = zygote, program, data, activity
        self.used_forbidden: dict[str, Place] = {}  # In this check.
        self.seconds = zygote.limits.cpu_seconds
        self.usual: set[str] | None = None  # What the checks asked of the reference.
        self.forbid: tuple[str, ...] = ()
        self.patches: Callable[[], Patches] = lambda: NO_PATCHES
        self.terminal: tuple[Callable[[], str], Callable[[str], None]] | None = None  # For pdb.
        self.skipped: Skipped = {}
        # What the first import of a new child must skip. That depends on the program alone.
        self.learnt: dict[str, Skipped] = {}
        self.survived: list[Failure] = []
        self.heard: list[tuple[str, Reply, Any]] | None = None  # For the audit.
        self.slowest = 0.0
        self.changed_in_place = False  # It has changed something that a check holds.
        self._left_changes = False  # An earlier child did, and they outlast it.
        self.must_repeat = False  # The check used what an earlier check's fault has destroyed.
        self.child: Child | None = None
        self.surroundings: tuple[object, ...] = ()
        self.deaths: list[Exception] = []
        self.modules: dict[str, Any] = {}
        self.stop: tuple[str, int] | None = None  # Where a notebook pauses for this problem.
        self.reached: dict[str, int] = {}  # The line that each module has been run to.
        self.unimportable: dict[str, StudentError] = {}
        self.doing, self.depth = "", 0
        self.running: Place | None = None
        self.begin_check()

    def begin_problem(self, name: str) -> None:
        """Before the first of a problem's checks."""
        self.survived, self.slowest = [], 0.0
        self.stop = self.program.stops.get(name)
        if self.stop and self.stop[1] < self.reached.get(self.stop[0], 0):
            self.end()  # The notebook has gone past this problem's place, so it starts again.
        if self.program.stops:
            self.modules.clear()
        if self.child:  # Or each later call would compare all that earlier problems still hold.
            self.shared.passing = self.shared.data_since(set())

    def has_changed_the_checks(self) -> bool:
        return self._left_changes or (self.child is not None and self.shared.has_lasting_changes())

    def begin_check(self) -> None:
        self.reseed, self.earlier_deaths = True, len(self.deaths)
        self.used_forbidden = {}

    def cpu_seconds(self) -> float:
        return (self.child or self._start()).watch.cpu_seconds()

    def module(self, name: str) -> Any:
        __tracebackhide__ = True
        if name in self.unimportable:
            self.activity().faults.append(self.unimportable[name].failure)
            raise self.unimportable[name]
        until = self.stop[1] if self.stop and self.stop[0] == name else END
        key = f"{name} with skips" if self.program.skips else name
        while name not in self.modules:
            if is_first := self.child is None:
                self.skipped |= self.learnt.get(key, {})
            try:
                self.modules[name] = self.request(f"{name}.py", "import", name, until)
                self.reached[name] = until
            except StudentError as error:
                place = self.running if error.fatal else None
                if not place or place in self.skipped or len(self.skipped) >= MAX_SKIPPED:
                    self.unimportable[name] = error
                    raise
                self.skipped[place] = replace(error.failure, frames=error.failure.frames or [place])
                if not is_first:
                    self.must_repeat = True
                    raise
                self.activity().faults.pop()
                self.learnt.setdefault(key, {})[place] = self.skipped[place]
        return self.modules[name]

    def submodule(self, name: str) -> list[Any]:
        """The module of a package by that name, if there is one."""
        known = any(f"{own}.".startswith(f"{name}.") for own in self.program.modules)
        return [self.module(name)] if known else []

    def ask(self, about: Origin, doing: str, operation: str, *values: object) -> Any:
        __tracebackhide__ = True
        self._refuse_stale(about)
        name = values[0] if operation == "operator" else operation
        # An object could answer 0 to `result - 3`, and True to `result > 3`, whatever the number.
        if name in TWO_SIDED:
            # By its class too, since a method may return an object that the check knew before.
            others = " and data" * (not all(isinstance(one, Handle) for one in values[1:]))
            uses = f"{name} {doing}", f"{name} a {about.kind}{others}"
            if self.usual is not None and self.usual.isdisjoint(uses) and (others or name != "eq"):
                raise CheckFailedError(
                    f"`{doing}` gave an object where a plain value was expected."
                )
            self.activity().forms += [(use, TRIED) for use in uses]  # It may be meant to raise.
        if operation == "call":
            calls = self.activity().calls
            calls.append((doing, values[1], [*map(_as_it_is_now, values[2:])]))
            del calls[:-MAX_CALLS]
        value = self.request(doing, operation, *values)
        self.activity().forms.append((f"{name} {doing}", form_of(value)))
        return value

    def _refuse_stale(self, origin: Origin) -> None:
        if origin.owner is not self:
            raise GraderError("A check kept an object of another submission.")
        if origin.child < len(self.deaths):
            self.must_repeat |= origin.child < self.earlier_deaths
            raise self.deaths[origin.child]

    def request(self, doing: str, operation: str, *values: object) -> Any:
        __tracebackhide__ = True
        child = self.child or self._start()
        if (surroundings := (self.forbid, *self.patches())) != self.surroundings:
            self.surroundings = surroundings
            self.request(doing, "surround", *surroundings)
        no_grad = operation != "import" and is_grad_off()
        frame = self._message(Request(operation, self.reseed, no_grad), *values)
        self.reseed, self.running = False, None
        if not self.depth:  # Or else this is a callback's call, and the time so far counts.
            child.watch.begin_call(self.seconds)
        started, outer = time.monotonic(), self.doing
        self.doing, self.depth = doing, self.depth + 1
        try:
            reply, value = self._converse(child, frame, operation in ("import", "cells"))
        except ChildLostError as lost:
            raise self.error(Failure(lost.kind, str(lost)), doing, lost=True) from None
        except (wire.WireError, msgspec.DecodeError) as garbled:
            raise self.error(Failure("crash", str(garbled)), doing) from None
        except BaseException as error:  # The child would wait for an answer for ever.
            self.end(error if isinstance(error, Exception) else None)
            raise
        finally:
            self.doing, self.depth = outer, self.depth - 1
        if reply.failure:
            raise self.error(reply.failure, doing)
        self.slowest = max(self.slowest, time.monotonic() - started)
        return value

    def _converse(self, child: Child, frame: Frame | None, importing: bool) -> tuple[Reply, Any]:
        budget = LIMITS_PER_IMPORT * self.seconds
        while True:
            known = set(self.shared.objects) if self.shared.callbacks else set()
            reply, values = self._read(child, child.exchange(frame))
            if reply.running and importing:
                frame, self.running = None, reply.running if reply.running[0] else None
                budget -= child.watch.spent + 1e-4
                if budget < 0:
                    self.running = None
                    raise ChildLostError("timeout", "Its top-level code was stopped at the limit.")
                child.watch.begin_call(self.seconds)
            elif reply.running:
                frame = None
                child.watch.look()
            elif reply.callback:
                started = time.thread_time()
                frame = self._call_back(self.shared.data_since(known), *values)
                child.watch.spent += time.thread_time() - started
            else:
                return reply, values[0] if values else None

    def error(self, failure: Failure, doing: str, lost: bool = False) -> StudentError:
        if failure.disk_full:
            raise GraderError("The disk that holds the scratch folder is full.")
        error = student_error(failure, doing, lost)
        self.activity().faults.append(failure)
        if error.fatal:
            self.end(error)
        return error

    def end(self, cause: Exception | None = None) -> None:
        if child := self.child:
            self._left_changes = self.has_changed_the_checks()
            self.child = None
            self.modules.clear()
            self.reached.clear()
            self.deaths.append(cause or GraderError("The student's process has been ended."))
            child.end()

    def _start(self) -> Child:
        self.child = child = self.zygote.new_child()
        self.share_afresh()
        self.surroundings, self.reseed = ((), *NO_PATCHES), True
        opening = msgspec.msgpack.encode((self.program, list(self.skipped.items())))
        try:
            reply, _ = self._read(child, child.exchange(self._message(Request("open"), opening)))
            failure = reply.failure
        except ChildLostError as lost:
            failure = Failure(lost.kind, str(lost))
        if failure:
            self.end()
            raise GraderError(f"A process for the student's code could not start: {failure.text}")
        self.paths.show_public(self.program.public)
        if self.terminal:
            self.request("", "debug", *self.terminal)
        return child

    def share_afresh(self) -> None:
        self.paths = GivenPaths(self.zygote.rules, self.data, self.temporary)
        self.shared = HostObjects(
            self.program.allowed, self.paths, self._origin, self._refuse_stale
        )

    def _origin(self, kind: str) -> Origin:
        return Origin(self, len(self.deaths), self.doing, kind)

    def _message(self, request: Request, *values: object) -> Frame:
        try:
            frame = self.shared.message(msgspec.msgpack.encode(request), values, wire.UNLIMITED)
        except wire.WireError as error:
            raise GraderError(f"A check passed a value that cannot cross: {error}.") from None
        self.paths.before_call()
        return frame

    def _read(self, child: Child, frame: Frame) -> tuple[Reply, list[Any]]:
        header, values = self.shared.unpack(frame)
        if type(header) is not bytes:
            raise wire.WireError("not a reply")
        reply = _decode_reply(header)
        try:
            self.shared.check_size(values, child.room)
        except wire.WireError as error:
            raise ChildLostError("too-large", str(error)) from None
        self.paths.after_call()
        self.changed_in_place |= bool(self.shared.changed)
        if self.heard is not None and not reply.running:
            self.heard.append((self.doing, reply, copy_data([*values, *self.shared.changed])))
        activity = self.activity()
        if (reply.output or reply.errors) and len(activity.output) < 100:
            activity.output.append((reply.output + reply.errors)[: 4 * MAX_OUTPUT])
        activity.figures += reply.figures[: max(0, MAX_FIGURES - len(activity.figures))]
        pictures = [png for png in reply.pictures if len(png) <= MAX_PICTURE_BYTES]
        activity.pictures += pictures[: max(0, MAX_PICTURES - len(activity.pictures))]
        self.used_forbidden |= {name: at for name, at in reply.forbidden if name in self.forbid}
        self.survived += [new for new in reply.survived if new not in self.survived]
        del self.survived[5:]
        _pass_on(reply)
        return reply, values

    def _call_back(
        self, new: set[int], function: Any = None, keywords: Any = None, *values: Any
    ) -> Frame:
        """What first crossed as its arguments is shared only until it returns, so that a check
        can keep a history of them."""
        is_callback = self.shared.numbers.get(id(function)) in self.shared.callbacks
        if not is_callback or type(keywords) is not list:
            raise wire.WireError("that is no function of the check's")
        split = len(values) - len(keywords)
        try:
            result = function(*values[:split], **dict(zip(keywords, values[split:], strict=True)))
        except (CheckFailedError, GraderError, StudentError):
            raise
        except Exception as error:  # The student's arguments caused it, so it is theirs to catch.
            return self._message(Request("raise"), type(error).__name__, str(error))
        self.shared.passing = new
        return self._message(Request("return"), result)


def _as_it_is_now(value: Any) -> object:
    """The call may change it in place."""
    return value.copy() if type(value) in (list, dict, set, np.ndarray) else value


def _pass_on(reply: Reply) -> None:
    """So that `capsys` and `pytest.warns` see what they would in one process."""
    if reply.output or reply.errors:
        sys.stdout.write(reply.output)
        sys.stderr.write(reply.errors)
    for name, text in reply.warnings[:MAX_WARNINGS]:
        category = getattr(builtins, name, None)
        if isinstance(category, type) and issubclass(category, Warning):
            warnings.warn(text, category, stacklevel=1)
