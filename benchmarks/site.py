"""The pages and the memory of a site with ten copies of CS229, each with a graded class."""

import csv
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import HTTPCookieProcessor, build_opener

import psutil

from benchmarks.measure import GRADER, BenchmarkError
from benchmarks.review import COURSE, multiplied
from grader.gradebook import Gradebook, receiving, release
from grader.model.course import load_course
from grader.student.submit import Server

NAMES = [f"hw{number}" for number in range(10)]
RELEASED = NAMES[:7]
ROUNDS = 15
STUDENTS_PAGES = ["my-term", "hw0/my-work", "hw0/my-report", "hw9/my-work", "hw9/attempt?number=1"]
STAFF_PAGES = ["home", "students", "hw9/", "hw9/student?id=s0003", "hw9/marking", "hw9/handing-in"]


class Visitor:
    def __init__(self, link: str) -> None:
        self.opener = build_opener(HTTPCookieProcessor())
        self.top = self.opener.open(link).url.rpartition("/")[0]

    def milliseconds(self, page: str) -> float:
        started = time.perf_counter()
        self.opener.open(f"{self.top}/{page}").read()
        return 1000 * (time.perf_counter() - started)


def write_term(root: Path, course: Path, graded: Path, size: int) -> None:
    """`course` is a copy of CS229, and `graded` the output folder of a few submissions to it."""
    first = shutil.copytree(course, root / NAMES[0])
    with (
        Gradebook(graded, COURSE) as demo,
        Gradebook(first / "reports", load_course(first), create=True) as book,
    ):
        book.set_outline(demo.scheme.outline)
        with book.db.transaction():
            for submission, result in multiplied(demo, size):
                receiving.receive(book, [submission])
                work = receiving.works(book, submission.student)[0][0]
                receiving.store_result(book, work, result)
        (root / "roster.csv").write_text("\n".join(["ID", *book.students()]))
    for name in NAMES[1:]:
        shutil.copytree(first, root / name)
    for name in RELEASED:
        with Gradebook(root / name / "reports", load_course(root / name)) as book:
            release.set_released(book, True)
    tables = "".join(f"[assignments.{name}]\nweight = 1\n" for name in NAMES)
    (root / "term.toml").write_text(f'roster = "roster.csv"\nlate_days = 3\n{tables}')


@contextmanager
def serving(root: Path) -> Iterator[tuple[psutil.Process, str]]:
    """The process, and the lead's link. It is killed, since its last reports are not measured."""
    command = *GRADER, "serve", "--port=0", "--jobs=2"
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = server.stdout and re.search(r"http\S+", server.stdout.readline())
            if not found:
                raise BenchmarkError("The server did not start.")
            yield psutil.Process(server.pid), found[0]
        finally:
            server.kill()


def _at_rest(server: psutil.Process) -> None:
    """Waits until its workers have used no CPU for three seconds."""
    last = None
    while (now := [one.cpu_times()[:2] for one in server.children(recursive=True)]) != last:
        last = now
        time.sleep(3)


def _show_memory(label: str, server: psutil.Process) -> None:
    _at_rest(server)
    own = server.memory_info().rss / 2**20
    workers = sum(one.memory_info().rss for one in server.children(recursive=True)) / 2**20
    print(f"  memory, {label:40}{own:6.0f} MB the server{workers:6.0f} MB its workers")


def measure(root: Path) -> float:
    """Prints each page's time and the memory. Returns the median of the slowest page, in ms."""
    medians = []
    started = time.monotonic()
    with serving(root) as (server, link):
        print(f"  start: {time.monotonic() - started:.1f} s")
        _show_memory("nobody has come", server)
        used = sum(server.cpu_times()[:2])
        time.sleep(5)
        print(f"  idle: {100 * (sum(server.cpu_times()[:2]) - used) / 5:.0f}% of a core")
        with (root / "reports/links.csv").open(newline="") as table:
            links = [row["link"] for row in csv.DictReader(table)]
        students, lead = [Visitor(one) for one in links[:ROUNDS]], [Visitor(link)] * ROUNDS
        for page in STUDENTS_PAGES + STAFF_PAGES:
            times = [one.milliseconds(page) for one in (lead if page in STAFF_PAGES else students)]
            medians.append(statistics.median(times))
            print(f"  {page:40}{medians[-1]:7.1f} ms, and at most {max(times):.0f}")
        file = COURSE.solutions / "src" / next(iter(COURSE.coding.values())).file
        for count, name in enumerate(reversed(NAMES[len(RELEASED) :]), 1):
            client = Server(links[0], name)
            client.results(client.upload(file.name, file.read_bytes() + b"\nNEW = 1\n"), 120)
            _show_memory(f"{count} of the assignments in use", server)
    return max(medians)
