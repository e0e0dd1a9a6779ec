"""Groups of wrong answers, and the names and hints that staff give them."""

import pytest
from books import SIGN, add, enter, open_book, problem
from browsing import follow
from msgspec import structs
from playwright.sync_api import expect
from reviewing import eventually, serving

from grader.gradebook import Gradebook, entering
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import Repair, WrongLine
from grader.reports import write_reports

NAMED = {"items": ("Sums the rows",), "text": "Which axis holds the examples?"}


def mended(key, mistakes=(), **fields):
    return structs.replace(
        problem("failed", mistakes, **fields),
        where=(WrongLine(file="mean.py", line=1, code="m = 1", kind="an axis"),),
        repair=Repair(key=key, diff="-m = 1\n+m = 2\n"),
    )


def groups(book):
    return [
        (group.title, book.summaries.members("mean", group.key))
        for group in book.summaries.groups("mean")
    ]


def page_of(book, student):
    write_reports(book)
    return (book.out / f"students/{student}.html").read_text("utf-8")


def test_those_whom_one_edit_mends_are_one_group_whatever_their_values(book):
    add(book, "s1", mended("axis", symptom="1"))
    add(book, "s2", mended("axis", symptom="2"))
    add(book, "s3", mended("sign", (SIGN,)))
    add(book, "s4", problem("failed", message="Off.", symptom="4"))
    assert groups(book) == [
        ("The same edit: `m = 1` becomes `m = 2`", ["s1", "s2"]),
        (SIGN.title, ["s3"]),
        ("Off.", ["s4"]),
    ]


def test_a_note_on_a_crash_from_an_older_gradebook_still_counts(book):
    key = f"symptom:{fingerprint(['b', 'old'])}"
    enter(book, "group", "", "mean", key, points=2)
    add(book, "s1", problem("failed", fault="exception", symptom="old"))
    assert book.grade("s1").problems["mean"].score == 5
    assert key in [group.key for group in book.summaries.groups("mean")]


def test_a_hint_reaches_the_group_a_latecomer_and_the_next_class(book, tmp_path):
    for student, key in (("s1", "axis"), ("s2", "axis"), ("s3", "other")):
        add(book, student, mended(key))
    enter(book, "excluded", "s2", "mean", "edit:axis")
    enter(book, "hint", "", "mean", "edit:axis", **NAMED)
    add(book, "s4", mended("axis"))
    told = [NAMED["text"] in page_of(book, f"s{number}") for number in range(1, 5)]
    assert told == [True, False, False, True]
    assert "Sums the rows" in (book.out / "index.html").read_text("utf-8")
    with Gradebook(book.out, book.course) as again:
        assert not again.grade("s1").unsettled  # A hint is no change to the checks.

    with open_book(tmp_path / "next", book.course) as later:
        add(later, "t1", mended("axis"))
        assert "Mistake: Sums the rows" in page_of(later, "t1")
        mark = enter(later, "hint", "", "mean", "edit:axis", items=("Another name",))
        assert "Mistake: Another name" in page_of(later, "t1")
        entering.undo(later, mark.id, who="marker")
        assert NAMED["text"] in page_of(later, "t1")


def test_a_bad_hint_is_refused_and_a_bad_file_is_named(book):
    with pytest.raises(GraderError, match="Give the group a name"):
        enter(book, "hint", "", "mean", "edit:axis", text="No name.")
    with pytest.raises(GraderError, match="one edit mends"):
        enter(book, "hint", "", "mean", "fault:any", **NAMED)
    assert not book.log.history()
    (book.course.solutions / "hints.json").write_text('{"mean": {"edit:a": {"tilte": "x"}}}')
    with pytest.raises(GraderError, match=r"hints\.json.*tilte"):
        Gradebook(book.out, book.course)


@pytest.mark.slow
def test_staff_see_the_edit_and_name_its_group_in_the_review(book, page):
    for student in ("s1", "s2"):
        add(book, student, mended("axis"))
    with serving(book.course, book.out) as server:
        page.goto(server.link)
        follow(page, "Groups")
        expect(page.locator(".diff .new")).to_have_text("+m = 2")
        page.get_by_label("Name of the mistake").fill("Sums the <rows>")
        page.get_by_label("Hint").fill(NAMED["text"])
        page.get_by_role("button", name="Save name and hint").click()
        expect(page.get_by_role("heading", name="Sums the <rows>")).to_be_visible()
        report = book.out / "students/s2.html"
        eventually(lambda: NAMED["text"] in report.read_text("utf-8"))
        page.get_by_role("button", name="Remove").click()
        eventually(lambda: NAMED["text"] not in report.read_text("utf-8"))
