"""From each LMS's download to its upload, through the real commands.

The course is out of 16: Ada earns 12 and Bo 6. The columns are out of 50.
"""

import csv
import io
import re
import zipfile

import downloads
import nbformat
import pytest
from books import enter
from downloads import HALF, RIGHT, put, set_due, under
from msgspec import structs

from grader.gradebook import Gradebook
from grader.lms.upload import UPLOADS, plan_upload
from grader.model.course import load_course
from grader.model.errors import GraderError


def heading(page):
    return re.search("<h1>(.*?)</h1>", page.decode())[1]


def left_out(export):
    return dict(line.split(": ", 1) for line in export.left_out)


class Trip:
    def __init__(self, grader, course, folder):
        self.grader, self.course, self.folder, self.out = grader, course, folder, folder / "out"

    def run(self, *arguments):
        done = self.grader(*arguments, "--course", self.course.root, "--out", self.out)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def canvas_deducts(self, value):
        path = self.course.root / "course.toml"
        text = re.sub("canvas_deducts.*\n", "", path.read_text())
        path.write_text(text.replace("[late]\n", f"[late]\ncanvas_deducts = {value}\n"))

    def sheet(self, content):
        return put(self.folder, {"sheet.csv": content}) / "sheet.csv"

    def grade(self, files, *options):
        return self.run("grade", put(self.folder / "download.zip", files), "--jobs", 1, *options)

    def export(self, lms, sheet, *options):
        return self.run("export", lms, "--gradebook", self.sheet(sheet), *options)

    def upload(self, lms, sheet, column=None):
        """As `export`, and quicker."""
        with Gradebook(self.out, self.course) as book:
            export = plan_upload(book, UPLOADS[lms], self.out / "export", self.sheet(sheet), column)
            export.write(self.out / "export")
        return export

    def table(self, name, encoding="utf-8", separator=","):
        text = (self.out / "export" / name).read_bytes().decode(encoding)
        return list(csv.reader(io.StringIO(text), delimiter=separator))

    def feedback(self, lms):
        with zipfile.ZipFile(self.out / "export" / f"{lms}-feedback.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def readers(self, lms):
        """Whom each page of the feedback is headed for."""
        return {name: heading(page) for name, page in self.feedback(lms).items()}

    def points(self):
        """Moodle's upload, by participant."""
        header, *rows = self.table("moodle-grades.csv")
        return {int(row[0].split()[1]): float(row[header.index("Grade")]) for row in rows}

    def page(self, student):
        return (self.out / "students" / f"{student}.html").read_text().partition("\n")[2]

    def assert_unsettled_are_listed(self, lms):
        left_out = (self.out / "export" / f"{lms}-left-out.txt").read_text().splitlines()
        cy, di, ed = left_out[-3:]
        assert "needs attention" in cy and "await a marker" in di and "no submission" in ed


@pytest.fixture
def trip(in_process, toy, tmp_path):
    return Trip(in_process, set_due(toy), tmp_path)


def test_canvas_round_trip(trip):
    trip.grade(downloads.CANVAS)
    said = trip.export("canvas", downloads.CANVAS_BOOK, "--column", "hw 1")
    assert "scaled from 16" in said and "4102 okorobo: marked late with no time" in said
    assert trip.table("canvas-grades.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "HW 1 (5501)"],
        ["Points Possible", "", "", "", "", "50.00"],
        ["Quill, Ada", "4101", "001", "aquill", "A", "37.5"],
    ]
    assert trip.readers("canvas") == {"quillada_4101_88002_feedback.html": "quillada"}
    assert said.index("Left out") < said.index("Upload")
    trip.assert_unsettled_are_listed("canvas")

    with Gradebook(trip.out, trip.course) as book:
        enter(book, "ruling", "4102", points=50, text="Five days")
        enter(book, "override", "4104", "bounds", points=4, text="Right")
    assert "4102 okorobo: Canvas calls it late" in trip.run("export", "canvas")
    assert "4102" not in [row[1] for row in trip.table("canvas-grades.csv")]
    trip.canvas_deducts("false")
    trip.run("export", "canvas")
    rows = trip.table("canvas-grades.csv")
    assert {row[1]: row[-1] for row in rows[1:]} == {
        "": "16",
        "4101": "12",
        "4102": "3",
        "4104": "16",
    }
    assert "okorobo_LATE_4102_88007_feedback.zip" in trip.feedback("canvas")

    excused = downloads.CANVAS_BOOK.replace("5.00,,100", "5.00,EX,100")
    assert "excused" in trip.upload("canvas", excused, "HW 1").left_out[0]
    assert "4101" not in [row[1] for row in trip.table("canvas-grades.csv")]
    for column in None, "HW 2":
        with pytest.raises(GraderError, match=r"--column:\n  HW 0 \(5500\)\n  HW 1 \(5501\)$"):
            trip.upload("canvas", downloads.CANVAS_BOOK, column)
    with pytest.raises(GraderError, match="does not give the points"):
        trip.upload("canvas", downloads.CANVAS_BOOK.replace("50.00", "0.00"), "HW 1")
    with pytest.raises(GraderError, match="came from canvas"):
        trip.upload("moodle", downloads.MOODLE_BOOK)


def test_work_past_a_cutoff_with_no_due_date_is_not_exported_in_full(trip):
    path = trip.course.root / "course.toml"
    path.write_text(path.read_text().replace("\ndue = ", "\ncutoff = "))
    assert "has a deadline" in trip.grade(downloads.MOODLE)
    assert "7302 Bo Okoro: this file says more" in trip.export("moodle", downloads.MOODLE_BOOK)
    assert [row[0] for row in trip.table("moodle-grades.csv")[1:]] == ["Participant 7301"]


def test_moodle_round_trip(trip):
    trip.grade(downloads.MOODLE)
    assert "as --roster" in left_out(trip.upload("moodle", downloads.MOODLE_BOOK))["7302 Bo Okoro"]

    trip.grade(downloads.MOODLE, "--roster", trip.sheet(downloads.MOODLE_BOOK))
    trip.export("moodle", downloads.MOODLE_BOOK)
    header, *rows = trip.table("moodle-grades.csv")
    assert header == downloads.MOODLE_BOOK.partition("\n")[0].split(",")[:-1]
    assert [(row[0], row[4]) for row in rows] == [
        ("Participant 7301", "37.5"),
        ("Participant 7302", "16.88"),
    ]
    assert trip.readers("moodle") == {
        "Ada Quill_7301_assignsubmission_file/feedback.html": "Ada Quill",
        "Bo Okoro_7302_assignsubmission_file_/feedback.html": "Bo Okoro",
    }
    trip.assert_unsettled_are_listed("moodle")

    german = (
        "ID,Vollständiger Name,Bewertung,Bestwertung,Zuletzt geändert (Bewertung)\n"
        'Teilnehmer/in7301,Ada Quill,,"50,00",-\n'
    )
    with Gradebook(trip.out, trip.course) as book:
        enter(book, "override", "7301", points=12, text="Agreed")
    trip.upload("moodle", german)
    assert trip.table("moodle-grades.csv")[1][2] == "37,5"
    nothing = trip.upload("moodle", downloads.MOODLE_BOOK.replace("Yes", "No"))
    assert "locked" in nothing.left_out[0]
    assert not (trip.out / "export/moodle-grades.csv").exists()
    assert not (trip.out / "export/moodle-feedback.zip").exists()


def test_a_moodle_group_reaches_its_members_and_not_the_participant_with_its_number(
    in_process, toy
):
    trip = Trip(in_process, toy, toy.root.parent)
    trip.grade(under("Team Red_7303_assignsubmission_file/", RIGHT))
    trip.upload("moodle", downloads.MOODLE_BOOK)
    rows = trip.table("moodle-grades.csv")[1:]
    assert [(row[1], row[4]) for row in rows] == [("Ada Quill", "37.5"), ("Bo Okoro", "37.5")]
    assert trip.readers("moodle") == {
        "Team Red_7303_assignsubmission_file/feedback.html": "Team Red"
    }


def test_a_group_with_two_submissions_is_left_out(in_process, toy):
    trip = Trip(in_process, toy, toy.root.parent)
    trip.grade(under("Team Red/", RIGHT) | under("team_red/", HALF))
    upload = trip.upload("moodle", downloads.MOODLE_BOOK)
    assert (
        not (upload.grades or upload.pages)
        and "Team Red and team_red both fit" in upload.left_out[0]
    )


def test_blackboard_round_trip(trip):
    trip.grade(downloads.BLACKBOARD)
    trip.export("blackboard", downloads.BLACKBOARD_BOOK.replace('","', '"\t"').encode("utf-16"))
    expected = [
        ["Last Name", "First Name", "Username", "HW 1 [Total Pts: 50 Score] |55012"],
        ["Quill", "Ada", "a_quill", "37.5"],
        ["Okoro", "Bo", "bokoro", "16.88"],
    ]
    assert trip.table("blackboard-grades.xls", "utf-16", "\t") == expected
    trip.assert_unsettled_are_listed("blackboard")

    trip.upload("blackboard", downloads.BLACKBOARD_BOOK.replace("Quill", "=1+1"))
    expected[1][0] = "'=1+1"
    assert trip.table("blackboard-grades.csv", "utf-8-sig") == expected
    with pytest.raises(GraderError, match="no column for points"):
        trip.upload("blackboard", downloads.BLACKBOARD_BOOK.replace("50 Score", "50 Percentage"))


def test_brightspace_round_trip(trip):
    trip.grade(downloads.BRIGHTSPACE)
    trip.export("brightspace", downloads.BRIGHTSPACE_BOOK)
    column = "HW 1 Points Grade <Numeric MaxPoints:50 Weight:5>"
    assert trip.table("brightspace-grades.csv") == [
        ["OrgDefinedId", "Username", column, "End-of-Line Indicator"],
        ["#001", "#aquill", "37.5", "#"],
        ["#002", "#bokoro", "16.88", "#"],
    ]
    assert trip.readers("brightspace") == {
        "60311-9042 - Ada Quill - Mar 2, 2026 105 PM/feedback.html": "Ada Quill",
        "60312-9042 - bokoro Bo Okoro - Mar 3, 2026 900 AM/feedback.html": "bokoro Bo Okoro",
    }
    trip.assert_unsettled_are_listed("brightspace")

    namesakes = downloads.BRIGHTSPACE_BOOK + "#006,#aquill2,Quill,Ada,,#"
    assert "2 students have this name" in trip.upload("brightspace", namesakes).left_out[0]
    assert [row[1] for row in trip.table("brightspace-grades.csv")[1:]] == ["#bokoro"]
    trip.upload(
        "brightspace", namesakes.replace("Indicator", "Indicator,Brightspace ID") + ",60311"
    )
    assert trip.table("brightspace-grades.csv")[1] == ["#006", "#aquill2", "37.5", "#"]


def test_a_plain_class_goes_to_any_lms_by_any_id(trip):
    trip.grade(under("AQuill/", RIGHT) | under("002/", HALF) | under("stranger/", HALF))
    assert "stranger: not in" in trip.upload("canvas", downloads.CANVAS_BOOK, "HW 1").left_out[0]
    rows = trip.table("canvas-grades.csv")[2:]
    assert {row[1]: row[-1] for row in rows} == {"4101": "37.5", "4102": "18.75"}
    refused = trip.grader("export", "canvas", "--course", trip.course.root, "--out", trip.out)
    assert refused.returncode == 2 and "--gradebook" in refused.stderr


def test_any_class_has_a_zip_of_its_settled_pages(trip):
    trip.grade(under("ada/", RIGHT) | under("bo/", HALF) | under("di/", downloads.ANSWERED))
    assert "di: answers await a marker" in trip.run("export", "pages")
    pages = {name: page.decode() for name, page in trip.feedback("pages").items()}
    assert pages == {"ada.html": trip.page("ada"), "bo.html": trip.page("bo")}


def test_canvas_feedback_opens_under_the_name_of_the_upload(in_process, toy):
    """Canvas shows a reply under the name of the file that it answers."""
    trip = Trip(in_process, toy, toy.root.parent)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(downloads.SCALE)])
    files = {
        "ada_4101_88001_hw.zip": downloads.zipped(HALF),
        "ada_4101_88002_correlate.py": downloads.CORRELATE,
        "bo_4102_88003_hw.ipynb": nbformat.writes(notebook),
        "cy_4103_88004_scale.py": downloads.SCALE,
        "anon_x7Kp2_88005_scale.py": downloads.SCALE,
    }
    trip.grade(files)
    assert "Feedback for 4103, anon_x7Kp2: Canvas will show" in trip.run("export", "canvas")
    feedback = trip.feedback("canvas")
    with zipfile.ZipFile(io.BytesIO(feedback.pop("ada_4101_88001_feedback.zip"))) as archive:
        assert heading(archive.read("feedback.html")) == "ada"
    notebook = nbformat.reads(feedback.pop("bo_4102_88003_feedback.ipynb").decode(), 4)
    nbformat.validate(notebook)
    assert "<h1>bo</h1>" in notebook.cells[0].outputs[0].data["text/html"]
    assert list(feedback) == ["cy_4103_88004_feedback.html", "anon_x7Kp2_88005_feedback.html"]
    assert all(b"Rename this file" in page.splitlines()[0] for page in feedback.values())


def test_a_grade_from_older_checks_is_never_exported(trip):
    trip.grade({"ada_4101_88001_scale.py": downloads.SCALE})
    assert "Grades: 1" in trip.run("export", "canvas")
    checks = trip.course.solutions / "checks/test_scale.py"
    checks.write_text(checks.read_text().replace("atol=1e-9", "atol=0.1"))
    for target in "canvas", "pages":
        said = trip.run("export", target)
        assert "4101 ada: " in said and "older checks" in said and "nothing to upload" in said
    assert {path.suffix for path in (trip.out / "export").iterdir()} == {".txt"}
    trip.run("grade", "--jobs", 1)
    assert "Grades: 1" in trip.run("export", "canvas")


def test_a_late_mark_with_no_due_date_waits_for_staff(in_process, toy):
    trip = Trip(in_process, toy, toy.root.parent)
    trip.grade({"bo_LATE_4102_88001_scale.py": downloads.SCALE})
    said = trip.run("export", "canvas")
    assert "4102 bo: " in said and "nothing to upload" in said


def test_an_extension_settles_a_late_mark(trip):
    trip.grade({"bo_LATE_4102_88001_scale.py": downloads.SCALE})
    trip.run("extend", "4102", "2026-03-05")
    trip.canvas_deducts("false")
    trip.run("export", "canvas")
    assert trip.table("canvas-grades.csv")[2][1::4] == ["4102", "6"]

    # It says nothing of an upload that comes when it is over.
    assert "marked late with no time" in trip.grade(
        {"bo_LATE_4102_88009_hw.zip": downloads.zipped(RIGHT)}
    )
    trip.run("extend", "4102", "2026-03-05")
    trip.run("export", "canvas")
    assert trip.table("canvas-grades.csv")[2][1::4] == ["4102", "12"]


def test_where_canvas_deducts_a_late_grade_leaves_only_with_no_penalty_of_ours(trip):
    trip.grade({"bo_LATE_4102_88001_scale.py": downloads.SCALE})
    trip.canvas_deducts("true")
    for percent in 10, 0:
        with Gradebook(trip.out, trip.course) as book:
            enter(book, "ruling", "4102", points=percent, text="A day")
        assert ("Canvas calls it late" in trip.run("export", "canvas")) == bool(percent)


def test_a_rosters_wrong_time_or_team_is_undone_by_mending_it(trip):
    def grade(day, team):
        rows = f"ID,Group,Submitted at\ns1,,2026-03-{day} 12:00\ns2,{team},2026-03-01 12:00\n"
        trip.grade(under("s1/", RIGHT) | under("Owls/", HALF), "--roster", trip.sheet(rows))
        with Gradebook(trip.out, trip.course) as book:
            return {
                one.student: (one.score, len(book.attempts(one.student))) for one in book.grades()
            }

    assert grade("01", "Owls") == {"s1": (12, 1), "s2": (6, 1)}
    assert grade("03", "Olws") == {"s1": (10.8, 1)}
    assert grade("01", "Owls") == {"s1": (12, 1), "s2": (6, 1)}


def test_a_time_with_no_zone_follows_the_courses_zone(trip):
    trip.grade(
        under("s1/", RIGHT), "--roster", trip.sheet("ID,Submitted at\ns1,2026-03-03 03:00\n")
    )
    moved = structs.replace(trip.course.late, timezone="America/Los_Angeles")
    for late in trip.course.late, moved:
        with Gradebook(trip.out, structs.replace(trip.course, late=late)) as book:
            assert book.grade("s1").score == 10.8


def test_a_download_with_no_roster_keeps_the_rosters_names(trip):
    trip.grade(downloads.CANVAS)
    trip.grade(downloads.CANVAS, "--roster", trip.sheet(downloads.CANVAS_BOOK))
    trip.grade(downloads.CANVAS)
    with Gradebook(trip.out, trip.course) as book:
        assert book.grade("4101").name == "Quill, Ada"


def test_a_new_written_problem_finds_its_answers_with_no_download(trip):
    path = trip.course.root / "course.toml"
    asked = path.read_text()
    path.write_text("written = false\n" + asked)
    trip.grade(under("ada/", RIGHT | {"mine.pdf": "%PDF"}) | under("bo/", HALF))
    path.write_text(asked + '\n[problems.why]\ntitle = "Why"\nwritten = 1\n')
    trip.run("grade", "--jobs", 1)
    with Gradebook(trip.out, load_course(path.parent)) as book:
        assert [(g.score, g.pending) for g in book.grades()] == [(12, ("bounds", "why")), (6, ())]
