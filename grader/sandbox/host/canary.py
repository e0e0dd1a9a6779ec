"""Proves the sandbox, and the course's packages in it, before any submission enters it."""

import tempfile
from pathlib import Path

from grader.model.course import COURSE_FILE, Course
from grader.model.errors import GraderError
from grader.sandbox.host.errors import StudentError
from grader.sandbox.host.process import Activity, StudentProcess
from grader.sandbox.host.program import make_program
from grader.sandbox.host.zygotes import Zygote, Zygotes, refusal

ATTEMPTS = Path(__file__).parents[1] / "child" / "attempts.py"


def prove_sandbox(zygote: Zygote, course: Course) -> None:
    private = [course.root / COURSE_FILE, course.root / ".git/HEAD"]
    private += [next(folder.glob("*.*"), folder) for folder in course.solutions.glob("*")]
    program = make_program({ATTEMPTS.name: ATTEMPTS.read_bytes()}, ())
    zygote.wait()
    with tempfile.TemporaryDirectory() as folder:
        outside = Path(folder, "canary")
        outside.write_text("canary")
        outside.chmod(0o666)
        outside.parent.chmod(0o777)
        process = StudentProcess(zygote, program, outside.with_name("no data"), Activity)
        process.seconds = 30
        try:
            attempt = process.module(ATTEMPTS.stem).broken_promises
            broken = attempt(str(outside), list(map(str, private)), course.limits.scratch_mb << 20)
        except (StudentError, GraderError) as error:
            wsl = " Under WSL, keep Python and its packages out of /mnt." * ("/mnt/" in str(error))
            raise refusal(f"the canary could not run ({error}).{wsl}".rstrip(".")) from error
        finally:
            process.end()
    if broken:
        raise refusal(f"the canary was able to {', '.join(broken)}")


def prove_packages(zygotes: Zygotes, course: Course) -> None:
    """Students may use each of the course's packages, even one that the reference does not."""
    imports = "".join(f"import {name}\n" for name in course.packages)
    files = {"the_packages.py": imports.encode()}
    zygote, program = zygotes.all[zygotes.ready_for(files)], make_program(files, course.packages)
    process = StudentProcess(zygote, program, course.root / "no data", Activity)
    process.seconds = 120
    try:
        process.module("the_packages")
    finally:
        process.end()
    for failure in process.survived:
        name = course.packages[failure.frames[0][1] - 1]
        raise GraderError(f"The package {name} cannot be imported by student code. {failure.text}")
