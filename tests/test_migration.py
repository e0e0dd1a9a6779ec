"""A gradebook of format 1 or 2 opens whole, whenever its migration is stopped."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from books import ANSWERED, make_course
from test_teams import regrade

from grader.gradebook import Gradebook, receiving, requests, teams, uploads
from grader.gradebook.database import FILE_NAME
from grader.model.records import Plot, Series, Submission

TOTALS = {"s1": 13.05, "s2": 6, "s3": None, "Zoë": 14}
TOTALS_2 = {"chosen": 14, "file": 14, "g1": 14.4, "g2": 8.1, "mended": 7.5, "out": 10}
TOTALS_2 |= {"plain": 10.4, "stale": 17, "t1": 13.5, "t2": 13.5, "zero": 0}

# Opens the gradebook, and is killed as its nth SQL statement starts.
KILLED = """
import os, signal, sqlite3, sys
from pathlib import Path
from grader.gradebook import receiving, Gradebook
from grader.model.course import load_course

connect, seen = sqlite3.connect, []
def count(statement):
    seen.append(statement)
    if len(seen) == last:
        os.kill(os.getpid(), signal.SIGKILL)
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")  # So that half-done work reaches the disk.
    connection.set_trace_callback(count)
    return connection
sqlite3.connect = traced
course = load_course(Path(sys.argv[1]))
for last in map(int, sys.argv[2:]):
    if not os.fork():
        Gradebook(course.root / str(last), course)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture
def course(tmp_path):
    return make_course(tmp_path / "course")


def format_1(folder, version=1):
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.executescript(
            Path(__file__).with_name(f"gradebook-{version}.sql").read_text("utf-8")
        )
    return folder


def assert_whole(book):
    assert book.db.value("PRAGMA integrity_check") == "ok"
    assert {grade.student: grade.score for grade in book.grades()} == TOTALS
    assert [grade.student for grade in book.table("score")] == ["s3", "s2", "s1", "Zoë"]
    assert [grade.stale for grade in book.grades()] == [()] * 4
    assert (book.lms, book.notices, book.demo) == ("canvas", ["s9 sent nothing."], False)
    assert (len(book.log.history()), book.log.history()[0].who) == (10, "marker")
    assert (book.grade("s1").name, book.grade("s1").lms) == ("Sample One", {"id": "1"})
    assert book.grade("s1").problems["mean"].comments[1].line == 1
    assert book.summaries.members("mean", "mistake:sign", excluded=True) == ["s2"]
    book.store.tidy()
    assert book.submission("s1").files == ANSWERED
    line = Series(kind="line", x=[0.0, 1.0], y=[2.0, 3.0], label="fit")
    assert book.result("s1").problems["mean"].checks[1].plots == (Plot(series=(line,)),)


def assert_whole_2(book):
    """It has teams from a download and from the server, mends, and every kind of mark on them."""
    assert book.db.value("PRAGMA integrity_check") == "ok"
    assert {grade.student: grade.score for grade in book.grades()} == TOTALS_2
    assert [grade.student for grade in book.grades() if grade.stale] == ["stale"]
    assert (book.students("missing"), book.students("withdrawn")) == (["absent"], ["gone"])
    assert len([mark for mark in book.log.history(limit=99) if mark.target.kind != "mend"]) == 27
    assert [(one.number, one.sender) for one in book.attempts("t2")] == [(1, "t1"), (2, "t2")]
    assert (book.grade("g2").name, book.grade("g2").group) == ("Member g2", "Red")
    first = book.attempts("t2")[0].id
    assert uploads.public(book, uploads.chain(book, "t2", first)) and uploads.original(
        book, uploads.upload(book, first)
    )
    assert [one.text for one in requests.asked_by(book, "t1")] == ["Why?"]
    book.store.tidy()
    assert book.submission("mended").files["mean.py"] == b"m = 3\n"


def test_a_gradebook_of_format_2_opens_whole_and_stays_so_through_a_regrade(tmp_path, course):
    with Gradebook(format_1(tmp_path, 2), course) as book:
        assert_whole_2(book)
        regrade(book, "renamed")
        assert_whole_2(book)
        assert book.students("unsettled") == ["g2", "stale"]  # As they were before.
        teams.follow_roster(book, {"t1": "", "t2": ""})
        assert [len(book.attempts(student)) for student in ("t1", "t2", "g1")] == [1, 1, 2]


def test_a_gradebook_of_format_1_opens_whole_and_waits_for_a_regrade(tmp_path, course):
    with Gradebook(format_1(tmp_path), course) as book:
        assert_whole(book)
        assert book.grade("s1").unsettled == ("graded with older checks: regrade the class",)


def test_its_download_read_again_adds_no_attempt_and_flags_no_mark(tmp_path, course):
    with Gradebook(format_1(tmp_path), course) as book:
        receiving.receive(
            book, [Submission(student="s1", files=ANSWERED, order=5, lms={"id": "1"})]
        )
        assert len(book.attempts("s1")) == 1
        assert_whole(book)


def test_no_mark_is_flagged_when_an_untouched_helper_is_no_longer_kept(tmp_path, course):
    (course.assignment / "src").mkdir(parents=True)
    (course.assignment / "src/util.py").write_bytes(ANSWERED["util.py"])
    with Gradebook(format_1(tmp_path), course) as book:
        ((work, previous),) = receiving.works(book, "s2")
        receiving.store_result(book, work, previous)
        assert "util.py" not in work.files
        assert (book.grade("s2").score, book.grade("s2").unsettled) == (6, ())


@pytest.mark.skipif(sys.platform == "win32", reason="It needs fork.")
@pytest.mark.parametrize(("version", "statements"), [(1, 150), (2, 500)])
def test_fifty_kills_during_the_migration_lose_nothing(course, version, statements):
    moments = [*range(1, 11), *random.Random(0).sample(range(11, statements), 40)]
    folders = [format_1(course.root / str(moment), version) for moment in moments]
    command = [sys.executable, "-c", KILLED, course.root, *map(str, moments)]
    assert subprocess.check_output(command, text=True).split() == ["-9"] * 50
    formats = set()
    for folder in folders:
        with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
            formats |= set(connection.execute("PRAGMA user_version").fetchone())
        with Gradebook(folder, course) as book:
            (assert_whole if version == 1 else assert_whole_2)(book)
    assert formats == {version, 3}
