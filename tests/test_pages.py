"""What a student's page and the class index say, and how they look in a browser."""

import re
from datetime import datetime

import pytest
from books import ANSWERED, FILES, SIGN, add, enter, make_course, open_book, problem
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from playwright.sync_api import expect
from test_search import FOUND, NOT_FOUND

from grader.authoring.build import _handout_page
from grader.gradebook import receiving
from grader.model.course import LatePolicy, Problem
from grader.model.records import CheckResult, ProblemResult, WrongLine
from grader.model.text import clean
from grader.reports import write_reports

UNTOUCHED = ProblemResult(score=0, max=7, attempted=False)
LONG_NAME = "María de los Ángeles Fernández de Córdoba y Venkatanarasimharajuvaripeta"


def hand_in(book, student, files=FILES, **problems):
    result = add(book, student, files=files)
    receiving.store_result(
        book,
        receiving.works(book, student)[-1][0],
        structs.replace(result, problems=result.problems | problems),
    )


def visit(page, book, path):
    write_reports(book)
    page.goto((book.out / f"{path}.html").as_uri())


def text(page, selector):
    return " ".join(page.inner_text(selector).split())


def table(page):
    rows = page.locator(".contents tbody tr").all()
    return [row.locator(".number").all_inner_texts() for row in rows]


def crashed(line, detail="TypeError: only 0-dimensional arrays"):
    place = {"file": "mean.py", "line": line, "code": f"m = f({line})", "detail": detail}
    return problem("failed", fault="exception", message="Your code raised TypeError.", **place)


def test_points_that_await_a_marker_are_not_shown_as_lost(book, page):
    hand_in(book, "s1", ANSWERED | {"written/spread.md": b"So."})
    visit(page, book, "students/s1")
    assert text(page, ".split") == "14 earned 0 lost 6 still to be marked"
    assert table(page) == [["7", "", "", "7"], ["7", "", "2", "9"], ["", "", "4", "4"]]
    assert page.locator("#fix-first").count() == 0


def test_a_proof_beside_an_untouched_function_says_both(book, page):
    hand_in(book, "s1", FILES | {"written/spread.md": b"So."}, spread=UNTOUCHED)
    visit(page, book, "students/s1")
    assert "2 The spread code not attempted awaits a marker" in text(page, ".contents")
    assert table(page)[1] == ["", "7", "2", "9"]
    assert "not attempted is worth 11 points" in text(page, "#fix-first")


def test_part_credit_extra_credit_and_lateness_add_up(book, page):
    checks = (
        CheckResult(id="a", title="First", outcome="passed", score=3, max=3),
        CheckResult(id="b", title="Next", outcome="failed", score=3, max=4, message="Slow."),
        CheckResult(id="c", title="More", outcome="passed", score=2, max=0, extra=2),
    )
    hand_in(book, "s1", mean=ProblemResult(score=8, max=7, checks=checks))
    enter(book, "ruling", "s1", points=20, text="Late.")
    visit(page, book, "students/s1")
    assert "12 / 20" in text(page, ".total")
    assert text(page, ".split") == "15 earned, with 2 of extra credit, less 3 for lateness 7 lost"
    assert table(page)[0] == ["8", "1", "7"]
    assert re.search(r"◐ Next 3 / 4 Slow\..*More 2 / 2 extra", text(page, "#mean"))


def test_the_costliest_problem_comes_first(book, page):
    little = structs.replace(problem("failed", (SIGN,)), score=6)
    hand_in(book, "s1", mean=little, spread=problem("failed", message="Too wide."))
    visit(page, book, "students/s1")
    listed = "2 The spread Too wide. 4 points 1 The mean Flips the sign. 1 point"
    assert text(page, ".fixes") == listed
    assert page.locator(".fixes").bounding_box()["y"] < 400


def test_no_more_than_three_lines_are_quoted(book, page):
    where = tuple(WrongLine(file="mean.py", line=n, code=f"a = {n}", kind="a sign") for n in (7, 8))
    checks = tuple(crashed(line).checks[1] for line in (1, 2, 3))
    hand_in(book, "s1", mean=ProblemResult(score=0, max=7, checks=checks, where=where))
    hand_in(book, "s2", mean=structs.replace(problem("failed"), function="Mean.fit"))
    visit(page, book, "students/s1")
    assert page.locator(".quote code").all_inner_texts() == ["a = 7", "a = 8", "m = f(1)"]
    assert "mean.py, line 7: look at a sign" in text(page, "#mean")
    visit(page, book, "students/s2")
    assert "The wrong value came from Mean.fit" in text(page, "#mean")


def test_a_length_stands_only_under_the_check_that_saw_it(book, page):
    """A check that builds on a shared run fails with that run's error."""
    shown = tuple(
        CheckResult(id=title, title=title, outcome="failed", score=0, max=0, detail=detail)
        for title, detail in (("All", "Got (31,)."), ("Few", "Got (31,)."), ("Wide", "Got (9,)."))
    )
    add(book, "s1", problem("failed", public=shown))
    visit(page, book, "students/s1")
    told = "Failed on the public data: All Got (31,). Failed on the public data: Wide Got (9,)."
    assert text(page, "#mean .why") == told


@pytest.mark.parametrize(
    ("points", "shown"),
    [
        ((7, 0), ["+4 points"]),
        ((3, 3), ["+1 point", "+3 points"]),
        ((-5, 1), ["-4 points", "+1 point"]),
    ],
)
def test_a_groups_points_are_shown_as_they_were_applied(book, page, points, shown):
    add(book, "s1", problem("failed", (SIGN, structs.replace(SIGN, id="other"))))
    for key, given_ in zip(("sign", "other"), points, strict=True):
        enter(book, "group", "", "mean", f"mistake:{key}", points=given_)
    visit(page, book, "students/s1")
    assert re.findall(r"From the staff: (\S+ \w+)", text(page, "#mean")) == shown
    assert float(table(page)[0][0] or 0) == 3 + sum(float(one.split()[0]) for one in shown)


def test_a_line_comment_quotes_its_line_until_the_file_changes(book, page):
    add(book, "s1", files=FILES | {"mean.py": b"a = 1\nb = a < 2\n"})
    enter(book, "comment", "s1", "mean", "mean.py:2", text="Why 2?")
    visit(page, book, "students/s1")
    assert "line 2 2 b = a < 2 Why 2?" in text(page, "#mean")
    add(book, "s1", files=FILES | {"mean.py": b"# New.\na = 1\nb = a < 2\n"})
    visit(page, book, "students/s1")
    assert "line 2 of an earlier version Why 2?" in text(page, "#mean")


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 60_000), st.lists(st.integers(10, 3000), min_size=1, max_size=4))
def test_text_that_is_cut_again_and_again_counts_all_that_was_cut(size, limits):
    shown = "é" * size
    for limit in limits:
        shown = clean(f"<{shown}>", limit)
    counts = [int(n.replace(",", "")) for n in re.findall(r"([\d,]+) characters cut", shown)]
    assert len(counts) <= 1
    assert sum(counts) + len(re.findall("[é<>]", shown)) == size + 2 * len(limits)


def test_the_index_lists_a_shared_crash_with_an_example_and_its_students(book, page):
    for number in range(7):
        name = "mean" if number < 5 else "spread"
        hand_in(book, f"c{number}", **{name: crashed(number + 1, f"IndexError: index {number}")})
    hand_in(book, "other", mean=crashed(1))
    hand_in(book, "sign", mean=problem("failed", (SIGN,), detail="Got -1."))
    hand_in(book, "stubs", {}, mean=UNTOUCHED, spread=UNTOUCHED)
    visit(page, book, "index")
    crash, named = page.locator(".mistakes > li").all()
    assert crash.locator(".people a").all_text_contents() == [f"c{n}" for n in range(7)]
    assert all(words in crash.inner_text() for words in ("IndexError", "m = f(1)", "The spread"))
    assert all(words in named.inner_text() for words in (SIGN.title, "Got -1."))
    idle = page.locator("section", has=page.get_by_role("heading", name="Nothing attempted"))
    assert idle.get_by_role("link").all_inner_texts() == ["stubs"]
    named.get_by_role("link").first.click()
    page.wait_for_url("**/staff/sign.html#mean")


def test_the_index_searches_by_the_reviews_rule_and_keeps_its_view(book, page):
    for number, (_, name) in enumerate(FOUND + NOT_FOUND):
        add(book, f"n-{number}", name=name)
    visit(page, book, "index")
    rows = page.locator("#class tbody tr:visible th small")
    for number, (search, name) in enumerate(FOUND + NOT_FOUND):
        page.fill("#search", search)
        assert (f"n-{number}" in rows.all_inner_texts()) == ((search, name) in FOUND), search
    page.fill("#search", "sample")
    page.get_by_role("button", name="Student").click()
    assert rows.all_inner_texts() == ["n-2", "n-1", "n-0"]
    page.locator("#class tbody tr:visible a").first.click()
    page.wait_for_url("**/staff/*")
    page.go_back()
    expect(page.locator("#search")).to_have_value("sample")
    expect(rows).to_have_text(["n-2", "n-1", "n-0"])


@pytest.mark.parametrize(
    ("count", "name"), [(16, "p{:02}a"), (18, "layer_{}_backward"), (45, "q{}")]
)
def test_the_class_table_fits_keeps_its_headings_and_prints(tmp_path, page, count, name):
    course = make_course(tmp_path / "course")
    more = {name.format(n): Problem(title="More", written=10.5) for n in range(count - 3)}
    with open_book(
        tmp_path / "out", structs.replace(course, problems=course.problems | more)
    ) as book:
        for number in range(25):
            add(book, f"{number}@students.example.edu", name=LONG_NAME, marked_late=True)
        visit(page, book, "index")
    frame, last = page.locator(".scroll"), page.locator("#class thead th").last
    for width in (1280, 1920) if count <= 20 else (2560,):
        page.set_viewport_size({"width": width, "height": 800})
        assert frame.evaluate("box => box.scrollWidth <= box.clientWidth"), width
    page.wait_for_selector(".fits")
    page.locator("#class tbody tr").last.scroll_into_view_if_needed()
    assert 0 <= last.bounding_box()["y"] < 800
    assert last.inner_text().endswith("/ 10.5")

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 965, "height": 700})  # Letter, sideways, inside its margins.
    assert page.evaluate("document.documentElement.scrollWidth") == 965
    sizes = "all => all.map(one => parseFloat(getComputedStyle(one).fontSize))"
    assert min(page.locator("#class *").evaluate_all(sizes)) * 0.75 > 7.9  # In points.


def test_the_hand_out_says_how_and_when_and_its_formulas_fit_a_phone(cs229, page):
    late = LatePolicy(
        timezone="Europe/Paris",
        due=datetime.fromisoformat("2027-01-20T22:59:00+00:00"),
        cutoff=datetime.fromisoformat("2027-01-23T12:00:00"),
        percent_per_day=20,
    )
    course = structs.replace(cs229, late=late, hand_in="Send it to [us](https://example.edu).")
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_content(_handout_page(course).decode())
    said = text(page, "#handing-in")
    assert "due on Wednesday 20 January 2027 at 23:59 (Europe/Paris)" in said
    assert all(
        words in said for words in ("20%", "23 January 2027 at 12:00", "grader pack", "to us.")
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    formulas = page.locator("math[display=block]")
    assert formulas.count() > 5
    clipped = "all => all.filter(one => one.scrollWidth > one.clientWidth).map(x => x.textContent)"
    assert formulas.evaluate_all(clipped) == []
    log = page.locator("mi", has_text="log").first
    name, h = log.bounding_box(), log.locator("xpath=following-sibling::*[2]").bounding_box()
    assert h["x"] - name["x"] - name["width"] > 2
