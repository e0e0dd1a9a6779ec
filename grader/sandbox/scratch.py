"""Measures and empties a folder that student code has had its way with. No link is followed."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

MAX_ENTRIES = 2000
MAX_DEPTH = 8  # So that no path is too long for the system.


def is_overfull(folder: Path, limit: int) -> bool:
    waiting = [str(folder)]
    size = count = 0
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    count += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if count > MAX_ENTRIES or size > limit:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue  # The code is still running.
        except OSError:
            return True  # Nested too deeply to measure, or made unreadable.
    return False


def empty_folder(folder: Path) -> None:
    """Unlike `shutil.rmtree`, copes with any depth and any modes: it moves deep folders up."""

    def empty(path: str, depth: int) -> None:
        for entry in list(os.scandir(path)):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)  # noqa: PTH108
                continue
            os.chmod(entry, 0o700)  # noqa: PTH101
            if depth < MAX_DEPTH:
                empty(entry.path, depth + 1)
                os.rmdir(entry)  # noqa: PTH106
            else:
                Path(entry).rename(folder / uuid.uuid4().hex)

    while os.listdir(folder):  # noqa: PTH208
        empty(str(folder), 0)


def remove_folder(folder: Path) -> None:
    with suppress(OSError):
        empty_folder(folder)
        folder.rmdir()
