"""`grader init`."""

from pathlib import Path

import click

from grader.cli import options


@click.command()
@click.argument("folder", metavar="DIR", type=options.PATH)
def run(folder: Path) -> None:
    """Start a course from a small, complete example.

    DIR is a new folder.
    """
    from grader.authoring.init import create_course

    course = create_course(folder)
    print(f"Made the course {course.id} in {folder}. In that folder, try:")
    print("  grader grade --demo   grade a made-up class")
    print("  grader audit          test the checks")
    print("  grader build          write the students' zip")
