"""The course that stands for a master. Each check is tried on the master's own solution."""

import ast
import glob
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from grader.authoring.adopt.draft import (
    Draft,
    DraftProblem,
    counted,
    failed_by_reference,
    rubric_file,
)
from grader.authoring.adopt.master.checks import (
    CANNOT_FAIL,
    CellsSoFar,
    Check,
    UntranslatableError,
    file_of,
)
from grader.authoring.adopt.master.files import Support, support_of
from grader.authoring.adopt.master.names import Step
from grader.authoring.adopt.master.notebook import Cell, Master, Question, Test, Writer
from grader.authoring.adopt.modules import notebook_module, unused_name
from grader.authoring.markers import START, solution_lines
from grader.authoring.notebook import new_cell, notebook_file
from grader.model.course import Limits, Problem
from grader.model.errors import GraderError
from grader.model.imports import imported_packages
from grader.model.python_code import lines_of
from grader.model.script import python_of
from grader.submissions.sections import ANSWER_CELL, CHECK_CALL

LIMITS = Limits(cpu_seconds=30)  # What nbgrader gives a cell.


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


def draft_of(title: str, masters: list[Master]) -> Draft:
    support, parts = support_of(masters), _parts(masters)
    for master in masters:
        _translate(master, parts, support)
    untried = {part.id for part in parts.values()}
    while untried:
        draft = _draft(title, masters, parts, support)
        draft.problems = {name: one for name, one in draft.problems.items() if name in untried}
        failed = failed_by_reference(draft) if _has_checks(draft) else {}
        untried = {name for name, _, _ in failed}
        for (name, hidden, check), why in failed.items():
            part = next(part for part in parts.values() if part.id == name)
            for one in part.translations:
                if one.hidden == hidden and check.endswith(f"::{one.function}"):
                    why = re.sub(
                        r"\S+\.py:\d+: |The result is off\. |AssertionError: (?=\w+:)", "", why
                    )
                    one.why_not = f"fails on the master's own solution: {' '.join(why.split())}"
                    del one.checks[0]
    draft = _draft(title, masters, parts, support)
    _refuse_unusable(masters, parts, draft)
    return draft


def _has_checks(draft: Draft) -> bool:
    return any(problem.hidden for problem in draft.problems.values())


def _refuse_unusable(masters: list[Master], parts: dict[Question, Part], draft: Draft) -> None:
    lost = [(part.id, one.why_not) for part in parts.values() for one in part.lost]
    for name, why in lost:
        if found := re.search(r"No module named '(\w+)", why):
            raise GraderError(
                f"The tests of {name} need the package {found[1]}. Install it, and adopt again."
            )
    if not draft.problems:
        raise GraderError(
            f"{masters[0].path} has no question with tests or points. Give a question either."
        )
    failing = [(name, why) for name, why in lost if why.startswith("fails")]
    if failing and not _has_checks(draft):
        raise GraderError(
            f"No test of {masters[0].path} passes: that of {failing[0][0]} {failing[0][1]}\n"
            "Adopt the notebook that holds the solutions, with its data beside it."
        )


def _parts(masters: list[Master]) -> dict[Question, Part]:
    parts: dict[Question, Part] = {}
    counts = Counter(question.name for master in masters for question in master.questions)
    taken = imported_packages(c.source.encode() for master in masters for c in master.cells)
    for master in masters:
        names = Counter(question.name for question in master.questions)
        if twice := [name for name, count in names.items() if count > 1]:
            raise GraderError(f"{master.path} has two questions named {twice[0]}. Rename one.")
        taken.add(module := notebook_module(master.path.stem, taken))
        for question in master.questions:
            name = f"{module}-{question.name}" if counts[question.name] > 1 else question.name
            name = re.sub(r"[^\w-]+", "_", name, flags=re.A).lstrip("_-") or "question"
            name = unused_name(name, [part.id for part in parts.values()])
            parts[question] = Part(name, question, module)
    return parts


def _translate(master: Master, parts: dict[Question, Part], support: Support) -> None:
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


def _draft(
    title: str, masters: list[Master], parts: dict[Question, Part], support: Support
) -> Draft:
    draft = Draft(title, packages=support.packages, limits=LIMITS, files=dict(support.files))
    draft.ship = tuple(
        glob.escape(name) for name, at in support.places.items() if at.startswith("assignment/")
    )
    for part in parts.values():
        if part.checks(True) or part.written:
            draft.problems[part.id] = _problem(part)
        draft.files |= _written_files(part) if part.written else {}
        draft.left += _notes(part)
    notebooks = []
    for master in (master for master in masters if master.questions):
        notebooks.append(name := f"{parts[master.questions[0]].module}.ipynb")
        draft.files[f"solutions/src/{name}"] = _notebook(master, parts)
        draft.left += dict.fromkeys(master.notes)
        draft.before_each_cell = draft.before_each_cell or master.before_each_cell
    graded = {problem.settings.file for problem in draft.problems.values()}
    draft.notebooks = tuple(name for name in notebooks if name not in graded)
    draft.introduction = f"The questions are in {', '.join(notebooks)}. Write your answers there."
    checks = "".join(problem.public + problem.hidden for problem in draft.problems.values())
    if imported_packages([checks.encode()]) & support.helpers.keys():
        # The checks have their own copy, since students can change theirs.
        for path in (path for path in support.files if path.startswith("solutions/src/")):
            draft.files[path.replace("solutions/src", "assignment/checks")] = support.files[path]
    if support.missing:
        draft.left.append(
            f"Not installed, and no check needs it: {', '.join(support.missing)}. If students may "
            "use it, install it and add it to `packages` in course.toml."
        )
    if support.unused:
        names = ", ".join(support.unused[:8]) + " and more" * (len(support.unused) > 8)
        draft.left.append(f"No cell names these files, so they were not copied: {names}.")
    return draft


def _problem(part: Part) -> DraftProblem:
    hidden = part.checks(True)
    public = part.checks(False) if hidden else []
    settings = Problem(
        title=part.id,
        file=f"{part.module}.ipynb" if hidden else "",
        names=tuple(sorted({name for check in hidden + public for name in check.names})),
        until=part.until if hidden else "",
        written=round(part.written, 12),
    )
    points = sum(one.test.points for one in part.translations if one.hidden and one.checks)
    covered = f"{counted(points, 'point')} from {counted(len(hidden), 'check')}" * bool(hidden)
    return DraftProblem(settings, "", file_of(public), file_of(hidden), covered)


def _written_files(part: Part) -> dict[str, bytes]:
    lost = [one for one in part.lost if one.test.points]
    items = [("answer", "Answers the question", part.question.written)] * bool(
        part.question.written
    )
    items += [(one.function, f"Would pass: {one.test.title}", one.test.points) for one in lost]
    rubric = rubric_file(items)
    model = f"# {part.id}\n\n{part.question.model_answer.strip()}".strip()
    code = "\n".join(f"```python\n{one.test.source.strip()}\n```" for one in lost)
    tests = "".join(f"\n# {line}".rstrip() for line in code.splitlines())
    stem = f"solutions/written/{part.id}"
    return {f"{stem}.md": f"{model}\n".encode(), f"{stem}.toml": f"{rubric}{tests}".encode()}


def _notes(part: Part) -> Iterator[str]:
    for one in part.translations:
        test = "its test" if one.test.title == part.question.name else f"`{one.test.title}`"
        if one.hidden and not one.checks:
            marks = f" Staff mark its {counted(one.test.points, 'point')}." * bool(one.test.points)
            yield f"{part.id}: {test} {one.why_not[:300].rstrip('.:')}.{marks}"
        elif not one.checks and all(other.test is not one.test for other in part.lost):
            yield f"{part.id}: the visible part of {test} {one.why_not[:300].rstrip('.')}."
    if not part.translations and not part.written:
        yield f"{part.id}: it has no tests and no points, so it is only in the notebook."
    if part.id != part.question.name:
        yield f"{part.question.name} is called {part.id} here."


def _notebook(master: Master, parts: dict[Question, Part]) -> bytes:
    cells = []
    for cell in master.cells:
        own = parts[cell.question] if cell.question else None
        answered = [own] if own and own.question.written and not cell.is_test else []
        answered += [p for p in parts.values() if p.lost and any(c is cell for c in p.answers)]
        tags = {ANSWER_CELL.format(problem=part.id) for part in answered if part.written}
        found = new_cell(cell.kind, cell.source, tags=sorted(tags))
        found |= {"attachments": cell.attachments} if cell.attachments else {}
        cells += [found] if cell.source or not cell.is_test else []
        if own and cell.is_test and own.checks(True):
            check = CHECK_CALL.format(problem=own.id)
            is_call = own.until.startswith(".")  # Or else it is a `grade_id`.
            check = f"# grader{own.until}\n" * (is_call and own.until not in check) + check
            cells.append(new_cell("code", check, grade_id="" if is_call else own.until))
    return notebook_file(cells)
