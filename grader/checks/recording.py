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
    variables: dict[str, Any]  # Its local ones that are data, if they were asked for.

    @cached_property
    def numbers(self) -> list[str]:
        return NUMBER.findall(self.output)


def record(
    function: object,
    /,
    *args: object,
    files: Mapping[str, Path | bytes] | None = None,
    watch: Iterable[str] = (),
    keep_variables: bool = False,
    **kwargs: object,
) -> Recording:
    target = remote(function)
    link, doing = target._link, target._doing
    handed = {name: _content(source) for name, source in (files or {}).items()}
    value, fault, saved, calls, after, kept = None, None, {}, [], [], {}
    with trial.new_trial() as inner:
        try:
            call = [target, args, kwargs]
            done = link.request("record", call, handed, list(watch), keep_variables, doing=doing)
            shape = tuple[Any, Any, dict[str, bytes], list[Call], list[Any], dict[str, Any]]
            value, failure, saved, calls, after, kept = checked(target, done, shape)
            if failure is not None:
                fault = link.error(checked(target, failure, Failure), doing)
        except StudentError as error:
            fault = error
    trial.current().extend(inner)
    output, figures = "".join(inner.output), tuple(inner.figures)
    return Recording(value, fault, output, saved, calls, figures, after, kept)


@lru_cache(maxsize=64)
def _content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()
