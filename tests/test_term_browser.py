"""A term of three assignments on one site, from the questions to the export.

Each is out of 12, and loses 10% for each day begun. Half of the work earns 6. Everyone hands in two
days late for hw1 and hw2, and one day late for hw3. They have three late days, and Bo has four.

        hw1 (20)          hw2 (30)            hw3 (50)        one is dropped
Ada     100%, 2 spent     50% less 10%, 1     100% less 10%   (20*100 + 50*90) / 70 = 92.857
Bo      nothing: zero     100%, 2 spent       50%, 1 spent    (30*100 + 50*50) / 80 = 68.75
"""

import re
import shutil
import zipfile
from datetime import datetime, timedelta, timezone

import pytest
from browsing import download, follow, press
from downloads import HALF, RIGHT, set_due, zipped
from playwright.sync_api import expect
from reviewing import eventually
from students import Client, book_of, collecting, links

from grader.gradebook.release import released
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
SCREENS = {"ada": {"width": 360, "height": 640}, "bo": {"width": 1366, "height": 768}}
LINKS = "[...document.links].filter(a => a.origin == origin).map(a => a.href.split('#')[0])"


def explore(page):
    """Every link works, every page fits the screen, and each leads back to the home page."""
    home, leads_to, ahead = page.url, {}, [page.url]
    while ahead:
        if (address := ahead.pop()) in leads_to:
            continue
        reply = page.request.get(address)
        assert reply.ok, address
        if "attachment" in reply.headers.get("content-disposition", ""):
            leads_to[address] = [home]
            continue
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
        leads_to[address] = page.evaluate(LINKS)
        ahead += leads_to[address]
    for address, onward in leads_to.items():
        assert home in {address, *onward, *(far for near in onward for far in leads_to[near])}
    page.goto(home)


def figures(page):
    page.reload()
    return " ".join(page.locator(".figures").inner_text().split("\n")[1:])


def hand_in(page, name, files):
    """From the home page and back to it."""
    follow(page, f"Homework {name}")
    page.get_by_role("link", name="Read the questions").click()
    expect(page.locator("#questions math").first).to_be_visible()
    with zipfile.ZipFile(download(page, "Download the hand-out")) as handout:
        assert "assignment/src/scale.py" in handout.namelist()
    expect(page.locator("#cost")).to_contain_text("It would cost you")
    upload = {"name": "work.zip", "mimeType": "application/zip", "buffer": zipped(files)}
    page.get_by_label("Your work").set_input_files(upload)
    press(page, "Hand in")
    expect(page.get_by_text("problems pass")).to_be_visible()
    follow(page, "All assignments")


def release(lead, root):
    with book_of(root) as book:
        eventually(lambda: not book.summaries.ungraded())
    follow(lead, "Home", f"Homework {root.name}", "Handing in")
    press(lead, "Release the reports")
    with book_of(root) as book:
        assert not released(book)
    press(lead, "Yes, release the reports")
    expect(lead.get_by_role("button", name="Take the release back")).to_be_visible()


@pytest.mark.slow
def test_a_term_from_the_questions_to_the_export(grader, browser, toy_original, tmp_path):
    for name, hours in HOURS_LATE.items():
        file = shutil.copytree(toy_original, tmp_path / name) / "course.toml"
        text = re.sub("title = .*", f'title = "Homework {name}"', file.read_text(), count=1)
        file.write_text("written = false\nwhere = false\n" + text)
        due = datetime.now(timezone.utc) - timedelta(hours=hours)
        set_due(load_course(file.parent), due.isoformat(timespec="seconds"))
        assert grader("build", cwd=file.parent).returncode == 0
    (tmp_path / "roster.csv").write_text("id,name\nada,Ada Quill\nbo,Bo Okoro\n")
    (tmp_path / "term.toml").write_text(TERM)
    (tmp_path / "canvas.csv").write_text(CANVAS)
    export = ("term", "--export", "canvas", "--gradebook", "canvas.csv")
    assert "nothing to upload" in grader(*export, cwd=tmp_path).stdout

    seen = []
    with collecting(tmp_path) as server:
        pages = {student: browser.new_page(viewport=size) for student, size in SCREENS.items()}
        for student, page in pages.items():
            page.goto(links(tmp_path)[student])
        lead, ada = browser.new_page(), pages["ada"]
        lead.goto(server.link)
        explore(ada)
        for name, handed_in in WORK.items():
            for student, files in handed_in.items():
                hand_in(pages[student], name, files)
            seen.append(figures(ada))
            release(lead, tmp_path / name)
            seen.append(figures(ada))
        for page in pages.values():
            explore(page)
        follow(ada, "Homework hw2", "Read your report", "Back to Homework hw2", "All assignments")
        assert figures(pages["bo"]) == "1 of 4 Total 68.75%"
        press(ada, "Sign out")
        expect(ada.get_by_role("heading", name="You are not signed in")).to_be_visible()
    assert seen == [
        "1 of 3",
        "1 of 3 So far 100%",
        "0 of 3 So far 100%",
        "0 of 3 So far 67%",
        "0 of 3 So far 67%",
        "0 of 3 Total 92.86%",
    ]

    with collecting(tmp_path / "hw3"):  # An assignment that is served alone shows the term too.
        bo = Client(links(tmp_path / "hw3")["bo"])
        assert 'href="my-term"' in bo.get("my-work").text and "68.75%" in bo.get("my-term").text
        (tmp_path / "term.toml").write_text(TERM.replace('"bo"', '"a classmate"'))
        refusal = bo.get("my-term").text
        assert "tell the staff" in refusal and "classmate" not in refusal

    (tmp_path / "term.toml").write_text(TERM)
    assert "Grades: 2" in grader(*export, cwd=tmp_path).stdout
    upload = (tmp_path / "term/export/canvas-grades.csv").read_text().splitlines()
    assert upload[2:] == ["Ada,1,ada,185.71", "Bo,2,bo,137.5"]
    assert (tmp_path / "term/term.csv").read_text().splitlines()[1:] == [
        "ada,Ada Quill,92.86,0,hw2,,100,45,90,2,1,0",
        "bo,Bo Okoro,68.75,1,hw1,,0,100,50,0,2,1",
    ]
