"""Tries a case on the reference, to learn what it gives and how closely that can be asked for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from grader.adopt import draws
from grader.adopt.child.contrary import LARGEST_STOP
from grader.adopt.examples import Example, Examples
from grader.adopt.source import Code
from grader.adopt.workshop import CHILD
from grader.checks import evidence
from grader.checks.drafted import AFTERWARDS, Rule, compare, holds_floats
from grader.checks.fixtures import Student
from grader.checks.literals import Built, File, read, written
from grader.checks.replay import ASSERTS, Case, Replay, look
from grader.model.records import Loose
from grader.sandbox import tensors
from grader.sandbox.host.errors import CheckFailedError, StudentError
from grader.sandbox.values import Codec, copy_data
from grader.sandbox.wire import WireError

FAULTS = (StudentError, CheckFailedError)
# For double and for single precision: the tolerance, and the noise that a case must withstand.
DOUBLE, SINGLE = (1e-5, 1e-10), (1e-3, 1e-6)


class UnfairError(Exception):
    """No fair check can be made of a case. The text says why."""


class Trial(ExitStack):
    """The workshop has room for one at a time."""

    def __init__(self, examples: Examples, texts: dict[Code, str]) -> None:
        """`texts` are the solution's files, or others in their place."""
        super().__init__()
        self.examples, self.arrays, workshop = examples, examples.arrays, examples.workshop
        self.changed: set[tuple[str, str]] = set()  # Functions, and the arguments that they change.
        files = {one.file.replace(".ipynb", ".py"): text for one, text in texts.items()}
        process = self.enter_context(workshop.process(files))
        self.replay = Replay(Student(process), self.arrays, workshop.folder)

    def judged(self, example: Example) -> Example:
        """With its right results and its rules."""
        try:
            case, values = self._first_run(example)
            is_single = any("float32'" in t or "float16'" in t for t in self._texts(case, values))
            rtol, noise = SINGLE if is_single else DOUBLE
            rules = {n: Rule(rtol=rtol if holds_floats(v) else 0) for n, v in values.items()}
            private = self.examples.private
            compared = {n: v for n, v in values.items() if (example.call.problem, n) not in private}
            if not example.is_fixed and not all(map(_is_finite, compared.values())):
                raise UnfairError("its results are not finite")
            is_steady = True
            loose: Loose = "nested" if example.call.is_nested else ""
            is_random = example.draws and not draws.alike(compared, self._under_seeds(case, 1, 0))
            if is_random and (drawn := self._drawn(case, compared)):
                case, values = drawn[0], values | drawn[1]
            else:
                is_allowed = self._allow_for_stopping(case, example, compared, rules)
                is_steady = self._withstands(case, compared, rules, noise)
                loose = "draws" if is_random else loose if is_steady and is_allowed else "choice"
        except StudentError as error:
            raise UnfairError(f"your solution fails when it is called again: {error}") from None
        except CheckFailedError as error:
            raise UnfairError(str(error)) from None
        right = {name: written(value, self.arrays) for name, value in values.items()}
        looks = {name: case.looks[name] for name in right}
        case = structs.replace(case, right=right, looks=looks, loose=loose)
        parts = frozenset(
            name
            for name, value in compared.items()
            if any(map(_has_fractions, arrays_in(value))) and right[name] not in case.given.values()
        )
        return replace(example, case=case, rules=rules, parts=parts, is_steady=is_steady)

    def observe(self, case: Case, own: set[str] | None = None) -> dict[str, Any]:
        with evidence.collecting():
            scope = self.replay.run(case, own or ())
            return {name: look(expression, scope) for name, expression in case.looks.items()}

    def value(self, literal: str) -> Any:
        return read(literal, self.arrays)

    def _texts(self, case: Case, values: dict[str, Any]) -> list[str]:
        return [*case.given.values(), *(written(value, {}) for value in values.values())]

    def _first_run(self, example: Example) -> tuple[Case, dict[str, Any]]:
        """An argument is looked at afterwards if the function returns nothing, the script goes on
        to read it, or a given line stores something in it. Otherwise, changing it is a habit."""
        case, last = example.case, example.case.steps[-1]
        with evidence.collecting():
            scope = self.replay.run(case)
        looks, keys = dict(case.looks), self.examples.targets[last.problem].given_keys()
        for name in (
            name for name in last.reads if name in case.given and _is_plain(case, name, scope)
        ):
            label = name if name in example.call.arguments else name.rpartition("_")[0] or name
            is_returned = any(scope[name] is scope[result] for result in last.results)
            is_read = not last.results or (label in example.call.read_later and not is_returned)
            if is_read and written(scope[name], {}) != case.given[name]:
                self.changed.add((last.function, label))
            if (last.function, label) in self.changed:  # Some calls rightly leave it as it is.
                looks[label + AFTERWARDS] = name
            elif isinstance(scope[name], dict):
                for key in (key for key in scope[name] if key in keys):
                    looks[f"{label}[{key!r}]"] = f"{name}[{key!r}]"
        with evidence.collecting():
            values = {name: look(expression, scope) for name, expression in looks.items()}
        values = {name: copy_data(value) for name, value in values.items() if is_data(value)}
        if not self.replay.meets_asserts(case, scope):  # They may hold for one seed only.
            case = without_asserts(case)
        return structs.replace(case, looks={name: looks[name] for name in values}), values

    def _allow_for_stopping(
        self, case: Case, example: Example, values: dict[str, Any], rules: dict[str, Rule]
    ) -> bool:
        """Right iterations stop at different places. Where a small number ends the loop, a result
        may be off by some times as much as it moves when the loop goes on.

        It says whether that covers every result, as it does not a count of the steps.
        """
        call, last, is_covered = example.call, case.steps[-1], True
        for name, default in self.examples.targets[call.problem].stopping(call.method).items():
            limit = call.arguments.get(name, default)
            if not isinstance(limit, float) or not 0 < limit <= LARGEST_STOP:
                continue
            if name in call.arguments:
                variable = next(v for v in last.reads if name in (v, v.rpartition("_")[0]))
                longer = structs.replace(case, given=case.given | {variable: repr(limit / 100)})
            else:
                text = f"{last.call[:-1]}{', ' if call.arguments else ''}{name}={limit / 100})"
                longer = structs.replace(
                    case, steps=(*case.steps[:-1], structs.replace(last, call=text))
                )
            with suppress(*FAULTS):
                others = self.observe(longer)
                for result in (result for result in values if rules[result].rtol):
                    near = (
                        f
                        for f in (1, 10, 100)
                        if agree(others[result], values[result], Rule(atol=f * limit))
                    )
                    atol = float(f"{3 * next(near, 0) * limit:.0e}")
                    rules[result] = structs.replace(rules[result], atol=atol if atol < 0.1 else 0)
                is_covered &= all(agree(others[n], values[n], rules[n]) for n in values)
        return is_covered

    def _withstands(
        self, case: Case, values: dict[str, Any], rules: dict[str, Rule], noise: float
    ) -> bool:
        """Whether rounding could not change its results, as it does at a tie or a kink.

        A result that is nothing but rounding, such as a sum that cancels, gets an `atol`.
        """
        rng, sizes = np.random.default_rng(0), [0.0]

        def shaken(array: Any) -> Any:
            if not _has_fractions(array):
                return array
            sizes.append(float(np.abs(array[np.isfinite(array)]).max(initial=0)))
            return (array + noise * sizes[-1] * rng.uniform(-1, 1, array.shape)).astype(array.dtype)

        read_now = {name for step in case.needed(()) for name in step.reads} & case.given.keys()
        given = {
            name: with_arrays(self.value(case.given[name]), shaken) for name in sorted(read_now)
        }
        if len(sizes) == 1:
            return True
        given = case.given | {name: written(value, self.arrays) for name, value in given.items()}
        try:
            others = self.observe(structs.replace(case, given=given))
        except FAULTS:
            return False
        floor = float(f"{10 * noise * min(max(sizes), 1):.0e}")
        for name in (name for name in values if not agree(others[name], values[name], rules[name])):
            rule = structs.replace(rules[name], atol=floor)
            if not agree(others[name], values[name], rule):
                return False
            rules[name] = rule
        return True

    def _drawn(self, case: Case, values: dict[str, Any]) -> tuple[Case, dict[str, Any]] | None:
        """What holds for any draw. It is None where only the values themselves can be asked for."""
        earlier = [name for step in case.needed(())[:-1] for name in list(step.results)[:1]]
        earlier = [name for name in earlier if name not in case.given]
        wider = structs.replace(case, looks=case.looks | {f" {name}": name for name in earlier})
        given = [
            self.value(case.given[name]) for name in case.steps[-1].reads if name in case.given
        ]
        runs = (self._under_seeds(wider, shift, 0) for shift in range(1, draws.MOST + 1))
        if found := draws.facts_of(values, runs, has_data=any(a.ndim for a in arrays_in(given))):
            facts, leaders = found
            looks = {n: f"[{', '.join([*one, case.looks[n]])}]" for n, one in leaders.items()}
            return structs.replace(case, looks=case.looks | looks), facts
        if draws.alike(values, self._under_seeds(case, 0, 1)):  # It sets its own seed.
            return None
        raise UnfairError("it draws random numbers, too few or in a way that no check can judge")

    def _under_seeds(self, case: Case, shift: int, ambient: int) -> dict[str, Any]:
        with self._moved_seeds(shift, ambient):
            return {n: copy_data(value) for n, value in self.observe(case).items()}

    @contextmanager
    def _moved_seeds(self, shift: int, ambient: int) -> Iterator[None]:
        seeding = self.replay.process.module(f"{CHILD}.seeding").of_this_process()
        seeding.shift, seeding.ambient = shift, ambient
        try:
            yield
        finally:
            seeding.shift = seeding.ambient = 0

    def differing(self, example: Example) -> set[str] | None:
        """The compared results that this code does not give. It is None if the code fails."""
        case, private = example.case, self.examples.private
        try:
            values = self.observe(case)
        except FAULTS:
            return None
        names = (name for name in case.right if (example.call.problem, name) not in private)
        return {
            n for n in names if not agree(values[n], self.value(case.right[n]), example.rules[n])
        }

    def takes_work(self, example: Example) -> bool:
        """For the stubs. A result that they give is also taken out of the example's `parts`."""
        if (differing := self.differing(example)) is None:
            return True
        example.parts &= differing
        private = self.examples.private
        return bool(differing) or all(
            (example.call.problem, n) in private for n in example.case.right
        )


def without_asserts(case: Case) -> Case:
    given = {name: text for name, text in case.given.items() if name != ASSERTS}
    return structs.replace(case, given=given, asserts="")


def agree(value: Any, right: Any, rule: Rule) -> bool:
    try:
        with evidence.collecting():
            compare(value, right, "", rule)
    except FAULTS:
        return False
    return True


def _is_plain(case: Case, name: str, scope: dict[str, Any]) -> bool:
    return not case.given[name].startswith(("Built(", "File(")) and is_data(scope[name])


def is_data(value: Any) -> bool:
    try:
        Codec().write(value)
    except WireError:
        return False
    return True


def with_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which each array has been through `change`. A tensor goes through as an array."""
    if isinstance(value, Built | File):
        return value
    if isinstance(value, list | tuple):
        return type(value)(with_arrays(item, change) for item in value)
    if isinstance(value, dict):
        return {key: with_arrays(item, change) for key, item in value.items()}
    if tensors.is_tensor(value):
        parts = tensors.parts_of(value)
        return tensors.build(np.array(change(parts[0])), *parts[1:])
    return np.asarray(change(value)) if isinstance(value, np.ndarray) else value


def arrays_in(value: Any) -> list[Any]:
    """A lone float counts as one."""
    found: list[Any] = [np.array(value)] if isinstance(value, float) else []

    def noted(array: Any) -> Any:
        found.append(array)
        return array

    with_arrays(value, noted)
    return found


def _has_fractions(array: Any) -> bool:
    return array.dtype.kind == "f" and bool((array != np.floor(array)).any())


def _is_finite(value: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays_in(value) if array.dtype.kind in "fc")
