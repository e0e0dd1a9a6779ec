"""An LMS signs people in, lists the class and gets the grades, with a real `grader serve`."""

import re
import stat
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from books import enter
from browsing import follow, press
from lti_platform import ROLE, new_key, platform
from playwright.sync_api import expect
from reviewing import eventually
from small import make_course
from students import HIDDEN, RIGHT, Client, Visitor, book_of, collecting, links, make_class, work

from grader.lms.lti.store import Store
from grader.model.files import write_whole
from grader.web.links import Links

HALF = "def f(x):\n    return 2\n"
ROSTER = "ID,Name,Email\ns0,Ann Lee,ann@example.edu\ns1,Bo Ray,bo@example.edu\ns2,Cy Fox,\n"


class Connected:
    """The site, its lead, and the LMS."""

    def __init__(self, root, server, lms):
        self.root, self.lms, self.lead = root, lms, Client(server.link)
        self.url = f"http://{self.lead.host}/lti"

    def page(self):
        return self.lead.get("lms").text

    def register(self, address=None):
        address = address or re.search(r"http://\S+/lti/register/\w+", self.page())[0]
        query = {"openid_configuration": f"{self.lms.url}/configuration"}
        return requests.get(address, query | {"registration_token": "invited"})

    def connect(self):
        assert self.register().ok and "not connected yet" in self.launch("t", None).text
        assert self.lead.post("lms-accept", course="7 c1").status == 200
        eventually(lambda: "Ann Lee" in self.page())

    def begin(self, user, **query):
        """The form that the LMS is asked to fill in."""
        query = {"iss": self.lms.url, "login_hint": user} | query
        reply = requests.get(f"{self.url}/login", query, allow_redirects=False)
        return dict(parse_qsl(urlsplit(reply.headers["Location"]).query))

    def post(self, token, state, cookie=True):
        headers = {"Sec-Fetch-Dest": "document", "Cookie": f"lti-{state}=1" if cookie else ""}
        form = {"id_token": token, "state": state}
        return requests.post(f"{self.url}/launch", form, headers=headers, allow_redirects=False)

    def launch(self, user, assignment="small", cookie=True, **changes):
        asked = self.begin(user)
        token = self.lms.id_token(user, asked["nonce"], assignment, **changes)
        return self.post(token, asked["state"], cookie)

    def client(self, reply):
        assert reply.status_code == 303, reply.text
        folder, secret = reply.headers["Location"].split("/")[1], reply.cookies["review"]
        return Visitor(f"http://{self.lead.host}/?token={folder}.{secret}")

    def who(self, reply):
        client = self.client(reply)
        return Links(self.root / "out").holder(client.folder, client.secret)[:2]

    def update(self, holds):
        self.lead.post("lms-refresh")
        eventually(holds)


@contextmanager
def school(root, roster=ROSTER):
    make_class(root)
    (root / "roster.csv").write_text(roster)
    with platform() as lms:
        lms.add("t", "Tess", "Instructor")
        lms.add("a", "Ann Lee", email="ANN@example.edu")
        lms.add("b", "Robert Ray", lis_person_sourcedid="s1")
        yield lms


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("lti")
    with school(root) as lms, collecting(root, "--roster=roster.csv") as server:
        (made := Connected(root, server, lms)).connect()
        yield made


def test_it_is_off_until_the_lead_registers_an_lms(tmp_path):
    with school(tmp_path) as lms, collecting(tmp_path, "--roster=roster.csv") as server:
        site, store = Connected(tmp_path, server, lms), tmp_path / "out/.lti.sqlite"
        assert [requests.get(f"{site.url}/{p}").status_code for p in ("keys", "login")] == [404] * 2
        assert site.register(f"{site.url}/register/guess").status_code == 403
        assert not store.exists() and not lms.tool
        marker = Links(tmp_path / "out").issue("marker", "Mo")
        assert "/register/" not in Client(f"http://{site.lead.host}{marker.link}").get("lms").text
        address = re.search(r"http://\S+/lti/register/\w+", site.page())[0]
        assert site.register(address).ok and "was used" in site.register(address).text
        [key] = requests.get(f"{site.url}/keys").json()["keys"]
        assert "d" not in key and stat.S_IMODE(store.stat().st_mode) == 0o600
        assert "not connected yet" in site.launch("a").text and "Accept Mac" not in site.page()


def test_a_launch_leads_each_person_to_their_own_page(site):
    assert site.who(reply := site.launch("a")) == ("student", "s0")
    assert reply.headers["Location"].endswith("/my-work")
    assert site.who(site.launch("b")) == ("student", "s1")
    assert Client(links(site.root)["s0"]).get("my-work").status == 200
    site.lms.add("l", "Lead", f"{ROLE[:-1]}/Instructor#TeachingAssistant")
    assert site.who(site.launch("l")) == ("marker", "Lead (LMS)")
    assert "Only a teacher" in site.launch("a", None).text


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"key": "forged"}, "signature"),
        ({"iss": "https://other.example"}, "another issuer"),
        ({"aud": "client-2"}, "another audience"),
        ({"aud": ["client-1", "client-2"]}, "another audience"),
        ({"deployment_id": "8"}, "another deployment"),
        ({"context": {"id": "c2"}}, "another course"),
        ({"context": None}, "no valid LTI 1.3 launch"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no valid LTI 1.3 launch"),
        (
            {"roles": ["http://purl.imsglobal.org/vocab/lis/v2/institution/person#Instructor"]},
            "neither",
        ),
    ],
)
def test_a_bad_launch_lets_nobody_in_and_says_why(site, changes, why):
    if "key" in changes:
        changes = {"key": new_key(site.lms.key.kid)}
    reply = site.launch("a", **changes)
    assert reply.status_code == 403 and why in reply.text and not reply.cookies


def test_a_launch_works_once_and_only_for_its_own_login(site):
    first, second = site.begin("a"), site.begin("a")
    token = site.lms.id_token("a", first["nonce"], "small")
    assert site.post(token, first["state"]).status_code == 303
    assert "used already" in site.post(token, first["state"]).text
    token = site.lms.id_token("a", second["nonce"], "small")
    assert "another login" in site.post(token, first["state"]).text
    for junk in ("", "a.b.c", "e30.e30.", "é"):
        assert site.post(junk, "").status_code == 403


def test_with_no_cookie_a_person_reads_their_name_and_goes_on_in_a_new_tab(site):
    reply = site.launch("a", cookie=False)
    assert "Ann Lee" in reply.text and not reply.cookies
    form = {"ticket": re.search(r'name="ticket" value="(\w+)"', reply.text)[1]}

    def go_on(origin):
        headers = {"Origin": origin}
        return requests.post(f"{site.url}/enter", form, headers=headers, allow_redirects=False)

    assert go_on(site.lms.url).status_code == 403
    assert site.who(go_on(f"http://{site.lead.host}")) == ("student", "s0")
    assert "used already" in go_on(f"http://{site.lead.host}").text


def test_a_name_alone_matches_nobody_until_the_lead_says_so(site):
    site.lms.add("c", "Cy Fox", email="fox@example.org")
    assert "not matched" in site.launch("c").text
    assert "not matched to a student: 1" in site.lead.get("home").text
    assert site.lead.post("lms-match", user="c", choice="match", student="s2").status == 200
    cy = site.client(site.launch("c"))
    site.lms.people["c"]["email"] = "bo@example.edu"  # A person can edit their own address.
    assert site.who(site.launch("c")) == ("student", "s2")
    site.lms.add("x", "Copycat", email="ann@example.edu")
    assert "not matched" in site.launch("x").text
    site.lead.post("lms-match", user="x", choice="match", student="s2")
    assert cy.get("my-work").status == 403 and "not matched" in site.launch("c").text


def test_a_teacher_who_soon_leaves_loses_access_and_an_administrator_keeps_it(site):
    site.lms.add("brief", "Brief", "Instructor")
    brief = site.client(site.launch("brief"))
    eventually(lambda: Store(site.root / "out").members.get("brief").listed)
    asked = site.begin("admin")
    site.lms.add("admin", "Admin", "Instructor")
    token = site.lms.id_token("admin", asked["nonce"], "small")
    del site.lms.people["brief"], site.lms.people["admin"]
    admin = site.client(site.post(token, asked["state"]))
    site.update(lambda: brief.get("home").status == 403)
    assert admin.get("home").status == 200


def test_new_keys_are_fetched_and_an_lms_that_hangs_holds_up_no_page(site):
    site.lms.key = new_key()
    site.lms.refusing.add("/keys")
    assert site.launch("a").status_code == 503
    site.lms.refusing.clear()
    assert site.launch("a").status_code == 303
    site.lms.hanging.add("/members")
    site.update(lambda: site.lms.waiting)
    assert site.client(site.launch("a")).upload(work(RIGHT)).status == 200
    assert "Ann Lee" in site.page()
    site.lms.hanging.clear()
    site.lms.let_go.set()


def test_the_class_comes_from_the_lms_whole_or_not_at_all(tmp_path):
    with school(tmp_path) as lms, collecting(tmp_path) as server:
        for number in range(4):
            lms.add(f"n{number}", "Ann Lee", lis_person_sourcedid=f"id{number}")
        (site := Connected(tmp_path, server, lms)).connect()
        everyone = {"ANN@example.edu", "s1", "id0", "id1", "id2", "id3"}
        eventually(lambda: set(links(tmp_path)) == everyone)
        leaver, teacher = site.client(site.launch("n3")), site.client(site.launch("t"))
        leaver.upload(work(RIGHT))
        lms.refusing.add("/members?from=4")
        site.update(lambda: "The class list: " in site.page())
        assert set(links(tmp_path)) == everyone
        lms.refusing.clear()
        del lms.people["n3"], lms.people["t"]
        site.update(lambda: set(links(tmp_path)) == everyone - {"id3"})
        assert leaver.get("my-work").status == teacher.get("home").status == 403
        with book_of(tmp_path) as book:
            assert len(book.attempts("id3")) == 1


@pytest.mark.slow
def test_settled_released_grades_are_sent_through_changes_failures_and_a_kill(tmp_path):
    def mark(student, points):
        with book_of(tmp_path) as book:
            enter(book, "override", student, "proof", points=points, text="Read.")

    with school(tmp_path) as lms:
        lms.add_column("small", 30)  # The course has 3 points.
        with collecting(tmp_path, "--roster=roster.csv") as server:
            (site := Connected(tmp_path, server, lms)).connect()
            site.client(site.launch("a")).upload(work(RIGHT), ("proof.md", "So."))
            site.client(site.launch("b")).upload(work(HALF), ("proof.md", "Thus."))
            mark("s0", 1)
            with book_of(tmp_path) as book:
                eventually(lambda: not book.summaries.ungraded())
            time.sleep(3)  # A round of sending.
            assert not lms.posts
            site.lead.post("release", released="yes")
            eventually(lambda: lms.held("small") == {"a": 30})  # The other waits for a marker.
            lms.refusing.add("b")
            mark("s1", 0.5)
            eventually(lambda: "This &lt;b&gt;grade&lt;/b&gt; is locked" in site.page())
            assert "could not be sent to the LMS: 1" in site.lead.get("home").text
            mark("s0", 0)
            eventually(lambda: lms.held("small") == {"a": 20})
            server.kill()
        lms.refusing.clear()
        lms.tokens.clear()
        with collecting(tmp_path) as server:
            site = Connected(tmp_path, server, lms)
            eventually(lambda: lms.held("small") == {"a": 20, "b": 15})
            assert [one["scoreGiven"] for one in lms.posts] == [30, 20, 15]
            lms.scores["small", "a"]["scoreGiven"] = 29  # A teacher changes it there.
            site.update(lambda: re.search(r"29\s*<span[^>]*>here: 20", site.page()))
            site.lead.post("release", released="no")
            eventually(lambda: lms.held("small") == {})


@pytest.mark.slow
def test_the_lms_follows_the_term_and_a_roster_that_changes(tmp_path):
    make_course(tmp_path / "hw", RIGHT, HIDDEN)
    term = 'roster = "roster.csv"\n[assignments.hw]\nweight = 1\n'
    (tmp_path / "term.toml").write_text(term)
    (tmp_path / "roster.csv").write_text(ROSTER)
    with school(tmp_path / "unused") as lms, collecting(tmp_path) as server:
        lms.add("c", "Cy Fox", lis_person_sourcedid="s2")
        lms.add("g", "Gus Late", email="gus@example.edu")
        lms.add_column("hw", 10)
        (site := Connected(tmp_path, server, lms)).connect()
        for user in "abg":
            assert site.client(site.launch(user, "hw")).on("hw").upload(work(RIGHT)).status == 200
        before = links(tmp_path)
        write_whole(tmp_path / "roster.csv", f"{ROSTER}s3,Gus Late,gus@example.edu\n".encode())
        said = 'released = true\nexcused = ["s1"]\nzero = ["s2"]\n'
        write_whole(tmp_path / "term.toml", (term + said).encode())
        eventually(lambda: lms.held("hw") == {"a": 10, "c": 0, "g": 10})
        assert links(tmp_path) == before
        assert "100" in site.client(site.launch("g", "hw")).get("my-term").text

        write_whole(tmp_path / "roster.csv", re.sub("s0.*\n", "", ROSTER).encode())
        site.update(lambda: "They were s0, who has been taken off" in site.page())
        time.sleep(3)  # A round of sending.
        assert lms.held("hw")["a"] == 10 and site.launch("a", "hw").status_code == 403
        site.lead.post("lms-match", user="a", choice="new")
        assert site.who(site.launch("a", "hw")) == ("student", "s0")


@pytest.mark.slow
def test_in_a_browser_from_registering_to_handing_in_inside_the_lms(browser, tmp_path):
    with (
        school(tmp_path) as lms,
        collecting(tmp_path, "--roster=roster.csv") as server,
        browser.new_context() as context,
    ):
        lead, course = context.new_page(), context.new_page()
        lead.goto(server.link)
        follow(lead, "LMS")
        address = lead.get_by_label("Address for dynamic registration").inner_text()
        course.goto(
            f"{address}?openid_configuration={lms.url}/configuration&registration_token=invited"
        )
        course.goto(f"{lms.url}/course?user=t")
        frame = course.frame_locator("iframe")
        expect(frame.get_by_text("not connected yet")).to_be_visible()
        lead.reload()
        press(lead, "Accept Machine learning")
        expect(lead.get_by_text("Connected to")).to_be_visible()
        course.reload()
        frame.get_by_role("button", name="Add Small").click()
        expect(frame.get_by_text("Added Small")).to_be_visible()
        assert lms.columns["small"]["scoreMaximum"] == 3
        course.goto(f"{lms.url}/course?user=a&assignment=small")
        upload = {"name": "work.py", "mimeType": "text/plain", "buffer": RIGHT.encode()}
        frame.get_by_label("Your work").set_input_files(upload)
        frame.get_by_role("button", name="Hand in").click()
        expect(frame.get_by_text("Attempt 1").first).to_be_visible()
