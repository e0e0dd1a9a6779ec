"""Calls a function of the student's like a script, and returns all that it did."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from grader.checks import evidence as trial
from grader.checks.proxy import StudentError, checked, remote
from grader.model.records import Plot
from grader.sandbox.messages import Failure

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

    @cached_property
    def numbers(self) -> list[str]:
        return NUMBER.findall(self.output)


def record(
    function: object,
    /,
    *args: object,
    files: Mapping[str, Path | bytes] | None = None,
    watch: Iterable[str] = (),
    **kwargs: object,
) -> Recording:
    target = remote(function)
    link, doing = target._link, target._doing
    handed = {name: _content(source) for name, source in (files or {}).items()}
    value, fault, saved, calls, after = None, None, {}, [], []
    with trial.new_trial() as inner:
        try:
            done = link.request("record", [target, args, kwargs], handed, list(watch), doing=doing)
            shape = tuple[Any, Any, dict[str, bytes], list[Call], list[Any]]
            value, failure, saved, calls, after = checked(target, done, shape)
            if failure is not None:
                fault = link.error(checked(target, failure, Failure), doing)
        except StudentError as error:
            fault = error
    trial.current().extend(inner)
    return Recording(value, fault, "".join(inner.output), saved, calls, tuple(inner.figures), after)


@lru_cache(maxsize=64)
def _content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()
