"""How the review's pages and saves, and `similar`, grow with a class of the demo's students."""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count, cycle
from operator import methodcaller
from pathlib import Path
from urllib.request import HTTPCookieProcessor, Request, build_opener

from msgspec import structs

from grader.gradebook import Gradebook, Target, Value, entering, receiving
from grader.gradebook.marks import Kind
from grader.model.course import load_course
from grader.model.records import Result, Submission
from grader.similar.compare import Comparison

COURSE = load_course(Path(__file__).parent)
ROUNDS = 31
WRITTEN = next(name for name, problem in COURSE.problems.items() if problem.written)


def multiplied(book: Gradebook, size: int) -> Iterator[tuple[Submission, Result]]:
    """Each copy has 60 lines of its own, as real students do."""
    chance = random.Random(0)
    originals = [(book.submission(name), book.result(name)) for name in book.students()]
    terms = ["a", "b", "a[0]", "b.T", "np.exp(a)", "np.sum(b)", "np.dot(a, b)", "len(a)", "2"]
    for number in range(size):
        submission, result = originals[number % len(originals)]
        lines = ("a = " + " + ".join(chance.choices(terms, k=4)) for _ in range(60))
        files = submission.files | {"own.py": "\n".join(["import numpy as np", *lines]).encode()}
        name = f"s{number:04}"
        copy = structs.replace(submission, student=name, files=files)
        yield copy, structs.replace(result, student=name)


class Served:
    """A class with every written answer to one question marked, and a review of it."""

    def __init__(self, demo: Gradebook, size: int, stack: ExitStack) -> None:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copy(COURSE.root / "course.toml", root)  # Repricing writes to the course.
        for folder in (COURSE.assignment, COURSE.solutions):
            shutil.copytree(folder, root / folder.name)
        out = root / "reports"
        self.book = book = stack.enter_context(Gradebook(out, load_course(root), create=True))
        book.set_outline(demo.scheme.outline)
        self.turns = cycle((0, 1))
        self.item = book.rubric(WRITTEN)[0].id
        with book.db.transaction():
            for submission, result in multiplied(demo, size):
                receiving.receive(book, [submission])
                receiving.store_result(
                    book, receiving.works(book, submission.student)[0][0], result
                )
            while student := book.summaries.next_answer(WRITTEN):
                target = Target(kind="ticks", student=student, problem=WRITTEN)
                entering.save(book, target, Value(items=(self.item,)), who="benchmark", seen=0)
        groups = [group for name in COURSE.coding for group in book.summaries.groups(name)]
        self.group = max(groups, key=lambda group: group.size)
        self.student = book.summaries.next_answer(WRITTEN, unmarked=False) or ""
        command = [sys.executable, "-m", "grader", "review", "--port=0", f"--out={out}"]
        server = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)
        stack.enter_context(server)
        stack.callback(server.terminate)
        self.opener = build_opener(HTTPCookieProcessor())
        assert server.stdout
        self.base = self.opener.open(re.findall(r"http\S+", server.stdout.readline())[0]).url
        self.get("grades.csv")  # Waits for the first reports.
        while b"data-poll" in self.get("similar"):
            time.sleep(0.5)

    def get(self, page: str) -> bytes:
        return bytes(self.opener.open(self.base + page).read())

    def save(self, kind: Kind, student: str, problem: str, slot: str, **form: object) -> None:
        target = Target(kind=kind, student=student, problem=problem, slot=slot)
        form |= {"target": structs.asdict(target), "seen": self.book.log.version(target)}
        headers = {"Origin": self.base.rsplit("/", 2)[0]}
        self.opener.open(Request(self.base + "save", json.dumps(form).encode(), headers)).read()


def actions() -> Iterator[tuple[str, Callable[[Served], object]]]:
    pages = ["", "?sort=score&down=1", "?search=s00", "groups", "marking"]
    pages += [f"student?id=s0003&problem={next(iter(COURSE.coding))}"]
    pages += [f"step?problem={WRITTEN}&to=next", "history", "similar", "regrade", "export"]
    for page in pages:
        yield f"/{page}", methodcaller("get", page)
    notes = map(str, count())

    def tick(at: Served) -> None:  # Each time another value, or nothing would be written.
        at.save("ticks", at.student, WRITTEN, "", items=[at.item] * next(at.turns))

    yield "save ticks", tick
    yield (
        "save override",
        lambda at: at.save("override", "s0003", "", "", points="1", text=next(notes)),
    )
    yield (
        "save group",
        lambda at: at.save("group", "", at.group.problem, at.group.key, text=next(notes)),
    )

    def reprice(at: Served) -> None:
        price = str(int(next(notes)) % 3 / 4)
        at.save("rubric", "", WRITTEN, "", offered=[at.item], texts=["Right"], prices=[price])

    yield "save item's points", reprice


def compare(out: Path, few: int, many: int) -> float:
    """Prints each time on both classes, and returns the worst ratio. `out` holds the demo."""
    ratios = []
    with Gradebook(out, COURSE) as demo, ExitStack() as stack:
        for size in many // 10, many:
            submissions = [submission for submission, _ in multiplied(demo, size)]
            started = time.process_time()
            Comparison(COURSE, submissions)
            print(f"  similar, {size} students: {time.process_time() - started:.2f} s of CPU")
        classes = [Served(demo, size, stack) for size in (few, many)]
        for name, action in actions():
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):  # In turns, so that both meet the same load.
                for served, taken in zip(classes, times, strict=True):
                    started = time.perf_counter()
                    action(served)
                    taken.append(1000 * (time.perf_counter() - started))
            small, large = map(statistics.median, times)
            print(f"  {name:40}{small:7.1f} ms for {few}{large:7.1f} ms for {many}")
            ratios.append(large / small)
    return max(ratios)
