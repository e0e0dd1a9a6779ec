"""Students hand in to a real server, and are told what they may know and no more."""

import hashlib
import io
import json
import os
import random
import re
import resource
import signal
import threading
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from http.client import HTTPException

import psutil
import pytest
from msgspec import structs
from reviewing import eventually
from small import edit
from students import LOOP, RIGHT, SECRET, Client, book_of, collecting, links, make_class, work

from grader.gradebook import Gradebook, Target, Value, entering, uploads
from grader.gradebook.moves import open_moves
from grader.model.course import LatePolicy, load_course
from grader.model.files import write_whole
from grader.model.handing_in import when_to_hand_in
from grader.web.enrolment import enrol


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Each test has students of its own."""
    root = make_class(tmp_path_factory.mktemp("served"), "max_attempts = 3\nupload_mb = 1", 12)
    with collecting(root, "--roster=roster.csv") as server:
        yield root, server


@pytest.fixture
def student(served):
    return lambda name: Client(links(served[0])[name])


def graded(root, student):
    with book_of(root) as book:
        eventually(lambda: book.attempts(student) and student not in book.summaries.ungraded())
    with book_of(root) as book:
        return book.grade(student)


def outcomes(receipt):
    return [check.get("fault", check["outcome"]) for check in receipt["public"]["work"]["public"]]


def test_the_links_are_written_for_the_owner_alone(served):
    file = served[0] / "out/links.csv"
    header, first, *others = file.read_text(encoding="utf-8").splitlines()
    assert header == "student,name,link" and len(others) == 11
    assert first.startswith('s0,"García, 0",http://127.0.0.1:')
    assert file.stat().st_mode & 0o077 == 0


def test_submit_prints_a_receipt_and_the_public_checks(served, grader, tmp_path):
    file = tmp_path / "work.py"
    file.write_text(RIGHT)
    imports = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = grader("submit", links(served[0])["s0"], file, cwd=tmp_path, env=imports)
    assert done.returncode == 0, done.stderr
    assert "msgspec" in done.stderr and not re.search("flask|waitress|grader.web", done.stderr)
    assert hashlib.sha256(file.read_bytes()).hexdigest() in done.stdout
    assert "pass work" in done.stdout and "no answer yet: proof" in done.stdout
    assert graded(served[0], "s0").score == 2
    file.write_text("def f(x):\n    return 0\n")
    done = grader("submit", links(served[0])["s0"], cwd=tmp_path)  # There is no hand-out here.
    assert done.returncode == 2 and "course.toml" in done.stderr
    done = grader("submit", links(served[0])["s0"], ".", cwd=tmp_path)
    assert done.returncode == 0 and "Attempt 2" in done.stdout and "FAIL work" in done.stdout
    assert graded(served[0], "s0").score == 0
    with book_of(served[0]) as book:  # A student's own upload is not laid to the next regrade.
        assert not open_moves(book.db)


def test_submit_fails_unless_the_attempt_is_stored(served, grader, tmp_path):
    (file := tmp_path / "notes.py").write_text("")
    link = links(served[0])["s1"]
    for given, why in [
        (link, "Nothing was handed in"),
        (link[:-1], "Open your personal link"),
        (link.partition("?")[0], "not a personal link"),
    ]:
        done = grader("submit", given, file)
        assert done.returncode == 2 and why in done.stderr
    with book_of(served[0]) as book:
        assert not book.attempts("s1")


def test_nothing_hidden_shows_before_the_release(served, student):
    """Three pass the public check. One is right, one wrong, and one breaks a hidden check."""
    seen = []
    for name, hidden in (("s2", "2 * x"), ("s3", "print(x)"), ("s4", "-1")):
        client = student(name)
        client.upload(work(f"def f(x):\n    return 2 if x == 1 else {hidden}\n"))
        grade, told = graded(served[0], name), client.checked(1)
        pages = [client.get(page, number=1).text for page in ("my-work", "attempt", "my-report")]
        assert not any(str(SECRET) in page for page in pages)
        text = json.dumps([told, pages], ensure_ascii=False).replace(f"García, {name[1]}", "")
        text = text.replace(client.folder, "")
        seen.append((grade.score, text.replace(told["time"], "").replace(told["sha256"], "")))
    assert [score for score, _ in seen] == [2, 1, None]
    assert len({text for _, text in seen}) == 1


def test_attempts_add_up_and_are_limited(served, student):
    client = student("s5")
    first = client.upload(work(RIGHT)).json
    assert client.upload(work(RIGHT)).json["time"] == first["time"]  # No second attempt.
    second = client.upload(("proof.md", "By induction.")).json
    assert (second["number"], second["answered"]) == (2, ["proof"])
    assert outcomes(client.checked(2)) == ["passed"]
    assert client.upload(work(RIGHT + "# 3"), ("proof.md", "So.")).json["file"] == "files.zip"
    refused = client.upload(work(RIGHT + "# 4"))
    assert refused.status == 409 and "allows 3 attempts" in refused.text
    assert client.get("my-work").text.count('href="attempt?number=') == 3


def test_bad_uploads_are_refused_with_the_cause(served, student):
    client, packed = student("s6"), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("work.py", RIGHT)
    for files, status, why in [
        ([], 400, "Choose your files"),
        ([("work.zip", packed.getvalue()[:-30])], 400, "work.zip cannot be read"),
        ([work("def f(x):\n    pass\n")], 400, "no work yet"),
        ([("big.pdf", bytes(2**21))], 413, "up to 1 MB"),
    ]:
        reply = client.upload(*files)
        assert reply.status == status and why in reply.text
    assert [client.upload().status for _ in range(7)] == [400] * 6 + [429]
    assert "a minute" in client.upload(work(RIGHT), Accept="text/html").text
    assert student("s7").upload(work(RIGHT)).status == 200
    with book_of(served[0]) as book:
        assert not book.attempts("s6")


def test_an_upload_that_changes_nothing_says_so(student):
    client = student("s9")
    assert "changes nothing" not in str(client.upload(work(RIGHT)).json)
    assert "changes nothing" in client.upload(("other.py", "def g():\n    return 1\n")).text
    assert "changes nothing" not in str(client.upload(("proof.md", "So.")).json)


def test_the_dates_on_a_students_page_are_their_own(served):
    due, cutoff = datetime(2027, 1, 20, 12), datetime(2027, 1, 23, 12)
    course = structs.replace(load_course(served[0]), late=LatePolicy(due=due, cutoff=cutoff))
    for day, expected in (19, ["20", "23"]), (21, ["21", "23"]), (25, ["25", "25"]):
        said = when_to_hand_in(course, datetime(2027, 1, day, 12, tzinfo=timezone.utc))
        assert re.findall(r"(\d+) January", " ".join(said)) == expected


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("student,name\nada,Ada Quill\n", "ada"),
        ("Student;Full name;Email\nada;Ada Quill;a@example.org\n", "ada"),
        ("Student,ID\nAda Quill,7\n", "7"),
        ("Student\nAda Quill\n", "Ada Quill"),
    ],
)
def test_a_column_of_students_beside_one_of_names_holds_ids(served, tmp_path, table, expected):
    (roster := tmp_path / "roster.csv").write_text(table)
    with Gradebook(tmp_path, load_course(served[0]), create=True) as book:
        assert {key: one.name for key, one in enrol(book, roster).items()} == {
            expected: "Ada Quill"
        }


def test_a_client_cannot_say_when_it_arrived(served, student):
    before = datetime.now(timezone.utc)
    student("s8").upload(work(RIGHT), X_Arrived="1000000000")
    assert graded(served[0], "s8").late.submitted_at >= before


def test_a_second_server_is_refused(served, grader):
    done = grader("serve", "--out=out", "--port=0", cwd=served[0])
    assert done.returncode == 2 and "Another `grader serve`" in done.stderr


def test_the_release_the_report_and_a_request(served, student):
    root, lead, client, extended = served[0], Client(served[1].link), student("s10"), student("s11")
    client.upload(work("def f(x):\n    return 2\n"))
    assert graded(root, "s10").score == 1
    assert client.post("ask", problem="work", text="Why?").status == 404
    with book_of(root) as book:
        tomorrow = Value(when=datetime.now(timezone.utc) + timedelta(days=1))
        entering.save(book, Target(kind="extension", student="s11"), tomorrow, who="Lead", seen=0)
    assert lead.post("release", released="yes").status == 200
    try:
        report = client.get("my-report")
        assert "<b>1</b> / 3" in report.text and str(SECRET) not in report.text
        assert client.upload(work(RIGHT)).status == 409
        assert extended.upload(work(RIGHT)).status == 200
        assert extended.get("my-report").status == 404
        assert client.post("ask", problem="work", text=" ").status == 400
        assert client.post("ask", problem="work", text="<img> is right").status == 303
        again = client.post("ask", problem="work", text="And this")
        assert "awaits its answer" in again.text and "And this</textarea>" in again.text
        assert "&lt;img&gt; is right" in lead.get("requests").text
        assert lead.post("reply", request=1, text="It doubles.").status == 200
        assert "Lead has answered" in lead.post("reply", request=1, text="Other").text
        assert "It doubles." in client.get("my-work").text
        assert "is right" not in student("s0").get("my-work").text
    finally:
        lead.post("release", released="no")
    assert client.get("my-report").status == 404 and "It doubles" not in client.get("my-work").text
    assert client.upload(work(RIGHT)).status == 200


@pytest.mark.slow
def test_loops_hold_up_nobody_and_a_kill_loses_nothing(tmp_path):
    root = make_class(tmp_path, size=3)
    edit(root / "course.toml", "cpu_seconds = 3", "cpu_seconds = 3600")
    with collecting(root, "--roster=roster.csv") as server:
        *loopers, other = map(Client, links(root).values())
        for looper in loopers:
            looper.upload(work(LOOP))
        other.upload(work(RIGHT))
        assert outcomes(other.checked(1)) == ["passed"] and graded(root, "s2").score == 2
        assert all(looper.receipt(1)["waiting"] for looper in loopers)
        loopers[1].upload(work(RIGHT))
        assert outcomes(loopers[1].checked(2)) == ["passed"]
        assert not loopers[1].receipt(1).get("waiting")
        server.send_signal(signal.SIGKILL)
    edit(root / "course.toml", "cpu_seconds = 3600", "cpu_seconds = 1")
    with collecting(root):  # It remembers the roster, and still follows it.
        write_whole(root / "roster.csv", (root / "roster.csv").read_bytes() + b"s3,New\n")
        eventually(lambda: "s3" in links(root))
        assert outcomes(Client(links(root)["s0"]).checked(1)) == ["timeout"]
        assert [graded(root, f"s{number}").score for number in range(3)] == [0, 2, 2]


@pytest.mark.slow
def test_slow_code_gets_the_courses_own_limit(tmp_path):
    root = make_class(tmp_path, "scored_attempts = 1")
    with collecting(root, "--roster=roster.csv"):
        client = Client(links(root)["s0"])
        client.upload(work("import time\ndef f(x):\n    time.sleep(0.9)\n    return 2\n"))
        assert outcomes(client.checked(1)) == ["passed"]
        client.upload(work(RIGHT))
        eventually(lambda: client.receipt(1).get("score") == "1 of 2")
        assert graded(root, "s0").score == 2 and "score" not in client.checked(2)


@pytest.mark.slow
def test_groups_follow_the_roster(tmp_path):
    root = make_class(tmp_path, "groups = true")
    roster = root / "roster.csv"
    roster.write_text("ID,Name,Group\na,Ann,Blue Jays\nb,Bo,blue jays\nc,Cy,\nd,Di,\n")
    with collecting(root, "--roster=roster.csv") as server:
        a, b, c, d = map(Client, links(root).values())
        a.upload(work(RIGHT))
        assert b.checked(1)["sender"] == "Ann" and b.get("my-file", number=1).text == RIGHT
        assert b.upload(("proof.md", "So.")).json["number"] == 2
        assert c.get("attempt", number=1).status == 404
        assert [graded(root, name).score for name in "ab"] == [2, 2]
        lead = Client(server.link)
        assert lead.get("", search="jays").text.count('<tr id="row-') == 2

        write_whole(roster, b'ID,Name,Group\na,"Ann\n')
        eventually(lambda: "last good roster" in lead.get("").text)
        assert d.get("my-work").status == 200
        write_whole(
            roster, b"ID,Name,Group\na,Ann,Blue Jays\nb,Bo,Blue Jays\nc,Cy,Blue Jays\ne,Ed,\n"
        )
        eventually(lambda: list(links(root)) == ["a", "b", "c", "e"])
        assert d.get("my-work").status == 403
        assert c.receipt(2)["answered"] == ["proof"] and graded(root, "c").score == 2


@pytest.mark.slow
def test_the_course_changes_and_other_commands_run_meanwhile(tmp_path, grader):
    root = make_class(tmp_path, "uploads_per_minute = 999\nmax_attempts = 999")
    settings = root / "course.toml"
    with collecting(root, "--roster=roster.csv") as server:
        client, lead = Client(links(root)["s0"]), Client(server.link)
        good = settings.read_text()
        settings.write_text("id = ")
        eventually(lambda: lead.get("").status == 400)
        reply = client.upload(work(RIGHT), ("why.md", "Because."), Accept="text/html")
        assert reply.status == 303 and outcomes(client.checked(1)) == ["passed"]

        due = datetime.now(timezone.utc) - timedelta(hours=30)
        late = f"[late]\ndue = {due:%Y-%m-%dT%H:%M:%S}\npercent_per_day = 10\n"
        edit(settings, "id = ", f'{good}\n[problems.why]\ntitle = "Why"\nwritten = 1\n{late}')
        eventually(lambda: "why" in client.receipt(1).get("answered", ()))
        assert client.receipt(1)["late"] == "2 days late" and graded(root, "s0").score == 1.6

        edit(root / "assignment/checks/test_work.py", "equals(2)", "equals(3)")
        done = grader("grade", "--out=out", "--jobs=1", cwd=root)
        assert done.returncode == 0 and "Graded 1 of 1" in done.stdout
        other, copies = Client(links(root)["s1"]), iter(range(999))

        def fails():
            return outcomes(
                other.checked(other.upload(work(f"{RIGHT}# {next(copies)}")).json["number"])
            )

        eventually(lambda: fails() == ["wrong"])
        graded(root, "s1")
    assert server.returncode == 0
    assert len((root / "out/results.jsonl").read_text().splitlines()) == 2


@pytest.mark.slow
def test_a_broken_check_loses_no_upload(tmp_path):
    root = make_class(tmp_path)
    checks = root / "assignment/checks/test_work.py"
    edit(checks, "def test_", "deaf test_")
    with collecting(root, "--roster=roster.csv") as server:
        client = Client(links(root)["s0"])
        assert client.upload(work(RIGHT)).json["waiting"]
        eventually(lambda: "could not be checked" in Client(server.link).get("").text)
        edit(checks, "deaf test_", "def test_")
        assert outcomes(client.checked(1)) == ["passed"] and graded(root, "s0").score == 2


@pytest.mark.slow
def test_a_full_disk_is_never_acknowledged(tmp_path):
    root = make_class(tmp_path)
    with collecting(root, "--roster=roster.csv") as server:
        client, process = Client(links(root)["s0"]), psutil.Process(server.pid)
        client.checked(client.upload(work(RIGHT)).json["number"])
        graded(root, "s0")
        limits = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        reply = client.upload(("proof.md", "So."))
        process.rlimit(resource.RLIMIT_FSIZE, limits)
        assert reply.status == 503 and "Nothing was handed in" in reply.text
        assert "sqlite" not in reply.text and "A student met" in Client(server.link).get("").text
        assert client.upload(("proof.md", "Thus.")).json["number"] == 2


@pytest.mark.slow
def test_fifty_kills_in_a_rush_lose_no_acknowledged_attempt(tmp_path):
    root, chance = make_class(tmp_path, "uploads_per_minute = 60", 20), random.Random(0)
    acknowledged = []

    def hand_in(students, turn):
        with suppress(OSError, HTTPException):
            for student in students:
                source = f"{RIGHT}# {student} {turn}\n"
                reply = Client(given[student]).store(work(source))
                if reply.text:  # Or else the kill came in the middle of the answer.
                    acknowledged.append((student, reply.json["number"], source))

    for turn in range(50):
        with collecting(root, "--roster=roster.csv") as server:
            given, before = links(root), len(acknowledged)
            order = chance.sample(list(given), len(given))
            senders = [threading.Thread(target=hand_in, args=[order[n::4], turn]) for n in range(4)]
            for sender in senders:
                sender.start()
            eventually(lambda before=before: len(acknowledged) > before)
            server.kill()
            for sender in senders:
                sender.join()
    (root / "roster.csv").unlink()  # Its last students stay.
    with collecting(root):
        clients = {student: Client(link) for student, link in links(root).items()}
        for student, number, source in acknowledged:
            assert clients[student].get("my-file", number=number).text == source
        for student in {student for student, _, _ in acknowledged}:
            assert graded(root, student).score == 2
        with book_of(root) as book:
            eventually(lambda: not uploads.waiting_uploads(book))
            assert book.db.value("PRAGMA integrity_check") == "ok"
