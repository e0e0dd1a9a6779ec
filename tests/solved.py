"""Helpers for the tests of `grader adopt` on solved assignments."""

import json
from textwrap import dedent

from msgspec.structs import replace
from small import grade, write

from grader.adopt import adopt
from grader.authoring.summary import summary
from grader.model.course import load_course


def marked(text):
    return dedent(text).replace("#<", "### BEGIN SOLUTION").replace("#>", "### END SOLUTION")


def notebook(*cells):
    """A cell that starts with `>` is Markdown. Each code cell has an output."""
    output = {"output_type": "stream", "name": "stdout", "text": "what the solution printed"}
    code = {"cell_type": "code", "metadata": {}, "outputs": [output], "execution_count": 1}
    prose = {"cell_type": "markdown", "metadata": {}}
    cells = [(prose if cell[0] == ">" else code) | {"source": marked(cell)} for cell in cells]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def losses(result):
    assert result.status == "graded", result.reason
    return {name for name, problem in result.problems.items() if problem.score < problem.max}


class Adopted:
    """The solved file is `hw.py`."""

    def __init__(self, folder, files, **options):
        self.source, self.root = folder / "solved", folder / "course"
        write(self.source, {name: marked(text) for name, text in files.items()})
        self.adopt(**options)

    def adopt(self, **options):
        self.said = summary(adopt(self.source, self.root, **options), self.root)

    @property
    def course(self):
        return replace(load_course(self.root), where=False)

    def edited(self, *changes):
        text = (self.source / "hw.py").read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        return {"hw.py": text}

    def grade(self, *students):
        """Each student is a list of changes to the solution."""
        return grade(self.course, *(self.edited(*changes) for changes in students))
