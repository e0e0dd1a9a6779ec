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

from benchmarks.measure import BenchmarkError, Ratio
from benchmarks.parts import PARTS
from benchmarks.setting import FULL, QUICK, ROOT, Setting
from grader.model.errors import GraderError
from grader.sandbox.python import ONE_THREAD


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:11}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--quick", action="store_true", help="tiny classes, to show that it runs")
    parser.add_argument("--students", type=int, metavar="N", help="the size of every class")
    parser.add_argument("--real", type=Path, metavar="DIR", help="real submissions to CS229")
    parser.add_argument(
        "--peers", type=Path, metavar="DIR", default=ROOT / ".venv-peers", help="their environment"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Try: {', '.join(PARTS)}.")
    if "real" in options.parts and not options.real:
        parser.error("Name the folder with --real.")

    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(_machine())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # It would slow every tool's start.
    compileall.compile_dir(ROOT / "grader", quiet=1, rx=re.compile("template"))  # As pip does.
    ratios: list[Ratio] = []
    failed = []
    with tempfile.TemporaryDirectory(prefix="grader-benchmark-") as scratch:
        os.environ.update(ONE_THREAD, IPYTHONDIR=f"{scratch}/ipython", JUPYTER_DATA_DIR=scratch)
        sizes, real = QUICK if options.quick else FULL, options.real and options.real.resolve()
        if size := options.students:
            sizes = sizes._replace(small=size, medium=size, large=size, huge=10 * size)
        setting = Setting(Path(scratch), sizes, options.peers.resolve(), real)
        for name in dict.fromkeys(options.parts or [n for n in PARTS if n != "real" or real]):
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
