"""Runs student code where it can see no answer and touch nothing.

    host (trusted: pytest, expected values)
      |-- control socket --> zygote   freshly started; holds the packages, and never a secret
      |                        | fork, then Landlock, seccomp and rlimits
      `-- data socket -----> child    one problem of one student: everything it sends is suspect

`host/` is the checks' side and `child/` the student's. The modules beside them serve both.
"""

from typing import Literal

# "process" is a child that the kernel does not confine. It works on any system.
Isolation = Literal["sandbox", "process"]


def available(landlock: bool = False) -> bool:
    """Whether this system has the means to confine a process. The canary proves that it does."""
    import sys

    if sys.platform != "linux":
        return False
    from grader.sandbox.kernel import landlock_abi, missing_means

    return not missing_means() and (not landlock or landlock_abi() > 0)
