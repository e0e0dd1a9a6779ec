"""The commands that follow `grade`, on a class that has been graded."""

import http.cookiejar
import json
import subprocess
import time
import urllib.request
from collections.abc import Callable

import psutil

from benchmarks.measure import GRADER, BenchmarkError, Cost, median, run, show
from benchmarks.setting import Run, Setting
from benchmarks.tools import read_scores


def after_grading(setting: Setting, graded: Run) -> dict[str, Cost]:
    where = f"--course={setting.course.root}", f"--out={graded.out}"
    sheet = setting.new("gradebook").with_suffix(".csv")
    rows = ["Student,ID,SIS Login ID,Section,Problem set (1)", "Points Possible,,,,100"]
    rows += [f"Sample {n},{n + 1},{who},A," for n, who in enumerate(read_scores(graded.out))]
    sheet.write_text("\n".join(rows))
    commands = {
        "grade again, unchanged": ("grade", graded.work, "--jobs=2"),
        "similar": ("similar", graded.work),
        "export canvas": ("export", "canvas", f"--gradebook={sheet}"),
    }
    costs = {
        label: show(f"  {label}", run(*GRADER, *words, *where, cores=2)[0])
        for label, words in commands.items()
    }
    return costs | _review(setting, graded, where)


def _review(setting: Setting, graded: Run, where: tuple[str, ...]) -> dict[str, Cost]:
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
    who = min(read_scores(graded.out))
    written = next(name for name, problem in setting.course.problems.items() if problem.written)
    pages = {
        "class table": "",
        "groups": "groups",
        "a student": f"student?id={who}",
        "marking": f"answer?problem={written}&answer={who.encode().hex()}",
    }
    started = time.perf_counter()
    with subprocess.Popen(
        [*GRADER, "review", "--port=0", *where], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            if not (line := server.stdout.readline().decode()):
                raise BenchmarkError("grader review did not start.")
            home = browser.open(line.split()[-1]).url
            process = psutil.Process(server.pid)
            ready = Cost(time.perf_counter() - started, sum(process.cpu_times()[:2]))
            show("  review: start to first page", ready)
            while process.cpu_percent(0.2) > 20:  # It refreshes the reports as it starts.
                pass

            def timed(request: Callable[[int], urllib.request.Request | str]) -> Cost:
                costs = []
                for number in range(2 * setting.sizes.repeats + 1):
                    before = time.perf_counter()
                    browser.open(request(number)).read()
                    costs.append(Cost(time.perf_counter() - before, 0))
                return median(costs)

            def save(number: int) -> urllib.request.Request:
                problem = next(iter(setting.course.coding))
                slot = f"{setting.course.problems[problem].file}:{number + 1}"
                target = {"kind": "comment", "student": who, "slot": slot}
                form = {"target": target, "seen": 0, "text": "See line one."}
                headers = {"Origin": home.rsplit("/", 2)[0], "Content-Type": "application/json"}
                return urllib.request.Request(f"{home}save", json.dumps(form).encode(), headers)

            costs = {
                f"review: {label}": timed(lambda _, path=path: home + path)  # type: ignore[misc]
                for label, path in pages.items()
            }
            costs["review: a save"] = timed(save)
        finally:
            server.terminate()
    return {label: show(f"  {label}", cost) for label, cost in costs.items()}
