"""Lets student code use the paths that a check passes to it, and no others."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from grader.model.hashing import fingerprint
from grader.sandbox.messages import PASSED, Rules

MAX_LINKS = 100


class GivenPaths:
    """For one child. A data file is linked into a folder that the child may read. A temporary
    file is copied into its scratch folder before each call, and back afterwards."""

    def __init__(self, rules: Rules, data: Path, temporary: Path | None) -> None:
        self.data, self.temporary = data, temporary
        self.given, self.passed = Path(rules.given), Path(rules.scratch, PASSED)
        self.roots = tuple(str(root) for root in (data, temporary) if root)
        self.copies: dict[Path, Path] = {}  # Of each temporary path.

    def give(self, path: Path) -> Path:
        """Where the child finds it."""
        full = Path(os.path.abspath(path))  # noqa: PTH100 (a link must keep its name)
        if full.is_relative_to(self.data):
            for file in _files_under(full):
                self._link(file, self.given / "data" / file.relative_to(self.data))
            return self.given / "data" / full.relative_to(self.data)
        if self.temporary and full.is_relative_to(self.temporary):
            self.copies[full] = self.passed / full.relative_to(self.temporary)
            return self.copies[full]
        return path

    def show_public(self, names: tuple[str, ...]) -> None:
        """Links each handed-out file into the working folder and the one above it, as a notebook
        may stand in either. A crowded folder is linked whole, and so cannot be written to."""
        counts = Counter(name.partition("/")[0] for name in names)
        public, course = self.given / "public", self.passed.with_name("course")
        for name in names:
            if (file := self.data.parents[1] / "assignment" / name).is_file():
                self._link(file, public / name)
        crowded = {top for top, count in counts.items() if count > MAX_LINKS}
        for name in crowded | {name for name in names if name.partition("/")[0] not in crowded}:
            for link in course / name, course / "src" / name:
                with suppress(OSError):  # The student has a file of that name.
                    _make_folder(link.parent, 0o777)
                    point(link, public / name)

    def _link(self, file: Path, target: Path) -> None:
        status = file.stat()
        kept = self.given.with_name("private") / fingerprint(str(file), status.st_mtime_ns)
        if not kept.exists():
            with suppress(OSError):  # A link shares its file's mode, which must suit another user.
                if status.st_mode & 0o006 == 0o004:
                    os.link(file.resolve(), kept)
        if not kept.exists():  # Once for the whole class.
            shutil.copyfile(file, kept)
            kept.chmod(0o644)
        _make_folder(target.parent, 0o755)
        if not target.exists():
            os.link(kept, target)

    def before_call(self) -> None:
        for ours, theirs in self.copies.items():
            _mirror(ours, theirs)

    def after_call(self) -> None:
        """The sandbox lets a child make only plain files and folders, so these are safe to read."""
        for ours, theirs in self.copies.items():
            with suppress(OSError):
                _mirror(theirs, ours)


def point(link: Path, target: Path) -> None:
    if os.name != "nt":
        link.symlink_to(target)
    elif not link.exists():  # Windows lets few users make links.
        (shutil.copytree if target.is_dir() else shutil.copyfile)(target, link)


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, _, names in os.walk(path, followlinks=True):
        yield from (file for name in names if (file := Path(parent, name)).is_file())


def _make_folder(folder: Path, mode: int) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, mode)
        folder.mkdir()
        folder.chmod(mode)


def _mirror(source: Path, target: Path) -> None:
    """In a jail the child is another user, so all is open to it."""
    if any(PASSED in path.parts and path.resolve() != path for path in (source, target)):
        return  # It has moved one of the links to the public data here.
    _make_folder(target.parent, 0o777)
    if target.is_dir() and not source.is_dir():
        shutil.rmtree(target)
    elif target.is_file() and not source.is_file():
        target.unlink()
    if source.is_dir():
        _make_folder(target, 0o777)
        for name in {entry.name for folder in (source, target) for entry in folder.iterdir()}:
            _mirror(source / name, target / name)
    elif source.is_file() and not (target.exists() and target.read_bytes() == source.read_bytes()):
        shutil.copyfile(source, target)
        target.chmod(0o666)
