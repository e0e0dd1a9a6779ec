"""Runs a master's tests in the student's notebook: each in its place, from the master's own text.

`grader.masters` writes the tests to `master.json`, and beside it checks that only name them.
"""

import ast
import doctest
import math
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import pytest

from grader.checks.cells import NUMPY_SCALAR
from grader.checks.evidence import advise, credit, fail, show_input
from grader.model.hashing import fingerprint
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import MAX_SKIPPED, StudentProcess
from grader.source.imports import module_name
from grader.source.script import HEADER, python_of

TESTS = "checks/master.json"  # In `solutions/` they are whole, and in `assignment/` as visible.


class Control(msgspec.Struct):
    """A statement with its expected value changed."""

    source: str
    ceiling: float = 1  # The share that the reference earns by it. Honest work earns no more.


class Statement(msgspec.Struct, omit_defaults=True):
    source: str
    hidden: bool = False
    shows: str | None = None  # What a doctest expects at the prompt.
    raises: str = ""  # Or the last line of the traceback that it expects.
    flags: int = 0  # Options of `doctest`.
    out_of: float = 0  # Its value, if that is a number, is nbgrader's partial credit.
    is_score: bool = False  # The solution gives the full points. A NumPy number then counts too.
    controls: list[Control] = []


class Test(msgspec.Struct, omit_defaults=True, eq=False):
    """An nbgrader test cell, a case of Otter's, or a locked cell."""

    place: str  # nbgrader's id for the cell, or the name of Otter's question.
    statements: list[Statement]
    check: str = ""  # The id of the check that it decides, if any.
    # Whose names it has: the notebook's, a copy of them, or its own with those as `env`.
    scope: Literal["notebook", "copy", "apart"] = "notebook"
    text: str = ""  # By which a cell that has lost its id is known.
    is_locked_cell: bool = False  # It runs only if the student has changed their copy.
    given: list[str] = []  # The master's imports and functions that it uses.
    messages: list[str] = []  # The constant ones of its assertions.
    on_failure: str = ""
    on_success: str = ""

    def as_controlled(self) -> list[Control]:
        """Its statements as they run where each gives way to its controls."""
        return [one for each in self.statements for one in each.controls or [Control(each.source)]]


class Notebook(msgspec.Struct):
    file: str  # Its script.
    tests: list[Test]
    answers: list[str]  # The names that students are to define.
    stand_ins: list[str]
    seed: str = ""  # A line that runs before each cell.


class Result(NamedTuple):
    """Of one statement."""

    share: float
    source: str = ""
    detail: str = ""
    error: StudentError | None = None
    shown: str = ""

    @property
    def is_refusal(self) -> bool:
        """Whether the statement ran, and found the value wrong."""
        bases = self.error.failure.bases if self.error else ["builtins:AssertionError"]
        return self.share < 1 and any("builtins:AssertionError" in base for base in bases)


@lru_cache(maxsize=8)
def _decoded(raw: bytes) -> list[Notebook]:
    return msgspec.json.decode(raw, type=list[Notebook])


def notebooks_of(side: Path) -> list[Notebook]:
    return _decoded((side / TESTS).read_bytes())


Cells = list[tuple[int, int]]  # Each is a range of the script's lines.


def stages(notebook: Notebook, script: str) -> list[tuple[Cells, Test]]:
    """The tests in the order of the student's notebook, each with the cells to run before it."""
    lines = script.split("\n")
    heads = {n: h for n, line in enumerate(lines, 1) if (h := HEADER.match(f"{line}\n"))}
    ends = dict(zip(heads, [*[*heads][1:], len(lines) + 1], strict=False))
    code = {n: "\n".join(lines[n : ends[n] - 1]).strip() for n in heads}
    labels = {n: head[2] for n, head in heads.items()}
    replaced: set[int] = set()  # The student's copies of the master's cells.
    places: dict[str, int] = {}
    placed: list[tuple[int, Test]] = []
    for test in notebook.tests:
        copies = [n for n in heads if labels[n] == test.place]
        text = python_of(test.text).strip()
        if test.is_locked_cell and all(code[n] == text for n in copies):
            continue
        call = re.compile(
            rf"""[^#]*\.(check|grade)\(\s*["'](.*/)?{re.escape(test.place)}(\.py)?["']"""
        )
        calls = [n for n, line in enumerate(lines, 1) if call.match(line)]
        marked = [ends[n] for n in heads if labels[n] == f"after {test.place}"]
        found = copies or sorted(calls + marked)
        if not found and text and test.place not in places:
            above = max(places.values(), default=0)
            found = copies = [n for n in heads if n > above and code[n] == text][:1]
        if found:
            places.setdefault(test.place, found[-1])
        replaced.update(copies)
        placed.append((places.get(test.place, len(lines) + 1), test))

    ordered, done = [], 0
    for line, test in sorted(placed, key=lambda pair: pair[0]):
        cells = [(max(n, done), min(ends[n], line)) for n in heads if n not in replaced]
        ordered.append(([(first, last) for first, last in cells if first < last], test))
        done = line
    return ordered


class Run:
    """Takes one process through a notebook, and starts again from the top if its child is lost."""

    def __init__(
        self,
        process: StudentProcess,
        notebook: Notebook,
        side: Path,
        controlled: Collection[Test] = (),
    ) -> None:
        """In the `controlled` tests, each statement gives way to its controls."""
        self.process, self.notebook, self.controlled = process, notebook, controlled
        self.stages = stages(notebook, process.program.files[notebook.file].decode())
        self.shows_values = side.name == "assignment"  # A test that scores runs as it is written.
        data = side / "data"
        paths = (path for path in sorted(data.rglob("*")) if path.is_file())
        self.files = {path.relative_to(data).as_posix(): path.read_bytes() for path in paths}
        self.hung = process.learnt.setdefault(f"{side.name}/{notebook.file}", {})
        self.results: dict[Test, list[Result]] = {}
        self.objects: object = None  # Each child has its own table, as has each try of a search.

    def of(self, test: Test) -> list[Result]:
        """One for each statement or control that ran."""
        while True:
            if not self.process.child or self.process.shared is not self.objects:
                self._open()
            if test not in self.results:
                cells, following = self.stages[len(self.results)]
                if self._run_cells(cells):
                    self.results[following] = self._run_test(following, following is test)
            if test in self.results:
                return self.results[test]

    def _open(self) -> None:
        process, notebook = self.process, self.notebook
        process.skipped |= self.hung
        process.reseed = True
        self._ask("kernel", module_name(notebook.file), notebook.stand_ins, self.files)
        self.objects, self.results = process.shared, {}

    def _ask(self, operation: str, *values: object) -> Any:
        return self.process.request(self.notebook.file, operation, *values)

    def _run_cells(self, cells: Cells) -> bool:
        """False if a statement hung or ended the child. The next child passes over it."""
        self.process.reseed = False  # A seed holds from one cell to the next.
        try:
            if cells:
                self._ask("cells", cells, self.notebook.seed)
        except StudentError as error:
            place = self.process.running
            if not place or place in self.hung or len(self.hung) >= MAX_SKIPPED:
                raise
            frames = error.failure.frames or [place]
            self.hung[place] = msgspec.structs.replace(error.failure, frames=frames)
            self.process.end()
            return False
        return True

    def _run_test(self, test: Test, is_wanted: bool) -> list[Result]:
        results: list[Result] = []
        is_controlled = test in self.controlled
        try:
            self._ask("test", "begin_test", test.scope, test.given)
            for statement in test.statements:
                controls = [control.source for control in statement.controls if is_controlled]
                for source in controls or [statement.source]:
                    place = f"test {self.notebook.tests.index(test)}", len(results)
                    if place in self.hung and not is_wanted:
                        return [*results, Result(0, source, "It did not come to its end.")]
                    results.append(result := self._run_statement(statement, source))
                    if result.error and result.error.fatal:
                        self.hung[place] = result.error.failure
                        return results
                # A cell stops at its first error, and a doctest goes on.
                if results[-1].error and test.scope != "copy" and not is_controlled:
                    break
            if test.given:
                self._ask("test", "end_test")
        except StudentError as error:
            results.append(Result(0, detail=error.failure.text, error=error))
        return results

    def _run_statement(self, statement: Statement, source: str) -> Result:
        at_prompt = statement.shows is not None or bool(statement.out_of)
        noting, operands = _noting_operands(source) if self.shows_values else (source, {})
        try:
            reply = self._ask("test", "run_statement", noting, at_prompt)
        except StudentError as error:
            text = error.failure.text
            if statement.raises and not error.fatal and _fits(text, statement.raises, statement):
                return Result(1)
            result = Result(0, source, text, error)
            for name, operand in operands.items() if result.is_refusal else ():
                with suppress(StudentError):  # The failure may have come before it had a value.
                    value = self._ask("test", "run_statement", f"print(repr({name}))", True)
                    text += f"\n{operand} is {str(value[0]).strip()[:600]}"
            return result._replace(detail=text)
        is_text = type(reply) is list and [*map(type, reply)] == [str, str]
        appeared, shown = reply if is_text else ("", "")
        if statement.out_of:
            share = _share(shown.strip(), statement)
            detail = f"It earns {share * statement.out_of:g} of {statement.out_of:g} points."
            return Result(share, source, detail, shown=shown)
        right = statement.shows
        if right is None or _fits(appeared, right, statement) or _fits(shown, right, statement):
            return Result(1)
        return Result(0, source, f"Expected {right.strip() or None}, and got {appeared or None}")


def _noting_operands(source: str) -> tuple[str, dict[str, str]]:
    """A statement that keeps each value that it compares, and the code of each by its new name."""
    tree, operands = ast.parse(source), dict[str, str]()

    def noted(node: ast.expr) -> ast.expr:
        with suppress(ValueError, TypeError):
            ast.literal_eval(node)
            return node
        if isinstance(node, ast.Starred | ast.GeneratorExp | ast.Lambda):
            return node
        name = f"_operand_{fingerprint(source)[:8]}_{len(operands)}"
        operands[name] = ast.unparse(node)
        return ast.NamedExpr(ast.Name(name, ast.Store()), node)

    match tree.body:
        case [ast.Assert(test=ast.Compare() as test)]:
            test.left, *test.comparators = map(noted, [test.left, *test.comparators])
        case [ast.Assert(test=ast.Call() as call) | ast.Expr(value=ast.Call() as call)]:
            call.args = [noted(argument) for argument in call.args]
    return ast.unparse(tree) if operands else source, operands


def _fits(text: str, right: str, statement: Statement) -> bool:
    text, right = (NUMPY_SCALAR.sub(r"\1\2", each).rstrip("\n") + "\n" for each in (text, right))
    return doctest.OutputChecker().check_output(right, text, statement.flags)


def _share(shown: str, statement: Statement) -> float:
    """By nbgrader's rule, any value but a number from 0 up to the points takes nothing off."""
    try:
        score = float(NUMPY_SCALAR.sub(r"\1\2", shown) if statement.is_score else shown)
    except ValueError:
        return 1
    is_partial = 0 <= score < statement.out_of and not math.isclose(score, statement.out_of)
    return score / statement.out_of if is_partial else 1


_runs: WeakKeyDictionary[StudentProcess, dict[str, Run]] = WeakKeyDictionary()


class Master:
    def __init__(self, process: StudentProcess, side: Path) -> None:
        self.process, self.side = process, side

    def run(self, check: str) -> None:
        """Fails unless the notebook passes each test of this check."""
        __tracebackhide__ = True
        runs = _runs.setdefault(self.process, {})
        self.process.survived.clear()
        for notebook in notebooks_of(self.side):
            for test in (test for test in notebook.tests if test.check == check):
                if notebook.file not in runs:
                    runs[notebook.file] = Run(self.process, notebook, self.side)
                for result in runs[notebook.file].of(test):
                    if result.share < 1:
                        _fail(notebook, test, result)
                if test.on_success:
                    advise(test.on_success)
        self.process.survived.clear()  # What failed on the way has cost nothing.


@pytest.fixture
def master(student: Any, data: Path) -> Master:
    return Master(student._process, data.parent)


def _fail(notebook: Notebook, test: Test, result: Result) -> None:
    """Students see only words of the master's or ours, for the child's may hold hidden data."""
    __tracebackhide__ = True
    error, detail = result.error, f"{result.source}\n{result.detail}".strip()
    show_input(result.source)
    if error is None and result.shown:
        credit(result.share)
        fail(result.detail, detail)
    is_theirs = error and any(file == notebook.file for file, _ in error.failure.frames)
    if error and (is_theirs or error.kind not in ("exception", "missing")):
        if test.on_failure:
            advise(test.on_failure)
        raise error
    said = [text for text in test.messages if f": {text}\n" in f"{result.detail}\n"]
    missing = re.match(r"NameError: name '(\w+)'", result.detail)
    if test.on_failure or said:
        fail(test.on_failure or said[0], detail)
    if missing and missing[1] in notebook.answers:
        fail(f"`{missing[1]}` is not defined when the test runs.", detail)
    fail("Wrong result." if result.is_refusal else "The test stopped with an error.", detail)
