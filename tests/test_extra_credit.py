"""Extra credit and part of a check's points, from the check to each place that shows them."""

import csv
import json
import re
import shutil

import downloads
import pytest
from books import enter
from downloads import RIGHT, set_due
from test_export import Trip
from test_gradescope import Autograder

from grader.gradebook import Gradebook
from grader.model.course import load_course
from grader.model.decisions import Decision, store_decision
from grader.model.errors import GraderError

CHECKS = """
from grader.checks import credit, fail

@pytest.mark.points(4)
def test_half(student):
    credit(0.5)
    if not hasattr(student.scale, "WHOLE"):
        fail("Half way.")

@pytest.mark.points(8, extra=True)
def test_bonus(student, answers):
    expect(student.scale.standardise(answers.table), "the scores").close_to(answers.scores)
"""


@pytest.fixture(scope="module")
def course(toy_original, tmp_path_factory):
    """It is out of 20. Ada earns 12, half of 4, and 8 more."""
    root = shutil.copytree(toy_original, tmp_path_factory.mktemp("extra") / "toy")
    for name, more in ("checks/test_scale.py", CHECKS), ("src/scale.py", "WHOLE = 1\n"):
        with (root / "solutions" / name).open("a") as file:
            file.write(more)
    kept = Decision(question="scale/half", answer="keep", checks=("scale::test_half",))
    store_decision(load_course(root), kept.name, kept)  # Or it would hold all who fail it.
    return set_due(load_course(root))


@pytest.fixture
def trip(in_process, course, tmp_path):
    return Trip(in_process, course, tmp_path)


def test_the_files_the_page_and_canvas_have_it_and_an_override_may_reach_it(trip):
    trip.grade(downloads.CANVAS)
    ada = json.loads((trip.out / "results.jsonl").read_text().splitlines()[0])
    scale = ada["problems"]["scale"]
    assert (ada["score"], ada["max"], scale["score"], scale["max"]) == (22, 20, 16, 10)
    row = next(csv.DictReader((trip.out / "grades.csv").read_text("utf-8-sig").splitlines()))
    assert (float(row["score"]), float(row["max"])) == (22, 20)
    page = " ".join(re.sub("<[^>]*>", " ", trip.page(ada["student"])).split())
    assert "22 / 20" in page and "2 / 4" in page and "8 of extra credit" in page
    trip.upload("canvas", downloads.CANVAS_BOOK, "hw 1")
    assert trip.table("canvas-grades.csv")[2][-1] == "55"

    with Gradebook(trip.out, trip.course) as book:
        enter(book, "override", ada["student"], "scale", points=18, text="All of it is right.")
        grade = book.grade(ada["student"])
        assert (grade.score, grade.stale) == (24, ())
        with pytest.raises(GraderError, match="from 0 to 18"):
            enter(book, "override", ada["student"], "scale", points=19, text="Too much.")


def test_moodle_gets_its_maximum_since_it_would_skip_more(trip):
    trip.grade(downloads.MOODLE, "--roster", trip.sheet(downloads.MOODLE_BOOK))
    notices = trip.upload("moodle", downloads.MOODLE_BOOK).notices
    assert trip.points()[7301] == 50
    assert any("1 grade(s) above 50: Ada Quill" in notice for notice in notices)


def test_brightspace_gets_it_with_the_setting_that_it_needs(trip):
    trip.grade(downloads.BRIGHTSPACE)
    notices = trip.upload("brightspace", downloads.BRIGHTSPACE_BOOK).notices
    assert trip.table("brightspace-grades.csv")[1][2] == "55"
    assert any("Can Exceed" in notice for notice in notices)


def test_gradescope_has_it_and_still_shows_what_was_lost(grader, course, tmp_path):
    results = Autograder(grader, course, tmp_path, points=16).use_this_python().run(RIGHT)
    scale = next(test for test in results["tests"] if test.get("max_score") == 10)
    assert (results["score"], scale["score"], scale["status"]) == (22, 16, "failed")
    assert "(2/4)" in scale["output"] and "(8/8 extra credit)" in scale["output"]
