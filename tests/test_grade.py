"""`grader grade` and `grader extend`, as an instructor runs them."""

import json
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timezone

import pytest
from books import enter
from msgspec import structs
from small import edit

from grader.gradebook import Gradebook, receiving
from grader.model.catalogue import apply_patch, load_mistakes
from grader.model.course import ORIGINAL, load_course
from grader.run import grade_class

SLOW = b"import time\ntime.sleep(0.05)\n"


@pytest.fixture
def course(toy):
    """Worth 16: scale 6, correlate 6, and 4 for a written answer."""
    edit(toy.root / "course.toml", "packages =", "where = false\npackages =")
    return load_course(toy.root)


def submit(course, student, files):
    folder = course.root.parent / "class" / student
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder.parent


def mistaken(course):
    patch = load_mistakes(course, "scale")["sample-spread"].patch
    return apply_patch(course.reference(), "scale.py", patch, "sample-spread")


@pytest.fixture
def work(course):
    submit(course, "right", course.reference())
    submit(course, "blank", course.stubs())
    return submit(course, "wrong", mistaken(course))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(in_process, course, out):
    def command(*arguments, code=0):
        done = in_process(*arguments, "--course", course.root, "--out", out)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return command


def start(course, work, out):
    arguments = ["grade", work, "--course", course.root, "--out", out, "--jobs", "2"]
    return subprocess.Popen(
        [sys.executable, "-m", "grader", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_for_pages(out, count, process):
    while len(list(out.glob("staff/*.html"))) < count and process.poll() is None:
        time.sleep(0.002)


def scores(out):
    lines = map(json.loads, (out / "results.jsonl").read_text("utf-8").splitlines())
    return {line["student"]: line["score"] for line in lines}


def reports(out):
    """Every file that people read, without the stamp on a page's first line."""
    paths = [*out.rglob("*.html"), out / "grades.csv", out / "results.jsonl"]
    return {
        path.relative_to(out): path.read_text("utf-8").split("<!doctype html>")[-1]
        for path in paths
    }


def test_a_late_arrival_is_added_nobody_is_dropped_and_moves_are_listed(course, work, out, run):
    assert "Graded 3 of 3" in run("grade", work, "--jobs", 1)
    assert scores(out) == {"blank": 0, "right": 12, "wrong": 8}
    shutil.rmtree(work)
    submit(course, "tardy", course.reference())
    edit(course.solutions / "checks/test_scale.py", "points(4)", "points(5)")
    printed = run("grade", work, "--jobs", 1)
    assert scores(out) == {"blank": 0, "right": 13, "wrong": 8, "tardy": 13}
    assert "Scores that moved:\n  right: 12 -> 13 (scale)" in printed
    printed = run("grade")
    assert "4 unchanged" in printed
    assert "No score moved" in printed


def test_a_real_run_replaces_a_demo_and_a_demo_never_alters_it(work, out, run):
    run("grade", "--demo", "--jobs", 1)
    demo = scores(out)
    assert (demo["demo-01"], demo["demo-20"]) == (12, 0)
    assert len(set(demo.values())) > 2
    (out / "students/mine.html").write_text("Not ours to delete.")
    (out / "export").mkdir()
    (out / "export/moodle-feedback.zip").write_text("The demo's pages.")
    run("grade", work, "--jobs", 1)
    assert not list((out / "export").iterdir())
    real = reports(out)
    assert not [path for path, text in real.items() if "demo-" in f"{path}{text}"]
    assert (out / "students/mine.html").exists()
    assert "real grades" in run("grade", "--demo", code=2)
    assert reports(out) == real


def test_what_cannot_be_graded_is_said_plainly(tmp_path, out, run):
    (tmp_path / "empty").mkdir()
    assert "no gradebook" in run("grade", code=2)
    assert "does not exist" in run("grade", tmp_path / "nowhere", code=2)
    assert "outside" in run("grade", tmp_path, code=2)
    assert "no folder, zip or notebook" in run("grade", tmp_path / "empty", code=2)
    assert not out.exists()


def test_an_extension_changes_the_reports_with_no_regrade(course, work, out, run):
    edit(course.root / "course.toml", "# due", "due")
    run("grade", work, "--jobs", 1)
    with Gradebook(out, course) as book:
        when = datetime(2027, 1, 22, 12, tzinfo=timezone.utc)
        receiving.receive(book, [structs.replace(book.submission("right"), submitted_at=when)])
    assert "9.6 -> 10.8" in run("extend", "right", "2027-01-21")
    assert scores(out)["right"] == 10.8
    assert "with the extension" in (out / "students/right.html").read_text("utf-8")
    assert "10.8 -> 9.6" in run("extend", "right", "none")
    assert "Did you mean right?" in run("extend", "rihgt", "2027-01-21", code=2)
    assert "22 Jan 2027, 09:00" in run("extend", "later", "2027-01-22 9:00", "--early")


def test_the_latest_attempt_before_the_cutoff_counts_across_downloads(course, out, tmp_path):
    edit(course.root / "course.toml", "# due", "cutoff")
    attempts = [(10, mistaken(course), 8), (5, course.stubs(), 8), (15, course.reference(), 12)]
    for day, files, score in [*attempts, (25, course.stubs(), 12)]:
        (download := tmp_path / f"day{day}").mkdir()
        for name, content in files.items():
            (download / f"PS1_sam_attempt_2027-01-{day:02}-10-00-00_{name}").write_bytes(content)
        grade_class(load_course(course.root), out, download, jobs=1)
        assert scores(out) == {"sam": score}
    page = (out / "students/sam.html").read_text("utf-8")
    assert "Attempt 3 of 4 counts" in page and "after the cut-off" in page


def test_an_unreadable_attempt_is_not_replaced_by_one_past_the_cutoff(course, out, tmp_path):
    edit(course.root / "course.toml", "# due", "cutoff")
    for day, name, content in (
        (10, "work.zip", b"PK"),
        (25, "scale.py", mistaken(course)["scale.py"]),
    ):
        (download := tmp_path / f"day{day}").mkdir()
        (download / f"PS1_sam_attempt_2027-01-{day}-10-00-00_{name}").write_bytes(content)
        grade_class(load_course(course.root), out, download, jobs=1)
        assert scores(out) == {"sam": None}


def blackboard(folder, when, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"PS1_sam_attempt_2027-01-{when}-00_{name}").write_bytes(content)
    return folder


def test_a_later_upload_replaces_its_own_files_and_keeps_the_others(course, out, tmp_path):
    download = blackboard(tmp_path / "download", "10-10-00", mistaken(course))
    blackboard(download, "10-10-02", {"proofs.pdf": b"%PDF-1.4"})
    line = grade_class(course, out, download, jobs=1).after["sam"]
    assert (line.score, line.pending) == (8, ("bounds",))
    mended = blackboard(tmp_path / "next", "11-09-00", {"scale.py": course.reference()["scale.py"]})
    line = grade_class(course, out, mended, jobs=1).after["sam"]
    assert (line.score, line.pending) == (12, ("bounds",))
    assert "Attempt 3 of 3 counts" in (out / "students/sam.html").read_text("utf-8")


def test_a_cutoff_set_later_picks_the_attempt_that_a_cold_run_does(course, out, tmp_path, run):
    download = blackboard(tmp_path / "download", "10-10-00", mistaken(course))
    grade_class(course, out, blackboard(download, "25-10-00", course.reference()), jobs=1)
    assert scores(out) == {"sam": 12}
    edit(course.root / "course.toml", "# due", "cutoff")
    grade_class(load_course(course.root), out, jobs=1)
    grade_class(load_course(course.root), tmp_path / "cold", download, jobs=1)
    assert (scores(out), reports(out)) == ({"sam": 8}, reports(tmp_path / "cold"))
    assert "8 -> 12" in run("extend", "sam", "2027-01-26")


def test_an_older_canvas_download_does_not_replace_newer_work(course, out, tmp_path):
    for first, files in ((6000, course.reference()), (5000, mistaken(course))):
        (download := tmp_path / str(first)).mkdir()
        for number, (name, content) in enumerate(files.items(), first):
            (download / f"samplesam_1001_{number}_{name}").write_bytes(content)
        line = grade_class(course, out, download, jobs=1).after["1001"]
        assert (line.score, line.unsettled) == (12, ())


def test_files_mended_in_a_plain_folder_keep_their_lateness(course, out, tmp_path):
    edit(course.root / "course.toml", "# due", "due")
    course = load_course(course.root)
    download = blackboard(tmp_path / "download", "22-10-00", mistaken(course))
    mended = submit(course, "sam", course.reference())
    for source, score in ((download, 6.4), (mended, 9.6), (download, 9.6), (mended, 9.6)):
        line = grade_class(course, out, source, jobs=1).after["sam"]
        assert (line.score, line.unsettled) == (score, ())
    assert "The staff mended its files" in (out / "students/sam.html").read_text("utf-8")


def test_a_group_is_extended_by_its_name_or_a_members(course, out, run, tmp_path):
    edit(course.root / "course.toml", "# due", "due")
    rows = (f"{id},Member {id},team1,2027-01-22 10:00\n" for id in ("m1", "m2"))
    (roster := tmp_path / "roster.csv").write_text("id,name,group,submitted at\n" + "".join(rows))
    run("grade", submit(course, "team1", course.reference()), "--roster", roster, "--jobs", 1)
    assert scores(out) == {"m1": 9.6, "m2": 9.6}
    assert "m1, m2: due" in run("extend", "team1", "2027-01-21")
    assert scores(out) == {"m1": 10.8, "m2": 10.8}
    run("extend", "m2", "2027-01-23")
    assert scores(out) == {"m1": 12, "m2": 12}


def test_those_who_are_still_missing_are_listed_and_can_get_a_zero(course, out, tmp_path, run):
    (roster := tmp_path / "roster.csv").write_text("id,name\na,Ann A\nb,Bo B\nc,Cy C\n")
    for student in ("a", "b"):
        work = submit(course, student, course.reference())
        notices = grade_class(course, out, work, roster=roster, jobs=1).notices
        shutil.rmtree(work)
    assert [notice for notice in notices if "Missing" in notice] == ["Missing: Cy C, c."]
    with Gradebook(out, course) as book:
        enter(book, "override", "c", points=0, text="Nothing came.")
        enter(book, "withdrawn", "a")
    (sheet := tmp_path / "sheet.csv").write_text(
        "Username,PS [Total Pts: 16 Score] |1\na,\nb,\nc,\n"
    )
    run("export", "blackboard", "--gradebook", sheet)
    exported = next(out.glob("export/*-grades.*")).read_text("utf-8-sig").replace('"', "")
    assert exported.splitlines()[1:] == ["b,12", "c,0"]
    grade_class(course, out, jobs=1)
    assert scores(out) == {"b": 12, "c": 0}


def without(course, problem):
    return structs.replace(
        course, problems={n: p for n, p in course.problems.items() if n != problem}
    )


@pytest.mark.parametrize("change", ["written", "file"])
def test_a_part_added_after_the_work_was_read_is_no_zero(course, out, change):
    work = submit(course, "sam", course.reference() | {"bounds.md": b"Because."})
    if change == "written":
        grade_class(without(course, "bounds"), out, work, jobs=1)
    else:
        with set_aside(course, "correlate"):
            grade_class(without(course, "correlate"), out, work, jobs=1)
    line = grade_class(course, out, jobs=1).after["sam"]
    assert (line.score, line.pending) == (12, ("bounds",))
    line = grade_class(course, out, work, jobs=1).after["sam"]
    assert (line.score, line.pending) == (12, ("bounds",))


@contextmanager
def set_aside(course, problem):
    """The course's folders, without a problem's files."""
    kept = {path: path.read_bytes() for path in course.root.rglob(f"*{problem}.*")}
    kept[course.assignment / ORIGINAL] = (course.assignment / ORIGINAL).read_bytes()
    for path in kept:
        path.unlink()
    yield
    for path, content in kept.items():
        path.write_bytes(content)


def test_dropping_a_problem_flags_no_mark_on_another(course, work, out):
    grade_class(course, out, work, jobs=1)
    with Gradebook(out, course) as book:
        enter(book, "override", "wrong", "scale", points=5, text="Nearly")
    with Gradebook(out, without(course, "correlate")) as book:
        assert (book.grade("wrong").score, book.grade("wrong").stale) == (5, ())


def test_nothing_is_exported_from_a_run_that_has_not_finished(course, work, out, run, tmp_path):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    (sheet := tmp_path / "sheet.csv").write_text("Username,PS [Total Pts: 16 Score] |1\nright,\n")
    with pytest.raises(KeyboardInterrupt):
        grade_class(course, out, work, jobs=1, progress=stop)
    assert "has not finished" in run("export", "blackboard", "--gradebook", sheet, code=2)
    grade_class(course, out, work, jobs=1)
    assert "Grades: 1" in run("export", "blackboard", "--gradebook", sheet)


CHANGES = {
    "submission": ("../class/wrong/scale.py", ", ddof=1", ""),
    "helper": ("../class/right/util.py", "import numpy as np", "import numpy as np\ndef ("),
    "patched library": ("../class/right/util.py", "as np", "as np\nnp.std = 0"),
    "check": ("solutions/checks/test_scale.py", "(answers.scores)", "(answers.scores, rtol=0.5)"),
    "answers": ("solutions/answers.py", "return np.corrcoef", "return 2 * np.corrcoef"),
    "data": ("solutions/data/trees.csv", "\n1", "\n91"),
    "public check": ("assignment/checks/test_correlate.py", "Height against", "Height by"),
    "packages": ("course.toml", 'packages = ["numpy"]', 'packages = ["numpy", "pandas"]'),
    "limits": ("course.toml", "cpu_seconds = 5", "cpu_seconds = 0.5"),
    "mistakes": ("solutions/mistakes/scale.toml", "ddof=1", "ddof=2"),
    "hint": ("solutions/mistakes/scale.toml", "number of rows", "row count"),
    "title": ("course.toml", "1 Standard scores", "1 Scores"),
    "late policy": ("course.toml", "# due = 2027-01-20", "due = 2027-01-02"),
}


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=() if kind == "check" else pytest.mark.slow) for kind in CHANGES],
)
def test_a_regrade_equals_a_cold_run(course, work, out, tmp_path, kind):
    edit(course.root / "course.toml", "where = false\n", "")  # The wrong lines must agree too.
    course, files = load_course(course.root), course.reference()
    extra = {
        "packages": b"import pandas\nnp.std = np.std if pandas else 0\n",
        "limits": b"import time\nwhile time.process_time() < 1: pass\n",
    }
    files["scale.py"] += extra.get(kind, b"")
    submit(course, "right", files | {"scale.py": b"import numpy as np\n" + files["scale.py"]})
    if kind == "late policy":  # A Blackboard download carries times.
        work = tmp_path / "blackboard"
        work.mkdir()
        for name, content in files.items():
            (work / f"PS1_right_attempt_2027-01-05-10-00-00_{name}").write_bytes(content)
    grade_class(course, out, work, jobs=1)
    before = reports(out)
    path, old, new = CHANGES[kind]
    edit(course.root / path, old, new)
    changed = load_course(course.root)
    grade_class(changed, out, work, jobs=1)
    grade_class(changed, tmp_path / "cold", work, jobs=1)
    assert reports(out) == reports(tmp_path / "cold") != before


def test_a_notebook_is_read_again_when_it_or_its_memory_changes(course, out):
    def hand_in(files):
        cells = [{"cell_type": "code", "source": files["scale.py"].decode()}]
        notebook = json.dumps({"nbformat": 4, "cells": cells}).encode()
        grade_class(course, out, submit(course, "s1", {"mine.ipynb": notebook}), jobs=1)
        return scores(out)["s1"]

    assert [hand_in(course.reference()), hand_in(mistaken(course))] == [6, 2]
    remembered = list(out.glob(".cache/*.notebook"))
    assert len(remembered) == 2 and hand_in(course.reference()) == 6
    for path in remembered:
        path.write_bytes(path.read_bytes()[:20])
    assert hand_in(mistaken(course)) == 2


def crowd(course, size):
    """Students who each take a moment, and who differ, so that none is graded from a cache."""
    for number in range(size):
        files = mistaken(course) if number % 3 else course.reference()
        files["scale.py"] += SLOW + f"number = {number}\n".encode()
        work = submit(course, f"s{number:03}", files)
    return work


def test_a_second_run_is_refused_and_ctrl_c_loses_nothing(course, out, run):
    work = crowd(course, 30)
    first = start(course, work, out)
    wait_for_pages(out, 1, first)
    first.send_signal(signal.SIGSTOP)
    try:
        assert "Another run" in run("grade", work, code=2)
    finally:
        first.send_signal(signal.SIGCONT)
    first.send_signal(signal.SIGINT)
    printed = first.communicate(timeout=120)[0]
    assert (first.returncode, printed[:8]) == (130, "Stopped.")
    assert "unchanged" in run("grade", work, "--jobs", 1)
    assert list(scores(out).values()) == [12, 8, 8] * 10


def test_a_full_disk_stops_the_run_and_gives_nobody_a_zero(course, out, run):
    resource = pytest.importorskip("resource")
    work = crowd(course, 12)
    full = start(course, work, out)
    wait_for_pages(out, 1, full)
    resource.prlimit(full.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    printed = full.communicate(timeout=120)[0]
    assert (full.returncode, "Traceback" in printed) == (2, False)
    with Gradebook(out, course) as book:
        assert {grade.score for grade in book.grades()} <= {12, 8, None}
    run("grade", work, "--jobs", 1)
    assert list(scores(out).values()) == [12, 8, 8] * 4


@pytest.mark.slow
def test_fifty_kills_lose_no_mark_and_the_resumed_run_equals_a_whole_one(course, out, tmp_path):
    chance = random.Random(0)
    grade_class(course, out, crowd(course, 1))
    work = crowd(course, 200)
    for kill in range(50):
        process = start(course, work, out)
        with Gradebook(out, course) as book:
            enter(book, "comment", "s000", "scale", f"scale.py:{kill + 1}", text=f"Mark {kill}")
            if kill % 2:  # Half fall among the writes, and half anywhere from the start.
                wait_for_pages(out, book.summaries.count() + 1, process)
            time.sleep(chance.uniform(0, 0.05 if kill % 2 else 1))
            process.kill()
            process.communicate(timeout=120)  # It waits for any process that is left, too.
            assert process.returncode == -signal.SIGKILL
            assert book.db.value("PRAGMA integrity_check") == "ok"
            assert len(book.grade("s000").problems["scale"].comments) == kill + 1
    assert grade_class(course, out, work).unchanged > 25
    grade_class(course, tmp_path / "whole", work)
    resumed, whole = reports(out), reports(tmp_path / "whole")
    assert resumed.keys() == whole.keys()
    assert {path.name for path in whole if resumed[path] != whole[path]} == {"s000.html"}
