"""Looks at a student's objects, and calls a function of theirs like a script."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from grader.checks.evidence import collecting, current, fail
from grader.model.records import Plot
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import StudentProcess
from grader.sandbox.host.remote import Handle
from grader.sandbox.messages import Failure
from grader.sandbox.values import copy_data

NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,3})?")


class Call(NamedTuple):
    owner: str
    instance: int
    method: str
    args: list[Any]
    result: Any
    state: dict[str, Any]


@dataclass(frozen=True)
class Recording:
    value: Any
    fault: StudentError | None
    output: str
    files: dict[str, bytes]
    calls: list[Call]
    figures: tuple[Plot, ...]
    arguments: list[Any]  # The positional ones, as the call left them.
    variables: dict[str, Any]  # Its local ones that are data, if they were asked for.

    @cached_property
    def numbers(self) -> list[str]:
        return NUMBER.findall(self.output)


def record(
    function: Any,
    /,
    *args: object,
    files: Mapping[str, Path | bytes] | None = None,
    watch: Iterable[str] = (),
    keep_variables: bool = False,
    **kwargs: object,
) -> Recording:
    """The function gets copies, so that `arguments` can be compared with the check's own."""
    process, doing = process_of(function), function._origin.doing
    handed = {
        name: source if isinstance(source, bytes) else source.read_bytes()
        for name, source in (files or {}).items()
    }
    values = copy_data([*args, *kwargs.values()], keep_objects=True)
    value, fault, saved, calls, kept = None, None, {}, [], {}
    with collecting() as inner:
        try:
            call = function, list(kwargs), *values
            done = process.request(doing, "record", handed, list(watch), keep_variables, *call)
            shape = tuple[Any, Any, dict[str, bytes], list[Call], dict[str, Any]]
            value, failure, saved, calls, kept = _checked(function, done, shape)
            if failure is not None:
                fault = process.error(_checked(function, failure, Failure), doing)
        except StudentError as error:
            fault = error
    current().extend(inner)
    output, figures = "".join(inner.output), tuple(inner.figures)
    return Recording(value, fault, output, saved, calls, figures, values[: len(args)], kept)


def attributes(instance: Any) -> dict[str, Any]:
    return dict(_checked(instance, _ask(instance, "attributes"), dict[str, Any]))


def parameters(function: Any) -> dict[str, bool]:
    return dict(_checked(function, _ask(function, "parameters"), dict[str, bool]))


def process_of(value: object) -> StudentProcess:
    """A student's name may be bound to anything, such as the None of a missing definition."""
    __tracebackhide__ = True
    if not isinstance(value, Handle):
        fail("A function or an object was expected, and plain data was there instead.")
    assert isinstance(value._origin.owner, StudentProcess)
    return value._origin.owner


def _ask(value: Any, operation: str) -> Any:
    return process_of(value).ask(value._origin, value._origin.doing, operation, value)


def _checked(source: Handle, value: object, shape: Any) -> Any:
    """Our own code in the child made `value`, but student code may have tampered with that."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        failure = Failure("crash", str(error))
        raise process_of(source).error(failure, source._origin.doing) from None
