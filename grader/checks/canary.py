"""Proves the sandbox before any submission enters it."""

import tempfile
from pathlib import Path

from grader.checks.proxy import Link, StudentError
from grader.model.course import COURSE_FILE, Course
from grader.model.errors import GraderError
from grader.sandbox import launch
from grader.sandbox.messages import Opening

TRIALS = Path(launch.__file__).with_name("trials.py")


def prove_sandbox(link: Link, course: Course) -> None:
    private = [course.root / COURSE_FILE, course.root / ".git/HEAD"]
    private += [next(folder.glob("*.*"), folder) for folder in course.solutions.glob("*")]
    limits = launch.address_space(course), course.limits.scratch_mb << 20
    link.begin(Opening({TRIALS.name: TRIALS.read_bytes()}, ()))
    with tempfile.TemporaryDirectory() as folder:
        outside = Path(folder, "canary")
        outside.write_text("canary")
        outside.chmod(0o666)
        outside.parent.chmod(0o777)
        try:
            trials = link.module(TRIALS.stem)
            broken = trials.broken_promises(str(outside), list(map(str, private)), *limits)
        except (StudentError, GraderError) as error:
            raise launch.refusal(f"the canary could not run ({error})") from error
    link.end_child()
    if broken:
        raise launch.refusal(f"the canary was able to {', '.join(broken)}")
