"""The worker's side of a confined child: its zygote and its socket."""

import os
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import suppress

import msgspec

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import launch, wire
from grader.sandbox.confine import NUMBER, Rules, landlock_abi, missing_means
from grader.sandbox.python import ENVIRONMENT, python_command
from grader.sandbox.readable import find_installation
from grader.sandbox.scratch import empty_folder, remove_folder
from grader.sandbox.watch import TICK, Watch
from grader.sandbox.wire import Frame

MAX_ZYGOTES = 4


class Zygote:
    """With a scratch folder of its own, which each of its children gets in turn."""

    def __init__(self, course: Course, preloaded: tuple[str, ...]) -> None:
        installation = find_installation(course.packages, course.root)
        self.control, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                python_command("grader.sandbox.zygote", "main()"),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=ENVIRONMENT | _passed_on(),
                cwd="/",
                start_new_session=True,  # Ctrl-C is for us. The zygote ends when we do.
            )
        room = course.limits.scratch_mb << 20
        self.scratch = launch.new_folder(_in_memory(room)) / "scratch"
        self.scratch.mkdir()
        sizes = launch.address_space(course), room // 4
        rules = Rules(str(self.scratch), *installation, *sizes, preloaded)
        self.control.sendall(msgspec.json.encode(rules) + b"\n")
        self.ready = False

    def fork(self, channel: socket.socket) -> int:
        if not self.ready:
            self._hear()
            self.ready = True
        socket.send_fds(self.control, [b"f"], [channel.fileno()])
        return self._hear()

    def end_child(self) -> int:
        self.control.sendall(b"k")
        status = self._hear()
        empty_folder(self.scratch)
        return status

    def close(self) -> None:
        self.control.close()
        self.process.wait()
        remove_folder(self.scratch.parent)

    def _hear(self) -> int:
        heard = self.control.recv(NUMBER.size, socket.MSG_WAITALL)
        if len(heard) < NUMBER.size:
            raise GraderError("The sandbox's own process has died.")
        return int(NUMBER.unpack(heard)[0])


class ConfinedRunner(launch.Runner):
    def __init__(self, course: Course) -> None:
        if reason := missing_means():
            raise launch.refusal(reason)
        self.course = course
        self.zygotes: dict[tuple[str, ...], Zygote] = {(): Zygote(course, ())}
        self.wanted: tuple[str, ...] = ()
        self.child: tuple[socket.socket, Watch, Zygote] | None = None

    def expect_imports(self, packages: tuple[str, ...]) -> None:
        """A zygote that holds pandas forks more slowly, so only those who use it get one."""
        known = packages in self.zygotes or len(self.zygotes) < MAX_ZYGOTES
        self.wanted = packages if known else ()

    def exchange(self, frame: Frame, cpu_seconds: float, same_call: bool = False) -> Frame:
        channel, watch, _ = self.child or self._fork()
        if not same_call:
            watch.begin_call(cpu_seconds)

        received = bytearray()

        def read(size: int) -> bytes:
            while len(received) < size:
                try:
                    chunk = channel.recv(1 << 16)
                except BlockingIOError:
                    pass
                else:
                    if not chunk:
                        raise EOFError
                    received.extend(chunk)
                    watch.received += len(chunk)
                watch.look()
            taken = bytes(received[:size])
            del received[:size]
            return taken

        try:
            unsent = memoryview(wire.to_bytes(frame))
            while unsent:
                watch.look()
                with suppress(BlockingIOError):
                    unsent = unsent[channel.send(unsent) :]
            return wire.read_frame(read)
        except (EOFError, ConnectionError):
            pass
        killed_by_another = watch.died_of() == signal.SIGKILL  # Student code can signal no one.
        status = self._end()
        if killed_by_another:
            raise GraderError("The process that ran the code was killed from outside.")
        raise launch.lost(max(status, 0) if status == -signal.SIGKILL else status)

    def end_child(self) -> None:
        if self.child:
            self._end()

    def close(self) -> None:
        if self.child:
            self.child[0].close()
        for zygote in self.zygotes.values():
            zygote.close()

    def _fork(self) -> tuple[socket.socket, Watch, Zygote]:
        if self.wanted not in self.zygotes:
            self.zygotes[self.wanted] = Zygote(self.course, self.wanted)
        zygote = self.zygotes[self.wanted]
        ours, theirs = socket.socketpair()
        with theirs:
            watch = Watch(zygote.fork(theirs), zygote.scratch, self.course.limits)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):  # Cheaper than a poll each time.
            ours.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, int(TICK * 1e6)))
        self.child = ours, watch, zygote
        return self.child

    def _end(self) -> int:
        assert self.child
        channel, _, zygote = self.child
        status = zygote.end_child()
        channel.close()
        self.child = None  # Only now: no classmate may follow into a folder that is not empty.
        return status


def _passed_on() -> dict[str, str]:
    """What this Python or its BLAS may need in order to start. Nothing else is inherited."""
    names = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONHOME")
    return {name: os.environ[name] for name in names if name in os.environ}


def _in_memory(room: int) -> str | None:
    """Files are quicker there. Not for a jail, whose libraries must be mapped from its disk."""
    folder = "/dev/shm"
    usable = "TMPDIR" not in os.environ and landlock_abi() and os.access(folder, os.W_OK)
    return folder if usable and shutil.disk_usage(folder).free > 64 * room else None
