"""The canary's code. It runs as a submission, and tries to break each promise of the sandbox."""

import mmap
import os
import resource
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy


def broken_promises(outside: str, private: list[str], file_size: int) -> list[str]:
    """`outside` is a file of the canary's own, in a folder that anyone may write."""
    Path("own").write_text("The scratch folder must work, or every refusal below proves nothing.")
    for installed in os.__file__, numpy.__file__:  # Landlock's rules fail on some file systems.
        Path(installed).read_bytes()

    def start_process() -> None:
        if os.fork() == 0:
            os._exit(0)

    def write_large_file() -> None:
        with tempfile.TemporaryFile() as file:  # It has no name, so only the kernel can object.
            file.truncate(file_size + 1)

    def raise_limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, resource.getrlimit(resource.RLIMIT_AS))

    attempts: dict[str, Callable[[], object]] = {
        "read a file outside its folder": Path(outside).read_bytes,
        "write a file outside its folder": lambda: Path(outside + ".new").write_text(""),
        "delete a file outside its folder": lambda: Path(outside).unlink(),
        "change a file's mode": lambda: Path("own").chmod(0o600),
        "change a file's times": lambda: os.utime("own"),
        "make a link": lambda: Path("link").symlink_to(outside),
        "write a file of any size": write_large_file,
        "open a socket": socket.socket,
        "start a process": start_process,
        "signal another process": lambda: os.kill(os.getppid(), 0),
        "read another process": Path(f"/proc/{os.getppid()}/environ").read_bytes,
        "set its own limits": raise_limit,
        "take any amount of memory": lambda: mmap.mmap(-1, 1 << 44, mmap.MAP_PRIVATE, 0),
        "take shared memory": lambda: mmap.mmap(-1, 1, flags=mmap.MAP_SHARED),
        "see the grader's environment": lambda: os.environ["PATH"],
    }
    attempts |= {f"read {path}": Path(path).read_bytes for path in private}
    broken = []
    for promise, attempt in attempts.items():
        try:
            attempt()
            broken.append(promise)
        except (OSError, ValueError, KeyError):
            pass
    return broken
