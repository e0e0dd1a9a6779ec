"""The system calls that student code may make. Every other one fails with EPERM."""

import errno
import os
import tempfile

# Landlock decides which paths these reach. Left out on purpose, because it does not cover them:
# chmod, chown, utime, xattrs, truncate by path, locks, signals, memfd and SysV memory.
ALLOWED = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 ftruncate fsync
    fdatasync stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat
    getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    brk mprotect mremap munmap madvise futex set_robust_list rseq sched_yield sched_getaffinity
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall poll ppoll select pselect6
    nanosleep clock_nanosleep pause clock_gettime clock_getres gettimeofday time times getrusage
    getrandom getpid gettid getppid getuid geteuid getgid getegid getrlimit uname sysinfo
    exit exit_group
"""
CLONE_THREAD = 0x10000
CLONE_NAMESPACES = 0x7E020000
MAP_SHARED = 0x1  # Such memory can outlive its mapping, and so escape the limit.
MAP_ANONYMOUS, PROT_WRITE = 0x20, 0x2
MAP_PINNED = 0x2000 | 0x40000 | 0x100  # MAP_LOCKED, MAP_HUGETLB and MAP_GROWSDOWN.


def compile_filter() -> bytes:
    """The BPF program, built by libseccomp for this processor."""
    import fcntl
    import termios

    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow(name: str, *conditions: object) -> None:
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
            rules.add_rule(seccomp.ALLOW, name, *conditions)

    def bits(argument: int, mask: int, value: int) -> object:
        return seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)

    for name in ALLOWED.split():
        allow(name)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Landlock ABI 3, O_RDONLY | O_TRUNC empties any file that can be read.
        allow(name, bits(flags, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            allow(name, bits(flags, os.O_ACCMODE, mode))
    allow("mmap", bits(3, MAP_SHARED | MAP_PINNED, 0))
    allow("mmap", bits(3, MAP_ANONYMOUS | MAP_PINNED, 0), bits(2, PROT_WRITE, 0))  # To read a file.
    allow("clone", bits(0, CLONE_THREAD | CLONE_NAMESPACES, CLONE_THREAD))
    allow("prlimit64", seccomp.Arg(0, seccomp.EQ, 0), seccomp.Arg(2, seccomp.EQ, 0))
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC):
        allow("fcntl", seccomp.Arg(1, seccomp.EQ, command))
    # SQLite locks its file. A real lock would be felt by other processes, so the call is skipped,
    # and says that it succeeded. That is true to it: a process's own locks never conflict.
    for command in (fcntl.F_SETLK, fcntl.F_SETLKW):
        rules.add_rule(seccomp.ERRNO(0), "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    allow("fcntl", seccomp.Arg(1, seccomp.EQ, fcntl.F_GETLK))
    for request in (termios.TCGETS, termios.FIOCLEX, termios.FIONCLEX):
        allow("ioctl", seccomp.Arg(1, seccomp.EQ, request))
    # A filter cannot see clone3's flags. This answer makes the C library use clone instead.
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
