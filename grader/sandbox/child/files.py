"""Hands files to a function that runs like a script, and collects those that it saves.

Paths from the student's own machine work too: a read finds a handed file by its name, and a write
lands in the scratch folder. This is a convenience. What confines the code is the kernel.
"""

import builtins
import io
import os
import posixpath
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from grader.sandbox import wire

MAX_FILES = 100
MAX_FILE_BYTES = 4 << 20


class Redirection:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.handed: dict[str, Path] = {}  # By name.
        self.written: dict[str, Path] = {}  # By the path that the code used.
        self.opened: weakref.WeakSet[Any] = weakref.WeakSet()

    def inside(self, path: str) -> Path | None:
        full = os.path.abspath(path)  # noqa: PTH100 (no link need be followed, and that is slow)
        return Path(full) if full.startswith(f"{self.scratch}{os.sep}") else None

    def target(self, file: object, mode: str) -> object:
        if not isinstance(file, str | os.PathLike) or os.fspath(file) == os.devnull:
            return file
        used = posixpath.normpath(os.fsdecode(file).replace("\\", "/"))
        name = posixpath.basename(used)
        if used not in self.written and any(letter in mode for letter in "wax"):
            self.written[used] = self.inside(used) or self.scratch / "elsewhere" / name
            self.written[used].parent.mkdir(parents=True, exist_ok=True)
        found = self.written.get(used) or self.handed.get(name)
        return str(found) if found else file

    def opener(self, original: Callable[..., object]) -> Callable[..., object]:
        def opened(file: object, mode: str = "r", *args: object, **kwargs: object) -> object:
            stream = original(self.target(file, mode), mode, *args, **kwargs)
            self.opened.add(stream)
            return stream

        return opened

    def mover(self, original: Callable[..., object]) -> Callable[..., object]:
        return lambda src, dst, **more: original(
            self.target(src, "r"), self.target(dst, "w"), **more
        )

    def folder_maker(self, original: Callable[..., object]) -> Callable[..., object]:
        def made(path: Any, *args: object, **kwargs: object) -> object:
            return self.inside(os.fsdecode(path)) and original(path, *args, **kwargs)

        return made

    def saved(self, new: set[Path]) -> dict[str, bytes]:
        """`new` has the files that have appeared, since a library may write without `open`."""
        for stream in list(self.opened):
            with suppress(OSError, ValueError):  # As Python would at exit.
                stream.flush()
        for path in sorted(new - {*self.written.values()}):
            self.written[Path(os.path.relpath(path)).as_posix()] = path
        found = {}
        room = wire.MAX_BULK // 4
        for used, path in list(self.written.items())[:MAX_FILES]:
            with suppress(OSError), path.open("rb") as file:
                found[used] = file.read(min(MAX_FILE_BYTES, room, path.stat().st_size))
                room -= len(found[used])
        return found


@contextmanager
def handing(files: dict[str, bytes], scratch: Path) -> Iterator[dict[str, bytes]]:
    """Lays out `files`, and yields a dict that afterwards holds the files that were written."""
    paths, home, own = Redirection(scratch), Path.cwd(), _files_in(scratch / "course")
    for name, content in files.items():
        path = Path(os.path.normpath(home / name))
        paths.handed[posixpath.basename(name)] = lay_file(path, content)
    # NumPy's readers and pandas' writers look at the path themselves before they open it.
    openers = vars(builtins), vars(io), vars(sys.modules["numpy.lib._datasource"])
    changes = [(names, "open", paths.opener(names["open"])) for names in openers]
    changes += [(vars(os), name, paths.mover(vars(os)[name])) for name in ("rename", "replace")]
    changes.append((vars(os), "mkdir", paths.folder_maker(os.mkdir)))
    if pandas := sys.modules.get("pandas.io.common"):
        changes.append((vars(pandas), "check_parent_directory", lambda path: None))
    originals = [(names, name, names.get(name)) for names, name, _ in changes]
    for names, name, replacement in changes:
        names[name] = replacement
    saved: dict[str, bytes] = {}
    try:
        yield saved
    finally:
        for names, name, original in originals:
            names[name] = original
        os.chdir(home)
        saved |= paths.saved(_files_in(scratch / "course") - own - {*paths.handed.values()})
        for path in {*paths.handed.values(), *paths.written.values()} - own:
            with suppress(OSError):
                path.unlink()


def _files_in(folder: Path) -> set[Path]:
    return {Path(parent, name) for parent, _, names in os.walk(folder) for name in names}


def lay_file(path: Path, content: bytes) -> Path:
    if path.is_symlink():  # To a public file of that name.
        path.unlink()
    try:
        path.write_bytes(content)
    except FileNotFoundError:
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    return path
