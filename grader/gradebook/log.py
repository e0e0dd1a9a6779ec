"""The append-only log of what people entered."""

from datetime import datetime, timezone

from msgspec import json

from grader.gradebook.attempts import TEAM
from grader.gradebook.database import Database
from grader.gradebook.marks import Mark, Target, Value

AT_TARGET = "student = ? AND problem = ? AND kind = ? AND slot = ?"
AMONG = "student IN (SELECT value FROM json_each(?))"


class Log:
    def __init__(self, db: Database) -> None:
        self.db = db

    def owner(self, student: str) -> str:
        """The same for all members of a team, and for nobody else."""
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
        found = self._held(
            target.student, "AND problem = ? AND kind = ? AND slot = ?", *_at(target)[1:]
        )
        return next(iter(found), None)

    def version(self, target: Target) -> int:
        """What a write to `target` must name as `seen`: 0 if it was never set."""
        mark = self.mark(target)
        return mark.id if mark else 0

    def marks(self, student: str) -> list[Mark]:
        """The entry that holds for each of a student's targets. With "", for the whole class's."""
        return self._held(student, "")

    def extensions(self, student: str) -> list[Mark]:
        """The last entry of each member of the student's team."""
        names = json.encode(self._circle(student)[1]).decode()
        latest = f"SELECT max(id) FROM log WHERE {AMONG} AND problem = '' AND kind = 'extension'"
        return self.select(f"id IN ({latest} GROUP BY student)", names)

    def _circle(self, name: str) -> tuple[list[str], list[str]]:
        """Under whom the marks on the student's work are kept, and their team's extensions."""
        if name.startswith(TEAM):
            name = next(iter(self.sharing(name)), name)
        sql = "SELECT keepers, team FROM students WHERE student = ?"
        for text, team in self.db.run(sql, [name]):
            keepers = json.decode(text, type=list[str])
            return keepers, [*keepers, *self.sharing(name)] if team else keepers
        return [name], [name]

    def _held(self, student: str, where: str, *parameters: str) -> list[Mark]:
        keepers, team = self._circle(student)
        given = (json.encode(team).decode(), *parameters)
        latest = (
            f"SELECT max(id) FROM log WHERE {AMONG} {where} GROUP BY student, problem, kind, slot"
        )
        found = self.select(f"id IN ({latest})", *given)
        found += self.select(f"{AMONG} {where}", *given, table="given") if student else []
        extensions = [mark for mark in found if mark.target.kind == "extension"]
        others = [
            mark
            for mark in found
            if mark.target.kind != "extension"
            and mark.target.student in ([student] if mark.target.personal else keepers)
        ]
        return _holding(others) + _longest(extensions)

    def history(self, student: str | None = None, limit: int = 50, offset: int = 0) -> list[Mark]:
        """Newest first."""
        where, given = self._of(student)
        return self.select(f"{where} ORDER BY id DESC LIMIT ? OFFSET ?", *given, limit, offset)

    def history_length(self, student: str | None) -> int:
        where, given = self._of(student)
        counted = "count(*)" if given else "max(id)"  # Rows are only ever added.
        return int(self.db.value(f"SELECT {counted} FROM log WHERE {where}", given) or 0)

    def pdf_page(self, student: str, problem: str) -> int:
        """Where the answer starts in a PDF of the whole set: as noted, or as in the last one."""
        own = self.mark(Target(kind="page", student=student, problem=problem))
        latest = "SELECT max(id) FROM log WHERE kind = 'page' AND problem = ? GROUP BY student"
        sql = f"""SELECT json_extract(value, '$.points') FROM log
            WHERE id IN ({latest}) AND value NOT NULL ORDER BY id DESC LIMIT 1"""
        return int((own and own.value and own.value.points) or self.db.value(sql, [problem]) or 1)

    def _of(self, student: str | None) -> tuple[str, list[str]]:
        if student is None:
            return "1", []
        keepers, team = (json.encode(names).decode() for names in self._circle(student))
        return f"{AMONG} AND ({AMONG} OR kind = 'extension')", [team, keepers]

    def before(self, mark: Mark) -> Mark | None:
        """The entry that an undo of `mark` brings back. With none, a teammate's is uncovered."""
        target, earlier = mark.target, "id < ? ORDER BY id DESC LIMIT 1"
        rows = self.select(f"{AT_TARGET} AND {earlier}", *_at(target), mark.id)
        if rows and target.kind == "extension":
            others = [m for m in self.extensions(target.student) if m.target != target]
            return None if any(str(rows[0].id) in m.basis.split() for m in others) else rows[0]
        if rows and not target.personal:
            where = AT_TARGET.replace("student = ?", AMONG)
            keepers = json.encode(self._circle(target.student)[0]).decode()
            rows = self.select(f"{where} AND {earlier}", keepers, *_at(target)[1:], mark.id)
        return next(iter(rows), None)

    def rebase(self, mark: Mark, basis: str) -> None:
        """For a mark whose work is the same, and has been read in another way."""
        table = "log" if mark.id else "given"
        sql = f"UPDATE {table} SET basis = ? WHERE id = ? AND {AT_TARGET}"
        self.db.run(sql, [basis, mark.id, *_at(mark.target)])

    def give(self, target: Target, value: Value, basis: str) -> None:
        """An entry that follows from a group's note. It is no part of the history."""
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.db.put("given", 0, *_at(target), json.encode(value).decode(), "", now, basis, 0)

    def append(
        self, target: Target, value: Value | None, who: str, basis: str, undoes: int = 0
    ) -> Mark:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        text = json.encode(value).decode() if value else None
        self.db.put("log", None, *_at(target), text, who, now, basis, undoes)
        return self.select("id = last_insert_rowid()")[0]

    def select(self, where: str, *parameters: object, table: str = "log") -> list[Mark]:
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
                f"SELECT * FROM {table} WHERE {where}", parameters
            )
        ]


def _at(target: Target) -> tuple[str, str, str, str]:
    return target.student, target.problem, target.kind, target.slot


def _longest(extensions: list[Mark]) -> list[Mark]:
    """Of the members' extensions. One that was entered for the team names those that it ends."""
    ended = {word for mark in extensions for word in mark.basis.split()}
    live = sorted((m for m in extensions if str(m.id) not in ended), key=lambda mark: mark.id)
    dated = [(m.value.when, m.id, m) for m in live if m.value and m.value.when]
    return [max(dated)[2]] if dated else live[-1:]


def _holding(marks: list[Mark]) -> list[Mark]:
    """Where two members of a team have an entry for one target, the later one holds."""
    held: dict[tuple[str, ...], Mark] = {}
    for mark in sorted(marks, key=lambda mark: mark.id):
        at = _at(mark.target)[1:]
        if mark.value or not mark.undoes or at not in held:  # An undo uncovers the other.
            held[at] = mark
    return list(held.values())
