"""What the parts share: their sizes, their scratch folder, and a measured `grader grade`."""

import json
import shutil
from collections.abc import Callable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import tomlkit

from benchmarks.measure import GRADER, BenchmarkError, Cost, lowest, run
from benchmarks.tools import install_peers
from grader.model.course import COURSE_FILE, load_course

ROOT = Path(__file__).parents[1]


class Sizes(NamedTuple):
    few: int  # For a tool whose cost is the same for each submission.
    peers: tuple[int, int]  # Far apart, or the noise of their start-up would swamp the difference.
    heavy: int  # A class that computes.
    light: int  # A class of first-year programs.
    huge: int
    functions: int  # Of the large source for `adopt`.


FULL = Sizes(few=3, peers=(2, 10), heavy=60, light=1000, huge=5000, functions=30)
QUICK = Sizes(few=3, peers=(1, 3), heavy=3, light=30, huge=60, functions=6)


class Run(NamedTuple):
    cost: Cost
    scores: dict[str, float]
    out: Path


class Setting:
    def __init__(self, folder: Path, sizes: Sizes, runs: int, peers: Path) -> None:
        self.folder, self.sizes, self.runs, self.peers_folder = folder, sizes, runs, peers
        self.searches = [False, True]
        self.given: list[tuple[Path, Path]] = []  # Courses, each with its submissions.
        self.numbers = count()

    @cached_property
    def peers(self) -> Path:
        return install_peers(self.peers_folder)

    def new(self, name: str) -> Path:
        return self.folder / f"{name}-{next(self.numbers)}"

    def lowest(self, measure: Callable[[], Cost]) -> Cost:
        return lowest(measure() for _ in range(self.runs))

    def command(self, *words: object) -> Cost:
        return self.lowest(lambda: run(*GRADER, *words)[0])

    def copy(self, root: Path, search: bool = False) -> Path:
        """Of a course, with its search for the wrong line off or on."""
        course, copy = load_course(root), self.new("course")
        for part in (course.assignment, course.solutions):
            shutil.copytree(part, copy / part.name)
        settings = tomlkit.parse((root / COURSE_FILE).read_text()).unwrap()
        (copy / COURSE_FILE).write_text(tomlkit.dumps(settings | {"where": search}))
        return copy

    def grade(
        self,
        course: Path,
        work: Path,
        cores: int = 1,
        option: str = "",
        after: Path | None = None,
        helpers: tuple[int, ...] = (),
    ) -> Run:
        """In the sandbox, with a job for each core. Each run starts afresh, or from `after`."""
        out = self.new("out")

        def once() -> Cost:
            shutil.rmtree(out, ignore_errors=True)
            if after:
                shutil.copytree(after, out)
            options = f"--course={course}", f"--out={out}", option or f"--jobs={cores}"
            return run(*GRADER, "grade", work, *options, cores=cores, helpers=helpers)[0]

        cost = self.lowest(once)
        lines = list(map(json.loads, (out / "results.jsonl").read_text().splitlines()))
        for line in lines:
            if line["status"] != "graded" and work.is_relative_to(self.folder):
                raise BenchmarkError(f"{line['student']} was not graded: {line['reason']}")
        return Run(cost, {line["student"]: line["score"] for line in lines}, out)
