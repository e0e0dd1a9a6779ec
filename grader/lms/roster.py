"""Finds the rows of a sheet that a submission belongs to. Where there is doubt, it finds none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from grader.lms.sheet import GROUPS, IDS, NAMES, Row, Sheet, squash

# A spreadsheet's last row, and Canvas's own.
NOT_STUDENTS = {"", "total", "pointspossible", "studenttest", "teststudent"}
PARTICIPANT = re.compile(r"^(participant|teilnehmer/in) ?(?=\d+$)", re.I)  # Moodle's prefix.


class Match(NamedTuple):
    rows: tuple[Row, ...] = ()
    group: str = ""  # Set if the rows are the members of a group.
    doubt: str = ""  # Why there are no rows.


def plain_id(text: str) -> str:
    """Without what an LMS or a spreadsheet does to an id: #007, '007, 7.0 and Participant 7."""
    text = unicodedata.normalize("NFKC", text).casefold().strip().lstrip("#'")
    number = re.fullmatch(r'(?:=")?0*(\d+)(?:[.,]0+|")?', PARTICIPANT.sub("", text))
    return number[1] if number else text


class Roster:
    def __init__(self, sheet: Sheet, keys: tuple[str, ...]) -> None:
        """`keys` are the headers of the ids that submissions come with."""
        self.sheet, self.keys = sheet, keys
        self.rows: list[Row] = []
        self._by_id: dict[str, list[Row]] = defaultdict(list)
        self._by_name: dict[str, list[Row]] = defaultdict(list)
        self._by_group: dict[str, list[Row]] = defaultdict(list)
        for row in {row.cells: row for row in sheet.rows}.values():
            if squash(row.name or row.get(*IDS)) in NOT_STUDENTS:
                continue
            self.rows.append(row)
            ids = {plain_id(row.get(key)) for key in keys}
            for key in ids - {""}:
                self._by_id[key].append(row)
            for spelling in _spellings(row):
                self._by_name[spelling].append(row)
            self._by_group[squash(row.get(*GROUPS))].append(row)

    def match(self, claims: Iterable[tuple[str, str]]) -> dict[str, Match]:
        """For each pair of a submission's id and name. No row or group goes to two of them."""
        matches = {student: self._match(student, name) for student, name in claims}
        claimants: dict[tuple[str, Row], list[str]] = defaultdict(list)
        for student, match in matches.items():
            if match.rows:
                claimants[match.group, match.rows[0]].append(student)
        for (group, row), students in claimants.items():
            for student in students if len(students) > 1 else ():
                doubt = f"{' and '.join(students)} both fit {group or describe(row)} ({row.place})"
                matches[student] = Match(doubt=doubt)
        return matches

    def _match(self, student: str, name: str) -> Match:
        rows = self._by_id.get(plain_id(student), [])
        members = self._by_group.get(squash(name or student), []) if squash(name or student) else []
        if members and not any(not name or squash(name) in _spellings(row) for row in rows):
            return _group(members, name or student)
        if len(rows) == 1 and name and _is_another(rows[0], name):
            return Match(doubt=f"its id is that of {describe(rows[0])} ({rows[0].place})")
        if not rows:
            named = self._by_name.get(squash(name or student), [])
            # A row with another id is another person, unless a name may be all that we have.
            named_only = not name and NAMES[0] in self.keys
            rows = [row for row in named if named_only or not row.get(*self.keys)]
        if len(rows) > 1:
            places = ", ".join(row.place for row in rows[:5])
            return Match(doubt=f"{len(rows)} students have this name or id ({places})")
        return Match(tuple(rows), doubt="" if rows else f"not in {self.sheet.name}")

    def has(self, student: str) -> bool:
        return plain_id(student) in self._by_id

    def id_of(self, row: Row) -> str:
        """The id that the student's own submission would have."""
        text = row.get(*self.keys, *IDS, *NAMES).lstrip("#") or row.name
        return PARTICIPANT.sub("", text)


def describe(row: Row) -> str:
    return ", ".join(filter(None, (row.name, row.get(*IDS).lstrip("#"))))


def _group(members: list[Row], name: str) -> Match:
    """Downloads drop punctuation from names, which may be all that tells two groups apart."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in members:
        groups[_plain_name(row.get(*GROUPS))].append(row)
    rows = members if len(groups) == 1 else groups.get(_plain_name(name))
    if not rows:
        return Match(doubt=f"it fits the groups {' and '.join(groups)}")
    return Match(tuple(rows), group=rows[0].get(*GROUPS))


def _plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip(" .")


def _spellings(row: Row) -> set[str]:
    """The name with either part first, and after the username, as some sites write it."""
    words = [squash(word) for word in re.split(r"[\s,]+", row.name)]
    turns = {"".join(words[start:] + words[:start]) for start in range(len(words))} - {""}
    prefixes = {"", squash(row.get("username")), squash(row.get("orgdefinedid"))}
    return {prefix + turn for prefix in prefixes for turn in turns}


def _is_another(row: Row, name: str) -> bool:
    """Moodle numbers groups apart from participants, so there the names must have a word alike."""
    if not row.name or not PARTICIPANT.match(row.get("identifier", "id")):
        return False
    if row.get(*GROUPS) and not PARTICIPANT.match(f"{name} 1"):  # Such as "Chen Lab" for Wei Chen.
        return not squash(name).endswith(tuple(_spellings(row)))
    theirs, ours = (
        set(map(squash, re.split(r"[\s,_-]+", text))) - {""} for text in (row.name, name)
    )
    return not theirs & ours and not PARTICIPANT.match(f"{name} 1")
