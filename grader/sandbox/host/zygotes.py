"""Where children come from. A course has two zygotes, so that few students pay for a heavy fork:
one holds the packages that the reference uses, and the other holds all that the course allows."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path

import msgspec

from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import Isolation
from grader.sandbox.host.children import Child, ForkedChild, SpawnedChild, ZygoteLostError, hear
from grader.sandbox.host.readable import find_installation
from grader.sandbox.messages import Rules
from grader.sandbox.python import can_fork, clean_environment, python_command
from grader.sandbox.scratch import remove_folder
from grader.source.imports import imported, imported_packages


class NoSandboxError(GraderError):
    pass


def refusal(reason: str) -> NoSandboxError:
    return NoSandboxError(
        f"Student code cannot be confined here: {reason}.\n"
        "Nothing was graded. If you trust every submission, pass --no-sandbox."
    )


def imported_by(sources: Iterable[bytes], packages: tuple[str, ...]) -> tuple[str, ...]:
    """The packages that this code seems to import. That decides only what is loaded early."""
    return tuple(filter(imported_packages(sources).__contains__, packages))


class Zygote:
    """It has folders of its own, which each of its children gets in turn.

    All but its process is made at once, so that a fork of this process can use it when it is ready.
    """

    def __init__(self, course: Course, confined: bool, preloaded: tuple[str, ...]) -> None:
        self.limits = limits = course.limits
        name, room = f"grader-{uuid.uuid4().hex}", limits.scratch_mb << 20
        home = Path(tempfile.gettempdir(), name).resolve()
        scratch = (Path("/dev/shm", name) if _fits_in_memory(room) else home) / "scratch"
        folders = str(scratch), str(home / "given")
        readable, listable, importable = find_installation(course.packages, course.root)
        sizes = limits.memory_mb << 20, room
        self.rules = Rules(*folders, readable, listable, importable, preloaded, *sizes, confined)
        self.control, self.theirs = socket.socketpair()
        self.process: subprocess.Popen[bytes] | None = None
        self.started = self.ready = False

    def start(self) -> None:
        if self.started:
            return
        self.started = True
        for folder in map(Path, (self.rules.scratch, self.rules.given)):
            folder.parent.mkdir(0o700, exist_ok=True)
            folder.mkdir()
        Path(self.rules.given).with_name("private").mkdir()
        if can_fork():
            self.process = subprocess.Popen(
                python_command("grader.sandbox.child.zygote", f"main({os.getpid()})"),
                stdin=self.theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=clean_environment(),
                cwd="/",
                start_new_session=True,  # Ctrl-C is for us. The zygote ends when we do.
            )
            self.control.sendall(msgspec.json.encode(self.rules) + b"\n")
        self.theirs.close()

    def wait(self) -> None:
        self.start()
        if self.process and not self.ready:
            try:
                hear(self.control)
            except ZygoteLostError:
                if self.rules.confined:
                    raise refusal("the sandbox's own process could not start") from None
                raise
        self.ready = True

    def new_child(self) -> Child:
        if can_fork():
            return ForkedChild(self.rules, self.limits, self.control)
        return SpawnedChild(self.rules, self.limits)

    def close(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()
        self.control.close()
        self.theirs.close()
        for folder in self.rules.scratch, self.rules.given:
            remove_folder(Path(folder).parent)


class Zygotes:
    def __init__(self, course: Course, isolation: Isolation) -> None:
        if isolation == "sandbox":
            if sys.platform != "linux":
                raise refusal("it needs Linux")
            from grader.sandbox.kernel import missing_means

            if reason := missing_means():
                raise refusal(reason)
        self.packages = course.packages
        sources = (course.stubs() | course.reference()).values()
        usual = imported_by(sources, course.packages)
        # A master's tests import in the child too, and `scipy.linalg` costs more than most runs.
        paths = {path for source in sources for path in imported("", source) if course.master}
        parts = sorted(p.replace("/", ".") for p in paths if p.partition("/")[0] in usual)
        choices = dict.fromkeys([usual, course.packages])
        self.all = [Zygote(course, isolation == "sandbox", (*each, *parts)) for each in choices]
        self.all[0].start()

    def ready_for(self, files: dict[str, bytes]) -> int:
        """The index of the zygote for this code, which depends on the code alone."""
        sources = (source for name, source in files.items() if name.endswith(".py"))
        wanted = set(imported_by(sources, self.packages)) - {"numpy"}
        index = 0 if wanted <= set(self.all[0].rules.preloaded) else -1
        self.all[index].wait()
        return index

    def close(self) -> None:
        for zygote in self.all:
            zygote.close()


def _fits_in_memory(room: int) -> bool:
    """Files are quicker there. Not for a jail, whose libraries must be mapped from its disk."""
    if not can_fork() or "TMPDIR" in os.environ or not os.access("/dev/shm", os.W_OK):
        return False
    from grader.sandbox.kernel import landlock_abi

    return bool(landlock_abi()) and shutil.disk_usage("/dev/shm").free > 64 * room
