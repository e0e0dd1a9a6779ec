"""One server for a whole term: one link for each student, and what each page tells them."""

import re
import socket
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime, timedelta, timezone
from itertools import takewhile
from urllib.parse import urlsplit

import pytest
from books import enter
from reviewing import eventually
from routes import walk
from small import edit
from students import RIGHT, Visitor, book_of, collecting, links, make_class, work

from grader.gradebook import Gradebook, receiving
from grader.model.course import load_course
from grader.model.files import write_whole
from grader.model.records import Submission
from grader.web.links import Links
from grader.web.site import Site

BROWSER = {"Accept": "text/html,*/*;q=0.8"}
ROSTER = "ID,Name,Group\n" + "".join(f"s{n},Student {n},\n" for n in range(9))
ROSTER += "ann,Ann,Jays\nbo,Bo,Jays\n"
TERM = """title = "Autumn"
roster = "roster.csv"
late_days = 1
extra_late_days = {bo = 4}
[assignments]
"""
OLD_FOLDER, OLD_SECRET = "0" * 18, "1" * 36


def hours(count):
    return f"{datetime.now(timezone.utc) + timedelta(hours=count):%Y-%m-%dT%H:%M:%S}"


def add_assignment(root, name, due=24, serve="", more=""):
    """It is due in so many hours, loses 10% a day, and takes nothing after four days."""
    make_class(root / name, serve)
    edit(
        root / name / "course.toml",
        'id = "small"\ntitle = "Small"',
        f'id = "{name}-id"\ntitle = "On {name}"',
    )
    with (root / name / "course.toml").open("a") as file:
        file.write(
            f"[late]\ndue = {hours(due)}\ncutoff = {hours(due + 96)}\npercent_per_day = 10\n"
        )
    (root / name / "assignment/README.md").write_text(f"# Doubling\n\nIn {name}, $f(x) = 2x$.\n")
    (root / name / "dist").mkdir()
    with zipfile.ZipFile(root / name / f"dist/{name}-id.zip", "w") as archive:
        archive.write(root / name / "assignment/README.md", "assignment/README.md")
    term = root / "term.toml"
    before = term.read_text() if term.exists() else TERM
    write_whole(term, f'{before}{name} = {{weight = 1, out = "{name}/out"{more}}}\n'.encode())


def words(reply):
    return " ".join(
        re.sub(r"<[^>]+>", " ", re.sub(r"(?s)<style.*?</style>", "", reply.text)).split()
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each test has students of its own. `now` was served alone before, by release 0.2."""
    root = tmp_path_factory.mktemp("site")
    (root / "roster.csv").write_text(ROSTER)
    add_assignment(root, "now")
    add_assignment(root, "late", due=-30, serve="groups = true")
    add_assignment(root, "past", due=-200)
    add_assignment(root, "soon", due=96, serve=f"opens = {hours(48)}")
    add_assignment(root, "draft", more=", planned = true")
    (root / "now/out").mkdir()
    with closing(sqlite3.connect(root / "now/out/.links.sqlite")) as old, old:
        old.execute("CREATE TABLE links (role TEXT, name TEXT, folder TEXT UNIQUE, secret TEXT)")
        old.execute("INSERT INTO links VALUES ('student', 's8', ?, ?)", [OLD_FOLDER, OLD_SECRET])
    with collecting(root) as server:
        yield root, Visitor(server.link)


@pytest.fixture
def student(site):
    return lambda name: Visitor(links(site[0])[name])


def in_time(root, name, student, source):
    """An attempt from before the due date."""
    with book_of(root / name) as book:
        at = book.course.late.zoned(book.course.late.due) - timedelta(hours=1)
        files = {"work.py": source.encode()}
        receiving.receive(
            book, [Submission(student=student, files=files, submitted_at=at)], direct=True
        )


def graded(root, name):
    with book_of(root / name) as book:
        eventually(lambda: not book.summaries.ungraded())


def test_one_link_leads_to_every_assignment_its_questions_and_its_hand_out(site, student):
    client = student("s0")
    assert len(links(site[0])) == 11
    entrance = client.send("GET", f"/?token={client.folder}.{client.secret}")
    assert entrance.headers["Location"] == f"/{client.folder}/my-term"
    home = client.get("my-term")
    assert re.findall(r'href="(\w+)/my-work"', home.text) == ["past", "late", "now"]
    assert words(home).count("Due ") == 5 and "Late days left 1 of 1" in words(home)
    page = client.on("now").get("my-work").text
    assert "In now," in page and "<math" in page and 'href="hand-out"' in page
    assert "An upload now is in time" in page
    assert "now-id.zip" in client.on("now").get("hand-out").headers["Content-Disposition"]
    client.on("now").upload(work(RIGHT))
    assert re.search(r"On now [^%]*% handed in", words(client.get("my-term")))


@pytest.mark.parametrize(("name", "said"), [("soon", "It opens on"), ("draft", "not open yet")])
def test_an_assignment_that_is_not_open_shows_nothing_and_takes_nothing(site, student, name, said):
    client = student("s1").on(name)
    page, refused = client.get("my-work"), client.upload(work(RIGHT), **BROWSER)
    assert said in page.text and refused.status == 409
    assert "Doubling" not in page.text + refused.text
    assert client.get("hand-out").status == 404
    assert re.search(
        r"Student 1 work.py .* not open yet", words(site[1].on(name).get("handing-in"))
    )
    assert "Refused uploads: 1" in site[1].get("home").text


@pytest.mark.parametrize("name", ["past", "soon"])
def test_every_route_is_walked_as_each_role(site, student, name):
    root, lead = site
    marker = Visitor(f"http://{lead.host}{Links(root / 'out').issue('marker', 'Walker').link}")
    people = {"lead": lead, "marker": marker, "student": student("s0")}
    replies = walk(Site(root / "term.toml", root / "out"), people, student("s1"), name)
    assert any("Doubling" in reply.text for reply in replies) == (name == "past")


def test_an_assignment_is_added_and_taken_out_while_it_runs(site, student):
    root, lead, client = *site, student("s2")
    before, term = links(root), (root / "term.toml").read_bytes()
    write_whole(root / "term.toml", term + b"new = {wei")
    eventually(lambda: "last good term" in lead.get("home").text)
    assert client.on("now").upload(work(RIGHT)).status == 200
    write_whole(root / "term.toml", term)
    add_assignment(root, "new")
    eventually(lambda: "new/my-work" in client.get("my-term").text)
    assert client.on("new").upload(work(RIGHT)).json["number"] == 1
    write_whole(root / "term.toml", term)
    eventually(lambda: client.on("new").get("my-work").status == 404)
    assert links(root) == before and "On new" not in client.get("my-term").text


def test_submit_finds_the_assignment_or_says_how_to_name_it(site, grader, tmp_path):
    (file := tmp_path / "work.py").write_text(RIGHT)
    submit = "submit", links(site[0])["s3"], file, "--wait=0"
    done = grader(*submit, cwd=tmp_path)
    assert done.returncode == 2 and "--assignment. Open: past, late, now." in done.stderr
    assert grader(*submit, cwd=site[0] / "now").returncode == 0
    assert "after the cut-off" in grader(*submit, "--assignment=past", cwd=site[0] / "now").stdout
    with book_of(site[0] / "now") as book:
        eventually(lambda: len(book.attempts("s3")) == 1)


def test_a_link_from_before_the_site_works_until_it_is_revoked(site):
    old = Visitor(f"http://{site[1].host}/?token={OLD_FOLDER}.{OLD_SECRET}")
    entrance = old.send("GET", f"/?token={OLD_FOLDER}.{OLD_SECRET}")
    assert entrance.headers["Location"] == f"/{OLD_FOLDER}/now/my-work"
    assert old.upload(work(RIGHT)).json["number"] == 1  # As an old hand-out's `grader submit` asks.
    assert "Attempt 1" in Visitor(links(site[0])["s8"]).on("now").get("my-work").text
    site[1].post("reissue", student="s8")
    assert old.get("my-term").status == 403


def test_a_late_upload_says_its_cost_and_needs_a_second_click(site, student):
    ann = student("ann").on("late")
    page = ann.get("my-work")
    assert "2 days late. It would cost you 1 late day and 10% of the whole score." in words(page)
    assert "It would cost Bo 2 late days." in page.text and "checkbox" not in page.text
    in_time(site[0], "late", "bo", RIGHT)
    assert 'action="upload?late=2"' in ann.get("my-work").text
    for stale in ("", "late=1"):
        refused = ann.asking(stale).upload(work(RIGHT + "# A comment"), **BROWSER)
        assert refused.status == 409 and 'type="checkbox" required' in refused.text
    assert re.search(r"Attempt 1 .* counts", words(ann.get("my-work")))
    number = ann.asking("late=2").upload(work(RIGHT + "# A comment")).json["number"]
    ann.checked(number)
    assert re.search(r"counts 2 days late.* Attempt 1", words(ann.get("my-work")))
    assert ann.upload(work(RIGHT + "# Another")).status == 200  # It costs no more than the last.


def test_an_upload_that_takes_a_late_day_from_other_work_needs_a_second_click(tmp_path):
    (tmp_path / "roster.csv").write_text(ROSTER)
    add_assignment(tmp_path, "first", due=-20)
    add_assignment(tmp_path, "second", due=-2)
    with collecting(tmp_path):
        ann, bo = (Visitor(links(tmp_path)[name]) for name in ("ann", "bo"))
        for one in ann, bo:
            one.on("second").checked(one.on("second").upload(work(RIGHT)).json["number"])
        graded(tmp_path, "second")
        assert "takes 1 late day from work that is due later" in ann.on("first").get("my-work").text
        assert [one.on("first").upload(work(RIGHT)).status for one in (ann, bo)] == [409, 200]


def test_new_teams_leave_work_that_was_handed_in_with_its_team(tmp_path):
    def teams(name):
        with book_of(tmp_path / name) as book:
            return sorted({"".join(sorted(book.sharing(one))) for one in "abcd"})

    write_whole(roster := tmp_path / "roster.csv", b"ID,Group\na,R\nb,R\nc,B\nd,B\nbo,\n")
    for name in "one", "two":
        add_assignment(tmp_path, name, serve="groups = true")
    with collecting(tmp_path) as server:
        a = Visitor(links(tmp_path)["a"]).on("one")
        a.checked(a.upload(work(RIGHT)).json["number"])
        write_whole(roster, b"ID,Group\na,R\nb,B\nc,B\nd,R\nbo,\n")
        eventually(lambda: teams("two") == ["ad", "bc"])
        assert teams("one") == ["ab", "cd"]
        assert "has changed for b, d." in Visitor(server.link).get("home").text
        write_whole(roster, b"ID,Group,Group one\na,R,\nb,B,R\nc,B,\nd,R,R\nbo,,\n")
        eventually(lambda: teams("one") == ["abd", "c"])
        eventually(lambda: "has changed for" not in Visitor(server.link).get("home").text)


def test_first_teams_leave_work_that_the_term_file_released_with_its_sender(tmp_path):
    (tmp_path / "roster.csv").write_text("ID,Group\nann,R\nbo,R\n")
    add_assignment(tmp_path, "old", due=-200, serve="groups = true", more=", released = true")
    Gradebook(tmp_path / "old/out", load_course(tmp_path / "old"), create=True).close()
    in_time(tmp_path, "old", "ann", RIGHT)
    with collecting(tmp_path), book_of(tmp_path / "old") as book:
        assert [len(book.attempts(one)) for one in ("ann", "bo")] == [1, 0]


def test_a_release_in_the_term_file_waits_for_an_extension(tmp_path):
    (tmp_path / "roster.csv").write_text(ROSTER)
    add_assignment(tmp_path, "old", due=-200, more=", released = true")
    with collecting(tmp_path) as server:
        with book_of(tmp_path / "old") as book:
            enter(book, "extension", "ann", when=datetime.now(timezone.utc) + timedelta(1))
            enter(book, "override", "s1", "", points=0, text="Nothing came.")
        ann, bo = (Visitor(links(tmp_path)[name]).on("old") for name in ("ann", "bo"))
        assert [one.upload(work(RIGHT)).status for one in (ann, bo)] == [200, 409]
        eventually(lambda: " 1 of 11 have handed in" in words(Visitor(server.link).get("home")))


def test_past_the_cut_off_the_receipt_is_not_green_and_the_earlier_attempt_counts(site, student):
    client = student("s4").on("past")
    in_time(site[0], "past", "s4", RIGHT)
    assert "The cut-off has passed" in client.get("my-work").text
    client.checked(client.upload(work(RIGHT + "# More")).json["number"])
    receipt = client.get("attempt", number=2).text
    assert "does not count" in receipt and "✓</span></span> Handed in" not in receipt
    assert re.search(
        r"Attempt 2 (?!.*counts.*Attempt 1).*Attempt 1 .* counts", words(client.get("my-work"))
    )


@pytest.fixture
def released(site):
    lead = site[1].on("now")
    yield lambda: (graded(site[0], "now"), lead.post("release", released="yes"))
    lead.post("release", released="no")


def test_an_extension_does_not_let_a_reader_of_the_report_hand_in(site, student, released, grader):
    reader, other, lead = student("s5").on("now"), student("s6").on("now"), site[1].on("now")
    for client in (reader, other):
        client.checked(client.upload(work("def f(x):\n    return 2\n")).json["number"])
    released()
    assert 'href="my-work"' in reader.get("my-report").text
    with book_of(site[0] / "now") as book:
        enter(book, "extension", "s6", when=datetime.now(timezone.utc) + timedelta(days=3))
    done = grader("extend", "s5", hours(72), "--out=out", cwd=site[0] / "now")
    assert "read the released report" in done.stdout
    assert reader.upload(work(RIGHT)).status == 409 and other.upload(work(RIGHT)).status == 200
    assert "then got an extension: 1" in site[1].get("home").text
    lead.post("readmit", student="s5")
    assert reader.upload(work(RIGHT)).status == 200 and reader.get("my-report").status == 404


def test_a_request_goes_to_the_marker_and_has_a_closing_date(site, student, released):
    root, client = site[0], student("s7").on("now")
    client.checked(client.upload(work(RIGHT), ("proof.md", "So.")).json["number"])
    mo, kim = (
        Visitor(f"http://{client.host}{Links(root / 'out').issue('marker', name).link}")
        for name in ("Mo", "Kim")
    )
    assert "Answers that no marker has yet: 1" in mo.get("home").text
    with book_of(root / "now") as book:
        enter(book, "override", "s7", "proof", points=0, text="No.", who="Mo")
    released()
    for _ in range(2):  # A second tap is the same request.
        assert client.post("ask", problem="proof", text="It holds.").status == 303
    assert "Requests for a regrade: 1" in mo.get("home").text
    assert "Requests for a regrade" not in kim.get("home").text
    assert "It holds." not in kim.on("now").get("requests").text
    assert kim.on("now").get("requests", show="all").text.count("It holds.") == 1
    site[1].post("revoke", name="Mo")
    assert "It holds." in kim.on("now").get("requests").text
    with book_of(root / "now") as book:
        enter(book, "override", "s7", "proof", points=1, text="Yes.", who="Kim")
    kim.on("now").post("reply", request=1, text="You are right.")
    assert "was 0 when you asked, and is 1 of 1 now" in client.get("my-work").text
    edit(root / "now/course.toml", "[serve]", f"[serve]\nrequests_until = {hours(-1)}")
    eventually(lambda: "Requests closed on" in client.get("my-work").text)
    assert "is over" in client.post("ask", problem="work", text="And this?").text


def test_a_refusal_is_a_page_with_a_way_back(site, student):
    client, top = student("s0"), f"/{student('s0').folder}"
    for page in ("nowhere/my-work", "now/nothing", "now/attempt?number=x", "now/", "now/my-report"):
        reply = client.send("GET", page, **BROWSER)
        assert reply.status in (403, 404) and f'href="{top}/my-term"' in reply.text, page
    assert "href" in client.send("GET", f"now/attempt?number={'9' * 30}", **BROWSER).text
    for page, target in [
        ("now/upload", "now/my-work"),
        ("now/ask", "now/my-work"),
        ("", "my-term"),
    ]:
        assert client.send("GET", page, **BROWSER).headers["Location"] == f"{top}/{target}"
    stranger = client.send("GET", "now/my-work", Cookie="", **BROWSER)
    assert stranger.status == 403 and "<h1>" in stranger.text and "personal link" in stranger.text
    assert client.folder not in stranger.text
    for page in (top, f"{top}/now"):  # With no scheme, so that a proxy's holds.
        assert client.send("GET", page).headers["Location"] == f"{page}/"
    entrance = client.send("GET", f"/?token={client.folder}.{client.secret}")
    assert "Max-Age=17280000" in entrance.headers["Set-Cookie"]
    assert "Max-Age=0" in client.post("sign-out").headers["Set-Cookie"]


def test_staff_are_told_of_a_hand_out_that_is_missing_or_behind(site):
    readme, home = site[0] / "draft/assignment/README.md", lambda: words(site[1].get("home"))
    assert "grader build" not in home()
    edit(readme, "2x", "3x")
    assert "README.md has changed since the hand-out" in home()
    (site[0] / "draft/dist/draft-id.zip").unlink()
    assert "There is no hand-out" in home()


def test_a_restart_keeps_the_links_or_says_that_they_changed(tmp_path):
    root = make_class(tmp_path)
    Gradebook(root / "out", load_course(root), create=True).close()
    with collecting(root, "--roster=roster.csv") as server:
        first, port = links(root), urlsplit(server.link).port
    with collecting(root) as server:
        assert links(root) == first
    with socket.create_server(("127.0.0.1", port)), collecting(root) as server:
        said = "".join(takewhile(lambda line: "Ctrl-C" not in line, server.stdout))
        assert f"begin with http://127.0.0.1:{port}" in said
