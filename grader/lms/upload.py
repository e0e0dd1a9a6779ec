"""From the gradebook to the files that an LMS takes. Unsettled grades are left out, not blank."""

from collections import defaultdict
from pathlib import Path

from msgspec import structs

from grader.gradebook import Grade, Gradebook
from grader.lms import blackboard, brightspace, canvas, moodle
from grader.lms.column import NAMED, GradeColumn
from grader.lms.export import Export, Page, all_grades
from grader.lms.protocol import Feedback, LmsWithUpload
from grader.lms.roster import Roster, describe
from grader.lms.sheet import IDS, NAMES, Row
from grader.model.course import LatePolicy
from grader.model.text import some_of

UPLOADS: dict[str, LmsWithUpload] = {
    "canvas": canvas,
    "moodle": moodle,
    "blackboard": blackboard,
    "brightspace": brightspace,
}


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
        twice = _charged_twice(book, grade) if lms.NAME == book.lms == canvas.NAME else ""
        reasons = [
            *grade.unsettled,
            *filter(None, dict.fromkeys([doubt, twice, *refusals.values()])),
        ]
        if reasons:
            export.leave_out(grade.student, grade.name, "; ".join(reasons))
            waiting.add(grade.group_id)
        if grade.unsettled or twice or grade.score is None:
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


def _charged_twice(book: Gradebook, grade: Grade) -> str:
    """Canvas applies its late policy to each grade that it gets, and no file says if it is on."""
    late, uploads = grade.late, [one.upload.about for one in book.attempts(grade.student)]
    if not (uploads and uploads[-1].marked_late) or book.course.late.canvas_deducts is False:
        return ""
    if grade.unsettled or (late.ruling and not late.percent and book.course.late.canvas_deducts):
        return ""
    return (
        "Canvas calls it late, and may take off points again. If its late policy is off, put "
        "canvas_deducts = false under [late] in course.toml. If it is on, put true and rule 0%"
    )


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
