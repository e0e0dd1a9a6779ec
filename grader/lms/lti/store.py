"""What is kept about the LMS, in a file that only its owner can read. It holds the private key."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from joserfc.jwk import RSAKey
from msgspec import Struct, json

from grader.model.errors import GraderError

FILE_NAME = ".lti.sqlite"

Row = TypeVar("Row")


class Registration(Struct, frozen=True):
    """The fields are named as in an OpenID configuration."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    authorization_server: str | None = None
    registration_endpoint: str = ""
    client_id: str = ""


class Context(Struct, frozen=True):
    """A course of the LMS."""

    id: str
    deployment: str
    title: str
    teacher: str  # Who opened grader from it.
    members_url: str
    columns_url: str
    accepted: bool = False


class Member(Struct, frozen=True):
    name: str
    email: str
    ids: tuple[str, ...]  # Those that a roster may have.
    role: Literal["student", "staff", "none"]
    listed: str = ""  # Their role in the class list. An administrator may never be in it.
    launched: float = 0  # When they last did, in seconds since 1970.
    student: str = ""  # Their id here.
    added: bool = False  # They are on the roster only because the LMS has them.
    ignored: bool = False  # Staff have left them out.
    marker: str = ""  # Their name on the team.


class Sent(Struct, frozen=True):
    score: float | None  # None takes a grade back.
    confirmed: bool  # If it is not, the LMS may hold this score or the one before.


class Table(Generic[Row]):
    """Rows by key. They are read from memory, and a change is on disk before it shows."""

    def __init__(self, path: Path, name: str, kind: type[Row]) -> None:
        self._path, self._name = path, name
        found = self._run("SELECT key, value FROM rows WHERE kind = ?") if path.exists() else []
        self._rows = {key: json.decode(value, type=kind) for key, value in found}

    def get(self, key: str = "") -> Row | None:
        return self._rows.get(key)

    def all(self) -> dict[str, Row]:
        return self._rows.copy()

    def put(self, rows: dict[str, Row]) -> None:
        if changed := {key: row for key, row in rows.items() if row != self.get(key)}:
            sql = "REPLACE INTO rows SELECT ?, key, value FROM json_each(?)"
            texts = {key: json.encode(row).decode() for key, row in changed.items()}
            self._run(sql, json.encode(texts).decode())
            self._rows.update(changed)

    def clear(self) -> None:
        self._run("DELETE FROM rows WHERE kind = ?")
        self._rows = {}

    def _run(self, sql: str, *values: str) -> list[Any]:
        self._path.touch(0o600)
        try:
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as file:
                file.execute(
                    "CREATE TABLE IF NOT EXISTS rows (kind, key, value, UNIQUE (kind, key))"
                )
                return file.execute(sql, (self._name, *values)).fetchall()
        except sqlite3.Error as error:
            raise GraderError(f"{self._path}: {error}.") from error


class Store:
    def __init__(self, folder: Path) -> None:
        path = folder / FILE_NAME
        self.lock = threading.RLock()  # It is never held while the LMS is called.
        self.secrets = Table(path, "secret", str)
        self.registration = Table(path, "registration", Registration)  # It has one row at most.
        self.contexts = Table(path, "context", Context)
        self.members = Table(path, "member", Member)  # By the LMS's own id for the person.
        self.assignments = Table(path, "assignment", str)  # By the address of a grade column.
        self.sent = Table(path, "sent", Sent)  # By that address, a space, and the person's id.
        self.added = Table(path, "added", bool)  # Every student's id that the LMS has brought.
        self.origins = Table(path, "origin", bool)  # Of the LMS's pages, which may frame ours.
        self._key: RSAKey | None = None

    @property
    def course(self) -> Context | None:
        return next((one for one in self.contexts.all().values() if one.accepted), None)

    def key(self) -> RSAKey:
        with self.lock:
            if not self._key:
                pem = self.secrets.get("key") or RSAKey.generate_key(2048).as_pem(True).decode()
                self.secrets.put({"key": pem})
                self._key = RSAKey.import_key(pem, {"use": "sig", "alg": "RS256"})
                self._key.ensure_kid()
            return self._key
