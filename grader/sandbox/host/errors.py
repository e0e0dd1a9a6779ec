"""The two ways in which student code fails a check."""

import builtins
from contextlib import suppress
from functools import lru_cache

from numpy.linalg import LinAlgError

from grader.sandbox.messages import Failure

FATAL = ("timeout", "memory", "too-large", "crash")


class CheckFailedError(AssertionError):
    """It gave a wrong result. Students see `message`, so that holds no value. `detail` may."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(f"{message} {detail}".strip())
        self.message = message
        self.detail = detail


class StudentError(Exception):
    """It gave no result. `failure` is the child's own account, so it is only for staff."""

    def __init__(self, failure: Failure, doing: str, fatal: bool) -> None:
        place = "".join(f" ({file}, line {line})" for file, line in failure.frames[-1:])
        Exception.__init__(self, f"{failure.text or failure.kind}{place}")
        self.failure = failure
        self.kind = failure.kind
        self.doing = doing  # In the check's own words.
        self.fatal = fatal


def student_error(failure: Failure, doing: str, lost: bool = False) -> StudentError:
    """Unless it is fatal, it is also an instance of the built-in exception that was raised."""
    fatal = lost or failure.kind in FATAL
    return _error_class(() if fatal else tuple(failure.bases[:10]))(failure, doing, fatal)


@lru_cache(maxsize=256)
def _error_class(names: tuple[str, ...]) -> type[StudentError]:
    found = [getattr(builtins, name, None) for name in names if "Group" not in name]
    found[:0] = [LinAlgError] * ("LinAlgError" in names)  # Numerical checks expect it by name.
    bases = [base for base in found if isinstance(base, type) and issubclass(base, Exception)]
    for count in (len(bases), 1):
        with suppress(TypeError):  # Some built-in classes cannot be combined.
            members = {"__str__": Exception.__str__}
            return type("StudentError", (StudentError, *bases[:count]), members)
    return StudentError
