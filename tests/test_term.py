"""`grader term`, on gradebooks with made-up results. Each assignment is out of 14."""

import csv
import re
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import combinations
from zoneinfo import ZoneInfo

import pytest
from books import COURSE, FILES, OUTLINE, enter, make_course, open_book
from hypothesis import given, settings
from hypothesis import strategies as st
from test_attempts import RIGHT, WRONG, hand_in
from test_migration import format_1

from grader.gradebook import Gradebook, receiving
from grader.lms.upload import UPLOADS, plan_upload
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.reports import write_reports
from grader.term import output, weighting
from grader.term.standing import open_term

DAY = timedelta(days=1)
WEIGHTS = {"a": 1, "b": 1, "c": 2}


def due(name):
    return datetime(2026, 1 + "abc".index(name), 20, 12, tzinfo=ZoneInfo("America/New_York"))


class Class:
    """Three assignments that lose 10% a day, and take nothing after five days."""

    def __init__(self, root):
        self.root, self.books = root, {}
        for name in WEIGHTS:
            self.set_course(name)
        self.write()

    def set_course(self, name, when=None, top=""):
        when = when or due(name)
        late = f"due = {when.isoformat()}\ncutoff = {(when + 5 * DAY).isoformat()}"
        text = re.sub(r"written = 2\n.*written = 4\n", "", COURSE, flags=re.S)
        (self.root / name).mkdir(exist_ok=True)
        (self.root / name / "course.toml").write_text(top + text.format(id=name, late=late))
        if name in self.books:
            self.books[name].close()
        self.books[name] = open_book(self.root / name / "reports", load_course(self.root / name))

    def write(self, top="late_days = 3", held="", **lines):
        tables = [
            f"[assignments.{name}]\nweight = {weight}\nreleased = {str(name not in held).lower()}\n"
            + lines.get(name, "")
            for name, weight in reversed(WEIGHTS.items())
        ]
        (self.root / "term.toml").write_text("\n".join([top, *tables]))

    def send(self, names, student="ada", late=0, files=RIGHT, **about):
        for name in names:
            hand_in(self.books[name], files, due(name) + late * DAY, student, **about)

    def standing(self, student="ada", for_student=False):
        with open_term(self.root / "term.toml") as term:
            return term.standing(next(p for p in term.people if p.id == student), for_student)

    def cells(self, *who):
        """For each assignment, its points or its state, and the late days that it took."""
        cells = self.standing(*who).cells
        return [
            (cell.state if cell.score is None else cell.score, cell.late_days) for cell in cells
        ]

    def run(self, lms="", sheet=None):
        """What the command does. Returns the rows of term.csv, or the export."""
        with open_term(self.root / "term.toml") as term:
            standings = [term.standing(person) for person in term.people]
            output.write_term(term, standings, self.root / "term")
            output.link_assignments(term)
            if lms:
                (path := self.root / "lms.csv").write_text(sheet or "")
                folder = self.root / "export"
                return output.plan_export(
                    term, standings, UPLOADS[lms], folder, sheet and path, None
                )
        lines = (self.root / "term/term.csv").read_text("utf-8-sig").splitlines()
        return {row["student"]: row for row in csv.DictReader(lines)}

    def page(self, student="ada"):
        self.run()
        return (self.root / f"term/students/{student}.html").read_text()


@pytest.fixture
def term(tmp_path):
    made = Class(tmp_path)
    yield made
    for book in made.books.values():
        book.close()


def test_the_command_gives_a_table_a_page_and_an_upload(term, grader):
    term.write("late_days = 3\ndrop_lowest = 1")
    term.send("a", late=2, name="=1+1 <b>")
    term.send("b", late=2)  # One day is left, so it loses 10%.
    term.send("c", files=WRONG)
    term.send("ab", "bo")
    sheet = "Student,ID,SIS Login ID,Term total (7)\nPoints Possible,,,50\nA,1,ADA,\nB,2,bo,\n"
    (term.root / "canvas.csv").write_text(sheet)
    done = grader("term", "--export", "canvas", "--gradebook", "canvas.csv", cwd=term.root)
    assert done.stdout.splitlines()[1].split() == ["ada", "100", "90", "(71.43)", "95", "0"]
    assert "c: nothing handed in, so list them under `zero` or `excused` (bo)" in done.stdout
    upload = (term.root / "term/export/canvas-grades.csv").read_text().splitlines()
    assert upload[2:] == ["A,1,ADA,47.5"]
    assert (term.root / "term/term.csv").read_text().splitlines()[1:] == [
        "ada,'=1+1 <b>,95,0,c,,100,90,71.43,2,1,0",
        "bo,,,3,,c,100,100,,0,0,0",
    ]
    assert "=1+1 &lt;b&gt;" in (term.root / "term/index.html").read_text()


def test_a_report_and_the_term_say_why_they_differ(term):
    term.send("a", late=2)
    write_reports(term.books["a"])
    report = term.root / "a/reports/students/ada.html"
    assert "late days" not in report.read_text()
    assert "That makes it 14 points. Its own report shows 11.2" in term.page()
    assert "before late days" in report.read_text()
    (sheet := term.root / "lms.csv").write_text("Username,a [Total Pts: 14 Score] |1\nada,\n")
    with Gradebook(term.books["a"].out, term.books["a"].course) as book:
        export = plan_upload(book, UPLOADS["blackboard"], term.root / "export", sheet, None)
    assert b"11.2" in export.grades[1] and "before late days" in export.notices[0]
    term.write(top="")
    assert "late day" not in term.page() + report.read_text()


def test_no_day_is_paid_for_twice_or_for_nothing(term):
    term.send("abc", late=2)
    enter(term.books["a"], "extension", "ada", when=due("a") + DAY)
    enter(term.books["b"], "ruling", "ada", points=50, text="Agreed")
    assert term.cells() == [(14, 1), (7, 0), (14, 2)]
    term.send("a", "bo", late=6)
    term.send("bc", "bo", late=4)
    assert term.cells("bo") == [(0, 0), (12.6, 3), (8.4, 0)]
    term.write("late_days = 3\nextra_late_days = {BO = 2}", b="max_late_days = 1")
    assert term.cells("bo") == [(0, 0), (9.8, 1), (14, 4)]
    term.write(b='excused = ["bo"]')
    assert term.cells("bo") == [(0, 0), ("excused", 0), (12.6, 3)]


def test_each_member_of_a_group_spends_their_own(term):
    term.send("a", late=3)
    for member in "ada", "bo":
        term.send("b", member, late=1, group="Red", group_id="red")
    assert (term.cells("ada")[1], term.cells("bo")[1]) == ((12.6, 0), (14, 1))


def test_the_best_attempt_is_chosen_with_late_days_and_gives_no_score_away(term):
    term.set_course("a", top='attempts = "best"')
    for student, first, second in ("ada", WRONG, RIGHT), ("bo", RIGHT, WRONG), ("cy", RIGHT, RIGHT):
        term.send("a", student, files=first, name="N")
        term.send("a", student, late=3, files=second | {"util.py": b"new = 1"}, name="N")
        term.send("bc", student, late=1)
    assert term.books["a"].grade("ada").score == 10  # 14 less 30% is lower.
    assert term.cells("ada") == [(14, 3), (12.6, 0), (12.6, 0)]
    assert term.cells("bo") == term.cells("cy") == [(14, 0), (14, 1), (14, 1)]
    term.write(held="a")
    assert term.page("ada") == term.page("bo") and "3 late days held" in term.page("bo")


def test_a_score_that_is_not_released_is_in_no_page_or_upload(term):
    term.write("drop_lowest = 1", held="c")
    for student, files in ("ada", RIGHT), ("bo", WRONG):
        term.send("ab", student, name="N", late=1)
        term.send("c", student, files=files)
    assert term.page("ada") == term.page("bo") and 'id="so-far">90%' in term.page()
    assert term.standing().total == pytest.approx(290 / 3)
    export = term.run("blackboard", "Username,Term [Total Pts: 100 Score] |1\nada,\nbo,\n")
    assert export.grades is None and "c: not released" in export.left_out[0]


def test_no_zero_is_guessed(term):
    term.write("drop_lowest = 1")
    term.send("ab")
    term.send("c", "bo")
    assert term.standing().total is None
    term.write(c='zero = ["ada", "bo"]')
    assert (term.standing().total, term.cells("bo")[2]) == (50, (14, 0))
    enter(term.books["c"], "extension", "ada", when=datetime(2999, 1, 1))
    receiving.expect(term.books["c"], {"ada": ""})
    assert term.cells()[2][0].startswith("not due until 1 Jan 2999")
    term.write(c='excused = ["ada"]')
    assert term.standing().total == 100


def test_a_total_waits_for_each_grade_to_be_settled_and_current(term):
    term.send("abc")
    enter(term.books["a"], "override", "ada", "mean", points=7, text="Seen")
    term.send("a", late=1, files=FILES | {"mean.py": b"other = 1"})
    term.books["b"].set_unfinished(True)
    (term.root / "c/solutions").mkdir()
    (term.root / "c/solutions/answers.py").write_text("changed = 1")
    term.set_course("c", top="limits = {cpu_seconds = 9}")
    with (term.root / "term.toml").open("a") as file:
        file.write("\n[assignments.d]\nweight = 1\nplanned = true")
    row = term.run()["ada"]
    assert (row["total"], row["waiting_for"]) == ("", "a b c d")
    staff, own = (term.root / "term/index.html").read_text(), term.page()
    for why in "changed since it was marked", "has not finished", "older checks", "no grades in":
        assert why in staff and why not in own


def test_a_gradebook_of_format_1_counts_once_it_is_regraded(tmp_path):
    course = make_course(tmp_path / "old", late="due = 2026-03-13T23:59:00")
    format_1(tmp_path / "old/reports")
    (tmp_path / "term.toml").write_text("[assignments.old]\nweight = 1")
    with open_term(tmp_path / "term.toml") as term:
        assert "older checks" in term.standing(term.people[0]).cells[0].why
    with Gradebook(tmp_path / "old/reports", course) as book:
        book.set_outline(OUTLINE)
        receiving.store_result(book, *receiving.works(book, "s1")[0])
        score = book.grade("s1").score
    with open_term(tmp_path / "term.toml") as term:
        assert term.standing(term.people[0]).total == pytest.approx(score * 5)


def test_ids_that_differ_in_case_are_one_student_unless_a_class_has_both(term):
    for name, student in zip("abc", ("Ada", "ada", "ADA"), strict=True):
        term.send(name, student)
    term.send("a", "bo")
    term.send("abc", "Bo")
    totals = {student: row["total"] for student, row in term.run().items()}
    assert totals == {"Ada": "100", "bo": "", "Bo": "100"}
    term.write(a='ids = {bo = "Bo"}')
    assert "withdraw one" in term.standing("Bo").cells[0].why
    enter(term.books["a"], "withdrawn", "bo")
    term.write('withdrawn = ["ada"]')
    assert list(term.run()) == ["Bo"]
    assert [page.name for page in term.root.glob("term/students/*")] == ["Bo.html"]


def test_work_under_another_id_takes_the_place_of_a_missing_row(term):
    term.send("ab")
    term.send("c", "quill")
    receiving.expect(term.books["c"], {"ada": ""})
    term.write(c='ids = {quill = "ada"}\nzero = ["ada"]')
    assert term.standing().total == 100


def test_moodle_numbers_each_assignment_afresh_so_a_roster_joins_them(term):
    for number, name in enumerate("abc"):
        term.books[name].set_download("moodle", [])
        term.send(name, f"{number}1", name="Ada Quill")
        term.send(name, f"{number}2", name="Wei Chen", files=WRONG)
    with pytest.raises(GraderError, match=r"roster\.csv"):
        term.run()
    roster = "ID,Name,Email\n2,Ada Quill,a@x.org\n1,Wei Chen,w1@x.org\n3,Wei Chen,w2@x.org\n"
    (term.root / "roster.csv").write_text(roster)
    term.write('roster = "roster.csv"')
    assert [s for s, row in term.run().items() if row["total"]] == ["2"]
    term.write(
        'roster = "roster.csv"', a='ids = {02 = "3"}', b='ids = {12 = "3"}', c='ids = {22 = "3"}'
    )
    export = term.run(
        "moodle",
        "Identifier,Full name,Email address,Grade,Maximum grade,Last modified (grade)\n"
        "Participant 1,Ada Quill,a@x.org,,10.00,-\nParticipant 2,Wei Chen,w2@x.org,,10.00,-\n"
        "Participant 3,Wei Chen,w1@x.org,,10.00,-\n",
    )
    assert [row.split(",")[2:4] for row in export.grades[1].decode().splitlines()[1:]] == [
        ["a@x.org", "10"],
        ["w2@x.org", "7.14"],
    ]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ({"top": "latedays = 3"}, r"term.toml:1: .*latedays"),
        ({"top": "late_days = 1.5"}, r"term.toml:1: .*late_days"),
        ({"top": "drop_lowest = 3"}, "less than the 3"),
        ({"top": "extra_late_days = {adda = 1}"}, "extra_late_days names 'adda'.*mean ada"),
        ({"top": 'roster = "absent.csv"'}, "absent.csv"),
        ({"c": "late_days = 1"}, r"term.toml:5: .*late_days"),
        ({"c": 'course = "d"'}, "c has no course.toml"),
        ({"c": 'course = "a"'}, "same output folder"),
        ({"c": 'out = "a/reports"'}, "gradebook of a, not of c"),
        ({"c": 'ids = {x = "ada"}'}, "ids of c has 'x'"),
    ],
)
def test_a_mistake_in_the_file_is_named(term, lines, said):
    term.send("a")
    term.write(**lines)
    with pytest.raises((GraderError, OSError), match=said):
        term.run()


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 40), st.none() | st.integers(0, 110), st.booleans()),
        min_size=1,
        max_size=7,
    ).filter(lambda rows: any(score is not None for _, score, _ in rows)),
    st.integers(0, 4),
)
def test_the_total_is_the_best_that_any_choice_of_drops_gives(rows, drop):
    pool = [n for n, (_, score, droppable) in enumerate(rows) if droppable and score is not None]
    fixed = [(w, score) for w, score, droppable in rows if not droppable and score is not None]
    share = sum(w for w, _, droppable in rows if droppable) if pool else 0
    totals = {}
    for gone in combinations(pool, max(min(drop, len(pool) - 1), 0)):
        kept = [rows[n] for n in pool if n not in gone]
        grown = [(w * share / sum(row[0] for row in kept), score) for w, score, _ in kept]
        both = grown + fixed
        totals[frozenset(gone)] = sum(w * score for w, score in both) / sum(w for w, _ in both)
    total, dropped = weighting.total(
        {n: Fraction(score) for n, (_, score, _) in enumerate(rows) if score is not None},
        {n: Fraction(row[0]) for n, row in enumerate(rows)},
        [n for n, row in enumerate(rows) if row[2]],
        drop,
    )
    assert total == pytest.approx(max(totals.values())) == totals[frozenset(dropped)]


def test_late_days_are_spent_as_they_would_be_one_at_a_time(term):
    students = iter(range(10**6))

    @settings(derandomize=True, database=None, deadline=None, max_examples=20)
    @given(st.tuples(*[st.integers(-5, 150)] * 3), st.integers(0, 8), st.integers(0, 5))
    def check(hours, budget, most):
        student, left, expected = f"s{next(students)}", budget, []
        term.write(f"late_days = {budget}", b=f"max_late_days = {most}")
        for name, late in zip("abc", hours, strict=True):
            term.send(name, student, late=late / 24)
            spent = lost = 0
            for _ in range(0, late if late <= 120 else 0, 24):
                if left and (name != "b" or spent < most):
                    left, spent = left - 1, spent + 1
                else:
                    lost += 1.4
            expected.append((pytest.approx(14 - lost if late <= 120 else 0), spent))
        assert (term.cells(student), term.standing(student).left) == (expected, left)

    check()


def test_extra_credit_comes_on_top_and_leaving_it_out_costs_nothing(term):
    term.write("late_days = 3\ndrop_lowest = 1", a="extra_credit = true")
    term.send("a", late=1)  # It takes no late day, so it earns 90% of a third.
    term.send("bc", files=WRONG)
    term.send("bc", "bo")
    rows = term.run()
    assert (rows["ada"]["total"], rows["bo"]["total"]) == ("101.43", "100")
    assert term.cells()[0] == (12.6, 0)
