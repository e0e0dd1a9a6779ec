"""What the parts share: their sizes, a copy of the course, and runs that several of them use."""

import json
import shutil
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.classes import FORMS, write_class
from benchmarks.measure import GRADER, BenchmarkError, Cost, run, show
from benchmarks.tools import Tools, install_peers, top_scores
from grader.model.course import COURSE_FILE, Course, load_course

ROOT = Path(__file__).parents[1]


class Sizes(NamedTuple):
    peers: int
    small: int
    medium: int  # For comparisons of `grade` on one core.
    large: int
    huge: int
    repeats: int  # Of short runs, whose median counts.


FULL = Sizes(peers=12, small=100, medium=240, large=500, huge=5000, repeats=5)
QUICK = Sizes(peers=3, small=6, medium=12, large=9, huge=90, repeats=1)


class Run(NamedTuple):
    cost: Cost
    work: Path
    out: Path


class Setting:
    def __init__(self, folder: Path, sizes: Sizes, peers: Path, real: Path | None) -> None:
        self.folder, self.sizes, self.real = folder, sizes, real
        self.peers = cache(lambda: install_peers(peers))
        self.course = self.copy_course("course")
        self.graded = cache(self._graded)
        self.made = 0

    @cached_property
    def tools(self) -> Tools:
        return Tools(self.folder / "tools", self.course, self.peers)

    def copy_course(self, name: str) -> Course:
        for part in ("assignment", "solutions"):
            shutil.copytree(ROOT / part, self.folder / name / part)
        settings = (ROOT / COURSE_FILE).read_text()
        (self.folder / name / COURSE_FILE).write_text(f"where = false\n{settings}")
        return load_course(self.folder / name)

    def new(self, name: str) -> Path:
        self.made += 1
        return self.folder / f"{name}-{self.made}"

    def grade(
        self,
        work: Path,
        out: Path,
        *options: str,
        course: Course | None = None,
        cores: int = 2,
        helpers: tuple[int, ...] = (),
    ) -> Cost:
        """With a job for each core, unless `options` say otherwise."""
        where = f"--course={(course or self.course).root}", f"--out={out}"
        command = *GRADER, "grade", work, *where, *(options or [f"--jobs={cores}"])
        cost, _ = run(*command, cores=cores, helpers=helpers)
        with (out / "results.jsonl").open() as lines:
            for line in map(json.loads, lines):
                if line["status"] != "graded" and work != self.real:
                    raise BenchmarkError(f"{line['student']} was not graded: {line['reason']}")
        return cost

    def _graded(self, size: int, forms: tuple[str, ...] = FORMS) -> Run:
        work, out = self.new("class"), self.new("out")
        write_class(work, self.course, size, forms)
        cost = show(f"grade, {size:,} as {', '.join(forms)}, two jobs", self.grade(work, out))
        print(f"    {top_scores(out):,} have the top score.")
        return Run(cost, work, out)
