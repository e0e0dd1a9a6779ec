"""The parts that time everything else that users run. Each is asked for by its name."""

import re
import shutil
from functools import cache
from pathlib import Path

from benchmarks.classes import FORMS, write_class, write_files
from benchmarks.cluster import LoopbackCluster
from benchmarks.measure import GRADER, Cost, Ratio, ratio, run, show
from benchmarks.review import compare
from benchmarks.setting import QUICK, ROOT, Run, Setting
from benchmarks.site import measure, write_term
from benchmarks.targets import SEARCH, Contest, Ratios, agree
from benchmarks.workloads.first_year import LARGEST
from benchmarks.workloads.solved import SOLVED, solved_assignment
from grader.model.course import load_course


@cache
def _graded(setting: Setting, size: int, search: bool = False) -> tuple[Path, Path, Run]:
    """CS229, its class, and the run."""
    root, work = setting.copy(ROOT, search), setting.new("class")
    write_class(work, load_course(root), size, FORMS)
    done = setting.grade(root, work, cores=2)
    show(f"grade, {size} of CS229, two jobs, {SEARCH[search]}", done.cost)
    return root, work, done


def commands(setting: Setting) -> Ratios:
    """Each everyday command, on one CS229 submission and on a class of which a third is wrong."""
    show("--help", setting.command("--help"))
    show("build", setting.command("build", f"--course={setting.copy(ROOT)}"))
    for size in (1, setting.sizes.heavy):
        root, work, done = _graded(setting, size)
        if size == 1:
            show("  check", setting.command("check", *work.iterdir(), f"--course={root}"))
        elif True in setting.searches:
            _graded(setting, size, search=True)
        rows = ["Student,ID,SIS Login ID,Section,Problem set (1)", "Points Possible,,,,100"]
        rows += [f"Sample {n},{n + 1},{who},A," for n, who in enumerate(done.scores)]
        (sheet := setting.new("gradebook").with_suffix(".csv")).write_text("\n".join(rows))
        where = f"--course={root}", f"--out={done.out}"
        show("  similar", setting.command("similar", work, *where))
        show("  export canvas", setting.command("export", "canvas", f"--gradebook={sheet}", *where))
    yield from ()


def rerun(setting: Setting) -> Ratios:
    """A class of CS229 again: unchanged, then after an edit to one check."""
    root, work, first = _graded(setting, setting.sizes.heavy)
    again = show("again, unchanged", setting.grade(root, work, 2, after=first.out).cost)
    yield ratio("An unchanged rerun: times faster than the first run", first.cost, again)
    path = (edited := setting.copy(root)) / "solutions/checks/test_p01b.py"
    text, edits = re.subn(
        r'(def test_.*\n +""".*"""\n)', r"\1    pass\n", path.read_text(), count=1
    )
    assert edits
    path.write_text(text)
    again = show("again, one check edited", setting.grade(edited, work, 2, after=first.out).cost)
    yield ratio("A rerun after editing one check: times faster", first.cost, again)


def dask(setting: Setting) -> Ratios:
    """CS229 on two Dask workers, already running, and their scheduler, against two local jobs."""
    root, work, local = _graded(setting, setting.sizes.heavy)
    with LoopbackCluster(setting.new("cluster")) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        cluster.wait_for_workers()
        helpers = tuple(process.pid for process in cluster.processes)
        done = setting.grade(root, work, 2, f"--scheduler={cluster.address}", helpers=helpers)
    agree("Dask", done.scores, local.scores, setting.sizes.heavy)
    show("the same, two Dask workers", done.cost)
    yield ratio("Dask: times the cost of two local jobs", done.cost, local.cost)


def review(setting: Setting) -> Ratios:
    """The review's pages and saves, by the clock, on a small class and a large one."""
    out = setting.new("out")
    run(*GRADER, "grade", "--demo", f"--course={setting.copy(ROOT)}", f"--out={out}")
    worst = compare(out, 20, max(20, 2 * setting.sizes.light))
    yield Ratio("The review's worst page or save: the large class against the small", worst)


def site(setting: Setting) -> Ratios:
    """The pages, by the clock, and the memory of `grader serve` on a term of ten assignments."""
    course, out, root = setting.copy(ROOT), setting.new("out"), setting.new("term")
    run(*GRADER, "grade", "--demo", f"--course={course}", f"--out={out}")
    write_term(root, course, out, max(20, setting.sizes.light))
    yield Ratio("The site's slowest page, as a share of 200 ms", measure(root) / 200, most=1)


def adopt(setting: Setting) -> Ratios:
    """`grader adopt` on a small source and on a large one."""
    costs = []
    for size in (len(SOLVED), setting.sizes.functions):
        write_files(source := setting.new("source"), solved_assignment(size))
        cost = setting.lowest(lambda: run(*GRADER, "adopt", source, setting.new("adopted"))[0])
        costs.append(show(f"adopt, {size} functions", cost).per(size))
    yield ratio("adopt, for each function: the large source against the small", costs[1], costs[0])


def term(setting: Setting) -> Ratios:
    """`grader term` on ten assignments, each a copy of one that was graded, on two classes."""
    costs, names = [], [f"hw{n}" for n in range(10)]
    for size in (setting.sizes.light // 10, setting.sizes.light):
        contest, root = Contest(setting, LARGEST, size), setting.new("term")
        course = setting.copy(contest.tools.write_course())
        graded = setting.grade(course, contest.tools.write_class(contest.work), cores=2).out
        for name in names:
            shutil.copytree(course, root / name)
            shutil.copytree(
                graded, root / name / "reports", ignore=shutil.ignore_patterns("*.html")
            )
        tables = "".join(f"[assignments.{name}]\nweight = 1\nreleased = true\n" for name in names)
        (root / "term.toml").write_text(f"late_days = 3\n{tables}")

        def once(root: Path = root) -> Cost:
            shutil.rmtree(root / "term", ignore_errors=True)
            return run(*GRADER, "term", cwd=root)[0]

        costs.append(show(f"term, {size:,} students", setting.lowest(once)).per(size))
    yield ratio("term, for each student: the large class against the small", costs[1], costs[0])


def audit(setting: Setting) -> Ratios:
    """`grader audit` of CS229, once. A quick run audits one problem."""
    problems = ["p01a"] if setting.sizes == QUICK else []
    command = *GRADER, "audit", *problems, f"--course={setting.copy(ROOT)}", "--jobs=2"
    show(f"audit {' '.join(problems)}", run(*command, cores=2, exits=(0, 1))[0])
    yield from ()


PARTS = [commands, rerun, dask, review, site, adopt, term, audit]
