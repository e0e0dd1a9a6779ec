"""From the gradebook to the files that an LMS takes. Unsettled grades are left out, not blank."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from grader.gradebook import Grade, Gradebook
from grader.lms import blackboard, brightspace, canvas, moodle
from grader.lms.export import Export, Page, all_grades
from grader.lms.protocol import Column, Feedback, LmsWithUpload
from grader.lms.roster import Roster, describe
from grader.lms.sheet import GROUPS, IDS, NAMES, Row, Sheet, read_points, read_sheet, squash
from grader.model.course import LatePolicy
from grader.model.errors import GraderError
from grader.model.text import decode, some_of

UPLOADS: dict[str, LmsWithUpload] = {
    "canvas": canvas,
    "moodle": moodle,
    "blackboard": blackboard,
    "brightspace": brightspace,
}
NAMED = 50  # Students in one notice.
ABOVE_MAXIMUM = {
    "moodle": "Moodle would skip such a grade, so each is written as the maximum. "
    "Give the rest in an extra credit item.",
    "brightspace": 'Turn on "Can Exceed" for the item, or Brightspace cuts each to the maximum.',
}
OWN_IDS = ("canvas", "moodle", "brightspace")  # Numbers that would be someone else's elsewhere.


class GradeColumn:
    """One column of the gradebook file that an LMS gave, being filled in."""

    def __init__(
        self,
        lms: LmsWithUpload,
        source: str,  # The LMS whose ids the students have, if any.
        folder: Path,
        downloaded: Path | None,
        column: str | None,
        titles: list[str],  # That the column may have, if none is named.
        total: float,  # What the scores are out of.
        names: dict[str, str],  # By id.
    ) -> None:
        if source in OWN_IDS and source != lms.NAME:
            raise GraderError(
                f"This class came from {source}, whose ids mean nothing to {lms.NAME}."
            )
        if downloaded and downloaded.resolve().parent == folder.resolve():
            raise GraderError(
                f"Exports replace what is in {folder}. Keep {downloaded.name} elsewhere."
            )
        if downloaded:
            sheet = read_sheet(downloaded)
        elif lms.NAME == source == canvas.NAME:
            sheet = canvas.new_sheet(column or titles[0], f"{total:g}", names)
        else:
            raise GraderError(
                f"Download the gradebook from {lms.NAME}, and name it with --gradebook. "
                "With no LMS, use `grader export pages`."
            )
        self.lms, self.folder, self.sheet, self.total = lms, folder, sheet, total
        self.column = _choose_column(sheet, lms.grade_columns(sheet), column, titles)
        _, title, maximum = self.column
        self.maximum = read_points(maximum, f"{sheet.name}, {title}") if maximum else 0
        if not self.maximum or not total:
            raise GraderError(f"{sheet.name} does not give the points of {title!r}. Set them.")
        self._points: dict[Row, str] = {}
        self._above: list[str] = []  # With extra credit.

    def enter(self, rows: Sequence[Row], score: float, name: str) -> str:
        """Returns what the student must be told, if the LMS will show another figure."""
        most = self.maximum
        worth = round(score * most / self.total, 2)
        is_capped = worth > most and self.lms.NAME == moodle.NAME
        text = f"{most if is_capped else worth:.2f}".rstrip("0").rstrip(".")
        self._points |= dict.fromkeys(rows, text)
        if worth > most and rows:
            self._above.append(name)
        if is_capped:
            return f"Moodle takes no grade above its maximum, so it shows {most:g}."
        scaled = f"{self.lms.NAME.title()} shows this scaled, as {text} / {most:g}."
        return "" if most == self.total else scaled

    def finish(self, export: Export) -> None:
        lms, points, above, most = self.lms, self._points, self._above, self.maximum
        file = lms.grade_file(self.sheet, self.column, points)  # It refuses another LMS's file.
        export.grades = file if points else None
        if lms.NAME == moodle.NAME and points:
            export.notices += _moodle_notices(file[1], self.folder, export, self.sheet)
        if above and lms.NAME in ABOVE_MAXIMUM:
            export.notices.append(
                f"Extra credit takes {len(above)} grade(s) above {most:g}: "
                f"{', '.join(above[:NAMED])}. {ABOVE_MAXIMUM[lms.NAME]}"
            )
        scale = f", scaled from {self.total:g}" if most != self.total else ""
        export.summary = (
            f"Grades: {len(points)}, in the column {self.column.title!r}, out of {most:g}{scale}."
        )


def plan_upload(
    book: Gradebook, lms: LmsWithUpload, folder: Path, downloaded: Path | None, column: str | None
) -> Export:
    """What would be written into `folder`, from the gradebook file that the LMS gave."""
    course, total, grades = book.course, book.scheme.points(), list(all_grades(book))
    names, titles = {grade.student: grade.name for grade in grades}, [course.title, course.id]
    upload = GradeColumn(lms, book.lms, folder, downloaded, column, titles, total, names)
    roster = Roster(upload.sheet, lms.KEYS if book.lms == lms.NAME else IDS + NAMES)
    matches = roster.match(map(_known_as, grades))
    # A member with a grade of their own does not take the group's.
    owned = {row for match in matches.values() if not match.group for row in match.rows}

    export = Export(lms.NAME)
    pages: dict[Feedback, list[Page]] = defaultdict(list)
    waiting = set()  # Groups with a member who is left out, whom the group's page would reach.
    for grade in grades:
        match = matches[_known_as(grade)[0]]
        rows = [row for row in match.rows if not match.group or row not in owned]
        refusals = {
            r: lms.refusal(r, upload.column) or _not_as_graded(grade, r, course.late) for r in rows
        }
        doubt = match.doubt or ("" if rows else "each member has a grade of their own")
        reasons = [*grade.unsettled, *filter(None, dict.fromkeys([doubt, *refusals.values()]))]
        if reasons:
            export.leave_out(grade.student, grade.name, "; ".join(reasons))
            waiting.add(grade.group_id)
        if grade.unsettled or grade.score is None:
            continue
        taken = [row for row in rows if not refusals[row]]
        scaled = upload.enter(taken, grade.score, grade.name or grade.student)
        # Canvas's anonymous ids are in no gradebook file, though it has their uploads.
        if not reasons or (doubt and grade.student.startswith("anon_")):
            place = lms.feedback(grade.lms, rows[0] if rows else None)
            pages[place].append(Page(book, grade.student, grade, scaled, bool(place.problem)))
    found = {row for match in matches.values() for row in match.rows}
    gone = roster.match(map(_known_as, book.grades(book.students("withdrawn"))))
    withdrawn = {row: "withdrawn" for match in gone.values() for row in match.rows}
    for row in roster.rows:
        if row not in found:
            why = withdrawn.get(row) or _reopened(row, course.late) or "no submission"
            export.left_out.append(f"{describe(row)}: {why}")
    _place_pages(export, pages, waiting - {""})
    upload.finish(export)
    if any(grade.before_late_days for grade in grades):
        export.notices.append("These grades are before late days, which `grader term` applies.")
    return export


def _known_as(grade: Grade) -> tuple[str, str]:
    """The id and name under which to look for a student in the LMS's file."""
    identifier = grade.lms.get("identifier")
    return (identifier, "") if identifier else (grade.student, grade.name)


def _choose_column(
    sheet: Sheet, columns: list[Column], title: str | None, usual: list[str]
) -> Column:
    wanted = {squash(name) for name in ([title] if title else usual)}
    named = [c for c in columns if wanted & {squash(c.title), squash(sheet.header[c.position])}]
    fitting = named or ([] if title else columns)
    if len(fitting) == 1:
        return fitting[0]
    if not columns:
        raise GraderError(
            f"{sheet.name} has no column for points. Make the assignment, and download it again."
        )
    headers = "".join(f"\n  {sheet.header[column.position]}" for column in columns)
    raise GraderError(f"Name one of these columns of {sheet.name} with --column:{headers}")


def _reopened(row: Row, late: LatePolicy) -> str:
    status = moodle.status(row, late)
    return "reopened in Moodle, with no new attempt yet" if status and status.reopened else ""


def _not_as_graded(grade: Grade, row: Row, policy: LatePolicy) -> str:
    """A grade is settled on what the gradebook was told. This row may say more."""
    late, status = grade.late, moodle.status(row, policy)
    if grade.override:
        return ""
    if status and "worksheet" in grade.lms:
        differs = grade.lms["worksheet"] != moodle.summary(row, policy)
    else:
        differs = bool(status and (status.draft or status.unknown or status.reopened))
        deadline = late.due if policy.due else policy.cutoff
        if deadline and not (late.submitted_at or late.ruling):
            time = row.time()
            differs |= bool(time and policy.zoned(time) > policy.zoned(deadline))
            differs |= bool(status and status.late_by and status.late_by[1] and not late.extended)
    if not differs:
        return ""
    return _reopened(row, policy) or (
        "this file says more of the submission than was known when it was graded, so grade a "
        "fresh download with this file as --roster"
    )


def _place_pages(export: Export, pages: dict[Feedback, list[Page]], waiting: set[str]) -> None:
    """A file that reaches a whole group may hold only what is true of each member."""
    problems: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for (name, problem), own in pages.items():
        group = own[0].grade.group_id
        if name and (group or len(own) > 1):
            own = [_for_group(page) for page in own]
            if group in waiting:
                name, problem = "", "a group's page waits until none of its members is left out"
            elif len({page.html() for page in own}) > 1:
                name, problem = "", "a group gets one page, and these members' pages differ"
        if name:
            export.pages[name] = own[0]
        if problem:
            problems[bool(name), problem] += [page.student for page in own]
    for (sent, problem), students in problems.items():
        what = "Feedback" if sent else "No feedback"
        export.notices.append(f"{what} for {some_of(students, NAMED)}: {problem}.")
    if problems:
        export.notices.append("`grader export pages` gives each student's own page, to hand back.")


def _for_group(page: Page) -> Page:
    grade = structs.replace(page.grade, student="", name=page.grade.group)
    return page._replace(grade=grade)


def _moodle_notices(upload: bytes, folder: Path, export: Export, sheet: Sheet) -> list[str]:
    notices = [
        "Moodle ignores a grade that has changed there since the worksheet was downloaded. Upload "
        "the grades before the feedback, and download a fresh worksheet for each later export."
    ]
    with suppress(OSError, GraderError):
        earlier = read_sheet(folder / "moodle-grades.csv")
        if rows := moodle.ignored(earlier, Sheet("", decode(upload))):
            names = some_of([row.name or describe(row) for row in rows], NAMED)
            notices.append(
                f"The last export gave {names} another grade on this same worksheet. If you "
                "uploaded that, Moodle will ignore these grades and still take the pages: export "
                "again on a fresh worksheet."
            )
    if any(row.get(*GROUPS) for row in sheet.rows) and export.pages:
        notices.append(
            "Moodle 4.5 gives each folder of feedback to the group with its number. Older releases "
            "give it to the participant with that number, so check whom Moodle's confirmation "
            "page names."
        )
    return notices
