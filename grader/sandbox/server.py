"""The child's side: does what the checks ask of student code, and replies with data.

Student code can tamper with all of this, and gains nothing: it could have returned any data anyway.
"""

import _thread
import builtins
import inspect
import io
import operator
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import FunctionType
from typing import Any, BinaryIO

import msgspec
import numpy as np

from grader.sandbox import faults, figures, recorder, state, wire
from grader.sandbox.files import handing, lay_file
from grader.sandbox.loader import Loader, switch_to
from grader.sandbox.messages import MAX_OUTPUT, Failure, Opening, Reply
from grader.sandbox.python import take_streams
from grader.sandbox.wire import Frame

SLEEP_ALLOWANCE = 12  # In CPU limits. Sleeping is counted, and takes no time.


class Printed(io.RawIOBase):
    """Keeps the start and the end of what is printed."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self.echo: Any = None

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        self.kept += data
        if len(self.kept) > MAX_OUTPUT:
            self.kept[MAX_OUTPUT // 4 : -MAX_OUTPUT // 4] = b"\n[...]\n"
        if self.echo:
            print(bytes(data).decode(errors="replace"), end="", file=self.echo, flush=True)
        return len(data)


class Server:
    def __init__(self, scratch: Path, ask: Callable[[Frame], Frame]) -> None:
        """`ask` sends a frame to the checks in the middle of a call, and returns their answer."""
        self.scratch = scratch
        self.folder = scratch / "course" / "src"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ask = ask
        self.pristine: state.Pristine | None = state.Pristine()
        self.objects: list[object] = []
        self.loader = Loader(Opening({}, ()), self.folder)
        self.printed = Printed()
        self.stdout = self._stdout()
        self.deadline = self.sleep_left = float("inf")
        self.on_error: Callable[[BaseException], None] = lambda error: None

    def handle(self, frame: Frame) -> Frame:
        try:
            (operation, limit, reseed), arguments = wire.unpack(frame, self._resolve)
        except wire.WireError as error:
            why = f"The check's arguments did not arrive. Is pandas in `packages`? ({error})"
            return self.reply(None, Reply(Failure("exception", why)))
        outer_deadline = self.deadline  # Finite if a callback is calling back in.
        self.deadline = min(outer_deadline, time.process_time() + limit)
        self.sleep_left = limit * SLEEP_ALLOWANCE
        if reseed:
            state.seed()
        try:
            self._take_over()
            value = getattr(self, f"do_{operation}")(*arguments)
            return self.reply(value, self._news(None))
        except BaseException as error:
            self.on_error(error)
            traceback.clear_frames(error.__traceback__)  # A memory hog's arrays are held there.
            return self.reply(None, self._news(faults.describe(error, self.loader)))
        finally:
            self.deadline = outer_deadline

    def reply(self, value: object, header: Reply) -> Frame:
        return wire.pack((msgspec.msgpack.encode(header), value), self._refer)

    def do_open(self, encoded: bytes, memory: int) -> bool:
        """Starts a problem with fresh modules. False if an earlier one has spoilt the process."""
        if self.loader.modules and self.pristine and not self.pristine.holds(memory):
            return False
        opening = msgspec.msgpack.decode(encoded, type=Opening)
        self.objects.clear()
        self.loader = Loader(opening, self.folder)
        state.silence_warnings()
        for name, content in opening.files.items():
            if not name.endswith(".py"):
                lay_file(self.folder / name, content)
        if opening.real_plots:
            from matplotlib.figure import Figure

            setattr(Figure, "savefig", lambda *args, **kwargs: None)  # noqa: B010
        return True

    def do_import(self, name: str) -> object:
        return self.loader.load(name)

    def do_call(self, function: Any, args: list[object], kwargs: dict[str, object]) -> object:
        return function(*args, **kwargs)

    do_getattr = staticmethod(getattr)
    do_setattr = staticmethod(setattr)
    do_getitem = staticmethod(operator.getitem)
    do_len = staticmethod(len)
    do_iter = staticmethod(iter)
    do_next = staticmethod(next)

    def do_attributes(self, instance: object) -> dict[str, object]:
        return recorder.Copier().attributes(instance)

    def do_parameters(self, function: Any) -> dict[str, bool]:
        return {
            name: parameter.default is parameter.empty
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def do_record(
        self, call: list[Any], files: dict[str, bytes], watch: list[str], keep: bool
    ) -> tuple[object, ...]:
        value = failure = None
        kept: dict[str, object] = {}
        with (
            recorder.watching(self.loader, watch) as calls,
            handing(files, self.scratch, self.loader) as saved,
        ):
            try:
                with recorder.keeping_variables(call[0], kept) if keep else nullcontext():
                    value = self.do_call(*call)
            except BaseException as error:
                self.on_error(error)
                traceback.clear_frames(error.__traceback__)  # Which closes files left open.
                failure = msgspec.to_builtins(faults.describe(error, self.loader))
        return value, failure, saved, calls, [*map(recorder.Copier().copy, call[1])], kept

    def _news(self, failure: Failure | None) -> Reply:
        survived = [faults.describe(error, self.loader) for error in self.loader.survived[:5]]
        self.loader.survived.clear()
        return Reply(failure, None, self._printed(), figures.take_figures(), survived)

    def _take_over(self) -> None:
        """Again at each request, since student code may have changed any of these."""
        sys.stdout = sys.stderr = self.stdout
        setattr(time, "sleep", self._sleep)  # noqa: B010
        os.chdir(self.folder)
        switch_to(self.loader)

    def _printed(self) -> str:
        for stream in {sys.stdout, self.stdout}:
            try:
                stream.flush()
            except (ValueError, AttributeError):  # The student's code detached it.
                self.stdout = self._stdout()
        output = self.printed.kept.decode(errors="replace")
        self.printed.kept.clear()
        return output

    def _stdout(self) -> io.TextIOWrapper:
        raw: Any = self.printed
        return io.TextIOWrapper(raw, "utf-8", "replace", "\n")

    def _sleep(self, seconds: float) -> None:
        self.sleep_left -= seconds
        if self.sleep_left < 0:
            raise faults.SleptTooLongError("the code sleeps for too long")

    def _refer(self, value: object) -> object:
        """A handle, with the names of the methods that the checks can call without asking."""
        self.objects.append(value)
        own = {} if callable(value) else getattr(value, "__dict__", {})
        found = {k: v for base in type(value).__mro__[-2::-1] for k, v in vars(base).items()} | own
        methods = [
            name
            for name, member in found.items()
            if type(name) is str and name[:1] != "_" and isinstance(member, FunctionType | type)
        ]
        return len(self.objects) - 1, type(value).__name__, methods

    def _resolve(self, reference: list[Any]) -> object:
        kind, number, method = reference
        if kind == "handle":
            return getattr(self.objects[number], method) if method else self.objects[number]
        if kind == "generator":
            copied: Any = wire.from_json(number)
            bits = getattr(np.random, copied["bit_generator"])()
            bits.state = copied
            return np.random.Generator(bits)

        def callback(*args: object, **kwargs: object) -> object:
            answer = self.ask(self.reply((args, kwargs), Reply(callback=number)))
            (operation, *_), value = wire.unpack(answer, self._resolve)
            while operation not in ("return", "raise"):
                answer = self.ask(self.handle(answer))
                (operation, *_), value = wire.unpack(answer, self._resolve)
            if operation == "raise":
                raise getattr(builtins, value[0], RuntimeError)(value[1])
            return value

        return callback


@contextmanager
def borrowing_this_process() -> Iterator[None]:
    """Undoes what a Server takes over, for a process that has other work to go back to."""
    before, folder, loader = (sys.stdout, sys.stderr, time.sleep), Path.cwd(), Loader.current
    try:
        yield
    finally:
        sys.stdout, sys.stderr, time.sleep = before
        os.chdir(folder)
        switch_to(loader)


def serve(scratch: Path, incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answers requests until the other side closes."""
    sending = _thread.allocate_lock()
    main_thread = _thread.get_ident()
    sleep = time.sleep

    def send(frame: Frame) -> None:
        with sending:
            outgoing.write(wire.to_bytes(frame))
            outgoing.flush()

    def ask(frame: Frame) -> Frame:
        send(frame)
        return wire.read_frame(incoming.read)

    def report_overrun() -> None:
        """Only to say at which line. The worker enforces the limit whatever happens here."""
        while time.process_time() < server.deadline:
            sleep(0.05)
        steps = list(traceback.walk_stack(sys._current_frames()[main_thread]))[::-1]
        failure = Failure(
            "timeout",
            frames=faults.own_frames(steps, server.loader),
            importing=faults.at_top_level(steps, server.loader),
        )
        output = server.printed.kept[:2000].decode(errors="replace")
        with sending:
            outgoing.write(wire.to_bytes(server.reply(None, Reply(failure, output=output))))
            outgoing.flush()
            os._exit(0)

    server = Server(scratch, ask)
    _thread.start_new_thread(report_overrun, ())
    try:
        while True:
            send(server.handle(wire.read_frame(incoming.read)))
    except (EOFError, BrokenPipeError):
        return


def main(scratch: str, address_space: int) -> None:
    """An ordinary child process, with no confinement."""
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))
    except (ImportError, ValueError, OSError):
        pass  # Windows and macOS have no such limit.
    serve(Path(scratch), *take_streams())
    os._exit(0)
