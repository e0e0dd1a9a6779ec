"""Courses whose source is a master: a notebook for nbgrader or Otter, with solutions and tests.

`course.toml` names the master, and the rest of the course is made from it. Its tool's own code
makes the hand-out. `grader.checks.master` runs its tests.
"""

import os
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import msgspec
import tomlkit

from grader.authoring.build import generate, update_assignment
from grader.authoring.draft import FROM_TEMPLATE, Draft, files_of, write_course
from grader.masters.course import Derived, derive, read_masters
from grader.masters.master import Master, notebook_at, notebooks_in
from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.hashing import fingerprint
from grader.model.text import decode
from grader.model.wheel import visible_files

__all__ = ["adopt_masters", "follow", "read_masters"]

RECORD = "solutions/made.json"
RUBRICS = "solutions/written/*.toml"  # Each follows the master until staff edit it.
PROBLEM_KEYS = ("title", "file", "names", "written", "by_hand")  # The author owns the others.


class Record(msgspec.Struct):
    """What was last made from the master. Paths are from the course's folder."""

    inputs: dict[str, str]  # With their hashes, as are the files.
    files: dict[str, str]
    problems: list[str]
    failing: list[str]  # The checks that the master has failed since it was adopted.


def adopt_masters(masters: dict[str, Master], source: Path, folder: Path) -> Draft:
    derived, root = derive(masters), folder.resolve()
    named = next(iter(masters.values())).path.parent if source.is_dir() else source.resolve()
    if root.is_relative_to(named.parent) and named.parent in derived.inputs:
        raise GraderError(f"{folder} is inside {named.parent}, all of which students get.")
    derived.draft.master = Path(os.path.relpath(named, root)).as_posix()
    write_course(derived.draft, folder)
    write_whole(root / RECORD, _record(derived, root))
    return derived.draft


def follow(course: Course, say: Callable[[str], None], retries: bool) -> Course:
    """The course, made again if its master has changed. It also `retries` the tests that failed."""
    root, source = course.root, (course.root / course.master).resolve()
    if not source.exists():
        say(f"The master {source} is not there, so the course stays as it was last made from it.")
        return course
    try:
        last = msgspec.json.decode((root / RECORD).read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError):
        last = Record({}, {}, [], [])
    present = {name for name in last.files if (root / name).exists()}
    edited = {name for name in present if _hash(root / name) != last.files[name]}
    for name in sorted(name for name in edited if not fnmatch(name, RUBRICS)):
        raise GraderError(
            f"{root / name} has been edited, but it is made from {source}. Make the change there. "
            "Then delete this file, and it will be made again."
        )
    is_current = all(_hash(root / name) == known for name, known in last.inputs.items())
    is_named = any((root / name).resolve().is_relative_to(source) for name in last.inputs)
    if is_current and is_named and present == {*last.files} and not (retries and last.failing):
        return course

    if not (masters := read_masters(source)):
        for path in notebooks_in(source):
            notebook_at(path)  # It says so if the file is damaged.
        raise GraderError(f"{source} is not a master for nbgrader or Otter.")
    derived = derive(masters, course)
    for check in sorted(derived.failing.keys() - last.failing):
        raise GraderError(f"{derived.failing[check]}\nThe course was not changed.")
    files = _made(derived.draft) | {COURSE_FILE: _settings(course, derived.draft, last)}
    for name in present - edited - files.keys():
        (root / name).unlink()
    for name in files.keys() - edited:
        write_whole(root / name, files[name])
    # From here on, a build that fails is tried again, since no input is on record.
    write_whole(root / RECORD, _record(Derived(derived.draft, [], derived.failing), root))
    course = load_course(root)
    update_assignment(course, generate(course))
    write_whole(root / RECORD, _record(derived, root))
    say(f"Made the course again from {source.name}.")
    for note in derived.draft.left:
        say(f"  - {note}")
    return load_course(root)


def _made(draft: Draft) -> dict[str, bytes]:
    files = files_of(draft, "").items()
    return {name: raw for name, raw in files if name not in (COURSE_FILE, *FROM_TEMPLATE)}


def _hash(path: Path) -> str:
    if path.is_dir():
        return fingerprint({name: _hash(file) for name, file in visible_files(path).items()})
    return fingerprint(path.read_bytes()) if path.is_file() else ""


def _record(derived: Derived, root: Path) -> bytes:
    inputs = {Path(os.path.relpath(path, root)).as_posix(): _hash(path) for path in derived.inputs}
    files = {name: fingerprint(raw) for name, raw in _made(derived.draft).items()}
    record = Record(inputs, files, [*derived.draft.problems], sorted(derived.failing))
    return msgspec.json.format(msgspec.json.encode(record))


def _settings(course: Course, draft: Draft, last: Record) -> bytes:
    """course.toml, with what the master decides brought up to date."""
    settings = tomlkit.parse(decode((course.root / COURSE_FILE).read_bytes()))
    new = tomlkit.parse(files_of(draft, course.id)[COURSE_FILE].decode()).unwrap()
    old = settings.unwrap()["problems"]
    for name, table in new["problems"].items():
        table |= {key: value for key, value in old.get(name, {}).items() if key not in PROBLEM_KEYS}
    own = {
        name: table for name, table in old.items() if name not in (*last.problems, *draft.problems)
    }
    if (problems := new["problems"] | own) != old or [*problems] != [*old]:
        settings["problems"] = problems
    kept = [pattern for pattern in course.ship if f"assignment/{pattern}" not in last.files]
    settings["ship"] = sorted({*kept, *draft.ship})
    settings["packages"], settings["notebooks"] = new["packages"], new["notebooks"]
    return tomlkit.dumps(settings).encode()
