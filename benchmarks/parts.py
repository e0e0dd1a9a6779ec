"""Each part prints its timings as it goes, and yields its ratios."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.classes import FORMS, TAG, examples, students, write_files
from benchmarks.cluster import LoopbackCluster
from benchmarks.commands import after_grading
from benchmarks.measure import GRADER, BenchmarkError, Cost, Ratio, median, ratio, run, show
from benchmarks.setting import QUICK, ROOT, Setting
from benchmarks.tools import read_scores, top_scores
from benchmarks.workload import CHECKS
from grader.model.course import Course, read_sources

Ratios = Iterator[Ratio]


def agree(tool: str, scores: dict[str, float], right: dict[str, float], size: int) -> None:
    wrong = {who: (score, right[who]) for who, score in scores.items() if score != right[who]}
    if wrong or len(scores) != size:
        raise BenchmarkError(f"{tool} gave {len(scores)} of {size} scores. These differ: {wrong}")


def peers(setting: Setting) -> Ratios:
    """The same checks under each tool, for each submission, on one core."""
    tools, size, few = setting.tools, setting.sizes.medium, setting.sizes.peers
    work = tools.submissions(size)
    cost, right = tools.bare(work)
    if [who for who in work if right[who] < len(CHECKS)] != list(work)[2::3]:
        raise BenchmarkError("Every third submission should lose points, and no other.")
    bare = show(f"bare computation, {size} submissions", cost.per(size))
    ours = {}
    for form in ("files", "notebooks"):
        cost, scores = tools.grader(work, form == "notebooks")
        agree("grader", scores, right, size)
        ours[form] = show(f"grader, {size} as {form}, start-up included", cost.per(size))
    yield ratio("grader against the bare computation", ours["files"], bare, most=1.5)
    for name, tool, form, target in (
        ("a pytest process each", tools.pytest, "files", 3),
        ("nbgrader with feedback", tools.nbgrader, "notebooks", 10),
        ("Otter's API", tools.otter, "notebooks", 20),
    ):
        # A peer gets only a few, so its start-up is taken off, as if its class were endless.
        one, _ = tool(tools.submissions(1))
        cost, scores = tool(tools.submissions(few + 1))
        agree(name, scores, right, few + 1)
        theirs = show(f"{name}, {few} as {form}, without start-up", cost.plus(one, -1).per(few))
        yield ratio(f"Times faster than {name}", theirs, ours[form], least=target)
    print("  Every tool gave the same scores.")


def check(setting: Setting) -> Ratios:
    """A student's own check, from a cold start, on the same 12 public checks."""
    tools, repeats = setting.tools, setting.sizes.repeats
    theirs = show("nbgrader validate", median(tools.nbgrader_validate(repeats)))
    for form in ("files", "a notebook"):
        ours = show(f"grader check, {form}", median(tools.grader_check(repeats, form != "files")))
        yield ratio(f"grader check on {form} against nbgrader validate", ours, theirs, most=0.2)


def _code_only(setting: Setting, size: int, mixed: bool) -> Path:
    work, (right, wrong) = setting.new("class"), examples(setting.course)
    for who, files in students(right, wrong if mixed else [], size):
        write_files(work / who, files)
    return work


def _bare(setting: Setting, work: Path) -> Cost:
    """Of those that differ only in their numbers, three are replayed, and the median stands."""
    alike: dict[tuple[bytes, ...], list[Path]] = {}
    for folder in sorted(work.iterdir()):
        code = tuple(text.rpartition(TAG)[0] for text in read_sources(folder).values())
        alike.setdefault(code, []).append(folder)
    sample, total = setting.new("sample"), Cost(0, 0)
    for folder in (folder for folders in alike.values() for folder in folders[:3]):
        shutil.copytree(folder, sample / folder.name)
    replay = sys.executable, "-m", "benchmarks.bare", setting.course.root, sample
    costs = json.loads(run(*replay, cwd=ROOT, cores=1)[1])
    for folders in alike.values():
        wall, cpu, _ = median([Cost(*costs[folder.name]) for folder in folders[:3]])
        total = total.plus(Cost(wall * len(folders), cpu * len(folders)))
    return total


def course(setting: Setting) -> Ratios:
    """CS229 itself, for each submission, on one core. `bare.py` says what is bare."""
    size = setting.sizes.medium
    command = sys.executable, "-c", "import numpy, pytest"
    imports = median([run(*command, cores=1)[0] for _ in range(setting.sizes.repeats)])
    show('python -c "import numpy, pytest"', imports)
    for kind in ("right", "mixed"):
        work, out = _code_only(setting, size, kind == "mixed"), setting.new("out")
        ours = show(f"grader, {size} {kind}", setting.grade(work, out, cores=1).per(size))
        print(f"    {top_scores(out)} of {size} have the top score.")
        bare = show(f"bare computation, {size} {kind}", _bare(setting, work).per(size))
        yield ratio(f"CS229, {kind}, against its bare computation", ours, bare, most=1.5)
        yield ratio(f"CS229, {kind}, against importing numpy and pytest", ours, imports, most=1)


def cores(setting: Setting) -> Ratios:
    """Two jobs on two cores against one job on one."""
    two, out = setting.graded(setting.sizes.large), setting.new("out")
    one = show("the same, one job", setting.grade(two.work, out, cores=1))
    agree("One job", read_scores(out), read_scores(two.out), setting.sizes.large)
    yield Ratio("Two cores against one", one.wall / two.cost.wall, least=1.8)


def dask(setting: Setting) -> Ratios:
    """Two Dask workers, already running, and their scheduler, against two local jobs."""
    local, out = setting.graded(setting.sizes.large), setting.new("out")
    with LoopbackCluster(setting.new("cluster")) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        cluster.wait_for_workers()
        helpers = tuple(process.pid for process in cluster.processes)
        cost = setting.grade(local.work, out, f"--scheduler={cluster.address}", helpers=helpers)
    show("the same, two Dask workers", cost)
    agree("Dask", read_scores(out), read_scores(local.out), setting.sizes.large)
    yield ratio("Dask on two workers against two local jobs", cost, local.cost, most=1.2)


def rerun(setting: Setting) -> Ratios:
    """The same class again: unchanged, then after an edit to one check."""
    first = setting.graded(setting.sizes.large)
    out = Path(shutil.copytree(first.out, setting.new("out")))
    again = show("again, unchanged", setting.grade(first.work, out))
    yield ratio("First run against an unchanged rerun", first.cost, again, least=10)
    edited = setting.copy_course("edited")
    path = edited.solutions / "checks" / "test_p01b.py"
    text, edits = re.subn(
        r'(def test_.*\n +""".*"""\n)', r"\1    pass\n", path.read_text(), count=1
    )
    assert edits
    path.write_text(text)
    again = show("again, after editing one check", setting.grade(first.work, out, course=edited))
    yield ratio("First run against a rerun after editing one check", first.cost, again, least=4)


def diagnosis(setting: Setting) -> Ratios:
    """The course with and without its named mistakes, on one core, with warm caches."""
    work = _code_only(setting, setting.sizes.small, mixed=True)
    plain = setting.copy_course("no-mistakes")
    shutil.rmtree(plain.solutions / "mistakes")
    warm = setting.new("out")
    setting.grade(work, warm)

    def cost(chosen: Course) -> Cost:
        out = setting.new("out")
        shutil.copytree(warm / ".cache", out / ".cache")
        return setting.grade(work, out, course=chosen, cores=1)

    pairs = [(cost(setting.course), cost(plain)) for _ in range(min(setting.sizes.repeats, 2))]
    named, unnamed = map(min, zip(*pairs, strict=True))
    show(f"grade, {setting.sizes.small} mixed", named)
    show("the same, with no named mistakes", unnamed)
    yield ratio("With diagnosis against without", named, unnamed, most=1.1)


def commands(setting: Setting) -> Ratios:
    """Every other command, on one submission and on a small class, in each form."""
    built = setting.copy_course("built")
    where = f"--course={built.root}"
    show("--help", median([run(*GRADER, "--help")[0] for _ in range(setting.sizes.repeats)]))
    show("build", run(*GRADER, "build", where)[0])
    for form in FORMS:
        alone = setting.graded(1, (form,))
        show("  check", run(*GRADER, "check", *alone.work.iterdir(), where)[0])
        after_grading(setting, alone)
        after_grading(setting, setting.graded(setting.sizes.small, (form,)))
    yield from ()


def scale(setting: Setting) -> Ratios:
    """A class ten times as large, under every command."""
    large = setting.graded(setting.sizes.large)
    few = after_grading(setting, large)
    huge = setting.graded(setting.sizes.huge)
    label = f"{setting.sizes.huge:,} against {setting.sizes.large}"
    yield ratio(f"{label}: time", huge.cost, large.cost, most=10.5)
    yield Ratio(f"{label}: peak memory", huge.cost.peak_mb / large.cost.peak_mb, most=1.5)
    many = after_grading(setting, huge)
    yield ratio(f"{label}: similar", many["similar"], few["similar"], most=12)
    tiny = after_grading(setting, setting.graded(min(20, setting.sizes.small)))
    worst = max(many[page].wall / tiny[page].wall for page in many if page.startswith("review"))
    yield Ratio("The worst review page or save, largest class against smallest", worst, most=3)


def real(setting: Setting) -> Ratios:
    """The folder of real submissions that --real names. They run only in the sandbox."""
    if setting.real:
        out = setting.new("out")
        cost = setting.grade(setting.real, out)
        scores = read_scores(out).values()
        unread = sum(score is None for score in scores)
        show(f"grade, {len(scores)} real ({unread} need attention), two jobs", cost)
        show("  grade again, unchanged", setting.grade(setting.real, out))
        where = f"--course={setting.course.root}", f"--out={out}"
        show("  similar", run(*GRADER, "similar", setting.real, *where)[0])
    yield from ()


def audit(setting: Setting) -> Ratios:
    """`grader audit`. A quick run audits one problem."""
    problems = list(setting.course.coding)[:1] if setting.sizes == QUICK else []
    command = *GRADER, "audit", *problems, f"--course={setting.course.root}", "--jobs=2"
    show(f"audit {' '.join(problems)}", run(*command, cores=2, exits=(0, 1))[0])
    yield from ()


PARTS: dict[str, Callable[[Setting], Ratios]] = {
    part.__name__: part
    for part in (peers, check, course, cores, dask, rerun, diagnosis, real, commands, scale, audit)
}
