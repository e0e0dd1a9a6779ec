"""The course that stands for a master. Each check is tried on the master's own solution."""

import glob
import re
from collections import Counter
from collections.abc import Iterator

from grader.authoring.adopt.master.checks import (
    file_of,
)
from grader.authoring.adopt.master.files import Support, support_of
from grader.authoring.adopt.master.notebook import Master, Question
from grader.authoring.adopt.master.translation import Part, translate
from grader.authoring.draft import (
    Draft,
    DraftProblem,
    counted,
    failed_by_reference,
    rubric_file,
)
from grader.authoring.modules import notebook_module, unused_name
from grader.model.course import Limits, Problem
from grader.model.errors import GraderError
from grader.source.imports import imported_packages
from grader.source.notebook import new_cell, notebook_file
from grader.submissions.sections import ANSWER_CELL, CHECK_CALL

LIMITS = Limits(cpu_seconds=30)  # What nbgrader gives a cell.


def draft_of(title: str, masters: list[Master]) -> Draft:
    support, parts = support_of(masters), _parts(masters)
    for master in masters:
        translate(master, parts, support)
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
