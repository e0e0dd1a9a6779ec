"""Attempts and results on their way into the gradebook. An attempt comes before its result."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from msgspec import structs

from grader.gradebook import teams
from grader.gradebook.attempts import TEAM, Attempt, Listing, listing
from grader.gradebook.book import Gradebook
from grader.gradebook.grades import Marks
from grader.gradebook.late import lateness
from grader.gradebook.marks import Target, Value
from grader.gradebook.merging import insert, is_mend, merged, read_anew, same_files
from grader.model.hashing import fingerprint
from grader.model.records import Result, Submission

OWN_ADDRESS = ("worksheet", "identifier")  # In `Submission.lms`, they differ within a team.


def receive(
    book: Gradebook, uploads: Sequence[Submission], source: Path | None = None, direct: bool = False
) -> list[str]:
    """Stores one student's uploads, oldest first, and says whose attempts they are.

    A download can be read again, so only a `direct` upload is worth a wait for the disk.
    """
    with book.db.transaction(durable=direct):
        last, folder = uploads[-1], fingerprint(bytes(source.resolve())) if source else ""
        arrivals = [book.store.put_files(upload) for upload in uploads]
        members, moved = book.store.enrolled(last.student), set[str]()
        if _is_a_teams(book, last):
            sent = {TEAM + last.student: [_for_team(one, "") for one in arrivals]}
        else:
            book.store.add_student(last.student, "")
            members, moved = [last.student], teams.move(book, _person(book, uploads))
            sent = {}
            for one in arrivals:
                team = one.about.group_id
                sender, one = (
                    (TEAM + team, _for_team(one, one.about.group)) if team else (last.student, one)
                )
                sent.setdefault(sender, []).append(one)
        if not members:  # Today's roster has nobody in that team.
            _store(book, TEAM + last.student, sent[TEAM + last.student], folder, direct, [])
            return []
        entry = book.entry(members[0])
        counted = entry.attempts[entry.counted] if entry.attempts else None
        everyone = book.store.enrolled(book.store.person(members[0]).group_id) or members
        if counted and not direct and is_mend(last, counted, folder):
            teams.derive(book, moved)
            _mend(book, counted, arrivals[-1], folder, everyone)
            return everyone
        for sender, own in sent.items():
            if _store(book, sender, own, folder, direct, everyone):
                moved.update(everyone)
        teams.derive(book, moved or ([] if counted else members))
        return members


def _store(
    book: Gradebook,
    sender: str,
    arrivals: list[Listing],
    folder: str,
    direct: bool,
    team: list[str],
) -> bool:
    """Whether anything is new."""
    stored = book.store.sent_by(sender)
    if (anew := read_anew(stored, arrivals, folder)) != stored:
        book.store.put_sent(sender, anew)
        teams.reread(book, team)
        stored = book.store.sent_by(sender)
    make = partial(_attempt, book, sender, folder, direct, team)
    if direct:  # It is known by its time alone.
        times = [one.upload.about.submitted_at for one in stored if one.direct]
        attempts = list(stored)
        for new in arrivals:
            if new.about.submitted_at not in times:
                insert(attempts, make(new, attempts))
    else:
        attempts = merged(stored, arrivals, folder, make)
    if attempts != stored:
        book.store.put_sent(sender, attempts)
    return attempts != stored


def _attempt(
    book: Gradebook,
    sender: str,
    folder: str,
    direct: bool,
    team: list[str],
    upload: Listing,
    others: Sequence[Attempt],
) -> Attempt:
    about = upload.about
    name = fingerprint([upload.digests, about.submitted_at, about.order])
    while name in [attempt.id for attempt in others]:
        name = fingerprint(name)
    number = max([next_number(book, team, direct), *(one.number + 1 for one in others)])
    if direct and about.submitted_at:  # Its receipt may have given it one.
        sql = "SELECT number FROM uploads WHERE sender = ? AND at = ?"
        number = book.db.value(sql, [sender, about.submitted_at.isoformat()]) or number
    return Attempt(
        id=name,
        number=number,
        sender=sender,
        upload=upload,
        work=upload,
        seen=datetime.now(timezone.utc),
        direct=direct,
        folder="" if about.lms else folder,
    )


def next_number(book: Gradebook, team: Sequence[str], direct: bool) -> int:
    """One that no attempt and no receipt of theirs has had."""
    numbers, sql = [0], "SELECT max(number) FROM uploads WHERE sender = ?"
    for member in team:
        numbers += [one.number for one in book.attempts(member)]
        numbers.append(book.db.value(sql, [member]) or 0)
    if direct and book.course.serve.groups:  # Any two students may come to be in one team.
        for table in ("attempts", "uploads"):
            numbers.append(book.db.value(f"SELECT max(number) FROM {table}") or 0)
    return max(numbers) + 1


def _mend(book: Gradebook, attempt: Attempt, new: Listing, folder: str, team: list[str]) -> None:
    """It is a mark, so the history has it and staff can undo it."""
    target = Target(kind="mend", student=attempt.sender, slot=f"{attempt.id} {folder}")
    last = book.log.mark(target)
    held = last.value.files if last and last.value else None
    if held.digests != new.digests if held else not same_files(attempt, new):
        teams.reread(book, team)
        book.log.append(target, Value(files=new), "grader grade", "")
        teams.derive(book, team, whole=True)


def _person(book: Gradebook, uploads: Sequence[Submission]) -> Submission:
    """What a download leaves unsaid stays as it was. Only a roster changes a name."""
    person = book.store.person(uploads[0].student)
    for upload in uploads:
        address = {key: one for key, one in person.lms.items() if key == "identifier"} | upload.lms
        person = structs.replace(
            person,
            name=upload.name if upload.on_roster or not person.name else person.name,
            group=upload.group or person.group,
            group_id=upload.group_id or person.group_id,
            lms=address if upload.lms else person.lms,
            lms_status=upload.lms_status or person.lms_status,
        )
    return person


def _for_team(upload: Listing, name: str) -> Listing:
    """Without what is said of one member."""
    about = upload.about
    status = about.lms_status and structs.replace(about.lms_status, locked=False)
    address = {key: one for key, one in about.lms.items() if key not in OWN_ADDRESS}
    about = structs.replace(
        about, student="", name="", on_roster=False, group=name, lms=address, lms_status=status
    )
    return structs.replace(upload, about=about)


def _is_a_teams(book: Gradebook, upload: Submission) -> bool:
    """With no members known, a team's work comes under its id, which a student may have."""
    earlier = [] if upload.group_id else book.store.sent_by(TEAM + upload.student)
    if not earlier:
        return False
    is_its_name = upload.name == earlier[-1].upload.about.group
    if upload.student in book:
        return is_its_name
    return is_its_name or not upload.name or bool(book.store.enrolled(upload.student))


def regroup(book: Gradebook, groups: Collection[str]) -> None:
    """What was filed under a team's id, as if that were a student's, becomes the team's."""
    with book.db.transaction():
        for group in groups:
            attempts, team = book.store.sent_by(group), TEAM + group
            is_student = any(one.direct or one.upload.about.group for one in attempts)
            if attempts and not is_student and not book.store.sent_by(team):
                book.db.run("DELETE FROM attempts WHERE sender = ?", [group])
                book.store.put_sent(team, attempts)
                for table in ("log", "given"):
                    book.db.run(f"UPDATE {table} SET student = ? WHERE student = ?", [team, group])
                _drop_row(book, group)


def works(book: Gradebook, student: str) -> list[tuple[Submission, Result | None]]:
    """What there is to grade of each attempt, with a result that may spare some of it."""
    with book.db.transaction(durable=False):
        teams.reread(book, book.sharing(student))
        distinct = {one.work.code: one.work for one in reversed(_may_count(book, student))}
        found = []
        for work in reversed(distinct.values()):
            verdict = book.store.verdict(work) or book.store.any_verdict(student)
            previous = book.store.with_plots(verdict.result) if verdict else None
            found.append((book.store.with_files(work.about, work.digests), previous))
        return found


def _may_count(book: Gradebook, student: str) -> list[Attempt]:
    """A repository may have hundreds of commits. One that a timely one follows is not graded."""
    attempts, course = book.attempts(student), book.course
    chosen = Marks(book.log.marks(student)).chosen_attempt if attempts[1:] else ""
    found = []
    for attempt, after in zip(attempts, [*attempts[1:], None], strict=False):
        is_passed = attempt.replaced
        if after and attempt.upload.about.commit and course.attempts == "latest":
            late = lateness(course.late, after.upload.about, None)
            is_passed = is_passed or not (late.days or late.past_cutoff)
        if attempt.id == chosen or not is_passed:
            found.append(attempt)
    return found


def store_result(book: Gradebook, work: Submission, result: Result, checks: str = "") -> bool:
    """For one of `works`, from this edition of the `checks`. Says if anything changed."""
    with book.db.transaction(durable=False):
        listed = listing(work)
        is_new_work = not book.store.verdict(listed)
        if changed := book.store.put_result(listed, result, checks or book.scheme.checks):
            if is_new_work:
                book.give_notes(work.student)
            book.summarise(work.student)
    return changed


def expect(book: Gradebook, students: Mapping[str, str]) -> None:
    """Lists as missing, by id and name, each of these who has no row."""
    with book.db.transaction():
        for student, name in students.items():
            if student not in book:
                book.store.add_student(student, name)
                book.summarise(student)


def set_missing(book: Gradebook, students: Mapping[str, str]) -> None:
    """A new roster's word on who is missing takes the place of the last one's."""
    with book.db.transaction():
        for student in book.students("missing"):
            has_marks = book.db.value("SELECT 1 FROM log WHERE student = ?", [student])
            if student not in students and not has_marks:
                _drop_row(book, student)
        expect(book, students)


def _drop_row(book: Gradebook, student: str) -> None:
    for table in (
        "students",
        "works",
        "results",
        "totals",
        "answers",
        "members",
        "standings",
        "moves",
    ):
        book.db.run(f"DELETE FROM {table} WHERE student = ?", [student])
