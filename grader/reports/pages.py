"""The two pages of each student, and the page of `grader check`."""

from base64 import b64encode
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from msgspec import json, structs

from grader.gradebook import Grade, Gradebook, release, served
from grader.model.causes import causes_of, passes
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.model.files import replacing
from grader.model.hashing import fingerprint
from grader.model.records import (
    PASSED_OVER,
    CheckResult,
    ProblemResult,
    Repair,
    Result,
    Submission,
    WrongLine,
)
from grader.model.text import clean
from grader.reports.parts import parts_of
from grader.reports.templating import environment
from grader.source.parsing import as_typed
from grader.source.script import cell_line
from grader.submissions.kinds import picture_type, shown_picture

FOLDERS = ("students", "staff")
STAMP = "<!-- grader page "  # Then a hash of all that the page shows.
MAX_SOURCE = 200_000
MAX_PICTURES = 8 * 2**20  # Bytes in a staff page. The review shows them all.


def student_page(
    course: Course, grade: Grade, result: Result, submission: Submission, scaled: str = ""
) -> str:
    problems = {
        name: _for_student(problem)
        for name, problem in result.problems.items()
        if name in grade.problems and grade.problems[name].automatic is not None
    }
    flagged, quotes = grade.flagged, _commented_lines(grade, submission)
    grade = structs.replace(
        grade, reason="", stale=(), doubts=(), unsettled=(), lms={}, questions={}
    )
    return (
        environment()
        .get_template("report.html")
        .render(
            course=course,
            grade=grade,
            parts=parts_of(course, grade, problems),
            notes=submission.notes,
            quotes=quotes,
            scaled=scaled,
            flagged=flagged,
        )
    )


def _commented_lines(grade: Grade, submission: Submission) -> dict[tuple[str, int], WrongLine]:
    """In a file that has changed since the comment, that number may be another line's."""
    comments = [*grade.comments, *(c for part in grade.problems.values() for c in part.comments)]
    places = {(one.file, one.line) for one in comments} - {target.place for target in grade.stale}
    quotes = {}
    for file, line in places:
        source = submission.files.get(file, b"")
        for text in source.decode(errors="replace").split("\n")[line - 1 : line]:
            code, cell = clean(as_typed(text), 400), cell_line(source, line)
            quotes[file, line] = WrongLine(file=file, line=line, code=code, cell=cell)
    return quotes


def _for_student(problem: ProblemResult) -> ProblemResult:
    """Copies what a student may see, so a field that is added later stays hidden."""
    checks = tuple(
        CheckResult(
            id="",
            title=check.title,
            outcome=check.outcome,
            score=check.score,
            max=check.max,
            extra=check.extra,
            message=check.message,
            fault=check.fault,
            file=check.file,
            line=check.line,
            cell=check.cell,
            code=check.code,
        )
        for check in problem.checks
    )
    return ProblemResult(
        score=problem.score,
        max=problem.max,
        attempted=problem.attempted,
        checks=checks,
        public=tuple(check for check in problem.public if check.outcome != "error"),
        mistakes=problem.mistakes,
        advice=problem.advice,
        follow_through=problem.follow_through,
        where=problem.where,
        function=problem.function,
        repair=problem.repair and Repair(diff="", key="", points=problem.repair.points),
    )


def staff_page(course: Course, grade: Grade, result: Result, submission: Submission) -> str:
    template = environment().get_template("staff.html")
    return template.render(
        course=course,
        grade=grade,
        parts=parts_of(course, grade, result.problems, staff=True),
        notes=submission.notes,
        quotes=_commented_lines(grade, submission),
        group=submission.group,
        files=list(_shown_files(submission)),
        passed_over=submission.passed_over,
    )


def _shown_files(submission: Submission) -> Iterator[tuple[str, str, str, str]]:
    """Each used file's name, where it came from, and its text or its picture's address."""
    room = MAX_PICTURES
    for name, raw in sorted(submission.files.items()):
        text = picture = ""
        if name.startswith(PASSED_OVER):
            continue
        if picture_type(name) and len(raw) <= room:
            room -= len(raw)
            with suppress(GraderError):
                shown = shown_picture(raw)
                room -= len(shown) - len(raw)
                picture = f"data:{picture_type(name)};base64,{b64encode(shown).decode()}"
        elif name.endswith(".md") or not name.startswith("written/"):
            text = clean(raw.decode(errors="replace"), MAX_SOURCE) or " "
        origin = submission.origins.get(name)
        yield name, origin.path if origin and origin.path != name else "", text, picture


def check_page(course: Course, problems: dict[str, ProblemResult], error: str = "") -> str:
    """With an `error`, the work could not be read."""
    template = environment().get_template("check.html")
    return template.render(
        course=course,
        problems=problems,
        causes=causes_of(problems),
        passed=[name for name, problem in problems.items() if passes(problem)],
        error=clean(error),
        now=datetime.now().astimezone(),
    )


def write_students(book: Gradebook, students: list[str] | None = None) -> None:
    """Brings the pages of `students`, or of everyone, up to date."""
    course = book.course
    common = [_design(), course.title, repr(course.problems)]
    held = hold_back_pages(book, students)
    wanted = book.students() if students is None else students
    for grade, entry in book.entries([one for one in wanted if one not in held]):
        # The stamp is in the page, so that a kill or a second writer cannot set the two apart.
        work = json.encode([grade, entry.submission, entry.digests])
        stamp = (
            f"{STAMP}{fingerprint([common, entry.verdict and entry.verdict.version, work])} -->\n"
        )
        own, staff = (book.out / folder / grade.page for folder in FOLDERS)
        if not grade.listed or _first_line(own) == stamp == _first_line(staff):
            continue
        submission, result = book.submission(grade.student), book.result(grade.student)
        with replacing(own) as file:
            file.write(stamp + student_page(course, grade, result, submission))
        with replacing(staff) as file:
            file.write(stamp + staff_page(course, grade, result, submission))
    if students is None:
        paths = [path for folder in FOLDERS for path in book.out.glob(f"{folder}/*")]
        # The students are asked for second, since a run may be adding some.
        remove_pages(paths, book.summaries.pages())


def hold_back_pages(book: Gradebook, students: list[str] | None = None) -> set[str]:
    """While students' code runs here, only released pages are on disk. Says whose are not."""
    if not served.is_served(book):
        return set()
    wanted = book.students() if students is None else students
    held = {one for one in wanted if not release.report_is_open(book, one)}
    pages = [book.store.page_and_name(one)[0] for one in held]
    remove_pages(book.out / folder / page for folder in FOLDERS for page in pages)
    return held


def remove_pages(paths: Iterable[Path], kept: Container[str] = ()) -> None:
    """Only those that we wrote."""
    for path in paths:
        if path.name not in kept and path.suffix == ".html" and _first_line(path).startswith(STAMP):
            path.unlink(missing_ok=True)


def _first_line(path: Path) -> str:
    try:
        with path.open("rb", buffering=0) as file:
            return "".join(file.read(80).decode(errors="replace").partition("\n")[:2])
    except FileNotFoundError:
        return ""


@cache
def _design() -> str:
    """Changes with the code and templates that make a page."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.glob("templates/*")])
    return fingerprint([path.read_bytes() for path in paths])
