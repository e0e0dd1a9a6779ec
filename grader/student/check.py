"""`grader check`: the public checks, once or after every save."""

import re
from pathlib import Path

import numpy as np

from grader.grading.engine import Engine
from grader.grading.syntax import line_too_new
from grader.model.causes import passes
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.records import ProblemResult, Submission
from grader.source.script import cell_line
from grader.student.display import UNANSWERED, say, show_notes, show_results
from grader.student.work import read_work
from grader.submissions.handout import Handout

WORK_SUFFIXES = (".py", ".ipynb", ".md", ".pdf", ".zip", ".json", ".png", ".jpg")


def check(
    engine: Engine, course: Course, work: Path | None, problems: list[str], html: Path | None
) -> bool:
    """Shows how the problems fare, and says whether all passed."""
    try:
        submission = read_work(work, course)
        _refuse_newer_syntax(submission, course)
    except GraderError as error:
        if html:  # Or it would go on showing an earlier pass.
            _write_page(html, course, {}, str(error))
        raise
    if submission.notebook:
        say(f"Read from {submission.notebook}.")
    show_notes(submission)
    _warn_of_another_numpy(course)
    coding = [name for name in problems if name in course.coding]
    results = engine.problems(submission.code, coding)
    show_results(course, results)
    missing = [name for name in Handout(course).unanswered(submission.files) if name in problems]
    if missing:
        say(f"{UNANSWERED}: {', '.join(missing)}.", "yellow")
    checked = [result for result in results.values() if result.public or not result.attempted]
    good = sum(map(passes, checked))
    if len(checked) > 1:
        colour = "green" if good == len(checked) else "red"
        say(f"{good} of {len(checked)} problems pass the public checks.", colour)
    elif not results and not missing:
        say("Your written answer was found. A person marks it.", "green")
    if html:
        _write_page(html, course, results)
        say(f"Report: {html.resolve().as_uri()}")
    return 0 < good == len(checked) if results else not missing


def _write_page(
    path: Path, course: Course, results: dict[str, ProblemResult], error: str = ""
) -> None:
    from grader.reports import check_page  # Late, since most runs write no page.

    path.write_text(check_page(course, results, error), encoding="utf-8")


def _requirements(course: Course) -> bytes:
    path = course.root / "requirements.txt"
    return path.read_bytes() if path.is_file() else b""


def _refuse_newer_syntax(submission: Submission, course: Course) -> None:
    if found := re.search(rb"Work is graded on Python 3\.(\d+)", _requirements(course)):
        minor = int(found[1])
        for name, source in submission.code.items():
            if name.endswith(".py") and (line := line_too_new(source.decode(), minor)):
                place = cell_line(source, line) or f"{name}:{line}"
                raise GraderError(
                    f"{place}: your Python can read this line, but your work is graded on "
                    f"Python 3.{minor}, which cannot. Write it in the older way."
                )


def _warn_of_another_numpy(course: Course) -> None:
    pin = re.search(rb"numpy==(\d+\.\d+)\.\*", _requirements(course))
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
