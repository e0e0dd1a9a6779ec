"""A real `grader serve`, and people who talk to it."""

import csv
import http.client
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from reviewing import eventually
from small import COURSE, HEADER, make_course

from grader.gradebook import Gradebook
from grader.model.course import load_course

SECRET = 7654321  # Hidden data.
RIGHT = "def f(x):\n    return 2 * x\n"
LOOP = "def f(x):\n    while True:\n        x += 1\n"
PUBLIC = "def test_one(student):\n    expect(student.work.f(1), 'f').equals(2)\n"
HIDDEN = f"""@one\n{PUBLIC}
@one
def test_secret(student):
    found = student.work.f({SECRET})
    if found == -1:
        open("a file that is not there")
    expect(found, 'f').equals({2 * SECRET})
"""


def make_class(root, serve="", size=2):
    """A course with two points for code and one for a proof, and a roster of s0, s1 and so on."""
    settings = COURSE + f'[problems.proof]\ntitle = "A proof"\nwritten = 1\n[serve]\n{serve}\n'
    files = {
        "assignment/src/work.py": "def f(x):\n    pass\n",
        "assignment/checks/test_work.py": HEADER + PUBLIC,
    }
    make_course(root, RIGHT, HIDDEN, settings, **files)
    rows = "".join(f's{number},"García, {number}"\n' for number in range(size))
    (root / "roster.csv").write_text(f"ID,Name\n{rows}", encoding="utf-8")
    return root


def work(source):
    return "work.py", source


def book_of(root):
    return Gradebook(root / "out", load_course(root))


@contextmanager
def collecting(root, *options, **popen):
    """Serves the course in `root`. Yields the process, with the lead's link as `link`."""
    command = [sys.executable, "-m", "grader", "serve", "--out=out", "--port=0", "--jobs=1"]
    command += ["--name=Lead", *map(str, options)]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True, **popen) as server:
        try:
            server.link = re.search(r"https?://\S+", server.stdout.readline())[0]
            yield server
        finally:
            server.terminate()
            eventually(lambda: server.poll() is not None)


def links(root):
    with (root / "out/links.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row["link"] for row in csv.DictReader(file)}


class Reply(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


class Client:
    """Whoever holds a link."""

    def __init__(self, link):
        self.host = urlsplit(link).netloc
        self.folder, self.secret = link.partition("token=")[2].split(".")

    def send(self, method, page, body=None, **headers):
        usual = {"Cookie": f"review={self.secret}", "Origin": f"http://{self.host}"}
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection(self.host, timeout=60)
        try:
            path = page if page.startswith("/") else f"/{self.folder}/{page}"
            connection.request(method, path, body, usual | headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read().decode(errors="replace"), reply.headers)
        finally:
            connection.close()

    def get(self, page, **query):
        return self.send("GET", f"{page}?{urlencode(query)}")

    def post(self, page, **form):
        kind = "application/x-www-form-urlencoded"
        return self.send("POST", page, urlencode(form), Content_Type=kind)

    def upload(self, *files, **headers):
        """The answer as an idle server gives it, which has opened the upload by then."""
        reply = self.store(*files, **headers)
        if reply.status != 200 or '"opened":false' not in reply.text:
            return reply
        number = reply.json["number"]
        eventually(lambda: (told := self.receipt(number)).get("opened", True) or "refused" in told)
        told = self.receipt(number)
        return reply._replace(status=400 if "refused" in told else 200, text=json.dumps(told))

    def store(self, *files, **headers):
        """Each file is a name and its content."""
        body = b""
        for name, content in files:
            head = f'--edge\r\nContent-Disposition: form-data; name="files"; filename="{name}"'
            content = content.encode() if isinstance(content, str) else content
            body += f"{head}\r\n\r\n".encode() + content + b"\r\n"
        kind = "multipart/form-data; boundary=edge"
        headers = {"Content_Type": kind, "Accept": "application/json"} | headers
        return self.send("POST", "upload", body + b"--edge--\r\n", **headers)

    def receipt(self, number):
        return self.send("GET", f"attempt?number={number}", Accept="application/json").json

    def checked(self, number):
        eventually(lambda: not self.receipt(number).get("waiting"))
        return self.receipt(number)


class Visitor(Client):
    """Sends each request for a page to the assignment that it is `on`."""

    name = query = ""

    def on(self, name):
        other = Visitor(f"http://{self.host}/?token={self.folder}.{self.secret}")
        other.name = name
        return other

    def send(self, method, page, body=None, **headers):
        page = page if page.startswith("/") or not self.name else f"{self.name}/{page}"
        return super().send(method, page + self.query * (method == "POST"), body, **headers)

    def asking(self, query):
        other = self.on(self.name)
        other.query = f"?{query}"
        return other
