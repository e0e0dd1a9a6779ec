"""Each student's attempts and work, derived from who sent what and from today's roster.

Nothing here is a record. So mending a roster undoes all that its mistake did.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import json, structs

from grader.gradebook.attempts import TEAM, Attempt, with_receipt, with_standing
from grader.gradebook.book import Gradebook
from grader.gradebook.grades import Marks
from grader.gradebook.marks import basis
from grader.gradebook.merging import insert, is_within, same_files
from grader.model.records import Submission
from grader.submissions import apply_choices
from grader.submissions.combining import Combined


def follow_roster(book: Gradebook, groups: Mapping[str, str]) -> None:
    """`groups` has the name of each student's group, or "".

    A group is a team if a download has its work, or if the course has groups hand in to the server.
    """
    with book.db.transaction():
        sql = "SELECT DISTINCT sender FROM attempts WHERE substr(sender, 1, ?) = ?"
        senders = book.db.column(sql, [len(TEAM), TEAM])
        downloaded = {
            _plain(book.store.sent_by(one)[-1].upload.about.group): one.removeprefix(TEAM)
            for one in senders
        }
        listed, changed = set(map(_plain, groups.values())) - {""}, set()
        for student in book.db.column("SELECT student FROM students"):
            person = book.store.person(student)
            if student in groups and (listed or TEAM + person.group_id not in senders):
                name = groups[student]
                team = downloaded.get(_plain(name)) if name else ""
                team = team or (_plain(name) if book.course.serve.groups else "")
            elif _plain(person.group) in listed and not book.store.sent_by(student):
                name = team = ""  # The roster has the team without them.
            else:
                continue
            changed |= move(
                book, structs.replace(person, group=name if team else "", group_id=team)
            )
        derive(book, changed)


def kept_groups(book: Gradebook, groups: Mapping[str, str], released: bool) -> dict[str, str]:
    """The present group of each student whose move to that in `groups` would change who has work.

    Teams that are first formed before the release are formed from all the work so far.
    """
    people = {one: book.store.person(one) for one in groups}
    if not (released or any(person.group_id for person in people.values())):
        return {}
    return {
        student: person.group
        for student, person in people.items()
        if _plain(person.group) != _plain(groups[student])
        and any(map(book.attempts, [student, *book.store.enrolled(_plain(groups[student]))]))
    }


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


def move(book: Gradebook, person: Submission) -> set[str]:
    """Stores what is now said of a student. Returns those whose attempts must be derived again."""
    before = book.store.person(person.student)
    if before == person:
        return set()
    book.store.put_person(person)
    teams = {before.group_id, person.group_id} if before.group_id != person.group_id else ()
    return {person.student, *(member for team in teams for member in book.store.enrolled(team))}


def derive(
    book: Gradebook, students: Iterable[str], whole: bool = False, marked: bool = False
) -> None:
    """After a change to their attempts, teams or marks. Unless `whole`, earlier work is kept."""
    students = sorted(students)
    attempts = {student: _attempts_of(book, student) for student in students}
    for student in students:
        _share_marks(book, student, attempts[student])
    for student in students:
        book.store.put_works(student, _with_work(book, student, attempts[student], whole))
    for student in {book.log.owner(student): student for student in students}.values():
        book.summarise(student, marked)
        book.note_change()


def reread(book: Gradebook, students: Sequence[str]) -> None:
    """Today's course may read the same uploads in another way. That puts no mark in doubt."""
    works = {one: _with_work(book, one, _attempts_of(book, one), True) for one in students}
    before = {one: book.entry(one) for one in students if works[one] != book.attempts(one)}
    for student in before:
        _share_marks(book, student, works[student])
        book.store.put_works(student, works[student])
    for student, entry in before.items():
        after = book.entry(student)
        if [one.id for one in entry.attempts] != [one.id for one in after.attempts]:
            continue
        for mark in (*book.log.history(student, -1), *book.log.marks(student)):
            if mark.value and mark.basis == basis(mark.target, mark.value, entry, book.course):
                book.log.rebase(mark, basis(mark.target, mark.value, after, book.course))
    for student in before:
        book.summarise(student)


def _attempts_of(book: Gradebook, student: str) -> list[Attempt]:
    """The student's own, and all that was sent for their team. Each is addressed to the student."""
    person = book.store.person(student)
    team = person.group_id
    attempts = book.store.sent_by(TEAM + team) if team else []
    for member in book.store.enrolled(team) or [student]:
        for own in book.store.sent_by(member):
            if not team:
                attempts.append(own)
            elif own.direct or (member == student and not _is_copy(own, attempts)):
                insert(attempts, own)
    return [_addressed(attempt, person) for attempt in attempts]


def _is_copy(own: Attempt, attempts: Sequence[Attempt]) -> bool:
    """Before its members were known, the team's work may have been filed under each of them."""
    for one in attempts:
        is_read_anew = one.upload.about.sought != own.upload.about.sought
        is_same = same_files(one, own.upload) or (
            is_read_anew and is_within(own.upload, one.upload)
        )
        if is_same and one.sender.startswith(TEAM):
            return True
    return False


def _addressed(attempt: Attempt, person: Submission) -> Attempt:
    about = structs.replace(attempt.upload.about, student=person.student, name=person.name)
    if attempt.direct or attempt.sender != person.student:
        about = structs.replace(about, group=person.group, group_id=person.group_id)
    if attempt.sender.startswith(TEAM):
        about = with_standing(about, person.lms or about.lms, person.lms_status)
    elif "identifier" in person.lms:
        about = structs.replace(about, lms={"identifier": person.lms["identifier"]} | about.lms)
    return structs.replace(attempt, upload=structs.replace(attempt.upload, about=about))


def _share_marks(book: Gradebook, student: str, attempts: Sequence[Attempt]) -> None:
    """A student shares the team's marks, unless work of their own is chosen or came last."""
    team, sql = (
        book.store.person(student).group_id,
        "UPDATE students SET team = ?, keepers = ? WHERE student = ?",
    )
    shared = [one for one in attempts if team and one.upload.about.group_id == team]
    keepers = {student, *(one.sender for one in shared), *([TEAM + team] if team else [])}
    book.db.run(sql, [team, json.encode(sorted(keepers)).decode(), student])
    if team and len(shared) < len(attempts):
        chosen = Marks(book.log.marks(student)).chosen_attempt
        if next((one for one in attempts if one.id == chosen), attempts[-1]) not in shared:
            book.db.run(sql, ["", json.encode([student]).decode(), student])


def _with_work(
    book: Gradebook, student: str, attempts: Sequence[Attempt], whole: bool
) -> list[Attempt]:
    """Each upload goes on top of the earlier ones of the same team, and its mends on top of it."""
    found: list[Attempt] = []
    for old, new in zip([] if whole else book.attempts(student), attempts, strict=False):
        if _layer(old) != _layer(new):
            break
        work = structs.replace(old.work, about=with_receipt(old.work.about, new.upload.about))
        found.append(structs.replace(new, work=work, mended=old.mended))
    done, marks = len(found), Marks(book.log.marks(student))
    so_far: dict[str, Combined] = {}
    for place, attempt in enumerate(attempts if done < len(attempts) else ()):
        about, mends = attempt.upload.about, marks.mends(attempt.id)
        combined = so_far.get(about.group_id) or Combined(book.handout)
        for layer in (attempt.upload, *mends):
            files = book.store.with_files(layer.about, layer.digests)
            combined = combined.then(structs.replace(files, student=attempt.sender))
        if not attempt.replaced:
            so_far[about.group_id] = combined
        if place >= done:
            chosen = apply_choices(combined.submission(), marks.file_choices, book.course)
            work = book.store.put_files(with_receipt(chosen, about))
            found.append(structs.replace(attempt, work=work, mended=bool(mends)))
    return found


def _layer(attempt: Attempt) -> object:
    """All of an attempt that its work, and that of later ones, depends on."""
    upload = attempt.upload
    return attempt.id, attempt.sender, attempt.replaced, upload.digests, upload.about.group_id
