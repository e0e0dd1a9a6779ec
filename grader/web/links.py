"""Personal links: who may use the application, and in which role.

They are kept apart from the gradebook, in a file that only its owner can read, so that a copy of
the gradebook lets nobody in.
"""

import json
import secrets
import sqlite3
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

    def issue(self, role: Role, name: str) -> Person:
        return self.issue_all(role, [name])[0]

    def issue_all(self, role: Role, names: list[str]) -> list[Person]:
        """The link that each of these people has, or else a new one."""
        made = [(name, secrets.token_hex(9), secrets.token_hex(18)) for name in names]
        parts = ", ".join(f"json_extract(value, '$[{place}]')" for place in range(3))
        sql = f"INSERT OR IGNORE INTO links SELECT ?, {parts} FROM json_each(?)"
        self._run(sql, role, json.dumps(made))
        people = {person.name: person for person in self.people(role)}
        return [people[name] for name in names]

    def revoke(self, role: Role, name: str) -> None:
        self._run("DELETE FROM links WHERE role = ? AND name = ?", role, name)

    def people(self, *roles: Role) -> list[Person]:
        rows = self._run("SELECT * FROM links ORDER BY role, name")
        return [Person(*row) for row in rows if row[0] in roles]

    def holder(self, folder: str, secret: str) -> Person | None:
        for row in self._run("SELECT * FROM links WHERE folder = ?", folder):
            person = Person(*row)
            if secrets.compare_digest(secret.encode(errors="replace"), person.secret.encode()):
                return person
        return None

    def knows(self, secret: str) -> bool:
        return bool(self._run("SELECT 1 FROM links WHERE secret = ?", secret))

    def _run(self, sql: str, *parameters: str) -> list[Any]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as file:
                return file.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise GraderError(f"{self.path}: {error}.") from error
