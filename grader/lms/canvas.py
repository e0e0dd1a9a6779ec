"""Canvas. A download is flat: `<name>[_LATE]_<user id>_<attachment id>_<file name>`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from posixpath import splitext

from grader.lms.protocol import Column, Entry, Feedback, filled
from grader.lms.sheet import Row, Sheet, squash, write_table
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.tree import Node

NAME = "canvas"
KEYS: tuple[str, ...] = ("canvasuserid", "id")

END = r"(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
OWNER = r"(?P<name>[\w\x80-\U0010ffff-]*?)(?P<late>_LATE)?"  # \w leaves out combining marks.
PATTERNS = [
    re.compile(rf"(?P<name>)(?P<late>LATE_)?(?P<user>anon_[A-Za-z0-9]{{5}})_{END}"),
    # Long ids first, so that the number in a name such as team_1 is not taken for one.
    *(re.compile(rf"{OWNER}_(?P<user>[1-9]\d{{{n},}})_{END}") for n in (2, 0)),
]
# What people put after their own name, where Canvas would have its two ids.
DATE = re.compile(r"(20\d\d_\d\d?_\d\d?|\d\d?_\d\d?_\d+|20\d\d[01]\d[0-3]\d_\d{1,6})(?!\d)")
# Canvas shows feedback under the name of the student's upload. We can write these, best last.
FEEDBACK_KINDS = (".ipynb", ".zip", ".html")
IDENTITY = (
    *("student", "lastname", "firstname", "id", "sisuserid", "sisloginid", "integrationid"),
    *("rootaccount", "section"),
)


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    if all(node.list for node in nodes):  # Canvas writes no folders, though people unpack some.
        return
    uploads: dict[str, list[tuple[re.Match[str], Node]]] = {}
    for node in nodes:
        found = next(filter(None, (p.fullmatch(node.name) for p in PATTERNS)), None)
        if found and not DATE.match(node.name, found.start("user")):
            uploads.setdefault(found["user"], []).append((found, node))
    for user, files in uploads.items():
        if len({found["name"] for found, _ in files}) > 1:
            continue  # A number that several people share, such as the course's, is no id.
        address = _address([found for found, _ in files])
        for found, node in files:
            yield Entry(
                node.name,
                user,
                (replace(node, name=found["file"] or node.name),),
                name=found["name"],
                marked_late=bool(found["late"]),
                order=int(found["attachment"] or 0),
                address=address,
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


def feedback(address: Mapping[str, str], row: Row | None) -> Feedback:
    if "prefix" not in address:
        return Feedback(problem="Canvas takes feedback only in reply to a file in its download")
    kind = address.get("kind", "")
    if kind in FEEDBACK_KINDS:
        return Feedback(f"{address['prefix']}feedback{kind}")
    return Feedback(
        f"{address['prefix']}feedback.html",
        "Canvas will show the page under the name of their upload, so they must rename it to "
        "feedback.html to open it",
    )


def _address(files: list[re.Match[str]]) -> dict[str, str]:
    """Of the upload whose name suits the feedback best."""
    choices = []
    for found in filter(lambda found: found["attachment"], files):
        kind = splitext(found["file"])[1].lower()
        rank = FEEDBACK_KINDS.index(kind) if kind in FEEDBACK_KINDS else -1 - (kind == ".pdf")
        # Canvas takes the first two numbers between underscores for the ids.
        name = found["name"].replace("_", "")
        prefix = name + found.string[found.end("name") : found.start("file")]
        choices.append((rank, int(found["attachment"]), prefix, kind))
    return dict(zip(("prefix", "kind"), max(choices)[2:], strict=True)) if choices else {}


def _points_row(sheet: Sheet) -> Row:
    for row in sheet.rows:
        if squash(row.name) == "pointspossible":
            return row
    raise GraderError(f"{sheet.name} has no row 'Points Possible'. Export the gradebook again.")
