"""The parts that measure a speed target. Each prints its timings, and yields its ratios."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce

from benchmarks.classes import TAG, examples, students, write_files
from benchmarks.measure import GRADER, BenchmarkError, Cost, Ratio, lowest, ratio, run, show
from benchmarks.setting import ROOT, Run, Setting
from benchmarks.tools import Graded, Tools, Work
from benchmarks.workloads import Workload
from benchmarks.workloads.first_year import EXERCISES, LARGEST
from benchmarks.workloads.network import network
from benchmarks.workloads.regression import regression
from benchmarks.workloads.solved import solved_assignment
from grader.model.course import load_course

Ratios = Iterator[Ratio]
SEARCH = {False: "search off", True: "search on"}


def agree(tool: str, scores: dict[str, float], right: dict[str, float], size: int) -> None:
    wrong = {who: (score, right[who]) for who, score in scores.items() if score != right[who]}
    if wrong or len(scores) != size:
        raise BenchmarkError(f"{tool} gave {len(scores)} of {size} scores. These differ: {wrong}")


class Contest:
    """One class of a workload. A tool must give the bare computation's scores."""

    def __init__(self, setting: Setting, workload: Workload, size: int) -> None:
        self.setting, self.workload, self.size = setting, workload, size
        self.tools = Tools(setting.new("tools"), workload)
        self.work = workload.submissions(size)
        self.right = self.tools.bare(self.work)[1]
        losers = [who for who, score in self.right.items() if score < len(workload.checks)]
        if losers != list(self.work)[2::3]:
            raise BenchmarkError("Every third submission should lose points, and no other.")

    def grader(self, search: bool = False, notebooks: bool = False, cores: int = 1) -> Run:
        course = self.setting.copy(self.tools.write_course(), search)
        done = self.setting.grade(course, self.tools.write_class(self.work, notebooks), cores)
        agree("grader", done.scores, self.right, self.size)
        return done

    def other(self, name: str, tool: Callable[[Work], Graded], size: int) -> Cost:
        def once() -> Cost:
            cost, scores = tool(self.workload.submissions(size))
            agree(name, scores, self.right, size)
            return cost

        return self.setting.lowest(once)

    def peer(self, name: str, tool: Callable[[Work], Graded]) -> Cost:
        """For each of the class. Like `grader`, it pays for its start-up once."""
        fewer, more = (min(n, self.size) for n in self.setting.sizes.peers)
        first, both = (self.other(name, tool, size) for size in (fewer, more))
        further = both.plus(first, -1).per(more - fewer)
        return show(name, both.plus(further, self.size - more).per(self.size))

    def against_peers(self, label: str, targets: dict[tuple[str, bool], float]) -> Iterator[Ratio]:
        tools, programs, size = self.tools, self.setting.peers, self.size
        ours = {
            search: show(
                f"grader, {size} notebooks, {SEARCH[search]}",
                self.grader(search, notebooks=True).cost.per(size),
            )
            for search in self.setting.searches
        }
        for name, tool in ("nbgrader", tools.nbgrader), ("Otter", tools.otter):
            theirs = self.peer(name, partial(tool, programs))
            for search, cost in ours.items():
                title = f"{label}, {SEARCH[search]}: times faster than {name}"
                yield ratio(title, theirs, cost, targets.get((name, search), 0))


def bare(setting: Setting) -> Ratios:
    """The peers' workload as files, against its bare computation. For each submission."""
    contest = Contest(setting, regression(load_course(ROOT)), size := setting.sizes.heavy)
    floor = show("bare computation", contest.other("bare", contest.tools.bare, size).per(size))
    ours = show(f"grader, {size} folders, search off", contest.grader().cost.per(size))
    yield ratio("Peers' workload, search off: times the bare computation", ours, floor, most=1.6)


def peers(setting: Setting) -> Ratios:
    """The same as notebooks, against nbgrader and Otter. For each submission."""
    contest = Contest(setting, regression(load_course(ROOT)), setting.sizes.heavy)
    targets = {("nbgrader", False): 9.0, ("Otter", False): 15.0}
    targets |= {("nbgrader", True): 4, ("Otter", True): 7}
    yield from contest.against_peers("Peers' workload", targets)


def torch(setting: Setting) -> Ratios:
    """A PyTorch assignment as notebooks, against nbgrader and Otter. For each submission."""
    targets = {("nbgrader", False): 20.0, ("Otter", False): 20.0}
    yield from Contest(setting, network(), setting.sizes.heavy).against_peers("PyTorch", targets)


def course(setting: Setting) -> Ratios:
    """CS229's right submissions, against their bare computation. For each submission."""
    size, work, sample = setting.sizes.heavy, setting.new("class"), setting.new("sample")
    alike: dict[tuple[bytes, ...], list[str]] = {}  # Those that differ only in their numbers.
    for who, files in students(examples(load_course(ROOT))[0], [], size):
        write_files(work / who, files)
        alike.setdefault(tuple(text.rpartition(TAG)[0] for text in files.values()), []).append(who)
    done = setting.grade(setting.copy(ROOT, search=True), work)
    if len(set(done.scores.values())) > 1:
        raise BenchmarkError(f"Right submissions got different scores: {done.scores}")
    ours = show(f"grader, {size} folders, search on but never needed", done.cost.per(size))
    for first, *_ in alike.values():
        shutil.copytree(work / first, sample / first)
    plain = setting.copy(ROOT)
    shutil.rmtree(plain / "solutions/mistakes")  # Slow to run, and no part of the replay.
    replay = sys.executable, "-m", "benchmarks.bare", plain, sample, setting.runs
    costs, total = json.loads(run(*replay, cwd=ROOT, cores=1)[1]), Cost(0, 0)
    for group in alike.values():
        total = total.plus(Cost(*costs[group[0]]), len(group))
    floor = show("bare computation", total.per(size))
    yield ratio("CS229, right submissions: times the bare computation", ours, floor, most=2.5)
    yield Ratio("CS229, one job: peak memory, in GB", done.cost.peak_mb / 1024, most=0.9)


def problems(setting: Setting) -> Ratios:
    """Twelve small adopted functions against one, all right. For each submission."""
    costs, size = [], setting.sizes.light // 5
    for count in 12, 1:
        source, root, work = (setting.new(name) for name in ("source", "adopted", "class"))
        write_files(source, files := solved_assignment(count))
        run(*GRADER, "adopt", source, root)
        for who, own in students([{"work.py": files["work.py"]}], [], size):
            write_files(work / who, own)
        done = setting.grade(root, work)
        costs.append(show(f"grader, {size} students, {count} of them", done.cost.per(size)))
    yield ratio("Twelve small adopted problems: times one", costs[0], costs[1], most=2.5)


@cache
def _pytest_each(setting: Setting) -> Cost:
    few, total = setting.sizes.few, Cost(0, 0)
    for workload in EXERCISES.values():
        contest = Contest(setting, workload, few)
        total = total.plus(contest.other("pytest", contest.tools.pytest, few))
    return show("a pytest process, on a first-year program", total.per(few * len(EXERCISES)))


def _against_pytest(setting: Setting, label: str, grade: Callable[[bool], list[Run]]) -> Ratios:
    theirs = _pytest_each(setting)
    for search in setting.searches:
        runs = grade(search)
        size = sum(len(one.scores) for one in runs)
        total = reduce(Cost.plus, (one.cost for one in runs))
        ours = show(f"grader, {size:,} in {len(runs)} courses, {SEARCH[search]}", total.per(size))
        yield ratio(f"{label}, {SEARCH[search]}: times faster than pytest", theirs, ours, least=10)


def small(setting: Setting) -> Ratios:
    """Five first-year exercises, against a pytest process each. For each submission."""
    size = setting.sizes.light // len(EXERCISES)
    contests = [Contest(setting, workload, size) for workload in EXERCISES.values()]
    yield from _against_pytest(
        setting, "Small programs", lambda search: [one.grader(search) for one in contests]
    )


def given(setting: Setting) -> Ratios:
    """What --given names, against a pytest process for each of our own small programs."""

    def grade(search: bool) -> list[Run]:
        return [setting.grade(setting.copy(root, search), work) for root, work in setting.given]

    yield from _against_pytest(setting, "The given programs", grade)


def cores(setting: Setting) -> Ratios:
    """Two jobs on two cores against one job on one, on a first-year exercise."""
    contest = Contest(setting, LARGEST, setting.sizes.light)
    one, two = (
        show(f"grader, {contest.size:,} on {n}", contest.grader(cores=n).cost) for n in (1, 2)
    )
    yield Ratio("Two cores: times faster than one, by the clock", one.wall / two.wall, least=1.8)


def scale(setting: Setting) -> Ratios:
    """A class ten times as large, on a first-year exercise and two cores."""
    sizes = setting.sizes.huge // 10, setting.sizes.huge
    few, many = (
        show(f"grader, {size:,}", Contest(setting, LARGEST, size).grader(cores=2).cost)
        for size in sizes
    )
    label = f"{sizes[1]:,} against {sizes[0]:,}"
    yield ratio(f"{label}: time", many, few, most=10.5)
    yield Ratio(f"{label}: peak memory", many.peak_mb / few.peak_mb, most=1.5)


def check(setting: Setting) -> Ratios:
    """A student's own check, from a cold start, against `nbgrader validate` on the same checks."""
    tools = Tools(setting.new("tools"), workload := regression(load_course(ROOT)))
    theirs = show("nbgrader validate", lowest(tools.nbgrader_validate(setting.peers, setting.runs)))
    root = tools.write_course()
    for form in ("files", "a notebook"):
        work = tools.write_class({"me": workload.reference}, notebooks=form != "files") / "me"
        ours = show(f"grader check, {form}", setting.command("check", work, f"--course={root}"))
        yield ratio(f"grader check on {form}: share of nbgrader validate", ours, theirs, most=0.15)


PARTS = [bare, peers, course, problems, torch, small, cores, scale, check]
