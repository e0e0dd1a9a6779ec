"""Which rows of the assignments' gradebooks are one student's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from grader.gradebook import Gradebook
from grader.lms.column import OWN_IDS
from grader.lms.roster import Roster, plain_id
from grader.lms.sheet import IDS, NAMES, Sheet
from grader.lms.upload import UPLOADS
from grader.model.errors import GraderError
from grader.term.settings import TermSettings


@dataclass
class Person:
    id: str
    name: str = ""
    other_ids: tuple[str, ...] = ()  # From the roster.
    rows: dict[str, list[str]] = field(default_factory=dict)  # Their ids in each assignment.


def people_of(
    term: TermSettings, books: Mapping[str, Gradebook], sheet: Sheet | None
) -> list[Person]:
    sources = {book.lms for book in books.values()}
    if not sheet and ("moodle" in sources or (len(sources) > 1 and sources & {*OWN_IDS})):
        raise GraderError(
            f"The ids from {' and '.join(sorted(sources & {*OWN_IDS}))} do not carry over between "
            'these assignments. Name the class list in term.toml, as roster = "roster.csv".'
        )
    roster = Roster(sheet, IDS + NAMES) if sheet else None
    listed = {roster.id_of(row): row for row in roster.rows} if roster else {}
    found = {name: _ids(book, roster) | term.assignments[name].ids for name, book in books.items()}
    # Ids that differ only in case are one student's, unless one list has both.
    clashes = {
        plain
        for ids in (listed, *({*each.values()} for each in found.values()))
        for plain, count in Counter(map(plain_id, ids)).items()
        if count > 1
    }
    people: dict[str, Person] = {}

    def person(student: str, name: str) -> Person:
        key = student if plain_id(student) in clashes else plain_id(student)
        known = people.setdefault(key, Person(student))
        known.name = known.name or name
        return known

    for student, row in listed.items():
        person(student, row.name).other_ids = tuple(filter(None, map(row.get, IDS)))
    for assignment, book in books.items():
        missing, names = set(book.students("missing")), book.summaries.names()
        for row_id in sorted(names, key=missing.__contains__):
            rows = person(found[assignment][row_id], names[row_id]).rows.setdefault(assignment, [])
            if not (rows and row_id in missing):  # Their work came under another id.
                rows.append(row_id)
    return sorted(people.values(), key=lambda one: one.id.casefold())


def _ids(book: Gradebook, roster: Roster | None) -> dict[str, str]:
    """The term's id for each of a gradebook's."""
    names, numbered = (
        book.summaries.names(),
        book.lms == "moodle",
    )  # It numbers each assignment afresh.
    ids = {student: f"Participant {student}" if numbered else student for student in names}
    if roster:
        own = UPLOADS[book.lms].KEYS if book.lms in OWN_IDS else IDS + NAMES
        matches = Roster(roster.sheet, () if numbered else own).match(names.items())
        for student, match in matches.items():
            if match.rows and not match.group:
                ids[student] = roster.id_of(match.rows[0])
    return ids
