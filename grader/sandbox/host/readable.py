"""What student code may read: the standard library, the allowed packages and what they need."""

import importlib.util
import site
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from grader.model.packages import top_level_entries, with_requirements

SYSTEM_FILES = (
    *("/etc/ld.so.cache", "/etc/localtime", "/usr/share/zoneinfo", "/dev/urandom"),
    *zoneinfo.TZPATH,  # A Python from conda has time zones of its own.
    # Libraries look at these to choose their code and to count their threads.
    *("/proc/cpuinfo", "/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu"),
)


class Installation(NamedTuple):
    readable: list[str]
    listable: list[str]
    importable: frozenset[str]


@cache
def find_installation(packages: tuple[str, ...], course_root: Path) -> Installation:
    standard = Path(sysconfig.get_path("stdlib"))
    extensions = [Path(entry) for entry in sys.path if Path(entry).name in ("lib-dynload", "DLLs")]
    wanted = {standard, *extensions, *map(Path, SYSTEM_FILES), *_library_folders()}
    distributions = with_requirements(packages).values()
    owned = {entry for found in distributions for entry in top_level_entries(found)}
    for name in packages:  # One with no list of its files, or installed in editable mode.
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            owned.add(Path(spec.origin).parent if spec.parent else Path(spec.origin))
    # The course may lie anywhere, and other packages lie inside the standard library's folder.
    shut = {course_root, *(course_root / part for part in ("solutions", "reports", ".git"))}
    shut |= {standard / "site-packages", standard / "dist-packages"}
    shut |= set(map(Path, site.getsitepackages()))
    shut = {path.resolve() for path in shut}
    listable = [standard, *extensions, *sorted({entry.parent for entry in owned})]
    return Installation(
        readable=sorted({str(part) for path in wanted | owned for part in _avoiding(path, shut)}),
        listable=[str(folder) for folder in listable],
        importable=frozenset(entry.name.partition(".")[0] for entry in owned),
    )


def _avoiding(path: Path, shut: set[Path]) -> Iterator[Path]:
    """The fewest files and trees that cover `path` but nothing in `shut`."""
    real = f"{path.resolve()}/"
    inside = {closed for closed in shut if f"{closed}/".startswith(real)}
    if not inside:
        yield path
    elif Path(real) not in inside:
        for child in path.iterdir():
            if child.is_file():
                yield child
            else:
                yield from _avoiding(child, inside)


def _library_folders() -> set[Path]:
    """Where this Python's shared libraries come from, and so where an import may want more."""
    if sys.platform != "linux":
        return set()
    mapped = {line.partition("/")[2] for line in Path("/proc/self/maps").read_text().splitlines()}
    folders = {Path("/", name).parent for name in mapped if ".so." in name}
    installed = [Path(folder).resolve() for folder in site.getsitepackages()]
    return {folder for folder in folders if not any(map(folder.is_relative_to, installed))}
