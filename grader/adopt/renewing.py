"""Brings the source's new cases and solution into a course, and keeps what its author edited."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from grader.adopt.writing import TABLE
from grader.authoring.build import generate, update_assignment
from grader.checks.drafted import read_check
from grader.model.course import COURSE_FILE, load_course
from grader.model.decisions import forget
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.text import decode
from grader.model.wheel import visible_files

SIDES = ("assignment", "solutions")
CASES = re.compile(r"(public|hidden|probe)-\d+\.(json|npz)")


def renew(folder: Path, fresh: Path) -> list[str]:
    """`fresh` is the source adopted anew. All is done in a copy first, which must build."""
    with tempfile.TemporaryDirectory(prefix="grader-renew-") as scratch:
        copy = Path(scratch).resolve()
        for side in SIDES:
            shutil.copytree(folder / side, copy / side)
        shutil.copyfile(folder / COURSE_FILE, copy / COURSE_FILE)
        notes = _merge(fresh, copy)
        try:
            course = load_course(copy)
            update_assignment(course, generate(course))
        except GraderError as error:
            cause = str(error).replace(f"{copy}/", "")
            raise GraderError(
                f"Nothing was changed: the course would not build. {cause}"
            ) from error
        for path in (path for path in copy.rglob("*") if path.is_file()):
            _copy(path, folder / path.relative_to(copy))
        for path in [path for side in SIDES for path in (folder / side).glob("data/*/*")]:
            if CASES.fullmatch(path.name) and not (copy / path.relative_to(folder)).exists():
                path.unlink()
    return notes


def _merge(fresh: Path, root: Path) -> list[str]:
    notes = []
    for name, path in visible_files(fresh / "solutions" / "src").items():
        old = root / "solutions" / "src" / name
        if old.exists() and old.read_bytes() != path.read_bytes():
            shutil.copyfile(old, old.with_name(f"{old.name}~"))
            notes.append(f"solutions/src/{name} is now the source's. The old one is {old.name}~.")
        _copy(path, old)
    settings, new = (_toml(one / COURSE_FILE) for one in (root, fresh))
    for name in new.get("reads", ()):
        _copy(fresh / "assignment" / name, root / "assignment" / name)
    for key in "packages", "shared_data", "ship", "reads":
        for item in (item for item in new.get(key, ()) if item not in settings.get(key, ())):
            settings.setdefault(key, []).append(item)
    for name, problem in new["problems"].items():
        has_table = (root / TABLE.format(name)).exists()
        if name not in settings["problems"] and not has_table:
            bases = problem.get("builds_on", {})
            for base in [base for base in bases if base not in settings["problems"]]:
                del bases[base]
            settings["problems"][name] = problem
            with (root / "assignment" / "README.md").open("a", encoding="utf-8") as readme:
                readme.write(f"\n## {name}\n\nComplete `{'`, `'.join(problem['names'])}`.\n")
        is_hand_written = not has_table and (root / f"solutions/checks/test_{name}.py").exists()
        if is_hand_written:
            notes.append(
                f"{name} keeps its checks, which have no table. Delete them to get new ones."
            )
        elif name in settings["problems"] and (fresh / TABLE.format(name)).exists():
            if not has_table and "written" not in problem:  # Staff had marked it.
                for key in "written", "by_hand":
                    settings["problems"][name].pop(key, None)
            _merge_problem(fresh, root, name)
    write_whole(root / COURSE_FILE, settings.as_string().encode())
    return notes


def _merge_problem(fresh: Path, root: Path, name: str) -> None:
    table = TABLE.format(name)
    for file in table, *(f"{side}/checks/test_{name}.py" for side in SIDES):
        if not (root / file).exists():
            _copy(fresh / file, root / file)
    rules, results = _toml(root / table), _toml(fresh / table)["compare"]
    for result in rules.setdefault("compare", {}).keys() - results.keys():
        del rules["compare"][result]
    for result, rule in results.items():
        rules["compare"].setdefault(result, rule)
    write_whole(root / table, rules.as_string().encode())

    def scored(course: Path) -> list[Any]:
        paths = sorted((course / "solutions" / "data" / name).glob("*.json"))
        return [(p.name, read_check(p).cases) for p in paths if CASES.fullmatch(p.name)]

    is_changed = scored(root) != scored(fresh)
    if is_changed:
        forget(load_course(root), name)
    for side in SIDES if is_changed else SIDES[:1]:
        folder = Path(side, "data", name)
        for path in [path for path in (root / folder).glob("*") if CASES.fullmatch(path.name)]:
            path.unlink()
        for inner, path in visible_files(fresh / folder).items():
            _copy(path, root / folder / inner)


def _toml(path: Path) -> Any:
    try:
        return tomlkit.parse(decode(path.read_bytes()))
    except tomlkit.exceptions.ParseError as error:
        raise GraderError(f"{path.name}: {error}") from error


def _copy(source: Path, target: Path) -> None:
    if not target.is_file() or target.read_bytes() != source.read_bytes():
        write_whole(target, source.read_bytes())
