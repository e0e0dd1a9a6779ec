"""Runs a student's `main`, and reads the tables that it saved and the numbers that it gave."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from grader.checks.evidence import advise, fail
from grader.checks.expect import expect
from grader.checks.recording import Call, parameters, record
from grader.sandbox.host.errors import StudentError

CELL = re.compile(r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf)\b)")
MAX_TABLE = 1_000_000  # Bytes.
MAX_PAIRINGS = 6
MAX_ITEMS = 50  # Of a list or dict that is searched for lone numbers.
COARSEST = 0.05  # A printed number's rounding may be this share of it, and no more.

Vector = NDArray[np.float64]
Place = tuple[object, ...]


@dataclass(frozen=True)
class Run:
    """What one call of `main` did."""

    fault: StudentError | None = None
    complaint: str = ""  # About its parameters, if they are not the hand-out's.
    value: Any = None
    printed: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)

    def columns(self, path: str, rows: int) -> list[Vector]:
        """The columns of numbers in a saved file that should have this many rows."""
        text = self.files.get(path, b"")[:MAX_TABLE].decode(errors="replace").lower()
        text = text.replace("true", "1").replace("false", "0")
        cells = (CELL.findall(line) for line in text.splitlines() if not line.startswith("#"))
        lines = [list(map(float, found)) for found in cells if found]
        if len({len(line) for line in lines[1:]}) != 1:  # One line, or an array printed on several.
            return [np.concatenate(lines)] if lines else []
        table = np.array(lines[len(lines[0]) != len(lines[1]) :])
        if len(table) == rows + 1 and set(table[0]) <= set(range(table.shape[1])):
            table = table[1:]  # pandas heads columns that have no names with their numbers.
        return [one for one in table.T if table.shape[1] == 1 or np.any(np.diff(one) != 1)]

    def column(self, path: str, rows: int, prefer: Callable[[Vector], bool]) -> Vector | None:
        """A saved file's column that `prefer` accepts, or else its first. None if it has none."""
        columns = self.columns(path, rows)
        return next(filter(prefer, columns), columns[0] if columns else None)

    def require(self, column: Vector | None, rows: int, where: str) -> Vector:
        """Fails the check unless `column` holds a finite number for each row."""
        if column is None:
            self.missing(f"main saves nothing in {where}.")
        expect(len(column), f"the number of rows in {where}").equals(rows)
        return expect(column, f"the values in {where}").array(rows)

    def calls_on(self, method: str, rows: Vector, labels: Vector | None = None) -> list[Call]:
        """The calls that were given these rows, in any order, and then these labels.

        Rows are known by their last column. A result for each row is put in the order of `rows`.
        """
        found = []
        for call in self.calls:
            if call.method != method or (order := _row_order(call.args, rows)) is None:
                continue
            given, result = (_in_order(one, order) for one in (call.args[1:2], call.result))
            if labels is None or near(given, labels, 0):
                found.append(call._replace(result=result))
        return found

    @cached_property
    def numbers(self) -> dict[Place, tuple[float, float]]:
        """Each number that it printed, returned or kept, by place, with how far it is rounded."""
        found = {
            **dict(_lone_numbers(("returned",), self.value)),
            **{k: v for n, one in self.variables.items() for k, v in _lone_numbers((n,), one)},
        }
        for index, text in enumerate(self.printed):
            digits, _, exponent = text.lower().partition("e")
            last_place = min(int(exponent or 0) - len(digits.partition(".")[2]), 0)
            # Counted from both ends, since a log of any length may come before it or after.
            for place in index, index - len(self.printed):
                found["printed", place] = float(text), 0.5 * 10.0**last_place
        return found

    def missing(self, message: str) -> NoReturn:
        """Fails the check for want of an output: with main's own fault, if it had one."""
        if self.complaint:  # A fault may come from what we passed, and so is not blamed on a line.
            fail(self.complaint, str(self.fault or message))
        if self.fault:
            raise self.fault
        fail(message)

    def check_signature(self) -> None:
        if self.complaint:
            fail(self.complaint)
        if self.fault:
            advise("main stops with an error, after it has done what carries points.")


def run_main(
    student: object,
    module: str,
    arguments: Mapping[str, object],
    files: Mapping[str, Path | bytes] | None = None,
    watch: Iterable[str] = (),
    keep_variables: bool = False,
) -> Run:
    """Calls `main` with the hand-out's arguments, which are in the hand-out's order."""
    try:
        main = attrgetter(f"{module}.main")(student)
        declared = parameters(main)
    except StudentError as fault:
        return Run(fault)
    required = {name for name in declared if declared[name]}
    fits = required <= arguments.keys() <= declared.keys()
    complaint = "" if fits else f"The parameters of main must be: {', '.join(arguments)}."
    runs, watched = [], tuple(watch)
    for passed in islice(_pairings(declared, arguments), MAX_PAIRINGS):
        made = record(
            main, files=files, watch=watched, keep_variables=keep_variables, **deepcopy(passed)
        )
        outputs = made.value, made.numbers, made.files, made.calls, made.variables
        runs.append(Run(made.fault, complaint, *outputs))
        if not made.fault or made.fault.fatal:
            break
    return max(runs, key=lambda run: (not run.fault, len(run.files), len(run.calls)))


def _pairings(
    declared: Mapping[str, bool], arguments: Mapping[str, object]
) -> Iterator[dict[str, Any]]:
    """Each way to give the unclaimed arguments to parameters of other names, in their order."""
    known = {name: value for name, value in arguments.items() if name in declared}
    spare = [value for name, value in arguments.items() if name not in declared]
    others = [name for name in declared if name not in arguments]
    # One that is left over and has no default gets its own name, which serves as a file's.
    fillers: dict[str, Any] = {name: name for name in others if declared[name]}
    count = min(len(spare), len(others))
    for names in combinations(others, count):
        for values in combinations(spare, count):
            yield fillers | known | dict(zip(names, values, strict=True))


def reports(first: Run, right: float, second: Run, right_then: float, rtol: float = 1e-3) -> bool:
    """Whether one place in what `main` gives holds the right number in both of two runs.

    Any one number can be hit by printing enough of them. One that follows the input cannot.
    """

    def places(run: Run, wanted: float) -> set[Place]:
        return {
            place
            for place, (number, rounding) in run.numbers.items()
            if abs(number - wanted) <= min(rounding + rtol * abs(wanted), COARSEST * abs(wanted))
        }

    both = places(first, right) & places(second, right_then)
    return any(first.numbers[place][0] != second.numbers[place][0] for place in both)


def as_vector(value: object) -> Vector | None:
    """A number, or a list, row or column of them, as a float vector. None for anything else."""
    if value is None or isinstance(value, str | bytes):
        return None
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError, OverflowError, AssertionError):  # The last is for a handle.
        return None
    return array.ravel() if array.size in (1, *array.shape) else None


def near(values: Vector | None, right: Vector, atol: float | Vector) -> bool:
    """Whether there are values, of the right shape, and each within `atol` of the right one."""
    if values is None or values.shape != right.shape:
        return False
    return bool(np.all(np.abs(values - right) <= atol))


def _row_order(args: list[Any], rows: Vector) -> NDArray[np.intp] | None:
    """Where each of `rows` is in the first argument, if that is these rows."""
    seen = args[0] if args else None
    if not isinstance(seen, np.ndarray) or seen.dtype.kind not in "iuf":
        return None
    if not seen.size or seen.shape[:1] != (len(rows),):
        return None
    theirs, ours = (table.reshape(len(rows), -1)[:, -1] for table in (seen, rows))
    order = np.empty(len(rows), np.intp)
    order[ours.argsort(kind="stable")] = theirs.argsort(kind="stable")
    return order if near(theirs[order], ours, 1e-6 * np.abs(ours)) else None


def _in_order(value: object, order: NDArray[np.intp]) -> Vector | None:
    vector = as_vector(value)
    return vector[order] if vector is not None and len(vector) == len(order) else None


def _lone_numbers(place: Place, value: object) -> Iterator[tuple[Place, tuple[float, float]]]:
    if isinstance(value, dict | tuple | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in islice(items, MAX_ITEMS):
            yield from _lone_numbers((*place, key), item)
    elif (vector := as_vector(value)) is not None and len(vector) == 1:
        yield place, (float(vector[0]), 0)
