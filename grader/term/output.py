"""The term's table, its pages, and its upload for an LMS."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import json

from grader.gradebook import Gradebook
from grader.gradebook.store import page_name
from grader.gradebook.term_link import LINK_FILE, TermLink, term_link
from grader.lms.column import GradeColumn
from grader.lms.export import Export
from grader.lms.protocol import LmsWithUpload
from grader.lms.roster import Roster, describe
from grader.lms.sheet import IDS, NAMES
from grader.model.files import write_csv, write_whole
from grader.model.text import clean, some_of
from grader.reports import environment, write_students
from grader.reports.pages import STAMP, remove_pages
from grader.reports.templating import points
from grader.term.standing import NOTHING, Cell, Standing, Term

TEMPLATES = Path(__file__).parent / "templates"


def link_assignments(term: Term, rewrite_pages: bool = True) -> None:
    """Each then shows the term to its students, and says that its scores are before late days."""
    for one in term.assignments:
        link = TermLink(
            file=os.path.relpath(term.path.resolve(), one.out.resolve()),
            late_days=term.has_late_days and one.settings.most_late_days != 0,
        )
        if one.course and link != term_link(one.out):
            write_whole(one.out / LINK_FILE, json.encode(link))
            if one.book and rewrite_pages:
                with Gradebook(one.out, one.course) as book:
                    write_students(book)


def write_term(term: Term, standings: list[Standing], out: Path) -> None:
    def write(path: Path, template: str, **values: object) -> None:
        page = environment(TEMPLATES).get_template(template).render(term=term, **values)
        write_whole(path, f"{STAMP}term -->\n{page}".encode(errors="replace"))

    pages, taken = {}, set[str]()
    for standing in standings:
        person = standing.person
        page = pages[person.id] = page_name(person.id, f"{person.id}.html".lower() in taken)
        taken.add(page.lower())
        own = term.standing(person, for_student=True)
        write(out / "students" / page, "term-student.html", standing=own)
    remove_pages(out.glob("students/*"), set(pages.values()))
    concerns = concerns_of(standings)
    write(out / "index.html", "term.html", standings=standings, pages=pages, concerns=concerns)
    names = [one.name for one in term.assignments]
    header = ["student", "name", "total", "late_days_left", "dropped", "waiting_for", *names]
    header += [f"{name}_late_days" for name in names]
    write_csv(out / "term.csv", [header, *map(_record, standings)])


def _record(standing: Standing) -> list[str | float | None]:
    cells, total = standing.cells, standing.total
    return [
        *(standing.person.id, standing.person.name),
        *(total and round(total, 2), standing.left),
        " ".join(cell.assignment.name for cell in cells if cell.dropped),
        " ".join(cell.assignment.name for cell in cells if cell.waits),
        *(None if cell.percent is None else round(float(cell.percent), 2) for cell in cells),
        *(cell.late_days for cell in cells),
    ]


def table(term: Term, standings: list[Standing]) -> str:
    """For the terminal. A dropped score is in brackets."""
    rows = [["student", *(one.name for one in term.assignments), "total", "late days left"]]
    for standing in standings:
        scores = (_in_short(cell) for cell in standing.cells)
        rows.append(
            [clean(standing.person.id), *scores, points(standing.total), f"{standing.left}"]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _in_short(cell: Cell) -> str:
    if cell.percent is None:
        return cell.state if cell.state == "excused" else points(None)
    return ("({})" if cell.dropped else "{}").format(points(float(cell.percent)))


def concerns_of(standings: list[Standing]) -> list[str]:
    """What keeps a total from being settled, or from being shown, and whom it concerns."""
    found: dict[str, list[str]] = defaultdict(list)
    for standing in standings:
        for concern in _concerns(standing):
            found[concern].append(standing.person.id)
    return [f"{concern} ({some_of(who, 20)})" for concern, who in sorted(found.items())]


def _concerns(standing: Standing) -> Iterator[str]:
    for cell in standing.cells:
        why = (cell.why or cell.state) if cell.waits else ""
        if why == NOTHING:
            why += ", so list them under `zero` or `excused`"
        elif not (why or cell.released):
            why = "not released, so release it in `grader serve`, or set `released = true`"
        if why:
            yield f"{cell.assignment.name}: {why}"


def plan_export(
    term: Term,
    standings: list[Standing],
    lms: LmsWithUpload,
    folder: Path,
    downloaded: Path | None,
    column: str | None,
) -> Export:
    """The totals that are settled, and made of scores that the student has been given."""
    # With a roster the ids are its own, and with none they are all from one source.
    sources = {"" if term.settings.roster else book.lms for book in term.books.values()}
    source = sources.pop() if len(sources) == 1 else ""
    names = {person.id: person.name for person in term.people}
    upload = GradeColumn(lms, source, folder, downloaded, column, [term.settings.title], 100, names)
    keys = lms.KEYS if source == lms.NAME else IDS + NAMES
    if lms.NAME == "moodle":  # Its participants' numbers are for one worksheet alone.
        keys = tuple(key for key in keys if key not in lms.KEYS)
    roster = Roster(upload.sheet, keys)
    known_as = {}
    for person in term.people:  # A bare number under another header may be someone else's.
        ids = (*(one for one in person.other_ids if not one.isdigit()), person.id)
        known_as[person.id] = next(filter(roster.has, ids), person.id)
    matches = roster.match((known_as[student], name) for student, name in names.items())
    export = Export(lms.NAME)
    for standing in standings:
        person, match = standing.person, matches[known_as[standing.person.id]]
        reasons = [*_concerns(standing)] or ["excused from everything"] * (standing.total is None)
        if len(match.rows) != 1:
            reasons.append(match.doubt or "that is a group's name")
        reasons += filter(None, (lms.refusal(row, upload.column) for row in match.rows))
        if reasons or standing.total is None:
            export.leave_out(person.id, person.name, "; ".join(reasons))
        else:
            upload.enter(match.rows, standing.total, person.name or person.id)
    found = {row for match in matches.values() for row in match.rows}
    export.left_out += [f"{describe(r)}: not in the term" for r in roster.rows if r not in found]
    upload.finish(export)
    return export
