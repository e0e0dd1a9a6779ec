from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest
from books import ANSWERED, FILES, SIGN, add, enter, make_course, open_book, problem
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.gradebook import Conflict, Gradebook, RubricItem, Target, Value, entering, receiving
from grader.gradebook.database import FILE_NAME
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.model.records import Plot, Series

SIGNED = problem("failed", mistakes=(SIGN,))
SUNDAY = datetime(2027, 3, 14, 17, tzinfo=timezone.utc)  # The day after the due date.


@pytest.fixture
def course(tmp_path):
    return make_course(tmp_path / "course")


@pytest.fixture
def book(tmp_path, course):
    with open_book(tmp_path / "out", course) as opened:
        yield opened


def scores(book):
    return {grade.student: grade.score for grade in book.grades()}


def priced(end):
    return RubricItem(id="start", text="Starts", points=1), RubricItem(
        id="end", text="Ends", points=end
    )


def plotted(slope):
    data = Series(kind="points", x=[n / 7 for n in range(900)], y=[n**0.5 for n in range(900)])
    fit = Series(kind="line", x=[0.0, 1.0], y=[0.0, slope], label="fit")
    return problem("failed", plots=(Plot(series=(data, fit)),), figures=(Plot(series=(data,)),))


def test_work_and_results_come_back_as_they_were_stored(book):
    result = add(book, "Zoë [2]\\x", plotted(2.0), ANSWERED, submitted_at=SUNDAY)
    assert book.result("Zoë [2]\\x") == result
    assert book.submission("Zoë [2]\\x").files == ANSWERED
    assert book.submission("Zoë [2]\\x").submitted_at == SUNDAY
    assert not receiving.store_result(
        book, book.submission("Zoë [2]\\x"), book.result("Zoë [2]\\x")
    )


def test_shared_files_and_points_are_stored_once_and_dropped_when_unused(book):
    def size():
        book.store.tidy()
        return book.db.value("SELECT sum(length(content)) FROM blobs")

    add(book, "s0", plotted(0.0))
    alone = size()
    results = [add(book, f"s{n}", plotted(float(n))) for n in range(20)]
    assert size() < alone * 1.2
    assert [book.result(f"s{n}") for n in range(20)] == results
    for n in range(20):
        add(book, f"s{n}")
    assert size() < alone / 10
    assert book.submission("s7").files == FILES


def test_an_answer_is_pending_until_marked_and_a_missing_one_is_not_attempted(book):
    add(book, "s1", files=ANSWERED)
    add(book, "s2", files=FILES | {"written/all.pdf": b"%PDF"})
    first = book.grade("s1")
    assert (first.score, first.max, first.pending) == (14, 20, ("proof",))
    assert first.problems["spread"].answer == "not-attempted"
    assert book.grade("s2").pending == ("spread", "proof")
    assert (book.summaries.progress("proof"), book.summaries.next_answer("proof")) == ((0, 2), "s1")

    enter(book, "ticks", "s1", "proof")  # Marked, with no item.
    assert (book.grade("s1").score, book.grade("s1").pending) == (14, ())
    assert (book.summaries.progress("proof"), book.summaries.next_answer("proof")) == ((1, 2), "s2")
    assert book.summaries.next_answer("proof", "s2", unmarked=False, backwards=True) == "s1"


def test_changing_a_rubric_item_changes_every_score_that_used_it(book):
    for student, items in {"s1": ("end",), "s2": ("start", "end"), "s3": ("start",)}.items():
        add(book, student, files=ANSWERED)
        enter(book, "ticks", student, "proof", items=items)
    assert scores(book) == {"s1": 17, "s2": 18, "s3": 15}
    enter(book, "rubric", "", "proof", rubric=priced(0.5))
    assert scores(book) == {"s1": 14.5, "s2": 15.5, "s3": 15}
    assert [grade.student for grade in book.table(sort="score")] == ["s1", "s3", "s2"]


def test_a_group_mark_reaches_its_members_and_late_arrivals_but_not_those_taken_out(book):
    add(book, "s1", SIGNED)
    add(book, "s2", SIGNED)
    add(book, "s3", problem("failed", symptom="x", message="Too large."))
    assert [(g.title, g.size) for g in book.summaries.groups("mean")] == [
        (SIGN.title, 2),
        ("Too large.", 1),
    ]
    enter(book, "group", "", "mean", "mistake:sign", text="Nearly.", points=6)
    enter(book, "excluded", "s2", "mean", "mistake:sign")
    add(book, "s4", SIGNED)
    assert scores(book) == {"s1": 14, "s2": 10, "s3": 10, "s4": 14}  # Never above the maximum.
    assert book.summaries.members("mean", "mistake:sign") == ["s1", "s4"]
    assert book.grade("s1").problems["mean"].comments[0].text == "Nearly."
    assert book.grade("s2").problems["mean"].comments == ()


def test_overrides_settle_a_student_who_needs_attention(book):
    add(book, "s1", problem("error"), reason="A check is broken.")
    add(book, "s2", files={}, unreadable="Corrupt.", reason="Corrupt.")
    add(book, "s3", reason="A fault that is in no one problem.")
    assert {(g.status, g.score, g.max) for g in book.grades()} == {("needs-attention", None, 20)}
    enter(book, "override", "s1", "mean", points=6, text="Read by hand.")
    enter(book, "override", "s2", "mean", points=7, text="One of three.")
    assert scores(book) == {"s1": 13, "s2": None, "s3": None}
    enter(book, "override", "s2", points=18, text="Sent by mail.")
    assert (book.grade("s2").status, book.grade("s2").score) == ("graded", 18)


def test_marks_survive_a_regrade_and_are_flagged_when_their_work_changes(book):
    add(book, "s1", SIGNED, ANSWERED)
    override = enter(book, "override", "s1", "mean", points=6, text="Fair.").target
    comment = enter(book, "comment", "s1", "spread", "spread.py:1", text="Neat.").target
    ticks = enter(book, "ticks", "s1", "proof", items=("end",)).target
    changes = {"mean.py": override, "util.py": override, "spread.py": comment}
    for path, flagged in (changes | {"written/proof.md": ticks}).items():
        add(book, "s1", problem(), ANSWERED | {path: b"changed"})
        assert (book.grade("s1").score, book.grade("s1").stale) == (16, (flagged,))
    add(book, "s1", problem(), ANSWERED)
    assert book.grade("s1").stale == ()


def test_marks_on_parts_that_left_the_course_rest_until_they_return(book, course):
    add(book, "a", files=ANSWERED | {"written/spread.md": b"So."})
    enter(book, "ticks", "a", "proof", items=("end",))
    enter(book, "comment", "a", "proof", text="Neat")
    enter(book, "ticks", "a", "spread", items=("correct",))
    settings = course.root / "course.toml"
    settings.write_text("written = false\n" + settings.read_text())
    with Gradebook(book.out, load_course(course.root)) as without:
        assert (without.grade("a").score, without.grade("a").stale) == (14, ())
    assert (book.grade("a").score, book.grade("a").stale) == (19, ())


@pytest.mark.parametrize(("name", "points"), [("spread", 9), ("", 20)])
def test_an_override_above_a_lowered_maximum_is_capped_and_flagged(book, course, name, points):
    add(book, "a")
    mark = enter(book, "override", "a", name, points=points, text="All there")
    settings = course.root / "course.toml"
    settings.write_text("written = false\n" + settings.read_text())
    with Gradebook(book.out, load_course(course.root)) as without:
        assert (without.grade("a").score, without.grade("a").stale) == (14, (mark.target,))


def test_a_problem_that_loses_its_code_loses_those_points_at_once(book, course):
    add(book, "a")
    settings = course.root / "course.toml"
    settings.write_text(settings.read_text().replace('file = "spread.py"', ""))
    with Gradebook(book.out, load_course(course.root)) as changed:
        assert (changed.grade("a").score, changed.grade("a").max) == (7, 13)


def test_undo_steps_back_and_keeps_the_log(book):
    add(book, "s1")
    first = enter(book, "override", "s1", "mean", points=1, text="One.")
    second = enter(book, "override", "s1", "mean", points=2, text="Two.")
    with pytest.raises(Conflict):
        entering.undo(book, first.id, who="other")
    entering.undo(book, second.id, who="other")
    assert book.grade("s1").score == 8
    entering.undo(book, first.id, who="other")
    assert book.grade("s1").score == 14
    assert [mark.who for mark in book.log.history()] == ["other", "other", "marker", "marker"]


def test_of_many_markers_who_saw_one_version_only_one_saves(book, course):
    add(book, "s1")

    def save(points):
        with Gradebook(book.out, course) as own:
            target = Target(kind="override", student="s1", problem="mean")
            try:
                return entering.save(
                    own, target, Value(points=points, text="Mine."), who="ta", seen=0
                )
            except Conflict:
                return None

    with ThreadPoolExecutor(6) as threads:
        (saved,) = filter(None, threads.map(save, range(6)))
    assert book.log.history() == [saved]


@pytest.mark.parametrize(
    ("target", "value", "message"),
    [
        (("override", "s1", "mean"), {"points": 8, "text": "x"}, "0 to 7"),
        (("override", "s1", "mean"), {"points": float("nan"), "text": "x"}, "0 to 7"),
        (("override", "s1", "mean"), {"points": 1, "text": " "}, "reason"),
        (("override", "s9", "mean"), {"points": 1, "text": "x"}, "no student"),
        (("comment", "s1", "nope"), {"text": "x"}, "no problem"),
        (("comment", "s1", "mean"), {"text": "x" * 20_001}, "longer"),
        (("ticks", "s1", "proof"), {"items": ("nope",)}, "no such item"),
        (("ruling", "s1"), {"points": 101, "text": "x"}, "0 to 100"),
        (("extension", "s1"), {"when": datetime(2026, 3, 15)}, "before the due date"),
    ],
)
def test_a_mark_that_makes_no_sense_is_refused(book, target, value, message):
    add(book, "s1")
    with pytest.raises(GraderError, match=message):
        enter(book, *target, **value)
    assert book.log.history() == []


def test_the_penalty_follows_the_policy_extensions_and_rulings_with_no_regrade(book, course):
    add(book, "s1", submitted_at=SUNDAY)
    add(book, "s2", marked_late=True)
    assert scores(book) == {"s1": 12.6, "s2": 14}
    assert book.grade("s2").late.unknown
    enter(book, "ruling", "s2", points=50, text="Five days.")
    assert (book.grade("s2").score, book.grade("s2").late.unknown) == (7, False)
    with Gradebook(book.out, make_course(course.root, late="due = 2027-03-01T00:00:00")) as later:
        assert [grade.score for grade in later.table(sort="score")] == [0, 7]
    enter(book, "extension", "s1", when=datetime(2027, 3, 15))
    assert book.grade("s1").score == 14


def test_a_real_gradebook_is_kept_from_a_demo_and_from_another_course(book, tmp_path, course):
    add(book, "s1")
    with pytest.raises(GraderError, match="real grades"):
        open_book(book.out, course, demo=True)
    with pytest.raises(GraderError, match="gradebook of sample"):
        open_book(book.out, make_course(tmp_path / "other", id="other"))
    assert scores(book) == {"s1": 14}


def test_a_newer_or_damaged_file_is_refused_and_left_alone(book, course, tmp_path):
    book.db.run("PRAGMA user_version = 4")
    with pytest.raises(GraderError, match="newer release"):
        open_book(book.out, course)
    (tmp_path / FILE_NAME).write_text("not a database, " * 20)
    with pytest.raises(GraderError, match="not a database"):
        open_book(tmp_path, course)
    assert (tmp_path / FILE_NAME).read_text() == "not a database, " * 20


def test_a_full_disk_is_an_error_and_loses_nothing(book):
    add(book, "s1")
    book.db.run(f"PRAGMA max_page_count = {book.db.value('PRAGMA page_count')}")
    with pytest.raises(GraderError, match="full"):
        add(book, "s1", SIGNED, {f"{n}.py": bytes([n % 256, n // 256]) for n in range(2000)})
    assert (scores(book), book.submission("s1").files) == ({"s1": 14}, FILES)


STUDENTS = st.sampled_from(["s1", "s2", "s3"])
QUARTERS = st.integers(0, 16).map(lambda n: n / 4)
STEPS = st.one_of(
    st.tuples(st.just("override"), STUDENTS, st.just("spread"), st.just(""), QUARTERS),
    st.tuples(st.just("ticks"), STUDENTS, st.just("proof"), st.just(""), QUARTERS),
    st.tuples(
        st.just("ruling"), STUDENTS, st.just(""), st.just(""), QUARTERS.map(lambda n: n * 25)
    ),
    st.tuples(st.just("excluded"), STUDENTS, st.just("mean"), st.just("mistake:sign"), QUARTERS),
    st.tuples(
        st.just("group"), st.just(""), st.just("mean"), st.just("mistake:sign"), st.integers(-7, 7)
    ),
    st.tuples(st.just("rubric"), st.just(""), st.just("proof"), st.just(""), st.integers(-4, 4)),
    st.tuples(
        st.just("override"),
        STUDENTS,
        st.just("spread"),
        st.sampled_from(["code", "written"]),
        st.integers(0, 2),
    ),
)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(STEPS, max_size=10))
def test_totals_add_up_stay_in_range_and_undo_exactly(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("totals")
    with open_book(folder, make_course(folder)) as book:
        for student in ("s1", "s2", "s3"):
            add(book, student, problem() if student == "s3" else SIGNED, ANSWERED)
        start, marks = list(book.grades()), []
        for *target, points in steps:
            items = ("start", "end") if target[0] == "ticks" else ()
            rubric = priced(points) if target[0] == "rubric" else ()
            mark = enter(book, *target, points=points, text="Why.", items=items, rubric=rubric)
            marks += [mark] * (mark not in marks)  # To say the same again writes nothing.
        for grade in book.grades():
            parts = grade.problems.values()
            assert all(0 <= part.score <= part.max for part in parts)
            kept = 1 - grade.late.percent / 100
            assert grade.score == pytest.approx(sum(part.score for part in parts) * kept, abs=1e-6)
        assert dict(book.db.run("SELECT student, score FROM totals")) == scores(book)
        for mark in reversed(marks):
            entering.undo(book, mark.id, who="marker")
        assert list(book.grades()) == start
