"""Folders and zips as one kind of tree, read in place and within limits."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from grader.model.errors import GraderError
from grader.model.text import decode

MB = 2**20
MAX_FILES = 20_000  # In one submission, not counting what `is_clutter`.
MAX_DEPTH = 32  # Folders within folders.
MAX_ZIP_DEPTH = 4
MAX_ZIP_INDEX = 32 * MB  # A zip's table of contents: about 200,000 files.
MAX_UNPACKED = 256 * MB  # All that is read of one submission, with the zips in its zips.

CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
ENVIRONMENT_PARTS = {"bin", "include", "lib", "lib64", "library", "scripts", "share"}
ESCAPES = re.compile(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)")
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Node:
    """A file, which has `open`; a folder, which has `list`; or neither, as a link is."""

    name: str
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None
    list: Callable[[], "Iterable[Node]"] | None = None
    packed: bool = False  # It lies in a zip.

    def children(self) -> "tuple[Node, ...]":
        with _reading(self.name):
            return tuple(sorted(self.list(), key=lambda node: node.name)) if self.list else ()

    def read(self, limit: int) -> bytes:
        if not self.open:
            raise GraderError(f"{self.name} is a link or a special file, and those are not read.")
        if self.size > limit:
            raise GraderError(f"{self.name} is larger than the limit of {limit // MB} MB.")
        with _reading(self.name), self.open() as stream:
            return stream.read(self.size)

    @property
    def is_zip(self) -> bool:
        return bool(self.open) and self.name.lower().endswith(".zip")


def node_at(path: Path) -> Node:
    """The file or folder that a user named. It alone may be reached through a link."""
    with _reading(str(path)):
        real = Path(os.path.realpath(path))
        return _disk_node(Path(os.path.abspath(path)).name, str(real), real.stat())  # noqa: PTH100


@contextmanager
def unzipped(node: Node) -> Iterator[Node]:
    """A zip as a folder, for as long as it stays open."""
    with _reading(node.name):
        # Seeking in a compressed stream would unpack it again and again.
        stream = (
            node.open() if node.open and not node.packed else io.BytesIO(node.read(MAX_UNPACKED))
        )
    with stream:
        with _reading(node.name):
            end = zipfile._EndRecData(stream)  # type: ignore[attr-defined]
            if end and end[zipfile._ECD_SIZE] > MAX_ZIP_INDEX:  # type: ignore[attr-defined]
                raise GraderError(f"{node.name} lists too many files.")
            archive = zipfile.ZipFile(stream)
        members = [(_parts(info), info) for info in archive.infolist()]
        yield Node(node.name, list=partial(_list_zip, archive, members, 0))


def is_clutter(node: Node) -> bool:
    return node.name in CLUTTER or (node.name.startswith((".", "~$")) and node.name[:2] != "..")


class Walk:
    """The files of one submission by their paths. Those of a zip lie under the zip's name."""

    def __init__(self, enter: Callable[..., Node]) -> None:
        self.files: list[tuple[str, Node]] = []
        self._enter = enter  # Keeps a zip open until the submission has been read.
        self._count = 0
        self._bytes = 0

    def read(self, node: Node, limit: int) -> bytes:
        raw = node.read(limit)
        self._spend(len(raw))
        return raw

    def add(self, nodes: Iterable[Node], folder: str = "", zips: int = 0) -> None:
        nodes = tuple(nodes)
        if folder.count("/") > MAX_DEPTH:
            raise GraderError(f"Folders are nested more than {MAX_DEPTH} deep.")
        environment = any(node.name in ENVIRONMENT_MARKS for node in nodes)
        for node in nodes:
            if is_clutter(node) or (environment and node.name.lower() in ENVIRONMENT_PARTS):
                continue
            self._count += 1
            if self._count > MAX_FILES:
                raise GraderError(f"There are more than {MAX_FILES:,} files.")
            if node.list:
                self.add(node.children(), f"{folder}{node.name}/", zips)
            elif node.is_zip and "data" not in folder.lower().split("/"):
                if zips == MAX_ZIP_DEPTH:
                    raise GraderError(f"Zips are nested more than {MAX_ZIP_DEPTH} deep.")
                self._spend(node.size if node.packed else 0)
                self.add(self._enter(unzipped(node)).children(), f"{folder}{node.name}/", zips + 1)
            elif ESCAPES.search(node.name):
                raise GraderError(f"The path {node.name} leaves its archive.")
            else:
                self.files.append((folder + node.name, node))

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_UNPACKED:
            raise GraderError(f"It unpacks to more than the limit of {MAX_UNPACKED // MB} MB.")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error) or "it ends early"
        cause = "it has a password" if "password" in cause else cause
        raise GraderError(f"{name} cannot be read: {cause}.") from error


def _disk_node(name: str, path: str, status: os.stat_result) -> Node:
    if not name.isprintable():
        name = decode(os.fsencode(name))
    if stat.S_ISDIR(status.st_mode):
        return Node(name, list=partial(_list_folder, path))
    if stat.S_ISREG(status.st_mode):
        return Node(name, status.st_size, open=partial(io.FileIO, path, opener=_open_plain))
    return Node(name)


def _open_plain(path: str, flags: int) -> int:
    """Safe even if a link or a pipe has taken the file's place since it was listed."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def _list_folder(path: str) -> Iterator[Node]:
    with os.scandir(path) as entries:
        for entry in entries:
            yield _disk_node(entry.name, entry.path, entry.stat(follow_symlinks=False))


def _parts(info: zipfile.ZipInfo) -> list[str]:
    name = info.filename
    if not info.flag_bits & 0x800:
        with suppress(UnicodeError):  # macOS writes UTF-8 without setting the flag for it.
            name = name.encode("cp437").decode()
    parts = [part for part in name.split("/" if "/" in name else "\\") if part not in ("", ".")]
    if ESCAPES.search(name):  # Left whole for `Walk` to refuse, under the student whose it is.
        return [*takewhile(lambda part: not ESCAPES.search(part), parts[:-1]), name]
    return [*parts, ""] if name.endswith(("/", "\\")) else parts


def _list_zip(
    archive: zipfile.ZipFile, members: list[tuple[list[str], zipfile.ZipInfo]], depth: int
) -> Iterator[Node]:
    folders: dict[str, list[tuple[list[str], zipfile.ZipInfo]]] = {}
    for parts, info in members:
        if len(parts) > depth + 1:
            folders.setdefault(parts[depth], []).append((parts, info))
        elif len(parts) > depth and parts[depth]:
            link = stat.S_ISLNK(info.external_attr >> 16)
            opener = (
                None if link or ESCAPES.search(parts[depth]) else partial(_unpack, archive, info)
            )
            yield Node(parts[depth], info.file_size, open=opener, packed=True)
    for name, inside in folders.items():
        yield Node(name, list=partial(_list_zip, archive, inside, depth + 1), packed=True)


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile puts no bound on what a few bytes of bzip2 or LZMA expand to.
        raise ValueError("it is not compressed in the usual way (Deflate)")
    return archive.open(info)
