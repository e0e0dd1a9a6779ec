"""Canvas. A download is flat: `<name>[_LATE]_<user id>_<attachment id>_<file name>`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from grader.lms.protocol import Column, Entry, filled
from grader.lms.sheet import Row, Sheet, squash, write_table
from grader.model.errors import GraderError
from grader.submissions.tree import Node

NAME = "canvas"
KEYS: tuple[str, ...] = ("canvasuserid", "id")

END = r"(?:(?P<attachment>\d+)_(?P<file>.+)|(?:text|link)\.html)"
PATTERNS = [
    re.compile(rf"(?P<name>)anon(?P<late>_LATE)?_(?P<user>[A-Za-z0-9]{{5}})(?P<anon>)_{END}"),
    # Long ids first, so that the number in a name such as team_1 is not taken for one.
    *(re.compile(rf"(?P<name>[\w-]*?)(?P<late>_LATE)?_(?P<user>\d{{{n},}})_{END}") for n in (3, 1)),
]
IDENTITY = (
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid", "integrationid"),
    *("rootaccount", "section"),
)


def read(nodes: Sequence[Node]) -> Iterator[Entry]:
    if all(node.list for node in nodes):  # Canvas writes no folders, though people unpack some.
        return
    for node in nodes:
        if found := next(filter(None, (p.fullmatch(node.name) for p in PATTERNS)), None):
            user, late, anonymous = found["user"], found["late"] or "", "anon" in found.groupdict()
            name = "anon" if anonymous else found["name"].replace("_", "")
            prefix = f"{name}{late}_{user}_{found['attachment']}_"
            yield Entry(
                node.name,
                f"anon_{user}" if anonymous else user,
                (replace(node, name=found["file"] or node.name),),
                name=found["name"],
                marked_late=bool(late),
                address={"prefix": prefix} if found["attachment"] else {},
            )


def new_sheet(title: str, maximum: str, names: dict[str, str]) -> Sheet:
    """Stands in for a downloaded gradebook: Canvas finds students by id, and a column by title."""
    rows = [[name, user, "", "", "", ""] for user, name in names.items() if user.isdigit()]
    header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", title]
    points = ["Points Possible", "", "", "", "", maximum]
    return Sheet("the Canvas download", write_table([header, points, *rows]))


def grade_columns(sheet: Sheet) -> list[Column]:
    points = _points_row(sheet)
    return [
        Column(index, re.sub(r" \(\d+\)$", "", header), points.cells[index])
        for index, header in enumerate(sheet.header)
        if squash(header) not in IDENTITY and points.cells[index][:1].isdigit()
    ]


def refusal(row: Row, column: Column) -> str:
    return "excused in Canvas" if row.cells[column.position].upper() == "EX" else ""


def grade_file(sheet: Sheet, column: Column, points: dict[Row, str]) -> tuple[str, bytes]:
    sheet.column("ID")  # Without it Canvas would match by name, and take the first namesake.
    kept = [sheet.columns[header] for header in IDENTITY if header in sheet.columns]
    rows = {_points_row(sheet): column.maximum} | points
    return ".csv", write_table(filled(sheet, column, rows, kept)).encode()


def feedback_name(student: str, address: dict[str, str], row: Row | None) -> str:
    # Canvas needs the id of the one member whose name a group's files were downloaded under.
    prefix = address.get("prefix", "")
    return f"{prefix}feedback.html" if f"_{student.removeprefix('anon_')}_" in prefix else ""


def _points_row(sheet: Sheet) -> Row:
    for row in sheet.rows:
        if squash(row.name) == "pointspossible":
            return row
    raise GraderError(f"{sheet.name} has no row 'Points Possible'. Export the gradebook again.")
