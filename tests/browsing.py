"""A review in real Chromium, and what a marker does there.

A test must pass in every order of events. `SLOW_REPLIES=800 pytest ...` holds the pages' requests
back by up to so many milliseconds, which shows a test that does not wait for a save.
"""

import csv
import os
import shutil
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from reviewing import serving

from grader.gradebook import Gradebook
from grader.model.course import load_course
from grader.web.links import Links

PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)

# Holds each request and each reply back. It takes a seed, and the longest wait in milliseconds.
LATE = """{
const quick = fetch;
let seed = %d;
const wait = () => new Promise(done => setTimeout(done, (seed = seed * 48271 %% 2147483647) %% %d));
window.fetch = async (...request) => {
  await wait();
  const reply = await quick(...request);
  await wait();
  return reply;
};
}"""

QUIET = "quic gpu background-networking component-update sync"


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH.")
    return path


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


class Review:
    def __init__(self, browser, root, stack):
        self.browser, self.root, self.stack = browser, root, stack
        self.pages, self.errors = [], []
        self.start(0)

    def start(self, port=None):
        """On the port that it had, unless another is named."""
        port = urlsplit(self.server.link).port if port is None else port
        server = serving(load_course(self.root), self.root / "reports", port)
        self.server = self.stack.enter_context(server)

    def book(self):
        return Gradebook(self.root / "reports", load_course(self.root))

    def open(self, who="First marker"):
        page = self.browser.new_page()
        page.set_default_timeout(PATIENCE)
        if delay := os.environ.get("SLOW_REPLIES"):
            page.add_init_script(LATE % (1, int(delay)))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and self.errors.append(line.text))
        lead = who == "First marker"
        page.goto(self.server.link if lead else self.invite(who))
        self.pages.append(page)
        return page

    def invite(self, name):
        link = Links(self.root / "reports").issue("marker", name).link
        return f"http://{urlsplit(self.server.link).netloc}{link}"

    def scores(self, column):
        rows = csv.DictReader(
            (self.root / "reports/grades.csv").read_text("utf-8-sig").splitlines()
        )
        return [float(row[column]) for row in rows]

    def report(self, student):
        return (self.root / f"reports/students/{student}.html").read_text()


@contextmanager
def reviewed(browser, root):
    """The course in `root`, with its gradebook in `reports`."""
    with ExitStack() as stack:
        review = Review(browser, root, stack)
        yield review
        for page in review.pages:
            page.context.close()
    assert review.errors == []


def follow(page, *names):
    """A link may wait for the saves under way, so the click alone has not left the page."""
    for name in names:
        with page.expect_navigation():
            page.get_by_role("link", name=name).first.click()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def override(page, points, reason):
    page.get_by_text("Override the score").click()
    page.get_by_label("Score", exact=True).fill(points)
    page.get_by_label("Reason").fill(reason)
    page.keyboard.press("Enter")
