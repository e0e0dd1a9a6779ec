"""From format 1, which kept one submission for each student, to format 2.

That submission becomes the student's only attempt. The marks, the blobs and each result stay as
they are. The summaries are rebuilt when the gradebook is next opened.
"""

from collections.abc import Callable
from typing import Any

from msgspec import json, structs

from grader.gradebook.attempts import Attempt, Listing
from grader.model.hashing import fingerprint
from grader.model.records import Submission

Run = Callable[..., list[Any]]  # Runs one SQL statement.


def set_aside(run: Run) -> None:
    run("ALTER TABLE students RENAME TO students_1")
    run("ALTER TABLE results RENAME TO results_1")
    run("DROP TABLE totals")


def copy_students(run: Run) -> None:
    rows = run("SELECT student, page, version, submission, digests FROM students_1")
    for student, page, version, submission, hashes in rows:
        digests = json.decode(hashes)
        about = json.decode(submission, type=Submission)
        about = structs.replace(about, files=dict.fromkeys(digests, b""))
        work = Listing(about=about, digests=digests)
        attempt = Attempt(id=fingerprint(digests), upload=work, work=work)
        blobs = json.encode(list(digests.values())).decode()
        # No group is set, since each member was marked apart. The next download names the groups.
        run("INSERT INTO students VALUES (?, ?, ?, '')", [student, page, about.name])
        run("INSERT INTO attempts VALUES (?, 0, ?, ?)", [student, json.encode(attempt), blobs])
        run(
            """INSERT INTO results
            SELECT student, ?, '', ?, blobs, result FROM results_1 WHERE student = ?""",
            [work.code, version, student],
        )
        # A ruling was on this attempt, so that a later one can flag it.
        sql = "UPDATE log SET basis = ? WHERE student = ? AND kind = 'ruling' AND value NOT NULL"
        run(sql, [attempt.id, student])
        run("INSERT INTO totals (student, status, scheme) VALUES (?, '', '')", [student])
    run("DROP TABLE students_1")
    run("DROP TABLE results_1")
