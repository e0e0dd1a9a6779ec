"""The files about the whole class: index.html, grades.csv and results.jsonl."""

import statistics
import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from filelock import FileLock
from markupsafe import Markup
from msgspec import json

from grader.gradebook import Grade, Gradebook, ProblemGrade
from grader.model.records import ProblemResult, Result
from grader.reports.files import PARTIAL, replacing, write_csv
from grader.reports.pages import FOLDERS, is_page, write_students
from grader.reports.templating import environment, points

CLASS_FILES = ("index.html", "grades.csv", "results.jsonl")
EXPORTS = ("*-grades.*", "*-feedback.zip", "*-left-out.txt")
COLUMNS = ("student", "name", "status", "score", "max", "penalty", "days_late", "pending")


class Row(NamedTuple):
    student: str
    name: str
    page: str
    score: float | None
    cells: Markup
    tags: Markup
    mistakes: str


class Tally:
    """What the index shows, gathered one student at a time."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.scores: list[float] = []
        self.pending = 0
        self.mistakes: Counter[tuple[str, str]] = Counter()
        self.ran: Counter[tuple[str, str]] = Counter()
        self.passed: Counter[tuple[str, str]] = Counter()
        self.attention: list[tuple[Row, str]] = []
        self.flagged: list[tuple[Row, str]] = []
        self.unsettled = 0
        self.faults: dict[str, list[tuple[Row, str]]] = {"package": [], "removed-name": []}
        self._macros: Any = environment().get_template("macros.html").module

    def add(self, grade: Grade, result: Result) -> None:
        attempted = {name: one for name, one in result.problems.items() if one.attempted}
        mistakes = [(name, m.title) for name, one in attempted.items() for m in one.mistakes]
        row = Row(
            student=grade.student,
            name=grade.name,
            page=grade.page,
            score=grade.score,
            cells=Markup("".join(map(_cell, grade.problems.values()))),
            tags=self._macros.tags(grade),
            mistakes=" ".join(title for _, title in mistakes),
        )
        self.rows.append(row)
        self.mistakes.update(mistakes)
        self.pending += len(grade.pending)
        if grade.score is None:
            self.attention.append((row, grade.reason))
        else:
            self.scores.append(grade.score)
        self.unsettled += bool(grade.unsettled)
        if grade.flagged:
            self.flagged.append((row, "; ".join(grade.unsettled)))

        checks = [(name, check) for name, one in attempted.items() for check in one.checks]
        self.ran.update((name, check.id) for name, check in checks if check.outcome != "error")
        self.passed.update((name, check.id) for name, check in checks if check.outcome == "passed")
        for fault, found in self.faults.items():
            if messages := dict.fromkeys(c.message for _, c in checks if c.fault == fault):
                found.append((row, " ".join(messages)))

    @property
    def named(self) -> bool:
        return any(row.name for row in self.rows)

    @property
    def median(self) -> float | None:
        return statistics.median(self.scores) if self.scores else None

    @property
    def mean(self) -> float | None:
        return round(statistics.fmean(self.scores), 1) if self.scores else None

    def distribution(self, most: float) -> list[int]:
        """How many scored in each tenth of the points. Full marks are in the last."""
        tenths = Counter(min(int(10 * score / (most or 1)), 9) for score in self.scores)
        return [tenths[tenth] for tenth in range(10)]


def shade(problem: ProblemGrade) -> str:
    """The style of a score: whether work that was judged lost some points, or all."""
    if problem.score is not None and problem.score < problem.judged:
        return " some" if problem.score else " none"
    return "" if problem.judged or problem.score else " soft"


def _cell(problem: ProblemGrade) -> str:
    return f'<td class="number{shade(problem)}">{points(problem.score)}</td>'


def write_reports(book: Gradebook) -> None:
    write_students(book)
    write_class_files(book)


def remove_leftovers(book: Gradebook) -> None:
    """Deletes the reports of a demo that was replaced, and what a killed run left half written."""
    out = book.out
    if book.db.meta("demo left files"):
        pages = [path for folder in FOLDERS for path in out.glob(f"{folder}/*") if is_page(path)]
        exports = [path for pattern in EXPORTS for path in out.glob(f"export/{pattern}")]
        for path in (*pages, *exports, *(out / name for name in CLASS_FILES)):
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
        with replacing(book.out / "results.jsonl") as file:
            for grade, entry in book.entries():
                file.write(json.encode(_result_line(grade, entry.result)).decode() + "\n")
                tally.add(grade, entry.result)
                records.append(_record(grade))
        scheme = book.scheme
        page = environment().get_template("index.html")
        with replacing(book.out / "index.html") as file:
            file.writelines(
                page.generate(
                    course=book.course,
                    tally=tally,
                    outline=scheme.outline,
                    most=scheme.points(),
                    notices=book.notices,
                    demo=book.demo,
                )
            )
        write_csv(book.out / "grades.csv", [[*COLUMNS, *book.course.problems], *records])


def _record(grade: Grade) -> list[str | float | None]:
    return [
        *(grade.student, grade.name, grade.status),
        *(grade.score, grade.max, grade.penalty, grade.late.days, " ".join(grade.pending)),
        *(problem.score for problem in grade.problems.values()),
    ]


def _result_line(grade: Grade, result: Result) -> dict[str, Any]:
    """The student's line of `results.jsonl`."""
    problems = {}
    for name, problem in grade.problems.items():
        verdict = result.problems.get(name, ProblemResult(score=0, max=0, attempted=False))
        fields = ("id", "outcome", "score", "max", "message", "fault")
        problems[name] = {
            "score": problem.score,
            "max": problem.max,
            "attempted": verdict.attempted or problem.answer in ("pending", "marked"),
            "mistakes": [mistake.id for mistake in verdict.mistakes],
            "advice": verdict.advice,
            "follow_through": verdict.follow_through,
            "where": [{"file": place.file, "line": place.line} for place in verdict.where],
            "checks": [{key: getattr(check, key) for key in fields} for check in verdict.checks],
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
