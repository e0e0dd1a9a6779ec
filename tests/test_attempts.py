"""Which attempt counts, what staff can decide about it, and when a grade is settled."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from books import ANSWERED, FILES, add, enter, make_course, open_book, problem
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from grader.gradebook import Conflict, Gradebook, Target, Value, entering, receiving
from grader.model.errors import GraderError
from grader.model.records import LmsStatus, Result, Submission
from grader.submissions import read_nodes
from grader.submissions.handout import Handout
from grader.submissions.tree import in_memory

DUE = datetime(2027, 1, 20, 23, 59, tzinfo=ZoneInfo("America/New_York"))
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
POLICY = "due = 2027-01-20T23:59:00\ncutoff = 2027-01-23T23:59:00"
RIGHT, WRONG = FILES, FILES | {"mean.py": b"wrong = 1\n"}  # 14 points, and 10.
LMS = {"from": "moodle"}


@pytest.fixture
def book(tmp_path):
    with open_book(tmp_path / "out", make_course(tmp_path / "course", late=POLICY)) as opened:
        yield opened


def hand_in(book, files, at=None, student="s", source=None, **about):
    """Every attempt is graded by whether its mean.py says that it is wrong."""
    upload = Submission(student=student, files=files, submitted_at=at, **about)
    for member in receiving.receive(book, [upload], source):
        for work, _ in receiving.works(book, member):
            mean = problem("failed" if b"wrong" in work.files.get("mean.py", b"") else "passed")
            problems = {"mean": mean, "spread": problem()}
            receiving.store_result(
                book, work, Result(student=member, status="graded", problems=problems)
            )


def standing(book, student="s"):
    grade = book.grade(student)
    assert (student in book.students("unsettled")) == bool(grade.unsettled)
    return grade.score, "; ".join(grade.unsettled)


def choose(book, number, student="s", slot=""):
    return enter(book, "attempt", student, "", slot, text=book.attempts(student)[number - 1].id)


def best(book):
    return Gradebook(book.out, structs.replace(book.course, attempts="best"))


def test_an_attempt_is_kept_before_it_has_a_result(book):
    receiving.receive(book, [Submission(student="s", files=RIGHT)], direct=True)
    assert standing(book) == (None, "not graded yet")
    assert (book.summaries.ungraded(), book.submission("s").files) == (["s"], RIGHT)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=10), st.booleans())
def test_the_order_of_downloads_changes_nothing(tmp_path_factory, order, timed):
    def receive(numbers):
        folder = tmp_path_factory.mktemp("order")
        with open_book(folder, make_course(folder, late=POLICY)) as book:
            for n in numbers:
                files = {("mean.py", "spread.py")[n % 2]: f"x = {n}\n".encode()}
                when = {"at": DUE + (n - 1) * DAY} if timed else {"order": n + 1}
                hand_in(book, files, lms=LMS, **when)
            assert sorted(one.number for one in book.attempts("s"))[-1] == len(set(numbers))
            return len(book.attempts("s")), book.submission("s").files, book.grade("s")

    kept = receive(order)
    assert kept == receive(sorted(set(order))) and kept[0] == len(set(order))


def test_the_best_attempt_is_judged_after_its_penalty(book):
    hand_in(book, WRONG, DUE - DAY)
    hand_in(book, RIGHT, DUE + 3 * DAY)  # 14, less 30%.
    assert standing(book) == (9.8, "")
    with best(book) as other:
        assert standing(other) == (10, "")
        assert "It is the best" in other.submission("s").notes[0]
        enter(other, "extension", "s", when=DUE + DAY)
        assert standing(other) == (11.2, "")


def test_the_best_attempt_does_not_pass_over_an_unmarked_answer(book):
    hand_in(book, RIGHT, DUE - HOUR)
    hand_in(book, {"written/proof.md": b"Because."}, DUE + HOUR)
    with best(book) as other:
        assert other.grade("s").pending == ("proof",)
        enter(other, "ticks", "s", "proof", items=("start", "end"))
        assert standing(other) == (16.2, "")


def test_the_best_attempt_is_not_known_while_one_has_no_score(book):
    add(book, "s", problem("error"), WRONG, reason="A check is broken.", submitted_at=DUE - DAY)
    add(book, "s", problem("failed"), submitted_at=DUE)
    with best(book) as other:
        assert standing(other) == (None, "needs attention: A check is broken")


def test_a_ruling_on_a_later_attempt_costs_an_earlier_one_nothing(book):
    hand_in(book, WRONG, order=1, lms=LMS)
    hand_in(book, RIGHT, order=2, lms=LMS, marked_late=True)
    enter(book, "ruling", "s", points=50, text="Five days.")
    assert standing(book) == (7, "")
    with best(book) as other:
        assert standing(other) == (10, "")
    hand_in(book, ANSWERED, order=3, lms=LMS, marked_late=True)
    assert "changed since it was marked (lateness)" in standing(book)[1]


def test_a_choice_of_attempt_holds_can_be_undone_and_is_flagged_by_a_new_upload(book):
    hand_in(book, RIGHT, DUE - DAY)
    hand_in(book, WRONG, DUE - HOUR)
    entering.undo(book, choose(book, 1).id, who="marker")
    assert standing(book) == (10, "")
    choose(book, 1)
    assert standing(book) == (14, "")
    hand_in(book, WRONG, DUE)
    assert standing(book) == (14, "the work has changed since it was marked (choice of attempt)")
    with pytest.raises(GraderError, match="no such attempt"):
        enter(book, "attempt", "s", text="nonsense")


def test_uploads_that_all_missed_the_cutoff_count_together_once_staff_rule(book):
    hand_in(book, RIGHT, DUE + 4 * DAY)
    hand_in(book, {"written/proof.md": b"Because."}, DUE + 4 * DAY + HOUR)
    assert book.grade("s").score == 0
    enter(book, "ruling", "s", points=0, text="Ill.")
    assert (book.grade("s").score, book.grade("s").pending) == (14, ("proof",))


def test_with_no_times_a_download_that_may_be_older_goes_to_staff(book):
    for files in (WRONG, RIGHT, WRONG):
        hand_in(book, files, lms=LMS)
        hand_in(book, files, student="plain")
    assert standing(book, "plain") == (10, "")
    assert standing(book)[0] == 14 and "earlier attempt again" in standing(book)[1]
    hand_in(book, RIGHT, lms=LMS)
    assert standing(book) == (14, "")


def test_a_plain_folder_read_again_is_whole_and_another_is_a_later_upload(book, tmp_path):
    first, second = tmp_path / "class", tmp_path / "later"
    hand_in(book, WRONG | {"stray.py": b""}, source=first)
    hand_in(book, WRONG, source=first)
    assert (book.submission("s").files, book.submission("s").notes) == (WRONG, ())
    hand_in(book, {"mean.py": RIGHT["mean.py"]}, source=second)
    hand_in(book, WRONG, source=first)
    assert (book.submission("s").files, standing(book)) == (RIGHT, (14, ""))
    choose(book, 1)
    assert "stray.py" in book.submission("s").files


@pytest.mark.parametrize("at", [None, DUE + DAY])
def test_one_mended_file_keeps_the_others_the_time_and_a_ruling(book, tmp_path, at):
    hand_in(book, WRONG, DUE + DAY, lms=LMS)
    enter(book, "ruling", "s", points=50, text="Why.")
    for text in (b"still_wrong = 1", RIGHT["mean.py"]):
        hand_in(book, {"mean.py": text}, at, source=tmp_path / "mended")
    assert (book.submission("s").files, standing(book)) == (RIGHT, (7, ""))


def test_a_time_outlives_a_download_without_one_and_can_be_corrected(book):
    hand_in(book, RIGHT, DUE + HOUR, lms=LMS)
    hand_in(book, RIGHT, lms=LMS)
    assert standing(book) == (12.6, "")
    hand_in(book, RIGHT, DUE - HOUR, lms=LMS)
    assert (standing(book), len(book.attempts("s"))) == ((14, ""), 1)
    hand_in(book, WRONG, lms=LMS)
    assert "has no time" in standing(book)[1]


@pytest.mark.parametrize(
    ("at", "status", "score", "why"),
    [
        (DAY, {"extension": DUE + DAY, "late_by": (0, 0)}, 14, ""),
        (5 * DAY, {"due": DUE + 5 * DAY, "late_by": (0, 0)}, 14, ""),
        (2 * HOUR, {"due": DUE + 3 * HOUR, "late_by": (0, 0)}, 14, ""),
        (2 * HOUR, {"late_by": (7200, 7260)}, 12.6, ""),
        (2 * HOUR, {"late_by": (0, 0)}, 12.6, "does not fit"),
        (0 * HOUR, {"late_by": (40, 41)}, 14, "does not fit"),
        (-HOUR, {"due": DUE - 3 * HOUR, "late_by": (7200, 7260)}, 14, "does not fit"),
        (73 * HOUR, {"due": DUE + 3 * HOUR, "late_by": (252e3, 255e3)}, 0, "does not fit"),
        (-HOUR, {"draft": True}, 14, "a draft"),
        (-HOUR, {"unknown": "Brouillon"}, 14, "'Brouillon' may mean a draft"),
        (-HOUR, {"reopened": True}, 14, "reopened"),
    ],
)
def test_what_the_lms_says_is_used_or_goes_to_staff(book, at, status, score, why):
    hand_in(book, RIGHT, DUE + at, lms_status=LmsStatus(**status))
    found, reasons = standing(book)
    assert (found, bool(reasons)) == (score, bool(why)) and why in reasons
    if "fit" in why:
        enter(book, "ruling", "s", points=0, text="On time.")
    else:
        choose(book, 1)
    assert standing(book)[1] == ""


def test_an_extension_in_a_newer_worksheet_reaches_work_that_has_not_changed(book):
    hand_in(book, RIGHT, DUE + DAY, lms=LMS, lms_status=LmsStatus())
    hand_in(book, RIGHT, DUE + DAY, lms=LMS, lms_status=LmsStatus(extension=DUE + DAY))
    hand_in(book, RIGHT, lms=LMS)
    assert standing(book) == (14, "")


@pytest.mark.parametrize("late", ["", POLICY])
def test_work_that_is_only_marked_late_waits_for_an_extension_or_a_ruling(tmp_path, late):
    with open_book(tmp_path, make_course(tmp_path, late=late)) as book:
        hand_in(book, RIGHT, marked_late=True, lms=LMS)
        assert "marked late" in standing(book)[1]
        enter(book, "extension", "s", when=DUE + DAY)
        assert standing(book) == (14, "")


def test_a_withdrawn_row_stays_out_until_it_is_put_back_or_brings_new_work(book):
    hand_in(book, ANSWERED)
    mark = enter(book, "withdrawn", "s")
    hand_in(book, ANSWERED)
    assert (book.students(), book.summaries.progress("proof")) == ([], (0, 0))
    entering.undo(book, mark.id, who="marker")
    assert (book.students(), book.summaries.progress("proof")) == (["s"], (0, 1))
    enter(book, "withdrawn", "s")
    hand_in(book, WRONG)
    assert "(withdrawal)" in standing(book)[1]


def test_a_missing_student_has_a_row_only_with_a_zero_which_new_work_flags(book):
    receiving.set_missing(book, {"s": "Sam Sample", "gone": "Dropped Out"})
    receiving.set_missing(book, {"s": "Sam Sample"})
    assert (book.students(), book.notices) == ([], ["Missing: Sam Sample, s."])
    enter(book, "override", "s", points=0, text="Nothing came.")
    assert (book.students(), book.notices, standing(book)) == (["s"], [], (0, ""))
    hand_in(book, RIGHT)
    assert "has changed" in standing(book)[1]


TEAM = {"group": "Red", "group_id": "7", "lms": LMS}


@pytest.fixture
def team(book):
    for member in ("m1", "m2"):
        hand_in(book, ANSWERED, DUE + DAY, member, **TEAM)
    return book


def totals(book):
    return [grade.score for grade in book.grades()]


def test_a_group_is_marked_extended_and_ruled_on_once(team):
    assert team.summaries.progress("proof") == (0, 1)
    ticks = enter(team, "ticks", "m2", "proof", items=("end",))
    assert (team.summaries.progress("proof"), totals(team)) == ((1, 1), [15.3, 15.3])
    with pytest.raises(Conflict):
        entering.save(
            team, Target(kind="ticks", student="m1", problem="proof"), Value(), who="x", seen=0
        )
    enter(team, "extension", "m1", when=DUE + DAY)
    assert totals(team) == [17, 17]
    enter(team, "ruling", "m2", points=50, text="Why.")
    entering.undo(team, ticks.id, who="marker")
    assert (totals(team), len(team.log.history("m1"))) == ([7, 7], 4)


def test_one_member_can_be_given_another_total_or_be_withdrawn(team):
    enter(team, "override", "m2", "", "own", points=10, text="Did little.")
    assert totals(team) == [12.6, 9]
    entering.undo(team, team.log.history()[0].id, who="marker")
    enter(team, "withdrawn", "m1")
    assert (team.students(), team.summaries.next_answer("proof")) == (["m2"], "m2")


def test_an_early_extension_and_mended_files_reach_every_member(book):
    enter(book, "extension", "m2", when=DUE + DAY)
    for member in ("m1", "m2"):
        hand_in(book, WRONG, DUE + DAY, member, **TEAM)
    assert totals(book) == [10, 10]
    hand_in(book, RIGHT, student="m1")
    assert totals(book) == [14, 14]


def test_a_group_that_was_marked_before_its_members_were_known_keeps_its_marks(book):
    hand_in(book, ANSWERED, student="7", name="Red", lms=LMS)
    enter(book, "ticks", "7", "proof", items=("end",))
    receiving.regroup(book, {"7", "8"})
    hand_in(book, WRONG, DUE, "7", group="Blue", group_id="8", lms=LMS)  # A student has that id.
    hand_in(book, ANSWERED, DUE, "m1", **TEAM)
    assert [standing(book, student) for student in book.students()] == [(10, ""), (17, "")]
    hand_in(book, ANSWERED, student="7", name="Red", lms=LMS)  # With no roster again.
    assert [standing(book, student) for student in book.students()] == [(10, ""), (17, "")]


def test_work_of_a_members_own_beside_the_groups_goes_to_staff(team):
    enter(team, "ticks", "m1", "proof", items=("end",))
    hand_in(team, WRONG, DUE + 2 * DAY, "m1", lms=LMS)
    assert "choose an attempt" in standing(team, "m1")[1]
    choose(team, 1, "m1", "own")
    assert standing(team, "m1") == standing(team, "m2") == (15.3, "")


def test_work_that_is_only_sent_again_is_no_later_for_it(book):
    for days in 0, 1, 2:
        hand_in(book, RIGHT, DUE + days * DAY, lms=LMS)
    assert (standing(book), len(book.attempts("s"))) == ((14, ""), 3)
    assert "Handing it in again changed nothing." in book.submission("s").notes[0]
    hand_in(book, RIGHT | {"util.py": b"u = 2\n"}, DUE + 3 * DAY, lms=LMS)
    assert standing(book) == (9.8, "")

    hand_in(book, RIGHT, student="canvas", order=1, lms=LMS)
    hand_in(book, RIGHT, student="canvas", order=2, marked_late=True, lms=LMS)
    assert standing(book, "canvas") == (14, "")


def late_extra(book, name, content):
    """Hands in the work on time, and one more file a day late."""
    hand_in(book, RIGHT, DUE)
    read = read_nodes("s", [in_memory(name, content)], Handout(book.course))
    assert read.passed_over
    about = {field: getattr(read, field) for field in ("passed_over", "missing", "unreadable")}
    hand_in(book, read.files, DUE + DAY, **about)


@pytest.mark.parametrize(
    ("name", "content"),
    [("other.py", b"def other():\n    return 1\n"), ("data.csv", b"1,2\n")],
)
def test_a_late_file_that_cannot_be_work_makes_nothing_late(book, name, content):
    late_extra(book, name, content)
    assert (standing(book), len(book.attempts("s"))) == ((14, ""), 2)


def test_a_late_file_that_may_be_work_costs_nothing_until_staff_decide(book):
    late_extra(book, "work.rar", b"Rar!\x1a\x07\x00" + bytes(99))
    assert "a file was not used: work.rar" in standing(book)[1]
    (doubt,) = book.grade("s").doubts
    enter(book, "file", "s", "", doubt.key)
    assert standing(book) == (14, "")


def test_a_draft_that_is_submitted_late_is_late(book):
    hand_in(book, RIGHT, DUE, lms=LMS, lms_status=LmsStatus(draft=True))
    hand_in(book, RIGHT, DUE + DAY, lms=LMS, lms_status=LmsStatus())
    assert standing(book) == (12.6, "")


def test_a_student_is_withdrawn_and_put_back_by_command(book, grader):
    hand_in(book, RIGHT, DUE, student="ada")
    where = ("--course", book.course.root, "--out", book.out)
    assert "Did you mean ada?" in grader("withdraw", "ada", "adda", *where).stderr
    assert book.students() == ["ada"]
    assert grader("withdraw", "ada", *where).stdout == "ada: withdrawn.\n"
    assert book.students() == [] and "ada" not in (book.out / "grades.csv").read_text()
    grader("withdraw", "--undo", "ada", *where)
    assert standing(book, "ada") == (14, "") and (book.out / "students/ada.html").exists()
