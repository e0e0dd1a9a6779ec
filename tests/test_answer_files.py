"""Markers see pictures as answers, and no upload is ever served as a page."""

import io
import mimetypes
from urllib.parse import urlencode

import pytest
from books import enter
from downloads import HEIC, OTHER_SCALE, PNG, RIGHT, put
from PIL import Image

from grader.authoring.init import create_course
from grader.gradebook import Gradebook
from grader.web.app import create_app
from grader.web.queue import Queue
from grader.web.site import Site

PAGE = "<html><p>Hence it holds.</p><script>document.title = 'ran'</script>"


@pytest.fixture(scope="module")
def course(grader, tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("course"))
    files = {"bounds.md": "![](a.png) [More](b.svg)", "a.png": PNG, "b.svg": PAGE, "c.html": PAGE}
    put(
        course.root / "class/ada",
        RIGHT | files | {"d.gif": PAGE * 2, "scale_2.py": f"#{PAGE}\nx = 1"},
    )
    put(course.root / "class/bo", RIGHT | {f"page {n}.png": PNG + bytes(n) for n in (9, 10, 2)})
    put(
        course.root / "class/cy",
        RIGHT | {"IMG_1.HEIC": HEIC, "IMG_2.heic": HEIC[:60], "run.csv": "1"},
    )
    put(course.root / "class/di", RIGHT | {"old/scale.py": OTHER_SCALE})
    grader("grade", "class", "--jobs", 1, cwd=course.root)
    return course


def visit(course):
    site = Site(course.root, course.root / "reports")
    site.start(queue := Queue(1))
    queue.close()  # These pages need no worker.
    client = create_app(site).test_client()
    prefix = client.get(site.links.issue("marker", "A marker").link).location
    return lambda page, **query: client.get(f"{prefix}{page}?{urlencode(query)}", buffered=True)


def test_a_picture_is_on_the_markers_page_and_on_the_staff_page(course):
    get, ada = visit(course), b"ada".hex()
    page = get("answer", problem="bounds", answer=ada).text
    assert "<img" in page and "bounds.png" in page and "c.html" in page
    picture = get("file", answer=ada, file="written/bounds.png")
    assert (picture.mimetype, picture.data) == ("image/png", PNG)
    assert 'src="data:image/png' in (course.root / "reports/staff/ada.html").read_text()


def test_a_heic_photograph_is_shown_and_a_damaged_one_can_be_saved(course):
    get, cy = visit(course), b"cy".hex()
    page = get("answer", problem="bounds", answer=cy).text
    assert "<img" in page and "IMG_1.HEIC" in page and "run.csv" in page
    shown = get("file", answer=cy, file="written/all.heic")
    red, green, _ = Image.open(io.BytesIO(shown.data)).getpixel((9, 9))
    assert shown.mimetype == "image/jpeg" and red > 180 and green < 50
    assert get("file", answer=cy, file="written/all-2.heic").data == HEIC[:60]
    assert 'src="data:image/jpeg' in (course.root / "reports/staff/cy.html").read_text()


def test_the_table_of_attempts_drops_an_error_once_it_is_settled(course):
    assert (
        "two versions" in visit(course)("student", id="di", problem="*").text.partition("<table")[2]
    )
    with Gradebook(course.root / "reports", course) as book:
        enter(book, "file", "di", "", book.grade("di").doubts[0].key)
    table = visit(course)("student", id="di", problem="*").text.partition("<table")[2]
    assert "scale.py" in table and "two versions" not in table


def test_no_file_is_served_as_a_page(course):
    with Gradebook(course.root / "reports", course) as book:
        names = [name for name, raw in book.submission("ada").files.items() if b"<script>" in raw]
    assert len(names) == 3
    get = visit(course)
    for name in names:
        response = get("file", answer=b"ada".hex(), file=name)
        assert response.mimetype in ("application/octet-stream", "text/plain", "image/gif")
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in response.headers["Content-Security-Policy"]


def test_the_script_has_its_type_whatever_the_system_says(course):
    mimetypes.add_type("text/plain", ".js")  # As Windows' registry may.
    assert visit(course)("review.js").mimetype == "text/javascript"


def test_photographed_pages_come_in_the_order_of_their_numbers(course):
    page = visit(course)("answer", problem="bounds", answer=b"bo".hex()).text
    assert page.index("page 2.png") < page.index("page 9.png") < page.index("page 10.png")
