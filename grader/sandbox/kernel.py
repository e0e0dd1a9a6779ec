"""Landlock, seccomp and rlimits. The zygote prepares them once, and each child enters them."""

import ctypes
import os
import re
import resource
import shutil
import signal
import stat
import struct
from contextlib import suppress
from pathlib import Path

from grader.sandbox.messages import Rules
from grader.sandbox.seccomp import compile_filter

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
WRITE_FILE, READ_FILE, READ_DIR = 1 << 1, 1 << 2, 1 << 3
REMOVE_DIR, REMOVE_FILE, MAKE_DIR, MAKE_REG = 1 << 4, 1 << 5, 1 << 7, 1 << 8
REFER, TRUNCATE = 1 << 13, 1 << 14
PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 1, 22, 38, 2
MADV_COLLAPSE, HUGE_PAGE, LARGE_KILOBYTES = 25, 2 << 20, 200_000
NOBODY = 65534
MAX_OPEN_FILES = 64
SPARE_ADDRESSES = 4 << 30

libc = ctypes.CDLL(None, use_errno=True)


def landlock_abi() -> int:
    return max(0, int(libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def missing_means() -> str:
    """Why no process can be confined here, or ""."""
    if not landlock_abi() and os.geteuid() != 0:
        return "this kernel has no Landlock (Linux 5.13 or later), and the other way needs root"
    try:
        ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return "libseccomp is not installed (the package is libseccomp2 on Debian and Ubuntu)"
    return ""


class Confinement:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.program = ctypes.create_string_buffer(compile_filter())
        self.ruleset = _landlock_ruleset(rules) if landlock_abi() else None
        self.jail = Path(rules.scratch).parent
        self.address_space = 0
        if self.ruleset is None:
            _build_jail(self.jail, rules)

    def measure(self) -> None:
        """Once the packages are loaded. The host limits the memory that a child uses. Libraries
        reserve far more than that, so this limit is only a backstop."""
        reserved = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        self.address_space = reserved + 2 * self.rules.memory + SPARE_ADDRESSES

    def enter(self) -> None:
        """Confines this process for good. It must have one thread."""
        for limit, value in (
            (resource.RLIMIT_AS, self.address_space),
            (resource.RLIMIT_FSIZE, self.rules.file_size),
            (resource.RLIMIT_NOFILE, MAX_OPEN_FILES),
            (resource.RLIMIT_CORE, 0),
        ):
            ceiling = resource.getrlimit(limit)[1]
            value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
            resource.setrlimit(limit, (value, value))
        _prctl(PR_SET_NO_NEW_PRIVS, 1)
        if self.ruleset is None:
            os.chroot(self.jail)
            os.chdir("/")
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        else:
            _checked(libc.syscall(RESTRICT_SELF, self.ruleset, 0))
            os.close(self.ruleset)
        die_with_parent()  # After setuid, which clears it.
        header = struct.pack("HP", len(self.program) // 8, ctypes.addressof(self.program))
        _checked(libc.prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), header))


def use_huge_pages() -> None:
    """A process as large as PyTorch's then forks in half the time. The kernel may refuse."""
    if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < LARGE_KILOBYTES:
        return
    for line in Path("/proc/self/maps").read_text().splitlines():
        if found := re.fullmatch(r"(\w+)-(\w+) rw-p \S+ \S+ 0 *(\[heap\])?", line):
            start, end = int(found[1], 16), int(found[2], 16)
            for page in range(start + -start % HUGE_PAGE, end - HUGE_PAGE + 1, HUGE_PAGE):
                libc.madvise(ctypes.c_void_p(page), ctypes.c_size_t(HUGE_PAGE), MADV_COLLAPSE)


def die_with_parent(how: int = signal.SIGKILL) -> None:
    _prctl(PR_SET_PDEATHSIG, how)


def _landlock_ruleset(rules: Rules) -> int:
    handled = {1: REFER - 1, 2: TRUNCATE - 1}.get(landlock_abi(), 2 * TRUNCATE - 1)
    ruleset = _checked(
        libc.syscall(CREATE_RULESET, struct.pack("Q", handled), ctypes.c_size_t(8), 0)
    )
    on_files = READ_FILE | WRITE_FILE | TRUNCATE
    on_folders = READ_DIR | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG | REFER
    grants = [(rules.scratch, on_files | on_folders), (os.devnull, on_files)]
    grants += [(path, READ_DIR) for path in rules.listable]
    grants += [(path, READ_FILE | READ_DIR) for path in (*rules.readable, rules.given)]
    for path, rights in grants:
        with suppress(FileNotFoundError):
            target = os.open(path, os.O_PATH)
            rights &= handled if Path(path).is_dir() else handled & on_files
            _checked(libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, target), 0))
            os.close(target)
    return ruleset


def _build_jail(jail: Path, rules: Rules) -> None:
    """With no Landlock: a root folder that holds Python, the packages and the scratch folder."""

    def link(source: str | Path, target: str | Path) -> None:
        if str(source).endswith(".so"):
            with suppress(OSError):  # Loaded now, since the system's libraries stay outside.
                ctypes.CDLL(str(source))
        with suppress(OSError):  # A link shares its file's mode, which must suit another user.
            if Path(source).stat().st_mode & 0o006 == 0o004:
                return os.link(Path(source).resolve(), target)
        shutil.copy2(source, target)
        Path(target).chmod(0o644)

    os.umask(0o022)
    unused = shutil.ignore_patterns("test", "idlelib", "*.opt-?.pyc", "*.a")
    for path in map(Path, rules.readable):
        inside = jail / path.relative_to("/")
        if not any(path.is_relative_to(folder) for folder in rules.listable) or inside.exists():
            continue
        inside.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, inside, False, unused, link, ignore_dangling_symlinks=True)
        elif path.is_file():
            link(path, inside)
    with suppress(OSError):
        (jail / "dev").mkdir()
        for name, minor, mode in ("null", 3, 0o666), ("urandom", 9, 0o444):
            os.mknod(jail / "dev" / name, stat.S_IFCHR, os.makedev(1, minor))
            (jail / "dev" / name).chmod(mode)
    same_place = jail / jail.relative_to("/")  # So that a path means the same inside and outside.
    same_place.parent.mkdir(parents=True, exist_ok=True)
    same_place.symlink_to("/")
    for folder, _, _ in os.walk(jail):
        Path(folder).chmod(0o700 if Path(folder) == jail / "private" else 0o755)
    os.chown(rules.scratch, NOBODY, NOBODY)


def _prctl(option: int, value: int) -> None:
    _checked(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
