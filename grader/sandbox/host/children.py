"""One child, as a channel that is watched while we wait on it."""

import queue
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from grader.model.course import Limits
from grader.model.errors import GraderError
from grader.sandbox import wire
from grader.sandbox.host.watch import TICK, ChildLostError, Watch, memory_of
from grader.sandbox.messages import NUMBER, Rules
from grader.sandbox.python import clean_environment, python_command
from grader.sandbox.scratch import empty_folder
from grader.sandbox.wire import Frame


class ZygoteLostError(OSError):
    """No more children can be had, so the worker must be replaced."""


class Child:
    watch: Watch

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.room = wire.Room()
        self.received = bytearray()

    def exchange(self, frame: Frame | None) -> Frame:
        """Sends `frame`, if there is one, and returns the child's next."""
        try:
            if frame:
                self.room = self.room.after(frame)
                self._send(wire.to_bytes(frame))
            return wire.read_frame(self._read, self.room)
        except (EOFError, OSError):
            status = self._status_after_closing()
        if 0 <= status < 256:
            raise ChildLostError("exit", f"The process exited with status {status}.")
        raise ChildLostError("crash", f"The process died (status {status}).")

    def _read(self, size: int) -> bytes:
        while len(self.received) < size:
            if (chunk := self._receive()) == b"":
                raise EOFError
            self.received += chunk or b""
            self.watch.received += len(chunk or b"")
            self.watch.look()
        taken = bytes(memoryview(self.received)[:size])
        del self.received[:size]
        return taken

    def _send(self, data: bytes) -> None:
        raise NotImplementedError

    def _receive(self) -> bytes | None:
        """None if nothing came for a tick."""
        raise NotImplementedError

    def _status_after_closing(self) -> int:
        raise NotImplementedError

    def end(self) -> None:
        """Ends the process if it is still there, and empties its folders."""
        for folder in self.rules.scratch, self.rules.given:
            empty_folder(Path(folder))


class ForkedChild(Child):
    def __init__(self, rules: Rules, limits: Limits, zygote: socket.socket) -> None:
        super().__init__(rules)
        self.zygote = zygote
        self.status: int | None = None
        self.channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(zygote, [b"f"], [theirs.fileno()])
        pid, memory = hear(zygote), hear(zygote) << 20
        self.watch = Watch(pid, Path(rules.scratch), limits, memory, self._time_is_up)
        for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:  # Cheaper than a poll each time.
            self.channel.setsockopt(
                socket.SOL_SOCKET, option, struct.pack("ll", 0, int(TICK * 1e6))
            )

    def _time_is_up(self) -> None:
        self.watch.process.send_signal(signal.SIGUSR1)

    def _send(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            self.watch.look()
            with suppress(BlockingIOError):
                unsent = unsent[self.channel.send(unsent) :]

    def _receive(self) -> bytes | None:
        try:
            return self.channel.recv(1 << 16)
        except BlockingIOError:
            return None

    def _status_after_closing(self) -> int:
        with suppress(psutil.Error):
            while self.watch.process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(TICK / 10)
                self.watch.look()  # It may have closed the channel, and gone on.
        if (status := self._reap()) == -signal.SIGKILL:  # Student code can signal no one.
            raise GraderError("The process that ran the code was killed from outside.")
        return status

    def _reap(self) -> int:
        if self.status is None:
            self.zygote.sendall(b"k")
            self.status = hear(self.zygote)
            self.channel.close()
        return self.status

    def end(self) -> None:
        self._reap()
        super().end()


def hear(zygote: socket.socket) -> int:
    heard = zygote.recv(NUMBER.size, socket.MSG_WAITALL)
    if len(heard) < NUMBER.size:
        raise ZygoteLostError("The sandbox's own process has died.")
    return int(NUMBER.unpack(heard)[0])


class SpawnedChild(Child):
    """An ordinary process, which needs neither fork nor Linux."""

    def __init__(self, rules: Rules, limits: Limits) -> None:
        super().__init__(rules)
        self.process: Any = subprocess.Popen(
            python_command("grader.sandbox.child.server", "main()"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=clean_environment(),
            start_new_session=True,  # Ctrl-C is for us to handle.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._send(msgspec.json.encode(rules) + b"\n")
        if not (self.process.stdout and self.process.stdout.read(1)):
            raise GraderError("A process for the student's code could not be started.")
        launched = psutil.Process(self.process.pid)
        # On Windows, a virtual environment's python.exe only starts the real one.
        python = (launched.children()[:1] if sys.platform == "win32" else []) or [launched]
        memory = memory_of(python[0])
        self.watch = Watch(python[0].pid, Path(rules.scratch), limits, memory, self._time_is_up)
        self.chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.reader = threading.Thread(target=self._listen, daemon=True)
        self.reader.start()

    def _listen(self) -> None:
        """Not every system can wait on a pipe for a limited time."""
        while chunk := self.process.stdout.read1(1 << 16):
            self.chunks.put(chunk)
        self.chunks.put(b"")

    def _time_is_up(self) -> None:
        self.process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", None) or signal.SIGUSR1)

    def _send(self, data: bytes) -> None:
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def _receive(self) -> bytes | None:
        try:
            return self.chunks.get(timeout=TICK)
        except queue.Empty:
            return None

    def _status_after_closing(self) -> int:
        while self.process.poll() is None:
            time.sleep(TICK / 10)
            self.watch.look()
        return int(self.process.returncode)

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()
            self.reader.join(5)
        with suppress(OSError):
            super().end()
