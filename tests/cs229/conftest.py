import pytest
from msgspec.structs import replace

from grader.grading.engine import Engine
from grader.grading.pool import Pool
from grader.model.catalogue import apply_patch

PYPLOT = b"import matplotlib.pyplot as plt"
NO_PYPLOT = b"plt = type('Blank', (), {'__getattr__': lambda *_: lambda *_, **__: None})()"


@pytest.fixture(scope="session")
def grade(cs229):
    """Grades one problem of the reference after patches, or after replacing whole files."""
    course = replace(cs229, limits=replace(cs229.limits, cpu_seconds=2))
    with Pool(course, jobs=1) as pool:

        def graded(problem, *patch, files=None, draws=False, **earlier):
            files = course.reference() | (files or {})
            for name, changes in (earlier | {problem: patch}).items():
                files = apply_patch(files, course.problems[name].file, changes, "under test")
            if not draws:  # Real figures take most of the time, and carry no points.
                files = {name: source.replace(PYPLOT, NO_PYPLOT) for name, source in files.items()}
            names = [*course.problems[problem].builds_on, problem]
            [results] = pool.map(Engine.problems, [(files, names)])
            result = results[problem]
            assert [c.detail for c in result.checks + result.public if c.outcome == "error"] == []
            return result

        yield graded
