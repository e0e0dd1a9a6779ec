"""The checks that `grader adopt` drafts: a table for each problem, and cases for each check.

The table is `assignment/checks/<problem>.toml`, and the cases lie in `data/<problem>/`.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import pytest

from grader.checks import evidence, literals
from grader.checks.cases import expect_either, expect_spread
from grader.checks.expect import expect
from grader.checks.fixtures import Student
from grader.checks.literals import Drawn
from grader.checks.replay import Case, Replay, look
from grader.model.course import Table
from grader.model.errors import GraderError
from grader.model.records import UpTo
from grader.model.text import read_toml
from grader.sandbox import tables, tensors
from grader.sandbox.host.errors import CheckFailedError, StudentError

AFTERWARDS = " afterwards"  # After the name of an argument, as the call leaves it.
Amount = Annotated[float, msgspec.Meta(ge=0)]


class Rule(Table, frozen=True, kw_only=True, omit_defaults=True):
    """How one result is compared. With no tolerance, it must be equal."""

    rtol: Amount = 0
    atol: Amount = 0
    up_to: UpTo = ""
    exact_shape: bool = False
    private: bool = False


class Rules(Table, frozen=True, kw_only=True):
    points: Amount
    compare: dict[str, Rule]


class Feed(Table, frozen=True, kw_only=True):
    """A later problem's check, which shows what the student computes from this one's results."""

    check: str  # Its path in the data folder.
    results: tuple[str, ...]  # Those of this problem that reach it.
    own: tuple[str, ...]  # The problems whose results must be the student's own there.


class Check(Table, frozen=True, kw_only=True, omit_defaults=True):
    title: str
    origin: str  # Where the author's script made the call.
    seconds: float
    visible: bool = False  # Students can see these calls.
    confirmed: bool = False  # Another right solution has passed it.
    disputed: bool = False  # One has failed it.
    parts: tuple[str, ...] = ()  # The results that earn their share though another is wrong.
    feeds: tuple[Feed, ...] = ()
    cases: tuple[Case, ...]


def drafted_checks(file: str, problem: str, table: str) -> dict[str, Callable[..., None]]:
    """A test function for each of the problem's files of cases, by its name."""
    side = Path(file).parents[1]
    folder = Folder(side / "data", side.parent / "assignment" / "checks" / table)
    paths = sorted((folder.data / problem).glob("*.json"), key=_in_order)
    scored = [path for path in paths if path.name.startswith("hidden")]
    _check_table(folder, problem)
    tests = {}
    for path in paths:
        check, test = read_check(path), folder.test_of(path)
        test.__doc__ = check.title
        if path in scored:
            marks = {"drafted": True, "confirmed": check.confirmed, "disputed": check.disputed}
            share = folder.rules(problem).points / len(scored)
            test = pytest.mark.points(share, visible=check.visible, **marks)(test)
        elif path.name.startswith("probe"):
            test = pytest.mark.points(0, probe=True)(test)
        tests[f"test_{path.stem.replace('-', '_')}"] = pytest.mark.time_limit(check.seconds)(test)
    return tests


def _check_table(folder: "Folder", problem: str) -> None:
    """A misspelt name would silently leave its result compared in another way."""
    table = folder.table.with_stem(problem)
    try:
        lines = folder.rules(problem).compare.keys()
    except GraderError as error:
        raise GraderError(f"{error}\nThe comment at its top lists what is allowed.") from None
    paths = folder.data.parents[1].glob(f"*/data/{problem}/*.json")
    results = {name for path in paths for case in read_check(path).cases for name in case.looks}
    for name in sorted(results - lines):
        raise GraderError(f"{table} needs a line for the result `{name}`.")
    for name in () if folder.is_public else sorted(lines - results):
        raise GraderError(f"{table} has a line for `{name}`, which no case gives. Take it out.")


def read_check(path: Path) -> Check:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Check)
    except (OSError, msgspec.DecodeError) as error:
        raise GraderError(f"{path} cannot be read: {error}") from error


class Folder:
    """The public or the hidden cases of a course."""

    def __init__(self, data: Path, table: Path) -> None:
        self.data, self.is_public = data, data.parent.name == "assignment"
        self.table = table
        self.rules = cache(lambda problem: read_toml(table.with_stem(problem), Rules))

    def test_of(self, path: Path) -> Callable[..., None]:
        def test(student: Student) -> None:
            __tracebackhide__ = True
            check, replay = read_check(path), self._replay(student, path)
            for number, case in enumerate(check.cases, 1):
                evidence.show_input(_described(case, check.origin))
                evidence.current().cases.append((path, number))
                try:
                    self._judge(replay, case, check.feeds)
                except CheckFailedError:
                    self._credit_parts(replay, check)
                    raise

        return test

    def _replay(self, student: Student, path: Path) -> Replay:
        arrays = {}
        if path.with_suffix(".npz").exists():
            with np.load(path.with_suffix(".npz")) as file:
                arrays = dict(file)
        return Replay(student, arrays, path.parent)

    def _judge(self, replay: Replay, case: Case, feeds: tuple[Feed, ...]) -> None:
        """It passes with the reference's value for an argument, or with the student's own."""
        __tracebackhide__ = True
        rules = self.rules(case.steps[-1].problem).compare
        passed_on = {name for feed in feeds for name in feed.results}
        failures: list[tuple[evidence.Evidence, Exception, str, dict[str, Any]]] = []
        for own in self._attempts(case):
            with evidence.collecting() as seen:
                name, scope = "", {}
                seen.own.append(own)
                try:
                    scope = replay.run(case, own)
                    for name in sorted(self._compared(case), key=passed_on.__contains__):
                        _compare_result(replay, case, scope, name, rules)
                    failures = []
                    break
                except (CheckFailedError, StudentError) as error:
                    failures.append((seen, error, name, scope))
                    if isinstance(error, StudentError) and error.fatal:
                        break
        if not failures:
            evidence.current().extend(seen)
            if not self._compared(case):
                self._judge_by_what_follows(replay.student, feeds)
            return
        # A crash on the reference's value says less than a wrong result from the student's own.
        seen, failure, name, scope = next((one for one in failures if one[2]), failures[-1])
        fed = [feed for feed in feeds if name in feed.results]
        if fed and all(self._follows(replay.student, feed) for feed in fed):
            if self.is_public:
                return
            evidence.passed_on()
        elif name and replay.meets_asserts(case, scope):  # There may be several right results.
            evidence.passed_on()
        last = case.steps[-1]
        is_other_error = last.raises and isinstance(failure, StudentError) and not failure.fatal
        is_habit = is_other_error or (last.results and name.endswith(AFTERWARDS))
        seen.loose.append(case.loose or ("habit" if is_habit else ""))
        evidence.current().extend(seen)
        raise failure

    def _credit_parts(self, replay: Replay, check: Check) -> None:
        """A result earns its share if it is right in every case."""
        compared = {name for case in check.cases for name in self._compared(case)}
        earning = compared.intersection(check.parts)
        for case in check.cases:
            wrong = earning.intersection(case.right)
            for own in self._attempts(case):
                if wrong:
                    wrong &= self._wrong_results(replay, case, own)
            earning -= wrong
        if earning and earning != compared:
            evidence.credit(len(earning) / len(compared))

    def _wrong_results(self, replay: Replay, case: Case, own: set[str]) -> set[str]:
        rules, wrong = self.rules(case.steps[-1].problem).compare, set(self._compared(case))
        with evidence.collecting(), suppress(CheckFailedError, StudentError):
            scope = replay.run(case, own)
            for name in sorted(wrong):
                with suppress(CheckFailedError):
                    _compare_result(replay, case, scope, name, rules)
                    wrong.remove(name)
        return wrong

    def _compared(self, case: Case) -> list[str]:
        rules = self.rules(case.steps[-1].problem).compare
        return [name for name in case.right if not rules[name].private]

    def _private(self, case: Case) -> set[str]:
        return {
            variable
            for step in case.steps[:-1]
            if self.table.with_stem(step.problem).exists()  # Staff may mark that problem.
            for variable, name in step.results.items()
            if self.rules(step.problem).compare.get(name, Rule()).private
        }

    def _attempts(self, case: Case) -> Iterator[set[str]]:
        """The variables that are the student's own: as few as can be, one call's, and then all."""
        private, earlier = self._private(case), case.steps[:-1]
        direct = [step for step in earlier if step.results.keys() & set(case.steps[-1].reads)]
        choices = [set(), *(set(step.results) for step in direct)]
        choices.append({variable for step in earlier for variable in step.results})
        tried = []
        for own in choices:
            if (stored := (own | private) & case.given.keys()) not in tried:
                tried.append(stored)
                yield own | private

    def _judge_by_what_follows(self, student: Student, feeds: tuple[Feed, ...]) -> None:
        __tracebackhide__ = True
        right = [self._follows(student, feed) for feed in feeds]
        if not right:
            raise GraderError("Its table makes every result private, and no later call uses one.")
        if not all(right):
            evidence.credit(sum(right) / len(right))
            evidence.fail("What your other functions compute from its result is not right.")

    def _follows(self, student: Student, feed: Feed) -> bool:
        path = self.data / feed.check
        replay, case = self._replay(student, path), read_check(path).cases[0]
        own = case.following(feed.own) | self._private(case)
        return not self._wrong_results(replay, case, own)


def _compare_result(
    replay: Replay, case: Case, scope: dict[str, Any], name: str, rules: Mapping[str, Rule]
) -> None:
    __tracebackhide__ = True
    function = case.steps[-1].function.rpartition(".")[2]
    label = f"`{function}`" if re.fullmatch(r"(\w+\.)?result", name) else f"`{name}`"
    value, right = look(case.looks[name], scope), replay.value(case.right[name])
    compare(value, right, label, rules[name])


def compare(value: Any, right: Any, label: str, rule: Rule) -> None:
    __tracebackhide__ = True
    expected = expect(value, label, exact_shape=rule.exact_shape)
    if isinstance(right, Drawn):
        {"spread": expect_spread, "either": expect_either}[right.how](value, label, **right.facts)  # type: ignore[operator]
    elif isinstance(right, dict) and any(isinstance(part, Drawn) for part in right.values()):
        keys = set(value) if isinstance(value, dict) else None
        expect(keys, f"the keys of {label}").equals(set(right))
        for key, part in right.items():
            compare(value[key], part, label, rule)
    elif "order" in rule.up_to and isinstance(right, list) and not holds_floats(right):
        is_sequence = isinstance(value, list | tuple | np.ndarray)
        expect(_sorted(value) if is_sequence else value, label).equals(_sorted(right))
    elif (rule.rtol or rule.atol) and holds_floats(right):
        expected.close_to(right, rule.rtol, rule.atol, up_to=rule.up_to)
    elif rule.up_to:
        expected.close_to(right, 0, up_to=rule.up_to)
    else:
        expected.equals(right)


def holds_floats(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(holds_floats, value.values() if isinstance(value, dict) else value))
    if tensors.is_tensor(value):
        value = tensors.as_array(value)
    if isinstance(value, np.ndarray) or tables.is_sparse(value):
        return value.dtype.kind in "fc"
    return isinstance(value, float | complex) or tables.is_pandas(value)


def _sorted(items: Collection[Any]) -> list[Any]:
    plain = items.tolist() if isinstance(items, np.ndarray) else items
    return sorted(plain, key=lambda item: repr(list(item) if isinstance(item, tuple) else item))


def _described(case: Case, origin: str) -> str:
    steps = case.needed(())
    names = dict.fromkeys(name for step in steps for name in step.reads if name in case.given)
    shown = (literals.STORED.sub("array(...", case.given[name][:600]) for name in names)
    lines = [f"{name} = {text}" for name, text in zip(names, shown, strict=True)]
    return "\n".join([f"# As in {origin}.", *lines, *(step.line for step in steps)])


def _in_order(path: Path) -> list[int | str]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.stem)]
