"""Lets the standard library work where it would ask for something that the sandbox refuses."""

import asyncio
import errno
import io
import os
import pathlib
import shutil
import sqlite3
import sys
import threading
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from grader.sandbox.child.event_loop import Policy

LOCKS = ("Lock", "RLock", "Semaphore", "BoundedSemaphore", "Condition", "Event", "Barrier")


def prepare(scratch: str) -> None:
    asyncio.set_event_loop_policy(Policy())
    _let_thread_pools_lock()
    _let_databases_open(scratch)
    for name in "copymode", "copystat":  # No file's mode or times may be set, but it may be copied.
        setattr(shutil, name, lambda *files, **options: None)
    if sys.version_info < (3, 11):
        # This pathlib keeps the functions that it found on import, and would miss our changes.
        for module, name in (io, "open"), (os, "mkdir"), (os, "rename"), (os, "replace"):
            setattr(pathlib._normal_accessor, name, _looked_up(module, name))


def _looked_up(module: object, name: str) -> Any:
    return lambda *args, **options: getattr(module, name)(*args, **options)


def _let_thread_pools_lock() -> None:
    """`multiprocessing` locks with shared memory, even in its ThreadPool. With no other process
    to share it with, a thread's lock does the same."""
    with suppress(ImportError):
        from multiprocessing import synchronize

        for name in LOCKS:
            kind = getattr(threading, name)
            setattr(synchronize, name, lambda *args, ctx, kind=kind: kind(*args))


def _let_databases_open(scratch: str) -> None:
    """A database that was given is read-only, even where the kernel does not see to that. Under
    `unix-excl`, SQLite needs no shared memory for its write-ahead log."""
    real_connect: Any = sqlite3.connect

    def connect(database: Any, *args: Any, **options: Any) -> Any:
        if options.get("uri"):
            return real_connect(database, *args, **options)
        name = os.fsdecode(database)
        uri = f"file:{quote(name, safe='')}?"
        if not pathlib.Path(name).resolve().is_relative_to(pathlib.Path(scratch).resolve()):
            uri += "mode=ro"
        elif os.name == "posix":
            uri += "vfs=unix-excl"
        return real_connect(uri, *args, **options | {"uri": True})

    for module in sqlite3, sqlite3.dbapi2:
        setattr(module, "connect", connect)  # noqa: B010


def move_by_copying() -> None:
    """Landlock's first version (Linux 5.13 to 5.18) lets no file move to another folder."""
    real_rename = os.rename

    def rename(src: Any, dst: Any, **folders: Any) -> None:
        try:
            real_rename(src, dst, **folders)
        except OSError as error:
            if error.errno != errno.EXDEV or folders:
                raise
            # The last step is a real rename, so what is at `dst` is treated as it would be.
            source, target = (pathlib.Path(os.fsdecode(path)) for path in (src, dst))
            beside = target.with_name(uuid.uuid4().hex)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, beside)
            try:
                real_rename(beside, target)
            finally:
                _remove(beside)
            _remove(source)

    for name in "rename", "replace":
        setattr(os, name, rename)


def _remove(path: pathlib.Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
