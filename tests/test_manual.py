"""The manual's links lead somewhere, and its walk-throughs and commands work as written."""

import re
import shutil
import zipfile

import pytest
from browsing import chromium
from manual import BLOCK, ROOT, Reader, parts

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "reports/README.md"]
WALKED = {"adopt.md", "instructors.md", "review.md", "students.md"}  # The last in test_install.py.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text()):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.slow
def test_staff_adopt_grade_mark_and_export(tmp_path):
    reader = Reader()
    with chromium() as browser:
        course = reader.adopt_grade_and_mark(tmp_path, browser.new_page())
    with zipfile.ZipFile(course / "reports/export/pages-feedback.zip") as pages:
        report = pages.read("s3.html").decode()
    assert "stats.py, line 7" in report and "Take the mean of each column." in report
    for page in "adopt.md", "instructors.md", "review.md":
        reader.run(parts(page)[1], course)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in WALKED and BLOCK.search(page.read_text())],
    ids=lambda page: page.name,
)
def test_commands_run(page, tmp_path):
    for folder in ("assignment", "solutions"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "course.toml", tmp_path)
    Reader().run(page.read_text(), tmp_path)
