"""`grader serve` on CS229: an idle server, and a class that hands in within a minute.

Each student has an upload of their own, as a zip or a notebook, and sends it at a random moment
through the client of `grader submit`. A third of them have a mistake. The clients share the
server's two cores. With --kills, the server is killed and started again that often in the rush.
"""

import argparse
import compileall
import csv
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from benchmarks.classes import write_class
from grader.gradebook import Gradebook, uploads
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.model.receipt import Receipt
from grader.student.submit import Server

ROOT = Path(__file__).parents[1]
IDLE = 6  # Uploads to the idle server, one after another.
PATIENCE = 900  # Seconds.


class Timed(NamedTuple):
    acknowledged: float  # Seconds from the start of the upload.
    answered: float
    receipt: Receipt


def start(root: Path, port: int) -> "subprocess.Popen[bytes]":
    options = "--roster=roster.csv", "--out=out", f"--port={port}"
    command = sys.executable, "-m", "grader", "serve", *options
    server = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE)
    if not (server.stdout and server.stdout.readline()):
        raise GraderError("The server did not start.")
    return server


def hand_in(link: str, file: Path, delay: float = 0, retry: bool = False) -> Timed:
    time.sleep(delay)
    server, started = Server(link), time.monotonic()
    while True:
        try:
            receipt = server.upload(file.name, file.read_bytes())
            break
        except GraderError:
            if not retry or time.monotonic() > started + PATIENCE:
                raise
            time.sleep(1)
    acknowledged = time.monotonic() - started
    receipt = receipt if retry else server.results(receipt, PATIENCE)
    return Timed(acknowledged, time.monotonic() - started, receipt)


def wait_until_done(root: Path, graded: bool) -> None:
    with Gradebook(root / "out", load_course(root), refresh=False) as book:
        deadline = time.monotonic() + PATIENCE
        while (
            uploads.to_open(book)
            or uploads.waiting_uploads(book)
            or (graded and book.summaries.ungraded())
        ):
            if time.monotonic() > deadline:
                raise GraderError("Some uploads never got their results.")
            time.sleep(0.5)


def cpu_seconds(pid: int) -> tuple[float, float, float]:
    """Of the clients, of the server's own process, and of its workers."""
    server, workers = psutil.Process(pid), 0.0
    for process in server.children(recursive=True):
        with suppress(psutil.Error):  # Its parent then counts it.
            workers += sum(process.cpu_times()[:4])
    times = server.cpu_times()
    return time.process_time(), sum(times[:2]), workers + sum(times[2:4])


def judge(label: str, value: float, most: float) -> None:
    print(f"> {label:58}{value:8.2f} at most {most:g}: {'met' if value <= most else 'MISSED'}")


def rush(root: Path, size: int, seconds: float, kills: int, graded: bool) -> None:
    course, chance = load_course(root), random.Random(0)
    write_class(root / "work", course, size + IDLE, ("zips", "notebooks"))
    files = {path.stem: path for path in sorted((root / "work").iterdir())}
    (root / "roster.csv").write_text("\n".join(["ID", *files]))
    idle, others = list(files)[:IDLE], list(files)[IDLE:]
    server = start(root, 0)
    try:
        with (root / "out/links.csv").open(newline="") as table:
            links = {row["student"]: row["link"] for row in csv.DictReader(table)}
        alone: list[Timed] = []
        for student in [] if kills else idle:
            time.sleep(5)  # The workers start, or the reports are written.
            alone.append(hand_in(links[student], files[student]))
            wait_until_done(root, graded=True)
        before = cpu_seconds(server.pid)
        with ThreadPoolExecutor(size) as threads:
            running = [
                threads.submit(hand_in, links[s], files[s], chance.uniform(0, seconds), bool(kills))
                for s in others
            ]
            for _ in range(kills):
                time.sleep(chance.uniform(0, seconds / kills))
                server.kill()
                server.communicate()
                server = start(root, urlsplit(links[idle[0]]).port or 0)
            found = [each.result() for each in running]
        after, ended = cpu_seconds(server.pid), time.monotonic()
        wait_until_done(root, graded)
        if graded:
            print(f"  All were graded {time.monotonic() - ended:.0f} s after the last answer.")
        kept = [Server(links[s]).receipt(1) for s in others]
        lost = sum(
            (now.sha256, now.time, len(now.public))
            != (then.receipt.sha256, then.receipt.time, len(course.coding))
            for now, then in zip(kept, found, strict=True)
        )
        judge(f"Acknowledged attempts lost or unchecked, with {kills} kills", lost, 0)
        if not kills:
            for who, old, new in zip(("clients", "server", "workers"), before, after, strict=True):
                print(f"  CPU time of the {who}: {1000 * (new - old) / size:.0f} ms an upload.")
            judge("Idle: median seconds to the results", _answers(alone)[49], 1)
            judge("Idle: most seconds to the results", max(one.answered for one in alone), 1)
            judge("Rush: most seconds to a receipt", max(one.acknowledged for one in found), 1)
            judge("Rush: seconds to the results, 95th percentile", _answers(found)[94], 10)
    finally:
        server.terminate()
        server.communicate()


def _answers(found: list[Timed]) -> list[float]:
    return statistics.quantiles([one.answered for one in found], n=100, method="inclusive")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rush", description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--graded", action="store_true", help="Also wait for the hidden checks.")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    compileall.compile_dir(ROOT / "grader", quiet=1, rx=re.compile("template"))  # As pip does.
    with tempfile.TemporaryDirectory(prefix="grader-benchmark-") as scratch:
        for folder in ("assignment", "solutions"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        shutil.copy(ROOT / "course.toml", scratch)
        rush(Path(scratch), options.students, options.seconds, options.kills, options.graded)
    print(f"  (load {os.getloadavg()[0]:.1f})")


if __name__ == "__main__":
    main()
