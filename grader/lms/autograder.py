"""The autograder that runs on Gradescope: its zip, and one run of it."""

from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import convert, json, structs

from grader.gradebook.attempts import listing
from grader.gradebook.late import lateness
from grader.gradebook.questions import Asker, Findings, Work
from grader.model.causes import causes_of, place, slip
from grader.model.course import COURSE_FILE, Course, load_course
from grader.model.decisions import load_decisions
from grader.model.errors import GraderError
from grader.model.files import write_whole
from grader.model.records import CheckResult, ProblemResult, Result, Submission
from grader.model.text import clean
from grader.submissions import doubts, read_submission

ZIP_NAME = "gradescope-autograder.zip"

# With no score in it, a result is a failed run that staff can see, and not a zero.
UNFINISHED = (
    "The autograder did not finish, so this submission has no score yet. That is our fault, and "
    "not a zero. Please tell the staff."
)

BEFORE_PUBLISHING = (
    "Work that raises a question gets no score. Before you publish grades, export the submissions, "
    "run `grader grade` on them and answer its questions. Then export the autograder again, upload "
    "it and regrade."
)

HELD = (
    "This submission has no score yet, because the staff must first decide something about it. "
    "That is not a zero, and you need do nothing."
)
FINDINGS = "findings.json"  # What the class showed when the autograder was exported.

SETUP = """#!/usr/bin/env bash
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}

if ! python3 -c 'import ctypes, ensurepip; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y python3 python3-venv libseccomp2
fi
# Gradescope's own harness runs on the system's Python, so that stays as it is.
python3 -m venv "$root/venv"
cd "$root/source"
"$root/venv/bin/python" -m pip install --quiet -r requirements.txt
chmod 700 "$root/source"
"""

RUN = f"""#!/usr/bin/env bash
set -eu
cd "${{AUTOGRADER_ROOT:-/autograder}}"

mkdir -p results
echo '{{"output_format": "text", "output": "{UNFINISHED}"}}' > results/results.json
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
# Stop short of Gradescope's ten minutes: it would record a zero.
timeout --kill-after=10 540 "$PWD/venv/bin/python" -I -c \\
    'from grader.lms.autograder import autograde; autograde()'
"""

Test = dict[str, Any]  # One of the `tests` of results.json.


def write_autograder(course: Course, target: Path, findings: Findings) -> float:
    """Returns the points that it awards."""
    from grader.grading.pool import Pool
    from grader.model.wheel import install_files, make_zip, visible_files

    if target.resolve().is_relative_to(course.assignment):
        raise GraderError("The autograder holds the solutions. Keep it out of assignment/.")
    with Pool(course, jobs=1, isolation="process") as pool:  # Broken checks fail here, not there.
        outline = pool.outline()
    files = {"setup.sh": SETUP.encode(), "run_autograder": RUN.encode(), **install_files(course)}
    files[f"course/{COURSE_FILE}"] = (course.root / COURSE_FILE).read_bytes()
    files[FINDINGS] = json.encode(findings)
    for folder in course.assignment, course.solutions:
        for name, path in visible_files(folder).items():
            files[f"course/{folder.name}/{name}"] = path.read_bytes()
    write_whole(target, make_zip(files))
    return sum(check.points for checks in outline.values() for check in checks)


def autograde() -> None:
    """Grades the one submission of a run on Gradescope, from the folder that the run starts in."""
    from grader.grading.engine import Engine
    from grader.grading.pool import Pool

    course = load_course(Path("source/course"))
    submission = read_submission("submission", Path("submission"), course)
    report: dict[str, Any] = {"output_format": "text", "test_output_format": "text"}
    failure = ""
    if submission.unreadable:
        report, failure = report | _not_read(submission), submission.unreadable
    else:
        with Pool(course, jobs=1) as pool:
            ((_, result),) = pool.grade([(submission, None)])
        failure = "" if result.status == "graded" else result.reason or UNFINISHED
        # Grading runs them only where points were lost, which would give the hidden verdict away.
        with Engine(course, isolation="sandbox") as engine:
            tests = _public_tests(course, engine.problems(submission.code, course.coding))
        if failure:
            report |= {"output": UNFINISHED}
        elif failure := _why_unsettled(course, submission, result):
            report |= {"output": "\n".join([HELD, *_notes(course, submission)]), "tests": tests}
        else:
            report |= _scored(course, submission, result, tests)
    write_whole(Path("results/results.json"), json.encode(report))
    if failure:
        raise SystemExit(failure)  # Only staff see what a run prints.


def _not_read(submission: Submission) -> dict[str, Any]:
    """With no score, Gradescope lists the run as failed, and records no zero."""
    text = (
        f"This submission could not be read, so nothing in it was graded. {submission.unreadable} "
        "Put that right and resubmit, or tell the staff."
    )
    test = {"name": "Not read", "status": "failed", "output": text, "visibility": "visible"}
    return {"output": text, "tests": [test]}


def _why_unsettled(course: Course, submission: Submission, result: Result) -> str:
    """A run sees no classmates, so it goes by what they had shown when it was exported."""
    findings = json.decode(Path("source", FINDINGS).read_bytes(), type=Findings)
    work = Work(listing(submission).code, result.problems)
    held = Asker(load_decisions(course)).holds(work, findings)
    if asked := dict.fromkeys(name for names in held.values() for name in names):
        return f"Open questions hold this score: {', '.join(asked)}. {BEFORE_PUBLISHING}"
    lost = [name for name, problem in result.problems.items() if problem.score < problem.max]
    unused = doubts(submission, lost, (), course)
    return " ".join(f"A file was not used: {doubt.reason}" for doubt in unused)


def _notes(course: Course, submission: Submission) -> list[str]:
    """Whatever the score, which would otherwise show in whether they are given."""
    return [
        f"A file was not used: {doubt.reason} To use it, rename it and resubmit."
        for doubt in doubts(submission, course.coding, (), course)
    ] + list(submission.notes)


def _public_tests(course: Course, results: dict[str, ProblemResult]) -> list[Test]:
    tests = []
    # By the public checks alone, or the hidden ones would show in what counts as an earlier error.
    causes = causes_of({name: structs.replace(one, checks=()) for name, one in results.items()})
    for name, problem in results.items():
        shown = [check for check in problem.public if check.outcome != "error"]
        if shown or not problem.attempted:
            passed = problem.attempted and all(check.outcome == "passed" for check in shown)
            lines = []
            for cause in causes[name]:
                if cause.first.outcome != "error":
                    lines.append(_told(course, cause.public, cause.earlier))
                    lines += [text for c in cause.evidence for text in (c.detail, c.output) if text]
            lines += [_told(course, [check]) for check in shown if check.outcome == "passed"]
            title = f"{course.problems[name].title}: public checks"
            tests.append(_test(title, passed, lines, problem, "visible"))
    return tests


def _scored(
    course: Course, submission: Submission, result: Result, public: list[Test]
) -> dict[str, Any]:
    """Hidden checks wait for publication: students could otherwise probe them by resubmitting."""
    hidden, causes = [], causes_of(result.problems)
    for name, problem in result.problems.items():
        title = course.problems[name].title
        lines = [f"{mistake.title}. {mistake.hint}" for mistake in problem.mistakes]
        for line in problem.where:
            lines += [f"{place(line, ':')}: {line.code.strip()}"]
            lines += [f"    A small change passes more checks: {slip(line) or 'look here'}."]
        if problem.function:
            lines.append(f"The wrong value came from `{problem.function}`.")
        lines += [_told(course, one.checks, one.earlier) for one in causes[name] if one.checks]
        lines += [_told(course, [check]) for check in problem.checks if check.outcome == "passed"]
        lines += [f"Advice: {advice}" for advice in problem.advice]
        is_full = problem.attempted and all(c.score >= c.max for c in problem.checks)
        test = _test(title, is_full, lines, problem, "after_published")
        hidden.append(test | {"score": problem.score, "max_score": problem.max})

    notes = ["Your score, and the checks that carry the points, appear when grades are published."]
    score = sum(problem.score for problem in result.problems.values())
    if percent := _late_percent(course, submission):
        notes.append(f"This submission is late, which costs {percent:g}% of its automatic points.")
    return {
        "score": round(score * (1 - percent / 100), 6),
        "output": "\n".join([*notes, *_notes(course, submission)]),
        "tests": public + hidden,
    }


def _test(
    name: str, passed: bool, lines: list[str], problem: ProblemResult, visibility: str
) -> Test:
    return {
        "name": name,
        "status": "passed" if passed else "failed",
        "output": clean("\n".join(lines), 20_000) if problem.attempted else "Not attempted.",
        "visibility": visibility,
    }


def _told(course: Course, checks: list[CheckResult], earlier: str = "") -> str:
    """Checks with one cause, from the fields that a student may see of any check."""
    titles = [f"{check.outcome}{_points(check)}: {check.title}" for check in checks]
    first = checks[0]
    why = [first.message, f"{place(first, ':')}: {first.code.strip()}" * bool(first.line)]
    if earlier:
        why = [f"The same error as in {course.problems[earlier].title}. Mend it there first."]
    return "\n".join([*titles, *(f"    {line}" for line in why if line)])


def _points(check: CheckResult) -> str:
    if check.extra:
        return f" ({check.score:g}/{check.extra:g} extra credit)"
    return f" ({check.score:g}/{check.max:g})" if check.max else ""


def _late_percent(course: Course, submission: Submission) -> float:
    """The course's rates on Gradescope's dates, which hold each student's extension."""
    if not course.late.due:
        return 0
    run = json.decode(Path("submission_metadata.json").read_bytes())
    dates = [user["assignment"] for user in run.get("users", ()) if user.get("assignment")]
    due = max(convert(each["due_date"], datetime) for each in dates or [run["assignment"]])
    timed = structs.replace(submission, submitted_at=convert(run["created_at"], datetime))
    return lateness(structs.replace(course.late, cutoff=None), timed, due, None).percent
