"""D2L Brightspace. A download has `<user id>-<assignment id> - <name> - <time>/<file name>`.

No gradebook file has that user id, so students are found there by name.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from grader.lms.protocol import Column, Entry, Feedback, filled
from grader.lms.sheet import Row, Sheet, write_table
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.tree import Node

NAME = "brightspace"
KEYS: tuple[str, ...] = ("brightspaceid",)  # A column that staff add, to tell namesakes apart.

PATTERN = re.compile(
    r"(?P<folder>(?P<user>\d+)-\d+ - (?P<name>.+?) - (?P<date>[^-]*?\d{4}),?\s"
    r"(?P<hour>\d\d?)[:_]?(?P<minute>\d\d)\s?(?P<half>[AaPp]\.?[Mm]\.?)?)(?: - (?P<file>.+))?"
)
HEADER = re.compile(
    r"(?P<title>.+) Points Grade(?: <Numeric MaxPoints:(?P<points>[\d.,]+).*>)?", re.I
)
LINE_END = "End-of-Line Indicator"


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    from dateutil import parser

    for node in nodes:
        if found := PATTERN.fullmatch(node.name):
            clock = f"{found['hour']}:{found['minute']} {found['half'] or ''}"
            try:
                if not re.search(r"[A-Za-z]", found["date"]):
                    raise ValueError("the month has no name")
                time: datetime = parser.parse(f"{found['date']} {clock}")
            except ValueError as error:
                raise GraderError(
                    f"Cannot read the time in {node.name!r}. Set Brightspace's language to "
                    "English, and download again."
                ) from error
            yield Entry(
                node.name,
                found["user"],
                (replace(node, name=found["file"] or "files"),),
                name=found["name"],
                submitted_at=time,
                address={"folder": found["folder"]},
            )


def grade_columns(sheet: Sheet) -> list[Column]:
    return [
        Column(index, found["title"], found["points"] or "")
        for index, header in enumerate(sheet.header)
        if (found := HEADER.fullmatch(header))
    ]


def refusal(row: Row, column: Column) -> str:
    return ""


def grade_file(sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
    sheet.column("OrgDefinedId", "Username")
    kept = [sheet.columns[h] for h in ("orgdefinedid", "username") if h in sheet.columns]
    header, *rows = filled(sheet, column, points, kept)
    return ".csv", write_table([[*header, LINE_END], *([*row, "#"] for row in rows)]).encode()


def feedback(address: Mapping[str, str], row: Row | None) -> Feedback:
    return Feedback(f"{address['folder']}/feedback.html" if "folder" in address else "")
