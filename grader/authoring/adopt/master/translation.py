"""Goes through a master from the top, and makes a public and a hidden check of each test."""

import ast
import re
from dataclasses import dataclass, field

from grader.authoring.adopt.master.checks import (
    CANNOT_FAIL,
    CellsSoFar,
    Check,
    UntranslatableError,
)
from grader.authoring.adopt.master.files import Support
from grader.authoring.adopt.master.names import Step
from grader.authoring.adopt.master.notebook import Cell, Master, Question, Test, Writer
from grader.authoring.markers import START, solution_lines
from grader.source.script import python_of
from grader.source.tree import lines_of


@dataclass
class Translation:
    """Of one test, as a public check or as a hidden one."""

    test: Test
    function: str
    hidden: bool
    checks: list[Check] = field(default_factory=list)  # The first is in use, until it fails.
    why_not: str = ""


@dataclass
class Part:
    """A question, and what becomes of it."""

    id: str
    question: Question
    module: str
    translations: list[Translation] = field(default_factory=list)
    answers: list[Cell] = field(default_factory=list)  # Where students write what is tested.
    until: str = ""

    def checks(self, hidden: bool) -> list[Check]:
        return [one.checks[0] for one in self.translations if one.hidden == hidden and one.checks]

    @property
    def lost(self) -> list[Translation]:
        return [one for one in self.translations if one.hidden and not one.checks]

    @property
    def written(self) -> float:
        """Staff mark what no check can, so the question keeps its points."""
        return self.question.written + sum(one.test.points for one in self.lost)


def translate(master: Master, parts: dict[Question, Part], support: Support) -> None:
    """Goes through the notebook twice at once: with its hidden lines, and without them."""
    module = next((parts[question].module for question in master.questions), "")
    views = {
        hidden: CellsSoFar(module, support.helpers, support.places) for hidden in (False, True)
    }
    ends: dict[Question, int] = {}
    written_in: dict[Step, Cell] = {}
    recent: list[Cell] = []  # The last answer cell.
    for cell in (cell for cell in master.cells if cell.kind == "code"):
        if not (cell.is_test and cell.question):
            for view in views.values():
                written_in |= dict.fromkeys(_add_code(view, cell, master), cell)
            recent = [cell] if cell.is_answer else recent
            continue
        part, steps = parts[cell.question], views[False].steps
        ends[part.question] = len(steps)
        words = set(re.findall(r"\w+", "\n".join(test.source for test in part.question.tests)))
        setters = {name: s for s in steps if s.writer == "answer" for name in s.sets & words}
        part.answers = [written_in[step] for step in setters.values()] or recent
        for number, test in enumerate(part.question.tests, 1):
            function = f"test_{number}" if part.question.tests[1:] else f"test_{part.id}"
            for hidden, view in views.items():
                source = test.source if hidden else test.visible
                one = Translation(test, function.replace("-", "_"), hidden)
                _make_checks(one, source, view)
                part.translations += [one] if hidden or one.checks else []
                if test.shares_names:
                    steps = view.add(python_of(source), lambda node: "test")
                    written_in |= dict.fromkeys(steps, cell)
    steps = views[False].steps
    for question, end in ends.items():
        part = parts[question]
        names = {n for one in part.translations for check in one.checks for n in check.names}
        later = {
            n for s in steps[end:] if s.writer != "test" and s.kind != "import" for n in s.sets
        }
        earlier = {name for step in steps[:end] for name in step.sets}
        if later & earlier & (names | views[False].read_by_answers):
            part.until = question.place
    _keep_what_cells_need(steps, written_in)


def _add_code(view: CellsSoFar, cell: Cell, master: Master) -> list[Step]:
    source = python_of(cell.source)
    solved = solution_lines(source, master.path) if START in source else set()

    def writer(node: ast.stmt) -> Writer:
        if solved.intersection(lines_of(node)):
            return "answer"
        return "scaffold" if solved else "answer" if cell.is_answer else "given"

    return view.add(source, writer)


def _make_checks(one: Translation, source: str, view: CellsSoFar) -> None:
    if not source.strip():
        one.why_not = "is empty"
        return
    points = f"@pytest.mark.points({one.test.points:.12g})\n" if one.hidden else ""
    for repeat in True, False:
        try:
            check = view.check(one.test, source, f"def {one.function}", repeat)
        except UntranslatableError as error:
            one.why_not = one.why_not or str(error)
            continue
        if one.why_not == CANNOT_FAIL and not check.sees_an_answer:
            continue
        check.function = points + check.function
        one.checks += [] if check in one.checks else [check]


def _keep_what_cells_need(steps: list[Step], written_in: dict[Step, Cell]) -> None:
    """Of a test cell, the notebook keeps only the visible lines that its other cells rely on."""
    wanted: set[str] = set()
    for step in reversed(steps):
        cell = written_in[step]
        if cell.is_test and step.sets & wanted and "grader.checks" not in step.text:
            if step.writer == "test" and step.sets & step.reads:
                continue
            cell.source = f"{step.text}\n{cell.source}".strip()
        elif cell.is_test:
            continue
        wanted = wanted - step.sets | step.reads
