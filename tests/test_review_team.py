"""A team marks in real Chromium: no mark is lost or repeated, and a total explains itself."""

import io
import random
import zipfile
from datetime import datetime, timezone
from urllib.parse import parse_qs, urlsplit

import pytest
from books import ANSWERED, FILES, SIGN, add, enter, make_course, open_book, problem
from browsing import LATE, download, follow, press, program, reviewed, step
from downloads import PNG
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from playwright.sync_api import expect
from reviewing import eventually, serving
from small import edit

from grader.gradebook import RubricItem, entering, receiving

pytestmark = pytest.mark.slow

NAMES = {"s1": "García, José", "s2": "Łukasz Nowak", "s3": "Søren Holm", "s4": "Zoë Adler"}
SUNDAY = datetime(2027, 3, 14, 17, tzinfo=timezone.utc)  # A day late.
TEMPLATE = "# 3 A proof\n\n<!-- Write your answer\nbelow. -->\n"

CLICKS = """
window.clicks = [];
addEventListener("input", ({target}) => clicks.push([target.value, target.checked]));
"""


def whole_set():
    file = io.BytesIO()
    with PdfPages(file) as pages:
        for number in range(1, 4):
            figure = Figure((8.3, 11.7))
            figure.text(0.1, 0.9, f"Page {number} of the proofs")
            pages.savefig(figure)
    return file.getvalue()


@pytest.fixture
def root(tmp_path):
    """s1 to s3 make one mistake, and s2 is late. s3 and s4 send a PDF of the whole set."""
    course = make_course(tmp_path)
    (course.assignment / "written").mkdir(parents=True)
    (course.assignment / "written/proof.md").write_text(TEMPLATE)
    (course.solutions / "written/proof.md").write_text("By induction.")
    typed = {"written/proof.md": f"{TEMPLATE}\nBecause. <!-- Or not? -->".encode()}
    typed["written/spread.md"] = b"So."
    typed["mean.py"] = b"def f(v):\n    return [v[i] * 3 - v[i - 1] / 7 for i in range(len(v))]\n"
    with open_book(tmp_path / "reports", course) as book:
        for student, name in NAMES.items():
            files = FILES | (typed if student < "s3" else {"written/all.pdf": whole_set()})
            mean = problem("failed", (SIGN,)) if student != "s4" else None
            when = SUNDAY if student == "s2" else None
            add(book, student, mean, files, name=name, submitted_at=when)
    return tmp_path


@pytest.fixture
def review(browser, root):
    with reviewed(browser, root) as made:
        yield made


def shown(page):
    """The student whose answer is open."""
    return bytes.fromhex(parse_qs(urlsplit(page.url).query)["answer"][0]).decode()


def entries(review, student=None):
    with review.book() as book:
        return book.log.history(student, -1)[::-1]


def saved(page):
    expect(page.locator("#toast span")).to_have_text("Saved.")


def set_score(page, title, label, points):
    page.get_by_text(title, exact=True).click()
    page.get_by_label(label, exact=True).fill(points)
    page.keyboard.press("Tab")
    page.keyboard.type("Agreed.\n")
    saved(page)


def test_no_ordinary_key_erases_ticks(review):
    page = review.open()
    follow(page, "Marking", "3 A proof")
    box = page.get_by_role("checkbox").first
    box.click()
    expect(page.get_by_role("button", name="Unmark")).to_be_visible()
    expect(box).to_be_focused()
    for key in ("Enter", "Control+Enter", "Escape", "Backspace", "Delete", "2"):
        page.keyboard.press(key)
    expect(page.locator("#rubric .score")).to_have_text("4 / 4")
    assert [mark.value.items for mark in entries(review)] == [("start",), ("start", "end")]


def test_a_refresh_swallows_no_click_and_moves_no_focus(review):
    page = review.open()
    follow(page, "Marking", "3 A proof")
    held = []
    page.route("**/answer?*", lambda route: held.append(route))
    page.get_by_role("checkbox").first.click()
    saved(page)
    eventually(lambda: page.title() and held)  # Playwright hears of a route only during a call.
    page.get_by_role("checkbox").nth(1).hover()
    page.mouse.down()
    with page.expect_request_finished():
        held.pop().continue_()
    page.unroute("**/answer?*")
    page.mouse.up()
    page.keyboard.type("cHalf a sen")
    expect(page.locator("#rubric .score")).to_have_text("4 / 4")
    page.keyboard.type("tence.")
    expect(page.get_by_label("Comment to the student")).to_have_value("Half a sentence.")


def test_a_double_click_is_one_click(review):
    page = review.open()
    follow(page, "Groups")
    spot = page.get_by_role("button", name="Take García").bounding_box()
    page.mouse.move(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text("Taken out:")).to_be_visible()
    page.get_by_role("button", name="Take Łukasz").hover()  # It has moved up under the pointer.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.get_by_label("Points to add").fill("2")
    page.get_by_role("button", name="Save for the group").dblclick()
    press(page, "Save for the group")
    expect(page.get_by_text("✓ 2 students")).to_be_visible()
    saved(page)
    assert [mark.target.kind for mark in entries(review)] == ["excluded", "group"]
    page.keyboard.press("u")
    expect(page.get_by_text("✓ 2 students")).to_be_hidden()


def test_a_save_whose_reply_was_lost_is_written_once(review):
    page = review.open()
    follow(page, "Marking", "3 A proof")

    def lose(route):
        route.fetch(headers=route.request.all_headers())
        route.abort()

    for address, key, words in (("save", "2", "Saved."), ("undo", "u", "Undone.")):
        page.route(f"**/{address}", lose, times=1)
        page.keyboard.press(key)
        expect(page.locator("#toast span")).to_have_text(words)
    assert [mark.value and mark.value.items for mark in entries(review)] == [("end",), None]


def test_the_code_and_the_written_part_are_overridden_apart(review):
    page = review.open()
    follow(page, "García", "2 The spread")
    set_score(page, "Override the code", "Score of the code", "5")
    follow(page, "Marking", "2 The spread")
    expect(page.get_by_text("0 of 4 marked")).to_be_visible()
    assert shown(page) == "s1"
    page.keyboard.press("a")
    eventually(lambda: review.scores("spread")[0] == 7)
    follow(page, "García")
    set_score(page, "Override the written part", "Score of the written part", "0.5")
    eventually(lambda: review.scores("spread")[0] == 5.5)
    eventually(lambda: "score of the written answer to 0.5" in review.report("s1"))
    follow(page, "Class")
    row = page.get_by_role("row").filter(has_text="García")
    expect(row).to_contain_text("spread code set to 5 spread written set to 0.5")


@pytest.mark.parametrize("student", ["s1", "s2"])  # With no time, and with one.
def test_a_ruling_on_replaced_work_is_flagged(review, student):
    page = review.open()
    follow(page, student, "Total and lateness")
    set_score(page, "Rule on lateness", "Percentage taken off", "5")
    with review.book() as book:
        when = SUNDAY.replace(day=20) if student == "s2" else None
        add(book, student, files=ANSWERED, submitted_at=when)
    follow(page, "Class", "Changed since marked", student)
    expect(page.locator("[id^=stale]")).to_contain_text("Lateness ruling: 5%")


def test_an_override_that_hides_something_is_flagged(review):
    page = review.open()
    follow(page, "García")
    set_score(page, "Override the score", "Score", "5")
    follow(page, "Class", "Zoë", "Total and lateness")
    set_score(page, "Override the total", "Total", "19")
    follow(page, "3 A proof", "mark it")
    expect(page.get_by_text("While it stands, no mark changes the total")).to_be_visible()
    page.keyboard.press("1")
    expect(page.get_by_text("now add up to 15")).to_be_visible()

    with review.book() as book:
        receiving.store_result(
            book, book.submission("s1"), book.result("s4")
        )  # The check was mended.
    follow(page, "Regrade")
    expect(page.locator("#doubted li").first).to_have_text(
        "García, José: mean is set to 5; below the 7 that the checks now give."
    )
    follow(page, "Overrides in doubt")
    expect(page.locator(".status .tag.warn", has_text="set to")).to_have_text(
        ["mean set to 5, in doubt", "total set to 19, in doubt"]
    )
    follow(page, "García")
    press(page, "Still right")
    expect(page.get_by_text("In doubt")).to_have_count(0)


def test_the_files_follow_an_edit_of_the_course_and_no_old_export_is_served(review):
    page = review.open()
    with review.book() as book:
        enter(book, "ticks", "s2", "proof", items=("end",))
        enter(book, "ticks", "s2", "spread")
    eventually(lambda: review.scores("score")[1] == 11.7)
    follow(page, "Export")
    page.get_by_role("combobox").select_option("pages")
    press(page, "Make the files")
    expect(page.get_by_role("link", name="Download pages-feedback")).to_be_visible()

    edit(review.root / "solutions/written/proof.toml", "points = 3", "points = 2")
    eventually(lambda: review.scores("score")[1] == 10.8)
    edit(review.root / "course.toml", "percent_per_day = 10", "percent_per_day = 50")
    eventually(lambda: review.scores("score")[1] == 6 and "is 50%" in review.report("s2"))
    with zipfile.ZipFile(download(page, "Download pages-feedback")) as pages:
        assert b"is 50%" in pages.read("s2.html")
    follow(page, "Regrade")
    expect(page.locator("#since tbody tr > *")).to_have_text(
        [
            "Łukasz Nowak",
            "11.7 → 6",
            "the rubric changed; the late penalty went from 10% to 50% (proof)",
        ]
    )


def test_markers_are_handed_different_answers_and_see_what_is_left(review):
    first, second = review.open(), review.open("Second marker")
    for page in (first, second):
        follow(page, "Marking", "3 A proof")
    assert (shown(first), shown(second)) == ("s1", "s2")
    step(first, "n")
    step(second, "m")
    assert (shown(first), shown(second)) == ("s3", "s4")
    follow(first, "Marking")
    expect(first.locator("#question-proof .tag")).to_have_text(["2 yours", "2 with Second marker"])

    first.get_by_text("Share out").click()
    first.get_by_label("3 A proof").uncheck()
    first.get_by_label("First marker").uncheck()
    press(first, "By question")
    expect(first.locator("#question-spread .tag")).to_have_text(["4 with Second marker"])
    follow(first, "Team")
    press(first, "Revoke the link of Second marker")
    press(first, "Yes, revoke")
    expect(first.get_by_text("Second marker")).to_have_count(0)
    second.keyboard.press("1")
    expect(second.get_by_role("alert")).to_contain_text("revoked")
    follow(first, "Class", "Marking")
    expect(first.locator("#question-proof .tag")).to_have_text(["2 yours", "2 free"])


def test_a_conflict_is_told_in_the_rubrics_words(review):
    first, second = review.open(), review.open("Second marker")
    follow(first, "Marking", "3 A proof")
    follow(second, "García", "3 A proof", "mark it")
    press(second, "Take it over")
    expect(second.get_by_text("1 yours")).to_be_visible()
    first.keyboard.press("2")
    saved(first)
    second.keyboard.press("1")
    expect(second.get_by_role("alert")).to_contain_text("It now reads: “Reaches the bound”")
    press(second, "Replace it with mine")
    expect(second.locator("#rubric .score")).to_have_text("1 / 4")


def test_a_rubric_is_edited_on_the_page_or_in_its_file(review):
    page, file = review.open(), review.root / "solutions/written/proof.toml"
    follow(page, "Marking", "3 A proof")
    page.keyboard.press("a")
    follow(page, "Edit the rubric")
    page.get_by_label("Text of item 1").fill(r"Starts from $\beta$")
    page.get_by_label("Points of item 2").fill("2")
    page.get_by_label("Text of a new item").fill("Concludes")
    page.get_by_label("Points of a new item").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("math")).to_have_text("β")
    expect(page.get_by_label("Text of a new item")).to_have_value("")
    press(page, "Move item 3 up")
    expect(page.get_by_label("Text of item 2")).to_have_value("Concludes")
    expect(page.get_by_role("button", name="Move item 2 up")).to_be_focused()
    press(page, "Remove item 1")
    expect(page.get_by_label("Text of item 1")).to_have_value("Concludes")
    page.keyboard.press("u")
    expect(page.locator("math")).to_have_text("β")

    follow(page, "1 answer")
    assert shown(page) == "s1"
    expect(page.locator(".ticks label", has_text="new")).to_contain_text("Concludes")
    page.keyboard.press("k")
    expect(page.get_by_text("1 of 4 marked")).to_be_visible()
    expect(page.locator("#rubric .score")).to_have_text("3 / 4")

    edit(file, "points = 2", "points = 0.5")
    added = '[[items]]\nid = "angle"\ntext = "Finds $\\theta$"\npoints = 1.5\n'
    edit(file, file.read_text(), file.read_text() + added)
    follow(page, "Marking")
    expect(page.get_by_text("1 for a second look")).to_be_visible()
    follow(page, "3 A proof")
    expect(page.locator(".ticks label", has_text="new").locator("math")).to_have_text("θ")
    expect(page.locator("#rubric .score")).to_have_text("1.5 / 4")


def test_the_answer_gets_the_room_and_a_pdf_remembers_its_page(review):
    page = review.open()
    assert page.viewport_size["width"] == 1280
    follow(page, "Marking", "3 A proof")
    answer = page.get_by_label("The answer", exact=True)
    expect(answer).to_contain_text("Because. <!-- Or not? -->")
    expect(answer).not_to_contain_text("Write your answer")
    expect(page.get_by_text("By induction")).to_be_hidden()
    page.get_by_text("Model answer").click()
    step(page, "n")
    step(page, "n")
    expect(page.get_by_text("By induction")).to_be_visible()
    assert page.locator("iframe").bounding_box()["width"] > 820

    def start():
        return parse_qs(urlsplit(page.locator("iframe").get_attribute("src")).fragment)["page"]

    page.keyboard.type("g3\n")
    expect(page.locator("#pdf-1-3")).to_be_visible()
    follow(page, "Next n")
    assert (shown(page), start()) == ("s4", ["3"])
    page.keyboard.type("g2\n")
    follow(page, "Previous")
    assert (shown(page), start()) == ("s3", ["3"])
    follow(page, "Marking", "2 The spread", "Next n", "Next n")
    assert (shown(page), start()) == ("s3", ["1"])


def test_keys_mark_straight_after_a_page_number_and_all_gives_no_deduction(review):
    with review.book() as book:
        slip = RubricItem(id="slip", text="Slips", points=-1)
        enter(book, "rubric", "", "proof", rubric=(*book.rubric("proof"), slip))
    page = review.open()
    follow(page, "Marking", "3 A proof")
    step(page, "n")
    step(page, "n")
    page.keyboard.type("g2\n23")
    expect(page.locator("#rubric .score")).to_have_text("2 / 4")
    expect(page.locator("#start")).to_have_value("2")
    page.keyboard.press("a")
    expect(page.locator("#rubric .score")).to_have_text("4 / 4")


def test_an_item_that_replaces_a_colleagues_does_not_inherit_its_ticks(review):
    first, second = review.open(), review.open("Second marker")
    for page, text in ((first, "Is neat"), (second, "Cites a source")):
        follow(page, "Marking")
        page.locator("#question-proof").get_by_role("link", name="Rubric").click()
        page.get_by_label("Text of a new item").fill(text)
        page.get_by_label("Points of a new item").fill("1")
    press(first, "Save the rubric")
    saved(first)
    with review.book() as book:
        enter(book, "ticks", "s1", "proof", items=(book.rubric("proof")[-1].id,))
    press(second, "Save the rubric")
    press(second, "Replace it with mine")
    saved(second)
    with review.book() as book:
        assert book.rubric("proof")[-1].text == "Cites a source"
        proof = book.grade("s1").problems["proof"]
        assert proof.ticked == () and proof.second_look


def test_an_export_that_is_made_again_drops_nobody_unannounced(review):
    page = review.open()
    with review.book() as book:
        for student in ("s1", "s2"):
            for name in ("proof", "spread"):
                ticks = enter(book, "ticks", student, name)
        follow(page, "Export")
        page.get_by_role("combobox").select_option("pages")
        press(page, "Make the files")
        expect(page.get_by_role("link", name="Download pages-feedback")).to_be_visible()
        entering.undo(book, ticks.id, who="marker")
    follow(page, "Download pages-feedback")
    expect(page.get_by_text("would now leave out s2 Łukasz Nowak")).to_be_visible()


def test_a_photograph_is_turned_and_stays_so_through_a_save(review):
    with review.book() as book:
        add(book, "s0", files=FILES | {"written/proof.png": PNG})
    page = review.open()
    follow(page, "Marking", "3 A proof")
    page.keyboard.type("ra")
    expect(page.locator("#rubric .score")).to_have_text("4 / 4")
    expect(page.locator("img.answer")).to_have_css("rotate", "90deg")


def test_going_on_saves_a_typed_comment_once(review):
    page = review.open()
    follow(page, "Marking", "3 A proof")
    for student, key in (("s1", "Escape"), ("s2", "Control+Enter")):
        page.keyboard.type("cWell put.")
        page.keyboard.press(key)
        step(page, "m")
        assert [mark.value.text for mark in entries(review, student)] == ["Well put."]


def test_search_names_and_next(review):
    page = review.open()
    rows = page.locator("#class tbody th")
    for words, student in {"jose": "s1", "José García": "s1", "nowak lukasz": "s2"}.items():
        page.get_by_role("searchbox").fill(words)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(rows).to_have_text([student])
    with review.book() as book:
        for student in ("s1", "s4"):
            enter(book, "override", student, "mean", points=7, text="Fair.")
    follow(page, "Class", "Overridden", "García", "2 The spread")
    step(page, "n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Zoë Adler")
    follow(page, "Class", "Similar")
    expect(page.locator(".passage h3 a")).to_have_text(["García, José", "Łukasz Nowak"])
    follow(page, "History", "García, José")
    expect(page.get_by_role("heading", level=1)).to_have_text("García, José")


class Marker:
    """Acts at random, and works out what the log should then hold."""

    def __init__(self, page, name, chance):
        self.page, self.name, self.chance, self.logs = page, name, chance, {}
        page.add_init_script(LATE % (chance.randrange(1, 10**6), 250) + CLICKS)
        page.on("dialog", lambda leaving: leaving.accept())
        follow(page, "Marking", "3 A proof")
        self.arrive()

    def arrive(self):
        self.log, self.earlier = self.logs.setdefault(shown(self.page), [None]), []

    def tick(self, count=1):
        self.page.get_by_role("checkbox").nth(self.chance.randrange(2)).click(click_count=count)
        ((item, on),) = self.page.evaluate("clicks.splice(0)")
        before = self.log[-1]
        after = (before or set()) | {item} if on else (before or set()) - {item}
        if after != before:  # The box may not yet have shown an undo.
            self.earlier.append(before)
            self.log.append(after)

    def double_click(self):
        self.tick(2)

    def undo(self):
        if self.earlier:
            self.page.keyboard.press("u")
            self.log.append(self.earlier.pop())

    def reload(self):
        self.page.reload()
        self.earlier = []

    def look(self):
        """The page comes to show what was meant, and no failure."""
        expect(
            self.page.locator("#toast:visible", has_text="Sav", has_not_text="Saved.")
        ).to_be_hidden()
        points = sum({"start": 1, "end": 3}[item] for item in self.log[-1] or ())
        score = "\N{EN DASH}" if self.log[-1] is None else points
        expect(self.page.locator("#rubric .score")).to_have_text(f"{score} / 4")
        expect(self.page.get_by_role("alert")).to_have_count(0)

    def go_on(self):
        if self.chance.random() < 0.5:
            self.look()
        step(self.page, self.chance.choice("nm"))
        self.arrive()


def test_three_hasty_markers_lose_no_mark_and_repeat_none(browser, tmp_path):
    with open_book(tmp_path / "reports", make_course(tmp_path)) as book:
        for number in range(90):
            add(book, f"s{number:02}", files=ANSWERED)
    chance, actions = random.Random(1), ["tick"] * 4 + ["double_click", "undo"] * 2
    with reviewed(browser, tmp_path) as review:
        names = ("First marker", "Second marker", "Third marker")
        team = [Marker(review.open(name), name, chance) for name in names]
        for turn in range(150):
            getattr(chance.choice(team), chance.choice([*actions, "reload", "go_on"]))()
            if turn == 75:
                for marker in team:
                    marker.tick()
                review.server.kill()
                review.server.wait()
                for marker in team:
                    marker.tick()
                review.start()
        for marker in team:
            marker.look()
        handed = [student for marker in team for student in marker.logs]
        assert len(handed) == len(set(handed)) > 6
        found = {}
        for mark in entries(review):
            log = found.setdefault((mark.who, mark.target.student), [None])
            log.append(mark.value and set(mark.value.items))
        meant = {(one.name, student): log for one in team for student, log in one.logs.items()}
        assert found == {key: log for key, log in meant.items() if log != [None]}


def test_a_pdf_is_marked_in_firefox(root):
    from selenium.common import WebDriverException
    from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    options, course = FirefoxOptions(), make_course(root)
    options.binary_location = program("firefox")
    options.add_argument("-headless")
    options.set_preference("pdfjs.disabled", False)
    with (
        serving(course, root / "reports") as server,
        Firefox(options, FirefoxService(program("geckodriver"))) as firefox,
    ):
        # A script fails if its page is left or redrawn under it.
        until = WebDriverWait(firefox, 60, 0.1, [WebDriverException]).until

        def see(selector, text=""):
            script = (
                "return document.querySelector(arguments[0])?.textContent.includes(arguments[1])"
            )
            return until(
                lambda _: (
                    firefox.execute_script(script, selector, text)
                    and firefox.find_element("css selector", selector)
                )
            )

        def keys(text):
            ActionChains(firefox).send_keys(text.replace("\n", Keys.ENTER)).perform()

        firefox.set_window_size(1280, 900)
        firefox.get(server.link)
        firefox.get(f"{firefox.current_url}answer?problem=proof&answer={b's3'.hex()}")
        keys("g2\n")
        firefox.switch_to.frame(see("#pdf-1-2"))
        second = ".page[data-page-number='2'] .textLayer", "Page 2 of the proofs"
        until(lambda _: see(*second).size["width"] > 750)
        until(lambda _: see("#pageNumber").get_property("value") == "2")
        firefox.switch_to.default_content()

        see("#pdf-1-2").click()  # The PDF takes the keys, and the pointer brings them back.
        ActionChains(firefox).double_click(see(".ticks label")).perform()
        see("#rubric .score", "1 / 4")
        keys("\n2m")
        see("#answer h2", "Zoë")
        see("#pdf-1-2")
    with open_book(root / "reports", course) as book:
        ticks = [mark.value.items for mark in book.log.history() if mark.target.kind == "ticks"]
        assert ticks == [("start", "end"), ("start",)]
