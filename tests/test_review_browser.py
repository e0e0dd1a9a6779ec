"""A teaching assistant's afternoon, in real Chromium, on a class that was really graded."""

import csv
import io
import shutil
from urllib.parse import urlsplit

import pytest
from books import enter
from browsing import download, follow, override, press, reviewed, step
from matplotlib.figure import Figure
from playwright.sync_api import expect
from reviewing import eventually
from small import edit

pytestmark = pytest.mark.slow

RIGHT, WRONG = "np.std(table, axis=0)", "np.std(table, axis=0, ddof=1)"


@pytest.fixture(scope="module")
def graded(grader, toy_original, tmp_path_factory):
    """s1 is right, and s2 to s4 make one mistake. s1 and s2 type a proof, and s3 sends a PDF."""
    root = shutil.copytree(toy_original, tmp_path_factory.mktemp("graded") / "course")
    for student in ("s1", "s2", "s3", "s4"):
        folder = shutil.copytree(root / "solutions/src", root / "class" / student)
        (folder / "written").mkdir()
        if student != "s1":
            edit(folder / "scale.py", RIGHT, WRONG)
        if student in ("s1", "s2"):
            (folder / "written/bounds.md").write_text(f"Proof {student[1]}: $|r| \\le 1$.")
    Figure().savefig(root / "class/s3/written/bounds.pdf")
    run = grader("grade", "class", "--jobs", 1, cwd=root)
    assert run.returncode == 0, run.stderr
    return root


@pytest.fixture
def review(browser, graded, tmp_path):
    with reviewed(browser, shutil.copytree(graded, tmp_path / "course")) as made:
        yield made


def test_one_comment_reaches_a_group_but_not_who_was_taken_out(review):
    page = review.open("New marker")
    follow(page, "Groups", "1 Standard scores")
    expect(page.get_by_text("3 wrong answers in 1 group")).to_be_visible()
    page.get_by_label("Comment to everyone").fill("See the **notes** on variance.")
    page.get_by_label("Points to add").fill("1.5")
    press(page, "Save for the group")
    expect(page.get_by_text("✓ 3 students")).to_be_visible()

    press(page, "Take s4 out")
    expect(page.get_by_text("✓ 2 students")).to_be_visible()
    eventually(lambda: review.scores("scale") == [6, 3.5, 3.5, 2])
    told = {"s1": False, "s2": True, "s3": True, "s4": False}
    eventually(lambda: {who: "<strong>notes" in review.report(who) for who in told} == told)

    follow(page, "History")
    expect(page.get_by_role("cell", name="New marker")).to_have_count(2)
    page.get_by_role("button", name="Undo", exact=True).first.click()
    eventually(lambda: review.scores("scale") == [6, 3.5, 3.5, 3.5])


def test_marking_by_keyboard(review):
    page = review.open()
    follow(page, "Marking", "Why a correlation")
    expect(page.get_by_label("The answer").locator("math")).to_be_visible()
    expect(page.get_by_label("The model answer")).to_contain_text("Cauchy-Schwarz")
    page.keyboard.type("1323")  # Faster than the saves: 3 is ticked, and unticked again.
    step(page, "n")
    expect(page.get_by_text("Proof 2")).to_be_visible()
    expect(page.get_by_text("1 of 3 marked")).to_be_visible()

    step(page, "h")
    assert "s2" not in page.inner_text("body") + page.title() + urlsplit(page.url).query
    page.keyboard.type("2a")
    expect(page.locator("#rubric .score")).to_have_text("4 / 4")
    page.keyboard.press("u")
    expect(page.locator("#rubric .score")).to_have_text("2 / 4")
    page.keyboard.type("cStep 1 needs a proof.")  # In the comment, keys are only text.
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("button", name="Remove")).to_be_visible()

    with page.expect_response(lambda response: "/file?" in response.url) as pdf:
        step(page, "m")
    assert pdf.value.headers["content-type"] == "application/pdf"
    page.keyboard.press("0")
    expect(page.get_by_text("3 of 3 marked")).to_be_visible()
    eventually(lambda: review.scores("bounds") == [3, 2, 0, 0])
    eventually(lambda: "Step 1 needs a proof." in review.report("s2"))

    step(page, "p")
    follow(page, "Edit the rubric")
    page.get_by_label("Points of item 2").fill("1.5")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The items add up to 3.5")).to_be_visible()
    eventually(lambda: review.scores("bounds") == [2.5, 1.5, 0, 0])


def test_an_override_needs_a_reason_and_keeps_other_typing(review):
    page = review.open()
    follow(page, "s2")
    expect(page.locator(".code .nf")).to_have_text("standardise")
    press(page, "Comment on line 17")
    page.keyboard.type("Drop ddof.")
    override(page, "5", "")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. Give a reason.")
    page.keyboard.type("The hand-out was unclear.\n")
    expect(page.get_by_text("Override on scale: 5, in place of 2")).to_be_visible()

    expect(page.get_by_label("Comment on this line")).to_have_value("Drop ddof.")
    page.get_by_label("Comment on this line").press("Control+Enter")
    expect(page.locator("#line-17")).to_contain_text("First marker")
    follow(page, "The student's report")
    for words in ("The hand-out was unclear.", "on scale.py, line 17", "Drop ddof."):
        expect(page.get_by_text(words)).to_be_visible()
    eventually(lambda: review.scores("scale") == [6, 5, 2, 2])


def test_an_extension_and_a_ruling(review):
    page = review.open()
    follow(page, "s1", "Total and lateness")
    page.get_by_text("Give an extension").click()
    page.get_by_label("New due date").fill("2027-02-03T17:00")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Extended to 3 Feb 2027, 17:00")).to_be_visible()
    before = review.scores("score")[0]
    page.get_by_text("Rule on lateness").click()
    page.get_by_label("Percentage taken off").fill("50")
    page.get_by_label("Reason").last.fill("A week late.")
    page.keyboard.press("Enter")
    eventually(lambda: review.scores("score")[0] == before / 2)


def test_two_markers_never_overwrite_each_other_unawares(review):
    first, second = review.open(), review.open("Second marker")
    follow(first, "Marking", "Why a correlation")
    follow(second, "Marking", "Read all")
    expect(second.get_by_text("This answer is with First marker")).to_be_visible()
    second.get_by_label("Comment to the student").fill("Mine.")
    first.keyboard.type("1cTheirs.")
    first.keyboard.press("Control+Enter")
    expect(first.get_by_role("button", name="Remove")).to_be_visible()

    second.get_by_label("Comment to the student").blur()
    second.keyboard.type("2")
    expect(second.get_by_role("alert")).to_contain_text("First marker changed this")
    press(second, "Keep theirs")
    expect(second.get_by_role("checkbox").first).to_be_checked()
    expect(second.get_by_role("checkbox").nth(1)).not_to_be_checked()

    # Going on saves the comment. The page was redrawn since, and still it does not overwrite.
    second.keyboard.type("n")
    expect(second.get_by_role("alert")).to_contain_text("It now reads: Theirs.")
    expect(second.get_by_role("status")).to_contain_text("Something on this page is not saved")
    expect(second.get_by_label("Comment to the student")).to_have_value("Mine.")
    press(second, "Replace it with mine")
    eventually(lambda: "Mine." in review.report("s1"))
    first.keyboard.press("u")
    expect(first.get_by_role("status")).to_contain_text("Not undone")
    eventually(lambda: review.scores("bounds")[0] == 1)


def test_a_tab_keeps_its_text_and_saves_it_after_a_restart(review):
    page = review.open()
    follow(page, "s2")
    page.get_by_label("Comment on this problem").fill("A long and careful comment.")
    review.server.terminate()
    review.server.wait()
    press(page, "Save comment")
    expect(page.get_by_role("status")).to_contain_text("Not saved yet")
    expect(page.get_by_label("Comment on this problem")).to_have_value(
        "A long and careful comment."
    )
    review.start()
    expect(page.get_by_role("button", name="Remove")).to_be_visible()
    eventually(lambda: "A long and careful comment." in review.report("s2"))


def test_a_regrade_shows_what_moved_and_keeps_the_marks(review):
    page = review.open()
    follow(page, "s2")
    override(page, "5", "Nearly.")
    follow(page, "Regrade")
    checks = review.root / "solutions/checks/test_scale.py"
    edit(checks, "points(2)", "points(3)")
    gate = review.root.parent / "go"  # The regrade cannot end before this is there.
    waits = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)\n"
    edit(checks, "import pytest\n", f"import pytest\n{waits}")
    press(page, "Regrade the class")
    expect(page.get_by_role("progressbar")).to_be_visible()
    with review.book() as book:  # A colleague's mark is no move.
        enter(book, "ticks", "s2", "bounds", items=(book.rubric("bounds")[0].id,))
    gate.touch()
    moved = page.locator(".regraded").first
    expect(moved).to_contain_text("the checks give another score (scale)", timeout=120_000)
    expect(moved.get_by_role("link")).to_have_text(["s1", "s3", "s4"])
    eventually(lambda: review.scores("scale") == [7, 5, 3, 3])

    review.server.terminate()
    review.server.wait()
    review.start()
    page.reload()
    expect(moved.get_by_role("link")).to_have_text(["s1", "s3", "s4"])

    edit(checks, "def test_scores", "def test scores")
    press(page, "Regrade the class")
    expect(page.get_by_role("alert")).to_contain_text("test_scale.py", timeout=120_000)


def test_a_mark_on_code_that_has_changed_is_flagged(review, grader):
    page = review.open()
    follow(page, "s2")
    override(page, "5", "Nearly.")
    expect(page.get_by_text("Override on scale: 5")).to_be_visible()
    edit(review.root / "class/s2/scale.py", WRONG, RIGHT)
    assert grader("grade", "class", "--jobs", 1, cwd=review.root).returncode == 0
    press(page, "Save")  # The page still shows the old code.
    expect(page.get_by_role("alert")).to_contain_text("work has changed")

    page.on("dialog", lambda leaving: leaving.accept())
    follow(page, "Class", "Changed since marked", "s2")
    expect(page.get_by_text("The work has changed since it was marked")).to_be_visible()
    page.locator("[id^=stale]").get_by_role("button", name="Still right").click()
    expect(page.get_by_text("The work has changed since it was marked")).to_have_count(0)
    eventually(lambda: review.scores("scale")[1] == 5)


def row_of(review, student):
    rows = csv.DictReader((review.root / "reports/grades.csv").read_text().splitlines())
    return next((row for row in rows if row["student"] == student), None)


def test_one_click_uses_or_ignores_a_file_and_the_work_is_regraded(review, grader):
    right = (review.root / "class/s1/scale.py").read_text()
    (review.root / "class/s4/scale_final.py").write_text(right)
    printed = grader("grade", "class", "--jobs", 1, cwd=review.root).stdout
    assert "scale_final.py" in printed
    shutil.rmtree(review.root / "class")
    page = review.open()
    follow(page, "Not settled", "s4")
    page.get_by_role("button", name="Use for").first.click()
    expect(page.locator(".total b")).to_have_text("12", timeout=120_000)
    expect(page.get_by_role("button", name="Ignore it")).to_have_count(0)
    eventually(lambda: row_of(review, "s4")["score"] == "12")

    press(page, "Take it back")
    page.get_by_role("button", name="Ignore it").click(timeout=120_000)
    expect(page.get_by_text("scale_final.py: ignored")).to_be_visible()
    follow(page, "History")
    expect(page.get_by_role("cell", name="Unused file")).to_have_count(3)


def test_staff_choose_an_attempt_withdraw_a_row_and_give_a_zero(review, grader):
    shutil.copytree(review.root / "class/s1", review.root / "later/s4")
    assert grader("grade", "later", "--jobs", 1, cwd=review.root).returncode == 0
    page = review.open()
    follow(page, "s4", "Total and lateness")
    expect(page.locator(".total b")).to_have_text("12")
    press(page, "Choose attempt 1")
    expect(page.locator(".total b")).to_have_text("8")

    page.get_by_text("Withdraw from the class").click()
    press(page, "Withdraw")
    eventually(lambda: row_of(review, "s4") is None)
    eventually(lambda: not (review.root / "reports/students/s4.html").exists())
    follow(page, "Class", "Withdrawn")
    press(page, "Put back")
    eventually(lambda: row_of(review, "s4"))

    follow(page, "Missing")
    page.get_by_label("Id", exact=True).fill("s5")
    press(page, "Add")
    press(page, "Give a zero")
    eventually(lambda: row_of(review, "s5"))
    assert row_of(review, "s5")["score"] == "0"
    eventually(lambda: "Nothing was handed in" in review.report("s5"))
    follow(page, "History")
    page.get_by_role("row").filter(has_text="s5").get_by_role("button", name="Undo").click()
    eventually(lambda: row_of(review, "s5") is None)


def test_an_export_holds_the_marks_and_leaves_out_the_unmarked(review, tmp_path):
    page = review.open()
    follow(page, "s4")
    override(page, "5.5", "Nearly.")
    follow(page, "Export")
    expect(page.get_by_role("listitem").filter(has_text="await a marker").first).to_be_visible()
    *_, row = csv.DictReader(download(page, "Download grades.csv").read_text().splitlines())
    assert row["scale"] == "5.5"

    columns = [f"{name} [Total Pts: {row['max']} Score] |{n}" for n, name in enumerate("AB", 1)]
    sheet = tmp_path / "centre.csv"
    sheet.write_text(f"Username,{','.join(columns)}\ns1,,\ns2,,\ns3,,\ns4,,\n")
    page.get_by_role("combobox").select_option("blackboard")
    page.get_by_label("Gradebook file").set_input_files(sheet)
    press(page, "Make the files")
    expect(page.get_by_role("alert")).to_contain_text("Name one of these columns of centre.csv")
    assert "--" not in page.get_by_role("alert").inner_text()
    page.get_by_label("Column").fill("B")
    press(page, "Make the files")
    expect(page.get_by_text("Left out (3)")).to_be_visible()
    text = download(page, "Download blackboard-grades").read_text(encoding="utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [["Username", columns[1]], ["s4", row["score"]]]


def test_similar_work_is_shown_and_follows_new_submissions(review, grader):
    page = review.open()
    follow(page, "Similar")
    expect(page.get_by_role("link", name="s2 s3")).to_be_visible()
    for student, name in (("x1", "first"), ("x2", "other")):
        folder = shutil.copytree(review.root / "class/s1", review.root / "class" / student)
        extra = "def f(v):\n    return [v[i] * 3 - v[i - 1] / 7 for i in range(len(v)) if i % 2]\n"
        edit(folder / "scale.py", "def standardise", extra.replace("v", name) + "def standardise")
    assert grader("grade", "class", "--jobs", 1, cwd=review.root).returncode == 0
    page.reload()
    expect(page.get_by_label("Pairs").get_by_role("link").first).to_contain_text("x1x2")
    expect(page.locator(".shared").last).to_contain_text("other[i] * 3")
