"""From the gradebook to the files that an LMS takes. Unsettled grades are left out, not blank."""

import zipfile
from pathlib import Path
from typing import NamedTuple

from grader.gradebook import Grade, Gradebook
from grader.lms import blackboard, brightspace, canvas, moodle
from grader.lms.protocol import Column, LmsWithUpload
from grader.lms.roster import Match, Roster, describe
from grader.lms.sheet import IDS, NAMES, Row, Sheet, read_points, read_sheet, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.reports import student_page
from grader.reports.files import draft_of, replacing, write_whole

UPLOADS: dict[str, LmsWithUpload] = {
    "canvas": canvas,
    "moodle": moodle,
    "blackboard": blackboard,
    "brightspace": brightspace,
}
OWN_IDS = ("canvas", "moodle", "brightspace")  # Numbers that would be someone else's elsewhere.


class Upload(NamedTuple):
    files: list[Path]
    summary: str
    left_out: list[str]


def write_upload(
    book: Gradebook, lms: LmsWithUpload, folder: Path, downloaded: Path | None, title: str | None
) -> Upload:
    course, total = book.course, book.scheme.points()
    names = {grade.student: grade.name for grade in book.grades()}
    if book.unfinished:
        raise GraderError("A run of `grader grade` has not finished. Wait for it, or run it again.")
    if book.lms in OWN_IDS and book.lms != lms.NAME:
        raise GraderError(f"This class came from {book.lms}, whose ids mean nothing to {lms.NAME}.")
    if downloaded and downloaded.resolve().parent == folder.resolve():
        raise GraderError(f"Exports replace what is in {folder}. Keep {downloaded.name} elsewhere.")
    if downloaded:
        sheet = read_sheet(downloaded)
    elif lms.NAME == book.lms == canvas.NAME:
        sheet = canvas.new_sheet(title or course.title, f"{total:g}", names)
    else:
        raise GraderError(f"Download the gradebook from {lms.NAME}, and name it with --gradebook.")
    column = _choose_column(sheet, lms.grade_columns(sheet), title, course)
    maximum = column.maximum and read_points(column.maximum, f"{sheet.name}, {column.title}")
    if not maximum or not total:
        raise GraderError(f"{sheet.name} does not give the points of {column.title!r}. Set them.")
    roster = Roster(sheet, lms.KEYS if book.lms == lms.NAME else IDS + NAMES)
    matches = roster.match(names.items())
    # A member with a grade of their own does not take the group's.
    owned = {row for match in matches.values() if not match.group for row in match.rows}
    # A group that was marked before a roster named its members.
    stranded = {
        row: f"move the marks on {student} to each member: enter them again, and remove them there"
        for student, match in matches.items()
        if match.group and any(mark.value for mark in book.marks(student))
        for row in owned.intersection(match.rows)
    }

    points: dict[Row, str] = {}
    pages: dict[str, str] = {}
    left_out = []
    for grade in book.grades():
        match = matches[grade.student]
        rows = [row for row in match.rows if not match.group or row not in owned]
        unsettled = _unsettled(grade, book, match)
        unsettled = unsettled or next((stranded[row] for row in rows if row in stranded), "")
        refusals = {row: lms.refusal(row, column) for row in rows}
        doubt = match.doubt or ("" if rows else "each member has a grade of their own")
        if why := unsettled or doubt or next(filter(None, refusals.values()), ""):
            left_out.append(f"{grade.student} {grade.name}".strip() + f": {why}")
        if unsettled or grade.score is None:
            continue
        scaled = f"{grade.score * maximum / total:.2f}".rstrip("0").rstrip(".")
        points |= {row: scaled for row in rows if not refusals[row]}
        for row in tuple(rows) or (None,):
            if name := lms.feedback_name(grade.student, grade.lms, row):
                pages.setdefault(name, grade.student)
    found = {row for match in matches.values() for row in match.rows}
    left_out += [f"{describe(row)}: no submission" for row in roster.rows if row not in found]

    suffix, content = lms.grade_file(sheet, column, points)
    for old in [*folder.glob(f"{lms.NAME}-grades.*"), folder / f"{lms.NAME}-feedback.zip"]:
        old.unlink(missing_ok=True)
    files = []
    if points:
        files.append(folder / f"{lms.NAME}-grades{suffix}")
        write_whole(files[-1], content)
    if pages:
        files.append(folder / f"{lms.NAME}-feedback.zip")
        _write_feedback(book, files[-1], pages)
    with replacing(folder / f"{lms.NAME}-left-out.txt") as file:
        file.writelines(f"{line}\n" for line in left_out)
    scale = f", scaled from {total:g}" if maximum != total else ""
    summary = f"Grades: {len(points)}, in the column {column.title!r}, out of {maximum:g}{scale}."
    return Upload(files, summary, left_out)


def _choose_column(
    sheet: Sheet, columns: list[Column], title: str | None, course: Course
) -> Column:
    wanted = {squash(name) for name in ([title] if title else [course.title, course.id])}
    named = [c for c in columns if wanted & {squash(c.title), squash(sheet.header[c.position])}]
    fitting = named or ([] if title else columns)
    if len(fitting) == 1:
        return fitting[0]
    if not columns:
        raise GraderError(
            f"{sheet.name} has no column for points. Make the assignment, and download it again."
        )
    headers = "".join(f"\n  {sheet.header[column.position]}" for column in columns)
    raise GraderError(f"Name one of these columns of {sheet.name} with --column:{headers}")


def _unsettled(grade: Grade, book: Gradebook, match: Match) -> str:
    course, late = book.course, grade.late
    if grade.score is None:
        return f"needs attention: {grade.reason}"
    if grade.pending:
        return f"written answers await a marker ({', '.join(grade.pending)})"
    if grade.stale:
        return "the work has changed since it was marked"
    if (course.late.due or course.late.cutoff) and late.unknown:
        return "marked late with no time, so staff must set the penalty"
    # With no due date, only the cut-off costs points.
    deadline = late.due if course.late.due else book.cutoff(grade.student)
    if deadline and not (late.submitted_at or late.ruling):
        times = [course.late.zoned(time) for row in match.rows if (time := row.time())]
        if any(time > deadline for time in times):
            return "late, and graded without the time: grade again with this file as --roster"
    return ""


def _write_feedback(book: Gradebook, target: Path, pages: dict[str, str]) -> None:
    with draft_of(target) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (grade, entry) in zip(pages, book.entries([*pages.values()]), strict=True):
            result = book.result(grade.student)
            archive.writestr(name, student_page(book.course, grade, result, entry.submission.notes))
