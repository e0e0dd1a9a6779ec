"""A rubric has one source, and answers that it has outgrown go back to a marker."""

import pytest
from books import ANSWERED, add, enter, make_course, open_book, problem
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from test_migration import format_1

from grader.gradebook import Conflict, Gradebook, RubricItem, Target, Value, entering, handing
from grader.gradebook.moves import open_moves
from grader.gradebook.rubric import load_rubrics, write_rubric
from grader.model.errors import GraderError
from grader.reports import write_reports

START = RubricItem(id="start", text="Starts from $x^2$", points=1)
END = RubricItem(id="end", text="Reaches the bound", points=3)
SLIP = RubricItem(id="slip", text="Slips", points=-1)


@pytest.fixture
def course(tmp_path):
    return make_course(tmp_path / "course")


@pytest.fixture
def file(course):
    return course.solutions / "written/proof.toml"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r'"$\theta \beta \frac12 \nabla \rho \alpha \upsilon \{ \, \}$"', None),
        (r'"\(\theta\) and $$\nu$$"', None),
        (r"""'$\theta$ "\\"'""", None),
        (r'"$\\theta$ \"caf\u00e9\"\nnext"', '$\\theta$ "café"\nnext'),
        ('"""It\'s "$\\tau$" \\\n  too"""', 'It\'s "$\\tau$" too'),
    ],
)
def test_latex_is_read_as_it_was_typed(course, file, typed, meant):
    text = f'# It\'s a "rubric\n[[items]]\nid = "a"\ntext = {typed}\npoints = 4\n'
    file.write_text(text.replace("\n", "\r\n"), "utf-8-sig", newline="")
    assert load_rubrics(course)["proof"][0].text == (meant or typed[1:-1])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text("\\$'\"#tnu é\n\t", min_size=1), min_size=1, max_size=3))
def test_any_text_comes_back_from_the_file(tmp_path_factory, texts):
    course = make_course(tmp_path_factory.mktemp("rubric"))
    items = tuple(RubricItem(id=str(n), text=text, points=n / 2) for n, text in enumerate(texts))
    for order in (items, items[::-1]):
        write_rubric(course, "proof", order)
        assert load_rubrics(course)["proof"] == order


def test_an_edit_keeps_the_files_comments(course, file):
    item = '[[items]]\nid = "{}"\ntext = "{}"\npoints = {}  # {}\n'
    start, end = (
        item.format("start", START.text, 1, "Easy"),
        item.format("end", END.text, 3, "Hard"),
    )
    file.write_text(f"# Agreed.\n\n{start}\n{end}")
    write_rubric(course, "proof", (END, START))
    assert file.read_text() == f"# Agreed.\n\n{end}\n{start}"


def test_an_edit_in_the_file_is_not_overwritten_unawares(course, file, tmp_path):
    open_book(tmp_path, course).close()
    file.write_text(file.read_text().replace("points = 3", "points = 2"))
    with Gradebook(tmp_path, course) as book:
        with pytest.raises(Conflict, match="rubric's file"):
            entering.save(
                book, Target(kind="rubric", problem="proof"), Value(rubric=(END,)), who="a", seen=0
            )
        with pytest.raises(GraderError, match="at least one item"):
            enter(book, "rubric", "", "proof")
        assert [item.points for item in book.rubric("proof")] == [1, 2]


def test_a_new_or_removed_item_asks_for_a_second_look(course, tmp_path):
    with open_book(tmp_path, course) as book:
        for student, items in {"s1": ("start",), "s2": ("end",)}.items():
            add(book, student, files=ANSWERED)
            enter(book, "ticks", student, "proof", items=items)
        enter(book, "rubric", "", "proof", rubric=(END,))
        assert book.students("unsettled") == ["s1"]
        enter(book, "rubric", "", "proof", rubric=(START, END, SLIP))
        assert book.students("unsettled") == ["s1", "s2"]
        enter(book, "ticks", "s1", "proof", items=("start",), offered=("start", "end"))  # Old tab.
        assert book.summaries.progress("proof") == (0, 2)
        enter(book, "waived", "", "proof", items=("start", "end", "slip"))
        assert (book.students("unsettled"), book.summaries.progress("proof")) == ([], (2, 2))


@pytest.mark.parametrize("on_the_page", [False, True])
def test_a_price_from_format_1_holds_until_the_rubric_gives_another(course, file, on_the_page):
    out, original = format_1(course.root / "out"), file.read_text()

    def written():
        with Gradebook(out, course) as book:
            assert (
                book.db.value("SELECT score FROM totals WHERE student = 's1'")
                == book.grade("s1").score
            )
            return book.grade("s1").problems["proof"].written

    assert written() == 3.5 and file.read_text() == original
    file.write_text(original.replace("Reaches", "Gets to"))
    assert written() == 3.5
    if on_the_page:
        with Gradebook(out, course) as book:
            edit = enter(book, "rubric", "", "proof", rubric=load_rubrics(course)["proof"])
            assert written() == 4
            entering.undo(book, edit.id, who="marker")
        assert written() == 3.5 and "2.5" in file.read_text()
    else:
        file.write_text(original.replace("points = 3", "points = 2"))
        assert written() == 3
        file.write_text(original)
        assert written() == 4


def test_comments_inside_the_list_of_items_stay_with_their_items(course, file):
    file.write_text(
        'items = [\n  # Be kind.\n  {id = "start", text = "A # {b}", points = 1},  # Beside.\n'
        '  # Above.\n  {id = "end", text = "Ends", points = 3},\n]\n'
    )
    write_rubric(course, "proof", (END, START))
    end, start = file.read_text().split("[[items]]")[1:]
    assert "# Above." in end and "# Be kind.\n# Beside." in start
    assert load_rubrics(course)["proof"] == (END, START)


def test_undo_takes_back_the_first_page_of_a_pdf(book):
    for student in "s1", "s2":
        add(book, student, files=ANSWERED)
    mark = enter(book, "page", "s1", "proof", points=4)
    assert book.log.pdf_page("s2", "proof") == 4
    entering.undo(book, mark.id, who="marker")
    assert book.log.pdf_page("s1", "proof") == 1


def test_a_regrade_lists_a_student_once_and_not_for_an_edit_in_the_review(book):
    add(book, "s1", files=ANSWERED)
    enter(book, "ticks", "s1", "proof", items=("end",))
    enter(book, "rubric", "", "proof", rubric=(START, RubricItem(id="end", text="Ends", points=2)))
    assert not open_moves(book.db)
    add(book, "s1", problem("failed"), ANSWERED)
    enter(book, "ticks", "s1", "proof", items=("start", "end"))
    add(book, "s1", structs.replace(problem("failed"), score=1), ANSWERED)
    assert [(move.before, move.after) for move in open_moves(book.db)] == [(17, 11)]


def test_a_move_has_its_cause_and_a_mark_is_no_move(course, file, tmp_path):
    with open_book(tmp_path, course) as book:
        for student in ("s1", "s2"):
            add(book, student, files=ANSWERED)
        enter(book, "ticks", "s1", "proof", items=("end",))
    file.write_text(file.read_text().replace("points = 3", "points = 2"))
    with Gradebook(tmp_path, course) as book:
        enter(book, "ticks", "s1", "proof", items=("start", "end"))
        enter(book, "override", "s2", "mean", points=1, text="Copied.")
        moves = [(m.student, m.before, m.after, m.cause) for m in open_moves(book.db)]
        assert moves == [("s1", 18, 17, "the rubric changed")]


@pytest.mark.parametrize("by_student", [False, True])
def test_work_is_shared_out_evenly_but_for_what_is_open(course, tmp_path, by_student):
    with open_book(tmp_path, course) as book:
        for number in range(5):
            add(book, f"s{number}", files=ANSWERED | {"written/spread.md": b"So."})
        for name in ("spread", "proof"):
            assert handing.next_for(book, name, "c", "", "unmarked") == "s0"
        handing.share_out(book, ["spread", "proof"], ["a", "b"], by_student)
        holders = [
            "".join(handing.holder(book, name, f"s{number}") for number in range(5))
            for name in ("spread", "proof")
        ]
        assert holders == (["cabab", "cabab"] if by_student else ["caaaa", "cbbbb"])
        assert handing.next_for(book, "proof", "c", "s0", "unmarked") is None


def test_a_waiver_covers_no_later_mark_and_no_later_edit(course, tmp_path):
    def again():
        return {grade.student: grade.problems["proof"].second_look for grade in book.grades()}

    with open_book(tmp_path, course) as book:
        for student in ("s1", "s2"):
            add(book, student, files=ANSWERED)
        enter(book, "ticks", "s1", "proof", items=("start",))
        enter(book, "rubric", "", "proof", rubric=(START, SLIP))
        enter(book, "waived", "", "proof", items=("start", "slip"))
        enter(book, "rubric", "", "proof", rubric=(START, SLIP, END))
        assert again() == {"s1": (), "s2": ()}
        enter(book, "ticks", "s2", "proof", items=("end",))
        enter(book, "rubric", "", "proof", rubric=(START, SLIP))
        assert again() == {"s1": (), "s2": ("end",)}
        enter(book, "rubric", "", "proof", rubric=(SLIP,))
        assert again() == {"s1": ("start",), "s2": ("end",)}


def test_a_file_that_is_emptied_or_has_no_number_settles_no_zero(course, file, tmp_path):
    with open_book(tmp_path, course) as book:
        add(book, "s1", files=ANSWERED)
        enter(book, "ticks", "s1", "proof", items=("end",))
    file.write_text("items = []")
    with Gradebook(tmp_path, course) as book:
        assert book.students("unsettled") == ["s1"]
    file.write_text('items = [{id = "end", text = "Ends", points = nan}]')
    with pytest.raises(GraderError, match=r"proof\.toml:1: an item's points are not a number"):
        load_rubrics(course)


def test_a_groups_answer_stays_with_its_marker_when_a_member_leaves_or_returns(course, tmp_path):
    with open_book(tmp_path, course) as book:
        for member in ("m1", "m2"):
            add(book, member, files=ANSWERED, group="Red", group_id="7")
        assert handing.next_for(book, "proof", "a", "", "unmarked") == "m1"
        withdrawal = enter(book, "withdrawn", "m1")
        assert handing.next_for(book, "proof", "b", "", "unmarked") is None
        entering.undo(book, withdrawal.id, who="a")
        assert handing.waiting_with(book, "proof") == {"a": 1}


def test_a_page_says_why_its_items_do_not_add_up_to_its_score(course, tmp_path):
    bonus = RubricItem(id="bonus", text="Is neat", points=2)
    with open_book(tmp_path, course) as book:
        enter(book, "rubric", "", "proof", rubric=(START, END, SLIP, bonus))
        for student, items in {"s1": "end bonus", "s2": "slip", "s3": "end slip"}.items():
            add(book, student, files=ANSWERED)
            enter(book, "ticks", student, "proof", items=tuple(items.split()))
        write_reports(book)
    over, under, plain = ((tmp_path / f"students/s{n}.html").read_text() for n in (1, 2, 3))
    assert "add up to 5, and the score stays between 0 and 4" in over
    assert "These add up to" in under and "These add up to" not in plain
