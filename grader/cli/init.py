"""`grader init`."""

from pathlib import Path
from typing import Annotated

import typer


def run(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")]) -> None:
    """Start a course from a small, complete example."""
    from grader.authoring.init import create_course

    course = create_course(folder)
    print(f"Made the course {course.id} in {folder}. In that folder, try:")
    print("  grader grade --demo   grade a made-up class")
    print("  grader audit          test the checks")
    print("  grader build          write the students' zip")
