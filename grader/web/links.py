"""Personal links: who may use the application, and in which role.

They are kept apart from the gradebook, in a file that only its owner can read, so that a copy of
the gradebook lets nobody in.
"""

import json
import secrets
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from grader.model.errors import GraderError

FILE_NAME = ".links.sqlite"

Role = Literal["lead", "marker", "student"]
STAFF: tuple[Role, ...] = ("lead", "marker")


class Person(NamedTuple):
    role: Role
    name: str  # As the log shows it. For a student, the id.
    folder: str  # The random path under which this person's pages lie.
    secret: str
    assignment: str = ""  # Set in a link that was made when that assignment was served alone.

    @property
    def link(self) -> str:
        """What follows the host."""
        return f"/?token={self.folder}.{self.secret}"

    def __repr__(self) -> str:
        return f"{self.role} {self.name!r}"  # A traceback or a log must not hold the secret.


class Links:
    def __init__(self, out: Path) -> None:
        self.path = out / FILE_NAME
        self.path.touch(0o600)
        self._run(
            """CREATE TABLE IF NOT EXISTS links (role TEXT, name TEXT, folder TEXT UNIQUE,
            secret TEXT, PRIMARY KEY (role, name))"""
        )
        # The links that assignments had before they joined the site. A revoked one has no secret.
        self._run(
            """CREATE TABLE IF NOT EXISTS earlier (role TEXT, name TEXT, folder TEXT PRIMARY KEY,
            secret TEXT, assignment TEXT)"""
        )
        self._run("CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT)")

    def issue(self, role: Role, name: str) -> Person:
        return self.issue_all(role, [name])[0]

    def issue_all(self, role: Role, names: list[str]) -> list[Person]:
        """The link that each of these people has, or else a new one."""
        made = [(name, secrets.token_hex(9), secrets.token_hex(18)) for name in names]
        sql = f"INSERT OR IGNORE INTO links SELECT ?, {_columns(3)} FROM json_each(?)"
        self._run(sql, role, json.dumps(made))
        people = {person.name: person for person in self.people(role)}
        return [people[name] for name in names]

    def revoke(self, role: Role, name: str) -> None:
        self._run("UPDATE earlier SET secret = NULL WHERE role = ? AND name = ?", role, name)
        self._run("DELETE FROM links WHERE role = ? AND name = ?", role, name)

    def take_over(self, out: Path, assignment: str, rows: Mapping[str, str]) -> None:
        """Lets in whoever has a link of the assignment in `out`. `rows` has its ids, by ours."""
        if not (out / FILE_NAME).exists():
            return
        students = {row: student for student, row in rows.items()}
        known, new = {row[0] for row in self._run("SELECT folder FROM earlier")}, []
        for one in Links(out).people(*STAFF, "student"):
            name = students.get(one.name) if one.role == "student" else one.name
            if name and one.folder not in known:
                new.append(one._replace(name=name, assignment=assignment))
                if one.role in STAFF:  # The team's page lists them, so they can be revoked.
                    self.issue(one.role, name)
        self._run(f"INSERT INTO earlier SELECT {_columns(5)} FROM json_each(?)", json.dumps(new))

    def recall(self, key: str) -> str:
        rows = self._run("SELECT value FROM notes WHERE key = ?", key)
        return str(rows[0][0]) if rows else ""

    def remember(self, key: str, value: str) -> None:
        self._run("INSERT OR REPLACE INTO notes VALUES (?, ?)", key, value)

    def people(self, *roles: Role) -> list[Person]:
        rows = self._run("SELECT * FROM links ORDER BY role, name")
        return [Person(*row) for row in rows if row[0] in roles]

    def holder(self, folder: str, secret: str) -> Person | None:
        sql = """SELECT *, '' FROM links WHERE folder = ?1
            UNION ALL SELECT * FROM earlier WHERE folder = ?1 AND secret NOT NULL"""
        for row in self._run(sql, folder):
            person = Person(*row)
            if secrets.compare_digest(secret.encode(errors="replace"), person.secret.encode()):
                return person
        return None

    def knows(self, secret: str) -> bool:
        sql = "SELECT 1 FROM links WHERE secret = ?1 UNION SELECT 1 FROM earlier WHERE secret = ?1"
        return bool(self._run(sql, secret))

    def _run(self, sql: str, *parameters: str) -> list[Any]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as file:
                return file.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise GraderError(f"{self.path}: {error}.") from error


def _columns(count: int) -> str:
    """Of the rows of a JSON table, which lets one statement insert them all."""
    return ", ".join(f"json_extract(value, '$[{place}]')" for place in range(count))
