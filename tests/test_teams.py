"""No mark or answer is lost to an edit of the checks, of the roster or of a file's name."""

import random
from datetime import datetime, timedelta, timezone

import pytest
from books import ANSWERED, FILES, add, enter, make_course, open_book, problem
from downloads import JPEG
from msgspec import structs

from grader.gradebook import Target, entering, receiving, requests, teams
from grader.gradebook.moves import open_moves
from grader.model.course import Serving
from grader.model.records import Result, Submission, answer_files
from grader.submissions import read_nodes
from grader.submissions.tree import in_memory

DUE = datetime(2027, 3, 14, 4, 59, tzinfo=timezone.utc)
HOUR = timedelta(hours=1)
WRONG = FILES | {"mean.py": b"wrong = 1\n"}
ROSTER = {"ann": "Team 1", "bo": "Team 1", "cy": "Team 12", "di": "Team 12", "ed": ""}


def served(folder):
    course = structs.replace(make_course(folder), serve=Serving(groups=True))
    book = open_book(folder, course)
    receiving.expect(book, dict.fromkeys(ROSTER, ""))
    teams.follow_roster(book, ROSTER)
    return book


@pytest.fixture
def team(tmp_path):
    with served(tmp_path) as book:
        yield book


def regrade(book, check="b", case="", lost=4):
    """A mean.py that says it is wrong fails the one `check`, with values that depend on `case`."""
    for student in book.students():
        for work, _ in receiving.works(book, student):
            mean, code = problem(), work.files.get("mean.py", b"")
            if b"wrong" in code:
                mean = problem("failed", symptom=case + code.decode(), message="Off.")
                failed = structs.replace(mean.checks[1], id=check, score=4 - lost)
                mean = structs.replace(mean, score=7 - lost, checks=(mean.checks[0], failed))
            problems = {"mean": mean, "spread": problem()}
            receiving.store_result(
                book, work, Result(student=student, status="graded", problems=problems)
            )


def send(book, student, files, at=DUE):
    receiving.receive(
        book, [Submission(student=student, files=files, submitted_at=at)], direct=True
    )
    regrade(book)


def follow(book, **changes):
    teams.follow_roster(book, ROSTER | changes)
    regrade(book)


def scores(book):
    return {grade.student: grade.score for grade in book.grades()}


def test_a_typo_in_the_roster_leaves_no_trace(team):
    enter(team, "extension", "di", when=DUE + 99 * HOUR)
    send(team, "ann", FILES, DUE + HOUR)
    follow(team, di="Team 1")
    assert scores(team) == {"ann": 14, "bo": 14, "di": 14}
    follow(team)
    requests.ask(team, "ann", "mean", "Why?")
    assert scores(team) == {"ann": 12.6, "bo": 12.6}
    assert not (team.attempts("di") or requests.asked_by(team, "di") or open_moves(team.db))


def test_an_extension_reaches_the_partner_before_any_upload_and_either_can_end_it(team):
    enter(team, "extension", "ann", when=DUE + 50 * HOUR)
    assert team.grade("bo").late.due == DUE + 50 * HOUR
    shorter = enter(team, "extension", "bo", when=DUE + HOUR)
    assert team.grade("ann").late.due == DUE + HOUR
    entering.undo(team, shorter.id, who="marker")
    assert team.grade("bo").late.due == DUE + 50 * HOUR
    target = Target(kind="extension", student="bo")
    entering.save(team, target, None, who="marker", seen=team.log.version(target))
    assert team.grade("ann").late.due == DUE


def test_one_who_joins_a_team_brings_their_files_and_each_attempt_keeps_its_number(team):
    send(team, "ed", {"written/proof.md": b"Because."}, DUE - 2 * HOUR)
    enter(team, "ticks", "ed", "proof", items=("end",))
    send(team, "ann", FILES)
    follow(team, ed="Team 1")
    for student in "ann", "bo", "ed":
        assert [(a.number, a.sender) for a in team.attempts(student)] == [(1, "ed"), (2, "ann")]
        assert (team.submission(student).files, team.grade(student).score) == (ANSWERED, 17)


def test_marks_outlive_a_new_name_for_the_team(team):
    send(team, "ann", ANSWERED)
    enter(team, "ticks", "bo", "proof", items=("end",))
    follow(team, ann="Owls", bo="Owls")
    assert scores(team) == {"ann": 17, "bo": 17} and not team.grade("bo").unsettled


def test_a_downloads_team_follows_the_roster_too(book):
    for member in "m1", "m2", "m3":
        add(book, member, group="Red", group_id="7", lms={"from": "moodle"})
    teams.follow_roster(book, {"m1": "Red", "m2": "Blue"})
    assert book.students() == ["m1"]
    teams.follow_roster(book, {"m1": "Red", "m2": "red"})
    assert scores(book) == {"m1": 14, "m2": 14}


@pytest.fixture
def noted(team):
    send(team, "ann", WRONG)
    (group,) = team.summaries.groups("mean")
    enter(team, "group", "", "mean", group.key, text="Nearly.", points=3)
    send(team, "ed", WRONG)  # A latecomer.
    return team


@pytest.mark.parametrize("edit", [{"check": "renamed"}, {"case": "another"}])
def test_a_groups_note_outlives_an_edit_of_its_check(noted, edit):
    regrade(noted, **edit)
    for grade in noted.grades():
        assert (grade.score, grade.unsettled) == (13, ())
        assert grade.problems["mean"].comments[0].text == "Nearly."
    assert [group.size for group in noted.summaries.groups("mean")] == [3]


def test_a_groups_note_is_in_doubt_when_the_score_or_the_work_changes(noted):
    regrade(noted, "renamed", lost=3.5)
    (target,) = noted.grade("bo").stale
    assert scores(noted)["bo"] == 13.5 and noted.students("unsettled") == ["ann", "bo", "ed"]
    enter(noted, "kept", "bo", "mean", target.slot)
    enter(noted, "excluded", "ed", "mean", target.slot)
    assert (scores(noted), noted.students("unsettled")) == (
        {"ann": 13.5, "bo": 13.5, "ed": 10.5},
        [],
    )
    send(noted, "bo", FILES, DUE + HOUR)
    assert noted.grade("ann").stale and noted.grade("ann").problems["mean"].comments


def test_a_mend_is_a_mark_that_can_be_undone(book, tmp_path):
    receiving.receive(book, [Submission(student="s", files=WRONG, lms={"from": "canvas"})])
    receiving.receive(book, [Submission(student="s", files={"mean.py": b"m = 1\n"})], tmp_path)
    book.store.tidy()
    (mark,) = book.log.history("s")
    assert (book.submission("s").files, len(book.attempts("s"))) == (FILES, 1)
    undone = entering.undo(book, mark.id, who="marker")
    book.store.tidy()
    assert book.submission("s").files == WRONG
    entering.undo(book, undone.id, who="marker")
    assert book.submission("s").files == FILES


NAMES = ["PS1_A_Smith", "proof", "spread", "hw1_q1-2", "Q2 and 3", "plot", "fig", "LICENSE"]
CONTENTS = {
    ".pdf": b"%PDF ",
    ".jpg": JPEG,
    ".md": b"Yes ",
    ".txt": b"No ",
    ".docx": b"\xd0\xcf\x11\xe0",
}


def standing(book):
    """Every grade, and all that each student can open."""
    grades = [book.grade(student) for student in ROSTER]
    assert [g.student for g in grades if g.unsettled and g.listed] == book.students("unsettled")
    files = [book.submission(student).files for student in ROSTER]
    attempts = [[(a.number, a.sender) for a in book.attempts(student)] for student in ROSTER]
    return grades, files, attempts, [requests.asked_by(book, student) for student in ROSTER]


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_lose_no_mark_hide_no_answer_and_leave_no_trace(tmp_path, seed):
    chance = random.Random(seed)
    with served(tmp_path) as book:
        answers, names = {}, set()
        for hour, student in enumerate(chance.choices(list(ROSTER), k=5)):
            ending, content = chance.choice(list(CONTENTS.items()))
            name = chance.choice([*NAMES, f"{chance.getrandbits(64):x}"]) + ending
            answers[hour] = student, content + str(hour).encode()
            code = chance.choice([FILES, WRONG, WRONG | {"mean.py": b"wrong = 2\n"}])
            # An answer that is sent again under its name would replace the first.
            files = {f"{hour}-{name}" if name in names else name: answers[hour][1]} | code
            names.add(name)
            read = read_nodes(student, [in_memory(*file) for file in files.items()], book.handout)
            at = DUE + (hour * 9 - 20) * HOUR
            read = structs.replace(read, submitted_at=at, sought=book.handout.sought)
            receiving.receive(book, [read], direct=True)
        regrade(book)
        enter(book, "extension", chance.choice(list(ROSTER)), when=DUE + 30 * HOUR)
        for group in book.summaries.groups("mean"):
            enter(book, "group", "", "mean", group.key, text="Nearly.", points=2)
        for student in book.students():
            enter(book, "comment", student, "mean", text=f"For {book.log.owner(student)}")
            requests.ask(book, student, "mean", "Why?")
        comments = {grade.student: grade.problems["mean"].comments for grade in book.grades()}

        def assert_nothing_is_lost():
            for student, content in answers.values():
                work, parts = book.submission(student), book.grade(student).problems
                for part in "spread", "proof":
                    shown = [work.files[name].strip() for name in answer_files(part, work.files)]
                    assert content in shown and parts[part].answer == "pending"
            said = {one.text for grade in book.grades() for one in grade.problems["mean"].comments}
            assert said >= {one.text for own in comments.values() for one in own if not merged}

        checks, merged = {}, False
        for _ in range(6):
            before, roster, edit = standing(book), ROSTER, checks
            if chance.random() < 0.5:
                edit = {
                    "check": chance.choice("bcd"),
                    "case": chance.choice("xy"),
                    "lost": chance.choice([4, 4, 3]),
                }
            if chance.random() < 0.7:
                roster = ROSTER | {
                    chance.choice(list(ROSTER)): chance.choice(["Team 1", "Team 12", "New", ""])
                }
            # Where two with a comment come to share their work, the later comment holds.
            merged = roster != ROSTER
            teams.follow_roster(book, roster)
            regrade(book, **edit)
            assert_nothing_is_lost()
            teams.follow_roster(book, ROSTER)
            if chance.random() < 0.5:
                regrade(book, **checks)
                assert standing(book) == before
            else:
                regrade(book, **(checks := edit))
            book.store.tidy()
            assert {g.student: g.problems["mean"].comments for g in book.grades()} == comments
