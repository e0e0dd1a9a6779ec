"""The review over HTTP: who gets in, what stays inert, and what a save does."""

import json
import re
import socket
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from books import ANSWERED, SIGN, add, enter, make_course, open_book, problem
from reviewing import eventually, serving
from students import Client

from grader.gradebook import Gradebook
from grader.web.access import roles_of
from grader.web.app import create_app
from grader.web.listing import highlighted
from grader.web.site import Site

TAG = '"><img src=x onerror=alert(1)>'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
ODD = f"a/b?c&d {TAG}"


class Visitor:
    """Has opened the printed link."""

    def __init__(self, link):
        parts = urlsplit(link)
        self.host, self.port = parts.netloc, parts.port
        self.entrance = self.send("GET", f"/?{parts.query}", {})
        self.cookie = self.entrance.headers["Set-Cookie"].split(";")[0]
        self.prefix = self.entrance.headers["Location"]

    def send(self, method, path, headers, body=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, {k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def get(self, page="", /, headers=None, **query):
        path = f"{self.prefix}{page}?{urlencode(query)}"
        return self.send("GET", path, {"Cookie": self.cookie} | (headers or {}))

    def post(self, page, body, headers=None):
        usual = {"Cookie": self.cookie, "Origin": f"http://{self.host}"}
        return self.send("POST", self.prefix + page, usual | (headers or {}), body)

    def save(self, kind, student="", problem="", slot="", headers=None, **form):
        target = {"kind": kind, "student": student, "problem": problem, "slot": slot}
        body = json.dumps({"target": target, "seen": 0} | form)
        return self.post("save", body, headers)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    root = tmp_path_factory.mktemp("review")
    course = make_course(root)
    with open_book(root / "out", course) as book:
        for number in range(45):
            add(book, f"s{number:02}", problem("failed", (SIGN,)) if number % 2 else None, ANSWERED)
        code = f"x = [a * {TAG!r} + b[2] ** c for a in range(9) if a]  # {TAG}\n".encode()
        answer = (
            f"{TAG} [x](javascript:alert(1)) $\\href{{javascript:alert(1)}}{{\\text{{{TAG}}}}}$"
        )
        files = {"mean.py": code, f"{TAG}.py": code, "written/proof.md": answer.encode()}
        files["written/all.pdf"] = b"<script>alert(1)</script>"
        failed = problem("failed", message=TAG, detail=TAG, output=TAG, symptom="odd")
        add(book, ODD, failed, files, name=TAG, notes=(TAG,), group=TAG)
        add(book, "twin", files=files)
        add(book, "unread", files={}, unreadable=TAG, reason=TAG)
        enter(book, "comment", ODD, "mean", "mean.py:1", text=f"</textarea>{TAG}")
        enter(book, "override", ODD, "mean", text=TAG, points=1)
    return course, root / "out"


@pytest.fixture(scope="module")
def visitor(place):
    with serving(*place) as server:
        yield Visitor(server.link)


def students_in(page):
    return re.findall(r'<th scope="row"><a [^>]*>([^<]*)', page.text)


@pytest.mark.parametrize("page", ["", "grades.csv", "student?id=s01", "review.js", "nothing"])
@pytest.mark.parametrize("cookie", ["", "review=wrong", "review=\xe9"])
def test_nothing_is_served_without_the_secret(visitor, page, cookie):
    response = visitor.send("GET", visitor.prefix + page, {"Cookie": cookie})
    assert response.status == 403 and "s01" not in response.text


@pytest.mark.parametrize("path", ["/", "/?token=", "/?token=wrong", "/?token=%C3%A9"])
def test_a_wrong_link_learns_nothing(visitor, path):
    response = visitor.send("GET", path, {})
    assert response.status == 403 and "Set-Cookie" not in response.headers
    assert visitor.prefix not in response.text + str(response.headers)


def test_the_cookie_goes_to_no_other_port_script_or_site(visitor):
    attributes = visitor.entrance.headers["Set-Cookie"].split("; ")
    assert {f"Path={visitor.prefix[:-1]}", "HttpOnly", "SameSite=Lax"} <= set(attributes)
    assert len(visitor.prefix) > 16


def invited(lead, name):
    assert lead.post("invite", urlencode({"name": name}), FORM).status == 200
    return re.search(rf'The link of {name}">([^<]+)', lead.get("team").text)[1]


def test_a_personal_link_signs_marks_survives_a_restart_and_can_be_revoked(tmp_path):
    course, out = make_course(tmp_path), tmp_path / "out"
    with open_book(out, course) as book:
        add(book, "s1")
    with serving(course, out) as first:
        lead = Visitor(first.link)
        marker = Visitor(invited(lead, "Second"))
        assert lead.post("invite", "name=second", FORM).status == 400
        invited(lead, "Zo\xeb")
        assert lead.post("invite", urlencode({"name": "Zoe\u0308"}), FORM).status == 400
    with serving(course, out, lead.port) as second, Gradebook(out, course) as book:
        assert second.link == first.link
        assert marker.save("comment", "s1", text="Hi", who="Somebody else").status == 200
        assert book.log.history()[0].who == "Second"
        assert marker.get("team").status == marker.post("invite", "name=x", FORM).status == 403
        assert lead.get(headers={"Cookie": marker.cookie}).status == 403
        assert lead.post("revoke", "name=Second", FORM).status == 200
        assert marker.get().status == 403
        assert Visitor(invited(lead, "Second")).get().status == 200
        assert marker.get().status == 403
    secret = lead.cookie.partition("=")[2].encode()
    (holder,) = [p for p in out.rglob("*") if p.is_file() and secret in p.read_bytes()]
    assert holder.stat().st_mode & 0o077 == 0


def test_a_route_must_say_who_may_use_it(place):
    app = create_app(Site(place[0].root, place[1]))
    app.add_url_rule("/<folder>/new", "forgotten", lambda: "")
    with pytest.raises(TypeError, match="forgotten"):
        roles_of(app)


def test_the_review_alone_lets_no_student_in(place, visitor):
    link = Site(place[0].root, place[1]).links.issue("student", "s01").link
    assert Client(f"http://{visitor.host}{link}").get("my-work").status == 403


def test_only_loopback_names_are_answered(visitor):
    for host, status in {"localhost:9": 200, "example.org": 403, "localhost.example": 403}.items():
        assert visitor.get(headers={"Host": host}).status == status


@pytest.mark.parametrize("origin", ["", "null", "http://example.org", "http://127.0.0.1:1"])
def test_another_site_cannot_post(visitor, place, origin):
    assert visitor.save("comment", "s00", text="Hi", headers={"Origin": origin}).status == 403
    with Gradebook(place[1], place[0]) as book:
        assert book.log.history("s00") == []


def test_another_site_cannot_read_or_frame(visitor):
    assert visitor.get(headers={"Origin": "http://example.org"}).status == 403
    headers = visitor.get().headers
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "frame-ancestors 'self'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]


def test_a_students_text_is_inert_on_every_page(visitor):
    eventually(lambda: "data-poll" not in visitor.get("similar").text)
    pages = [
        *(visitor.get(page) for page in ("", "history", "similar")),
        visitor.get(search=TAG),
        visitor.get("groups", problem="mean"),
        *(visitor.get("student", id=ODD, problem=name) for name in ("mean", "*")),
        visitor.get("student", id=ODD, file=f"{TAG}.py"),
        visitor.get("student", id="unread"),
        visitor.get("report", id=ODD),
        visitor.get("answer", problem="proof", answer=ODD.encode().hex()),
    ]
    for page in pages:
        assert page.status == 200 and "&lt;img" in page.text
        assert "<img" not in page.text and 'href="javascript' not in page.text


def test_a_pdf_is_never_taken_for_a_page(visitor):
    response = visitor.get("file", answer=ODD.encode().hex(), file="written/all.pdf")
    assert response.headers["Content-Type"] == "application/pdf"
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_the_table_is_paged_sorted_and_searched(visitor):
    first, second = (students_in(visitor.get(page=number)) for number in (1, 2))
    assert len(first) == 40 and len({*first, *second}) == 48
    assert students_in(visitor.get(sort="score", down=1, search="S1"))[4:6] == ["s18", "s11"]
    assert students_in(visitor.get(show="needs-attention")) == ["unread"]


@pytest.mark.parametrize(
    ("page", "query"),
    [
        ("", {"sort": "1; DROP TABLE log"}),
        ("student", {"id": "nobody"}),
        ("groups", {"problem": "proof"}),
        ("answer", {"problem": "proof", "answer": "zz"}),
        ("file", {"answer": b"s01".hex(), "file": "../mean.py"}),
        ("download", {"name": "../gradebook.sqlite"}),
    ],
)
def test_a_bad_address_is_explained(visitor, page, query):
    response = visitor.get(page, **query)
    assert response.status in (400, 404) and "cannot be shown" in response.text


@pytest.mark.parametrize(
    ("form", "why"),
    [
        ({"points": "3"}, "Give a reason"),
        ({"points": "8", "text": "Why"}, "from 0 to 7"),
        ({"points": "nan", "text": "Why"}, "from 0 to 7"),
        ({"points": "", "text": "Why"}, "from 0 to 7"),
        ({"points": "1,5", "text": "Why"}, "not a number"),
        ({"points": "1", "text": "Why", "seen": -1}, "not understood"),
        ({"points": "1", "text": "x" * 30_000}, "longer than"),
    ],
)
def test_a_senseless_mark_is_refused_with_the_cause(visitor, form, why):
    response = visitor.save("override", "s02", "mean", **form)
    assert response.status == 400 and why in response.text


def test_a_second_writer_is_shown_the_first_ones_mark(visitor):
    first = visitor.save("comment", "s04", text="From the first")
    second = visitor.save("comment", "s04", text="From the second")
    assert second.status == 409 and "From the first" in second.text
    assert json.loads(second.text)["seen"] == json.loads(first.text)["entry"]


def test_the_last_mark_reaches_the_files_before_the_review_stops(tmp_path):
    course, out = make_course(tmp_path), tmp_path / "out"
    with open_book(out, course) as book:
        add(book, "s1")
    with serving(course, out) as server:
        visitor = Visitor(server.link)
        eventually((out / "grades.csv").exists)
        assert visitor.save("override", "s1", "mean", points="2.5", text="Too long").status == 200
    assert server.returncode == 0
    assert "Too long" in (out / "students/s1.html").read_text()
    assert "s1,,graded,9.5," in (out / "grades.csv").read_text()
    assert json.loads((out / "results.jsonl").read_text())["score"] == 9.5


def test_the_order_by_score_follows_a_mark_for_many(tmp_path):
    course, out = make_course(tmp_path), tmp_path / "out"
    with open_book(out, course) as book:
        add(book, "other", problem("failed"))
        for number in range(50):
            add(book, f"s{number:02}", problem("failed", (SIGN,)))
    with serving(course, out) as server:
        visitor = Visitor(server.link)
        assert visitor.save("group", "", "mean", "mistake:sign", points="-1").status == 200
        assert "<b>9</b>" in visitor.get(sort="score").text
        assert students_in(visitor.get(sort="score"))[0] == "s00"


def test_reports_that_cannot_be_written_are_announced(tmp_path):
    course, out = make_course(tmp_path), tmp_path / "out"
    with open_book(out, course) as book:
        add(book, "s1")
    (out / "grades.csv").mkdir()
    with serving(course, out) as server:
        visitor = Visitor(server.link)
        eventually(lambda: "on disk are behind" in visitor.get().text)
        (out / "grades.csv").rmdir()
        assert "s1,,graded,14," in visitor.get("grades.csv").text
        assert "on disk are behind" not in visitor.get().text


def test_a_missing_gradebook_or_a_busy_port_is_a_clear_error(grader, place, tmp_path):
    course, out = place
    run = grader("review", "--course", course.root, "--out", tmp_path)
    assert run.returncode == 2 and "no gradebook" in run.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = grader("review", "--course", course.root, "--out", out, "--port", port)
    assert run.returncode == 2 and "--port 0" in run.stderr


@pytest.mark.parametrize("source", ["\n\na = '''x\n\ny'''\n\n", "a\x0cb\u2028c\n'", "(\n" * 3])
def test_highlighting_keeps_each_line_in_its_place(source):
    lines = source.removesuffix("\n").split("\n")
    assert [bool(line.striptags()) for line in highlighted(source.encode())] == [*map(bool, lines)]
