"""GitHub Classroom's repositories and nbgrader's tree, as `grader grade` reads them."""

import os
import shutil
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
from downloads import CANVAS_BOOK, HALF, JPEG, RIGHT, attempt, put, set_due, under

from grader.authoring.init import create_course
from grader.gradebook import Gradebook
from grader.lms import read_class
from grader.model.errors import GraderError

NOON = datetime(2026, 3, 2, 12, tzinfo=timezone.utc)
ROSTER = """\
"identifier","github_username","github_id","name"
"aquill","ann-lee","11","Ada Quill"
"bokoro","Lee","12",""
"cy","","",""
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return set_due(create_course(tmp_path_factory.mktemp("course")))


def read(source, course, roster=None):
    path = roster and put(source.parent, {"roster.csv": roster}) / "roster.csv"
    download = read_class(source, course, path)
    return download, {only.student: only for (only,) in download.attempts()}


def git(folder, *arguments, when="2026-03-02T04:00:00-08:00"):
    who = ["-c", "user.name=A student", "-c", "user.email=s@example.edu"]
    environment = os.environ | {"GIT_COMMITTER_DATE": when, "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", "-C", folder, *who, *arguments], env=environment, check=True)


def repository(folder, files=HALF, **when):
    git(put(folder, files), "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Done", "--date=2020-01-01T00:00:00Z", **when)
    return folder


@pytest.mark.parametrize("zipped", [False, True])
def test_the_time_is_that_of_the_last_commit_and_said_to_be(course, tmp_path, zipped):
    source = tmp_path / "hw-1-submissions"
    repository(source / "hw-1-loose")
    git(repository(source / "hw-1-packed"), "gc", "-q")
    git(repository(source / "hw-1-detached"), "checkout", "-q", "--detach")
    (repository(source / "hw-1-broken") / ".git/HEAD").write_text("ref: ../../hw-1-loose/.git/HEAD")
    if zipped:
        source = Path(shutil.make_archive(str(tmp_path / "all"), "zip", tmp_path, source.name))
    download, students = read(source, course)
    assert "last commit of hw-1-broken cannot be read" in students.pop("broken").lms["no time"]
    assert (download.lms, list(students)) == ("github", ["detached", "loose", "packed"])
    for each in students.values():
        assert (each.submitted_at, each.code.keys()) == (NOON, HALF.keys())
        assert f"only that of the commit {each.commit[:7]}" in each.notes[0]


@pytest.mark.skipif(os.name != "posix", reason="The programs are shell scripts")
def test_nothing_that_a_repository_names_is_run(course, tmp_path):
    program, ran = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\ntouch '{ran}'\nexit 1\n")
    program.chmod(0o755)
    whole, hollow = (repository(tmp_path / "class" / name) for name in ("whole", "hollow"))
    shutil.rmtree(hollow / ".git/objects")  # Git would fetch what is missing, from the remote.
    (hollow / ".git/objects").mkdir()
    settings = dict.fromkeys(("core.fsmonitor", "core.pager", "gpg.program"), program)
    settings |= {"remote.origin.url": whole, "remote.origin.uploadpack": program}
    settings |= {"remote.origin.promisor": "true", "log.showSignature": "true"}
    for folder in whole, hollow:
        for name, value in settings.items():
            git(folder, "config", name, value)
    _, students = read(tmp_path / "class", course)
    assert students["whole"].submitted_at == NOON
    assert "missing or damaged" in students["hollow"].lms["no time"]
    assert not ran.exists()
    git(whole, "status", "-s")
    assert ran.exists()


@pytest.mark.parametrize(
    "folders",
    [("hw-1-ann-lee", "hw-1-lee"), ("ann-lee", "lee"), ("hw1-ann-lee", "lee")],
    ids=lambda folders: folders[0],
)
def test_folders_match_the_roster_by_login(course, tmp_path, folders):
    files = under(f"{folders[0]}/", RIGHT) | under(f"{folders[1]}/", HALF)
    download, students = read(put(tmp_path / "class", files), course, ROSTER)
    assert {id: (each.name, len(each.code)) for id, each in students.items()} == {
        "ann-lee": ("Ada Quill", 2),
        "lee": ("", 1),
    }
    assert download.missing == {"cy": ""}


@pytest.mark.parametrize("packed", [False, True])
def test_each_commit_that_changes_the_work_is_an_attempt(in_process, toy, tmp_path, packed):
    """It is due on 2 March, and nothing counts after 5 March."""
    course = set_due(toy, "2026-03-02T23:59:00\ncutoff = 2026-03-05T00:00:00")
    later = {
        "readme": ({"README.md": "My portfolio"}, 10),
        "soon": ({"README.md": "My portfolio"}, 3),
        "bot": ({".github/ci.yml": "on: push", "plot.py": "import scale"}, 3),
        "worse": ({"correlate.py": "def correlations(table):\n    return 0\n"}, 10),
        "emptied": ({"scale.py": ""}, 3),
        "late": ({"scale.py": RIGHT["scale.py"] + "x = 1\n"}, 3),
    }
    for name, (files, day) in later.items():
        folder = repository(tmp_path / "class" / name, course.stubs(), when="2026-02-01T00:00:00Z")
        for work, when in (HALF, "02-20"), (RIGHT, "03-01"), (files, f"03-{day:02}"):
            git(put(folder, work), "add", ".")
            git(folder, "commit", "-qm", "More", when=f"2026-{when}T12:00:00Z")
        if packed:
            git(folder, "gc", "-q")
    for _ in range(2):
        in_process(
            "grade",
            tmp_path / "class",
            "--course",
            toy.root,
            "--out",
            tmp_path / "out",
            "--jobs",
            1,
        )
        with Gradebook(tmp_path / "out", course) as book:
            found = {
                g.student: (g.score, len(book.attempts(g.student)), bool(g.unsettled))
                for g in book.grades()
            }
        assert found == {
            "readme": (12, 3, False),
            "soon": (10.8, 3, True),  # A marker sees the README, and staff then choose.
            "bot": (12, 2, False),
            "worse": (12, 3, False),
            "emptied": (12, 3, False),
            "late": (10.8, 3, False),
        }


def test_a_login_that_ends_like_another_is_not_taken_for_it(course, tmp_path):
    files = under("hw-ann-lee/", HALF) | under("hw-bruce-lee/", HALF)
    download, students = read(put(tmp_path / "class", files), course, ROSTER)
    assert list(students) == ["ann-lee", "bruce-lee"] and "Lee" in download.missing


def test_a_login_is_not_matched_to_a_name(course, tmp_path):
    download, _ = read(put(tmp_path / "class", under("adaquill/", HALF)), course, ROSTER)
    assert "ann-lee" in download.missing


def test_a_team_is_credited_to_its_members(course, tmp_path):
    roster = "identifier,github_username,group_name\na,ann,Red Team\nb,bo,Red Team\n"
    _, students = read(put(tmp_path / "class", under("hw-red-team/", HALF)), course, roster)
    assert {id: each.group for id, each in students.items()} == {
        "ann": "Red Team",
        "bo": "Red Team",
    }


def test_a_folder_that_lost_its_repository_is_not_taken_to_be_on_time(course, tmp_path):
    for name in "ada", "bo":
        repository(put(tmp_path / "class", under("cy/", HALF)) / name)
    assert read(tmp_path / "class", course)[1]["cy"].lms["no time"] == "cy is no repository"


def test_one_repository_in_a_plain_class_gives_no_time(course, tmp_path):
    repository(put(tmp_path / "class", under("bo/", HALF)) / "ada")
    download, students = read(tmp_path / "class", course)
    assert (download.lms, students["ada"].submitted_at) == ("", None)


def test_repositories_reach_an_lms_by_the_rosters_identifier(grader, course, tmp_path):
    repository(tmp_path / "class/hw-ann-lee", RIGHT)
    repository(tmp_path / "class/hw-lee", RIGHT, when="2026-03-03T12:00:00Z")
    put(tmp_path, {"roster.csv": ROSTER, "book.csv": CANVAS_BOOK})
    where = ("--course", course.root, "--out", "out")
    grader("grade", "class", "--roster", "roster.csv", "--jobs", 1, *where, cwd=tmp_path)
    grader("export", "canvas", "--gradebook", "book.csv", "--column", "HW 1", *where, cwd=tmp_path)
    rows = (tmp_path / "out/export/canvas-grades.csv").read_text().splitlines()[2:]
    assert [row.split(",")[-3::2] for row in rows] == [["aquill", "37.5"], ["bokoro", "33.75"]]
    assert "only that of the commit" in (tmp_path / "out/students/lee.html").read_text()


def collected(student, assignment, time="2026-03-02 12:00:00.000000 UTC", files=HALF):
    return under(f"submitted/{student}/{assignment}/", files | {"timestamp.txt": time})


@pytest.mark.parametrize("source", ["term", "term/submitted", "term.zip"])
def test_nbgraders_tree(course, tmp_path, source):
    files = collected("ada", "ps1") | collected("bo", "ps1", "2026-03-02 12:00:00\n")
    files |= collected("cy", "ps1", "2026-03-02 04:00:00.000000 PST")
    files |= collected("di", "ps1", "2026-03-02 13:00:00.000000 +0100")
    files |= collected("ed", "ps1", "yesterday")
    for student in "ada", "absent":
        files |= collected(student, "ps0", files={"warmup.py": "x = 1"})
    put(tmp_path / source.partition("/")[0], files | {"source/ps1/scale.py": ""})
    download, students = read(tmp_path / source, course)
    assert "ed/ps1/timestamp.txt" in students.pop("ed").lms["no time"]
    assert (download.lms, list(students)) == ("nbgrader", ["ada", "bo", "cy", "di"])
    for each in students.values():
        assert (each.submitted_at, each.files.keys()) == (NOON, HALF.keys())


def test_work_with_no_time_waits_for_staff_once_there_is_a_deadline(grader, tmp_path):
    course = create_course(tmp_path)
    files = collected("ada", "ps1") | collected("ed", "ps1", "yesterday", files=RIGHT)
    grader("grade", put(tmp_path, files) / "submitted", "--jobs", 1, cwd=tmp_path)
    with Gradebook(tmp_path / "reports", course) as book:
        assert not book.grade("ed").unsettled
    with Gradebook(tmp_path / "reports", set_due(course)) as book:
        (why,) = book.grade("ed").unsettled
        assert why.startswith("ed/ps1/timestamp.txt is missing") and book.grade("ed").score == 12
        assert not book.grade("ada").unsettled


def test_what_is_typed_into_blackboard_reaches_the_marker(course, tmp_path):
    proof, time = "Both have length 1, so r <= 1.", "2026-03-02-13-05-09"
    files = attempt("ada", "Ada", time, RIGHT, comment=proof) | attempt("bo", "Bo", time, RIGHT)
    _, students = read(put(tmp_path, files), course)
    assert proof in students["ada"].files["written/all.md"].decode()
    assert students["bo"].files.keys() == RIGHT.keys()


def test_any_file_with_a_students_id_is_theirs(course, tmp_path):
    files = under("a.b/", RIGHT) | under("bo/", RIGHT) | {"a.b.jpg": JPEG, "bo.md": "Hence."}
    download, students = read(put(tmp_path, files | {"list.csv": "1"}), course)
    assert list(students) == ["a.b", "bo"] and "list.csv" in download.notices[0]
    assert "written/all.jpeg" in students["a.b"].files and "written/all.md" in students["bo"].files


def test_nbgraders_assignment_is_never_guessed(course, tmp_path):
    files = collected("ada", "ps1") | collected("ada", "ps2")
    with pytest.raises(GraderError, match="handed in ps1, ps2"):
        read(put(tmp_path, files) / "submitted", course)
    put(tmp_path, collected("ada", course.id, files=RIGHT))
    assert read(tmp_path / "submitted", course)[1]["ada"].code.keys() == RIGHT.keys()
