"""`grader check`: the public checks, once or after every save."""

import re
from pathlib import Path

import numpy as np

from grader.checks.engine import Engine
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.student.display import UNANSWERED, passed, say, show_notes, show_results
from grader.student.work import read_work, unanswered

WORK_SUFFIXES = (".py", ".ipynb", ".md", ".pdf", ".zip", ".json", ".png", ".jpg")


def check(
    engine: Engine, course: Course, work: Path | None, problems: list[str], html: Path | None
) -> bool:
    """Shows how the problems fare, and says whether all passed."""
    submission = read_work(work, course)
    if submission.notebook:
        say(f"Read from {submission.notebook}.")
    show_notes(submission)
    _warn_of_another_numpy(course)
    coding = [name for name in problems if name in course.coding]
    results = engine.check(submission, coding) if coding else {}
    show_results(course, results)
    missing = [name for name in unanswered(submission, course) if name in problems]
    if missing:
        say(f"{UNANSWERED}: {', '.join(missing)}.", "yellow")
    good = sum(map(passed, results.values()))
    if len(results) > 1:
        colour = "green" if good == len(results) else "red"
        say(f"{good} of {len(results)} problems pass the public checks.", colour)
    elif not results and not missing:
        say("Your written answer was found. A person marks it.", "green")
    if html:
        from grader.reports import check_page

        html.write_text(check_page(course, results), encoding="utf-8")
        say(f"Report: {html.resolve().as_uri()}")
    return good == len(results) if results else not missing


def _warn_of_another_numpy(course: Course) -> None:
    pins = course.root / "requirements.txt"
    pin = re.search(rb"numpy==(\d+\.\d+)\.\*", pins.read_bytes() if pins.is_file() else b"")
    if pin and not np.__version__.startswith(f"{pin[1].decode()}."):
        say(
            f"You have NumPy {np.__version__}, and grading uses {pin[1].decode()}, which may "
            "refuse code that runs here. requirements.txt installs it on a recent Python. Restart "
            "a notebook's kernel after installing.",
            "yellow",
        )


def watch(
    engine: Engine, course: Course, work: Path | None, problems: list[str], html: Path | None
) -> bool:
    """Checks after each save until Ctrl-C, and says whether the last run passed."""
    import watchfiles

    def is_work(change: watchfiles.Change, path: str) -> bool:
        return path.lower().endswith(WORK_SUFFIXES) and watchfiles.DefaultFilter()(change, path)

    # An editor saves by replacing a file, so it is the folder that must be watched.
    folder = (work.parent if work.is_file() else work) if work else course.assignment
    # It yields when it times out too: the first run waits for that, and so no save is missed.
    saves = watchfiles.watch(folder, watch_filter=is_work, rust_timeout=200, yield_on_timeout=True)
    success, first = False, True
    try:
        for changes in saves:
            if changes or first:
                success = first = False
                try:
                    success = check(engine, course, work, problems, html)
                except GraderError as error:  # Perhaps a file that is half saved.
                    say(str(error), "red")
                say("Watching for changes. Ctrl-C stops.\n", "cyan")
    except KeyboardInterrupt:
        pass
    return success
