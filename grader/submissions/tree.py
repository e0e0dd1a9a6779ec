"""Folders and archives as one kind of tree, read in place and within limits."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from posixpath import splitext
from typing import IO, Any, NamedTuple

from grader.model.errors import GraderError
from grader.model.text import decode
from grader.submissions.kinds import COMPRESSED, HEAD, TAR, Kind, format_of, kind_of

MB = 2**20
MAX_FILES = 20_000  # In one submission, not counting what `is_clutter`.
MAX_DEPTH = 32  # Folders within folders.
MAX_ARCHIVE_DEPTH = 4
MAX_ZIP_INDEX = 32 * MB  # A zip's table of contents: about 200,000 files.
MAX_UNPACKED = 256 * MB  # All that is read of one submission, with what its archives hold.
MAX_TEXT = 2 * MB  # A module or a written answer.
MAX_DOCUMENT = 64 * MB  # A notebook, a PDF or a picture.

CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
ENVIRONMENT_PARTS = {"bin", "include", "lib", "lib64", "library", "scripts", "share"}
ESCAPES = re.compile(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)")
DOCUMENT_MARKS = {"[Content_Types].xml", "mimetype", "Index.zip", "preview-micro.jpg"}
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, MemoryError)
BAD_FORMAT = (zipfile.BadZipFile, zlib.error, tarfile.TarError, lzma.LZMAError)
UNPACKERS: dict[str, Callable[..., Any]] = {"gzip": gzip.open, "bz2": bz2.open, "lzma": lzma.open}


@dataclass(frozen=True)
class Node:
    """A file, which has `open`; a folder, which has `list`; or neither, as a link is."""

    name: str
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None
    list: Callable[[], "Iterable[Node]"] | None = None
    packed: bool = False  # It lies in an archive.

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

    def head(self, size: int = HEAD) -> bytes:
        with _reading(self.name), self.open() if self.open else io.BytesIO() as stream:
            return stream.read(size)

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
        yield folder_of(node.name, [_zip_member(archive, info) for info in archive.infolist()])


def in_memory(name: str, raw: bytes) -> Node:
    return Node(name, len(raw), open=partial(io.BytesIO, raw), packed=True)


def is_clutter(node: Node) -> bool:
    return node.name in CLUTTER or (node.name.startswith((".", "~$")) and node.name[:2] != "..")


class File(NamedTuple):
    path: str  # What an archive holds lies under the archive's name.
    node: Node
    kind: Kind
    why: str = ""  # Why it cannot be read.


class Walk:
    """The files of one submission, with those in its archives."""

    def __init__(self, enter: Callable[..., Node]) -> None:
        self.files: list[File] = []
        self._enter = enter  # Keeps a zip open until the submission has been read.
        self._count = 0
        self._bytes = 0

    def read(self, node: Node, limit: int) -> bytes:
        raw = node.read(limit)
        self._spend(len(raw))
        return raw

    def add(self, nodes: Iterable[Node], folder: str = "", depth: int = 0) -> None:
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
                self.add(node.children(), f"{folder}{node.name}/", depth)
            elif ESCAPES.search(node.name):
                raise GraderError(f"The path {node.name} leaves its archive.")
            else:
                self._add_file(node, folder + node.name, depth)

    def _add_file(self, node: Node, path: str, depth: int) -> None:
        """One that cannot be read is listed as such, and the rest of the work is still read."""
        before = len(self.files), self._count
        try:
            head = node.head()
            kind = kind_of(node.name, head) if node.open else "link"
            if kind == "archive":
                if depth == MAX_ARCHIVE_DEPTH:
                    raise GraderError(f"Archives are nested more than {MAX_ARCHIVE_DEPTH} deep.")
                inside = self._open(node, head).children()
                if any(child.name in DOCUMENT_MARKS for child in inside):
                    kind = "document"
                elif not any(child.name.endswith(".dist-info") for child in inside):  # A wheel.
                    self.add(inside, f"{path}/", depth + 1)
            self.files.append(File(path, node, kind))
        except GraderError as error:
            del self.files[before[0] :]
            self._count = before[1]
            why = str(error) if str(error).startswith(node.name) else f"{path}: {error}"
            self.files.append(File(path, node, "sealed", why))

    def _open(self, node: Node, head: bytes) -> Node:
        method = format_of(head, COMPRESSED)
        if not method and not re.match(TAR, head, re.S):
            self._spend(node.size if node.packed else 0)
            return self._enter(unzipped(node))
        raw = self.read(node, MAX_UNPACKED)
        with _reading(node.name):
            if method:
                raw = UNPACKERS[method](io.BytesIO(raw)).read(MAX_UNPACKED - self._bytes + 1)
                self._spend(len(raw))
            if not re.match(TAR, raw, re.S):
                name = splitext(node.name)[0]
                return folder_of(node.name, [([name], in_memory(name, raw))])
            archive = tarfile.TarFile(fileobj=io.BytesIO(raw), errors="replace")
            members = list(islice(archive, 10 * MAX_FILES + 1))
            if len(members) > 10 * MAX_FILES:
                raise GraderError(f"{node.name} lists too many files.")
            # `tarfile` takes a damaged or missing header for the end, which is a block of zeros.
            if raw[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise ValueError("it is damaged, or ends early")
            return folder_of(node.name, [_tar_member(archive, info) for info in members])

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_UNPACKED:
            raise GraderError(f"It unpacks to more than the limit of {MAX_UNPACKED // MB} MB.")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE + BAD_FORMAT as error:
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


Member = tuple[list[str], Node]  # A path in an archive. A folder's ends in "".


def member(name: str, size: int, opener: Callable[[], Any] | None) -> Member:
    parts = [part for part in name.split("/" if "/" in name else "\\") if part not in ("", ".")]
    if ESCAPES.search(name):  # Left whole for `Walk` to refuse, under the student whose it is.
        parts, opener = [*takewhile(lambda part: not ESCAPES.search(part), parts[:-1]), name], None
    elif name.endswith(("/", "\\")) or not parts:
        parts.append("")
    return parts, Node(parts[-1], size, open=opener, packed=True)


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    name = info.filename
    if not info.flag_bits & 0x800:
        with suppress(UnicodeError):  # macOS writes UTF-8 without setting the flag for it.
            name = name.encode("cp437").decode()
    link = stat.S_ISLNK(info.external_attr >> 16)
    return member(name, info.file_size, None if link else partial(_unpack, archive, info))


def _tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    opener = partial(archive.extractfile, info) if info.isfile() else None
    return member(info.name + "/" * info.isdir(), info.size, opener)


def folder_of(name: str, members: list[Member], depth: int = 0) -> Node:
    def children() -> Iterator[Node]:
        folders: dict[str, list[Member]] = {}
        for parts, node in members:
            if len(parts) > depth + 1:
                folders.setdefault(parts[depth], []).append((parts, node))
            elif node.name:
                yield node
        for inner, inside in folders.items():
            yield folder_of(inner, inside, depth + 1)

    return Node(name, list=children, packed=depth > 0)


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` puts no bound on what bzip2 or LZMA expand to, so it only checks what they give."""
    if info.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return archive.open(info)
    packed, plain = copy(info), copy(info)
    packed.compress_type = plain.compress_type = zipfile.ZIP_STORED
    packed.file_size, plain.compress_size = info.compress_size, info.file_size
    del packed.CRC
    stream: Any = archive.open(packed)
    if info.compress_type == zipfile.ZIP_BZIP2:
        return zipfile.ZipExtFile(bz2.open(stream), "r", plain)  # type: ignore[return-value]
    # An .lzma file has the same settings, and then the size, unless a mark ends the data.
    raw, size = stream.read(MAX_DOCUMENT), 2**64 - 1 if info.flag_bits & 2 else info.file_size
    stream = io.BytesIO(raw[4:9] + size.to_bytes(8, "little") + raw[9:])
    return zipfile.ZipExtFile(lzma.open(stream), "r", plain)  # type: ignore[return-value]
