"""Each LMS's download and the roster, as `grader grade` reads them."""

from datetime import datetime, timezone

import pytest
from downloads import (
    BLACKBOARD,
    BRIGHTSPACE,
    CANVAS,
    CANVAS_BOOK,
    GRADESCOPE,
    HALF,
    MOODLE,
    MOODLE_BOOK,
    OTHER_SCALE,
    RIGHT,
    SCALE,
    attempt,
    put,
    receipt,
    set_due,
    under,
    zipped,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.authoring.init import create_course
from grader.lms import read_class
from grader.lms.sheet import Sheet, read_points, write_table
from grader.model.errors import GraderError


def utc(*parts):
    return datetime(2026, 3, *parts, tzinfo=timezone.utc)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return set_due(create_course(tmp_path_factory.mktemp("course")))


@pytest.fixture(params=["download", "download.zip"])
def read(request, course, tmp_path):
    def read(files, roster=None, cutoff=None):
        path = roster and put(tmp_path, {"roster.csv": roster}) / "roster.csv"
        download = read_class(put(tmp_path / request.param, files), course, path, lambda _: cutoff)
        students = {submission.student: submission for submission in download}
        assert len(download) == len(students)
        return download, students

    return read


@pytest.mark.parametrize(
    ("lms", "files", "ada", "bo", "time"),
    [
        ("canvas", CANVAS, "4101", "4102", None),
        ("moodle", MOODLE, "7301", "7302", None),
        ("blackboard", BLACKBOARD, "a_quill", "bokoro", utc(2, 13, 5, 9)),
        ("brightspace", BRIGHTSPACE, "60311", "60312", utc(2, 13, 5)),
        ("gradescope", GRADESCOPE, "ada@example.edu", "bo@example.edu", utc(2, 13, 5, 9, 123456)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("wrapper", ["", "submissions/"])
def test_recognises(read, lms, files, ada, bo, time, wrapper):
    download, students = read(under(wrapper, files) | {"__MACOSX/._x": "", ".DS_Store": ""})
    assert download.lms == lms
    assert students[ada].files == {name: text.encode() for name, text in RIGHT.items()}
    assert students[ada].submitted_at == time
    assert students[bo].files.keys() == HALF.keys()
    assert students[bo].marked_late == (lms == "canvas")
    assert len(students) == (3 if lms == "gradescope" else 4)


def test_a_plain_class_keeps_its_ids_and_each_fault_stays_with_its_student(read):
    ids = ["Zoë Ünal", "a [b] (c)", "dom\\user", "j.doe"]
    files = {f"{student}/src/scale.py": SCALE for student in ids}
    files |= {"z.zip": zipped(HALF), "bad.zip": "PK", "r.rar": "Rar!", "roster.txt": ""}
    download, students = read(files)
    assert (download.lms, set(students)) == ("", {*ids, "z", "bad", "r"})
    assert {name for name, each in students.items() if each.unreadable} == {"bad", "r"}
    assert "roster.txt" in download.notices[0]


def test_a_zip_of_a_plain_class(course, tmp_path):
    files = under("class/s1/", HALF) | under("class/s2/", HALF) | {"class/s2/../../x": ""}
    first, second = read_class(put(tmp_path / "all.zip", files), course)
    assert (first.student, first.unreadable, second.student) == ("s1", "", "s2")
    assert "leaves its archive" in second.unreadable
    for name, prefix in ("class.zip", "class/s1/src/"), ("one.zip", "s1/hw/src/"):
        (only,) = read_class(put(tmp_path / name, under(prefix, HALF)), course)
        assert only.student == "s1"


def test_what_is_no_class_is_refused(read):
    with pytest.raises(GraderError, match="is one submission"):
        read(RIGHT)


@pytest.mark.parametrize("files", [BLACKBOARD, BRIGHTSPACE], ids=["blackboard", "brightspace"])
@pytest.mark.parametrize(("cutoff", "number"), [(None, 2), (utc(2, 12), 1), (utc(1), 1)])
def test_the_latest_attempt_before_the_cutoff_counts_whole(read, files, cutoff, number):
    ada = next(iter(read(files, cutoff=cutoff)[1].values()))
    assert ada.files.keys() == (RIGHT if number == 2 else HALF).keys()
    assert ada.files["scale.py"].decode() == (SCALE if number == 2 else OTHER_SCALE)
    assert f"Attempt {number} of 2 counts, from {ada.submitted_at:%Y-%m-%d %H:%M}" in ada.notes[0]


def test_canvas_names(read):
    names = ["team_1_4101_88001_", "zoë_4102_88002_", "anon_x7Kp2_88009_", "a_7_9_"]
    files = {f"{prefix}scale.py": SCALE for prefix in names} | {"bo_4103_text.html": "Sorry"}
    _, students = read(files | {"latecomer.zip": zipped(HALF)})
    assert {name: bool(each.files) for name, each in students.items()} == {
        **dict.fromkeys(["4101", "4102", "anon_x7Kp2", "7", "latecomer"], True),
        "4103": False,
    }


def test_a_blackboard_receipt_gives_the_zone_and_mangled_names(read):
    text = receipt("Ada Quill (aq)", [("scale.py", "mangled~1")], zone="EST")
    text = text.replace("Name:", "Naam:")
    _, students = read({"HW_1_aq_poging_2026-03-02-13-05-09.txt": text, "mangled~1": SCALE})
    assert (list(students), students["aq"].submitted_at) == (["aq"], utc(2, 18, 5, 9))
    assert students["aq"].files.keys() == {"scale.py"}


def test_a_blackboard_comment_is_not_taken_for_the_list_of_files(read):
    comment = "\tOriginal filename: scale.py\n\tFilename: loose"
    files = attempt("aq", "Ada", "2026-03-02-13-05-09", {"a.txt": ""}, comment=comment)
    assert not read(files | {"loose": SCALE})[1]["aq"].files


def test_every_member_of_a_group_is_credited(read):
    _, students = read(under("Team Red_7303_assignsubmission_file/", RIGHT), MOODLE_BOOK)
    assert {name: (each.name, each.group) for name, each in students.items()} == {
        "7301": ("Ada Quill", "Team Red"),
        "7302": ("Bo Okoro", "Team Red"),
    }
    assert students["7301"].files == students["7302"].files != {}


def test_a_folder_is_a_student_before_it_is_a_group(read):
    _, students = read(under("1/", HALF) | under("red/", HALF), "ID,Group\n1,2\n2,1\n3,Red\n4,Red")
    assert list(students) == ["1", "3", "4"]


def test_times_are_kept_for_a_due_date_that_is_set_later(tmp_path):
    course, folder = create_course(tmp_path / "course"), put(tmp_path / "class", MOODLE)
    sheet = MOODLE_BOOK.replace("Tuesday, 3 March", "mardi 3 mars")
    ada, bo, *_ = read_class(folder, course, put(tmp_path, {"w.csv": sheet}) / "w.csv")
    assert (ada.submitted_at, bo.submitted_at) == (utc(2, 13, 5), None)


def test_canvas_groups_come_from_the_roster(read):
    roster = "name,canvas_user_id,user_id,group_name\nAda,4101,1,Team Red\nBo,4102,2,Team Red\n"
    assert list(read(under("teamred_4102_88001_", HALF), roster)[1]) == ["4101", "4102"]


def test_a_moodle_group_is_not_taken_for_the_participant_with_its_number(read):
    download, students = read(under("Team Blue_7303_assignsubmission_file/", HALF), MOODLE_BOOK)
    assert students["7303"].name == "Team Blue"
    assert "Missing: Cy Sample, Participant 7303." in download.notices


def test_the_moodle_worksheet_gives_times(read):
    assert "no submission has a time" in read(MOODLE)[0].notices[0]
    download, students = read(MOODLE, MOODLE_BOOK)
    assert students["7301"].submitted_at == utc(2, 13, 5)
    assert download.notices == ["Missing: Ed Sample, Participant 7305."]


@pytest.mark.parametrize(
    "time", ["02/03/2026 13:05", "2 March 2026", "Montag, 2. März 2026, 13:05"]
)
def test_a_doubtful_time_is_refused(read, time):
    with pytest.raises(GraderError, match=r"roster\.csv:2: cannot be sure what time"):
        read(MOODLE, MOODLE_BOOK.replace("Monday, 2 March 2026, 1:05 PM", time))


def test_missing_unknown_and_same_named_students_are_listed(read):
    download, students = read(CANVAS | {"quillada_9999_1_scale.py": SCALE}, CANVAS_BOOK)
    assert students["4101"].name == "Quill, Ada"
    unknown, missing, same = download.notices
    assert unknown.startswith("Unknown: 9999 quillada: not in")
    assert (missing, same[:21]) == ("Missing: Sample, Ed, 4105.", "Same name: 4101, 9999")


ROSTER = "ID,Name\n007,Zoë Ünal\ns2,Bo Okoro\n"


@pytest.mark.parametrize(
    "roster",
    [
        ROSTER.encode("cp1252"),
        ROSTER.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + ROSTER.replace(",", ";")).encode("utf-8-sig"),
        "Class list, autumn\n\n" + ROSTER.replace("\n", ",,\n,,\n"),
        ROSTER.replace("007", "7").replace("s2", " S2 "),
        "Surname,First name,Student ID\nÜnal,Zoë,#007\nOkoro,Bo,s2",
    ],
)
def test_a_roster_as_spreadsheets_save_it(read, roster):
    download, students = read(under("007/", HALF) | under("s2/", HALF), roster)
    assert [each.name for each in students.values()] == ["Zoë Ünal", "Bo Okoro"]
    assert not [notice for notice in download.notices if notice.startswith(("Missing", "Unknown"))]


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        ("s1\ns2\n", "no header"),
        ("ID,Name\n1.23E+08,Ada\n", ":2: a spreadsheet rounded"),
        ("ID,Name\ns1,Quill, Ada\n", ":2: more cells"),
        ('ID,Name\ns1,"Ada\ns2,Bo\n', "well-formed"),
        (zipped({"xl/workbook.xml": ""}), "Save it as CSV"),
    ],
    ids=range(5),
)
def test_a_bad_roster_is_refused_with_its_cause(read, roster, cause):
    with pytest.raises(GraderError, match=cause):
        read(under("s1/", HALF), roster)


@settings(derandomize=True)
@given(st.integers(0, 10**7), st.sampled_from([",.", ".,", " ,"]))
def test_points_read_the_same_in_any_locale(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_points(text, "") == cents / 100


@settings(derandomize=True)
@given(st.lists(st.text('a,;\t"\n é', min_size=1).filter(str.strip)), st.sampled_from(",;\t"))
def test_a_table_reads_back_as_written(names, separator):
    text = write_table([["ID", "Name"], *(["1", name] for name in names)], separator)
    assert [row.cells[1] for row in Sheet("", text).rows] == [name.strip() for name in names]
