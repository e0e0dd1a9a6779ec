"""A course of one problem, `work`, written out by each test that needs one."""

from textwrap import dedent

from grader.grading.pool import Pool
from grader.model.course import load_course
from grader.model.files import write_whole
from grader.model.records import Submission

COURSE = """
id = "small"
title = "Small"
packages = ["numpy"]
where = false
limits = { cpu_seconds = 3 }
[problems.work]
title = "Work"
file = "work.py"
"""
HEADER = "import numpy as np, pytest\nfrom grader.checks import *\none = pytest.mark.points(1)\n"
RETURNS_ONE = "def f():\n    return 1\n"
EXPECTS_ONE = "@one\ndef test_f(student):\n    expect(student.work.f(), 'f').equals(1)\n"


def with_packages(*names):
    """Each package is loaded anew for each test, so name only those that it needs."""
    return COURSE.replace('["numpy"]', str(["numpy", *names]))


def edit(path, old, new):
    """In one step, since a server may read the file at any moment."""
    assert old in path.read_text()
    write_whole(path, path.read_text().replace(old, new).encode())


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))


def make_course(root, reference, checks, settings=COURSE, **others):
    files = {
        "course.toml": settings,
        "assignment/src/work.py": "def f():\n    pass\n",
        "solutions/src/work.py": reference,
        "solutions/checks/test_work.py": HEADER + dedent(checks),
    }
    write(root, files | others)
    return load_course(root)


def submission(student, source):
    files = source if isinstance(source, dict) else {"work.py": source}
    files = {name: dedent(text).encode() for name, text in files.items()}
    return Submission(student=str(student), files=files)


def grade(course, *sources, isolation="sandbox"):
    work = [(submission(number, source), None) for number, source in enumerate(sources)]
    with Pool(course, jobs=1, isolation=isolation) as pool:
        found = {submission.student: result for submission, result in pool.grade(work)}
    return [found[str(number)] for number in range(len(sources))]


def checks_of(result):
    assert result.status == "graded", result.reason
    return result.problems["work"].checks


def outcomes(result):
    return [check.fault or check.outcome for check in checks_of(result)]


def failures(result):
    """The checks that it does not pass, without their problem's name and `test_`."""
    return [c.id.partition("::test_")[2] for c in checks_of(result) if c.outcome != "passed"]
