"""Who may hand in, and the file of their links."""

import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import json, structs

from grader.gradebook import Gradebook, receiving, teams
from grader.gradebook.attempts import TEAM
from grader.lms.roster import Roster, plain_id
from grader.lms.sheet import GROUPS, IDS, NAMES, Row, read_sheet, squash, write_table
from grader.model.errors import GraderError
from grader.model.files import draft_of
from grader.model.text import clean

LINKS_FILE = "links.csv"
NO_GROUP = ("", "-", "none", "no group", "not in a group", "default group")


class Student(NamedTuple):
    name: str
    email: str = ""
    group: str = ""  # As the roster has it, whether or not the course has groups hand in.
    other_groups: tuple[tuple[str, str], ...] = ()  # By assignment, from a column as "Group hw2".


def last_roster(book: Gradebook) -> Path | None:
    """The file that was last given, if it is still there."""
    path = Path(os.fsdecode(book.db.meta("roster file") or ""))
    return path if path.is_file() else None


def enrol(
    book: Gradebook,
    roster: Path | None,
    others: Mapping[str, Student] = {},
    left: Container[str] = (),
) -> dict[str, Student]:
    """By id. With no roster they are those of the last one, or else all who have not `left`."""
    known = {one: book.summaries.name(one) for one in (*book.students(), *book.students("missing"))}
    if roster is None:
        stored = json.decode(book.db.meta("roster") or "{}", type=dict[str, Student])
        _follow(book, {**others, **stored})
        here = {one: name for one, name in known.items() if one not in left}
        found = {one: Student("" if name == one else name) for one, name in here.items()}
        return {**others, **stored} if stored else {**found, **others}
    listed = read_roster(roster, known)
    students = {**others, **listed}
    with book.db.transaction():
        put_class(book, students)
        book.db.put("meta", "roster", json.encode(listed))
        book.db.put("meta", "roster file", bytes(roster.absolute()))
    return students


def put_class(book: Gradebook, students: dict[str, Student]) -> None:
    """These are the whole class, by their ids in the gradebook."""
    with book.db.transaction():
        _follow(book, students)
        receiving.set_missing(book, {key: student.name for key, student in students.items()})


def _follow(book: Gradebook, students: dict[str, Student]) -> None:
    with book.db.transaction():
        receiving.expect(book, {key: student.name for key, student in students.items()})
        teams.follow_roster(book, {key: one.group for key, one in students.items()})
        for key, student in students.items():
            person = book.store.person(key)
            teams.derive(
                book, teams.move(book, structs.replace(person, name=student.name or person.name))
            )


def with_teams(
    book: Gradebook, students: dict[str, Student], assignment: str, released: bool
) -> tuple[dict[str, Student], list[str]]:
    """Each with their group for one assignment of a term, and those who do not follow the roster.

    A change in the column Group may mend a typo, or form teams for the next assignment. So only
    the assignment's own column can change whose work is whose.
    """
    # A newcomer gets a row with no group first, and so is kept out of a group that has work.
    receiving.expect(book, {key: one.name for key, one in students.items()})
    own = {key: dict(one.other_groups).get(squash(assignment)) for key, one in students.items()}
    general = {key: one.group for key, one in students.items() if own[key] is None}
    kept = teams.kept_groups(book, general, released)
    groups = kept | {key: group for key, group in own.items() if group is not None}
    found = {key: one._replace(group=groups.get(key, one.group)) for key, one in students.items()}
    return found, list(kept)


def read_roster(path: Path, known: Mapping[str, str] = {}) -> dict[str, Student]:
    """`known` has the name for each id that a gradebook uses already."""
    roster = Roster(read_sheet(path), IDS + NAMES)
    # Two equal rows with no id may be namesakes, who must not share a link.
    kept = {row.cells for row in roster.rows}
    ids = {row: clean(roster.id_of(row)) for row in roster.sheet.rows if row.cells in kept}
    # The gradebook may know a student by another of their row's ids, as a download gave it.
    for key, match in roster.match((key, "") for key in known.keys() - ids.values()).items():
        for row in () if match.group else match.rows:
            same = known[key] == key or set(_words(known[key])) == set(_words(row.name))
            if same and ids[row] not in known:
                ids[row] = key
    students, places = {}, dict[str, tuple[str, Student]]()
    for row, key in ids.items():
        name, email = clean(row.name), clean(row.get("email", "emailaddress"))
        student = Student(name, email, _group(row.get(*GROUPS)), _other_groups(row))
        if key.startswith(TEAM) or (not row.get(*IDS) and row.columns.keys() & set(IDS)):
            raise GraderError(f"{row.place}: this student needs an id.")
        place, earlier = places.setdefault(plain_id(key), (row.place, student))
        if place == row.place:
            students[key] = student
        elif earlier != student or not row.get(*IDS):  # Or else it is one student, listed twice.
            raise GraderError(
                f"{place} and {row.place} are both {key}. Give each an id of its own."
            )
    if not students:
        raise GraderError(f"{path} lists no students.")
    return students


def _group(cell: str) -> str:
    return "" if cell.casefold() in NO_GROUP else clean(cell)


def _other_groups(row: Row) -> tuple[tuple[str, str], ...]:
    filled = [header for header in row.columns if header.startswith("group") and row.get(header)]
    return tuple((header.removeprefix("group"), _group(row.get(header))) for header in filled)


def _words(name: str) -> list[str]:
    return name.casefold().replace(",", " ").split()


def write_links(out: Path, rows: list[tuple[str, str, str]]) -> None:
    with draft_of(out / LINKS_FILE) as draft:
        draft.touch(0o600)
        draft.write_bytes(write_table([("student", "name", "link"), *rows]).encode())
