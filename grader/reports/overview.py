"""The files about the whole class: index.html, grades.csv and results.jsonl."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from msgspec import json

from grader.gradebook import Grade, Gradebook, release, served
from grader.gradebook.survey import survey
from grader.model.causes import example_of
from grader.model.files import PARTIAL, draft_of, replacing, write_csv
from grader.model.records import ProblemResult, Result
from grader.model.search import PLAIN
from grader.reports.pages import FOLDERS, remove_pages, write_students
from grader.reports.tally import Tally
from grader.reports.templating import environment

CLASS_FILES = ("index.html", "grades.csv", "results.jsonl")
EXPORTS = ("*-grades.*", "*-feedback.zip", "*-left-out.txt")
COLUMNS = ("student", "name", "status", "score", "max", "penalty", "days_late", "pending")


def write_reports(book: Gradebook) -> None:
    survey(book)
    write_students(book)
    write_class_files(book)


def remove_leftovers(book: Gradebook) -> None:
    """Deletes the reports of a demo that was replaced, and what a killed run left half written."""
    out = book.out
    if book.db.meta("demo left files"):
        remove_pages(path for folder in FOLDERS for path in out.glob(f"{folder}/*"))
        exports = [path for pattern in EXPORTS for path in out.glob(f"export/{pattern}")]
        for path in (*exports, *(out / name for name in CLASS_FILES)):
            path.unlink(missing_ok=True)
        book.db.put("meta", "demo left files", False)
    for folder in (".", *FOLDERS):
        for path in (out / folder).glob(f".*{PARTIAL}"):
            with suppress(FileNotFoundError):  # The review may be writing one now.
                if path.stat().st_mtime < time.time() - 60:
                    path.unlink()


def write_class_files(book: Gradebook) -> None:
    # One writer at a time, or a slow one could put older grades over newer.
    with FileLock(book.out / ".class-files.lock"), book.db.transaction(write=False):
        tally, records = Tally(), []
        with _class_file(book, "results.jsonl") as path, replacing(path) as file:
            for grade, entry in book.entries():
                file.write(json.encode(_result_line(grade, entry.result)).decode() + "\n")
                tally.add(grade, entry.result)
                records.append(_record(grade))
        scheme = book.scheme
        page = environment().get_template("index.html")
        with _class_file(book, "index.html") as path, replacing(path) as file:
            file.writelines(
                page.generate(
                    course=book.course,
                    tally=tally,
                    scheme=scheme,
                    plain=PLAIN,
                    most=scheme.points(),
                    notices=book.notices,
                    demo=book.demo,
                    held=served.is_served(book) and not release.released(book),
                )
            )
        with _class_file(book, "grades.csv") as path:
            write_csv(path, [[*COLUMNS, *book.course.problems], *records])


@contextmanager
def _class_file(book: Gradebook, name: str) -> Iterator[Path]:
    with draft_of(book.out / name) as draft:
        yield draft
        if served.is_served(book):
            served.pad(draft, b"\n" if name.endswith(".csv") else b" ")


def _record(grade: Grade) -> list[str | float | None]:
    return [
        *(grade.student, grade.name, grade.status),
        *(grade.score, grade.max, grade.penalty, grade.late.days, " ".join(grade.pending)),
        *(problem.score for problem in grade.problems.values()),
    ]


def _wrong_lines(problem: ProblemResult) -> list[tuple[str, int]]:
    """Those that the search found, and those that cannot stay as they are."""
    certain = ("syntax", "package", "removed-name", "forbidden")
    refused = [c for c in problem.checks if c.line and c.score < c.max and c.fault in certain]
    places = [(one.file, one.line) for one in problem.where] + [(c.file, c.line) for c in refused]
    return list(dict.fromkeys(places))[:3]


def _result_line(grade: Grade, result: Result) -> dict[str, Any]:
    """The student's line of `results.jsonl`."""
    problems = {}
    for name, problem in grade.problems.items():
        verdict = result.problems.get(name, ProblemResult(score=0, max=0, attempted=False))
        fields = ("id", "outcome", "score", "max", "message", "fault")
        checks = [*verdict.checks, *(one for one in verdict.probes if one.outcome == "failed")]
        shown = example_of(verdict)
        problems[name] = {
            "score": problem.score,
            "max": problem.max,
            "attempted": verdict.attempted or problem.answer in ("pending", "marked"),
            "mistakes": [mistake.id for mistake in verdict.mistakes],
            "advice": verdict.advice,
            "follow_through": verdict.follow_through,
            "where": [{"file": file, "line": line} for file, line in _wrong_lines(verdict)],
            "example": shown.example.code if shown and shown.example else None,
            "checks": [{key: getattr(check, key) for key in fields} for check in checks],
            "questions": grade.questions.get(name, ()),
        }
    return {
        "student": grade.student,
        "name": grade.name,
        "status": grade.status,
        **({"reason": grade.reason} if grade.reason else {}),
        **({"unsettled": grade.unsettled} if grade.unsettled else {}),
        "score": grade.score,
        "max": grade.max,
        "penalty": grade.penalty,
        "pending": grade.pending,
        "problems": problems,
    }
