"""The append-only log of what people entered."""

from datetime import datetime, timezone

from msgspec import json, structs

from grader.gradebook.database import Database
from grader.gradebook.marks import TEAM, Mark, Target, Value

AT_TARGET = "student = ? AND problem = ? AND kind = ? AND slot = ?"


class Log:
    def __init__(self, db: Database) -> None:
        self.db = db

    def owner(self, student: str) -> str:
        """Whose a student's marks are: their group's, if they are in one."""
        team = self.db.value("SELECT team FROM students WHERE student = ?", [student])
        return TEAM + team if team else student

    def sharing(self, name: str) -> list[str]:
        """The students who share the marks of a student or an owner."""
        owner = self.owner(name)
        column = "team" if owner.startswith(TEAM) else "student"
        sql = f"SELECT student FROM students WHERE {column} = ? ORDER BY student"
        return self.db.column(sql, [owner.removeprefix(TEAM)])

    def mark(self, target: Target) -> Mark | None:
        """The entry that holds for `target`. Its value is None if it cleared the target."""
        latest = f"{AT_TARGET} ORDER BY id DESC LIMIT 1"
        places = {target, self._place(target)}
        found = _holding([mark for at in places for mark in self._select(latest, *_at(at))])
        return next(iter(found), None)

    def version(self, target: Target) -> int:
        """What a write to `target` must name as `seen`: 0 if it was never set."""
        mark = self.mark(target)
        return mark.id if mark else 0

    def marks(self, student: str) -> list[Mark]:
        """The entry that holds for each of a student's targets. With "", for the whole class's."""
        latest = "SELECT max(id) FROM log WHERE student IN (?, ?)"
        latest += " GROUP BY student, problem, kind, slot"
        return _holding(self._select(f"id IN ({latest})", student, self.owner(student)))

    def history(self, student: str | None = None, limit: int = 50, offset: int = 0) -> list[Mark]:
        """Newest first."""
        where, given = self._of(student)
        return self._select(f"{where} ORDER BY id DESC LIMIT ? OFFSET ?", *given, limit, offset)

    def history_length(self, student: str | None) -> int:
        where, given = self._of(student)
        counted = "count(*)" if given else "max(id)"  # Rows are only ever added.
        return int(self.db.value(f"SELECT {counted} FROM log WHERE {where}", given) or 0)

    def pdf_page(self, student: str, problem: str) -> int:
        """Where the answer starts in a PDF of the whole set: as noted, or as in the last one."""
        own = self.mark(Target(kind="page", student=student, problem=problem))
        sql = """SELECT json_extract(value, '$.points') FROM log
            WHERE kind = 'page' AND problem = ? AND value NOT NULL ORDER BY id DESC LIMIT 1"""
        return int((own and own.value and own.value.points) or self.db.value(sql, [problem]) or 1)

    def _of(self, student: str | None) -> tuple[str, list[str]]:
        if student is None:
            return "1", []
        return "student IN (?, ?)", [student, self.owner(student)]

    def _place(self, target: Target) -> Target:
        """Where a new entry for `target` is written."""
        if target.personal:
            return target
        return structs.replace(target, student=self.owner(target.student))

    def _before(self, mark: Mark) -> Mark | None:
        rows = self._select(
            f"{AT_TARGET} AND id < ? ORDER BY id DESC LIMIT 1", *_at(mark.target), mark.id
        )
        return next(iter(rows), None)

    def _append(
        self, target: Target, value: Value | None, who: str, basis: str, undoes: int = 0
    ) -> Mark:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        text = json.encode(value).decode() if value else None
        self.db.put("log", None, *_at(target), text, who, now, basis, undoes)
        return self._select("id = last_insert_rowid()")[0]

    def _select(self, where: str, *parameters: object) -> list[Mark]:
        return [
            Mark(
                id=number,
                target=Target(kind=kind, student=student, problem=problem, slot=slot),
                value=json.decode(value, type=Value) if value else None,
                who=who,
                at=datetime.fromisoformat(at),
                basis=basis,
                undoes=undoes,
            )
            for number, student, problem, kind, slot, value, who, at, basis, undoes in self.db.run(
                f"SELECT * FROM log WHERE {where}", parameters
            )
        ]


def _at(target: Target) -> tuple[str, str, str, str]:
    return target.student, target.problem, target.kind, target.slot


def _holding(marks: list[Mark]) -> list[Mark]:
    """A member may have marks from before the group was known. The later entry holds."""
    held: dict[tuple[str, ...], Mark] = {}
    for mark in sorted(marks, key=lambda mark: mark.id):
        at = _at(mark.target)[1:]
        if mark.value or not mark.undoes or at not in held:  # An undo uncovers the other.
            held[at] = mark
    return list(held.values())
