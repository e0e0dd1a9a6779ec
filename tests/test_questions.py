"""Questions about checks that may be unfair: when they are asked, and what each answer does."""

import json
import shutil
import zipfile

import pytest
from browsing import follow, press, reviewed
from playwright.sync_api import expect
from reviewing import eventually
from small import COURSE, checks_of, edit, grade, make_course, write
from students import Client, book_of, collecting, links, make_class

from grader.gradebook import Gradebook, Target, Value, entering
from grader.lms.autograder import autograde
from grader.model.course import load_course

RIGHT = "def f(n):\n    return [n, n + 1, -n - 3]\n"
REVERSED = "def f(n):\n    return [-n - 3, n + 1, n]\n"
NEGATED = "def f(n):\n    return [-n, -n - 1, n + 3]\n"
HALVED = "def f(n):\n    return [n / 2, (n + 1) / 2, (-n - 3) / 2]\n"
CHECKS = """
@pytest.mark.points(2, {marks})
@pytest.mark.parametrize("n", [4, 7])
def test_hidden(student, n):
    expect(student.work.f(n), "the list").close_to([n, n + 1, -n - 3])

@pytest.mark.points(2)
def test_length(student):
    assert len(student.work.f(1)) == 3
"""
WITH_PROBES = """
@pytest.mark.points(6, visible=True)
def test_visible(student):
    expect(student.work.f(4), "the list").equals([4, 5, -7])

@pytest.mark.points(0, probe=True)
@pytest.mark.parametrize("n", [-9, 20])
def test_probe(student, n):
    "A secret probe"
    expect(student.work.f(n), "the list").equals([n, n + 1, -n - 3])
"""
COPIED = "def f(n):\n    return [4, 5, -7]\n"
NO_NEGATIVES = "def f(n):\n    return [abs(n), n + 1, -n - 3]\n"


def off_by(amount):
    return f"def f(n):\n    return [n + {amount}, n + 1, -n - 3]\n"


class Class:
    """A small course and its students, through the real commands."""

    def __init__(self, root, command, checks, settings=COURSE, **others):
        self.root, self.command, self.out = root, command, root / "reports"
        make_course(root, RIGHT, checks, settings, **others)

    def run(self, *words, code=0):
        done = self.command(*words, "--course", self.root, "--out", self.out)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    def grade(self, **students):
        write(self.root, {f"class/{name}/work.py": code for name, code in students.items()})
        return self.run("grade", self.root / "class", "--jobs=1")

    def answer(self, *words, **options):
        return self.run("questions", *words, "--jobs=1", "--name=ta", **options)

    def next_year(self, **students):
        shutil.rmtree(self.out)
        shutil.rmtree(self.root / "class")
        return self.grade(**students)

    @property
    def lines(self):
        lines = map(json.loads, (self.out / "results.jsonl").read_text().splitlines())
        return {line["student"]: line for line in lines}

    @property
    def scores(self):
        return {student: line["score"] for student, line in self.lines.items()}

    @property
    def held(self):
        asked = {name: line["problems"]["work"]["questions"] for name, line in self.lines.items()}
        assert all(bool(asked[name]) == ("unsettled" in self.lines[name]) for name in asked)
        return {student: questions for student, questions in asked.items() if questions}


@pytest.fixture
def new(tmp_path, in_process):
    def make(checks=CHECKS, marks="", **options):
        return Class(tmp_path, in_process, checks.replace("{marks}", marks), **options)

    return make


def test_a_drafted_check_holds_those_who_fail_it_until_a_student_passes(new):
    class_ = new(marks="drafted=True")
    said = class_.grade(ann=HALVED)
    assert "work/hidden-1: It was drafted" in said
    assert (class_.held, class_.scores) == ({"ann": ["work/hidden-1"]}, {"ann": 2})
    assert "Not final" in (class_.out / "students/ann.html").read_text()
    assert "a question awaits an answer (work/hidden-1)" in class_.run("export", "pages")
    assert not list(class_.out.glob("export/*.zip"))

    class_.grade(bob=RIGHT)
    assert (class_.held, class_.scores) == ({}, {"ann": 2, "bob": 6})
    class_.run("export", "pages")
    (pages,) = class_.out.glob("export/*.zip")
    assert len(zipfile.ZipFile(pages).namelist()) == 2

    class_.grade(cy=HALVED)  # Two that agree are enough, where nobody has vetted the check.
    assert class_.held.keys() == {"ann", "cy"}


def test_one_answer_that_may_be_right_is_enough_to_ask_about_a_drafted_check(new):
    class_ = new(marks="drafted=True, confirmed=True")
    doubtful = {
        "order": REVERSED,
        "near": off_by(0.01),
        "form": "def f(n):\n    return {n, n + 1, -n - 3}\n",
        "lazy": "def f(n):\n    yield from [n, n + 1, -n - 3]\n",
    }
    rights = {f"right{number}": RIGHT for number in range(6)}
    class_.grade(halved=HALVED, off=off_by(1), **doubtful, **rights)
    assert class_.held == {student: ["work/hidden-1"] for student in doubtful}


def test_staff_can_open_the_question_of_any_failed_check(new):
    class_ = new()
    assert "Questions" not in class_.grade(ann=HALVED, bob=RIGHT)
    assert "There is no question" in class_.answer("work/length", code=2)
    class_.answer("work/hidden-1", "accept", "ann")
    assert class_.scores == {"ann": 6, "bob": 6}


def test_a_disputed_check_holds_even_where_classmates_pass(new):
    class_ = new(marks="disputed=True")
    class_.grade(ann=REVERSED, bob=RIGHT)
    assert class_.held == {"ann": ["work/hidden-1"]}


def test_most_failing_asks_once_and_keeping_it_holds_next_year(new):
    class_ = new()
    assert "Questions" not in class_.grade(a=off_by(1), b=off_by(2), c=RIGHT)
    assert "Most who attempted it fail it" in class_.grade(d=off_by(3))
    assert class_.held == {student: ["work/hidden-1"] for student in "abd"}

    said = class_.answer("work/hidden-1", "keep")
    assert "There is no open question." in said
    assert "4 unchanged" in class_.run("grade")
    assert (class_.held, class_.scores) == ({}, {"a": 2, "b": 2, "c": 6, "d": 2})
    with Gradebook(class_.out, load_course(class_.root)) as book:
        assert [(mark.who, mark.target.slot) for mark in book.log.history()] == [
            ("ta", "work/hidden-1 keep")
        ]
    assert "Questions" not in class_.next_year(x=HALVED, y=HALVED, z=HALVED)


def test_a_named_mistake_explains_those_who_agree(new):
    mistake = """
        [reversed]
        title = "Reversed"
        hint = "Turn it round."
        patch = [["[n, n + 1, -n - 3]", "[-n - 3, n + 1, n]"]]
    """
    class_ = new(**{"solutions/mistakes/work.toml": mistake})
    assert "Questions" not in class_.grade(a=REVERSED, b=REVERSED, c=REVERSED)
    assert class_.lines["a"]["problems"]["work"]["mistakes"] == ["reversed"]


@pytest.mark.parametrize(("answer", "code"), [("order", REVERSED), ("sign", NEGATED)])
def test_comparing_up_to_something_passes_only_what_differs_so(new, answer, code):
    class_ = new(marks="drafted=True")
    class_.grade(ann=code, bob=HALVED)
    shown = class_.answer("work/hidden-1")
    assert "work.f(4)" in shown and "[4, 5, -7]" in shown and "[2.0, 2.5, -3.5]" in shown
    assert f"`{answer}`" in class_.answer("work/hidden-1", "private", code=2)

    assert "ann: 2 -> 6" in class_.answer("work/hidden-1", answer)
    assert (class_.held, class_.scores) == ({}, {"ann": 6, "bob": 2})
    assert load_course(class_.root).problems["work"].up_to == {"the list": answer}

    class_.answer("work/hidden-1", "undo")
    assert (class_.held.keys(), class_.scores) == ({"ann", "bob"}, {"ann": 2, "bob": 2})


def test_an_accepted_result_passes_in_every_comparison_while_the_case_is_the_same(new):
    checks = CHECKS.replace(
        "-n - 3])\n", '-n - 3])\n    expect(student.work.f(0)[1], "the second").equals(1)\n'
    )
    class_ = new(checks)
    rights = {f"r{number}": RIGHT for number in range(4)}
    assert "results that agree" in class_.grade(a=HALVED, b=HALVED, c=HALVED, d=NEGATED, **rights)
    assert class_.held.keys() == {*"abcd"}
    class_.answer("work/hidden-1", "accept", "a")
    assert (class_.held, [class_.scores[one] for one in "abcd"]) == ({}, [6, 6, 6, 2])

    stuck = "def f(n):\n    return [2, 2.5, -3.5] if n else [0, 1, -3]\n"
    class_.next_year(x=HALVED, y=stuck)
    assert class_.scores == {"x": 6, "y": 4}
    edit(class_.root / "solutions/checks/test_work.py", "[4, 7]", "[5, 7]")
    class_.run("grade")
    assert class_.scores == {"x": 4, "y": 2}


def test_a_result_that_is_not_the_same_twice_cannot_be_accepted(new):
    class_ = new(marks="drafted=True")
    class_.grade(
        ann="import os\ndef f(n):\n    return [1, 2, int.from_bytes(os.urandom(4), 'big')]\n"
    )
    assert "cannot be accepted" in class_.answer("work/hidden-1", "accept", "ann", code=2)
    assert "accept" not in (class_.root / "solutions/decisions.toml").read_text()


def test_dropping_shares_the_points_among_the_other_checks(new):
    class_ = new(marks="drafted=True")
    class_.grade(ann=HALVED, bob="def f(n):\n    return [n]\n")
    class_.answer("work/hidden-1", "drop")
    assert (class_.held, class_.scores) == ({}, {"ann": 6, "bob": 0})
    assert class_.lines["ann"]["max"] == 6
    assert "Wrong result" not in (class_.out / "students/ann.html").read_text()


def test_a_result_that_gives_right_results_later_can_be_treated_as_private(new):
    checks = """
        @pytest.mark.points(6)
        def test_hidden(student):
            model = student.work.f(4)
            if sum(map(abs, model)) == 16:
                passed_on()
            expect(model, "the model").equals([4, 5, -7])
    """
    class_ = new(checks)
    class_.grade(ann=NEGATED, bob=RIGHT, cy=HALVED)
    assert class_.held == {"ann": ["work/hidden"]}
    class_.answer("work/hidden", "private")
    assert (class_.held, class_.scores) == ({}, {"ann": 6, "bob": 6, "cy": 0})


def test_the_environment_is_one_question(new):
    class_ = new()
    class_.grade(
        ann="import yaml\ndef f(n):\n    return [yaml.safe_load(str(n)), n + 1, -n - 3]\n",
        bob="import numpy as np\ndef f(n):\n    return [np.int(n), n + 1, -n - 3]\n",
        cy="import no_such_thing\ndef f(n):\n    return no_such_thing.f(n)\n",
        dee="import yaml\n" + HALVED,  # The import is not why it is wrong.
    )
    assert class_.held == {student: ["environment"] for student in ("ann", "bob", "cy")}
    assert "is installed" in class_.answer("environment", "allow", "no_such_thing", code=2)
    class_.answer("environment", "allow", "yaml")
    assert (class_.held.keys(), class_.scores["ann"]) == ({"bob", "cy"}, 6)
    assert load_course(class_.root).packages == ("numpy", "yaml")

    with Gradebook(class_.out, load_course(class_.root)) as book:
        target = Target(kind="override", student="bob", problem="work")
        entering.save(book, target, Value(points=6, text="Right in NumPy 1"), who="ta", seen=0)
        assert not book.grade("bob").unsettled
    class_.answer("environment", "keep")
    assert class_.held == {}

    class_.grade(eve="import subprocess\ndef f(n):\n    subprocess.run('true')\n")
    assert class_.held == {"eve": ["environment"]}
    class_.answer("environment", "keep")
    assert class_.held == {}


def test_failing_every_probe_holds_that_student_alone(new):
    class_ = new(WITH_PROBES)
    class_.grade(ann=COPIED, bob=RIGHT, cy=NO_NEGATIVES)
    assert (class_.held, set(class_.scores.values())) == ({"ann": ["work/probe-1"]}, {6})
    listed = class_.lines["cy"]["problems"]["work"]["checks"]
    assert [(one["outcome"], one["max"]) for one in listed] == [("passed", 6), ("failed", 0)]
    assert "secret probe" not in (class_.out / "students/cy.html").read_text()
    assert "secret probe" in (class_.out / "staff/cy.html").read_text()

    class_.answer("work/probe-1", "keep")
    assert class_.held == {}
    class_.grade(dee=COPIED + "# Another copy.\n")
    assert class_.held == {"dee": ["work/probe-1"]}


def test_a_probe_that_splits_the_class_is_an_offer(new):
    class_ = new(WITH_PROBES)
    assert "Questions that hold no grade" in class_.grade(bob=RIGHT, cy=NO_NEGATIVES)
    assert class_.held == {}
    assert "Questions" not in class_.answer("work/probe-1", "charge")
    assert class_.scores == {"bob": 6, "cy": 3}


def test_gradescope_gets_no_score_while_a_question_holds_it(new, tmp_path, monkeypatch):
    class_ = new(marks="drafted=True")

    def run(code):
        class_.run("export", "gradescope")
        with zipfile.ZipFile(class_.out / "export/gradescope-autograder.zip") as archive:
            archive.extractall(tmp_path / "run/source")
        write(tmp_path, {"run/submission/work.py": code})
        monkeypatch.chdir(tmp_path / "run")
        autograde()
        return json.loads((tmp_path / "run/results/results.json").read_text())

    with pytest.raises(SystemExit, match="work/hidden-1"):
        run(HALVED)
    results = (tmp_path / "run/results/results.json").read_text()
    assert '"score"' not in results and "not a zero" in results
    class_.grade(bob=RIGHT)
    assert run(HALVED)["score"] == 2


@pytest.mark.slow
def test_a_served_class_is_surveyed_as_its_work_comes_in(tmp_path):
    root = make_class(tmp_path, "scored_attempts = 1")
    edit(root / "solutions/checks/test_work.py", "points(1)", "points(1, drafted=True)")
    with collecting(root, "--roster=roster.csv") as server:
        first, second = map(Client, links(root).values())
        first.upload(("work.py", "def f(x):\n    return 2\n"))
        eventually(lambda: first.receipt(1).get("score") == "1 of 2 (not final)")
        eventually(lambda: "work/secret" in Client(server.link).get("student", id="s0").text)
        second.upload(("work.py", "def f(x):\n    return 2 * x\n"))
        eventually(lambda: first.receipt(1).get("score") == "1 of 2")
        with book_of(root) as book:
            assert not book.grade("s0").unsettled


def test_one_click_in_the_review_answers_for_the_class_and_regrades(new, browser):
    class_ = new(marks="drafted=True")
    class_.grade(ann=HALVED, bob=HALVED, cy="def f(n):\n    return ['<b>x</b>', 0, 0]\n")
    with reviewed(browser, class_.root) as review:
        page = review.open()
        page.goto(f"{page.url}student?id=ann&problem=work")
        follow(page, "See the class's results")
        cards = page.locator("details[open] .result")
        expect(page.locator("details[open] .given")).to_have_text("work.f(4)")
        expect(cards).to_contain_text(["[4, 5, -7]", "[2.0, 2.5, -3.5]", "'<b>x</b>'"])
        expect(cards.nth(1)).to_contain_text("(n + 1) / 2")
        assert len({card.bounding_box()["y"] for card in cards.all()}) == 1
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375

        cards.nth(1).get_by_role("button", name="Accept this result too").click()
        expect(page.locator("#given")).to_contain_text("Answered")
        expect(page.locator("[data-poll]")).to_have_count(0)
        eventually(lambda: class_.scores == {"ann": 6, "bob": 6, "cy": 2})
        eventually(lambda: not any("unsettled" in line for line in class_.lines.values()))

        follow(page, "History")
        press(page, "Undo")
        expect(page.locator("#history")).to_contain_text("removed")
        eventually(lambda: class_.scores["ann"] == 2)
        follow(page, "Questions")
        expect(page.locator("#questions")).to_contain_text("It holds the grades of 3 students.")


ODD_RESULTS = {
    "columns": ("np.array([[1.0, 2], [3, 5]])", "np.array([[-1.0, 2], [-3, 5]])", "sign"),
    "words": ("['a', 'b', 'c']", "['c', 'a', 'b']", "order"),
    "parts": ("{'v': np.arange(3.0)}", "{'v': -np.arange(3.0)[::-1]}", "sign and order"),
    "labels": ("[0, 0, 1, 2]", "[2, 2, 0, 1]", ""),
    "more keys": ("{'a': 1.5}", "{'a': 1.5, 'b': 2}", ""),
    "shape": ("np.ones((2, 3))", "np.ones(6)", ""),
    "huge": ("(1.0, [2])", "(2.0, [10**5000])", ""),
    "not finite": ("[1.0, 2.0]", "[np.nan, np.inf]", ""),
    "object": ("(1.0, [2])", "(2.0, [object()])", ""),
}


def test_any_result_is_summed_up_with_the_comparison_that_would_pass_it(make):
    def source(side):
        values = ", ".join(f"{name!r}: {case[side]}" for name, case in ODD_RESULTS.items())
        return f"import numpy as np\ndef f(name):\n    return {{{values}}}[name]\n"

    checks = f"""
        @one
        @pytest.mark.parametrize("name", {list(ODD_RESULTS)})
        def test_f(student, reference, name):
            expect(student.work.f(name), "f").close_to(reference.work.f(name))
    """
    (result,) = grade(make(source(0), checks), source(1))
    found = [check.mismatch.up_to for check in checks_of(result)]
    assert found == [up_to for _, _, up_to in ODD_RESULTS.values()]
    checks = zip(ODD_RESULTS, checks_of(result), strict=True)
    unlike = [name for name, check in checks if not check.mismatch.is_alike]
    assert unlike == ["huge", "not finite", "object"]


def test_the_input_is_shown_as_it_was_before_the_call(make):
    checks = """
        @one
        def test_f(student):
            expect(student.work.f(np.array([1, 2]), by=3), "f").equals([3, 6])
    """
    course = make("def f(x, by):\n    return x * by\n", checks)
    (result,) = grade(course, "def f(x, by):\n    x += by\n    return x\n")
    assert checks_of(result)[0].given == "work.f([1, 2], by=3)"


def test_a_problem_whose_checks_are_all_dropped_is_worth_nothing(new):
    class_ = new(CHECKS.partition("@pytest.mark.points(2)")[0], marks="drafted=True")
    class_.grade(ann=HALVED)
    assert "worth 0 points" in class_.answer("work/hidden-1")
    class_.answer("work/hidden-1", "drop")
    assert (class_.held, class_.scores, class_.lines["ann"]["max"]) == ({}, {"ann": 0}, 0)
