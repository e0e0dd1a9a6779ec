"""Does what the checks ask of student code, and replies with data.

Student code can tamper with all of this, and gains nothing: it could have returned any data anyway.
"""

import builtins
import inspect
import operator
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import FrameType
from typing import Any, BinaryIO

import msgspec

from grader.sandbox import seeds, tensors, wire
from grader.sandbox.child import debugger, faults, figures, forbidden, libraries, recorder
from grader.sandbox.child.files import handing, lay_file
from grader.sandbox.child.kernel import Kernel
from grader.sandbox.child.loader import Loader, switch_to
from grader.sandbox.child.objects import ChildObjects
from grader.sandbox.child.printing import Printed, keep_warnings
from grader.sandbox.child.tracer import Tracer
from grader.sandbox.messages import PASSED, Failure, Place, Program, Reply, Request, Retry, Rules
from grader.sandbox.python import take_streams

# The host sends it when time is up, to learn at which line.
TIME_IS_UP = getattr(signal, "SIGBREAK", None) or signal.SIGUSR1

_real_input = input
_decode_request = msgspec.msgpack.Decoder(Request).decode
_decode_opening = msgspec.msgpack.Decoder(tuple[Program, list[tuple[Place, Failure]]]).decode


class Server:
    """A zygote makes one, and each of its children serves with its own copy."""

    incoming: BinaryIO
    outgoing: BinaryIO

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.folder = scratch / "course" / "src"
        self.loader = Loader(Program({}, {}, frozenset()), self.folder)
        self.shared = ChildObjects(self._call_back)
        self.room = wire.Room()
        self.talking = threading.RLock()  # Any thread of the student's may call a callback.
        self.stdout, self.stderr = Printed("stdout", 1), Printed("stderr", 2)
        self.warnings = keep_warnings()
        self.environment: dict[str, str] = {}
        self.tracer: Tracer | None = None
        self.stop_at: Callable[[BaseException], None] | None = None

    def prepare_process(self) -> None:
        signal.signal(TIME_IS_UP, self._report_overrun)
        tempfile.tempdir = str(self.scratch)
        os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "MPLCONFIGDIR"), tempfile.tempdir))

    def serve(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        try:
            while True:
                self._answer(*self._receive())
        except (EOFError, BrokenPipeError):
            return

    def _receive(self) -> tuple[Request, list[Any]]:
        frame = wire.read_frame(self.incoming.read, wire.UNLIMITED)
        self.room = self.room.after(frame)
        try:
            header, values = self.shared.unpack(frame)
        except wire.WireError as error:
            return Request("refuse"), [str(error)]
        return _decode_request(header), values

    def _send(self, reply: Reply, *values: object) -> None:
        with self.talking:
            frame = self.shared.message(msgspec.msgpack.encode(reply), values, self.room)
            self.outgoing.write(wire.to_bytes(frame))
            self.outgoing.flush()

    def _answer(self, request: Request, arguments: list[Any]) -> None:
        try:
            if request.reseed:
                seeds.seed()
                figures.close_pictured()
            operation = getattr(self, f"do_{request.operation}")
            with tensors.grad_off(request.no_grad):
                tracer = self.tracer
                value = tracer.run(operation, arguments) if tracer else operation(*arguments)
            self._send(self._news(), value)
        except BaseException as error:
            failure = self._describe(error)
            if failure.kind in ("memory", "too-large"):  # There may be no room for the changes.
                self.shared.states.clear()
            self._send(self._news(failure=failure), None)

    def _describe(self, error: BaseException) -> Failure:
        failure = faults.describe(error, self.loader)
        if self.stop_at and failure.frames:
            self.stop_at(self.loader.cause_of(error))
        traceback.clear_frames(error.__traceback__)  # Frees their arrays, and closes their files.
        return failure

    def _news(self, **fields: Any) -> Reply:
        survived = [faults.describe(error, self.loader) for error in self.loader.survived[:5]]
        plots, pictures = ([], []) if fields.get("callback") else figures.take()
        reply = Reply(
            output=self.stdout.take(),
            errors=self.stderr.take(),
            warnings=self.warnings[:],
            pictures=pictures,
            figures=plots,
            survived=survived,
            forbidden=list(forbidden.found.items()),
            **fields,
        )
        for told in self.loader.survived, self.warnings, forbidden.found:
            told.clear()
        return reply

    def _call_back(self, *call: object) -> object:
        with self.talking:
            self._send(self._news(callback=True), *call)
            request, values = self._receive()
            while request.operation not in ("return", "raise"):  # The callback calls back in.
                self._answer(request, values)
                request, values = self._receive()
        if request.operation == "raise":
            raise getattr(builtins, values[0], RuntimeError)(values[1])
        return values[0]

    def _report_overrun(self, number: int, frame: FrameType | None) -> None:
        """Only to say at which line. The host ends the process whatever happens here."""
        frames = faults.own_frames(list(traceback.walk_stack(frame))[::-1], self.loader)
        output = self.stdout.kept[:2000].decode(errors="replace")
        self.shared.states.clear()
        self._send(Reply(Failure("timeout", frames=frames), output=output), None)
        os._exit(0)

    def do_open(self, encoded: bytes) -> None:
        program, skipped = _decode_opening(encoded)
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, content in program.files.items():
            lay_file(self.folder / name, content)
        os.chdir(self.folder)
        sys.path.insert(0, str(self.folder))
        sys.argv = [""]
        self.opened = program
        self.loader = Loader(program, self.folder)
        self.loader.skipped = dict(skipped)
        self.loader.announce = lambda place: self._send(Reply(running=place))
        switch_to(self.loader)
        forbidden.forbid(())
        if program.pictures:  # Code may draw through pandas, and never name matplotlib.
            figures.prepare()
        figures.takes_pictures = program.pictures
        sources = program.files.values()
        figures.wants_pixels = lambda path: (
            PASSED in Path(path).parts  # The check may look at it.
            or any(word in source for source in sources for word in figures.READS_PICTURES)
        )

    def do_retry(self, encoded: bytes) -> int:
        """Returns the work that was done since the last one, in steps."""
        retry = msgspec.msgpack.decode(encoded, type=Retry)
        steps, skipped = self.tracer.work() if self.tracer else 0, self.loader.skipped
        program = msgspec.structs.replace(self.opened, modules=self.opened.modules | retry.modules)
        self.loader = Loader(program, self.folder)
        self.loader.skipped = skipped
        switch_to(self.loader)
        self.shared = ChildObjects(self._call_back)
        self.tracer = Tracer(self.opened.files, retry)
        return steps

    def do_trace(self) -> bytes:
        return msgspec.msgpack.encode(self.tracer and self.tracer.trace())

    def do_refuse(self, why: str) -> None:
        raise RuntimeError(f"The check's arguments did not arrive. Is a package missing? ({why})")

    def do_import(self, name: str, until: int) -> object:
        return self.loader.load(name, until)

    def do_kernel(self, *settings: Any) -> None:
        self.kernel = Kernel(self.loader, *settings)

    def do_cells(self, cells: list[tuple[int, int]], seed: str) -> None:
        self.kernel.run_cells(cells, seed)

    def do_test(self, method: str, *arguments: object) -> object:
        return getattr(self.kernel, method)(*arguments)

    def do_call(self, function: Any, keywords: list[str], *values: object) -> object:
        split = len(values) - len(keywords)
        return function(*values[:split], **dict(zip(keywords, values[split:], strict=True)))

    def do_operator(self, name: str, *operands: object) -> object:
        return (getattr(operator, name, None) or getattr(builtins, name))(*operands)

    def do_surround(
        self,
        forbid: tuple[str, ...],
        environment: dict[str, str],
        folder: str | None,
        typist: Callable[..., str] | None,
    ) -> None:
        """What the check forbids, and what it has changed with `monkeypatch`."""
        forbidden.forbid(forbid)
        for name in self.environment:
            os.environ.pop(name, None)
        os.environ.update(environment)
        self.environment = dict(environment)
        os.chdir(folder or self.folder)
        setattr(builtins, "input", typist or _real_input)  # noqa: B010

    def do_debug(self, read: Callable[[], str], write: Callable[[str], None]) -> None:
        self.stop_at = debugger.start(read, write)

    def do_attributes(self, instance: object) -> dict[str, object]:
        return recorder.Copier().attributes(instance)

    def do_parameters(self, function: Any) -> dict[str, bool]:
        return {
            name: parameter.default is parameter.empty
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def do_record(
        self, files: dict[str, bytes], watch: list[str], keep: bool, *call: Any
    ) -> tuple[object, ...]:
        value = failure = None
        kept: dict[str, object] = {}
        with recorder.watching(self.loader, watch) as calls, handing(files, self.scratch) as saved:
            try:
                with recorder.keeping_variables(call[0], kept) if keep else nullcontext():
                    value = self.do_call(*call)
            except BaseException as error:
                failure = msgspec.to_builtins(self._describe(error))
        return value, failure, saved, calls, kept


def main() -> None:
    """A child with no zygote, on a system that cannot fork."""
    from grader.sandbox.child.guard import refuse_what_the_sandbox_does

    incoming, outgoing = take_streams()
    rules = msgspec.json.decode(incoming.readline(), type=Rules)
    libraries.prepare(rules)
    refuse_what_the_sandbox_does(rules)
    outgoing.write(b"\n")  # Ready.
    outgoing.flush()
    server = Server(Path(rules.scratch))
    server.prepare_process()
    server.serve(incoming, outgoing)
    os._exit(0)
