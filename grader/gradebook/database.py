"""The file: its tables, its format version, and whose it is."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grader.model.errors import GraderError

FILE_NAME = "gradebook.sqlite"
FORMAT = 3

TABLES = {
    "meta": "(key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    # `enrolled` is the id of the roster's team, and `about` all else that is said of the student.
    # The rest is derived: the team that shares their marks, and under whom those are kept.
    "students": """(student TEXT PRIMARY KEY, page TEXT NOT NULL UNIQUE COLLATE NOCASE,
        name TEXT NOT NULL, enrolled TEXT NOT NULL, about BLOB NOT NULL, team TEXT NOT NULL,
        keepers TEXT NOT NULL)""",
    # Each Attempt as JSON, once, with the hashes of the blobs that it uses. None is ever removed.
    "attempts": """(sender TEXT, id TEXT, number INTEGER NOT NULL, place INTEGER NOT NULL,
        attempt BLOB NOT NULL, blobs TEXT NOT NULL, PRIMARY KEY (sender, id))""",
    # The Result of an attempt's code, once it is graded. It is compressed MessagePack, with each
    # Series cut down to its blob's hash.
    "results": """(student TEXT, code TEXT, checks TEXT NOT NULL, version TEXT NOT NULL,
        blobs TEXT NOT NULL, result BLOB NOT NULL, PRIMARY KEY (student, code))""",
    # Submitted files and plotted series, compressed, and each stored once under its hash.
    "blobs": "(digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    # What people entered. Rows are only ever added.
    "log": """(id INTEGER PRIMARY KEY, student TEXT NOT NULL, problem TEXT NOT NULL,
        kind TEXT NOT NULL, slot TEXT NOT NULL, value TEXT, who TEXT NOT NULL, at TEXT NOT NULL,
        basis TEXT NOT NULL, undoes INTEGER NOT NULL)""",
    # Entries like those of the log, which say whom a group's note is for. See `given`.
    "given": """(id INTEGER, student TEXT, problem TEXT, kind TEXT, slot TEXT, value TEXT, who TEXT,
        at TEXT, basis TEXT, undoes INTEGER, PRIMARY KEY (student, problem, slot))""",
    # Which marker has which written answer, and whether it is the last that they opened.
    "handed": """(problem TEXT, student TEXT, marker TEXT NOT NULL, open INTEGER NOT NULL,
        PRIMARY KEY (problem, student)) WITHOUT ROWID""",
    # Two Snapshots of a total that has moved since the last regrade, and each Regrade, as JSON.
    "moves": "(student TEXT NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL)",
    "regrades": "(id INTEGER PRIMARY KEY, regrade BLOB NOT NULL)",
    # Each Upload to the server, its public results on top of certain others, and its very bytes.
    "uploads": """(id INTEGER PRIMARY KEY, sender TEXT NOT NULL, at TEXT NOT NULL,
        file TEXT NOT NULL, sha256 TEXT NOT NULL, size INTEGER NOT NULL, number INTEGER NOT NULL,
        refusal TEXT NOT NULL, attempt TEXT NOT NULL, sought TEXT NOT NULL,
        waiting INTEGER NOT NULL)""",
    "public": "(attempts TEXT PRIMARY KEY, results BLOB NOT NULL)",
    "originals": "(id INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    # Each Request for a regrade.
    "requests": """(id INTEGER PRIMARY KEY, student TEXT NOT NULL, problem TEXT NOT NULL,
        text TEXT NOT NULL, at TEXT NOT NULL, score REAL, answer TEXT NOT NULL, who TEXT)""",
    # The students who have opened their released report.
    "readers": "(student TEXT PRIMARY KEY) WITHOUT ROWID",
    # The rest are summaries, which are rebuilt from the above.
    "works": """(student TEXT, place INTEGER, code TEXT NOT NULL, attempt BLOB NOT NULL,
        blobs TEXT NOT NULL, PRIMARY KEY (student, place))""",
    "totals": """(student TEXT PRIMARY KEY, name TEXT, search TEXT, status TEXT, score REAL,
        pending INTEGER, late INTEGER, stale INTEGER, unsettled INTEGER, ungraded INTEGER,
        overridden INTEGER, doubted INTEGER, scheme TEXT) WITHOUT ROWID""",
    "standings": "(student TEXT PRIMARY KEY, standing TEXT)",  # Apart, to keep `totals` quick.
    "answers": """(student TEXT, problem TEXT, state TEXT,
        PRIMARY KEY (student, problem)) WITHOUT ROWID""",
    "members": """(student TEXT, problem TEXT, key TEXT, title TEXT, excluded INTEGER,
        PRIMARY KEY (student, problem, key)) WITHOUT ROWID""",
}
INDEXES = {
    "log_by_target": "log (student, problem, kind, slot)",
    "log_of_pages": "log (problem) WHERE kind = 'page'",
    "moves_by_student": "moves (student)",
    "students_by_team": "students (team)",
    "students_by_roster": "students (enrolled)",
    "attempts_by_number": "attempts (number)",
    "uploads_by_sender": "uploads (sender)",
    "uploads_by_attempt": "uploads (attempt)",
    "uploads_by_sought": "uploads (sought, size)",
    "uploads_waiting": "uploads (sender) WHERE waiting",
    "totals_by_scheme": "totals (scheme)",
    "answers_by_state": "answers (problem, state)",
    "members_by_group": "members (problem, key, excluded)",
}


class Database:
    """A connection that reports SQLite's faults, such as a full disk, as GraderError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._connection = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise GraderError(f"{path}: {error}.") from error

    def create_tables(self) -> None:
        for name, columns in TABLES.items():
            self.run(f"CREATE TABLE IF NOT EXISTS {name} {columns}")
        for name, columns in INDEXES.items():
            self.run(f"CREATE INDEX IF NOT EXISTS {name} ON {columns}")

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise GraderError(f"{self.path}: {error}.") from error

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return [row[0] for row in self.run(sql, parameters)]

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return next(iter(self.column(sql, parameters)), None)

    def put(self, table: str, *row: object) -> None:
        self.run(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def meta(self, key: str) -> Any:
        return self.value("SELECT value FROM meta WHERE key = ?", [key])

    @contextmanager
    def transaction(self, write: bool = True, durable: bool = True) -> Iterator[None]:
        """All or nothing, on one state of the file. Inside another, it is part of that one."""
        if self._connection.in_transaction:
            yield
            return
        self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        try:
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()
