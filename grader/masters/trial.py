"""Runs a master's tests on its own solution, and keeps the controls that the solution fails."""

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from grader.checks.cells import NUMPY_SCALAR
from grader.checks.master import Control, Notebook, Result, Test
from grader.grading.controls import rounds, run_tests
from grader.grading.runner import Code, Runner
from grader.masters.controls import Choice, choices
from grader.model.files import write_whole
from grader.source.names import names_of
from grader.source.script import cell_line


class Trial:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.course = runner, runner.course
        self.code = Code(self.course.reference())

    def _run(
        self, notebook: Notebook, tests: list[Test], hidden: bool = True, controlled: bool = False
    ) -> dict[Test, list[Result]]:
        side = self.course.solutions if hidden else self.course.assignment
        return run_tests(self.runner, self.code, notebook, side, tests, controlled)

    def failures(self, notebook: Notebook, hidden: bool) -> dict[Test, str]:
        """Why each test fails that does."""
        tests = [test for test in notebook.tests if test.check]
        ran, found = self._run(notebook, tests, hidden), {}
        for test in tests:
            results = ran.get(test, [Result(0, detail="The notebook never comes to it.")])
            if failed := next((result for result in results if result.share < 1), None):
                frames = failed.error.failure.frames if failed.error else []
                source = self.code.files[notebook.file]
                lines = [cell_line(source, n) for file, n in frames if file == notebook.file]
                why = failed.detail or (failed.error.kind if failed.error else "")
                found[test] = " ".join(why.split())[:300] + "".join(f" ({at})" for at in lines[-1:])
            elif test.statements and test.statements[-1].out_of:
                last, shown = test.statements[-1], NUMPY_SCALAR.sub(r"\2", results[-1].shown)
                with suppress(ValueError):
                    last.is_score = math.isclose(float(shown), last.out_of)
        return found

    def add_needed(self, files: dict[str, bytes], notebooks: list[Notebook]) -> list[str]:
        """Gives grading those that a test needs. Another may be what students are asked to save."""

        def failures_with(names: list[str]) -> int:
            for name, raw in files.items():
                write_whole(path := self.course.solutions / "data" / name, raw)
                if name not in names:
                    path.unlink()
            return sum(len(self.failures(notebook, hidden=True)) for notebook in notebooks)

        if not files or not failures_with([]):
            return []
        needed, fewest = [*files], failures_with([*files])
        for name in files:
            if failures_with(fewer := [other for other in needed if other != name]) <= fewest:
                needed = fewer
        failures_with(needed)
        return needed

    def add_controls(self, notebook: Notebook, tests: list[Test]) -> None:
        """One run tries every form of every control. The next see how the chosen ones fare."""
        answers = _from_answers(notebook, self.code.files[notebook.file].decode())
        offered = {test: choices(test, answers - {"env"}) for test in tests}
        for test in tests:
            for statement, own in zip(test.statements, offered[test], strict=True):
                forms = [source for choice in own for source in choice.sources]
                if not any(choice.prepares for choice in own):
                    forms.append(statement.source)  # It leaves things as they would have been.
                statement.controls = [*map(Control, forms)]
        ran = self._run(notebook, tests, controlled=True)
        for test in tests:
            _choose(test, offered[test], iter(ran.get(test, ())))
        for chosen in rounds(tests):
            for test, results in self._run(notebook, chosen, controlled=True).items():
                for control, result in zip(test.as_controlled(), results, strict=False):
                    control.ceiling = result.share if result.is_refusal else 1
        for test in tests:
            if all(c.ceiling == 1 for statement in test.statements for c in statement.controls):
                for statement in test.statements:
                    statement.controls = []


def _choose(test: Test, offered: list[list[Choice]], results: Iterator[Result]) -> None:
    """Where a test has hidden controls, its visible statements stay as students know them."""
    has_hidden, is_scored = False, any(statement.is_score for statement in test.statements)
    for statement, own in zip(test.statements, offered, strict=True):
        ran = [*islice(results, len(statement.controls))]
        tried: dict[str, Result] = {}
        for control, result in zip(statement.controls, ran, strict=False):
            tried.setdefault(control.source, result)
        statement.controls = []
        for choice in own:
            for source in (source for source in choice.sources if source in tried):
                if tried[source].is_refusal or (choice.prepares and not tried[source].error):
                    statement.controls.append(Control(source))
                    has_hidden |= statement.hidden and (is_scored or not choice.prepares)
                    break
    for statement in test.statements:
        if statement.is_score:
            statement.hidden = has_hidden
        elif statement.hidden != has_hidden:
            statement.controls = []


def _from_answers(notebook: Notebook, script: str) -> set[str]:
    """The answers, and every name whose value is made from one."""
    found = set(notebook.answers)
    sources = [script, *(s.source for test in notebook.tests for s in test.statements)]
    for tree in map(ast.parse, sources):
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign | ast.FunctionDef) and names_of(node).uses & found:
                found |= names_of(node).binds
    return found
