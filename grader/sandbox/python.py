"""How we start another Python, and how it takes its end of the channel."""

import os
import sys
import time
from pathlib import Path
from typing import BinaryIO

# More threads only slow small arrays down, and change their last digits.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"), "1"
) | {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "JAX_PLATFORMS": "cpu"}
ENVIRONMENT = ONE_THREAD | {
    "JOBLIB_MULTIPROCESSING": "0",  # `n_jobs` then needs no process.
    "LC_ALL": "C.UTF-8",
    "LOGNAME": "student",
    "MALLOC_ARENA_MAX": "1",  # Or each thread reserves 64 MB.
    "MPLBACKEND": "agg",
    "PYTHONBREAKPOINT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "SQLITE_TMPDIR": ".",  # SQLite reads it on import, before there is a scratch folder.
}
# What a Python or its BLAS may need in order to start. Nothing else is inherited.
PASSED_ON = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONHOME")
PASSED_ON_WINDOWS = ("PATH", "SYSTEMROOT", "USERPROFILE", "WINDIR")


def can_fork() -> bool:
    """macOS has the call, but its numerical libraries do not survive it."""
    return sys.platform == "linux" and hasattr(os, "fork")


def clean_environment() -> dict[str, str]:
    names = PASSED_ON + PASSED_ON_WINDOWS * (sys.platform == "win32")
    return ENVIRONMENT | {name: os.environ[name] for name in names if name in os.environ}


def python_command(module: str, call: str) -> list[str]:
    """Runs `call` in a fresh Python that finds what this one finds, but none of the checks."""
    harness = str(Path(__file__).parents[2])
    path = [entry for entry in sys.path if entry and Path(entry).name != "checks"]
    start = f"import sys; sys.path[:] = {[*path, harness]!r}; import {module}; {module}.{call}"
    return [sys.executable, "-c", start]


def lower_priority(by: int = 0) -> None:
    """For a process that leads a session: Linux may weigh sessions, and ignore their members."""
    if sys.platform == "linux" and (niceness := os.nice(by)) > 0 and os.getsid(0) == os.getpid():
        for _ in range(10):
            try:
                Path("/proc/self/autogroup").write_text(str(niceness))
                return
            except BlockingIOError:  # The whole machine gets ten such changes a second.
                time.sleep(0.1)
            except OSError:  # This kernel does not.
                return


def take_streams(keep_errors: bool = False) -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output become the private channel, and read and write nothing after."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1) if keep_errors else (0, 1, 2):
        os.dup2(nothing, descriptor)
    os.close(nothing)
    return incoming, outgoing
