"""Totals that moved with no mark on that student, and why. A regrade closes the list, and keeps it.

A move is noted when the student's summary is rewritten, so it does not matter who noticed first
that the course had changed, nor whether the run was killed.
"""

from datetime import datetime, timezone
from typing import Any

from msgspec import json, structs

from grader.gradebook.attempts import Entry
from grader.gradebook.database import Database
from grader.gradebook.grades import Grade
from grader.model.hashing import fingerprint
from grader.model.records import Record


class Snapshot(Record, frozen=True, kw_only=True):
    """A total, and as much of what it came from as can explain a move."""

    score: float | None
    graded: bool
    work: str
    late: float
    scores: dict[str, float | None]
    automatic: dict[str, float | None]
    written: dict[str, float]


class Move(Record, frozen=True, kw_only=True):
    student: str
    before: float | None
    after: float | None
    problems: tuple[str, ...]
    cause: str


class Regrade(Record, frozen=True, kw_only=True):
    at: datetime
    notes: list[str]
    moves: list[Move]


def snapshot_of(grade: Grade, entry: Entry) -> str:
    parts = grade.problems.items()
    standing = Snapshot(
        score=grade.score,
        graded=bool(entry.verdict),
        work=fingerprint(entry.digests),
        late=grade.late.percent,
        scores={name: part.score for name, part in parts},
        automatic={name: part.automatic for name, part in parts},
        written={name: part.written for name, part in parts},
    )
    return json.encode(standing).decode()


def note_move(db: Database, student: str, after: str, marked: bool) -> None:
    """Before the student's summary is rewritten. A student has one move, up to today's total."""
    standing = db.value("SELECT standing FROM standings WHERE student = ?", [student])
    if standing in (None, after):
        return
    before = db.value("SELECT before FROM moves WHERE student = ? ORDER BY rowid", [student])
    if marked and before:
        before = json.encode(_with_mark(_read(before), _read(standing), _read(after))).decode()
    elif not (marked or before) and _read(standing).graded:
        before = standing
    if before:
        db.run("DELETE FROM moves WHERE student = ?", [student])
        db.put("moves", student, before, after)


def _with_mark(start: Snapshot, old: Snapshot, new: Snapshot) -> Snapshot:
    """Where the move would have started, had the mark that turned `old` into `new` come first."""

    def shifted(first: Any, was: Any, now: Any) -> Any:
        if isinstance(first, dict):
            return {key: shifted(one, was.get(key), now.get(key)) for key, one in first.items()}
        if all(isinstance(one, float) for one in (first, was, now)):
            return round(first + now - was, 6)
        return first if was == now else now

    return Snapshot(**shifted(*map(structs.asdict, (start, old, new))))


def open_moves(db: Database) -> list[Move]:
    """Those since the last regrade."""
    rows = db.run("SELECT student, before, after FROM moves ORDER BY student, rowid")
    found = (_move(student, _read(before), _read(after)) for student, before, after in rows)
    return [move for move in found if move.before != move.after or move.problems]


def close_moves(db: Database, notes: list[str]) -> list[Move]:
    with db.transaction():
        regrade = Regrade(at=datetime.now(timezone.utc), notes=notes, moves=open_moves(db))
        db.put("regrades", None, json.encode(regrade))
        db.run("DELETE FROM moves")
    return regrade.moves


def count_regrades(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM regrades"))


def regrades(db: Database, limit: int, offset: int = 0) -> list[Regrade]:
    """Newest first."""
    sql = "SELECT regrade FROM regrades ORDER BY id DESC LIMIT ? OFFSET ?"
    return [json.decode(text, type=Regrade) for text in db.column(sql, [limit, offset])]


def _read(text: str) -> Snapshot:
    return json.decode(text, type=Snapshot)


def _move(student: str, old: Snapshot, new: Snapshot) -> Move:
    names = [
        name for name in old.scores | new.scores if old.scores.get(name) != new.scores.get(name)
    ]
    kept = [name for name in names if name in old.scores and name in new.scores]
    same_work = old.work == new.work
    found = {
        "other work counts": not same_work,
        "the checks give another score": same_work
        and any(old.automatic[name] != new.automatic[name] for name in kept),
        "the rubric changed": same_work
        and any(old.written[name] != new.written[name] for name in kept),
        "the course's problems changed": kept != names,
        f"the late penalty went from {old.late:g}% to {new.late:g}%": old.late != new.late,
    }
    cause = "; ".join(cause for cause, holds in found.items() if holds)
    return Move(
        student=student,
        before=old.score,
        after=new.score,
        problems=tuple(names),
        cause=cause or "a maximum or a group of wrong answers changed",
    )
