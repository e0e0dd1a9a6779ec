"""Moodle. A download has `<name>_<participant or group id>_assignsubmission_file/<file name>`.

All else is in the grading worksheet, which serves as the roster and as the upload.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from grader.lms.protocol import Column, Entry, Feedback, filled
from grader.lms.roster import plain_id
from grader.lms.sheet import GROUPS, Row, Sheet, read_time, squash, write_table
from grader.model.course import Course, LatePolicy
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import LmsStatus
from grader.model.text import clean
from grader.submissions.tree import Node

NAME = "moodle"
KEYS: tuple[str, ...] = ("identifier", "id")

PATTERN = re.compile(
    r"(?P<owner>(?P<name>.+?)(?:_(?P<id>\d+))?)_assignsubmission_[a-z]+(?:_(?P<file>.*))?"
)
GRADE = ("Grade", "Bewertung")
MAXIMUM = ("Maximum grade", "Bestwertung")
GRADED_AT = ("Last modified (grade)", "Zuletzt geändert (Bewertung)")
CHANGEABLE = ("gradecanbechanged", "bewertungkanngeändertwerden")
COMMENTS = ("feedbackcomments", "feedbackalskommentar")
# Moodle gives a delay's two largest units. For each: its seconds, and those of the next.
UNITS = {
    "year": (365 * 86400, 86400),
    "day": (86400, 3600),
    "hour": (3600, 60),
    "min": (60, 1),
    "sec": (1, 1),
}
STATUSES = (
    "Submitted|Draft|Reopened|No submission|"
    "Zur Bewertung abgegeben|Entwurf|Erneut geöffnet|Keine Abgabe"
)
AMOUNT = rf"(\d+) ({'|'.join(UNITS)})s? "


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    for node in nodes:
        if found := PATTERN.fullmatch(node.name):
            own = replace(node, name=found["file"] or "files")
            folder = f"{found['owner']}_assignsubmission_file{'' if found['file'] is None else '_'}"
            student, address = found["id"] or found["name"], {"folder": folder}
            yield Entry(node.name, student, (own,), name=found["name"], address=address)


def status(row: Row, late: LatePolicy) -> LmsStatus | None:
    """What a row says besides the time. None if it is not from a worksheet."""
    if not _is_worksheet(row.columns):
        return None
    text, own_due = row.get("status"), row.get("duedate").strip("-")
    reopened = bool(re.match("Reopened|Erneut geöffnet", text, re.I))
    granted = re.search(r"Extension granted until:(.*?)(?: -(?: |$)|$)", text, re.I)
    late_by: tuple[float, float] | None = None
    if (delay := re.search(rf"(?:{AMOUNT})+late", text, re.I)) and not reopened:
        amounts = re.findall(AMOUNT, delay[0].lower())
        least = sum(int(count) * UNITS[unit][0] for count, unit in amounts)
        late_by = (least, least + UNITS[amounts[0][1]][1] - 1)
    elif text.lower().startswith("submitted for grading") and "late" not in text.lower():
        late_by = (0, 0) if own_due or "duedate" not in row.columns else None
    return LmsStatus(
        due=_date(own_due, row, late),
        extension=_date(granted[1].strip() if granted else "", row, late),
        late_by=late_by,
        draft=bool(re.match("Draft|Entwurf", text, re.I)),
        unknown="" if re.match(STATUSES, text, re.I) else clean(text.partition(" - ")[0], 100),
        reopened=reopened,
        locked=_locked(row),
    )


def summary(row: Row, late: LatePolicy) -> str:
    """A hash of all in a worksheet's row that bears on the grade, or "" for any other row."""
    if not (said := status(row, late)):
        return ""
    try:
        time = row.time()
    except GraderError:
        time = None
    # Counted from the due date, so that the zone of whoever downloaded it makes no difference.
    start = said.due or late.zoned(datetime(2000, 1, 1))
    times = [moment and late.zoned(moment) - start for moment in (time, said.extension)]
    facts = (times, said.late_by, said.draft, said.reopened, row.get(*GROUPS))
    return fingerprint(repr(facts) + said.unknown)


def check_language(sheet: Sheet) -> None:
    """Refuses a worksheet whose headers we cannot read: it would pass for a plain roster."""
    # In any language a row starts with a word and a number, and has a maximum such as 50.00.
    alike = all(
        re.fullmatch(r"\D+\d+", row.cells[0])
        and any(re.fullmatch(r"\d+[.,]\d\d+", cell) for cell in row.cells)
        for row in sheet.rows
    )
    if sheet.rows and alike and len(sheet.header) >= 7 and not _is_worksheet(sheet.columns):
        raise GraderError(
            f"{sheet.name} is a worksheet in a language that grader cannot read, so drafts and "
            "lateness would be missed. Set your Moodle language to English, and download it again."
        )


def grade_columns(sheet: Sheet) -> list[Column]:
    grade, maximum = sheet.column(*GRADE), sheet.column(*MAXIMUM)
    maxima = {row.cells[maximum] for row in sheet.rows if row.get(*KEYS)[-1:].isdigit()} - {""}
    if len(maxima) != 1:
        raise GraderError(f"{sheet.name} must give one maximum grade, and gives {sorted(maxima)}.")
    return [Column(grade, sheet.header[grade], maxima.pop())]


def refusal(row: Row, column: Column) -> str:
    return "the grade is locked in Moodle" if _locked(row) else ""


def grade_file(sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
    sheet.column("Identifier", "ID")
    sheet.column(*GRADED_AT)
    # Uploaded comments, even blank ones, would replace those in Moodle.
    kept = [index for index, header in enumerate(sheet.header) if squash(header) not in COMMENTS]
    # Moodle reads numbers in the user's language. In English, a comma is a spreadsheet's doing.
    if re.search(r",\d\d?$", column.maximum) and "identifier" not in sheet.columns:
        points = {row: text.replace(".", ",") for row, text in points.items()}
    return ".csv", write_table(filled(sheet, column, points, kept)).encode()


def restamped(sheet: Sheet, upload: bytes, again: bool) -> bytes:
    """Moodle skips a row that is dated before its own last change to that grade.

    So a row is dated now if it has a grade there, or if we are exporting `again`. Moodle reads the
    date with PHP's `strtotime`, which knows only English, and this form.
    """
    table, now = Sheet(sheet.name, upload.decode()), datetime.now(timezone.utc)
    rows, dated = [list(row.cells) for row in table.rows], table.column(*GRADED_AT)
    for cells in rows:
        if again or cells[dated].strip("-"):
            cells[dated] = now.isoformat(timespec="seconds")
    return write_table([table.header, *rows]).encode()


def feedback(address: Mapping[str, str], row: Row | None) -> Feedback:
    """Moodle takes a folder's number for a group's id if there are groups, else for a student's."""
    if row is None:
        return Feedback()
    if folder := address.get("folder"):
        if re.search(r"_\d+_assignsubmission_file_?$", folder):
            return Feedback(f"{folder}/feedback.html")
        return Feedback(problem="Moodle takes no feedback files for the default group")
    if row.get(*GROUPS):
        return Feedback(problem="only Moodle's own download gives the group's id")
    name = re.sub(r"[^\w -]|_", " ", row.name).strip() or "Participant"
    # The form with a last "_", which every release takes.
    return Feedback(f"{name}_{plain_id(row.get(*KEYS))}_assignsubmission_file_/feedback.html")


def _is_worksheet(columns: Mapping[str, int]) -> bool:
    return any(squash(header) in columns for header in GRADED_AT)


def _locked(row: Row) -> bool:
    return squash(row.get(*CHANGEABLE)) in ("no", "nein")


def _date(text: str, row: Row, late: LatePolicy) -> datetime | None:
    try:
        return late.zoned(read_time(text, row.place)) if text else None
    except GraderError:
        if late.due or late.cutoff:
            raise
        return None  # No score depends on it.
