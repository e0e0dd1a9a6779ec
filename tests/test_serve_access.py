"""Who reaches what on `grader serve`, directly and through a proxy, and what the roster may be."""

import subprocess

import pytest
from routes import walk
from students import RIGHT, Client, book_of, collecting, links, make_class, work

from grader.gradebook import Gradebook, receiving
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.student.submit import Server
from grader.web.access import public_address
from grader.web.enrolment import enrol
from grader.web.links import Links
from grader.web.site import Site

URL = "https://grader.example.edu/ps1"
PROXIED = {"X_Forwarded_Proto": "https", "Origin": "https://grader.example.edu"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """As it runs behind a proxy. Yields its folder, and a client on its own port for each role."""
    root = make_class(tmp_path_factory.mktemp("proxied"), size=3)
    with collecting(root, "--roster=roster.csv", f"--url={URL}", stderr=subprocess.PIPE) as server:
        port = server.stdout.readline().split()[-1].rstrip(".")
        people = links(root) | {"lead": server.link}
        people["marker"] = URL + Links(root / "out").issue("marker", "Marker").link
        clients = {
            who: Client(link.replace(URL, f"http://127.0.0.1:{port}"))
            for who, link in people.items()
        }
        yield root, clients
        server.terminate()
        assert not any(
            one.secret in log for log in [server.stderr.read()] for one in clients.values()
        )


def test_every_route_is_walked_as_each_role(served):
    root, clients = served
    people = {"lead": clients["lead"], "marker": clients["marker"], "student": clients["s0"]}
    walk(Site(root, root / "out"), people, stranger=clients["s1"])


def test_a_student_reaches_only_their_own_work(served):
    root, clients = served
    page = "<script>alert(1)</script>"
    clients["s1"].upload(work(f"{RIGHT}# {page}"))
    with book_of(root) as book:
        asked = {"number": 1, "id": "s1", "student": "s1", "attempt": book.attempts("s1")[0].id}
    for route in ("attempt", "my-file", "my-report"):
        assert clients["s2"].get(route, **asked).status == 404
    own = clients["s1"].get("my-file", number=1)
    assert page in own.text and own.headers["Content-Type"] == "application/octet-stream"
    assert own.headers["Content-Disposition"].startswith("attachment")
    assert "sandbox" in own.headers["Content-Security-Policy"]
    clients["s1"].upload(("<img src=x>.pdf", "%PDF-1.4"))
    shown = clients["s1"].get("attempt", number=2).text
    assert "&lt;img" in shown and "<img" not in shown


def test_through_a_proxy_the_link_keeps_its_path_and_stays_encrypted(served):
    client = served[1]["s0"]
    assert links(served[0])["s0"] == f"{URL}/?token={client.folder}.{client.secret}"
    for prefix in ("/ps1", ""):  # The proxy may take the path off.
        reply = client.send("GET", f"{prefix}/?token={client.folder}.{client.secret}", **PROXIED)
        assert reply.headers["Location"] == f"/ps1/{client.folder}/my-work"
        assert {"Secure", "HttpOnly", f"Path=/ps1/{client.folder}"} < set(
            reply.headers["Set-Cookie"].split("; ")
        )
        assert reply.headers["Referrer-Policy"] == "no-referrer"
    assert client.upload(work(RIGHT), **PROXIED).status == 200
    for change in ({"X_Forwarded_Proto": "http"}, {"Origin": "http://grader.example.edu"}):
        assert client.upload(work(RIGHT), **PROXIED | change).status == 403
    assert client.send("GET", "my-work", Host="grader.example.edu").status == 403


def test_a_link_is_revoked_and_reissued(served):
    root, clients = served
    before = links(root)
    assert clients["lead"].post("reissue", student="s2").status == 200
    assert clients["s2"].get("my-work").status == 403
    after = links(root)
    assert [name for name in before if before[name] != after[name]] == ["s2"]
    assert after["s2"] in clients["lead"].get("mail-merge.csv").text
    clients["s2"] = Client(after["s2"].replace(URL, f"http://{clients['lead'].host}"))
    assert clients["s2"].get("my-work").status == 200


@pytest.mark.parametrize(
    ("host", "url"), [("0.0.0.0", ""), ("", ""), ("::", ""), ("127.0.0.1", "http://example.edu")]
)
def test_links_are_not_offered_in_the_clear(host, url):
    with pytest.raises(GraderError, match="https"):
        public_address(host, url)


def test_submit_keeps_a_link_off_the_open_network():
    with pytest.raises(GraderError, match="in the clear"):
        Server("http://grader.example.edu/?token=a.b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Class list\nName;ID\nAnn Lee;007\n\nAnn Lee;8\n", ["007", "8"]),
        ("Name\nAnn Lee\nBo\n", ["Ann Lee", "Bo"]),
        ("ID,Name,Section\n1,Ann,A\n1,Ann,B\n", ["1"]),
        ("ID,Username,Name\n1,known,Kim Roy\n2,bo,Bo\n", ["known", "2"]),
        ("ID,Username,Name\n1,known,Another Person\n", ["1"]),
        ("ID,Name\n1,Ann\n01,Bo\n", "are both"),
        ("Name,Section\nAnn,A\nAnn,B\n", "are both"),
        ("Name\nAnn\nAnn\n", "are both"),
        ("ID,Name\n1,Ann\n,Bo\n", "roster.csv:3: this student needs an id"),
        ("ID,Name\n", "no students"),
    ],
)
def test_each_row_of_a_roster_is_one_student_or_an_error(tmp_path, text, expected):
    roster = make_class(tmp_path) / "roster.csv"
    roster.write_text(text)
    with Gradebook(tmp_path / "out", load_course(tmp_path), create=True) as book:
        receiving.expect(book, {"known": "Roy, Kim"})
        if isinstance(expected, list):
            assert list(enrol(book, roster)) == expected
        else:
            with pytest.raises(GraderError, match=expected):
                enrol(book, roster)
