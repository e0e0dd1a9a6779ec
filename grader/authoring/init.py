"""A new course, copied from the template beside this file."""

import re
import secrets
import shutil
from pathlib import Path

from grader.authoring.build import generate, update_assignment
from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.errors import GraderError
from grader.model.wheel import TEMPLATE


def create_course(folder: Path) -> Course:
    refuse_used(folder)
    shutil.copytree(
        TEMPLATE, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    settings = folder / COURSE_FILE
    text = settings.read_text(encoding="utf-8")
    settings.write_text(text.replace('"example"', f'"{new_id(folder)}"', 1), encoding="utf-8")
    course = load_course(folder)
    update_assignment(course, generate(course))
    return course


def refuse_used(folder: Path) -> None:
    """Raises unless a new course can be made in `folder`."""
    if not TEMPLATE.is_dir():
        raise GraderError("This is a student's copy of grader, which has no example course.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GraderError(f"{folder} is not an empty folder. Name a new one.")


def new_id(folder: Path) -> str:
    """A gradebook belongs to one id, so two courses differ even if their folders' names match."""
    stem = "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower())) or "course"
    return f"{stem}-{secrets.token_hex(2)}"
