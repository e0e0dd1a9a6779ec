"""A term of three served assignments, from the first upload to the export.

Each is out of 12, and loses 10% for each day begun. Half of the work earns 6. Everyone hands in two
days late for hw1 and hw2, and one day late for hw3. They have three late days, and Bo has four.

        hw1 (20)          hw2 (30)            hw3 (50)        one is dropped
Ada     100%, 2 spent     50% less 10%, 1     100% less 10%   (20*100 + 50*90) / 70 = 92.857
Bo      nothing: zero     100%, 2 spent       50%, 1 spent    (30*100 + 50*50) / 80 = 68.75
"""

import shutil
from datetime import datetime, timedelta, timezone

import pytest
from browsing import chromium, follow, press
from downloads import HALF, RIGHT, set_due, zipped
from playwright.sync_api import expect
from reviewing import eventually
from students import collecting, links

from grader.gradebook import Gradebook
from grader.model.course import load_course

TERM = """
title = "Homework"
late_days = 3
drop_lowest = 1
extra_late_days = {bo = 1}
roster = "roster.csv"
[assignments]
hw1 = {weight = 20, out = "hw1/out", zero = ["bo"]}
hw2 = {weight = 30, out = "hw2/out"}
hw3 = {weight = 50, out = "hw3/out"}
"""
HOURS_LATE = {"hw1": 36, "hw2": 30, "hw3": 12}
WORK = {"hw1": {"ada": RIGHT}, "hw2": {"ada": HALF, "bo": RIGHT}, "hw3": {"ada": RIGHT, "bo": HALF}}
CANVAS = "Student,ID,SIS Login ID,Homework (7)\nPoints Possible,,,200\nAda,1,ada,\nBo,2,bo,\n"


def figures(page, link):
    page.goto(link)
    follow(page, "Your late days and total for the term")
    expect(page.get_by_role("heading", name="The rules")).to_be_visible()
    return page.locator(".figures").inner_text().split("\n")


def run_assignment(page, root, server):
    """Returns what Ada's page for the term says before the release, and after it."""
    for student, files in WORK[root.name].items():
        page.goto(links(root)[student])
        upload = {"name": "work.zip", "mimeType": "application/zip", "buffer": zipped(files)}
        page.get_by_label("Your work").set_input_files(upload)
        press(page, "Hand in")
        expect(page.get_by_role("heading", name="Attempt 1")).to_be_visible()
    with Gradebook(root / "out", load_course(root)) as book:
        eventually(lambda: not book.summaries.ungraded())
    before = figures(page, links(root)["ada"])
    page.goto(server.link)
    follow(page, "Handing in")
    press(page, "Release the reports")
    press(page, "Yes, release the reports")
    expect(page.get_by_role("button", name="Take the release back")).to_be_visible()
    return before, figures(page, links(root)["ada"])


@pytest.mark.slow
def test_a_term_from_the_first_upload_to_the_export(grader, toy_original, tmp_path):
    for name, hours in HOURS_LATE.items():
        file = shutil.copytree(toy_original, tmp_path / name) / "course.toml"
        file.write_text("written = false\nwhere = false\n" + file.read_text())
        due = datetime.now(timezone.utc) - timedelta(hours=hours)
        set_due(load_course(file.parent), due.isoformat(timespec="seconds"))
    (tmp_path / "roster.csv").write_text("id,name\nada,Ada Quill\nbo,Bo Okoro\n")
    (tmp_path / "term.toml").write_text(TERM)
    (tmp_path / "canvas.csv").write_text(CANVAS)
    export = ("term", "--export", "canvas", "--gradebook", "canvas.csv")
    assert "nothing to upload" in grader(*export, cwd=tmp_path).stdout

    seen = []
    with chromium() as browser:
        page = browser.new_page()
        for name in WORK:
            with collecting(tmp_path / name, "--roster=../roster.csv") as server:
                seen += run_assignment(page, tmp_path / name, server)
                if name == "hw3":
                    bo = figures(page, links(tmp_path / name)["bo"])
                    (tmp_path / "term.toml").write_text(TERM.replace('"bo"', '"a classmate"'))
                    page.reload()
                    assert "tell the staff" in page.content() and "classmate" not in page.content()
    assert [" ".join(shown[1:]) for shown in seen] == [
        "1 of 3",
        "1 of 3 So far 100%",
        "0 of 3 So far 100%",
        "0 of 3 So far 67%",
        "0 of 3 So far 67%",
        "0 of 3 Total 92.86%",
    ]
    assert bo == ["Late days left", "1 of 4", "Total", "68.75%"]

    (tmp_path / "term.toml").write_text(TERM)
    assert "Grades: 2" in grader(*export, cwd=tmp_path).stdout
    upload = (tmp_path / "term/export/canvas-grades.csv").read_text().splitlines()
    assert upload[2:] == ["Ada,1,ada,185.71", "Bo,2,bo,137.5"]
    assert (tmp_path / "term/term.csv").read_text().splitlines()[1:] == [
        "ada,Ada Quill,92.86,0,hw2,,100,45,90,2,1,0",
        "bo,Bo Okoro,68.75,1,hw1,,0,100,50,0,2,1",
    ]
