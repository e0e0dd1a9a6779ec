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
    march,
    put,
    receipt,
    set_due,
    under,
    worksheet,
    zipped,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.authoring.init import create_course
from grader.lms import moodle, read_class
from grader.lms.sheet import Sheet, read_points, write_table
from grader.model.errors import GraderError
from grader.model.records import LmsStatus


def utc(*parts):
    return datetime(2026, 3, *parts, tzinfo=timezone.utc)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return set_due(create_course(tmp_path_factory.mktemp("course")))


@pytest.fixture(params=["download", "download.zip"])
def read(request, course, tmp_path):
    def read(files, roster=None):
        """The download, and each student's last attempt."""
        path = roster and put(tmp_path, {"roster.csv": roster}) / "roster.csv"
        download = read_class(put(tmp_path / request.param, files), course, path)
        students = {attempts[-1].student: attempts[-1] for attempts in download.attempts()}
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
    assert students[ada].code == {name: text.encode() for name, text in RIGHT.items()}
    assert students[ada].submitted_at == time
    assert students[bo].code.keys() == HALF.keys()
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
    (first,), (second,) = read_class(put(tmp_path / "all.zip", files), course).attempts()
    assert (first.student, first.unreadable, second.student) == ("s1", "", "s2")
    assert "leaves its archive" in second.unreadable
    for name, prefix in ("class.zip", "class/s1/src/"), ("one.zip", "s1/hw/src/"):
        ((only,),) = read_class(put(tmp_path / name, under(prefix, HALF)), course).attempts()
        assert only.student == "s1"


def test_what_is_no_class_is_refused(read):
    with pytest.raises(GraderError, match="is one submission"):
        read(RIGHT)


@pytest.mark.parametrize("files", [BLACKBOARD, BRIGHTSPACE], ids=["blackboard", "brightspace"])
def test_every_attempt_is_read_by_itself_oldest_first(read, files):
    first, second = next(read(files)[0].attempts())
    assert first.submitted_at < second.submitted_at
    assert first.code == {"scale.py": OTHER_SCALE.encode()}
    assert second.code == {name: text.encode() for name, text in RIGHT.items()}


def test_canvas_names(read):
    names = ["team_1_4101_88001_", "zoë_4102_88002_", "anon_x7Kp2_88009_", "a_7_9_"]
    names += ["zoe\u0308_4104_88004_", "สมศักดิ์_4105_88005_", "शर्मा_LATE_4106_88006_"]
    names += ["LATE_anon_Qw3rt_88010_", "LATE_anon_12345_88011_"]
    files = {f"{prefix}scale.py": SCALE for prefix in names} | {"bo_4103_text.html": "Sorry"}
    files |= {"LATE_anon_Qw3rt_88012_correlate.py": RIGHT["correlate.py"]}
    _, students = read(files | {"latecomer.zip": zipped(HALF)})
    assert {name: len(each.code) for name, each in students.items()} == {
        **dict.fromkeys(["4101", "4102", "4104", "4105", "4106", "7", "latecomer"], 1),
        **{"anon_x7Kp2": 1, "anon_12345": 1, "anon_Qw3rt": 2, "4103": 0},
    }
    late = {name for name, each in students.items() if each.marked_late}
    assert late == {"4106", "anon_Qw3rt", "anon_12345"}
    assert (students["anon_Qw3rt"].order, students["4101"].order) == (88012, 88001)


@pytest.mark.parametrize(
    "names",
    [
        ("alice_2027_01_20", "bob_2027_01_19"),
        ("alice_2026_12_20", "bob_2027_11_19"),
        ("alice_20_12_2026", "bob_12_21_26"),
        ("alice_20270120_2359_final", "bob_20270119_1015_final"),
        ("alice_229_1_final", "bob_229_1_final"),
        ("hw1_alice_2027-01-20-10-00-00_final", "hw1_bob_2027-01-19-10-00-00_final"),
    ],
    ids=lambda names: names[0],
)
def test_numbers_in_a_plain_class_are_not_taken_for_an_lms_id(read, names):
    download, students = read({f"{name}.zip": zipped(HALF) for name in names})
    assert (download.lms, tuple(students)) == ("", names)


def test_names_that_differ_only_in_their_vowel_marks_are_two_people(read):
    download, students = read(under("राम/", HALF), "ID,Name\n1,रमा\n2,राम\n")
    assert (students["राम"].name, download.missing) == ("राम", {"1": "रमा"})


def test_a_blackboard_receipt_gives_the_zone_and_mangled_names(read):
    text = receipt("Ada Quill (aq)", [("scale.py", "mangled~1")], zone="EST")
    text = text.replace("Name:", "Naam:")
    _, students = read({"HW_1_aq_poging_2026-03-02-13-05-09.txt": text, "mangled~1": SCALE})
    assert (list(students), students["aq"].submitted_at) == (["aq"], utc(2, 18, 5, 9))
    assert students["aq"].code.keys() == {"scale.py"}


def test_a_blackboard_comment_is_not_taken_for_the_list_of_files(read):
    comment = "\tOriginal filename: scale.py\n\tFilename: loose"
    files = attempt("aq", "Ada", "2026-03-02-13-05-09", {"a.txt": ""}, comment=comment)
    assert not read(files | {"loose": SCALE})[1]["aq"].code


def test_every_member_of_a_group_is_credited(read):
    _, students = read(under("Team Red_7303_assignsubmission_file/", RIGHT), MOODLE_BOOK)
    assert {name: (each.name, each.group) for name, each in students.items()} == {
        "7301": ("Ada Quill", "Team Red"),
        "7302": ("Bo Okoro", "Team Red"),
    }
    assert students["7301"].files == students["7302"].files != {}
    assert students["7301"].group_id == students["7302"].group_id == "7303"


def test_groups_whose_names_differ_only_in_punctuation_stay_apart(read):
    roster = "ID,Group\na,Lab 1-11\nb,Lab 11-1\nc,lab 11-1.\n"
    download, students = read(under("Lab 11-1/", HALF) | under("lab111/", HALF), roster)
    assert list(students) == ["b", "c", "lab111"]
    assert "fits the groups lab 1-11 and lab 11-1" in download.notices[0]


def test_an_older_moodle_gives_each_member_a_copy(read):
    ada, bo = "Ada Quill_7301", "Bo Okoro_7302"
    files = {f"Team Red-{who}_assignsubmission_file_/scale.py": SCALE for who in (ada, bo)}
    _, students = read(files, MOODLE_BOOK)
    assert [each.group_id for each in students.values()] == ["Team Red"] * 2


def test_a_folder_is_a_student_before_it_is_a_group(read):
    _, students = read(under("1/", HALF) | under("red/", HALF), "ID,Group\n1,2\n2,1\n3,Red\n4,Red")
    assert list(students) == ["1", "3", "4"]


def test_times_are_kept_for_a_due_date_that_is_set_later(tmp_path):
    course, folder = create_course(tmp_path / "course"), put(tmp_path / "class", MOODLE)
    sheet = MOODLE_BOOK.replace("Tuesday, 3 March", "mardi 3 mars")
    (ada,), (bo,), *_ = read_class(
        folder, course, put(tmp_path, {"w.csv": sheet}) / "w.csv"
    ).attempts()
    assert (ada.submitted_at, bo.submitted_at) == (utc(2, 13, 5), None)


def test_canvas_groups_come_from_the_roster(read):
    roster = "name,canvas_user_id,user_id,group_name\nAda,4101,1,Team Red\nBo,4102,2,Team Red\n"
    assert list(read(under("teamred_4102_88001_", HALF), roster)[1]) == ["4101", "4102"]


def test_a_moodle_group_is_not_taken_for_the_participant_with_its_number(read):
    download, students = read(under("Team Blue_7303_assignsubmission_file/", HALF), MOODLE_BOOK)
    assert students["7303"].name == "Team Blue"
    assert download.missing["7303"] == "Cy Sample"
    download, students = read(under("Quill Lab_7301_assignsubmission_file/", HALF), MOODLE_BOOK)
    assert (students["7301"].name, download.missing["7301"]) == ("Quill Lab", "Ada Quill")


def test_the_moodle_worksheet_gives_times(read):
    assert "this download has no times" in read(MOODLE)[0].notices[0]
    download, students = read(MOODLE, MOODLE_BOOK)
    assert students["7301"].submitted_at == utc(2, 13, 5)
    assert (download.notices, download.missing) == ([], {"7305": "Ed Sample"})


@pytest.mark.parametrize(
    ("status", "said"),
    [
        ("Submitted for grading - Graded", {"late_by": (0, 0)}),
        ("Submitted for grading - 40 secs late", {"late_by": (40, 40)}),
        ("Submitted for grading - 1 hour late - Graded", {"late_by": (3600, 3659)}),
        ("Submitted for grading - 1 day 6 hours late", {"late_by": (108000, 111599)}),
        (
            f"Submitted for grading - 2 mins 1 sec late - Extension granted until: {march(5)}",
            {"late_by": (121, 121), "extension": utc(5, 23, 59)},
        ),
        ("Draft (not submitted)", {"draft": True}),
        ("Entwurf (nicht abgegeben)", {"draft": True}),
        ("Zur Bewertung abgegeben", {}),
        ("Brouillon (non remis) -  - ", {"unknown": "Brouillon (non remis)"}),
        ("Reopened - 12 days 5 hours late", {"reopened": True}),
    ],
)
def test_what_the_moodle_worksheet_says(read, status, said):
    sheet = worksheet((7, "Ada Quill", status, march(2, "1:05 PM"), march(4)))
    ada = read(under("Ada Quill_7_assignsubmission_file/", HALF), sheet)[1]["7"]
    assert ada.lms_status == LmsStatus(due=utc(4, 23, 59), **said)
    assert ada.submitted_at == (None if "reopened" in said else utc(2, 13, 5))


def test_a_worksheet_in_another_language_does_not_pass_for_a_plain_roster(read):
    sheet = (
        "ID,Nom complet,Statut,Note,Note maximale,Modifiable,Modification (note)\n"
        'Participant 7,Ada Quill,Brouillon (non remis),,"50,00",Oui,-\n'
    )
    with pytest.raises(GraderError, match="language to English"):
        read(under("Ada Quill_7_assignsubmission_file/", HALF), sheet)


@settings(derandomize=True)
@given(st.integers(1, 10**8))
def test_a_delay_lies_within_what_moodle_says_of_it(course, seconds):
    rest, parts = seconds, []
    for unit, size in ("year", 31536000), ("day", 86400), ("hour", 3600), ("min", 60), ("sec", 1):
        count, rest = divmod(rest, size)
        parts += [f"{count} {unit}{'s' * (count > 1)} " * bool(count)] if count or parts else []
    text = worksheet((7, "Ada", f"Submitted for grading - {''.join(parts[:2])}late", "-", ""))
    least, most = moodle.status(Sheet("", text).rows[0], course.late).late_by
    assert least <= seconds <= most < 2 * least


@pytest.mark.parametrize(
    "time",
    ["02/03/2026 13:05", "2026-03-02 13:05 IST", "2 March 2026", "Montag, 2. März 2026, 13:05"],
)
def test_a_doubtful_time_is_refused(read, time):
    with pytest.raises(GraderError, match=r"roster\.csv:2: cannot be sure what time"):
        read(MOODLE, MOODLE_BOOK.replace("Monday, 2 March 2026, 1:05 PM", time))


def test_missing_unknown_and_same_named_students_are_listed(read):
    download, students = read(CANVAS | {"quillada_9999_1_scale.py": SCALE}, CANVAS_BOOK)
    assert students["4101"].name == "Quill, Ada"
    unknown, same = download.notices
    assert unknown.startswith("Unknown: 9999 quillada: not in")
    assert (download.missing, same[:21]) == ({"4105": "Sample, Ed"}, "Same name: 4101, 9999")


ROSTER = "ID,Name\n007,Zoë Ünal\ns2,Bo Okoro\n"


@pytest.mark.parametrize(
    "roster",
    [
        ROSTER.encode("cp1252"),
        ROSTER.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + ROSTER.replace(",", ";")).encode("utf-8-sig"),
        "Class list, autumn\n\n" + ROSTER.replace("\n", ",,\n,,\n"),
        ROSTER + "Total,\n---,\n",
        ROSTER.replace("007", "7").replace("s2", " S2 "),
        "Surname,First name,Student ID\nÜnal,Zoë,#007\nOkoro,Bo,s2",
    ],
)
def test_a_roster_as_spreadsheets_save_it(read, roster):
    download, students = read(under("007/", HALF) | under("s2/", HALF), roster)
    assert [each.name for each in students.values()] == ["Zoë Ünal", "Bo Okoro"]
    assert not download.missing and not any("Unknown" in notice for notice in download.notices)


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
