"""While students' code runs beside the gradebook, no file's size may tell it a hidden result.

The sandbox keeps code from reading a file, but not from asking for the size of one whose name it
guesses. So pages that are held back are not on disk, and the other files grow only in large steps.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from grader.gradebook.book import Gradebook
from grader.model.errors import GraderError

LOCK = ".serve.lock"
SMALLEST = 2**15  # Bytes, of a padded file.
ROOM = 2**23  # Bytes that the gradebook grows by. SQLite's log is emptied before it is this long.


@contextmanager
def serving(book: Gradebook) -> Iterator[None]:
    try:
        held = FileLock(book.out / LOCK, thread_local=False).acquire(timeout=1)
    except Timeout:
        raise GraderError(f"Another `grader serve` is using {book.out}. Stop it first.") from None
    with held:
        keep_room(book, always=True)
        yield


def is_served(book: Gradebook) -> bool:
    if not (book.out / LOCK).exists():
        return False
    try:
        with FileLock(book.out / LOCK, timeout=0):
            return False
    except Timeout:
        return True


def keep_room(book: Gradebook, always: bool = False) -> None:
    """Results then go into free pages. `always` also brings SQLite's log to its full length."""
    free = book.db.value("SELECT * FROM pragma_freelist_count") * book.db.value("PRAGMA page_size")
    if always or free < ROOM / 4:
        with suppress(GraderError):  # What is left of a full disk is for uploads.
            book.db.run("INSERT OR REPLACE INTO meta VALUES ('room', zeroblob(?))", [ROOM])
            book.db.run("DELETE FROM meta WHERE key = 'room'")


def pad(path: Path, filler: bytes) -> None:
    """Up to a power of two. The `filler` goes before the line end that closes the file."""
    size = path.stat().st_size
    with path.open("r+b") as file:
        if size:
            file.seek(size - 1)
            file.write(filler * (max(SMALLEST, 1 << (size - 1).bit_length()) - size) + b"\n")
