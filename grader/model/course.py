"""A course: its `course.toml`, and where its folders are."""

import re
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import DecodeError, Meta, Struct, json, structs

from grader.model.errors import GraderError
from grader.model.records import UpTo
from grader.model.text import decode, read_python, read_toml
from grader.source.imports import module_name
from grader.source.notebook import Cell
from grader.source.script import cell_line, read_script

COURSE_FILE = "course.toml"
ORIGINAL = "checks/original.json"  # In `assignment/`.
DERIVED_NAMES = "checks/names.json"  # Likewise: the `names` that the build found by itself.
NEEDED_CELLS = "checks/cells.json"  # Likewise: the handed-out cells that must not be skipped.
MAX_UPLOAD_MB = 100

T = TypeVar("T")
Positive = Annotated[float, Meta(gt=0)]
Percent = Annotated[float, Meta(ge=0, le=100)]
ProblemFile = Annotated[str, Meta(pattern=r"^((\w+/)*\w+\.py|\w+\.ipynb)?$")]
Identifier = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][\w-]*$")]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table that a person types: a misspelt key is an error."""


class Limits(Table, frozen=True, kw_only=True):
    cpu_seconds: Positive = 5  # For one call into student code.
    memory_mb: Annotated[int, Meta(ge=64)] = 1024
    scratch_mb: Annotated[int, Meta(gt=0)] = 64


class LatePolicy(Table, frozen=True, kw_only=True):
    timezone: str = "UTC"  # Of every time that is given with no offset.
    due: datetime | None = None
    cutoff: datetime | None = None  # Nothing after it counts.
    grace_minutes: Annotated[float, Meta(ge=0)] = 0
    percent_per_day: Percent = 0  # Of the score, for each day begun.
    max_percent: Percent = 100
    canvas_deducts: bool | None = None  # Whether Canvas's own late policy is on. None: not said.

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{self.timezone!r} is not a time zone like 'Europe/Paris'") from None
        if self.due and self.cutoff and self.zoned(self.cutoff) < self.zoned(self.due):
            raise ValueError("the cutoff is before the due date")

    def zoned(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))


class Serving(Table, frozen=True, kw_only=True):
    """How `grader serve` takes work in."""

    opens: datetime | None = None  # Until then, students see only its title and dates.
    requests_until: datetime | None = None  # The last moment to ask for a regrade.
    upload_mb: Annotated[int, Meta(gt=0, le=MAX_UPLOAD_MB)] = 20
    total_mb: Annotated[int, Meta(gt=0)] = 1000  # All of a student's or a group's uploads.
    uploads_per_minute: Annotated[int, Meta(gt=0)] = 10  # For one student.
    max_attempts: Annotated[int, Meta(gt=0, le=1000)] = 100
    scored_attempts: Annotated[int, Meta(ge=0)] = 0  # These first ones show their hidden score.
    groups: bool = False  # Each of the roster's groups hands in one piece of work.


class Problem(Table, frozen=True, kw_only=True):
    title: str
    file: ProblemFile = ""  # Empty if all is written.
    names: tuple[str, ...] = ()  # Its part of a shared file: "f", "Net.fit". Empty: all of it.
    until: str = ""  # In a notebook: it sees only the cells above the one with this id or text.
    forbid: tuple[str, ...] = ()  # What the student's own code may not use, or "loops".
    data: tuple[str, ...] = ("*",)  # Patterns: its public data files, which `build` may ship.
    builds_on: dict[str, tuple[str, ...]] = {}  # Earlier problem: the names that it provides.
    written: Annotated[float, Meta(ge=0)] = 0  # Points that a person marks.
    by_hand: Literal["answer", "code", "plots"] = "answer"  # What those points are given for.
    up_to: dict[str, UpTo] = {}  # By the name that `expect` gives a result.
    private_results: bool = False  # One that differs is right if all that is made of it is.

    @property
    def asks_for_answer(self) -> bool:
        return bool(self.written) and self.by_hand == "answer"

    @property
    def module(self) -> str:
        return module_name(self.file)


class Settings(Table, frozen=True, kw_only=True):
    id: Identifier
    title: str
    problems: dict[Identifier, Problem]
    master: str = ""  # The nbgrader or Otter source that the course is made from, by its path.
    packages: tuple[str, ...] = ("numpy",)  # Besides the standard library.
    shared_data: tuple[str, ...] = ()  # Patterns: hidden data files that are public as well.
    ship: tuple[str, ...] = ()  # Patterns: further files of `assignment/` that students get.
    reads: tuple[str, ...] = ()  # Those of them that the code opens by itself, by their paths.
    not_leaks: tuple[str, ...] = ()  # Findings of the build's that the author has overruled.
    # To hand out, besides those that are problems' files. A Course lists them all.
    notebooks: tuple[Annotated[str, Meta(pattern=r"^\w+\.ipynb$")], ...] = ()
    before_each_cell: Annotated[str, Meta(pattern=r"^.*\Z")] = ""  # A line of Python: a seed.
    written: bool = True  # False turns every written part off.
    where: bool = True  # False turns the search for wrong lines off.
    copies_arguments: bool | None = None  # Its checks were written for 0.1: see `upgrade_steps`.
    attempts: Literal["latest", "best"] = "latest"  # The one that counts, of those in time.
    hand_in: str = ""  # Markdown for the hand-out: where students send their zip.
    limits: Limits = Limits()
    late: LatePolicy = LatePolicy()
    serve: Serving = Serving()


class Course(Settings, frozen=True, kw_only=True):
    root: Path

    @property
    def assignment(self) -> Path:
        return self.root / "assignment"

    @property
    def solutions(self) -> Path:
        return self.root / "solutions"

    @property
    def coding(self) -> dict[str, Problem]:
        return {name: problem for name, problem in self.problems.items() if problem.file}

    @property
    def scripts(self) -> dict[str, str]:
        """Each notebook, by the name of its script: "hw.py" stands for "hw.ipynb" throughout."""
        return {name.removesuffix(".ipynb") + ".py": name for name in self.notebooks}

    def place(self, file: str, line: int) -> str:
        """A line of the reference, for its author."""
        if file not in self.scripts:
            return f"solutions/src/{file}:{line}"
        return f"solutions/src/{self.scripts[file]} ({cell_line(self.reference()[file], line)})"

    def notebook_prose(self) -> str:
        """The Markdown of the notebooks as they were handed out."""
        cells = (cell for notebook in self.notebook_cells() for cell in notebook)
        return "\n".join(cell.source for cell in cells if not cell.is_code)

    def notebook_cells(self) -> list[list[Cell]]:
        """The cells of each notebook as it was handed out."""
        saved = (self.original().get(name) or "[]" for name in self.notebooks)
        return [json.decode(cells, type=list[Cell]) for cells in saved]

    def needed_cells(self) -> dict[str, tuple[int, ...]]:
        """For each script that was built: the cells that checks need, though no name shows it."""
        path = self.assignment / NEEDED_CELLS
        return _read_built(path, dict[str, tuple[int, ...]]) if path.exists() else {}

    def public_files(self) -> tuple[str, ...]:
        """The handed-out data, by its path from `assignment/`."""
        paths = (path.relative_to(self.assignment) for path in self.assignment.rglob("*"))
        names = self.original() or [
            path.as_posix()
            for path in paths
            if (self.assignment / path).is_file()
            and any(fnmatch(path.as_posix(), each) for each in ("data/*", *self.ship))
        ]
        return tuple(
            name
            for name in sorted(names)
            if not name.startswith(("src/", "checks/", "written/")) and not name.endswith(".ipynb")
        )

    def original(self) -> dict[str, str]:
        """`assignment/` as it was built, for a student's copy holds their work. Empty if unbuilt.

        Each file is there by its path, and stubs and answer templates have their text.
        """
        path = self.assignment / ORIGINAL
        return _read_built(path, dict[str, str]) if path.exists() else {}

    def stubs(self) -> dict[str, bytes]:
        return {
            path.removeprefix("src/"): text.encode()
            for path, text in self.original().items()
            if path.startswith("src/")
        } or self.work_in_place()

    def reference(self) -> dict[str, bytes]:
        return self.sources(self.solutions / "src")

    def work_in_place(self) -> dict[str, bytes]:
        return read_sources(self.assignment / "src") | self._scripts_in(self.assignment)

    def sources(self, folder: Path) -> dict[str, bytes]:
        return read_sources(folder) | self._scripts_in(folder)

    def _scripts_in(self, folder: Path) -> dict[str, bytes]:
        paths = {script: folder / name for script, name in self.scripts.items()}
        return {script: read_script(path) for script, path in paths.items() if path.is_file()}


def read_sources(folder: Path) -> dict[str, bytes]:
    """The Python files of one of the course's own folders, as a Submission holds them."""
    return {
        path.relative_to(folder).as_posix(): read_python(path.read_bytes())
        for path in sorted(folder.rglob("*.py"))
    }


def load_course(folder: Path, as_built: bool = True) -> Course:
    """The course in `folder`, or in the nearest folder above it.

    `as_built` fills in the `names` that the last build derived.
    """
    folder = folder.resolve()
    if not folder.is_dir():
        raise GraderError(f"{folder} is not a folder.")
    root = next((up for up in (folder, *folder.parents) if (up / COURSE_FILE).is_file()), None)
    if root is None:
        raise GraderError(f"There is no {COURSE_FILE} in {folder}. Name the course with --course.")
    settings = read_toml(root / COURSE_FILE, Settings)
    _check_problems(root / COURSE_FILE, settings)
    fields = structs.asdict(settings)
    notebook = root / "assignment" / f"{settings.id}.ipynb"
    if settings.copies_arguments is None and notebook.is_file():  # Only 0.1 wrote this import.
        fields["copies_arguments"] = b"grader.local." in notebook.read_bytes()
    if not settings.written:
        fields["problems"] = {
            name: structs.replace(problem, written=0)
            for name, problem in settings.problems.items()
            if problem.file
        }
    if as_built and (path := root / "assignment" / DERIVED_NAMES).exists():
        derived = _read_built(path, dict[str, tuple[str, ...]])
        fields["problems"] = {
            name: structs.replace(problem, names=problem.names or derived.get(name, ()))
            for name, problem in fields["problems"].items()
        }
    problems: dict[str, Problem] = fields["problems"]
    notebooks = {p.file: None for p in problems.values() if p.file.endswith(".ipynb")}
    fields["notebooks"] = tuple(notebooks | dict.fromkeys(settings.notebooks))
    fields["problems"] = {
        name: structs.replace(problem, file=re.sub(r"\.ipynb$", ".py", problem.file))
        for name, problem in problems.items()
    }
    return Course(root=root, **fields)


def upgrade_steps(course: Course) -> list[str]:
    if not course.copies_arguments:
        return []
    return [
        "These checks were written for grader 0.1, which passed copies. A check now sees what "
        "student code changes in place. Pass `x.copy()` wherever a check uses `x` after the call, "
        f"delete any `copies_arguments` from {COURSE_FILE}, and run `grader build`."
    ]


def _read_built(path: Path, form: type[T]) -> T:
    try:
        return json.decode(path.read_bytes(), type=form)
    except DecodeError as error:
        raise GraderError(f"{path} is damaged. Take it from the hand-out again.") from error


def _check_problems(path: Path, settings: Settings) -> None:
    earlier: set[str] = set()
    for name, problem in settings.problems.items():
        complaint = ""
        if not problem.file and not problem.written:
            complaint = "needs a `file`, `written` points, or both"
        if problem.by_hand != "answer" and not (problem.file and problem.written):
            complaint = f"needs a `file` and `written` points, to mark its {problem.by_hand}"
        for base in problem.builds_on.keys() - earlier:
            complaint = f"builds on {base!r}, which is not an earlier problem with a file"
        if complaint:
            raise problem_error(path, name, complaint)
        if problem.file:
            earlier.add(name)


def problem_error(path: Path, name: str, complaint: str) -> GraderError:
    text = decode(path.read_bytes())
    header = re.search(rf"problems\.\W?{name}\b", text)
    line = text.count("\n", 0, header.start()) + 1 if header else 1
    return GraderError(f"{path}:{line}: problem {name} {complaint}.")
