import csv
import json
import re
from xml.etree import ElementTree

import pytest
from books import ANSWERED, FILES, SIGN, add, enter, problem
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from grader.model.records import CheckResult, NamedMistake, Plot, ProblemResult, Series
from grader.reports import check_page, render_markdown, write_reports
from grader.reports.charts import chart

HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=1</script>{{7*7}}'


def plot(text):
    series = Series(kind="points", x=[0.0, 1.0], y=[1.0, 2.0], label=text)
    return Plot(title=text, x_label=text, y_label=text, series=(series,))


def public(text):
    fields = {"title": text, "detail": text, "output": text, "plots": (plot(text),)}
    return (CheckResult(id="p", outcome="failed", score=0, max=0, **fields),)


def read(book, path):
    return (book.out / path).read_text(encoding="utf-8")


def test_a_student_sees_the_fault_and_nothing_hidden_or_of_anyone_else(book):
    hidden = {name: f"SECRET-{name}" for name in ("detail", "output", "symptom")}
    hidden |= {"plots": (plot("SECRET-plot"),), "figures": (plot("SECRET-figure"),)}
    shown = {"message": "The sign is off.", "file": "mean.py", "line": 12, "code": "m = -m"}
    failed = problem("failed", (SIGN,), public("On the trees"), **hidden, **shown)
    add(book, "s1", failed, notes=("Attempt 2 counts.",))
    add(book, "classmate", failed, name="Sample Classmate")
    add(book, "s3", problem("error", message="SECRET-error"), reason="SECRET-reason")
    enter(book, "group", "", "mean", "mistake:sign", text="See *lecture 3*.", points=1)
    enter(book, "comment", "classmate", "mean", text="SECRET-comment")
    write_reports(book)

    own = read(book, "students/s1.html")
    for text in ("The sign is off.", "line 12", "m = -m", SIGN.hint, "<em>lecture 3", "Attempt 2"):
        assert text in own
    assert "<figcaption>On the trees" in own
    assert not re.search("SECRET|classmate|marker|<script", own, re.I)
    assert all(link.startswith("#") for link in re.findall(r'(?:href|src)="([^"]*)', own))
    assert "SECRET" not in read(book, "students/s3.html")
    staff = read(book, "staff/s1.html") + read(book, "staff/s3.html")
    for text in ("detail", "output", "plot", "figure", "reason"):
        assert f"SECRET-{text}" in staff
    assert "u = 1" in staff


def test_hostile_text_stays_text_on_every_page(book, page):
    mistake = NamedMistake(id="m", title=HOSTILE, hint=HOSTILE)
    fields = dict.fromkeys(("message", "file", "code", "detail", "output"), HOSTILE)
    failed = problem("failed", (mistake,), public(HOSTILE), line=1, fault="package", **fields)
    files = FILES | {f"{HOSTILE}.py": f"</pre>{HOSTILE}".encode()}
    add(book, HOSTILE, failed, files, name=HOSTILE, notes=(HOSTILE,), group=HOSTILE)
    add(book, "s2", unreadable=HOSTILE, reason=HOSTILE)
    enter(book, "comment", HOSTILE, "mean", f"{HOSTILE}:1", text=f"{HOSTILE} $\\text{{{HOSTILE}}}$")
    enter(book, "override", HOSTILE, "mean", points=1, text=HOSTILE)
    enter(book, "ruling", HOSTILE, points=1, text=HOSTILE)
    book.set_download("", [HOSTILE])
    write_reports(book)
    (book.out / "check.html").write_text(check_page(book.course, {"mean": failed}), "utf-8")
    paths = list(book.out.rglob("*.html"))
    assert len(paths) == 6
    for path in paths:
        page.goto(path.as_uri())
        assert page.locator("img, main script, [onerror]").count() == 0
        assert HOSTILE in page.text_content("main") or path.match("students/s2.html")


def test_a_student_is_told_when_their_score_is_not_final(book):
    add(book, "s1", marked_late=True)
    add(book, "s2", files=ANSWERED)
    write_reports(book)
    pages = [(book.out / f"students/{name}.html").read_text("utf-8") for name in ("s1", "s2")]
    assert ["Not final" in page for page in pages] == [True, False]


def test_the_index_sorts_searches_and_lists_faults_apart(book, page):
    add(book, "s1", name="Zoë Sample")
    add(book, "s2", problem("failed", (SIGN,)))
    add(book, "s10", problem("failed", fault="package", message="`sklearn` is not allowed."))
    add(
        book,
        "s4",
        problem("failed", fault="removed-name", message="No `np.int`."),
        marked_late=True,
    )
    add(book, "s5", unreadable="Corrupt.", reason="Corrupt.")
    enter(book, "override", "s10", "mean", points=0, text="None.")
    write_reports(book)
    page.goto((book.out / "index.html").as_uri())
    rows = page.locator("#class tbody tr:visible th > :last-child")
    page.get_by_role("button", name="Score").click()
    assert rows.all_inner_texts() == ["s5", "s10", "s2", "s4", "s1"]
    for wanted, found in {"zoe": ["s1"], "flips": ["s2"], "attention": ["s5"]}.items():
        page.fill("#search", wanted)
        assert rows.all_inner_texts() == found
    cards = {"not allowed": "s10", "has removed": "s4", "to settle": "s4", "attention": "s5"}
    for title, student in cards.items():
        card = page.locator("section", has=page.get_by_role("heading", name=title))
        assert card.get_by_role("link").all_inner_texts() == [student]
    assert "1 / 4" in page.locator(".rates table").first.inner_text()
    rows.click()
    page.wait_for_url("**/staff/s5.html")
    expect(page.locator("main")).to_contain_text("Corrupt.")


def test_no_page_is_wider_than_a_phone(book, page):
    add(book, "s" * 90, problem("failed", (SIGN,), public("x" * 100), code="y" * 300), ANSWERED)
    write_reports(book)
    page.set_viewport_size({"width": 360, "height": 700})
    for path in book.out.rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_every_id_gets_a_file_of_its_own(book):
    ids = ["Sam", "sam", "a b", "a_b", "a-b", "a/b", "a\\b", "..", "../x", "CON", "nul.x", "é", "e"]
    ids += ["李", "王", "x" * 300, ".hidden", "a\nb"]
    for student in ids:
        add(book, student)
    write_reports(book)
    names = [path.name for path in (book.out / "students").iterdir()]
    assert len({name.lower() for name in names}) == len(ids)
    assert {"Sam.html", "a_b.html", "e.html"} <= set(names)
    assert all(re.fullmatch(r"(?!(con|nul)\.)\w[\w.~-]{,110}", name, re.A | re.I) for name in names)
    lines = read(book, "results.jsonl").split("\n")[:-1]
    assert sorted(json.loads(line)["student"] for line in lines) == sorted(ids)


def test_the_class_files(book):
    add(book, "007", problem("failed", (SIGN,), message="Off."), ANSWERED, name="Zoë, S")
    add(book, "=1+1", unreadable="Corrupt.", reason="Corrupt.", name="\t@a;=b")
    write_reports(book)
    with (book.out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(r["student"], r["name"], r["score"], r["mean"]) for r in csv.DictReader(file)]
    assert rows == [("007", "Zoë, S", "10", "3"), ("'=1+1", "'\t@a;'=b", "", "")]
    graded, unread = map(json.loads, read(book, "results.jsonl").splitlines())
    assert (graded["score"], graded["max"], graded["pending"]) == (10, 20, ["proof"])
    mean = graded["problems"]["mean"]
    assert (mean["score"], mean["max"], mean["mistakes"]) == (3, 7, ["sign"])
    failed = {"id": "b", "outcome": "failed", "score": 0, "max": 4, "message": "Off."}
    assert mean["checks"][1] == failed | {"fault": None}
    found = [unread[key] for key in ("status", "reason", "score", "max")]
    assert found == ["needs-attention", "Corrupt.", None, 20]


def test_only_a_page_that_changed_or_is_missing_is_written_again(book):
    def written():
        return {path: path.stat().st_mtime_ns for path in (book.out / "students").iterdir()}

    for student in ("s1", "s2", "s3"):
        add(book, student)
    write_reports(book)
    before = written()
    enter(book, "comment", "s1", text="Well done.")
    (book.out / "students/s2.html").unlink()
    write_reports(book)
    assert {path.stem for path, time in written().items() if time != before[path]} == {"s1", "s2"}


def test_the_check_page_counts_and_shows_public_checks(book):
    problems = {"mean": ProblemResult(score=0, max=0, public=public("On the trees"))}
    problems["spread"] = ProblemResult(score=0, max=0, attempted=False)
    html = check_page(book.course, problems)
    assert all(text in html for text in ("<b>0</b> / 2", "<figcaption>On the", "not attempted"))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("$x^2$", "<msup>"),
        ("\\(x^2\\)", "<msup>"),
        ("So\n\\[\nx_1\n\\]\nholds", '<math display="block">'),
        ("$$\\begin{aligned}a &= b\\end{aligned}$$", "<mtable"),
        ("$\\text{a<b}$", "a&lt;b"),
        ("$5 and $6", "$5 and $6"),
        ("$\\frac{$", "<code>\\frac{</code>"),
        ("$\\def\\a#1{#1#1}" + "\\a{" * 60 + "x" + "}" * 60 + "$", "<code>"),
        ("# Title", "<h3>"),
    ],
)
def test_markdown_and_latex(text, wanted):
    assert wanted in render_markdown(text)


def test_markdown_is_inert():
    text = "[a](javascript:x) [b](/undo) ![c](//x/y.png) <b onclick=x> $\\href{javascript:x}{d}$"
    tags = re.findall("<[^>]*>", render_markdown(text + " $\\style{color:red}{e}$"))
    assert tags
    assert not re.search("href|src|style|onclick", "".join(tags))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=6), st.floats(), st.floats())
def test_any_numbers_give_a_well_formed_chart(spots, start, end):
    dots = Series(kind="points", x=[x for x, _ in spots], y=[y for _, y in spots])
    line = Series(kind="line", x=[0.0, 1.0, 2.0], y=[start, 1.0, end])
    svg = chart(Plot(series=(dots, line)))
    assert ElementTree.fromstring(svg).tag == "figure"
    assert len(svg) < 4000
    assert not re.search("nan|inf", svg)
