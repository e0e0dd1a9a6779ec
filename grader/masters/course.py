"""The course that stands for some masters. All of it is made again whenever they change."""

import ast
import glob
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from grader.authoring.draft import Draft, DraftProblem, counted, rubric_file, staged
from grader.authoring.modules import notebook_module, packages_in, unused_name
from grader.checks.master import TESTS, Notebook
from grader.grading.engine import engine_for_own_code
from grader.masters.master import Master, Question, files_named
from grader.masters.names import answers_of, constant_messages, given_names
from grader.masters.nbgrader import nbgrader_notebooks, read_nbgrader
from grader.masters.otter import otter_notebooks, read_otter
from grader.masters.trial import Trial
from grader.model.course import Course, Limits, Problem
from grader.model.errors import GraderError
from grader.model.text import decode
from grader.source.imports import imported_packages
from grader.source.names import names_in
from grader.source.notebook import cell_of, new_cell, notebook_file
from grader.source.script import script_of
from grader.submissions.sections import ANSWER_CELL

SECONDS, MEMORY_MB = 30, 2048  # nbgrader gives a cell 30 seconds.
# Those tools let students import whatever is installed.
USUAL = "IPython PIL matplotlib networkx pandas scipy seaborn sklearn statsmodels sympy"
HEAD = '''"""Made from the master, which is the file to edit. The tests are in master.json."""

import pytest

from grader.checks.master import master
'''
CHECK = '''

{mark}def {function}(master):
    """{title}"""
    master.run("{check}")
'''


@dataclass
class Derived:
    draft: Draft
    inputs: list[Path]
    failing: dict[str, str] = field(default_factory=dict)  # Checks that the master fails, and how.


def read_masters(source: Path) -> dict[str, Master]:
    """By the name of each one's module. Empty if `source` is for neither tool."""
    source = source.resolve()
    for_nbgrader = nbgrader_notebooks(source)
    masters: dict[str, Master] = {}
    for path in for_nbgrader or otter_notebooks(source):
        beside = {file.stem for file in path.parent.iterdir() if file.suffix in (".py", "")}
        module = notebook_module(path.stem, {*masters, *beside, *USUAL.split(), "otter", "nose"})
        is_folder, name = source.is_dir(), f"{module}.ipynb"
        masters[module] = read_nbgrader(path, is_folder) if for_nbgrader else read_otter(path, name)
    return masters


def derive(masters: dict[str, Master], course: Course | None = None) -> Derived:
    """A `course` that was made before keeps its own packages and limits."""
    seconds = max(SECONDS, *(master.seconds for master in masters.values()))
    limits = course.limits if course else Limits(cpu_seconds=seconds, memory_mb=MEMORY_MB)
    first = next(iter(masters.values())).path
    draft = Draft(first.parent.name if len(masters) > 1 else first.stem, limits=limits)
    draft.master, draft.notebooks = str(first), tuple(f"{module}.ipynb" for module in masters)
    draft.introduction = f"The questions are in {', '.join(draft.notebooks)}. Answer them there."
    ids = _problem_ids(masters, draft)
    imports, unlisted = _add_files(masters, draft, course.packages if course else None)
    sides: dict[bool, list[Notebook]] = {True: [], False: []}
    for module, master in masters.items():
        _name_checks(master, ids)
        for hidden, notebooks in sides.items():
            notebooks.append(_notebook(module, master, hidden, imports))
        cells = [cell_of(cell) for cell in master.solved]
        kept = [
            new_cell("code" if c.is_code else "markdown", c.source, "", c.grade_id) for c in cells
        ]
        draft.files[f"solutions/src/{module}.ipynb"] = notebook_file(kept)
        draft.left += dict.fromkeys(master.notes)

    inputs = [path for master in masters.values() for path in (master.path, *master.inputs)]
    derived = Derived(draft, [*inputs, *(first.parent / name for name in unlisted)])
    with staged(draft) as course, engine_for_own_code(course) as engine:
        trial = Trial(engine.runner)
        for name in trial.add_needed(unlisted, sides[True]):
            draft.files[f"solutions/data/{name}"] = unlisted[name]
            draft.left.append(f"The master needs {name}, which only grading has and no student.")
        for master, whole, visible in zip(masters.values(), *sides.values(), strict=True):
            _try(trial, master, whole, visible, derived)
    if derived.failing and not any(t.check for notebook in sides[True] for t in notebook.tests):
        raise GraderError(
            f"{next(iter(derived.failing.values()))}\nNo test passes. Adopt the notebook that "
            "holds the solutions, with its data beside it and its packages installed."
        )

    names = {
        question: _names(question, master, notebook)
        for master, notebook in zip(masters.values(), sides[False], strict=True)
        for question in master.questions
    }
    titles = _titles(ids, names)
    for module, master in masters.items():
        for question in master.questions:
            settings = Problem(
                title=titles[question], file=f"{module}.ipynb", names=names[question]
            )
            _add_problem(derived, ids[question], settings, question, master)
        for cell in (cell for cell in master.handout["cells"] if "attachments" in cell):
            pictures = cell["attachments"].items()  # One that is no longer shown was a solution's.
            cell["attachments"] = {n: p for n, p in pictures if n in unquote(cell["source"])}
        handout = json.dumps(master.handout, indent=1, ensure_ascii=False, sort_keys=True)
        draft.files[f"assignment/{module}.ipynb"] = f"{handout}\n".encode()
    if not draft.problems:
        raise GraderError(f"{first} has no question with tests or points. Give a question either.")
    for side, notebooks in zip(("solutions", "assignment"), sides.values(), strict=True):
        draft.files[f"{side}/{TESTS}"] = msgspec.json.format(msgspec.json.encode(notebooks))
    return derived


def _problem_ids(masters: dict[str, Master], draft: Draft) -> dict[Question, str]:
    ids: dict[Question, str] = {}
    counts = Counter(question.name for master in masters.values() for question in master.questions)
    for module, master in masters.items():
        for name, count in Counter(question.name for question in master.questions).items():
            if count > 1:
                raise GraderError(f"{master.path} has two questions named {name}. Rename one.")
        for question in master.questions:
            name = f"{module}-{question.name}" if counts[question.name] > 1 else question.name
            name = re.sub(r"[^\w-]+", "_", name, flags=re.A).lstrip("_-") or "question"
            ids[question] = unused_name(name, ids.values())
            if ids[question] != question.name:
                draft.left.append(f"{question.name} is called {ids[question]} here.")
    return ids


def _titles(
    ids: dict[Question, str], names: dict[Question, tuple[str, ...]]
) -> dict[Question, str]:
    """Questions under one heading are told apart by a name, and then by a number."""
    headings, seen = Counter(question.heading for question in ids), Counter[tuple[str, ...]]()
    titles = {}
    for question, name in ids.items():
        labels = [question.label] if question.label else [*names[question][:1]]
        seen[key := (question.heading, *labels)] += 1
        if seen[key] > 1 or not labels:
            labels.append(str(seen[key]))
        detail = f" ({', '.join(labels)})" if headings[question.heading] > 1 else ""
        titles[question] = question.heading + detail if question.heading else name
    return titles


def _add_files(
    masters: dict[str, Master], draft: Draft, allowed: tuple[str, ...] | None
) -> tuple[set[str], dict[str, bytes]]:
    """Returns all that the masters import, and the files that they name but do not list."""
    shipped = {name: raw for master in masters.values() for name, raw in master.shipped.items()}
    hidden = {name: raw for master in masters.values() for name, raw in master.hidden_files.items()}
    for name, raw in (hidden | shipped).items():
        if name.startswith(("src/", "checks/", "written/")) and name in shipped:
            raise GraderError(f"The folder of {name} has a name that the course needs. Rename it.")
        draft.files[f"assignment/{name}" if name in shipped else f"solutions/data/{name}"] = raw
    draft.ship = tuple(map(glob.escape, [*draft.notebooks, TESTS, *shipped]))
    if shipped:
        names = ", ".join([*shipped][:20]) + " and more" * (len(shipped) > 20)
        draft.facts.append(f"Students also get: {names}.")

    sources = [script_of(map(cell_of, master.solved)) for master in masters.values()]
    sources += [s.source for m in masters.values() for c in m.cases for s in c.whole.statements]
    named = files_named(next(iter(masters.values())).path.parent, sources)
    modules = {name: raw for name, raw in named.items() if name.endswith(".py")}
    draft.files |= {f"solutions/src/{name}": modules[name] for name in modules.keys() & shipped}
    sources += map(decode, modules.values())
    imports = imported_packages(text.encode() for text in sources)
    needed, missing = packages_in(sources, own={n[:-3].partition("/")[0] for n in modules})
    usual = filter(find_spec, USUAL.split()) if allowed is None else allowed
    draft.packages = tuple(sorted({*needed, *usual, *imports & {"pytest", "IPython"}}))
    draft.facts.append(f"Students may import: {', '.join(draft.packages)}.")
    if missing:
        draft.left.append(f"The master imports what is not installed: {', '.join(missing)}.")
    listed = {*shipped, *hidden, *(name for one in masters.values() for name in one.students_own)}
    return imports, {name: raw for name, raw in named.items() if name not in listed}


def _name_checks(master: Master, ids: dict[Question, str]) -> None:
    numbers = Counter[Question]()
    for case in master.cases:
        if question := case.question:
            numbers[question] += 1
            check = f"{ids[question]}::test_{numbers[question]}"
            case.whole.check = f"{ids[question]}::test_all" if question.all_or_nothing else check
            if case.visible and case.visible.statements:
                case.visible.check = check


def _notebook(module: str, master: Master, hidden: bool, imports: set[str]) -> Notebook:
    tests = [test for case in master.cases if (test := case.whole if hidden else case.visible)]
    answers, given = answers_of(master), given_names(master, tests)
    for test in (test for test in tests if test.check):
        used = {word for s in test.statements for word in re.findall(r"\w+", s.source)}
        test.given = [source for name, source in given.items() if name in used]
        test.messages = constant_messages([*test.given, *(s.source for s in test.statements)])
    stand_ins = sorted(imports & {"nose", "client"} | {"otter"})
    known = answers if hidden else answers & set(re.findall(r"\w+", json.dumps(master.handout)))
    return Notebook(f"{module}.py", tests, sorted(known), stand_ins, master.seed if hidden else "")


def _try(
    trial: Trial, master: Master, whole: Notebook, visible: Notebook, derived: Derived
) -> None:
    """A test that the master's own solution fails decides nothing, and its points go to staff."""
    failures, hidden_only = (
        trial.failures(whole, hidden=True),
        trial.failures(visible, hidden=False),
    )
    for case in (case for case in master.cases if case.whole in failures):
        why = f"{master.path.name}, {case.where}: the master fails its own test. "
        derived.failing[case.whole.check] = why + failures[case.whole]
    for case in master.cases:
        if case.question and case.whole.check in derived.failing:
            case.question.unchecked += case.points
            case.whole.check = ""
        elif case.visible in hidden_only:
            derived.draft.left.append(
                f"{master.path.name}, {case.where}: with only what students have, the master fails "
                f"the visible test, so `grader check` leaves it out. {hidden_only[case.visible]}"
            )
        if case.visible and (case.visible in hidden_only or not case.whole.check):
            case.visible.check = ""
    trial.add_controls(whole, [c.whole for c in master.cases if c.whole.check and c.points])


def _add_problem(
    derived: Derived, name: str, settings: Problem, question: Question, master: Master
) -> None:
    draft, cases = derived.draft, [case for case in master.cases if case.question is question]
    if failing := [why for check, why in derived.failing.items() if check.startswith(f"{name}::")]:
        more = f" It fails {len(failing) - 1} more of {name}." if failing[1:] else ""
        marked = counted(question.unchecked, "point")
        draft.left.append(f"{failing[0].rstrip('.')}.{more} Staff mark {marked} instead.")
    points: dict[str, float] = defaultdict(float)
    for case in (case for case in cases if case.whole.check):
        points[case.whole.check] += case.points
    written = round(question.written + question.unchecked, 12)
    if not points and not written:
        return
    is_code = bool(question.unchecked) and not question.written
    if not points and not is_code:
        settings = Problem(title=settings.title)
    settings = replace(settings, written=written, by_hand="code" if is_code else "answer")
    public = {case.visible.check: None for case in cases if case.visible and case.visible.check}
    covered = f"{counted(sum(points.values()), 'point')} from {counted(len(points), 'check')}"
    draft.problems[name] = DraftProblem(
        settings, "", _checks(public), _checks(points), covered if points else ""
    )
    if written:
        item = "answer", "Passes its tests" if is_code else "Answers the question", written
        draft.files[f"solutions/written/{name}.toml"] = rubric_file([item]).encode()
        model = "" if is_code else question.model_answer.strip()
        draft.files[f"solutions/written/{name}.md"] = f"# {settings.title}\n\n{model}\n".encode()
    for cell in question.answer_cells if question.written else ():
        tags = cell["metadata"].get("tags", [])
        cell["metadata"]["tags"] = [*tags, ANSWER_CELL.format(problem=name)]


def _names(question: Question, master: Master, notebook: Notebook) -> tuple[str, ...]:
    """The answers that its tests use."""
    tests = (case.whole for case in master.cases if case.question is question)
    text = "\n".join(statement.source for test in tests for statement in test.statements)
    return tuple(sorted(names_in(ast.parse(text)) & {*notebook.answers}))


def _checks(points: dict[str, float] | dict[str, None]) -> str:
    """A public check has no points."""
    functions = []
    for check, worth in points.items():
        mark = "" if worth is None else f"@pytest.mark.points({worth:.15g})\n"
        function = check.partition("::")[2]
        title = function.replace("test_all", "All the tests").replace("test_", "Test ")
        functions.append(CHECK.format(mark=mark, function=function, title=title, check=check))
    return HEAD + "".join(functions) if functions else ""
