"""From Moodle's download and worksheet to what Moodle is sent, through the real commands.

The course is out of 16, and right code earns 12. The worksheet is out of 50, which makes that 37.5.
It is due on 2 March at 23:59, with 10% off for each day.
"""

from datetime import datetime, timedelta, timezone

import pytest
from books import enter
from downloads import HALF, RIGHT, march, set_due, under, worksheet
from test_export import Trip, left_out

from grader.gradebook import Gradebook
from grader.gradebook.marks import OWN

ON_TIME = "Submitted for grading"
GRANTED = f"Extension granted until: {march(4)}"


@pytest.fixture
def trip(in_process, toy, tmp_path):
    return Trip(in_process, set_due(toy), tmp_path)


def folders(*owners, files=RIGHT):
    return {k: v for o in owners for k, v in under(f"{o}_assignsubmission_file/", files).items()}


def class_seen_at(hour):
    """The worksheet of a teacher whose clock shows the due date at `hour`:59 PM."""

    def at(day, early=0):
        return march(day, f"{hour - early}:59 PM")

    text = worksheet(
        (1, "Ada", ON_TIME, at(2, 1), at(2)),
        (2, "Bo", f"{ON_TIME} - 23 hours late", at(3, 1), at(2)),
        (3, "Cy", f"{ON_TIME} - Extension granted until: {at(5)}", at(5, 1), at(2)),
        (4, "Di", ON_TIME, at(4), at(5)),
        (5, "Ed", "Draft (not submitted)", at(2, 1), at(2)),
        (6, "Flo", f"{ON_TIME} - 40 secs late", at(2), at(2)),
        (7, "Gus", ON_TIME, at(2, 1), at(2)),
        (8, "Hal", "Reopened - 7 days late", at(9), at(2)),
        (9, "Ida", f"{ON_TIME} - 1 day late - Extension granted until: {at(4)}", at(5), at(2)),
    )
    return "\n".join(s.replace("Yes", "No") if "Gus" in s else s for s in text.split("\n"))


def test_all_that_the_worksheet_says_is_used(trip):
    work = folders("Ada_1", "Bo_2", "Cy_3", "Di_4", "Ed_5", "Flo_6", "Gus_7", "Ida_9")
    sheet = class_seen_at(11)
    trip.grade(work)
    unread = left_out(trip.upload("moodle", sheet))
    assert trip.points() == {1: 37.5} and "as --roster" in unread["5 Ed"]

    assert "Reopened, with no new attempt yet: Hal" in trip.grade(
        work, "--roster", trip.sheet(sheet)
    )
    for seen in sheet, class_seen_at(8):
        why = left_out(trip.upload("moodle", seen))
        assert trip.points() == {1: 37.5, 2: 33.75, 3: 37.5, 4: 37.5, 9: 33.75}
    assert "draft" in why["5 Ed"] and "late" in why["6 Flo"] and "locked" in why["7 Gus"]
    assert "reopened" in why["Hal, Participant 8"]
    assert list(trip.readers("moodle").values()) == ["Ada", "Bo", "Cy", "Di", "Ida"]
    page = trip.feedback("moodle")["Bo_2_assignsubmission_file/feedback.html"]
    assert b"Moodle shows this scaled, as 33.75 / 50." in page

    extended = sheet.replace(f"{ON_TIME} - 23 hours late -  - ", f'"{ON_TIME} - {GRANTED}"')
    assert "as --roster" in left_out(trip.upload("moodle", extended))["2 Bo"]
    trip.grade(work, "--roster", trip.sheet(extended))
    with Gradebook(trip.out, trip.course) as book:
        enter(book, "attempt", "5", text=book.attempts("5")[-1].id)
        enter(book, "withdrawn", "1", text="Left the course")
        enter(book, "ruling", "6", points=0, text="Seconds")
    assert left_out(trip.upload("moodle", extended))["Ada, Participant 1"] == "withdrawn"
    assert trip.points() == dict.fromkeys(range(2, 7), 37.5) | {9: 33.75}


@pytest.mark.parametrize("has_due_dates", [True, False])
def test_a_teacher_in_another_zone_costs_nobody_points(trip, has_due_dates):
    """Three hours ahead of the course."""
    due = [march(3, "2:59 AM")] * has_due_dates
    sheet = worksheet(
        (1, "Ada", ON_TIME, march(3, "1:59 AM"), *due),
        (2, "Bo", f"{ON_TIME} - 23 hours late", march(4, "1:59 AM"), *due),
        (3, "Cy", ON_TIME, march(1), *due),
        columns=["Due date"] * has_due_dates,
    )
    trip.grade(folders("Ada_1", "Bo_2", "Cy_3"), "--roster", trip.sheet(sheet))
    trip.upload("moodle", sheet)
    assert trip.points() == ({1: 37.5, 2: 33.75, 3: 37.5} if has_due_dates else {3: 37.5})


def test_a_changed_grade_is_dated_so_that_moodle_takes_it(trip):
    def dates():
        header, *rows = trip.table("moodle-grades.csv")
        return [row[header.index("Last modified (grade)")] for row in rows]

    sheet = worksheet((1, "Ada", ON_TIME, march(1)), (2, "Bo", ON_TIME, march(1)), columns=())
    trip.grade(folders("Ada_1", "Bo_2"), "--roster", trip.sheet(sheet))
    trip.export("moodle", sheet)
    assert dates() == ["-", "-"]
    uploaded = datetime.now(timezone.utc)
    with Gradebook(trip.out, trip.course) as book:
        enter(book, "override", "2", points=16, text="Appeal")
    trip.upload("moodle", sheet)
    # Moodle skips a row that is dated over a minute before its own grade.
    assert trip.points()[2] == 50
    assert datetime.fromisoformat(dates()[1]) + timedelta(minutes=1) > uploaded


# Each group's id is also that of a participant in another group.
MEMBERS = {1: "Blue", 2: "Red", 3: "Blue", 4: "Red", 5: "Default group"}
GROUPS = worksheet(
    *((n, f"Person {'ABCDE'[n - 1]}", ON_TIME, march(1), team) for n, team in MEMBERS.items()),
    columns=["Group"],
)
GROUP_WORK = folders("Red_1", "Default group") | folders("Blue_2", files=HALF)
RED, BLUE = (f"{owner}_assignsubmission_file/feedback.html" for owner in ("Red_1", "Blue_2"))


def test_a_groups_page_reaches_that_group_and_holds_only_what_they_share(trip):
    trip.grade(GROUP_WORK, "--roster", trip.sheet(GROUPS))
    said = trip.export("moodle", GROUPS)
    assert trip.points() == {1: 18.75, 2: 37.5, 3: 18.75, 4: 37.5, 5: 37.5}
    assert trip.readers("moodle") == {RED: "Red", BLUE: "Blue"}
    assert not any(b"Person" in page for page in trip.feedback("moodle").values())
    assert "No feedback for 5: Moodle takes no feedback files for the default group" in said

    trip.upload("moodle", GROUPS.replace("Yes", "No", 1))
    assert list(trip.points()) == [2, 3, 4, 5] and trip.readers("moodle") == {RED: "Red"}

    moved = GROUPS.replace("Blue", "Red", 1)
    assert "1 Person A" in left_out(trip.upload("moodle", moved))

    with Gradebook(trip.out, trip.course) as book:
        enter(book, "override", "2", slot=OWN, points=8, text="Did little of it")
    assert "No feedback for 2, 4" in trip.upload("moodle", GROUPS).notices[0]
    assert (trip.points()[2], trip.points()[4], trip.readers("moodle")) == (
        25,
        37.5,
        {BLUE: "Blue"},
    )


def test_marks_made_before_the_worksheet_came_stay_with_their_group(trip):
    trip.grade(GROUP_WORK)
    with Gradebook(trip.out, trip.course) as book:
        enter(book, "override", "2", "correlate", points=2, text="Sent by mail")
    trip.grade(GROUP_WORK, "--roster", trip.sheet(GROUPS))
    assert trip.upload("moodle", GROUPS).left_out == []
    assert trip.points() == {1: 25, 2: 37.5, 3: 25, 4: 37.5, 5: 37.5}
    assert trip.readers("moodle") == {RED: "Red", BLUE: "Blue"}


def test_a_group_is_extended_once(trip):
    sheet = GROUPS.replace(march(1), march(3)).replace(ON_TIME, f"{ON_TIME} - 1 day late")
    trip.grade(GROUP_WORK, "--roster", trip.sheet(sheet))
    trip.run("extend", "4", "2026-03-04")
    trip.upload("moodle", sheet)
    assert trip.points() == {1: 16.88, 2: 37.5, 3: 16.88, 4: 37.5, 5: 33.75}

    granted = sheet.replace(f"{ON_TIME} - 1 day late -  - ", f'"{ON_TIME} - {GRANTED}"', 1)
    trip.grade(GROUP_WORK, "--roster", trip.sheet(granted))
    trip.upload("moodle", granted)
    assert trip.points() == {1: 18.75, 2: 37.5, 3: 18.75, 4: 37.5, 5: 33.75}
    assert trip.readers("moodle") == {RED: "Red", BLUE: "Blue"}
