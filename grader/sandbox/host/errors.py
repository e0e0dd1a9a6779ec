"""The two ways in which student code fails a check."""

import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any, cast

from grader.sandbox.messages import Failure

FATAL = ("timeout", "memory", "too-large", "crash")
LIBRARIES = {*sys.stdlib_module_names, "numpy", "pandas", "scipy", "sklearn", "torch", "jax"}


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
    """Unless it is fatal, it is also an instance of the exception that was raised."""
    fatal = lost or failure.kind in FATAL
    return _error_class(() if fatal else tuple(failure.bases[:10]))(failure, doing, fatal)


class StudentsExceptionClass(type):
    """Of a student's own exception class here: a real class, as `except` and `pytest.raises` need,
    whose instances are made in the child."""

    def __call__(cls, *args: object, **kwargs: object) -> Any:
        if origin := vars(cls).get("_origin"):
            call = cls, list(kwargs), *args, *kwargs.values()
            return origin.owner.ask(origin, origin.doing, "call", *call)
        return super().__call__(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        if "_origin" in vars(cls) and not isinstance(value, BaseException):
            origin, question = vars(cls)["_origin"], ("isinstance", value, cls)
            return origin.owner.ask(origin, origin.doing, "operator", *question) is True
        return super().__instancecheck__(value)


def exception_handle(lineage: str, origin: object) -> object:
    """What a check gets for an exception class that student code has."""
    kind = _class_for(lineage)
    if isinstance(kind, StudentsExceptionClass):
        kind._origin = origin  # type: ignore[attr-defined]
    return kind


@lru_cache(maxsize=256)
def _class_for(lineage: str) -> type:
    """A library's own class, if this process has it, or else one with the same ancestors."""
    first, *others = lineage[:2000].split(" ")[:10]
    module, _, name = first.partition(":")
    if module.partition(".")[0] in LIBRARIES and "Group" not in name and module in sys.modules:
        found = vars(sys.modules[module]).get(name)
        if isinstance(found, type) and issubclass(found, Exception) and found.__module__ == module:
            return found
    bases = [_class_for(" ".join(others[start:])) for start in range(len(others))]
    return _derive(StudentsExceptionClass, name.rpartition(".")[2], [], bases)


@lru_cache(maxsize=256)
def _error_class(lineages: tuple[str, ...]) -> type[StudentError]:
    bases = [*map(_class_for, lineages)]
    return cast(type[StudentError], _derive(type, "StudentError", [StudentError], bases))


def _derive(maker: type, name: str, first: list[type], bases: list[type]) -> type:
    for count in (len(bases), 1):
        with suppress(TypeError, ValueError):  # Some built-in classes cannot be combined.
            chosen = (*first, *bases[:count]) or (Exception,)
            return cast(type, maker(name, chosen, {"__str__": Exception.__str__}))
    return first[0] if first else StudentsExceptionClass("Error", (Exception,), {})
