"""Moodle. A download has `<name>_<participant or group id>_assignsubmission_file/<file name>`.

Times and groups are in the grading worksheet, which serves as the roster and as the upload.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from grader.lms.protocol import Column, Entry, filled
from grader.lms.roster import plain_id
from grader.lms.sheet import Row, Sheet, squash, write_table
from grader.model.errors import GraderError
from grader.submissions.tree import Node

NAME = "moodle"
KEYS: tuple[str, ...] = ("identifier", "id")

PATTERN = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?")
GRADE = ("Grade", "Bewertung")
MAXIMUM = ("Maximum grade", "Bestwertung")
GRADED_AT = ("Last modified (grade)", "Zuletzt geändert (Bewertung)")
CHANGEABLE = ("gradecanbechanged", "bewertungkanngeändertwerden")
COMMENTS = ("feedbackcomments", "feedbackalskommentar")


def read(nodes: Sequence[Node]) -> Iterator[Entry]:
    for node in nodes:
        if found := PATTERN.fullmatch(node.name):
            own = replace(node, name=found["file"] or "files")
            is_folder = node.name.endswith("_assignsubmission_file")
            address = {"folder": node.name} if is_folder else {}
            student = found["id"] or found["name"]
            yield Entry(node.name, student, (own,), name=found["name"], address=address)


def grade_columns(sheet: Sheet) -> list[Column]:
    grade, maximum = sheet.column(*GRADE), sheet.column(*MAXIMUM)
    maxima = {row.cells[maximum] for row in sheet.rows if row.get(*KEYS)[-1:].isdigit()} - {""}
    if len(maxima) != 1:
        raise GraderError(f"{sheet.name} must give one maximum grade, and gives {sorted(maxima)}.")
    return [Column(grade, sheet.header[grade], maxima.pop())]


def refusal(row: Row, column: Column) -> str:
    locked = squash(row.get(*CHANGEABLE)) in ("no", "nein")
    return "the grade is locked in Moodle" if locked else ""


def grade_file(sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
    sheet.column("Identifier", "ID")
    sheet.column(*GRADED_AT)
    # Uploaded comments, even blank ones, would replace those in Moodle.
    kept = [index for index, header in enumerate(sheet.header) if squash(header) not in COMMENTS]
    # Moodle reads numbers in the user's language. In English, a comma is a spreadsheet's doing.
    if re.search(r",\d\d?$", column.maximum) and "identifier" not in sheet.columns:
        points = {row: text.replace(".", ",") for row, text in points.items()}
    return ".csv", write_table(filled(sheet, column, points, kept)).encode()


def feedback_name(student: str, address: dict[str, str], row: Row | None) -> str:
    """Always by the worksheet's id: Moodle would take a group's id for a participant's."""
    if row is None:
        return ""
    ending = f"_{plain_id(row.get(*KEYS))}_assignsubmission_file"
    if address.get("folder", "").endswith(ending):
        return f"{address['folder']}/feedback.html"
    name = re.sub(r"[^\w -]|_", " ", row.name).strip() or "Participant"
    return f"{name}{ending}_/feedback.html"  # The older form, which every release takes.
