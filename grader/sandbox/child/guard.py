"""Where the kernel confines nothing, Python itself refuses what the sandbox would.

This is so that what passes at home passes in grading. It stops no one who wants to get past it.
"""

import errno
import os
import sys
from multiprocessing.process import BaseProcess
from typing import Any, NoReturn
from urllib.parse import unquote

from grader.sandbox.messages import Rules

REFUSED = frozenset(
    """
    socket.__new__ subprocess.Popen os.fork os.forkpty os.exec os.spawn os.posix_spawn os.system
    os.startfile os.kill os.killpg os.chmod os.chown os.utime os.link os.symlink os.setxattr
    resource.setrlimit fcntl.flock socket.getaddrinfo _winapi.CreateProcess
    """.split()  # noqa: SIM905
)
CHANGES = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2, "os.truncate": 1}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def refuse_what_the_sandbox_does(rules: Rules) -> None:
    writable = _prefixes([rules.scratch, os.devnull])
    readable = writable + _prefixes([rules.given, *rules.readable, "/System/Library"])
    listable = {_full(path) for path in rules.listable}

    def allow(path: Any, prefixes: tuple[str, ...]) -> None:
        if prefixes is writable and isinstance(path, str | bytes | os.PathLike):
            path = os.path.realpath(path)  # Public data is linked into the scratch folder.
        outside = isinstance(path, str | bytes | os.PathLike) and not _full(path).startswith(
            prefixes
        )
        # Like the kernel, let a file that is not there say so.
        if outside and (prefixes is writable or os.path.lexists(path)):
            _refuse(path)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            allow(arguments[0], writable if arguments[2] & WRITING else readable)
        elif event in ("os.listdir", "os.scandir"):
            if not isinstance(arguments[0], str) or _full(arguments[0]) not in listable:
                allow(arguments[0], readable)
        elif event in CHANGES:
            for path in arguments[: CHANGES[event]]:
                allow(path, writable)
        elif event in REFUSED:
            _refuse()
        elif event == "sqlite3.connect":
            path, _, options = os.fsdecode(arguments[0]).removeprefix("file:").partition("?")
            allow(unquote(path), readable if "mode=ro" in options.split("&") else writable)

    setattr(BaseProcess, "start", lambda process: _refuse())  # noqa: B010 (not always audited)
    sys.addaudithook(hook)


def _refuse(path: object = None) -> NoReturn:
    raise PermissionError(errno.EACCES, "Grading does not allow this", path)


def _prefixes(paths: list[str]) -> tuple[str, ...]:
    return tuple(map(_full, paths))


def _full(path: Any) -> str:
    return os.path.normcase(os.path.abspath(os.fsdecode(path))) + os.sep  # noqa: PTH100
