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
    if not TEMPLATE.is_dir():
        raise GraderError("This is a student's copy of grader, which has no example course.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GraderError(f"{folder} is not an empty folder. Name a new one.")
    shutil.copytree(
        TEMPLATE, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    # A gradebook belongs to one id, so two courses must differ even if their folders' names match.
    stem = "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower())) or "course"
    settings = folder / COURSE_FILE
    text = settings.read_text(encoding="utf-8")
    settings.write_text(
        text.replace('"example"', f'"{stem}-{secrets.token_hex(2)}"', 1), encoding="utf-8"
    )
    course = load_course(folder)
    update_assignment(course, generate(course))
    return course
