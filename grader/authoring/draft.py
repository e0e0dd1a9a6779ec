"""A drafted course as plain data, and the one way in which it reaches the disk."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit
from msgspec import structs

from grader.authoring.build import generate, shipped_files, update_assignment
from grader.authoring.init import new_id, refuse_used
from grader.authoring.leaks import leaks
from grader.grading.engine import engine_for_own_code
from grader.grading.runner import Code
from grader.model.course import COURSE_FILE, Course, Limits, Problem, load_course
from grader.model.errors import GraderError
from grader.model.wheel import TEMPLATE

PUBLIC = "assignment/checks/test_{}.py"
FROM_TEMPLATE = (".gitignore", "assignment/checks/conftest.py", "solutions/checks/conftest.py")


@dataclass
class DraftProblem:
    settings: Problem  # Its table in course.toml.
    question: str = ""  # Its section of the hand-out, in Markdown, without the heading.
    public: str = ""  # The text of each file of checks.
    hidden: str = ""
    covered: str = ""  # By its checks, for the summary: "3 points in 4 checks".


@dataclass
class Draft:
    title: str
    problems: dict[str, DraftProblem] = field(default_factory=dict)
    introduction: str = ""  # The hand-out's text before the first problem.
    packages: tuple[str, ...] = ("numpy",)
    limits: Limits = field(default_factory=Limits)
    ship: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    shared_data: tuple[str, ...] = ()
    notebooks: tuple[str, ...] = ()
    master: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # All others, by path from the root.
    left: list[str] = field(default_factory=list)  # What is left to the author, and why.
    facts: list[str] = field(default_factory=list)  # For the summary: what the author should know.


def write_course(draft: Draft, folder: Path) -> None:
    """The course is built elsewhere first, so `folder` gets all of it or nothing."""
    with staged(draft, new_id(folder)) as course:
        try:
            update_assignment(course, generated := generate(course))
        except GraderError as error:
            cause = str(error).replace(f"{course.root}/", "")
            raise GraderError(f"Nothing was written: the course does not build. {cause}") from error
        found = leaks(course, shipped_files(course, generated))
        found = {path: what.replace(f"{course.root}/", "") for path, what in found.items()}
        if telling := [name for name in draft.problems if PUBLIC.format(name) in found]:
            for name in telling:
                draft.problems[name].public, what = "", found[PUBLIC.format(name)]
                draft.left.append(f"{name} has no public check: it would show {what}.")
            return write_course(draft, folder)
        for path, what in found.items():
            draft.left.append(f"`grader build` will refuse {path} until you take out {what}.")
        refuse_used(folder)
        shutil.copytree(course.root, folder, dirs_exist_ok=True)


@contextmanager
def staged(draft: Draft, name: str = "draft") -> Iterator[Course]:
    """The draft as a course in a temporary folder, not yet built."""
    with tempfile.TemporaryDirectory(prefix="grader-adopt-") as scratch:
        root = Path(scratch) / name
        for path, content in files_of(draft, name).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        yield load_course(root)


def failed_by_reference(draft: Draft) -> dict[tuple[str, bool, str], str]:
    """Why each check fails: by its problem, whether it is hidden, and its id."""
    failed = {}
    with staged(draft) as course, engine_for_own_code(course, hidden=True) as engine:
        runner, code = engine.runner, Code(course.reference())
        for name, hidden in ((name, side) for name in course.coding for side in (False, True)):
            checks = runner.checks(name, hidden) + (runner.probes(name) if hidden else [])
            run = runner.run(name, hidden, checks, code, compute_public_answers=True)
            for check, verdict in zip(checks, run.verdicts, strict=True):
                if not verdict.passed and not verdict.skipped:
                    failed[name, hidden, check.id] = verdict.account
    return failed


def files_of(draft: Draft, name: str) -> dict[str, bytes]:
    texts = {COURSE_FILE: _settings(draft, name), "assignment/README.md": _handout(draft)}
    for key, problem in draft.problems.items():
        texts[PUBLIC.format(key)] = problem.public
        texts[f"solutions/checks/test_{key}.py"] = problem.hidden
    files = {path: (TEMPLATE / path).read_bytes() for path in FROM_TEMPLATE}
    return files | {path: text.encode() for path, text in texts.items() if text} | draft.files


def _settings(draft: Draft, name: str) -> str:
    top = {"id": name, "title": draft.title, "packages": draft.packages}
    for key in "master", "ship", "reads", "shared_data", "notebooks":
        top |= {key: getattr(draft, key)} if getattr(draft, key) else {}
    usual, problems = structs.asdict(Problem(title="")), {}
    for key, problem in draft.problems.items():
        table = {k: v for k, v in structs.asdict(problem.settings).items() if v != usual[k]}
        if bases := table.get("builds_on"):
            table["builds_on"] = tomlkit.inline_table()
            table["builds_on"].update(bases)
        problems[key] = table
    return tomlkit.dumps(top | {"limits": structs.asdict(draft.limits), "problems": problems})


def rubric_file(items: Iterable[tuple[str, str, float]]) -> str:
    return tomlkit.dumps({"items": [{"id": i, "text": t, "points": p} for i, t, p in items]})


def counted(number: float, noun: str) -> str:
    return f"{number:.4g} {noun}{'s' * (round(number, 6) != 1)}"


def _handout(draft: Draft) -> str:
    parts = [f"# {draft.title}", draft.introduction]
    for problem in draft.problems.values():
        parts += [f"## {problem.settings.title}", problem.question]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"
