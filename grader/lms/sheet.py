"""A roster or gradebook file, as an LMS or a spreadsheet saves it."""

import _csv
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from grader.model.errors import GraderError
from grader.model.files import spreadsheet_text
from grader.model.text import decode
from grader.submissions.tree import MB

MAX_SHEET = 64 * MB
MAX_TITLE_ROWS = 30

# Headers, in lower case and with only their letters and digits.
IDS = (
    *("id", "studentid", "sid", "username", "login", "loginid", "netid", "userid", "idnumber"),
    *("studentnumber", "studentcode", "email", "emailaddress", "identifier", "canvasuserid"),
    *("sisuserid", "sisloginid", "orgdefinedid", "brightspaceid", "rosteridentifier"),
    "githubusername",
)
NAMES = ("name", "fullname", "studentname", "student", "vollständigername")
FIRST_NAMES = ("firstname", "givenname", "first", "forename")
LAST_NAMES = ("lastname", "surname", "familyname", "last")
GROUPS = ("group", "groupname", "team", "gruppe")
TIMES = ("lastmodifiedsubmission", "submittedat", "submissiontime", "zuletztgeändertabgabe")
KNOWN = {*IDS, *NAMES, *FIRST_NAMES, *LAST_NAMES, *GROUPS, *TIMES}
# Abbreviations of time zones that have one meaning, and their hours from UTC.
ZONES = {"UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EDT": -4, "EST": -5, "CDT": -5}
ZONES |= {"MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AEST": 10, "AEDT": 11}


def squash(text: str) -> str:
    """Only the letters and digits, in lower case. Marks stay: in many scripts they are vowels."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(sign for sign in text if unicodedata.category(sign)[0] in "LMN")


@dataclass(frozen=True, eq=False)
class Row:
    place: str  # The file and line.
    cells: tuple[str, ...]  # As many as the header has.
    columns: dict[str, int]

    def get(self, *headers: str) -> str:
        """The first of these columns that has a value."""
        values = (self.cells[self.columns[name]] for name in headers if name in self.columns)
        return next(filter(None, values), "")

    @property
    def name(self) -> str:
        name = self.get(*NAMES) or f"{self.get(*FIRST_NAMES)} {self.get(*LAST_NAMES)}"
        return " ".join(name.split())

    def time(self) -> datetime | None:
        """When the student submitted, if the sheet says."""
        text = self.get(*TIMES)
        return read_time(text, self.place) if squash(text) else None


class Sheet:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        try:
            heads = [
                (len(KNOWN.intersection(map(squash, cells))), -index, len(cells), separator)
                for separator in ",;\t|"
                for index, cells in enumerate(islice(_reader(text, separator), MAX_TITLE_ROWS))
            ]
            known, above, _, self.separator = max(heads, key=lambda h: h[:3], default=(0, 0, 0, ""))
            if not known:
                raise GraderError(
                    f"{name} has no header that names the students. It needs a column such as "
                    "ID, Username, Email or Name."
                )
            reader = _reader(text, self.separator, strict=True)
            lines = [(reader.line_num, [c.strip() for c in cells]) for cells in reader][-above:]
        except csv.Error as error:
            raise GraderError(f"{name} is not a well-formed table: {error}.") from error
        self.header = lines[0][1]
        while not self.header[-1]:
            self.header.pop()
        self.columns = {squash(h): i for i, h in reversed(list(enumerate(self.header)))}
        # Beside another column of names, as in our own tables, "Student" holds ids.
        if "student" in self.columns and len(self.columns.keys() & NAMES) > 1:
            self.columns.setdefault("studentcode", self.columns.pop("student"))
        self.rows = [
            self._row(n, cells) for n, cells in lines[1:] if any(cells) and cells != self.header
        ]

    def _row(self, line: int, cells: list[str]) -> Row:
        width, place = len(self.header), f"{self.name}:{line}"
        if any(cells[width:]):
            raise GraderError(f"{place}: more cells than the header has. Is a name missing quotes?")
        row = Row(place, (*cells, *[""] * width)[:width], self.columns)
        for value in map(row.get, IDS):
            if re.fullmatch(r"\d[.,]\d+E\+\d+", value, re.I):
                raise GraderError(
                    f"{place}: a spreadsheet rounded the id {value}. Download it again."
                )
        return row

    def column(self, *headers: str) -> int:
        for header in headers:
            if squash(header) in self.columns:
                return self.columns[squash(header)]
        raise GraderError(f"{self.name} has no column {headers[0]!r}. Is it this LMS's own file?")


def read_sheet(path: Path) -> Sheet:
    with path.open("rb") as file:
        raw = file.read(MAX_SHEET + 1)
    if len(raw) > MAX_SHEET:
        raise GraderError(f"{path} is larger than the limit of {MAX_SHEET // MB} MB.")
    if raw.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise GraderError(f"{path} is a workbook or a zip. Save it as CSV.")
    return Sheet(str(path), decode(raw))


def read_time(text: str, place: str) -> datetime:
    """A whole date and time, with its zone if it names one."""
    from dateutil import parser

    def zone(name: str | None, seconds: int | None) -> int | None:
        return ZONES[name] * 3600 if name and seconds is None else seconds

    # Both readings agree only if the text gives a whole date and time, in a certain order.
    day_first = not re.match(r"\d{4}\D", text)
    with suppress(ValueError, OverflowError, KeyError):
        one = parser.parse(text, default=datetime(2000, 1, 1, 0), tzinfos=zone)
        other = parser.parse(
            text, default=datetime(2004, 3, 2, 1), tzinfos=zone, dayfirst=day_first
        )
        if one == other:
            return one
    raise GraderError(
        f"{place}: cannot be sure what time {text!r} is. Use the file as it was downloaded, in "
        "English, or write times like 2027-01-20 23:59."
    )


def read_points(text: str, place: str) -> float:
    """A number with either decimal mark."""
    found = re.fullmatch(r"(\d+|\d{1,3}(?:[.,\s']\d{3})+(?=[.,]))(?:[.,](\d+))?", text)
    if not found or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise GraderError(
            f"{place}: cannot be sure how many points {text!r} is. Write it like 12.5."
        )
    return float(re.sub(r"\D", "", found[1]) + "." + (found[2] or "0"))


def write_table(rows: Iterable[Sequence[str]], separator: str = ",", quoted: bool = False) -> str:
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    )
    # A lone dash is how Moodle writes "never".
    writer.writerows([cell if cell == "-" else spreadsheet_text(cell) for cell in r] for r in rows)
    return text.getvalue()


def _reader(text: str, separator: str, strict: bool = False) -> "_csv.Reader":
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
