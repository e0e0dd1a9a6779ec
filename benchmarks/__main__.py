"""Measures grader against its targets. It exits 1 only if a part could not be measured."""

import argparse
import compileall
import os
import platform
import re
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from benchmarks import others, targets
from benchmarks.measure import BenchmarkError, Ratio, adopt_orphans
from benchmarks.setting import FULL, QUICK, ROOT, Setting
from grader.model.errors import GraderError
from grader.sandbox.python import ONE_THREAD

PARTS = {part.__name__: part for part in (*targets.PARTS, targets.given, *others.PARTS)}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:10}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: those that have a target")
    add("--runs", type=int, default=3, metavar="N", help="of each command, whose lowest counts")
    add("--search", choices=["off", "on"], help="for the wrong line; default: both")
    add("--quick", action="store_true", help="tiny classes, to show that it runs")
    add("--students", type=int, metavar="N", help="the size of the NumPy and PyTorch classes")
    add(
        "--given",
        nargs=2,
        action="append",
        default=[],
        type=Path,
        metavar=("COURSE", "CLASS"),
        help="a course and its submissions, which run only in the sandbox; may be repeated",
    )
    add("--peers", type=Path, metavar="DIR", default=ROOT / ".venv-peers", help="their environment")
    add("--keep", type=Path, metavar="DIR", help="a new folder, to keep the courses and classes in")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Try: {', '.join(PARTS)}.")
    if options.runs < 1 or (options.students or FULL.few) < FULL.few:
        parser.error(f"It takes at least one run, and {FULL.few} students.")
    if "given" in options.parts and not options.given:
        parser.error("Name a course and its submissions with --given.")
    options.parts += ["given"] if options.given else []
    return options


def main() -> int:
    options = read_options()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(f"{_machine()}. The lowest of {options.runs} runs; ratios are of CPU time.")
    adopt_orphans()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # It would slow every tool's start.
    compileall.compile_dir(ROOT / "grader", quiet=1, rx=re.compile("template"))  # As pip does.
    sizes = QUICK if options.quick else FULL
    sizes = sizes._replace(heavy=options.students or sizes.heavy)
    ratios: list[Ratio] = []
    failed = []
    with tempfile.TemporaryDirectory(prefix="grader-benchmark-") as scratch:
        os.environ.update(ONE_THREAD, IPYTHONDIR=f"{scratch}/ipython", JUPYTER_DATA_DIR=scratch)
        folder = Path(options.keep or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=not options.keep)
        setting = Setting(folder, sizes, options.runs, options.peers.resolve())
        setting.given = [(course.resolve(), work.resolve()) for course, work in options.given]
        if options.search:
            setting.searches = [options.search == "on"]
        for name in dict.fromkeys(options.parts or [part.__name__ for part in targets.PARTS]):
            print(f"\n{name}: {PARTS[name].__doc__}")
            started = time.monotonic()
            try:
                for found in PARTS[name](setting):
                    ratios.append(found)
                    print(found)
            except (BenchmarkError, GraderError, OSError) as error:
                failed.append(name)
                print(f"  FAILED: {error}")
            print(f"  ({time.monotonic() - started:.0f} s, load {os.getloadavg()[0]:.1f})")
    print(
        "\nQuick ratios are mostly start-up:" if options.quick else "\nRatios:", *ratios, sep="\n"
    )
    if failed:
        print(f"Not measured: {', '.join(failed)}")
    return bool(failed)


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if "model name" in line), "")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model or platform.machine()}, "
        f"Linux {platform.release()}, Python {platform.python_version()}, "
        f"NumPy {metadata.version('numpy')}, load {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    sys.exit(main())
