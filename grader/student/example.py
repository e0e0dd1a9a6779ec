"""What the lines of an example call, when a student pastes them into Python in their hand-out."""

import builtins
import io
import linecache
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, cast

from grader.checks import leeway
from grader.checks.drafted import Folder, _compare_result, read_check
from grader.checks.fixtures import Student
from grader.checks.programs import own_programs
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.sandbox import seeds
from grader.sandbox.child.loader import Loader
from grader.sandbox.host.errors import CheckFailedError
from grader.sandbox.host.program import make_program
from grader.sandbox.messages import END
from grader.student.work import find_course, read_work


def check(problem: str) -> None:
    """Prints what `grader check` does, and raises if the problem fails."""
    command = [sys.executable, "-m", "grader", "check", problem]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(done.stdout + done.stderr, end="")
    if done.returncode:
        raise AssertionError(f"{problem} does not pass its public checks.")


class Example:
    """One case of a public check, such as the second of `Example("fit/public-1", case=2)`."""

    def __init__(self, check: str, case: int) -> None:
        self._course = course = find_course(None, [])
        self._problem, path = check.partition("/")[0], course.assignment / "data" / f"{check}.json"
        if not path.is_file() or case > len(read_check(path).cases):
            raise GraderError(f"Your hand-out lacks this case of {check}. Get the newest one.")
        self._case = read_check(path).cases[case - 1]
        self._folder = Folder(path.parents[1], course.assignment / "checks" / "any.toml")
        self._work = _Work(course, self._problem)
        self.student = Student(cast(Any, self._work))
        self._replay = self._folder._replay(self.student, path)

    def given(self, name: str) -> Any:
        with self._work.loader.active():  # A function that is given may import a helper.
            return self._replay.value(self._case.given[name])

    def check(self, /, **variables: Any) -> None:
        """Compares the results as the check does, and raises if one is wrong."""
        scope = variables | {"contents": self._replay._contents}
        rules = self._folder.rules(self._problem).compare
        if not self._folder._compared(self._case):  # Only later calls can judge a private result.
            check(self._problem)
        try:
            with leeway.running(self._course, self._problem, ()):
                for name in self._folder._compared(self._case):
                    _compare_result(self._replay, self._case, scope, name, rules)
        except CheckFailedError as error:
            raise AssertionError(f"{error.message}\n{error.detail}") from None
        print("That is right.")


class _Work:
    """Stands for the student's process. Their code runs in this one, where they can debug it."""

    def __init__(self, course: Course, problem: str) -> None:
        files = course.stubs() | read_work(None, course).code
        source = course.assignment / "src"
        program = make_program(files, course.packages, folder=f"{source}/")
        self.program = own_programs(program, course, problem, course.stubs())[0]
        self.stop = self.program.stops.get(problem, ("", END))
        self.home = course.assignment if course.notebooks else source
        self.loader = Loader(self.program, source, any_package=True)
        for file, text in files.items():  # A notebook's script has no file to quote from.
            lines = text.decode(errors="replace").splitlines(keepends=True)
            linecache.cache[file] = len(text), None, lines, file

    def module(self, name: str) -> Any:
        if name == "builtins":
            return builtins
        os.environ.setdefault("MPLBACKEND", "agg")  # A plot's window would stop the example.
        before = Path.cwd()
        os.chdir(self.home)
        try:
            with redirect_stdout(io.StringIO()):
                module = self.loader.load(name, self.stop[1] if name == self.stop[0] else END)
        finally:
            os.chdir(before)
        seeds.seed()  # As before each call of a check.
        return module
