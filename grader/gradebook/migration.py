"""From an empty file, or from format 1 or 2, to today's format.

Format 1 kept one submission for each student. Format 2 kept a copy of each attempt for each member
of a team, and staff's mends as attempts. The work that counts and its result stay as they are.
"""

from collections.abc import Iterator

from msgspec import json, structs

from grader.gradebook.attempts import TEAM, Attempt, Listing, chain_of, receipts
from grader.gradebook.database import FORMAT, Database
from grader.gradebook.grades import Marks
from grader.gradebook.log import Log
from grader.gradebook.marks import Target, Value
from grader.gradebook.store import Store
from grader.model.errors import GraderError
from grader.model.hashing import fingerprint
from grader.model.records import Record, Submission

CHANGED = {
    1: ("students", "results", "totals"),
    2: ("students", "attempts", "uploads", "originals"),
}


class Copy(Record, frozen=True, kw_only=True):
    """An attempt of format 2."""

    id: str
    upload: Listing
    work: Listing
    folder: str = ""
    replaced: bool = False
    mended: bool = False
    repeated: bool = False


def prepare(db: Database) -> None:
    if (version := db.value("PRAGMA user_version")) > FORMAT:
        raise GraderError(f"{db.path} was written by a newer release. Upgrade grader.")
    if version == FORMAT:
        return
    db.run("PRAGMA journal_mode = WAL")
    with db.transaction():  # There is one, so that a kill leaves the old format or the new.
        version = db.value("PRAGMA user_version")  # Another process may have been first.
        for table in CHANGED.get(version, ()):
            db.run(f"CREATE TABLE old_{table} AS SELECT * FROM {table}")
            db.run(f"DROP TABLE {table}")
        db.create_tables()
        if version in CHANGED:
            (_from_1 if version == 1 else _from_2)(db)
            for table in CHANGED[version]:
                db.run(f"DROP TABLE old_{table}")
            db.run("UPDATE totals SET scheme = ''")
            db.put("meta", "migrated", True)
        db.run(f"PRAGMA user_version = {FORMAT}")


def _from_1(db: Database) -> None:
    """No team is set, since each member was marked apart. The next download names the teams."""
    store = Store(db)
    rows = db.run("SELECT student, page, version, submission, digests FROM old_students")
    for student, page, version, submission, hashes in rows:
        digests, about = json.decode(hashes), json.decode(submission, type=Submission)
        work = Listing(
            about=structs.replace(about, files=dict.fromkeys(digests, b"")), digests=digests
        )
        attempt = Attempt(id=fingerprint(digests), number=1, sender=student, upload=work, work=work)
        _add_student(db, Submission(student=student, name=about.name), page, "", [attempt])
        store.put_sent(student, [attempt])
        sql = "INSERT INTO results SELECT student, ?, '', ?, blobs, result FROM old_results"
        db.run(f"{sql} WHERE student = ?", [work.code, version, student])
        # A ruling was on this attempt, so that a later one can flag it.
        sql = "UPDATE log SET basis = ? WHERE student = ? AND kind = 'ruling' AND value NOT NULL"
        db.run(sql, [attempt.id, student])
        db.run("INSERT INTO totals (student, status) VALUES (?, '')", [student])


def _from_2(db: Database) -> None:
    store, senders = Store(db), dict(db.run("SELECT attempt, sender FROM old_uploads"))
    copies: dict[str, list[Copy]] = {}
    for student, text in db.run(
        "SELECT student, attempt FROM old_attempts ORDER BY student, place"
    ):
        copies.setdefault(student, []).append(json.decode(text, type=Copy))
    # An entry for a team ended its members' own extensions.
    db.run(
        """UPDATE log SET basis = (SELECT coalesce(group_concat(id, ' '), '') FROM log AS own
            JOIN old_students USING (student) WHERE ? || team = log.student AND own.id < log.id
            AND own.kind = 'extension') WHERE kind = 'extension'""",
        [TEAM],
    )
    sent: dict[str, dict[str, Attempt]] = {}
    last_senders = {}
    for student, page, name, team in db.run("SELECT * FROM old_students"):
        _add_student(db, Submission(student=student), page, team, [])
        attempts = _without_mends(db, student, copies.pop(student, []), senders)
        person = Submission(student=student, name=name)
        if attempts:
            said = receipts(attempts)
            named = next((one.name for one in reversed(said) if one.name), name)
            grouped = next((one for one in reversed(said) if one.group_id), person)
            person = structs.replace(
                person, name=named, lms=said[-1].lms, lms_status=said[-1].lms_status
            )
            if team or any(one.sender.startswith(TEAM) for one in attempts):
                person = structs.replace(
                    person, group=grouped.group, group_id=team or grouped.group_id
                )
        _add_student(db, person, page, team, attempts)
        for place, attempt in enumerate(attempts):
            if attempt.sender == student or not attempt.direct:
                sent.setdefault(attempt.sender, {}).setdefault(attempt.id, attempt)
            if attempt.direct:
                sql = """INSERT OR IGNORE INTO public
                    SELECT ?, public FROM old_uploads WHERE attempt = ?"""
                db.run(sql, [chain_of(attempts[: place + 1]), attempt.id])
        if team and attempts and attempts[-1].direct:
            last_senders[TEAM + team] = attempts[-1].sender
    db.run("UPDATE log SET basis = rtrim(basis, '=') WHERE kind = 'ruling'")
    for team, own in copies.items():  # Teams whose members are not known yet.
        for attempt in _without_mends(db, team, own, {}):
            sent.setdefault(team, {}).setdefault(attempt.id, attempt)
    for sender, by_id in sent.items():
        store.put_sent(sender, list(by_id.values()))
    _move_uploads(db)
    for team, sender in last_senders.items():  # Their marks then outlive a new name for the team.
        if store.person(sender).group_id == team.removeprefix(TEAM):
            db.run("UPDATE log SET student = ? WHERE student = ?", [sender, team])


def _move_uploads(db: Database) -> None:
    """Format 2 kept an upload's time and number in its attempt alone."""
    db.run(
        """INSERT INTO uploads SELECT old.rowid, old.sender,
            replace(json_extract(about, '$.submitted_at'), 'Z', '+00:00'), file, sha256,
            length(content), number, '', old.attempt,
            coalesce(json_extract(about, '$.sought'), '[]'), waiting
        FROM old_uploads AS old JOIN old_originals USING (attempt) JOIN (
            SELECT sender, id, number,
                json_extract(CAST(attempt AS TEXT), '$.upload.about') AS about
            FROM attempts) AS new ON (new.sender, new.id) = (old.sender, old.attempt)"""
    )
    db.run(
        "INSERT INTO originals SELECT id, content FROM uploads JOIN old_originals USING (attempt)"
    )


def _add_student(
    db: Database, person: Submission, page: str, team: str, attempts: list[Attempt]
) -> None:
    student, about = person.student, json.encode(person)
    keepers = {student}
    if team:
        keepers |= {TEAM + team, *(a.sender for a in attempts if a.upload.about.group_id == team)}
    listed = json.encode(sorted(keepers)).decode()
    db.put("students", student, page, person.name, person.group_id, about, team, listed)
    Store(db).put_works(student, attempts)


def _without_mends(
    db: Database, student: str, copies: list[Copy], senders: dict[str, str]
) -> list[Attempt]:
    """Each keeps the number that its student saw, and has the work that its last mend had."""
    log, attempts, became = Log(db), list[Attempt](), dict[str, str]()
    chosen, stopped = Marks(log.marks(student)).chosen_attempt, False
    numbers = [copy.id for copy in sorted(copies, key=lambda copy: copy.replaced)]
    for copy in copies:
        if not (copy.mended and attempts):
            team = copy.upload.about.group_id
            attempts.append(
                Attempt(
                    id=copy.id,
                    number=numbers.index(copy.id) + 1,
                    sender=senders.get(copy.id) or (TEAM + team if team else student),
                    upload=copy.upload,
                    work=copy.work,
                    direct=copy.id in senders,
                    folder=copy.folder,
                    replaced=copy.replaced,
                    repeated=copy.repeated,
                )
            )
            stopped = False
        else:
            last = attempts[-1]
            target = Target(kind="mend", student=last.sender, slot=f"{last.id} {copy.folder}")
            log.append(target, Value(files=copy.upload), "The staff", "")
            if stopped:  # Staff chose the work as it was before this mend.
                log.append(target, None, "The staff", "")
            else:
                attempts[-1] = structs.replace(last, work=copy.work, mended=True)
        became[copy.id], stopped = attempts[-1].id, stopped or copy.id == chosen
    for sql, values in _renamed(copies, became):
        db.run(
            f"UPDATE log SET {sql} AND student IN (?, ?)", [*values, student, log.owner(student)]
        )
    return attempts


def _renamed(copies: list[Copy], became: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Changes to the marks that name attempts, so that each is in doubt only if it was."""
    old, replacements = list(became), 0
    for place, copy in enumerate(copies):
        if replacements and not copy.replaced:
            # Format 2 gave a replaced upload's id to its new files, and added a sign to a ruling's.
            # The sign "=" keeps a teammate's turn from renaming it again.
            current = copy.id + "+" * replacements
            sql = "basis = CASE basis WHEN ? THEN ? ELSE 'replaced' END WHERE kind = 'ruling'"
            yield f"{sql} AND rtrim(basis, '+') = ?", [current, copy.id + "=", copy.id]
        replacements = replacements + 1 if copy.replaced else 0
        later = list(dict.fromkeys(became[one] for one in old[place:]))
        if later != old[place:]:
            sql = "basis = ? WHERE kind IN ('attempt', 'withdrawn') AND basis = ?"
            yield sql, [fingerprint(later), fingerprint(old[place:])]
        if copy.mended:
            sql = "value = replace(value, ?, ?) WHERE kind = 'attempt'"
            yield sql, [copy.id, became[copy.id]]
